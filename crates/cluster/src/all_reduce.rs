//! All-reduce and all-gather in about `log2(workers)` steps (Thakur, Rabenseifner and Gropp 2005).
//!
//! All-gather, and all-reduce of a short vector, use *recursive doubling*: at each step, a worker
//! swaps all that it has with its partner in the [`Hypercube`]. The hypercube's *corners* are a power of
//! two of the workers. Each remaining worker is an *extra*, for which one corner acts as *proxy*.
//!
//! A long vector uses Rabenseifner's algorithm. First comes a reduce-scatter by *recursive halving*:
//! at each step, a worker hands half of its range to its partner, until each holds the total of one
//! piece. Then the same steps in reverse gather the pieces. So a worker sends less than twice the
//! vector's size, or three times if it is a proxy, however many workers there are.
//!
//! The paper chooses one algorithm for a whole call. We choose at each step, and stop halving once
//! the range is short.

use boskage_collective::Collective;
use boskage_runtime::{Error, Result};

use crate::frame::FrameKind;
use crate::hypercube::Hypercube;
use crate::network::Network;

/// Up to this length, the step that halving adds costs more than the bytes that it saves.
const MAX_UNHALVED_WORDS: usize = 1 << 10;

/// One worker's connection to a job.
///
/// Only one thread at a time may make collective calls. Any thread may call `abort` or `close`.
pub struct Cluster {
    network: Network,
    hypercube: Hypercube,
}

/// What some workers have contributed to an all-gather: the rank and the bytes of each.
type Contributions = Vec<(usize, Vec<u8>)>;

impl Cluster {
    /// Checks that all workers run the same release, since another might train another model.
    pub(crate) fn new(network: Network, hypercube: Hypercube) -> Result<Self> {
        let cluster = Self { network, hypercube };
        let releases = cluster.all_gather(env!("CARGO_PKG_VERSION").into())?;
        let Some(odd_rank) = releases.iter().position(|release| *release != releases[0]) else {
            return Ok(cluster);
        };
        let [first, other] = [0, odd_rank].map(|rank| String::from_utf8_lossy(&releases[rank]));
        let fault = format!("runs Boskage {other}, but worker 0 runs {first}");
        Err(cluster.network.blame(odd_rank, &fault))
    }

    /// The bytes that this worker has sent since it joined.
    pub fn bytes_sent(&self) -> u64 {
        self.network.bytes_sent()
    }

    /// Leaves the job, as dropping does. A worker that still needs this one then fails.
    pub fn close(&self) {
        self.network.close();
    }

    /// The all-reduce among the corners of the hypercube.
    fn all_reduce_among_corners(&self, words: &mut [i64]) -> Result<()> {
        let last_partner = self.hypercube.partners().last();
        // The range that this worker is still summing.
        let mut kept = 0..words.len();
        let mut halvings = Vec::new();
        for partner in self.hypercube.partners() {
            let mut sent = kept.clone();
            // Halving at the last step saves nothing: the other half would come straight back.
            if kept.len() > MAX_UNHALVED_WORDS && Some(partner) != last_partner {
                let middle = kept.start.midpoint(kept.end);
                let (lower, upper) = (kept.start..middle, middle..kept.end);
                (kept, sent) = if self.rank() < partner { (lower, upper) } else { (upper, lower) };
                halvings.push((partner, kept.clone(), sent.clone()));
            }
            self.send_words(partner, &mut words[sent])?;
            self.receive_words(partner, &mut words[kept.clone()], i64::wrapping_add)?;
        }
        for (partner, kept, sent) in halvings.into_iter().rev() {
            self.send_words(partner, &mut words[kept])?;
            self.receive_words(partner, &mut words[sent], |_, total| total)?;
        }
        Ok(())
    }

    /// Words travel little-endian. They are converted in place and back, which saves a copy.
    fn send_words(&self, peer: usize, words: &mut [i64]) -> Result<()> {
        let convert = |words: &mut [i64]| words.iter_mut().for_each(|word| *word = word.to_le());
        convert(words);
        let outcome = self.network.send(peer, FrameKind::AllReduce, bytemuck::cast_slice(words));
        convert(words);
        outcome
    }

