//! The instructions that compute SHAP values. The CPU and the GPU run the same ones.
//!
//! A *fork* tests one feature and has two *branches*. A branch is worth a constant plus the forks
//! below it. If the feature is unknown, a `fraction` of the probability takes the first branch: its
//! part of the cover. As in TreeSHAP, a row is *hot* (1, or else 0) on a branch if its own value
//! passes every test of the feature on the path there.
//!
//! Let the feature be known with probability `t`, and let `z` be the product of its fractions on a
//! path. A row passes its tests there with probability `p = z + t (hot - z)`. So the probability of
//! the first branch, given that the fork is reached, is
//!
//! ```text
//! gate = p_after / p_before = fraction + pull * t / p_before
//! pull = hot_after - fraction * hot_before
//! ```
//!
//! A row that was cold already has no `pull`, so `t / p_before` is needed only for hot rows, and is
//! tabulated for each quadrature [`Point`]. The way down multiplies gates into each branch's
//! probability, its *reach*. The way up finds its expected *value*, and credits the fork's feature with
//!
//! ```text
//! ∫ d(gate)/dt * reach * (first value - second value) dt
//!     = Σ over points of  pull * point.weight * reach * (first value - second value)
//! ```

use bytemuck::{Pod, Zeroable};

/// A visit to a fork. Branches are identified by their positions on a stack, where the root is 0.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub threshold: f64,
    /// The fraction of rows that take the first branch if the feature is unknown: TreeSHAP's "zero
    /// fraction". It is at most a half, so that a branch which no row reaches has a gate of exactly
    /// 0.
    pub fraction: f64,
    /// The constant of each branch.
    pub constants: [f64; 2],
    pub flags: u32,
    /// The feature that it tests.
    pub slot: u32,
    /// The branch that the fork is below.
    pub parent: u32,
    /// The nearest branch above that tested the same feature, or else the root.
    pub previous: u32,
    /// The table of [`Point`]s for the feature's fractions up to `previous`.
    pub table: u32,
    /// The sum that the feature's credit goes to.
    pub sum: u32,
    /// Where its set of categories, or its term, starts in [`TreeShapProgram::words`].
    pub first_word: u32,
    pub words: u32,
    /// Where its [`Partner`]s start in [`TreeShapProgram::partners`].
    pub first_partner: u32,
    pub partners: u32,
    /// The first step of the second branch, to jump to if no row reaches the first.
    pub second_start: u32,
    /// The first of its own two branches.
    pub branch: u32,
}

impl Step {
    /// The visit on the way down.
    pub const OPENS: u32 = 1;
    /// The visit on the way up. A fork with no forks below it has one step for both visits.
    pub const CLOSES: u32 = 2;
    /// Values that are at most the threshold, or in the set, take the first branch. Without this
    /// flag, they take the second.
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

/// Factors at one quadrature point `t`, for a feature whose fractions on the path so far multiply
/// to `z`. A hot row gets this far with the probability `p = z + t (1 - z)`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    /// `t / p`.
    pub gate: f64,
    /// `d(t / p)/dt = z / p²`, times the point's quadrature weight.
    pub weight: f64,
    /// `d ln p / dt` for a hot row, minus the same for a cold row. Only interactions need it.
    pub lift: f64,
}

impl Point {
    pub(super) fn new(t: f64, weight: f64, z: f64) -> Self {
        let p = z + t * (1.0 - z);
        Self { gate: t / p, weight: weight * z / (p * p), lift: 1.0 / (p * (1.0 - t)) }
    }
}

/// Another feature on the path to a fork, which the fork's own feature interacts with.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Partner {
    /// The nearest branch that tested it.
    pub branch: u32,
    pub table: u32,
    pub sum: u32,
}

/// The steps for some trees and one output. It adds each feature's credit to one of its *sums*.
#[derive(Clone, Debug, Default)]
pub struct TreeShapProgram {
    pub steps: Vec<Step>,
    /// Tables of `points` points each. The first is for a feature that has not been tested yet.
    pub tables: Vec<Point>,
    /// The category sets and linear terms of the steps.
    pub words: Vec<u64>,
    pub partners: Vec<Partner>,
    pub points: usize,
    /// The maximum number of branches on the stack.
    pub branches: usize,
    /// For each sum, the total of its [`ShapBatch`](super::ShapBatch) that it is added to.
    pub totals: Vec<usize>,
    pub(super) output: usize,
    /// The trees' expected value when no feature is known.
    pub(super) bias: f64,
}

impl TreeShapProgram {
    #[inline(always)]
    pub(super) fn table(&self, table: u32) -> &[Point] {
        &self.tables[table as usize * self.points..][..self.points]
    }
}
