//! LambdaRank's formulas. Each pair of a query's rows has a logistic loss, times its stake: what
//! the metric would change by if the two swapped ranks.
//!
//! A pair's derivatives are rounded to whole numbers, whose sums are exact in any order.

use std::f64::consts::{LN_2, LOG2_E};

use boskage_math::{Real, exp, ln_1p};

/// Keeps a normalized stake finite where two margins are equal.
const MIN_DISTANCE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LambdaWeight {
    Ndcg,
    Map,
    /// The same for every pair of different grades.
    Uniform,
}

/// A row at its rank.
#[derive(Clone, Copy)]
pub struct RankedRow<R> {
    pub margin: R,
    /// These two are from [`strength`].
    pub mantissa: R,
    pub exponent: R,
    pub gain: R,
    /// Falls from rank to rank.
    pub discount: R,
    /// From [`standing`]. Only [`LambdaWeight::Map`] reads it.
    pub map_term: R,
}

/// What stays the same for a query in every round.
#[derive(Clone, Copy, Debug)]
pub struct QueryScale<R = f64> {
    /// The power of two that its pairs' derivatives are rounded to multiples of.
    pub resolution: R,
    /// What its stakes are divided by to give the change in the metric.
    pub ideal: R,
}

impl QueryScale {
    /// A row's sums must be exact as `f64`s, and the sum over all pairs must fit an `i64`.
    pub(crate) fn new(lambda_weight: LambdaWeight, ideal: f64, rows: usize, top: usize) -> Self {
        // A swap changes a sum of precisions by less than 32, and normalizing by less than 128 times.
        let pair_bits = 7 + if lambda_weight == LambdaWeight::Map { 5 } else { 0 };
        let bits = |count: usize| (count as u64).next_power_of_two().ilog2();
        let spare = (53 - bits(rows)).min(61 - (bits(rows) + bits(top)).min(61));
        Self { resolution: (f64::from(pair_bits) - f64::from(spare)).power_of_two(), ideal }
    }
}

impl<R: Real> QueryScale<R> {
    /// What turns a row's sums into its derivatives. `pull` is the sum of the sizes of the pairs'
    /// gradients if the loss is normalized, and else 0: a query with many pairs out of order then
    /// outweighs others only a little.
    #[inline(always)]
    pub fn factor(self, lambda_sum: R) -> R {
        let unit = self.resolution / self.ideal;
        let both_ways = lambda_sum * unit * 2.0;
        let damping = ln_1p(both_ways) * LOG2_E / both_ways;
        R::select(R::from(0.0).below(lambda_sum), unit * damping, unit)
    }
}

/// `exp(margin)` as a mantissa and a power of two. It has no limits, and saves a pair its own `exp`.
#[inline(always)]
pub fn split_exp<R: Real>(margin: R) -> (R, R) {
    let binary = margin * LOG2_E;
    let exponent = binary.round_ties_even();
    (exp((binary - exponent) * LN_2), exponent)
}

/// The rank's share in the stakes of average precision, from the number of relevant rows above it
/// and the sum of their discounts.
#[inline(always)]
pub fn map_term<R: Real>(discount: R, relevant_above: R, discounts_above: R) -> R {
    relevant_above * discount - discounts_above
}

/// A pair's derivatives are divided by `slope` times the distance of its margins, plus `floor`.
#[derive(Clone, Copy)]
pub struct PairDivisor<R> {
    pub slope: R,
    pub floor: R,
}

impl<R: Real> PairDivisor<R> {
    /// `spread` is the distance between a query's first and last margins if the loss is
    /// normalized, and else 0. While all are equal, distances say nothing.
    #[inline(always)]
    pub fn new(resolution: R, spread: R) -> Self {
        let is_spread = R::from(0.0).below(spread);
        Self {
            slope: R::select(is_spread, resolution, R::from(0.0)),
            floor: R::select(is_spread, resolution * MIN_DISTANCE, resolution),
        }
    }
}

impl LambdaWeight {
    /// The gradient of `lower`, whose negative is that of `upper`, and the hessian of both, in
    /// grains. They are 0 unless `lower` has the smaller discount.
    #[inline(always)]
    pub fn derivatives<R: Real>(
        self,
        upper: RankedRow<R>,
        lower: RankedRow<R>,
        divisor: PairDivisor<R>,
    ) -> (R, R) {
        let zero = R::from(0.0);
        let (lead, fall) = (upper.gain - lower.gain, upper.discount - lower.discount);
        let lambda_weight = match self {
            Self::Ndcg => lead * fall,
            Self::Map => lead * lower.gain.mul_add(fall, upper.map_term - lower.map_term),
            Self::Uniform => R::indicator(zero.below(lead.abs())),
        };
        // The chances that each outranks the other are these over their sum.
        let halvings = (upper.exponent - lower.exponent).abs().clamp_max(200.0);
        let (strong, weak) = (upper.mantissa, lower.mantissa * (-halvings).power_of_two());
        let sum = strong + weak;
        let distance = (upper.margin - lower.margin).abs().mul_add(divisor.slope, divisor.floor);
        let common =
            R::select(zero.below(fall), lambda_weight.abs(), zero) / (sum * sum * distance);
        let gradient = R::select(zero.below(lead), weak, -strong) * sum * common;
        (gradient.round_ties_even(), (strong * weak * common).round_ties_even())
    }
}
