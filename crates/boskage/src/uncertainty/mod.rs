//! How sure a model is: distributions, their quantiles, and conformal intervals and sets.
//!
//! `boskage_model` has the methods, and `calibration` measures what they need.

#[cfg(feature = "train")]
mod calibration;
#[cfg(feature = "train")]
mod noise;

use boskage_math::exp;
use boskage_model::{Calibration, Distribution, Link, Model, NegativeBinomial};
use boskage_runtime::{bail, chunk_ranges, ensure, ensure_memory, short_list};

#[cfg(feature = "train")]
pub use self::calibration::IntervalWidth;
use crate::{Booster, Family, Output, Predictions, Predictor, Result, Table};

const ROWS_PER_TASK: usize = 1 << 12;

impl Booster {
    /// Whether the model has been calibrated, for [intervals](Predictor::intervals) or for
    /// [sets](Predictor::sets).
    pub fn is_calibrated(&self) -> bool {
        self.model.calibration.is_some()
    }

    pub(crate) fn with_calibration(&self, calibration: Calibration) -> Self {
        self.with_model(Model { calibration: Some(calibration), ..self.model.clone() })
    }
}

/// The distribution of each row's label, from [`Predictor::distributions`].
#[derive(Clone, Debug)]
pub struct Distributions {
    distribution: Distribution,
    margins: Vec<f64>,
}

impl Distributions {
    /// What kind of distribution each row has.
    pub fn family(&self) -> Family {
        self.distribution.family
    }

    /// The degrees of freedom, which only Student's t has.
    pub fn df(&self) -> Option<f64> {
        (self.family() == Family::StudentT).then_some(self.distribution.df)
    }

    /// Each row's location and spread, as its [`Family`] defines them.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = [f64; 2]> {
        self.rows().iter().map(|&margins @ [location, log_spread]| match self.family() {
            Family::NegativeBinomial => {
                let NegativeBinomial { mean, size } = NegativeBinomial::new(margins);
                [mean, 1.0 / size.sqrt()]
            }
            _ => [location, exp(log_spread)],
        })
    }

    fn rows(&self) -> &[[f64; 2]] {
        self.margins.as_chunks().0
    }
}

