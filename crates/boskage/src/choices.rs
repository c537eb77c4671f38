//! The parameters that were chosen from the data, with the evidence for them.

use std::fmt;

use crate::out_of_fold::FoldedRows;
use crate::{Booster, CvScore, Params, Predictions, Result};

/// The result of [`Trainer::choose`](crate::Trainer::choose).
///
/// ```
/// # use boskage::{Dataset, Params, Table, Trainer};
/// # let numbers = Vec::from_iter(0..200);
/// # let data = Dataset::new(Table::from_rows(&numbers, 1)?, &numbers)?;
/// let choices = Trainer::new(&Params::new(), &data).choose()?;
/// let score = choices.cv_score().unwrap();
/// assert!(score.metric == "rmse" && score.value < 5.0);
/// let booster = Trainer::new(choices.params(), &data).run()?;
/// # Ok::<(), boskage::Error>(())
/// ```
pub struct Choices<'a> {
    pub(crate) params: Params,
    pub(crate) pilot: Option<Pilot<'a>>,
}

pub(crate) struct Pilot<'a> {
    pub score: CvScore,
    pub rows: FoldedRows<'a>,
    pub boosters: Vec<Booster>,
}

impl Choices<'_> {
    /// The parameters that were given, and those that were chosen.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The pilot's score at its best round. `None` if the pilot did not choose the rounds, as when
    /// `n_estimators` is set.
    pub fn cv_score(&self) -> Option<&CvScore> {
        self.pilot.as_ref().map(|pilot| &pilot.score)
    }

    /// The predictions behind that score: for each row, that of the fold that held it out, or else NaN.
    pub fn out_of_fold(&self) -> Result<Option<Predictions>> {
        self.pilot.as_ref().map(|pilot| pilot.rows.out_of_fold(&pilot.boosters)).transpose()
    }
}

impl fmt::Debug for Choices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Choices")
            .field("params", &self.params)
            .field("cv_score", &self.cv_score())
            .finish_non_exhaustive()
    }
}
