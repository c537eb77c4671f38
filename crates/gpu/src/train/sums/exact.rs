//! Totals without rounding, which the blocks of a launch add to with atomics. A total is some words of
//! device memory that start as 0. Each holds a 32-bit digit, with room for carries.

use boskage_math::ExactSum;

use crate::driver::{Grid, Stream};
use crate::source::Source;

/// The words of a total of products of integers.
pub(crate) const WIDE_WORDS: usize = 4;

/// Defines `BlockExactSum` and `WideSum`.
pub(crate) fn write_header(source: &mut Source) {
    source.constant("SUM_WORDS", format_args!("{}u", ExactSum::WORDS));
    source.constant("SUM_FIRST_BIT", ExactSum::FIRST_BIT);
    source.constant("WIDE_WORDS", WIDE_WORDS);
    source.code(include_str!("exact.cuh"));
}

/// For a kernel with a layer for each of so many `totals`, whose threads loop over its `terms`. Each block
/// ends with atomics, so there are only enough to fill the GPU.
pub(crate) fn grid(stream: &Stream, terms: usize, totals: usize) -> Grid {
    const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
    let blocks = (BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors).div_ceil(totals.max(1));
    Grid::of_threads(terms).with_max_blocks(blocks).with_layers(totals)
}

/// The totals that `BlockExactSum` has written, one after another.
pub(crate) fn read_sums(words: &[i64]) -> Vec<ExactSum> {
    words.as_chunks().0.iter().map(|&words| ExactSum::from_words(words)).collect()
}

/// The total that `WideSum` has written.
pub(crate) fn read_wide_sum(words: &[i64]) -> u128 {
    words.iter().rev().fold(0, |high, &word| (high << 32) + word as u128)
}
