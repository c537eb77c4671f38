//! A problem cut by rows, for several back ends in one process.

use std::ops::Range;
use std::sync::Arc;

use boskage_collective::{Collective, RowNumbers, ShardContext};
use boskage_runtime::ThreadPool;

use super::trials::EvalSet;
use super::{Problem, ScoredTable};

/// The rows that the member of this `rank` gets, when `size` share them evenly.
pub(crate) fn share_of(rows: usize, rank: usize, size: usize) -> Range<usize> {
    rows * rank / size..rows * (rank + 1) / size
}

impl<'a> Problem<'a> {
    /// One member's [share](share_of) of every table. It serves a back end, not a fit of its own.
    pub(crate) fn part(&self, collective: Arc<dyn Collective>) -> Self {
        let (rank, size) = (collective.rank(), collective.size());
        let share = |rows: &ScoredTable<'_>| share_of(rows.features.rows(), rank, size);
        let table = |whole: &ScoredTable<'a>| {
            let (rows, outputs) = (share(whole), self.outputs());
            let offsets = whole.offsets.as_ref();
            let offsets = offsets.map(|all| all[rows.start * outputs..rows.end * outputs].to_vec());
            ScoredTable { features: whole.features.window(rows), offsets: offsets.map(Arc::new) }
        };
        let eval_set = |whole: &EvalSet| EvalSet {
            name: whole.name.clone(),
            evaluator: whole.evaluator.window(share(&self.tables[whole.table])),
            ..*whole
        };
        let rows = share(self.training());
        let row_numbers = RowNumbers::new(std::iter::once(rows.start as u64..rows.end as u64));
        Self {
            settings: self.settings.clone(),
            task: self.task.clone(),
            intercepts: self.intercepts.clone(),
            binning: Arc::new(self.binning.vacant()),
            rules: self.rules.clone(),
            tables: self.tables.iter().map(table).collect(),
            targets: self.targets.window(rows),
            eval_sets: self.eval_sets.iter().map(eval_set).collect(),
            context: ShardContext { collective, row_numbers },
            thread_pool: Arc::new(ThreadPool::new(self.thread_pool.count() / size)),
            monotone_constraints: self.monotone_constraints.clone(),
            sloped: self.sloped.clone(),
            offset_features: self.offset_features.clone(),
            target_names: self.target_names.clone(),
            warnings: Vec::new(),
            quantizer: self.quantizer.clone(),
            sparse_training: self.sparse_training,
            custom_loss: None,
            custom_metrics: Vec::new(),
            metrics: Vec::new(),
        }
    }
}
