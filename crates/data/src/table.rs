//! A table: columns of equal length, with or without names.

use std::sync::Arc;

use boskage_runtime::{Result, bail, ensure, ensure_memory};

use crate::column::ColumnData;
use crate::names::{Names, find_column};
use crate::sparse::Csr;
use crate::{Array, Column, ColumnKey, CompressedMatrix, Declared, DeviceMatrix, Element, Major};

const NO_COLUMNS: &str = "the table has no columns; at least one is needed";

/// The rows to learn from or to predict for. It borrows or owns its numbers, and never copies them.
///
/// ```
/// # use boskage_data::{Column, Table};
/// let plain = Table::from_rows([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2)?;
/// let named = Table::from_columns([
///     Column::numbers([31, 47, 58]),
///     Column::categories(["Oslo", "Lima", "Oslo"].map(Some)),
/// ])?
/// .with_names(["age", "city"])?;
/// assert_eq!((plain.rows(), plain.columns()), (named.rows(), named.columns()));
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table<'a> {
    columns: Columns<'a>,
    pub(crate) names: Option<Names>,
}

#[derive(Clone, Debug)]
enum Columns<'a> {
    /// At least one.
    Listed(Vec<Column<'a>>),
    /// All the columns of a sparse matrix. They are not listed, because there may be millions of
    /// them with few entries.
    Sparse(Arc<Csr<'a>>),
    /// All the columns of a matrix on a GPU. Listing many would take as long as predicting there.
    Device(Arc<dyn DeviceMatrix>),
}

impl<'a> Table<'a> {
    /// A table from numbers in row-major order, `columns` in each row. NaN is a missing value.
    pub fn from_rows<T: Element>(
        values: impl AsRef<[T]> + Send + Sync + 'a,
        columns: usize,
    ) -> Result<Self> {
        let values = Array::new(values);
        ensure!(
            columns > 0 && values.len().is_multiple_of(columns),
            Data,
            "{} values do not make whole rows of {columns} columns",
            values.len()
        );
        check_width(columns)?;
        let rows = values.len() / columns;
        Self::from_columns((0..columns).map(|column| values.strided(column, columns, rows).into()))
    }

    /// A table from columns of one length.
    pub fn from_columns(columns: impl IntoIterator<Item = Column<'a>>) -> Result<Self> {
        let columns: Vec<Column<'a>> = columns.into_iter().collect();
        let Some(rows) = columns.first().map(Column::len) else {
            bail!(Data, "{NO_COLUMNS}");
        };
        if let Some(mismatched) = columns.iter().position(|column| column.len() != rows) {
            bail!(
                Data,
                "column {mismatched} has {} rows, but column 0 has {rows}",
                columns[mismatched].len()
            );
        }
        Ok(Self { columns: Columns::Listed(columns), names: None })
    }

    /// A sparse table in which absent entries are zero. Row `r` has the entries from `offsets[r]`
    /// up to `offsets[r + 1]`, by increasing column.
    ///
    /// ```
    /// # use boskage_data::Table;
    /// // The rows are [0, 0.5, 0], [0, 0, 0] and [2, 0, 7].
    /// let table = Table::from_csr([0, 1, 1, 3], [1, 0, 2], [0.5, 2.0, 7.0], 3)?;
    /// assert_eq!((table.rows(), table.columns()), (3, 3));
    /// # Ok::<(), boskage_runtime::Error>(())
    /// ```
    pub fn from_csr<O: Element, I: Element, T: Element>(
        offsets: impl AsRef<[O]> + Send + Sync + 'a,
        column_indices: impl AsRef<[I]> + Send + Sync + 'a,
        values: impl AsRef<[T]> + Send + Sync + 'a,
        columns: usize,
    ) -> Result<Self> {
        Self::from_compressed(CompressedMatrix {
            major: Major::Rows,
            line_length: columns,
            offsets: Array::new(offsets),
            indices: Array::new(column_indices),
            values: Array::new(values),
        })
    }

    /// Names the columns. A model that was trained with names finds its columns by name.
    ///
    /// The names "0", "1", "2" and so on are the same as none.
    pub fn with_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let names = Names::new(names.into_iter().map(Into::into).collect())?;
        let (given, needed) = (names.list.len(), self.columns());
        ensure!(given == needed, Data, "there are {given} names for {needed} columns");
        let are_positions = names.numbers().is_some_and(|numbers| numbers.is_sorted());
        self.names = (!are_positions).then_some(names);
        Ok(self)
    }

    /// Treats the numbers in the given columns as categories.
    pub fn with_categorical(
        mut self,
        columns: impl IntoIterator<Item = impl Into<ColumnKey>>,
    ) -> Result<Self> {
        for key in columns.into_iter().map(Into::into) {
            let position = find_column(&key, self.names.as_ref(), self.columns())
                .map_err(|error| error.within("categorical"))?;
            let column = &mut self.listed()[position];
            let categories = column.to_categories().map_err(|error| error.in_column(key))?;
            *column = Column::from(categories).declared_as(Declared::ByName);
        }
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.columns {
            Columns::Listed(columns) => columns[0].len(),
            Columns::Sparse(matrix) => matrix.rows(),
            Columns::Device(matrix) => matrix.layout().rows,
        }
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        match &self.columns {
            Columns::Listed(columns) => columns.len(),
            Columns::Sparse(matrix) => matrix.columns(),
            Columns::Device(matrix) => matrix.layout().columns,
        }
    }

    /// The columns' names, if they have any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_ref().map(|names| &names.list[..])
    }
}

