//! Divides a problem's rows among several devices in one process.

use std::ops::Range;
use std::sync::Arc;

use boskage_collective::{Collective, RowNumbers, ShardContext};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::{Context, EvalSet, EvalSets, PreparedObjective, Problem, ScoredTable, TrainingData};
use crate::backend::{Backend, MultiDeviceBackend};
use crate::dataset::Queries;
use crate::objective::{Targets, TaskKind};

/// How one table's rows are divided.
struct Division {
    /// The first row of each device, and then the end of the table.
    cuts: Vec<usize>,
    /// The table's queries, if each lies on one device.
    whole_queries: Option<Arc<Queries>>,
}

impl Division {
    /// Cuts between queries, unless that makes the shares too uneven.
    fn new(rows: usize, queries: Option<&Arc<Queries>>, devices: usize) -> Self {
        let even_cuts = Vec::from_iter((0..=devices).map(|rank| rows * rank / devices));
        let max_distance = rows / devices / 4;
        let cuts_between = |queries: &Arc<Queries>| {
            let boundaries = queries.boundaries();
            let nearest = |&cut: &usize| {
                let boundary = boundaries.iter().min_by_key(|boundary| boundary.abs_diff(cut));
                boundary.copied().filter(|boundary| boundary.abs_diff(cut) <= max_distance)
            };
            even_cuts.iter().map(nearest).collect::<Option<_>>()
        };
        match queries.and_then(cuts_between) {
            Some(cuts) => Self { cuts, whole_queries: queries.cloned() },
            None => Self { cuts: even_cuts, whole_queries: None },
        }
    }

    fn rows(&self, rank: usize) -> Range<usize> {
        self.cuts[rank]..self.cuts[rank + 1]
    }

    fn targets(&self, all: &Targets, rank: usize) -> Targets {
        let queries = self.whole_queries.as_ref().map(|queries| queries.window(self.rows(rank)));
        all.window(self.rows(rank), queries.map(Arc::new))
    }
}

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
        let divide = |(index, table): (usize, &ScoredTable<'_>)| {
            let set = self.evaluation.sets.iter().find(|set| set.table == index);
            let targets = set.map_or(&self.data.targets, |set| &set.evaluator.targets);
            Division::new(table.features.rows(), targets.queries.as_ref(), devices)
        };
        let divisions = Vec::from_iter(self.data.tables.iter().enumerate().map(divide));
        // Cox's loss, the user's own and position biases need all the rows at once.
        let devices_rank = self.objective.task.kind() == TaskKind::Ranking
            && divisions[0].whole_queries.is_some()
            && self.data.positions.is_none();
        let host_loss = if devices_rank { None } else { self.precomputed_loss()? };
        let derivatives_are_given = host_loss.is_some();
        MultiDeviceBackend::new(
            divisions[0].cuts.clone(),
            self.outputs(),
            host_loss,
            |collective| {
                let rank = collective.rank();
                backend_for(
                    rank,
                    Arc::new(self.share(&divisions, derivatives_are_given, collective)),
                )
            },
        )
    }

    /// One device's share of every table. It has what a back end needs, but cannot finish a metric.
    fn share(
        &self,
        divisions: &[Division],
        derivatives_are_given: bool,
        collective: Arc<dyn Collective>,
    ) -> Self {
        let (rank, devices, outputs) = (collective.rank(), collective.size(), self.outputs());
        let share_of_table = |(table, division): (&ScoredTable<'a>, &Division)| {
            let rows = division.rows(rank);
            let cells = rows.start * outputs..rows.end * outputs;
            let offsets = table.offsets.as_ref().map(|offsets| Arc::new(offsets[cells].to_vec()));
            ScoredTable { features: table.features.window(rows), offsets }
        };
        let share_of_set = |set: &EvalSet| EvalSet {
            name: set.name.clone(),
            evaluator: set
                .evaluator
                .for_rows(divisions[set.table].targets(&set.evaluator.targets, rank)),
            ..*set
        };

        let rows = divisions[0].rows(rank);
        let row_numbers = RowNumbers::new(std::iter::once(rows.start as u64..rows.end as u64));
        let threads = self.context.thread_pool.count() / devices;
        Self {
            settings: Arc::clone(&self.settings),
            data: TrainingData {
                binning: Arc::new(self.data.binning.without_bin_matrix()),
                tables: self.data.tables.iter().zip(divisions).map(share_of_table).collect(),
                targets: divisions[0].targets(&self.data.targets, rank),
                offset_features: self.data.offset_features.clone(),
                target_names: self.data.target_names.clone(),
                sparse_training: self.data.sparse_training,
                positions: None,
            },
            objective: PreparedObjective { derivatives_are_given, ..self.objective.clone() },
            trees: self.trees.clone(),
            evaluation: EvalSets {
                sets: self.evaluation.sets.iter().map(share_of_set).collect(),
                ..EvalSets::default()
            },
            context: Context {
                shard: ShardContext { collective, row_numbers },
                thread_pool: Arc::new(ThreadPool::new(threads)),
            },
            has_independent_rounds: self.has_independent_rounds,
            warnings: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_cut_between_queries_if_that_is_nearly_even() {
        let divide = |query_of_row: &dyn Fn(u32) -> u32| {
            let queries = Arc::new(Queries::new(&Vec::from_iter((0..120).map(query_of_row))));
            let Division { cuts, whole_queries } = Division::new(120, Some(&queries), 3);
            (cuts, whole_queries.is_some())
        };
        assert_eq!(divide(&|row| row / 7), (vec![0, 42, 77, 120], true));
        // Pairs of queries take turns within blocks of 18 rows.
        assert_eq!(divide(&|row| row / 18 * 2 + row % 2), (vec![0, 36, 72, 120], true));
        assert_eq!(divide(&|row| row % 9), (vec![0, 40, 80, 120], false));
        assert_eq!(divide(&|row| row / 100), (vec![0, 40, 80, 120], false));
    }
}
