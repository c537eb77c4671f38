//! Takes a node's rows a few hundred at a time, and copies what they need together.
//!
//! A deep node's rows lie far apart, so each costs a trip to memory. The next batch is therefore
//! fetched a few rows at a time, in between the additions of the present one.

use boskage_math::prefetch;

use crate::layout::ROW_WORDS;

/// Few enough that two batches stay in cache, and enough to repay bringing a group's cells there.
pub(crate) const BATCH_ROWS: usize = 1024;
/// Not a power of two, so that lists which fill in step do not compete for one place in the cache.
const LIST_STRIDE: usize = BATCH_ROWS + 8;
/// How many rows before it is copied a row is asked for.
const LOOK_AHEAD: usize = 32;

/// Some of one block's rows, counted from its first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Run<'a> {
    pub first_row: usize,
    pub rows: &'a [u16],
}

/// What a batch is copied from, by row.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    /// A dense tile, or nothing.
    pub words: &'a [u64],
    pub row_words: usize,
    pub values: &'a [i64],
}

pub(crate) struct Batch {
    /// The rows' numbers in the shard, and some to spare.
    rows: Box<[u32; BATCH_ROWS + LOOK_AHEAD]>,
    len: usize,
    copied: usize,
    /// A list for each word of a row.
    words: Box<[[u64; LIST_STRIDE]; ROW_WORDS]>,
    values: Box<[i64; BATCH_ROWS]>,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            rows: Box::new([0; BATCH_ROWS + LOOK_AHEAD]),
            len: 0,
            copied: 0,
            words: Box::new([[0; LIST_STRIDE]; ROW_WORDS]),
            values: Box::new([0; BATCH_ROWS]),
        }
    }
}

impl Batch {
    /// Chooses its rows: what is left of `run`, and then from the `later` ones.
    #[inline(always)]
    pub(crate) fn choose<'a>(
        &mut self,
        run: &mut Run<'a>,
        later: &mut dyn Iterator<Item = Run<'a>>,
        origin: Origin<'_>,
    ) {
        (self.len, self.copied) = (0, 0);
        while self.len < BATCH_ROWS {
            if run.rows.is_empty() {
                let Some(next) = later.next() else { break };
                *run = next;
            }
            let (taken, first) = (run.rows.len().min(BATCH_ROWS - self.len), run.first_row as u32);
            for (place, &row) in self.rows[self.len..][..taken].iter_mut().zip(run.rows) {
                *place = first + u32::from(row);
            }
            (self.len, run.rows) = (self.len + taken, &run.rows[taken..]);
        }
        let last = self.rows[self.len.saturating_sub(1)];
        self.rows[self.len..][..LOOK_AHEAD].fill(last);
        self.rows[..LOOK_AHEAD].iter().for_each(|&row| ask_for(origin, origin.row_words, row));
    }

    pub(crate) fn rows(&self) -> &[u32] {
        &self.rows[..self.len]
    }

    pub(crate) fn words(&self, word: usize) -> &[u64] {
        &self.words[word][..self.len]
    }

    pub(crate) fn values(&self) -> &[i64] {
        &self.values[..self.len]
    }

    /// Copies up to `count` more of its rows.
    #[inline(never)]
    pub(crate) fn copy(&mut self, origin: &Origin<'_>, count: usize) {
        let origin = *origin;
        match origin.row_words {
            0 => self.copy_rows::<0>(origin, count),
            1 => self.copy_rows::<1>(origin, count),
            2 => self.copy_rows::<2>(origin, count),
            3 => self.copy_rows::<3>(origin, count),
            4 => self.copy_rows::<4>(origin, count),
            5 => self.copy_rows::<5>(origin, count),
            6 => self.copy_rows::<6>(origin, count),
            7 => self.copy_rows::<7>(origin, count),
            _ => self.copy_rows::<ROW_WORDS>(origin, count),
        }
    }

    #[inline(always)]
    fn copy_rows<const WORDS: usize>(&mut self, origin: Origin<'_>, count: usize) {
        let (start, end) = (self.copied, self.len.min(self.copied + count).min(BATCH_ROWS));
        let (rows, words, values) = (&*self.rows, &mut *self.words, &mut *self.values);
        assert!(origin.words.len() >= origin.values.len() * WORDS);
        for at in start..end {
            ask_for(origin, WORDS, rows[at + LOOK_AHEAD]);
            let row = rows[at] as usize;
            values[at] = origin.values[row];
            // SAFETY: the row has a value, and the assertion above gives it as many words.
            let source = unsafe { origin.words.get_unchecked(row * WORDS..(row + 1) * WORDS) };
            words.iter_mut().zip(source).for_each(|(list, &word)| list[at] = word);
        }
        self.copied = end;
    }
}

#[inline(always)]
fn ask_for(origin: Origin<'_>, row_words: usize, row: u32) {
    let first = origin.words.as_ptr().wrapping_add(row as usize * row_words);
    if row_words > 0 {
        prefetch(first.addr());
    }
    if !row_words.is_power_of_two() && row_words > 0 {
        prefetch(first.wrapping_add(row_words - 1).addr());
    }
    prefetch(origin.values.as_ptr().wrapping_add(row as usize).addr());
}
