//! What the shards of a fit must have in common, checked before they rely on it.

use std::collections::HashMap;

use boskage_collective::{Collective, ShardContext};
use boskage_data::StoredLevel;
use boskage_runtime::{Result, bail, ensure};

use super::Inputs;
use crate::dataset::Dataset;
use crate::params::{Device, Settings};

/// Fails on every worker alike, and names one that differs.
pub fn check_shards(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    context: &ShardContext,
) -> Result<()> {
    let collective = &*context.collective;
    if collective.size() == 1 {
        return Ok(());
    }
    ensure!(
        inputs.metrics.is_empty(),
        Parameter,
        "a metric of your own needs all rows in one place, so it cannot be used across workers; use \
         a built-in one"
    );
    let sets = || [inputs.data].into_iter().chain(inputs.evaluations.iter().map(|(_, set)| *set));
    let is_on_gpu =
        settings.device.map_or(inputs.data.table.device().is_some(), |it| it != Device::Cpu);
    let mut facts = vec![
        format!("a {}", if is_on_gpu { "GPU" } else { "CPU" }),
        format!(
            "the metrics {:?}",
            Vec::from_iter(settings.metric.iter().map(ToString::to_string))
        ),
        format!("the time limit {:?}", settings.time_limit),
        format!(
            "the evaluation sets {:?}",
            Vec::from_iter(inputs.evaluations.iter().map(|it| &it.0))
        ),
        format!(
            "an init_model of {} trees",
            inputs.start.model().map_or(0, |model| model.trees.len())
        ),
    ];
    facts.extend(sets().flat_map(facts_of));
    facts.extend(settings.record().iter().map(|(name, value)| format!("{name}={value}")));
    let all = collective.share(facts)?;
    for (rank, facts) in all.iter().enumerate() {
        let fact = |facts: &[String], at: usize| facts.get(at).cloned().unwrap_or("nothing".into());
        let pairs =
            (0..facts.len().max(all[0].len())).map(|at| [fact(&all[0], at), fact(facts, at)]);
        if let Some([first, other]) = pairs.into_iter().find(|[first, other]| first != other) {
            bail!(Data, "worker {rank} has {other}, but worker 0 has {first}");
        }
    }
    check_row_numbers(inputs.data.table.rows(), context)?;
    sets().try_for_each(|set| check_queries(set, collective))
}

fn facts_of(data: &Dataset<'_>) -> Vec<String> {
    let has = |is_there: bool, what| format!("{}{what}", if is_there { "" } else { "no " });
    let names = data.table.names().unwrap_or_default().iter().enumerate();
    let mut facts = vec![
        format!("{} columns", data.table.columns()),
        has(data.table.names().is_some(), "names of columns"),
        format!("{} columns of labels, named {:?}", data.labels.len(), data.target_names),
        has(data.has_bounds, "label_bounds"),
        has(data.weights.is_some(), "weights"),
        has(data.offsets.is_some(), "offsets"),
        has(data.queries.is_some(), "groups"),
    ];
    facts.extend(names.map(|(at, name)| format!("{name:?} as column {at}")));
    facts
}

fn check_row_numbers(rows: usize, context: &ShardContext) -> Result<()> {
    let runs = context.row_numbers.runs().iter();
    let mine = Vec::from_iter(runs.map(|(run, first)| (*first, first + run.len() as u64)));
    ensure!(
        mine.is_sorted() && mine.iter().map(|(start, end)| end - start).sum::<u64>() == rows as u64,
        Data,
        "the numbers of this worker's {rows} rows are out of order, or are not one for each"
    );
    let mut all = context.collective.share(mine)?.concat();
    all.sort_unstable();
    let ends = [0].into_iter().chain(all.iter().map(|run| run.1));
    ensure!(
        all.iter().map(|run| run.0).eq(ends.take(all.len())),
        Data,
        "the workers' rows overlap, or leave a gap"
    );
    Ok(())
}

fn check_queries(data: &Dataset<'_>, collective: &(dyn Collective + 'static)) -> Result<()> {
    let Some(ids) = &data.query_ids else { return Ok(()) };
    let mine = Vec::from_iter(ids.totals(|_| 1).into_iter().map(|(id, _)| StoredLevel(id)));
    let all = collective.share(mine)?;
    let mut holders = HashMap::new();
    for (rank, id) in
        all.iter().enumerate().flat_map(|(rank, ids)| ids.iter().map(move |id| (rank, &id.0)))
    {
        if let Some(first) = holders.insert(id, rank) {
            bail!(
                Data,
                "the query {id} has rows on workers {first} and {rank}; partition the table by its \
                 queries, so that each lies in one place"
            );
        }
    }
    Ok(())
}
