//! Files that are used as memory, which the system can take back when it runs short.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, MmapMut};

use crate::{Error, Result};

/// The bytes of a file, which must not be changed in place while they are in use.
#[derive(Clone, Debug)]
pub struct MappedFile(Arc<(Mmap, Option<File>)>);

impl MappedFile {
    pub fn open(path: &Path) -> Result<Self> {
        let map = || {
            let file = File::open(path)?;
            // The lock keeps an `OutputFile` from overwriting it in place. Some mounts have no locks.
            let is_locked = file.try_lock_shared().is_ok();
            // SAFETY: that nothing else writes to it is the documented duty of the caller.
            let bytes = unsafe { Mmap::map(&file) }?;
            Ok(Self(Arc::new((bytes, is_locked.then_some(file)))))
        };
        map().map_err(|cause| Error::io("read", path, cause))
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// A file without a name in the folder for temporary files. It goes when its last user does.
pub struct ScratchFile(BufWriter<File>);

impl ScratchFile {
    pub fn new() -> Result<Self> {
        tempfile::tempfile().map(|file| Self(BufWriter::new(file))).map_err(no_room)
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(no_room)
    }

    pub fn into_mapping(self) -> Result<MappedFile> {
        let bytes = self.into_memory()?.make_read_only().map_err(no_room)?;
        Ok(MappedFile(Arc::new((bytes, None))))
    }

    pub(crate) fn into_memory(mut self) -> Result<MmapMut> {
        self.0.flush().map_err(no_room)?;
        // SAFETY: the file has no name, so nothing else can write to it.
        unsafe { MmapMut::map_mut(self.0.get_ref()) }.map_err(no_room)
    }
}

fn no_room(cause: io::Error) -> Error {
    Error::io("keep a scratch file in", &std::env::temp_dir(), cause)
}
