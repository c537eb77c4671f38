//! A dataset's labels, checked and turned into the numbers that losses and metrics read.

mod bounds;
mod classes;
mod label_range;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use boskage_runtime::{Error, Result, ThreadPool, bail, ensure, error, zeroed_in_huge_pages};

pub(crate) use self::classes::{class_warning, class_weight_factors, find_classes};
pub(crate) use self::label_range::LabelRange;
use super::spec::Labels;
use super::{Loss, Task, TaskKind};
use crate::dataset::{Dataset, Queries};

/// The labels, weights and queries of one shard's rows. Clones share their memory.
#[derive(Clone)]
pub struct Targets {
    pub rows: usize,
    /// The label columns, column-major. A row of weight 0 may hold any finite number.
    pub values: Arc<Vec<f64>>,
    layout: Layout,
    pub weights: Option<Arc<Vec<f64>>>,
    pub queries: Option<Arc<Queries>>,
}

/// What the columns of [`Targets::values`] are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// One column that serves every output, such as the class.
    Shared,
    PerOutput,
    /// The lower and the upper bound on a time.
    Bounds,
    /// The label, and the exposure, which the user gave as the weight.
    WithExposure,
}

impl Targets {
    pub(crate) fn new(data: &Dataset<'_>, task: &Task, thread_pool: &ThreadPool) -> Result<Self> {
        let objective = task.objective;
        let is_survival = task.kind() == TaskKind::Survival;
        ensure!(
            !data.has_bounds || is_survival || task.losses[0] == Loss::Precomputed,
            Data,
            "label_bounds is for the objectives aft and cox, not {objective}"
        );
        ensure!(
            data.queries.is_some() || task.kind() != TaskKind::Ranking,
            Data,
            "{objective} ranks rows within queries; give each row's query as group"
        );

        let (mut values, mut layout) = if data.has_bounds || is_survival {
            (bounds::read(data, task.spec, thread_pool)?, Layout::Bounds)
        } else if let Some(classes) = &task.classes {
            (classes::class_indices(data, classes)?, Layout::Shared)
        } else if data.label_columns() > 1 {
            (read_numbers(data, thread_pool)?, Layout::PerOutput)
        } else {
            (read_numbers(data, thread_pool)?, Layout::Shared)
        };
        let rows = data.table.rows();
        let mut weights = data.weights.clone();
        if let Labels::NumbersWithExposure(_) = task.spec.labels {
            // The weights become exposures, and every row that has any gets the weight 1.
            values.extend((0..rows).map(|row| data.weights().map_or(1.0, |weights| weights[row])));
            let zero_or_one = |&weight: &f64| f64::from(weight > 0.0);
            weights = weights.map(|weights| Arc::new(weights.iter().map(zero_or_one).collect()));
            layout = Layout::WithExposure;
        }
        let queries = data.queries.clone();
        let targets = Self { rows, values: Arc::new(values), layout, weights, queries };

        // Classes and bounds were checked as they were read.
        if let Labels::Numbers(range) | Labels::NumbersWithExposure(range) = task.spec.labels
            && task.classes.is_none()
            && layout != Layout::Bounds
        {
            targets.check(range, objective)?;
        }
        Ok(targets)
    }

    #[inline]
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    fn has_weight(&self, row: usize) -> bool {
        self.weights().is_none_or(|weights| weights[row] > 0.0)
    }

    pub fn rows_with_weight(&self) -> impl Iterator<Item = usize> {
        (0..self.rows).filter(|&row| self.has_weight(row))
    }

