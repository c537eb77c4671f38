//! Cox's partial likelihood, and the concordance index.

use boskage_runtime::Result;

use super::table::Table;
use super::{assert_near, assert_refused, finite_differences, in_order, weighted_mean};
use crate::fixed_point::Weight;

fn events(table: &Table) -> impl Iterator<Item = usize> {
    table.rows().filter(|&row| table.upper_bounds[row] == table.times[row])
}

/// The negative log partial likelihood, summed over the events.
fn direct_cox_loss(table: &Table, margins: &[f64]) -> f64 {
    let Table { weights, times, .. } = table;
    let loss_of = |event: usize| {
        let at_risk = table.rows().filter(|&row| times[row] >= times[event]);
        let shift = at_risk.clone().map(|row| margins[row]).fold(f64::MIN, f64::max);
        let total: f64 = at_risk.map(|row| weights[row] * (margins[row] - shift).exp()).sum();
        weights[event] * (total.ln() + (shift - margins[event]))
    };
    events(table).map(loss_of).sum()
}

fn concordance_of(table: &Table) -> Result<f64> {
    table.on_one_shard(|shard| table.concordance(shard))
}

#[test]
fn cox_equals_its_direct_formula_however_far_apart_the_margins_are() {
    for trend in [0.0, -40.0, 40.0, -900.0] {
        let mut table = Table::random(1, 70);
        for (score, time) in table.scores.iter_mut().zip(&table.times) {
            *score += trend * time.max(0.0);
        }
        let loss = |margins: &[f64]| direct_cox_loss(&table, margins);
        let event_weight: f64 = events(&table).map(|row| table.weights[row]).sum();
        let metric = table.on_one_shard(|shard| table.cox_nll(shard)).unwrap();
        assert_near(metric, loss(&table.scores) / event_weight, 1e-10);

        let derivatives = table.on_one_shard(|shard| table.cox_derivatives(shard));
        for (row, (gradient, hessian)) in derivatives.into_iter().enumerate() {
            let weight = table.weights[row];
            let (expected_gradient, expected_hessian) =
                finite_differences(loss, &table.scores, row);
            assert_near(gradient * weight, expected_gradient, 1e-5);
            // A heavier row stands for copies with a margin each, which the direct formula moves together.
            if Weight::of(weight).multiplicity <= 1.0 {
                assert_near(hessian * weight, expected_hessian, 1e-4);
            }
        }
    }
}

#[test]
fn cox_stays_finite_under_extreme_margins() {
    for factor in [1e3, 1e17, 1e300] {
        let mut table = Table::random(2, 70);
        table.scores.iter_mut().for_each(|score| *score *= factor);
        for (gradient, hessian) in table.on_one_shard(|shard| table.cox_derivatives(shard)) {
            assert!(gradient.is_finite() && hessian.is_finite() && hessian >= 0.0);
        }
    }
}

#[test]
fn concordance_equals_its_direct_formula() {
    let mut table = Table::random(3, 150);
    // Every fourth row is interval-censored.
    for row in (0..table.len()).step_by(4) {
        table.upper_bounds[row] = table.times[row].max(0.0) + 1.0;
    }
    let Table { weights, times, upper_bounds, scores, .. } = &table;
    let fails_first = |&(a, b): &(usize, usize)| {
        let is_censored = times[b] < upper_bounds[b];
        upper_bounds[a] < times[b] || (upper_bounds[a] == times[b] && is_censored)
    };
    let pairs = table.pairs().filter(fails_first);
    let expected = weighted_mean(
        pairs.map(|(a, b)| (weights[a] * weights[b], in_order(scores[a], scores[b]))),
    );
    assert_near(concordance_of(&table).unwrap(), expected, 1e-12);
}

#[test]
fn rows_without_any_event_are_refused() {
    let mut table = Table::random(4, 30);
    table.upper_bounds.fill(f64::INFINITY);
    assert_refused(table.on_one_shard(|shard| table.cox_nll(shard)), "every row is censored");
    assert_refused(concordance_of(&table), "no row is known to fail before another");
}

#[test]
fn cox_refuses_interval_censoring() {
    let mut table = Table::random(4, 30);
    let row = table.rows().nth(2).unwrap();
    table.upper_bounds[row] = 99.0;
    let result = table.on_one_shard(|shard| table.cox_nll(shard));
    assert_refused(result, &format!("label, row {row}: "));
}
