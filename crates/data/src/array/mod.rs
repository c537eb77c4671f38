//! Strided views of numbers in memory that someone else owns, such as a NumPy array or an Arrow
//! buffer.

mod row_major;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::dtype::with_stored_type;
use crate::{Dtype, Element, Float, Level};

/// Keeps the memory behind a view alive.
pub type Owner<'a> = Arc<dyn Send + Sync + 'a>;

/// A one-dimensional view, whose element type is known only at run time.
#[derive(Clone)]
pub struct Array<'a> {
    first: *const u8,
    len: usize,
    /// In bytes.
    stride: isize,
    dtype: Dtype,
    owner: Owner<'a>,
}

// SAFETY: the view only reads, and its owner is `Send` and `Sync`.
unsafe impl Send for Array<'_> {}
// SAFETY: as above.
unsafe impl Sync for Array<'_> {}

impl<'a> Array<'a> {
    pub fn new<T: Element>(values: impl AsRef<[T]> + Send + Sync + 'a) -> Self {
        let owner = Arc::new(values);
        let slice = (*owner).as_ref();
        let (first, len) = (slice.as_ptr().cast(), slice.len());
        Self { first, len, stride: size_of::<T>() as isize, dtype: Dtype::of::<T>(), owner }
    }

    /// # Safety
    ///
    /// While `owner` lives, a `dtype` must be readable, and not be written, at each of the `len`
    /// addresses `first + i * stride`. They need not be aligned.
    pub unsafe fn from_raw(
        first: *const u8,
        len: usize,
        stride: isize,
        dtype: Dtype,
        owner: Owner<'a>,
    ) -> Self {
        Self { first, len, stride, dtype, owner }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// All the bytes of the `columns`, if together they form a contiguous row-major matrix.
    pub(crate) fn as_rows<'s>(columns: &[&'s Self]) -> Option<&'s [u8]> {
        let &&Self { first, len, dtype, .. } = columns.first()?;
        let stride = columns.len() * dtype.size();
        let is_in_place = |(position, column): (usize, &&Self)| {
            (column.first, column.len, column.stride, column.dtype)
                == (first.wrapping_add(position * dtype.size()), len, stride as isize, dtype)
        };
        // SAFETY: each of those bytes is part of an element of one of the columns.
        let all = || unsafe { std::slice::from_raw_parts(first, len * stride) };
        (len > 0 && columns.iter().enumerate().all(is_in_place)).then(all)
    }

    /// Reinterprets a contiguous array of bytes: `len` elements of a `dtype`, `stride` bytes apart,
    /// from the byte `start`.
    pub fn within(&self, dtype: Dtype, start: usize, stride: usize, len: usize) -> Self {
        assert!((self.dtype, self.stride) == (Dtype::U8, 1));
        assert!(len == 0 || start + (len - 1) * stride + dtype.size() <= self.len);
        Self { dtype, ..self.strided(start, stride, len) }
    }

    pub(crate) fn window(&self, elements: Range<usize>) -> Self {
        self.strided(elements.start, 1, elements.len())
    }

    /// A view of `len` elements, `step` apart, from the element `start`.
    pub fn strided(&self, start: usize, step: usize, len: usize) -> Self {
        assert!(len == 0 || start + (len - 1) * step < self.len);
        let first = self.first.wrapping_offset(start as isize * self.stride);
        let stride = self.stride * step as isize;
        Self { first, len, stride, dtype: self.dtype, owner: Arc::clone(&self.owner) }
    }

    /// # Safety
    ///
    /// `index` is in range and `T` is the stored type.
    #[inline(always)]
    unsafe fn stored<T>(&self, index: usize) -> T {
        // SAFETY: the constructors vouch for every element in range.
        unsafe { self.first.offset(index as isize * self.stride).cast::<T>().read_unaligned() }
    }

    /// Fills `out` with the elements from `start` on.
    #[allow(clippy::unnecessary_cast, reason = "one of the types is already f64")]
    pub fn read<F: Float>(&self, start: usize, out: &mut [F]) {
        assert!(start + out.len() <= self.len);
        with_stored_type!(self.dtype, Stored => for (index, cell) in (start..).zip(out) {
            // SAFETY: the range was checked, and the type follows from `dtype`.
            *cell = F::from_f64(unsafe { self.stored::<Stored>(index) } as f64);
        });
    }

    /// Fills `out` with the elements at `indices`.
    #[allow(clippy::unnecessary_cast, reason = "one of the types is already f64")]
    pub fn gather(&self, indices: &[usize], out: &mut [f64]) {
        with_stored_type!(self.dtype, Stored => for (&index, cell) in indices.iter().zip(out) {
            assert!(index < self.len);
            // SAFETY: the index was checked, and the type follows from `dtype`.
            *cell = unsafe { self.stored::<Stored>(index) } as f64;
        });
    }

    #[inline]
    #[allow(clippy::unnecessary_cast, reason = "one of the types is already f64")]
    pub fn number(&self, index: usize) -> f64 {
        assert!(index < self.len);
        // SAFETY: the index was checked, and the type follows from `dtype`.
        with_stored_type!(self.dtype, Stored => (unsafe { self.stored::<Stored>(index) }) as f64)
    }

    /// The exact value of an element, if the array holds integers.
    #[inline]
    pub fn integer(&self, index: usize) -> i128 {
        assert!(index < self.len);
        // SAFETY: the index was checked, and the type follows from `dtype`.
        with_stored_type!(self.dtype, Stored => (unsafe { self.stored::<Stored>(index) }) as i128)
    }

    /// The element as a category; `None` for NaN.
    pub fn level(&self, index: usize) -> Option<Level> {
        match self.dtype {
            Dtype::Bool => Some(Level::Bool(self.integer(index) != 0)),
            Dtype::F32 | Dtype::F64 => Level::from_number(self.number(index)),
            _ => Some(Level::Integer(self.integer(index))),
        }
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{:?}; {}]", self.dtype, self.len)
    }
}

