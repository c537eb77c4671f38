//! Gradient histograms: for one node and one tile, the sums of gradients and hessians in each bin.
//!
//! Only the smaller child of a split is built from its rows. Its sibling is the parent's histogram
//! minus that one, which the peers call *histogram subtraction*. Our sums are integers, so the
//! difference is exact.
//!
//! A histogram is *packed* while its sums are small enough: each cell then holds a gradient and a
//! hessian in [one integer](crate::packed), which halves both memory and additions. Otherwise it is
//! *wide*, with a [`Plane`] for each. A [`SumBound`] tells when it must widen, and when it may be
//! packed again.
//!
//! Cells hold no row counts. A search that needs them builds another histogram, with a hessian of 1
//! for each row.

mod all_reduce;
mod batch;
mod build;
mod passes;
mod plane;
mod plans;
mod pool;
mod small_node;
mod sum_bound;

use boskage_train::fixed_point::GradientPair;

pub(crate) use self::all_reduce::all_reduce;
pub(crate) use self::build::{BuildScratch, HistogramBuilder, Quantity};
pub(crate) use self::plane::{Line, Plane};
pub(crate) use self::plans::TreePlans;
pub(crate) use self::pool::{PlanePool, TilePools};
pub(crate) use self::small_node::{MAX_SMALL_ROWS, SmallNode};
pub(crate) use self::sum_bound::SumBound;
use crate::bin_matrix::{Group, Unbundling};
use crate::packed::{pack, unpack};

pub(crate) struct Histogram {
    /// Packed pairs; or only the hessians, if the histogram is wide.
    pub plane: Box<Plane>,
    /// `Some` if the histogram is wide.
    pub gradients: Option<Box<Plane>>,
    pub bound: SumBound,
}

/// One of the two planes of a wide histogram.
#[derive(Clone, Copy)]
enum Half {
    Gradients,
    Hessians,
}

impl Histogram {
    fn packed(plane: Box<Plane>, bound: SumBound) -> Self {
        Self { plane, gradients: None, bound }
    }

    #[inline(always)]
    pub(crate) fn is_packed(&self) -> bool {
        self.gradients.is_none()
    }

    pub(crate) fn into_planes(self) -> impl Iterator<Item = Box<Plane>> {
        self.gradients.into_iter().chain([self.plane])
    }

    fn planes_mut(&mut self) -> impl Iterator<Item = &mut Plane> {
        [&mut *self.plane].into_iter().chain(self.gradients.as_deref_mut())
    }

    #[inline(always)]
    pub(crate) fn cell(&self, index: usize) -> GradientPair {
        let cell = self.plane.cells()[index];
        match &self.gradients {
            None => unpack(cell),
            Some(gradients) => GradientPair { gradient: gradients.cells()[index], hessian: cell },
        }
    }

    /// Sums the cells of bundled columns from those of their bundles' codes.
    fn unbundle(&mut self, unbundling: &Unbundling) {
        for plane in self.planes_mut() {
            let cells: &mut [i64] = bytemuck::cast_slice_mut(&mut plane.lines);
            // Summing in a register spares each addition the wait for the last one's store.
            for (to, sources) in unbundling.iter() {
                let add = |sum: i64, &from: &u32| sum.wrapping_add(cells[from as usize]);
                cells[to] = sources.iter().fold(0, add);
            }
        }
    }

    /// Fills in the zero bins that a group omits: each holds the node's `total` minus the other bins.
    #[inline(always)]
    pub(crate) fn fill_zero_bins(&mut self, group: &Group, total: GradientPair) {
        match &mut self.gradients {
            None => self.plane.fill_zero_bins(group, pack(total)),
            Some(gradients) => {
                gradients.fill_zero_bins(group, total.gradient);
                self.plane.fill_zero_bins(group, total.hessian);
            }
        }
    }

    /// The histogram of this one's rows together with those of `other`, if there is one.
    #[inline(always)]
    pub(crate) fn plus(self, other: Option<Self>, pool: PlanePool<'_>) -> Self {
        let Some(other) = other else { return self };
        // Add into a wide one if there is any, so that a packed `sum` implies a packed `part`.
        let (mut sum, part) = if self.is_packed() { (other, self) } else { (self, other) };
        if sum.is_packed() && (sum.bound + part.bound).fits_packed() {
            sum.plane.add(&part.plane, |cell| cell);
        } else {
            sum.add_wide(&part, pool, |cell| cell);
        }
        sum.bound = sum.bound + part.bound;
        pool.release_warm(part.into_planes());
        sum
    }

    /// Histogram subtraction: turns a parent's histogram into that of the sibling of `child`.
    #[inline(always)]
    pub(crate) fn minus(mut self, child: &Self, pool: PlanePool<'_>) -> Self {
        self.bound = self.bound.without(child.bound);
        if self.is_packed() && child.is_packed() {
            self.plane.add(&child.plane, i64::wrapping_neg);
            return self;
        }
        self.add_wide(child, pool, i64::wrapping_neg);
        // The rows that remain may be few enough to pack again.
        if let Some(gradients) = self.gradients.take_if(|_| self.bound.fits_packed()) {
            self.plane.add(&gradients, |gradient| gradient << 32);
            pool.release_warm([gradients]);
        }
        self
    }

    /// Widens this histogram, and adds `sign(sum)` for each sum of `other`. It leaves `bound` alone.
    #[inline(always)]
    fn add_wide(&mut self, other: &Self, pool: PlanePool<'_>, sign: impl Fn(i64) -> i64) {
        for (half, plane) in self.widen(pool) {
            match (&other.gradients, half) {
                (None, Half::Gradients) => {
                    plane.add(&other.plane, |cell| sign(unpack(cell).gradient))
                }
                (None, Half::Hessians) => {
                    plane.add(&other.plane, |cell| sign(unpack(cell).hessian))
                }
                (Some(gradients), Half::Gradients) => plane.add(gradients, &sign),
                (Some(_), Half::Hessians) => plane.add(&other.plane, &sign),
            }
        }
    }

    /// Moves the gradients to a plane of their own, unless they have one. Returns both planes.
    #[inline(always)]
    fn widen(&mut self, pool: PlanePool<'_>) -> [(Half, &mut Plane); 2] {
        let gradients = match self.gradients.take() {
            Some(gradients) => gradients,
            None => {
                let mut gradients = pool.take_zeroed();
                gradients.add(&self.plane, |cell| unpack(cell).gradient);
                self.plane.map_in_place(|cell| unpack(cell).hessian);
                gradients
            }
        };
        [(Half::Gradients, self.gradients.insert(gradients)), (Half::Hessians, &mut self.plane)]
    }
}
