//! Damaged and hostile files get a quick error, with no panic and no large allocation.

mod allocation;
mod lightgbm;
mod mutation;
mod xgboost;

use boskage_model::Model;
use boskage_runtime::{ErrorKind, Result};

/// Reads `bytes`, and checks that refusing them takes memory in proportion to their length.
#[track_caller]
fn read(bytes: &[u8]) -> Result<Model> {
    let (outcome, allocated) = allocation::measure(|| boskage_exchange::read(bytes));
    let allowed = (1 << 20) + 200 * bytes.len();
    assert!(outcome.is_ok() || allocated < allowed, "{allocated} bytes to refuse {}", bytes.len());
    outcome
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, reason: &str) {
    let error = read(bytes.as_ref()).expect_err(reason);
    assert_eq!(error.kind(), ErrorKind::ModelFile);
    assert!(error.to_string().contains(reason), "{reason:?} is not in: {error}");
}

/// Each case is a part of `valid`, its damaged replacement, and what the error must say.
#[track_caller]
fn assert_each_refused(valid: &str, cases: &[(&str, &str, &str)]) {
    read(valid.as_bytes()).unwrap();
    for (part, damage, reason) in cases {
        assert!(valid.contains(part), "{part}");
        assert_refused(valid.replacen(part, damage, 1), reason);
    }
}

#[test]
fn other_kinds_of_file_are_named_in_the_error() {
    assert_refused("", "empty");
    assert_refused("a,b\n1,2\n", "not a Boskage model, nor XGBoost's");
    assert_refused(r#"{"tree_info": []}"#, "not a Boskage model, nor XGBoost's");
    assert_refused(b"binf\0\0\0?", "old binary format");
    assert_refused(b"\x80\x04\x95", "pickle");
}
