//! The sums that linear leaves are fitted to. [`boskage_train::backend::moments`] defines them.
//!
//! One kernel finds the range of each leaf's features. The host scales the features by those, and a
//! second kernel sums the normal equations, which the host then solves.

use boskage_math::from_order_key;
use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::backend::moments::{
    LeafRanges, LeafScaling, LinearLeafSpec, MAX_LINEAR_FEATURES, QuantileSurrogate,
};
use boskage_train::fixed_point::GradientPair;

use super::leaf_rows::{self, LeafRows, OutputRows};
use super::row_span::{BlockAllocator, RowSpan};
use crate::device_data::features::{self, FeatureValues};
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};

/// Enough to repay adding a block's sums to those of its leaf.
const ROWS_PER_BLOCK: usize = 8 * Grid::THREADS;

impl_repr! { QuantileSurrogate { quantile, alpha, min_error } }

shared_structs! {
    /// One feature of a leaf.
    struct LeafFeature {
        /// [`FindLeafRanges`] writes these two, as keys that sort as the values do.
        min_key: u64,
        max_key: u64,
        /// [`SumMoments`] reads these two: `u = (x - middle) × factor`.
        middle: f64,
        factor: f64,
        slot: u32,
    }

    struct LinearLeaf {
        span: RowSpan,
        data: OutputRows,
        features: Ptr<LeafFeature>,
        feature_count: u32,

        // `FindLeafRanges` writes these.
        has_infinity: u32,
        sums: GradientPair,
        abs_gradient_sum: i64,
        rows: i64,

        // `SumMoments` reads these, and adds to the `moments`.
        /// Its `min_error` is 0 if the leaf has none.
        surrogate: QuantileSurrogate,
        gradient_factor: f64,
        hessian_factor: f64,
        moments: Ptr<i64>,
    }

    struct FindLeafRanges { values: FeatureValues, leaves: Ptr<LinearLeaf>, count: u32 }

    struct SumMoments { values: FeatureValues, leaves: Ptr<LinearLeaf>, count: u32 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LinearLeafKernels;

impl Program for LinearLeafKernels {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        leaf_rows::write_header(source);
        declare_structs(source);
        source.constant("ROWS_PER_BLOCK", ROWS_PER_BLOCK);
        source.constant("MAX_LINEAR_FEATURES", MAX_LINEAR_FEATURES);
        // `hessian` holds the row's weight on entry.
        let signature = "void surrogate_derivatives(QuantileSurrogate surrogate, double label, \
                         double margin, double& gradient, double& hessian)";
        source.code(&device_function(signature, || {
            let surrogate =
                struct_symbols!("surrogate", QuantileSurrogate { quantile, alpha, min_error });
            let [label, margin, weight] = ["label", "margin", "hessian"].map(Symbol::read);
            let (gradient, hessian) = surrogate.derivatives(label, margin, weight);
            [("gradient =", gradient), ("hessian =", hessian)]
        }));
        source.code(include_str!("linear_leaves.cu"));
    }
}

/// The leaves of the last call to [`ranges`](Self::ranges).
pub(super) struct LinearLeaves {
    leaves: Vec<LinearLeaf>,
    /// Those of all the leaves in turn.
    features: Vec<LeafFeature>,
    grid: Grid,
    device_leaves: Buffer<LinearLeaf>,
    device_features: Buffer<LeafFeature>,
    moments: Buffer<i64>,
}

impl LinearLeaves {
    pub(super) fn new(stream: &Stream) -> Self {
        let gpu = stream.gpu();
        Self {
            leaves: Vec::new(),
            features: Vec::new(),
            grid: Grid::of_blocks(0),
            device_leaves: Buffer::empty(gpu),
            device_features: Buffer::empty(gpu),
            moments: Buffer::empty(gpu),
        }
    }

    /// `values` must hold the `chosen` features, which include those of the leaves.
    pub(super) fn ranges(
        &mut self,
        stream: &Stream,
        rows: LeafRows<'_>,
        values: FeatureValues,
        chosen: &[usize],
        specs: &[LinearLeafSpec],
    ) -> Result<Vec<LeafRanges>> {
        let unmeasured = |&feature: &usize| {
            let slot = features::slot_of(chosen, feature);
            LeafFeature { min_key: u64::MAX, max_key: 0, middle: 0.0, factor: 0.0, slot }
        };
        self.features = specs.iter().flat_map(|spec| &spec.features).map(unmeasured).collect();
        let mut next_features = self.device_features.refill(stream, &self.features)?;
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        let describe = |spec: &LinearLeafSpec| LinearLeaf {
            span: blocks.span(rows.selected(spec.node)),
            data: rows.of_output(spec.output),
            features: next_features.take(spec.features.len()),
            feature_count: spec.features.len() as u32,
            has_infinity: 0,
            sums: GradientPair::default(),
            abs_gradient_sum: 0,
            rows: 0,
            surrogate: QuantileSurrogate { quantile: 0.0, alpha: 0.0, min_error: 0.0 },
            gradient_factor: 0.0,
            hessian_factor: 0.0,
            moments: Ptr::NULL,
        };
        self.leaves = specs.iter().map(describe).collect();
        self.grid = blocks.grid();

        let leaves = self.device_leaves.refill(stream, &self.leaves)?;
        stream.launch(
            LinearLeafKernels,
            self.grid,
            FindLeafRanges { values, leaves, count: specs.len() as u32 },
        )?;
        stream.read_into(leaves, &mut self.leaves)?;
        stream.read_into(self.device_features.ptr(), &mut self.features)?;

        let mut features = self.features.iter();
        let ranges_of = |leaf: &LinearLeaf| {
            let mut ranges = LeafRanges::empty(leaf.feature_count as usize).ranges;
            for (range, feature) in ranges.iter_mut().zip(&mut features) {
                if leaf.rows > 0 {
                    *range = (from_order_key(feature.min_key), from_order_key(feature.max_key));
                }
            }
            LeafRanges {
                rows: leaf.rows as u64,
                sums: leaf.sums,
                abs_gradient_sum: leaf.abs_gradient_sum,
                ranges,
                has_infinity: leaf.has_infinity != 0,
            }
        };
        Ok(self.leaves.iter().map(ranges_of).collect())
    }

    /// Returns the moments of each leaf in turn.
    pub(super) fn sum_moments(
        &mut self,
        stream: &Stream,
        values: FeatureValues,
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>> {
        let mut moments = vec![0; scalings.iter().map(LeafScaling::moments).sum()];
        let mut next_moments = self.moments.refill(stream, &moments)?;
        for (leaf, scaling) in self.leaves.iter_mut().zip(scalings) {
            leaf.gradient_factor = scaling.gradient_factor;
            leaf.hessian_factor = scaling.hessian_factor;
            leaf.surrogate = scaling.surrogate.unwrap_or(leaf.surrogate);
            leaf.moments = next_moments.take(scaling.moments());
        }
        let axes = scalings.iter().flat_map(|scaling| &scaling.axes);
        for (feature, &(middle, factor)) in self.features.iter_mut().zip(axes) {
            (feature.middle, feature.factor) = (middle, factor);
        }
        stream.write(self.device_features.ptr(), &self.features)?;
        let leaves = self.device_leaves.refill(stream, &self.leaves)?;
        stream.launch(
            LinearLeafKernels,
            self.grid,
            SumMoments { values, leaves, count: scalings.len() as u32 },
        )?;
        stream.read_into(self.moments.ptr(), &mut moments)?;
        Ok(moments)
    }
}
