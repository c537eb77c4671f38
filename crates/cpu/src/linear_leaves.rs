//! The row-by-row work of linear leaves, for one block.
//!
//! A linear leaf is fitted and applied in three passes over its rows: [`FindLeafRanges`],
//! [`SumMoments`] and [`LeafFeatures::add_leaf`]. Gathering the rows' raw feature values costs more
//! than all the arithmetic, so the first pass keeps them for the other two.

use std::ops::Range;

use boskage_data::Features;
use boskage_math::{Kernel, Lanes, MAX_WIDTH};
use boskage_model::LinearModel;
use boskage_train::Targets;
use boskage_train::backend::NodeId;
use boskage_train::backend::moments::{
    LeafRanges, LeafScaling, LinearLeafSpec, MAX_LINEAR_FEATURES,
};

use crate::gradients::Gradients;
use crate::margins::Margins;
use crate::row_partition::RowPartition;

/// Rows are taken this many at a time, so that all their features stay in the L1 cache.
const STRIP_ROWS: usize = 128;

/// The raw values of each linear leaf's features, for the leaf's rows in one block.
#[derive(Default)]
pub(crate) struct LeafFeatures {
    values: Vec<f64>,
    /// Sorted by node.
    leaves: Vec<LeafLayout>,
}

/// Where one leaf's values are. Each feature has a column: the selected rows, then the idle ones.
struct LeafLayout {
    node: NodeId,
    /// In increasing order.
    features: Vec<usize>,
    start: usize,
    rows: usize,
}

impl LeafFeatures {
    fn gather(
        &mut self,
        specs: &[LinearLeafSpec],
        table: &Features<'_>,
        partition: &RowPartition,
        first_row: usize,
    ) {
        let mut rows = Vec::new();
        let mut end = 0;
        self.leaves.clear();
        for &LinearLeafSpec { node, ref features, .. } in specs {
            let in_block = partition.selected(node).iter().chain(partition.idle(node));
            rows.clear();
            rows.extend(in_block.map(|&row| first_row + usize::from(row)));
            let start = end;
            end += features.len() * rows.len();
            self.values.resize(self.values.len().max(end), 0.0);
            for (first, strip) in (start..).step_by(STRIP_ROWS).zip(rows.chunks(STRIP_ROWS)) {
                for (index, &feature) in features.iter().enumerate() {
                    let out = &mut self.values[first + index * rows.len()..][..strip.len()];
                    table.gather(feature, strip, out);
                }
            }
            self.leaves.push(LeafLayout {
                node,
                features: features.clone(),
                start,
                rows: rows.len(),
            });
        }
        self.leaves.sort_by_key(|leaf| leaf.node);
    }

    fn leaf(&self, node: NodeId) -> &LeafLayout {
        &self.leaves[self.leaves.partition_point(|leaf| leaf.node < node)]
    }

    /// The values of `leaf.features[index]`.
    #[inline(always)]
    fn column(&self, leaf: &LeafLayout, index: usize) -> &[f64] {
        &self.values[leaf.start + index * leaf.rows..][..leaf.rows]
    }

    /// For a strip of a leaf's rows: 0 where all its features are finite, and NaN elsewhere. Adding
    /// this mask to a value turns the values of unusable rows into NaN, without a branch.
    #[inline(always)]
    fn nan_mask(&self, leaf: &LeafLayout, strip: Range<usize>) -> [f64; STRIP_ROWS] {
        let mut mask = [0.0; STRIP_ROWS];
        for index in 0..leaf.features.len() {
            let values = &self.column(leaf, index)[strip.clone()];
            mask.iter_mut().zip(values).for_each(|(mask, value)| *mask += value * 0.0);
        }
        mask
    }

    /// Adds a linear leaf to its rows' margins. A row that lacks a feature gets `constant` instead.
    #[inline(always)]
    pub(crate) fn add_leaf(
        &self,
        node: NodeId,
        linear: &LinearModel,
        constant: f64,
        partition: &RowPartition,
        margins: &mut [f64],
    ) {
        let leaf = self.leaf(node);
        let mut sums = vec![linear.intercept; leaf.rows];
        for term in &linear.terms {
            let index = leaf.features.partition_point(|&feature| feature < term.feature);
            let values = self.column(leaf, index);
            sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += term.at(value));
        }
        for (&row, sum) in partition.selected(node).iter().chain(partition.idle(node)).zip(sums) {
            margins[usize::from(row)] += if sum.is_nan() { constant } else { sum };
        }
    }
}

