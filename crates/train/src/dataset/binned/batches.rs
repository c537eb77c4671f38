//! Builds a dataset from batches of rows, of which only one need be in memory.
//!
//! Their numbers go to a scratch file, and that is binned as any table is. So the bins cannot depend
//! on how the rows were cut up.

use std::fmt;

use boskage_data::{
    Array, CategoriesBuilder, Column, ColumnKind, Conventions, CsvNotation, Dtype, FeatureLocation,
    OwnedColumn, Schema, Table, UnknownCategory,
};
use boskage_runtime::{Result, ScratchFile, ThreadPool, bail, chunk_ranges, ensure, ensure_memory};

use super::file;
use crate::dataset::{Dataset, Parts};
use crate::params::{Params, Settings};

/// Joins batches of rows into a [`Dataset`] that holds only their bins, and those in a scratch file.
/// It trains as one that was given all the rows at once.
///
/// ```
/// # use boskage_data::Table;
/// # use boskage_train::{Batches, Dataset, Params};
/// let mut batches = Batches::new()?;
/// for day in 0..3 {
///     batches = batches.append(&Dataset::new(Table::from_rows([day, day + 1], 1)?, [0, 1])?)?;
/// }
/// assert_eq!(batches.finish(&Params::new())?.table().rows(), 6);
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
pub struct Batches {
    /// A number for every column, row after row: `f32`s for as long as those are exact, then `f64`s.
    numbers: ScratchFile,
    narrow_rows: usize,
    rows: usize,
    count: usize,
    /// `None` before the first batch.
    first: Option<(Schema, Shape)>,
    /// `Empty` until a column has had a value.
    kinds: Vec<ColumnKind>,
    categories: Vec<CategoriesBuilder>,
    labels: Vec<OwnedColumn>,
    weights: Vec<f64>,
    offsets: Vec<f64>,
    groups: OwnedColumn,
    conventions: Conventions,
}

/// What a batch has beside its table.
#[derive(Clone, PartialEq)]
struct Shape {
    label_columns: usize,
    target_names: Vec<String>,
    has_bounds: bool,
    has_weights: bool,
    offsets_per_row: Option<usize>,
    has_groups: bool,
}

impl Batches {
    /// None yet. Scratch files go in the system's folder for temporary files.
    pub fn new() -> Result<Self> {
        Ok(Self {
            numbers: ScratchFile::new()?,
            narrow_rows: 0,
            rows: 0,
            count: 0,
            first: None,
            kinds: Vec::new(),
            categories: Vec::new(),
            labels: Vec::new(),
            weights: Vec::new(),
            offsets: Vec::new(),
            groups: OwnedColumn::default(),
            conventions: Conventions::default(),
        })
    }

    /// For batches that are read from files: the numbers that stand for a missing value in those, and
    /// how they write numbers and dates.
    #[doc(hidden)]
    pub fn read_with(self, missing_numbers: Vec<String>, csv_notation: CsvNotation) -> Self {
        let conventions = Conventions { missing_numbers, csv_notation, ..Conventions::default() };
        Self { conventions, ..self }
    }

    /// Copies the rows of `batch`. Its columns are matched to the first batch's as for prediction.
    pub fn append(mut self, batch: &Dataset<'_>) -> Result<Self> {
        let number = self.count;
        self.count += 1;
        self.take(batch).map_err(|error| error.within(format_args!("batch {number}")))?;
        Ok(self)
    }

    fn take(&mut self, batch: &Dataset<'_>) -> Result<()> {
        let table = &batch.table;
        ensure!(
            batch.binned.is_none(),
            Data,
            "it holds only bins, and cannot be joined to other rows"
        );
        if table.rows() == 0 {
            return Ok(());
        }
        let shape = Shape::of(batch)?;
        let (blank, first_shape) = match &self.first {
            Some(first) => first,
            None => {
                self.kinds = vec![ColumnKind::Empty; table.columns()];
                self.categories.resize_with(table.columns(), Default::default);
                self.labels.resize_with(shape.label_columns, Default::default);
                let blank = Schema::new(table.names().map(<[String]>::to_vec), self.kinds.clone())?;
                self.first.insert((blank, shape.clone()))
            }
        };
        ensure!(
            shape == *first_shape,
            Data,
            "it differs from the first batch in its columns of labels or offsets, or in having \
             weights or groups"
        );
        let places = blank.find_columns(table)?;
        let (given, needed) = (table.columns(), places.len());
        ensure!(given == needed, Data, "it has {given} columns, but the first batch had {needed}");
        let ordered = Table::from_columns(places.into_iter().map(|at| table.column(at)))?;
        let schema = Schema::of(&ordered, |_| Ok(Default::default()))?;
        for (at, (known, kind)) in self.kinds.iter_mut().zip(schema.kinds()).enumerate() {
            match known {
                _ if known == kind || ordered.column(at).is_all_missing() => {}
                ColumnKind::Empty => *known = kind.clone(),
                _ => bail!(
                    Data,
                    "{} holds {}, but held {} before",
                    blank.key(at),
                    kind.description(),
                    known.description()
                ),
            }
        }
        // The lists of labels and the like double as they grow, and categories are kept in memory too.
        let categorical =
            self.kinds.iter().filter(|kind| matches!(kind, ColumnKind::Category(_))).count();
        let numbers = shape.label_columns
            + usize::from(shape.has_weights)
            + shape.offsets_per_row.unwrap_or(0)
            + usize::from(shape.has_groups);
        let rows = self.rows + table.rows();
        let bytes =
            (rows + table.rows()) * (numbers * size_of::<f64>() + categorical * size_of::<u32>());
        ensure_memory(bytes, format_args!("the labels and categories of {rows} rows"))?;
        self.take_cells(&ordered)?;

        for (all, column) in self.labels.iter_mut().zip(&batch.labels) {
            OwnedColumn::of(column)
                .and_then(|more| all.append(more))
                .map_err(|it| it.within("label"))?;
        }
        self.weights.extend(batch.weights().unwrap_or_default());
        self.offsets.extend(batch.offsets().unwrap_or_default());
        if let Some(ids) = &batch.query_ids {
            self.groups.append(OwnedColumn::of(&ids.clone().into())?)?;
        }
        Ok(())
    }

