//! Messages between a worker and its neighbours, and the detection of failures.
//!
//! Each connection has a reader thread, which queues whatever arrives. So two workers can send to
//! each other at once without a deadlock.
//!
//! A worker that is waiting sends heartbeats, several in each timeout. One that is silent for a whole
//! timeout is therefore the cause of a stall, and not one of its victims. Each worker forwards the
//! first failure that it learns of to its neighbours, so that all of them name the same culprit.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufReader};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::{Duration, Instant};

use boskage_runtime::{Error, Result, error};

use crate::frame::{Frame, FrameKind, HEADER_BYTES, MAX_PAYLOAD_BYTES, read_frame, write_frame};

/// One worker of a job.
#[derive(Clone, Debug)]
pub struct Peer {
    /// Where it listens: its [`Listener::address`](crate::Listener::address).
    pub address: String,
    /// What error messages call it, such as the name that its scheduler gave it.
    pub name: String,
}

/// A job's workers, as one of them sees them.
pub(crate) struct Roster {
    /// This worker's index among the `peers`.
    pub rank: usize,
    pub peers: Vec<Peer>,
    pub timeout: Duration,
}

impl Roster {
    pub(crate) fn describe(&self, rank: usize) -> String {
        format!("worker {rank} ({})", self.peers[rank].name)
    }

    /// `fault` completes a sentence whose subject is the worker.
    fn failure(&self, rank: usize, fault: &str) -> Failure {
        Failure { rank, message: format!("{} {fault}", self.describe(rank)) }
    }
}

/// Why the job has ended, and the worker at fault.
#[derive(Clone)]
struct Failure {
    rank: usize,
    message: String,
}

impl Failure {
    fn to_error(&self) -> Error {
        error!(Cluster, "{}", self.message).on_worker(self.rank)
    }

    fn encode(&self) -> Vec<u8> {
        let mut payload = [&(self.rank as u32).to_le_bytes(), self.message.as_bytes()].concat();
        payload.truncate(MAX_PAYLOAD_BYTES);
        payload
    }

    fn decode(payload: &[u8], roster: &Roster) -> Option<Self> {
        let (rank, message) = payload.split_first_chunk()?;
        let rank = u32::from_le_bytes(*rank) as usize;
        let message = String::from_utf8_lossy(message).into_owned();
        (rank < roster.peers.len()).then_some(Self { rank, message })
    }
}

/// A worker's connections. Dropping it closes them.
pub(crate) struct Network(Arc<Shared>);

/// What the worker's own thread shares with the reader threads.
struct Shared {
    roster: Roster,
    /// By the neighbour's rank.
    connections: BTreeMap<usize, Connection>,
    received: Mutex<Received>,
    /// Signalled whenever `received` changes.
    changed: Condvar,
    bytes_sent: AtomicU64,
}

struct Connection {
    stream: TcpStream,
    /// Keeps the frames of different threads from interleaving.
    write_lock: Mutex<()>,
}

struct Received {
    /// By the neighbour's rank.
    inboxes: BTreeMap<usize, Inbox>,
    /// The first that this worker learned of.
    failure: Option<Failure>,
}

struct Inbox {
    frames: VecDeque<Frame>,
    last_heard: Instant,
    /// Why the connection ended. That is a failure only if another frame is needed, because the
    /// neighbour may simply have finished first.
    closed_by: Option<io::Error>,
}

impl Network {
    /// `streams` has a connection for the rank of each neighbour.
    pub(crate) fn new(roster: Roster, streams: BTreeMap<usize, TcpStream>) -> Result<Self> {
        let mut connections = BTreeMap::new();
        let mut inboxes = BTreeMap::new();
        for (peer, stream) in streams {
            stream
                .set_read_timeout(None)
                .and_then(|()| stream.set_write_timeout(Some(roster.timeout)))
                .map_err(|cause| roster.failure(peer, &format!("has gone: {cause}")).to_error())?;
            connections.insert(peer, Connection { stream, write_lock: Mutex::default() });
            let inbox =
                Inbox { frames: VecDeque::new(), last_heard: Instant::now(), closed_by: None };
            inboxes.insert(peer, inbox);
        }
        let network = Self(Arc::new(Shared {
            roster,
            connections,
            received: Mutex::new(Received { inboxes, failure: None }),
            changed: Condvar::new(),
            bytes_sent: AtomicU64::new(0),
        }));
        for &peer in network.0.connections.keys() {
            let shared = Arc::clone(&network.0);
            spawn(move || shared.read_until_closed(peer))?;
        }
        Ok(network)
    }

