//! The dataset file. `docs/large-data.md` is its specification.

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{
    Array, Bins, Column, ColumnKind, Conventions, CsvNotation, Dtype, FeatureLocation, OwnedColumn,
    Schema, StoredLevel, Table,
};
use boskage_runtime::{MappedFile, Result, ThreadPool, bail, chunk_ranges, ensure, error};
use serde::{Deserialize, Serialize};

use super::Binned;
use crate::binning::{BYTE_BINS, Bin, BinFinder, BinnedColumn, Binning, BinningConfig};
use crate::dataset::{Dataset, Parts, memory};

pub(super) const MAGIC: &[u8; 8] = b"\x89BSD\r\n\x1a\n";
/// The newest. A writer uses version 1 unless there is a [`CsvNotation`], which follows the header.
const VERSION: u32 = 2;

/// The order of fields and variants is part of the format.
#[derive(Serialize, Deserialize)]
struct Header {
    max_bin: usize,
    names: Option<Vec<String>>,
    kinds: Vec<StoredKind>,
    /// Those that can be split on, by rising feature.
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

fn dtype_of(column: &BinnedColumn) -> Dtype {
    if column.bins() <= BYTE_BINS { Dtype::U8 } else { Dtype::U16 }
}

/// Where each column's code is in a row, and then the row's length.
fn places(columns: &[BinnedColumn]) -> Vec<usize> {
    let ends = columns.iter().scan(0, |end, column| {
        *end += dtype_of(column).size();
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

pub(super) fn write(
    data: &Dataset<'_>,
    max_bin: usize,
    conventions: Conventions,
    thread_pool: &ThreadPool,
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    const BYTES_IN_TASK: usize = 1 << 20;
    let rows = data.table.rows();
    ensure!(
        (0..rows).any(|row| data.has_weight(row)),
        Data,
        "there are no rows, or none with any weight"
    );
    memory::ensure_for_file(data, max_bin, thread_pool)?;
    let config = BinningConfig { max_bin, base_schema: None, excluded_features: Vec::new() };
    let binning = data.binning(config, &ShardContext::single_process(rows), thread_pool)?;
    let features = binning.features_of(&data.table)?;
    ensure!(
        (0..features.count())
            .all(|feature| matches!(features.location(feature), FeatureLocation::Host)),
        Data,
        "only a dense table in host memory can be saved as bins"
    );

    let mut checksum = crc32fast::Hasher::new();
    let mut emit = |bytes: &[u8]| {
        checksum.update(bytes);
        sink(bytes)
    };
    let Conventions { missing_numbers, csv_notation, .. } = conventions;
    let version: u32 = if csv_notation.is_unset() { 1 } else { 2 };
    emit(&[&MAGIC[..], &version.to_le_bytes()].concat())?;
    let header = Header::of(data, max_bin, missing_numbers, &binning)?;
    emit(&postcard::to_allocvec(&header).expect("it holds plain data"))?;
    if version >= 2 {
        emit(&postcard::to_allocvec(&csv_notation).expect("it holds plain data"))?;
    }

    let (columns, places) = (&binning.columns, places(&binning.columns));
    let (row_bytes, finders) =
        (places[columns.len()], Vec::from_iter(columns.iter().map(BinFinder::new)));
    let reader = features.reader(columns.iter().map(|column| column.feature));
    let encode = |rows: std::ops::Range<usize>| {
        let (stride, mut bytes) = (reader.block_rows(), vec![0; rows.len() * row_bytes]);
        let (mut values, mut bins) = (vec![0.0; stride * columns.len()], vec![0 as Bin; stride]);
        for (rows, bytes) in chunk_ranges(rows, stride).zip(bytes.chunks_mut(stride * row_bytes)) {
            reader.read(rows.clone(), &mut values, stride);
            for ((finder, values), place) in
                finders.iter().zip(values.chunks(stride)).zip(places.windows(2))
            {
                finder.find(&values[..rows.len()], &mut bins);
                for (row, bin) in bytes.chunks_exact_mut(row_bytes).zip(&bins) {
                    // A code of one byte has one place for both, and the low one is written last.
                    let [low, high] = bin.to_le_bytes();
                    (row[place[1] - 1], row[place[0]]) = (high, low);
                }
            }
        }
        bytes
    };
    let task_rows = BYTES_IN_TASK.div_ceil(row_bytes.max(1));
    for wave in chunk_ranges(0..rows, task_rows * 2 * thread_pool.count()).filter(|_| row_bytes > 0)
    {
        thread_pool
            .map(chunk_ranges(wave, task_rows), encode)?
            .iter()
            .try_for_each(|bytes| emit(bytes))?;
    }
    sink(&checksum.finalize().to_le_bytes())
}

pub(super) fn read(file: MappedFile) -> Result<Dataset<'static>> {
    let parts = || {
        let (checked, checksum) = file.split_last_chunk()?;
        let (version, body) = checked.strip_prefix(MAGIC)?.split_first_chunk()?;
        Some((
            crc32fast::hash(checked).to_le_bytes() == *checksum,
            u32::from_le_bytes(*version),
            body,
        ))
    };
    let Some((is_whole, version, body)) = parts() else {
        bail!(Data, "this is not a Boskage dataset")
    };
    ensure!(is_whole, Data, "the dataset is damaged or cut short: its checksum does not match");
    ensure!(
        version <= VERSION,
        Data,
        "the dataset is in format {version}, and this release reads up to {VERSION}; upgrade Boskage"
    );
    let decode = || {
        let malformed = |cause| error!(Data, "{cause}");
        let (header, rest): (Header, _) = postcard::take_from_bytes(body).map_err(malformed)?;
        let (csv_notation, codes) = match version {
            2.. => postcard::take_from_bytes(rest).map_err(malformed)?,
            _ => (CsvNotation::default(), rest),
        };
        let end = file.len() - size_of::<u32>();
        header.into_dataset(csv_notation, &file, end - codes.len()..end)
    };
    decode().map_err(|error| error.within("the dataset is not valid"))
}

impl Header {
    fn of(
        data: &Dataset<'_>,
        max_bin: usize,
        missing_numbers: Vec<String>,
        binning: &Binning,
    ) -> Result<Self> {
        let kind = |kind: &ColumnKind| match kind {
            ColumnKind::Number => StoredKind::Number,
            ColumnKind::Instant => StoredKind::Instant,
            ColumnKind::LocalTime => StoredKind::LocalTime,
            ColumnKind::Duration => StoredKind::Duration,
            ColumnKind::Empty => StoredKind::Empty,
            ColumnKind::Category(levels) => {
                StoredKind::Category(levels.iter().cloned().map(StoredLevel).collect())
            }
        };
        let column = |column: &BinnedColumn| StoredColumn {
            feature: column.feature,
            edges: column.edges.clone(),
            has_missing_bin: column.bins() > column.value_bins(),
            density: column.density,
        };
        let labels = data.labels.iter().map(OwnedColumn::of).collect::<Result<_>>();
        Ok(Self {
            max_bin,
            names: binning.schema.names().map(<[String]>::to_vec),
            kinds: binning.schema.kinds().iter().map(kind).collect(),
            columns: binning.columns.iter().map(column).collect(),
            labels: labels.map_err(|error| error.within("label"))?,
            target_names: data.target_names.clone(),
            has_bounds: data.has_bounds,
            weights: data.weights().map(<[f64]>::to_vec),
            offsets: data.offsets().map(<[f64]>::to_vec),
            groups: data.query_ids.clone().map(|ids| OwnedColumn::of(&ids.into())).transpose()?,
            missing_numbers,
        })
    }

    fn into_dataset(
        self,
        csv_notation: CsvNotation,
        file: &MappedFile,
        codes: std::ops::Range<usize>,
    ) -> Result<Dataset<'static>> {
        let kinds = self.kinds.into_iter().map(|kind| match kind {
            StoredKind::Number => ColumnKind::Number,
            StoredKind::Instant => ColumnKind::Instant,
            StoredKind::LocalTime => ColumnKind::LocalTime,
            StoredKind::Duration => ColumnKind::Duration,
            StoredKind::Empty => ColumnKind::Empty,
            StoredKind::Category(levels) => {
                ColumnKind::Category(levels.into_iter().map(|level| level.0).collect())
            }
        });
        let conventions = Conventions {
            missing_numbers: self.missing_numbers,
            csv_notation,
            ..Conventions::default()
        };
        let schema = Schema::new(self.names, kinds.collect())?.with_conventions(conventions)?;
        ensure!(
            self.columns.is_sorted_by(|a, b| a.feature < b.feature),
            Data,
            "its columns are out of order"
        );
        let columns = self.columns.into_iter().map(
            |StoredColumn { feature, edges, has_missing_bin, density }| {
                let kind = schema.kinds().get(feature);
                kind.and_then(|kind| {
                    BinnedColumn::checked(feature, kind, edges, density, has_missing_bin)
                })
                .ok_or_else(|| error!(Data, "the bins of column {feature} are malformed"))
            },
        );
        let columns: Vec<BinnedColumn> = columns.collect::<Result<_>>()?;

        let labels = Vec::from_iter(self.labels.into_iter().map(OwnedColumn::into_column));
        let (rows, row_bytes) =
            (labels.first().map_or(0, Column::len), places(&columns)[columns.len()]);
        ensure!(
            rows.checked_mul(row_bytes) == Some(codes.len()),
            Data,
            "it lacks bins for its rows"
        );
        ensure!(!self.has_bounds || labels.len() == 2, Data, "its bounds are no pair");
        let table = table(&schema, &columns, &Array::new(file.clone()), codes.start, rows)?;
        let parts = Parts {
            labels,
            target_names: self.target_names,
            has_bounds: self.has_bounds,
            weights: self.weights,
            offsets: self.offsets,
            groups: self.groups.map(OwnedColumn::into_column),
        };
        let mut data = Dataset::from_parts(table, parts)?;
        let binning = Arc::new(Binning::of(schema, columns));
        data.binned = Some(Binned { max_bin: self.max_bin, binning, file: file.clone() });
        Ok(data)
    }
}

/// The codes of so many `rows` lie in `bytes` from `start` on.
fn table(
    schema: &Schema,
    columns: &[BinnedColumn],
    bytes: &Array<'static>,
    start: usize,
    rows: usize,
) -> Result<Table<'static>> {
    const { assert!(cfg!(target_endian = "little"), "codes are read as they lie in the file") };
    let places = places(columns);
    let column = |(feature, kind): (usize, &ColumnKind)| {
        let kind = kind.clone();
        let Ok(at) = columns.binary_search_by_key(&feature, |column| column.feature) else {
            let unkept = Bins { kind, edges: None, values: Vec::new() };
            return Column::binned(bytes.within(Dtype::U8, 0, 0, rows), unkept);
        };
        let column = &columns[at];
        // Zeros stay zeros, so that a column which is mostly zero can be stored as such.
        let value = |bin| if bin == column.zero_bin { 0.0 } else { column.threshold(bin) };
        let values = (0..column.value_bins()).map(|bin| value(bin as Bin)).collect();
        let codes = bytes.within(dtype_of(column), start + places[at], places[columns.len()], rows);
        Column::binned(codes, Bins { kind, edges: Some(column.edges.clone()), values })
    };
    let table = Table::from_columns(schema.kinds().iter().enumerate().map(column))?;
    match schema.names() {
        Some(names) => table.with_names(names),
        None => Ok(table),
    }
}
