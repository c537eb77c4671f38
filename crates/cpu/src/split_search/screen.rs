//! A cheap upper bound on the scores of splits, which spares most of them the exact formula.
//!
//! Let `L` and `R` be the children's gradients, and `a` and `b` their hessians plus lambda. No L1
//! penalty, smoothing or constraint lets the split score more than `L²/a + R²/b`. The node fixes
//! `G = L + R` and `S = a + b`, and so
//!
//! ```text
//! L²/a + R²/b = G²/S + S × merit,   where   merit = (L - a × G/S)² / (a × b)
//! ```
//!
//! Merits are computed in `f32`, eight at a time and with an approximate reciprocal.
//! [`Screen::min_merit`] allows for all the error of that, so the screen never drops the best split.

use boskage_math::{F32Lanes, RECIPROCAL_ERROR};
use boskage_train::split::NodeStats;

use crate::bin_matrix::LANES;
use crate::histogram::{Line, SumBound};

/// Every threshold has at least this merit, so that 0 can mean that there is no threshold.
pub(super) const MIN_MERIT: f32 = f32::MIN_POSITIVE;
/// The relative error of one operation in `f32`.
const ROUNDING_ERROR: f64 = f32::EPSILON as f64 / 2.0;

/// The constants of one node.
#[derive(Clone, Copy)]
pub(super) struct Screen {
    lambda: f32,
    /// `G / S`.
    slope: f32,
    /// `S - lambda`. Subtracting the left child's hessian gives `b`.
    hessian_plus_lambda: f32,
    /// `G² / S`.
    unsplit_score: f64,
    /// `S`.
    penalised_hessian: f64,
    /// No allowed split has a smaller `a × b`, even after rounding.
    min_product: f32,
    /// A computed `sqrt(merit)` is at least `true × (1 - relative_error) - absolute_error`.
    relative_error: f64,
    absolute_error: f64,
}

impl Screen {
    /// For a packed histogram. `None` if a child may be too small a part of the node for `f32`.
    pub(super) fn new(NodeStats { total, gain, .. }: &NodeStats, bound: SumBound) -> Option<Self> {
        let (gradient, hessian) = total.to_real();
        let whole = hessian + 2.0 * gain.lambda;
        let smallest_child = gain.min_hessian + gain.lambda;
        // `b` is a difference, so its error is a few roundings of `S`, however small it is itself.
        let product_error = 16.0 * ROUNDING_ERROR * whole / smallest_child;
        let min_product = smallest_child * (whole - smallest_child) * (1.0 - product_error);
        let is_accurate_enough = product_error < 0.5 && min_product > 0.0 && whole < 1e15;
        is_accurate_enough.then(|| Self {
            lambda: gain.lambda as f32,
            slope: (gradient / whole) as f32,
            hessian_plus_lambda: (hessian + gain.lambda) as f32,
            unsplit_score: gradient * gradient / whole,
            penalised_hessian: whole,
            min_product: min_product as f32,
            relative_error: product_error + RECIPROCAL_ERROR,
            absolute_error: 8.0 * ROUNDING_ERROR * bound.gradient as f64 / min_product.sqrt(),
        })
    }

    /// Adds `lines` one by one to the packed sums on the `left`, and returns each lane's highest merit
    /// on the way, in the order of [`F32Lanes::halves`]. It is 0 in a lane that has no rows in `lines`.
    #[inline(always)]
    pub(super) fn top_merits<F: F32Lanes>(&self, lines: &[Line], left: &mut Line) -> F {
        let splat = |value| F::new([value; LANES]);
        let (lambda, slope) = (splat(self.lambda), splat(self.slope));
        let hessian_plus_lambda = splat(self.hessian_plus_lambda);
        let mut sums = left.0;
        let mut top = splat(MIN_MERIT);
        for line in lines {
            sums = std::array::from_fn(|lane| sums[lane].wrapping_add(line.0[lane]));
            let (gradient, hessian) = F::halves(sums);
            let (a, b) = (hessian + lambda, hessian_plus_lambda - hessian);
            let (excess, product) = (gradient.less_product(slope, a), a * b);
            // The numerator is 0 where a child is too small to be allowed.
            let numerator = (excess * excess).where_at_most(splat(self.min_product), product);
            top = top.max(numerator * product.rough_reciprocal());
        }
        let added = std::array::from_fn(|lane| sums[lane].wrapping_sub(left.0[lane]));
        left.0 = sums;
        let (_, added_hessian) = F::halves(added);
        top.where_at_most(splat(1.0), added_hessian)
    }

