//! The parameters that were chosen from the data, with the evidence for them.

use std::fmt;

use boskage_model::Model;
use boskage_train::Settings;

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
    pub is_interrupted: bool,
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

    /// Whether the search of `effort="high"` was cut short by [`interrupt_when`](crate::Trainer::interrupt_when).
    pub fn is_interrupted(&self) -> bool {
        self.pilot.as_ref().is_some_and(|pilot| pilot.is_interrupted)
    }

    /// If a blend was chosen, the mean of its models of the pilot's folds. It needs no more training, and is
    /// nearly as good as what the [`params`](Self::params) train, which it records.
    pub fn blend_of_folds(&self) -> Result<Option<Booster>> {
        let Some(pilot) = self.pilot.as_ref().filter(|_| self.params.get("members").is_some())
        else {
            return Ok(None);
        };
        let folds = Vec::from_iter(pilot.boosters.iter().map(|booster| (1.0, &booster.model)));
        let params = Settings::new(&self.params)?.record();
        Ok(Some(Booster::new(Model { params, ..Model::blend(&folds)? })))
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
