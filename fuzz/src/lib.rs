//! What the fuzz targets share. Any input may be refused, but what is accepted must work.

mod boosters;
mod tables;

use std::io::Write;

use tempfile::NamedTempFile;

pub use boosters::{assert_no_nan, load_and_use, use_booster};
pub use tables::{learn_from, read_table};

/// The `parts` followed by their CRC-32, so that mutations get past the checksum.
pub fn with_checksum(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = parts.concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}
