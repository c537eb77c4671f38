//! The framing of messages on a connection between two workers.
//!
//! A frame is a [`FrameKind`] and a length, each a little-endian `u32`, and then that many bytes.

use std::io::{self, Read, Write};
use std::net::TcpStream;

pub(crate) const HEADER_BYTES: usize = 8;
/// A longer message is sent as several frames.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 1 << 20;
/// Up to this much of a payload is copied behind its header, which costs less than a second packet.
const MAX_COPIED_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameKind {
    /// Part of a message that continues in the next frame.
    Partial,
    /// The last frame of an all-reduce's message.
    AllReduce,
    /// The last frame of an all-gather's message.
    AllGather,
    /// The sender is alive, and is itself waiting for another worker.
    Heartbeat,
    /// The job has failed. The payload is the rank at fault as a little-endian `u32`, and a message.
    Failure,
}

impl FrameKind {
    /// In order of their numbers.
    const ALL: [Self; 5] =
        [Self::Partial, Self::AllReduce, Self::AllGather, Self::Heartbeat, Self::Failure];
}

pub(crate) struct Frame {
    pub kind: FrameKind,
    pub payload: Vec<u8>,
}

pub(crate) fn write_frame(
    mut stream: &TcpStream,
    kind: FrameKind,
    payload: &[u8],
) -> io::Result<()> {
    let header = [kind as u32, payload.len() as u32].map(u32::to_le_bytes);
    // A vectored write would save the copy. But on a closed connection it raises `SIGPIPE`, which
    // ends a process that does not ignore it, whereas a plain write only fails.
    let (copied, rest) = payload.split_at(payload.len().min(MAX_COPIED_BYTES));
    stream.write_all(&[header.as_flattened(), copied].concat())?;
    stream.write_all(rest)
}

pub(crate) fn read_frame(stream: &mut impl Read) -> io::Result<Frame> {
    let mut header = [[0; 4]; 2];
    stream.read_exact(header.as_flattened_mut())?;
    let [kind, length] = header.map(|field| u32::from_le_bytes(field) as usize);
    let Some(&kind) = FrameKind::ALL.get(kind).filter(|_| length <= MAX_PAYLOAD_BYTES) else {
        return Err(io::Error::other("it sent a frame that is malformed or too long"));
    };
    let mut payload = Vec::with_capacity(length);
    stream.take(length as u64).read_to_end(&mut payload)?;
    if payload.len() < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Frame { kind, payload })
}

#[cfg(all(test, unix))]
mod tests {
    use std::net::{Shutdown, TcpListener};

    use super::*;

    #[test]
    fn a_closed_connection_gives_an_error_and_no_signal() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        // SAFETY: neither call installs a handler. Rust's programs start with the signal ignored.
        let outcome = unsafe {
            let before = libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            let outcome = write_frame(&stream, FrameKind::AllReduce, &[0; 8]);
            libc::signal(libc::SIGPIPE, before);
            outcome
        };
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
