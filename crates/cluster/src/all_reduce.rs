//! Sums and gathers in about `log2(workers)` steps.
//!
//! The *core* is the greatest power of two of the workers. At each step, each of those trades with
//! the one whose rank differs in one bit. Any other worker has a host in the core act for it.
//!
//! A long sum is first halved at each step, until each worker has the total of one piece, and then
//! doubled back. So a worker sends it less than twice, or three times if it is a host, however many
//! workers there are.

use std::ops::Range;

use boskage_collective::Collective;
use boskage_runtime::{Error, Result};

use crate::link::Kind;
use crate::network::Network;

/// For so few words, the steps that halving adds cost more than the bytes that it saves.
const MAX_WORDS_WHOLE: usize = 1 << 10;

fn core(size: usize) -> usize {
    1 << size.ilog2()
}

/// Its host, if it is not in the core; else its guest, if it has one.
fn partner(rank: usize, size: usize) -> Option<usize> {
    Some(rank ^ core(size)).filter(|&partner| partner < size)
}

/// Those that it trades with in the core, step after step.
fn trades(rank: usize, size: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..size.ilog2()).map(move |bit| rank ^ (1 << bit)).filter(move |_| rank < core(size))
}

pub(crate) fn neighbours(rank: usize, size: usize) -> Vec<usize> {
    trades(rank, size).chain(partner(rank, size)).collect()
}

/// One worker's part in a job. Its calls come from one thread at a time, but for `abort` and `close`.
pub struct Cluster(Network);

impl Cluster {
    pub(crate) fn new(network: Network) -> Result<Self> {
        let cluster = Self(network);
        let releases = cluster.all_gather(env!("CARGO_PKG_VERSION").into())?;
        match releases.iter().position(|release| *release != releases[0]) {
            None => Ok(cluster),
            Some(odd) => {
                let [first, other] = [0, odd].map(|rank| String::from_utf8_lossy(&releases[rank]));
                Err(cluster
                    .0
                    .blame(odd, &format!("runs Boskage {other}, but worker 0 runs {first}")))
            }
        }
    }

    /// How many this worker has sent since it joined.
    pub fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent()
    }

    /// Leaves the job, as dropping it does. A worker that needs more of this one then fails.
    pub fn close(&self) {
        self.0.close();
    }

    fn send_words(&self, peer: usize, words: &mut [i64]) -> Result<()> {
        let swap = |words: &mut [i64]| words.iter_mut().for_each(|word| *word = word.to_le());
        swap(words);
        let sent = self.0.send(peer, Kind::Sum, bytemuck::cast_slice(words));
        swap(words);
        sent
    }

    /// Replaces each word with `merge(word, theirs)`.
    fn receive_words(
        &self,
        peer: usize,
        mut words: &mut [i64],
        merge: impl Fn(i64, i64) -> i64,
    ) -> Result<()> {
        self.0.receive(peer, Kind::Sum, |part| {
            let (theirs, odd) = part.as_chunks();
            let ours = words.split_off_mut(..theirs.len()).filter(|_| odd.is_empty());
            for (word, &theirs) in
                ours.ok_or_else(|| self.0.out_of_step(peer))?.iter_mut().zip(theirs)
            {
                *word = merge(*word, i64::from_le_bytes(theirs));
            }
            Ok(())
        })?;
        if words.is_empty() { Ok(()) } else { Err(self.0.out_of_step(peer)) }
    }

    fn sum_in_core(&self, words: &mut [i64]) -> Result<()> {
        let (mut ours, mut given_up) =
            (0..words.len(), Vec::<(usize, Range<usize>, Range<usize>)>::new());
        for peer in trades(self.rank(), self.size()) {
            let mut theirs = ours.clone();
            // Between the last two, halving saves nothing.
            if ours.len() > MAX_WORDS_WHOLE && (peer ^ self.rank()) < core(self.size()) / 2 {
                let middle = ours.start.midpoint(ours.end);
                (ours, theirs) = match self.rank() < peer {
                    true => (ours.start..middle, middle..ours.end),
                    false => (middle..ours.end, ours.start..middle),
                };
                given_up.push((peer, ours.clone(), theirs.clone()));
            }
            self.send_words(peer, &mut words[theirs])?;
            self.receive_words(peer, &mut words[ours.clone()], i64::wrapping_add)?;
        }
        given_up.into_iter().rev().try_for_each(|(peer, ours, theirs)| {
            self.send_words(peer, &mut words[ours])?;
            self.receive_words(peer, &mut words[theirs], |_, total| total)
        })
    }

    fn send_parts(&self, peer: usize, parts: &Parts) -> Result<()> {
        let message = postcard::to_allocvec(parts).expect("bytes can always be written");
        self.0.send(peer, Kind::Gather, &message)
    }

    /// One part from each of the `ranks`, which rise.
    fn receive_parts(&self, peer: usize, ranks: impl Iterator<Item = usize>) -> Result<Parts> {
        let mut message = Vec::new();
        self.0.receive(peer, Kind::Gather, |part| {
            message.extend_from_slice(part);
            Ok(())
        })?;
        let mut parts: Parts = postcard::from_bytes(&message).unwrap_or_default();
        parts.sort_unstable_by_key(|part| part.0);
        let is_whole = parts.iter().map(|part| part.0).eq(ranks);
        if is_whole { Ok(parts) } else { Err(self.0.out_of_step(peer)) }
    }
}

/// Some workers' bytes, each with its rank.
type Parts = Vec<(usize, Vec<u8>)>;

impl Collective for Cluster {
    fn rank(&self) -> usize {
        self.0.roster().rank
    }

    fn size(&self) -> usize {
        self.0.roster().addresses.len()
    }

    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()> {
        match partner(self.rank(), self.size()) {
            None => self.sum_in_core(words),
            Some(host) if host < self.rank() => {
                self.send_words(host, words)?;
                self.receive_words(host, words, |_, total| total)
            }
            Some(guest) => {
                self.receive_words(guest, words, i64::wrapping_add)?;
                self.sum_in_core(words)?;
                self.send_words(guest, words)
            }
        }
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let (rank, mut parts) = (self.rank(), vec![(self.rank(), bytes)]);
        let partner = partner(rank, self.size());
        let guest = partner.filter(|&guest| guest > rank);
        if let Some(host) = partner.filter(|&host| host < rank) {
            self.send_parts(host, &parts)?;
            parts = self.receive_parts(host, 0..self.size())?;
        }
        if let Some(guest) = guest {
            parts.extend(self.receive_parts(guest, guest..=guest)?);
        }
        for peer in trades(rank, self.size()) {
            self.send_parts(peer, &parts)?;
            // It has heard from those that differ from it only in lower bits, and from their guests.
            let is_near = |other: &usize| ((other % core(self.size())) ^ peer) < (peer ^ rank);
            parts.extend(self.receive_parts(peer, (0..self.size()).filter(is_near))?);
        }
        if let Some(guest) = guest {
            self.send_parts(guest, &parts)?;
        }
        parts.sort_unstable_by_key(|part| part.0);
        Ok(parts.into_iter().map(|part| part.1).collect())
    }

    fn abort(&self, cause: &Error) {
        self.0.blame(self.rank(), &format!("has failed: {cause}"));
    }
}
