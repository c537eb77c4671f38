//! The metrics of the order within each query: NDCG (Järvelin and Kekäläinen 2002), mean average
//! precision, precision at k, and AUC.
//!
//! Where scores tie, a metric is its mean over all orders of the tied rows (McSherry and Najork 2008).
//! So the order of the rows in the table cannot flatter a model.

use boskage_collective::Collective;
use boskage_math::{ExactSum, Real};
use boskage_runtime::{PerThread, Result, ThreadPool, ensure};

use crate::dataset::Queries;
use crate::objective::ranking::RelevanceGain;
use crate::objective::ranking::relevance::{discounts, divide_by_max, ideal_dcg};
use crate::sort::bucket_sort::{Entry, Sorter, ties};
use crate::sort::ordered_pairs::{PairCounter, Stop, comparable_weight, stops_in_order};
use crate::sort::overflowed_score;
use crate::sort::prefix_sums::dense_ranks;

/// A row is relevant if its label is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueryMetric {
    /// The discounted cumulative gain of the top ranks, divided by that of the best order.
    Ndcg,
    /// The sum of the precisions at the relevant top ranks, divided by `min(relevant rows, cutoff)`.
    Map,
    /// The fraction of the top ranks that are relevant. A short query has only as many ranks as rows.
    Precision,
    /// Of the pairs of different relevance, the fraction that are in order. A query with no such pair
    /// is skipped.
    Auc,
}

#[derive(Clone, Copy)]
pub struct RankingMetric {
    pub kind: QueryMetric,
    /// The `k` of `ndcg@k`: how many of the top ranks count. `None` for all.
    pub cutoff: Option<usize>,
    /// The value of a query that has no relevant row. It must be 0 for AUC, which skips those.
    pub value_without_relevant: f64,
}

/// The rows that share a score.
#[derive(Clone, Copy)]
pub struct Tie<R = f64> {
    /// Ranks count from 0.
    pub first_rank: R,
    pub rows: R,
    pub total_gain: R,
    /// The total gain of the rows that score higher.
    pub gain_above: R,
}

impl<R: Real> Tie<R> {
    /// The expected precision at one of the tie's ranks, given that the row there is relevant.
    #[inline(always)]
    pub fn precision_at(self, rank: R) -> R {
        // The probability that another row of the tie is relevant too.
        let probability = (self.total_gain - 1.0) / (self.rows - 1.0).clamp_min(1.0);
        (self.gain_above + 1.0 + (rank - self.first_rank) * probability) / (rank + 1.0)
    }
}

/// All of one set's ranking metrics, prepared for one shard's labels. They share one sort of each query.
pub struct QueryMetrics {
    pub metrics: Vec<RankingMetric>,
    gain: RelevanceGain,
    /// The queries that have weight, without their rows of weight 0.
    pub queries: Queries,
    /// For each query, the mean weight of its rows.
    pub weights: Vec<f64>,
    /// For each metric and query, what the query's sum is divided by. It is 0 if the order cannot matter.
    pub divisors: Vec<Vec<f64>>,
    /// For each row of the queries, query after query. Empty unless some metric is NDCG.
    pub ndcg_gains: Vec<f64>,
    /// For each rank of the longest query.
    pub discounts: Vec<f64>,
    /// For each query, its rows as subjects that fail in order of relevance. Empty unless some metric is AUC.
    pub stops: Vec<Vec<Stop>>,
    /// For each metric, the weight of the queries that it does not skip.
    total_weights: Vec<ExactSum>,
}

impl QueryMetrics {
    pub(super) fn new(
        metrics: Vec<RankingMetric>,
        gain: RelevanceGain,
        all_queries: &Queries,
        labels: &[f64],
        weights: Option<&[f64]>,
    ) -> Self {
        let mut prepared = Self {
            gain,
            queries: Queries::new(&[]),
            weights: Vec::new(),
            divisors: vec![Vec::new(); metrics.len()],
            ndcg_gains: Vec::new(),
            discounts: discounts(all_queries.longest()),
            stops: Vec::new(),
            total_weights: vec![ExactSum::default(); metrics.len()],
            metrics,
        };
        let weight_of = |row: &u32| weights.map_or(1.0, |weights| weights[*row as usize]);
        for query in 0..all_queries.len() {
            let mut rows = all_queries.rows(query).to_vec();
            rows.retain(|row| weight_of(row) > 0.0);
            if !rows.is_empty() {
                let weight = rows.iter().map(weight_of).sum::<f64>() / rows.len() as f64;
                prepared.queries.push(&rows);
                prepared.add_query(rows.iter().map(|&row| labels[row as usize]).collect(), weight);
            }
        }
        prepared
    }

    /// The same metrics, for other rows.
    pub(super) fn for_rows(
        &self,
        queries: &Queries,
        labels: &[f64],
        weights: Option<&[f64]>,
    ) -> Self {
        Self::new(self.metrics.clone(), self.gain, queries, labels, weights)
    }

