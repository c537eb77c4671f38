//! Rows with their labels, which remember the file that they came from.

use std::path::Path;

use boskage::{Column, Dataset, Error, Result, Table};
use boskage_data::CsvNotation;
use boskage_model::Model;
use boskage_read::file::{FileBatch, RowLocations, bare_flag};
use boskage_runtime::{bail, ensure};

use crate::reading::{DialectFlags, blame};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LabelShape {
    Targets,
    TimeAndEvent,
    Bounds,
}

pub(crate) struct LabelledFile {
    pub(crate) name: String,
    pub(crate) table: Table<'static>,
    /// At least one.
    pub(crate) labels: Vec<Column<'static>>,
    label_names: Vec<String>,
    pub(crate) shape: LabelShape,
    pub(crate) groups: Option<Column<'static>>,
    weights: Option<Column<'static>>,
    offsets: Option<Vec<f64>>,
    locations: RowLocations,
    /// How it writes numbers and dates, if it is a CSV file or was binned from some.
    pub(crate) notation: Option<CsvNotation>,
    /// A binned dataset, which has all but the labels itself.
    saved: Option<Dataset<'static>>,
}

impl LabelledFile {
    pub(crate) fn new(name: String, batch: FileBatch, shape: LabelShape) -> Self {
        let FileBatch {
            table,
            labels,
            label_names,
            groups,
            weights,
            offsets,
            locations,
            notation,
            ..
        } = batch;
        Self {
            name,
            table,
            labels,
            label_names,
            shape,
            groups,
            weights,
            offsets,
            locations,
            notation,
            saved: None,
        }
    }

    /// Maps a binned dataset.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let data = Dataset::load(path)?;
        let (labels, are_bounds, groups) = data.labels();
        Ok(Self {
            name: path.display().to_string(),
            table: data.table().clone(),
            labels: labels.to_vec(),
            label_names: Vec::new(),
            shape: if are_bounds { LabelShape::Bounds } else { LabelShape::Targets },
            groups,
            weights: None,
            offsets: None,
            locations: RowLocations::After(0),
            notation: data.csv_notation().cloned(),
            saved: Some(data),
        })
    }

    /// Tells `dialect` how this file is written, for the other files and for the model. A binned
    /// dataset must have had the missing numbers that `dialect` and `model` ask for, and may add more.
    pub(crate) fn hand_on_conventions(
        &self,
        dialect: &mut DialectFlags,
        model: Option<&Model>,
    ) -> Result<()> {
        dialect.learned.clone_from(&self.notation);
        let Some(kept) = self.saved.as_ref().map(Dataset::missing_numbers) else { return Ok(()) };
        if let Some(number) = dialect.missing_numbers(model).iter().find(|it| !kept.contains(it)) {
            let (name, flag) = (&self.name, bare_flag("missing", number));
            bail!(Parameter, "{name} was binned without {flag}; pass that to bin");
        }
        dialect.add_missing(kept);
        Ok(())
    }

    /// It shares the file's columns.
    pub(crate) fn dataset(&self) -> Result<Dataset<'static>> {
        self.assemble().map_err(|error| self.blame(error))
    }

    fn assemble(&self) -> Result<Dataset<'static>> {
        if let Some(saved) = &self.saved {
            return saved.relabelled(self.labels.clone());
        }
        let (table, labels) = (self.table.clone(), &self.labels);
        let mut data = match self.shape {
            LabelShape::Targets if labels.len() > 1 => {
                Dataset::with_targets(table, labels.clone())?.with_target_names(&self.label_names)
            }
            LabelShape::Targets => Dataset::new(table, labels[0].clone()),
            LabelShape::Bounds => Dataset::with_bounds(table, labels[0].clone(), labels[1].clone()),
            LabelShape::TimeAndEvent => Dataset::with_bounds(
                table,
                labels[0].clone(),
                upper_bounds(&labels[0], &labels[1])?,
            ),
        }?;
        if let Some(groups) = &self.groups {
            data = data.with_groups(groups.clone())?;
        }
        if let Some(weights) = &self.weights {
            data = data.with_weights(weights.clone())?;
        }
        if let Some(offsets) = &self.offsets {
            data = data.with_offsets(offsets)?;
        }
        Ok(data)
    }

    /// Adds the file and the line to an error of the library about this data.
    pub(crate) fn blame(&self, error: Error) -> Error {
        blame(error, &self.name, &self.locations)
    }
}

/// A row that has not had the event may have it at any later time.
fn upper_bounds(times: &Column<'_>, events: &Column<'_>) -> Result<Vec<f64>> {
    let mut bounds = times.to_numbers()?;
    for (row, (bound, event)) in bounds.iter_mut().zip(events.to_numbers()?).enumerate() {
        ensure!(event == 0.0 || event == 1.0, Row("event", row), "{event:?} is not 0 or 1");
        if event == 0.0 {
            *bound = f64::INFINITY;
        }
    }
    Ok(bounds)
}
