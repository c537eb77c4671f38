//! Messages to and from a worker's neighbours, and what happens when one fails.
//!
//! A thread for each neighbour takes in whatever comes, so two workers may send to each other at
//! once. The first failure is told to every neighbour, and so spreads to all.
//!
//! A worker that waits tells its neighbours so, several times in each timeout. One that has been
//! silent for a whole timeout is thus the cause of the wait, and no victim of it.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufReader};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use boskage_runtime::{Error, Result, error};

use crate::link::{HEADER_BYTES, Kind, MAX_FRAME_BYTES, read_frame, write_frame};
use crate::listener::spawn;

pub(crate) struct Roster {
    pub rank: usize,
    pub addresses: Vec<String>,
    pub timeout: Duration,
}

impl Roster {
    pub(crate) fn name(&self, rank: usize) -> String {
        format!("worker {rank} at {}", self.addresses[rank])
    }
}

/// Dropping it closes the connections.
pub(crate) struct Network(Arc<Shared>);

struct Shared {
    roster: Roster,
    links: BTreeMap<usize, Link>,
    post: Mutex<Post>,
    arrived: Condvar,
    bytes_sent: AtomicU64,
}

struct Link {
    stream: TcpStream,
    /// Held while a frame is written.
    turn: Mutex<()>,
}

struct Post {
    inboxes: BTreeMap<usize, Inbox>,
    failure: Option<String>,
}

struct Inbox {
    frames: VecDeque<(Kind, Vec<u8>)>,
    last_heard: Instant,
    /// Why no more will come. That is no fault unless more is needed: it may have finished first.
    end: Option<io::Error>,
}

impl Network {
    pub(crate) fn new(roster: Roster, streams: BTreeMap<usize, TcpStream>) -> Result<Self> {
        let (mut links, mut inboxes) = (BTreeMap::new(), BTreeMap::new());
        for (peer, stream) in streams {
            let set =
                stream.set_read_timeout(None).and(stream.set_write_timeout(Some(roster.timeout)));
            set.map_err(|cause| error!(Cluster, "{} has gone: {cause}", roster.name(peer)))?;
            links.insert(peer, Link { stream, turn: Mutex::default() });
            inboxes.insert(
                peer,
                Inbox { frames: VecDeque::new(), last_heard: Instant::now(), end: None },
            );
        }
        let post = Mutex::new(Post { inboxes, failure: None });
        let (arrived, bytes_sent) = Default::default();
        let network = Self(Arc::new(Shared { roster, links, post, arrived, bytes_sent }));
        for &peer in network.0.links.keys() {
            let shared = Arc::clone(&network.0);
            spawn(move || shared.take_in(peer))?;
        }
        Ok(network)
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.0.roster
    }

    pub(crate) fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent.load(Ordering::Relaxed)
    }

    pub(crate) fn send(&self, peer: usize, kind: Kind, message: &[u8]) -> Result<()> {
        let (first, last) = message.split_at(message.len() / MAX_FRAME_BYTES * MAX_FRAME_BYTES);
        let frames = first.chunks(MAX_FRAME_BYTES).map(|frame| (Kind::More, frame));
        for (kind, frame) in frames.chain([(kind, last)]) {
            let Err(cause) = self.0.write(peer, kind, frame) else { continue };
            if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) {
                return Err(self.blame_silence(peer));
            }
            // What it sent before it went may give a better reason.
            loop {
                self.next_frame(peer)?;
            }
        }
        Ok(())
    }

    /// Hands `take` the parts of the next message from `peer`, which should be of this `kind`.
    pub(crate) fn receive(
        &self,
        peer: usize,
        kind: Kind,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        loop {
            match self.next_frame(peer)? {
                (Kind::More, part) => take(&part)?,
                (found, part) if found == kind => return take(&part),
                _ => return Err(self.out_of_step(peer)),
            }
        }
    }

    fn next_frame(&self, peer: usize) -> Result<(Kind, Vec<u8>)> {
        let (started, timeout) = (Instant::now(), self.roster().timeout);
        let mut reassured = started;
        loop {
            let mut post = self.0.post.lock().unwrap();
            let Post { inboxes, failure } = &mut *post;
            let inbox = inboxes.get_mut(&peer).expect("only neighbours are waited for");
            if let Some(failure) = failure {
                return Err(error!(Cluster, "{failure}"));
            } else if let Some(frame) = inbox.frames.pop_front() {
                return Ok(frame);
            } else if let Some(end) = &inbox.end {
                let cause = match end.kind() {
                    io::ErrorKind::UnexpectedEof => "its connection has closed".to_owned(),
                    _ => end.to_string(),
                };
                drop(post);
                return Err(self.blame(peer, &format!("has gone: {cause}")));
            } else if inbox.last_heard.max(started).elapsed() >= timeout {
                drop(post);
                return Err(self.blame_silence(peer));
            }
            drop(self.0.arrived.wait_timeout(post, timeout / 16));
            if reassured.elapsed() >= timeout / 8 {
                self.0.tell_all(Kind::Waiting, &[]);
                reassured = Instant::now();
            }
        }
    }

    pub(crate) fn out_of_step(&self, peer: usize) -> Error {
        let this = self.roster().name(self.roster().rank);
        self.blame(peer, &format!("is out of step with {this}; they were given different jobs"))
    }

    fn blame_silence(&self, peer: usize) -> Error {
        let timeout = self.roster().timeout;
        self.blame(
            peer,
            &format!("has not answered for {timeout:?}; it is frozen, or needs a longer timeout"),
        )
    }

    /// Fails the job, unless it has failed already. Gives the first failure.
    pub(crate) fn blame(&self, rank: usize, fault: &str) -> Error {
        error!(Cluster, "{}", self.0.fail(format!("{} {fault}", self.roster().name(rank))))
    }

    /// All that was sent still arrives, and then the neighbours see the end.
    pub(crate) fn close(&self) {
        self.0.links.values().for_each(|link| _ = link.stream.shutdown(Shutdown::Write));
        let mut post = self.0.post.lock().unwrap();
        post.failure.get_or_insert_with(|| "this worker has left the job".to_owned());
        self.0.arrived.notify_all();
    }
}

