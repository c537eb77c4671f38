//! Trains the members of a blend, one after another.

use std::collections::VecDeque;
use std::time::Instant;

use boskage_model::Model;
use boskage_runtime::StopCheck;
use boskage_train::{BoostingLoop, Settings, blend_members};

use crate::{Dataset, Params, Result, Trainer};

/// The members before and after the one that is in training.
pub(crate) struct MemberQueue<'a> {
    data: Dataset<'a>,
    stop_check: Option<StopCheck>,
    /// What `time_limit` counts from.
    started: Instant,
    finished: Vec<(f64, Model)>,
    current_weight: f64,
    waiting: VecDeque<(f64, Params)>,
    pub planned_rounds: usize,
}

impl<'a> MemberQueue<'a> {
    /// Returns the queue of some weighted `members`, of which there is at least one, and the first one's
    /// loop.
    pub(crate) fn start(
        members: Vec<(f64, Params)>,
        data: &Dataset<'a>,
        stop_check: Option<StopCheck>,
    ) -> Result<(Self, BoostingLoop<'a>)> {
        let rounds = members.iter().map(|(_, params)| Ok(Settings::new(params)?.n_estimators));
        let planned_rounds = rounds.sum::<Result<_>>()?;
        let mut waiting = VecDeque::from(members);
        let (current_weight, params) = waiting.pop_front().expect("a blend has members");
        let (data, started, finished) = (data.clone(), Instant::now(), Vec::new());
        let queue =
            Self { data, stop_check, started, finished, current_weight, waiting, planned_rounds };
        let first = queue.set_up(&params)?;
        Ok((queue, first))
    }

    /// Replaces the `current` loop with the next member's, for as long as it has finished all its rounds.
    pub(crate) fn advance(&mut self, current: &mut BoostingLoop<'a>) -> Result<()> {
        while is_complete(current)
            && let Some((weight, params)) = self.waiting.pop_front()
        {
            let next = self.set_up(&params).inspect_err(|_| self.waiting.clear())?;
            self.finished
                .push((self.current_weight, std::mem::replace(current, next).into_model()));
            self.current_weight = weight;
        }
        Ok(())
    }

    pub(crate) fn finished_rounds(&self) -> usize {
        self.finished.iter().map(|(_, model)| model.rounds()).sum()
    }

    /// The blend so far. An unfinished member would drag down the others, so it counts only if it is alone.
    pub(crate) fn blend(&self, current: &BoostingLoop<'_>) -> Model {
        let latest =
            current.models().next().filter(|_| is_complete(current) || self.finished.is_empty());
        let finished = self.finished.iter().map(|(weight, model)| (*weight, model));
        let members =
            Vec::from_iter(finished.chain(latest.iter().map(|model| (self.current_weight, model))));
        blend_members(&members).expect("members share all that a blend needs them to")
    }

    fn set_up(&self, params: &Params) -> Result<BoostingLoop<'a>> {
        let mut trainer = Trainer::new(params, &self.data);
        trainer.stop_check.clone_from(&self.stop_check);
        Ok(trainer.set_up_one_fit(self.started)?.boosting)
    }
}

fn is_complete(member: &BoostingLoop<'_>) -> bool {
    member.rounds() == member.planned_rounds()
}