    /// Replaces each word with `merge(word, received word)`.
    fn receive_words(
        &self,
        peer: usize,
        words: &mut [i64],
        merge: impl Fn(i64, i64) -> i64,
    ) -> Result<()> {
        let mut unmerged = words;
        self.network.receive(peer, FrameKind::AllReduce, |frame| {
            let (received, stray_bytes) = frame.as_chunks();
            let (Some(words), []) = (unmerged.split_off_mut(..received.len()), stray_bytes) else {
                return Err(self.network.out_of_step(peer));
            };
            for (word, &bytes) in words.iter_mut().zip(received) {
                *word = merge(*word, i64::from_le_bytes(bytes));
            }
            Ok(())
        })?;
        if unmerged.is_empty() { Ok(()) } else { Err(self.network.out_of_step(peer)) }
    }

    fn send_contributions(&self, peer: usize, contributions: &Contributions) -> Result<()> {
        let message = postcard::to_allocvec(contributions).expect("bytes can always be serialised");
        self.network.send(peer, FrameKind::AllGather, &message)
    }

    /// Fails unless `peer` sends the contributions of exactly `expected_ranks`, which increase.
    fn receive_contributions(
        &self,
        peer: usize,
        expected_ranks: impl Iterator<Item = usize>,
    ) -> Result<Contributions> {
        let mut message = Vec::new();
        self.network.receive(peer, FrameKind::AllGather, |frame| {
            message.extend_from_slice(frame);
            Ok(())
        })?;
        let mut contributions: Contributions = postcard::from_bytes(&message).unwrap_or_default();
        contributions.sort_unstable_by_key(|&(rank, _)| rank);
        let is_complete = contributions.iter().map(|&(rank, _)| rank).eq(expected_ranks);
        if is_complete { Ok(contributions) } else { Err(self.network.out_of_step(peer)) }
    }
}

impl Collective for Cluster {
    fn rank(&self) -> usize {
        self.hypercube.rank
    }

    fn size(&self) -> usize {
        self.hypercube.size
    }

    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()> {
        if let Some(proxy) = self.hypercube.proxy() {
            self.send_words(proxy, words)?;
            return self.receive_words(proxy, words, |_, total| total);
        }
        if let Some(extra) = self.hypercube.extra() {
            self.receive_words(extra, words, i64::wrapping_add)?;
        }
        self.all_reduce_among_corners(words)?;
        if let Some(extra) = self.hypercube.extra() {
            self.send_words(extra, words)?;
        }
        Ok(())
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let hypercube @ Hypercube { rank, size } = self.hypercube;
        let mut gathered = vec![(rank, bytes)];
        if let Some(proxy) = hypercube.proxy() {
            self.send_contributions(proxy, &gathered)?;
            gathered = self.receive_contributions(proxy, 0..size)?;
        }
        if let Some(extra) = hypercube.extra() {
            gathered.extend(self.receive_contributions(extra, extra..=extra)?);
        }
        for (step, partner) in hypercube.partners().enumerate() {
            self.send_contributions(partner, &gathered)?;
            // So far, the partner has heard from the corners that differ from it only in the bits
            // below `step`, and from their extras.
            let has_heard =
                |other: &usize| (other % hypercube.corners()) >> step == partner >> step;
            gathered.extend(self.receive_contributions(partner, (0..size).filter(has_heard))?);
        }
        if let Some(extra) = hypercube.extra() {
            self.send_contributions(extra, &gathered)?;
        }
        gathered.sort_unstable_by_key(|&(rank, _)| rank);
        Ok(gathered.into_iter().map(|(_, bytes)| bytes).collect())
    }

    fn abort(&self, cause: &Error) {
        self.network.blame(self.rank(), &format!("has failed: {cause}"));
    }
}