impl Predictor<'_> {
    /// The distribution of each row's label, under the objectives `normal`, `lognormal`, `student_t` and
    /// `negative_binomial`.
    pub fn distributions(&self, table: &Table<'_>) -> Result<Distributions> {
        let Some(distribution) = self.booster.model.distribution() else {
            bail!(
                Parameter,
                "the objective {} predicts no distribution; train with normal, lognormal, student_t or \
                 negative_binomial",
                self.booster.objective().unwrap_or("custom")
            );
        };
        let margins = self.clone().output(Output::Margin).predict(table)?.values;
        Ok(Distributions { distribution, margins })
    }

    /// Each row's quantile at each of the `levels`. The model must predict
    /// [distributions](Self::distributions), or have those levels in its `quantile_alpha`.
    ///
    /// ```
    /// # use boskage::{Dataset, Objective, Params, Table, Trainer};
    /// let data = Dataset::new(Table::from_rows([0; 4], 1)?, [9.0, 9.0, 11.0, 11.0])?;
    /// let booster = Trainer::new(&Params::new().objective(Objective::Normal), &data).run()?;
    /// let quantiles = booster.predictor().quantiles(data.table(), &[0.5, 0.975])?;
    /// assert!((quantiles.values()[1] - 11.96).abs() < 0.01);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn quantiles(&self, table: &Table<'_>, levels: &[f64]) -> Result<Predictions> {
        ensure!(
            !levels.is_empty() && levels.iter().all(|&level| 0.0 < level && level < 1.0),
            Parameter,
            "the levels are {levels:?}, but there must be some, each above 0 and below 1"
        );
        let (rows, width) = (table.rows(), levels.len());
        let bytes = rows.saturating_mul(width * size_of::<f64>());
        ensure_memory(bytes, format_args!("{width} quantiles for each of {rows} rows"))?;
        if self.booster.objective() == Some("quantile") {
            return self.trained_quantiles(table, levels);
        }
        let distributions = self.distributions(table)?;
        let functions = Vec::from_iter(
            levels.iter().map(|&level| distributions.distribution.quantile_at(level)),
        );
        let mut values = vec![0.0; rows * width];
        let tasks =
            chunk_ranges(0..rows, ROWS_PER_TASK).zip(values.chunks_mut(ROWS_PER_TASK * width));
        self.execution.thread_pool(rows * width)?.map(tasks, |(rows, values)| {
            let quantiles = distributions.rows()[rows]
                .iter()
                .flat_map(|&row| functions.iter().map(move |at| at(row)));
            values.iter_mut().zip(quantiles).for_each(|(value, quantile)| *value = quantile);
        })?;
        Ok(Predictions { values, rows, width })
    }

    fn trained_quantiles(&self, table: &Table<'_>, levels: &[f64]) -> Result<Predictions> {
        let Some(trained) = self.booster.model.quantile_levels() else {
            bail!(Parameter, "the model has several targets; predict gives the quantile of each");
        };
        let outputs = levels.iter().map(|level| trained.iter().position(|known| known == level));
        let Some(outputs) = outputs.collect::<Option<Vec<_>>>() else {
            bail!(
                Parameter,
                "the model has only the quantiles {}; add others to quantile_alpha, or train a distribution",
                short_list(&trained)
            );
        };
        let all = self.clone().output(Output::Value).predict(table)?;
        let values = all.rows().flat_map(|row| outputs.iter().map(|&output| row[output])).collect();
        Ok(Predictions { values, rows: table.rows(), width: levels.len() })
    }

    /// A lower and an upper bound for each row and target, between which its label lies with a probability of
    /// `coverage`. The model must have been [calibrated](Booster::calibrate_interval), or predict
    /// [distributions](Self::distributions).
    pub fn intervals(&self, table: &Table<'_>, coverage: f64) -> Result<Predictions> {
        let model = &self.booster.model;
        let values = match &model.calibration {
            _ if model.link.family().is_some() => {
                model.distribution_intervals(self.distributions(table)?.rows(), coverage)?
            }
            Some(calibration @ Calibration::Residuals(residuals)) => {
                let predictor = self.clone().output(Output::Value);
                let (executor, request) = predictor.prepare(table)?;
                let predicted = executor.predict(&request, self.booster)?;
                let noises =
                    calibration.noise_models().iter().enumerate().map(|(output, noise)| {
                        let own = predicted
                            .iter()
                            .skip(output)
                            .step_by(model.outputs())
                            .copied()
                            .collect();
                        noise.predict(&request.features, own, &executor.thread_pool)
                    });
                residuals.intervals(
                    model,
                    &predicted,
                    &noises.collect::<Result<Vec<_>>>()?,
                    coverage,
                )?
            }
            _ => bail!(
                Parameter,
                "intervals are not calibrated; call calibrate_interval with held-out rows"
            ),
        };
        Ok(Predictions { values, rows: table.rows(), width: 2 * model.targets() })
    }

    /// Whether each class is in each row's set, row after row. A set holds the true class with a probability
    /// of at least `coverage`. The model must have been [calibrated](Booster::calibrate_set).
    pub fn sets(&self, table: &Table<'_>, coverage: f64) -> Result<Vec<bool>> {
        let probabilities = self.class_probabilities(table)?;
        match self.booster.model.prediction_sets(
            &probabilities.values,
            probabilities.width,
            coverage,
        )? {
            Some(sets) => Ok(sets),
            None => {
                bail!(Parameter, "sets are not calibrated; call calibrate_set with held-out rows")
            }
        }
    }

    /// One for each class, even of two.
    fn class_probabilities(&self, table: &Table<'_>) -> Result<Predictions> {
        let (booster, model) = (self.booster, &self.booster.model);
        let is_binary = model.outputs() == 1
            && (model.link == Link::Sigmoid || booster.objective() == Some("logistic_raw"));
        ensure!(
            is_binary || (model.outputs() > 1 && model.classes.is_some()),
            Parameter,
            "sets need a classifier that gives each row one class, and predicts their probabilities"
        );
        let mut predictions = self.clone().output(Output::Margin).predict(table)?;
        booster.margins_to_probabilities(&mut predictions.values);
        if is_binary {
            predictions.values =
                predictions.values.iter().flat_map(|&second| [1.0 - second, second]).collect();
            predictions.width = 2;
        }
        Ok(predictions)
    }
}
