//! Prediction.

use boskage_model::{PredictOptions, PredictRequest, RowScorer};
use boskage_runtime::ensure;

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Output, Result, RowPredictor, Table};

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
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `predict`"]
pub struct Predictor<'p> {
    booster: &'p Booster,
    output: Output,
    rounds: Option<usize>,
    offsets: Option<&'p [f64]>,
    execution: Execution,
}

impl<'p> Predictor<'p> {
    pub(crate) fn new(booster: &'p Booster) -> Self {
        Self {
            booster,
            output: Output::Value,
            rounds: None,
            offsets: None,
            execution: Execution::default(),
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

    execution_setters!();

    /// Predicts for each row of `table`.
    pub fn predict(&self, table: &Table<'_>) -> Result<Predictions> {
        let options = self.options()?;
        let run = self.execution.start(table, work(table, options))?;
        let values = run.predict(
            &PredictRequest::new(options, self.booster.cache(), table, self.offsets)?,
            self.booster,
        )?;
        Ok(Predictions { values, rows: table.rows(), width: options.width() })
    }

    /// For this project's other crates; not a stable interface.
    #[cfg(feature = "train")]
    #[doc(hidden)]
    pub fn predict_into(
        mut self,
        table: &Table<'_>,
        room: &mut boskage_cuda::ForeignRoom,
    ) -> Result<()> {
        self.execution.device.get_or_insert(crate::Device::Cuda(room.device()));
        let options = self.options()?;
        let run = self.execution.start(table, work(table, options))?;
        run.predict_into(
            &PredictRequest::new(options, self.booster.cache(), table, self.offsets)?,
            self.booster,
            room,
        )
    }

    /// Predicts with this output and these rounds for one row at a time, on the calling thread.
    #[inline]
    pub fn for_rows(&self) -> Result<RowPredictor<'p>> {
        ensure!(
            self.offsets.is_none(),
            Parameter,
            "give each row its offsets, with predict_with_offsets"
        );
        Ok(RowPredictor(RowScorer::new(self.options()?, self.booster.cache())))
    }

    /// How many values each row gets.
    pub fn width(&self) -> Result<usize> {
        Ok(self.options()?.width())
    }

    fn options(&self) -> Result<PredictOptions<'p>> {
        PredictOptions::new(self.booster.model(), self.output, self.rounds)
    }
}

/// In cells of a table, of which one takes about as long to read as four trees do to walk.
fn work(table: &Table<'_>, options: PredictOptions<'_>) -> usize {
    table.rows() * options.trees.div_ceil(4)
}

/// The same number of values for each row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    values: Vec<f64>,
    rows: usize,
    width: usize,
}

impl Predictions {
    /// For this project's other crates; not a stable interface.
    #[doc(hidden)]
    pub fn new(values: Vec<f64>, rows: usize, width: usize) -> Self {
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
