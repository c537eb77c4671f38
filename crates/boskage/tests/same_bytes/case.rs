//! Random training problems, each made from one seed.

use std::ops::Range;

use boskage::{Column, Dataset, Table};
use boskage_math::RandomKey;

use crate::options::{self, Labels};

/// A stream of random choices.
pub(crate) struct Dice(RandomKey, u64);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(RandomKey::new(seed), 0)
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
    pub params: boskage::Params,
    pub columns: Vec<Vec<f64>>,
    categorical: Vec<usize>,
    pub is_sparse: bool,
    pub kind: Labels,
    /// Column by column.
    labels: Vec<Vec<f64>>,
    weights: Option<Vec<f64>>,
    offsets: Option<Vec<f64>>,
}

/// The rows of a query lie within one stretch of so many, though not together.
pub(crate) const QUERY_SPAN: usize = 40;

impl Case {
    /// Any objective, with any options.
    pub(crate) fn new(seed: u64, max_rows: usize) -> Self {
        Self::with_methods(seed, max_rows, true)
    }

    /// One that the reference grower can do: it has no special ways to sample, boost or search.
    pub(crate) fn plain(seed: u64, max_rows: usize) -> Self {
        Self::with_methods(seed, max_rows, false)
    }

    /// Any objective, on a table that is quick to train on in every mode. The caller chooses the mode.
    pub(crate) fn small(seed: u64) -> Self {
        Self::of_shape(&mut Dice::new(seed), seed, [400, 9], true, false)
    }

    fn with_methods(seed: u64, max_rows: usize, has_methods: bool) -> Self {
        let dice = &mut Dice::new(seed);
        let rows = 6 + dice.below(max_rows - 5);
        let widest = if rows < 2500 { 250 } else { 40 };
        let width = dice.pick(&[1, 3, 3, 6, 6, 9, 13, 13, 40, 70, widest]);
        Self::of_shape(dice, seed, [rows, width], has_methods, has_methods)
    }

    fn of_shape(
        dice: &mut Dice,
        seed: u64,
        [rows, width]: [usize; 2],
        has_any_objective: bool,
        has_methods: bool,
    ) -> Self {
        let (columns, are_levels): (Vec<_>, Vec<_>) =
            (0..width).map(|_| column(dice, rows)).unzip();
        let categorical: Vec<usize> = (0..width).filter(|&at| are_levels[at]).collect();

        let (params, kind, outputs) = options::objective(dice, seed, has_any_objective);
        let params = options::trees(dice, params, &are_levels);
        let params = if has_methods { options::methods(dice, params, outputs) } else { params };
        let labels = labels(dice, &columns, kind);
        let weight = |dice: &mut Dice, row| match dice.below(8) {
            0 if row > 2 => 0.0,
            1 => dice.pick(&[2.0, 7.0, 1000.0]),
            _ => 0.01 + 3.0 * dice.fraction(),
        };
        Self {
            params,
            kind,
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

    /// Whether its margins are exactly the model's predictions. Under DART, offsets are rounded, and
    /// linear leaves leave traces when they are dropped.
    pub(crate) fn has_exact_margins(&self) -> bool {
        self.params.get("boosting") != Some(&"dart".into())
            || (self.offsets.is_none() && !self.is_linear())
    }

    pub(crate) fn is_linear(&self) -> bool {
        self.params.get("linear_tree").is_some()
    }

    pub(crate) fn rows(&self) -> usize {
        self.labels[0].len()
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
        let (table, mut labels) =
            (table.unwrap(), self.labels.iter().map(|column| Column::numbers(pick(column))));
        let data = match self.kind {
            Labels::Times { .. } => {
                Dataset::with_bounds(table, labels.next().unwrap(), labels.next().unwrap())
            }
            _ => Dataset::with_targets(table, labels),
        };
        let mut data = data.unwrap();
        if self.kind == Labels::Grades {
            let query = |row: &usize| (row / QUERY_SPAN * 3 + row * row % 7 % 3) as u32;
            data = data.with_groups(Vec::from_iter(rows.iter().map(query))).unwrap();
        }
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

/// The first rows hold each class and an event, so that every metric is defined.
fn labels(dice: &mut Dice, columns: &[Vec<f64>], kind: Labels) -> Vec<Vec<f64>> {
    let (unit, has_outlier) = (dice.pick(&[1.0, 1.0, 1e-12, 1e30]), dice.chance(0.2));
    let are_fractions = dice.chance(0.3);
    let label = |dice: &mut Dice, row: usize, target: usize| {
        let effect = |column: &Vec<f64>| match column[row] {
            value if value.is_finite() => (value * 0.37 * (1 + target) as f64).rem_euclid(1.0),
            _ => 0.9,
        };
        let signal = match row {
            0 => 0.01,
            1 => 0.99,
            _ => (columns.iter().take(4).map(effect).sum::<f64>() + 0.5 * dice.fraction()).fract(),
        };
        match kind {
            Labels::Amounts(_) if has_outlier && row == 1 => 1e9 * unit,
            Labels::Amounts(_) => (signal - 0.3) * unit * if target == 1 { 1e-5 } else { 1.0 },
            Labels::Positive(_) | Labels::Times { .. } => (signal * 30.0).ceil().max(1.0) / 4.0,
            Labels::Classes(classes) => (signal * classes as f64).floor(),
            Labels::Grades => (signal * signal * 4.0).floor(),
            Labels::Binary(_) if are_fractions => signal,
            Labels::Binary(_) => signal.round(),
        }
    };
    let targets = match kind {
        Labels::Amounts(targets) | Labels::Positive(targets) | Labels::Binary(targets) => targets,
        _ => 1,
    };
    let rows = 0..columns[0].len();
    let mut labels = Vec::from_iter(
        (0..targets).map(|k| Vec::from_iter(rows.clone().map(|row| label(dice, row, k)))),
    );
    if let Labels::Times { has_intervals } = kind {
        let bounds =
            |(row, &time): (usize, &f64)| match dice.below(if has_intervals { 6 } else { 4 }) {
                _ if row < 2 => (time, time),
                0 => (time, f64::INFINITY),
                4 => (0.0, time),
                5 => (time, 1.5 * time),
                _ => (time, time),
            };
        labels = <[_; 2]>::from(
            labels[0].iter().enumerate().map(bounds).unzip::<_, _, Vec<_>, Vec<_>>(),
        )
        .into();
    }
    labels
}
