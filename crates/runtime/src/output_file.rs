//! Files that are replaced whole or not at all, wherever the file system allows that.
//!
//! The content goes to a draft beside the destination, and the draft is then renamed. Where a draft
//! cannot be made there or cannot be renamed, as on object-store mounts, the finished draft is copied
//! over the destination instead.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf, is_separator};

use tempfile::{NamedTempFile, TempPath};

use crate::{Error, Result};

/// A file being written, which replaces its destination on [`commit`](Self::commit).
///
/// Dropping it earlier leaves the destination as it was.
pub struct OutputFile {
    path: PathBuf,
    sink: Sink,
}

enum Sink {
    /// In the destination's folder.
    Beside(NamedTempFile),
    /// In the folder for temporary files, since the destination can only be overwritten.
    Elsewhere(File),
    /// A pipe or a device, which has no old content to protect and must not be replaced.
    Direct(File),
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let resolved = through_links(path);
        let sink = Sink::open(&resolved).map_err(|cause| Error::io("write", path, cause))?;
        Ok(Self { path: resolved, sink })
    }

    /// Puts what was written in place.
    pub fn commit(self) -> Result<()> {
        let path = &self.path;
        let committed = match self.sink {
            Sink::Direct(_) => Ok(()),
            Sink::Elsewhere(mut draft) => {
                draft.rewind().and_then(|()| copy(draft, open_in_place(path)?))
            }
            Sink::Beside(draft) => {
                sync(draft.as_file()).and_then(|()| rename_or_copy(draft.into_temp_path(), path))
            }
        };
        committed.map_err(|cause| Error::io("write", path, cause))
    }

    /// Writes `bytes` and commits.
    pub fn finish_with(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|cause| Error::io("write", &self.path, cause))?;
        self.commit()
    }

    fn file(&mut self) -> &mut File {
        match &mut self.sink {
            Sink::Beside(draft) => draft.as_file_mut(),
            Sink::Elsewhere(file) | Sink::Direct(file) => file,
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

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Ok(old) if !old.is_file() => return File::create(path).map(Self::Direct),
            Ok(old) => Some(old),
            Err(cause) if cause.kind() == ErrorKind::NotFound && names_a_file(path) => None,
            Err(cause) => return Err(cause),
        };
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let draft = tempfile::Builder::new()
            .prefix(".boskage-")
            .make_in(folder, |name| create_like(name, existing.as_ref()));
        match (draft, existing) {
            (Ok(draft), Some(old)) if is_guarded(folder, &old, draft.as_file()) => {
                OpenOptions::new().write(true).open(path).map(|_| Self::Beside(draft))
            }
            (Err(cause), Some(_)) if !is_full(&cause) => {
                OpenOptions::new().write(true).open(path)?;
                tempfile::tempfile().map(Self::Elsewhere)
            }
            (draft, _) => draft.map(Self::Beside),
        }
    }
}

/// So that a link is written through and not replaced, even if its target does not exist yet.
fn through_links(path: &Path) -> PathBuf {
    match fs::canonicalize(path) {
        Ok(resolved) => resolved,
        Err(_) if fs::metadata(path).is_err_and(|cause| cause.kind() == ErrorKind::NotFound) => {
            match (path.parent(), fs::read_link(path)) {
                (Some(folder), Ok(target)) => through_links(&folder.join(target)),
                _ => path.to_owned(),
            }
        }
        Err(_) => path.to_owned(),
    }
}

fn names_a_file(path: &Path) -> bool {
    path.file_name().is_some() && !path.to_string_lossy().ends_with(is_separator)
}

/// A new file that no one can read who cannot read the `old` one.
fn create_like(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    if let Some(old) = old {
        use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
        options.mode(old.permissions().mode() & 0o777);
    }
    let file = options.write(true).create_new(true).open(path)?;
    if let Some(old) = old {
        // It only gives back what the umask took away, and many mounts have no permissions to set.
        _ = file.set_permissions(old.permissions());
    }
    Ok(file)
}

/// Whether the folder's sticky bit, as on `/tmp`, forbids the owner of `draft` to replace `old`.
#[cfg(unix)]
fn is_guarded(folder: &Path, old: &Metadata, draft: &File) -> bool {
    use std::os::unix::fs::MetadataExt;
    let (Ok(folder), Ok(draft)) = (fs::metadata(folder), draft.metadata()) else { return false };
    folder.mode() & 0o1000 != 0 && ![0, old.uid(), folder.uid()].contains(&draft.uid())
}

#[cfg(not(unix))]
fn is_guarded(_: &Path, _: &Metadata, _: &File) -> bool {
    false
}

/// Overwriting would then lose the old content, and fail as well.
fn is_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

fn rename_or_copy(draft: TempPath, path: &Path) -> io::Result<()> {
    let Err(failure) = draft.persist(path) else { return Ok(()) };
    if is_full(&failure.error) {
        return Err(failure.error);
    }
    copy(File::open(&failure.path)?, open_in_place(path)?).map_err(|cause| {
        // The destination is spoilt by now, so the draft is the only whole copy.
        let Ok(kept) = failure.path.keep() else { return cause };
        io::Error::new(cause.kind(), format!("{cause}; the content is in {}", kept.display()))
    })
}

/// Empties the file, unless a [`MappedFile`](crate::MappedFile) is reading it.
fn open_in_place(path: &Path) -> io::Result<File> {
    let lock = File::open(path).map(|old| old.try_lock());
    if let Ok(Err(TryLockError::WouldBlock)) = lock {
        let message = "it is in use, and cannot be replaced in this folder; write to another file";
        return Err(io::Error::new(ErrorKind::ResourceBusy, message));
    }
    // Without `create` if it exists: Linux may refuse that for another user's file in a shared folder.
    OpenOptions::new().write(true).truncate(true).create(!path.exists()).open(path)
}

fn copy(mut draft: File, mut destination: File) -> io::Result<()> {
    io::copy(&mut draft, &mut destination)?;
    sync(&destination)
}

/// Some mounts cannot be asked to.
fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|cause| match cause.kind() {
        ErrorKind::Unsupported | ErrorKind::InvalidInput => Ok(()),
        _ => Err(cause),
    })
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
    fn an_impossible_path_is_refused_before_any_writing() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("file"), "").unwrap();
        for name in ["", "absent/model", "absent/", "file/model", &"long".repeat(100)] {
            assert!(OutputFile::create(&folder.path().join(name)).is_err(), "{name}");
        }
        assert!(OutputFile::create(Path::new("")).is_err());
    }

    #[cfg(unix)]
    #[test]
    fn a_link_to_a_new_file_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("latest");
        std::os::unix::fs::symlink("model", &link).unwrap();
        OutputFile::create(&link).unwrap().finish_with(b"new").unwrap();
        assert_eq!(fs::read(folder.path().join("model")).unwrap(), b"new");
    }

    #[test]
    fn a_mapped_file_is_not_overwritten_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rows");
        fs::write(&path, "old").unwrap();
        let mapping = crate::MappedFile::open(&path).unwrap();
        assert_eq!(open_in_place(&path).unwrap_err().kind(), ErrorKind::ResourceBusy);
        assert_eq!(&mapping[..], b"old");
        drop(mapping);
        assert!(open_in_place(&path).is_ok());
    }
}
