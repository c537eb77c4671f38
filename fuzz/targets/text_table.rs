//! CSV and LibSVM, plain or gzipped.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(boskage_fuzz::read_table(bytes)));
