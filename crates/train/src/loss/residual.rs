//! Losses of the `error`: the margin less the label.
//!
//! The robust ones are almost straight far from 0, where Newton's step would overshoot without
//! bound. Their hessian is the gradient over the error instead: that of the parabola which touches
//! the loss and lies above it, so that no step can raise the loss.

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

#[inline(always)]
pub(super) fn huber<R: Real>(error: R, delta: R) -> (R, R) {
    (error.raised_to(-delta).capped_at(delta), delta / error.abs().raised_to(delta))
}

#[inline(always)]
pub(super) fn pseudo_huber<R: Real>(error: R, delta: R) -> (R, R) {
    let hessian = delta / (delta * delta + error * error).sqrt();
    (error * hessian, hessian)
}

#[inline(always)]
pub(super) fn fair<R: Real>(error: R, c: R) -> (R, R) {
    let hessian = c / (error.abs() + c);
    (error * hessian, hessian)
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
        let each = (say(row.label) * weight.unit * factor).nearest().max(1.0);
        Item::new(row.label - row.offset(), each as i64 * weight.multiplicity as i64)
    };
    let items: Vec<Item> = rows.iter().map(item).collect();
    let total = rows.collective.total(items.iter().map(|item| item.weight as u64).sum())?;
    let ranks = quantiles::ranks(loss.leaf_quantile().unwrap_or(0.5), total as i64);
    let found = quantiles::select(&[ranks], |_| items.clone(), rows.collective, rows.workers)?;
    Ok(found[0].midpoint(found[1]))
}
