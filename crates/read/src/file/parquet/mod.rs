//! Parquet files, alone or in a folder. Only the wanted columns are decoded.
//!
//! The table of a folder has every column that any of its files or partitions has. A file that lacks
//! one has missing values there.

mod folder;
mod footer;
mod part;
mod spelling;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use boskage_data::{Column, ColumnKey, ColumnKind, Levels, Schema, Table, UnknownCategory};
use boskage_runtime::{Error, Result, error};

use super::flags::column_flag;
use super::missing::MissingValues;
use super::selection::{Plan, Reading, Wanted};
use super::{
    ColumnSelection, Dialect, Extent, FileBatch, Input, RowLocations, Source, Warnings, panics,
};
use crate::faults::every_column;
use folder::{Member, partition_column};
use part::{Decoder, Part};

pub(super) struct Reader {
    files: Vec<StoredFile>,
    /// Of the table's columns.
    names: Vec<String>,
    /// For a column that partitions give, by its position: a row for each file.
    partitions: HashMap<usize, Column<'static>>,
    /// In a folder: each file's first row and its name.
    starts: Option<Arc<[(usize, String)]>>,
    /// The file that is being read, by its index.
    current: Option<(usize, Decoder)>,
    next_file: usize,
    rows_read: usize,
    plan: Plan,
    missing: MissingValues,
    extent: Extent,
    warnings: Warnings,
}

struct StoredFile {
    /// A single file stays open. Those of a folder may be too many for that, and are opened again.
    opened: Option<Part>,
    member: Option<Member>,
    /// For each of the table's columns that it has, where the values come from.
    origins: HashMap<usize, Origin>,
    rows: usize,
}

enum Origin {
    /// The file's own column at this position.
    Stored(usize),
    Partition(Option<String>),
}

/// Rows that come from one file.
struct Piece {
    /// One for each of the plan's columns.
    columns: Vec<Result<Column<'static>>>,
    copies: Vec<Result<Vec<String>>>,
    file: usize,
    rows: usize,
}

fn damaged(cause: impl Display) -> Error {
    error!(Data, "it cannot be read as Parquet: {cause}")
}

fn decode<T, E: Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    panics::catch(call).map_err(damaged)?.map_err(damaged)
}

fn open(member: &Member) -> Result<Part> {
    Part::open(Input::open(&member.path)?.1).map_err(|error| error.within(&member.name))
}

/// The names of the table's columns, in the order in which they first appear.
#[derive(Default)]
struct Union {
    names: Vec<String>,
    /// A name may repeat within a file, so each has a list.
    positions: HashMap<String, Vec<usize>>,
}

impl Union {
    fn add(&mut self, part: &Part, member: Option<Member>) -> StoredFile {
        let (mut origins, mut uses) = (HashMap::new(), HashMap::<&str, usize>::new());
        for (at, column) in part.footer.columns.iter().enumerate() {
            let earlier = uses.entry(column.field.name()).or_default();
            origins.insert(self.position(column.field.name(), *earlier), Origin::Stored(at));
            *earlier += 1;
        }
        // Polars also writes a partition's column into its files, where it has its own type.
        for (name, value) in member.iter().flat_map(|member| &member.partitions) {
            origins.entry(self.position(name, 0)).or_insert(Origin::Partition(value.clone()));
        }
        StoredFile { opened: None, member, origins, rows: part.footer.rows }
    }

    /// Of the column with this name that has so many `earlier` ones of the same name.
    fn position(&mut self, name: &str, earlier: usize) -> usize {
        let positions = self.positions.entry(name.to_owned()).or_default();
        if positions.len() == earlier {
            positions.push(self.names.len());
            self.names.push(name.to_owned());
        }
        positions[earlier]
    }
}

impl Reader {
    pub(super) fn of_file(
        input: Input,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
        extent: Extent,
        warnings: Warnings,
    ) -> Result<Self> {
        let (part, mut union) = (Part::open(input)?, Union::default());
        let file = union.add(&part, None);
        let files = vec![StoredFile { opened: Some(part), ..file }];
        Self::new(files, union.names, dialect, selection, extent, warnings)
    }

    pub(super) fn of_folder(
        path: &Path,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
        extent: Extent,
        warnings: Warnings,
    ) -> Result<Self> {
        let (mut files, mut union) = (Vec::new(), Union::default());
        let (mut starts, mut rows) = (Vec::new(), 0usize);
        for member in folder::members(path, &warnings)? {
            let part = open(&member)?;
            starts.push((rows, member.name.clone()));
            rows = rows.saturating_add(part.footer.rows);
            files.push(union.add(&part, Some(member)));
        }
        let reader = Self::new(files, union.names, dialect, selection, extent, warnings)?;
        Ok(Self { starts: Some(starts.into()), ..reader })
    }

