//! Trains a case on a chosen back end, in one process or on a cluster of threads.

use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use boskage::{Booster, Evaluation, Objective, Scored};
use boskage_cluster::{Listener, Peer};
use boskage_collective::{Collective, RowNumbers, ShardContext};
use boskage_cpu::{CpuBackend, Tuning};
use boskage_gpu::{GpuBackend, Tuning as GpuTuning};
use boskage_model::Model;
use boskage_runtime::ThreadPool;
use boskage_train::{
    Backend, BoostingLoop, BoostingState, Context, Inputs, Problem, RoundRunner, Settings, Start,
};

use crate::case::{Case, QUERY_BLOCK_ROWS};
use crate::rng::Rng;

/// What a case is trained on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hardware {
    Cpu {
        threads: usize,
        tuning: Tuning,
    },
    Gpu(GpuTuning),
    /// A multi-device back end whose devices are CPU back ends.
    MultiCpu {
        devices: usize,
    },
    /// A multi-device back end whose devices all share the first GPU.
    MultiGpu {
        devices: usize,
    },
}

impl Hardware {
    /// What the others are compared with.
    pub(crate) fn baseline() -> Self {
        Self::cpu(1)
    }

    pub(crate) fn cpu(threads: usize) -> Self {
        Self::Cpu { threads, tuning: Tuning::default() }
    }

    pub(crate) fn gpu() -> Self {
        Self::Gpu(GpuTuning::default())
    }

    fn threads(self) -> usize {
        if let Self::Cpu { threads, .. } = self { threads } else { 3 }
    }

    fn backend(self, problem: Arc<Problem<'static>>) -> boskage::Result<Box<dyn Backend>> {
        let (devices, each) = match self {
            Self::Cpu { tuning, .. } => return Ok(Box::new(CpuBackend::new(problem, tuning)?)),
            Self::Gpu(tuning) => {
                return Ok(Box::new(GpuBackend::new(
                    problem,
                    boskage_train::GpuId::cuda(0),
                    tuning,
                )?));
            }
            Self::MultiCpu { devices } => (devices, Self::baseline()),
            Self::MultiGpu { devices } => (devices, Self::gpu()),
        };
        Ok(Box::new(problem.on_several_devices(devices, |_, part| each.backend(part))?))
    }
}

pub(crate) struct Outcome {
    pub model: Model,
    pub history: Vec<Evaluation>,
}

impl Outcome {
    pub(crate) fn assert_equals(&self, expected: &Self, context: impl Display) {
        assert_same_model(&self.model, &expected.model, &context);
        assert_eq!(self.history, expected.history, "{context}");
    }

    pub(crate) fn booster(&self) -> Booster {
        Booster::from_bytes(&self.model.to_bytes()).unwrap()
    }
}

/// Compares node by node before it compares the bytes, so that a failure shows the first difference.
pub(crate) fn assert_same_model(actual: &Model, expected: &Model, context: impl Display) {
    assert_eq!(actual.intercepts, expected.intercepts, "{context}");
    for (index, (actual, expected)) in actual.trees.iter().zip(&expected.trees).enumerate() {
        for node in 0..actual.nodes.len().min(expected.nodes.len()) {
            let [actual, expected] =
                [actual, expected].map(|tree| (&tree.nodes[node], tree.values_of(node)));
            assert_eq!(actual, expected, "{context}, tree {index}, node {node}");
        }
    }
    assert!(actual.to_bytes() == expected.to_bytes(), "{context}: the bytes differ");
}

/// The loss of the cases whose objective is `custom`: `error⁴ / 4 + error² / 2`.
pub(crate) fn quartic_loss(
    rows: Scored<'_>,
    gradients: &mut [f64],
    hessians: &mut [f64],
) -> boskage::Result<()> {
    for (index, (score, label)) in rows.scores().iter().zip(rows.labels()).enumerate() {
        let error = score - label;
        gradients[index] = error * error * error + error;
        hessians[index] = 3.0 * error * error + 1.0;
    }
    Ok(())
}

/// All of a case's rows, set up for one thread of one process.
pub(crate) fn problem(case: &Case) -> Arc<Problem<'static>> {
    let shard = ShardContext::single_process(case.rows());
    shard_problem(case, shard, Hardware::baseline(), None)
}

