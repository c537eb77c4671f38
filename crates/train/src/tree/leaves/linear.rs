//! Gives leaves a linear model of the numeric features on their paths.

use boskage_math::ldexp;
use boskage_model::{LinearModel, LinearTerm, Side, SplitTest, Tree};
use boskage_runtime::Result;

use super::monotone::{self, Bounds};
use super::ridge::System;
use super::{LeafFitter, quantile};
use crate::backend::moments::{
    LeafRanges, LeafScaling, LinearLeafSpec, MAX_LINEAR_FEATURES, QuantileSurrogate,
};
use crate::backend::{GrownTree, Leaf, LeafBackend};

/// As good as infinity, and yet no prediction overflows.
const FARTHEST_EXTRAPOLATION: f64 = 1e100;

/// A leaf that may get a linear model.
struct Site {
    grown: usize,
    leaf: Leaf,
    /// The values of each feature that lead to it.
    cell: Vec<Bounds>,
    /// What monotone constraints allow it to add.
    bounds: Bounds,
}

/// The drafts hold Newton's steps, of which none is longer than `reach`.
pub(super) fn fit(
    grown_trees: &mut [GrownTree],
    reach: f64,
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<()> {
    let (sites, linear_leaves) = find_sites(grown_trees, fitter);
    if sites.is_empty() {
        return Ok(());
    }
    let collective = fitter.collective;
    let ranges_by_leaf = LeafRanges::merge_all(
        &linear_leaves,
        collective.share(backend.leaf_ranges(&linear_leaves)?)?,
    );
    let surrogates = surrogates(&sites, grown_trees, fitter, backend)?;
    let scalings = Vec::from_iter(
        ranges_by_leaf
            .iter()
            .zip(surrogates)
            .map(|(leaf_ranges, surrogate)| LeafScaling::new(leaf_ranges, surrogate)),
    );
    let mut moments = backend.sum_moments(&linear_leaves, &scalings)?;
    collective.all_reduce_sum(&mut moments)?;

    let mut moments = &moments[..];
    for (at, site) in sites.iter().enumerate() {
        let (features, leaf_ranges, scaling) =
            (&linear_leaves[at].features, &ranges_by_leaf[at], &scalings[at]);
        let own = moments.split_off(..scaling.moments()).unwrap_or_default();
        if leaf_ranges.rows < features.len() as u64 + 2 || own[0] == 0 {
            continue;
        }
        let GrownTree { tree, scales, .. } = &mut grown_trees[site.grown];
        let (system, index) = (System::new(own, features.len()), site.leaf.value_index);
        let ridge = fitter.config.settings.linear_lambda
            / ldexp(leaf_ranges.sums.hessian as f64, -scales[0].hessian);
        let (start, unit) = match scaling.surrogate {
            Some(surrogate) => (surrogate.quantile, surrogate.min_error),
            None => (
                0.0,
                ldexp(
                    scaling.hessian_factor / scaling.gradient_factor,
                    -scales[0].value_exponent(),
                ),
            ),
        };
        let monotone_constraints = Vec::from_iter(
            features.iter().map(|&feature| fitter.config.monotone_constraints[feature]),
        );

        let slopes = system.slopes(ridge, &monotone_constraints);
        let term = |&(i, slope): &(usize, f64)| {
            let ((middle, factor), (lower, upper)) = (scaling.axes[i], leaf_ranges.ranges[i]);
            let centre = (middle + system.means[i] / factor).clamp(lower, upper);
            LinearTerm { feature: features[i], slope: slope * unit * factor, centre, lower, upper }
        };
        let intercept = start + system.intercept * unit;
        let linear = LinearModel { intercept, terms: slopes.iter().map(term).collect() };

        let bounds = (site.bounds.0.max(-reach), site.bounds.1.min(reach));
        let cell = slopes.iter().map(|&(i, _)| site.cell[i]);
        // A row at infinity would take all of it, and its error would then spoil the later trees.
        let farthest = if leaf_ranges.has_infinity { 0.0 } else { FARTHEST_EXTRAPOLATION };
        let widening = fitter.config.settings.linear_extrapolation.min(farthest);
        tree.nodes[index].linear = monotone::shrunk(linear, bounds)
            .map(|linear| Box::new(widened(linear, widening, cell, bounds)));
    }
    Ok(())
}

/// One for each site, if the loss has no curvature.
fn surrogates(
    sites: &[Site],
    grown_trees: &[GrownTree],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<Vec<Option<QuantileSurrogate>>> {
    /// Of the spread around the quantile. Less would let a few rows decide; more would overshoot.
    const MIN_ERROR: f64 = 0.1;
    let leaves = sites
        .iter()
        .map(|site| (site.leaf, grown_trees[site.grown].sums[site.leaf.value_index].hessian));
    let spreads = quantile::spreads(leaves, fitter, backend)?;
    let surrogate = |(at, &Site { grown, leaf, .. }): (usize, &Site)| {
        let (alpha, quantile) = (
            fitter.objective.task.losses[leaf.output].leaf_quantile()?,
            grown_trees[grown].tree.values[leaf.value_index],
        );
        // Where many residuals are equal, the step is as good as 0.
        Some(QuantileSurrogate {
            quantile,
            alpha,
            min_error: (MIN_ERROR * spreads[at]).max(f64::MIN_POSITIVE),
        })
    };
    Ok(sites.iter().enumerate().map(surrogate).collect())
}

fn find_sites(
    grown_trees: &mut [GrownTree],
    fitter: LeafFitter<'_>,
) -> (Vec<Site>, Vec<LinearLeafSpec>) {
    let (mut sites, mut linear_leaves) = (Vec::new(), Vec::new());
    for (number, grown) in grown_trees.iter_mut().enumerate() {
        let bounds =
            monotone::enforce_monotone(&mut grown.tree, &fitter.config.monotone_constraints);
        let parents = parents(&grown.tree);
        for leaf in grown.leaves().filter(|leaf| grown.sums[leaf.value_index].hessian > 0) {
            let (features, cell): (Vec<_>, Vec<_>) =
                cell(&grown.tree, &parents, leaf.value_index, &fitter.config.linear_features)
                    .into_iter()
                    .unzip();
            if !features.is_empty() {
                sites.push(Site { grown: number, leaf, cell, bounds: bounds[leaf.value_index] });
                linear_leaves.push(LinearLeafSpec {
                    node: leaf.node,
                    output: leaf.output,
                    features,
                });
            }
        }
    }
    (sites, linear_leaves)
}

/// Each node's parent, and its side of that.
fn parents(tree: &Tree) -> Vec<Option<(usize, Side)>> {
    let splits = tree.nodes.iter().enumerate().filter(|(_, node)| node.split.is_some());
    let children =
        splits.flat_map(|(index, _)| [Some((index, Side::Left)), Some((index, Side::Right))]);
    [None].into_iter().chain(children).collect()
}

/// The features on a node's path that may have a slope, with the values that lead to it. Of too
/// many, those nearest to it are taken.
fn cell(
    tree: &Tree,
    parents: &[Option<(usize, Side)>],
    node: usize,
    sloped: &[bool],
) -> Vec<(usize, Bounds)> {
    let mut cell = Vec::<(usize, Bounds)>::new();
    for (parent, side) in std::iter::successors(parents[node], |&(parent, _)| parents[parent]) {
        let Some(split) = tree.nodes[parent].split.as_ref().filter(|split| sloped[split.feature])
        else {
            continue;
        };
        let SplitTest::AtMost(threshold) = split.test else { continue };
        if cell.len() < MAX_LINEAR_FEATURES
            && cell.iter().all(|&(feature, _)| feature != split.feature)
        {
            cell.push((split.feature, monotone::FREE));
        }
        for (_, (lower, upper)) in cell.iter_mut().filter(|(feature, _)| *feature == split.feature)
        {
            match side {
                Side::Left => *upper = upper.min(threshold),
                Side::Right => *lower = lower.max(threshold),
            }
        }
    }
    cell.sort_unstable_by_key(|&(feature, _)| feature);
    cell
}

/// Lets each term go on for `widths` times its own range on both sides, as far as its `cell` goes,
/// and as far as the whole stays within `bounds`.
fn widened(
    mut linear: LinearModel,
    widths: f64,
    cell: impl Iterator<Item = Bounds>,
    bounds: Bounds,
) -> LinearModel {
    // For each term, how much farther it may go the way that it falls, and the way that it rises.
    let room = linear.terms.iter().zip(cell).map(|(term, (lowest, highest))| {
        let most = (widths * (term.upper - term.lower)).min(f64::MAX / 4.0);
        let [below, above] = [term.lower - lowest, highest - term.upper].map(|gap| gap.min(most));
        if term.slope > 0.0 { [below, above] } else { [above, below] }
    });
    let (room, (least, most)) = (Vec::from_iter(room), linear.range());
    let [falling, rising] = [(0, least - bounds.0), (1, bounds.1 - most)].map(|(way, allowed)| {
        let wanted: f64 =
            linear.terms.iter().zip(&room).map(|(term, room)| term.slope.abs() * room[way]).sum();
        if wanted > allowed { allowed / wanted } else { 1.0 }
    });
    for (term, room) in linear.terms.iter_mut().zip(room) {
        let [down, up] = [room[0] * falling, room[1] * rising];
        let [below, above] = if term.slope > 0.0 { [down, up] } else { [up, down] };
        (term.lower, term.upper) = (term.lower - below, term.upper + above);
    }
    linear
}
