//! Data-parallel training within one process, which is how it uses several GPUs.
//!
//! Each device has a back end with a range of the rows. They all-reduce their histograms among
//! themselves, as the workers of a cluster do. The trainer sees a single shard, so whatever it does on
//! the host, such as a custom metric or a fold, needs to know nothing of the devices.

use std::panic::resume_unwind;
use std::sync::Arc;

use boskage_collective::{Collective, ThreadCollective};
use boskage_math::RandomKey;
use boskage_model::FlatEnsemble;
use boskage_runtime::{ErrorKind, Result};

use super::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use super::sampling::Sample;
use super::{
    Backend, Capacity, GradientBackend, GrownTree, HistogramTask, LeafBackend, Partition,
    ResidualRanks, Root, ScoreBackend, TreeBackend,
};
use crate::fixed_point::{GradientStats, RowCount, Scale};
use crate::metric::Measurement;
use crate::objective::PrecomputedLoss;
use crate::split::Candidate;

type DeviceBackend<'a> = Box<dyn Backend + 'a>;

/// Several back ends that act as one.
pub struct MultiDeviceBackend<'a> {
    devices: Vec<DeviceBackend<'a>>,
    /// Each device's handle on the collective that joins them.
    collectives: Vec<Arc<ThreadCollective>>,
    /// The first training row of each device, and then the number of rows.
    cuts: Vec<usize>,
    outputs: usize,
    /// A loss that needs the rows of several devices at once.
    host_loss: Option<PrecomputedLoss<'a>>,
}

impl<'a> MultiDeviceBackend<'a> {
    /// `make_backend` builds one device's back end, given its handle on the collective.
    pub(crate) fn new(
        cuts: Vec<usize>,
        outputs: usize,
        host_loss: Option<PrecomputedLoss<'a>>,
        make_backend: impl Fn(Arc<dyn Collective>) -> Result<DeviceBackend<'a>> + Sync,
    ) -> Result<Self> {
        let collectives = Vec::from_iter(ThreadCollective::of(cuts.len() - 1).map(Arc::new));
        let devices = run_in_threads(&collectives, &collectives, |collective| {
            make_backend(Arc::clone(collective) as _)
        })?;
        Ok(Self { devices, collectives, cuts, outputs, host_loss })
    }

    /// Makes a `call` on every device, and returns their results in order of rank.
    fn on_each<T: Send>(
        &mut self,
        call: impl Fn(&mut DeviceBackend<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        run_in_threads(&self.collectives, &mut self.devices, call)
    }

    /// For a `call` that gives every device the same result.
    fn on_each_agreeing<T: Send>(
        &mut self,
        call: impl Fn(&mut DeviceBackend<'a>) -> Result<T> + Sync,
    ) -> Result<T> {
        Ok(self.on_each(call)?.swap_remove(0))
    }

    /// For a `call` whose results must be added up, element by element.
    fn on_each_summing<T: Send>(
        &mut self,
        call: impl Fn(&mut DeviceBackend<'a>) -> Result<Vec<T>> + Sync,
        add: impl Fn(&mut T, &T),
    ) -> Result<Vec<T>> {
        let mut results = self.on_each(call)?;
        let mut totals = results.swap_remove(0);
        for result in &results {
            totals.iter_mut().zip(result).for_each(|(total, term)| add(total, term));
        }
        Ok(totals)
    }
}

/// Runs `work` on each device's item. Each needs a thread of its own, because the devices wait for each
/// other in the collective.
fn run_in_threads<I: Send, T: Send>(
    collectives: &[Arc<ThreadCollective>],
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    /// After an error or a panic, stops the other devices from waiting for this one.
    struct LeaveOnDrop<'c>(&'c ThreadCollective);
    impl Drop for LeaveOnDrop<'_> {
        fn drop(&mut self) {
            self.0.leave();
        }
    }

    let guarded_work = &|item: I, collective: &ThreadCollective| {
        let guard = LeaveOnDrop(collective);
        let result = work(item)?;
        std::mem::forget(guard);
        Ok(result)
    };
    let mut results: Vec<Result<T>> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (item, collective) in items.into_iter().zip(collectives) {
            threads.push(scope.spawn(move || guarded_work(item, collective)));
        }
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    });
    // When one device fails, the others fail with a cluster error. Report the cause instead of those.
    results.sort_by_key(|result| {
        result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cluster)
    });
    results.into_iter().collect()
}

