//! A few rows of a table, for asking what a model would predict if some of their columns were different.

use boskage_data::{Array, ColumnKind, Features, UnknownCategory};
use boskage_math::RandomKey;
use boskage_runtime::ensure;

use crate::execution::Execution;
use crate::{Booster, Column, Output, Result, Table};

const SAMPLE_KEY: RandomKey = RandomKey::new(0x9e0be);

pub(crate) struct Probe<'p> {
    booster: &'p Booster,
    /// Which rows of the whole table it has. They are in random order.
    pub rows: Vec<usize>,
    /// With the model's columns, in the model's order.
    pub table: Table<'static>,
    offsets: Option<Vec<f64>>,
    execution: Execution,
}

impl<'p> Probe<'p> {
    /// Draws up to `size` of the `candidates`, which are rows of the `table`.
    pub(crate) fn new(
        booster: &'p Booster,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
        mut candidates: Vec<usize>,
        size: usize,
        execution: &Execution,
    ) -> Result<Self> {
        let draw = |&row: &usize| SAMPLE_KEY.draw(row as u64);
        if size < candidates.len() {
            candidates.select_nth_unstable_by_key(size, draw);
            candidates.truncate(size);
        }
        candidates.sort_unstable_by_key(draw);
        let (rows, schema, needed) = (candidates, booster.schema(), booster.needed_features());

        let features = schema.align_needed(table, UnknownCategory::Missing, needed)?;
        ensure!(
            !features.are_binned() && table.device().is_none(),
            Data,
            "this needs the values of the rows in host memory, which a binned dataset or an array on a GPU \
             does not have there"
        );
        let positions = schema.find_present(table)?;
        let column = |(feature, kind): (usize, &ColumnKind)| match positions[feature] {
            Some(_) if features.has_entries(feature) && needed.binary_search(&feature).is_ok() => {
                Ok(Column::numbers(values_of(&features, feature, &rows)))
            }
            Some(position) if needed.binary_search(&feature).is_ok() => {
                let given = table.column(position);
                given.subset(&rows).or_else(|_| Column::from(given.to_categories()?).subset(&rows))
            }
            _ => Ok(Column::blank(kind, rows.len())),
        };
        let columns = schema.kinds().iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        let mut table = Table::from_columns(columns)?;
        if let Some(names) = schema.names() {
            table = table.with_names(names)?;
        }

        let per_row = booster.model.offsets_per_row();
        let offsets = match offsets {
            Some(all) => Some(
                rows.iter().flat_map(|row| &all[row * per_row..][..per_row]).copied().collect(),
            ),
            None => booster.model.needs_offset.then(|| vec![0.0; rows.len() * per_row]),
        };
        Ok(Self { booster, rows, table, offsets, execution: execution.clone() })
    }

    /// A change to one `column`, from its `values` as the model reads them.
    pub(crate) fn column_of(&self, column: usize, values: Vec<f64>) -> (usize, Column<'static>) {
        let changed = match self.booster.feature_kind(column) {
            ColumnKind::Category(levels) => Column::categories(
                values.iter().map(|&code| (!code.is_nan()).then(|| levels[code as usize].clone())),
            ),
            kind => Column::of_kind(kind, vec![Array::new(values).into()]),
        };
        (column, changed)
    }

    /// The margins of the rows after some `changes` to their columns, row after row.
    pub(crate) fn margins_with(&self, changes: &[(usize, Column<'static>)]) -> Result<Vec<f64>> {
        let mut table = self.table.clone();
        changes.iter().for_each(|(position, column)| table.replace(*position, column.clone()));
        let mut predictor = self.booster.predictor().output(Output::Margin);
        predictor.execution = self.execution.clone();
        predictor.offsets = self.offsets.as_deref();
        Ok(predictor.predict(&table)?.values)
    }

    /// The same after the link, and how many each row has. A classifier gives probabilities.
    pub(crate) fn predictions_with(
        &self,
        changes: &[(usize, Column<'static>)],
    ) -> Result<(Vec<f64>, usize)> {
        let (model, mut values) = (&self.booster.model, self.margins_with(changes)?);
        if model.classes.is_some() {
            self.booster.margins_to_probabilities(&mut values);
            return Ok((values, model.outputs()));
        }
        let width = model.link.width(model.outputs());
        values.chunks_mut(model.outputs()).for_each(|row| model.link.apply::<f64>(row));
        Ok((values.chunks(model.outputs()).flat_map(|row| &row[..width]).copied().collect(), width))
    }
}

/// One feature's values in some `rows`, as a model reads them.
pub(crate) fn values_of(features: &Features<'_>, feature: usize, rows: &[usize]) -> Vec<f64> {
    let mut values = vec![0.0; rows.len()];
    features.gather(feature, rows, &mut values);
    values
}
