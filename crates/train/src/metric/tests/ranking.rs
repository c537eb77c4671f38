use boskage_math::Simd;

use super::*;

/// The rows of each query that have weight, from the highest score down.
fn orders(table: &Table) -> Vec<Vec<usize>> {
    let mut rows = Vec::from_iter(table.rows());
    let place = |row: usize| (table.queries[row], -table.scores[row]);
    rows.sort_by(|&a, &b| place(a).partial_cmp(&place(b)).unwrap());
    rows.chunk_by(|&a, &b| table.queries[a] == table.queries[b]).map(<[_]>::to_vec).collect()
}

fn grades(table: &Table, order: &[usize]) -> Vec<f64> {
    order.iter().map(|&row| table.grades[row]).collect()
}

fn discounted(grades: &[f64], gain: RelevanceGain, top: usize) -> f64 {
    let worth = |grade: f64| if gain == RelevanceGain::Linear { grade } else { grade.exp2() - 1.0 };
    (2..).zip(grades).take(top).map(|(rank, &grade)| worth(grade) / f64::from(rank).log2()).sum()
}

fn ideal(grades: &[f64], gain: RelevanceGain, top: usize) -> f64 {
    let mut best = grades.to_vec();
    best.sort_by(|a, b| b.total_cmp(a));
    discounted(&best, gain, top)
}

/// The metric of grades in this very order.
fn direct(metric: QueryMetric, grades: &[f64], top: usize) -> f64 {
    let top = top.min(grades.len());
    let hits = |ranks: usize| grades[..ranks].iter().filter(|&&grade| grade > 0.0).count() as f64;
    let precision = |ranks: usize| hits(ranks) / ranks as f64;
    let pairs = (0..top).flat_map(|b| (0..b).map(move |a| (grades[a], grades[b])));
    match metric {
        QueryMetric::Auc => share_in_order(pairs.map(|(a, b)| (f64::from(a != b), a, b))),
        QueryMetric::Precision => precision(top),
        _ if hits(grades.len()) == 0.0 => 1.0,
        QueryMetric::Ndcg(gain) => discounted(grades, gain, top) / ideal(grades, gain, top),
        QueryMetric::Map => {
            let precisions = (1..=top).filter(|rank| grades[rank - 1] > 0.0).map(precision);
            precisions.sum::<f64>() / hits(grades.len()).min(top as f64)
        }
    }
}

/// Every order of these rows in which no score rises.
fn tied_orders(rows: &[usize], scores: &[f64]) -> Vec<Vec<usize>> {
    let Some(&first) = rows.first() else { return vec![Vec::new()] };
    let leaders = (0..rows.len()).filter(|&at| scores[rows[at]] == scores[first]);
    let led_by = |at: usize| {
        let rests = tied_orders(&[&rows[..at], &rows[at + 1..]].concat(), scores);
        rests.into_iter().map(move |rest| [vec![rows[at]], rest].concat())
    };
    leaders.flat_map(led_by).collect()
}

#[test]
fn a_metric_is_its_mean_over_all_orders_of_ties() {
    use QueryMetric::{Auc, Map, Ndcg, Precision};
    let mut table = Table::new(1, 200, 35);
    table.grades.iter_mut().step_by(5).for_each(|grade| *grade *= 1.3);
    let metrics = [Ndcg(RelevanceGain::Exponential), Ndcg(RelevanceGain::Linear), Map, Precision];
    let cases = metrics.into_iter().flat_map(|it| [Some(1), Some(3), None].map(|top| (it, top)));
    for (metric, top) in cases.chain([(Auc, None)]) {
        let queries = orders(&table).into_iter().map(|rows| {
            let score = |order: &[usize]| direct(metric, &grades(&table, order), top.unwrap_or(99));
            let weight = weighted_mean(rows.iter().map(|&row| (1.0, table.weights[row])));
            let orders = tied_orders(&rows, &table.scores);
            (weight, weighted_mean(orders.iter().map(|order| (1.0, score(order)))))
        });
        let expected = weighted_mean(queries.filter(|(_, score)| !score.is_nan()));
        assert_near(
            table.alone(|shard| table.evaluate(metric, top, shard)).unwrap(),
            expected,
            1e-12,
        );
    }
}

