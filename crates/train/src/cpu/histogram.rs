//! One node's sums for one tile.

use std::ops::{Add, Range};
use std::sync::Mutex;

use boskage_runtime::Result;
use bytemuck::{Pod, Zeroable};

use super::layout::{Member, Storage, Tile};
use crate::Collective;
use crate::binning::BYTE_BINS;
use crate::fixed_point::Sums;

pub(super) const LANES: usize = 8;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line(pub [i64; LANES]);

/// One integer for each cell of a tile.
pub(super) struct Plane {
    pub lines: Vec<Line>,
    /// A bit for each line that may not be all zero. In a large sparse tile most are clear, and
    /// every operation passes over those lines.
    pub touched: Vec<u64>,
}

impl Plane {
    /// The stretches of touched lines, in order.
    #[inline]
    pub(super) fn runs(touched: &[u64]) -> impl Iterator<Item = Range<usize>> {
        touched.iter().enumerate().filter(|&(_, &word)| word != 0).flat_map(
            |(index, &(mut word))| {
                std::iter::from_fn(move || {
                    let start = (word != 0).then(|| word.trailing_zeros())?;
                    let end = start + (word >> start).trailing_ones();
                    word &= u64::MAX.checked_shl(end).unwrap_or(0);
                    Some(64 * index + start as usize..64 * index + end as usize)
                })
            },
        )
    }

    pub(super) fn cells(&self) -> &[i64] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub(super) fn add_to(&mut self, cell: usize, value: i64, marks_touch: bool) {
        let (line, lane) = (cell / LANES, cell % LANES);
        self.lines[line].0[lane] = self.lines[line].0[lane].wrapping_add(value);
        if marks_touch {
            self.touched[line / 64] |= 1 << (line % 64);
        }
    }

    /// Adds to the zero bin of each column in a group whatever its cells lack of `total`.
    #[inline(always)]
    fn complete(&mut self, group: &[Member], total: i64) {
        let mut lacking = [total; LANES];
        for line in &self.lines[group[0].lines()] {
            lacking = std::array::from_fn(|lane| lacking[lane].wrapping_sub(line.0[lane]));
        }
        for (member, lacking) in group.iter().zip(lacking) {
            self.add_to(member.first_cell + usize::from(member.zero_bin) * LANES, lacking, true);
        }
    }

    fn touch_first(&mut self, lines: usize) {
        self.touched[..lines / 64].fill(u64::MAX);
        self.touched[lines / 64] |= (1 << (lines % 64)) - 1;
    }

    #[inline(always)]
    fn add(&mut self, other: &Self, convert: impl Fn(i64) -> i64) {
        self.touched.iter_mut().zip(&other.touched).for_each(|(ours, theirs)| *ours |= theirs);
        for run in Self::runs(&other.touched) {
            for (ours, theirs) in self.lines[run.clone()].iter_mut().zip(&other.lines[run]) {
                ours.0 =
                    std::array::from_fn(|lane| ours.0[lane].wrapping_add(convert(theirs.0[lane])));
            }
        }
    }
}

/// Spare planes for one tile.
pub(super) struct Pool {
    lines: usize,
    tracks_touches: bool,
    spare: Mutex<Vec<Plane>>,
}

impl Pool {
    pub(super) fn new(tile: &Tile) -> Self {
        const LINES_WORTH_TRACKING: usize = 512;
        let tracks_touches = matches!(tile.storage, Storage::Sparse | Storage::Lone)
            && tile.lines >= LINES_WORTH_TRACKING;
        Self { lines: tile.lines, tracks_touches, spare: Mutex::default() }
    }

    /// Whether whoever writes to a plane must mark the lines as touched.
    pub(super) fn tracks_touches(&self) -> bool {
        self.tracks_touches
    }

    /// A plane of zeros.
    #[inline(always)]
    pub(super) fn take(&self) -> Plane {
        let spare = self.spare.lock().unwrap().pop();
        let mut plane = spare.unwrap_or_else(|| Plane {
            // The padding lets any byte index any group with no bounds check.
            lines: bytemuck::zeroed_vec(self.lines + BYTE_BINS),
            touched: vec![0; self.lines / 64 + 1],
        });
        Plane::runs(&plane.touched).for_each(|run| plane.lines[run].fill(Line::zeroed()));
        plane.touched.fill(0);
        if !self.tracks_touches {
            plane.touch_first(self.lines);
        }
        plane
    }

    pub(super) fn recycle(&self, histogram: Histogram) {
        let mut spare = self.spare.lock().unwrap();
        match histogram {
            Histogram::Packed(plane, _) => spare.push(plane),
            Histogram::Wide { gradients, hessians } => spare.extend([gradients, hessians]),
        }
    }
}

/// The sums of some rows' absolute gradients and of their hessians, which no cell can exceed.
#[derive(Clone, Copy, Default)]
pub(super) struct Load(pub u64, pub u64);

impl Load {
    pub(super) fn fits_packed(self) -> bool {
        self.0 < 1 << 31 && self.1 < 1 << 32
    }
}

