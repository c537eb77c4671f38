//! Models in files and in bytes.

use std::fs;
use std::path::Path;
use std::str::FromStr;

use boskage_model::Model;
use boskage_runtime::{OutputFile, bail};

use crate::{Booster, Error, Result};

/// A kind of model file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Boskage's own, which holds any model whole.
    #[default]
    Boskage,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "boskage" => Ok(Self::Boskage),
            _ => bail!(Parameter, "format is {name:?}, but must be boskage"),
        }
    }
}

impl Booster {
    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::from_bytes(&bytes).map_err(|error| error.within(path.display()))
    }

    /// Writes the model to a file. If that fails, a file that was there is left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_as(path, Format::Boskage)
    }

    /// As [`save`](Self::save), in any format.
    pub fn save_as(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let bytes = match format {
            Format::Boskage => self.to_bytes(),
        };
        OutputFile::create(path.as_ref())?.finish_with(&bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, in this release or an earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Model::from_bytes(bytes).map(Self::new)
    }

    /// The content of the model's file. It holds nothing of the machine, and not the history.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.model().to_bytes()
    }
}
