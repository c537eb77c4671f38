//! Chooses whether a model knows rare categories, and how many categories a split may list.
//!
//! Short lists are the default, because a long one finds a high gain by chance. But ids with few rows each
//! and strong effects would take short lists too many rounds to reach. Weak effects of such ids are of use
//! only to the additive start.

use boskage_runtime::Result;

use super::pilot_cv::{PilotCv, PilotResult};
use super::schedule::TimeBudget;
use crate::params::{Params, Settings};

const LONG_LISTS: usize = 256;
/// A choice is given up if it has not beaten the default after this many rounds.
const ROUNDS_TO_BEAT: usize = 50;

/// Takes the first choice that improves on the pilot's `best` result. It changes nothing if no column has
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
    let mut choices = vec![params.clone().cat_smooth(1.0).max_cat_threshold(LONG_LISTS)];
    if Settings::new(&params)?.has_additive_start() {
        choices.push(with_rare_categories(&params, given)?);
    }

    let is_behind =
        |curve: &[f64]| curve.get(ROUNDS_TO_BEAT - 1).is_some_and(|&loss| loss >= best.loss);
    for choice in choices {
        let result = pilot.run_unless(is_behind, &choice, budget.seconds_left_for_pilots()?)?;
        if let Some(better) = result.filter(|result| result.loss < best.loss) {
            return Ok((choice, better));
        }
    }
    Ok((params, best))
}

/// The limit on the final fit's rounds, where it would otherwise be the `usual`. Sorting many categories
/// for a long list makes a round several times as slow.
pub(super) fn max_rounds(params: &Params, usual: usize) -> Result<usize> {
    Ok(if Settings::new(params)?.max_cat_threshold >= LONG_LISTS { usual / 2 } else { usual })
}

/// Lets the model know each category that has two rows, which statistics and the additive start can use.
pub(super) fn with_rare_categories(params: &Params, given: &Params) -> Result<Params> {
    let is_open = given.get("cat_smooth").is_none() && Settings::new(params)?.cat_smooth > 2.0;
    Ok(if is_open { params.clone().cat_smooth(2.0) } else { params.clone() })
}
