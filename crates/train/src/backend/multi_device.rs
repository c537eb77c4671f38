//! Several back ends that act as one, each with an equal share of the rows. This is how one process
//! trains on several GPUs.
//!
//! The trainer sees a single shard. So whatever it does on the host, such as a custom loss or a fold,
//! needs to know nothing of the devices.

use std::ops::Range;
use std::sync::Arc;

use boskage_collective::{Collective, ThreadCollective};
use boskage_math::ExactSum;
use boskage_model::FlatEnsemble;
use boskage_runtime::{ErrorKind, Result};

use super::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use super::sampling::Sample;
use super::{
    Backend, Capacity, GradientBackend, GrownTree, HistogramTask, LeafBackend, Partition,
    ResidualRanks, Root, ScoreBackend, TreeBackend,
};
use crate::fixed_point::{GradientStats, RowCount, Scale};
use crate::objective::ranking::Ranking;
use crate::split::Candidate;

type Part<'a> = Box<dyn Backend + 'a>;

/// The rows that the device of this `rank` gets, when so many `devices` share them equally.
pub(crate) fn device_rows(rows: usize, rank: usize, devices: usize) -> Range<usize> {
    rows * rank / devices..rows * (rank + 1) / devices
}

pub struct MultiDeviceBackend<'a> {
    parts: Vec<Part<'a>>,
    collectives: Vec<Arc<ThreadCollective>>,
    training_rows: usize,
    outputs: usize,
}

impl<'a> MultiDeviceBackend<'a> {
    /// `make_part` builds each device's back end, given the collective that joins it to the others.
    pub(crate) fn new(
        devices: usize,
        training_rows: usize,
        outputs: usize,
        make_part: impl Fn(Arc<dyn Collective>) -> Result<Part<'a>> + Sync,
    ) -> Result<Self> {
        let collectives = Vec::from_iter(ThreadCollective::of(devices).map(Arc::new));
        let parts = together(&collectives, &collectives, |collective| {
            make_part(Arc::clone(collective) as _)
        })?;
        Ok(Self { parts, collectives, training_rows, outputs })
    }

    fn each<T: Send>(
        &mut self,
        work: impl Fn(&mut Part<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        together(&self.collectives, &mut self.parts, work)
    }

    /// For an answer that the parts have agreed on among themselves.
    fn agreed<T: Send>(&mut self, work: impl Fn(&mut Part<'a>) -> Result<T> + Sync) -> Result<T> {
        self.each(work).map(|mut answers| answers.swap_remove(0))
    }

    /// The parts' answers, merged place by place.
    fn merged<T: Send>(
        &mut self,
        work: impl Fn(&mut Part<'a>) -> Result<Vec<T>> + Sync,
        merge: impl Fn(&mut T, &T),
    ) -> Result<Vec<T>> {
        let mut answers = self.each(work)?;
        let mut all = answers.swap_remove(0);
        for more in &answers {
            all.iter_mut().zip(more).for_each(|(all, more)| merge(all, more));
        }
        Ok(all)
    }
}

/// Works on each item in a thread of its own, since they wait for each other. Where several fail,
/// the error is the cause, not its echo.
fn together<I: Send, T: Send>(
    collectives: &[Arc<ThreadCollective>],
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    /// Frees the others after an error or a panic.
    struct Deserter<'c>(&'c ThreadCollective);
    impl Drop for Deserter<'_> {
        fn drop(&mut self) {
            self.0.leave();
        }
    }

    let guarded = |(item, collective): (I, &Arc<ThreadCollective>)| {
        let deserter = Deserter(collective);
        work(item).inspect(|_| std::mem::forget(deserter))
    };
    let mut results: Vec<Result<T>> = std::thread::scope(|scope| {
        let threads = items.into_iter().zip(collectives).map(|it| scope.spawn(|| guarded(it)));
        let results = Vec::from_iter(threads).into_iter().map(|thread| thread.join());
        results.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|it| it.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cluster));
    results.into_iter().collect()
}

impl GradientBackend for MultiDeviceBackend<'_> {
    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()> {
        let (rows, count) = (self.training_rows, self.parts.len());
        let supplied =
            together(&self.collectives, self.parts.iter_mut().enumerate(), |(rank, part)| {
                let shares =
                    derivatives.chunks(rows).flat_map(|all| &all[device_rows(rows, rank, count)]);
                part.set_gradients(shares.copied().collect())
            });
        supplied.map(drop)
    }

    /// Rows are divided without regard to queries, so no device need have a whole one. The host
    /// computes ranking gradients instead.
    fn set_ranking_gradients(&mut self, _ranking: &Ranking) -> Result<bool> {
        Ok(false)
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        let counts = self.each(|part| part.select_rows(sample))?;
        Ok(counts.into_iter().fold(RowCount::default(), RowCount::merged))
    }

    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>> {
        Ok(GradientStats::merge_all(
            scales.len(),
            self.each(|part| part.compute_gradients(scales))?,
        ))
    }

    fn count_magnitudes(&mut self) -> Result<Vec<u64>> {
        self.merged(|part| part.count_magnitudes(), |all, more| *all += more)
    }
}

impl TreeBackend for MultiDeviceBackend<'_> {
    fn capacity(&self) -> Capacity {
        let capacities = self.parts.iter().map(|part| part.capacity());
        capacities.fold(self.parts[0].capacity(), Capacity::common)
    }

    fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        self.agreed(|part| part.begin_trees(roots))
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        self.merged(|part| part.partition(partitions), |all, more| *all += more)
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        self.agreed(|part| part.search(tasks))
    }
}

impl LeafBackend for MultiDeviceBackend<'_> {
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>> {
        self.agreed(|part| part.find_residuals(requests))
    }

    fn leaf_ranges(&mut self, linear_leaves: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>> {
        Ok(LeafRanges::merge_all(linear_leaves, self.each(|part| part.leaf_ranges(linear_leaves))?))
    }

    fn sum_moments(
        &mut self,
        linear_leaves: &[LinearLeafSpec],
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>> {
        let add = |all: &mut i64, more: &i64| *all = all.wrapping_add(*more);
        self.merged(|part| part.sum_moments(linear_leaves, scalings), add)
    }
}

impl ScoreBackend for MultiDeviceBackend<'_> {
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) -> Result<()> {
        self.agreed(|part| part.add_leaves(grown_trees))
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        self.agreed(|part| part.add_trees(table, trees))
    }

    fn measure(&mut self, eval_set: usize) -> Result<Vec<ExactSum>> {
        self.merged(|part| part.measure(eval_set), ExactSum::merge)
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        let (parts, outputs) = (self.each(|part| part.margins(table))?, self.outputs);
        let of_output = |output: usize| {
            parts.iter().flat_map(move |part| &part[device_rows(part.len(), output, outputs)])
        };
        Ok((0..outputs).flat_map(of_output).copied().collect())
    }
}
