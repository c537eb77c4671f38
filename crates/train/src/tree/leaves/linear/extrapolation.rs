//! How far a linear leaf follows its slopes beyond the values that it was trained on.
//!
//! Each term clamps its feature to a range, `lower..=upper`, and is flat outside it.

use boskage_model::{LinearModel, LinearTerm};

use crate::tree::formulas::Bounds;

/// How far a term's range may be extended at each end.
#[derive(Clone, Copy)]
struct Extension {
    /// At the end where the term is lowest.
    downhill: f64,
    /// At the end where the term is highest.
    uphill: f64,
}

/// Extends each term's range at both ends, by `widths` times its own width.
///
/// `regions` gives, for each term, the values of its feature that can reach the leaf. No range is
/// extended beyond those. If the model's values would leave `value_bounds`, all extensions in that
/// direction are shortened in proportion.
pub(super) fn widen(
    linear: &mut LinearModel,
    widths: f64,
    regions: &[Bounds],
    value_bounds: Bounds,
) {
    let wanted = |(term, region): (&LinearTerm, &Bounds)| {
        let limit = (widths * (term.upper - term.lower)).min(f64::MAX / 4.0);
        let below = (term.lower - region.lower).min(limit);
        let above = (region.upper - term.upper).min(limit);
        let (downhill, uphill) = if term.slope > 0.0 { (below, above) } else { (above, below) };
        Extension { downhill, uphill }
    };
    let extensions = Vec::from_iter(linear.terms.iter().zip(regions).map(wanted));

    // How far those extensions would move the model's minimum and its maximum.
    let (mut fall, mut rise) = (0.0, 0.0);
    for (term, extension) in linear.terms.iter().zip(&extensions) {
        fall += term.slope.abs() * extension.downhill;
        rise += term.slope.abs() * extension.uphill;
    }
    let (min, max) = linear.range();
    let fraction =
        |wanted: f64, allowed: f64| if wanted > allowed { allowed / wanted } else { 1.0 };
    let downhill_fraction = fraction(fall, min - value_bounds.lower);
    let uphill_fraction = fraction(rise, value_bounds.upper - max);

    for (term, extension) in linear.terms.iter_mut().zip(extensions) {
        let downhill = extension.downhill * downhill_fraction;
        let uphill = extension.uphill * uphill_fraction;
        let (below, above) = if term.slope > 0.0 { (downhill, uphill) } else { (uphill, downhill) };
        term.lower -= below;
        term.upper += above;
    }
}
