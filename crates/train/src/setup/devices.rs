//! Divides a problem's rows among several devices in one process.

use std::sync::Arc;

use boskage_collective::{Collective, RowNumbers, ShardContext};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::{Context, EvalSet, EvalSets, Problem, ScoredTable, TrainingData};
use crate::backend::{Backend, MultiDeviceBackend, device_rows};

impl<'a> Problem<'a> {
    /// One back end made of `devices` others. `backend_for` builds each of those from its rank and its
    /// share of the problem.
    pub fn on_several_devices(
        &self,
        devices: usize,
        backend_for: impl Fn(usize, Arc<Self>) -> Result<Box<dyn Backend + 'a>> + Sync,
    ) -> Result<MultiDeviceBackend<'a>> {
        ensure!(
            self.context.collective().size() == 1,
            Parameter,
            "a worker of a cluster uses one device; start a worker for each GPU"
        );
        MultiDeviceBackend::new(devices, self.data.targets.rows, self.outputs(), |collective| {
            backend_for(collective.rank(), Arc::new(self.share(collective)))
        })
    }

    /// One device's [share](device_rows) of every table. It has what a back end needs, but no metrics.
    fn share(&self, collective: Arc<dyn Collective>) -> Self {
        let (rank, devices, outputs) = (collective.rank(), collective.size(), self.outputs());
        let rows_of = |table: &ScoredTable<'_>| device_rows(table.features.rows(), rank, devices);
        let share_of_table = |table: &ScoredTable<'a>| {
            let rows = rows_of(table);
            let cells = rows.start * outputs..rows.end * outputs;
            let offsets = table.offsets.as_ref().map(|offsets| Arc::new(offsets[cells].to_vec()));
            ScoredTable { features: table.features.window(rows), offsets }
        };
        let share_of_set = |set: &EvalSet| EvalSet {
            name: set.name.clone(),
            evaluator: set.evaluator.window(rows_of(&self.data.tables[set.table])),
            ..*set
        };

        let rows = rows_of(self.data.training());
        let row_numbers = RowNumbers::new(std::iter::once(rows.start as u64..rows.end as u64));
        let threads = self.context.thread_pool.count() / devices;
        Self {
            settings: Arc::clone(&self.settings),
            data: TrainingData {
                binning: Arc::new(self.data.binning.without_bin_matrix()),
                tables: self.data.tables.iter().map(share_of_table).collect(),
                targets: self.data.targets.window(rows),
                offset_features: self.data.offset_features.clone(),
                target_names: self.data.target_names.clone(),
                sparse_training: self.data.sparse_training,
            },
            objective: self.objective.clone(),
            trees: self.trees.clone(),
            evaluation: EvalSets {
                sets: self.evaluation.sets.iter().map(share_of_set).collect(),
                ..EvalSets::default()
            },
            context: Context {
                shard: ShardContext { collective, row_numbers },
                thread_pool: Arc::new(ThreadPool::new(threads)),
            },
            warnings: Vec::new(),
        }
    }
}
