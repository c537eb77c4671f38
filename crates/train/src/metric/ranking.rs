//! Metrics of the order within each query.
//!
//! Each is its mean over all orders of tied scores, so the order of the rows cannot flatter it.

use boskage_math::ExactSum;
use boskage_runtime::{PerThread, Result, ensure};

use crate::dataset::Queries;
use crate::objective::ranking::RelevanceGain;
use crate::objective::ranking::relevance::{discounts, ideal, make_relative, make_relevance};
use crate::sort::bucket_sort::{Entry, Sorter, ties};
use crate::sort::prefix_sums::{PrefixSums, dense_ranks};
use crate::sort::{Shard, checked_score};

/// A row is relevant if its grade is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum QueryMetric {
    /// The discounted gain of the top ranks, over that of the best order.
    Ndcg(RelevanceGain),
    /// The sum of the precisions at the relevant top ranks, over the most of those there could be.
    Map,
    /// The share of the top ranks that are relevant. A short query has only as many as it has rows.
    Precision,
    /// The share of the pairs of different grades that are in order. A query with none is skipped.
    Auc,
}

#[derive(Default)]
struct Scratch {
    sorter: Sorter,
    entries: Vec<Entry>,
    gains: Vec<f64>,
}

/// A query weighs the mean of its rows' positive weights. If no row is relevant, its NDCG and
/// average precision are `empty`.
pub(crate) fn mean_over_queries(
    metric: QueryMetric,
    top: Option<usize>,
    empty: f64,
    queries: &Queries,
    labels: &[f64],
    scores: &[f64],
    shard: Shard,
) -> Result<f64> {
    ensure!(top != Some(0), Parameter, "a metric needs at least one top rank");
    ensure!(top.is_none() || metric != QueryMetric::Auc, Parameter, "auc takes no top rank");
    let discounts = discounts(queries.longest().min(top.unwrap_or(usize::MAX)));
    let scratch = PerThread::<Scratch>::new(shard.thread_pool);
    let parts = shard.thread_pool.try_map(queries.batches(), |batch| {
        let Scratch { sorter, entries, gains } = &mut *scratch.local();
        let mut sums = vec![ExactSum::default(); 2];
        for query in batch {
            let rows = queries.rows(query).iter().map(|&row| row as usize);
            let mut weight = 0.0;
            entries.clear();
            gains.clear();
            for row in rows.filter(|&row| shard.has_weight(row)) {
                entries.push(Entry::of_index(-checked_score(scores[row], row)?, gains.len()));
                gains.push(labels[row]);
                weight += shard.weights.map_or(1.0, |weights| weights[row]);
            }
            metric.make_gains(gains);
            let score = match metric {
                QueryMetric::Auc => pairs_in_order(sorter, entries, gains),
                _ if gains.is_empty() => None,
                _ if gains.iter().all(|&gain| gain == 0.0) => {
                    Some(if metric == QueryMetric::Precision { 0.0 } else { empty })
                }
                _ => Some(metric.of_top(sorter.sort(entries.iter().copied()), gains, &discounts)),
            };
            if let Some(score) = score {
                let weight = weight / gains.len() as f64;
                sums[0].add(weight * score, 1);
                sums[1].add(weight, 1);
            }
        }
        Ok(sums)
    })?;
    let mut sums = ExactSum::merge_all(2, &parts);
    shard.context.collective.sum_exactly(&mut sums)?;
    ensure!(
        sums[1].value() != 0.0,
        Data,
        "no query has rows {}, so there is no order to judge",
        if metric == QueryMetric::Auc { "of different grades" } else { "of positive weight" }
    );
    let mean = sums[0].ratio(&sums[1]);
    ensure!(mean.is_finite(), Data, "the queries' weights have overflowed; scale them down");
    Ok(mean)
}

impl QueryMetric {
    /// Turns one query's grades into what the metric adds up.
    #[inline]
    fn make_gains(self, grades: &mut [f64]) {
        match self {
            Self::Ndcg(gain) => gain.apply(grades),
            Self::Map | Self::Precision => make_relevance(grades),
            Self::Auc => {}
        }
    }

    /// For a query with some gain. The top ranks are those that have discounts.
    fn of_top(self, ranked: &[Entry], gains: &mut [f64], discounts: &[f64]) -> f64 {
        make_relative(gains);
        let top = discounts.len().min(ranked.len());
        let (mut sum, mut first, mut gained) = (0.0, 0, 0.0);
        for tie in ties(ranked) {
            let gain: f64 = tie.iter().map(|entry| gains[entry.index()]).sum();
            let worth = |rank: usize| match self {
                Self::Ndcg(_) => discounts[rank],
                Self::Map => {
                    // Given that this rank is relevant, the chance that another of the tie is.
                    let chance = (gain - 1.0) / (tie.len() - 1).max(1) as f64;
                    (gained + 1.0 + (rank - first) as f64 * chance) / (rank + 1) as f64
                }
                Self::Precision | Self::Auc => 1.0,
            };
            let ranks = first..top.min(first + tie.len());
            sum += gain / tie.len() as f64 * ranks.map(worth).sum::<f64>();
            (first, gained) = (first + tie.len(), gained + gain);
            if first >= top {
                break;
            }
        }
        let most = match self {
            Self::Ndcg(_) => ideal(gains, discounts),
            Self::Map => gains.iter().sum::<f64>().min(top as f64),
            Self::Precision | Self::Auc => top as f64,
        };
        (sum / most).min(1.0)
    }
}

fn pairs_in_order(sorter: &mut Sorter, entries: &[Entry], grades: &[f64]) -> Option<f64> {
    let ranked = sorter.sort(entries.iter().copied());
    let (ranks, distinct) = dense_ranks(entries.len(), ties(ranked));
    let rank = |entry: &Entry| ranks[entry.index()] as usize;
    let by_grade = sorter.sort(grades.iter().enumerate().map(|(at, it)| Entry::of_index(-it, at)));
    let (mut better, mut count) = (PrefixSums::new(distinct), 0);
    let (mut doubled, mut pairs) = (0, 0);
    for tie in ties(by_grade) {
        doubled += tie.iter().map(rank).map(|it| 2 * better.below(it) + better.at(it)).sum::<u64>();
        pairs += count * tie.len() as u64;
        tie.iter().for_each(|entry| better.add(rank(entry), 1));
        count += tie.len() as u64;
    }
    (pairs > 0).then(|| doubled as f64 / (2 * pairs) as f64)
}
