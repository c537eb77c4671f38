//! The innermost loop: adds a batch of rows to the histogram of a dense tile.
//!
//! It computes `histogram[column][bin] += value` for each row and column. Each *pass* over the batch
//! takes one 64-bit word of every row, and so at most eight columns, whose cells fit in the L1 cache.

use boskage_math::Simd;
use boskage_train::binning::BYTE_BINS;

use super::batch::{Batch, Prefetcher};
use super::plane::Line;
use crate::bin_matrix::{Field, LANES, Storage, Tile};

/// After each strip of this many rows, a few rows of the next batch are prefetched.
const STRIP_ROWS: usize = 16;
/// The maximum number of picked fields whose positions fit in registers.
const MAX_PICKED: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Pass {
    /// Which word of the row it reads.
    word: usize,
    /// The first line of that word's group.
    first_line: usize,
    fields: PassFields,
}

#[derive(Clone, Debug)]
enum PassFields {
    /// This many bytes, from the lowest up. Byte `i` belongs to lane `i`.
    Leading(usize),
    /// Any fields, as column sampling leaves them.
    Picked(Vec<PickedField>),
}

#[derive(Clone, Copy, Debug)]
struct PickedField {
    /// Its lowest bit in the word.
    shift: usize,
    lane: usize,
}

/// The passes that add at least the wanted fields. A tile that is not dense has none.
pub(super) fn plan(tile: &Tile, is_wanted: impl Fn(&Field) -> bool) -> Vec<Pass> {
    let mut passes = Vec::new();
    if !matches!(tile.storage, Storage::Dense8 | Storage::Dense16) {
        return passes;
    }
    let bits = tile.storage.bits();
    for (word, fields) in tile.fields.chunks(64 / bits).enumerate() {
        let first_line = fields[0].first_cell / LANES;
        let pass = |fields| Pass { word, first_line, fields };
        let wanted = fields.iter().enumerate().filter(|(_, field)| is_wanted(field));
        let wanted = Vec::from_iter(wanted.map(|(index, field)| PickedField {
            shift: index * bits,
            lane: field.first_cell % LANES,
        }));
        match wanted.last() {
            // Picking costs about as much as one more field, so one unwanted field is added anyway.
            Some(last) if tile.storage == Storage::Dense8 && last.lane <= wanted.len() => {
                passes.push(pass(PassFields::Leading(last.lane + 1)));
            }
            _ => passes.extend(
                wanted.chunks(MAX_PICKED).map(|picked| pass(PassFields::Picked(picked.to_vec()))),
            ),
        }
    }
    passes
}

/// Adds `values`, one for each row of `batch`, and meanwhile prefetches as many rows of the `next` batch.
pub(super) fn run(
    passes: &[Pass],
    simd: Simd,
    storage: Storage,
    batch: &Batch,
    values: &[i64],
    lines: &mut [Line],
    next: &mut Prefetcher<'_>,
) {
    for (index, pass) in passes.iter().enumerate() {
        // The passes share the prefetching evenly.
        let prefetches_per_strip =
            (index + 1) * STRIP_ROWS / passes.len() - index * STRIP_ROWS / passes.len();
        let rows = PassRows { words: batch.words(pass.word), values, next, prefetches_per_strip };
        let lines = &mut lines[pass.first_line..];
        // Each number of fields has its own unrolled loop.
        match &pass.fields {
            PassFields::Leading(1) => rows.add_leading::<1>(simd, lines),
            PassFields::Leading(2) => rows.add_leading::<2>(simd, lines),
            PassFields::Leading(3) => rows.add_leading::<3>(simd, lines),
            PassFields::Leading(4) => rows.add_leading::<4>(simd, lines),
            PassFields::Leading(5) => rows.add_leading::<5>(simd, lines),
            PassFields::Leading(6) => rows.add_leading::<6>(simd, lines),
            PassFields::Leading(7) => rows.add_leading::<7>(simd, lines),
            PassFields::Leading(_) => rows.add_leading::<LANES>(simd, lines),
            PassFields::Picked(picked) => match storage {
                Storage::Dense8 => rows.add_picked::<0xff>(simd, picked, lines),
                _ => rows.add_picked::<0xffff>(simd, picked, lines),
            },
        }
    }
}

