//! Survival times, as a lower and an upper bound for each row.

use boskage_runtime::{Result, ThreadPool, ensure};

use super::{missing, numbers};
use crate::dataset::Dataset;
use crate::objective::ObjectiveSpec;
use crate::objective::spec::Labels;

/// The lower bounds, and then the upper ones. Where a dataset has plain labels, a negative one is
/// a time at which the row was last seen without the event.
pub(super) fn read(
    data: &Dataset<'_>,
    spec: &ObjectiveSpec,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let (mut bounds, rows) = (numbers(data, thread_pool)?, data.table.rows());
    if !data.has_bounds {
        bounds.extend_from_within(..);
        for row in (0..rows).filter(|&row| data.has_weight(row)) {
            if bounds[row] < 0.0 {
                (bounds[row], bounds[rows + row]) = (-bounds[row], f64::INFINITY);
            }
        }
    }
    for row in (0..rows).filter(|&row| data.has_weight(row)) {
        let (lower, upper) = (bounds[row], bounds[rows + row]);
        if lower.is_nan() || upper.is_nan() {
            return Err(missing("label", row));
        }
        // Some write minus infinity for a time that has no lower bound.
        let lower = if lower == f64::NEG_INFINITY { 0.0 } else { lower + 0.0 };
        bounds[row] = lower;
        ensure!(
            (0.0..=upper.min(1e150)).contains(&lower),
            Row("label", row),
            "{lower:?} and {upper:?} are not bounds on a time; for an event give \
             its time twice, and for a row that has had none yet its time and infinity"
        );
        if let Labels::Times(check) = spec.labels {
            check(row, lower, upper)?;
        }
    }
    Ok(bounds)
}
