//! A table as a model reads it: one number for each row and feature.

use std::ops::Range;
use std::sync::Arc;

use boskage_runtime::Result;

use crate::chunks::Chunks;
use crate::column::ColumnData;
use crate::missing_rule::MissingRule;
use crate::sparse::Csr;
use crate::{Array, Bins, Categories, Column, DeviceMatrix, Dtype, FeatureReader};

/// One feature's values. Nothing is copied: conversions happen as rows are read.
#[derive(Clone, Debug)]
pub(crate) enum FeatureData<'a> {
    Plain(Chunks<'a>),
    /// Categories, and the lookup table of their numbers.
    Categorical(Arc<Categories>, Vec<f64>),
    /// Numbers, of which the rule makes some missing.
    Masked(Chunks<'a>, MissingRule),
    /// A column of a sparse matrix.
    Sparse(Arc<Csr<'a>>, usize, MissingRule),
    Device(Arc<dyn DeviceMatrix>, usize),
    /// Each row's bin, and a value for each bin.
    Binned(Array<'a>, Vec<f64>, Arc<Bins>),
    /// Free text, which has no number.
    Text(Arc<Categories>),
    Missing,
}

/// Where a feature's values are.
#[derive(Clone, Copy, Debug)]
pub enum FeatureLocation<'f> {
    Host,
    /// In the table's sparse matrix, on the host, and zero where that has no entry.
    Sparse,
    /// In this column of a matrix on a GPU. A [`FeatureReader`] cannot read it.
    Device(&'f dyn DeviceMatrix, usize),
}

/// The result of [`Schema::align`](crate::Schema::align).
#[derive(Clone, Debug)]
pub struct Features<'a> {
    rows: usize,
    count: usize,
    features: Vec<FeatureData<'a>>,
    /// If `features` has only some, their indices in increasing order. The others are missing.
    only: Option<Vec<usize>>,
    /// Whether any feature is binned. It is cached because training asks once for each column.
    are_binned: bool,
}

impl<'a> Features<'a> {
    pub(crate) fn new(rows: usize, features: Vec<FeatureData<'a>>) -> Self {
        Self::of(rows, features.len(), None, features)
    }

    /// A table of `count` features. If there is an `only` list, just those features are given.
    pub(crate) fn of(
        rows: usize,
        count: usize,
        only: Option<Vec<usize>>,
        features: Vec<FeatureData<'a>>,
    ) -> Self {
        let are_binned = features.iter().any(|feature| matches!(feature, FeatureData::Binned(..)));
        Self { rows, count, features, only, are_binned }
    }

    #[inline]
    fn get(&self, feature: usize) -> &FeatureData<'a> {
        match self.only.as_ref().map(|only| only.binary_search(&feature)) {
            None => &self.features[feature],
            Some(Ok(index)) => &self.features[index],
            Some(Err(_)) => &FeatureData::Missing,
        }
    }

    /// A table with no features yet.
    pub fn empty(rows: usize) -> Self {
        Self::new(rows, Vec::new())
    }

    /// Appends a `column` of numbers in host memory. All sparse features must be of one matrix.
    pub fn push(&mut self, column: Column<'a>) {
        assert_eq!(column.len(), self.rows);
        self.features.push(match column.0 {
            ColumnData::Numbers(chunks) => FeatureData::Plain(chunks),
            ColumnData::Sparse(matrix, at) => FeatureData::Sparse(matrix, at, MissingRule::NONE),
            _ => unreachable!("not a column of numbers on the host"),
        });
        if let Some(only) = &mut self.only {
            only.push(self.count);
        }
        self.count += 1;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of features.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Some of the rows of a table on the host. Only categories are copied, and text is left out.
    pub fn window(&self, rows: Range<usize>) -> Self {
        let mut sparse = None;
        let window = |feature: &FeatureData<'a>| match feature {
            FeatureData::Plain(chunks) => FeatureData::Plain(chunks.window(rows.clone())),
            FeatureData::Masked(chunks, missing) => {
                FeatureData::Masked(chunks.window(rows.clone()), missing.clone())
            }
            FeatureData::Categorical(categories, numbers) => {
                FeatureData::Categorical(Arc::new(categories.window(rows.clone())), numbers.clone())
            }
            FeatureData::Sparse(matrix, column, missing) => {
                let matrix = sparse.get_or_insert_with(|| Arc::new(matrix.window(rows.clone())));
                FeatureData::Sparse(Arc::clone(matrix), *column, missing.clone())
            }
            FeatureData::Binned(codes, values, bins) => {
                FeatureData::Binned(codes.window(rows.clone()), values.clone(), Arc::clone(bins))
            }
            FeatureData::Text(_) | FeatureData::Missing => FeatureData::Missing,
            FeatureData::Device(..) => unreachable!("not a column on the host"),
        };
        let features = self.features.iter().map(window).collect();
        Self::of(rows.len(), self.count, self.only.clone(), features)
    }

    #[inline]
    pub fn location(&self, feature: usize) -> FeatureLocation<'_> {
        match self.get(feature) {
            FeatureData::Sparse(_, _, missing) if missing.is_none() => FeatureLocation::Sparse,
            FeatureData::Device(matrix, column) => FeatureLocation::Device(&**matrix, *column),
            _ => FeatureLocation::Host,
        }
    }

    /// The bins of a feature whose values only represent their bins.
    pub fn bins(&self, feature: usize) -> Option<&Bins> {
        match self.get(feature) {
            FeatureData::Binned(.., bins) => Some(bins),
            _ => None,
        }
    }

    /// The values of a column of text, unless they are all missing.
    pub fn text(&self, feature: usize) -> Option<&Arc<Categories>> {
        let FeatureData::Text(values) = self.get(feature) else { return None };
        Some(values)
    }

    pub fn are_binned(&self) -> bool {
        self.are_binned
    }

    /// Whether a [`FeatureReader`] gives the feature's values as entries of a sparse matrix.
    pub fn has_entries(&self, feature: usize) -> bool {
        matches!(self.get(feature), FeatureData::Sparse(..))
    }

    /// Whether `f32` holds the feature's values exactly.
    pub fn fits_f32(&self, feature: usize) -> bool {
        match self.get(feature) {
            FeatureData::Plain(chunks) | FeatureData::Masked(chunks, _) => chunks.fits_f32(),
            FeatureData::Categorical(_, numbers) | FeatureData::Binned(_, numbers, _) => {
                numbers.iter().all(|&number| number.is_nan() || f64::from(number as f32) == number)
            }
            FeatureData::Sparse(matrix, ..) => matrix.fits_f32(),
            FeatureData::Device(matrix, _) => matrix.layout().dtype.fits_f32(),
            FeatureData::Text(_) | FeatureData::Missing => true,
        }
    }

    /// The memory and the type of a table that is one contiguous row-major matrix.
    pub fn as_rows(&self) -> Option<(&[u8], Dtype)> {
        let arrays: Vec<_> =
            self.features.iter().map(FeatureData::as_array).collect::<Option<_>>()?;
        let dtype = arrays.first()?.dtype();
        Some((Array::as_rows(&arrays)?, dtype))
    }

    /// A reader for the `chosen` features, which must be distinct. A feature's index among them is
    /// its *slot*.
    pub fn reader(&self, chosen: impl IntoIterator<Item = usize>) -> FeatureReader<'_> {
        FeatureReader::new(chosen.into_iter().map(|feature| self.get(feature)))
    }

    /// Fills `out` with one feature's values in some `rows`. The feature must be on the host.
    #[inline]
    pub fn gather(&self, feature: usize, rows: &[usize], out: &mut [f64]) {
        self.get(feature).gather(rows, out);
    }

    /// All of one feature's values, wherever they are.
    pub fn column(&self, feature: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.rows];
        match self.get(feature) {
            FeatureData::Device(matrix, column) => {
                matrix.download(&Vec::from_iter(0..self.rows), *column)?.read(0, &mut values);
            }
            _ => self.reader([feature]).read(0..self.rows, &mut values, self.rows.max(1)),
        }
        Ok(values)
    }

    /// A host copy of some rows of the `chosen` features, if any is on a GPU.
    pub fn download(&self, rows: &[usize], chosen: &[usize]) -> Result<Option<Features<'a>>> {
        if !chosen.iter().any(|&feature| matches!(self.get(feature), FeatureData::Device(..))) {
            return Ok(None);
        }
        let mut copies = Vec::new();
        for &feature in chosen {
            let values = match self.get(feature) {
                FeatureData::Device(matrix, column) => matrix.download(rows, *column)?,
                on_host => Array::new(Vec::from_iter(rows.iter().map(|&row| on_host.number(row)))),
            };
            copies.push(FeatureData::Plain(Chunks::numbers(values)));
        }
        Ok(Some(Features::new(rows.len(), copies)))
    }
}

impl<'a> FeatureData<'a> {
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
            Self::Masked(chunks, missing) => {
                chunks.gather(rows, out);
                out[..rows.len()].iter_mut().for_each(|value| *value = missing.apply(*value));
            }
            _ => rows.iter().zip(out).for_each(|(&row, value)| *value = self.number(row)),
        }
    }

    #[inline]
    pub(crate) fn number(&self, row: usize) -> f64 {
        match self {
            Self::Plain(chunks) => chunks.number(row),
            Self::Categorical(categories, numbers) => categories.look_up(numbers, row),
            Self::Binned(codes, values, _) => {
                values.get(codes.integer(row) as usize).copied().unwrap_or(f64::NAN)
            }
            Self::Text(_) | Self::Missing => f64::NAN,
            Self::Masked(chunks, missing) => missing.apply(chunks.number(row)),
            Self::Sparse(matrix, column, missing) => {
                matrix.at(row, *column).map_or(missing.absent(), |stored| missing.apply(stored))
            }
            Self::Device(..) => unreachable!("not a column on the host"),
        }
    }
}
