//! Adds a batch of rows to the cells of a dense tile. Most of a fit's time is spent here.
//!
//! A pass adds one word of each row, whose cells fit in the nearest cache.

use boskage_math::Simd;
use boskage_train::binning::BYTE_BINS;

use crate::batch::{Batch, Origin};
use crate::histogram::{LANES, Line};
use crate::layout::{Field, Storage, Tile};

/// Rows that are added between two turns at fetching.
const STRIP: usize = 16;
/// The most fields whose places fit in registers.
const MAX_PICKED: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct Pass {
    word: usize,
    first_line: usize,
    fields: Fields,
}

#[derive(Clone, Debug)]
enum Fields {
    /// So many bytes, from the lowest up.
    Leading(usize),
    /// The lowest bit and the lane of each.
    Picked(Vec<(usize, usize)>),
}

/// The passes that add at least the `wanted` fields.
pub(crate) fn plan(tile: &Tile, is_wanted: impl Fn(&Field) -> bool) -> Vec<Pass> {
    let (mut passes, bits) = (Vec::new(), tile.storage.bits());
    let is_dense = matches!(tile.storage, Storage::Bytes | Storage::Words);
    for (word, fields) in tile.fields.chunks(64 / bits).enumerate().filter(|_| is_dense) {
        let first_line = fields[0].first_cell / LANES;
        let places = fields.iter().zip((0..).step_by(bits)).filter(|(field, _)| is_wanted(field));
        let wanted = Vec::from_iter(places.map(|(field, bit)| (bit, field.first_cell % LANES)));
        match wanted.last() {
            // Picking costs about as much as one field more.
            Some(&(_, last)) if tile.storage == Storage::Bytes && last <= wanted.len() => {
                passes.push(Pass { word, first_line, fields: Fields::Leading(last + 1) });
            }
            _ => passes.extend(wanted.chunks(MAX_PICKED).map(|picked| Pass {
                word,
                first_line,
                fields: Fields::Picked(picked.to_vec()),
            })),
        }
    }
    passes
}

/// The batch that is fetched meanwhile.
pub(crate) struct Next<'a> {
    pub batch: &'a mut Batch,
    pub origin: Origin<'a>,
}

/// Adds `values`, one for each row of the `batch`, and copies a like number of the `next` rows.
pub(crate) fn add(
    (simd, storage, passes): (Simd, Storage, &[Pass]),
    (batch, values): (&Batch, &[i64]),
    lines: &mut [Line],
    next: &mut Next<'_>,
) {
    for (index, pass) in passes.iter().enumerate() {
        let pace = (index + 1) * STRIP / passes.len() - index * STRIP / passes.len();
        let rows = Rows { words: batch.words(pass.word), values, next, pace };
        let lines = &mut lines[pass.first_line..];
        match &pass.fields {
            Fields::Leading(1) => rows.add_leading::<1>(simd, lines),
            Fields::Leading(2) => rows.add_leading::<2>(simd, lines),
            Fields::Leading(3) => rows.add_leading::<3>(simd, lines),
            Fields::Leading(4) => rows.add_leading::<4>(simd, lines),
            Fields::Leading(5) => rows.add_leading::<5>(simd, lines),
            Fields::Leading(6) => rows.add_leading::<6>(simd, lines),
            Fields::Leading(7) => rows.add_leading::<7>(simd, lines),
            Fields::Leading(_) => rows.add_leading::<LANES>(simd, lines),
            Fields::Picked(picked) => match storage {
                Storage::Bytes => rows.add_some::<0xff>(simd, picked, lines),
                _ => rows.add_some::<0xffff>(simd, picked, lines),
            },
        }
    }
}

struct Rows<'a, 'n> {
    words: &'a [u64],
    values: &'a [i64],
    next: &'a mut Next<'n>,
    /// The rows to fetch for each strip.
    pace: usize,
}

impl Rows<'_, '_> {
    fn add_leading<const FIELDS: usize>(self, simd: Simd, lines: &mut [Line]) {
        simd.inline(
            #[inline(always)]
            || {
                let cells = lines[..BYTE_BINS].as_mut_ptr().cast::<i64>();
                self.each(|word, value| {
                    for lane in 0..FIELDS {
                        // SAFETY: that is the offset of one of the first `BYTE_BINS` lines, and
                        // `FIELDS` is at most the lanes of a line.
                        let cell =
                            unsafe { &mut *cells.byte_add(offset_of_line(word, lane)).add(lane) };
                        *cell = cell.wrapping_add(value);
                    }
                });
            },
        );
    }

    fn add_some<const MASK: usize>(
        self,
        simd: Simd,
        picked: &[(usize, usize)],
        lines: &mut [Line],
    ) {
        match picked.len() {
            1 => self.add_picked::<1, MASK>(simd, picked, lines),
            2 => self.add_picked::<2, MASK>(simd, picked, lines),
            3 => self.add_picked::<3, MASK>(simd, picked, lines),
            _ => self.add_picked::<MAX_PICKED, MASK>(simd, picked, lines),
        }
    }

    fn add_picked<const FIELDS: usize, const MASK: usize>(
        self,
        simd: Simd,
        picked: &[(usize, usize)],
        lines: &mut [Line],
    ) {
        simd.inline(
            #[inline(always)]
            || {
                let picked: [_; FIELDS] = std::array::from_fn(|at| picked[at]);
                let lines = if MASK < BYTE_BINS { &mut lines[..BYTE_BINS] } else { lines };
                self.each(|word, value| {
                    for (bit, lane) in picked {
                        let cell = &mut lines[(word >> bit) as usize & MASK].0[lane % LANES];
                        *cell = cell.wrapping_add(value);
                    }
                });
            },
        );
    }

    #[inline(always)]
    fn each(self, mut add: impl FnMut(u64, i64)) {
        let ((words, last_words), (values, last_values)) =
            (self.words.as_chunks::<STRIP>(), self.values.as_chunks::<STRIP>());
        for (words, values) in words.iter().zip(values) {
            self.next.batch.copy(&self.next.origin, self.pace);
            // A load may have to wait for earlier stores, so a few rows' come first.
            for (&words, &values) in words.as_chunks::<4>().0.iter().zip(values.as_chunks::<4>().0)
            {
                (0..4).for_each(|row| add(words[row], values[row]));
            }
        }
        last_words.iter().zip(last_values).for_each(|(&word, &value)| add(word, value));
    }
}

/// One byte of `word`, times the size of a line.
#[inline(always)]
fn offset_of_line(word: u64, byte: usize) -> usize {
    const LINE_BITS: u32 = size_of::<Line>().ilog2();
    #[allow(unused_mut, reason = "only x86 changes it")]
    let mut turned = word.rotate_right((8 * byte as u32 + u64::BITS - LINE_BITS) % u64::BITS);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is no code. It keeps the compiler from making the rotation a copy and a shift,
    // which takes a seventh longer.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) turned, options(pure, nomem, nostack, preserves_flags));
    }
    turned as usize & 0xff << LINE_BITS
}
