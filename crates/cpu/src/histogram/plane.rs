//! The storage of histograms: an array with one 64-bit integer for each cell of a tile.

use std::ops::Range;

use boskage_train::binning::BYTE_BINS;
use bytemuck::{Pod, Zeroable};

use crate::bin_matrix::{Group, LANES};

/// One cache line of cells: the same bin of a group's columns.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [i64; LANES]);

pub(crate) struct Plane {
    pub lines: Vec<Line>,
    /// A bit for each line that may be non-zero. In a large sparse tile most bits are clear, and
    /// every operation skips those lines.
    touched: Vec<u64>,
}

impl Plane {
    pub(super) fn new(lines: usize) -> Self {
        // With the padding, any byte can index any group's lines without a bounds check.
        Self { lines: bytemuck::zeroed_vec(lines + BYTE_BINS), touched: vec![0; lines / 64 + 1] }
    }

    #[inline(always)]
    pub(crate) fn cells(&self) -> &[i64] {
        bytemuck::cast_slice(&self.lines)
    }

    /// The runs of touched lines, in order.
    #[inline]
    pub(crate) fn touched_runs(&self) -> impl Iterator<Item = Range<usize>> {
        runs_of_ones(&self.touched)
    }

    /// Whether any of these lines is touched.
    #[inline(always)]
    pub(crate) fn touches(&self, lines: Range<usize>) -> bool {
        let (first_word, last_word) = (lines.start / 64, (lines.end - 1) / 64);
        let from_start = u64::MAX << (lines.start % 64);
        let up_to_end = u64::MAX >> (63 - (lines.end - 1) % 64);
        (first_word..=last_word).any(|word| {
            let lower_mask = if word == first_word { from_start } else { u64::MAX };
            let upper_mask = if word == last_word { up_to_end } else { u64::MAX };
            self.touched[word] & lower_mask & upper_mask != 0
        })
    }

    /// Marks the first so many lines as touched.
    pub(super) fn touch_first(&mut self, lines: usize) {
        self.touched[..lines / 64].fill(u64::MAX);
        self.touched[lines / 64] |= (1 << (lines % 64)) - 1;
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        for run in runs_of_ones(&self.touched) {
            self.lines[run].fill(Line::zeroed());
        }
        self.touched.fill(0);
    }

    /// `marks_touch` may be false only if the line is marked already.
    #[inline(always)]
    pub(super) fn add_to_cell(&mut self, cell: usize, value: i64, marks_touch: bool) {
        let (line, lane) = (cell / LANES, cell % LANES);
        self.lines[line].0[lane] = self.lines[line].0[lane].wrapping_add(value);
        if marks_touch {
            self.touched[line / 64] |= 1 << (line % 64);
        }
    }

    /// Adds `convert(cell)` for each cell of `other`. `convert(0)` must be 0.
    #[inline(always)]
    pub(super) fn add(&mut self, other: &Self, convert: impl Fn(i64) -> i64) {
        self.touched.iter_mut().zip(&other.touched).for_each(|(ours, theirs)| *ours |= theirs);
        for run in runs_of_ones(&other.touched) {
            for (ours, theirs) in self.lines[run.clone()].iter_mut().zip(&other.lines[run]) {
                ours.0 =
                    std::array::from_fn(|lane| ours.0[lane].wrapping_add(convert(theirs.0[lane])));
            }
        }
    }

    /// Replaces each cell with `convert(cell)`. `convert(0)` must be 0.
    #[inline(always)]
    pub(super) fn map_in_place(&mut self, convert: impl Fn(i64) -> i64) {
        for run in runs_of_ones(&self.touched) {
            let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut self.lines[run]);
            cells.iter_mut().for_each(|cell| *cell = convert(*cell));
        }
    }

    /// Each lane's sum over some lines.
    #[inline(always)]
    pub(crate) fn lane_sums(&self, lines: Range<usize>) -> [i64; LANES] {
        let mut sums = [0i64; LANES];
        for line in &self.lines[lines] {
            sums = std::array::from_fn(|lane| sums[lane].wrapping_add(line.0[lane]));
        }
        sums
    }

    /// Adds to the zero bin of each of a group's columns whatever makes the column sum to `total`.
    #[inline(always)]
    pub(super) fn fill_zero_bins(&mut self, group: &Group, total: i64) {
        let sums = self.lane_sums(group.lines.clone());
        for (column, sum) in group.columns().zip(sums) {
            self.add_to_cell(column.cell(column.zero_bin), total.wrapping_sub(sum), true);
        }
    }
}

/// The runs of set bits in a bitset. A run ends at the end of its word at the latest.
#[inline]
fn runs_of_ones(words: &[u64]) -> impl Iterator<Item = Range<usize>> {
    let non_zero = words.iter().copied().enumerate().filter(|&(_, word)| word != 0);
    non_zero.flat_map(|(index, mut word)| {
        std::iter::from_fn(move || {
            let start = (word != 0).then(|| word.trailing_zeros())?;
            let end = start + (word >> start).trailing_ones();
            word &= u64::MAX.checked_shl(end).unwrap_or(0);
            Some(64 * index + start as usize..64 * index + end as usize)
        })
    })
}
