//! What the Huber, pseudo-Huber and Fair losses share.
//!
//! Far from 0 they are almost straight, so the true hessian vanishes and a Newton step would overshoot
//! without bound. They use `gradient / error` as the hessian instead, as iteratively reweighted least
//! squares does. That is the curvature of a parabola which touches the loss and lies above it, so a
//! step never overshoots.

use boskage_math::{Real, exp, ln};
use boskage_runtime::Result;

use super::{Hessian, LossProperties};
use crate::objective::{Row, WeightedRows};

pub(super) const PROPERTIES: LossProperties = LossProperties {
    hessian: Hessian::Robust,
    leaf_quantile: None,
    length_scale: None,
    estimates_mean: false,
};

/// A typical row's hessian is near 1. A row that happens to have almost no error must not have one
/// so large that it holds its whole leaf in place.
const MAX_HESSIAN: f64 = 10.0;

/// The gradient and hessian, given `weight = gradient / error`.
#[inline(always)]
pub(super) fn derivatives<R: Real>(error: R, weight: R) -> (R, R) {
    (error * weight, weight.clamp_max(MAX_HESSIAN))
}

/// How many times `delta` a typical error is at the `intercept`, and at least 1. It is a geometric
/// mean, since these losses are chosen for labels with outliers.
pub(super) fn scale(rows: WeightedRows<'_>, intercept: f64, delta: f64) -> Result<f64> {
    let error = |row: Row<'_>| (intercept + row.offset() - row.label).abs().max(delta);
    let mean_log = rows.mean(
        #[inline(always)]
        |row| ln(error(row) / delta),
    )?;
    Ok(exp(mean_log))
}
