//! The raw values of linear leaves' rows in one block.
//!
//! Fetching them costs more than all the arithmetic, so that is done once, for three passes.

use std::ops::Range;

use boskage_data::Features;
use boskage_math::{Kernel, Lanes, MAX_WIDTH};
use boskage_model::LinearModel;
use boskage_train::Targets;
use boskage_train::backend::NodeId;
use boskage_train::backend::moments::{
    LeafRanges, LeafScaling, LinearLeafSpec, MAX_LINEAR_FEATURES,
};

use crate::Block;
use crate::gradients::Gradients;
use crate::row_partition::RowPartition;

/// Rows whose terms all stay in the nearest cache.
const STRIP: usize = 128;

#[derive(Default)]
pub(crate) struct LinearLeaves {
    /// Patch after patch, and in each feature after feature: its selected rows, then its idle ones.
    values: Vec<f64>,
    /// By rising node.
    places: Vec<Place>,
}

struct Place {
    node: NodeId,
    features: Vec<usize>,
    start: usize,
    rows: usize,
}

impl LinearLeaves {
    fn fetch(
        &mut self,
        linear_leaves: &[LinearLeafSpec],
        features: &Features<'_>,
        row_partition: &RowPartition,
        first_row: usize,
    ) {
        let (mut rows, mut end) = (Vec::new(), 0);
        self.places.clear();
        for &LinearLeafSpec { node, features: ref wanted, .. } in linear_leaves {
            rows.clear();
            rows.extend(
                row_partition
                    .selected(node)
                    .iter()
                    .chain(row_partition.idle(node))
                    .map(|&row| first_row + usize::from(row)),
            );
            let start = end;
            end += wanted.len() * rows.len();
            self.values.resize(self.values.len().max(end), 0.0);
            for (first, strip) in (start..).step_by(STRIP).zip(rows.chunks(STRIP)) {
                for (at, &feature) in wanted.iter().enumerate() {
                    features.gather(
                        feature,
                        strip,
                        &mut self.values[first + at * rows.len()..][..strip.len()],
                    );
                }
            }
            self.places.push(Place { node, features: wanted.clone(), start, rows: rows.len() });
        }
        self.places.sort_by_key(|place| place.node);
    }

    fn place(&self, node: NodeId) -> &Place {
        &self.places[self.places.partition_point(|place| place.node < node)]
    }

    #[inline(always)]
    fn column(&self, place: &Place, at: usize) -> &[f64] {
        &self.values[place.start + at * place.rows..][..place.rows]
    }

    /// For some of a patch's rows, 0 where all its features are finite and NaN elsewhere.
    #[inline(always)]
    fn flaws(&self, place: &Place, rows: Range<usize>) -> [f64; STRIP] {
        let mut flaws = [0.0; STRIP];
        for at in 0..place.features.len() {
            flaws
                .iter_mut()
                .zip(&self.column(place, at)[rows.clone()])
                .for_each(|(flaw, value)| *flaw += value * 0.0);
        }
        flaws
    }

    /// Adds a leaf of the last patches to the margins of its rows.
    #[inline(always)]
    pub(crate) fn add(
        &self,
        node: NodeId,
        (linear, constant): (&LinearModel, f64),
        row_partition: &RowPartition,
        margins: &mut [f64],
    ) {
        let place = self.place(node);
        let mut sums = vec![linear.intercept; place.rows];
        for term in &linear.terms {
            let column = self
                .column(place, place.features.partition_point(|&feature| feature < term.feature));
            sums.iter_mut().zip(column).for_each(|(sum, &value)| *sum += term.at(value));
        }
        for (&row, sum) in
            row_partition.selected(node).iter().chain(row_partition.idle(node)).zip(sums)
        {
            margins[usize::from(row)] += if sum.is_nan() { constant } else { sum };
        }
    }
}

pub(crate) struct FindLeafRanges<'a> {
    pub block: &'a mut Block,
    pub gradients: &'a Gradients,
    pub features: &'a Features<'a>,
    pub linear_leaves: &'a [LinearLeafSpec],
}

impl Kernel for FindLeafRanges<'_> {
    type Output = Vec<LeafRanges>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<LeafRanges> {
        let Block { scores, row_partition, linear_leaves: fetched, .. } = self.block;
        fetched.fetch(self.linear_leaves, self.features, row_partition, scores.rows().start);
        let mut ranges_by_leaf = Vec::with_capacity(self.linear_leaves.len());
        for spec in self.linear_leaves {
            let (place, rounded) = (
                fetched.place(spec.node),
                self.gradients.of(spec.output).from(scores.rows().start),
            );
            let mut leaf_ranges = LeafRanges::empty(spec.features.len());
            for (first, rows) in
                (0..).step_by(STRIP).zip(row_partition.selected(spec.node).chunks(STRIP))
            {
                let flaws = fetched.flaws(place, first..first + rows.len());
                let has_flaws = flaws.iter().fold(false, |any, flaw| any | flaw.is_nan());
                for (&row, _) in rows.iter().zip(flaws).filter(|(_, flaw)| !flaw.is_nan()) {
                    let sums = rounded.at(row.into());
                    (leaf_ranges.rows, leaf_ranges.sums) =
                        (leaf_ranges.rows + 1, leaf_ranges.sums + sums);
                    leaf_ranges.abs_gradient_sum += sums.gradient.abs();
                }
                for (at, range) in leaf_ranges.ranges.iter_mut().enumerate() {
                    let values = &fetched.column(place, at)[first..][..rows.len()];
                    widen::<V>(range, values, &flaws);
                    leaf_ranges.has_infinity |=
                        has_flaws && values.iter().any(|value| value.is_infinite());
                }
            }
            ranges_by_leaf.push(leaf_ranges);
        }
        ranges_by_leaf
    }
}

