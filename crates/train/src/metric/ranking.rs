//! The metrics of the order within each query: NDCG (Järvelin and Kekäläinen 2002), mean average
//! precision, precision at k, and AUC.
//!
//! Where scores tie, a metric is its mean over all orders of the tied rows (McSherry and Najork 2008).
//! So the order of the rows in the table cannot flatter a model.

use boskage_math::ExactSum;
use boskage_runtime::{PerThread, Result, ensure};

use super::scored_set::ScoredSet;
use crate::dataset::Queries;
use crate::objective::ranking::RelevanceGain;
use crate::objective::ranking::relevance::{binarize, discounts, divide_by_max, ideal_dcg};
use crate::sort::bucket_sort::{Entry, Sorter, ties};
use crate::sort::prefix_sums::{PrefixSums, dense_ranks};
use crate::sort::{Shard, checked_score};

/// A row is relevant if its label is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum QueryMetric {
    /// The discounted cumulative gain of the top ranks, divided by that of the best order.
    Ndcg(RelevanceGain),
    /// The sum of the precisions at the relevant top ranks, divided by `min(relevant rows, cutoff)`.
    Map,
    /// The fraction of the top ranks that are relevant. A short query has only as many ranks as rows.
    Precision,
    /// Of the pairs of different relevance, the fraction that are in order. A query with no such pair
    /// is skipped.
    Auc,
}

#[derive(Clone, Copy)]
pub(super) struct RankingMetric {
    pub kind: QueryMetric,
    /// The `k` of `ndcg@k`: how many of the top ranks count. `None` for all.
    pub cutoff: Option<usize>,
    /// The NDCG or average precision of a query that has no relevant row.
    pub value_without_relevant: f64,
}

impl RankingMetric {
    pub(super) fn evaluate(self, set: ScoredSet<'_>) -> Result<f64> {
        let queries = set.targets.queries.as_ref().expect("the targets were checked");
        self.mean_over_queries(queries, set.labels_of(0), set.margins, set.shard)
    }

    /// A query's weight is the mean weight of its rows, without those of weight 0.
    pub(super) fn mean_over_queries(
        self,
        queries: &Queries,
        labels: &[f64],
        scores: &[f64],
        shard: Shard,
    ) -> Result<f64> {
        let discounts = discounts(queries.longest().min(self.cutoff.unwrap_or(usize::MAX)));
        let scratch = PerThread::<Query>::new(shard.thread_pool);
        let sums_by_batch = shard.thread_pool.try_map(queries.batches(), |batch| {
            let query = &mut *scratch.local();
            let (mut weighted_values, mut weights) = (ExactSum::default(), ExactSum::default());
            for index in batch {
                let row_weights = query.load(queries.rows(index), labels, scores, shard)?;
                if let Some(value) = self.of_query(query, &discounts) {
                    let weight = row_weights / query.gains.len() as f64;
                    weighted_values.add(weight * value, 1);
                    weights.add(weight, 1);
                }
            }
            Ok(vec![weighted_values, weights])
        })?;
        let mut sums = ExactSum::merge_all(2, &sums_by_batch);
        shard.context.collective.sum_exactly(&mut sums)?;
        let (weighted_values, weights) = (&sums[0], &sums[1]);
        ensure!(
            weights.value() != 0.0,
            Data,
            "no query has rows of {}, so there is no order to evaluate",
            if self.kind == QueryMetric::Auc { "different relevance" } else { "positive weight" }
        );
        let mean = weighted_values.ratio(weights);
        ensure!(mean.is_finite(), Data, "the queries' weights have overflowed; scale them down");
        Ok(mean)
    }

    /// `None` if the query is skipped. There is a discount for each rank that counts.
    fn of_query(self, query: &mut Query, discounts: &[f64]) -> Option<f64> {
        if query.gains.is_empty() {
            return None;
        }
        let cutoff = discounts.len().min(query.gains.len());
        let value = match self.kind {
            QueryMetric::Ndcg(gain) => {
                query.ndcg(gain, &discounts[..cutoff]).unwrap_or(self.value_without_relevant)
            }
            QueryMetric::Map => {
                query.average_precision(cutoff).unwrap_or(self.value_without_relevant)
            }
            QueryMetric::Precision => query.precision(cutoff).unwrap_or(0.0),
            QueryMetric::Auc => return query.auc(),
        };
        // Rounding can take a perfect order just past 1.
        Some(value.min(1.0))
    }
}

/// One query's rows that have weight. Its memory is reused for the next query.
#[derive(Default)]
struct Query {
    /// Each row's `-score`, with its index in `gains`.
    entries: Vec<Entry>,
    /// The labels, until a metric turns them into its gains.
    gains: Vec<f64>,
    sorter: Sorter,
}

