//! LightGBM's text.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| boskage_fuzz::load_and_use(bytes));
