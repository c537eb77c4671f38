//! Finds the columns that `time_column`, `calendar` and `text` take under `auto`.

use boskage_collective::ShardContext;
use boskage_data::{ColumnKey, Levels, Schema, Table};
use boskage_model::Value;
use boskage_runtime::{Result, ThreadPool};

use super::category_order::with_declared_orders;
use crate::derive::{Shard, is_free_text};
use crate::params::{ColumnChoice, Params, Settings};
use crate::setup::{Inputs, times_of};
use crate::split::constraints::monotone_by_feature;

/// The parameters that the estimators and the command take to be `auto` unless they are set.
pub const AUTO_COLUMN_PARAMETERS: [&str; 3] = ["time_column", "calendar", "text"];

/// Rows stand in a column's order if it moves one way from row to row at least this many times...
const MIN_STEPS: u64 = 10;
/// ...and this many times as often as the other way. That allows for rows that arrived late, and for
/// several series one after another.
const STEPS_PER_REVERSAL: u64 = 20;

pub(super) fn auto_where_unset(params: &Params) -> Result<Params> {
    let mut params = params.clone();
    for name in AUTO_COLUMN_PARAMETERS {
        if params.get(name).is_none() {
            params.set(name, "auto")?;
        }
    }
    Ok(params)
}

/// Replaces each `auto` with the columns that it stands for, or unsets it if there are none. With an
/// initial model, those are the model's. It also takes any `category_order` from the table.
pub fn resolve_auto_columns(
    params: &Params,
    inputs: &Inputs<'_, '_>,
    shard: &ShardContext,
) -> Result<Params> {
    let mut params = with_declared_orders(params, inputs.data, shard)?;
    let settings = Settings::new(&params)?;
    let choices = [&settings.time_column, &settings.calendar, &settings.text];
    if !choices.contains(&&ColumnChoice::Auto) {
        return Ok(params);
    }
    let found = match inputs.start.model() {
        Some(model) => AUTO_COLUMN_PARAMETERS.map(|name| model.param(name).cloned()),
        None => {
            let typed = inputs.data.typed_table(None, &*shard.collective)?;
            let thread_pool = &ThreadPool::for_job(1, 0);
            let shard = Shard { weights: inputs.data.weights(), context: shard, thread_pool };
            ColumnFinder { table: &typed.table, settings: &settings, shard }.find()?
        }
    };
    for ((name, choice), found) in AUTO_COLUMN_PARAMETERS.into_iter().zip(choices).zip(found) {
        if *choice == ColumnChoice::Auto {
            params = params.without(name);
            found.into_iter().try_for_each(|columns| params.set(name, columns))?;
        }
    }
    Ok(params)
}

struct ColumnFinder<'f> {
    table: &'f Table<'f>,
    settings: &'f Settings,
    shard: Shard<'f>,
}

impl ColumnFinder<'_> {
    /// The value of each of the [`AUTO_COLUMN_PARAMETERS`] that is `auto` and has any columns.
    fn find(&self) -> Result<[Option<Value>; 3]> {
        let Settings { time_column, calendar, text, group_column, ignored_features, .. } =
            self.settings;
        // A key that names no column is refused when the fit is set up.
        let positions = |keys: &[ColumnKey]| {
            Vec::from_iter(keys.iter().filter_map(|key| self.table.position(key).ok()))
        };
        let (group, ignored) = (positions(group_column.as_slice()), positions(ignored_features));
        let [mut ordering, mut dates, mut texts] = [const { Vec::new() }; 3];
        for (position, column) in self.table.listed_columns().filter(|(at, _)| !group.contains(at))
        {
            let is_feature = !ignored.contains(&position);
            if column.has_dates() {
                if *time_column == ColumnChoice::Auto
                    && ordering.is_empty()
                    && self.is_in_order(position)?
                {
                    ordering.push(position);
                }
                dates.extend((is_feature && *calendar == ColumnChoice::Auto).then_some(position));
            } else if let Some(strings) = column.as_strings()
                && is_feature
                && *text == ColumnChoice::Auto
                && is_free_text(strings, self.shard)?
            {
                texts.push(position);
            }
        }
        if !dates.is_empty() {
            let directions = monotone_directions(self.table, self.settings)?;
            dates.retain(|&position| directions[position] == 0);
        }
        Ok([ordering, dates, texts].map(|positions| {
            let keys =
                Vec::from_iter(positions.into_iter().map(|position| self.table.key(position)));
            (!keys.is_empty()).then(|| keys.into())
        }))
    }

    /// Whether the rows of all shards stand in the order of a date column, either way.
    fn is_in_order(&self, position: usize) -> Result<bool> {
        let (times, context) = (times_of(self.table, position)?, self.shard.context);
        let has_weight = |row: &usize| self.shard.weights.is_none_or(|weights| weights[*row] > 0.0);
        let runs = context.row_numbers.runs().iter().map(|(rows, first_number)| {
            let times = rows.clone().filter(has_weight).map(|row| times[row]);
            (*first_number, times.filter(|time| !time.is_nan()).map(Steps::at).reduce(Steps::then))
        });
        let mut runs = context.collective.share(Vec::from_iter(runs))?.concat();
        runs.sort_by_key(|&(first_number, _)| first_number);
        let steps = runs.into_iter().filter_map(|(_, steps)| steps).reduce(Steps::then);
        Ok(steps.is_some_and(|Steps { rises, falls, .. }| {
            rises.max(falls) >= MIN_STEPS.max(STEPS_PER_REVERSAL * rises.min(falls))
        }))
    }
}

/// The monotone constraint on each column of a table.
pub(super) fn monotone_directions(table: &Table<'_>, settings: &Settings) -> Result<Vec<i8>> {
    let schema = Schema::of(table, |_| Ok(Levels::default()))?;
    let directions = monotone_by_feature(settings, &schema);
    directions.map_err(|error| error.about_parameter("monotone_constraints"))
}

/// How the times of consecutive rows move.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Steps {
    first: f64,
    last: f64,
    rises: u64,
    falls: u64,
}

impl Steps {
    fn at(time: f64) -> Self {
        Self { first: time, last: time, rises: 0, falls: 0 }
    }

    fn then(self, next: Self) -> Self {
        Self {
            first: self.first,
            last: next.last,
            rises: self.rises + u64::from(self.last < next.first) + next.rises,
            falls: self.falls + u64::from(self.last > next.first) + next.falls,
        }
    }
}
