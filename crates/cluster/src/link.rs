//! What passes over the connection between two workers.
//!
//! A frame is a kind and a length, each a little-endian `u32`, and then so many bytes.

use std::io::{self, Read, Write};
use std::net::TcpStream;

/// A longer message goes in several frames.
pub(crate) const MAX_FRAME_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A message goes on in the next frame.
    More,
    /// These two end a message, and tell what it is for.
    Sum,
    Gather,
    /// The sender is well, and is itself waiting for another.
    Waiting,
    /// The job has failed, for the reason that follows.
    Failure,
}

const KINDS: [Kind; 5] = [Kind::More, Kind::Sum, Kind::Gather, Kind::Waiting, Kind::Failure];

pub(crate) const HEADER_BYTES: usize = 8;

/// So many bytes are copied behind their header, since that costs less than a packet of its own.
const MAX_BYTES_JOINED: usize = 1 << 16;

/// A vectored write would save that copy, but on a closed connection it raises `SIGPIPE`, which
/// ends a process that does not ignore it. A plain write only fails.
pub(crate) fn write_frame(mut stream: &TcpStream, kind: Kind, bytes: &[u8]) -> io::Result<()> {
    let header = [kind as u32, bytes.len() as u32].map(u32::to_le_bytes);
    let (first, rest) = bytes.split_at(bytes.len().min(MAX_BYTES_JOINED));
    stream.write_all(&[header.as_flattened(), first].concat())?;
    stream.write_all(rest)
}

pub(crate) fn read_frame(stream: &mut impl Read) -> io::Result<(Kind, Vec<u8>)> {
    let mut header = [[0; 4]; 2];
    stream.read_exact(header.as_flattened_mut())?;
    let [kind, length] = header.map(|field| u32::from_le_bytes(field) as usize);
    let (Some(&kind), ..=MAX_FRAME_BYTES) = (KINDS.get(kind), length) else {
        return Err(io::Error::other("it sent a frame that is malformed or too long"));
    };
    let mut bytes = Vec::with_capacity(length);
    stream.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok((kind, bytes)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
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
            let outcome = write_frame(&stream, Kind::Sum, &[0; 8]);
            libc::signal(libc::SIGPIPE, before);
            outcome
        };
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
