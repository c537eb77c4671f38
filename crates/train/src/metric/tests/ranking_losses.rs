//! The gradients of LambdaMART and XE-NDCG.

use boskage_math::{RandomKey, Simd};

use super::ranking_metrics::{dcg, direct_metric, ideal_dcg};
use super::table::{RANK_LOSSES, ROUND_SEED, Table};
use super::{assert_near, assert_refused, finite_differences, weighted_mean};
use crate::metric::ranking::QueryMetric;
use crate::objective::ranking::{RankLoss, RankSettings, RelevanceGain};

struct Pair {
    better: usize,
    worse: usize,
    weight: f64,
}

/// The pairs of one query's `ranked` rows. Each weight is found by really swapping the two.
fn direct_pairs(table: &Table, ranked: &[usize], settings: RankSettings) -> Vec<Pair> {
    let (relevances, rows) = (table.relevances_of(ranked), ranked.len());
    let top = if settings.top == 0 { rows } else { settings.top };
    let metric = |order: &[f64]| match settings.loss {
        RankLoss::Map => direct_metric(QueryMetric::Map, settings.gain, order, rows),
        _ => dcg(order, settings.gain, rows) / ideal_dcg(order, settings.gain, top),
    };
    let mut pairs = Vec::new();
    for better in 0..rows {
        for worse in 0..rows {
            if better.min(worse) < top && relevances[better] > relevances[worse] {
                let mut swapped = relevances.clone();
                swapped.swap(better, worse);
                let change = (metric(&swapped) - metric(&relevances)).abs();
                let weight = if settings.loss == RankLoss::Pairwise { 1.0 } else { change };
                pairs.push(Pair { better: ranked[better], worse: ranked[worse], weight });
            }
        }
    }
    if settings.normalize {
        normalize(&mut pairs, ranked, &table.scores);
    }
    pairs
}

/// `rank_normalization`, as the manual defines it.
fn normalize(pairs: &mut [Pair], ranked: &[usize], margins: &[f64]) {
    let lead = |pair: &Pair| margins[pair.better] - margins[pair.worse];
    if ranked.iter().any(|&row| margins[row] != margins[ranked[0]]) {
        pairs.iter_mut().for_each(|pair| pair.weight /= 0.01 + lead(pair).abs());
    }
    let lambdas = pairs.iter().map(|pair| pair.weight / (1.0 + lead(pair).exp()));
    let total = 2.0 * lambdas.sum::<f64>();
    pairs.iter_mut().for_each(|pair| pair.weight *= (1.0 + total).log2() / total);
}

/// RankNet's loss, with the weights held fixed.
fn pairwise_loss(pairs: &[Pair], margins: &[f64]) -> f64 {
    let softplus = |x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p();
    pairs
        .iter()
        .map(|pair| pair.weight * softplus(margins[pair.worse] - margins[pair.better]))
        .sum()
}

fn derivatives(table: &Table, settings: RankSettings) -> Vec<(f64, f64)> {
    table.on_one_shard(|shard| {
        table.ranking_derivatives(&table.ranking(settings, shard).unwrap(), shard)
    })
}

#[test]
fn pairwise_derivatives_equal_finite_differences() {
    let mut table = Table::with_queries(2, 90, 6);
    for row in 0..table.len() {
        // One query has all margins equal, and one has two groups of them far apart.
        match table.queries[row] {
            0 => table.scores[row] = 0.0,
            1 if row % 2 == 0 => table.scores[row] += 800.0,
            _ => {}
        }
    }
    for loss in [RankLoss::Ndcg, RankLoss::Map, RankLoss::Pairwise] {
        for settings in [
            RankSettings {
                loss,
                gain: RelevanceGain::Exponential,
                top: 0,
                normalize: false,
                normalize_scores: false,
            },
            RankSettings {
                loss,
                gain: RelevanceGain::Linear,
                top: 3,
                normalize: false,
                normalize_scores: false,
            },
            RankSettings {
                loss,
                gain: RelevanceGain::Linear,
                top: 5,
                normalize: true,
                normalize_scores: true,
            },
        ] {
            let actual = derivatives(&table, settings);
            for ranked in table.ranked_queries() {
                let pairs = direct_pairs(&table, &ranked, settings);
                for row in ranked {
                    let loss = |margins: &[f64]| pairwise_loss(&pairs, margins);
                    let (gradient, hessian) = finite_differences(loss, &table.scores, row);
                    assert_near(actual[row].0, gradient, 2e-5);
                    assert_near(actual[row].1, hessian, 2e-5);
                }
            }
            let mut weightless = (0..table.len()).filter(|&row| table.weights[row] == 0.0);
            assert!(weightless.all(|row| actual[row] == (0.0, 0.0)));
        }
    }
}

