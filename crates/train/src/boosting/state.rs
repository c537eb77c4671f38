//! One model in training, and the steps of a boosting round: sample rows, compute their gradients, grow
//! trees, fit their leaves, update the margins, and compute the metrics.

use std::ops::Range;
use std::sync::Arc;

use boskage_math::RandomKey;
use boskage_model::{FlatEnsemble, Model, Profile, Tree};
use boskage_runtime::Result;

use super::bagging;
use super::dart::Dropout;
use super::device_rounds::Queued;
use super::gradients::{Gradients, SampleGradients};
use crate::additive;
use crate::backend::sampling::{Sample, SamplePlan};
use crate::backend::{Backend, GrownTree};
use crate::binning::drop_unused_categories;
use crate::linear::CoordinateDescent;
use crate::params::{Boosting, SamplingMethod, Settings, random};
use crate::setup::Problem;
use crate::tree::{Grower, LeafFitter, RootStats, finish_device_trees};

pub struct BoostingState<'a> {
    pub(super) problem: Arc<Problem<'a>>,
    pub(super) backend: Box<dyn Backend + 'a>,
    grower: Grower,
    gradients: Gradients,
    pub(super) trees: Vec<Tree>,
    /// How many of the rounds are an initial model's.
    pub(super) adopted_rounds: usize,
    /// How many of the first rounds are the additive start's.
    pub(super) additive_rounds: usize,
    /// The trees of all those rounds, from when the first is needed.
    additive_trees: Vec<Tree>,
    /// Present if the back end takes whole rounds.
    pub(super) queued: Option<Queued>,
    pub(super) profile: Option<Profile>,
}

impl<'a> BoostingState<'a> {
    pub fn new(problem: Arc<Problem<'a>>, mut backend: Box<dyn Backend + 'a>) -> Result<Self> {
        // All shards must make the same calls, so each keeps to what the smallest can do.
        let capacities = problem.context.collective().share(backend.capacity())?;
        let capacity = capacities.into_iter().fold(backend.capacity(), |a, b| a.common(b));
        Ok(Self {
            grower: Grower::new(capacity),
            gradients: Gradients::new(&problem),
            trees: Vec::new(),
            adopted_rounds: 0,
            additive_rounds: additive::rounds(&problem),
            additive_trees: Vec::new(),
            queued: Queued::if_possible(&problem, &mut *backend),
            profile: None,
            backend,
            problem,
        })
    }

