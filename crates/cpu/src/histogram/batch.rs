//! Gathers the bins and gradients of a node's rows into contiguous buffers, a batch at a time.
//!
//! A deep node's rows lie far apart, so each costs a trip to memory. To hide that latency, the next
//! batch's rows are prefetched a few at a time while this batch is added to the histogram.

use boskage_math::{prefetch, prefetch_far};

use crate::bin_matrix::MAX_ROW_WORDS;

/// Few enough that two batches stay in cache, and enough to repay loading a group's cells there.
pub(super) const BATCH_ROWS: usize = 1024;
/// Not a power of two, so that buffers which fill in step do not map to one cache set.
const WORD_BUFFER_LEN: usize = BATCH_ROWS + 8;
/// In a batch that was not prefetched, each row is prefetched this many rows before it is copied.
const PREFETCH_DISTANCE: usize = 32;
/// This many rows are copied together, so that consecutive stores go to the same cache line.
const ROWS_TOGETHER: usize = 4;

/// A node's rows in one block.
#[derive(Clone, Copy, Default)]
pub(super) struct BlockRows<'a> {
    /// The block's first row in the shard.
    pub first_row: usize,
    pub rows: &'a [u16],
}

/// What batches are copied from. Both slices are indexed by the shard's rows.
#[derive(Clone, Copy, Default)]
pub(super) struct RowData<'a> {
    /// A dense tile, with `row_words` for each row. Other tiles are read in place, and have none.
    pub words: &'a [u64],
    pub row_words: usize,
    /// Each row's packed pair, or its wide gradient.
    pub values: &'a [i64],
}

impl RowData<'_> {
    /// Whether the rows take so little room that they are probably in the L2 cache already.
    pub(super) fn fits_in_cache(self) -> bool {
        const CACHED_BYTES: usize = 256 << 10;
        size_of_val(self.values) * (1 + self.row_words) <= CACHED_BYTES
    }

    /// Calls `fetch` with an address in each cache line that holds a part of the row.
    #[inline(always)]
    fn for_each_line(self, row: u32, fetch: impl Fn(usize)) {
        let first_word = self.words.as_ptr().wrapping_add(row as usize * self.row_words);
        fetch(first_word.addr());
        // A row whose size is no power of two may straddle two cache lines.
        if self.row_words & self.row_words.wrapping_sub(1) != 0 {
            fetch(first_word.wrapping_add(self.row_words - 1).addr());
        }
        fetch(self.values.as_ptr().wrapping_add(row as usize).addr());
    }
}

/// The numbers in the shard of one batch's rows.
pub(super) struct RowList {
    /// The last is repeated, so that copying and prefetching need no end check.
    rows: Box<[u32; BATCH_ROWS + PREFETCH_DISTANCE]>,
    len: usize,
}

impl Default for RowList {
    fn default() -> Self {
        Self { rows: Box::new([0; BATCH_ROWS + PREFETCH_DISTANCE]), len: 0 }
    }
}

impl RowList {
    /// Takes the node's next rows: what is left of `current`, and then from the `later` blocks.
    #[inline(always)]
    pub(super) fn take<'a>(
        &mut self,
        current: &mut BlockRows<'a>,
        later: &mut dyn Iterator<Item = BlockRows<'a>>,
    ) {
        self.len = 0;
        while self.len < BATCH_ROWS {
            if current.rows.is_empty() {
                let Some(next) = later.next() else { break };
                *current = next;
            }
            let taken = current.rows.len().min(BATCH_ROWS - self.len);
            let first_row = current.first_row as u32;
            for (out, &row) in self.rows[self.len..][..taken].iter_mut().zip(current.rows) {
                *out = first_row + u32::from(row);
            }
            self.len += taken;
            current.rows = &current.rows[taken..];
        }
        if let Some(&last) = self.rows().last() {
            self.rows[self.len..][..PREFETCH_DISTANCE].fill(last);
        }
    }

    pub(super) fn rows(&self) -> &[u32] {
        &self.rows[..self.len]
    }
}

