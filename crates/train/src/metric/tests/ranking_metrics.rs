//! NDCG, mean average precision, precision at k, and AUC within queries.

use boskage_runtime::Result;

use super::table::Table;
use super::{assert_near, assert_refused, in_order, weighted_mean};
use crate::metric::ranking::QueryMetric::{self, Auc, Map, Ndcg, Precision};
use crate::objective::ranking::RelevanceGain::{self, Exponential, Linear};

pub(super) fn dcg(relevances: &[f64], gain: RelevanceGain, cutoff: usize) -> f64 {
    let discounted_gain = |(rank, &relevance): (u32, &f64)| {
        let gain = if gain == Linear { relevance } else { relevance.exp2() - 1.0 };
        gain / f64::from(1 + rank).log2()
    };
    (1..).zip(relevances).take(cutoff).map(discounted_gain).sum()
}

pub(super) fn ideal_dcg(relevances: &[f64], gain: RelevanceGain, cutoff: usize) -> f64 {
    let mut best_order = relevances.to_vec();
    best_order.sort_by(|a, b| b.total_cmp(a));
    dcg(&best_order, gain, cutoff)
}

/// The metric of one query whose rows are ranked in this order. An undefined AUC is NaN.
pub(super) fn direct_metric(
    metric: QueryMetric,
    gain: RelevanceGain,
    relevances: &[f64],
    cutoff: usize,
) -> f64 {
    let cutoff = cutoff.min(relevances.len());
    let relevant_in_top = |ranks: usize| {
        relevances[..ranks].iter().filter(|&&relevance| relevance > 0.0).count() as f64
    };
    let precision_at = |ranks: usize| relevant_in_top(ranks) / ranks as f64;
    let relevant = relevant_in_top(relevances.len());
    match metric {
        Ndcg | Map if relevant == 0.0 => 1.0,
        Ndcg => dcg(relevances, gain, cutoff) / ideal_dcg(relevances, gain, cutoff),
        Map => {
            let relevant_ranks = (1..=cutoff).filter(|rank| relevances[rank - 1] > 0.0);
            relevant_ranks.map(precision_at).sum::<f64>() / relevant.min(cutoff as f64)
        }
        Precision => precision_at(cutoff),
        Auc => {
            let pairs = (0..cutoff).flat_map(|lower| {
                (0..lower).map(move |upper| (relevances[upper], relevances[lower]))
            });
            let unequal = pairs.filter(|(upper, lower)| upper != lower);
            weighted_mean(unequal.map(|(upper, lower)| (1.0, in_order(upper, lower))))
        }
    }
}

/// Every order of these ranked `rows` that permutes only rows with equal scores.
fn orders_of_ties(rows: &[usize], scores: &[f64]) -> Vec<Vec<usize>> {
    let Some(&first) = rows.first() else { return vec![Vec::new()] };
    let mut orders = Vec::new();
    for leader in (0..rows.len()).filter(|&index| scores[rows[index]] == scores[first]) {
        let others = [&rows[..leader], &rows[leader + 1..]].concat();
        for rest in orders_of_ties(&others, scores) {
            orders.push([vec![rows[leader]], rest].concat());
        }
    }
    orders
}

fn evaluate(
    table: &Table,
    metric: QueryMetric,
    gain: RelevanceGain,
    cutoff: Option<usize>,
) -> Result<f64> {
    table.on_one_shard(|shard| table.ranking_metric(metric, gain, cutoff, shard))
}

#[test]
fn a_metric_is_its_mean_over_all_orders_of_ties() {
    let mut table = Table::with_queries(1, 200, 35);
    table.relevances.iter_mut().step_by(5).for_each(|relevance| *relevance *= 1.3);
    let check = |metric, gain, cutoff: Option<usize>| {
        let queries = table.ranked_queries().into_iter().map(|rows| {
            let weight = weighted_mean(rows.iter().map(|&row| (1.0, table.weights[row])));
            let values = orders_of_ties(&rows, &table.scores).into_iter().map(|order| {
                direct_metric(
                    metric,
                    gain,
                    &table.relevances_of(&order),
                    cutoff.unwrap_or(usize::MAX),
                )
            });
            (weight, weighted_mean(values.map(|value| (1.0, value))))
        });
        let expected = weighted_mean(queries.filter(|(_, value)| !value.is_nan()));
        assert_near(evaluate(&table, metric, gain, cutoff).unwrap(), expected, 1e-12);
    };
    for (metric, gain) in [(Ndcg, Exponential), (Ndcg, Linear), (Map, Linear), (Precision, Linear)]
    {
        for cutoff in [Some(1), Some(3), None] {
            check(metric, gain, cutoff);
        }
    }
    check(Auc, Linear, None);
}

#[test]
fn ndcg_takes_any_finite_relevance() {
    let ndcg_after_adding = |gain, shift: f64| {
        let mut table = Table::with_queries(6, 30, 3);
        table.relevances.iter_mut().for_each(|relevance| *relevance += shift);
        evaluate(&table, Ndcg, gain, None).unwrap()
    };
    // Negative labels are counted from the lowest.
    for gain in [Linear, Exponential] {
        assert_eq!(ndcg_after_adding(gain, -100.0), ndcg_after_adding(gain, -1000.0));
    }
    // Far above 0, exponential gains are in proportion to `2^relevance`.
    let ndcg = ndcg_after_adding(Exponential, 100.0);
    assert!(0.0 < ndcg && ndcg < 1.0);
    assert_near(ndcg_after_adding(Exponential, 5000.0), ndcg, 1e-12);
}

#[test]
fn random_scores_in_one_huge_query_have_an_auc_of_a_half() {
    assert_near(evaluate(&Table::random(5, 120_000), Auc, Linear, None).unwrap(), 0.5, 0.01);
}

#[test]
fn auc_is_refused_if_all_relevances_are_equal() {
    let mut table = Table::with_queries(6, 30, 3);
    table.relevances.fill(1.0);
    assert_refused(evaluate(&table, Auc, Linear, None), "no query has rows of different relevance");
}
