//! Whole clusters, whose workers are threads that connect over loopback.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Barrier;
use std::time::Duration;

use boskage_collective::Collective;
use boskage_runtime::{Error, ErrorKind, Result, error};

use crate::frame::FrameKind;
use crate::handshake::{self, GREETING, Ranks};
use crate::{Cluster, Listener, Peer};

const SECRET: &[u8] = b"sixteen bytes or more";
const LONG_TIMEOUT: Duration = Duration::from_secs(60);
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);
const SECOND_CALLS_FIRST: Ranks = Ranks { caller: 1, callee: 0 };

/// Workers that are listening, and have yet to join.
struct Job {
    listeners: Vec<Listener>,
    peers: Vec<Peer>,
}

impl Job {
    fn new(size: usize) -> Self {
        let listeners = Vec::from_iter((0..size).map(|_| Listener::bind("127.0.0.1").unwrap()));
        let peer = |(rank, listener): (usize, &Listener)| Peer {
            address: listener.address().to_owned(),
            name: format!("node-{rank}"),
        };
        Self { peers: listeners.iter().enumerate().map(peer).collect(), listeners }
    }

    /// Runs `work` on every worker, and returns the outcomes in order of rank.
    fn run<T: Send>(
        self,
        timeout: Duration,
        work: impl Fn(Cluster) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        let Self { listeners, peers } = self;
        let worker =
            |rank, listener: Listener| work(listener.join(rank, peers.clone(), SECRET, timeout)?);
        std::thread::scope(|scope| {
            let spawn = |(rank, listener)| scope.spawn(move || worker(rank, listener));
            let threads = Vec::from_iter(listeners.into_iter().enumerate().map(spawn));
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    /// Joins as one worker, while the others stay away.
    fn join_only(mut self, rank: usize, timeout: Duration) -> Result<()> {
        self.listeners.remove(rank).join(rank, self.peers, SECRET, timeout).map(drop)
    }
}

fn count_workers(cluster: &Cluster) -> Result<u64> {
    (cluster as &dyn Collective).total(1)
}

#[track_caller]
fn assert_blames(error: &Error, rank: usize, fault: &str) {
    let message = error.to_string();
    assert_eq!((error.kind(), error.worker()), (ErrorKind::Cluster, Some(rank)), "{message}");
    assert!(message.starts_with(&format!("worker {rank} (node-{rank}) ")), "{message}");
    assert!(message.contains(fault), "{message}");
}

#[test]
fn all_reduce_and_all_gather_are_right_for_any_number_of_workers() {
    let word = |rank: usize, index: i64| index.wrapping_mul(i64::MAX / (3 + rank as i64));
    let bytes = |rank: usize| vec![rank as u8; rank * 40_000];
    for size in 1..=9 {
        let sum = |index| (0..size).map(|rank| word(rank, index)).fold(0, i64::wrapping_add);
        let outcomes = Job::new(size).run(LONG_TIMEOUT, |cluster| {
            // Halved never, once and more often; exactly one frame, and several.
            for length in [0, 1, 1025, 2049, 4099, 1 << 17, 300_001] {
                let mut words =
                    Vec::from_iter((0..length).map(|index| word(cluster.rank(), index)));
                cluster.all_reduce_sum(&mut words)?;
                assert!(
                    words.into_iter().eq((0..length).map(sum)),
                    "{size} workers, {length} words"
                );
            }
            let gathered = cluster.all_gather(bytes(cluster.rank()))?;
            assert!(gathered.into_iter().eq((0..size).map(bytes)), "{size} workers");
            Ok(())
        });
        outcomes.into_iter().for_each(Result::unwrap);
    }
}

#[test]
fn a_worker_sends_a_long_vector_at_most_three_times() {
    const WORDS: usize = 100_000;
    for (size, max_times) in [(2, 1.01), (16, 2.0), (21, 3.0)] {
        let outcomes = Job::new(size).run(LONG_TIMEOUT, |cluster| {
            cluster.all_reduce_sum(&mut vec![1; WORDS])?;
            Ok(cluster.bytes_sent())
        });
        for bytes_sent in outcomes {
            let times = bytes_sent.unwrap() as f64 / (8 * WORDS) as f64;
            assert!((1.0..max_times).contains(&times), "{times} times with {size} workers");
        }
    }
}

/// Has one of six workers `misbehave` between two all-reduces, and checks that the others blame it.
fn assert_all_blame(timeout: Duration, fault: &str, misbehave: impl Fn(&Cluster) + Sync) {
    // A proxy, a plain corner and an extra.
    for culprit in [0, 3, 5] {
        // Keeps the culprit's connections open until the others have failed.
        let finished = Barrier::new(6);
        let mut outcomes = Job::new(6).run(timeout, |cluster| {
            let mut outcome = count_workers(&cluster);
            if cluster.rank() == culprit {
                misbehave(&cluster);
            } else {
                outcome = outcome.and_then(|_| count_workers(&cluster));
            }
            finished.wait();
            outcome
        });
        assert_eq!(outcomes.remove(culprit).unwrap(), 6);
        for outcome in outcomes {
            assert_blames(&outcome.unwrap_err(), culprit, fault);
        }
    }
}

#[test]
fn every_worker_names_the_one_that_aborted() {
    assert_all_blame(LONG_TIMEOUT, "full disk", |cluster| cluster.abort(&error!(Io, "full disk")));
}

#[test]
fn every_worker_names_the_one_that_left() {
    assert_all_blame(LONG_TIMEOUT, "has gone", Cluster::close);
}

#[test]
fn every_worker_names_the_one_that_stalled() {
    assert_all_blame(SHORT_TIMEOUT, "has not answered", |_| {});
}

#[test]
fn workers_that_make_different_calls_fail() {
    let different_lengths = Job::new(3)
        .run(LONG_TIMEOUT, |cluster| cluster.all_reduce_sum(&mut vec![0; 5 + cluster.rank() / 2]));
    let different_kinds = Job::new(2).run(LONG_TIMEOUT, |cluster| match cluster.rank() {
        0 => cluster.all_gather(vec![0; 5]).map(drop),
        _ => count_workers(&cluster).map(drop),
    });
    for outcome in different_lengths.into_iter().chain(different_kinds) {
        let error = outcome.unwrap_err();
        assert_blames(&error, error.worker().unwrap(), "out of step");
    }
}

#[test]
fn strangers_are_dropped_and_harm_nothing() {
    let job = Job::new(3);
    let connect = || TcpStream::connect(&job.peers[0].address).unwrap();
    let other_version = [&GREETING[..7], &[2; 60]].concat();
    let forged_proof = [&GREETING[..], &1u32.to_le_bytes(), &[0; 16 + 32]].concat();
    let openings: [&[u8]; 6] =
        [b"", b"GET / HTTP/1.1\r\n\r\n", &other_version, &[255; 50_000], GREETING, &forged_proof];
    let _strangers = openings.map(|bytes| {
        let mut stream = connect();
        stream.write_all(bytes).unwrap();
        stream
    });
    let stream = connect();
    let impostor = std::thread::spawn(move || {
        handshake::call(&stream, b"another job's secret", SECOND_CALLS_FIRST)
    });

    for outcome in job.run(LONG_TIMEOUT, |cluster| count_workers(&cluster)) {
        assert_eq!(outcome.unwrap(), 3);
    }
    assert!(impostor.join().unwrap().is_err());
}

#[test]
fn a_worker_that_never_joins_is_named() {
    assert_blames(&Job::new(2).join_only(1, SHORT_TIMEOUT).unwrap_err(), 0, "did not join");
}

#[test]
fn a_worker_that_sends_a_malformed_message_is_named() {
    let header =
        |kind: FrameKind, length: u32| [kind as u32, length].map(u32::to_le_bytes).concat();
    let frame = |kind, payload: &[u8]| [&header(kind, payload.len() as u32), payload].concat();
    for (bytes, fault) in [
        (header(FrameKind::AllGather, u32::MAX), "too long"),
        // No contribution, one of the wrong rank, and one too many.
        (frame(FrameKind::AllGather, &[0]), "out of step"),
        (frame(FrameKind::AllGather, &[1, 0, 0]), "out of step"),
        (frame(FrameKind::AllGather, &[2, 1, 0, 7, 0]), "out of step"),
        // No rank, and one that is not in the job.
        (frame(FrameKind::Failure, &[]), "malformed report"),
        (frame(FrameKind::Failure, &[2, 0, 0, 0]), "malformed report"),
    ] {
        let job = Job::new(2);
        let mut stream = TcpStream::connect(&job.peers[0].address).unwrap();
        let joining = std::thread::spawn(move || job.join_only(0, LONG_TIMEOUT));
        handshake::call(&stream, SECRET, SECOND_CALLS_FIRST).unwrap();
        stream.write_all(&bytes).unwrap();
        assert_blames(&joining.join().unwrap().unwrap_err(), 1, fault);
    }
}
