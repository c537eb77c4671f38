//! Workbooks. The input is the files inside one, so that mutations get past the archive's checksums.
#![no_main]

use std::io::{Cursor, Write};

use zip::write::{SimpleFileOptions, ZipWriter};

// Names and contents alternate, separated by NULs.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut archive, mut parts) =
        (ZipWriter::new(Cursor::new(Vec::new())), bytes.split(|&byte| byte == 0));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    while let (Some(name), Some(content)) = (parts.next(), parts.next()) {
        if archive.start_file(String::from_utf8_lossy(name), stored).is_ok() {
            archive.write_all(content).unwrap();
        }
    }
    _ = boskage_fuzz::read_table(archive.finish().unwrap().get_ref());
});
