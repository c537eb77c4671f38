//! Chooses how the trees of `max_interaction=2` split.
//!
//! Such a tree spends all its depth on two columns, and so cuts them finely. Where their joint effect is
//! smooth, random thresholds average out to it with less noise than the best ones do.

use boskage_runtime::Result;

use super::pilot_cv::{PilotCv, PilotResult};
use super::schedule::TimeBudget;
use crate::params::{Params, Settings};

/// Turns `extra_trees` on if that improves on the pilot's `best` result, unless the user has `given` it.
pub(super) fn choose_pair_splits(
    params: Params,
    best: PilotResult,
    given: &Params,
    pilot: &PilotCv<'_, '_>,
    budget: &TimeBudget<'_>,
) -> Result<(Params, PilotResult)> {
    if Settings::new(&params)?.max_interaction != 2
        || given.get("extra_trees").is_some()
        || best.ran_out_of_time
    {
        return Ok((params, best));
    }
    let random = params.clone().extra_trees(true);
    Ok(match pilot.run(&random, budget.seconds_left_for_pilots()?)? {
        Some(result) if result.loss < best.loss => (random, result),
        _ => (params, best),
    })
}
