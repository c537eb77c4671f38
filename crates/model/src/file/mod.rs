//! The model file: one Protocol Buffers message, in a frame that reveals any damage.
//! `docs/model-format.md` is its specification.

mod checkpoint;
mod convert;
mod messages;
mod monitoring;
mod transform;
mod trees;
mod values;

use boskage_runtime::{Result, ensure, error};
use prost::Message;
use prost::bytes::Buf;

pub use self::checkpoint::Fingerprint;
use crate::Model;

/// The newest version that this release reads.
const FORMAT_VERSION: u32 = 2;

/// Like PNG's signature, it is corrupted by any transfer that treats the file as text.
const MAGIC: &[u8; 8] = b"\x89BSK\r\n\x1a\n";
/// The magic number, the version and the length of the message.
const HEADER_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 4;

impl Model {
    /// The model alone: the same bytes for the same values, whatever container they came in.
    pub fn to_bytes(&self) -> Vec<u8> {
        let message = messages::Model { sparse_table_had_missing: None, ..self.into() };
        frame(message.version(), &message.encode_to_vec())
    }

    /// As [`to_bytes`](Self::to_bytes), with the [`sparse_training`](Self::sparse_training) if an export
    /// would depend on it.
    pub fn to_file(&self) -> Vec<u8> {
        let message = messages::Model::from(self);
        frame(message.version(), &message.encode_to_vec())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let payload = unframe(bytes)?;
        let read = || {
            let message = messages::Model::decode(payload);
            let model = Self::try_from(message.map_err(|cause| error!(ModelFile, "{cause}"))?)?;
            model.check().map(|()| model)
        };
        read().map_err(|cause| error!(ModelFile, "the model is not valid: {cause}"))
    }
}

fn frame(version: u32, payload: &[u8]) -> Vec<u8> {
    let length = payload.len() as u64;
    let mut bytes = [&MAGIC[..], &version.to_le_bytes(), &length.to_le_bytes(), payload].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Checks the frame, and returns the message in it.
fn unframe(bytes: &[u8]) -> Result<&[u8]> {
    ensure!(!bytes.is_empty(), ModelFile, "this is empty, not a Boskage model");
    ensure!(
        bytes.iter().zip(MAGIC).all(|(byte, expected)| byte == expected),
        ModelFile,
        "this is not a Boskage model, or was copied as text instead of as bytes"
    );
    ensure!(
        bytes.len() >= HEADER_BYTES + CHECKSUM_BYTES,
        ModelFile,
        "the model is cut short: it has only {} bytes",
        bytes.len()
    );
    let (checked, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
    let (header, payload) = checked.split_at(HEADER_BYTES);
    let mut header = &header[MAGIC.len()..];
    let (version, length) = (header.get_u32_le(), header.get_u64_le());
    ensure!(
        length == payload.len() as u64,
        ModelFile,
        "the model is cut short or damaged: it has {} bytes and should have {}",
        bytes.len(),
        length.saturating_add((HEADER_BYTES + CHECKSUM_BYTES) as u64)
    );
    ensure!(
        crc32fast::hash(checked).to_le_bytes() == checksum,
        ModelFile,
        "the model is damaged: its checksum does not match"
    );
    ensure!(
        version <= FORMAT_VERSION,
        ModelFile,
        "the model is in format {version}, and this release reads up to {FORMAT_VERSION}; \
         upgrade Boskage"
    );
    Ok(payload)
}

#[cfg(test)]
mod tests;
