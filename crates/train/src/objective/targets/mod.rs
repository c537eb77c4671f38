//! Labels as the numbers that losses and metrics read, checked.

mod bounds;
mod classes;

use std::ops::Range;
use std::sync::Arc;

use boskage_runtime::{Error, Result, ThreadPool, bail, ensure, error, zeroed_in_huge_pages};
pub(crate) use classes::{class_warning, class_weight_factors, find_classes};

use super::spec::Labels;
use super::{Loss, Task, TaskKind};
use crate::dataset::{Dataset, Queries};

/// What is known of some rows beside their features.
#[derive(Clone)]
pub struct Targets {
    pub rows: usize,
    /// Column after column. A row of weight 0 may hold anything finite.
    pub values: Arc<Vec<f64>>,
    shape: Shape,
    pub weights: Option<Arc<Vec<f64>>>,
    pub queries: Option<Arc<Queries>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// One column serves every output.
    Shared,
    PerOutput,
    Bounds,
    /// The label, and then what was given as the row's weight.
    WithExposure,
}

impl Targets {
    pub(crate) fn new(data: &Dataset<'_>, task: &Task, thread_pool: &ThreadPool) -> Result<Self> {
        let (rows, objective, columns) = (data.table.rows(), task.objective, data.label_columns());
        ensure!(
            !data.has_bounds
                || task.kind() == TaskKind::Survival
                || task.losses[0] == Loss::Precomputed,
            Data,
            "label_bounds is for the objectives aft and cox, not {objective}"
        );
        ensure!(
            data.queries.is_some() || task.kind() != TaskKind::Ranking,
            Data,
            "{objective} ranks rows within queries; give each row's query as group"
        );
        let (mut values, mut shape) = match &task.classes {
            _ if data.has_bounds || task.kind() == TaskKind::Survival => {
                (bounds::read(data, task.spec, thread_pool)?, Shape::Bounds)
            }
            Some(classes) => (classes::positions(data, classes)?, Shape::Shared),
            None => (
                numbers(data, thread_pool)?,
                if columns > 1 { Shape::PerOutput } else { Shape::Shared },
            ),
        };
        let mut weights = data.weights.clone();
        if let Labels::NumbersWithExposure(_) = task.spec.labels {
            values.extend((0..rows).map(|row| data.weights().map_or(1.0, |all| all[row])));
            weights =
                weights.map(|all| Arc::new(all.iter().map(|&w| f64::from(w > 0.0)).collect()));
            shape = Shape::WithExposure;
        }
        let queries = data.queries.clone();
        let targets = Self { rows, values: Arc::new(values), shape, weights, queries };
        if let Labels::Numbers(range) | Labels::NumbersWithExposure(range) = task.spec.labels
            && task.classes.is_none()
            && shape != Shape::Bounds
        {
            targets.check(range, objective)?;
        }
        Ok(targets)
    }