    #[inline]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.rows..][..self.rows]
    }

    /// The indices of the columns that [`labels_of`](Self::labels_of) returns.
    #[inline]
    pub fn columns_of(&self, output: usize) -> [usize; 2] {
        match self.layout {
            Layout::Shared => [0, 0],
            Layout::PerOutput => [output, output],
            Layout::Bounds | Layout::WithExposure => [0, 1],
        }
    }

    /// An output's labels and its second labels. Those are upper bounds or exposures, and otherwise the
    /// labels again.
    #[inline]
    pub fn labels_of(&self, output: usize) -> [&[f64]; 2] {
        self.columns_of(output).map(|column| self.column(column))
    }

    /// The first labels of each of so many `outputs`.
    pub(crate) fn labels_by_output(&self, outputs: usize) -> Vec<&[f64]> {
        (0..outputs).map(|output| self.labels_of(output)[0]).collect()
    }

    pub(crate) fn has_bounds(&self) -> bool {
        self.layout == Layout::Bounds
    }

    /// All the columns that the user gave as labels.
    pub fn labels(&self) -> &[f64] {
        if self.layout == Layout::WithExposure { self.column(0) } else { &self.values }
    }

    /// A copy of a range of the rows, with these `queries`.
    pub(crate) fn window(&self, rows: Range<usize>, queries: Option<Arc<Queries>>) -> Self {
        let copy_rows = |values: &[f64]| {
            let columns = values.chunks(self.rows.max(1));
            Arc::new(Vec::from_iter(columns.flat_map(|column| &column[rows.clone()]).copied()))
        };
        Self {
            rows: rows.len(),
            values: copy_rows(&self.values),
            layout: self.layout,
            weights: self.weights().map(copy_rows),
            queries,
        }
    }

    /// The same rows, with each one's weight multiplied by its factor.
    pub(crate) fn reweighted(&self, factors: &[f64]) -> Self {
        let weights = match self.weights() {
            Some(weights) => {
                weights.iter().zip(factors).map(|(weight, factor)| weight * factor).collect()
            }
            None => factors.to_vec(),
        };
        Self { weights: Some(Arc::new(weights)), ..self.clone() }
    }

    /// The same rows, with each one's weight multiplied by the factor of its class.
    pub(crate) fn with_class_weights(&self, class_factors: &[f64]) -> Self {
        let factors = self.column(0).iter().map(|&class| class_factors[class as usize]);
        self.reweighted(&Vec::from_iter(factors))
    }

    /// The same rows, with each label replaced by `sign(label) × sqrt(|label|)`, as under LightGBM's
    /// `reg_sqrt`.
    pub(crate) fn square_roots(&self) -> Self {
        let roots = self.values.iter().map(|label| label.abs().sqrt().copysign(*label));
        Self { values: Arc::new(roots.collect()), ..self.clone() }
    }

    /// The same rows, with each label column multiplied by the next of the `factors`, which repeat.
    pub(crate) fn scaled(&self, factors: &[f64]) -> Self {
        let columns = self.values.chunks(self.rows.max(1)).zip(factors.iter().cycle());
        let scaled =
            columns.flat_map(|(labels, factor)| labels.iter().map(move |label| label * factor));
        Self { values: Arc::new(scaled.collect()), ..self.clone() }
    }

    /// Checks that the labels of all rows that have weight lie in `range`. An error says that they are
    /// `needed_by` an objective or a metric.
    pub(crate) fn check(&self, range: LabelRange, needed_by: impl Display) -> Result<()> {
        // Unlike the search below, this has no early exit, and so it vectorises.
        if self.labels().iter().fold(true, |all, &label| all & range.contains(label)) {
            return Ok(());
        }
        let is_refused = |&(index, &label): &(usize, &f64)| {
            !range.contains(label) && self.has_weight(index % self.rows)
        };
        let Some((index, label)) = self.labels().iter().enumerate().find(is_refused) else {
            return Ok(());
        };
        let row = index % self.rows;
        let column = match self.layout {
            Layout::PerOutput => format!("label column {}", index / self.rows),
            _ => "label".into(),
        };
        if label.is_nan() {
            return Err(missing_label(&column, row));
        }
        let LabelRange { name, advice, .. } = range;
        bail!(Row(column, row), "{label:?} is outside {name}, which {needed_by} needs{advice}")
    }
}

/// The label columns as numbers, column-major. Rows of weight 0 get 0, since their labels may be NaN.
fn read_numbers(data: &Dataset<'_>, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
    const CHUNK_ROWS: usize = 1 << 18;
    let rows = data.table.rows();
    let mut values = zeroed_in_huge_pages(rows * data.labels.len());
    let columns = data.labels.iter().zip(values.chunks_mut(rows.max(1)));
    let chunks = columns.flat_map(|(column, values)| {
        let chunks = values.chunks_mut(CHUNK_ROWS).enumerate();
        chunks.map(move |(index, chunk)| (column, index * CHUNK_ROWS, chunk))
    });
    thread_pool.try_map(chunks, |(column, first_row, chunk)| {
        column.read_numbers(first_row, chunk).map_err(|error| error.within("label"))?;
        if let Some(weights) = data.weights() {
            for (value, &weight) in chunk.iter_mut().zip(&weights[first_row..]) {
                if weight == 0.0 {
                    *value = 0.0;
                }
            }
        }
        Ok(())
    })?;
    Ok(values)
}

fn missing_label(column: &str, row: usize) -> Error {
    error!(Row(column, row), "it is missing (NaN); drop the row, or give it weight 0")
}
