//! The model file: a frame that shows any damage, around one Protocol Buffers message.
//! `docs/model-format.md` is its specification.

mod checkpoint;
mod convert;
mod messages;
mod trees;

use boskage_runtime::{Result, bail, ensure, error};
use prost::Message;

pub use self::checkpoint::Fingerprint;
use crate::Model;

/// The newest version that this release reads.
const FORMAT_VERSION: u32 = 2;

/// Like PNG's, it does not survive being handled as text.
const MAGIC: &[u8; 8] = b"\x89BSK\r\n\x1a\n";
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

fn unframe(bytes: &[u8]) -> Result<&[u8]> {
    ensure!(!bytes.is_empty(), ModelFile, "this is empty, not a Boskage model");
    ensure!(
        bytes.iter().zip(MAGIC).all(|(a, b)| a == b),
        ModelFile,
        "this is not a Boskage model, or was copied as text instead of as bytes"
    );
    let parts = || {
        let (checked, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
        let (version, rest) = checked.get(MAGIC.len()..)?.split_first_chunk()?;
        let (length, payload) = rest.split_first_chunk()?;
        Some((
            checked,
            *checksum,
            u32::from_le_bytes(*version),
            u64::from_le_bytes(*length),
            payload,
        ))
    };
    let Some((checked, checksum, version, length, payload)) = parts() else {
        bail!(ModelFile, "the model is cut short: it has only {} bytes", bytes.len());
    };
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