/// A two-dimensional view: its first column, and the distance from each column to the next.
pub struct Matrix<'a> {
    first_column: Array<'a>,
    columns: usize,
    /// In bytes.
    column_stride: isize,
}

impl<'a> Matrix<'a> {
    /// # Safety
    ///
    /// What [`Array::from_raw`] asks of `first_column` must also hold for it moved by each multiple
    /// of `column_stride` bytes below `columns`.
    pub unsafe fn from_raw(first_column: Array<'a>, columns: usize, column_stride: isize) -> Self {
        Self { first_column, columns, column_stride }
    }

    pub fn columns(&self) -> impl Iterator<Item = Array<'a>> {
        (0..self.columns as isize).map(|column| Array {
            first: self.first_column.first.wrapping_offset(column * self.column_stride),
            ..self.first_column.clone()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_may_be_unaligned_and_run_backwards() {
        let bytes: Arc<Vec<u8>> =
            Arc::new([0].into_iter().chain([1i32, -2, 3].map(i32::to_ne_bytes).concat()).collect());
        // SAFETY: the three integers lie at offsets 9, 5 and 1 of `bytes`, which is the owner.
        let array =
            unsafe { Array::from_raw(bytes[1..].as_ptr().add(8), 3, -4, Dtype::I32, bytes) };
        let mut out = [0f32; 3];
        array.read(0, &mut out);
        assert_eq!(out, [3.0, -2.0, 1.0]);
    }

    #[test]
    fn only_columns_that_fill_their_rows_in_order_are_read_as_rows() {
        let cells = Array::new([1u8, 2, 3, 4, 5, 6]);
        let [a, b, c] = [0, 1, 2].map(|column| cells.strided(column, 3, 2));
        assert_eq!(Array::as_rows(&[&a, &b, &c]), Some(&[1, 2, 3, 4, 5, 6][..]));
        assert_eq!(Array::as_rows(&[&a, &c, &b]), None);
        assert_eq!(Array::as_rows(&[&a, &b]), None);
    }

    /// The cells fill their allocation exactly, so that a sanitizer sees any read past the end.
    fn check_every_way_of_reading<T: Element + From<u8>>() {
        const COLUMNS: usize = 3;
        for rows in [1, 15, 16, 17, 48] {
            let value = |row: usize, column: usize| (row * COLUMNS + column) as f64;
            let cells: Box<[T]> = (0..rows * COLUMNS).map(|cell| T::from(cell as u8)).collect();
            let cells = Array::new(cells);
            let columns = [0, 1, 2].map(|column| cells.strided(column, COLUMNS, rows));

            let mut transposed = vec![0.0; rows * COLUMNS];
            Array::read_across(&columns.each_ref(), 0..rows, &mut transposed, rows);
            for (position, column) in columns.iter().enumerate() {
                let expected = Vec::from_iter((0..rows).map(|row| value(row, position)));
                let (mut read, mut gathered) = (vec![0.0; rows], vec![0.0; rows]);
                column.read(0, &mut read);
                column.gather(&Vec::from_iter(0..rows), &mut gathered);
                let one_by_one = Vec::from_iter((0..rows).map(|row| column.number(row)));
                assert_eq!([&read, &gathered, &one_by_one], [&expected; 3]);
                assert_eq!(transposed[position * rows..][..rows], expected);
                assert_eq!(column.integer(rows - 1) as f64, expected[rows - 1]);
            }
        }
    }

    #[test]
    fn every_way_of_reading_a_row_major_matrix_gives_its_cells() {
        check_every_way_of_reading::<u8>();
        check_every_way_of_reading::<i16>();
        check_every_way_of_reading::<f32>();
        check_every_way_of_reading::<u64>();
    }

    #[test]
    fn any_choice_of_columns_is_transposed() {
        const COLUMNS: usize = 9;
        let (all_rows, rows) = (35, 3..35);
        let cells: Box<[f32]> = (0..all_rows * COLUMNS).map(|cell| cell as f32).collect();
        let cells = Array::new(cells);
        let columns =
            Vec::from_iter((0..COLUMNS).map(|first| cells.strided(first, COLUMNS, all_rows)));
        for choice in 0..1 << COLUMNS {
            let chosen = (0..COLUMNS).filter(|column| choice >> column & 1 == 1);
            let chosen = Vec::from_iter(chosen.map(|column| &columns[column]));
            let mut transposed = vec![0.0; chosen.len() * rows.len()];
            Array::read_across::<f64>(&chosen, rows.clone(), &mut transposed, rows.len());
            let expected =
                chosen.iter().flat_map(|column| rows.clone().map(|row| column.number(row)));
            assert_eq!(transposed, Vec::from_iter(expected));
        }
    }

    #[test]
    fn large_integers_are_distinct_levels() {
        let array = Array::new([u64::MAX, u64::MAX - 1]);
        assert_eq!(array.number(0), array.number(1));
        assert_ne!(array.level(0), array.level(1));
    }
}
