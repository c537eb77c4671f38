//! Random training problems, each made from one seed.

use std::ops::Range;

use boskage::{Column, Dataset, GrowPolicy, Level, Objective, Params, Table};
use boskage_math::Key;

/// A stream of random choices.
pub(crate) struct Dice(Key, u64);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Key::new(seed), 0)
    }

    pub(crate) fn fraction(&mut self) -> f64 {
        self.1 += 1;
        self.0.fraction(self.1)
    }

    pub(crate) fn below(&mut self, end: usize) -> usize {
        (self.fraction() * end as f64) as usize
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub params: Params,
    pub columns: Vec<Vec<f64>>,
    categorical: Vec<usize>,
    pub is_sparse: bool,
    labels: Vec<f64>,
    weights: Option<Vec<f64>>,
    offsets: Option<Vec<f64>>,
}

pub(crate) const OBJECTIVES: [Objective; 6] = [
    Objective::SquaredError,
    Objective::Logistic,
    Objective::Softmax,
    Objective::OneVsAll,
    Objective::LogisticRaw,
    Objective::SoftmaxClass,
];

impl Case {
    pub(crate) fn new(seed: u64, most_rows: usize) -> Self {
        let dice = &mut Dice::new(seed);
        let rows = 4 + dice.below(most_rows - 3);
        let width = dice.pick(&[1, 3, 6, 9, 13, 40, 70]);
        let (columns, are_levels): (Vec<_>, Vec<_>) =
            (0..width).map(|_| column(dice, rows)).unzip();
        let categorical: Vec<usize> = (0..width).filter(|&at| are_levels[at]).collect();

        let objective = OBJECTIVES[seed as usize % OBJECTIVES.len()];
        let outputs = match objective {
            Objective::SquaredError | Objective::Logistic | Objective::LogisticRaw => 1,
            _ => 2 + dice.below(3),
        };
        let labels = labels(dice, &columns, objective, outputs);
        let weight = |dice: &mut Dice, row| match dice.below(8) {
            0 if row > 0 => 0.0,
            1 => dice.pick(&[2.0, 7.0, 1000.0]),
            _ => 0.01 + 3.0 * dice.fraction(),
        };
        Self {
            params: params(dice, objective, outputs, &are_levels),
            is_sparse: dice.chance(0.3),
            weights: dice.chance(0.5).then(|| (0..rows).map(|row| weight(dice, row)).collect()),
            offsets: dice
                .chance(0.2)
                .then(|| (0..rows * outputs).map(|_| dice.fraction()).collect()),
            columns,
            categorical,
            labels,
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.labels.len()
    }

    /// The rows in `ranges`, one after another.
    pub(crate) fn dataset(&self, ranges: &[Range<usize>]) -> Dataset<'static> {
        let rows: Vec<usize> = ranges.iter().cloned().flatten().collect();
        let pick = |values: &[f64]| {
            let each = values.len() / self.rows();
            rows.iter().flat_map(|row| &values[row * each..][..each]).copied().collect::<Vec<_>>()
        };
        let table = if self.is_sparse {
            let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
            for &row in &rows {
                for (at, column) in
                    self.columns.iter().enumerate().filter(|(_, column)| column[row] != 0.0)
                {
                    indices.push(at as u32);
                    values.push(column[row]);
                }
                offsets.push(indices.len() as u32);
            }
            Table::from_csr(offsets, indices, values, self.columns.len())
        } else {
            Table::from_columns(self.columns.iter().map(|column| Column::numbers(pick(column))))
        };
        let table =
            table.and_then(|table| table.with_categorical(self.categorical.iter().copied()));
        let mut data = Dataset::new(table.unwrap(), pick(&self.labels)).unwrap();
        if let Some(weights) = &self.weights {
            data = data.with_weights(pick(weights)).unwrap();
        }
        if let Some(offsets) = &self.offsets {
            data = data.with_offsets(pick(offsets)).unwrap();
        }
        data
    }

    pub(crate) fn whole(&self) -> Dataset<'static> {
        self.dataset(std::slice::from_ref(&(0..self.rows())))
    }

    pub(crate) fn offsets(&self) -> Option<&[f64]> {
        self.offsets.as_deref()
    }
}

