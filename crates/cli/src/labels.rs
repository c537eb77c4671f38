//! The flags that say which columns hold the labels, and the reading of a file by them.

use std::path::Path;

use boskage::{Dataset, Level, Result};
use boskage_data::ColumnKind;
use boskage_model::Model;
use boskage_read::file::{ColumnSelection, DataFile, Dialect, FileBatch};
use boskage_runtime::{bail, ensure};
use clap::Args;

use crate::labelled_file::{LabelShape, LabelledFile};
use crate::reading::{ColumnFlags, DialectFlags, column_names};
use crate::{console, unlabelled};

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct LabelFlags {
    /// The column to predict, or several; a LibSVM file needs none
    #[arg(long, alias = "label", value_name = "COLUMNS")]
    target: Vec<String>,
    /// For a target that is a survival time: the column with 1 if it ended in the event, else 0
    #[arg(long, value_name = "COLUMN", requires = "target")]
    event: Option<String>,
    /// In place of a target: the two columns between which a survival time lies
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
    /// Whether they may be meant for other files than a binned dataset.
    #[arg(skip)]
    pub(crate) serve_others: bool,
    #[command(flatten)]
    pub(crate) columns: ColumnFlags,
}

impl LabelFlags {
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

    /// Reads a whole file, or maps a saved dataset. The flags add to `selection`.
    pub(crate) fn read(
        &self,
        path: &Path,
        dialect: &Dialect,
        selection: ColumnSelection<'_>,
    ) -> Result<LabelledFile> {
        if Dataset::is_saved_in(path) {
            return self.load(path, selection);
        }
        let file = DataFile::open(path, dialect, console::warn)?;
        let name = file.name().to_owned();
        let file = self.labelled(name, self.selecting(selection, |it| file.read(it))?)?;
        ensure!(file.table.rows() > 0, Data, "{}: no row has a target", file.name);
        Ok(file)
    }

    /// The same, a batch of rows at a time.
    pub(crate) fn stream(
        &self,
        path: &Path,
        dialect: &Dialect,
        selection: ColumnSelection<'_>,
    ) -> Result<impl Iterator<Item = Result<LabelledFile>>> {
        let file = DataFile::open(path, dialect, console::warn)?;
        let name = file.name().to_owned();
        let batches = self.selecting(selection, |selection| file.stream(selection, 1))?;
        Ok(batches.map(move |batch| self.labelled(name.clone(), batch?)))
    }

    fn load(&self, path: &Path, selection: ColumnSelection<'_>) -> Result<LabelledFile> {
        let lists = [&self.target, &self.bounds, &self.columns.offset];
        let names_parts = lists.iter().any(|list| !list.is_empty())
            || self.weight.is_some()
            || self.group.is_some();
        let names_features = !self.columns.ignore.is_empty() || !selection.categorical.is_empty();
        ensure!(
            !names_features && (self.serve_others || !names_parts),
            Parameter,
            "{} is a binned dataset, whose columns have their parts already; drop the flags that name columns",
            path.display()
        );
        LabelledFile::load(path)
    }

    fn selecting<T>(
        &self,
        selection: ColumnSelection<'_>,
        read: impl FnOnce(&ColumnSelection<'_>) -> Result<T>,
    ) -> Result<T> {
        let label_names = self.label_names()?;
        let selection = ColumnSelection {
            needs_labels: true,
            targets: &label_names,
            label_kind: if label_names.len() > 1 {
                Some(&ColumnKind::Number)
            } else {
                selection.label_kind
            },
            weight: self.weight.as_deref(),
            group: self.group.as_deref(),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            ..selection
        };
        read(&selection)
    }

    fn labelled(&self, name: String, batch: FileBatch) -> Result<LabelledFile> {
        let settle = if self.skip_unlabelled { unlabelled::skip } else { unlabelled::refuse };
        let batch = settle(batch, self.shape()).map_err(|error| error.within(&name))?;
        Ok(LabelledFile::new(name, batch, self.shape()))
    }

    /// Reads a whole file in the way that the training file of `model` was read.
    pub(crate) fn read_for(
        &self,
        model: &Model,
        path: &Path,
        dialect: &mut DialectFlags,
    ) -> Result<LabelledFile> {
        self.columns.check_offsets(model)?;
        let (schema, label_kind) = (Some(&model.schema), Some(&label_kind(model)));
        let needed = model.needed_features();
        let selection = ColumnSelection {
            schema,
            needed: Some(&needed),
            label_kind,
            ..ColumnSelection::default()
        };
        let file = self.read(path, &dialect.dialect(Some(model)), selection)?;
        file.hand_on_conventions(dialect, Some(model))?;
        Ok(file)
    }
}

/// Classes that an `f64` holds exactly are read as numbers, so that `+1` is the class 1.
pub(crate) fn label_kind(model: &Model) -> ColumnKind {
    const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let is_exact = |class: &Level| class.as_number().is_some_and(|n| n.abs() < EXACT_BELOW);
    match &model.classes {
        Some(classes) if !classes.iter().all(is_exact) => ColumnKind::Category(classes.clone()),
        _ => ColumnKind::Number,
    }
}
