//! Trains a case in a chosen way.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use boskage::{Evaluation, Objective, Scored};
use boskage_cluster::{Listener, Peer};
use boskage_collective::{Collective, RowNumbers, ShardContext};
use boskage_cpu::{CpuBackend, Tuning};
use boskage_cuda::CudaBackend;
use boskage_model::Model;
use boskage_runtime::ThreadPool;
use boskage_train::{
    Backend, BoostingLoop, BoostingState, Context, Inputs, Problem, RoundRunner, Settings, Start,
};

use crate::case::{Case, Dice, QUERY_SPAN};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Way {
    Cpu {
        threads: usize,
        tuning: Tuning,
    },
    Gpu,
    /// Over so many back ends, on the GPU or on the CPU.
    MultiDeviceBackend {
        parts: usize,
        on_gpu: bool,
    },
}

impl Way {
    pub(crate) fn plain() -> Self {
        Self::Cpu { threads: 1, tuning: Tuning::default() }
    }
}

pub(crate) struct Outcome {
    pub model: Model,
    pub history: Vec<Evaluation>,
}

impl Outcome {
    /// Says where the first difference is.
    pub(crate) fn assert_equals(&self, expected: &Self, context: impl std::fmt::Display) {
        assert_eq!(self.model.intercepts, expected.model.intercepts, "{context}");
        for (index, (ours, theirs)) in
            self.model.trees.iter().zip(&expected.model.trees).enumerate()
        {
            for at in 0..ours.nodes.len().min(theirs.nodes.len()) {
                let [ours, theirs] =
                    [ours, theirs].map(|tree| (&tree.nodes[at], tree.values_of(at)));
                assert_eq!(ours, theirs, "{context}, tree {index}, node {at}");
            }
        }
        assert!(self.model.to_bytes() == expected.model.to_bytes(), "{context}: the bytes differ");
        assert_eq!(self.history, expected.history, "{context}");
    }
}

pub(crate) fn quartic_loss(
    rows: Scored<'_>,
    gradients: &mut [f64],
    hessians: &mut [f64],
) -> boskage::Result<()> {
    for (at, error) in
        rows.scores().iter().zip(rows.labels()).map(|(score, label)| score - label).enumerate()
    {
        (gradients[at], hessians[at]) = (error * error * error + error, 3.0 * error * error + 1.0);
    }
    Ok(())
}

/// The training rows are also measured: by the fit's own margins, and as a table of their own.
pub(crate) fn problem(
    case: &Case,
    ranges: &[Range<usize>],
    context: ShardContext,
    threads: usize,
    init_model: Option<&Model>,
) -> Arc<Problem<'static>> {
    let (settings, data, copy) =
        (Settings::new(&case.params).unwrap(), case.dataset(ranges), case.dataset(ranges));
    let inputs = Inputs {
        evaluations: vec![("train".into(), &data), ("copy".into(), &copy)],
        loss: (settings.objective == Objective::Custom).then(|| Arc::new(quartic_loss) as _),
        start: init_model.map_or(Start::Scratch, Start::InitModel),
        ..Inputs::new(&data)
    };
    Arc::new(
        Problem::new(
            settings,
            &inputs,
            None,
            Context { shard: context, thread_pool: Arc::new(ThreadPool::new(threads)) },
        )
        .unwrap(),
    )
}

fn backend(problem: Arc<Problem<'static>>, way: Way) -> boskage::Result<Box<dyn Backend>> {
    Ok(match way {
        Way::Cpu { tuning, .. } => Box::new(CpuBackend::new(problem, tuning)?),
        Way::Gpu => Box::new(CudaBackend::new(problem, 0)?),
        Way::MultiDeviceBackend { parts, on_gpu } => {
            Box::new(problem.on_several_devices(parts, |_, part| {
                backend(part, if on_gpu { Way::Gpu } else { Way::plain() })
            })?)
        }
    })
}

fn train_shard(
    case: &Case,
    ranges: &[Range<usize>],
    context: ShardContext,
    way: Way,
    init_model: Option<&Model>,
) -> Outcome {
    let threads = if let Way::Cpu { threads, .. } = way { threads } else { 3 };
    let problem = problem(case, ranges, context, threads, init_model);
    let backend = backend(Arc::clone(&problem), way).unwrap();
    let rate = problem.settings.learning_rate;
    let mut boosting_loop = BoostingLoop::new(
        vec![BoostingState::new(problem, backend).unwrap()],
        RoundRunner::InTurn,
        init_model,
        Instant::now(),
    )
    .unwrap();
    while !boosting_loop.is_finished() {
        boosting_loop.step(rate).unwrap_or_else(|error| panic!("{error}, with {:?}", case.params));
    }
    let model = boosting_loop.models().next().unwrap();
    Outcome { model, history: boosting_loop.history().to_vec() }
}

pub(crate) fn train(case: &Case, way: Way) -> Outcome {
    train_on(case, way, None)
}

pub(crate) fn train_on(case: &Case, way: Way, init_model: Option<&Model>) -> Outcome {
    let all = 0..case.rows();
    train_shard(case, &[all], ShardContext::single_process(case.rows()), way, init_model)
}

/// The model of half the rounds, saved and loaded and trained on for the rest.
pub(crate) fn train_in_halves(case: &Case, way: Way) -> Option<Model> {
    let rounds =
        Some(Settings::new(&case.params).unwrap().n_estimators / 2).filter(|&half| half > 0)?;
    let mut half = case.clone();
    half.params = half.params.n_estimators(rounds);
    let first = Model::from_bytes(&train(&half, way).model.to_bytes()).unwrap();
    Some(train_on(&half, way, Some(&first)).model)
}

/// Deals random stretches of rows to `shards` threads, some of which may get none.
pub(crate) fn train_in_shards(
    case: &Case,
    shards: usize,
    dice: &mut Dice,
    way: Way,
) -> Vec<Outcome> {
    let mut cuts: Vec<usize> = (0..4)
        .map(|_| dice.below(case.rows()) / QUERY_SPAN * QUERY_SPAN)
        .chain([0, case.rows()])
        .collect();
    cuts.sort_unstable();
    let mut dealt = vec![Vec::new(); shards];
    cuts.windows(2).for_each(|cut| dealt[dice.below(shards)].push(cut[0]..cut[1]));

    on_workers(shards, |collective| {
        let ranges = &dealt[collective.rank()];
        let numbers = ranges.iter().map(|rows| rows.start as u64..rows.end as u64);
        train_shard(
            case,
            ranges,
            ShardContext { collective, row_numbers: RowNumbers::new(numbers) },
            way,
            None,
        )
    })
}

/// Each is a thread, and they are joined over loopback.
pub(crate) fn on_workers<T: Send>(
    count: usize,
    work: impl Fn(Arc<dyn Collective>) -> T + Sync,
) -> Vec<T> {
    let listeners = Vec::from_iter((0..count).map(|_| Listener::bind("127.0.0.1").unwrap()));
    let peer =
        |listener: &Listener| Peer { address: listener.address().into(), name: "a thread".into() };
    let peers = Vec::from_iter(listeners.iter().map(peer));
    let work = |rank, listener: Listener| {
        let joined = listener.join(rank, peers.clone(), &[7; 16], Duration::from_secs(300));
        work(Arc::new(joined.unwrap()))
    };
    std::thread::scope(|scope| {
        let running =
            listeners.into_iter().enumerate().map(|(rank, it)| scope.spawn(move || work(rank, it)));
        Vec::from_iter(running).into_iter().map(|worker| worker.join().unwrap()).collect()
    })
}
