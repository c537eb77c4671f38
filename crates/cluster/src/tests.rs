//! Workers on threads, joined over loopback.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Barrier;
use std::time::Duration;

use boskage_collective::Collective;
use boskage_runtime::{ErrorKind, Result, error};

use crate::handshake::{self, GREETING};
use crate::{Cluster, Listener};

const SECRET: &[u8] = b"sixteen bytes or more";
const PATIENT: Duration = Duration::from_secs(60);
const HASTY: Duration = Duration::from_secs(1);

fn listeners(size: usize) -> (Vec<Listener>, Vec<String>) {
    let all = Vec::from_iter((0..size).map(|_| Listener::bind("127.0.0.1").unwrap()));
    let addresses = all.iter().map(|listener| listener.address().to_owned()).collect();
    (all, addresses)
}

fn on_each<T: Send>(
    (listeners, addresses): (Vec<Listener>, Vec<String>),
    timeout: Duration,
    work: impl Fn(Cluster) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    let work =
        |rank, it: Listener| it.join(rank, addresses.clone(), SECRET, timeout).and_then(&work);
    std::thread::scope(|scope| {
        let threads =
            listeners.into_iter().enumerate().map(|(rank, it)| scope.spawn(move || work(rank, it)));
        Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn total(cluster: &Cluster) -> Result<i64> {
    let mut word = [1];
    cluster.all_reduce_sum(&mut word).map(|()| word[0])
}

fn assert_all_say<T: std::fmt::Debug>(
    outcomes: impl IntoIterator<Item = Result<T>>,
    words: &[&str],
) {
    for error in outcomes.into_iter().map(Result::unwrap_err) {
        let says_all = words.iter().all(|word| error.to_string().contains(word));
        assert!(error.kind() == ErrorKind::Cluster && says_all, "{error}");
    }
}

#[test]
fn sums_and_gathers_are_right_for_any_number_of_workers() {
    for size in 1..=9 {
        let outcomes = on_each(listeners(size), PATIENT, |cluster| {
            for length in [0, 1, 1025, 2049, 4099, 1 << 17, 300_001] {
                let word = |rank: usize, at: i64| at.wrapping_mul(i64::MAX / (3 + rank as i64));
                let mut words = Vec::from_iter((0..length).map(|at| word(cluster.rank(), at)));
                cluster.all_reduce_sum(&mut words)?;
                let sum = |at| (0..size).map(|rank| word(rank, at)).fold(0, i64::wrapping_add);
                assert!(
                    words.into_iter().eq((0..length).map(sum)),
                    "{size} workers, {length} words"
                );
            }
            let bytes = |rank: usize| vec![rank as u8; rank * 40_000];
            assert!(
                cluster.all_gather(bytes(cluster.rank()))?.into_iter().eq((0..size).map(bytes))
            );
            Ok(())
        });
        outcomes.into_iter().for_each(Result::unwrap);
    }
}

#[test]
fn a_worker_sends_a_long_sum_at_most_three_times() {
    for (size, most) in [(2, 1.01), (16, 2.0), (21, 3.0)] {
        for sent in on_each(listeners(size), PATIENT, |it| {
            it.all_reduce_sum(&mut vec![1; 100_000]).map(|()| it.bytes_sent())
        }) {
            assert!((1.0..most).contains(&(sent.unwrap() as f64 / 800_000.0)), "{size} workers");
        }
    }
}

#[test]
fn every_worker_names_the_one_that_failed_or_died_or_stalled() {
    for (culprit, fault) in [0, 3, 5]
        .into_iter()
        .flat_map(|rank| ["full disk", "has gone", "not answered"].map(|it| (rank, it)))
    {
        let (over, timeout) =
            (Barrier::new(6), if fault == "not answered" { HASTY } else { PATIENT });
        let (all, addresses) = listeners(6);
        let name = format!("worker {culprit} at {}", addresses[culprit]);
        let mut outcomes = on_each((all, addresses), timeout, |cluster| {
            let outcome = total(&cluster).and_then(|first| {
                match (cluster.rank() == culprit, fault) {
                    (false, _) => return total(&cluster),
                    (_, "full disk") => cluster.abort(&error!(Io, "full disk")),
                    (_, "has gone") => cluster.close(),
                    _ => {}
                }
                Ok(first)
            });
            over.wait();
            outcome
        });
        assert_eq!(outcomes.remove(culprit).unwrap(), 6);
        assert_all_say(outcomes, &[&name, fault]);
    }
}

#[test]
fn workers_that_make_different_calls_fail() {
    let lengths =
        on_each(listeners(3), PATIENT, |it| it.all_reduce_sum(&mut vec![0; 5 + it.rank() / 2]));
    assert_all_say(lengths, &["out of step"]);
    let kinds = on_each(listeners(2), PATIENT, |it| match it.rank() {
        0 => it.all_gather(vec![0; 5]).map(drop),
        _ => total(&it).map(drop),
    });
    assert_all_say(kinds, &["out of step"]);
}

#[test]
fn strangers_are_dropped_and_harm_nothing() {
    let (all, addresses) = listeners(3);
    let connect = || TcpStream::connect(&addresses[0]).unwrap();
    let other_version = [&GREETING[..7], &[2; 60]].concat();
    let mut strangers = Vec::new();
    for bytes in [&b""[..], b"GET / HTTP/1.1\r\n\r\n", &other_version, &[255; 50_000], GREETING] {
        strangers.push(connect());
        strangers.last().unwrap().write_all(bytes).unwrap();
    }
    let impostor = connect();
    let impostor =
        std::thread::spawn(move || handshake::call(&impostor, b"another job's secret", [1, 0]));
    let forger = connect();
    (&forger).write_all(&[&GREETING[..], &1u32.to_le_bytes(), &[0; 16 + 32]].concat()).unwrap();
    for outcome in on_each((all, addresses), PATIENT, |cluster| total(&cluster)) {
        assert_eq!(outcome.unwrap(), 3);
    }
    assert!(impostor.join().unwrap().is_err());
}

#[test]
fn a_worker_that_never_joins_is_named() {
    let (mut all, addresses) = listeners(2);
    assert_all_say(
        [all.remove(1).join(1, addresses, SECRET, HASTY).map(drop)],
        &["worker 0", "did not join"],
    );
}

#[test]
fn a_worker_that_sends_a_malformed_message_is_named() {
    let gathered = |parts: &[u8]| [&[2, 0, 0, 0, parts.len() as u8, 0, 0, 0], parts].concat();
    for (bytes, fault) in [
        (vec![2, 0, 0, 0, 255, 255, 255, 255], "too long"),
        (gathered(&[0]), "out of step"),
        (gathered(&[1, 0, 0]), "out of step"),
        (gathered(&[2, 1, 0, 7, 0]), "out of step"),
    ] {
        let first = Listener::bind("127.0.0.1").unwrap();
        let stream = TcpStream::connect(first.address()).unwrap();
        let addresses = vec![first.address().to_owned(), stream.local_addr().unwrap().to_string()];
        let joining =
            std::thread::spawn(move || first.join(0, addresses, SECRET, PATIENT).map(drop));
        handshake::call(&stream, SECRET, [1, 0]).unwrap();
        (&stream).write_all(&bytes).unwrap();
        assert_all_say([joining.join().unwrap()], &["worker 1", fault]);
    }
}
