//! Some trees as a list of steps that is the same for every row. The CPU and the GPU run it alike.
//!
//! A *fork* asks about one feature and has two *branches*, each worth a constant plus the forks
//! that hang from it. A row is *hot* on a branch if its value of that feature passes every test of
//! the feature on the way there. At each [`Point`], the first branch gets the share
//!
//! ```text
//! gate = fraction + pull * point.gate,  where  pull = hot - fraction * (hot before the fork)
//! ```
//!
//! of what reaches the fork, and the second gets the rest. The way down finds each branch's
//! *reach*, and the way up its *value*. The fork's feature is credited with the sum over points of
//! `pull * point.weight * reach * (first value - second value)`.

use bytemuck::{Pod, Zeroable};

/// A visit to a fork. Branches are named by their places on a stack, where the root is 0.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub threshold: f64,
    /// The first branch's share if the feature is unknown. It is at most a half, so that a branch
    /// which nothing reaches has a gate of exactly 0.
    pub fraction: f64,
    /// The constant of each branch.
    pub constants: [f64; 2],
    pub flags: u32,
    pub slot: u32,
    /// The branch that the fork hangs from.
    pub parent: u32,
    /// The nearest branch above that tested the same feature, or else the root.
    pub previous: u32,
    /// The [`Point`]s for the way to `previous`.
    pub table: u32,
    /// The sum that the feature's credit goes to.
    pub sum: u32,
    /// Where its set of categories, or its term, starts in [`TreeShapProgram::words`].
    pub first_word: u32,
    pub words: u32,
    pub first_partner: u32,
    pub partners: u32,
    /// The step after those of the first branch.
    pub second_start: u32,
    /// The first of its own two branches.
    pub branch: u32,
}

impl Step {
    /// The visit on the way down.
    pub const OPENS: u32 = 1;
    /// The visit on the way up. A fork that nothing hangs from has one step for both.
    pub const CLOSES: u32 = 2;
    /// Values at most the threshold, or in the set, take the first branch. Else the others do.
    pub const LEFT_IS_FIRST: u32 = 4;
    pub const MISSING_IS_FIRST: u32 = 8;
    /// The words have a bit for each category.
    pub const HAS_SET: u32 = 16;
    /// The first constant is a linear term. The words have its slope, centre, lower and upper end.
    pub const HAS_TERM: u32 = 32;

    #[inline(always)]
    pub(super) fn is(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}

/// Factors at one quadrature point `t`, for a feature whose fractions so far multiply to `z`. A hot
/// row has come this far with the chance `p = z + t (1 - z)`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    /// `t / p`.
    pub gate: f64,
    /// The gate's derivative, times the point's weight.
    pub weight: f64,
    /// The derivative of the logarithm of the chance, for a hot row less that for any other.
    pub lift: f64,
}

impl Point {
    pub(super) fn new((t, weight): (f64, f64), z: f64) -> Self {
        let p = z + t * (1.0 - z);
        Self { gate: t / p, weight: weight * z / (p * p), lift: 1.0 / (p * (1.0 - t)) }
    }
}

/// Another feature on the way to a fork, which the fork's own feature interacts with.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Partner {
    /// The nearest branch that tested it.
    pub branch: u32,
    pub table: u32,
    pub sum: u32,
}

#[derive(Clone, Debug, Default)]
pub struct TreeShapProgram {
    pub steps: Vec<Step>,
    /// Each has `points` points. The first is for a feature that has not been tested.
    pub tables: Vec<Point>,
    pub words: Vec<u64>,
    pub partners: Vec<Partner>,
    pub points: usize,
    /// How many the stack holds at most.
    pub branches: usize,
    /// Where each sum is added: among its [`ShapBatch`](super::ShapBatch)'s totals.
    pub totals: Vec<usize>,
    pub(super) output: usize,
    /// What the trees give when no feature is known.
    pub(super) bias: f64,
}

impl TreeShapProgram {
    #[inline(always)]
    pub(super) fn table(&self, table: u32) -> &[Point] {
        &self.tables[table as usize * self.points..][..self.points]
    }
}
