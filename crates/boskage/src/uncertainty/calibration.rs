//! Calibrates intervals and sets on held-out rows.

use boskage_model::{Calibration, Link, Residuals};
use boskage_runtime::ensure;
use boskage_train::{Assessment, TaskKind};

use super::noise;
use crate::{Booster, Dataset, Evaluator, Predictor, Result};

/// How the width of the intervals varies from row to row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IntervalWidth {
    /// It follows the noise, as far as the calibration rows reveal that.
    #[default]
    Adaptive,
    /// Only as the model's own quantiles or spread do.
    Constant,
}

impl Booster {
    /// Returns a copy of the model that can predict [intervals](Predictor::intervals), whose width follows the
    /// noise. The rows of `data` must not have been used in training.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?;
    /// let held_out = Dataset::new(Table::from_rows([1, 2, 4], 1)?, [0.5, 1.5, 5.5])?;
    /// let booster = booster.calibrate_interval(&held_out)?;
    ///
    /// let intervals = booster.predictor().intervals(&Table::from_rows([3], 1)?, 0.75)?;
    /// let [lower, upper] = intervals.values() else { unreachable!() };
    /// assert!((lower - 4.5).abs() < 0.01 && (upper - 5.5).abs() < 0.01);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn calibrate_interval(&self, data: &Dataset<'_>) -> Result<Self> {
        self.evaluator().calibrate_interval(data, IntervalWidth::Adaptive)
    }

    /// Returns a copy of a classifier that can predict [sets](Predictor::sets) of classes. The rows of `data`
    /// must not have been used in training.
    ///
    /// ```
    /// # use boskage::{Dataset, Objective, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [0, 0, 1, 1])?;
    /// let booster = Trainer::new(&Params::new().objective(Objective::Logistic), &data).run()?;
    /// let held_out = Dataset::new(Table::from_rows([0, 2, 5], 1)?, [0, 0, 1])?;
    /// let booster = booster.calibrate_set(&held_out)?;
    /// assert_eq!(booster.predictor().sets(&Table::from_rows([9], 1)?, 0.75)?, [false, true]);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn calibrate_set(&self, data: &Dataset<'_>) -> Result<Self> {
        self.evaluator().calibrate_set(data)
    }
}

impl Evaluator<'_> {
    /// Does what [`Booster::calibrate_interval`] does, with these options and this kind of `width`.
    pub fn calibrate_interval(&self, data: &Dataset<'_>, width: IntervalWidth) -> Result<Booster> {
        let (booster, model) = (self.booster, &self.booster.model);
        ensure!(
            !matches!(model.objective(), Some("cox" | "aft")),
            Parameter,
            "a survival model has no intervals: a censored time gives no error to measure"
        );
        ensure!(
            model.classes.is_none() || model.link == Link::Sigmoid,
            Parameter,
            "a model of classes has no intervals, which are for regression; use calibrate_set"
        );
        let thread_pool = self.thread_pool(data)?;
        let assessment = booster.assess(data, &thread_pool)?;
        check_unweighted(&assessment)?;
        let Assessment { targets, margins, .. } = &assessment;
        if model.link.family().is_some() {
            let (locations, spreads) = margins.split_at(targets.rows);
            let rows = Vec::from_iter(
                locations.iter().zip(spreads).map(|(&location, &spread)| [location, spread]),
            );
            let calibration = Calibration::of_distribution(model, &rows, targets.column(0));
            return Ok(booster.with_calibration(calibration.expect("the model has a distribution")));
        }

        let predictions = assessment.predictions();
        let predictions = Vec::from_iter(predictions.chunks(targets.rows));
        let residuals_of = |(output, predicted): (usize, &&[f64])| {
            let labels = targets.labels_of(output)[0].iter();
            Vec::from_iter(labels.zip(*predicted).map(|(label, prediction)| label - prediction))
        };
        let mut residuals = Vec::from_iter(predictions.iter().enumerate().map(residuals_of));
        let mut noise_models = Vec::new();
        // Several quantiles follow the noise by themselves.
        if width == IntervalWidth::Adaptive && model.targets() == model.outputs() {
            let features = booster.cache.features(model, data.table(), &thread_pool)?;
            noise_models = noise::fit_and_divide(
                model,
                &features,
                &predictions,
                &mut residuals,
                &self.execution,
            )?;
        }
        let by_row =
            (0..targets.rows).flat_map(|row| residuals.iter().map(move |of_output| of_output[row]));
        let residuals = Residuals::new(&Vec::from_iter(by_row), model.outputs(), noise_models);
        Ok(booster.with_calibration(Calibration::Residuals(residuals)))
    }

    /// Does what [`Booster::calibrate_set`] does, with these options.
    pub fn calibrate_set(&self, data: &Dataset<'_>) -> Result<Booster> {
        let thread_pool = self.thread_pool(data)?;
        let assessment = self.booster.assess(data, &thread_pool)?;
        check_unweighted(&assessment)?;
        let offsets = data.offsets_for(self.booster.model.offsets_per_row());
        let probabilities = self.predictor(offsets.as_deref()).class_probabilities(data.table())?;
        let classes = assessment.targets.column(0);
        if assessment.task.kind() == TaskKind::Binary
            && let Some(row) = classes.iter().position(|class| class.fract() != 0.0)
        {
            boskage_runtime::bail!(
                Row("label", row),
                "{:?} is not one of the classes 0 and 1",
                classes[row]
            );
        }
        let of_true_classes =
            probabilities.rows().zip(classes).map(|(row, &class)| row[class as usize]);
        Ok(self.booster.with_calibration(Calibration::of_true_classes(of_true_classes.collect())))
    }

    fn predictor<'p>(&'p self, offsets: Option<&'p Vec<f64>>) -> Predictor<'p> {
        let mut predictor = self.booster.predictor();
        predictor.execution = self.execution.clone();
        match offsets {
            Some(offsets) => predictor.offsets(offsets),
            None => predictor,
        }
    }
}

fn check_unweighted(assessment: &Assessment<'_>) -> Result<()> {
    ensure!(
        assessment
            .targets
            .weights()
            .is_none_or(|weights| weights.iter().all(|&weight| weight == 1.0)),
        Data,
        "coverage counts rows, so calibration takes no weights; drop them"
    );
    Ok(())
}
