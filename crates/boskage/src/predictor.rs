//! Prediction for whole tables.

use boskage_model::{EarlyStop, Link, PredictOptions, PredictRequest, RowScorer, best_class};
use boskage_runtime::{bail, ensure};

use crate::execution::{Execution, Executor, execution_setters};
use crate::{Booster, Output, Result, RowPredictor, Table};

/// Reading one cell of a table takes about as long as walking this many trees.
const TREES_PER_CELL: usize = 4;

impl Booster {
    /// Predicts for each row of `table`. A classifier predicts probabilities.
    pub fn predict(&self, table: &Table<'_>) -> Result<Predictions> {
        self.predictor().predict(table)
    }

    /// Starts a prediction with options.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor {
            booster: self,
            output: Output::Value,
            rounds: None,
            offsets: None,
            early_stop: None,
            execution: Execution::default(),
        }
    }
}

/// The options of a prediction, from [`Booster::predictor`].
///
/// ```
/// # use boskage::{Dataset, Objective, Output, Params, Table, Trainer};
/// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [0, 0, 1, 1])?;
/// # let booster = Trainer::new(&Params::new().objective(Objective::Logistic), &data).run()?;
/// let log_odds = booster.predictor().output(Output::Margin).rounds(10).predict(data.table())?;
/// assert!(log_odds.values()[0] < 0.0);
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `predict`"]
pub struct Predictor<'p> {
    pub(crate) booster: &'p Booster,
    output: Output,
    rounds: Option<usize>,
    pub(crate) offsets: Option<&'p [f64]>,
    early_stop: Option<EarlyStop>,
    pub(crate) execution: Execution,
}

impl<'p> Predictor<'p> {
    /// Sets what to compute for each row: values, margins or leaf indices.
    pub fn output(self, output: Output) -> Self {
        Self { output, ..self }
    }

    /// Uses the first `rounds` rounds instead of [`Booster::best_rounds`].
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: Some(rounds), ..self }
    }

    /// Sets the offsets that are added to the margins (XGBoost's `base_margin`): one for each row
    /// and output, in row-major order.
    pub fn offsets(self, offsets: &'p [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// For a classifier, stops adding trees to a row once its best class leads the next by more than
    /// `margin`. That is checked after every `freq` rounds. It is LightGBM's `pred_early_stop`, and is for
    /// matching its results: a full prediction is usually faster.
    pub fn early_stop(self, margin: f64, freq: usize) -> Self {
        Self { early_stop: Some(EarlyStop { margin, freq }), ..self }
    }

    execution_setters!();

    /// Predicts for each row of `table`.
    pub fn predict(&self, table: &Table<'_>) -> Result<Predictions> {
        let (executor, request) = self.prepare(table)?;
        let values = executor.predict(&request, self.booster)?;
        Ok(Predictions { values, rows: table.rows(), width: request.options.width() })
    }

    /// The mean of what several `predictors` give for each row, such as those of the folds of a
    /// cross-validation. Models that predict only a class give the class of their mean margins.
    ///
    /// ```
    /// # use boskage::{Booster, Dataset, Folds, Params, Predictor, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4, 5, 6], 1)?, [1, 1, 1, 5, 5, 5])?;
    /// let mut training = Trainer::new(&Params::new(), &data).start_folds(&Folds::new(3))?;
    /// while training.step()? {}
    /// let boosters = Vec::from_iter(training.boosters());
    /// let predictors = Vec::from_iter(boosters.iter().map(Booster::predictor));
    /// assert!(Predictor::predict_mean(&predictors, data.table())?.values()[5] > 4.0);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn predict_mean(predictors: &[Self], table: &Table<'_>) -> Result<Predictions> {
        let [first, others @ ..] = predictors else { bail!(Parameter, "a mean needs a model") };
        ensure!(first.output != Output::Leaf, Parameter, "the indices of leaves have no mean");
        let meaning = |predictor: &Self| {
            let model = &predictor.booster.model;
            (predictor.output, model.link, model.outputs(), predictor.booster.classes())
        };
        ensure!(
            others.iter().all(|other| meaning(other) == meaning(first)),
            Parameter,
            "the models differ in their outputs, their classes or their link, and so have no mean"
        );

        let link = first.options()?.link();
        let gives_classes = matches!(link, Link::BestClass | Link::Step);
        let output = if gives_classes { Output::Margin } else { first.output };
        let mut mean = first.clone().output(output).predict(table)?;
        for other in others {
            let values = other.clone().output(output).predict(table)?.values;
            mean.values.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        mean.values.iter_mut().for_each(|sum| *sum /= predictors.len() as f64);
        match link {
            Link::Step => mean.values.chunks_mut(mean.width).for_each(|row| link.apply(row)),
            Link::BestClass => {
                let class_of = |row| first.booster.model.class_number(best_class(row) as usize);
                mean =
                    Predictions { values: mean.rows().map(class_of).collect(), width: 1, ..mean };
            }
            _ => {}
        }
        Ok(mean)
    }

    /// Returns a predictor for one row at a time, with this output and these rounds.
    #[inline]
    pub fn for_rows(&self) -> Result<RowPredictor<'p>> {
        ensure!(
            self.offsets.is_none(),
            Parameter,
            "give each row its offsets, with predict_with_offsets"
        );
        ensure!(self.early_stop.is_none(), Parameter, "single rows take no early stopping");
        Ok(RowPredictor(RowScorer::new(self.options()?, &self.booster.cache)))
    }

    /// The number of values that each row gets.
    pub fn width(&self) -> Result<usize> {
        Ok(self.options()?.width())
    }

    pub(crate) fn prepare<'t>(
        &'t self,
        table: &'t Table<'_>,
    ) -> Result<(Executor, PredictRequest<'t>)> {
        let options = self.options()?;
        let cost = table.rows() * options.trees.div_ceil(TREES_PER_CELL);
        let executor = self.execution.executor(table, cost)?;
        let (cache, thread_pool) = (&self.booster.cache, &executor.thread_pool);
        let request = PredictRequest::new(options, cache, table, self.offsets, thread_pool)?;
        self.early_stop.iter().try_for_each(|rule| rule.check(options))?;
        Ok((executor, PredictRequest { early_stop: self.early_stop, ..request }))
    }

    fn options(&self) -> Result<PredictOptions<'p>> {
        PredictOptions::new(&self.booster.model, self.output, self.rounds)
    }
}

/// A matrix of predictions, with one row for each row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    pub(crate) values: Vec<f64>,
    pub(crate) rows: usize,
    pub(crate) width: usize,
}

impl Predictions {
    /// All values, in row-major order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Takes the [`values`](Self::values) without copying them.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// The number of values for each row: one for each output or, for leaf indices, each tree.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Iterates over each row's values.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        (0..self.rows).map(|row| &self.values[row * self.width..][..self.width])
    }
}
