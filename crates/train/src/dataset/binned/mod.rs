//! Binned datasets, for training on more rows than fit in memory. They hold each cell's bin instead of
//! its value, in a memory-mapped file.

mod batches;
mod file;
mod header;
mod scratch_matrix;
mod sources;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use boskage_data::{Conventions, CsvNotation, FeatureLocation, Features};
use boskage_runtime::{Error, MappedFile, OutputFile, Result, ThreadPool, ensure};

pub use self::batches::Batches;
use super::Dataset;
use crate::binning::Binning;
use crate::params::{Params, Settings};

/// The bins of a binned [`Dataset`], and the file that holds it.
#[derive(Clone, Debug)]
pub(crate) struct Binned {
    pub max_bin: usize,
    pub binning: Arc<Binning>,
    file: MappedFile,
}

impl Binned {
    pub(crate) fn check_max_bin(&self, settings: &Settings) -> Result<()> {
        let (requested, stored) = (settings.max_bin, self.max_bin);
        ensure!(
            requested == stored,
            Parameter,
            "max_bin is {requested}, but the dataset was binned with {stored}; set max_bin to {stored}"
        );
        Ok(())
    }
}

/// Only such features can go into a binned dataset.
fn are_dense_on_host(features: &Features<'_>) -> bool {
    (0..features.count()).all(|feature| matches!(features.location(feature), FeatureLocation::Host))
}

impl Dataset<'_> {
    /// Bins the table, and writes the bins to a file with the labels, weights, offsets and groups. Of
    /// the `params`, only `max_bin` and `n_jobs` matter. On failure, an existing file is left unchanged.
    ///
    /// ```
    /// # use boskage_data::Table;
    /// # use boskage_train::{Dataset, Params};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("rows.bsd");
    /// Dataset::new(Table::from_rows([1, 2, 3], 1)?, [0, 0, 1])?.save(&path, &Params::new())?;
    /// assert_eq!(Dataset::load(&path)?.table().rows(), 3);
    /// # Ok::<(), boskage_runtime::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>, params: &Params) -> Result<()> {
        let n_jobs = Settings::new(params)?.n_jobs;
        let thread_pool = ThreadPool::for_job(n_jobs, self.table.stored_cells());
        self.save_with(path.as_ref(), params, &thread_pool)
    }

    /// [`save`](Self::save) on the caller's threads, which lets the caller interrupt it.
    #[doc(hidden)]
    pub fn save_with(&self, path: &Path, params: &Params, thread_pool: &ThreadPool) -> Result<()> {
        let settings = Settings::new(params)?;
        let mut output = OutputFile::create(path)?;
        let mut write =
            |bytes: &[u8]| output.write_all(bytes).map_err(|cause| Error::io("write", path, cause));
        if let Some(binned) = &self.binned {
            if params.get("max_bin").is_some() {
                binned.check_max_bin(&settings)?;
            }
            write(&binned.file)?;
        } else {
            file::write(self, settings.max_bin, Conventions::default(), thread_pool, write)?;
        }
        output.commit()
    }

    /// Opens a file that [`save`](Self::save) wrote. It trains the same model as the dataset that was
    /// saved.
    ///
    /// The file is memory-mapped, so it may be larger than memory, and must not be modified in place
    /// while the dataset exists.
    pub fn load(path: impl AsRef<Path>) -> Result<Dataset<'static>> {
        let path = path.as_ref();
        file::read(MappedFile::open(path)?).map_err(|error| error.within(path.display()))
    }

    /// Whether the file at `path` starts with the magic number of a binned dataset.
    #[doc(hidden)]
    pub fn is_saved_in(path: &Path) -> bool {
        path.is_file() && MappedFile::open(path).is_ok_and(|bytes| bytes.starts_with(file::MAGIC))
    }

    /// The `max_bin` of a binned dataset, which training cannot change.
    #[doc(hidden)]
    pub fn fixed_max_bin(&self) -> Option<usize> {
        self.binned.as_ref().map(|binned| binned.max_bin)
    }

    /// The numbers that stood for a missing value in the files that a binned dataset was made from.
    #[doc(hidden)]
    pub fn missing_numbers(&self) -> &[String] {
        self.conventions().map_or(&[], |conventions| &conventions.missing_numbers)
    }

    /// The notation of numbers and dates in the CSV files that a binned dataset was made from, if any
    /// was recorded.
    #[doc(hidden)]
    pub fn csv_notation(&self) -> Option<&CsvNotation> {
        Some(&self.conventions()?.csv_notation).filter(|notation| !notation.is_unset())
    }

    fn conventions(&self) -> Option<&Conventions> {
        self.binned.as_ref().map(|binned| binned.binning.schema.conventions())
    }
}
