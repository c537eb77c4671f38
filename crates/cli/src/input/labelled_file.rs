//! A dataset that remembers which file it came from, so that errors can name the file and the line.

use std::path::Path;

use boskage::bindings::auto::LabelHint;
use boskage::{Column, Dataset, Error, ErrorKind, Result};
use boskage_data::CsvNotation;
use boskage_read::file::{FileBatch, RowLocations};
use boskage_runtime::ensure;

/// What the label columns hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LabelShape {
    /// One or more targets.
    Targets,
    /// A survival time, and a flag that says whether it ended in the event.
    TimeAndEvent,
    /// A lower and an upper bound on a survival time.
    Bounds,
}

impl LabelShape {
    pub(crate) fn hint(self) -> LabelHint {
        if self == Self::TimeAndEvent { LabelHint::TimeAndEvent } else { LabelHint::None }
    }
}

pub(crate) struct LabelledFile {
    pub(crate) name: String,
    pub(crate) data: Dataset<'static>,
    pub(crate) shape: LabelShape,
    /// Whether the file is a dataset that `boskage bin` wrote.
    pub(crate) is_binned: bool,
    /// The notation of numbers and dates, if the rows come from CSV files.
    pub(crate) notation: Option<CsvNotation>,
    locations: RowLocations,
}

impl LabelledFile {
    pub(crate) fn new(name: String, batch: FileBatch, shape: LabelShape) -> Result<Self> {
        let data =
            to_dataset(&batch, shape).map_err(|error| locate(error, &name, &batch.locations))?;
        let FileBatch { notation, locations, .. } = batch;
        Ok(Self { name, data, shape, is_binned: false, notation, locations })
    }

    pub(crate) fn load_binned(path: &Path) -> Result<Self> {
        let data = Dataset::load(path)?;
        Ok(Self {
            name: path.display().to_string(),
            shape: if data.has_bounds() { LabelShape::Bounds } else { LabelShape::Targets },
            is_binned: true,
            notation: data.csv_notation().cloned(),
            locations: RowLocations::After(0),
            data,
        })
    }

    pub(crate) fn first_labels(&self) -> &Column<'static> {
        &self.data.labels()[0]
    }

    /// Adds the file and the line to `error`, if it is about the data.
    pub(crate) fn locate(&self, error: Error) -> Error {
        locate(error, &self.name, &self.locations)
    }
}

/// Adds the `file` and the line to `error`, if it is about the data.
pub(crate) fn locate(error: Error, file: &str, locations: &RowLocations) -> Error {
    if error.kind() == ErrorKind::Data { locations.locate(error).within(file) } else { error }
}

/// The dataset shares the batch's columns.
fn to_dataset(batch: &FileBatch, shape: LabelShape) -> Result<Dataset<'static>> {
    let (table, labels) = (batch.table.clone(), &batch.labels);
    let mut data = match shape {
        LabelShape::Targets if labels.len() == 1 => Dataset::new(table, labels[0].clone())?,
        LabelShape::Targets => {
            Dataset::with_targets(table, labels.clone())?.with_target_names(&batch.label_names)?
        }
        LabelShape::Bounds => Dataset::with_bounds(table, labels[0].clone(), labels[1].clone())?,
        LabelShape::TimeAndEvent => {
            let upper = upper_bounds(&labels[0], &labels[1])?;
            Dataset::with_bounds(table, labels[0].clone(), upper)?
        }
    };
    if let Some(groups) = &batch.groups {
        data = data.with_groups(groups.clone())?;
    }
    if let Some(weights) = &batch.weights {
        data = data.with_weights(weights.clone())?;
    }
    if let Some(offsets) = &batch.offsets {
        data = data.with_offsets(offsets)?;
    }
    Ok(data)
}

/// A row without the event is right-censored: the event may come at any later time.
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
