//! Keeps machine code on disk, since compiling it takes seconds.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use boskage_runtime::{OutputFile, Result};

/// The file for what depends only on `key`. Its folder exists. `None` if there can be no such folder.
pub fn cache_path(key: impl Hash, extension: &str) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let folder = env::var_os("BOSKAGE_CACHE_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(dirs::cache_dir()?.join("boskage")))?;
    fs::create_dir_all(&folder).ok()?;
    Some(folder.join(format!("{:016x}.{extension}", hasher.finish())))
}

/// A cached file is the code and then its CRC-32, because a driver does not check what it loads.
pub(super) fn read_or_make(
    key: impl Hash,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let path = cache_path(key, "kernels");
    if let Some(code) = path.as_deref().and_then(read) {
        return Ok(code);
    }
    let code = make()?;
    // A cache that cannot be written only costs the next process some seconds.
    if let Some(path) = path {
        let bytes = [&code[..], &crc32fast::hash(&code).to_le_bytes()].concat();
        let _ = OutputFile::create(&path).and_then(|file| file.finish_with(&bytes));
    }
    Ok(code)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (code, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(code).to_le_bytes() == *checksum).then(|| code.to_vec())
}
