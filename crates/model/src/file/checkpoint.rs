//! Checkpoints: model files that also hold a fingerprint of the training data.

use boskage_runtime::{Result, error};
use prost::Message;

use super::{frame, messages, unframe};
use crate::Model;

/// Hashes that tell one fit's data from another's. A part that the fit lacks is 0.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Fingerprint {
    #[prost(uint64, tag = "1")]
    pub rows: u64,
    /// The hash of the cells' values or, if the dataset holds only bins, of those.
    #[prost(fixed64, tag = "2")]
    pub table: u64,
    #[prost(bool, tag = "3")]
    pub is_binned: bool,
    /// A table and the binned dataset made from it have the same hash here.
    #[prost(fixed64, tag = "4")]
    pub bin_edges: u64,
    #[prost(fixed64, tag = "5")]
    pub labels: u64,
    #[prost(fixed64, tag = "6")]
    pub weights: u64,
    #[prost(fixed64, tag = "7")]
    pub offsets: u64,
    #[prost(fixed64, tag = "8")]
    pub groups: u64,
    /// The hash of the validation set that decides early stopping.
    #[prost(fixed64, tag = "9")]
    pub validation: u64,
    #[prost(fixed64, tag = "10")]
    pub init_model: u64,
}

impl Fingerprint {
    /// For sending it to another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes)
            .map_err(|cause| error!(ModelFile, "a fingerprint is not valid: {cause}"))
    }
}

/// The one field of the file's message that is not part of a [`Model`]. Predictions do not depend
/// on it, so it needs no new format version.
#[derive(Message)]
struct CheckpointFields {
    #[prost(message, optional, tag = "19")]
    fingerprint: Option<Fingerprint>,
}

impl Model {
    /// The content of a checkpoint, which any reader of models opens.
    pub fn to_checkpoint(&self, fingerprint: Option<Fingerprint>) -> Vec<u8> {
        let message = messages::Model::from(self);
        // Protocol Buffers reads two messages in a row as one, with the fields of both.
        let mut payload = message.encode_to_vec();
        payload.extend(CheckpointFields { fingerprint }.encode_to_vec());
        frame(message.version(), &payload)
    }

    /// Reads a checkpoint. A plain model is one without a fingerprint.
    pub fn from_checkpoint(bytes: &[u8]) -> Result<(Self, Option<Fingerprint>)> {
        let fields = CheckpointFields::decode(unframe(bytes)?)
            .map_err(|cause| error!(ModelFile, "the checkpoint is not valid: {cause}"))?;
        Ok((Self::from_bytes(bytes)?, fields.fingerprint))
    }

    /// Whether the `bytes` start as a model file does, whole or not.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(super::MAGIC)
    }
}