#[doc(hidden)]
impl<'a> Table<'a> {
    pub fn from_compressed(matrix: CompressedMatrix<'a>) -> Result<Self> {
        let matrix = Arc::new(matrix.into_csr()?);
        // Only an extreme width is checked, since the check would slow down one row of a wide
        // model.
        if matrix.columns() > 1 << 24 {
            check_width(matrix.columns())?;
        }
        ensure!(matrix.columns() > 0, Data, "{NO_COLUMNS}");
        Ok(Self { columns: Columns::Sparse(matrix), names: None })
    }

    pub fn from_device(matrix: Arc<dyn DeviceMatrix>) -> Result<Self> {
        ensure!(matrix.layout().columns > 0, Data, "{NO_COLUMNS}");
        Ok(Self { columns: Columns::Device(matrix), names: None })
    }

    /// A view of one column.
    pub fn column(&self, position: usize) -> Column<'a> {
        match &self.columns {
            Columns::Listed(columns) => columns[position].clone(),
            Columns::Sparse(matrix) => Column(ColumnData::Sparse(Arc::clone(matrix), position)),
            Columns::Device(matrix) => {
                assert!(position < self.columns());
                Column(ColumnData::Device(Arc::clone(matrix), position))
            }
        }
    }

    /// Whether the whole table is one sparse matrix.
    pub(crate) fn is_sparse(&self) -> bool {
        matches!(self.columns, Columns::Sparse(_))
    }

    /// Whether its sparse matrix stores a NaN. `None` if it has no such matrix, or one that has every
    /// entry.
    pub fn sparse_has_nan(&self) -> Option<bool> {
        let matrix = (0..self.columns()).find_map(|position| match self.column(position).0 {
            ColumnData::Sparse(matrix, _) => Some(matrix),
            _ => None,
        })?;
        let is_full = matrix.rows().checked_mul(matrix.columns()) == Some(matrix.stored());
        (!is_full).then(|| matrix.has_nan())
    }

    /// The memory of a table that is a sparse matrix, if that is contiguous.
    pub fn sparse_bytes(&self) -> Option<[&[u8]; 3]> {
        let Columns::Sparse(matrix) = &self.columns else { return None };
        matrix.as_bytes()
    }

    /// The columns, so that some may be replaced.
    fn listed(&mut self) -> &mut [Column<'a>] {
        if !matches!(self.columns, Columns::Listed(_)) {
            self.columns = Columns::Listed(
                (0..self.columns()).map(|position| self.column(position)).collect(),
            );
        }
        let Columns::Listed(columns) = &mut self.columns else { unreachable!("they were listed") };
        columns
    }

    /// A copy of some rows.
    pub fn subset(&self, rows: &[usize]) -> Result<Table<'static>> {
        let columns = (0..self.columns()).map(|position| self.column(position).subset(rows));
        let columns = Columns::Listed(columns.collect::<Result<_>>()?);
        Ok(Table { columns, names: self.names.clone() })
    }

    pub fn replace(&mut self, position: usize, column: Column<'a>) {
        assert_eq!(column.len(), self.rows());
        self.listed()[position] = column;
    }

    /// The columns with their positions, unless the table is a sparse matrix or is on a GPU. Those
    /// hold only numbers, and may be very wide.
    pub fn listed_columns(&self) -> impl Iterator<Item = (usize, &Column<'a>)> {
        let listed = if let Columns::Listed(columns) = &self.columns { &columns[..] } else { &[] };
        listed.iter().enumerate()
    }

    pub fn position(&self, key: &ColumnKey) -> Result<usize> {
        find_column(key, self.names.as_ref(), self.columns())
    }

    /// How messages and parameters refer to a column.
    pub fn key(&self, position: usize) -> ColumnKey {
        self.names().map_or(position.into(), |names| names[position].as_str().into())
    }

    /// The GPU that holds the table, if one does.
    pub fn device(&self) -> Option<usize> {
        let columns = match &self.columns {
            Columns::Listed(columns) => columns,
            Columns::Sparse(_) => return None,
            Columns::Device(matrix) => return Some(matrix.layout().device),
        };
        columns.iter().find_map(|column| match &column.0 {
            ColumnData::Device(matrix, _) => Some(matrix.layout().device),
            _ => None,
        })
    }

    /// How many cells are stored, as a measure of the work of reading it.
    pub fn stored_cells(&self) -> usize {
        let cells = |column: &Column<'_>| match &column.0 {
            ColumnData::Sparse(matrix, _) => matrix.stored().div_ceil(matrix.columns()),
            _ => column.len(),
        };
        match &self.columns {
            Columns::Listed(columns) => columns.iter().map(cells).sum(),
            Columns::Sparse(matrix) => matrix.stored(),
            Columns::Device(_) => self.rows().saturating_mul(self.columns()),
        }
    }
}

/// A table without rows, or a sparse one, can claim any number of columns, and each takes memory.
fn check_width(columns: usize) -> Result<()> {
    let bytes = columns.saturating_mul(size_of::<Column<'_>>());
    ensure_memory(bytes, format_args!("a table of {columns} columns"))
}
