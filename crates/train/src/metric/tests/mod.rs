//! Everything is held to a direct formula, and to its own bits however the work is divided.
#![expect(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]

mod auc;
mod ranking;
mod sharding;
mod survival;

use boskage_collective::ShardContext;
use boskage_math::RandomKey;
use boskage_runtime::{Error, ErrorKind, Result, ThreadPool};

use super::ams::median_significance;
use super::auc::{Area, area, area_one_vs_rest, auc_mu};
use super::concordance::concordance;
use super::ranking::{QueryMetric, mean_over_queries};
use crate::dataset::Queries;
use crate::objective::RiskSets;
use crate::objective::ranking::{RankLoss, RankSettings, Ranking, RelevanceGain};
use crate::sort::Shard;

/// Rows with tied and untied values, and all kinds of weight.
#[derive(Clone)]
struct Table {
    weights: Vec<f64>,
    queries: Vec<u32>,
    /// From 0 to 3. They serve as classes too.
    grades: Vec<f64>,
    /// From 0 to 1.
    labels: Vec<f64>,
    times: Vec<f64>,
    /// Events, and right-censored rows.
    uppers: Vec<f64>,
    scores: Vec<f64>,
}

impl Table {
    fn new(seed: u64, rows: u64, queries: u64) -> Self {
        let column = |label: u64, value: &dyn Fn(usize, f64) -> f64| {
            let key = RandomKey::new(seed).child(label);
            Vec::from_iter((0..rows).map(|row| value(key.draw(!row) as usize, key.fraction(row))))
        };
        let times = column(0, &|n, x| [(x * 6.0).floor(), x * 6.0, f64::NEG_INFINITY][n % 21 / 10]);
        let censoring =
            column(1, &|n, _| if n % 3 == 0 { f64::INFINITY } else { f64::NEG_INFINITY });
        Self {
            weights: column(2, &|n, x| [0.0, 1.0, 1.0, 3.0, x, 5.0 * x][n % 6]),
            queries: Vec::from_iter(
                (0..rows).map(|row| (RandomKey::new(seed).draw(row) % queries) as u32),
            ),
            grades: column(3, &|n, _| [0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 3.0][n % 7]),
            labels: column(4, &|n, x| [0.0, 0.0, 1.0, x][n % 4]),
            uppers: times.iter().zip(censoring).map(|(time, upper)| upper.max(*time)).collect(),
            times,
            scores: column(5, &|n, x| [(x * 3.0).floor() - 1.0, x * 4.0 - 2.0][n % 2]),
        }
    }

    fn len(&self) -> usize {
        self.weights.len()
    }

    fn pick(&self, rows: &[usize]) -> Self {
        let pick = |column: &[f64]| rows.iter().map(|&row| column[row]).collect();
        Self {
            weights: pick(&self.weights),
            queries: rows.iter().map(|&row| self.queries[row]).collect(),
            grades: pick(&self.grades),
            labels: pick(&self.labels),
            times: pick(&self.times),
            uppers: pick(&self.uppers),
            scores: pick(&self.scores),
        }
    }

    /// Those that have weight.
    fn rows(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(|&row| self.weights[row] > 0.0)
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows().flat_map(|a| self.rows().map(move |b| (a, b)))
    }

    /// Scores for five classes, of which the last has no rows.
    fn class_scores(&self) -> Vec<f64> {
        let score = |class: u8| {
            let rows = self.scores.iter().zip(&self.labels);
            rows.map(move |(score, label)| (score * f64::from(class + 1) + label) % 1.5)
        };
        (0..5).flat_map(score).collect()
    }

    fn alone<T>(&self, job: impl FnOnce(Shard) -> T) -> T {
        let (context, thread_pool) =
            (&ShardContext::single_process(self.len()), &ThreadPool::new(1));
        job(Shard { weights: Some(&self.weights), context, thread_pool })
    }

    fn rank(&self, settings: RankSettings, shard: Shard) -> Result<Ranking> {
        Ranking::new(settings, &Queries::new(&self.queries), &self.grades, shard)
    }

    fn evaluate(&self, metric: QueryMetric, top: Option<usize>, shard: Shard) -> Result<f64> {
        let queries = Queries::new(&self.queries);
        mean_over_queries(metric, top, 1.0, &queries, &self.grades, &self.scores, shard)
    }

    /// The gradient and hessian that `fill` gives each row.
    fn derivatives(
        &self,
        fill: impl FnOnce(&mut [f64], &mut [f64]) -> Result<()>,
    ) -> Vec<[f64; 2]> {
        let (mut gradients, mut hessians) =
            (vec![f64::NAN; self.len()], vec![f64::NAN; self.len()]);
        fill(&mut gradients, &mut hessians).unwrap();
        gradients.into_iter().zip(hessians).map(Into::into).collect()
    }

    fn rank_derivatives(&self, ranking: &Ranking, shard: Shard) -> Vec<[f64; 2]> {
        self.derivatives(|g, h| ranking.derivatives(&self.scores, RandomKey::new(1), shard, g, h))
    }

    fn cox_derivatives(&self, shard: Shard) -> Vec<[f64; 2]> {
        let sets = RiskSets::new(&self.times, &self.uppers, shard).unwrap();
        self.derivatives(|g, h| sets.derivatives(&self.scores, shard, g, h))
    }

    fn cox_loss(&self, shard: Shard) -> Result<f64> {
        RiskSets::new(&self.times, &self.uppers, shard)?
            .negative_log_likelihood(&self.scores, shard)
    }
}

const LOSSES: [RankLoss; 4] =
    [RankLoss::Ndcg, RankLoss::Map, RankLoss::Pairwise, RankLoss::CrossEntropyNdcg];
const AREAS: [Area; 3] = [Area::Roc, Area::PrecisionRecall, Area::AveragePrecision];

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, words: &str) {
    let error = outcome.err().expect("an error");
    assert!(error.kind() == ErrorKind::Data && error.to_string().contains(words), "{error}");
}

/// The first and second derivatives of `loss` by the margin of `row`.
fn numerical(loss: impl Fn(&[f64]) -> f64, margins: &[f64], row: usize) -> [f64; 2] {
    const STEP: f64 = 1e-3;
    let [below, at, above] = [-STEP, 0.0, STEP].map(|shift| {
        let mut margins = margins.to_vec();
        margins[row] += shift;
        loss(&margins)
    });
    [(above - below) / (2.0 * STEP), (above - 2.0 * at + below) / (STEP * STEP)]
}

/// The weighted share of the pairs of `(weight, higher, lower)` that are in order.
fn share_in_order(pairs: impl Iterator<Item = (f64, f64, f64)>) -> f64 {
    weighted_mean(
        pairs.map(|(weight, a, b)| (weight, f64::from(a > b).midpoint(f64::from(a >= b)))),
    )
}

fn weighted_mean(terms: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (sum, total) = terms.fold((0.0, 0.0), |(a, b), (weight, it)| (a + weight * it, b + weight));
    sum / total
}
