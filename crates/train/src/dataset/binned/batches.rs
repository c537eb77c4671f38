//! Builds a binned dataset from batches of rows, of which only one has to be in memory at a time.
//!
//! The batches' numbers are collected in a temporary file, which is then binned like any other table.
//! So the bins do not depend on how the rows were divided into batches.

use std::fmt;

use boskage_data::{
    CategoriesBuilder, Clock, Column, ColumnKind, Conventions, CsvNotation, Declared, Levels,
    OwnedColumn, Schema, Table, UnknownCategory,
};
use boskage_runtime::{Result, ScratchFile, ThreadPool, bail, ensure, ensure_memory};

use super::scratch_matrix::ScratchMatrix;
use super::{are_dense_on_host, file};
use crate::dataset::{Dataset, Metadata};
use crate::params::{Params, Settings};

/// Joins batches of rows into a binned [`Dataset`], which lives in a temporary file. That trains the
/// same model as a dataset that was given all the rows at once.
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
    batch_count: usize,
    /// `None` until a batch has had rows.
    first: Option<FirstBatch>,
    /// The kind of each column, which is `Empty` until the column has had a value.
    kinds: Vec<ColumnKind>,
    /// Every column, with placeholders in the categorical ones.
    numbers: ScratchMatrix,
    /// One builder for every column, which only the categorical ones use.
    categories: Vec<CategoriesBuilder>,
    /// For every column, how the batches declared its categories, and the clock of its instants.
    origins: Vec<(Option<Declared>, Clock)>,
    labels: Vec<OwnedColumn>,
    weights: Vec<f64>,
    offsets: Vec<f64>,
    groups: OwnedColumn,
    conventions: Conventions,
}

/// What every later batch must match.
struct FirstBatch {
    /// The columns' names and number. Their kinds are all `Empty`.
    schema: Schema,
    shape: MetadataShape,
}

/// Which parts a batch has besides its table.
#[derive(Clone, PartialEq)]
struct MetadataShape {
    label_columns: usize,
    target_names: Vec<String>,
    has_bounds: bool,
    has_weights: bool,
    offsets_per_row: Option<usize>,
    has_groups: bool,
}

impl Batches {
    /// Starts with no rows. Temporary files go in the system's folder for them.
    pub fn new() -> Result<Self> {
        Ok(Self {
            batch_count: 0,
            first: None,
            kinds: Vec::new(),
            numbers: ScratchMatrix::new()?,
            categories: Vec::new(),
            origins: Vec::new(),
            labels: Vec::new(),
            weights: Vec::new(),
            offsets: Vec::new(),
            groups: OwnedColumn::default(),
            conventions: Conventions::default(),
        })
    }

    /// Records how the batches were read from files: which numbers stood for a missing value, and the
    /// notation of numbers and dates.
    #[doc(hidden)]
    pub fn read_with(self, missing_numbers: Vec<String>, csv_notation: CsvNotation) -> Self {
        let conventions = Conventions { missing_numbers, csv_notation, ..Conventions::default() };
        Self { conventions, ..self }
    }

    /// Copies the rows of `batch`. Its columns are matched to those of the first batch in the same way
    /// as in prediction.
    pub fn append(mut self, batch: &Dataset<'_>) -> Result<Self> {
        let number = self.batch_count;
        self.batch_count += 1;
        self.append_rows(batch).map_err(|error| error.within(format_args!("batch {number}")))?;
        Ok(self)
    }

    fn append_rows(&mut self, batch: &Dataset<'_>) -> Result<()> {
        ensure!(
            batch.binned.is_none(),
            Data,
            "it is already binned, so it cannot be joined to other rows; pass its raw rows"
        );
        if batch.table.rows() == 0 {
            return Ok(());
        }
        let shape = MetadataShape::of(batch)?;
        let table = self.match_first_batch(&batch.table, &shape)?;
        self.ensure_memory_for(table.rows(), &shape)?;
        for ((_, column), (declared, clock)) in table.listed_columns().zip(&mut self.origins) {
            *declared = column.declared().max(*declared);
            column.clock().into_iter().for_each(|of_batch| clock.merge(of_batch));
        }
        self.append_categories(&table);
        self.append_numbers(&table)?;
        self.append_metadata(batch)
    }

