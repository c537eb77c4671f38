//! A table seen through a schema: one number for each row and feature, read in blocks.

use std::ops::Range;
use std::sync::Arc;

use boskage_runtime::Result;

use crate::column::Chunks;
use crate::sparse::Csr;
use crate::{Array, Categories, DeviceLayout, DeviceMatrix, Dtype, Float};

#[derive(Clone, Debug)]
pub(crate) enum Feature<'a> {
    Plain(Chunks<'a>),
    Recoded(Arc<Categories>, Vec<f64>),
    Sparse(Arc<Csr<'a>>, usize),
    Device(Arc<dyn DeviceMatrix>, usize),
    Missing,
}

/// Where a feature's values are.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Host,
    /// In the table's sparse matrix, on the host.
    Sparse,
    /// In this column of a matrix on a GPU. A [`Reader`] cannot read it.
    Device(DeviceLayout, usize),
}

/// The result of [`Schema::align`](crate::Schema::align).
#[derive(Clone, Debug)]
pub struct Features<'a> {
    rows: usize,
    features: Vec<Feature<'a>>,
}

impl<'a> Features<'a> {
    pub(crate) fn new(rows: usize, features: Vec<Feature<'a>>) -> Self {
        Self { rows, features }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn count(&self) -> usize {
        self.features.len()
    }

    pub fn place(&self, feature: usize) -> Place {
        match &self.features[feature] {
            Feature::Sparse(..) => Place::Sparse,
            Feature::Device(matrix, column) => Place::Device(matrix.layout(), *column),
            _ => Place::Host,
        }
    }

    /// Whether `f32` holds the feature's values exactly.
    pub fn fits_f32(&self, feature: usize) -> bool {
        match &self.features[feature] {
            Feature::Plain(chunks) => chunks.fits_f32(),
            Feature::Recoded(_, numbers) => {
                numbers.iter().all(|&number| number.is_nan() || f64::from(number as f32) == number)
            }
            Feature::Sparse(matrix, _) => matrix.fits_f32(),
            Feature::Device(matrix, _) => matrix.layout().dtype.fits_f32(),
            Feature::Missing => true,
        }
    }

    /// The memory of a table whose features all lie side by side, row after row, and their type.
    pub fn as_rows(&self) -> Option<(&[u8], Dtype)> {
        let arrays = self.features.iter().map(|feature| match feature {
            Feature::Plain(chunks) => chunks.as_array(),
            _ => None,
        });
        let arrays: Vec<_> = arrays.collect::<Option<_>>()?;
        Some((Array::as_rows(&arrays)?, arrays[0].dtype()))
    }

    /// Reads the `chosen` features, which are distinct. A feature's index there is its *slot*.
    pub fn reader(&self, chosen: impl IntoIterator<Item = usize>) -> Reader<'_> {
        let mut reader = Reader { width: 0, dense: Vec::new(), sparse: None };
        for feature in chosen.into_iter().map(|feature| &self.features[feature]) {
            if let Feature::Sparse(matrix, column) = feature {
                let all_unread = || (&**matrix, vec![UNREAD; matrix.columns()]);
                reader.sparse.get_or_insert_with(all_unread).1[*column] = reader.width as u32;
            } else {
                reader.dense.push((reader.width, feature));
            }
            reader.width += 1;
        }
        reader
    }

    /// One feature's values in some rows. It must be on the host.
    #[inline]
    pub fn gather(&self, feature: usize, rows: &[usize], out: &mut [f64]) {
        self.features[feature].gather(rows, out);
    }