impl GradientBackend for MultiDeviceBackend<'_> {
    fn precompute_gradients(&mut self, key: RandomKey) -> Result<()> {
        let Some(mut loss) = self.host_loss.take() else {
            return self.on_each_agreeing(|device| device.precompute_gradients(key));
        };
        let mut derivatives = Vec::new();
        let read_margins =
            |margins: &mut [f64]| self.margins(0).map(|all| margins.copy_from_slice(&all));
        let outcome = loss.compute(key, read_margins, &mut derivatives);
        self.host_loss = Some(loss);
        outcome.and_then(|()| self.set_gradients(derivatives))
    }

    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()> {
        let rows = self.cuts[self.devices.len()];
        let shares = self.devices.iter_mut().zip(self.cuts.windows(2));
        run_in_threads(&self.collectives, shares, |(device, cuts)| {
            let own = derivatives.chunks(rows).map(|column| &column[cuts[0]..cuts[1]]);
            device.set_gradients(Vec::from_iter(own).concat())
        })?;
        Ok(())
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        let shares = self.devices.iter_mut().zip(self.cuts.windows(2));
        let counts = run_in_threads(&self.collectives, shares, |(device, cuts)| match sample {
            Sample::Listed(weights) => {
                device.select_rows(&Sample::Listed(weights[cuts[0]..cuts[1]].to_vec()))
            }
            _ => device.select_rows(sample),
        })?;
        Ok(counts.into_iter().fold(RowCount::default(), RowCount::merged))
    }

    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>> {
        let stats = self.on_each(|device| device.compute_gradients(scales))?;
        Ok(GradientStats::merge_all(scales.len(), stats))
    }

    fn count_magnitudes(&mut self) -> Result<Vec<u64>> {
        self.on_each_summing(|device| device.count_magnitudes(), |total, count| *total += count)
    }
}

impl TreeBackend for MultiDeviceBackend<'_> {
    fn capacity(&self) -> Capacity {
        let capacities = self.devices.iter().map(|device| device.capacity());
        capacities.reduce(Capacity::common).expect("there is a device")
    }

    fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        self.on_each_agreeing(|device| device.begin_trees(roots))
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        self.on_each_summing(|device| device.partition(partitions), |total, rows| *total += rows)
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        self.on_each_agreeing(|device| device.search(tasks))
    }
}

impl LeafBackend for MultiDeviceBackend<'_> {
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>> {
        self.on_each_agreeing(|device| device.find_residuals(requests))
    }

    fn leaf_ranges(&mut self, leaves: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>> {
        Ok(LeafRanges::merge_all(leaves, self.on_each(|device| device.leaf_ranges(leaves))?))
    }

    fn sum_moments(
        &mut self,
        leaves: &[LinearLeafSpec],
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>> {
        let add = |total: &mut i64, moment: &i64| *total = total.wrapping_add(*moment);
        self.on_each_summing(|device| device.sum_moments(leaves, scalings), add)
    }
}

impl ScoreBackend for MultiDeviceBackend<'_> {
    fn add_leaves(&mut self, trees: &[GrownTree]) -> Result<()> {
        self.on_each_agreeing(|device| device.add_leaves(trees))
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        self.on_each_agreeing(|device| device.add_trees(table, trees))
    }

    fn measure(&mut self, eval_set: usize) -> Result<Measurement> {
        let by_device = self.on_each(|device| device.measure(eval_set))?;
        Ok(by_device.into_iter().reduce(Measurement::merged).expect("there is a device"))
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        let margins_by_device = self.on_each(|device| device.margins(table))?;
        let mut margins = Vec::with_capacity(margins_by_device.iter().map(Vec::len).sum());
        for output in 0..self.outputs {
            for device_margins in &margins_by_device {
                let rows = device_margins.len() / self.outputs;
                margins.extend_from_slice(&device_margins[output * rows..][..rows]);
            }
        }
        Ok(margins)
    }
}
