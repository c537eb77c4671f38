//! One column of a table, in whichever form it came.

use std::sync::Arc;

use boskage_runtime::{Result, bail, ensure_memory};

use crate::chunks::Chunks;
use crate::conventions::Gaps;
use crate::sparse::Csr;
use crate::{Array, Bins, Categories, Chunk, ColumnKind, DeviceMatrix, Element, Level, Tick};

/// Numbers, times or categories, one for each row.
///
/// ```
/// # use boskage_data::Column;
/// let age = Column::numbers([31.0, f64::NAN, 58.0]);
/// let city = Column::categories([Some("Oslo"), Some("Lima"), None]);
/// assert_eq!(age.len(), city.len());
/// ```
#[derive(Clone, Debug)]
pub struct Column<'a>(pub(crate) Cells<'a>);

#[derive(Clone, Debug)]
pub(crate) enum Cells<'a> {
    Numbers(Chunks<'a>),
    /// Since 1970 began, in UTC.
    Instants(Chunks<'a>),
    /// Since 1970 began on the same clock, whose zone is not known.
    LocalTimes(Chunks<'a>),
    Durations(Chunks<'a>),
    Categories(Arc<Categories>),
    /// A column of a sparse matrix.
    Sparse(Arc<Csr<'a>>, usize),
    /// A column of a matrix on a GPU.
    Device(Arc<dyn DeviceMatrix>, usize),
    /// A code for each row's bin.
    Binned(Array<'a>, Arc<Bins>),
}

impl<'a> Column<'a> {
    /// Numbers, borrowed or owned, and never copied. NaN is a missing value.
    pub fn numbers<T: Element>(values: impl AsRef<[T]> + Send + Sync + 'a) -> Self {
        Array::new(values).into()
    }

    /// Categories. `None` is a missing value.
    pub fn categories<L: Into<Level>>(values: impl IntoIterator<Item = Option<L>>) -> Self {
        values.into_iter().map(|value| value.map(L::into)).collect::<Categories>().into()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.0 {
            Cells::Numbers(chunks)
            | Cells::Instants(chunks)
            | Cells::LocalTimes(chunks)
            | Cells::Durations(chunks) => chunks.len(),
            Cells::Categories(categories) => categories.len(),
            Cells::Sparse(matrix, _) => matrix.rows(),
            Cells::Device(matrix, _) => matrix.layout().rows,
            Cells::Binned(codes, _) => codes.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[doc(hidden)]
impl<'a> Column<'a> {
    pub fn from_chunks(chunks: Vec<Chunk<'a>>) -> Self {
        Self(Cells::Numbers(Chunks::new(chunks, None)))
    }

    /// Times, as counts of `tick` since 1970 began in UTC. `i64::MIN` is a missing value.
    pub fn instants(chunks: Vec<Chunk<'a>>, tick: Tick) -> Self {
        Self(Cells::Instants(Chunks::new(chunks, Some(tick))))
    }

    /// The same for dates, and times without a zone.
    pub fn local_times(chunks: Vec<Chunk<'a>>, tick: Tick) -> Self {
        Self(Cells::LocalTimes(Chunks::new(chunks, Some(tick))))
    }

    /// Spans of time, as counts of `tick`. `i64::MIN` is a missing value.
    pub fn durations(chunks: Vec<Chunk<'a>>, tick: Tick) -> Self {
        Self(Cells::Durations(Chunks::new(chunks, Some(tick))))
    }

    pub fn as_categories(&self) -> Option<&Categories> {
        match &self.0 {
            Cells::Categories(categories) => Some(categories),
            _ => None,
        }
    }

    /// The column with each distinct value as a category.
    pub fn to_categories(&self) -> Result<Arc<Categories>> {
        if self.as_categories().is_none() {
            // A code for each row, in a list that doubles as it grows.
            let bytes = self.len().saturating_mul(2 * size_of::<u32>());
            ensure_memory(bytes, format_args!("the categories of {} rows", self.len()))?;
        }
        Ok(Arc::new(match &self.0 {
            Cells::Categories(categories) => return Ok(Arc::clone(categories)),
            Cells::Numbers(chunks) => chunks.levels().collect(),
            Cells::Sparse(matrix, column) => matrix.levels(*column, &Gaps::NONE).collect(),
            Cells::Instants(_) | Cells::LocalTimes(_) | Cells::Durations(_) => {
                bail!(Data, "times cannot be categories; turn them into text or numbers first")
            }
            Cells::Binned(..) => bail!(Data, "it has been binned, so its type cannot change"),
            Cells::Device(matrix, column) => {
                let rows: Vec<usize> = (0..self.len()).collect();
                Chunks::numbers(matrix.download(&rows, *column)?).levels().collect()
            }
        }))
    }

    /// Fills `out` with the plain numbers from row `start` on. Text and times are refused.
    pub fn read_numbers(&self, start: usize, out: &mut [f64]) -> Result<()> {
        match &self.0 {
            Cells::Numbers(chunks) => chunks.read(start, out),
            Cells::Categories(categories) => {
                for (row, cell) in (start..).zip(out) {
                    *cell = match categories.level(row).map(|level| (level, level.as_number())) {
                        None => f64::NAN,
                        Some((_, Some(number))) => number,
                        Some((level, None)) => bail!(Row(row), "{level} is not a number"),
                    };
                }
            }
            _ => bail!(Data, "it holds {} where plain numbers are needed", self.description()),
        }
        Ok(())
    }

    pub fn to_numbers(&self) -> Result<Vec<f64>> {
        let mut numbers = vec![0.0; self.len()];
        self.read_numbers(0, &mut numbers)?;
        Ok(numbers)
    }

    /// A copy of some rows.
    pub fn subset(&self, rows: &[usize]) -> Result<Column<'static>> {
        Ok(Column(match &self.0 {
            Cells::Numbers(chunks) => Cells::Numbers(chunks.subset(rows)),
            Cells::Instants(chunks) => Cells::Instants(chunks.subset(rows)),
            Cells::LocalTimes(chunks) => Cells::LocalTimes(chunks.subset(rows)),
            Cells::Durations(chunks) => Cells::Durations(chunks.subset(rows)),
            Cells::Categories(all) => {
                return Ok(Column::categories(rows.iter().map(|&row| all.level(row).cloned())));
            }
            Cells::Sparse(..) | Cells::Device(..) | Cells::Binned(..) => {
                bail!(Data, "rows can be left out only of a dense table; delete them from it")
            }
        }))
    }

    pub(crate) fn description(&self) -> &'static str {
        match self.0 {
            Cells::Numbers(_) | Cells::Sparse(..) | Cells::Device(..) => "numbers",
            Cells::Instants(_) | Cells::LocalTimes(_) => "dates or times",
            Cells::Durations(_) => "durations",
            Cells::Categories(_) => "categories",
            Cells::Binned(..) => "bins of another kind",
        }
    }

    /// So many missing values of this `kind`.
    pub(crate) fn blank(kind: &ColumnKind, rows: usize) -> Self {
        match kind {
            ColumnKind::Category(_) => Self::categories((0..rows).map(|_| None::<Level>)),
            _ => Self::of_kind(kind, vec![Array::new([f32::NAN]).every(0, 0, rows).into()]),
        }
    }

    /// Numbers, or for a `kind` of time so many seconds.
    pub fn of_kind(kind: &ColumnKind, chunks: Vec<Chunk<'a>>) -> Self {
        let chunks = Chunks::new(chunks, None);
        Self(match kind {
            ColumnKind::Instant => Cells::Instants(chunks),
            ColumnKind::LocalTime => Cells::LocalTimes(chunks),
            ColumnKind::Duration => Cells::Durations(chunks),
            _ => Cells::Numbers(chunks),
        })
    }

    pub fn is_all_missing(&self) -> bool {
        match &self.0 {
            Cells::Numbers(chunks)
            | Cells::Instants(chunks)
            | Cells::LocalTimes(chunks)
            | Cells::Durations(chunks) => (0..chunks.len()).all(|row| chunks.number(row).is_nan()),
            Cells::Categories(categories) => categories.find(|_| true, |_| true).is_none(),
            Cells::Sparse(..) | Cells::Device(..) | Cells::Binned(..) => self.is_empty(),
        }
    }
}

#[doc(hidden)]
impl<'a> From<Array<'a>> for Column<'a> {
    fn from(values: Array<'a>) -> Self {
        Self::from_chunks(vec![values.into()])
    }
}

#[doc(hidden)]
impl From<Categories> for Column<'_> {
    fn from(categories: Categories) -> Self {
        Arc::new(categories).into()
    }
}

#[doc(hidden)]
impl From<Arc<Categories>> for Column<'_> {
    fn from(categories: Arc<Categories>) -> Self {
        Self(Cells::Categories(categories))
    }
}

impl<'a, T: Element> From<&'a [T]> for Column<'a> {
    fn from(values: &'a [T]) -> Self {
        Self::numbers(values)
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Column<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        Self::numbers(values)
    }
}

impl<T: Element> From<Vec<T>> for Column<'_> {
    fn from(values: Vec<T>) -> Self {
        Self::numbers(values)
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Column<'_> {
    fn from(values: [T; N]) -> Self {
        Self::numbers(values)
    }
}
