//! One round of boosting after another.

use std::ops::Range;
use std::sync::Arc;

use boskage_math::{Bernoulli, RandomKey};
use boskage_model::{FlatEnsemble, Model, Transform, Tree};
use boskage_runtime::Result;

use crate::dropout::Dropout;
use crate::gradients::{Gradients, Pass};
use crate::grower::{Grower, RootStats};
use crate::params::SamplingMethod;
use crate::sampling::Sample;
use crate::{Backend, Problem, Settings, leaves, random};

/// A model in training.
pub struct BoostingState<'a> {
    problem: Arc<Problem<'a>>,
    backend: Box<dyn Backend + 'a>,
    grower: Grower,
    gradients: Gradients,
    trees: Vec<Tree>,
}

impl<'a> BoostingState<'a> {
    pub fn new(problem: Arc<Problem<'a>>, backend: Box<dyn Backend + 'a>) -> Result<Self> {
        let capacities = problem.context.collective.share(backend.capacity())?;
        let capacity = capacities.into_iter().fold(backend.capacity(), |a, b| a.common(b));
        Ok(Self {
            grower: Grower::new(&problem, capacity)?,
            gradients: Gradients::new(&problem)?,
            trees: Vec::new(),
            backend,
            problem,
        })
    }

    pub(crate) fn problem(&self) -> &Problem<'a> {
        &self.problem
    }

    fn trees_per_round(&self) -> usize {
        self.problem.settings.trees_per_round(self.problem.outputs())
    }

    pub(crate) fn rounds(&self) -> usize {
        self.trees.len() / self.trees_per_round()
    }

    fn key(&self, stream: u64, counter: usize) -> RandomKey {
        RandomKey::new(self.problem.settings.random_state).child(stream).child(counter as u64)
    }

    /// Takes over whole rounds of an earlier model.
    pub(crate) fn adopt(&mut self, trees: Vec<Tree>) -> Result<()> {
        self.add(&trees, 0..self.problem.tables.len())?;
        self.trees.extend(trees);
        Ok(())
    }

    /// Adds a round, and [measures](Self::measure) the result. After an error, the fit is good only
    /// for the [`model`](Self::model) of the rounds before.
    pub(crate) fn step(&mut self, rate: f64) -> Result<Vec<f64>> {
        self.problem.thread_pool.check_interrupt()?;
        let (each, tables) = (self.trees_per_round(), self.problem.tables.len());
        let rates = self.trees.iter().step_by(each).map(|tree| tree.rate);
        let dropout = Dropout::new(
            &self.problem.settings,
            self.key(random::DROPOUT, self.rounds()),
            rate,
            rates,
        );
        let places = Vec::from_iter(
            dropout.rounds.iter().flat_map(|round| round * each..(round + 1) * each),
        );
        let scaled = |factor: f64| {
            let scale = |&place: &usize| {
                let mut tree = self.trees[place].clone();
                tree.scale(factor);
                tree
            };
            Vec::from_iter(places.iter().map(scale))
        };
        let (removed, mut restored) = (scaled(-1.0), scaled(dropout.shrinkage));
        restored.iter_mut().for_each(|tree| leaves::settle(tree, &self.problem));

        self.add(&removed, 0..tables)?;
        let trees = self.grow(dropout.rate)?;
        self.add(&trees, 1..tables)?;
        self.add(&restored, 0..tables)?;
        let values = self.measure()?;
        places.into_iter().zip(restored).for_each(|(place, tree)| self.trees[place] = tree);
        self.trees.extend(trees);
        Ok(values)
    }

    /// A round's trees, which are added to the training margins.
    fn grow(&mut self, rate: f64) -> Result<Vec<Tree>> {
        let problem = Arc::clone(&self.problem);
        let (parallel, width) = (problem.settings.num_parallel_tree, problem.tree_width());
        let key = self.key(random::RANKING, self.rounds());
        self.gradients.set_gradients(&problem, &mut *self.backend, key)?;
        let mut trees = Vec::new();
        let round = self.rounds();
        let last_draw = match problem.settings.sampling_method {
            SamplingMethod::Uniform => round - round % problem.settings.subsample_freq,
            _ => round,
        };
        for index in 0..parallel {
            let (count, rounded) =
                self.sample(self.key(random::ROWS, last_draw * parallel + index))?;
            let key = self.key(random::COLUMNS, round * parallel + index);
            let root_stats = |(tree, outputs)| RootStats {
                output: tree * width,
                key: key.child(tree as u64),
                outputs,
                count,
            };
            let all_root_stats = Vec::from_iter(rounded.chunks(width).enumerate().map(root_stats));
            for together in all_root_stats.chunks(self.grower.trees_together()) {
                let backend = &mut *self.backend;
                let mut grown_trees = self.grower.grow(&problem, backend, together)?;
                leaves::finish(&mut grown_trees, rate / parallel as f64, &problem, backend)?;
                // The trees of a forest all start from the same margins.
                if parallel == 1 {
                    backend.add_leaves(&grown_trees)?;
                }
                trees.extend(grown_trees.into_iter().map(|grown| grown.tree));
            }
        }
        if parallel > 1 {
            self.add(&trees, 0..1)?;
        }
        Ok(trees)
    }

    fn sample(&mut self, key: RandomKey) -> Result<Pass> {
        let (problem, backend) = (&*self.problem, &mut *self.backend);
        let sample = match (problem.settings.sampling_method, problem.settings.subsample) {
            (SamplingMethod::Uniform | SamplingMethod::Gradient, 1.0) => Sample::All,
            (SamplingMethod::Uniform, share) => Sample::Uniform(Bernoulli::new(key, share)),
            _ => {
                self.gradients.round(problem, backend, &Sample::All)?;
                let mut rows = backend.count_sizes()?;
                problem.context.collective.all_reduce_sum(bytemuck::cast_slice_mut(&mut rows))?;
                Sample::gradient_based(&problem.settings, key, &rows)
            }
        };
        self.gradients.round(problem, backend, &sample)
    }

    fn add(&mut self, trees: &[Tree], mut tables: Range<usize>) -> Result<()> {
        if trees.is_empty() || tables.is_empty() {
            return Ok(());
        }
        let forest = FlatEnsemble::new(trees);
        tables.try_for_each(|table| self.backend.add_trees(table, &forest))
    }

    /// Each metric on each evaluation set.
    pub(crate) fn measure(&mut self) -> Result<Vec<f64>> {
        let (measures, mut values) = (self.problem.measures(), Vec::new());
        for (index, eval_set) in self.problem.eval_sets.iter().enumerate() {
            let sums = self.backend.measure(index)?;
            let margins = match eval_set.evaluator.needs_margins(measures) {
                true => self.backend.margins(eval_set.table)?,
                false => Vec::new(),
            };
            let metric_values = eval_set.evaluator.metric_values(measures, sums, &margins);
            values.extend(metric_values.map_err(|error| error.in_set(&eval_set.name))?);
        }
        Ok(values)
    }

    /// The current margins of the evaluation set at this index, output after output.
    pub(crate) fn margins(&mut self, eval_set: usize) -> Result<Vec<f64>> {
        self.backend.margins(self.problem.eval_sets[eval_set].table)
    }

    /// The model of the finished rounds.
    pub(crate) fn model(&self, best_rounds: Option<usize>) -> Model {
        self.model_of(self.trees.clone(), best_rounds)
    }

    /// The model of those finished `rounds` alone, or `None` if it lacks some.
    pub(crate) fn model_of_rounds(&self, rounds: Range<usize>) -> Option<Model> {
        let [start, end] =
            [rounds.start, rounds.end].map(|at| at.checked_mul(self.trees_per_round()));
        Some(self.model_of(self.trees.get(start?..end?)?.to_vec(), None))
    }

    pub(crate) fn into_model(mut self, best_rounds: Option<usize>) -> Model {
        let trees = std::mem::take(&mut self.trees);
        self.model_of(trees, best_rounds)
    }

    fn model_of(&self, trees: Vec<Tree>, best_rounds: Option<usize>) -> Model {
        let (problem, n_estimators) = (&*self.problem, trees.len() / self.trees_per_round());
        let settings = Settings { n_estimators, ..problem.settings.clone() };
        problem.binning.trimmed(Model {
            schema: problem.binning.schema.clone(),
            unknown_category: settings.unknown_category,
            classes: problem.task.classes.clone(),
            target_names: problem.target_names.clone(),
            link: problem.task.model_link,
            intercepts: problem.intercepts.clone(),
            needs_offset: problem.training().offsets.is_some()
                && problem.offset_features.is_empty(),
            offset_features: problem.offset_features.clone(),
            trees,
            trees_per_round: self.trees_per_round(),
            best_rounds,
            params: settings.record(),
            calibration: None,
            transform: Transform::default(),
            members: Vec::new(),
            sparse_training: problem.sparse_training,
        })
    }
}
