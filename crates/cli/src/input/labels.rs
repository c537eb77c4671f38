//! The flags that name the columns of labels, weights and groups, and the reading of files by them.

use std::path::Path;

use boskage::{Booster, Dataset, Level, Result};
use boskage_data::ColumnKind;
use boskage_read::file::{ColumnSelection, DataFile, Dialect, FileBatch};
use boskage_runtime::{bail, ensure};
use clap::Args;

use super::columns::{ColumnFlags, column_names};
use super::dialect::DialectFlags;
use super::labelled_file::{LabelShape, LabelledFile};
use super::missing_labels;
use crate::output::console;

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct LabelFlags {
    /// The column to predict, or several; a LibSVM file needs none
    #[arg(long, alias = "label", value_name = "COLUMNS")]
    target: Vec<String>,
    /// For a target that is a survival time: the column with 1 for an event and 0 for censoring
    #[arg(long, value_name = "COLUMN", requires = "target")]
    event: Option<String>,
    /// Instead of a target: the two columns between which a survival time lies
    #[arg(long, value_name = "LOWER,UPPER", conflicts_with_all = ["target", "event"])]
    bounds: Vec<String>,
    /// The column with each row's weight
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The column with each row's query, for ranking; a query is held out whole or not at all
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// Leave out the rows whose target is missing
    #[arg(long)]
    skip_unlabelled: bool,
    /// Whether the command also reads files that are not binned, which these flags may be meant for.
    #[arg(skip)]
    pub(crate) has_unbinned_files: bool,
    #[command(flatten)]
    pub(crate) columns: ColumnFlags,
}

impl LabelFlags {
    /// Reads a whole file, or maps a binned dataset. The flags' columns are added to `selection`.
    pub(crate) fn read(
        &self,
        path: &Path,
        dialect: &Dialect,
        selection: ColumnSelection<'_>,
    ) -> Result<LabelledFile> {
        if Dataset::is_saved_in(path) {
            self.check_usable_with_binned(path, selection)?;
            return LabelledFile::load_binned(path);
        }
        let file = DataFile::open(path, dialect, console::warn)?;
        let name = file.name().to_owned();
        let batch = self.with_selection(selection, |selection| file.read(selection))?;
        let file = self.to_labelled(name, batch)?;
        ensure!(file.data.table().rows() > 0, Data, "{}: no row has a target", file.name);
        Ok(file)
    }

    /// Like [`read`](Self::read), one batch of rows at a time.
    pub(crate) fn stream(
        &self,
        path: &Path,
        dialect: &Dialect,
        selection: ColumnSelection<'_>,
    ) -> Result<impl Iterator<Item = Result<LabelledFile>>> {
        let file = DataFile::open(path, dialect, console::warn)?;
        let name = file.name().to_owned();
        let batches = self.with_selection(selection, |selection| file.stream(selection, 1))?;
        Ok(batches.map(move |batch| self.to_labelled(name.clone(), batch?)))
    }

    /// Reads a whole file the way that the training file of `booster` was read.
    pub(crate) fn read_for_model(
        &self,
        booster: &Booster,
        path: &Path,
        dialect: &mut DialectFlags,
    ) -> Result<LabelledFile> {
        self.read_columns(booster, booster.needed_features(), path, dialect)
    }

    /// The same, for these of the model's `columns`, in increasing order.
    pub(crate) fn read_columns(
        &self,
        booster: &Booster,
        columns: &[usize],
        path: &Path,
        dialect: &mut DialectFlags,
    ) -> Result<LabelledFile> {
        self.columns.check_offsets(booster)?;
        let selection = ColumnSelection {
            schema: Some(booster.schema()),
            needed: Some(columns),
            label_kind: Some(&label_kind(booster)),
            ..ColumnSelection::default()
        };
        let file = self.read(path, &dialect.dialect(Some(booster)), selection)?;
        dialect.adopt_conventions_of(&file, Some(booster))?;
        Ok(file)
    }

    fn shape(&self) -> LabelShape {
        match (&self.event, &self.bounds[..]) {
            (Some(_), _) => LabelShape::TimeAndEvent,
            (None, []) => LabelShape::Targets,
            (None, _) => LabelShape::Bounds,
        }
    }

    fn label_names(&self) -> Result<Vec<String>> {
        let mut names = column_names(&[&self.target[..], &self.bounds].concat());
        names.extend(self.event.clone());
        match (self.shape(), names.len()) {
            (LabelShape::Targets, _) | (_, 2) => Ok(names),
            (LabelShape::Bounds, _) => bail!(Parameter, "--bounds takes two columns: LOWER,UPPER"),
            (LabelShape::TimeAndEvent, _) => bail!(Parameter, "--event goes with one --target"),
        }
    }

    /// The role of each column of a binned dataset is fixed, so flags cannot change it.
    fn check_usable_with_binned(&self, path: &Path, selection: ColumnSelection<'_>) -> Result<()> {
        let lists = [&self.target, &self.bounds, &self.columns.offset];
        let assigns_roles = lists.iter().any(|list| !list.is_empty())
            || self.weight.is_some()
            || self.group.is_some();
        let changes_features = !self.columns.ignore.is_empty() || !selection.categorical.is_empty();
        ensure!(
            !changes_features && (!assigns_roles || self.has_unbinned_files),
            Parameter,
            "{} is a binned dataset, whose columns already have their roles; drop the flags that name columns",
            path.display()
        );
        Ok(())
    }

    /// Calls `read` with `base` plus the columns that the flags name.
    fn with_selection<T>(
        &self,
        base: ColumnSelection<'_>,
        read: impl FnOnce(&ColumnSelection<'_>) -> Result<T>,
    ) -> Result<T> {
        let targets = &self.label_names()?;
        read(&ColumnSelection {
            needs_labels: true,
            targets,
            label_kind: if targets.len() > 1 { Some(&ColumnKind::Number) } else { base.label_kind },
            weight: self.weight.as_deref(),
            group: self.group.as_deref(),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            ..base
        })
    }

    fn to_labelled(&self, name: String, batch: FileBatch) -> Result<LabelledFile> {
        let shape = self.shape();
        let batch = if self.skip_unlabelled {
            missing_labels::skip(batch, shape)
        } else {
            missing_labels::refuse(batch, shape)
        };
        let batch = batch.map_err(|error| error.within(&name))?;
        LabelledFile::new(name, batch, shape)
    }
}

/// How to read the labels for `booster`. Classes that an `f64` holds exactly are read as numbers, so
/// that `+1` is the class 1.
pub(crate) fn label_kind(booster: &Booster) -> ColumnKind {
    const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let is_exact =
        |class: &Level| class.as_number().is_some_and(|number| number.abs() < EXACT_BELOW);
    match booster.classes() {
        Some(classes) if !classes.iter().all(is_exact) => {
            ColumnKind::Category(classes.iter().cloned().collect())
        }
        _ => ColumnKind::Number,
    }
}
