//! The histogram of a node that has far fewer rows than its columns have bins.
//!
//! Most nodes of a deep tree are such, and clearing and scanning their empty cells would be most of the
//! work. So each row's bin is replaced by its *rank*: the number of the node's rows that have a lower
//! one. Ranks divide the rows just as the bins do, but they need only a cell for each row.

use boskage_math::Simd;
use boskage_train::backend::NodeId;
use boskage_train::binning::Bin;
use boskage_train::split::{BinTest, Rule};

use super::batch::{Batch, BlockRows, Prefetcher, RowData};
use super::passes::{self, Pass};
use super::{BuildScratch, Histogram, HistogramBuilder, Plane, PlanePool, SumBound};
use crate::bin_matrix::{Group, LANES, MAX_ROW_WORDS, Storage, Tile, TileBins};

/// Ranking compares all pairs of rows. With more, that costs more than scanning 256 bins.
pub(crate) const MAX_SMALL_ROWS: usize = 96;
/// About this many pairs of rows are compared in the time that a line takes to clear and scan.
const PAIRS_PER_LINE: usize = 64;
/// This many rows are ranked together, in registers. It divides [`MAX_SMALL_ROWS`].
const RANKED_TOGETHER: usize = 16;

/// One thread's buffers.
pub(super) struct RankScratch {
    /// The tile's groups, with those that are ranked cut short.
    groups: Vec<Group>,
    /// For each group that is ranked, the word of bins that each row had.
    bins: [[u64; MAX_SMALL_ROWS]; MAX_ROW_WORDS],
}

impl Default for RankScratch {
    fn default() -> Self {
        Self { groups: Vec::new(), bins: [[0; MAX_SMALL_ROWS]; MAX_ROW_WORDS] }
    }
}

/// A node's rows in one tile of [`Storage::Dense8`], where group `i` is word `i` of each row.
pub(crate) struct SmallNode<'a> {
    tile: &'a Tile,
    passes: &'a [Pass],
    simd: Simd,
    batch: &'a mut Batch,
    scratch: &'a mut RankScratch,
    bound: SumBound,
}

impl<'a> SmallNode<'a> {
    /// Gathers a node of at most [`MAX_SMALL_ROWS`] rows, for a tree with one output. `None` if the tile is
    /// of another kind, or the rows' sums cannot be packed.
    #[inline(always)]
    pub(crate) fn gather(
        builder: &'a HistogramBuilder<'_>,
        node: NodeId,
        tile_index: usize,
        scratch: &'a mut BuildScratch,
    ) -> Option<Self> {
        let (tile, plan) = (builder.tile(node, tile_index)?, builder.plans.of_node(node));
        let gradients = builder.gradients.of_output(plan.first_output);
        let (Storage::Dense8, TileBins::Dense(words), []) =
            (tile.layout.storage, &tile.bins, gradients.wide_hessians)
        else {
            return None;
        };
        let values = &gradients.values[..builder.bin_matrix.blocks.rows];
        let data = RowData { words, row_words: tile.layout.row_words(), values };
        let mut blocks = (0..builder.blocks.len()).map(|block| builder.block_rows(node, block));
        let BuildScratch { batch, lists: [list, _], ranks, .. } = scratch;
        list.take(&mut BlockRows::default(), &mut blocks);
        batch.gather(list, data, data.fits_in_cache());

        let (bound, passes) =
            (SumBound::of_batch(batch.values()), &plan.tiles[tile_index].as_ref()?.passes);
        let (tile, simd) = (&tile.layout, builder.simd);
        bound.fits_packed().then_some(Self { tile, passes, simd, batch, scratch: ranks, bound })
    }

    /// Turns the packed histogram of the node's parent into that of its sibling, by taking out each row.
    #[inline(always)]
    pub(crate) fn subtract_from(&self, parent: &mut Histogram) {
        let mut negated = [0; MAX_SMALL_ROWS];
        let negated = &mut negated[..self.batch.values().len()];
        negated
            .iter_mut()
            .zip(self.batch.values())
            .for_each(|(out, value)| *out = value.wrapping_neg());
        self.add(negated, &mut parent.plane);
        parent.unbundle(&self.tile.unbundling);
        parent.bound = parent.bound.without(self.bound);
    }