/// The rows of the next batch that have yet to be prefetched.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefetcher<'a> {
    pub rows: &'a [u32],
    pub data: RowData<'a>,
}

impl Prefetcher<'_> {
    #[inline(always)]
    pub(super) fn advance(&mut self, count: usize) {
        let (now, later) = self.rows.split_at(count.min(self.rows.len()));
        now.iter().for_each(|&row| self.data.for_each_line(row, prefetch_far));
        self.rows = later;
    }
}

#[repr(align(64))]
pub(super) struct Batch {
    /// `words[w][i]` is word `w` of the batch's row `i`.
    words: [[u64; WORD_BUFFER_LEN]; MAX_ROW_WORDS],
    values: [i64; BATCH_ROWS],
    len: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Self { words: [[0; WORD_BUFFER_LEN]; MAX_ROW_WORDS], values: [0; BATCH_ROWS], len: 0 }
    }
}

impl Batch {
    /// One word of each row.
    pub(super) fn words(&self, word: usize) -> &[u64] {
        &self.words[word][..self.len]
    }

    pub(super) fn words_mut(&mut self, word: usize) -> &mut [u64] {
        &mut self.words[word][..self.len]
    }

    pub(super) fn values(&self) -> &[i64] {
        &self.values[..self.len]
    }

    /// Copies the rows of the `list`. Each width of row has its own unrolled loop.
    #[inline(always)]
    pub(super) fn gather(&mut self, list: &RowList, data: RowData<'_>, is_in_cache: bool) {
        match data.row_words {
            0 => self.gather_rows::<0>(list, data, is_in_cache),
            1 => self.gather_rows::<1>(list, data, is_in_cache),
            2 => self.gather_rows::<2>(list, data, is_in_cache),
            3 => self.gather_rows::<3>(list, data, is_in_cache),
            4 => self.gather_rows::<4>(list, data, is_in_cache),
            5 => self.gather_rows::<5>(list, data, is_in_cache),
            6 => self.gather_rows::<6>(list, data, is_in_cache),
            7 => self.gather_rows::<7>(list, data, is_in_cache),
            _ => self.gather_rows::<MAX_ROW_WORDS>(list, data, is_in_cache),
        }
    }

    #[inline(never)]
    fn gather_rows<const WORDS: usize>(
        &mut self,
        list: &RowList,
        data: RowData<'_>,
        is_in_cache: bool,
    ) {
        let data = RowData { row_words: WORDS, ..data };
        assert!(data.words.len() >= data.values.len() * WORDS);
        let prefetch_rows = |rows: &[u32]| {
            if !is_in_cache {
                rows.iter().for_each(|&row| data.for_each_line(row, prefetch));
            }
        };
        self.len = list.len.min(BATCH_ROWS);
        prefetch_rows(&list.rows[..PREFETCH_DISTANCE.min(self.len)]);
        for step in 0..self.len.div_ceil(ROWS_TOGETHER) {
            let at = step * ROWS_TOGETHER;
            prefetch_rows(&list.rows[at + PREFETCH_DISTANCE..][..ROWS_TOGETHER]);
            let rows: [usize; ROWS_TOGETHER] = std::array::from_fn(|i| list.rows[at + i] as usize);
            self.values[at..][..ROWS_TOGETHER].copy_from_slice(&rows.map(|row| data.values[row]));
            for (word, buffer) in self.words[..WORDS].iter_mut().enumerate() {
                // SAFETY: `row` has just indexed `values`, and by the assertion each such row has its words.
                let word_of = |row: usize| unsafe { *data.words.get_unchecked(row * WORDS + word) };
                buffer[at..][..ROWS_TOGETHER].copy_from_slice(&rows.map(word_of));
            }
        }
    }
}
