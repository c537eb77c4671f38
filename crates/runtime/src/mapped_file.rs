//! Memory-mapped files, whose pages the system can evict when memory runs short.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, MmapMut};

use crate::{Error, Result};

/// The bytes of a file, which nothing may change in place while they are mapped.
#[derive(Clone, Debug)]
pub struct MappedFile(Arc<Mapping>);

#[derive(Debug)]
struct Mapping {
    bytes: Mmap,
    /// A shared lock, which keeps an `OutputFile` from overwriting the file in place.
    _lock: Option<File>,
}

impl MappedFile {
    pub fn open(path: &Path) -> Result<Self> {
        let map = || {
            let file = File::open(path)?;
            // Some mounts have no locks.
            let is_locked = file.try_lock_shared().is_ok();
            // SAFETY: the caller's documented duty is that nothing else writes to the file.
            let bytes = unsafe { Mmap::map(&file) }?;
            Ok(Self(Arc::new(Mapping { bytes, _lock: is_locked.then_some(file) })))
        };
        map().map_err(|cause| Error::io("read", path, cause))
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// An unnamed file in the folder for temporary files. The system deletes it once it is unused.
pub struct ScratchFile(BufWriter<File>);

impl ScratchFile {
    pub fn new() -> Result<Self> {
        tempfile::tempfile().map(|file| Self(BufWriter::new(file))).map_err(scratch_error)
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(scratch_error)
    }

    pub fn into_mapping(self) -> Result<MappedFile> {
        let bytes = self.into_writable_mapping()?.make_read_only().map_err(scratch_error)?;
        Ok(MappedFile(Arc::new(Mapping { bytes, _lock: None })))
    }

    pub(crate) fn into_writable_mapping(mut self) -> Result<MmapMut> {
        self.0.flush().map_err(scratch_error)?;
        // SAFETY: the file has no name, so nothing else can write to it.
        unsafe { MmapMut::map_mut(self.0.get_ref()) }.map_err(scratch_error)
    }
}

fn scratch_error(cause: io::Error) -> Error {
    Error::io("keep a scratch file in", &std::env::temp_dir(), cause)
}
