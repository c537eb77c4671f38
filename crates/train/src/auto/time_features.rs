//! Which features of dates a forecast had better leave out.
//!
//! A timestamp lets trees follow a trend, but also lets them recognise the days of training, whose luck
//! does not last. So can the day of the year, in a table of a few years. Only forward validation can tell
//! which it is, so the pilot runs with and without them.

use boskage_collective::ShardContext;
use boskage_data::{ColumnKey, Levels, Schema};
use boskage_model::{CalendarPart, DerivedFeature, InputColumn};
use boskage_runtime::Result;

use super::columns::monotone_directions;
use super::pilot_cv::{PilotCv, PilotResult};
use super::schedule::TimeBudget;
use crate::dataset::Dataset;
use crate::params::{Params, Settings};
use crate::setup::times_of;

const SECONDS_PER_DAY: f64 = 86_400.0;
/// A part of a date with a longer period than this comes close to identifying it.
const MONTH_IN_DAYS: f64 = 31.0;
/// Features are kept if they lower the loss of any one fold by this fraction.
const CLEAR_GAIN: f64 = 0.05;

/// The values of `ignored_features` to choose from, each longer than the last. Without a time column
/// there is only the empty one.
pub(super) fn lists_to_ignore(
    settings: &Settings,
    data: &Dataset<'_>,
    shard: &ShardContext,
) -> Result<Vec<Vec<ColumnKey>>> {
    let [time_column] = settings.time_column.listed() else { return Ok(vec![Vec::new()]) };
    let table = data.typed_table(None, &*shard.collective)?.table;
    let schema = Schema::of(&table, |_| Ok(Levels::default()))?;
    let directions = monotone_directions(&table, settings)?;
    // A key that names no column of dates is refused when the fit is set up.
    let dates = settings.calendar.listed().iter().filter_map(|key| table.position(key).ok());
    let dates = Vec::from_iter(dates.filter(|&position| table.column(position).has_dates()));

    let mut timestamps =
        Vec::from_iter(table.position(time_column).into_iter().chain(dates.clone()));
    timestamps.sort_unstable();
    timestamps.dedup();
    timestamps.retain(|&position| directions[position] == 0);
    let mut trends = Vec::from_iter(timestamps.into_iter().map(|position| table.key(position)));
    let (mut partial_cycles, mut long_cycles) = (Vec::new(), Vec::new());
    for position in dates {
        let Some(days) = span_in_days(&times_of(&table, position)?, data, shard)? else { continue };
        for part in CalendarPart::ALL {
            let name = DerivedFeature::Calendar(part, InputColumn(position), None).name(&schema);
            // A part that has not come round yet is only the timestamp again.
            if days < part.period_in_days() {
                partial_cycles.push(name.into());
            } else if part.period_in_days() > MONTH_IN_DAYS {
                long_cycles.push(name.into());
            }
        }
    }
    trends.extend(partial_cycles);
    let mut lists = vec![Vec::new(), trends.clone(), [trends, long_cycles].concat()];
    lists.dedup();
    Ok(lists)
}

/// Runs the pilot without each of the `lists` of features in turn, for as long as that does better. Returns
/// the parameters that did best. If the pilot fails, they are unchanged.
pub(super) fn choose_features(
    params: Params,
    lists: Vec<Vec<ColumnKey>>,
    pilot: &PilotCv<'_, '_>,
    budget: &TimeBudget<'_>,
) -> Result<(Params, Option<PilotResult>)> {
    let Some(mut best) = pilot.run(&params, budget.seconds_left_for_pilots()?)? else {
        return Ok((params, None));
    };
    let mut chosen = params;
    for list in lists.into_iter().skip(1) {
        if best.ran_out_of_time {
            break;
        }
        let leaner = chosen.clone().ignored_features(list);
        match pilot.run(&leaner, budget.seconds_left_for_pilots()?)? {
            Some(result) if is_safely_better(&result, &best) => (chosen, best) = (leaner, result),
            _ => break,
        }
    }
    Ok((chosen, Some(best)))
}

/// A level that wanders can happen to return to its old mean in one window, and so favour a model without
/// the timestamp. That is luck, and costs far more when it ends than keeping a useless timestamp does.
fn is_safely_better(leaner: &PilotResult, richer: &PilotResult) -> bool {
    let is_close = |(lean, rich): (&f64, &f64)| lean - rich < CLEAR_GAIN * lean.abs();
    leaner.loss <= richer.loss && leaner.fold_losses.iter().zip(&richer.fold_losses).all(is_close)
}

/// The time from the first row of all shards to the last. `None` if no row has one.
fn span_in_days(times: &[f64], data: &Dataset<'_>, shard: &ShardContext) -> Result<Option<f64>> {
    let widen =
        |(first, last): (f64, f64), (start, end): (f64, f64)| (first.min(start), last.max(end));
    let weighted = (0..times.len()).filter(|&row| data.has_weight(row));
    let local = weighted.map(|row| (times[row], times[row])).fold((f64::NAN, f64::NAN), widen);
    let (first, last) = shard.collective.share(local)?.into_iter().fold(local, widen);
    Ok((first <= last).then_some((last - first) / SECONDS_PER_DAY))
}
