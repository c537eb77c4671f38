//! What a worker receives over loopback: first from a stranger, and then from a peer that has
//! passed the handshake.
#![no_main]

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use boskage::Result;
use boskage_cluster::{Listener, Peer};
use boskage_collective::Collective;

const SECRET: &[u8] = b"sixteen bytes or more";
const TIMEOUT: Duration = Duration::from_secs(5);
/// The length of each message of the handshake, which the caller begins.
const HANDSHAKE_BYTES: [u64; 3] = [28, 48, 32];

/// Relays a real worker's handshake, and then sends `bytes` in its place.
fn relay(socket: &TcpListener, address: &str, bytes: &[u8]) -> io::Result<()> {
    _ = TcpStream::connect(address)?.write_all(bytes);
    let ends = [socket.accept()?.0, TcpStream::connect(address)?];
    for (turn, length) in HANDSHAKE_BYTES.into_iter().enumerate() {
        io::copy(&mut (&ends[turn % 2]).take(length), &mut &ends[1 - turn % 2])?;
    }
    let [_, mut worker] = ends;
    worker.write_all(bytes)?;
    worker.shutdown(Shutdown::Write)?;
    io::copy(&mut worker, &mut io::sink()).map(drop)
}

fn work(listener: Listener, rank: usize, first: &str) -> Result<()> {
    let peers = [first, ""].map(|address| Peer { address: address.into(), name: "a peer".into() });
    let cluster = listener.join(rank, peers.into(), SECRET, TIMEOUT)?;
    let cluster: &dyn Collective = &cluster;
    cluster.all_reduce_sum(&mut [1, 2, 3])?;
    assert_eq!(cluster.share(("text".to_owned(), vec![0.5]))?.len(), 2);
    Ok(())
}

/// As Python and a Rust `main` do.
fn ignore_broken_pipes() {
    // SAFETY: No handler is installed.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

libfuzzer_sys::fuzz_target!(init: ignore_broken_pipes(), |bytes: &[u8]| {
    let [first, second] = [(); 2].map(|()| Listener::bind("127.0.0.1").unwrap());
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let (direct, relayed) = (first.address().to_owned(), socket.local_addr().unwrap().to_string());
    thread::scope(|scope| {
        scope.spawn(|| relay(&socket, &direct, bytes));
        scope.spawn(|| work(second, 1, &relayed));
        _ = work(first, 0, &direct);
    });
});
