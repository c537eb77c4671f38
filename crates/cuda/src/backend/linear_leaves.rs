//! The extents and moments of linear leaves' rows.

use boskage_math::from_order_key;
use boskage_runtime::Result;
use boskage_train::backend::moments::{self, LeafRanges, LeafScaling};
use boskage_train::fixed_point::GradientPair;

use super::gradients::{Gradients, Rounded};
use super::row_partition::{Blocks, RowPartition, Span};
use crate::driver::{Buffer, Grid, Stream};
use crate::forest::Margins;
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};
use crate::resident::Values;

/// Enough to repay adding a block's sums to its patch's.
pub(crate) const ROWS_PER_BLOCK: usize = 8 * Grid::THREADS;

shared_structs! {
    /// One feature of a patch. Its least and greatest value are keys that sort as they do.
    struct Axis { least: u64, most: u64, middle: f64, factor: f64, slot: u32 }

    /// `min_error` is 0 if there is none.
    struct QuantileSurrogate { quantile: f64, alpha: f64, min_error: f64 }

    struct LinearLeafSpec {
        span: Span,
        rounded: Rounded,
        labels: Ptr<f64>,
        margins: Ptr<f64>,
        surrogate: QuantileSurrogate,
        axes: Ptr<Axis>,
        moments: Ptr<i64>,
        gradient_factor: f64,
        hessian_factor: f64,
        sums: GradientPair,
        abs_gradient_sum: i64,
        rows: i64,
        features: u32,
        has_infinity: u32,
    }

    struct FindLeafRanges { values: Values, linear_leaves: Ptr<LinearLeafSpec>, count: u32 }

    struct SumMoments { values: Values, linear_leaves: Ptr<LinearLeafSpec>, count: u32 }
}

/// Those of the last survey.
pub(crate) struct LinearLeaves {
    linear_leaves: Vec<LinearLeafSpec>,
    axes: Vec<Axis>,
    blocks: usize,
    device_leaves: Buffer<LinearLeafSpec>,
    device_axes: Buffer<Axis>,
    moments: Buffer<i64>,
}

impl LinearLeaves {
    pub(crate) fn new(stream: &Stream) -> Self {
        let gpu = stream.gpu();
        Self {
            linear_leaves: Vec::new(),
            axes: Vec::new(),
            blocks: 0,
            device_leaves: Buffer::empty(gpu),
            device_axes: Buffer::empty(gpu),
            moments: Buffer::empty(gpu),
        }
    }

    /// `values` has the `resident` features.
    pub(crate) fn leaf_ranges(
        &mut self,
        stream: &Stream,
        (row_partition, gradients, margins): (&RowPartition, &Gradients, Margins),
        (resident, values): (&[usize], Values),
        wanted: &[moments::LinearLeafSpec],
    ) -> Result<Vec<LeafRanges>> {
        let axis = |feature: &usize| {
            let slot = resident.partition_point(|other| other < feature) as u32;
            Axis { least: u64::MAX, most: 0, middle: 0.0, factor: 0.0, slot }
        };
        self.axes = wanted.iter().flat_map(|spec| &spec.features).map(axis).collect();
        let axes = self.device_axes.refill(stream, &self.axes)?;
        let (mut next_axes, mut blocks) = (axes, Blocks::default());
        let spec =
            |moments::LinearLeafSpec { node, output, features }: &moments::LinearLeafSpec| {
                let (_, rows, count) = row_partition.selected(*node);
                LinearLeafSpec {
                    span: blocks.span(rows, count, ROWS_PER_BLOCK),
                    rounded: gradients.rounded(*output),
                    labels: gradients.targets.of(*output).first,
                    margins: margins.of_output(*output),
                    surrogate: QuantileSurrogate { quantile: 0.0, alpha: 0.0, min_error: 0.0 },
                    axes: next_axes.take(features.len()),
                    moments: Ptr::NULL,
                    gradient_factor: 0.0,
                    hessian_factor: 0.0,
                    sums: GradientPair::default(),
                    abs_gradient_sum: 0,
                    rows: 0,
                    features: features.len() as u32,
                    has_infinity: 0,
                }
            };
        self.linear_leaves = wanted.iter().map(spec).collect();
        self.blocks = blocks.0;
        let (linear_leaves, count) =
            (self.device_leaves.refill(stream, &self.linear_leaves)?, wanted.len() as u32);
        stream.launch(
            Program::Leaves,
            Grid::of_blocks(self.blocks),
            FindLeafRanges { values, linear_leaves, count },
        )?;
        stream.read_into(linear_leaves, &mut self.linear_leaves)?;
        stream.read_into(axes, &mut self.axes)?;

        let mut ranges =
            self.axes.iter().map(|axis| (from_order_key(axis.least), from_order_key(axis.most)));
        let leaf_ranges = |&LinearLeafSpec {
                               rows,
                               sums,
                               abs_gradient_sum,
                               features,
                               has_infinity,
                               ..
                           }: &LinearLeafSpec| {
            let ranges = ranges.by_ref().take(features as usize).collect();
            let ranges =
                if rows > 0 { ranges } else { LeafRanges::empty(features as usize).ranges };
            LeafRanges {
                rows: rows as u64,
                sums,
                abs_gradient_sum,
                ranges,
                has_infinity: has_infinity != 0,
            }
        };
        Ok(self.linear_leaves.iter().map(leaf_ranges).collect())
    }

    pub(crate) fn sum_moments(
        &mut self,
        stream: &Stream,
        values: Values,
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>> {
        let mut sums = vec![0; scalings.iter().map(LeafScaling::moments).sum()];
        let moments = self.moments.refill(stream, &sums)?;
        let mut next_moments = moments;
        for (spec, scaling) in self.linear_leaves.iter_mut().zip(scalings) {
            (spec.gradient_factor, spec.hessian_factor) =
                (scaling.gradient_factor, scaling.hessian_factor);
            if let Some(moments::QuantileSurrogate { quantile, alpha, min_error }) =
                scaling.surrogate
            {
                spec.surrogate = QuantileSurrogate { quantile, alpha, min_error };
            }
            spec.moments = next_moments.take(scaling.moments());
        }
        for (axis, &mapping) in
            self.axes.iter_mut().zip(scalings.iter().flat_map(|scaling| &scaling.axes))
        {
            (axis.middle, axis.factor) = mapping;
        }
        stream.write(self.device_axes.ptr(), &self.axes)?;
        let (linear_leaves, count) =
            (self.device_leaves.refill(stream, &self.linear_leaves)?, scalings.len() as u32);
        stream.launch(
            Program::Leaves,
            Grid::of_blocks(self.blocks),
            SumMoments { values, linear_leaves, count },
        )?;
        stream.read_into(moments, &mut sums).map(|()| sums)
    }
}