    /// Checks a batch against the first one, and returns its columns in that one's order. A column that
    /// has its first values here gets its kind.
    fn match_first_batch<'a>(
        &mut self,
        table: &Table<'a>,
        shape: &MetadataShape,
    ) -> Result<Table<'a>> {
        let first = match &self.first {
            Some(first) => first,
            None => {
                self.kinds = vec![ColumnKind::Empty; table.columns()];
                self.categories.resize_with(table.columns(), Default::default);
                self.origins.resize_with(table.columns(), Default::default);
                self.labels.resize_with(shape.label_columns, Default::default);
                let schema =
                    Schema::new(table.names().map(<[String]>::to_vec), self.kinds.clone())?;
                self.first.insert(FirstBatch { schema, shape: shape.clone() })
            }
        };
        ensure!(
            *shape == first.shape,
            Data,
            "it differs from the first batch in its columns of labels or offsets, or in having \
             weights or groups"
        );
        let positions = first.schema.find_columns(table)?;
        let (given, needed) = (table.columns(), positions.len());
        ensure!(given == needed, Data, "it has {given} columns, but the first batch had {needed}");
        let table =
            Table::from_columns(positions.into_iter().map(|position| table.column(position)))?;

        let schema = Schema::of(&table, |_| Ok(Levels::default()))?;
        for (index, (known, kind)) in self.kinds.iter_mut().zip(schema.kinds()).enumerate() {
            if known == kind || table.column(index).is_all_missing() {
                continue;
            }
            ensure!(
                *known == ColumnKind::Empty,
                Data,
                "{} holds {}, but held {} before",
                first.schema.key(index),
                kind.description(),
                known.description()
            );
            *known = kind.clone();
        }
        Ok(table)
    }

    /// The categories and the metadata stay in memory, so check that there is room for `new_rows` more.
    fn ensure_memory_for(&self, new_rows: usize, shape: &MetadataShape) -> Result<()> {
        let categorical_columns = self.kinds.iter().filter(|kind| is_categorical(kind)).count();
        let row_bytes =
            shape.values_per_row() * size_of::<f64>() + categorical_columns * size_of::<u32>();
        let rows = self.numbers.rows() + new_rows;
        // The new rows count twice, as a margin for the vectors, which double as they grow.
        let bytes = (rows + new_rows) * row_bytes;
        ensure_memory(bytes, format_args!("the labels and categories of {rows} rows"))
    }

    /// Call it before [`append_numbers`](Self::append_numbers), which advances the count of rows.
    fn append_categories(&mut self, table: &Table<'_>) {
        for (index, builder) in self.categories.iter_mut().enumerate() {
            if is_categorical(&self.kinds[index]) {
                // A column of another kind is all missing, and is padded by a later call.
                let column = table.column(index).to_categories().unwrap_or_default();
                pad_with_missing(builder, self.numbers.rows());
                let dictionary = column.levels().iter().cloned().map(Some);
                builder.extend_coded(dictionary, (0..column.len()).map(|row| column.position(row)));
            }
        }
    }

    fn append_numbers(&mut self, table: &Table<'_>) -> Result<()> {
        // A column that the schema calls `Empty` reads as missing, which serves as the placeholder.
        let kinds = (self.kinds.iter())
            .map(|kind| if is_categorical(kind) { ColumnKind::Empty } else { kind.clone() });
        let features =
            Schema::new(None, kinds.collect())?.align(table, UnknownCategory::Missing)?;
        ensure!(
            are_dense_on_host(&features),
            Data,
            "batches must be dense, and in host memory; stack sparse ones instead, which takes no more \
             memory than their bins would"
        );
        self.numbers.append(&features)
    }

    fn append_metadata(&mut self, batch: &Dataset<'_>) -> Result<()> {
        for (joined, column) in self.labels.iter_mut().zip(&batch.labels) {
            OwnedColumn::of(column)
                .and_then(|labels| joined.append(labels))
                .map_err(|error| error.within("label"))?;
        }
        self.weights.extend(batch.weights().unwrap_or_default());
        self.offsets.extend(batch.offsets().unwrap_or_default());
        if let Some(ids) = &batch.query_ids {
            self.groups.append(OwnedColumn::of(&ids.clone().into())?)?;
        }
        Ok(())
    }

    /// Bins all the rows. Of the `params`, only `max_bin` and `n_jobs` matter.
    pub fn finish(self, params: &Params) -> Result<Dataset<'static>> {
        let cells = self.numbers.rows() * self.kinds.len();
        self.finish_with(params, &ThreadPool::for_job(Settings::new(params)?.n_jobs, cells))
    }

    /// [`finish`](Self::finish) on the caller's threads, which lets the caller interrupt it.
    #[doc(hidden)]
    pub fn finish_with(
        self,
        params: &Params,
        thread_pool: &ThreadPool,
    ) -> Result<Dataset<'static>> {
        let max_bin = Settings::new(params)?.max_bin;
        let conventions = self.conventions.clone();
        let mut output = ScratchFile::new()?;
        let append = |bytes: &[u8]| output.append(bytes);
        file::write(&self.into_raw_dataset()?, max_bin, conventions, thread_pool, append)?;
        file::read(output.into_mapping()?)
    }

    /// All the rows as one dataset of raw values, which are read from the temporary file.
    fn into_raw_dataset(self) -> Result<Dataset<'static>> {
        let Some(FirstBatch { schema, shape }) = self.first else {
            bail!(Data, "the batches have no rows")
        };
        let rows = self.numbers.rows();
        let mut columns: Vec<Column<'static>> = self.numbers.into_columns(&self.kinds)?;
        for (index, mut builder) in self.categories.into_iter().enumerate() {
            if is_categorical(&self.kinds[index]) {
                pad_with_missing(&mut builder, rows);
                columns[index] = builder.finish().into();
            }
        }
        let columns = columns.into_iter().zip(self.origins).map(|(column, (declared, clock))| {
            column.declared_as(declared.unwrap_or(Declared::ByType)).with_clock(clock)
        });
        let mut table = Table::from_columns(columns)?;
        if let Some(names) = schema.names() {
            table = table.with_names(names)?;
        }
        let metadata = Metadata {
            labels: self.labels.into_iter().map(OwnedColumn::into_column).collect(),
            target_names: shape.target_names,
            has_bounds: shape.has_bounds,
            weights: shape.has_weights.then_some(self.weights),
            offsets: shape.offsets_per_row.is_some().then_some(self.offsets),
            groups: shape.has_groups.then(|| self.groups.into_column()),
        };
        Dataset::from_parts(table, metadata)
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("rows", &self.numbers.rows()).finish_non_exhaustive()
    }
}

impl MetadataShape {
    /// `batch` must have at least one row.
    fn of(batch: &Dataset<'_>) -> Result<Self> {
        let (rows, offsets) = (batch.table.rows(), batch.offsets().map(<[f64]>::len));
        // After joining, one batch's extra offsets would be taken for those of the next.
        if let Some(count) = offsets.filter(|count| !count.is_multiple_of(rows)) {
            bail!(
                Data,
                "there are {count} offsets for {rows} rows; give the same number for each row"
            );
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

    fn values_per_row(&self) -> usize {
        self.label_columns
            + usize::from(self.has_weights)
            + self.offsets_per_row.unwrap_or(0)
            + usize::from(self.has_groups)
    }
}

fn is_categorical(kind: &ColumnKind) -> bool {
    matches!(kind, ColumnKind::Category(_))
}

/// Adds missing values until the column has this many `rows`.
fn pad_with_missing(builder: &mut CategoriesBuilder, rows: usize) {
    builder.extend_coded([], (builder.rows()..rows).map(|_| None));
}
