//! Linear leaves (Shi, Li and Li 2019), which LightGBM calls `linear_tree`.
//!
//! The tree is grown as usual. Each leaf then takes one Newton step in the coefficients of a linear
//! model of the numeric features on its [`path`]. That takes two passes over the leaf's rows: one finds
//! the range of each feature, and one sums the normal equations, which [`ridge`] solves.
//!
//! Ours differs in these ways:
//!
//! - Features are standardised within the leaf, so neither their origin nor their unit matters.
//! - The sums are integers, so every device and cluster fits the same model.
//! - Each feature is clamped to a range, which limits [`extrapolation`].
//! - Monotone constraints hold exactly, and losses without curvature are supported.
//!
//! A tree with linear leaves has one output, so a value's index is also its node's.

mod extrapolation;
mod path;
mod ridge;

use boskage_math::ldexp;
use boskage_model::{LinearModel, LinearTerm};
use boskage_runtime::Result;

use self::path::{PathFeature, Paths};
use self::ridge::NormalEquations;
use super::monotone::{enforce_monotone, shrink_into};
use super::{LeafFitter, NonEmptyLeaf, non_empty_leaves, quantile};
use crate::backend::moments::{LeafRanges, LeafScaling, LinearLeafSpec, QuantileSurrogate};
use crate::backend::{GrownTree, LeafBackend};
use crate::fixed_point::Scale;
use crate::tree::formulas::Bounds;

/// A limit on `linear_extrapolation` that is as good as none, and yet lets no prediction overflow.
const MAX_EXTRAPOLATION: f64 = 1e100;
/// A [`QuantileSurrogate`]'s minimum error, as a fraction of the spread of the leaf's residuals. With
/// less, a few rows would decide the step. With more, it would overshoot.
const MIN_ERROR_FRACTION: f64 = 0.1;

/// A leaf that has rows, and features to fit them with.
struct EligibleLeaf {
    leaf: NonEmptyLeaf,
    features: Vec<PathFeature>,
    /// The values that monotone constraints and `max_delta_step` allow it to take.
    value_bounds: Bounds,
}

