//! Files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A file being written beside its destination, which it replaces on [`commit`](Self::commit).
///
/// Dropping it earlier leaves the destination as it was.
pub struct OutputFile {
    path: PathBuf,
    sink: Sink,
}

enum Sink {
    Staged(NamedTempFile),
    /// A pipe or a device, which has no old content to protect and must not be replaced.
    Direct(File),
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        // Resolved, so that a link is written through and not replaced.
        let resolved = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let sink = Self::open(&resolved).map_err(|cause| Error::io("write", path, cause))?;
        Ok(Self { path: resolved, sink })
    }

    fn open(path: &Path) -> io::Result<Sink> {
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|old| !old.is_file()) {
            return File::create(path).map(Sink::Direct);
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let staged = tempfile::Builder::new()
            .prefix(".boskage-")
            .make_in(folder.unwrap_or(Path::new(".")), |name| File::create_new(name))?;
        if let Some(old) = existing {
            staged.as_file().set_permissions(old.permissions())?;
        }
        Ok(Sink::Staged(staged))
    }

    /// Puts what was written in place.
    pub fn commit(self) -> Result<()> {
        let Sink::Staged(staged) = self.sink else { return Ok(()) };
        let synced = staged.as_file().sync_all();
        synced
            .and_then(|()| staged.persist(&self.path).map(drop).map_err(|failure| failure.error))
            .map_err(|cause| Error::io("write", &self.path, cause))
    }

    /// Writes `bytes` and commits.
    pub fn finish_with(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|cause| Error::io("write", &self.path, cause))?;
        self.commit()
    }

    fn file(&mut self) -> &mut File {
        match &mut self.sink {
            Sink::Staged(staged) => staged.as_file_mut(),
            Sink::Direct(file) => file,
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_content_stays_until_the_commit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        fs::write(&path, "old").unwrap();

        let mut abandoned = OutputFile::create(&path).unwrap();
        abandoned.write_all(b"half").unwrap();
        drop(abandoned);
        assert_eq!(fs::read(&path).unwrap(), b"old");

        OutputFile::create(&path).unwrap().finish_with(b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_or_a_missing_folder_is_refused_before_any_writing() {
        let folder = tempfile::tempdir().unwrap();
        assert!(OutputFile::create(folder.path()).is_err());
        assert!(OutputFile::create(&folder.path().join("absent/model")).is_err());
    }
}
