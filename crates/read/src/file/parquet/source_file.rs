//! The files of a table, and which of the table's columns each of them has.

use std::collections::HashMap;

use boskage_runtime::{Error, Result, error};

use super::decoder::{Decoder, ParquetFile};
use super::folder::FolderFile;
use crate::file::{BatchSize, Input};

pub(super) struct SourceFile {
    /// A single file stays open. Those of a folder may be too many for that, and are opened again.
    pub(super) opened: Option<ParquetFile>,
    pub(super) folder_file: Option<FolderFile>,
    /// Where it has each of the table's columns, by the column's position in the table.
    pub(super) sources: HashMap<usize, ColumnSource>,
    pub(super) rows: usize,
}

pub(super) enum ColumnSource {
    /// The file's own column at this position.
    Stored(usize),
    /// The value in a folder's name.
    Partition(Option<String>),
}

impl SourceFile {
    pub(super) fn name(&self) -> &str {
        self.folder_file.as_ref().map_or("the file", |folder_file| &folder_file.name)
    }

    pub(super) fn add_file_name(&self, error: Error) -> Error {
        match &self.folder_file {
            Some(folder_file) => error.within(&folder_file.name),
            None => error,
        }
    }

    /// The value that a partition gives to the table's column at `position`.
    pub(super) fn partition(&self, position: usize) -> Option<&str> {
        match self.sources.get(&position) {
            Some(ColumnSource::Partition(value)) => value.as_deref(),
            _ => None,
        }
    }

    /// Starts decoding the table's columns at these `positions`, as far as the file stores them.
    pub(super) fn start_decoding(
        &mut self,
        positions: impl Iterator<Item = usize>,
        batch_size: BatchSize,
    ) -> Result<Decoder> {
        let stored = positions.filter_map(|position| match self.sources.get(&position)? {
            &ColumnSource::Stored(index) => Some(index),
            ColumnSource::Partition(_) => None,
        });
        let mut decoded = Vec::from_iter(stored);
        decoded.sort_unstable();
        decoded.dedup();
        let file = match (self.opened.take(), &self.folder_file) {
            (Some(file), _) => file,
            (None, folder_file) => open(folder_file.as_ref().expect("a single file is read once"))?,
        };
        let is_unchanged = file.footer.rows == self.rows
            && decoded.last().is_none_or(|&last| last < file.footer.columns.len());
        let decoder = match is_unchanged {
            true => file.decode(decoded, batch_size),
            false => Err(error!(Data, "it has changed while the folder was being read")),
        };
        decoder.map_err(|error| self.add_file_name(error))
    }
}

pub(super) fn open(folder_file: &FolderFile) -> Result<ParquetFile> {
    ParquetFile::open(Input::open(&folder_file.path)?.1)
        .map_err(|error| error.within(&folder_file.name))
}

/// The names of the table's columns, in the order in which they first appear.
#[derive(Default)]
pub(super) struct SchemaUnion {
    pub(super) names: Vec<String>,
    /// A name may repeat within a file, so each has a list.
    positions: HashMap<String, Vec<usize>>,
}

impl SchemaUnion {
    /// Adds the columns of a file that are new.
    pub(super) fn add(
        &mut self,
        file: &ParquetFile,
        folder_file: Option<FolderFile>,
    ) -> SourceFile {
        let (mut sources, mut uses) = (HashMap::new(), HashMap::<&str, usize>::new());
        for (index, column) in file.footer.columns.iter().enumerate() {
            let earlier = uses.entry(column.field.name()).or_default();
            sources
                .insert(self.position(column.field.name(), *earlier), ColumnSource::Stored(index));
            *earlier += 1;
        }
        // Polars also writes a partition's column into its files, where it has its own type.
        for (name, value) in folder_file.iter().flat_map(|folder_file| &folder_file.partitions) {
            sources.entry(self.position(name, 0)).or_insert(ColumnSource::Partition(value.clone()));
        }
        SourceFile { opened: None, folder_file, sources, rows: file.footer.rows }
    }

    /// The position of the column with this name that has this many `earlier` ones of the same
    /// name.
    fn position(&mut self, name: &str, earlier: usize) -> usize {
        let positions = self.positions.entry(name.to_owned()).or_default();
        if positions.len() == earlier {
            positions.push(self.names.len());
            self.names.push(name.to_owned());
        }
        positions[earlier]
    }
}
