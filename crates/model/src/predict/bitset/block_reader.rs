//! Reads a table block by block, and evaluates every test of a [`BitsetPredictor`] on each block.

use std::ops::Range;

use boskage_data::{FeatureReader, Features};
use boskage_math::{Kernel, Lanes, Simd, U32Lanes};
use boskage_runtime::chunk_ranges;

use super::exit_indices::ExitIndices;
use super::feature_tests::FeatureTests;
use super::row_set::{BLOCK_ROWS, BlockValues, Comparable, RowBytes, RowSet};
use super::tested_block::TREES_PER_PASS;
use super::tree_bottom::BlockRanks;
use super::tree_top::MAX_EXITS;
use super::{BitsetPredictor, TestedBlock, TestedFeature};
use crate::RankedEnsemble;

/// Reading this many columns of a row-major table at once touches a few cache lines of each row.
const COLUMNS_PER_READ: usize = 64;

pub(crate) struct BlockReader<'s> {
    predictor: &'s BitsetPredictor,
    dense: FeatureGroup<'s>,
    sparse: FeatureGroup<'s>,
    /// Whether `f32` holds every dense feature exactly, which halves the cost of comparing them.
    fits_f32: bool,
    simd: Simd,
}

struct FeatureGroup<'s> {
    reader: FeatureReader<'s>,
    /// One for each of the reader's slots.
    features: Vec<&'s TestedFeature>,
}

/// One thread's memory.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The row sets of all features, and then the boundaries of one tree.
    row_sets: Vec<RowSet>,
    ranks: BlockRanks,
    exits: Box<[ExitIndices; TREES_PER_PASS]>,
    f32_columns: Vec<BlockValues<f32>>,
    f64_columns: Vec<BlockValues<f64>>,
}

impl BitsetPredictor {
    pub(crate) fn reader<'s>(&'s self, table: &'s Features<'_>, simd: Simd) -> BlockReader<'s> {
        let (sparse, dense): (Vec<_>, Vec<_>) =
            self.features.iter().partition(|feature| table.has_entries(feature.id));
        let fits_f32 = dense.iter().all(|feature| table.fits_f32(feature.id));
        let [dense, sparse] = [dense, sparse].map(|features| FeatureGroup {
            reader: table.reader(features.iter().map(|feature| feature.id)),
            features,
        });
        BlockReader { predictor: self, dense, sparse, fits_f32, simd }
    }
}

impl BlockReader<'_> {
    /// Evaluates every test for up to [`BLOCK_ROWS`] rows.
    pub(crate) fn read<'b>(
        &'b self,
        rows: Range<usize>,
        scratch: &'b mut Scratch,
    ) -> TestedBlock<'b> {
        let Scratch { row_sets, ranks, exits, f32_columns, f64_columns } = scratch;
        row_sets.resize(self.predictor.row_sets() + MAX_EXITS + 1, RowSet::NONE);
        let (outcomes, boundaries) = row_sets.split_last_chunk_mut().expect("it was just resized");
        ranks.by_slot.resize(self.predictor.rank_searches.len(), RowBytes::default());
        let (reader, count) = (self, rows.len());
        if self.fits_f32 {
            self.simd.run(Evaluate { reader, rows, columns: f32_columns, outcomes, ranks });
        } else {
            self.simd.run(Evaluate { reader, rows, columns: f64_columns, outcomes, ranks });
        }
        TestedBlock {
            predictor: self.predictor,
            rows: count,
            outcomes,
            ranks,
            boundaries,
            exits,
            simd: self.simd,
        }
    }

    #[inline(always)]
    fn evaluate_dense<W: U32Lanes, F: Comparable>(
        &self,
        rows: Range<usize>,
        columns: &mut Vec<BlockValues<F>>,
        row_sets: &mut [RowSet],
        ranks: &mut [RowBytes],
    ) {
        let FeatureGroup { reader, features } = &self.dense;
        columns
            .resize(COLUMNS_PER_READ.min(reader.width()), BlockValues([F::default(); BLOCK_ROWS]));
        for slots in chunk_ranges(0..reader.width(), COLUMNS_PER_READ) {
            let out = bytemuck::cast_slice_mut(columns);
            reader.read_slots::<F>(slots.clone(), rows.clone(), out, BLOCK_ROWS);
            for (feature, column) in features[slots].iter().zip(&*columns) {
                feature.tests.evaluate::<W, F>(column, &mut row_sets[feature.row_sets.clone()]);
                for slot in feature.rank_slots.clone() {
                    self.predictor.rank_searches[slot].rank::<W, F>(column, &mut ranks[slot]);
                }
            }
        }
    }

    /// Its time grows with the stored entries and the tests, but not with the absent entries.
    #[inline(always)]
    fn evaluate_sparse<W: U32Lanes>(
        &self,
        rows: Range<usize>,
        row_sets: &mut [RowSet],
        ranks: &mut [RowBytes],
    ) {
        let FeatureGroup { reader, features } = &self.sparse;
        let tests_of = |slot: usize| match &features[slot].tests {
            FeatureTests::Thresholds(tests) => (tests, features[slot].row_sets.clone()),
            FeatureTests::Categories(_) => unreachable!("categories are never read as sparse"),
        };
        let rank_slots = self.predictor.ranked.as_ref().map_or(&[][..], RankedEnsemble::slots);
        for (slot, feature) in features.iter().enumerate() {
            row_sets[feature.row_sets.clone()].fill(RowSet::NONE);
            for rank_slot in feature.rank_slots.clone() {
                ranks[rank_slot].0.fill(rank_slots[rank_slot].rank_of(reader.absent(slot)));
            }
        }
        reader.entries(rows, |row, slot, value| {
            let (tests, buckets) = tests_of(slot);
            row_sets[buckets.start + tests.bucket_of(value)].insert(row);
            for rank_slot in features[slot].rank_slots.clone() {
                ranks[rank_slot].0[RowBytes::position_of(row)] =
                    rank_slots[rank_slot].rank_of(value);
            }
        });
        for slot in 0..reader.width() {
            let (tests, buckets) = tests_of(slot);
            tests.finish_sparse::<W>(reader.absent(slot), &mut row_sets[buckets]);
        }
    }
}

struct Evaluate<'k, F> {
    reader: &'k BlockReader<'k>,
    rows: Range<usize>,
    columns: &'k mut Vec<BlockValues<F>>,
    outcomes: &'k mut [RowSet],
    ranks: &'k mut BlockRanks,
}

impl<F: Comparable> Kernel for Evaluate<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { reader, rows, columns, outcomes, ranks } = self;
        reader.evaluate_dense::<V::U32, F>(rows.clone(), columns, outcomes, &mut ranks.by_slot);
        reader.evaluate_sparse::<V::U32>(rows, outcomes, &mut ranks.by_slot);
        ranks.finish();
    }
}