/// What one pass reads: a word and a value for each row.
struct PassRows<'a, 'n> {
    words: &'a [u64],
    values: &'a [i64],
    next: &'a mut Prefetcher<'n>,
    prefetches_per_strip: usize,
}

impl PassRows<'_, '_> {
    fn add_leading<const FIELDS: usize>(self, simd: Simd, lines: &mut [Line]) {
        simd.inline(
            #[inline(always)]
            || {
                let cells = lines[..BYTE_BINS].as_mut_ptr().cast::<i64>();
                self.for_each(|word, value| {
                    for lane in 0..FIELDS {
                        // SAFETY: the offset is that of one of the first `BYTE_BINS` lines, and
                        // `FIELDS` is at most the lanes of a line.
                        let cell =
                            unsafe { &mut *cells.byte_add(line_offset(word, lane)).add(lane) };
                        *cell = cell.wrapping_add(value);
                    }
                });
            },
        );
    }

    /// `MASK` has a set bit for each bit of a field.
    fn add_picked<const MASK: usize>(self, simd: Simd, picked: &[PickedField], lines: &mut [Line]) {
        match picked.len() {
            1 => self.add_picked_unrolled::<1, MASK>(simd, picked, lines),
            2 => self.add_picked_unrolled::<2, MASK>(simd, picked, lines),
            3 => self.add_picked_unrolled::<3, MASK>(simd, picked, lines),
            _ => self.add_picked_unrolled::<MAX_PICKED, MASK>(simd, picked, lines),
        }
    }

    fn add_picked_unrolled<const FIELDS: usize, const MASK: usize>(
        self,
        simd: Simd,
        picked: &[PickedField],
        lines: &mut [Line],
    ) {
        simd.inline(
            #[inline(always)]
            || {
                let picked: [_; FIELDS] = std::array::from_fn(|index| picked[index]);
                // This slicing and the `% LANES` change nothing, but remove bounds checks.
                let lines = if MASK < BYTE_BINS { &mut lines[..BYTE_BINS] } else { lines };
                self.for_each(|word, value| {
                    for PickedField { shift, lane } in picked {
                        let cell = &mut lines[(word >> shift) as usize & MASK].0[lane % LANES];
                        *cell = cell.wrapping_add(value);
                    }
                });
            },
        );
    }

    /// Calls `add(word, value)` for each row.
    #[inline(always)]
    fn for_each(self, mut add: impl FnMut(u64, i64)) {
        let (word_strips, last_words) = self.words.as_chunks::<STRIP_ROWS>();
        let (value_strips, last_values) = self.values.as_chunks::<STRIP_ROWS>();
        // A local copy stays in registers.
        let mut next = *self.next;
        for (words, values) in word_strips.iter().zip(value_strips) {
            next.advance(self.prefetches_per_strip);
            // A load may have to wait for earlier stores, so four rows are loaded before any is added.
            for (&words, &values) in words.as_chunks::<4>().0.iter().zip(values.as_chunks::<4>().0)
            {
                (0..4).for_each(|row| add(words[row], values[row]));
            }
        }
        *self.next = next;
        last_words.iter().zip(last_values).for_each(|(&word, &value)| add(word, value));
    }
}

/// `(word >> 8 * byte & 0xff) * size_of::<Line>()`, as one rotation and one mask.
#[inline(always)]
fn line_offset(word: u64, byte: usize) -> usize {
    const LINE_BITS: u32 = size_of::<Line>().ilog2();
    #[allow(unused_mut, reason = "only x86 changes it")]
    let mut rotated = word.rotate_right((8 * byte as u32 + u64::BITS - LINE_BITS) % u64::BITS);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the assembly is empty. It keeps the compiler from turning the rotation into a copy and
    // a shift, with which the loop takes a seventh longer.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) rotated, options(pure, nomem, nostack, preserves_flags));
    }
    #[allow(unused_mut, reason = "only ARM changes it")]
    let mut mask: usize = 0xff << LINE_BITS;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the assembly is empty. With the mask in a register, one instruction both shifts and masks.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) mask, options(pure, nomem, nostack, preserves_flags));
    }
    rotated as usize & mask
}
