//! What passes over the connection between two workers.
//!
//! A frame is a kind and a length, each a little-endian `u32`, and then so many bytes.

use std::io::{self, IoSlice, Read, Write};
use std::net::TcpStream;

/// A longer message goes in several frames.
pub(crate) const MOST_FRAME_BYTES: usize = 1 << 20;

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

pub(crate) fn write_frame(mut stream: &TcpStream, kind: Kind, bytes: &[u8]) -> io::Result<()> {
    let header = [kind as u32, bytes.len() as u32].map(u32::to_le_bytes);
    let mut parts = &mut [IoSlice::new(header.as_flattened()), IoSlice::new(bytes)][..];
    while !parts.is_empty() {
        match stream.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut parts, written),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

pub(crate) fn read_frame(stream: &mut impl Read) -> io::Result<(Kind, Vec<u8>)> {
    let mut header = [[0; 4]; 2];
    stream.read_exact(header.as_flattened_mut())?;
    let [kind, length] = header.map(|field| u32::from_le_bytes(field) as usize);
    let (Some(&kind), ..=MOST_FRAME_BYTES) = (KINDS.get(kind), length) else {
        return Err(io::Error::other("it sent a frame that is malformed or too long"));
    };
    let mut bytes = Vec::with_capacity(length);
    stream.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok((kind, bytes)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
