//! The message of a model file, inside a frame that is always valid.
#![no_main]

use boskage_fuzz::{load_and_use, with_checksum};

libfuzzer_sys::fuzz_target!(|message: &[u8]| {
    let length = (message.len() as u64).to_le_bytes();
    load_and_use(&with_checksum(&[b"\x89BSK\r\n\x1a\n\x02\0\0\0", &length, message]));
});
