//! Gathers the bins and gradients of a node's rows into contiguous buffers, a batch at a time.
//!
//! A deep node's rows lie far apart, so each costs a trip to memory. To hide that latency, two
//! batches take turns: while one is added to the histogram, the next is copied a few rows at a time.

use boskage_math::prefetch;

use crate::bin_matrix::MAX_ROW_WORDS;

/// Few enough that two batches stay in cache, and enough to repay loading a group's cells there.
pub(super) const BATCH_ROWS: usize = 1024;
/// Not a power of two, so that buffers which fill in step do not map to one cache set.
const WORD_BUFFER_LEN: usize = BATCH_ROWS + 8;
/// Each row is prefetched this many rows before it is copied.
const PREFETCH_DISTANCE: usize = 32;

/// A node's rows in one block.
#[derive(Clone, Copy, Default)]
pub(super) struct BlockRows<'a> {
    /// The block's first row in the shard.
    pub first_row: usize,
    pub rows: &'a [u16],
}

/// What batches are copied from. Both slices are indexed by the shard's rows.
#[derive(Clone, Copy)]
pub(super) struct RowData<'a> {
    /// A dense tile, with `row_words` for each row. Other tiles are read in place, and have none.
    pub words: &'a [u64],
    pub row_words: usize,
    /// Each row's packed pair, or its wide gradient.
    pub values: &'a [i64],
}

pub(super) struct Batch {
    /// The rows' numbers in the shard. The last is repeated, so that prefetching needs no end check.
    rows: Box<[u32; BATCH_ROWS + PREFETCH_DISTANCE]>,
    len: usize,
    /// How many of the rows have reached `words` and `values`.
    copied: usize,
    /// `words[w][i]` is word `w` of the batch's row `i`.
    words: Box<[[u64; WORD_BUFFER_LEN]; MAX_ROW_WORDS]>,
    values: Box<[i64; BATCH_ROWS]>,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            rows: Box::new([0; BATCH_ROWS + PREFETCH_DISTANCE]),
            len: 0,
            copied: 0,
            words: Box::new([[0; WORD_BUFFER_LEN]; MAX_ROW_WORDS]),
            values: Box::new([0; BATCH_ROWS]),
        }
    }
}

impl Batch {
    /// Takes the node's next rows: what is left of `current`, and then from the `later` blocks. It
    /// starts to prefetch them, and copies nothing yet.
    #[inline(always)]
    pub(super) fn take_rows<'a>(
        &mut self,
        current: &mut BlockRows<'a>,
        later: &mut dyn Iterator<Item = BlockRows<'a>>,
        data: RowData<'_>,
    ) {
        (self.len, self.copied) = (0, 0);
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
        let last = self.rows[self.len.saturating_sub(1)];
        self.rows[self.len..][..PREFETCH_DISTANCE].fill(last);
        self.rows[..PREFETCH_DISTANCE]
            .iter()
            .for_each(|&row| prefetch_row(data, data.row_words, row));
    }

    pub(super) fn rows(&self) -> &[u32] {
        &self.rows[..self.len]
    }

    /// One word of each row.
    pub(super) fn words(&self, word: usize) -> &[u64] {
        &self.words[word][..self.len]
    }

    pub(super) fn values(&self) -> &[i64] {
        &self.values[..self.len]
    }

    /// Copies up to `count` more of its rows. Each width of row has its own unrolled loop.
    #[inline(never)]
    pub(super) fn copy(&mut self, data: &RowData<'_>, count: usize) {
        let data = *data;
        match data.row_words {
            0 => self.copy_rows::<0>(data, count),
            1 => self.copy_rows::<1>(data, count),
            2 => self.copy_rows::<2>(data, count),
            3 => self.copy_rows::<3>(data, count),
            4 => self.copy_rows::<4>(data, count),
            5 => self.copy_rows::<5>(data, count),
            6 => self.copy_rows::<6>(data, count),
            7 => self.copy_rows::<7>(data, count),
            _ => self.copy_rows::<MAX_ROW_WORDS>(data, count),
        }
    }

    #[inline(always)]
    fn copy_rows<const WORDS: usize>(&mut self, data: RowData<'_>, count: usize) {
        let (start, end) = (self.copied, self.len.min(self.copied + count).min(BATCH_ROWS));
        let (rows, words, values) = (&*self.rows, &mut *self.words, &mut *self.values);
        assert!(data.words.len() >= data.values.len() * WORDS);
        for at in start..end {
            prefetch_row(data, WORDS, rows[at + PREFETCH_DISTANCE]);
            let row = rows[at] as usize;
            values[at] = data.values[row];
            // SAFETY: `row` has just indexed `values`, and by the assertion each such row has its words.
            let source = unsafe { data.words.get_unchecked(row * WORDS..(row + 1) * WORDS) };
            words.iter_mut().zip(source).for_each(|(buffer, &word)| buffer[at] = word);
        }
        self.copied = end;
    }
}

#[inline(always)]
fn prefetch_row(data: RowData<'_>, row_words: usize, row: u32) {
    let first_word = data.words.as_ptr().wrapping_add(row as usize * row_words);
    if row_words > 0 {
        prefetch(first_word.addr());
    }
    // A row whose size is no power of two may straddle two cache lines.
    if !row_words.is_power_of_two() && row_words > 0 {
        prefetch(first_word.wrapping_add(row_words - 1).addr());
    }
    prefetch(data.values.as_ptr().wrapping_add(row as usize).addr());
}
