//! Mutual challenge-response authentication with HMAC-SHA-256: two workers prove to each other that
//! they hold the job's secret, without sending it.
//!
//! ```text
//! caller -> callee   GREETING, the caller's rank, the caller's nonce
//! callee -> caller   the callee's nonce, the callee's proof
//! caller -> callee   the caller's proof
//! ```
//!
//! Every field has a fixed size, so a stranger cannot make a worker allocate memory. What follows the
//! handshake is neither encrypted nor signed.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The last byte is the version of what workers send until they have compared their releases.
pub(crate) const GREETING: &[u8; 8] = b"boskage\x01";

type Nonce = [u8; 16];
type Proof = [u8; 32];

/// The two ends of a connection.
#[derive(Clone, Copy)]
pub(crate) struct Ranks {
    pub caller: usize,
    pub callee: usize,
}

/// Each proof covers its sender's role, so that it cannot be sent back as the other's.
#[derive(Clone, Copy)]
enum Role {
    Caller = 0,
    Callee = 1,
}

/// What both proofs are computed from.
struct Transcript<'s> {
    secret: &'s [u8],
    ranks: Ranks,
    caller_nonce: Nonce,
    callee_nonce: Nonce,
}

impl Transcript<'_> {
    fn mac(&self, role: Role) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(self.secret)
            .expect("an HMAC key may have any length")
            .chain_update([role as u8])
            .chain_update((self.ranks.caller as u32).to_le_bytes())
            .chain_update((self.ranks.callee as u32).to_le_bytes())
            .chain_update(self.caller_nonce)
            .chain_update(self.callee_nonce)
    }

    fn send_proof(&self, role: Role, mut stream: &TcpStream) -> io::Result<()> {
        stream.write_all(&self.mac(role).finalize().into_bytes())
    }

    fn verify_proof(&self, role: Role, stream: &TcpStream) -> io::Result<()> {
        let proof: Proof = read_array(stream)?;
        let verified = self.mac(role).verify_slice(&proof);
        verified.map_err(|_| io::Error::other("it does not hold this job's secret"))
    }
}

/// The side of the worker that opened the connection.
pub(crate) fn call(mut stream: &TcpStream, secret: &[u8], ranks: Ranks) -> io::Result<()> {
    let caller_nonce = random_nonce()?;
    let caller_rank = (ranks.caller as u32).to_le_bytes();
    stream.write_all(&[&GREETING[..], &caller_rank, &caller_nonce].concat())?;
    let transcript = Transcript { secret, ranks, caller_nonce, callee_nonce: read_array(stream)? };
    transcript.verify_proof(Role::Callee, stream)?;
    transcript.send_proof(Role::Caller, stream)
}

/// The side of the worker that accepted the connection. Returns the caller's rank.
pub(crate) fn answer(mut stream: &TcpStream, secret: &[u8], callee: usize) -> io::Result<usize> {
    if read_array(stream)? != *GREETING {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let caller = u32::from_le_bytes(read_array(stream)?) as usize;
    let transcript = Transcript {
        secret,
        ranks: Ranks { caller, callee },
        caller_nonce: read_array(stream)?,
        callee_nonce: random_nonce()?,
    };
    stream.write_all(&transcript.callee_nonce)?;
    transcript.send_proof(Role::Callee, stream)?;
    transcript.verify_proof(Role::Caller, stream)?;
    Ok(caller)
}

fn random_nonce() -> io::Result<Nonce> {
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(nonce)
}

fn read_array<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
