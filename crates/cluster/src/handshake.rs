//! How two workers show each other that they hold the job's secret, without sending it.
//!
//! The caller sends a greeting and a challenge. The other answers with a challenge and a proof, and
//! the caller with its own proof. Every part has a fixed size, so a stranger can claim no memory.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// Its last byte is the version of all that workers send.
pub(crate) const GREETING: &[u8; 8] = b"boskage\x01";

type Challenge = [u8; 16];
type Proof = [u8; 32];

/// What both proofs cover: the ranks of the caller and the called, and the challenge of each.
struct Meeting<'s> {
    secret: &'s [u8],
    ranks: [u32; 2],
    challenges: [Challenge; 2],
}

impl Meeting<'_> {
    const CALLER: u8 = 0;
    const CALLED: u8 = 1;

    fn signed_by(&self, role: u8) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(self.secret).expect("a key may have any length");
        mac.chain_update([role])
            .chain_update(self.ranks.map(u32::to_le_bytes).as_flattened())
            .chain_update(self.challenges.as_flattened())
    }

    fn prove(&self, role: u8, mut stream: &TcpStream) -> io::Result<()> {
        stream.write_all(&self.signed_by(role).finalize().into_bytes())
    }

    fn verify(&self, role: u8, stream: &TcpStream) -> io::Result<()> {
        let proof: Proof = receive(stream)?;
        let verdict = self.signed_by(role).verify_slice(&proof);
        verdict.map_err(|_| io::Error::other("it does not hold this job's secret"))
    }
}

/// As worker `ranks[0]`, which has called `ranks[1]`.
pub(crate) fn call(mut stream: &TcpStream, secret: &[u8], ranks: [usize; 2]) -> io::Result<()> {
    let (ranks, ours) = (ranks.map(|rank| rank as u32), challenge()?);
    stream.write_all(&[&GREETING[..], &ranks[0].to_le_bytes(), &ours].concat())?;
    let meeting = Meeting { secret, ranks, challenges: [ours, receive(stream)?] };
    meeting.verify(Meeting::CALLED, stream)?;
    meeting.prove(Meeting::CALLER, stream)
}

/// As worker `rank`, which has been called. Gives the caller's rank.
pub(crate) fn answer(mut stream: &TcpStream, secret: &[u8], rank: usize) -> io::Result<usize> {
    if receive(stream)? != *GREETING {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let ranks = [u32::from_le_bytes(receive(stream)?), rank as u32];
    let meeting = Meeting { secret, ranks, challenges: [receive(stream)?, challenge()?] };
    stream.write_all(&meeting.challenges[1])?;
    meeting.prove(Meeting::CALLED, stream)?;
    meeting.verify(Meeting::CALLER, stream).map(|()| ranks[0] as usize)
}

fn challenge() -> io::Result<Challenge> {
    let mut bytes = Challenge::default();
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string())).map(|()| bytes)
}

fn receive<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