impl Add for Load {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[inline(always)]
pub(super) fn unpack(packed: i64) -> Sums {
    Sums { gradient: packed >> 32, hessian: packed & 0xffff_ffff }
}

pub(super) enum Histogram {
    /// Each cell has the gradient in its upper half and the hessian in its lower half.
    Packed(Plane, Load),
    Wide {
        gradients: Plane,
        hessians: Plane,
    },
}

impl Histogram {
    #[inline(always)]
    pub(super) fn cell(&self, index: usize) -> Sums {
        match self {
            Self::Packed(plane, _) => unpack(plane.cells()[index]),
            Self::Wide { gradients, hessians } => {
                Sums { gradient: gradients.cells()[index], hessian: hessians.cells()[index] }
            }
        }
    }

    /// The cells that hold the hessians, and the bits of each that do.
    pub(super) fn hessians(&self) -> (&[i64], i64) {
        match self {
            Self::Packed(plane, _) => (plane.cells(), 0xffff_ffff),
            Self::Wide { hessians, .. } => (hessians.cells(), -1),
        }
    }

    pub(super) fn touched(&self) -> &[u64] {
        let (Self::Packed(plane, _) | Self::Wide { hessians: plane, .. }) = self;
        &plane.touched
    }

    /// Whether any of these lines may hold anything.
    #[inline(always)]
    pub(super) fn touches(&self, lines: Range<usize>) -> bool {
        let (first, last) = (lines.start / 64, (lines.end - 1) / 64);
        let masks = (u64::MAX << (lines.start % 64), u64::MAX >> (63 - (lines.end - 1) % 64));
        (first..=last).any(|at| {
            let mask = if at == first { masks.0 } else { u64::MAX }
                & if at == last { masks.1 } else { u64::MAX };
            self.touched()[at] & mask != 0
        })
    }

    /// Fills in the zero bins of a group in a sparse tile, which hold what the other bins do not.
    #[inline(always)]
    pub(super) fn complete(&mut self, group: &[Member], total: Sums) {
        match self {
            Self::Packed(plane, _) => plane.complete(group, (total.gradient << 32) + total.hessian),
            Self::Wide { gradients, hessians } => {
                gradients.complete(group, total.gradient);
                hessians.complete(group, total.hessian);
            }
        }
    }

    /// The histogram of this one's rows and the other's.
    #[inline(always)]
    pub(super) fn merged(self, other: Self, pool: &Pool) -> Self {
        let (sum, spent) = match (self, other) {
            (Self::Packed(mut plane, ours), Self::Packed(more, theirs))
                if (ours + theirs).fits_packed() =>
            {
                plane.add(&more, |cell| cell);
                (Self::Packed(plane, ours + theirs), Self::Packed(more, theirs))
            }
            (packed @ Self::Packed(..), other) | (other, packed) => {
                (other.add_wide(&packed, 1, pool), packed)
            }
        };
        pool.recycle(spent);
        sum
    }

    /// The histogram of this one's rows without those of `part`.
    #[inline(always)]
    pub(super) fn without(self, part: &Self, pool: &Pool) -> Self {
        match (self, part) {
            (Self::Packed(mut plane, ours), Self::Packed(less, theirs)) => {
                plane.add(less, i64::wrapping_neg);
                Self::Packed(plane, Load(ours.0 - theirs.0, ours.1 - theirs.1))
            }
            (whole, _) => whole.add_wide(part, -1, pool),
        }
    }

    #[inline(always)]
    fn add_wide(self, other: &Self, sign: i64, pool: &Pool) -> Self {
        let [mut gradients, mut hessians] = self.into_wide(pool);
        match other {
            Self::Packed(packed, _) => {
                gradients.add(packed, |cell| sign * unpack(cell).gradient);
                hessians.add(packed, |cell| sign * unpack(cell).hessian);
            }
            Self::Wide { gradients: more_gradients, hessians: more_hessians } => {
                gradients.add(more_gradients, |cell| sign * cell);
                hessians.add(more_hessians, |cell| sign * cell);
            }
        }
        Self::Wide { gradients, hessians }
    }

    /// The gradients and the hessians.
    #[inline(always)]
    pub(super) fn into_wide(self, pool: &Pool) -> [Plane; 2] {
        match self {
            Self::Wide { gradients, hessians } => [gradients, hessians],
            Self::Packed(mut packed, _) => {
                let mut gradients = pool.take();
                gradients.add(&packed, |cell| unpack(cell).gradient);
                for run in Plane::runs(&packed.touched) {
                    let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut packed.lines[run]);
                    cells.iter_mut().for_each(|cell| *cell = unpack(*cell).hessian);
                }
                [gradients, packed]
            }
        }
    }

    /// The histogram of every shard's rows.
    pub(super) fn summed_across(self, collective: &dyn Collective, pool: &Pool) -> Result<Self> {
        let [mut gradients, mut hessians] = self.into_wide(pool);
        for plane in [&mut gradients, &mut hessians] {
            plane.touch_first(pool.lines);
            collective.sum(bytemuck::cast_slice_mut(&mut plane.lines[..pool.lines]))?;
        }
        Ok(Self::Wide { gradients, hessians })
    }
}