    fn take_cells(&mut self, table: &Table<'_>) -> Result<()> {
        let mut kinds = self.kinds.clone();
        for (at, kind) in
            kinds.iter_mut().enumerate().filter(|it| matches!(it.1, ColumnKind::Category(_)))
        {
            let (builder, given) =
                (&mut self.categories[at], table.column(at).to_categories().unwrap_or_default());
            builder.extend_coded([], (builder.rows()..self.rows).map(|_| None));
            let levels = given.levels().iter().cloned().map(Some);
            builder.extend_coded(levels, (0..given.len()).map(|row| given.position(row)));
            *kind = ColumnKind::Empty;
        }
        let features = Schema::new(None, kinds)?.align(table, UnknownCategory::Missing)?;
        ensure!(
            (0..features.count())
                .all(|feature| matches!(features.location(feature), FeatureLocation::Host)),
            Data,
            "batches must be dense, and in host memory; stack sparse ones instead, which takes no more \
             memory than their bins would"
        );
        let reader = features.reader(0..features.count());
        let (stride, width) = (reader.block_rows(), reader.width());
        let mut columns = vec![0.0; stride * width];
        for rows in chunk_ranges(0..table.rows(), stride) {
            reader.read::<f64>(rows.clone(), &mut columns, stride);
            let mut cells = Vec::with_capacity(rows.len() * width);
            (0..rows.len())
                .for_each(|row| cells.extend(columns[row..].iter().step_by(stride).copied()));
            let is_narrow = |&cell: &f64| f64::from(cell as f32) == cell || cell.is_nan();
            if self.narrow_rows == self.rows && cells.iter().all(is_narrow) {
                self.numbers.append(bytemuck::cast_slice(&Vec::from_iter(
                    cells.iter().map(|&it| it as f32),
                )))?;
                self.narrow_rows += rows.len();
            } else {
                self.numbers.append(bytemuck::cast_slice(&cells))?;
            }
            self.rows += rows.len();
        }
        Ok(())
    }

    /// Bins the rows by the `max_bin` and `n_jobs` of `params`.
    pub fn finish(self, params: &Params) -> Result<Dataset<'static>> {
        let thread_pool =
            ThreadPool::for_job(Settings::new(params)?.n_jobs, self.rows * self.kinds.len());
        self.finish_with(params, &thread_pool)
    }

    #[doc(hidden)]
    pub fn finish_with(
        self,
        params: &Params,
        thread_pool: &ThreadPool,
    ) -> Result<Dataset<'static>> {
        let (max_bin, mut bins) = (Settings::new(params)?.max_bin, ScratchFile::new()?);
        let conventions = self.conventions.clone();
        file::write(&self.into_raw()?, max_bin, conventions, thread_pool, |bytes| {
            bins.append(bytes)
        })?;
        file::read(bins.into_mapping()?)
    }

    fn into_raw(self) -> Result<Dataset<'static>> {
        let Some((blank, shape)) = self.first else { bail!(Data, "the batches have no rows") };
        let (bytes, width) = (Array::new(self.numbers.into_mapping()?), self.kinds.len());
        let parts = [
            (Dtype::F32, 0, self.narrow_rows),
            (Dtype::F64, self.narrow_rows * width * size_of::<f32>(), self.rows - self.narrow_rows),
        ];
        let column = |(at, (kind, mut categories)): (usize, (&ColumnKind, CategoriesBuilder))| {
            if let ColumnKind::Category(_) = kind {
                categories.extend_coded([], (categories.rows()..self.rows).map(|_| None));
                return categories.finish().into();
            }
            let chunk = |(dtype, start, rows): (Dtype, usize, usize)| {
                bytes.within(dtype, start + at * dtype.size(), width * dtype.size(), rows).into()
            };
            Column::of_kind(kind, parts.map(chunk).into())
        };
        let mut table =
            Table::from_columns(self.kinds.iter().zip(self.categories).enumerate().map(column))?;
        if let Some(names) = blank.names() {
            table = table.with_names(names)?;
        }
        let parts = Parts {
            labels: self.labels.into_iter().map(OwnedColumn::into_column).collect(),
            target_names: shape.target_names,
            has_bounds: shape.has_bounds,
            weights: shape.has_weights.then_some(self.weights),
            offsets: shape.offsets_per_row.is_some().then_some(self.offsets),
            groups: shape.has_groups.then(|| self.groups.into_column()),
        };
        Dataset::from_parts(table, parts)
    }
}

impl Shape {
    /// The `batch` has rows.
    fn of(batch: &Dataset<'_>) -> Result<Self> {
        let (rows, offsets) = (batch.table.rows(), batch.offsets().map(<[f64]>::len));
        // Once joined, one batch's surplus would pass for the offsets of the next.
        if let Some(count) = offsets.filter(|count| !count.is_multiple_of(rows)) {
            bail!(Data, "there are {count} offsets for {rows} rows; each row needs as many");
        }
        Ok(Self {
            label_columns: batch.labels.len(),
            target_names: batch.target_names.clone(),
            has_bounds: batch.has_bounds,
            has_weights: batch.weights.is_some(),
            offsets_per_row: offsets.map(|count| count / rows),
            has_groups: batch.queries.is_some(),
        })
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("rows", &self.rows).finish_non_exhaustive()
    }
}