impl Drop for Network {
    /// The threads end when their neighbours close too. Cutting a connection sooner could lose what
    /// is still on its way, so that is only for those that have had a whole timeout.
    fn drop(&mut self) {
        self.close();
        let shared = Arc::clone(&self.0);
        _ = spawn(move || {
            let is_open = |post: &mut Post| post.inboxes.values().any(|inbox| inbox.end.is_none());
            let post = shared.post.lock().unwrap();
            drop(shared.arrived.wait_timeout_while(post, shared.roster.timeout, is_open));
            shared.links.values().for_each(|link| _ = link.stream.shutdown(Shutdown::Both));
        });
    }
}

impl Shared {
    fn write(&self, peer: usize, kind: Kind, bytes: &[u8]) -> io::Result<()> {
        let Link { stream, turn } = &self.links[&peer];
        let _turn = turn.lock().unwrap();
        self.bytes_sent.fetch_add((HEADER_BYTES + bytes.len()) as u64, Ordering::Relaxed);
        // After part of a frame, no other could be read.
        write_frame(stream, kind, bytes).inspect_err(|_| _ = stream.shutdown(Shutdown::Write))
    }

    /// Each gets a thread, so that a frozen neighbour holds up no other.
    fn tell_all(self: &Arc<Self>, kind: Kind, bytes: &[u8]) {
        let (told, all_told) = std::sync::mpsc::channel::<()>();
        for &peer in self.links.keys() {
            let (shared, bytes, told) = (Arc::clone(self), bytes.to_vec(), told.clone());
            _ = spawn(move || drop((shared.write(peer, kind, &bytes), told)));
        }
        drop(told);
        _ = all_told.recv_timeout(self.roster.timeout / 16);
    }

    /// Gives the first failure.
    fn fail(self: &Arc<Self>, failure: String) -> String {
        if let Some(first) = &self.post.lock().unwrap().failure {
            return first.clone();
        }
        // The neighbours hear before this worker's own caller does, who may then close.
        self.tell_all(Kind::Failure, &failure.as_bytes()[..failure.len().min(MAX_FRAME_BYTES)]);
        let first = self.post.lock().unwrap().failure.get_or_insert(failure).clone();
        self.arrived.notify_all();
        first
    }

    fn take_in(self: Arc<Self>, peer: usize) {
        let mut stream = BufReader::new(&self.links[&peer].stream);
        loop {
            let frame = read_frame(&mut stream);
            if let Ok((Kind::Failure, reason)) = &frame {
                self.fail(String::from_utf8_lossy(reason).into_owned());
                continue;
            }
            let mut post = self.post.lock().unwrap();
            let inbox = post.inboxes.get_mut(&peer).expect("each neighbour has one");
            inbox.last_heard = Instant::now();
            match frame {
                Ok((Kind::Waiting, _)) => continue,
                Ok(frame) => inbox.frames.push_back(frame),
                Err(cause) => inbox.end = Some(cause),
            }
            let has_ended = inbox.end.is_some();
            drop(post);
            self.arrived.notify_all();
            if has_ended {
                return;
            }
        }
    }
}
