//! Connects a worker to its neighbours. It calls those of lower rank, and is called by the others.

use std::collections::BTreeMap;
use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use boskage_runtime::{Result, ensure, error};

use crate::network::{Network, Roster};
use crate::{Cluster, all_reduce, handshake};

const MIN_SECRET_BYTES: usize = 16;
/// How long a caller has for each part of its admission.
const ADMISSION_TIME: Duration = Duration::from_secs(5);
/// More callers than this at once are dropped. One that belongs calls again.
const MAX_CALLERS: usize = 64;
const PAUSE: Duration = Duration::from_millis(2);
const PAUSE_BETWEEN_CALLS: Duration = Duration::from_millis(100);

/// A worker that has an address, and has yet to learn the others'.
pub struct Listener {
    socket: TcpListener,
    address: String,
}

impl Listener {
    /// Takes a free port on the name or address that the other workers can reach this one by.
    pub fn bind(host: &str) -> Result<Self> {
        let bind = || {
            let socket = TcpListener::bind((host.trim_matches(['[', ']']), 0))?;
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?.to_string(), socket })
        };
        bind().map_err(|cause: io::Error| error!(Cluster, "cannot listen on {host:?}: {cause}"))
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Joins as worker `rank` of those at the `addresses`, and stops listening. A worker that keeps
    /// another waiting for the `timeout`, now or later, fails the job.
    pub fn join(
        self,
        rank: usize,
        addresses: Vec<String>,
        secret: &[u8],
        timeout: Duration,
    ) -> Result<Cluster> {
        ensure!(
            rank < addresses.len(),
            Parameter,
            "there is no worker {rank} among {}",
            addresses.len()
        );
        ensure!(
            secret.len() >= MIN_SECRET_BYTES,
            Parameter,
            "a job's secret needs {MIN_SECRET_BYTES} bytes"
        );
        let neighbours = all_reduce::neighbours(rank, addresses.len());
        let (roster, started) = (Roster { rank, addresses, timeout }, Instant::now());
        let (admitted, arrivals) = mpsc::channel();
        let (mut streams, mut failures) = (BTreeMap::new(), BTreeMap::new());
        let secret: Arc<[u8]> = secret.into();
        // Calls go on beside answers, so that a worker which is absent holds up only its neighbours.
        for &peer in neighbours.iter().filter(|&&peer| peer < rank) {
            let (address, secret, admitted) =
                (roster.addresses[peer].clone(), Arc::clone(&secret), admitted.clone());
            spawn(move || {
                keep_calling(&address, &secret, [rank, peer], (started, timeout), &admitted)
            })?;
        }
        while let Some(&absent) = neighbours.iter().find(|peer| !streams.contains_key(*peer)) {
            let cause = failures.get(&absent).map_or(String::new(), |cause| format!(": {cause}"));
            ensure!(
                started.elapsed() < timeout,
                Cluster,
                "{} did not join within {timeout:?}{cause}",
                roster.name(absent)
            );
            self.answer_callers(&secret, rank, &admitted)?;
            match arrivals.recv_timeout(PAUSE) {
                Ok((peer, Ok(stream))) if neighbours.contains(&peer) => {
                    drop(streams.insert(peer, stream))
                }
                Ok((peer, Err(cause))) => drop(failures.insert(peer, cause)),
                _ => {}
            }
        }
        Cluster::new(Network::new(roster, streams)?)
    }

    /// Each gets a thread, so that a silent one holds up no other.
    fn answer_callers(&self, secret: &Arc<[u8]>, rank: usize, admitted: &Arrivals) -> Result<()> {
        let callers = self.socket.incoming().take(MAX_CALLERS).map_while(io::Result::ok);
        for stream in callers.filter(|_| Arc::strong_count(secret) <= MAX_CALLERS) {
            let (secret, admitted) = (Arc::clone(secret), admitted.clone());
            spawn(move || {
                let caller =
                    prepare(&stream).and_then(|()| handshake::answer(&stream, &secret, rank));
                _ = caller.map(|caller| admitted.send((caller, Ok(stream))));
            })?;
        }
        Ok(())
    }
}

/// A neighbour's rank, with its connection or the reason why there is none yet.
type Arrivals = Sender<(usize, io::Result<TcpStream>)>;

fn keep_calling(
    address: &str,
    secret: &[u8],
    ranks: [usize; 2],
    (started, timeout): (Instant, Duration),
    admitted: &Arrivals,
) {
    let call = || {
        let target = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
        let stream = TcpStream::connect_timeout(&target, ADMISSION_TIME)?;
        prepare(&stream)?;
        // The other may not have begun to answer yet.
        stream.set_read_timeout(Some(timeout))?;
        handshake::call(&stream, secret, ranks).map(|()| stream)
    };
    while started.elapsed() < timeout {
        let outcome = call();
        let is_admitted = outcome.is_ok();
        let is_awaited = admitted.send((ranks[1], outcome)).is_ok();
        if is_admitted || !is_awaited {
            return;
        }
        std::thread::sleep(PAUSE_BETWEEN_CALLS);
    }
}

fn prepare(stream: &TcpStream) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(ADMISSION_TIME))
}

pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name("boskage-link".into()).spawn(work);
    thread.map(drop).map_err(|cause| error!(Cluster, "cannot start a thread: {cause}"))
}
