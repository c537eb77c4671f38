//! Trains a case in a chosen way.

use std::ops::Range;
use std::sync::Arc;

use boskage::Evaluation;
use boskage_cuda::CudaBackend;
use boskage_model::Model;
use boskage_runtime::Workers;
use boskage_train::cpu::{CpuBackend, Tuning};
use boskage_train::{Backend, Fit, Member, Problem, RowNumbers, Settings};

use crate::case::{Case, Dice};
use crate::threads_as_cluster;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Way {
    Cpu { threads: usize, tuning: Tuning },
    Gpu,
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
            for (at, (ours, theirs)) in ours.nodes.iter().zip(&theirs.nodes).enumerate() {
                assert_eq!(ours, theirs, "{context}, tree {index}, node {at}");
            }
        }
        assert!(self.model.to_bytes() == expected.model.to_bytes(), "{context}: the bytes differ");
        assert_eq!(self.history, expected.history, "{context}");
    }
}

/// The training rows are also the evaluation set.
pub(crate) fn problem(
    case: &Case,
    ranges: &[Range<usize>],
    member: Member,
    threads: usize,
) -> Arc<Problem<'static>> {
    let (settings, data) = (Settings::new(&case.params).unwrap(), case.dataset(ranges));
    Arc::new(
        Problem::new(settings, &data, &[("train".into(), &data)], member, Workers::new(threads))
            .unwrap(),
    )
}

fn train_shard(case: &Case, ranges: &[Range<usize>], member: Member, way: Way) -> Outcome {
    let threads = if let Way::Cpu { threads, .. } = way { threads } else { 3 };
    let problem = problem(case, ranges, member, threads);
    let backend: Box<dyn Backend> = match way {
        Way::Cpu { tuning, .. } => Box::new(CpuBackend::new(Arc::clone(&problem), tuning).unwrap()),
        Way::Gpu => Box::new(CudaBackend::new(Arc::clone(&problem), 0).unwrap()),
    };
    let rounds = problem.settings.n_estimators;
    let mut fit = Fit::new(problem, backend).unwrap();
    (0..rounds).for_each(|_| fit.step().unwrap());
    let (model, history) = fit.into_model();
    Outcome { model, history }
}

pub(crate) fn train(case: &Case, way: Way) -> Outcome {
    train_shard(case, std::slice::from_ref(&(0..case.rows())), Member::alone(case.rows()), way)
}

/// Deals random stretches of rows to `shards` threads, some of which may get none.
pub(crate) fn train_in_shards(
    case: &Case,
    shards: usize,
    dice: &mut Dice,
    way: Way,
) -> Vec<Outcome> {
    let mut cuts: Vec<usize> =
        (0..4).map(|_| dice.below(case.rows())).chain([0, case.rows()]).collect();
    cuts.sort_unstable();
    let mut dealt = vec![Vec::new(); shards];
    cuts.windows(2).for_each(|cut| dealt[dice.below(shards)].push(cut[0]..cut[1]));

    std::thread::scope(|scope| {
        let members = threads_as_cluster::members(shards).into_iter().zip(&dealt);
        let running = members.map(|(collective, ranges)| {
            let row_numbers =
                RowNumbers::new(ranges.iter().map(|rows| rows.start as u64..rows.end as u64));
            scope.spawn(move || train_shard(case, ranges, Member { collective, row_numbers }, way))
        });
        running.collect::<Vec<_>>().into_iter().map(|shard| shard.join().unwrap()).collect()
    })
}
