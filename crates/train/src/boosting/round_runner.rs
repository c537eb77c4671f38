//! The one call that takes several fits through a round. Each way to schedule them is a variant here,
//! and all must give the same models.

use std::sync::Arc;

use boskage_runtime::{Result, ThreadPool};

use super::BoostingState;

pub enum RoundRunner {
    /// One fit after another, each with all of its threads or its device.
    InTurn,
    /// Each fit gives its round to a device that they share, before any waits for its own. The device then
    /// runs them at once, where it can take whole rounds.
    OnOneDevice,
    /// Each fit on one of this pool's threads. If the fits use the same pool, the threads that have no
    /// fit help with those of the others. The fits must share no device, collective or user's function.
    InParallel(Arc<ThreadPool>),
}

impl RoundRunner {
    /// Adds a round to each fit, and returns each fit's metrics after it.
    pub(super) fn run_round(
        &self,
        fits: &mut [BoostingState<'_>],
        learning_rate: f64,
    ) -> Result<Vec<Vec<f64>>> {
        match self {
            Self::InTurn => fits.iter_mut().map(|fit| fit.step(learning_rate)).collect(),
            Self::OnOneDevice => {
                fits.iter_mut().try_for_each(|fit| fit.queue_round(learning_rate))?;
                Self::InTurn.run_round(fits, learning_rate)
            }
            Self::InParallel(threads) => threads.try_map(fits, |fit| fit.step(learning_rate)),
        }
    }
}
