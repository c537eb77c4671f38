//! Random rows with tied and untied values, and every kind of label and weight.

use boskage_collective::ShardContext;
use boskage_math::RandomKey;
use boskage_runtime::{Result, ThreadPool};

use crate::dataset::Queries;
use crate::metric::ams::Ams;
use crate::metric::auc::{Area, Auc, Averaging};
use crate::metric::concordance::Concordance;
use crate::metric::ranking::{QueryMetric, QueryMetrics, RankingMetric};
use crate::objective::RiskSets;
use crate::objective::ranking::{RankLoss, RankSettings, Ranking, RelevanceGain};
use crate::sort::Shard;
use crate::sort::bucket_sort::SampleSorter;

pub(super) const RANK_LOSSES: [RankLoss; 4] =
    [RankLoss::Ndcg, RankLoss::Map, RankLoss::Pairwise, RankLoss::XeNdcg];
/// The classes of [`Table::class_scores`]. The last has no rows.
pub(super) const CLASSES: usize = 5;
/// The seed of XE-NDCG's noise.
pub(super) const ROUND_SEED: u64 = 1;

#[derive(Clone)]
pub(super) struct Table {
    /// Some are 0, some are integers, and some are fractions.
    pub weights: Vec<f64>,
    pub queries: Vec<u32>,
    /// From 0 to 3. They serve as classes too.
    pub relevances: Vec<f64>,
    /// From 0 to 1.
    pub labels: Vec<f64>,
    pub times: Vec<f64>,
    /// The time for an event, and infinity for a censored row.
    pub upper_bounds: Vec<f64>,
    pub scores: Vec<f64>,
}

impl Table {
    pub(super) fn random(seed: u64, rows: u64) -> Self {
        // Each value is made from a random integer, which chooses its kind, and a random fraction.
        let column = |stream: u64, value: &dyn Fn(usize, f64) -> f64| {
            let key = RandomKey::new(seed).child(stream);
            Vec::from_iter((0..rows).map(|row| value(key.draw(!row) as usize, key.fraction(row))))
        };
        let times = column(0, &|kind, x| match kind % 21 {
            0..10 => (x * 6.0).floor(),
            10..20 => x * 6.0,
            _ => f64::NEG_INFINITY,
        });
        let censoring = column(1, &|kind, _| f64::from(kind % 3 == 0));
        let upper_bound = |(&time, censoring)| if censoring == 1.0 { f64::INFINITY } else { time };
        Self {
            weights: column(2, &|kind, x| [0.0, 1.0, 1.0, 3.0, x, 5.0 * x][kind % 6]),
            queries: vec![0; rows as usize],
            relevances: column(3, &|kind, _| [0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 3.0][kind % 7]),
            labels: column(4, &|kind, x| [0.0, 0.0, 1.0, x][kind % 4]),
            upper_bounds: times.iter().zip(censoring).map(upper_bound).collect(),
            times,
            scores: column(5, &|kind, x| [(x * 3.0).floor() - 1.0, x * 4.0 - 2.0][kind % 2]),
        }
    }