    /// Every split that scores at least `score` gets at least this merit from the screen.
    pub(super) fn min_merit(&self, score: f64) -> f32 {
        /// The relative error of the exact formula, which is in `f64`.
        const SCORE_ERROR: f64 = 1e-12;
        let merit =
            (score - SCORE_ERROR * score.abs() - self.unsplit_score) / self.penalised_hessian;
        let root =
            (merit.max(0.0).sqrt() * (1.0 - self.relative_error) - self.absolute_error).max(0.0);
        MIN_MERIT.max((root * root) as f32)
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::{HALVES_ORDER, Kernel, Lanes, RandomKey, Simd, ldexp};
    use boskage_train::fixed_point::GradientPair;
    use boskage_train::split::CategoryPenalties;
    use boskage_train::split::gain::{GainFormula, GainParams};
    use bytemuck::Zeroable;

    use super::*;
    use crate::packed::pack;

    /// The merits of the splits that send one line left.
    struct Merits(Screen, Line);

    impl Kernel for Merits {
        type Output = [f32; LANES];

        fn run<V: Lanes>(self) -> Self::Output {
            self.0.top_merits::<V::F32>(&[self.1], &mut Line::zeroed()).to_array()
        }
    }

    #[test]
    fn no_split_is_screened_out_by_its_own_score() {
        // A bound is tight if it is within 1% of the true merit.
        let (mut screened, mut tight) = (0, 0);
        for seed in 0..20_000 {
            let key = RandomKey::new(seed);
            // A random number below `2^bits`, whose exponent is about uniform.
            let size = |at, bits| ldexp(key.fraction(at), (key.draw(at + 50) % bits) as i32);
            let side = |at| GradientPair {
                gradient: ((size(at, 30) + size(20, 30)) * (key.fraction(at + 9) - 0.2)) as i64 / 2,
                hessian: 1 + size(at + 1, 31) as i64 / 2,
            };
            let (left, right) = (side(0), side(2));
            let gain = GainParams {
                lambda: size(4, 40).floor(),
                alpha: size(5, 20).floor(),
                min_hessian: left.hessian.min(right.hessian).min(1 + size(6, 31) as i64) as f64,
                lower: -size(7, 30),
                upper: size(8, 30),
                node_value: 0.0,
                smoothing: size(9, 20).floor(),
            };
            let categories = CategoryPenalties {
                lambda: 0.0,
                smoothing: 0.0,
                min_hessian: 0.0,
                min_child_hessian: 0.0,
            };
            let total = left + right;
            let output =
                NodeStats { total, gain, categories, score_factor: 1.0, hessian_factor: 1.0 };
            let line = Line(std::array::from_fn(|lane| i64::from(lane == 2) * pack(left)));
            let Some(screen) = Screen::new(&output, SumBound::of_batch(&[pack(left), pack(right)]))
            else {
                continue;
            };
            let merit = Simd::best().run(Merits(screen, line))[HALVES_ORDER[2]];
            let [plain, general] = [GainFormula::L2Only, GainFormula::General].map(|form| {
                screen.min_merit(gain.split_score(form, left.to_real(), right.to_real(), 0.0))
            });
            assert!(merit >= plain.max(general), "seed {seed}");
            screened += 1;
            tight += usize::from(plain > 0.99 * merit);
        }
        assert!(screened > 10_000 && tight > screened / 2, "{screened} screened, {tight} tightly");
    }
}
