//! A quick upper bound on the scores of splits, which spares most of them the exact formula.
//!
//! No penalty or bound lets a split score more than `L²/a + R²/b`, where `L` and `R` are its
//! gradients and `a` and `b` its hessians plus lambda. With `G = L + R` and `S = a + b`, which the
//! node fixes, that is `G²/S + S * merit`, where `merit = (L - aG/S)² / ab`. Merits are computed in
//! `f32`, and [`Screen::min_merit`] allows for all that this can lose.

use boskage_math::{F32Lanes, RECIPROCAL_ERROR};
use boskage_train::split::NodeStats;

use crate::histogram::{LANES, Line, Load};

pub(crate) const MIN_MERIT: f32 = f32::MIN_POSITIVE;
/// The relative error of one operation in `f32`.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

#[derive(Clone, Copy)]
pub(crate) struct Screen {
    lambda: f32,
    /// `G / S`.
    slope: f32,
    /// `S` less lambda.
    rest: f32,
    /// `G² / S`.
    unsplit: f64,
    /// `S`.
    whole: f64,
    /// No split that is allowed has a lower `ab`, even as it is computed.
    min_product: f32,
    /// What the root of a merit can lose: a share of itself, and then an amount.
    errors: (f64, f64),
}

impl Screen {
    /// For a packed histogram. `None` where a child may be too small a part of it for `f32`.
    pub(crate) fn new(NodeStats { total, gain, .. }: &NodeStats, load: Load) -> Option<Self> {
        let (gradient, hessian) = total.to_real();
        let (whole, least) = (hessian + 2.0 * gain.lambda, gain.min_hessian + gain.lambda);
        // `b` is a difference, with an error of a few roundings of `S`.
        let share = 16.0 * ROUNDING * whole / least;
        let min_product = least * (whole - least) * (1.0 - share);
        (share < 0.5 && min_product > 0.0 && whole < 1e15).then(|| Self {
            lambda: gain.lambda as f32,
            slope: (gradient / whole) as f32,
            rest: (hessian + gain.lambda) as f32,
            unsplit: gradient * gradient / whole,
            whole,
            min_product: min_product as f32,
            errors: (share + RECIPROCAL_ERROR, 8.0 * ROUNDING * load.0 as f64 / min_product.sqrt()),
        })
    }

    /// Adds the `lines` to the packed sums on the `left` one by one, and returns each lane's
    /// highest merit on the way, in the order of [`F32Lanes::halves`]. It is 0 in a lane that has
    /// no rows here, and so no threshold; in any other it is above 0.
    #[inline(always)]
    pub(crate) fn merits<S: F32Lanes>(&self, lines: &[Line], left: &mut Line) -> S {
        let all = |value| S::new([value; LANES]);
        let (lambda, rest, slope) = (all(self.lambda), all(self.rest), all(self.slope));
        let (mut sums, mut tops) = (left.0, all(MIN_MERIT));
        for line in lines {
            sums = std::array::from_fn(|lane| sums[lane].wrapping_add(line.0[lane]));
            let (gradient, hessian) = S::halves(sums);
            let (a, b) = (hessian + lambda, rest - hessian);
            let (excess, product) = (gradient.less_product(slope, a), a * b);
            let merit = (excess * excess).where_at_most(all(self.min_product), product);
            tops = tops.max(merit * product.rough_reciprocal());
        }
        let added = std::array::from_fn(|lane| sums[lane].wrapping_sub(left.0[lane]));
        left.0 = sums;
        tops.where_at_most(all(1.0), S::halves(added).1)
    }

    /// Every split with this score or a higher one has at least this merit.
    pub(crate) fn min_merit(&self, score: f64) -> f32 {
        const EXACT_FORMULAS_ERROR: f64 = 1e-12;
        let merit = (score - EXACT_FORMULAS_ERROR * score.abs() - self.unsplit) / self.whole;
        let root = (merit.max(0.0).sqrt() * (1.0 - self.errors.0) - self.errors.1).max(0.0);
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
    use crate::histogram::pack;

    struct Merits(Screen, Line);

    impl Kernel for Merits {
        type Output = [f32; LANES];

        fn run<V: Lanes>(self) -> Self::Output {
            self.0.merits::<V::F32>(&[self.1], &mut Line::zeroed()).to_array()
        }
    }

    #[test]
    fn no_split_is_screened_out_by_its_own_score() {
        let (mut screened, mut sharp) = (0, 0);
        for seed in 0..20_000 {
            let key = RandomKey::new(seed);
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
            let categories = CategoryPenalties { lambda: 0.0, smoothing: 0.0, min_hessian: 0.0 };
            let total = left + right;
            let output =
                NodeStats { total, gain, categories, score_factor: 1.0, hessian_factor: 1.0 };
            let line = Line(std::array::from_fn(|lane| i64::from(lane == 2) * pack(left)));
            let Some(screen) = Screen::new(&output, Load::of(&[pack(left), pack(right)])) else {
                continue;
            };
            let merit = Simd::best().run(Merits(screen, line))[HALVES_ORDER[2]];
            let [plain, general] = [GainFormula::L2Only, GainFormula::General].map(|form| {
                screen.min_merit(gain.split_score(form, left.to_real(), right.to_real(), 0.0))
            });
            assert!(merit >= plain.max(general), "seed {seed}");
            (screened, sharp) = (screened + 1, sharp + usize::from(plain > 0.99 * merit));
        }
        assert!(screened > 10_000 && sharp > screened / 2, "{screened} screened, {sharp} sharply");
    }
}
