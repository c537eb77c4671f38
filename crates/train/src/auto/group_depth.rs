//! Chooses the depth of trees for rows that come in groups.
//!
//! Rows of one group are often near copies. The table then holds far fewer examples than rows, and trees of
//! the usual depth learn each group's luck. Limits that count rows do not stop that, but less depth does.

use boskage_runtime::Result;

use super::pilot_cv::{PilotCv, PilotResult};
use super::schedule::TimeBudget;
use super::tree_params::SHAPE_PARAMETERS;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Params, Settings};

const LOWER_DEPTHS: [usize; 3] = [4, 3, 2];

/// Lowers `max_depth` for as long as that improves on the pilot's `best` result. It changes nothing if
/// the rows have no groups, or the user has `given` the trees a shape.
pub(super) fn choose_depth(
    mut params: Params,
    mut best: PilotResult,
    given: &Params,
    data: &Dataset<'_>,
    pilot: &PilotCv<'_, '_>,
    budget: &TimeBudget<'_>,
) -> Result<(Params, PilotResult)> {
    let settings = Settings::new(&params)?;
    let is_ranking = ObjectiveSpec::of(settings.objective).task == TaskKind::Ranking;
    let has_groups = settings.group_column.is_some() || (data.queries.is_some() && !is_ranking);
    if !has_groups || SHAPE_PARAMETERS.iter().any(|name| given.get(name).is_some()) {
        return Ok((params, best));
    }
    for depth in LOWER_DEPTHS {
        if best.ran_out_of_time {
            break;
        }
        let shallower = params.clone().max_depth(depth);
        match pilot.run(&shallower, budget.seconds_left_for_pilots()?)? {
            Some(result) if result.loss < best.loss => (params, best) = (shallower, result),
            _ => break,
        }
    }
    Ok((params, best))
}