    pub(crate) fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent.load(Ordering::Relaxed)
    }

    pub(crate) fn send(&self, peer: usize, kind: FrameKind, message: &[u8]) -> Result<()> {
        let mut full_frames = message.chunks_exact(MAX_PAYLOAD_BYTES);
        for payload in &mut full_frames {
            self.send_frame(peer, FrameKind::Partial, payload)?;
        }
        self.send_frame(peer, kind, full_frames.remainder())
    }

    fn send_frame(&self, peer: usize, kind: FrameKind, payload: &[u8]) -> Result<()> {
        match self.0.write(peer, kind, payload).map_err(|cause| cause.kind()) {
            Ok(()) => Ok(()),
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                Err(self.blame_silence(peer))
            }
            // The peer has gone. Read on until that fails too, because its last frames may say why.
            Err(_) => loop {
                self.next_frame(peer)?;
            },
        }
    }

    /// Calls `consume` with each frame's payload of the next message from `peer`, which must be of
    /// this `kind`.
    pub(crate) fn receive(
        &self,
        peer: usize,
        kind: FrameKind,
        mut consume: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        loop {
            let frame = self.next_frame(peer)?;
            match frame.kind {
                FrameKind::Partial => consume(&frame.payload)?,
                last if last == kind => return consume(&frame.payload),
                _ => return Err(self.out_of_step(peer)),
            }
        }
    }

    /// Waits for a frame from `peer`, and sends heartbeats meanwhile.
    fn next_frame(&self, peer: usize) -> Result<Frame> {
        let timeout = self.0.roster.timeout;
        let started = Instant::now();
        let mut last_heartbeat = started;
        loop {
            let mut received = self.0.received.lock().unwrap();
            if let Some(failure) = &received.failure {
                return Err(failure.to_error());
            }
            let inbox = received.inboxes.get_mut(&peer).expect("only neighbours are waited for");
            if let Some(frame) = inbox.frames.pop_front() {
                return Ok(frame);
            }
            if let Some(cause) = &inbox.closed_by {
                let fault = match cause.kind() {
                    io::ErrorKind::UnexpectedEof => {
                        "has gone: its connection has closed".to_owned()
                    }
                    _ => format!("has gone: {cause}"),
                };
                drop(received);
                return Err(self.blame(peer, &fault));
            }
            if inbox.last_heard.max(started).elapsed() >= timeout {
                drop(received);
                return Err(self.blame_silence(peer));
            }
            drop(self.0.changed.wait_timeout(received, timeout / 16));
            if last_heartbeat.elapsed() >= timeout / 8 {
                self.0.broadcast(FrameKind::Heartbeat, &[]);
                last_heartbeat = Instant::now();
            }
        }
    }

    /// Fails the job, and returns its first failure, which may be an earlier one. `fault` completes a
    /// sentence whose subject is worker `rank`.
    pub(crate) fn blame(&self, rank: usize, fault: &str) -> Error {
        self.0.fail(self.0.roster.failure(rank, fault)).to_error()
    }

    /// Blames `peer` for a message that does not match this worker's own collective call.
    pub(crate) fn out_of_step(&self, peer: usize) -> Error {
        let this = self.0.roster.describe(self.0.roster.rank);
        self.blame(peer, &format!("is out of step with {this}; they were given different jobs"))
    }

    fn blame_silence(&self, peer: usize) -> Error {
        let timeout = self.0.roster.timeout;
        let advice = "it is frozen, or needs a longer timeout";
        self.blame(peer, &format!("has not answered for {timeout:?}; {advice}"))
    }

    /// Stops sending. The neighbours still receive all that was sent, and then see the end.
    pub(crate) fn close(&self) {
        self.0.shut_down(Shutdown::Write);
        let failure = self.0.roster.failure(self.0.roster.rank, "has left the job");
        self.0.received.lock().unwrap().failure.get_or_insert(failure);
        self.0.changed.notify_all();
    }
}

