//! Prediction.

use std::sync::Arc;

use boskage_model::Request;
use boskage_runtime::{StopCheck, Workers};

use crate::{Booster, Device, Output, Result, Table, placement};

/// A way to predict with a [`Booster`].
///
/// ```
/// # use boskage::{Dataset, Objective, Output, Params, Table, Trainer};
/// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [0, 0, 1, 1])?;
/// # let booster = Trainer::new(&Params::new().objective(Objective::Logistic), &data).run()?;
/// let log_odds = booster.predictor().output(Output::Margin).rounds(10).predict(data.table())?;
/// assert!(log_odds.values()[0] < 0.0);
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing happens until `predict`"]
pub struct Predictor<'p> {
    booster: &'p Booster,
    output: Output,
    rounds: Option<usize>,
    offsets: Option<&'p [f64]>,
    device: Option<Device>,
    n_jobs: usize,
    stop_check: Option<StopCheck>,
}

impl<'p> Predictor<'p> {
    pub(crate) fn new(booster: &'p Booster) -> Self {
        Self {
            booster,
            output: Output::Value,
            rounds: None,
            offsets: None,
            device: None,
            n_jobs: 0,
            stop_check: None,
        }
    }

    /// What to give for each row.
    pub fn output(self, output: Output) -> Self {
        Self { output, ..self }
    }

    /// Uses the first `rounds` rounds, instead of [`Booster::best_rounds`].
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: Some(rounds), ..self }
    }

    /// Margins to build on: one for each row and output, row after row.
    pub fn offsets(self, offsets: &'p [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// Where to predict. The results are the same.
    pub fn device(self, device: Device) -> Self {
        Self { device: Some(device), ..self }
    }

    /// The number of threads. With 0, it is as many as the process may use and the work repays.
    pub fn n_jobs(self, n_jobs: usize) -> Self {
        Self { n_jobs, ..self }
    }

    /// As [`Trainer::interrupt_when`](crate::Trainer::interrupt_when).
    pub fn interrupt_when(self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { stop_check: Some(Arc::new(should_stop)), ..self }
    }

    /// Predicts for each row of `table`.
    pub fn predict(&self, table: &Table<'_>) -> Result<Predictions> {
        let device = placement::choose(self.device, [table])?;
        let request =
            Request::new(self.booster.model(), table, self.output, self.rounds, self.offsets)?;
        let work = table.stored_cells() + table.rows() * request.trees;
        let workers = Workers::for_job(self.n_jobs, work).stopping_on(self.stop_check.clone());
        let values = match device {
            Device::Cuda(number) => {
                boskage_cuda::predict(&request, self.booster.forest(), number, &workers)?
            }
            _ => request.run(self.booster.forest(), &workers)?,
        };
        Ok(Predictions { values, rows: table.rows(), width: request.width() })
    }
}

/// The same number of values for each row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    values: Vec<f64>,
    rows: usize,
    width: usize,
}

impl Predictions {
    pub(crate) fn new(values: Vec<f64>, rows: usize, width: usize) -> Self {
        Self { values, rows, width }
    }

    /// Row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Row after row.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// How many values each row has: one, or one for each class, or one for each tree.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Each row's values.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        (0..self.rows).map(|row| &self.values[row * self.width..][..self.width])
    }
}
