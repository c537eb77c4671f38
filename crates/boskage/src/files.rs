//! Models in files and in bytes.

use std::fs;
use std::path::Path;
use std::str::FromStr;

use boskage_exchange::Target;
use boskage_runtime::{OutputFile, bail};

use crate::{Booster, Error, Result};

/// A kind of model file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Boskage's own, which holds any model whole.
    #[default]
    Boskage,
    /// XGBoost's JSON; or its UBJSON, for a path that ends in `.ubj`.
    Xgboost,
    /// LightGBM's text.
    Lightgbm,
    /// A graph for ONNX Runtime and its like. It cannot be loaded again.
    Onnx,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "boskage" => Ok(Self::Boskage),
            "xgboost" => Ok(Self::Xgboost),
            "lightgbm" => Ok(Self::Lightgbm),
            "onnx" => Ok(Self::Onnx),
            _ => bail!(
                Parameter,
                "format is {name:?}, but must be boskage, xgboost, lightgbm or onnx"
            ),
        }
    }
}

impl Booster {
    /// Reads a model file of Boskage, XGBoost or LightGBM. Its content tells which it is.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::from_bytes(&bytes).map_err(|error| error.within(path.display()))
    }

    /// Writes the model to a file. If that fails, a file that was there is left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_as(path, Format::Boskage)
    }

    /// As [`save`](Self::save), in any format. Another library's file has the rounds that are in
    /// use, and predicts the same there. What it cannot express is an error that gives the reason.
    ///
    /// ```
    /// # use boskage::{Booster, Dataset, Format, Params, Table, Trainer};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("price.txt");
    /// # let data = Dataset::new(Table::from_rows([40, 55, 90, 120], 1)?, [1.0, 1.5, 2.6, 3.3])?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?;
    /// booster.save_as(&path, Format::Lightgbm)?;
    /// assert_eq!(Booster::load(&path)?.rounds(), booster.rounds());
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn save_as(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let path = path.as_ref();
        let content = self.content_for(path, format)?;
        OutputFile::create(path)?.finish_with(&content)
    }

    /// What [`save_as`](Self::save_as) would write. Not a stable interface.
    #[doc(hidden)]
    pub fn content_for(&self, path: &Path, format: Format) -> Result<Vec<u8>> {
        let export = |target| boskage_exchange::write(self.model(), target);
        // XGBoost chooses its parser by the extension.
        let is_binary = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ubj"));
        Ok(match format {
            Format::Boskage => self.model().to_file(),
            Format::Xgboost if is_binary => export(Target::XgboostUbjson)?,
            Format::Xgboost => export(Target::XgboostJson)?,
            Format::Lightgbm => export(Target::Lightgbm)?,
            Format::Onnx => export(Target::Onnx)?,
        })
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, in this release or an earlier one, or the
    /// content of any file that [`load`](Self::load) reads.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        boskage_exchange::read(bytes).map(Self::new)
    }

    /// The model as bytes. They hold nothing of the machine or the table's container, and not the history.
    /// A saved file has the same, and notes a sparse training table if an export would depend on that.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.model().to_bytes()
    }
}
