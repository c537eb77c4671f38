//! Checks that the workers of a cluster agree on the fit, before any of them relies on that.

use std::collections::HashMap;

use boskage_collective::ShardContext;
use boskage_data::StoredLevel;
use boskage_runtime::{Result, bail, ensure};

use super::Inputs;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Device, Objective, Settings};

/// Fails on every worker if any two disagree, and names the difference.
pub fn check_shards(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    shard: &ShardContext,
) -> Result<()> {
    if shard.collective.size() == 1 {
        return Ok(());
    }
    ensure!(
        inputs.metrics.is_empty(),
        Parameter,
        "a metric of your own needs all rows in one place, so it cannot be used across workers; use \
         a built-in one"
    );
    check_same_description(describe_fit(settings, inputs), shard)?;
    check_row_numbers(inputs.data.table.rows(), shard)?;
    // Groups that only keep rows together in folds may span workers.
    let compares_rows = ObjectiveSpec::of(settings.objective).task == TaskKind::Ranking
        || settings.objective == Objective::Custom
        || settings.metric.iter().any(|metric| metric.is_per_query());
    inputs
        .all_sets()
        .filter(|_| compares_rows)
        .try_for_each(|set| check_queries_are_whole(set, shard))
}

fn check_same_description(description: Vec<String>, shard: &ShardContext) -> Result<()> {
    let by_worker = shard.collective.share(description)?;
    for (rank, description) in by_worker.iter().enumerate() {
        for index in 0..description.len().max(by_worker[0].len()) {
            let [expected, found] = [&by_worker[0], description]
                .map(|phrases| phrases.get(index).map_or("nothing", String::as_str));
            ensure!(
                found == expected,
                Data,
                "worker {rank} has {found}, but worker 0 has {expected}"
            );
        }
    }
    Ok(())
}

/// Everything that the workers must agree on, as phrases that complete "worker 1 has ...".
fn describe_fit(settings: &Settings, inputs: &Inputs<'_, '_>) -> Vec<String> {
    let is_on_gpu = match settings.device {
        Some(device) => device != Device::Cpu,
        None => inputs.data.table.device().is_some(),
    };
    let metrics = Vec::from_iter(settings.metric.iter().map(ToString::to_string));
    let set_names = Vec::from_iter(inputs.evaluations.iter().map(|(name, _)| name));
    let init_trees = inputs.start.model().map_or(0, |model| model.trees.len());
    let mut phrases = vec![
        format!("a {}", if is_on_gpu { "GPU" } else { "CPU" }),
        format!("the metrics {metrics:?}"),
        settings.time_limit.map_or("no time_limit".into(), |limit| format!("time_limit={limit}")),
        format!("the evaluation sets {set_names:?}"),
        format!("an init_model of {init_trees} trees"),
    ];
    phrases.extend(inputs.all_sets().flat_map(describe_dataset));
    phrases.extend(settings.record().iter().map(|(name, value)| format!("{name}={value}")));
    phrases
}

fn describe_dataset(data: &Dataset<'_>) -> Vec<String> {
    let mut phrases = vec![
        format!("{} columns", data.table.columns()),
        format!("{} label columns, named {:?}", data.labels.len(), data.target_names),
    ];
    let optional_parts = [
        ("column names", data.table.names().is_some()),
        ("label_bounds", data.has_bounds),
        ("weights", data.weights.is_some()),
        ("offsets", data.offsets.is_some()),
        ("groups", data.queries.is_some()),
    ];
    for (part, is_present) in optional_parts {
        phrases.push(if is_present { part.into() } else { format!("no {part}") });
    }
    for (index, name) in data.table.names().unwrap_or_default().iter().enumerate() {
        phrases.push(format!("{name:?} as column {index}"));
    }
    phrases
}

/// Random draws are keyed by row number, so the shards together must number the rows 0, 1, 2 and so on.
fn check_row_numbers(rows: usize, shard: &ShardContext) -> Result<()> {
    let runs = shard.row_numbers.runs().iter();
    let ranges = Vec::from_iter(runs.map(|(run, first)| (*first, first + run.len() as u64)));
    let numbered_rows: u64 = ranges.iter().map(|(start, end)| end - start).sum();
    ensure!(
        ranges.is_sorted() && numbered_rows == rows as u64,
        Data,
        "the numbers of this worker's {rows} rows are out of order, or are not one for each row"
    );
    let mut all_ranges = shard.collective.share(ranges)?.concat();
    all_ranges.sort_unstable();
    let mut expected_start = 0;
    for (start, end) in all_ranges {
        ensure!(
            start == expected_start,
            Data,
            "the workers' row numbers overlap or leave a gap, at row {}",
            start.min(expected_start)
        );
        expected_start = end;
    }
    Ok(())
}

fn check_queries_are_whole(data: &Dataset<'_>, shard: &ShardContext) -> Result<()> {
    let Some(ids) = &data.query_ids else { return Ok(()) };
    let local_ids = Vec::from_iter(ids.totals(|_| 1).into_iter().map(|(id, _)| StoredLevel(id)));
    let ids_by_worker = shard.collective.share(local_ids)?;
    let mut rank_of_query = HashMap::new();
    for (rank, ids) in ids_by_worker.iter().enumerate() {
        for StoredLevel(id) in ids {
            if let Some(other_rank) = rank_of_query.insert(id, rank) {
                bail!(
                    Data,
                    "the query {id} has rows on workers {other_rank} and {rank}; partition the table \
                     by query, so that each query is on one worker"
                );
            }
        }
    }
    Ok(())
}
