//! Custom metrics whose arrays are on the GPU. As on the host, they get only the rows that have weight.

use boskage_runtime::Result;
use boskage_train::objective::GpuScored;
use boskage_train::{CustomMetric, Targets};

use super::ScoredSet;
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;
use crate::train::precomputed::custom::row_major;

shared_structs! {
    /// Copies some `rows` of a row-major matrix, which make so many `cells`.
    struct KeepRows { from: Ptr<f64>, to: Ptr<f64>, rows: Ptr<u32>, columns: u64, cells: u64 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CustomMetricKernel;

impl Program for CustomMetricKernel {
    fn write_source(self, source: &mut Source) {
        declare_structs(source);
        source.code(include_str!("custom.cu"));
    }
}

/// The arrays that the metrics are lent.
pub(super) struct CustomInputs {
    labels: Buffer<f64>,
    label_count: usize,
    /// How many predictions each row has.
    width: usize,
    /// Empty if all are 1.
    weights: Buffer<f64>,
    /// Empty unless some rows are left out.
    predictions: Buffer<f64>,
}

impl CustomInputs {
    pub(super) fn new(stream: &Stream, targets: &Targets, width: usize) -> Result<Self> {
        let (labels, weights) = targets.for_custom_metrics();
        Ok(Self {
            labels: Buffer::from_slice(stream, &labels)?,
            label_count: labels.len(),
            width,
            weights: Buffer::from_slice(stream, &weights.unwrap_or_default())?,
            predictions: Buffer::empty(stream.gpu()),
        })
    }

    /// The value of each of the `metrics` that takes arrays on a GPU.
    pub(super) fn measure(
        &mut self,
        stream: &Stream,
        set: ScoredSet,
        metrics: &[CustomMetric<'_>],
    ) -> Result<Vec<Option<f64>>> {
        let (gpu, rows, outputs) = (stream.gpu(), set.row_count, self.width);
        let mut predictions = set.predictions;
        if !set.rows.is_null() {
            let (to, cells) = (self.predictions.reserve(rows * outputs)?, (rows * outputs) as u64);
            let keep =
                KeepRows { from: predictions, to, rows: set.rows, columns: outputs as u64, cells };
            stream.launch(CustomMetricKernel, Grid::of_threads(rows * outputs), keep)?;
            predictions = to;
        }
        let weights = Some(self.weights.ptr()).filter(|weights| !weights.is_null());
        let scored = GpuScored {
            labels: row_major(gpu, self.labels.ptr(), rows, self.label_count / rows.max(1)),
            scores: row_major(gpu, predictions, rows, outputs),
            weights: weights.map(|weights| row_major(gpu, weights, rows, 1)),
        };
        stream.synchronize()?;
        let value = |metric: &CustomMetric<'_>| {
            metric.measure_on_gpu.as_ref().map(|measure| measure(scored))
        };
        metrics.iter().map(|metric| value(metric).transpose()).collect()
    }
}
