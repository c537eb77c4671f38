//! One column of a table, in whichever form it came.

use std::ops::Range;
use std::sync::Arc;

use boskage_runtime::{Result, bail};

use crate::conventions::Gaps;
use crate::sparse::Csr;
use crate::{Array, Bins, Categories, DeviceMatrix, Element, Float, Kind, Level};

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
        Ok(Arc::new(match &self.0 {
            Cells::Categories(categories) => return Ok(Arc::clone(categories)),
            Cells::Numbers(chunks) => chunks.levels().collect(),
            Cells::Sparse(matrix, column) => matrix.levels(*column, Gaps::None).collect(),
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
                        Some((level, None)) => bail!(Data, "row {row}: {level} is not a number"),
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
    pub(crate) fn blank(kind: &Kind, rows: usize) -> Self {
        match kind {
            Kind::Category(_) => Self::categories((0..rows).map(|_| None::<Level>)),
            _ => Self::of_kind(kind, vec![Array::new([f32::NAN]).every(0, 0, rows).into()]),
        }
    }

    /// Numbers, or for a `kind` of time so many seconds.
    pub fn of_kind(kind: &Kind, chunks: Vec<Chunk<'a>>) -> Self {
        let chunks = Chunks::new(chunks, None);
        Self(match kind {
            Kind::Instant => Cells::Instants(chunks),
            Kind::LocalTime => Cells::LocalTimes(chunks),
            Kind::Duration => Cells::Durations(chunks),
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

/// Consecutive rows of a column.
#[derive(Clone, Debug)]
pub struct Chunk<'a> {
    pub values: Array<'a>,
    pub validity: Option<Validity<'a>>,
}

impl<'a> From<Array<'a>> for Chunk<'a> {
    fn from(values: Array<'a>) -> Self {
        Self { values, validity: None }
    }
}

impl Chunk<'_> {
    #[inline]
    pub fn is_valid(&self, index: usize) -> bool {
        self.validity.as_ref().is_none_or(|validity| validity.is_set(index))
    }
}

/// One bit for each row, least significant first, that is clear where the value is missing.
#[derive(Clone, Debug)]
pub struct Validity<'a> {
    pub bytes: Array<'a>,
    pub first_bit: usize,
}

impl Validity<'_> {
    #[inline]
    fn is_set(&self, index: usize) -> bool {
        let bit = self.first_bit + index;
        self.bytes.integer(bit / 8) >> (bit % 8) & 1 == 1
    }
}

/// The span of time that one count stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    Seconds(i64),
    PerSecond(i64),
}