    fn new(
        files: Vec<StoredFile>,
        names: Vec<String>,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
        extent: Extent,
        warnings: Warnings,
    ) -> Result<Self> {
        // pandas and Dask store a frame's unnamed row labels under these names. They are not data.
        let row_labels = names
            .iter()
            .filter(|name| name.starts_with("__index_level_") || *name == "__null_dask_index__");
        let ignored: Vec<String> = row_labels.chain(selection.ignored).cloned().collect();
        let plan = Plan::new(&ColumnSelection { ignored: &ignored, ..*selection }, &names)?;

        let mut partitions = HashMap::new();
        for wanted in &plan.columns {
            let values = Vec::from_iter(files.iter().map(|file| file.partition(wanted.position)));
            if values.iter().any(Option::is_some) {
                partitions.insert(wanted.position, partition_column(&values, &wanted.reading));
            }
        }
        let gap = files.iter().filter(|file| file.rows > 0).find_map(|file| {
            let mut columns = plan.columns.iter();
            Some((file, columns.find(|wanted| !file.origins.contains_key(&wanted.position))?))
        });
        if let Some((file, wanted)) = gap {
            let (file, key) = (file.name(), wanted.key());
            warnings.say(format_args!("{file} lacks {key}, so its rows have missing values there"));
        }
        let (starts, current, next_file, rows_read) = (None, None, 0, 0);
        Ok(Self {
            files,
            names,
            partitions,
            starts,
            current,
            next_file,
            rows_read,
            plan,
            missing: MissingValues::of(dialect),
            extent,
            warnings,
        })
    }

    /// The next rows of the current file, or else of the next that has any.
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            if let Some((index, decoder)) = &mut self.current {
                let (index, chunks) = (*index, decoder.next(self.extent));
                let chunks = chunks.map_err(|error| self.files[index].blame(error))?;
                if !chunks.is_empty() {
                    return Ok(Some(self.convert(&chunks)));
                }
            }
            self.current = None;
            let Some(file) = self.files.get_mut(self.next_file) else { return Ok(None) };
            let wanted = self.plan.columns.iter().map(|wanted| wanted.position);
            let decoder =
                file.decode(wanted.chain(self.plan.copied.iter().copied()), self.extent)?;
            self.current = Some((self.next_file, decoder));
            self.next_file += 1;
        }
    }

    fn convert(&self, chunks: &[RecordBatch]) -> Piece {
        let (index, decoder) = self.current.as_ref().expect("the chunks have come from it");
        let (file, rows) = (&self.files[*index], chunks.iter().map(RecordBatch::num_rows).sum());
        let column = |wanted: &Wanted| match file.origins.get(&wanted.position) {
            Some(&Origin::Stored(at)) => {
                decoder.column(chunks, at, &wanted.reading).map_err(|it| file.blame(it))
            }
            Some(Origin::Partition(Some(_))) => {
                self.partitions[&wanted.position].subset(&vec![*index; rows])
            }
            _ => Ok(Column::numbers(vec![f32::NAN; rows])),
        };
        let copy = |&position: &usize| match file.origins.get(&position) {
            Some(&Origin::Stored(at)) => decoder.cells(chunks, at).map_err(|it| file.blame(it)),
            _ => Ok(vec![file.partition(position).unwrap_or_default().to_owned(); rows]),
        };
        Piece {
            columns: self.plan.columns.iter().map(column).collect(),
            copies: self.plan.copied.iter().map(copy).collect(),
            file: *index,
            rows,
        }
    }

    /// One column from its `parts`, which come from the `files` with these indices.
    fn join(
        &self,
        parts: Vec<Column<'static>>,
        files: &[usize],
        wanted: &Wanted,
    ) -> Result<Column<'static>> {
        let column = Column::concat(parts).map_err(|[one, other]| {
            let [(one, holds), (other, other_holds)] =
                [one, other].map(|(part, holds)| (self.files[files[part]].name(), holds));
            error!(Data, "it holds {holds} in {one}, but {other_holds} in {other}; use one type")
        })?;
        match &wanted.reading {
            Reading::Categories => column.to_categories().map(Column::from),
            Reading::Inferred | Reading::Known(_) => Ok(column),
        }
    }
}