/// Gathers the leaves' features, and returns the [`LeafRanges`] of each over one block.
pub(crate) struct FindLeafRanges<'a> {
    pub specs: &'a [LinearLeafSpec],
    pub table: &'a Features<'a>,
    pub gradients: &'a Gradients,
    /// The block's first row in the shard.
    pub first_row: usize,
    pub partition: &'a RowPartition,
    pub leaf_features: &'a mut LeafFeatures,
}

impl Kernel for FindLeafRanges<'_> {
    type Output = Vec<LeafRanges>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<LeafRanges> {
        let Self { specs, table, gradients, first_row, partition, leaf_features } = self;
        leaf_features.gather(specs, table, partition, first_row);
        let mut by_leaf = Vec::with_capacity(specs.len());
        for spec in specs {
            let leaf = leaf_features.leaf(spec.node);
            let gradients = gradients.of_output(spec.output).starting_at(first_row);
            let mut found = LeafRanges::empty(spec.features.len());
            let strips = partition.selected(spec.node).chunks(STRIP_ROWS);
            for (first, rows) in (0..).step_by(STRIP_ROWS).zip(strips) {
                let nan_mask = leaf_features.nan_mask(leaf, first..first + rows.len());
                // Unlike `any`, this has no early exit, and so it vectorises.
                let has_unusable = nan_mask.iter().fold(false, |any, mask| any | mask.is_nan());
                for (&row, _) in rows.iter().zip(nan_mask).filter(|(_, mask)| !mask.is_nan()) {
                    let pair = gradients.at(row.into());
                    found.rows += 1;
                    found.sums += pair;
                    found.abs_gradient_sum += pair.gradient.abs();
                }
                for (index, range) in found.ranges.iter_mut().enumerate() {
                    let values = &leaf_features.column(leaf, index)[first..][..rows.len()];
                    widen_range::<V>(range, values, &nan_mask);
                    found.has_infinity |=
                        has_unusable && values.iter().any(|value| value.is_infinite());
                }
            }
            by_leaf.push(found);
        }
        by_leaf
    }
}

/// Widens `(min, max)` to cover the values that the mask does not turn into NaN.
#[inline(always)]
fn widen_range<V: Lanes>(range: &mut (f64, f64), values: &[f64], nan_mask: &[f64]) {
    let in_vectors = values.len() / V::WIDTH * V::WIDTH;
    let (mut min, mut max) = (V::from(range.0), V::from(range.1));
    for at in (0..in_vectors).step_by(V::WIDTH) {
        let value = V::load(&values[at..]) + V::load(&nan_mask[at..]);
        // A bound that is NaN clamps nothing.
        (min, max) = (min.clamp_max(value), max.clamp_min(value));
    }
    let (min, max) = (min.to_array(), max.to_array());
    for lane in 0..V::WIDTH {
        *range = (range.0.min(min[lane]), range.1.max(max[lane]));
    }
    for value in (in_vectors..values.len()).map(|at| values[at] + nan_mask[at]) {
        *range = (range.0.min(value), range.1.max(value));
    }
}

/// Sums the normal equations of the leaves that [`FindLeafRanges`] last saw, over one block.
/// [`LeafScaling`] defines the sums and their order.
pub(crate) struct SumMoments<'a> {
    pub specs: &'a [LinearLeafSpec],
    pub scalings: &'a [LeafScaling],
    pub targets: &'a Targets,
    pub gradients: &'a Gradients,
    pub margins: &'a Margins,
    pub partition: &'a RowPartition,
    pub leaf_features: &'a LeafFeatures,
}

