//! Early stopping of predictions, as in LightGBM: a row takes no more trees once its class is clear.

use boskage_runtime::{Result, ensure};

use super::bitset::BLOCK_ROWS;
use super::{ColumnBlock, FlatEnsemble, Output, PredictOptions};

#[derive(Clone, Copy, Debug)]
pub struct EarlyStop {
    /// A row stops when its best class leads the next by more than this.
    pub margin: f64,
    /// The number of rounds between two checks.
    pub freq: usize,
}

impl EarlyStop {
    pub fn check(self, options: PredictOptions<'_>) -> Result<()> {
        let Self { margin, freq } = self;
        ensure!(
            margin >= 0.0 && freq > 0,
            Parameter,
            "early stopping has the margin {margin:?} and the freq {freq}, but they must be at least 0 and 1"
        );
        ensure!(options.output != Output::Leaf, Parameter, "leaf indices take no early stopping");
        Ok(())
    }

    /// Adds trees to the `margins` of a block's first `rows`, each until it stops.
    pub(super) fn add_trees(
        self,
        options: PredictOptions<'_>,
        ensemble: &FlatEnsemble,
        (columns, rows): (ColumnBlock<'_>, usize),
        margins: &mut [[f64; BLOCK_ROWS]],
    ) {
        let between_checks = self.freq.saturating_mul(options.model.trees_per_round);
        let mut is_going = vec![true; rows];
        for first in (0..options.trees).step_by(between_checks) {
            let trees = first..first.saturating_add(between_checks).min(options.trees);
            ensemble.add(trees, columns, rows, |row, output, value| {
                margins[output][row] += if is_going[row] { value } else { 0.0 };
            });
            for (row, is_going) in is_going.iter_mut().enumerate() {
                *is_going = lead(margins, row) <= self.margin;
            }
            if !is_going.contains(&true) {
                break;
            }
        }
    }
}

/// How far a row's best class is ahead of the next. A single margin `m` stands for the pair `m` and `-m`.
fn lead(margins: &[[f64; BLOCK_ROWS]], row: usize) -> f64 {
    if let [only] = margins {
        return 2.0 * only[row].abs();
    }
    let (mut best, mut next) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
    for margin in margins.iter().map(|margins| margins[row]) {
        (best, next) = (best.max(margin), next.max(best.min(margin)));
    }
    best - next
}