    /// All of one feature's values, wherever they are.
    pub fn column(&self, feature: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.rows];
        match &self.features[feature] {
            Feature::Device(matrix, column) => {
                matrix.download(&Vec::from_iter(0..self.rows), *column)?.read(0, &mut values);
            }
            _ => self.reader([feature]).read(0..self.rows, &mut values, self.rows.max(1)),
        }
        Ok(values)
    }

    /// A host copy of some rows of the `chosen` features, if any is on a GPU.
    pub fn download(&self, rows: &[usize], chosen: &[usize]) -> Result<Option<Features<'a>>> {
        if !chosen.iter().any(|&feature| matches!(self.features[feature], Feature::Device(..))) {
            return Ok(None);
        }
        let mut copies = Vec::new();
        for &feature in chosen {
            copies.push(match &self.features[feature] {
                Feature::Device(matrix, column) => {
                    Feature::Plain(Chunks::numbers(matrix.download(rows, *column)?))
                }
                on_host => Feature::Plain(Chunks::numbers(Array::new(Vec::from_iter(
                    rows.iter().map(|&row| on_host.number(row)),
                )))),
            });
        }
        Ok(Some(Features::new(rows.len(), copies)))
    }
}

const UNREAD: u32 = u32::MAX;

/// Reads some of the [`Features`].
#[derive(Debug)]
pub struct Reader<'a> {
    width: usize,
    dense: Vec<(usize, &'a Feature<'a>)>,
    /// The table's one sparse matrix, with the slot of each of its columns.
    sparse: Option<(&'a Csr<'a>, Vec<u32>)>,
}

impl Reader<'_> {
    /// How many slots there are.
    pub fn width(&self) -> usize {
        self.width
    }

    /// How many rows to read at once so that they stay in cache, whichever way the table lies.
    pub fn block_rows(&self) -> usize {
        ((1 << 15) / self.width.max(1)).clamp(32, 1024) / 16 * 16
    }

    /// Puts slot `s` of row `rows.start + i` at `out[s * stride + i]`.
    pub fn read<F: Float>(&self, rows: Range<usize>, out: &mut [F], stride: usize) {
        if let Some((matrix, slots)) = &self.sparse {
            for column in out.chunks_mut(stride).take(self.width) {
                column[..rows.len()].fill(F::default());
            }
            for (i, row) in rows.clone().enumerate() {
                for (column, value) in matrix.row(row).filter(|entry| slots[entry.0] != UNREAD) {
                    out[slots[column] as usize * stride + i] = F::from_f64(value);
                }
            }
        }
        for &(slot, feature) in &self.dense {
            let out = &mut out[slot * stride..][..rows.len()];
            match feature {
                Feature::Plain(chunks) => chunks.read(rows.start, out),
                _ => rows.clone().zip(out).for_each(|(row, cell)| {
                    *cell = F::from_f64(feature.number(row));
                }),
            }
        }
    }

    /// Calls `visit(i, slot, value)` for each cell of `rows[i]` that is not zero. For any one slot,
    /// `i` rises.
    #[inline]
    pub fn nonzeros(&self, rows: &[usize], mut visit: impl FnMut(usize, usize, f64)) {
        const BLOCK: usize = 128;
        for (first, block) in (0..).step_by(BLOCK).zip(rows.chunks(BLOCK)) {
            for &(slot, feature) in &self.dense {
                let values = &mut [0.0; BLOCK][..block.len()];
                feature.gather(block, values);
                for (i, &value) in (first..).zip(&*values).filter(|cell| *cell.1 != 0.0) {
                    visit(i, slot, value);
                }
            }
        }
        let Some((matrix, slots)) = &self.sparse else { return };
        for (i, &row) in rows.iter().enumerate() {
            for (column, value) in matrix.row(row) {
                if slots[column] != UNREAD && value != 0.0 {
                    visit(i, slots[column] as usize, value);
                }
            }
        }
    }
}

impl Feature<'_> {
    #[inline]
    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        match self {
            Self::Plain(chunks) => chunks.gather(rows, out),
            _ => rows.iter().zip(out).for_each(|(&row, value)| *value = self.number(row)),
        }
    }

    #[inline]
    fn number(&self, row: usize) -> f64 {
        match self {
            Self::Plain(chunks) => chunks.number(row),
            Self::Recoded(categories, numbers) => categories.recoded(numbers, row),
            Self::Missing => f64::NAN,
            Self::Sparse(matrix, column) => matrix.at(row, *column),
            Self::Device(..) => unreachable!("not a column on the host"),
        }
    }
}
