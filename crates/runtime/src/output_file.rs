//! Atomic file output: a file is replaced whole or not at all, wherever the file system allows
//! that.
//!
//! The content goes to a temporary file beside the destination, which is then renamed. Where that
//! file cannot be created or renamed, as on object-store mounts, the finished content is copied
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
    /// A temporary file in the destination's folder, to be renamed.
    SameFolder(NamedTempFile),
    /// A file in the system's temporary folder, to be copied: the destination can only be
    /// overwritten.
    TempFolder(File),
    /// A pipe or a device, which has no old content to protect and must not be replaced.
    Direct(File),
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let resolved = resolve_links(path);
        let sink = Sink::open(&resolved).map_err(|cause| Error::io("write", path, cause))?;
        Ok(Self { path: resolved, sink })
    }

    /// Puts what was written in place.
    pub fn commit(self) -> Result<()> {
        let path = &self.path;
        let committed = match self.sink {
            Sink::Direct(_) => Ok(()),
            Sink::TempFolder(mut temporary) => {
                temporary.rewind().and_then(|()| copy(temporary, truncate_in_place(path)?))
            }
            Sink::SameFolder(temporary) => sync(temporary.as_file())
                .and_then(|()| rename_or_copy(temporary.into_temp_path(), path)),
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
            Sink::SameFolder(temporary) => temporary.as_file_mut(),
            Sink::TempFolder(file) | Sink::Direct(file) => file,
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
    /// Chooses where the content goes, and checks that `path` can be written.
    fn open(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Ok(old) if !old.is_file() => return File::create(path).map(Self::Direct),
            Ok(old) => Some(old),
            Err(cause) if cause.kind() == ErrorKind::NotFound && names_a_file(path) => None,
            Err(cause) => return Err(cause),
        };
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new()
            .prefix(".boskage-")
            .make_in(folder, |name| create_with_permissions_of(name, existing.as_ref()));
        match (temporary, existing) {
            // The commit will have to copy, so the old file must be writable.
            (Ok(temporary), Some(old))
                if sticky_bit_forbids_rename(folder, &old, temporary.as_file()) =>
            {
                OpenOptions::new().write(true).open(path).map(|_| Self::SameFolder(temporary))
            }
            // The folder is read-only, but the old file may be writable.
            (Err(cause), Some(_)) if !is_disk_full(&cause) => {
                OpenOptions::new().write(true).open(path)?;
                tempfile::tempfile().map(Self::TempFolder)
            }
            (temporary, _) => temporary.map(Self::SameFolder),
        }
    }
}

/// Follows symbolic links, even to a target that does not exist yet, so that a link is written
/// through instead of being replaced.
fn resolve_links(path: &Path) -> PathBuf {
    match fs::canonicalize(path) {
        Ok(resolved) => resolved,
        Err(_) if fs::metadata(path).is_err_and(|cause| cause.kind() == ErrorKind::NotFound) => {
            match (path.parent(), fs::read_link(path)) {
                (Some(folder), Ok(target)) => resolve_links(&folder.join(target)),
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
fn create_with_permissions_of(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    if let Some(old) = old {
        use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
        options.mode(old.permissions().mode() & 0o777);
    }
    let file = options.write(true).create_new(true).open(path)?;
    if let Some(old) = old {
        // This only restores what the umask removed. It may fail: many mounts have no permissions.
        _ = file.set_permissions(old.permissions());
    }
    Ok(file)
}

/// Whether the folder's sticky bit, as on `/tmp`, forbids the owner of `temporary` to replace
/// `old`.
#[cfg(unix)]
fn sticky_bit_forbids_rename(folder: &Path, old: &Metadata, temporary: &File) -> bool {
    use std::os::unix::fs::MetadataExt;
    let (Ok(folder), Ok(temporary)) = (fs::metadata(folder), temporary.metadata()) else {
        return false;
    };
    const STICKY: u32 = 0o1000;
    const ROOT: u32 = 0;
    folder.mode() & STICKY != 0 && ![ROOT, old.uid(), folder.uid()].contains(&temporary.uid())
}

#[cfg(not(unix))]
fn sticky_bit_forbids_rename(_: &Path, _: &Metadata, _: &File) -> bool {
    false
}

/// On a full disk there is no fallback: overwriting would lose the old content, and fail as well.
fn is_disk_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

fn rename_or_copy(temporary: TempPath, path: &Path) -> io::Result<()> {
    let Err(failure) = temporary.persist(path) else { return Ok(()) };
    if is_disk_full(&failure.error) {
        return Err(failure.error);
    }
    copy(File::open(&failure.path)?, truncate_in_place(path)?).map_err(|cause| {
        // The destination is damaged by now, so the temporary file is the only whole copy.
        let Ok(kept) = failure.path.keep() else { return cause };
        io::Error::new(cause.kind(), format!("{cause}; the content is in {}", kept.display()))
    })
}

/// Empties the file, unless a [`MappedFile`](crate::MappedFile) is reading it.
fn truncate_in_place(path: &Path) -> io::Result<File> {
    let lock = File::open(path).map(|old| old.try_lock());
    if let Ok(Err(TryLockError::WouldBlock)) = lock {
        let message = "it is in use, and cannot be replaced in this folder; write to another file";
        return Err(io::Error::new(ErrorKind::ResourceBusy, message));
    }
    // Without `create` if it exists: Linux may refuse that for another user's file in a shared folder.
    OpenOptions::new().write(true).truncate(true).create(!path.exists()).open(path)
}

fn copy(mut temporary: File, mut destination: File) -> io::Result<()> {
    io::copy(&mut temporary, &mut destination)?;
    sync(&destination)
}

/// Flushes the file to disk, unless the mount does not support that.
fn sync(file: &File) -> io::Result<()> {
    // macOS flushes with `F_FULLFSYNC`, which network mounts refuse with `ENOTSUP` or `ENOTTY`.
    let is_refused_by_macos = |cause: &io::Error| {
        cfg!(target_os = "macos") && matches!(cause.raw_os_error(), Some(45 | 25))
    };
    file.sync_all().or_else(|cause| match cause.kind() {
        _ if is_refused_by_macos(&cause) => Ok(()),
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
        assert_eq!(truncate_in_place(&path).unwrap_err().kind(), ErrorKind::ResourceBusy);
        assert_eq!(&mapping[..], b"old");
        drop(mapping);
        assert!(truncate_in_place(&path).is_ok());
    }
}
