//! Chooses how many categories a split may list.
//!
//! Short lists are the default, because a long one finds a high gain by chance. But ids with few rows each
//! and strong effects would take short lists too many rounds to reach.

use boskage_runtime::Result;

use super::pilot_cv::{PilotCv, PilotResult};
use super::schedule::TimeBudget;
use crate::params::Params;

/// Allows long lists if that improves on the pilot's `best` result. It changes nothing if no column has
/// many categories, or the user has `given` a limit.
pub(super) fn choose_category_lists(
    params: Params,
    best: PilotResult,
    given: &Params,
    pilot: &PilotCv<'_, '_>,
    budget: &TimeBudget<'_>,
) -> Result<(Params, PilotResult)> {
    let is_given = given.get("max_cat_threshold").or(given.get("cat_smooth")).is_some();
    if is_given || !pilot.has_many_categories || best.ran_out_of_time {
        return Ok((params, best));
    }
    let long_lists = params.clone().max_cat_threshold(256).cat_smooth(1.0);
    Ok(match pilot.run(&long_lists, Some(best.loss), budget.seconds_left_for_pilots()?)? {
        Some(better) => (long_lists, better),
        None => (params, best),
    })
}
