//! Connects a worker to its neighbours. It calls those of lower rank, and is called by the others.
//!
//! Each call and each answer has a thread of its own, so that a worker that is absent, or a stranger
//! that is silent, delays no other connection.

use std::collections::BTreeMap;
use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use boskage_runtime::{Result, ensure, error};

use crate::all_reduce::Cluster;
use crate::handshake::{self, Ranks};
use crate::hypercube::Hypercube;
use crate::network::{Network, Peer, Roster, spawn};

const MIN_SECRET_BYTES: usize = 16;
/// The time allowed for connecting, and for each of a caller's messages in the handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Connections beyond this many handshakes at once are dropped. A real worker calls again.
const MAX_HANDSHAKES: usize = 64;
/// How often the listening socket is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// A worker that has an address, and has yet to learn those of the others.
pub struct Listener {
    socket: TcpListener,
    address: String,
}

impl Listener {
    /// Takes a free port on `host`: the name or address by which the other workers reach this one.
    pub fn bind(host: &str) -> Result<Self> {
        let bind = || {
            let socket = TcpListener::bind((host.trim_matches(['[', ']']), 0))?;
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?.to_string(), socket })
        };
        bind().map_err(|cause: io::Error| error!(Cluster, "cannot listen on {host:?}: {cause}"))
    }

    /// This worker's [`Peer::address`].
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Joins the job as `peers[rank]`, and stops listening.
    ///
    /// The job fails if a worker keeps another waiting for `timeout`, now or later.
    pub fn join(
        self,
        rank: usize,
        peers: Vec<Peer>,
        secret: &[u8],
        timeout: Duration,
    ) -> Result<Cluster> {
        let size = peers.len();
        ensure!(rank < size, Parameter, "there is no worker {rank} among {size}");
        ensure!(
            secret.len() >= MIN_SECRET_BYTES,
            Parameter,
            "a job's secret needs at least {MIN_SECRET_BYTES} bytes"
        );
        let hypercube = Hypercube { rank, size };
        let neighbours = Vec::from_iter(hypercube.neighbours());
        let roster = Roster { rank, peers, timeout };
        let (report, reports) = mpsc::channel();
        let secret = secret.to_vec();
        let joining = Arc::new(Joining { rank, secret, started: Instant::now(), timeout, report });

        for &callee in neighbours.iter().filter(|&&peer| peer < rank) {
            let address = roster.peers[callee].address.clone();
            let joining = Arc::clone(&joining);
            spawn(move || joining.call_until_connected(callee, &address))?;
        }
        let mut streams = BTreeMap::new();
        let mut last_errors = BTreeMap::new();
        while let Some(&absent) = neighbours.iter().find(|peer| !streams.contains_key(*peer)) {
            if joining.has_timed_out() {
                let cause =
                    last_errors.get(&absent).map_or(String::new(), |why| format!(": {why}"));
                let worker = roster.describe(absent);
                let error = error!(Cluster, "{worker} did not join within {timeout:?}{cause}");
                return Err(error.on_worker(absent));
            }
            self.answer_waiting_callers(&joining)?;
            match reports.recv_timeout(POLL_INTERVAL) {
                Ok((peer, Ok(stream))) if neighbours.contains(&peer) => {
                    streams.insert(peer, stream);
                }
                Ok((peer, Err(cause))) => {
                    last_errors.insert(peer, cause);
                }
                _ => {}
            }
        }
        Cluster::new(Network::new(roster, streams)?, hypercube)
    }

    fn answer_waiting_callers(&self, joining: &Arc<Joining>) -> Result<()> {
        for stream in self.socket.incoming().take(MAX_HANDSHAKES).map_while(io::Result::ok) {
            // Each thread that is in a handshake holds one reference.
            if Arc::strong_count(joining) <= MAX_HANDSHAKES {
                let joining = Arc::clone(joining);
                spawn(move || joining.answer(stream))?;
            }
        }
        Ok(())
    }
}

/// What the threads that make connections share.
struct Joining {
    rank: usize,
    secret: Vec<u8>,
    started: Instant,
    timeout: Duration,
    /// Takes a peer's rank, with its connection or the reason why there is none yet.
    report: mpsc::Sender<(usize, io::Result<TcpStream>)>,
}

impl Joining {
    fn has_timed_out(&self) -> bool {
        self.started.elapsed() >= self.timeout
    }

    fn call_until_connected(&self, callee: usize, address: &str) {
        while !self.has_timed_out() {
            let outcome = self.call(callee, address);
            let is_connected = outcome.is_ok();
            let is_abandoned = self.report.send((callee, outcome)).is_err();
            if is_connected || is_abandoned {
                return;
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    fn call(&self, callee: usize, address: &str) -> io::Result<TcpStream> {
        let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
        let stream = TcpStream::connect_timeout(&address, HANDSHAKE_TIMEOUT)?;
        // The callee gets the job's whole timeout, because it may not have begun to join yet.
        configure(&stream, self.timeout)?;
        handshake::call(&stream, &self.secret, Ranks { caller: self.rank, callee })?;
        Ok(stream)
    }

    /// A caller that fails the handshake is a stranger, and is dropped without a report.
    fn answer(&self, stream: TcpStream) {
        if configure(&stream, HANDSHAKE_TIMEOUT).is_ok()
            && let Ok(caller) = handshake::answer(&stream, &self.secret, self.rank)
        {
            _ = self.report.send((caller, Ok(stream)));
        }
    }
}

fn configure(stream: &TcpStream, read_timeout: Duration) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(read_timeout))
}
