//! Survival labels: a lower and an upper bound on the time of each row's event.
//!
//! Equal bounds are an exact time. An infinite upper bound is right censoring, a lower bound of 0 is
//! left censoring, and any others are interval censoring.

use boskage_runtime::{Result, ThreadPool, ensure};

use super::{missing_label, read_numbers};
use crate::dataset::Dataset;
use crate::objective::ObjectiveSpec;
use crate::objective::spec::Labels;

/// Returns all the lower bounds, and then all the upper bounds.
pub(super) fn read(
    data: &Dataset<'_>,
    spec: &ObjectiveSpec,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let rows = data.table.rows();
    let mut bounds = read_numbers(data, thread_pool)?;
    if !data.has_bounds {
        bounds.extend_from_within(..);
    }
    for row in (0..rows).filter(|&row| data.has_weight(row)) {
        let (mut lower, mut upper) = (bounds[row], bounds[rows + row]);
        if lower.is_nan() || upper.is_nan() {
            return Err(missing_label("label", row));
        }
        // As in XGBoost's `survival:cox`, a plain label that is negative is a right-censored time.
        if !data.has_bounds && lower < 0.0 {
            (lower, upper) = (-lower, f64::INFINITY);
        }
        // Left censoring may also be written as minus infinity. Adding 0 turns -0 into 0.
        lower = if lower == f64::NEG_INFINITY { 0.0 } else { lower + 0.0 };
        ensure!(
            0.0 <= lower && lower <= upper.min(1e150),
            Row("label", row),
            "{lower:?} and {upper:?} are not bounds on a time; for an event give \
             its time twice, and for a row that has had none yet its time and infinity"
        );
        if let Labels::Times(check) = spec.labels {
            check(row, lower, upper)?;
        }
        (bounds[row], bounds[rows + row]) = (lower, upper);
    }
    Ok(bounds)
}
