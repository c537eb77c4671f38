use super::*;
use crate::fixed_point::Weight;

/// The negative log-likelihood, and the weight of the events.
fn direct(table: &Table, margins: &[f64]) -> (f64, f64) {
    let Table { weights, times, uppers, .. } = table;
    let events = table.rows().filter(|&row| uppers[row] == times[row]);
    let terms = events.clone().map(|event| {
        let at_risk = table.rows().filter(|&row| times[row] >= times[event]);
        let peak = at_risk.clone().map(|row| margins[row]).fold(f64::MIN, f64::max);
        let total: f64 = at_risk.map(|row| weights[row] * (margins[row] - peak).exp()).sum();
        weights[event] * (total.ln() + (peak - margins[event]))
    });
    (terms.sum(), events.map(|row| weights[row]).sum())
}

#[test]
fn cox_equals_its_direct_formula_however_far_apart_the_margins() {
    for slope in [0.0, -40.0, 40.0, -900.0] {
        let mut table = Table::new(1, 70, 1);
        table
            .scores
            .iter_mut()
            .zip(&table.times)
            .for_each(|(it, time)| *it += slope * time.max(0.0));
        let (loss, weight) = direct(&table, &table.scores);
        assert_near(table.alone(|shard| table.cox_loss(shard)).unwrap(), loss / weight, 1e-10);

        let derivatives = table.alone(|shard| table.cox_derivatives(shard));
        for (row, [gradient, hessian]) in derivatives.into_iter().enumerate() {
            let expected = numerical(|margins| direct(&table, margins).0, &table.scores, row);
            assert_near(gradient * table.weights[row], expected[0], 1e-5);
            // Each copy of a heavier row has a margin of its own.
            if Weight::of(table.weights[row]).multiplicity <= 1.0 {
                assert_near(hessian * table.weights[row], expected[1], 1e-4);
            }
        }
    }
}

#[test]
fn cox_stays_finite_under_extreme_margins() {
    for size in [1e3, 1e17, 1e300] {
        let mut table = Table::new(2, 70, 1);
        table.scores.iter_mut().for_each(|score| *score *= size);
        let derivatives = table.alone(|shard| table.cox_derivatives(shard));
        assert!(derivatives.iter().all(|[g, h]| g.is_finite() && h.is_finite() && *h >= 0.0));
    }
}

#[test]
fn concordance_equals_its_direct_formula() {
    let mut table = Table::new(3, 150, 1);
    for row in (0..table.len()).step_by(4) {
        table.uppers[row] = table.times[row].max(0.0) + 1.0;
    }
    let Table { weights, times, uppers, scores, .. } = &table;
    let precedes = |&(a, b): &(usize, usize)| {
        uppers[a] < times[b] || (uppers[a] == times[b] && times[b] < uppers[b])
    };
    let pairs = table.pairs().filter(precedes);
    let expected =
        share_in_order(pairs.map(|(a, b)| (weights[a] * weights[b], scores[a], scores[b])));
    let actual = table.alone(|shard| concordance(times, uppers, scores, shard));
    assert_near(actual.unwrap(), expected, 1e-12);
}

#[test]
fn rows_with_no_event_or_another_censoring_are_refused() {
    let mut table = Table::new(4, 30, 1);
    table.rows().collect::<Vec<_>>().into_iter().for_each(|row| table.uppers[row] = f64::INFINITY);
    assert_refused(table.alone(|shard| table.cox_loss(shard)), "every row is censored");
    let index = table.alone(|shard| concordance(&table.times, &table.uppers, &table.scores, shard));
    assert_refused(index, "no row is known to fail before another");
    let row = table.rows().nth(2).unwrap();
    table.uppers[row] = 99.0;
    assert_refused(table.alone(|shard| table.cox_loss(shard)), &format!("label, row {row}: "));
}
