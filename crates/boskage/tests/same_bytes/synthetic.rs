//! Random columns, labels and weights, with the awkward values that real tables have.

use crate::options::{Censoring, LabelKind};
use crate::rng::Rng;

#[derive(Clone, Debug)]
pub(crate) struct RandomColumn {
    pub values: Vec<f64>,
    pub is_categorical: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Distribution {
    Uniform,
    FewIntegers,
    Extremes,
    RareFlag,
    MostlyZero,
    Constant,
    Categories,
}

pub(crate) fn column(rng: &mut Rng, rows: usize) -> RandomColumn {
    use Distribution::*;
    let distribution = rng.choose(&[
        Uniform,
        Uniform,
        FewIntegers,
        Extremes,
        RareFlag,
        MostlyZero,
        Constant,
        Categories,
        Categories,
    ]);
    let missing_fraction = rng.choose(&[0.0, 0.0, 0.02, 0.4]);
    let categories = rng.choose(&[2.0, 4.0, 12.0, 90.0, 700.0]);
    let value = |_| match distribution {
        _ if rng.bernoulli(missing_fraction) => f64::NAN,
        Uniform => 4.0 * rng.uniform() - 2.0,
        FewIntegers => rng.below(5) as f64 - 1.0,
        Extremes => rng.choose(&[f64::NEG_INFINITY, -0.0, 0.0, 1.0, 1e300, f64::INFINITY]),
        RareFlag => f64::from(rng.bernoulli(0.05)),
        MostlyZero => f64::from(rng.bernoulli(0.07)) * (2.0 * rng.uniform() - 1.0),
        Constant => 3.0,
        // The product makes the higher codes rare.
        Categories => (categories * rng.uniform() * rng.uniform()).floor(),
    };
    RandomColumn {
        values: (0..rows).map(value).collect(),
        is_categorical: distribution == Categories,
    }
}

/// The label columns. For survival times, those are the lower and the upper bounds.
pub(crate) fn labels(rng: &mut Rng, columns: &[RandomColumn], kind: LabelKind) -> Vec<Vec<f64>> {
    let unit = rng.choose(&[1.0, 1.0, 1e-12, 1e30]);
    let has_outlier = rng.bernoulli(0.2);
    let are_probabilities = rng.bernoulli(0.3);
    let mut label = |row: usize, target: usize| {
        let signal = signal(rng, columns, row, target);
        let target_scale = if target == 1 { 1e-5 } else { 1.0 };
        match kind {
            LabelKind::Real { .. } if has_outlier && row == 1 => 1e9 * unit,
            LabelKind::Real { .. } => (signal - 0.3) * unit * target_scale,
            LabelKind::Positive { .. } | LabelKind::SurvivalTime(_) => {
                (signal * 30.0).ceil().max(1.0) / 4.0
            }
            LabelKind::Binary { .. } if are_probabilities => signal,
            LabelKind::Binary { .. } => signal.round(),
            LabelKind::Multiclass { classes } => (signal * classes as f64).floor(),
            LabelKind::Relevance => (signal * signal * 4.0).floor(),
        }
    };
    let rows = columns[0].values.len();
    let label_column = |target| (0..rows).map(|row| label(row, target)).collect();
    let labels: Vec<Vec<f64>> = (0..kind.targets()).map(label_column).collect();
    match kind {
        LabelKind::SurvivalTime(censoring) => censor(rng, &labels[0], censoring),
        _ => labels,
    }
}

/// A noisy function of the first four columns, in [0, 1). The first two rows get the two extremes, so
/// that every metric is defined.
fn signal(rng: &mut Rng, columns: &[RandomColumn], row: usize, target: usize) -> f64 {
    let effect = |column: &RandomColumn| match column.values[row] {
        value if value.is_finite() => (value * 0.37 * (1 + target) as f64).rem_euclid(1.0),
        _ => 0.9,
    };
    match row {
        0 => 0.01,
        1 => 0.99,
        _ => (columns.iter().take(4).map(effect).sum::<f64>() + 0.5 * rng.uniform()).fract(),
    }
}

/// The lower and upper bounds of the `times`. The first two rows are always observed events.
fn censor(rng: &mut Rng, times: &[f64], censoring: Censoring) -> Vec<Vec<f64>> {
    let bounds = |(row, &time): (usize, &f64)| {
        let observed = (time, time);
        let right_censored = (time, f64::INFINITY);
        let (left_censored, interval) = ((0.0, time), (time, 1.5 * time));
        let all = [right_censored, observed, observed, observed, left_censored, interval];
        let outcome = rng.choose(if censoring == Censoring::Any { &all } else { &all[..4] });
        if row < 2 { observed } else { outcome }
    };
    let (lower, upper) = times.iter().enumerate().map(bounds).unzip();
    vec![lower, upper]
}

/// Mostly fractions, with some whole numbers and, after the first rows, some zeros.
pub(crate) fn weights(rng: &mut Rng, rows: usize) -> Vec<f64> {
    let weight = |row| match rng.below(8) {
        0 if row > 2 => 0.0,
        1 => rng.choose(&[2.0, 7.0, 1000.0]),
        _ => 0.01 + 3.0 * rng.uniform(),
    };
    (0..rows).map(weight).collect()
}