/// A column's values, and whether they are categories.
fn column(dice: &mut Dice, rows: usize) -> (Vec<f64>, bool) {
    let (kind, missing) = (dice.below(9), dice.pick(&[0.0, 0.0, 0.02, 0.4]));
    let levels = dice.pick(&[2.0, 4.0, 12.0, 90.0, 700.0]);
    let value = |dice: &mut Dice| match kind {
        _ if dice.chance(missing) => f64::NAN,
        0 | 1 => 4.0 * dice.fraction() - 2.0,
        2 => dice.below(5) as f64 - 1.0,
        3 => dice.pick(&[f64::NEG_INFINITY, -0.0, 0.0, 1.0, 1e300, f64::INFINITY]),
        4 => f64::from(dice.chance(0.05)),
        5 => f64::from(dice.chance(0.07)) * (2.0 * dice.fraction() - 1.0),
        6 => 3.0,
        _ => (levels * dice.fraction() * dice.fraction()).floor(),
    };
    ((0..rows).map(|_| value(dice)).collect(), kind >= 7)
}

fn labels(dice: &mut Dice, columns: &[Vec<f64>], objective: Objective, outputs: usize) -> Vec<f64> {
    let (unit, has_outlier) = (dice.pick(&[1.0, 1.0, 1e-12, 1e30]), dice.chance(0.2));
    let are_fractions = dice.chance(0.3);
    let label = |row: usize| {
        let effect = |column: &Vec<f64>| match column[row] {
            value if value.is_finite() => (value * 0.37).rem_euclid(1.0),
            _ => 0.9,
        };
        let signal =
            (columns.iter().take(4).map(effect).sum::<f64>() + 0.5 * dice.fraction()).fract();
        match objective {
            Objective::SquaredError if has_outlier && row == 1 => 1e9 * unit,
            Objective::SquaredError => signal * unit,
            _ if outputs > 1 => (signal * outputs as f64).floor(),
            _ if are_fractions => signal,
            _ => signal.round(),
        }
    };
    (0..columns[0].len()).map(label).collect()
}

fn params(dice: &mut Dice, objective: Objective, outputs: usize, are_levels: &[bool]) -> Params {
    let (max_depth, max_leaves) =
        dice.pick(&[(1, 0), (4, 0), (7, 0), (0, 6), (0, 40), (4, 11), (3, 8)]);
    let mut params = Params::new()
        .objective(objective)
        .n_estimators(4)
        .learning_rate(dice.pick(&[0.1, 0.7]))
        .grow_policy(dice.pick(&[GrowPolicy::Depthwise, GrowPolicy::Lossguide]))
        .max_depth(max_depth)
        .max_leaves(max_leaves)
        .max_bin(dice.pick(&[2, 7, 255, 255, 256, 600, 65_535]))
        .min_child_samples(dice.pick(&[1, 1, 3, 20]))
        .min_child_weight(dice.pick(&[0.0, 1e-3, 1.0]))
        .min_split_gain(dice.pick(&[0.0, 0.0, 0.0, 0.05]))
        .reg_lambda(dice.pick(&[0.0, 1.0, 1.0, 20.0]))
        .reg_alpha(dice.pick(&[0.0, 0.0, 0.0, 0.1]))
        .max_delta_step(dice.pick(&[0.0, 0.0, 0.0, 0.3]))
        .subsample(dice.pick(&[1.0, 1.0, 0.6]))
        .colsample_bytree(dice.pick(&[1.0, 1.0, 1.0, 0.7]))
        .colsample_bylevel(dice.pick(&[1.0, 1.0, 1.0, 0.7]))
        .colsample_bynode(dice.pick(&[1.0, 1.0, 1.0, 0.5]))
        .histogram_precision(dice.pick(&["auto", "auto", "full"]))
        .max_cat_threshold(dice.pick(&[2, 32]))
        .cat_smooth(dice.pick(&[0.0, 1.0, 10.0]))
        .cat_l2(dice.pick(&[0.0, 10.0]))
        .random_state(dice.below(100) as u64);
    params = match objective {
        Objective::SquaredError => params,
        _ if outputs > 1 => params
            .classes((0..outputs as i64).map(Level::from).collect::<Vec<_>>())
            .metric(["mlogloss", "merror"]),
        _ => params.scale_pos_weight(dice.pick(&[1.0, 3.5])).metric(["logloss", "error", "rmse"]),
    };
    if dice.chance(0.3) {
        let sign = |&is_levels: &bool| if is_levels { 0 } else { dice.pick(&[-1, 0, 1]) };
        params = params.monotone_constraints(are_levels.iter().map(sign).collect::<Vec<i32>>());
    }
    if dice.chance(0.3) {
        let group = |_| (0..3).map(|_| dice.below(are_levels.len())).collect::<Vec<usize>>();
        params = params.interaction_constraints((0..2).map(group).collect::<Vec<_>>());
    }
    params
}