impl Kernel for SumMoments<'_> {
    type Output = Vec<i64>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<i64> {
        let block = self.margins.rows();
        let mut moments = Vec::new();
        let mut lane_sums = Vec::new();
        let mut strip = Box::new(Strip {
            u: [[1.0; STRIP_ROWS]; MAX_LINEAR_FEATURES + 1],
            gradients: [0.0; STRIP_ROWS],
            hessians: [0.0; STRIP_ROWS],
        });
        for (spec, scaling) in self.specs.iter().zip(self.scalings) {
            let leaf = self.leaf_features.leaf(spec.node);
            let labels = &self.targets.labels_of(spec.output)[0][block.clone()];
            let margins = self.margins.of_output(spec.output);
            let gradients = self.gradients.of_output(spec.output).starting_at(block.start);
            let derivatives = |row: usize| {
                let (gradient, hessian) = gradients.at(row).to_real();
                match scaling.surrogate {
                    Some(surrogate) => surrogate.derivatives(labels[row], margins[row], hessian),
                    None => (gradient, hessian),
                }
            };
            lane_sums.clear();
            lane_sums.resize(scaling.moments(), V::from(0.0));
            let strips = self.partition.selected(spec.node).chunks(STRIP_ROWS);
            for (first, rows) in (0..).step_by(STRIP_ROWS).zip(strips) {
                strip.fill(self.leaf_features, leaf, first, rows, derivatives, scaling);
                strip.add_moments(&mut lane_sums, scaling.axes.len(), rows.len());
            }
            for sums in &lane_sums {
                moments.push(sums.to_array().iter().sum::<f64>() as i64);
            }
        }
        moments
    }
}

/// The inputs of the moments for a strip of rows. Unusable rows have zero derivatives.
struct Strip {
    /// The design matrix by column: a column of ones, and then each feature scaled to [-1, 1].
    u: [[f64; STRIP_ROWS]; MAX_LINEAR_FEATURES + 1],
    gradients: [f64; STRIP_ROWS],
    hessians: [f64; STRIP_ROWS],
}

impl Strip {
    /// Loads `rows`, which are the leaf's selected rows from position `first` on.
    #[inline(always)]
    fn fill(
        &mut self,
        leaf_features: &LeafFeatures,
        leaf: &LeafLayout,
        first: usize,
        rows: &[u16],
        derivatives: impl Fn(usize) -> (f64, f64),
        scaling: &LeafScaling,
    ) {
        let nan_mask = leaf_features.nan_mask(leaf, first..first + rows.len());
        for (at, &row) in rows.iter().enumerate() {
            let (gradient, hessian) =
                if nan_mask[at].is_nan() { (0.0, 0.0) } else { derivatives(row.into()) };
            self.gradients[at] = gradient * scaling.gradient_factor;
            self.hessians[at] = hessian * scaling.hessian_factor;
        }
        let padding = rows.len()..rows.len().next_multiple_of(MAX_WIDTH);
        self.gradients[padding.clone()].fill(0.0);
        self.hessians[padding].fill(0.0);
        let columns = self.u[1..].iter_mut().zip(&scaling.axes);
        for (index, (column, &(middle, factor))) in columns.enumerate() {
            let values = &leaf_features.column(leaf, index)[first..][..rows.len()];
            for ((u, value), mask) in column.iter_mut().zip(values).zip(&nan_mask) {
                *u = if mask.is_nan() { 0.0 } else { (value - middle) * factor };
            }
        }
    }

    /// Adds `hessian × u[i] × u[j]` for each `i` and each `j <= i`, and then each `gradient × u[j]`.
    #[inline(always)]
    fn add_moments<V: Lanes>(&self, sums: &mut [V], features: usize, rows: usize) {
        let u = &self.u[..=features];
        // The `min` changes nothing, but lets the compiler drop the bounds checks.
        for at in (0..rows.min(STRIP_ROWS - V::WIDTH + 1)).step_by(V::WIDTH) {
            let hessian = V::load(&self.hessians[at..]);
            let mut remaining = &mut *sums;
            for i in 0..=u.len() {
                let factor = match u.get(i) {
                    Some(u_i) => hessian * V::load(&u_i[at..]),
                    None => V::load(&self.gradients[at..]),
                };
                let (matrix_row, rest) = remaining.split_at_mut(u.len().min(i + 1));
                for (sum, u_j) in matrix_row.iter_mut().zip(u) {
                    *sum = *sum + (factor * V::load(&u_j[at..])).round_ties_even();
                }
                remaining = rest;
            }
        }
    }
}
