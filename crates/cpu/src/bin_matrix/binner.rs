//! Reads dense columns of raw values, and finds their bins.

use std::ops::Range;

use boskage_data::{FeatureReader, Features};
use boskage_math::Simd;
use boskage_runtime::chunk_ranges;
use boskage_train::binning::{Bin, BinFinder, Binning, ColumnId};

/// Bins some dense columns, a strip of rows at a time.
pub(crate) struct Binner<'a> {
    reader: FeatureReader<'a>,
    finders: Vec<BinFinder<'a>>,
}

impl<'a> Binner<'a> {
    pub(crate) fn new(binning: &'a Binning, features: &'a Features<'_>, ids: &[ColumnId]) -> Self {
        let columns = ids.iter().map(|&id| binning.column(id));
        let reader = features.reader(columns.clone().map(|column| column.feature));
        Self { reader, finders: columns.map(BinFinder::new).collect() }
    }

    /// The number of columns.
    pub(crate) fn width(&self) -> usize {
        self.finders.len()
    }

    /// Calls `store(index among the ids, strip of rows within the block, their bins)`.
    pub(crate) fn bin_block(
        &self,
        block: Range<usize>,
        mut store: impl FnMut(usize, Range<usize>, &[Bin]),
    ) {
        self.for_each_column(block, |index, strip, values, bins| {
            self.find(index, values, bins);
            store(index, strip, bins);
        });
    }

    /// Calls `visit(index among the ids, strip of rows within the block, their values, room for as many
    /// bins)`.
    pub(crate) fn for_each_column(
        &self,
        block: Range<usize>,
        mut visit: impl FnMut(usize, Range<usize>, &[f64], &mut [Bin]),
    ) {
        if self.finders.is_empty() {
            return;
        }
        let strip_rows = self.reader.block_rows().min(512);
        // An odd number of cache lines, so that the columns do not all map to one cache set.
        let stride = strip_rows | 8;
        let mut values = vec![0.0; stride * self.finders.len()];
        let mut bins = vec![0; strip_rows];
        for strip in chunk_ranges(0..block.len(), strip_rows) {
            let rows = block.start + strip.start..block.start + strip.end;
            self.reader.read(rows, &mut values, stride);
            for (index, values) in values.chunks(stride).enumerate() {
                visit(index, strip.clone(), &values[..strip.len()], &mut bins[..strip.len()]);
            }
        }
    }

    /// The `bins` of some `values` of the column at `index`.
    pub(crate) fn find(&self, index: usize, values: &[f64], bins: &mut [Bin]) {
        Simd::best().inline(
            #[inline(always)]
            || self.finders[index].find(values, bins),
        );
    }
}
