//! The header and the bins of a dataset file, inside a frame that is always valid.
#![no_main]

use boskage::Dataset;
use boskage_fuzz::{file_of, learn_from, use_booster, with_checksum};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let file = file_of(&with_checksum(&[b"\x89BSD\r\n\x1a\n\x01\0\0\0", body]));
    if let Ok(booster) = Dataset::load(file.path()).and_then(|data| learn_from(&data)) {
        use_booster(&booster);
    }
});
