//! The version, the header and the bins of a dataset file, with a checksum that is always valid.
#![no_main]

use boskage::Dataset;
use boskage_fuzz::{file_of, learn_from, use_booster, with_checksum};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let file = file_of(&with_checksum(&[b"\x89BSD\r\n\x1a\n", body]));
    if let Ok(booster) = Dataset::load(file.path()).and_then(|data| learn_from(&data)) {
        use_booster(&booster);
    }
});
