//! A cross-validation that stops early, and so finds how far a fit should go.

use std::time::Instant;

use boskage_collective::ShardContext;
use boskage_runtime::{ErrorKind, Result};

use crate::boosting::{Best, BoostingLoop};
use crate::dataset::Dataset;
use crate::params::{Params, Settings};
use crate::setup::Fold;

/// Among more levels than this, short lists may take too long to reach them all.
const MANY_LEVELS: usize = 100;
const PATIENCE: usize = 30;
const HELD_OUT: f64 = 0.2;
/// A challenger that is not ahead after so many rounds is given up.
const ROUNDS_TO_LEAD: usize = 50;

/// Makes fits of the dataset ready: one for each fold, or else one of all the rows.
pub(crate) type Launch<'l, 'a> = &'l dyn Fn(Settings, &[Fold]) -> Result<BoostingLoop<'a>>;

#[derive(Clone, Copy)]
pub(super) struct PilotPlan {
    pub folds: usize,
    pub rate: f64,
    pub max_rounds: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Finding {
    pub rounds: usize,
    pub loss: f64,
    /// Whether its time ran out while it was still improving.
    pub was_cut_short: bool,
    /// The most that a round on all the rows should take. The folds may have run side by side, so it is
    /// what they took together.
    pub seconds_per_round: f64,
}

pub(super) struct PilotCv<'l, 'a> {
    launch: Launch<'l, 'a>,
    plan: PilotPlan,
    folds: Vec<Fold>,
    context: &'l ShardContext,
    /// Whether long lists that take in rare levels might do better.
    pub has_many_levels: bool,
}

impl<'l, 'a> PilotCv<'l, 'a> {
    pub(super) fn new(
        settings: &Settings,
        (data, context): (&Dataset<'_>, &'l ShardContext),
        plan: PilotPlan,
        launch: Launch<'l, 'a>,
    ) -> Result<Self> {
        // The faults of the data show here. What fails later is due to the folds, on all workers alike.
        let whole = launch(Settings { metric: Vec::new(), ..settings.clone() }, &[])?;
        let binning = &whole.problem().data.binning;
        let has_many_levels =
            binning.max_repeated_categories() > MANY_LEVELS || binning.mixes_rare_with_missing();
        let thread_pool = &*whole.problem().context.thread_pool;
        let folds = Fold::in_turn(data, settings, (context, thread_pool), HELD_OUT, plan.folds)?;
        Ok(Self { launch, plan, folds, context, has_many_levels })
    }

    /// `None` if the folds cannot be learned from or measured on, or if it does not beat the `rival`.
    pub(super) fn run(
        &self,
        params: &Params,
        rival: Option<Finding>,
        time_limit: Option<f64>,
    ) -> Result<Option<Finding>> {
        let settings = Settings {
            n_estimators: self.plan.max_rounds,
            early_stopping_rounds: PATIENCE,
            early_stopping_min_delta: 0.0,
            metric: Vec::new(),
            time_limit,
            ..Settings::new(params)?
        };
        let has_folds = !self.folds.is_empty();
        let mut boosting_loop = match has_folds.then(|| (self.launch)(settings, &self.folds)) {
            Some(Ok(boosting_loop)) => boosting_loop,
            Some(Err(error)) if error.kind() != ErrorKind::Data || error.is_out_of_memory() => {
                return Err(error);
            }
            _ => return Ok(None),
        };
        let lead = |boosting_loop: &BoostingLoop<'_>| {
            boosting_loop.best().filter(|best| rival.is_none_or(|rival| best.loss < rival.loss))
        };
        let started = Instant::now();
        while !boosting_loop.is_finished()
            && (boosting_loop.rounds() < ROUNDS_TO_LEAD || lead(&boosting_loop).is_some())
        {
            boosting_loop.step(self.plan.rate)?;
        }
        let seconds = self.context.collective.share(started.elapsed().as_secs_f64())?;
        let (seconds, done) = (seconds.into_iter().fold(0.0, f64::max), boosting_loop.rounds());
        Ok(lead(&boosting_loop).map(|Best { rounds, loss }| Finding {
            rounds,
            loss,
            // A best round that lies well back is the true one, though patience had not run out.
            was_cut_short: done < self.plan.max_rounds && done - rounds < PATIENCE / 3,
            seconds_per_round: seconds / done as f64 / (1.0 - HELD_OUT),
        }))
    }
}