    fn add_query(&mut self, mut labels: Vec<f64>, weight: f64) {
        let (rows, relevant) = (labels.len(), labels.iter().filter(|&&label| label > 0.0).count());
        let has = |kind| self.metrics.iter().any(|metric| metric.kind == kind);
        if has(QueryMetric::Auc) {
            let mut sorter = Sorter::default();
            let by_relevance = sorter.sort((0..rows).map(|row| Entry::of_index(-labels[row], row)));
            self.stops.push(stops_in_order(by_relevance, by_relevance));
        }
        if has(QueryMetric::Ndcg) {
            self.gain.apply(&mut labels);
            divide_by_max(&mut labels);
            self.ndcg_gains.extend(&labels);
        }
        for (index, metric) in self.metrics.iter().enumerate() {
            let cutoff = metric.cutoff.unwrap_or(rows).min(rows);
            let divisor = match metric.kind {
                QueryMetric::Ndcg => ideal_dcg(&mut labels, &self.discounts[..cutoff]),
                QueryMetric::Map => relevant.min(cutoff) as f64,
                QueryMetric::Precision => cutoff as f64,
                QueryMetric::Auc => {
                    (2 * comparable_weight(&self.stops[self.weights.len()], |_| 1)) as f64
                }
            };
            self.divisors[index].push(divisor);
            if metric.kind != QueryMetric::Auc || divisor > 0.0 {
                self.total_weights[index].add(weight, 1);
            }
        }
        self.weights.push(weight);
    }

    /// For each metric, the sum of `weight × value` over this shard's queries.
    pub(super) fn sum(
        &self,
        labels: &[f64],
        scores: &[f64],
        thread_pool: &ThreadPool,
    ) -> Result<Vec<ExactSum>> {
        let sorters = PerThread::<Sorter>::new(thread_pool);
        let sums_by_batch = thread_pool.try_map(self.queries.batches(), |batch| {
            let sorter = &mut *sorters.local();
            let mut sums = vec![ExactSum::default(); self.metrics.len()];
            for query in batch {
                let rows = self.queries.rows(query);
                if let Some(&row) = rows.iter().find(|&&row| scores[row as usize].is_nan()) {
                    return Err(overflowed_score(row as usize));
                }
                let keys = rows.iter().map(|&row| -scores[row as usize]).enumerate();
                let order = sorter.sort(keys.map(|(index, key)| Entry::of_index(key, index)));
                for (metric, sum) in sums.iter_mut().enumerate() {
                    sum.add(self.weights[query] * self.value(metric, query, order, labels), 1);
                }
            }
            Ok(sums)
        })?;
        Ok(ExactSum::merge_all(self.metrics.len(), &sums_by_batch))
    }

    /// One metric's weighted mean over the queries of all shards, given this shard's [`sum`](Self::sum).
    pub(super) fn mean(
        &self,
        metric: usize,
        sum: ExactSum,
        collective: &(dyn Collective + 'static),
    ) -> Result<f64> {
        let mut sums = [sum, self.total_weights[metric].clone()];
        collective.sum_exactly(&mut sums)?;
        let [weighted_values, weights] = &sums;
        let is_auc = self.metrics[metric].kind == QueryMetric::Auc;
        ensure!(
            weights.value() != 0.0,
            Data,
            "no query has rows of {}, so there is no order to evaluate",
            if is_auc { "different relevance" } else { "positive weight" }
        );
        let mean = weighted_values.ratio(weights);
        ensure!(mean.is_finite(), Data, "the queries' weights have overflowed; scale them down");
        Ok(mean)
    }

    /// `order` has the query's rows, by their index in it, from the highest score down.
    fn value(&self, metric: usize, query: usize, order: &[Entry], labels: &[f64]) -> f64 {
        let RankingMetric { kind, cutoff, value_without_relevant } = self.metrics[metric];
        let (divisor, cutoff) = (self.divisors[metric][query], cutoff.unwrap_or(usize::MAX));
        if divisor == 0.0 {
            return value_without_relevant;
        }
        let (rows, first) = (self.queries.rows(query), self.queries.span(query..query + 1).start);
        let is_relevant = |index: usize| f64::from(labels[rows[index] as usize] > 0.0);
        let sum = match kind {
            QueryMetric::Ndcg => {
                let gain = |index| self.ndcg_gains[first + index];
                expected_sum(order, cutoff, gain, |_, rank| self.discounts[rank])
            }
            QueryMetric::Map => {
                expected_sum(order, cutoff, is_relevant, |tie, rank| tie.precision_at(rank as f64))
            }
            QueryMetric::Precision => expected_sum(order, cutoff, is_relevant, |_, _| 1.0),
            QueryMetric::Auc => {
                let (score_ranks, distinct_scores) = dense_ranks(order.len(), ties(order));
                let mut counter = PairCounter::new(distinct_scores);
                for &stop in &self.stops[query] {
                    counter.visit(stop, score_ranks[stop.subject as usize] as usize, 1);
                }
                counter.twice_in_order as f64
            }
        };
        // Rounding can take a perfect order just past 1.
        (sum / divisor).min(1.0)
    }
}

/// The sum of `gain × factor(tie, rank)` over the ranks below `cutoff`, where each rank has the mean gain
/// of its tie.
fn expected_sum(
    order: &[Entry],
    cutoff: usize,
    gain_of: impl Fn(usize) -> f64,
    factor: impl Fn(Tie, usize) -> f64,
) -> f64 {
    let (mut sum, mut first_rank, mut gain_above) = (0.0, 0, 0.0);
    for tied in ties(order) {
        let total_gain: f64 = tied.iter().map(|entry| gain_of(entry.index())).sum();
        let tie =
            Tie { first_rank: first_rank as f64, rows: tied.len() as f64, total_gain, gain_above };
        let ranks = first_rank..cutoff.min(first_rank + tied.len());
        sum += total_gain / tie.rows * ranks.map(|rank| factor(tie, rank)).sum::<f64>();
        first_rank += tied.len();
        gain_above += total_gain;
        if first_rank >= cutoff {
            break;
        }
    }
    sum
}
