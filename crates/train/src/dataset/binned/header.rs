//! The header of a dataset file: everything but the bins of the cells.
//!
//! These types are encoded with postcard, which stores no names. So the order of their fields and
//! variants is part of the format in `docs/dataset-format.md`, and must not change.

use boskage_data::{ColumnKind, Conventions, CsvNotation, OwnedColumn, Schema, StoredLevel};
use boskage_runtime::{Result, ensure, error};
use serde::{Deserialize, Serialize};

use crate::binning::{BinnedColumn, Binning};
use crate::dataset::{Dataset, Metadata};

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub max_bin: usize,
    names: Option<Vec<String>>,
    kinds: Vec<StoredKind>,
    /// The columns that trees can split on, by increasing feature.
    columns: Vec<StoredColumn>,
    labels: Vec<OwnedColumn>,
    target_names: Vec<String>,
    has_bounds: bool,
    weights: Option<Vec<f64>>,
    offsets: Option<Vec<f64>>,
    groups: Option<OwnedColumn>,
    missing_numbers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
enum StoredKind {
    Number,
    Instant,
    LocalTime,
    Duration,
    Empty,
    Category(Vec<StoredLevel>),
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    feature: usize,
    edges: Vec<f64>,
    has_missing_bin: bool,
    density: f64,
}

impl Header {
    pub(super) fn new(
        data: &Dataset<'_>,
        binning: &Binning,
        max_bin: usize,
        missing_numbers: Vec<String>,
    ) -> Result<Self> {
        let labels = data.labels.iter().map(OwnedColumn::of).collect::<Result<_>>();
        Ok(Self {
            max_bin,
            names: binning.schema.names().map(<[String]>::to_vec),
            kinds: binning.schema.kinds().iter().map(StoredKind::new).collect(),
            columns: binning.columns.iter().map(StoredColumn::new).collect(),
            labels: labels.map_err(|error| error.within("label"))?,
            target_names: data.target_names.clone(),
            has_bounds: data.has_bounds,
            weights: data.weights().map(<[f64]>::to_vec),
            offsets: data.offsets().map(<[f64]>::to_vec),
            groups: data.query_ids.clone().map(|ids| OwnedColumn::of(&ids.into())).transpose()?,
            missing_numbers,
        })
    }

    /// Checks a header that was read from a file, and converts it to the types that training uses.
    pub(super) fn restore(self, csv_notation: CsvNotation) -> Result<(Binning, Metadata<'static>)> {
        let conventions = Conventions {
            missing_numbers: self.missing_numbers,
            csv_notation,
            ..Conventions::default()
        };
        let kinds = self.kinds.into_iter().map(StoredKind::restore).collect();
        let schema = Schema::new(self.names, kinds)?.with_conventions(conventions)?;
        ensure!(
            self.columns.is_sorted_by(|a, b| a.feature < b.feature),
            Data,
            "its columns are out of order"
        );
        let columns = self.columns.into_iter().map(|column| column.restore(&schema));
        let columns = columns.collect::<Result<_>>()?;
        ensure!(
            !self.has_bounds || self.labels.len() == 2,
            Data,
            "its labels are bounds, but have {} columns instead of 2",
            self.labels.len()
        );
        let metadata = Metadata {
            labels: self.labels.into_iter().map(OwnedColumn::into_column).collect(),
            target_names: self.target_names,
            has_bounds: self.has_bounds,
            weights: self.weights,
            offsets: self.offsets,
            groups: self.groups.map(OwnedColumn::into_column),
        };
        Ok((Binning::from_columns(schema, columns), metadata))
    }
}

impl StoredKind {
    fn new(kind: &ColumnKind) -> Self {
        match kind {
            ColumnKind::Number => Self::Number,
            ColumnKind::Instant => Self::Instant,
            ColumnKind::LocalTime => Self::LocalTime,
            ColumnKind::Duration => Self::Duration,
            ColumnKind::Empty => Self::Empty,
            ColumnKind::Text => unreachable!("a dataset bins its strings as categories"),
            ColumnKind::Category(categories) => {
                Self::Category(categories.iter().cloned().map(StoredLevel).collect())
            }
        }
    }

    fn restore(self) -> ColumnKind {
        match self {
            Self::Number => ColumnKind::Number,
            Self::Instant => ColumnKind::Instant,
            Self::LocalTime => ColumnKind::LocalTime,
            Self::Duration => ColumnKind::Duration,
            Self::Empty => ColumnKind::Empty,
            Self::Category(categories) => {
                ColumnKind::Category(categories.into_iter().map(|stored| stored.0).collect())
            }
        }
    }
}

impl StoredColumn {
    fn new(column: &BinnedColumn) -> Self {
        Self {
            feature: column.feature,
            edges: column.edges.clone(),
            has_missing_bin: column.bins() > column.value_bins(),
            density: column.density,
        }
    }

    fn restore(self, schema: &Schema) -> Result<BinnedColumn> {
        let Self { feature, edges, has_missing_bin, density } = self;
        let kind = schema.kinds().get(feature);
        kind.and_then(|kind| BinnedColumn::checked(feature, kind, edges, density, has_missing_bin))
            .ok_or_else(|| error!(Data, "the bins of column {feature} are malformed"))
    }
}
