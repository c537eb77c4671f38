//! Damaged and hostile files get a quick error, with no panic and no large allocation.

mod allocation;
mod lightgbm;
mod mutation;
mod xgboost;

use boskage_model::Model;
use boskage_runtime::{ErrorKind, Result};

/// Reads `bytes` within memory in proportion to their length.
#[track_caller]
fn read(bytes: &[u8]) -> Result<Model> {
    let (outcome, taken) = allocation::measure(|| boskage_exchange::read(bytes));
    let allowed = (1 << 20) + 200 * bytes.len();
    assert!(outcome.is_ok() || taken < allowed, "{taken} bytes to refuse {}", bytes.len());
    outcome
}

#[track_caller]
fn refuse(bytes: impl AsRef<[u8]>, reason: &str) {
    let error = read(bytes.as_ref()).expect_err(reason);
    assert_eq!(error.kind(), ErrorKind::ModelFile);
    assert!(error.to_string().contains(reason), "{reason:?} is not in: {error}");
}

/// Each case replaces a part of `sound`, and gives the reason to refuse the result.
#[track_caller]
fn refuse_each(sound: &str, cases: &[(&str, &str, &str)]) {
    read(sound.as_bytes()).unwrap();
    for (part, damage, reason) in cases {
        assert!(sound.contains(part), "{part}");
        refuse(sound.replacen(part, damage, 1), reason);
    }
}

#[test]
fn other_files_are_told_apart() {
    refuse("", "empty");
    refuse("a,b\n1,2\n", "not a Boskage model, nor XGBoost's");
    refuse(r#"{"tree_info": []}"#, "not a Boskage model, nor XGBoost's");
    refuse(b"binf\0\0\0?", "old binary format");
    refuse(b"\x80\x04\x95", "pickle");
}
