//! A cross-validation that stops early, and so finds how far a fit should go.

use boskage_data::Kind;
use boskage_runtime::{ErrorKind, Result};

use crate::{Course, Dataset, Fold, Member, Params, Settings};

const PATIENCE: usize = 30;
const HELD_OUT: f64 = 0.2;
/// A challenger that is not ahead after so many rounds is given up.
const ROUNDS_TO_LEAD: usize = 50;

/// Makes fits of the dataset ready: one for each fold, or else one of all the rows.
pub(crate) type Launch<'l, 'a> = &'l dyn Fn(Settings, &[Fold]) -> Result<Course<'a>>;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub folds: usize,
    pub rate: f64,
    pub most_rounds: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Finding {
    pub rounds: usize,
    pub loss: f64,
}

pub(super) struct Probe<'l, 'a> {
    launch: Launch<'l, 'a>,
    plan: Plan,
    folds: Vec<Fold>,
    /// Of any categorical column.
    pub most_levels: usize,
}

impl<'l, 'a> Probe<'l, 'a> {
    pub(super) fn new(
        settings: &Settings,
        (data, member): (&Dataset<'_>, &Member),
        plan: Plan,
        launch: Launch<'l, 'a>,
    ) -> Result<Self> {
        // The faults of the data show here. What fails later is due to the folds, on all workers alike.
        let whole = launch(Settings { metric: Vec::new(), ..settings.clone() }, &[])?;
        let levels = |kind: &Kind| if let Kind::Category(all) = kind { all.len() } else { 0 };
        let most_levels = whole.problem().binning.schema.kinds().iter().map(levels).max();
        let folds = Fold::in_turn(data, settings, member, HELD_OUT, plan.folds)?;
        Ok(Self { launch, plan, folds, most_levels: most_levels.unwrap_or(0) })
    }

    /// `None` if the folds cannot be learned from or measured on, or if it does not beat the `rival`.
    pub(super) fn run(&self, params: &Params, rival: Option<Finding>) -> Result<Option<Finding>> {
        let settings = Settings {
            n_estimators: self.plan.most_rounds,
            early_stopping_rounds: PATIENCE,
            early_stopping_min_delta: 0.0,
            metric: Vec::new(),
            ..Settings::new(params)?
        };
        let has_folds = !self.folds.is_empty();
        let mut course = match has_folds.then(|| (self.launch)(settings, &self.folds)) {
            Some(Ok(course)) => course,
            Some(Err(error)) if error.kind() != ErrorKind::Data => return Err(error),
            _ => return Ok(None),
        };
        let lead = |course: &Course<'_>| {
            let best = course.best().map(|(rounds, loss)| Finding { rounds, loss });
            best.filter(|best| rival.is_none_or(|rival| best.loss < rival.loss))
        };
        while !course.is_finished() && (course.rounds() < ROUNDS_TO_LEAD || lead(&course).is_some())
        {
            course.step(self.plan.rate)?;
        }
        Ok(lead(&course))
    }
}