impl Source for Reader {
    fn next_batch(&mut self) -> Result<Option<FileBatch>> {
        let mut columns = Vec::from_iter(self.plan.columns.iter().map(|_| Ok(Vec::new())));
        let mut copies = Vec::from_iter(self.plan.copied.iter().map(|_| Ok(Vec::new())));
        let (mut files, first_row) = (Vec::new(), self.rows_read);
        while (files.is_empty() || self.extent == Extent::Whole)
            && let Some(piece) = self.next_piece()?
        {
            columns.iter_mut().zip(piece.columns).for_each(|(parts, part)| push(parts, part));
            copies.iter_mut().zip(piece.copies).for_each(|(parts, part)| push(parts, part));
            files.push(piece.file);
            self.rows_read += piece.rows;
        }
        if files.is_empty() {
            return Ok(None);
        }
        let locations = match &self.starts {
            Some(starts) => {
                RowLocations::InFiles(Box::new(RowLocations::After(first_row)), Arc::clone(starts))
            }
            None => RowLocations::After(first_row),
        };

        let columns = columns.into_iter().zip(&self.plan.columns).enumerate();
        let columns = every_column(columns.map(|(index, (parts, wanted))| {
            let column = parts.and_then(|parts| self.join(parts, &files, wanted));
            let column = column.map(|column| self.missing.mask(column));
            let column = match (column, &wanted.reading) {
                (Ok(column), Reading::Known(kind)) if index < self.plan.features() => {
                    check_kind(column, &wanted.name, kind)
                }
                (Err(error), Reading::Inferred) if index < self.plan.features() => {
                    let way_out = column_flag("ignore", &wanted.name);
                    Err(error!(Data, "{}: {error} (to leave it out, pass {way_out})", wanted.key()))
                }
                (column, _) => column.map_err(|error| error.within(wanted.key())),
            };
            (&wanted.name[..], column.map_err(|error| locations.locate(error)))
        }))?;
        let copies = copies.into_iter().zip(&self.plan.copied).map(|(parts, &position)| {
            let name = &self.names[position][..];
            let cells = parts.map(|parts| parts.into_iter().flatten().collect());
            (name, cells.map_err(|error: Error| error.within(ColumnKey::from(name))))
        });
        let (copies, rows) = (every_column(copies)?, self.rows_read - first_row);
        self.plan.assemble(rows, columns, copies, locations, &mut self.warnings).map(Some)
    }
}

/// Adds a part to a column, which keeps its first failure.
fn push<T>(parts: &mut Result<Vec<T>>, part: Result<T>) {
    match (parts.as_mut(), part) {
        (Ok(parts), Ok(part)) => parts.push(part),
        (Ok(_), Err(error)) => *parts = Err(error),
        (Err(_), _) => {}
    }
}

/// Fails as the model would on a column of another kind. The model itself stops at the first.
fn check_kind(column: Column<'static>, name: &str, kind: &ColumnKind) -> Result<Column<'static>> {
    let table = Table::from_columns([column.clone()])?;
    let given = Schema::of(&table, |_| Ok(Levels::default()))?;
    if given.kinds()[0].description() != kind.description() {
        // Such a name would count as none.
        let names = Some(vec![name.to_owned()]).filter(|_| name != "0");
        Schema::new(names, vec![kind.clone()])?.align(&table, UnknownCategory::Missing)?;
    }
    Ok(column)
}

impl StoredFile {
    fn name(&self) -> &str {
        self.member.as_ref().map_or("the file", |member| &member.name)
    }

    fn blame(&self, error: Error) -> Error {
        match &self.member {
            Some(member) => error.within(&member.name),
            None => error,
        }
    }

    /// The value that a partition gives to the table's column at `position`.
    fn partition(&self, position: usize) -> Option<&str> {
        match self.origins.get(&position) {
            Some(Origin::Partition(value)) => value.as_deref(),
            _ => None,
        }
    }

    /// Starts on those of the table's columns at these `positions` that it stores.
    fn decode(
        &mut self,
        positions: impl Iterator<Item = usize>,
        extent: Extent,
    ) -> Result<Decoder> {
        let stored = positions.filter_map(|position| match self.origins.get(&position)? {
            &Origin::Stored(at) => Some(at),
            Origin::Partition(_) => None,
        });
        let mut decoded = Vec::from_iter(stored);
        decoded.sort_unstable();
        decoded.dedup();
        let part = match (self.opened.take(), &self.member) {
            (Some(part), _) => part,
            (None, member) => open(member.as_ref().expect("a single file is read once"))?,
        };
        let is_unchanged = part.footer.rows == self.rows
            && decoded.last().is_none_or(|&last| last < part.footer.columns.len());
        let decoder = match is_unchanged {
            true => part.decode(decoded, extent),
            false => Err(error!(Data, "it has changed while the folder was being read")),
        };
        decoder.map_err(|error| self.blame(error))
    }
}
