//! A back end that wraps another, and times each call to it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use boskage::Result;
use boskage_math::RandomKey;
use boskage_model::FlatEnsemble;
use boskage_train::backend::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use boskage_train::backend::sampling::Sample;
use boskage_train::backend::{
    Capacity, DeviceGrower, GradientBackend, GrownTree, HistogramTask, LeafBackend, Partition,
    ResidualRanks, Root, ScoreBackend, TreeBackend,
};
use boskage_train::fixed_point::{GradientStats, RowCount, Scale};
use boskage_train::split::Candidate;
use boskage_train::{Backend, Measurement};

#[derive(Clone, Copy, Debug)]
enum Phase {
    Gradients,
    RootSearch,
    OtherSearches,
    Partitions,
    Leaves,
    /// The time outside all calls to the back end.
    Trainer,
}

const PHASES: [Phase; 6] = {
    use Phase::*;
    [Gradients, RootSearch, OtherSearches, Partitions, Leaves, Trainer]
};

/// One phase of one round.
#[derive(Clone, Copy, Default)]
struct Lap {
    seconds: f64,
    calls: usize,
    /// The rows that histograms were built from.
    rows: u64,
}

/// A [`Lap`] for each round and phase. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Timings(Arc<Mutex<Vec<[Lap; PHASES.len()]>>>);

impl Timings {
    /// Times `step` as a new round.
    pub(crate) fn round<T>(&self, step: impl FnOnce() -> T) -> T {
        self.0.lock().unwrap().push(Default::default());
        let outcome = self.time(Phase::Trainer, 0, step);
        if let Some([others @ .., trainer]) = self.0.lock().unwrap().last_mut() {
            trainer.seconds -= others.iter().map(|lap| lap.seconds).sum::<f64>();
        }
        outcome
    }

    fn time<T>(&self, phase: Phase, rows: u64, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let (outcome, seconds) = (work(), start.elapsed().as_secs_f64());
        if let Some(round) = self.0.lock().unwrap().last_mut() {
            let lap = &mut round[phase as usize];
            lap.seconds += seconds;
            lap.calls += 1;
            lap.rows += rows;
        }
        outcome
    }

    /// For a device that grows trees by itself, and has timed the `phases` of that. Prints their means.
    fn report_device(&self, phases: Vec<(&str, f64)>) {
        let rounds = self.0.lock().unwrap();
        let mut totals = Vec::from_iter(
            rounds.iter().map(|laps| laps.iter().map(|lap| lap.seconds).sum::<f64>()),
        );
        totals.sort_by(f64::total_cmp);
        let mut rest = totals[totals.len() / 2];
        println!("  phase             mean us");
        for (phase, seconds) in phases {
            let mean = seconds / rounds.len() as f64;
            rest -= mean;
            println!("  {phase:16}{:9.1}", mean * 1e6);
        }
        println!(
            "  {:16}{:9.1}  gradients, leaves and margins, in the median round",
            "The rest",
            rest * 1e6
        );
    }

    /// Prints each phase's median round, and its fastest, which other processes disturbed least.
    fn report(&self, rows: usize) {
        println!("  phase           calls   median us  fastest us  ns a row  rows built");
        for phase in PHASES {
            let mut laps =
                Vec::from_iter(self.0.lock().unwrap().iter().map(|round| round[phase as usize]));
            laps.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let (Some(fastest), Some(median)) = (laps.first(), laps.get(laps.len() / 2)) else {
                return;
            };
            println!(
                "  {:14}{:7}{:12.1}{:12.1}{:10.2}{:12.2}",
                format!("{phase:?}"),
                median.calls,
                median.seconds * 1e6,
                fastest.seconds * 1e6,
                median.seconds * 1e9 / rows as f64,
                median.rows as f64 / rows as f64,
            );
        }
    }
}

pub(crate) struct Stopwatch<'a> {
    pub backend: Box<dyn Backend + 'a>,
    pub timings: Timings,
    pub rows: usize,
}

impl Drop for Stopwatch<'_> {
    /// Prints the timings, once the fit that owns the back end is over.
    fn drop(&mut self) {
        match self.backend.device_grower().map(|grower| grower.phase_seconds()) {
            Some(Ok(phases)) if !phases.is_empty() => self.timings.report_device(phases),
            _ => self.timings.report(self.rows),
        }
    }
}

/// Each entry reads `phase: method(arguments) -> result`.
macro_rules! timed {
    ($($phase:ident: $method:ident($($name:ident: $type:ty),*) -> $result:ty;)+) => {$(
        fn $method(&mut self, $($name: $type),*) -> Result<$result> {
            self.timings.time(Phase::$phase, 0, || self.backend.$method($($name),*))
        }
    )+};
}

impl GradientBackend for Stopwatch<'_> {
    timed! {
        Gradients: set_gradients(derivatives: Vec<f64>) -> ();
        Gradients: precompute_gradients(key: RandomKey) -> ();
        Gradients: select_rows(sample: &Sample) -> RowCount;
        Gradients: compute_gradients(scales: &[Scale]) -> Vec<GradientStats>;
        Gradients: count_magnitudes() -> Vec<u64>;
    }
}

impl TreeBackend for Stopwatch<'_> {
    fn capacity(&self) -> Capacity {
        self.backend.capacity()
    }

    fn device_grower(&mut self) -> Option<&mut dyn DeviceGrower> {
        self.backend.device_grower()
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        let phase =
            if tasks[0].built.node.0 == 0 { Phase::RootSearch } else { Phase::OtherSearches };
        let rows = tasks.iter().map(|task| task.built.rows).sum();
        self.timings.time(phase, rows, || self.backend.search(tasks))
    }

    timed! {
        Partitions: begin_trees(roots: &[Root]) -> ();
        Partitions: partition(partitions: &[Partition]) -> Vec<u64>;
    }
}

impl LeafBackend for Stopwatch<'_> {
    timed! {
        Leaves: find_residuals(requests: &[ResidualRanks]) -> Vec<f64>;
        Leaves: leaf_ranges(linear_leaves: &[LinearLeafSpec]) -> Vec<LeafRanges>;
        Leaves: sum_moments(linear_leaves: &[LinearLeafSpec], scalings: &[LeafScaling]) -> Vec<i64>;
    }
}

impl ScoreBackend for Stopwatch<'_> {
    timed! {
        Leaves: add_leaves(grown_trees: &[GrownTree]) -> ();
        Leaves: add_trees(table: usize, trees: &FlatEnsemble) -> ();
        Leaves: start_measuring() -> ();
        Leaves: measure(eval_set: usize) -> Measurement;
        Gradients: margins(table: usize) -> Vec<f64>;
    }
}
