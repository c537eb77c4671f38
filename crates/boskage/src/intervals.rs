//! Prediction intervals by split conformal prediction. `boskage_model::Calibration` has the method.

use boskage_model::Calibration;
use boskage_runtime::{bail, ensure};

use crate::{Booster, Predictions, Result};

impl Booster {
    /// Returns a copy of the model that can compute [`intervals`](Self::intervals). The calibration
    /// is saved with the model.
    ///
    /// `predictions` are the model's for rows that were not used in training, and `labels` are the
    /// true values of those rows, in row-major order.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?;
    /// let held_out = booster.predict(&Table::from_rows([1, 2, 4], 1)?)?;
    /// let booster = booster.calibrate_interval(&held_out, &[0.5, 1.5, 5.5])?;
    ///
    /// let intervals = booster.intervals(&booster.predict(&Table::from_rows([3], 1)?)?, 0.75)?;
    /// let [lower, upper] = intervals.values() else { unreachable!() };
    /// assert!((lower - 4.5).abs() < 0.01 && (upper - 5.5).abs() < 0.01);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn calibrate_interval(&self, predictions: &Predictions, labels: &[f64]) -> Result<Self> {
        self.check_width(predictions)?;
        Ok(self.with_calibration(Calibration::new(&self.model, predictions.values(), labels)?))
    }

    /// Whether the model can compute [`intervals`](Self::intervals).
    pub fn is_calibrated(&self) -> bool {
        self.model.calibration.is_some()
    }

    /// Split conformal intervals around `predictions`: a lower and an upper bound for each row and
    /// target, clipped to the range of the objective's labels.
    ///
    /// If a row comes from the same distribution as the calibration rows, its label lies between the
    /// bounds with a probability of at least `coverage`.
    pub fn intervals(&self, predictions: &Predictions, coverage: f64) -> Result<Predictions> {
        let Some(calibration) = &self.model.calibration else {
            bail!(
                Parameter,
                "intervals are not calibrated; call calibrate_interval with held-out rows"
            );
        };
        self.check_width(predictions)?;
        let values = calibration.intervals(&self.model, predictions.values(), coverage)?;
        Ok(Predictions { values, rows: predictions.rows, width: 2 * self.model.targets() })
    }

    pub(crate) fn with_calibration(&self, calibration: Calibration) -> Self {
        let mut booster = self.clone();
        booster.model.calibration = Some(calibration);
        booster
    }

    fn check_width(&self, predictions: &Predictions) -> Result<()> {
        let (width, outputs) = (predictions.width(), self.model.outputs());
        ensure!(
            width == outputs,
            Data,
            "the predictions have {width} values for each row, but the model has {outputs} outputs"
        );
        Ok(())
    }
}
