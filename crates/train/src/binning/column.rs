//! The bins of one column, and the mapping from a value to its bin.

use boskage_data::ColumnKind;

pub type Bin = u16;

/// The maximum number of categories that a column keeps. The least frequent of any others count as
/// missing, which takes the last [`Bin`].
pub const MAX_CATEGORIES: usize = Bin::MAX as usize;
/// The number of bins that fit in one byte.
pub const BYTE_BINS: usize = 256;

/// The maximum [density](BinnedColumn::density) of a column that counts as mostly zero.
pub(super) const MAX_SPARSE_DENSITY: f64 = 0.1;

/// The bins of one column: the *value bins* in order, and then one bin for missing values.
#[derive(Clone, Debug, PartialEq)]
pub struct BinnedColumn {
    /// The column's position in the schema, or else a derived feature's id.
    pub feature: usize,
    /// Bin `b` holds the values with `edges[b - 1] < value <= edges[b]`. A categorical column has no
    /// edges, because a category's code is its bin.
    pub edges: Vec<f64>,
    /// The number of value bins of a categorical column. `None` for a numeric one.
    pub(super) categories: Option<usize>,
    /// False only if there are exactly [`BYTE_BINS`] value bins and no missing values, so that the
    /// column still fits in a byte.
    pub(super) has_missing_bin: bool,
    /// The bin of the value 0.
    pub zero_bin: Bin,
    /// The estimated fraction of the rows that are not zero. Missing values count as not zero.
    pub density: f64,
}

impl BinnedColumn {
    pub(super) fn new(feature: usize, kind: &ColumnKind, edges: Vec<f64>, density: f64) -> Self {
        let categories = match kind {
            ColumnKind::Category(categories) => Some(categories.len()),
            _ => None,
        };
        let zero_bin = edges.partition_point(|&edge| edge < 0.0) as Bin;
        Self { feature, edges, categories, has_missing_bin: true, zero_bin, density }
    }

    /// Restores a column from a file. Returns `None` if it breaks an invariant that training relies on.
    pub(crate) fn checked(
        feature: usize,
        kind: &ColumnKind,
        edges: Vec<f64>,
        density: f64,
        has_missing_bin: bool,
    ) -> Option<Self> {
        let are_edges_valid = match kind {
            ColumnKind::Empty | ColumnKind::Text => false,
            ColumnKind::Category(_) => edges.is_empty(),
            _ => edges.is_sorted_by(|a, b| a < b) && !edges.iter().any(|edge| edge.is_nan()),
        };
        let column = Self { has_missing_bin, ..Self::new(feature, kind, edges, density) };
        let is_valid = are_edges_valid
            && (1..=MAX_CATEGORIES).contains(&column.value_bins())
            && (has_missing_bin || column.value_bins() == BYTE_BINS)
            && (0.0..=1.0).contains(&density);
        is_valid.then_some(column)
    }

    #[inline]
    pub fn is_categorical(&self) -> bool {
        self.categories.is_some()
    }

    /// The number of bins, without the one for missing values.
    #[inline]
    pub fn value_bins(&self) -> usize {
        self.categories.unwrap_or(self.edges.len() + 1)
    }

    /// The number of bins, with the one for missing values if there is one.
    #[inline]
    pub fn bins(&self) -> usize {
        self.value_bins() + usize::from(self.has_missing_bin)
    }

    #[inline]
    pub fn missing_bin(&self) -> Bin {
        self.value_bins() as Bin
    }

    /// Whether it is cheaper to store only the rows that are not zero.
    pub fn is_mostly_zero(&self) -> bool {
        self.density <= MAX_SPARSE_DENSITY
    }

    /// The bin of a number, or of a category's code. NaN is a missing value.
    #[inline]
    pub fn bin(&self, value: f64) -> Bin {
        if value.is_nan() {
            self.missing_bin()
        } else if self.is_categorical() {
            value as Bin
        } else {
            self.edges.partition_point(|&edge| edge < value) as Bin
        }
    }

    /// The upper edge of `bin`: `value <= threshold(bin)` holds exactly for the bins up to `bin`.
    pub fn threshold(&self, bin: Bin) -> f64 {
        self.edges.get(usize::from(bin)).copied().unwrap_or(f64::INFINITY)
    }
}