/// Takes the rows that the `shard` numbers. They are evaluated twice: as "train", by the fit's own
/// margins, and as "copy", by prediction.
fn shard_problem(
    case: &Case,
    shard: ShardContext,
    hardware: Hardware,
    init_model: Option<&Model>,
) -> Arc<Problem<'static>> {
    let settings = Settings::new(&case.params).unwrap();
    let runs = shard.row_numbers.runs().iter();
    let rows = runs.flat_map(|(run, first)| *first as usize..*first as usize + run.len());
    let (data, copy) = (case.subset(rows.clone()), case.subset(rows));
    let inputs = Inputs {
        evaluations: vec![("train".into(), &data), ("copy".into(), &copy)],
        loss: (settings.objective == Objective::Custom).then(|| Arc::new(quartic_loss) as _),
        start: init_model.map_or(Start::Scratch, Start::InitModel),
        ..Inputs::new(&data)
    };
    let context = Context { shard, thread_pool: Arc::new(ThreadPool::new(hardware.threads())) };
    Arc::new(Problem::new(settings, &inputs, None, context).unwrap())
}

fn train_shard(
    case: &Case,
    shard: ShardContext,
    hardware: Hardware,
    init_model: Option<&Model>,
) -> Outcome {
    let problem = shard_problem(case, shard, hardware, init_model);
    let learning_rate = problem.settings.learning_rate;
    let backend = hardware.backend(Arc::clone(&problem)).unwrap();
    let fits = vec![BoostingState::new(problem, backend).unwrap()];
    let mut boosting =
        BoostingLoop::new(fits, RoundRunner::InTurn, init_model, Instant::now()).unwrap();
    while !boosting.is_finished() {
        boosting.step(learning_rate).unwrap_or_else(|error| panic!("{error}: {:?}", case.params));
    }
    Outcome { history: boosting.history().to_vec(), model: boosting.into_model() }
}

pub(crate) fn train(case: &Case, hardware: Hardware) -> Outcome {
    train_shard(case, ShardContext::single_process(case.rows()), hardware, None)
}

pub(crate) fn train_baseline(case: &Case) -> Outcome {
    train(case, Hardware::baseline())
}

/// Trains half of the rounds, saves and loads the model, and continues it for the other half. `None` for
/// a forest, which has a single round.
pub(crate) fn train_in_halves(case: &Case, hardware: Hardware) -> Option<Model> {
    let rounds = Settings::new(&case.params).unwrap().n_estimators / 2;
    if rounds == 0 {
        return None;
    }
    let mut half = case.clone();
    half.params = half.params.n_estimators(rounds);
    let first = Model::from_bytes(&train(&half, hardware).model.to_bytes()).unwrap();
    let shard = ShardContext::single_process(case.rows());
    Some(train_shard(&half, shard, hardware, Some(&first)).model)
}

/// Cuts the rows into random ranges, and gives each to a random worker. Some workers may get none.
pub(crate) fn train_on_cluster(
    case: &Case,
    workers: usize,
    rng: &mut Rng,
    hardware: Hardware,
) -> Vec<Outcome> {
    let random_cut = |_| rng.below(case.rows()) / QUERY_BLOCK_ROWS * QUERY_BLOCK_ROWS;
    let mut cuts = Vec::from_iter((0..4).map(random_cut).chain([0, case.rows()]));
    cuts.sort_unstable();
    let mut ranges_by_worker = vec![Vec::<Range<usize>>::new(); workers];
    for ends in cuts.windows(2) {
        ranges_by_worker[rng.below(workers)].push(ends[0]..ends[1]);
    }

    on_workers(workers, |collective| {
        let ranges = &ranges_by_worker[collective.rank()];
        let row_numbers =
            RowNumbers::new(ranges.iter().map(|rows| rows.start as u64..rows.end as u64));
        train_shard(case, ShardContext { collective, row_numbers }, hardware, None)
    })
}

/// Runs `work` on `count` threads that form a real cluster, over loopback.
pub(crate) fn on_workers<T: Send>(
    count: usize,
    work: impl Fn(Arc<dyn Collective>) -> T + Sync,
) -> Vec<T> {
    const SECRET: [u8; 16] = [7; 16];
    let listeners = Vec::from_iter((0..count).map(|_| Listener::bind("127.0.0.1").unwrap()));
    let peer =
        |listener: &Listener| Peer { address: listener.address().into(), name: "a thread".into() };
    let peers = Vec::from_iter(listeners.iter().map(peer));
    let all_joined = Barrier::new(count);
    let worker = |rank, listener: Listener| {
        let collective = listener.join(rank, peers.clone(), &SECRET, Duration::from_secs(300));
        // Without this, work that fails at once could make a slower worker's `join` fail too.
        all_joined.wait();
        work(Arc::new(collective.unwrap()))
    };
    std::thread::scope(|scope| {
        let spawn = |(rank, listener)| scope.spawn(move || worker(rank, listener));
        let threads = Vec::from_iter(listeners.into_iter().enumerate().map(spawn));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