impl Drop for Network {
    /// The reader threads end when the neighbours close too. Cutting a connection before then could
    /// lose data that is in flight, so a background thread does it only after a whole timeout.
    fn drop(&mut self) {
        self.close();
        let shared = Arc::clone(&self.0);
        _ = spawn(move || {
            let is_any_open = |received: &mut Received| {
                received.inboxes.values().any(|inbox| inbox.closed_by.is_none())
            };
            let received = shared.received.lock().unwrap();
            drop(shared.changed.wait_timeout_while(received, shared.roster.timeout, is_any_open));
            shared.shut_down(Shutdown::Both);
        });
    }
}

impl Shared {
    fn write(&self, peer: usize, kind: FrameKind, payload: &[u8]) -> io::Result<()> {
        let Connection { stream, write_lock } = &self.connections[&peer];
        let _guard = write_lock.lock().unwrap();
        self.bytes_sent.fetch_add((HEADER_BYTES + payload.len()) as u64, Ordering::Relaxed);
        // A failed write may leave part of a frame, after which the peer could parse no other.
        write_frame(stream, kind, payload).inspect_err(|_| _ = stream.shutdown(Shutdown::Write))
    }

    fn shut_down(&self, how: Shutdown) {
        for connection in self.connections.values() {
            _ = connection.stream.shutdown(how);
        }
    }

    /// Sends a frame to every neighbour, and waits briefly for the writes. Each write has a thread
    /// of its own, so that a frozen neighbour delays no other.
    fn broadcast(self: &Arc<Self>, kind: FrameKind, payload: &[u8]) {
        // Nothing is sent on this channel. It disconnects when the last writer drops its end.
        let (writing, all_written) = mpsc::channel::<()>();
        for &peer in self.connections.keys() {
            let (shared, payload, writing) = (Arc::clone(self), payload.to_vec(), writing.clone());
            _ = spawn(move || {
                _ = shared.write(peer, kind, &payload);
                drop(writing);
            });
        }
        drop(writing);
        _ = all_written.recv_timeout(self.roster.timeout / 16);
    }

    /// Records and forwards `failure` if it is the first. Returns the first.
    fn fail(self: &Arc<Self>, failure: Failure) -> Failure {
        if let Some(first) = &self.received.lock().unwrap().failure {
            return first.clone();
        }
        // Tell the neighbours first: once this worker's own thread sees the failure, it may close.
        self.broadcast(FrameKind::Failure, &failure.encode());
        let first = self.received.lock().unwrap().failure.get_or_insert(failure).clone();
        self.changed.notify_all();
        first
    }

    /// The loop of a reader thread.
    fn read_until_closed(self: Arc<Self>, peer: usize) {
        let mut stream = BufReader::new(&self.connections[&peer].stream);
        let cause = loop {
            let frame = match read_frame(&mut stream) {
                Ok(frame) => frame,
                Err(cause) => break cause,
            };
            match frame.kind {
                FrameKind::Failure => {
                    let malformed =
                        || self.roster.failure(peer, "sent a malformed report of a failure");
                    self.fail(
                        Failure::decode(&frame.payload, &self.roster).unwrap_or_else(malformed),
                    );
                }
                FrameKind::Heartbeat => self.update_inbox(peer, |_| {}),
                _ => self.update_inbox(peer, |inbox| inbox.frames.push_back(frame)),
            }
        };
        self.update_inbox(peer, |inbox| inbox.closed_by = Some(cause));
    }

    /// Notes that `peer` was heard from, and wakes whoever waits for it.
    fn update_inbox(&self, peer: usize, update: impl FnOnce(&mut Inbox)) {
        let mut received = self.received.lock().unwrap();
        let inbox = received.inboxes.get_mut(&peer).expect("each neighbour has an inbox");
        inbox.last_heard = Instant::now();
        update(inbox);
        drop(received);
        self.changed.notify_all();
    }
}

/// Starts a detached thread.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name("boskage-link".into()).spawn(work);
    thread.map(drop).map_err(|cause| error!(Cluster, "cannot start a thread: {cause}"))
}
