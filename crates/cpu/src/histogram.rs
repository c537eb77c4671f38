//! One node's sums for one tile.

use std::ops::{Add, Range};

use boskage_train::binning::BYTE_BINS;
use boskage_train::fixed_point::GradientPair;
use bytemuck::{Pod, Zeroable};

use crate::batch::BATCH_ROWS;
use crate::layout::Group;
use crate::pool::Pool;

pub(crate) const LANES: usize = 8;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [i64; LANES]);

/// One integer for each cell of a tile.
pub(crate) struct Plane {
    pub lines: Vec<Line>,
    /// A bit for each line that may not be all zero. In a large sparse tile most are clear, and
    /// every operation passes over those lines.
    pub touched: Vec<u64>,
}

impl Plane {
    pub(crate) fn new(lines: usize) -> Self {
        // The padding lets any byte index any group with no bounds check.
        Self { lines: bytemuck::zeroed_vec(lines + BYTE_BINS), touched: vec![0; lines / 64 + 1] }
    }

    /// The stretches of touched lines, in order.
    #[inline]
    pub(crate) fn runs(touched: &[u64]) -> impl Iterator<Item = Range<usize>> {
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

    #[inline(always)]
    pub(crate) fn cells(&self) -> &[i64] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        for run in Self::runs(&self.touched) {
            self.lines[run].fill(Line::zeroed());
        }
        self.touched.fill(0);
    }

    pub(crate) fn touch_first(&mut self, lines: usize) {
        self.touched[..lines / 64].fill(u64::MAX);
        self.touched[lines / 64] |= (1 << (lines % 64)) - 1;
    }

    #[inline(always)]
    pub(crate) fn add_to(&mut self, cell: usize, value: i64, marks_touch: bool) {
        let (line, lane) = (cell / LANES, cell % LANES);
        self.lines[line].0[lane] = self.lines[line].0[lane].wrapping_add(value);
        if marks_touch {
            self.touched[line / 64] |= 1 << (line % 64);
        }
    }

    /// Each lane's sum over some lines.
    #[inline(always)]
    pub(crate) fn sum(&self, lines: Range<usize>) -> [i64; LANES] {
        let mut sums = [0i64; LANES];
        for line in &self.lines[lines] {
            sums = std::array::from_fn(|lane| sums[lane].wrapping_add(line.0[lane]));
        }
        sums
    }

    /// Adds to the zero bin of each column in a group whatever its cells lack of `total`.
    #[inline(always)]
    fn complete(&mut self, group: &Group, total: i64) {
        let sums = self.sum(group.lines.clone());
        for (member, sum) in group.members().zip(sums) {
            self.add_to(member.cell(member.zero_bin), total.wrapping_sub(sum), true);
        }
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

/// At least the sums of some rows' absolute gradients and of their hessians, so no cell exceeds it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load(pub u64, pub u64);

impl Load {
    /// Stays what it is under sums and differences.
    pub(crate) const UNKNOWN: Self = Self(u64::MAX, u64::MAX);

    /// Of a batch. Each row's sizes are rounded up, so that they can be summed in 32 bits.
    #[inline(always)]
    pub(crate) fn of(packed: &[i64]) -> Self {
        const DROPPED_BITS: u32 = BATCH_ROWS.ilog2();
        let mut sums = [0u32; 2 * LANES];
        let (lines, rest) = bytemuck::cast_slice::<i64, i32>(packed).as_chunks::<{ 2 * LANES }>();
        let mut add = |halves: &[i32]| {
            for (sum, half) in sums.iter_mut().zip(halves) {
                *sum += (half.unsigned_abs() >> DROPPED_BITS) + 1;
            }
        };
        lines.iter().for_each(|line| add(line));
        add(rest);
        let total = unpack(bytemuck::cast::<_, [i64; LANES]>(sums).iter().sum());
        Self(
            u64::from(total.gradient as u32) << DROPPED_BITS,
            (total.hessian as u64) << DROPPED_BITS,
        )
    }

    pub(crate) fn fits_packed(self) -> bool {
        self.0.max(self.1) < 1 << 31
    }

    fn without(self, part: Self) -> Self {
        if self.0 == u64::MAX { self } else { Self(self.0 - part.0, self.1 - part.1) }
    }
}

impl Add for Load {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0), self.1.saturating_add(other.1))
    }
}

#[inline(always)]
pub(crate) fn pack(sums: GradientPair) -> i64 {
    (sums.gradient << 32).wrapping_add(sums.hessian)
}

#[inline(always)]
pub(crate) fn unpack(packed: i64) -> GradientPair {
    GradientPair { gradient: packed >> 32, hessian: packed & 0xffff_ffff }
}

