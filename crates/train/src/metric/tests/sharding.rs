//! No bit of a result depends on threads, on shards, on rows of weight 0, or on whether a row is weighted
//! or repeated.

use std::sync::Arc;

use boskage_collective::{RowNumbers, ShardContext, ThreadCollective};
use boskage_runtime::{Result, ThreadPool};

use super::auc::AREAS;
use super::table::{RANK_LOSSES, Table};
use crate::metric::auc::{Area, Averaging};
use crate::metric::ranking::QueryMetric;
use crate::objective::ranking::{RankSettings, RelevanceGain};
use crate::sort::Shard;

/// The bits of some results.
#[derive(Default, PartialEq)]
struct Results {
    metrics: Vec<u64>,
    /// For each loss, each row's gradient and hessian.
    derivatives: Vec<Vec<[u64; 2]>>,
}

impl Results {
    fn add_metric(&mut self, value: Result<f64>) {
        self.metrics.push(value.unwrap().to_bits());
    }

    fn add_derivatives(&mut self, derivatives: Vec<(f64, f64)>) {
        let bits = |(gradient, hessian): (f64, f64)| [gradient.to_bits(), hessian.to_bits()];
        self.derivatives.push(derivatives.into_iter().map(bits).collect());
    }

    /// The same metrics, with the derivatives of only these `rows`.
    fn select(&self, rows: &[usize]) -> Self {
        let select = |all: &Vec<[u64; 2]>| rows.iter().map(|&row| all[row]).collect();
        Self {
            metrics: self.metrics.clone(),
            derivatives: self.derivatives.iter().map(select).collect(),
        }
    }
}

/// Of the metrics and losses under which an integer weight means copies of the row.
fn results_with_frequency_weights(table: &Table, shard: Shard) -> Results {
    let mut results = Results::default();
    for area in AREAS {
        results.add_metric(table.auc(area, Averaging::Outputs, shard));
    }
    for averaging in [Averaging::OneVsRest, Averaging::OneVsOne] {
        results.add_metric(table.auc(Area::Roc, averaging, shard));
    }
    results.add_metric(table.ams(None, shard));
    results.add_metric(table.concordance(shard));
    results.add_metric(table.cox_nll(shard));
    results.add_derivatives(table.cox_derivatives(shard));
    results
}

fn all_results(table: &Table, shard: Shard) -> Results {
    let mut results = results_with_frequency_weights(table, shard);
    results.add_metric(table.ams(Some(0.3), shard));
    for (kind, cutoff) in
        [(QueryMetric::Ndcg, Some(10)), (QueryMetric::Map, None), (QueryMetric::Auc, None)]
    {
        results.add_metric(table.ranking_metric(kind, RelevanceGain::Exponential, cutoff, shard));
    }
    for loss in RANK_LOSSES {
        let ranking = table.ranking(RankSettings { loss, ..Default::default() }, shard).unwrap();
        results.add_derivatives(table.ranking_derivatives(&ranking, shard));
    }
    results
}

#[test]
fn threads_and_shards_change_no_bit() {
    let table = Table::with_queries(1, 80_000, 3_000);
    let expected = table.on_one_shard(|shard| all_results(&table, shard));

    // The shards are uneven, the second is empty, and rows of weight 0 are left out.
    let rank_of = |row: usize| if table.queries[row].is_multiple_of(4) { 0 } else { 2 };
    let check_shard = &|rank: usize, collective: ThreadCollective| {
        let rows = Vec::from_iter(table.rows().filter(|&row| rank_of(row) == rank));
        let row_numbers = RowNumbers::new(rows.iter().map(|&row| row as u64..row as u64 + 1));
        let context = &ShardContext { collective: Arc::new(collective), row_numbers };
        let part = table.select(&rows);
        let shard =
            Shard { weights: Some(&part.weights), context, thread_pool: &ThreadPool::new(3) };
        assert!(all_results(&part, shard) == expected.select(&rows));
    };
    std::thread::scope(|scope| {
        for (rank, collective) in ThreadCollective::of(3).enumerate() {
            scope.spawn(move || check_shard(rank, collective));
        }
    });
}

#[test]
fn an_integer_weight_equals_repeating_the_row() {
    let mut table = Table::random(2, 400);
    for row in 0..table.len() {
        table.weights[row] = table.weights[row].round();
        // Nothing may read a row of weight 0.
        if table.weights[row] == 0.0 {
            let Table { labels, relevances, times, scores, .. } = &mut table;
            for column in [labels, relevances, times, scores] {
                column[row] = f64::NAN;
            }
        }
    }
    let weighted = table.on_one_shard(|shard| results_with_frequency_weights(&table, shard));

    let rows = Vec::from_iter(table.rows().flat_map(|row| vec![row; table.weights[row] as usize]));
    let copies = table.select(&rows);
    let repeated = copies.on_one_shard(|shard| {
        results_with_frequency_weights(&copies, Shard { weights: None, ..shard })
    });
    assert!(repeated == weighted.select(&rows));
}