/// The better row, the worse row and the stake of each pair, found by swapping the two.
fn lambda_weights(
    table: &Table,
    order: &[usize],
    settings: RankSettings,
) -> Vec<(usize, usize, f64)> {
    let (grades, rows) = (grades(table, order), order.len());
    let top = if settings.top == 0 { rows } else { settings.top };
    let metric = |grades: &[f64]| match settings.loss {
        RankLoss::Map => direct(QueryMetric::Map, grades, rows),
        _ => discounted(grades, settings.gain, rows) / ideal(grades, settings.gain, top),
    };
    let pairs = (0..rows).flat_map(|a| (0..rows).map(move |b| (a, b)));
    let lambda_weight = |(a, b): (usize, usize)| {
        let mut swapped = grades.clone();
        swapped.swap(a, b);
        let change = (metric(&swapped) - metric(&grades)).abs();
        (order[a], order[b], if settings.loss == RankLoss::Pairwise { 1.0 } else { change })
    };
    pairs.filter(|&(a, b)| a.min(b) < top && grades[a] > grades[b]).map(lambda_weight).collect()
}

fn derivatives(table: &Table, settings: RankSettings) -> Vec<[f64; 2]> {
    table.alone(|shard| table.rank_derivatives(&table.rank(settings, shard).unwrap(), shard))
}

#[test]
fn pairwise_derivatives_equal_numerical_ones() {
    let mut table = Table::new(2, 90, 6);
    for row in 0..table.len() {
        // A query with all margins equal, and one with two groups of them far apart.
        match table.queries[row] {
            0 => table.scores[row] = 0.0,
            1 if row % 2 == 0 => table.scores[row] += 800.0,
            _ => {}
        }
    }
    let choices = [
        (RelevanceGain::Exponential, 0, false),
        (RelevanceGain::Linear, 3, false),
        (RelevanceGain::Linear, 5, true),
    ];
    for (loss, (gain, top, normalize)) in
        LOSSES[..3].iter().flat_map(|&it| choices.map(|c| (it, c)))
    {
        let settings = RankSettings { loss, gain, top, normalize };
        let (actual, scores) = (derivatives(&table, settings), &table.scores);
        for order in orders(&table) {
            let mut pairs = lambda_weights(&table, &order, settings);
            if normalize {
                if scores[order[0]] > scores[order[order.len() - 1]] {
                    pairs
                        .iter_mut()
                        .for_each(|it| it.2 /= 0.01 + (scores[it.0] - scores[it.1]).abs());
                }
                let pulls =
                    pairs.iter().map(|&(a, b, it)| it / (1.0 + (scores[a] - scores[b]).exp()));
                let pull = 2.0 * pulls.sum::<f64>();
                pairs.iter_mut().for_each(|pair| pair.2 *= (1.0 + pull).log2() / pull);
            }
            let softplus = |x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p();
            let total =
                |at: &[f64]| pairs.iter().map(|&(a, b, it)| it * softplus(at[b] - at[a])).sum();
            for row in order {
                let expected = numerical(total, scores, row);
                (0..2).for_each(|at| assert_near(actual[row][at], expected[at], 2e-5));
            }
        }
        assert!((0..table.len()).all(|row| table.weights[row] > 0.0 || actual[row] == [0.0; 2]));
    }
}

