//! Random training problems, each made from one seed.

use boskage::{Column, Dataset, Objective, Params, Table};
use boskage_train::objective::ObjectiveSpec;

use crate::options::{self, LabelKind, OBJECTIVES};
use crate::rng::Rng;
use crate::synthetic::{self, RandomColumn};

/// Each block of this many rows holds whole queries, though their rows are interleaved.
pub(crate) const QUERY_BLOCK_ROWS: usize = 40;

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub params: Params,
    pub columns: Vec<RandomColumn>,
    pub is_sparse: bool,
    label_kind: LabelKind,
    /// Column by column.
    labels: Vec<Vec<f64>>,
    weights: Option<Vec<f64>>,
    /// Row-major.
    offsets: Option<Vec<f64>>,
}

/// What a case's parameters may include, beside those that shape a tree.
#[derive(Clone, Copy, PartialEq)]
enum Variety {
    PointwiseObjectives,
    Only(Objective),
    AllObjectivesAndMethods,
}

impl Case {
    /// Any objective, with any parameters.
    pub(crate) fn new(seed: u64, max_rows: usize) -> Self {
        Self::of_random_shape(seed, max_rows, Variety::AllObjectivesAndMethods)
    }

    /// A case that the reference trainer supports: a pointwise objective, with plain boosting.
    pub(crate) fn plain(seed: u64, max_rows: usize) -> Self {
        Self::of_random_shape(seed, max_rows, Variety::PointwiseObjectives)
    }

    /// A table that is quick to train on in every mode. The caller chooses the mode.
    pub(crate) fn small(seed: u64, objective: Objective) -> Self {
        let (rows, columns) = (400, 9);
        Self::generate(&mut Rng::new(seed), seed, rows, columns, Variety::Only(objective))
    }

    fn of_random_shape(seed: u64, max_rows: usize, variety: Variety) -> Self {
        let rng = &mut Rng::new(seed);
        let rows = 6 + rng.below(max_rows - 5);
        let max_columns = if rows < 2500 { 250 } else { 40 };
        let columns = rng.choose(&[1, 3, 3, 6, 6, 9, 13, 13, 40, 70, max_columns]);
        Self::generate(rng, seed, rows, columns, variety)
    }

    fn generate(rng: &mut Rng, seed: u64, rows: usize, columns: usize, variety: Variety) -> Self {
        let columns = Vec::from_iter((0..columns).map(|_| synthetic::column(rng, rows)));

        // Consecutive seeds take the objectives in turn.
        let mut objectives = OBJECTIVES.to_vec();
        match variety {
            Variety::PointwiseObjectives => {
                objectives.retain(|&objective| ObjectiveSpec::of(objective).is_pointwise())
            }
            Variety::Only(objective) => objectives = vec![objective],
            Variety::AllObjectivesAndMethods => {}
        }
        let task = options::objective(rng, objectives[seed as usize % objectives.len()]);
        let is_categorical = Vec::from_iter(columns.iter().map(|column| column.is_categorical));
        let mut params = options::trees(rng, task.params, &is_categorical);
        if variety == Variety::AllObjectivesAndMethods {
            params = options::methods(rng, params, task.outputs);
        }

        let labels = synthetic::labels(rng, &columns, task.labels);
        let is_sparse = rng.bernoulli(0.3);
        let weights = rng.bernoulli(0.5).then(|| synthetic::weights(rng, rows));
        let offsets =
            rng.bernoulli(0.2).then(|| (0..rows * task.outputs).map(|_| rng.uniform()).collect());
        Self { params, columns, is_sparse, label_kind: task.labels, labels, weights, offsets }
    }

    pub(crate) fn rows(&self) -> usize {
        self.labels[0].len()
    }

    pub(crate) fn offsets(&self) -> Option<&[f64]> {
        self.offsets.as_deref()
    }

    /// Whether the margins during training are exactly the model's predictions. DART rounds the offsets.
    pub(crate) fn has_exact_margins(&self) -> bool {
        !self.is_dart() || (self.offsets.is_none() && !self.has_linear_leaves())
    }

    /// Whether stopping and resuming gives the same bytes. A linear leaf that DART drops and puts back
    /// leaves a rounding error in the margins, and so does the leaf of an extreme outlier.
    pub(crate) fn resumes_exactly(&self) -> bool {
        !(self.is_dart() && (self.has_linear_leaves() || self.has_extreme_outlier()))
    }

    fn has_extreme_outlier(&self) -> bool {
        self.labels.iter().any(|labels| {
            let mut sizes = Vec::from_iter(labels.iter().map(|label| label.abs()));
            sizes.retain(|&size| size > 0.0 && size.is_finite());
            sizes.sort_by(f64::total_cmp);
            sizes.last().is_some_and(|largest| *largest > 1e7 * sizes[sizes.len() / 2])
        })
    }

    fn is_dart(&self) -> bool {
        self.params.get("boosting") == Some(&"dart".into())
    }

    fn has_linear_leaves(&self) -> bool {
        self.params.get("linear_tree").is_some()
    }

    pub(crate) fn dataset(&self) -> Dataset<'static> {
        self.subset(0..self.rows())
    }

    pub(crate) fn subset(&self, rows: impl IntoIterator<Item = usize>) -> Dataset<'static> {
        let rows = Vec::from_iter(rows);
        let select = |row_major: &[f64]| {
            let width = row_major.len() / self.rows();
            Vec::from_iter(rows.iter().flat_map(|row| &row_major[row * width..][..width]).copied())
        };
        let table = self.table(&rows);
        let mut labels = self.labels.iter().map(|column| Column::numbers(select(column)));
        let mut data = match self.label_kind {
            LabelKind::SurvivalTime(_) => {
                Dataset::with_bounds(table, labels.next().unwrap(), labels.next().unwrap()).unwrap()
            }
            _ => Dataset::with_targets(table, labels).unwrap(),
        };
        if self.label_kind == LabelKind::Relevance {
            let query = |&row: &usize| (row / QUERY_BLOCK_ROWS * 3 + row * row % 7 % 3) as u32;
            data = data.with_groups(Vec::from_iter(rows.iter().map(query))).unwrap();
        }
        if let Some(weights) = &self.weights {
            data = data.with_weights(select(weights)).unwrap();
        }
        if let Some(offsets) = &self.offsets {
            data = data.with_offsets(select(offsets)).unwrap();
        }
        data
    }

    fn table(&self, rows: &[usize]) -> Table<'static> {
        let table = if self.is_sparse {
            let (mut row_starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
            for &row in rows {
                for (index, column) in self.columns.iter().enumerate() {
                    if column.values[row] != 0.0 {
                        indices.push(index as u32);
                        values.push(column.values[row]);
                    }
                }
                row_starts.push(indices.len() as u32);
            }
            Table::from_csr(row_starts, indices, values, self.columns.len())
        } else {
            Table::from_columns(self.columns.iter().map(|column| {
                Column::numbers(Vec::from_iter(rows.iter().map(|&row| column.values[row])))
            }))
        };
        let categorical =
            (0..self.columns.len()).filter(|&index| self.columns[index].is_categorical);
        table.unwrap().with_categorical(categorical).unwrap()
    }
}