/// Takes in the `values` that have no flaw.
#[inline(always)]
fn widen<V: Lanes>(range: &mut (f64, f64), values: &[f64], flaws: &[f64]) {
    let (mut least, mut most, whole) =
        (V::from(range.0), V::from(range.1), values.len() / V::WIDTH * V::WIDTH);
    for at in (0..whole).step_by(V::WIDTH) {
        let value = V::load(&values[at..]) + V::load(&flaws[at..]);
        (least, most) = (least.clamp_max(value), most.clamp_min(value));
    }
    let (least, most) = (least.to_array(), most.to_array());
    for lane in 0..V::WIDTH {
        *range = (range.0.min(least[lane]), range.1.max(most[lane]));
    }
    for value in (whole..values.len()).map(|at| values[at] + flaws[at]) {
        *range = (range.0.min(value), range.1.max(value));
    }
}

/// For the patches that were last surveyed.
pub(crate) struct SumMoments<'a> {
    pub block: &'a Block,
    pub gradients: &'a Gradients,
    pub targets: &'a Targets,
    pub linear_leaves: &'a [LinearLeafSpec],
    pub scalings: &'a [LeafScaling],
}

impl Kernel for SumMoments<'_> {
    type Output = Vec<i64>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<i64> {
        let Block { scores, row_partition, linear_leaves: fetched, .. } = self.block;
        let (mut moments, mut sums) = (Vec::new(), Vec::new());
        let mut strip = Box::new(Strip {
            axes: [[1.0; STRIP]; MAX_LINEAR_FEATURES + 1],
            derivatives: [[0.0; STRIP]; 2],
        });
        for (spec, scaling) in self.linear_leaves.iter().zip(self.scalings) {
            let (labels, margins) = (
                &self.targets.labels_of(spec.output)[0][scores.rows()],
                scores.margins(spec.output),
            );
            let rounded = self.gradients.of(spec.output).from(scores.rows().start);
            let derivatives = |row: usize| {
                let own = rounded.at(row).to_real();
                scaling.surrogate.map_or(own, |surrogate| {
                    surrogate.derivatives(labels[row], margins[row], own.1)
                })
            };
            sums.clear();
            sums.resize(scaling.moments(), V::from(0.0));
            for (first, rows) in
                (0..).step_by(STRIP).zip(row_partition.selected(spec.node).chunks(STRIP))
            {
                strip.fill(fetched, (fetched.place(spec.node), first), rows, derivatives, scaling);
                strip.add_to(&mut sums, scaling.axes.len(), rows.len());
            }
            for sum in &sums {
                moments.push(sum.to_array().iter().sum::<f64>() as i64);
            }
        }
        moments
    }
}

struct Strip {
    /// `u`, of which the first is 1.
    axes: [[f64; STRIP]; MAX_LINEAR_FEATURES + 1],
    /// The gradients and the hessians, which are 0 for a row that takes no part.
    derivatives: [[f64; STRIP]; 2],
}

impl Strip {
    #[inline(always)]
    fn fill(
        &mut self,
        fetched: &LinearLeaves,
        (place, first): (&Place, usize),
        rows: &[u16],
        derivatives: impl Fn(usize) -> (f64, f64),
        scaling: &LeafScaling,
    ) {
        let flaws = fetched.flaws(place, first..first + rows.len());
        let [gradients, hessians] = &mut self.derivatives;
        for (at, &row) in rows.iter().enumerate() {
            let (gradient, hessian) =
                if flaws[at].is_nan() { (0.0, 0.0) } else { derivatives(row.into()) };
            (gradients[at], hessians[at]) =
                (gradient * scaling.gradient_factor, hessian * scaling.hessian_factor);
        }
        let padding = rows.len()..rows.len().next_multiple_of(MAX_WIDTH);
        gradients[padding.clone()].fill(0.0);
        hessians[padding].fill(0.0);
        for (at, (axis, &(middle, factor))) in
            self.axes[1..].iter_mut().zip(&scaling.axes).enumerate()
        {
            let values = &fetched.column(place, at)[first..][..rows.len()];
            for ((u, value), flaw) in axis.iter_mut().zip(values).zip(&flaws) {
                *u = if flaw.is_nan() { 0.0 } else { (value - middle) * factor };
            }
        }
    }

    #[inline(always)]
    fn add_to<V: Lanes>(&self, sums: &mut [V], features: usize, rows: usize) {
        let axes = &self.axes[..=features];
        for at in (0..rows.min(STRIP - V::WIDTH + 1)).step_by(V::WIDTH) {
            let (mut sums, hessian) = (&mut *sums, V::load(&self.derivatives[1][at..]));
            for i in 0..=axes.len() {
                let left = match axes.get(i) {
                    Some(axis) => hessian * V::load(&axis[at..]),
                    None => V::load(&self.derivatives[0][at..]),
                };
                let (row, later) = sums.split_at_mut(axes.len().min(i + 1));
                for (sum, axis) in row.iter_mut().zip(axes) {
                    *sum = *sum + (left * V::load(&axis[at..])).round_ties_even();
                }
                sums = later;
            }
        }
    }
}
