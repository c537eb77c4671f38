//! Losses of the `error`: the margin less the label.
//!
//! The robust ones are almost straight far from 0, where Newton's step would overshoot without
//! bound. Their hessian is the gradient over the error instead: that of the parabola which touches
//! the loss and lies above it, so that steps do not overshoot.

use boskage_math::Real;
use boskage_runtime::Result;

use super::Loss;
use crate::fixed_point::Weight;
use crate::quantiles::{self, Item};
use crate::weighted_sums::{Row, WeightedRows};

/// `under` for an error below 0, `over` for one above it, and else 0.
#[inline(always)]
pub(super) fn by_side<R: Real>(error: R, under: R, over: R) -> R {
    let zero = R::from(0.0);
    R::select(error.below(zero), under, R::select(zero.below(error), over, zero))
}

/// Of the parabola with this `hessian`, whose least value is at the label. A typical row's hessian
/// is near 1, and one that happens to be almost right must not hold its whole leaf in place.
#[inline(always)]
pub(super) fn robust<R: Real>(error: R, hessian: R) -> (R, R) {
    (error * hessian, hessian.clamp_max(10.0))
}

/// Scaled so that an `alpha` of 0.5 is the squared error.
#[inline(always)]
pub(super) fn expectile<R: Real>(error: R, alpha: R) -> (R, R) {
    let hessian = R::select(error.below(R::from(0.0)), alpha, R::from(1.0) - alpha) * 2.0;
    (error * hessian, hessian)
}

pub(super) fn quantile_intercept(loss: Loss, rows: WeightedRows<'_>) -> Result<f64> {
    let say = |label: f64| loss.derivatives([label; 2], 0.0).1;
    let total = rows.sum(1, |row, sums| sums.add(0, say(row.label)))?[0].value();
    let factor = (50.0 - total.exponent()).clamp(-1022.0, 1023.0).power_of_two();
    let item = |(row, weight): (Row<'_>, Weight<f64>)| {
        let each = (say(row.label) * weight.unit * factor).round_ties_even().max(1.0);
        Item::new(row.label - row.offset(), each as i64 * weight.multiplicity as i64)
    };
    let items: Vec<Item> = rows.iter().map(item).collect();
    let total = rows.collective.total(items.iter().map(|item| item.weight as u64).sum())?;
    let ranks = quantiles::ranks(loss.leaf_quantile().unwrap_or(0.5), total as i64);
    let found = quantiles::select(&[ranks], |_| items.clone(), rows.collective, rows.thread_pool)?;
    Ok(found[0].midpoint(found[1]))
}