#[test]
fn the_xendcg_gradient_is_three_terms_of_the_series_for_a_newton_step() {
    let table = Table::with_queries(3, 40, 3);
    let actual = derivatives(&table, RankSettings { loss: RankLoss::XeNdcg, ..Default::default() });
    let target =
        |row: usize| table.relevances[row].exp2() - RandomKey::new(ROUND_SEED).fraction(row as u64);
    for rows in table.ranked_queries() {
        let sum_exp = |margins: &[f64]| rows.iter().map(|&row| margins[row].exp()).sum::<f64>();
        let cross_entropy = |margins: &[f64]| {
            sum_exp(margins).ln()
                - weighted_mean(rows.iter().map(|&row| (target(row), margins[row])))
        };
        let (gradients, hessians): (Vec<f64>, Vec<f64>) = (0..table.len())
            .map(|row| finite_differences(cross_entropy, &table.scores, row))
            .unzip();

        // Off its diagonal, the hessian is `-p[a] × p[b]`.
        let p = |row: usize| table.scores[row].exp() / sum_exp(&table.scores);
        let next_term = |term: &[f64]| {
            Vec::from_iter((0..table.len()).map(|a| {
                let others = rows.iter().filter(|&&b| b != a);
                others.map(|&b| p(a) * p(b) * term[b] / hessians[b]).sum::<f64>()
            }))
        };
        let second = next_term(&gradients);
        let third = next_term(&second);
        for &row in &rows {
            assert_near(actual[row].0, gradients[row] + second[row] + third[row], 1e-5);
            assert_near(actual[row].1, hessians[row], 1e-6);
        }
    }
}

#[test]
fn extreme_inputs_give_finite_derivatives_with_the_same_bits_on_every_instruction_set() {
    let bits = |&(gradient, hessian): &(f64, f64)| (gradient.to_bits(), hessian.to_bits());
    for factor in [0.0, 1.0, 1e3, 1e300] {
        let mut table = Table::with_queries(4, 500, 12);
        table.scores.iter_mut().for_each(|score| *score *= factor);
        table.relevances.iter_mut().for_each(|relevance| *relevance *= 1e7 * factor.max(1.0));
        table.on_one_shard(|shard| {
            for loss in RANK_LOSSES {
                let settings =
                    RankSettings { loss, gain: RelevanceGain::Linear, ..Default::default() };
                let mut ranking = table.ranking(settings, shard).unwrap();
                let expected = table.ranking_derivatives(&ranking, shard);
                for &(gradient, hessian) in &expected {
                    assert!(gradient.is_finite() && hessian.is_finite() && hessian >= 0.0);
                }
                for simd in Simd::available() {
                    ranking.simd = simd;
                    let actual = table.ranking_derivatives(&ranking, shard);
                    assert!(actual.iter().map(bits).eq(expected.iter().map(bits)));
                }
            }
        });
    }
}

#[test]
fn the_gradients_of_one_huge_query_sum_to_zero() {
    let derivatives = derivatives(&Table::random(5, 120_000), RankSettings::default());
    let gradients = derivatives.iter().map(|&(gradient, _)| gradient);
    assert!(gradients.clone().map(f64::abs).sum::<f64>() > 1.0);
    assert_near(gradients.sum(), 0.0, 1e-9);
}

#[test]
fn training_is_refused_if_all_relevances_are_equal() {
    let mut table = Table::with_queries(6, 30, 3);
    table.relevances.fill(1.0);
    let result = table.on_one_shard(|shard| table.ranking(RankSettings::default(), shard));
    assert_refused(result, "no query has rows of different relevance");
}
