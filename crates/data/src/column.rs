//! One column of a table, in whichever form the user gave it.

use std::sync::Arc;

use boskage_runtime::{Result, bail, ensure_memory};
use serde::{Deserialize, Serialize};

use crate::chunks::Chunks;
use crate::missing_rule::MissingRule;
use crate::sparse::Csr;
use crate::{
    Array, Bins, Categories, Chunk, Clock, ColumnKind, DeviceMatrix, Element, Level, Tick,
};

/// Numbers, times or categories, one for each row.
///
/// ```
/// # use boskage_data::Column;
/// let age = Column::numbers([31.0, f64::NAN, 58.0]);
/// let city = Column::categories([Some("Oslo"), Some("Lima"), None]);
/// assert_eq!(age.len(), city.len());
/// ```
#[derive(Clone, Debug)]
pub struct Column<'a>(pub(crate) ColumnData<'a>);

#[derive(Clone, Debug)]
pub(crate) enum ColumnData<'a> {
    Numbers(Chunks<'a>),
    /// Since the start of 1970 in UTC.
    Instants(Chunks<'a>, Arc<Clock>),
    /// Since the start of 1970 on a clock whose zone is unknown.
    LocalTimes(Chunks<'a>),
    Durations(Chunks<'a>),
    Categories(Arc<Categories>, Declared),
    /// A column of a sparse matrix.
    Sparse(Arc<Csr<'a>>, usize),
    /// A column of a matrix on a GPU.
    Device(Arc<dyn DeviceMatrix>, usize),
    /// A code for each row's bin.
    Binned(Array<'a>, Arc<Bins>),
}

/// How a column came to hold categories, which decides what else training may take it for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Declared {
    /// They are plain strings, which may turn out to be numbers, times or free text.
    No,
    /// Their container's type says so. They are free text only if the parameter `text` names them.
    ByType,
    /// The user has listed the column as categorical.
    ByName,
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

    /// Strings, which training reads as what they spell: numbers, dates, times, or else categories. With
    /// the parameter `text` they may be free text. `None` is a missing value.
    ///
    /// ```
    /// # use boskage_data::Column;
    /// let leaves = Column::strings([Some("2024-03-01 09:30"), None]);
    /// assert_eq!(leaves.len(), 2);
    /// ```
    pub fn strings(values: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> Self {
        let texts = values.into_iter().map(|value| value.map(|text| Level::from(text.as_ref())));
        Self::categories(texts).declared_as(Declared::No)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.0 {
            ColumnData::Numbers(chunks)
            | ColumnData::Instants(chunks, _)
            | ColumnData::LocalTimes(chunks)
            | ColumnData::Durations(chunks) => chunks.len(),
            ColumnData::Categories(categories, _) => categories.len(),
            ColumnData::Sparse(matrix, _) => matrix.rows(),
            ColumnData::Device(matrix, _) => matrix.layout().rows,
            ColumnData::Binned(codes, _) => codes.len(),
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
        Self(ColumnData::Numbers(Chunks::new(chunks, None)))
    }

    /// Times, as counts of `tick` since 1970 began in UTC. `i64::MIN` is a missing value.
    pub fn instants(chunks: Vec<Chunk<'a>>, tick: Tick) -> Self {
        Self(ColumnData::Instants(Chunks::new(chunks, Some(tick)), Arc::default()))
    }

    /// Like [`instants`](Self::instants), for dates and for times without a zone.
    pub fn local_times(chunks: Vec<Chunk<'a>>, tick: Tick) -> Self {
        Self(ColumnData::LocalTimes(Chunks::new(chunks, Some(tick))))
    }

    /// Spans of time, as counts of `tick`. `i64::MIN` is a missing value.
    pub fn durations(chunks: Vec<Chunk<'a>>, tick: Tick) -> Self {
        Self(ColumnData::Durations(Chunks::new(chunks, Some(tick))))
    }

    /// Has no effect on a column that does not hold instants.
    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Self {
        match self.0 {
            ColumnData::Instants(chunks, _) => Self(ColumnData::Instants(chunks, Arc::new(clock))),
            _ => self,
        }
    }

    pub fn clock(&self) -> Option<&Clock> {
        let ColumnData::Instants(_, clock) = &self.0 else { return None };
        Some(clock)
    }

    /// Whether it holds the values of dates or times, with or without a zone.
    pub fn has_dates(&self) -> bool {
        matches!(self.0, ColumnData::Instants(..) | ColumnData::LocalTimes(_))
    }

    /// Has no effect on a column that does not hold categories.
    #[must_use]
    pub fn declared_as(self, declared: Declared) -> Self {
        match self.0 {
            ColumnData::Categories(all, _) => Self(ColumnData::Categories(all, declared)),
            _ => self,
        }
    }

    pub fn declared(&self) -> Option<Declared> {
        let ColumnData::Categories(_, declared) = self.0 else { return None };
        Some(declared)
    }

    /// Its categories, if they are plain strings.
    pub fn as_strings(&self) -> Option<&Arc<Categories>> {
        let ColumnData::Categories(strings, Declared::No) = &self.0 else { return None };
        Some(strings)
    }

    pub fn as_categories(&self) -> Option<&Categories> {
        match &self.0 {
            ColumnData::Categories(categories, _) => Some(categories),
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
            ColumnData::Categories(categories, _) => return Ok(Arc::clone(categories)),
            ColumnData::Numbers(chunks) => chunks.to_categories(),
            ColumnData::Sparse(matrix, column) => {
                matrix.levels(*column, &MissingRule::NONE).collect()
            }
            ColumnData::Instants(..) | ColumnData::LocalTimes(_) | ColumnData::Durations(_) => {
                bail!(Data, "times cannot be categories; turn them into text or numbers first")
            }
            ColumnData::Binned(..) => bail!(Data, "it has been binned, so its type cannot change"),
            ColumnData::Device(matrix, column) => {
                let rows: Vec<usize> = (0..self.len()).collect();
                Chunks::numbers(matrix.download(&rows, *column)?).to_categories()
            }
        }))
    }

    /// Fills `out` with the plain numbers from row `start` on. Text and times are refused.
    pub fn read_numbers(&self, start: usize, out: &mut [f64]) -> Result<()> {
        match &self.0 {
            ColumnData::Numbers(chunks) => chunks.read(start, out),
            ColumnData::Sparse(matrix, column) => {
                for (row, cell) in (start..).zip(out) {
                    *cell = matrix.at(row, *column).unwrap_or(0.0);
                }
            }
            ColumnData::Device(matrix, column) => {
                let rows = Vec::from_iter(start..start + out.len());
                Chunks::numbers(matrix.download(&rows, *column)?).read(0, out);
            }
            ColumnData::Categories(categories, _) => {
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
            ColumnData::Numbers(chunks) => ColumnData::Numbers(chunks.subset(rows)),
            ColumnData::Instants(chunks, clock) => {
                ColumnData::Instants(chunks.subset(rows), Arc::clone(clock))
            }
            ColumnData::LocalTimes(chunks) => ColumnData::LocalTimes(chunks.subset(rows)),
            ColumnData::Durations(chunks) => ColumnData::Durations(chunks.subset(rows)),
            ColumnData::Categories(all, declared) => {
                let levels = rows.iter().map(|&row| all.level(row).cloned());
                return Ok(Column::categories(levels).declared_as(*declared));
            }
            ColumnData::Sparse(..) | ColumnData::Device(..) | ColumnData::Binned(..) => {
                bail!(Data, "rows can be left out only of a dense table; delete them from it")
            }
        }))
    }

    pub fn description(&self) -> &'static str {
        match self.0 {
            ColumnData::Numbers(_) | ColumnData::Sparse(..) | ColumnData::Device(..) => "numbers",
            ColumnData::Instants(..) | ColumnData::LocalTimes(_) => "dates or times",
            ColumnData::Durations(_) => "durations",
            ColumnData::Categories(..) => "categories",
            ColumnData::Binned(..) => "bins of another kind",
        }
    }

    /// A column of this `kind` in which every value is missing.
    pub fn blank(kind: &ColumnKind, rows: usize) -> Self {
        match kind {
            ColumnKind::Category(_) => Self::categories((0..rows).map(|_| None::<Level>)),
            _ => Self::of_kind(kind, vec![Array::new([f32::NAN]).strided(0, 0, rows).into()]),
        }
    }

    /// Numbers or, if the `kind` is one of time, seconds.
    pub fn of_kind(kind: &ColumnKind, chunks: Vec<Chunk<'a>>) -> Self {
        let chunks = Chunks::new(chunks, None);
        Self(match kind {
            ColumnKind::Instant => ColumnData::Instants(chunks, Arc::default()),
            ColumnKind::LocalTime => ColumnData::LocalTimes(chunks),
            ColumnKind::Duration => ColumnData::Durations(chunks),
            _ => ColumnData::Numbers(chunks),
        })
    }

    pub fn is_all_missing(&self) -> bool {
        match &self.0 {
            ColumnData::Numbers(chunks)
            | ColumnData::Instants(chunks, _)
            | ColumnData::LocalTimes(chunks)
            | ColumnData::Durations(chunks) => {
                (0..chunks.len()).all(|row| chunks.number(row).is_nan())
            }
            ColumnData::Categories(categories, _) => categories.find(|_| true, |_| true).is_none(),
            ColumnData::Sparse(..) | ColumnData::Device(..) | ColumnData::Binned(..) => {
                self.is_empty()
            }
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
        Self(ColumnData::Categories(categories, Declared::ByType))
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