    /// The rows are scattered at random among the `queries`.
    pub(super) fn with_queries(seed: u64, rows: u64, queries: u64) -> Self {
        let query_of = |row| (RandomKey::new(seed).draw(row) % queries) as u32;
        Self { queries: (0..rows).map(query_of).collect(), ..Self::random(seed, rows) }
    }

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let select = |column: &[f64]| rows.iter().map(|&row| column[row]).collect();
        Self {
            weights: select(&self.weights),
            queries: rows.iter().map(|&row| self.queries[row]).collect(),
            relevances: select(&self.relevances),
            labels: select(&self.labels),
            times: select(&self.times),
            upper_bounds: select(&self.upper_bounds),
            scores: select(&self.scores),
        }
    }

    /// The rows that have weight.
    pub(super) fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(|&row| self.weights[row] > 0.0)
    }

    /// Every ordered pair of those rows.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows().flat_map(|a| self.rows().map(move |b| (a, b)))
    }

    /// Each query's rows that have weight, from the highest score down.
    pub(super) fn ranked_queries(&self) -> Vec<Vec<usize>> {
        let mut rows = Vec::from_iter(self.rows());
        let key = |row: usize| (self.queries[row], -self.scores[row]);
        rows.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap());
        rows.chunk_by(|&a, &b| self.queries[a] == self.queries[b]).map(<[_]>::to_vec).collect()
    }

    pub(super) fn relevances_of(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.relevances[row]).collect()
    }

    /// Output-major scores for the [`CLASSES`].
    pub(super) fn class_scores(&self) -> Vec<f64> {
        let scores_of = |class: usize| {
            let rows = self.scores.iter().zip(&self.labels);
            rows.map(move |(score, label)| (score * (class + 1) as f64 + label) % 1.5)
        };
        (0..CLASSES).flat_map(scores_of).collect()
    }

    /// Runs `work` with the whole table as the only shard.
    pub(super) fn on_one_shard<T>(&self, work: impl FnOnce(Shard) -> T) -> T {
        let context = &ShardContext::single_process(self.len());
        work(Shard { weights: Some(&self.weights), context, thread_pool: &ThreadPool::new(1) })
    }

    /// Of the `labels` by the `scores`, or else of the classes by the [`class_scores`](Self::class_scores).
    pub(super) fn auc(&self, area: Area, averaging: Averaging, shard: Shard) -> Result<f64> {
        let (labels, scores) = match averaging {
            Averaging::Outputs => (vec![&self.labels[..]], self.scores.clone()),
            _ => (vec![&self.relevances[..]; CLASSES], self.class_scores()),
        };
        let auc = Auc::new(area, averaging, &labels, shard)?;
        auc.evaluate(&labels, &scores, &mut SampleSorter::default(), shard)
    }

    pub(super) fn ams(&self, top_fraction: Option<f64>, shard: Shard) -> Result<f64> {
        let ams = Ams::new(&self.labels, top_fraction, shard)?;
        ams.evaluate(&self.labels, &self.scores, &mut SampleSorter::default(), shard)
    }

    pub(super) fn concordance(&self, shard: Shard) -> Result<f64> {
        Concordance::new([&self.times, &self.upper_bounds], 1.0, shard)?
            .evaluate(&self.scores, shard)
    }

    pub(super) fn ranking_metric(
        &self,
        kind: QueryMetric,
        gain: RelevanceGain,
        cutoff: Option<usize>,
        shard: Shard,
    ) -> Result<f64> {
        let metric = RankingMetric {
            kind,
            cutoff,
            value_without_relevant: f64::from(kind != QueryMetric::Auc),
        };
        let (queries, labels) = (&Queries::new(&self.queries), &self.relevances);
        let metrics = QueryMetrics::new(vec![metric], gain, queries, labels, shard.weights);
        let sum = metrics.sum(labels, &self.scores, shard.thread_pool)?.swap_remove(0);
        metrics.mean(0, sum, &*shard.context.collective)
    }

    pub(super) fn ranking(&self, settings: RankSettings, shard: Shard) -> Result<Ranking> {
        Ranking::new(settings, &Queries::new(&self.queries), &self.relevances, shard)
    }

    pub(super) fn ranking_derivatives(&self, ranking: &Ranking, shard: Shard) -> Vec<(f64, f64)> {
        let key = RandomKey::new(ROUND_SEED);
        self.derivatives(|gradients, hessians| {
            ranking.derivatives(&self.scores, key, shard, gradients, hessians)
        })
    }

    pub(super) fn cox_nll(&self, shard: Shard) -> Result<f64> {
        let risk_sets = RiskSets::new(&self.times, &self.upper_bounds, shard)?;
        risk_sets.negative_log_likelihood(&self.scores, shard)
    }

    pub(super) fn cox_derivatives(&self, shard: Shard) -> Vec<(f64, f64)> {
        let risk_sets = RiskSets::new(&self.times, &self.upper_bounds, shard).unwrap();
        self.derivatives(|gradients, hessians| {
            risk_sets.derivatives(&self.scores, shard, gradients, hessians)
        })
    }

    /// The gradient and hessian that `fill` gives each row.
    fn derivatives(
        &self,
        fill: impl FnOnce(&mut [f64], &mut [f64]) -> Result<()>,
    ) -> Vec<(f64, f64)> {
        let mut gradients = vec![f64::NAN; self.len()];
        let mut hessians = vec![f64::NAN; self.len()];
        fill(&mut gradients, &mut hessians).unwrap();
        gradients.into_iter().zip(hessians).collect()
    }
}
