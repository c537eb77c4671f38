//! Rounds that run wholly on a [`DeviceGrower`], which the host only follows.
//!
//! The shape of a tree depends on the rounds before it, but not on its own learning rate. So the next
//! round's trees are started before the host waits for this round's, and the device is never idle. They
//! change no margin until they are finished, and so the caller sees nothing of them: it may still change
//! the learning rate, read the margins or stop.

use boskage_runtime::Result;

use super::BoostingState;
use crate::backend::{Backend, DeviceGrower};
use crate::params::{Boosting, random};
use crate::setup::Problem;
use crate::tree::{LeafFitter, finish_device_trees};

/// What the device has been given of the next round.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Queued {
    Nothing,
    /// Its trees are growing.
    Growth,
    /// All of it, and perhaps the growth of the round after it.
    Round {
        next_is_growing: bool,
    },
}

impl Queued {
    /// `None` if the host has to take part in each round.
    pub(super) fn if_possible(problem: &Problem<'_>, backend: &mut dyn Backend) -> Option<Self> {
        let is_plain = problem.settings.boosting == Boosting::Plain
            && problem.settings.num_parallel_tree == 1
            && !problem.has_independent_rounds
            && !problem.leaves_need_rows();
        (is_plain && backend.device_grower().is_some()).then_some(Self::Nothing)
    }
}

impl BoostingState<'_> {
    /// Gives the device all of the next round, if it can take that and does not have it yet.
    pub(super) fn queue_round(&mut self, learning_rate: f64) -> Result<()> {
        match self.queued {
            _ if self.rounds() < self.additive_rounds => return Ok(()),
            None | Some(Queued::Round { .. }) => return Ok(()),
            Some(Queued::Nothing) => self.start_round(self.rounds())?,
            Some(Queued::Growth) => {}
        }
        let rule = LeafFitter::new(&self.problem).rule(learning_rate);
        self.device_grower().finish_trees(Some(rule))?;
        self.backend.start_measuring()?;

        // The user's own loss must not be called for a round that may never come.
        let next = self.rounds() + 1;
        let next_is_growing = next < self.adopted_rounds + self.problem.settings.n_estimators
            && self.problem.objective.custom_loss.is_none();
        if next_is_growing {
            self.start_round(next)?;
        }
        self.queued = Some(Queued::Round { next_is_growing });
        Ok(())
    }

    fn start_round(&mut self, round: usize) -> Result<()> {
        self.backend.precompute_gradients(self.key(random::RANKING, round))?;
        let (rows, columns_key) = self.draws(round, 0);
        self.device_grower().start_trees(rows, columns_key)
    }

    /// [`step`](Self::step), for a device that takes whole rounds.
    pub(super) fn step_on_device(&mut self, learning_rate: f64) -> Result<Vec<f64>> {
        self.queue_round(learning_rate)?;
        let next_is_growing = self.queued == Some(Queued::Round { next_is_growing: true });
        self.queued = Some(if next_is_growing { Queued::Growth } else { Queued::Nothing });

        let trees = self.device_grower().take_trees()?;
        let mut grown = finish_device_trees(&self.problem.trees, &trees);
        LeafFitter::new(&self.problem).fit(&mut grown, learning_rate, &mut *self.backend)?;
        let metrics = self.measure()?;
        self.trees.extend(grown.into_iter().map(|grown| grown.tree));
        Ok(metrics)
    }

    fn device_grower(&mut self) -> &mut dyn DeviceGrower {
        self.backend.device_grower().expect("only a back end that grows trees has rounds queued")
    }
}