impl Tick {
    /// Equal times give equal numbers, whatever their ticks.
    fn to_seconds(self, count: i64) -> f64 {
        match self {
            _ if count == i64::MIN => f64::NAN,
            Self::Seconds(each) => count as f64 * each as f64,
            Self::PerSecond(per) => (count / per) as f64 + (count % per) as f64 / per as f64,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Chunks<'a> {
    /// Each with the row after its last. None is empty.
    chunks: Vec<(Chunk<'a>, usize)>,
    tick: Option<Tick>,
}

impl<'a> Chunks<'a> {
    fn new(chunks: Vec<Chunk<'a>>, tick: Option<Tick>) -> Self {
        let filled = chunks.into_iter().filter(|chunk| !chunk.values.is_empty());
        let with_ends = filled.scan(0, |end, chunk| {
            *end += chunk.values.len();
            Some((chunk, *end))
        });
        Self { chunks: with_ends.collect(), tick }
    }

    pub(crate) fn numbers(values: Array<'a>) -> Self {
        Self::new(vec![values.into()], None)
    }

    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        let overlap = |(Chunk { values, validity }, end): &(Chunk<'a>, usize)| {
            let first = end - values.len();
            let [start, end] = [rows.start, rows.end].map(|row| row.clamp(first, *end) - first);
            let validity =
                validity.clone().map(|it| Validity { first_bit: it.first_bit + start, ..it });
            Chunk { values: values.window(start..end), validity }
        };
        Self::new(self.chunks.iter().map(overlap).collect(), self.tick)
    }

    fn len(&self) -> usize {
        self.chunks.last().map_or(0, |&(_, end)| end)
    }

    pub(crate) fn fits_f32(&self) -> bool {
        self.tick.is_none() && self.chunks.iter().all(|(chunk, _)| chunk.values.dtype().fits_f32())
    }

    /// The chunk that holds `row`, and the row's index there.
    #[inline]
    fn locate(&self, row: usize) -> (&Chunk<'a>, usize) {
        let (chunk, end) = &self.chunks[self.chunks.partition_point(|&(_, end)| end <= row)];
        (chunk, row + chunk.values.len() - end)
    }

    #[inline]
    pub(crate) fn number(&self, row: usize) -> f64 {
        let (chunk, index) = self.locate(row);
        self.number_in(chunk, index)
    }

    #[inline]
    fn number_in(&self, chunk: &Chunk<'_>, index: usize) -> f64 {
        match self.tick {
            _ if !chunk.is_valid(index) => f64::NAN,
            Some(tick) => tick.to_seconds(chunk.values.integer(index) as i64),
            None => chunk.values.number(index),
        }
    }

    pub(crate) fn read<F: Float>(&self, mut start: usize, mut out: &mut [F]) {
        while !out.is_empty() {
            let (chunk, first) = self.locate(start);
            let (here, later) = out.split_at_mut(out.len().min(chunk.values.len() - first));
            if self.tick.is_none() && chunk.validity.is_none() {
                chunk.values.read(first, here);
            } else {
                for (index, cell) in (first..).zip(&mut *here) {
                    *cell = F::from_f64(self.number_in(chunk, index));
                }
            }
            (start, out) = (start + here.len(), later);
        }
    }

    /// Its one array, if that holds its numbers as they are.
    #[inline]
    pub(crate) fn as_array(&self) -> Option<&Array<'a>> {
        match &self.chunks[..] {
            [(Chunk { values, validity: None }, _)] if self.tick.is_none() => Some(values),
            _ => None,
        }
    }

    pub(crate) fn gather(&self, rows: &[usize], out: &mut [f64]) {
        match self.as_array() {
            Some(values) => values.gather(rows, out),
            None => rows.iter().zip(out).for_each(|(&row, cell)| *cell = self.number(row)),
        }
    }

    pub(crate) fn levels(&self) -> impl Iterator<Item = Option<Level>> {
        self.chunks.iter().flat_map(|(chunk, _)| {
            let level = |index| chunk.values.level(index).filter(|_| chunk.is_valid(index));
            (0..chunk.values.len()).map(level)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_crosses_chunks_and_honours_validity() {
        let validity = Some(Validity { bytes: Array::new([0b1000_0000u8, 0b10]), first_bit: 7 });
        let column = Column::from_chunks(vec![
            Array::new([1u8, 2]).into(),
            Array::new::<f32>([]).into(),
            Chunk { values: Array::new([3i64, 4, 5]), validity },
        ]);
        assert_eq!(format!("{:?}", column.to_numbers().unwrap()), "[1.0, 2.0, 3.0, NaN, 5.0]");
        let Cells::Numbers(chunks) = &column.0 else { unreachable!() };
        for (rows, expected) in [(1..4, "[2.0, 3.0, NaN]"), (3..5, "[NaN, 5.0]"), (2..2, "[]")] {
            let window = Column(Cells::Numbers(chunks.window(rows)));
            assert_eq!(format!("{:?}", window.to_numbers().unwrap()), expected);
        }
    }

    #[test]
    fn a_time_does_not_depend_on_its_tick() {
        let in_millis = Tick::PerSecond(1000).to_seconds(1_700_000_000_123);
        assert_eq!(Tick::PerSecond(1_000_000_000).to_seconds(1_700_000_000_123_000_000), in_millis);
        assert_eq!(Tick::Seconds(86_400).to_seconds(-2), Tick::PerSecond(1).to_seconds(-172_800));
    }
}