    pub(super) fn problem(&self) -> &Problem<'a> {
        &self.problem
    }

    pub(super) fn rounds(&self) -> usize {
        self.trees.len() / self.trees_per_round()
    }

    fn trees_per_round(&self) -> usize {
        let Problem { settings, data, .. } = &*self.problem;
        match settings.boosting {
            Boosting::Linear => (1 + data.binning.columns.len()) * self.problem.outputs(),
            _ => settings.trees_per_round(self.problem.outputs()),
        }
    }

    /// The key of the `counter`-th draw from one of the [`random`] streams.
    pub(super) fn key(&self, stream: u64, counter: usize) -> RandomKey {
        RandomKey::new(self.problem.settings.random_state).child(stream).child(counter as u64)
    }

    /// Takes over whole rounds of an initial model.
    pub(super) fn adopt(&mut self, trees: Vec<Tree>) -> Result<()> {
        let first_table = usize::from(self.problem.has_independent_rounds);
        self.add_to_margins(&trees, first_table..self.problem.data.tables.len())?;
        self.trees.extend(trees);
        self.adopted_rounds = self.rounds();
        Ok(())
    }

    /// Adds a round, and returns the [metrics](Self::measure) after it. After an error, only the
    /// [`model`](Self::model) of the earlier rounds is still valid.
    pub(super) fn step(&mut self, learning_rate: f64) -> Result<Vec<f64>> {
        self.problem.context.thread_pool.check_interrupt()?;
        if self.rounds() < self.additive_rounds {
            return self.step_additively();
        }
        if let Some(passes) = self.problem.settings.linear_passes
            && self.problem.settings.boosting == Boosting::Linear
        {
            let mut descent = CoordinateDescent::new(Arc::clone(&self.problem))?;
            (0..passes).try_for_each(|_| descent.pass(learning_rate))?;
            return self.add_round(descent.trees());
        }
        if self.queued.is_some() {
            return self.step_on_device(learning_rate);
        }
        let tables = self.problem.data.tables.len();

        // Unless the booster is DART, nothing is dropped.
        let dropout = self.draw_dropout(learning_rate);
        let per_round = self.trees_per_round();
        let trees_of = |&round: &usize| round * per_round..(round + 1) * per_round;
        let dropped = Vec::from_iter(dropout.rounds.iter().flat_map(trees_of));
        let negated = self.scaled_copies(&dropped, -1.0);
        let mut shrunk = self.scaled_copies(&dropped, dropout.shrinkage);
        shrunk.iter_mut().for_each(|tree| LeafFitter::new(&self.problem).after_scaling(tree));

        self.add_to_margins(&negated, 0..tables)?;
        let new_trees = self.grow_round(dropout.learning_rate)?;
        self.add_to_margins(&new_trees, 1..tables)?;
        self.add_to_margins(&shrunk, 0..tables)?;
        let metrics = self.measure()?;

        for (index, tree) in dropped.into_iter().zip(shrunk) {
            self.trees[index] = tree;
        }
        self.trees.extend(new_trees);
        Ok(metrics)
    }

    /// [`step`](Self::step), for a round of the additive start.
    fn step_additively(&mut self) -> Result<Vec<f64>> {
        if self.additive_trees.is_empty() {
            self.additive_trees = additive::fit(&self.problem)?;
        }
        let new_trees = self.additive_trees[self.trees.len()..][..self.trees_per_round()].to_vec();
        self.add_round(new_trees)
    }

    /// The end of a [`step`](Self::step) whose trees the back end has not grown.
    fn add_round(&mut self, new_trees: Vec<Tree>) -> Result<Vec<f64>> {
        self.add_to_margins(&new_trees, 0..self.problem.data.tables.len())?;
        let metrics = self.measure()?;
        self.trees.extend(new_trees);
        Ok(metrics)
    }

    fn draw_dropout(&self, learning_rate: f64) -> Dropout {
        let earlier_rates = self.trees.iter().step_by(self.trees_per_round()).map(|tree| tree.rate);
        let key = self.key(random::DROPOUT, self.rounds());
        Dropout::new(&self.problem.settings, key, learning_rate, earlier_rates)
    }

    fn scaled_copies(&self, indices: &[usize], factor: f64) -> Vec<Tree> {
        let mut copies = Vec::from_iter(indices.iter().map(|&index| self.trees[index].clone()));
        copies.iter_mut().for_each(|tree| tree.scale(factor));
        copies
    }

    /// Grows one round's trees, and adds them to the training margins.
    fn grow_round(&mut self, learning_rate: f64) -> Result<Vec<Tree>> {
        let problem = Arc::clone(&self.problem);
        let (parallel_trees, round) = (problem.settings.num_parallel_tree, self.rounds());
        let key = self.key(random::RANKING, round);
        self.backend.precompute_gradients(key)?;
        self.grower.begin_round(&problem.trees, &self.trees);
        let moves_margins = !problem.has_independent_rounds;

        let mut trees = Vec::new();
        let mut add = |backend: &mut dyn Backend, mut grown: Vec<GrownTree>| {
            LeafFitter::new(&problem).fit(
                &mut grown,
                learning_rate / parallel_trees as f64,
                backend,
            )?;
            if parallel_trees == 1 && moves_margins {
                backend.add_leaves(&grown)?;
            }
            trees.extend(grown.into_iter().map(|grown| grown.tree));
            Result::Ok(())
        };
        for index in 0..parallel_trees {
            let (rows, columns_key) = self.draws(round, index);
            if let Some(grower) = self.backend.device_grower() {
                grower.start_trees(rows, columns_key)?;
                grower.finish_trees(None)?;
                let grown = finish_device_trees(&problem.trees, &grower.take_trees()?);
                add(&mut *self.backend, grown)?;
                continue;
            }
            let SampleGradients { count, outputs } =
                self.sample_gradients(rows, self.rows_key(round, index))?;
            let width = problem.trees.width;
            let root = |(tree, outputs)| RootStats {
                output: tree * width,
                key: columns_key.child(tree as u64),
                outputs,
                count,
            };
            let roots = Vec::from_iter(outputs.chunks(width).enumerate().map(root));
            for roots in roots.chunks(self.grower.trees_together()) {
                let backend = &mut *self.backend;
                let grown = self.grower.grow(&problem.trees, &problem.context, backend, roots)?;
                add(backend, grown)?;
            }
        }
        // Parallel trees all start from the same margins, so none is added until all are grown.
        if parallel_trees > 1 && moves_margins {
            self.add_to_margins(&trees, 0..1)?;
        }
        Ok(trees)
    }

    /// How the `index`-th of a round's parallel trees samples its rows, and the key of its other draws.
    pub(super) fn draws(&self, round: usize, index: usize) -> (SamplePlan, RandomKey) {
        let settings = &self.problem.settings;
        let columns_key = self.key(random::COLUMNS, round * settings.num_parallel_tree + index);
        (SamplePlan::new(settings, self.rows_key(round, index)), columns_key)
    }

    fn rows_key(&self, round: usize, index: usize) -> RandomKey {
        let settings = &self.problem.settings;
        // A bagging sample is kept for `subsample_freq` rounds.
        let round_of_sample = match settings.sampling_method {
            SamplingMethod::Uniform => round - round % settings.subsample_freq,
            SamplingMethod::Gradient | SamplingMethod::Goss => round,
        };
        self.key(random::ROWS, round_of_sample * settings.num_parallel_tree + index)
    }

    /// Draws the rows of the next trees, and computes their gradients.
    fn sample_gradients(&mut self, plan: SamplePlan, key: RandomKey) -> Result<SampleGradients> {
        let (problem, backend) = (&*self.problem, &mut *self.backend);
        let sample = match plan {
            _ if problem.settings.bags_unevenly() => bagging::draw_unevenly(problem, key),
            SamplePlan::All => Sample::All,
            SamplePlan::Uniform(draw) => Sample::Uniform(draw),
            SamplePlan::GradientBased(method, key) => {
                // These choose rows by the size of their gradients, so all rows need one first.
                self.gradients.compute(problem, backend, &Sample::All)?;
                let mut rows_by_size = backend.count_magnitudes()?;
                let collective = problem.context.collective();
                collective.all_reduce_sum(bytemuck::cast_slice_mut(&mut rows_by_size))?;
                Sample::gradient_based(method, key, &rows_by_size)
            }
        };
        self.gradients.compute(problem, backend, &sample)
    }

    fn add_to_margins(&mut self, trees: &[Tree], mut tables: Range<usize>) -> Result<()> {
        if trees.is_empty() || tables.is_empty() {
            return Ok(());
        }
        let trees = FlatEnsemble::new(trees);
        tables.try_for_each(|table| self.backend.add_trees(table, &trees))
    }

    /// Each metric on each evaluation set, in the order of the history.
    pub(super) fn measure(&mut self) -> Result<Vec<f64>> {
        let metric_context = self.problem.metric_context();
        let mut values = Vec::new();
        for (index, set) in self.problem.evaluation.sets.iter().enumerate() {
            let measurement =
                self.backend.measure(index).map_err(|error| error.in_set(&set.name))?;
            let needs_margins = set.evaluator.needs_margins(metric_context, &measurement);
            let margins = if needs_margins { self.backend.margins(set.table)? } else { Vec::new() };
            let of_set = set.evaluator.metric_values(metric_context, measurement, &margins);
            values.extend(of_set.map_err(|error| error.in_set(&set.name))?);
        }
        Ok(values)
    }

    pub(super) fn margins(&mut self, eval_set: usize) -> Result<Vec<f64>> {
        self.backend.margins(self.problem.evaluation.sets[eval_set].table)
    }

    /// The model of the finished rounds.
    pub(super) fn model(&self, best_rounds: Option<usize>) -> Model {
        self.model_of(self.trees.clone(), best_rounds)
    }

    /// The model of those `rounds` alone, or `None` if some are not finished.
    pub(super) fn model_of_rounds(&self, rounds: Range<usize>) -> Option<Model> {
        let start = rounds.start.checked_mul(self.trees_per_round())?;
        let end = rounds.end.checked_mul(self.trees_per_round())?;
        Some(self.model_of(self.trees.get(start..end)?.to_vec(), None))
    }

    pub(super) fn into_model(mut self, best_rounds: Option<usize>) -> Model {
        let trees = std::mem::take(&mut self.trees);
        self.model_of(trees, best_rounds)
    }

    fn model_of(&self, trees: Vec<Tree>, best_rounds: Option<usize>) -> Model {
        let Problem { settings, data, objective, .. } = &*self.problem;
        let n_estimators = trees.len() / self.trees_per_round();
        let settings = Settings { n_estimators, ..Settings::clone(settings) };
        let model = Model {
            schema: data.binning.schema.clone(),
            unknown_category: settings.unknown_category,
            classes: objective.task.classes.clone(),
            target_names: data.target_names.clone(),
            link: objective.task.model_link,
            intercepts: objective.intercepts.clone(),
            needs_offset: data.training().offsets.is_some() && data.offset_features.is_empty(),
            offset_features: data.offset_features.clone(),
            trees,
            trees_per_round: self.trees_per_round(),
            best_rounds,
            params: settings.record(),
            calibration: None,
            profile: None,
            metadata: Default::default(),
            transform: data.binning.transform.clone(),
            members: Vec::new(),
            sparse_training: data.sparse_training,
        };
        let model =
            drop_unused_categories(model.with_ranks_as_categories().without_unused_features());
        Model {
            profile: self.profile.clone().map(|profile| profile.within(&model.schema)),
            ..model
        }
    }
}
