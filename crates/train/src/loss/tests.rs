#![expect(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]

use std::sync::Arc;

use boskage_math::Key;
use boskage_runtime::Workers;

use super::*;
use crate::{Alone, Collective};

const LOSSES: [(Loss, usize); 4] = [
    (Loss::SquaredError, 1),
    (Loss::Logistic { positive_weight: 3.0 }, 1),
    (Loss::Softmax { hessian_factor: 1.0 }, 3),
    (Loss::OneVsAll, 3),
];

fn value(loss: Loss, label: f64, margins: &[f64]) -> f64 {
    let binary = |y: f64, m: f64, s: f64| s * y * (-m).exp().ln_1p() + (1.0 - y) * m.exp().ln_1p();
    match loss {
        Loss::SquaredError => (margins[0] - label) * (margins[0] - label) / 2.0,
        Loss::Logistic { positive_weight } => binary(label, margins[0], positive_weight),
        Loss::Softmax { .. } => {
            margins.iter().map(|m| m.exp()).sum::<f64>().ln() - margins[label as usize]
        }
        Loss::OneVsAll => {
            (0..3).map(|k| binary(f64::from(label == k as f64), margins[k], 1.0)).sum()
        }
    }
}

fn derivatives(loss: Loss, label: f64, margins: &[f64], output: usize) -> (f64, f64) {
    let mut inputs = margins.to_vec();
    if loss.reads_predictions() {
        loss.link().apply(&mut inputs);
    }
    loss.derivatives(label, output as f64, inputs[output])
}

fn random_label(loss: Loss, fraction: f64) -> f64 {
    if loss.is_multiclass() { (3.0 * fraction * fraction).floor() } else { fraction }
}

#[test]
fn derivatives_agree_with_finite_differences() {
    const STEP: f64 = 1e-4;
    for (loss, outputs) in LOSSES {
        for case in 0..200 {
            let key = Key::new(case);
            let label = random_label(loss, key.fraction(9));
            let margins: Vec<f64> =
                (0..outputs).map(|k| 8.0 * key.fraction(k as u64) - 4.0).collect();
            for output in 0..outputs {
                let [down, here, up] = [-STEP, 0.0, STEP].map(|step| {
                    let mut moved = margins.clone();
                    moved[output] += step;
                    value(loss, label, &moved)
                });
                let (gradient, hessian) = derivatives(loss, label, &margins, output);
                assert!((gradient - (up - down) / (2.0 * STEP)).abs() < 1e-7, "{loss:?}");
                assert!(
                    (hessian - (up - 2.0 * here + down) / (STEP * STEP)).abs() < 1e-5,
                    "{loss:?}"
                );
            }
        }
    }
}

#[test]
fn the_weighted_gradient_vanishes_at_the_intercept() {
    let (key, collective) = (Key::new(5), Arc::new(Alone) as Arc<dyn Collective>);
    let weights: Vec<f64> = (0..300).map(|row| (4.0 * key.fraction(row) - 0.5).max(0.0)).collect();
    for (loss, outputs) in LOSSES {
        for (centre, spread) in [(0.0, 0.0), (1.0, 6.0), (-200.0, 3.0)] {
            let labels: Vec<f64> =
                (300..600).map(|n| random_label(loss, key.fraction(n))).collect();
            let offsets: Vec<f64> =
                (0..300 * outputs as u64).map(|n| centre + spread * key.fraction(!n)).collect();
            let rows = WeightedRows {
                labels: &labels,
                weights: Some(&weights),
                offsets: (spread > 0.0).then_some(&offsets[..]),
                outputs,
                workers: &Workers::new(1),
                collective: &*collective,
            };
            let intercepts = loss.intercepts(&rows).unwrap();
            for output in 0..outputs {
                let gradient = |row: usize| {
                    let margins: Vec<f64> =
                        (0..outputs).map(|k| intercepts[k] + offsets[row * outputs + k]).collect();
                    weights[row] * derivatives(loss, labels[row], &margins, output).0
                };
                let total: f64 = (0..300).map(gradient).sum();
                assert!(total.abs() < 1e-6, "{loss:?} around {centre}: {total}");
            }
        }
    }
}