/// The rows that share a score.
#[derive(Clone, Copy)]
struct Tie {
    /// Ranks count from 0.
    first_rank: usize,
    rows: usize,
    total_gain: f64,
    /// The total gain of the rows that score higher.
    gain_above: f64,
}

impl Query {
    /// Returns the sum of the rows' weights.
    fn load(&mut self, rows: &[u32], labels: &[f64], scores: &[f64], shard: Shard) -> Result<f64> {
        self.entries.clear();
        self.gains.clear();
        let mut total_weight = 0.0;
        for row in rows.iter().map(|&row| row as usize).filter(|&row| shard.has_weight(row)) {
            self.entries.push(Entry::of_index(-checked_score(scores[row], row)?, self.gains.len()));
            self.gains.push(labels[row]);
            total_weight += shard.weights.map_or(1.0, |weights| weights[row]);
        }
        Ok(total_weight)
    }

    fn ndcg(&mut self, gain: RelevanceGain, discounts: &[f64]) -> Option<f64> {
        gain.apply(&mut self.gains);
        divide_by_max(&mut self.gains);
        let dcg = self.expected_sum(discounts.len(), |_, rank| discounts[rank])?;
        Some(dcg / ideal_dcg(&mut self.gains, discounts))
    }

    fn average_precision(&mut self, cutoff: usize) -> Option<f64> {
        binarize(&mut self.gains);
        let precisions = self.expected_sum(cutoff, |tie, rank| {
            // Given that the row at `rank` is relevant, the probability that another of its tie is.
            let probability = (tie.total_gain - 1.0) / (tie.rows - 1).max(1) as f64;
            let relevant = tie.gain_above + 1.0 + (rank - tie.first_rank) as f64 * probability;
            relevant / (rank + 1) as f64
        })?;
        Some(precisions / self.gains.iter().sum::<f64>().min(cutoff as f64))
    }

    fn precision(&mut self, cutoff: usize) -> Option<f64> {
        binarize(&mut self.gains);
        Some(self.expected_sum(cutoff, |_, _| 1.0)? / cutoff as f64)
    }

    /// The sum of `gain × factor(tie, rank)` over the ranks below `cutoff`, where each rank has the
    /// mean gain of its tie. `None` if no row is relevant.
    fn expected_sum(&mut self, cutoff: usize, factor: impl Fn(Tie, usize) -> f64) -> Option<f64> {
        if self.gains.iter().all(|&gain| gain == 0.0) {
            return None;
        }
        let (mut sum, mut first_rank, mut gain_above) = (0.0, 0, 0.0);
        for tied in ties(self.sorter.sort(self.entries.iter().copied())) {
            let total_gain: f64 = tied.iter().map(|entry| self.gains[entry.index()]).sum();
            let tie = Tie { first_rank, rows: tied.len(), total_gain, gain_above };
            let ranks = first_rank..cutoff.min(first_rank + tie.rows);
            sum += total_gain / tie.rows as f64 * ranks.map(|rank| factor(tie, rank)).sum::<f64>();
            first_rank += tie.rows;
            gain_above += total_gain;
            if first_rank >= cutoff {
                break;
            }
        }
        Some(sum)
    }

    /// Goes from the highest relevance down, with the more relevant rows in a Fenwick tree by the rank
    /// of their score. Pairs are counted twice over, so that a tie's half is an integer.
    fn auc(&mut self) -> Option<f64> {
        let by_score = self.sorter.sort(self.entries.iter().copied());
        let (score_ranks, distinct_scores) = dense_ranks(by_score.len(), ties(by_score));
        let score_rank = |entry: &Entry| score_ranks[entry.index()] as usize;
        let labels = self.gains.iter().enumerate();
        let by_relevance =
            self.sorter.sort(labels.map(|(row, label)| Entry::of_index(-label, row)));

        let mut more_relevant = PrefixSums::new(distinct_scores);
        let (mut more_relevant_rows, mut twice_in_order, mut pairs) = (0, 0, 0);
        for tied in ties(by_relevance) {
            for rank in tied.iter().map(score_rank) {
                twice_in_order += 2 * more_relevant.below(rank) + more_relevant.at(rank);
            }
            pairs += more_relevant_rows * tied.len() as u64;
            tied.iter().for_each(|entry| more_relevant.add(score_rank(entry), 1));
            more_relevant_rows += tied.len() as u64;
        }
        (pairs > 0).then(|| twice_in_order as f64 / (2 * pairs) as f64)
    }
}
