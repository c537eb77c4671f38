//! A folder of Parquet files that make up one table, as Spark, pandas, Polars and DuckDB write it.
//!
//! A subfolder named `column=value` is a Hive partition: it gives that value to all the rows below it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use boskage_data::spelling::number::{is_canonical_number, read_bool};
use boskage_data::spelling::time::{SECOND, read_iso_timestamp};
use boskage_data::{Array, Column, ColumnKind, Tick};
use boskage_runtime::{Error, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use crate::file::Warnings;
use crate::file::plan::ReadAs;

/// What Hive and its followers write for a partition whose value is missing.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct FolderFile {
    pub(super) path: PathBuf,
    /// Its path within the folder.
    pub(super) name: String,
    /// The columns and values of the partitions that it lies in.
    pub(super) partitions: Vec<(String, Option<String>)>,
}

/// The Parquet files at any depth in `folder`, sorted by path as PyArrow and DuckDB sort them.
pub(super) fn list_files(folder: &Path, warnings: &Warnings) -> Result<Vec<FolderFile>> {
    let (mut list_files, mut skipped) = (Vec::new(), Vec::new());
    let mut pending =
        vec![FolderFile { path: folder.into(), name: String::new(), partitions: vec![] }];
    while let Some(parent) = pending.pop() {
        let failed = |cause| Error::io("read", &parent.path, cause);
        for entry in fs::read_dir(&parent.path).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (path, file_name) =
                (entry.path(), entry.file_name().to_string_lossy().into_owned());
            refuse_table_formats(&file_name)?;
            let partition = file_name.split_once('=').filter(|_| path.is_dir());
            if partition.is_none() && is_metadata_file(&file_name) {
                continue;
            }
            let (name, mut partitions) =
                (parent.name.clone() + &file_name, parent.partitions.clone());
            if let Some((column, value)) = partition {
                let value = (value != NULL_PARTITION).then(|| unescape(value));
                partitions.push((unescape(column), value));
            }
            if path.is_dir() {
                pending.push(FolderFile { path, name: name + "/", partitions });
            } else if is_parquet(&path, &file_name)? {
                list_files.push(FolderFile { path, name, partitions });
            } else {
                skipped.push(name);
            }
        }
    }
    ensure!(
        !list_files.is_empty(),
        Data,
        "it is a folder with no Parquet files in it; files of other formats are read one at a time"
    );
    if let Some(first) = skipped.iter().min() {
        warnings
            .warn(format_args!("{first:?} is skipped, like any file in it that is not Parquet"));
    }
    list_files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(list_files)
}

/// Such as `_SUCCESS`, `_metadata`, `_temporary` and `.part-0.parquet.crc`.
fn is_metadata_file(name: &str) -> bool {
    name.starts_with(['_', '.']) || name.ends_with("_$folder$")
}

/// Refuses Delta Lake, Hudi and Iceberg tables. They keep the files of replaced and deleted rows,
/// and only their logs tell which are current.
fn refuse_table_formats(name: &str) -> Result<()> {
    let format = match name {
        "_delta_log" => "Delta Lake",
        ".hoodie" => "Hudi",
        _ if name.ends_with(".metadata.json") => "Iceberg",
        _ => return Ok(()),
    };
    bail!(
        Data,
        "it is a table of {format}, whose files may hold rows that were deleted since; export the \
         table as plain Parquet"
    )
}

/// A file with a Parquet extension counts whatever it holds, so that a damaged one is an error
/// instead of being skipped.
fn is_parquet(path: &Path, name: &str) -> Result<bool> {
    if [".parquet", ".parq", ".pq"].iter().any(|extension| name.ends_with(extension)) {
        return Ok(true);
    }
    let mut start = Vec::new();
    let read = path.is_file().then(|| File::open(path)?.take(4).read_to_end(&mut start));
    read.transpose().map_err(|cause| Error::io("read", path, cause))?;
    Ok(start == b"PAR1")
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A column with one row for each of the `values` of a partition.
///
/// A folder's name has no type. The values become numbers, booleans or times if all of them spell
/// one, and otherwise text, as `007` does. A model's own type for the column takes precedence.
pub(super) fn partition_column(values: &[Option<&str>], read_as: &ReadAs) -> Column<'static> {
    let text = || Column::categories(values.iter().copied());
    let model_expects_numbers = match read_as {
        ReadAs::Known(ColumnKind::Category(levels)) if !levels.has_numbers() => return text(),
        ReadAs::Known(ColumnKind::Number | ColumnKind::Category(_)) => true,
        _ => false,
    };
    // Older releases of DuckDB write NULL for a missing value.
    let typed = Vec::from_iter(values.iter().map(|value| value.filter(|&value| value != "NULL")));
    let is_number = |value: &str| model_expects_numbers || is_canonical_number(value);
    if let Some(integers) =
        parse_all(&typed, |value| value.parse::<i64>().ok().filter(|_| is_number(value)))
    {
        return Column::from_chunks(vec![integers.into_iter().collect()]);
    }
    if let Some(numbers) =
        parse_all(&typed, |value| value.parse::<f64>().ok().filter(|_| is_number(value)))
    {
        return Column::from_chunks(vec![numbers.into_iter().collect()]);
    }
    if let Some(booleans) = parse_all(&typed, read_bool) {
        return Column::from_chunks(vec![booleans.into_iter().collect()]);
    }
    let timestamps =
        parse_all(&typed, read_iso_timestamp).filter(|_| !matches!(read_as, ReadAs::Categories));
    let Some(timestamps) = timestamps else { return text() };
    let micros =
        timestamps.iter().map(|timestamp| timestamp.map_or(i64::MIN, |timestamp| timestamp.micros));
    let (chunks, tick) = (vec![Array::new(Vec::from_iter(micros)).into()], Tick::PerSecond(SECOND));
    match timestamps.iter().flatten().filter(|timestamp| timestamp.has_zone()).count() {
        0 => Column::local_times(chunks, tick),
        zoned if zoned == timestamps.iter().flatten().count() => Column::instants(chunks, tick),
        _ => text(),
    }
}

/// Each value as `read` parses it, or `None` if it fails on any.
fn parse_all<T>(
    values: &[Option<&str>],
    read: impl Fn(&str) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    values.iter().map(|value| value.map_or(Some(None), |text| read(text).map(Some))).collect()
}