pub(crate) struct Histogram {
    /// Without `gradients`, each cell has the gradient in its upper half and the hessian in its
    /// lower half. With them, it has only the hessian.
    pub plane: Plane,
    pub gradients: Option<Plane>,
    pub load: Load,
}

impl Histogram {
    pub(crate) fn packed(plane: Plane, load: Load) -> Self {
        Self { plane, gradients: None, load }
    }

    pub(crate) fn into_planes(self) -> impl Iterator<Item = Plane> {
        self.gradients.into_iter().chain([self.plane])
    }

    #[inline(always)]
    pub(crate) fn cell(&self, index: usize) -> GradientPair {
        let cell = self.plane.cells()[index];
        match &self.gradients {
            None => unpack(cell),
            Some(gradients) => GradientPair { gradient: gradients.cells()[index], hessian: cell },
        }
    }

    /// Whether any of these lines may hold anything.
    #[inline(always)]
    pub(crate) fn touches(&self, lines: Range<usize>) -> bool {
        let (first, last) = (lines.start / 64, (lines.end - 1) / 64);
        let masks = (u64::MAX << (lines.start % 64), u64::MAX >> (63 - (lines.end - 1) % 64));
        (first..=last).any(|at| {
            let mask = if at == first { masks.0 } else { u64::MAX }
                & if at == last { masks.1 } else { u64::MAX };
            self.plane.touched[at] & mask != 0
        })
    }

    /// Adds the first cell of each pair to the second.
    pub(crate) fn spread(&mut self, pairs: &[(u32, u32)]) {
        for plane in [&mut self.plane].into_iter().chain(&mut self.gradients) {
            for &(from, to) in pairs {
                plane.add_to(to as usize, plane.cells()[from as usize], false);
            }
        }
    }

    /// Fills in a group's zero bins, which hold what the other bins do not.
    #[inline(always)]
    pub(crate) fn complete(&mut self, group: &Group, total: GradientPair) {
        match &mut self.gradients {
            None => self.plane.complete(group, pack(total)),
            Some(gradients) => {
                gradients.complete(group, total.gradient);
                self.plane.complete(group, total.hessian);
            }
        }
    }

    /// The histogram of this one's rows and any other's.
    #[inline(always)]
    pub(crate) fn joined(self, other: Option<Self>, pool: &Pool) -> Self {
        let Some(other) = other else { return self };
        let (mut sum, part) = if self.gradients.is_some() { (self, other) } else { (other, self) };
        if sum.gradients.is_none() && (sum.load + part.load).fits_packed() {
            sum.plane.add(&part.plane, |cell| cell);
            sum.load = sum.load + part.load;
        } else {
            sum = sum.add_wide(&part, part.load, pool, |cell| cell);
        }
        pool.recycle(part);
        sum
    }

    /// The histogram of this one's rows without those of `part`.
    #[inline(always)]
    pub(crate) fn without(mut self, part: &Self, pool: &Pool) -> Self {
        let load = self.load.without(part.load);
        if self.gradients.is_none() && part.gradients.is_none() {
            self.plane.add(&part.plane, i64::wrapping_neg);
        } else {
            self = self.add_wide(part, Load::default(), pool, i64::wrapping_neg);
            if let Some(gradients) = self.gradients.take_if(|_| load.fits_packed()) {
                self.plane.add(&gradients, |gradient| gradient << 32);
                pool.recycle(Self::packed(gradients, load));
            }
        }
        Self { load, ..self }
    }

    #[inline(always)]
    fn add_wide(self, other: &Self, more: Load, pool: &Pool, sign: impl Fn(i64) -> i64) -> Self {
        self.widened(
            more,
            pool,
            #[inline(always)]
            |half, plane| match (&other.gradients, half) {
                (None, 0) => plane.add(&other.plane, |cell| sign(unpack(cell).gradient)),
                (None, _) => plane.add(&other.plane, |cell| sign(unpack(cell).hessian)),
                (Some(gradients), 0) => plane.add(gradients, &sign),
                (Some(_), _) => plane.add(&other.plane, &sign),
            },
        )
    }

    /// Parts the gradients from the hessians, and calls `add` with 0 for those and 1 for these.
    #[inline(always)]
    pub(crate) fn widened(
        self,
        more: Load,
        pool: &Pool,
        mut add: impl FnMut(usize, &mut Plane),
    ) -> Self {
        let Self { mut plane, gradients, load } = self;
        let mut gradients = gradients.unwrap_or_else(|| {
            let mut gradients = pool.take();
            gradients.add(&plane, |cell| unpack(cell).gradient);
            for run in Plane::runs(&plane.touched) {
                let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut plane.lines[run]);
                cells.iter_mut().for_each(|cell| *cell = unpack(*cell).hessian);
            }
            gradients
        });
        add(0, &mut gradients);
        add(1, &mut plane);
        Self { plane, gradients: Some(gradients), load: load + more }
    }
}
