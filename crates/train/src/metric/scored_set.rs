//! The input of the metrics that are computed on the host.

use crate::objective::{Targets, Task};
use crate::sort::Shard;

/// One shard of an evaluation set, with the model's margins for it.
#[derive(Clone, Copy)]
pub(super) struct ScoredSet<'a> {
    pub task: &'a Task,
    pub targets: &'a Targets,
    /// Output-major.
    pub margins: &'a [f64],
    pub shard: Shard<'a>,
}

impl<'a> ScoredSet<'a> {
    pub(super) fn labels_of(self, output: usize) -> &'a [f64] {
        self.targets.labels_of(output)[0]
    }

    pub(super) fn margins_of(self, output: usize) -> &'a [f64] {
        &self.margins[output * self.targets.rows..][..self.targets.rows]
    }
}
