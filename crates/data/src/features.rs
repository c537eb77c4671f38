//! A table seen through a schema: one number for each row and feature.

use std::ops::Range;
use std::sync::Arc;

use boskage_runtime::Result;

use crate::chunks::Chunks;
use crate::conventions::Gaps;
use crate::sparse::Csr;
use crate::{Array, Bins, Categories, DeviceLayout, DeviceMatrix, Dtype, FeatureReader};

#[derive(Clone, Debug)]
pub(crate) enum Feature<'a> {
    Plain(Chunks<'a>),
    Recoded(Arc<Categories>, Vec<f64>),
    /// Some of its numbers are missing.
    Masked(Chunks<'a>, Gaps),
    Sparse(Arc<Csr<'a>>, usize, Gaps),
    Device(Arc<dyn DeviceMatrix>, usize),
    /// Codes, and the value for each.
    Binned(Array<'a>, Vec<f64>, Arc<Bins>),
    Missing,
}

/// Where a feature's values are.
#[derive(Clone, Copy, Debug)]
pub enum FeatureLocation {
    Host,
    /// In the table's sparse matrix, on the host, and zero where that has no entry.
    Sparse,
    /// In this column of a matrix on a GPU. A [`FeatureReader`] cannot read it.
    Device(DeviceLayout, usize),
}

/// The result of [`Schema::align`](crate::Schema::align).
#[derive(Clone, Debug)]
pub struct Features<'a> {
    rows: usize,
    count: usize,
    features: Vec<Feature<'a>>,
    /// Which features those are, in rising order, if they are not all. The others are missing.
    only: Option<Vec<usize>>,
    /// Whether any is. Training asks for every column, so it is found once.
    are_binned: bool,
}

impl<'a> Features<'a> {
    pub(crate) fn new(rows: usize, features: Vec<Feature<'a>>) -> Self {
        Self::of(rows, features.len(), None, features)
    }

    /// Of `count` features, `only` these are given.
    pub(crate) fn some_of(
        rows: usize,
        count: usize,
        only: Vec<usize>,
        features: Vec<Feature<'a>>,
    ) -> Self {
        Self::of(rows, count, Some(only), features)
    }

    fn of(rows: usize, count: usize, only: Option<Vec<usize>>, features: Vec<Feature<'a>>) -> Self {
        let are_binned = features.iter().any(|feature| matches!(feature, Feature::Binned(..)));
        Self { rows, count, features, only, are_binned }
    }

    #[inline]
    fn get(&self, feature: usize) -> &Feature<'a> {
        match self.only.as_ref().map(|only| only.binary_search(&feature)) {
            None => &self.features[feature],
            Some(Ok(at)) => &self.features[at],
            Some(Err(_)) => &Feature::Missing,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Some of the rows of a table on the host. Only categories are copied.
    pub fn window(&self, rows: Range<usize>) -> Self {
        let mut sparse = None;
        let window = |feature: &Feature<'a>| match feature {
            Feature::Plain(chunks) => Feature::Plain(chunks.window(rows.clone())),
            Feature::Masked(chunks, gaps) => {
                Feature::Masked(chunks.window(rows.clone()), gaps.clone())
            }
            Feature::Recoded(categories, numbers) => {
                Feature::Recoded(Arc::new(categories.window(rows.clone())), numbers.clone())
            }
            Feature::Sparse(matrix, column, gaps) => {
                let matrix = sparse.get_or_insert_with(|| Arc::new(matrix.window(rows.clone())));
                Feature::Sparse(Arc::clone(matrix), *column, gaps.clone())
            }
            Feature::Binned(codes, values, bins) => {
                Feature::Binned(codes.window(rows.clone()), values.clone(), Arc::clone(bins))
            }
            Feature::Missing => Feature::Missing,
            Feature::Device(..) => unreachable!("not a column on the host"),
        };
        let features = self.features.iter().map(window).collect();
        Self::of(rows.len(), self.count, self.only.clone(), features)
    }

    pub fn location(&self, feature: usize) -> FeatureLocation {
        match self.get(feature) {
            Feature::Sparse(_, _, gaps) if gaps.is_none() => FeatureLocation::Sparse,
            Feature::Device(matrix, column) => FeatureLocation::Device(matrix.layout(), *column),
            _ => FeatureLocation::Host,
        }
    }

    /// For a feature whose values only stand for their bins.
    pub fn bins(&self, feature: usize) -> Option<&Bins> {
        match self.get(feature) {
            Feature::Binned(.., bins) => Some(bins),
            _ => None,
        }
    }

    pub fn are_binned(&self) -> bool {
        self.are_binned
    }

    /// Whether a [`FeatureReader`] gives the feature's values as entries of a sparse matrix.
    pub fn has_entries(&self, feature: usize) -> bool {
        matches!(self.get(feature), Feature::Sparse(..))
    }

    /// Whether `f32` holds the feature's values exactly.
    pub fn fits_f32(&self, feature: usize) -> bool {
        match self.get(feature) {
            Feature::Plain(chunks) | Feature::Masked(chunks, _) => chunks.fits_f32(),
            Feature::Recoded(_, numbers) | Feature::Binned(_, numbers, _) => {
                numbers.iter().all(|&number| number.is_nan() || f64::from(number as f32) == number)
            }
            Feature::Sparse(matrix, ..) => matrix.fits_f32(),
            Feature::Device(matrix, _) => matrix.layout().dtype.fits_f32(),
            Feature::Missing => true,
        }
    }

    /// The memory of a table whose features all lie side by side, row after row, and their type.
    pub fn as_rows(&self) -> Option<(&[u8], Dtype)> {
        let arrays: Vec<_> = self.features.iter().map(Feature::as_array).collect::<Option<_>>()?;
        let dtype = arrays.first()?.dtype();
        Some((Array::as_rows(&arrays)?, dtype))
    }

    /// Reads the `chosen` features, which are distinct. A feature's index there is its *slot*.
    pub fn reader(&self, chosen: impl IntoIterator<Item = usize>) -> FeatureReader<'_> {
        FeatureReader::new(chosen.into_iter().map(|feature| self.get(feature)))
    }

    /// One feature's values in some rows. It must be on the host.
    #[inline]
    pub fn gather(&self, feature: usize, rows: &[usize], out: &mut [f64]) {
        self.get(feature).gather(rows, out);
    }

    /// All of one feature's values, wherever they are.
    pub fn column(&self, feature: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.rows];
        match self.get(feature) {
            Feature::Device(matrix, column) => {
                matrix.download(&Vec::from_iter(0..self.rows), *column)?.read(0, &mut values);
            }
            _ => self.reader([feature]).read(0..self.rows, &mut values, self.rows.max(1)),
        }
        Ok(values)
    }

    /// A host copy of some rows of the `chosen` features, if any is on a GPU.
    pub fn download(&self, rows: &[usize], chosen: &[usize]) -> Result<Option<Features<'a>>> {
        if !chosen.iter().any(|&feature| matches!(self.get(feature), Feature::Device(..))) {
            return Ok(None);
        }
        let mut copies = Vec::new();
        for &feature in chosen {
            copies.push(match self.get(feature) {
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

impl<'a> Feature<'a> {
    pub(crate) fn as_array(&self) -> Option<&Array<'a>> {
        match self {
            Self::Plain(chunks) => chunks.as_array(),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn gather(&self, rows: &[usize], out: &mut [f64]) {
        match self {
            Self::Plain(chunks) => chunks.gather(rows, out),
            Self::Masked(chunks, gaps) => {
                chunks.gather(rows, out);
                out[..rows.len()].iter_mut().for_each(|value| *value = gaps.read(*value));
            }
            _ => rows.iter().zip(out).for_each(|(&row, value)| *value = self.number(row)),
        }
    }

    #[inline]
    pub(crate) fn number(&self, row: usize) -> f64 {
        match self {
            Self::Plain(chunks) => chunks.number(row),
            Self::Recoded(categories, numbers) => categories.recoded(numbers, row),
            Self::Binned(codes, values, _) => {
                values.get(codes.integer(row) as usize).copied().unwrap_or(f64::NAN)
            }
            Self::Missing => f64::NAN,
            Self::Masked(chunks, gaps) => gaps.read(chunks.number(row)),
            Self::Sparse(matrix, column, gaps) => {
                matrix.at(row, *column).map_or(gaps.absent(), |stored| gaps.read(stored))
            }
            Self::Device(..) => unreachable!("not a column on the host"),
        }
    }
}
