//! Tests of the metrics that sort the rows, and of the ranking and Cox losses, which share their random
//! tables. Each is compared with a slow, direct formula.
#![expect(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]

mod auc;
mod ranking_losses;
mod ranking_metrics;
mod sharding;
mod survival;
mod table;

use boskage_runtime::{ErrorKind, Result};

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.err().expect("an error");
    assert!(error.kind() == ErrorKind::Data && error.to_string().contains(words), "{error}");
}

/// The first and second derivatives of `loss` with respect to the margin of `row`.
fn finite_differences(loss: impl Fn(&[f64]) -> f64, margins: &[f64], row: usize) -> (f64, f64) {
    const STEP: f64 = 1e-3;
    let [below, here, above] = [-STEP, 0.0, STEP].map(|shift| {
        let mut margins = margins.to_vec();
        margins[row] += shift;
        loss(&margins)
    });
    ((above - below) / (2.0 * STEP), (above - 2.0 * here + below) / (STEP * STEP))
}

/// 1 if the pair is in order, 0.5 for a tie, and otherwise 0.
fn in_order(should_be_higher: f64, should_be_lower: f64) -> f64 {
    if should_be_higher == should_be_lower {
        0.5
    } else {
        f64::from(should_be_higher > should_be_lower)
    }
}

/// The mean of some `(weight, value)` pairs.
fn weighted_mean(terms: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut sum, mut total_weight) = (0.0, 0.0);
    for (weight, value) in terms {
        sum += weight * value;
        total_weight += weight;
    }
    sum / total_weight
}
