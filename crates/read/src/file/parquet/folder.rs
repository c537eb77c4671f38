//! A folder of Parquet files that make up one table, as Spark, pandas, Polars and DuckDB write it.
//!
//! A subfolder named `column=value` is a Hive partition: it gives that value to all the rows below it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use boskage_data::{Array, Column, ColumnKind, Tick};
use boskage_runtime::{Error, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use crate::file::Warnings;
use crate::file::csv::{SECOND, is_bare_number, read_flag, read_iso_moment};
use crate::file::selection::Reading;

/// What Hive and its followers write for a partition whose value is missing.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct Member {
    pub(super) path: PathBuf,
    /// Its path within the folder.
    pub(super) name: String,
    /// The columns and values of the partitions that it lies in.
    pub(super) partitions: Vec<(String, Option<String>)>,
}

/// The Parquet files at any depth in `folder`, sorted by path as PyArrow and DuckDB sort them.
pub(super) fn members(folder: &Path, warnings: &Warnings) -> Result<Vec<Member>> {
    let (mut members, mut others) = (Vec::new(), Vec::new());
    let mut pending = vec![Member { path: folder.into(), name: String::new(), partitions: vec![] }];
    while let Some(parent) = pending.pop() {
        let failed = |cause| Error::io("read", &parent.path, cause);
        for entry in fs::read_dir(&parent.path).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (path, own_name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            refuse_table_formats(&own_name)?;
            let partition = own_name.split_once('=').filter(|_| path.is_dir());
            if partition.is_none() && is_bookkeeping(&own_name) {
                continue;
            }
            let (name, mut partitions) =
                (parent.name.clone() + &own_name, parent.partitions.clone());
            if let Some((column, value)) = partition {
                let value = (value != NULL_PARTITION).then(|| unescape(value));
                partitions.push((unescape(column), value));
            }
            if path.is_dir() {
                pending.push(Member { path, name: name + "/", partitions });
            } else if is_parquet(&path, &own_name)? {
                members.push(Member { path, name, partitions });
            } else {
                others.push(name);
            }
        }
    }
    ensure!(
        !members.is_empty(),
        Data,
        "it is a folder with no Parquet files in it; files of other formats are read one at a time"
    );
    if let Some(first) = others.iter().min() {
        warnings.say(format_args!("{first:?} is skipped, like any file in it that is not Parquet"));
    }
    members.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(members)
}

/// Such as `_SUCCESS`, `_metadata`, `_temporary` and `.part-0.parquet.crc`.
fn is_bookkeeping(name: &str) -> bool {
    name.starts_with(['_', '.']) || name.ends_with("_$folder$")
}

/// These keep the files of replaced and deleted rows, and only their logs tell which are current.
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

/// A file that is named as Parquet counts whatever it holds, so that a damaged one is an error.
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
/// A folder's name has no type, so they are numbers, true and false, or times if all of them spell
/// one. Otherwise they are text, as `007` is. A model's own kind for the column comes first.
pub(super) fn partition_column(values: &[Option<&str>], reading: &Reading) -> Column<'static> {
    let text = || Column::categories(values.iter().copied());
    let takes_any_number = match reading {
        Reading::Known(ColumnKind::Category(levels)) if !levels.has_numbers() => return text(),
        Reading::Known(ColumnKind::Number | ColumnKind::Category(_)) => true,
        _ => false,
    };
    // Older releases of DuckDB write NULL for a missing value.
    let typed = Vec::from_iter(values.iter().map(|value| value.filter(|&value| value != "NULL")));
    let is_number = |value: &str| takes_any_number || is_bare_number(value);
    if let Some(integers) =
        each(&typed, |value| value.parse::<i64>().ok().filter(|_| is_number(value)))
    {
        return Column::from_chunks(vec![integers.into_iter().collect()]);
    }
    if let Some(numbers) =
        each(&typed, |value| value.parse::<f64>().ok().filter(|_| is_number(value)))
    {
        return Column::from_chunks(vec![numbers.into_iter().collect()]);
    }
    if let Some(flags) = each(&typed, read_flag) {
        return Column::from_chunks(vec![flags.into_iter().collect()]);
    }
    let moments = each(&typed, read_iso_moment).filter(|_| !matches!(reading, Reading::Categories));
    let Some(moments) = moments else { return text() };
    let micros = moments.iter().map(|moment| moment.map_or(i64::MIN, |moment| moment.micros));
    let (chunks, tick) = (vec![Array::new(Vec::from_iter(micros)).into()], Tick::PerSecond(SECOND));
    match moments.iter().flatten().filter(|moment| moment.has_zone).count() {
        0 => Column::local_times(chunks, tick),
        zoned if zoned == moments.iter().flatten().count() => Column::instants(chunks, tick),
        _ => text(),
    }
}

/// Each value as `read` gives it, unless it fails on one.
fn each<T>(values: &[Option<&str>], read: impl Fn(&str) -> Option<T>) -> Option<Vec<Option<T>>> {
    values.iter().map(|value| value.map_or(Some(None), |text| read(text).map(Some))).collect()
}
