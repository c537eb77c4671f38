//! Prediction for one row at a time.

use std::fmt;

use boskage_model::RowScorer;

use crate::{Cell, Result};

/// Predicts for single rows on the calling thread, without locks. It allocates only to read free text. Each thread gets
/// its own from [`Predictor::for_rows`](crate::Predictor::for_rows), at the cost of one small
/// allocation.
///
/// ```
/// # use boskage::{Cell, Column, Dataset, Params, Table, Trainer};
/// # let cities = Column::categories(["Oslo", "Lima", "Oslo", "Lima"].map(Some));
/// # let table = Table::from_columns([Column::numbers([40, 40, 90, 90]), cities])?;
/// # let data = Dataset::new(table, [200.0, 60.0, 450.0, 130.0])?;
/// # let booster = Trainer::new(&Params::new(), &data).run()?;
/// let mut predictor = booster.predictor().for_rows()?;
/// let price = predictor.predict([Cell::Number(90.0), Cell::Text("Oslo")])?[0];
/// assert!(price > 400.0);
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Clone)]
pub struct RowPredictor<'p>(pub(crate) RowScorer<'p>);

impl RowPredictor<'_> {
    /// Predicts for `row`, whose cells are in the order of the model's features. The result equals
    /// that for a table of this one row.
    #[inline]
    pub fn predict<'c>(
        &mut self,
        row: impl IntoIterator<Item: Into<Cell<'c>>, IntoIter: ExactSizeIterator>,
    ) -> Result<&[f64]> {
        self.0.score(row.into_iter().map(Into::into), None)
    }

    /// Like [`predict`](Self::predict), with an offset to add to the margin of each output.
    #[inline]
    pub fn predict_with_offsets<'c>(
        &mut self,
        row: impl IntoIterator<Item: Into<Cell<'c>>, IntoIter: ExactSizeIterator>,
        offsets: &[f64],
    ) -> Result<&[f64]> {
        self.0.score(row.into_iter().map(Into::into), Some(offsets))
    }
}

impl fmt::Debug for RowPredictor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowPredictor").finish_non_exhaustive()
    }
}
