//! Levels in dataset files and in messages between workers.
//!
//! [`Level`] is part of the stable interface. Implementing serde's traits on it would make its
//! encoding part of that too.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Level;

/// A level that can be serialized.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StoredLevel(#[serde(with = "Variants")] pub Level);

/// Dataset files hold this, so the order of its variants is fixed.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Level")]
enum Variants {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(Arc<str>),
}