    /// Builds the node's histogram, which only [`groups`](Self::groups) describes. Its rows then hold
    /// ranks, so they can no longer be subtracted.
    #[inline(always)]
    pub(crate) fn build(&mut self, pool: PlanePool<'_>) -> Histogram {
        let rows = self.batch.values().len();
        let mut plane = pool.take_untouched();
        self.scratch.groups.clone_from(&self.tile.groups);
        for (word, group) in self.scratch.groups.iter_mut().enumerate() {
            if group.has_only_numeric_fields
                && group.lines.len() > rows + 1 + rows * rows / PAIRS_PER_LINE
            {
                let (words, bins) = (self.batch.words_mut(word), &mut self.scratch.bins[word]);
                bins[..rows].copy_from_slice(words);
                // A column without missing values has no byte that could be mistaken for one.
                let missing_bins = group
                    .lanes
                    .map(|column| column.and_then(|column| u8::try_from(column.missing_bin).ok()));
                rank(bins, missing_bins, words);
                group.lines.end = group.lines.start + rows + 1;
                for column in group.lanes.iter_mut().flatten() {
                    (column.missing_bin, column.bins) = (rows as Bin, rows as u32 + 1);
                }
            }
            plane.touch(group.lines.clone());
        }
        self.add(self.batch.values(), &mut plane);
        let mut histogram = Histogram::packed(plane, self.bound);
        histogram.unbundle(&self.tile.unbundling);
        histogram
    }

    pub(crate) fn groups(&self) -> &[Group] {
        &self.scratch.groups
    }

    /// Restates a `rule` that was found in the node's histogram in terms of bins, if it is in ranks.
    pub(crate) fn restore_bins(&self, rule: &mut Rule) {
        for (word, (group, whole)) in self.groups().iter().zip(&self.tile.groups).enumerate() {
            if group.lines != whole.lines
                && let Some(lane) = group.columns().position(|column| column.id == rule.column)
                && let BinTest::AtMost(threshold) = &mut rule.test
            {
                let field = |word: &u64| Bin::from(word.to_le_bytes()[lane]);
                let row =
                    self.batch.words(word).iter().position(|ranks| field(ranks) == *threshold);
                *threshold =
                    field(&self.scratch.bins[word][row.expect("a threshold's bin has rows")]);
            }
        }
    }

    fn add(&self, values: &[i64], plane: &mut Plane) {
        let next = &mut Prefetcher::default();
        passes::run(
            self.passes,
            self.simd,
            Storage::Dense8,
            self.batch,
            values,
            &mut plane.lines,
            next,
        );
    }
}

/// Sets each byte of `ranks` to the number of rows whose `bins` are lower in that byte. A missing value
/// gets the number of all the rows.
#[inline(always)]
fn rank(bins: &[u64; MAX_SMALL_ROWS], missing_bins: [Option<u8>; LANES], ranks: &mut [u64]) {
    type Bytes = [u8; RANKED_TOGETHER * LANES];
    let repeated = |word: [u8; LANES]| -> Bytes {
        bytemuck::cast([u64::from_ne_bytes(word); RANKED_TOGETHER])
    };
    // AVX2 compares only signed bytes.
    let signed = |bin: u8| (bin ^ 0x80) as i8;
    let missing = repeated(missing_bins.map(|bin| bin.unwrap_or(0)));
    let missing_rank = repeated(missing_bins.map(|bin| bin.map_or(0, |_| ranks.len() as u8)));

    let all_rows = &bins[..ranks.len()];
    for (ranks, own) in ranks.chunks_mut(RANKED_TOGETHER).zip(bins.as_chunks::<RANKED_TOGETHER>().0)
    {
        let own: Bytes = bytemuck::cast(own.map(u64::to_le));
        let mut lower: Bytes = [0; _];
        for other in all_rows {
            let other = repeated(other.to_le_bytes());
            for byte in 0..lower.len() {
                lower[byte] += u8::from(signed(other[byte]) < signed(own[byte]));
            }
        }
        for byte in 0..lower.len() {
            lower[byte] =
                lower[byte].max(if own[byte] == missing[byte] { missing_rank[byte] } else { 0 });
        }
        let words: [u64; RANKED_TOGETHER] = bytemuck::cast(lower);
        ranks.iter_mut().zip(words).for_each(|(rank, word)| *rank = u64::from_le(word));
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn a_rank_counts_the_lower_bins_and_missing_values_come_last() {
        let missing_bins = [None, Some(255), Some(3), None, None, Some(1), None, None];
        let last_bins = [255, 255, 3, 3, 0, 1, 200, 130];
        for rows in 1..=MAX_SMALL_ROWS {
            let bin = |row: usize, lane: usize| {
                let draw = RandomKey::new(rows as u64).draw((row * LANES + lane) as u64);
                (draw % (last_bins[lane] * 5 / 4 + 1)).min(last_bins[lane]) as u8
            };
            let bins = std::array::from_fn(|row| {
                u64::from_le_bytes(std::array::from_fn(|lane| bin(row, lane)))
            });
            let mut ranks = vec![0; rows];
            rank(&bins, missing_bins, &mut ranks);
            for (row, ranks) in ranks.iter().enumerate() {
                let expected = |lane| match bin(row, lane) {
                    own if missing_bins[lane] == Some(own) => rows as u8,
                    own => (0..rows).filter(|&other| bin(other, lane) < own).count() as u8,
                };
                assert_eq!(ranks.to_le_bytes(), std::array::from_fn(expected));
            }
        }
    }
}
