//! The storage of histograms: an array with one 64-bit integer for each cell of a tile.

use std::ops::Range;

use boskage_math::scatter_each;
use boskage_train::binning::{BYTE_BINS, Bin};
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

    /// Whether it has room for so many lines.
    pub(super) fn holds(&self, lines: usize) -> bool {
        lines + BYTE_BINS <= self.lines.len()
    }

    /// Calls `visit(index among the lines, line)` for each of the `lines` that is touched, in order. They
    /// must start at a multiple of 64.
    #[inline(always)]
    pub(crate) fn for_each_touched(
        &self,
        lines: Range<usize>,
        mut visit: impl FnMut(usize, &Line),
    ) {
        let words = &self.touched[lines.start / 64..lines.end.div_ceil(64)];
        let lines = &self.lines[lines];
        for_each_run(
            words,
            #[inline(always)]
            |run| {
                for (index, line) in run.clone().zip(lines.get(run.start..).unwrap_or_default()) {
                    visit(index, line);
                }
            },
        );
    }

    /// Whether any of these lines is touched.
    #[inline(always)]
    pub(crate) fn touches(&self, lines: Range<usize>) -> bool {
        bits_of(lines).any(|(word, bits)| self.touched[word] & bits != 0)
    }

    /// Marks some lines as touched.
    #[inline(always)]
    pub(super) fn touch(&mut self, lines: Range<usize>) {
        bits_of(lines).for_each(|(word, bits)| self.touched[word] |= bits);
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        let lines = &mut self.lines[..];
        for_each_run(
            &self.touched,
            #[inline(always)]
            |run| lines[run].fill(Line::zeroed()),
        );
        self.touched.fill(0);
    }

    /// Adds each value to the cell of its bin, in a column whose cells fill these `lines` in order.
    #[inline(always)]
    pub(super) fn add_to_column(&mut self, lines: Range<usize>, bins: &[Bin], values: &[i64]) {
        // With this many rows, most lines are touched, and marking them one by one would not pay.
        if 2 * bins.len() >= lines.len() {
            self.touch(lines.clone());
        } else {
            let touched = &mut self.touched[lines.start / 64..];
            scatter_each(bins, |bin| {
                let line = usize::from(bin) / LANES;
                touched[line / 64] |= 1 << (line % 64);
            });
        }
        let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut self.lines[lines]);
        let mut values = values.iter();
        scatter_each(bins, |bin| {
            let cell = &mut cells[usize::from(bin)];
            *cell = cell.wrapping_add(values.next().copied().unwrap_or(0));
        });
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
        let (ours, theirs) = (&mut self.lines[..], &other.lines[..]);
        for_each_run(
            &other.touched,
            #[inline(always)]
            |run| {
                for (Line(ours), &Line(theirs)) in ours[run.clone()].iter_mut().zip(&theirs[run]) {
                    *ours =
                        std::array::from_fn(|lane| ours[lane].wrapping_add(convert(theirs[lane])));
                }
            },
        );
    }

    /// Replaces each cell with `convert(cell)`. `convert(0)` must be 0.
    #[inline(always)]
    pub(super) fn map_in_place(&mut self, convert: impl Fn(i64) -> i64) {
        let lines = &mut self.lines[..];
        for_each_run(
            &self.touched,
            #[inline(always)]
            |run| {
                let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut lines[run]);
                cells.iter_mut().for_each(|cell| *cell = convert(*cell));
            },
        );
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

/// `(word, bits in that word)` for a range of a bitset, which must not be empty.
#[inline(always)]
fn bits_of(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let (first_word, last_word) = (range.start / 64, (range.end - 1) / 64);
    (first_word..last_word + 1).map(move |word| {
        let lower_mask = if word == first_word { u64::MAX << (range.start % 64) } else { u64::MAX };
        let upper_mask =
            if word == last_word { u64::MAX >> (63 - (range.end - 1) % 64) } else { u64::MAX };
        (word, lower_mask & upper_mask)
    })
}

/// Calls `visit` with the indices of the set bits, in order: those of a full word together, and any
/// others one by one, since runs of irregular length would be mispredicted.
#[inline(always)]
fn for_each_run(words: &[u64], mut visit: impl FnMut(Range<usize>)) {
    for (first, mut word) in (0..).step_by(64).zip(words.iter().copied()) {
        if word == u64::MAX {
            visit(first..first + 64);
            continue;
        }
        while word != 0 {
            let index = first + word.trailing_zeros() as usize;
            visit(index..index + 1);
            word &= word - 1;
        }
    }
}
