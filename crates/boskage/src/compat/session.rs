//! Training that a script drives one round at a time.

use std::fmt;
use std::ops::Range;

use boskage_model::Link;
use boskage_runtime::error;
use boskage_train::Settings;

use super::ModelSpec;
use super::edits::select_rounds;
use crate::{Booster, Dataset, Objective, Params, Result, Trainer, Training};

/// A script decides when to stop, so a session plans more rounds than any will ask for.
const PLANNED_ROUNDS: usize = 1_000_000_000;

/// What a [`Session`] starts from, beside its parameters.
#[derive(Debug)]
pub struct SessionInputs<'i, 'a> {
    /// The training set.
    pub data: &'i Dataset<'a>,
    /// The named sets whose margins are kept up to date. They are measured by the parameter
    /// `metric` alone, and so not at all if that is unset.
    pub eval_sets: Vec<(String, &'i Dataset<'a>)>,
    /// The link, and the way to read sparse rows.
    pub spec: &'i ModelSpec,
    /// The starting margin of every output. Outputs that start apart need offsets.
    pub intercept: f64,
    /// Its trees are the first rounds. Its own intercepts and parameters are not used.
    pub init_model: Option<&'i Booster>,
    /// Whether every round starts from the intercept, as in LightGBM's random forest.
    pub has_independent_rounds: bool,
    /// For ranking, the position at which each training row was shown.
    pub positions: Option<&'i [f64]>,
}

/// One run of the trainer, with the same rows and parameters in every round.
pub struct Session<'a> {
    training: Training<'a>,
    outputs: usize,
}

impl<'a> Session<'a> {
    /// `configure` may give the trainer a custom loss, a shard, or a way to be interrupted.
    pub fn start(
        params: Params,
        inputs: SessionInputs<'_, 'a>,
        configure: impl for<'t> FnOnce(Trainer<'t, 'a>) -> Trainer<'t, 'a>,
    ) -> Result<Self> {
        let mut params = params.n_estimators(PLANNED_ROUNDS);
        let init_model = inputs.starting_model(Settings::new(&params)?.objective)?;
        if init_model.is_none() {
            params = params.base_score(inputs.intercept);
        }
        let mut trainer = configure(Trainer::new(&params, inputs.data));
        trainer.inputs.disable_default_metric = true;
        trainer.inputs.has_independent_rounds = inputs.has_independent_rounds;
        trainer.inputs.positions = inputs.positions;
        for (name, data) in inputs.eval_sets {
            trainer = trainer.evaluate(name, data);
        }
        if let Some(booster) = &init_model {
            trainer = trainer.init_model(booster);
        }
        Ok(Self { training: trainer.start()?, outputs: inputs.spec.outputs })
    }

    /// Adds a round. Returns the value of each metric on the first evaluation set, then on the
    /// second, and so on.
    pub fn step(&mut self, learning_rate: f64) -> Result<Vec<f64>> {
        self.training.set_learning_rate(learning_rate);
        self.training.step()?;
        let history = self.training.history().iter();
        Ok(history.filter_map(|series| series.values().last().copied()).collect())
    }

    /// How many rounds are finished, those of an initial model included.
    pub fn rounds(&self) -> usize {
        self.training.rounds()
    }

    /// As [`Training::warnings`].
    pub fn warnings(&self) -> Vec<String> {
        self.training.warnings()
    }

    /// The current margins of the evaluation set at this index, row-major.
    pub fn margins(&mut self, eval_set: usize) -> Result<Vec<f64>> {
        let by_output = self.training.boosting.margins(eval_set)?;
        let rows = by_output.len() / self.outputs;
        let margins_of = |row: usize| by_output[row..].iter().step_by(rows).copied();
        Ok((0..rows).flat_map(margins_of).collect())
    }

    /// A copy of these `rounds` alone. Its cost does not depend on the number of other rounds.
    pub fn copy_rounds(&self, rounds: Range<usize>) -> Result<Booster> {
        let booster = self.training.boosting.model_of_rounds(rounds.clone()).map(Booster::new);
        booster.ok_or_else(|| error!(Parameter, "the model lacks some of the rounds {rounds:?}"))
    }
}

impl SessionInputs<'_, '_> {
    /// The model that the trainer builds on, if it needs one.
    ///
    /// No parameter sets a link or the way to read sparse rows: the trainer takes those from its
    /// initial model. So where they are not our own, even a first round starts from a model.
    fn starting_model(&self, objective: Objective) -> Result<Option<Booster>> {
        let has_foreign_link = matches!(
            (objective, self.spec.link),
            (Objective::SquaredLogError, Link::Identity) | (Objective::OneVsAll, Link::Sigmoid)
        );
        let intercepts = vec![self.intercept; self.spec.outputs];
        let booster = match self.init_model {
            Some(booster) => {
                select_rounds(booster, &Vec::from_iter(0..booster.rounds()), intercepts)?
            }
            None if has_foreign_link || self.spec.absent_is_missing => {
                self.spec.untrained(self.data.table(), intercepts)?
            }
            None => return Ok(None),
        };
        self.spec.apply_to(&booster, self.data.offsets().is_some()).map(Some)
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("rounds", &self.rounds()).finish_non_exhaustive()
    }
}

/// The intercept of each output that minimises the objective of the `trainer` on its labels.
pub fn find_intercepts(trainer: Trainer<'_, '_>) -> Result<Vec<f64>> {
    Ok(trainer.problem()?.objective.intercepts)
}

/// The factor by which the `trainer` scales its default penalties: about the hessian of a typical
/// row if tiny weights or labels make that small, and otherwise 1.
pub fn find_penalty_scale(trainer: Trainer<'_, '_>) -> Result<f64> {
    // The unscaled default of `reg_lambda` is 1.
    Ok(trainer.problem()?.settings.reg_lambda)
}

/// For each column of `data`, the edges between the bins that these `params` give it. `None` for a column that
/// no tree can split. The bins of a categorical column are its codes.
pub fn find_bin_edges(params: Params, data: &Dataset<'_>) -> Result<Vec<Option<Vec<f64>>>> {
    let problem = Trainer::new(&params, data).problem()?;
    let mut edges = vec![None; data.table().columns()];
    for column in &problem.data.binning.columns {
        let between_codes = (1..column.value_bins()).map(|code| code as f64);
        edges[column.feature] = Some(if column.is_categorical() {
            between_codes.collect()
        } else {
            column.edges.clone()
        });
    }
    Ok(edges)
}
