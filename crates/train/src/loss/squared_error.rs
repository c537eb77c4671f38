//! Half the squared difference between the margin and the label.

use boskage_math::Real;
use boskage_runtime::Result;

use crate::weighted_sums::WeightedRows;

#[inline(always)]
pub(super) fn derivatives<R: Real>(label: R, margin: R) -> (R, R) {
    (margin - label, R::from(1.0))
}

pub(super) fn intercept(rows: &WeightedRows<'_>) -> Result<f64> {
    let sums = rows.sum(2, |row, sums| {
        sums.add(0, row.label - row.offset(0));
        sums.add(1, 1.0);
    })?;
    Ok(sums[0].ratio(&sums[1]))
}