#[test]
fn the_cross_entropy_gradient_is_three_terms_of_a_newton_step() {
    let table = Table::new(3, 40, 3);
    let settings = RankSettings { loss: RankLoss::CrossEntropyNdcg, ..Default::default() };
    let actual = derivatives(&table, settings);
    for rows in orders(&table) {
        let target = |row: usize| table.grades[row].exp2() - RandomKey::new(1).fraction(row as u64);
        let total = |at: &[f64]| rows.iter().map(|&row| at[row].exp()).sum::<f64>();
        let loss = |at: &[f64]| {
            total(at).ln() - weighted_mean(rows.iter().map(|&it| (target(it), at[it])))
        };
        let plain = Vec::from_iter((0..table.len()).map(|row| numerical(loss, &table.scores, row)));
        let share = |row: usize| table.scores[row].exp() / total(&table.scores);
        let couple = |terms: &[f64]| {
            Vec::from_iter((0..table.len()).map(|a| {
                let others = rows.iter().filter(|&&b| b != a);
                others.map(|&b| share(a) * share(b) * terms[b] / plain[b][1]).sum::<f64>()
            }))
        };
        let second = couple(&Vec::from_iter(plain.iter().map(|it| it[0])));
        let third = couple(&second);
        for &row in &rows {
            assert_near(actual[row][0], plain[row][0] + second[row] + third[row], 1e-5);
            assert_near(actual[row][1], plain[row][1], 1e-6);
        }
    }
}

#[test]
fn extreme_margins_and_grades_give_finite_derivatives_of_the_same_bits_on_all_lanes() {
    for (loss, size) in LOSSES.into_iter().flat_map(|it| [0.0, 1.0, 1e3, 1e300].map(|n| (it, n))) {
        let mut table = Table::new(4, 500, 12);
        table.scores.iter_mut().for_each(|score| *score *= size);
        table.grades.iter_mut().for_each(|grade| *grade *= 1e7 * size.max(1.0));
        table.alone(|shard| {
            let settings = RankSettings { loss, gain: RelevanceGain::Linear, ..Default::default() };
            let mut ranking = table.rank(settings, shard).unwrap();
            let expected = table.rank_derivatives(&ranking, shard).concat();
            assert!(expected.chunks(2).all(|it| (it[0] + it[1]).is_finite() && it[1] >= 0.0));
            for simd in Simd::available() {
                ranking.simd = simd;
                let actual = table.rank_derivatives(&ranking, shard).concat();
                assert!(actual.iter().zip(&expected).all(|(a, b)| a.to_bits() == b.to_bits()));
            }
        });
    }
}

#[test]
fn one_huge_query_is_ranked() {
    let table = Table::new(5, 120_000, 1);
    let [sum, size] = derivatives(&table, RankSettings::default())
        .iter()
        .fold([0.0; 2], |[sum, size], [gradient, _]| [sum + gradient, size + gradient.abs()]);
    assert!(size > 1.0 && sum.abs() < 1e-9);
    assert_near(
        table.alone(|shard| table.evaluate(QueryMetric::Auc, None, shard)).unwrap(),
        0.5,
        0.01,
    );
}

#[test]
fn ndcg_takes_any_finite_grade() {
    let ndcg = |gain, change: fn(f64) -> f64| {
        let mut table = Table::new(6, 30, 3);
        table.grades.iter_mut().for_each(|grade| *grade = change(*grade));
        table.alone(|shard| table.evaluate(QueryMetric::Ndcg(gain), None, shard)).unwrap()
    };
    for gain in [RelevanceGain::Linear, RelevanceGain::Exponential] {
        assert_eq!(ndcg(gain, |grade| grade - 100.0), ndcg(gain, |grade| grade - 1000.0));
    }
    // Far above 0, exponential gains are in proportion to `2^grade`.
    let [high, higher] = [|grade| grade + 100.0, |grade| grade + 5000.0]
        .map(|change| ndcg(RelevanceGain::Exponential, change));
    assert!((high - higher).abs() < 1e-12 && 0.0 < high && high < 1.0);
}

#[test]
fn equal_grades_are_refused() {
    let mut table = Table::new(6, 30, 3);
    table.grades.fill(1.0);
    assert_refused(table.alone(|shard| table.rank(RankSettings::default(), shard)), "no query has");
    assert_refused(
        table.alone(|shard| table.evaluate(QueryMetric::Auc, None, shard)),
        "no query has",
    );
}