    #[inline]
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    #[inline]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.rows..][..self.rows]
    }

    /// Which columns hold an output's label and its second label.
    #[inline]
    pub fn columns_of(&self, output: usize) -> [usize; 2] {
        match self.shape {
            Shape::Shared => [0, 0],
            Shape::PerOutput => [output; 2],
            Shape::Bounds | Shape::WithExposure => [0, 1],
        }
    }

    #[inline]
    pub fn labels_of(&self, output: usize) -> [&[f64]; 2] {
        self.columns_of(output).map(|column| self.column(column))
    }

    pub(crate) fn has_bounds(&self) -> bool {
        self.shape == Shape::Bounds
    }

    /// The columns that the user gave as labels.
    pub(crate) fn labels(&self) -> &[f64] {
        if self.shape == Shape::WithExposure { self.column(0) } else { &self.values }
    }

    /// A copy of some rows, without their queries.
    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        let of_each_column = |all: &[f64]| {
            let columns = all.chunks(self.rows.max(1));
            Arc::new(Vec::from_iter(columns.flat_map(|column| &column[rows.clone()]).copied()))
        };
        let (values, weights) = (of_each_column(&self.values), self.weights().map(of_each_column));
        Self { rows: rows.len(), values, shape: self.shape, weights, queries: None }
    }

    /// The same rows, with each weight multiplied by its factor.
    pub(crate) fn reweighted(&self, factors: &[f64]) -> Self {
        let weight = |(row, factor)| self.weights().map_or(1.0, |all: &[f64]| all[row]) * factor;
        let weights = Some(Arc::new(factors.iter().enumerate().map(weight).collect()));
        Self { weights, ..self.clone() }
    }

    /// The same rows, with each weight multiplied by the factor of its class.
    pub(crate) fn with_class_weights(&self, factors: &[f64]) -> Self {
        self.reweighted(&Vec::from_iter(
            self.column(0).iter().map(|&class| factors[class as usize]),
        ))
    }

    /// The same rows, with the square root of each label's size under its sign.
    pub(crate) fn square_roots(&self) -> Self {
        let roots = self.values.iter().map(|label| label.abs().sqrt().copysign(*label));
        Self { values: Arc::new(roots.collect()), ..self.clone() }
    }

    /// Checks that the labels are those that `user`, an objective or a metric, needs.
    pub(crate) fn check(&self, range: LabelRange, user: impl std::fmt::Display) -> Result<()> {
        let counts = |at: usize| self.weights().is_none_or(|all| all[at % self.rows] > 0.0);
        let mut labels = self.labels().iter().enumerate();
        let Some((at, label)) = labels.find(|&(at, &label)| !range.holds(label) && counts(at))
        else {
            return Ok(());
        };
        let (row, LabelRange { name, way_out, .. }) = (at % self.rows, range);
        let place = match self.shape {
            Shape::PerOutput => format!("label column {}", at / self.rows),
            _ => "label".into(),
        };
        if label.is_nan() {
            return Err(missing(&place, row));
        }
        bail!(Row(place, row), "{label:?} is outside {name}, which {user} needs{way_out}")
    }
}

/// The label columns as numbers. Rows of weight 0 get 0.
fn numbers(data: &Dataset<'_>, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
    const ROWS_IN_TASK: usize = 1 << 18;
    let rows = data.table.rows();
    let mut values = zeroed_in_huge_pages(rows * data.labels.len());
    let columns = data.labels.iter().zip(values.chunks_mut(rows.max(1)));
    let parts = columns.flat_map(|(column, values)| {
        let parts = (0..).step_by(ROWS_IN_TASK).zip(values.chunks_mut(ROWS_IN_TASK));
        parts.map(move |part| (column, part))
    });
    thread_pool.try_map(parts, |(column, (first, values))| {
        column.read_numbers(first, values).map_err(|error| error.within("label"))?;
        let weights = values.iter_mut().zip(data.weights().map_or(&[][..], |all| &all[first..]));
        weights.filter(|(_, weight)| **weight == 0.0).for_each(|(value, _)| *value = 0.0);
        Ok(())
    })?;
    Ok(values)
}

fn missing(place: &str, row: usize) -> Error {
    error!(Row(place, row), "it is missing (NaN); drop the row, or give it weight 0")
}

/// The labels that a loss or a metric can take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelRange {
    least: f64,
    most: f64,
    min_size: f64,
    name: &'static str,
    way_out: &'static str,
}

impl LabelRange {
    /// Their squares must be finite.
    pub(crate) const ANY: Self =
        Self { least: -1e150, most: 1e150, min_size: 0.0, name: "[-1e150, 1e150]", way_out: "" };
    pub(crate) const NOT_NEGATIVE: Self = Self { least: 0.0, name: "[0, 1e150]", ..Self::ANY };
    pub(crate) const POSITIVE: Self = Self {
        least: 1e-150,
        name: "[1e-150, 1e150]",
        way_out: "; tweedie takes zeros too",
        ..Self::ANY
    };
    pub(crate) const ABOVE_MINUS_ONE: Self =
        Self { least: (-1f64).next_up(), name: "(-1, 1e150]", ..Self::ANY };
    pub(crate) const NOT_ZERO: Self = Self {
        min_size: 1e-150,
        name: "the sizes from 1e-150 to 1e150",
        way_out: "; set mape_floor to the least size to divide by",
        ..Self::ANY
    };
    pub(crate) const UNIT: Self = Self {
        least: 0.0,
        most: 1.0,
        name: "[0.0, 1.0]",
        way_out: "; for two classes with other labels, list them in the parameter classes",
        ..Self::ANY
    };

    #[inline]
    fn holds(&self, label: f64) -> bool {
        (self.least..=self.most).contains(&label) & (label.abs() >= self.min_size)
    }
}
