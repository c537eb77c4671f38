//! XGBoost's JSON and UBJSON.
#![no_main]

use boskage_exchange::{json_to_ubjson, ubjson_to_json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    boskage_fuzz::load_and_use(bytes);
    _ = (json_to_ubjson(bytes), ubjson_to_json(bytes));
});
