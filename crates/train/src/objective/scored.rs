//! What the user's own losses and metrics are given. Their arrays are row-major, where the trainer's
//! are output-major.

use std::fmt;

use boskage_data::DeviceLayout;
use boskage_runtime::{Result, ThreadPool};

/// Rows with their scores, as a custom loss or metric is given them.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Scored<'s> {
    pub(crate) labels: &'s [f64],
    pub(crate) scores: &'s [f64],
    pub(crate) weights: Option<&'s [f64]>,
    pub(crate) outputs: usize,
    pub(crate) thread_pool: &'s ThreadPool,
}

impl<'s> Scored<'s> {
    /// The labels, row-major. A class is given as its index, and a survival time as its two bounds.
    pub fn labels(&self) -> &'s [f64] {
        self.labels
    }

    /// The scores, row-major: margins for a loss, and predictions for a metric.
    pub fn scores(&self) -> &'s [f64] {
        self.scores
    }

    /// For a metric, the rows' weights, unless all are 1. A loss gets none, because the trainer applies
    /// them.
    pub fn weights(&self) -> Option<&'s [f64]> {
        self.weights
    }

    /// The number of scores that each row has.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.scores.len() / self.outputs
    }

    /// For bindings: copies each source to its destination of the same length, on the fit's threads.
    #[doc(hidden)]
    pub fn copy_in_parallel(&self, copies: [(&[f64], &mut [f64]); 2]) -> Result<()> {
        const VALUES_PER_TASK: usize = 1 << 15;
        let chunks = copies.into_iter().flat_map(|(source, destination)| {
            assert_eq!(source.len(), destination.len());
            source.chunks(VALUES_PER_TASK).zip(destination.chunks_mut(VALUES_PER_TASK))
        });
        self.thread_pool
            .map(chunks, |(source, destination)| destination.copy_from_slice(source))
            .map(drop)
    }
}

impl fmt::Debug for Scored<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scored")
            .field("rows", &self.rows())
            .field("outputs", &self.outputs)
            .finish_non_exhaustive()
    }
}

/// The same on a GPU, as matrices of `f64` with a row for each row. They are ready to be read, and only for
/// as long as the call lasts.
#[derive(Clone, Copy, Debug)]
pub struct GpuScored {
    pub labels: DeviceLayout,
    pub scores: DeviceLayout,
    pub weights: Option<DeviceLayout>,
}

/// Copies the `chosen` rows out of column-major `columns`, each of which has `rows` values.
pub(crate) fn to_row_major(
    columns: &[f64],
    rows: usize,
    chosen: impl Iterator<Item = usize>,
) -> Vec<f64> {
    let width = columns.len() / rows.max(1);
    let mut values = Vec::with_capacity(chosen.size_hint().1.unwrap_or(0) * width);
    chosen.for_each(|row| values.extend((0..width).map(|column| columns[column * rows + row])));
    values
}
