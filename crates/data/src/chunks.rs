//! A column of numbers or times that is stored in several chunks, as in Arrow.

use std::ops::Range;

use crate::{Array, Categories, CategoriesBuilder, Dtype, Element, Float, Level};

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

impl<T: Element + Default> FromIterator<Option<T>> for Chunk<'static> {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(cells: I) -> Self {
        let (mut values, mut bytes) = (Vec::new(), Vec::<u8>::new());
        for (row, cell) in cells.into_iter().enumerate() {
            bytes.resize(row / 8 + 1, 0);
            bytes[row / 8] |= u8::from(cell.is_some()) << (row % 8);
            values.push(cell.unwrap_or_default());
        }
        let validity = Some(Validity { bytes: Array::new(bytes), first_bit: 0 });
        Self { values: Array::new(values), validity }
    }
}

impl Chunk<'_> {
    #[inline]
    pub fn is_valid(&self, index: usize) -> bool {
        self.validity.as_ref().is_none_or(|validity| validity.is_set(index))
    }
}

/// Arrow's validity bitmap: one bit for each row, least significant first, which is 0 for a missing
/// value.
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

/// The unit of a column of times, which are stored as whole counts of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    Seconds(i64),
    PerSecond(i64),
}

impl Tick {
    /// Equal times give equal numbers, whatever their units. `i64::MIN` is NumPy's NaT, and gives
    /// NaN.
    pub fn to_seconds(self, count: i64) -> f64 {
        match self {
            _ if count == i64::MIN => f64::NAN,
            Self::Seconds(each) => count as f64 * each as f64,
            Self::PerSecond(per) => (count / per) as f64 + (count % per) as f64 / per as f64,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Chunks<'a> {
    /// Each chunk with the row after its last. No chunk is empty.
    chunks: Vec<(Chunk<'a>, usize)>,
    /// `None` for plain numbers, and for times that are seconds already.
    tick: Option<Tick>,
}

impl<'a> Chunks<'a> {
    pub(crate) fn new(chunks: Vec<Chunk<'a>>, tick: Option<Tick>) -> Self {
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

    /// Joins the `parts`. Times that have different units are converted to seconds.
    pub(crate) fn concat(parts: impl Iterator<Item = Self>) -> Self {
        let parts = Vec::from_iter(parts);
        let first_tick = parts.first().and_then(|part| part.tick);
        let tick = first_tick.filter(|_| parts.iter().all(|part| part.tick == first_tick));
        let mut chunks = Vec::new();
        for part in parts {
            if part.tick == tick {
                chunks.extend(part.chunks.into_iter().map(|(chunk, _)| chunk));
            } else {
                let seconds = Vec::from_iter((0..part.len()).map(|row| part.number(row)));
                chunks.push(Array::new(seconds).into());
            }
        }
        Self::new(chunks, tick)
    }

    /// A view of some consecutive rows.
    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        let overlap = |(Chunk { values, validity }, end): &(Chunk<'a>, usize)| {
            let first = end - values.len();
            let [start, end] = [rows.start, rows.end].map(|row| row.clamp(first, *end) - first);
            let validity =
                validity.clone().map(|bits| Validity { first_bit: bits.first_bit + start, ..bits });
            Chunk { values: values.window(start..end), validity }
        };
        Self::new(self.chunks.iter().map(overlap).collect(), self.tick)
    }

    /// A copy of some rows. Integers stay exact, and booleans stay booleans.
    pub(crate) fn subset(&self, rows: &[usize]) -> Chunks<'static> {
        let integers = rows.iter().map(|&row| {
            let (chunk, index) = self.locate(row);
            chunk.is_valid(index).then(|| chunk.values.integer(index))
        });
        let chunk = if self.all_are(|dtype| dtype == Dtype::Bool) {
            integers.map(|cell| cell.map(|bit| bit != 0)).collect()
        } else if self.all_are(|dtype| dtype == Dtype::U64) {
            integers.map(|cell| cell.map(|whole| whole as u64)).collect()
        } else if self.all_are(|dtype| !dtype.is_float() && dtype != Dtype::U64) {
            integers.map(|cell| cell.map(|whole| whole as i64)).collect()
        } else {
            let numbers = Vec::from_iter(rows.iter().map(|&row| self.number(row)));
            return Chunks::numbers(Array::new(numbers));
        };
        Chunks::new(vec![chunk], self.tick)
    }

    pub(crate) fn all_are(&self, predicate: impl Fn(Dtype) -> bool) -> bool {
        self.chunks.iter().all(|(chunk, _)| predicate(chunk.values.dtype()))
    }

    pub(crate) fn len(&self) -> usize {
        self.chunks.last().map_or(0, |&(_, end)| end)
    }

    pub(crate) fn fits_f32(&self) -> bool {
        self.tick.is_none() && self.all_are(Dtype::fits_f32)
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

    /// Its only array, if that needs no conversion and has no validity bitmap.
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

    pub(crate) fn to_categories(&self) -> Categories {
        let mut builder = CategoriesBuilder::default();
        self.chunks.iter().for_each(|(chunk, _)| builder.extend_from_chunk(chunk));
        builder.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;
    use crate::column::ColumnData;

    #[test]
    fn reading_crosses_chunks_and_honours_validity() {
        let validity = Some(Validity { bytes: Array::new([0b1000_0000u8, 0b10]), first_bit: 7 });
        let column = Column::from_chunks(vec![
            Array::new([1u8, 2]).into(),
            Array::new::<f32>([]).into(),
            Chunk { values: Array::new([3i64, 4, 5]), validity },
        ]);
        assert_eq!(format!("{:?}", column.to_numbers().unwrap()), "[1.0, 2.0, 3.0, NaN, 5.0]");
        let ColumnData::Numbers(chunks) = &column.0 else { unreachable!() };
        for (rows, expected) in [(1..4, "[2.0, 3.0, NaN]"), (3..5, "[NaN, 5.0]"), (2..2, "[]")] {
            let window = Column(ColumnData::Numbers(chunks.window(rows)));
            assert_eq!(format!("{:?}", window.to_numbers().unwrap()), expected);
        }
    }

    #[test]
    fn a_subset_keeps_each_value_as_it_was() {
        let columns: [Chunk<'_>; 4] = [
            [Some(true), Some(true), None, Some(false)].into_iter().collect(),
            [Some(u64::MAX), Some(0), None, Some(u64::MAX - 1)].into_iter().collect(),
            [Some(i64::MAX), Some(0), None, Some(-1)].into_iter().collect(),
            [Some(0.1f32), Some(0.0), None, Some(f32::NAN)].into_iter().collect(),
        ];
        for chunk in columns {
            let whole = Chunks::new(vec![chunk.clone(), chunk], None);
            let (levels, rows) = (Vec::from_iter(whole.levels()), [0, 2, 3, 4, 6, 7]);
            assert_eq!(levels[2], None);
            assert_eq!(
                Vec::from_iter(whole.subset(&rows).levels()),
                rows.map(|row| levels[row].clone())
            );
        }
    }

    #[test]
    fn a_time_does_not_depend_on_its_tick() {
        let in_millis = Tick::PerSecond(1000).to_seconds(1_700_000_000_123);
        assert_eq!(Tick::PerSecond(1_000_000_000).to_seconds(1_700_000_000_123_000_000), in_millis);
        assert_eq!(Tick::Seconds(86_400).to_seconds(-2), Tick::PerSecond(1).to_seconds(-172_800));
    }
}