/// Gives a linear model to each leaf that can have one. The others keep their constant alone.
pub(super) fn fit(
    trees: &mut [GrownTree],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<()> {
    let leaves = eligible_leaves(trees, fitter);
    if leaves.is_empty() {
        return Ok(());
    }
    let specs = Vec::from_iter(leaves.iter().map(EligibleLeaf::spec));
    let ranges_by_shard = fitter.collective.share(backend.leaf_ranges(&specs)?)?;
    let ranges = LeafRanges::merge_all(&specs, ranges_by_shard);

    let surrogates = surrogates(&leaves, trees, fitter, backend)?;
    let scaling = |(ranges, surrogate)| LeafScaling::new(ranges, surrogate);
    let scalings = Vec::from_iter(ranges.iter().zip(surrogates).map(scaling));
    let mut all_moments = backend.sum_moments(&specs, &scalings)?;
    fitter.collective.all_reduce_sum(&mut all_moments)?;

    let mut remaining_moments = &all_moments[..];
    for ((eligible, ranges), scaling) in leaves.iter().zip(&ranges).zip(&scalings) {
        let moments;
        (moments, remaining_moments) = remaining_moments.split_at(scaling.moments());
        let NonEmptyLeaf { tree, leaf, .. } = eligible.leaf;
        let GrownTree { tree, scales, .. } = &mut trees[tree];
        let sums = LeafSums { ranges, scaling, moments, scale: scales[0] };
        tree.nodes[leaf.value_index].linear = eligible.fit(sums, fitter).map(Box::new);
    }
    Ok(())
}

fn eligible_leaves(trees: &mut [GrownTree], fitter: LeafFitter<'_>) -> Vec<EligibleLeaf> {
    let (config, max_step) = (fitter.config, fitter.max_step());
    let bounds_of =
        |grown: &mut GrownTree| enforce_monotone(&mut grown.tree, &config.monotone_constraints);
    let monotone_bounds = Vec::from_iter(trees.iter_mut().map(bounds_of));
    let paths = Vec::from_iter(trees.iter().map(|grown| Paths::new(&grown.tree)));

    let mut eligible = Vec::new();
    for leaf in non_empty_leaves(trees) {
        let node = leaf.leaf.value_index;
        let features = paths[leaf.tree].features_of(node, &config.linear_features);
        if !features.is_empty() {
            let Bounds { lower, upper } = monotone_bounds[leaf.tree][node];
            let value_bounds = Bounds { lower: lower.max(-max_step), upper: upper.min(max_step) };
            eligible.push(EligibleLeaf { leaf, features, value_bounds });
        }
    }
    eligible
}

/// Under a loss without curvature, each leaf takes a step of reweighted least squares from its
/// quantile. Under any other loss, all the surrogates are `None`.
fn surrogates(
    leaves: &[EligibleLeaf],
    trees: &[GrownTree],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<Vec<Option<QuantileSurrogate>>> {
    if fitter.leaf_quantile(0).is_none() {
        return Ok(vec![None; leaves.len()]);
    }
    let leaves = Vec::from_iter(leaves.iter().map(|eligible| eligible.leaf));
    let spreads = quantile::residual_spreads(&leaves, fitter, backend)?;
    let surrogate = |(NonEmptyLeaf { tree, leaf, .. }, spread): (NonEmptyLeaf, f64)| {
        Some(QuantileSurrogate {
            quantile: trees[tree].tree.values[leaf.value_index],
            alpha: fitter.leaf_quantile(leaf.output)?,
            // If many residuals are equal the spread is 0, and the step is then practically 0 too.
            min_error: (MIN_ERROR_FRACTION * spread).max(f64::MIN_POSITIVE),
        })
    };
    Ok(leaves.into_iter().zip(spreads).map(surrogate).collect())
}

/// What the two passes found about one leaf's rows, over all shards.
#[derive(Clone, Copy)]
struct LeafSums<'s> {
    ranges: &'s LeafRanges,
    scaling: &'s LeafScaling,
    moments: &'s [i64],
    /// The fixed-point scale of its tree.
    scale: Scale,
}

impl EligibleLeaf {
    fn spec(&self) -> LinearLeafSpec {
        let leaf = self.leaf.leaf;
        let features = self.features.iter().map(|on_path| on_path.feature).collect();
        LinearLeafSpec { node: leaf.node, output: leaf.output, features }
    }

    /// `None` if the leaf has too few rows, or no feature gets a slope.
    fn fit(&self, sums: LeafSums<'_>, fitter: LeafFitter<'_>) -> Option<LinearModel> {
        let has_enough_rows = sums.ranges.rows >= self.features.len() as u64 + 2;
        let has_hessian = sums.moments[0] != 0;
        if !(has_enough_rows && has_hessian) {
            return None;
        }
        let mut linear = shrink_into(self.newton_step(sums, fitter), self.value_bounds)?;
        // Terms whose slope has underflowed are gone by now, so match the regions by feature.
        let has_term = |on_path: &&PathFeature| {
            linear.terms.iter().any(|term| term.feature == on_path.feature)
        };
        let regions =
            Vec::from_iter(self.features.iter().filter(has_term).map(|on_path| on_path.region));
        // A row with an infinite value would get the most extreme prediction, and its error would
        // then spoil the later trees.
        let limit = if sums.ranges.has_infinity { 0.0 } else { MAX_EXTRAPOLATION };
        let widths = fitter.config.settings.linear_extrapolation.min(limit);
        extrapolation::widen(&mut linear, widths, &regions, self.value_bounds);
        Some(linear)
    }

    /// Solves for the coefficients, and converts them to the units of the features and the margins.
    fn newton_step(&self, sums: LeafSums<'_>, fitter: LeafFitter<'_>) -> LinearModel {
        let (LeafSums { ranges, scaling, moments, scale }, config) = (sums, fitter.config);
        let equations = NormalEquations::new(moments, self.features.len());
        let hessian = ldexp(ranges.sums.hessian as f64, -scale.hessian);
        let constraint = |on_path: &PathFeature| config.monotone_constraints[on_path.feature];
        let constraints = Vec::from_iter(self.features.iter().map(constraint));
        let slopes = equations.solve(config.settings.linear_lambda / hessian, &constraints);

        // The leaf's value is `start + solution × unit`.
        let (start, unit) = match scaling.surrogate {
            Some(surrogate) => (surrogate.quantile, surrogate.min_error),
            None => {
                let ratio = scaling.hessian_factor / scaling.gradient_factor;
                (0.0, ldexp(ratio, -scale.value_exponent()))
            }
        };
        let mut terms = Vec::with_capacity(slopes.len());
        for (index, slope) in slopes {
            let feature = self.features[index].feature;
            let (middle, factor) = scaling.axes[index];
            let (lower, upper) = ranges.ranges[index];
            let centre = (middle + equations.means[index] / factor).clamp(lower, upper);
            terms.push(LinearTerm { feature, slope: slope * unit * factor, centre, lower, upper });
        }
        LinearModel { intercept: start + equations.intercept * unit, terms }
    }
}
