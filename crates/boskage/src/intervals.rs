//! Prediction intervals.

use boskage_model::Calibration;
use boskage_runtime::{ensure, error};

use crate::{Booster, Predictions, Result};

impl Booster {
    /// A copy that can give [`intervals`](Self::intervals), and keeps that in its file. It takes the
    /// model's predictions for rows that had no part in training, and their `labels`, row after row.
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
        Ok(self.with_calibration(Calibration::new(self.model(), predictions.values(), labels)?))
    }

    /// Whether it can give [`intervals`](Self::intervals).
    pub fn is_calibrated(&self) -> bool {
        self.model().calibration.is_some()
    }

    /// Split conformal intervals around its `predictions`: a lower and an upper end for each row and
    /// target. A new row that is drawn as the calibration rows were has its label between them with a
    /// chance of at least `coverage`. They stay within the range of the objective's labels.
    pub fn intervals(&self, predictions: &Predictions, coverage: f64) -> Result<Predictions> {
        let calibration = self.model().calibration.as_ref().ok_or_else(|| {
            error!(
                Parameter,
                "intervals are not calibrated; call calibrate_interval with held-out rows"
            )
        })?;
        self.check_width(predictions)?;
        let ends = calibration.intervals(self.model(), predictions.values(), coverage)?;
        Ok(Predictions::new(ends, predictions.rows().len(), 2 * self.model().targets()))
    }

    /// For this project's other crates; not a stable interface.
    #[doc(hidden)]
    pub fn with_calibration(&self, calibration: Calibration) -> Self {
        let mut booster = self.clone();
        booster.model.calibration = Some(calibration);
        booster
    }

    fn check_width(&self, predictions: &Predictions) -> Result<()> {
        let (given, outputs) = (predictions.width(), self.model().outputs());
        ensure!(
            given == outputs,
            Data,
            "the predictions have {given} values for each row, but the model has {outputs} outputs"
        );
        Ok(())
    }
}
