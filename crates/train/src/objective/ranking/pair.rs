//! LambdaMART's formulas for one pair of rows (Burges 2010). The CPU and the GPU both run them.
//!
//! A pair has RankNet's logistic loss, `ln(1 + exp(worse margin - better margin))`, times a weight: the
//! change in the metric if the two rows swapped ranks. The pair's gradient is called its *lambda*.
//!
//! Each pair's gradient and hessian are rounded to integers, whose sums are exact in any order.

use std::f64::consts::{LN_2, LOG2_E};

use boskage_math::{Real, exp, ln_1p};

/// Normalisation divides a pair's weight by this plus the distance between its margins.
const MIN_DISTANCE: f64 = 0.01;

/// The metric whose change weights a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LambdaWeight {
    Ndcg,
    Map,
    /// 1 for every pair of different relevance, which is plain RankNet.
    Uniform,
}

/// A row, at the rank that its margin gives it within its query.
#[derive(Clone, Copy)]
pub struct RankedRow<R> {
    pub margin: R,
    /// `exp(margin) = mantissa × 2^exponent`, from [`split_exp`].
    pub mantissa: R,
    pub exponent: R,
    pub gain: R,
    /// It decreases with the rank: `1 / rank` for average precision, and otherwise NDCG's discount.
    pub discount: R,
    /// From [`map_term`]. Only [`LambdaWeight::Map`] reads it.
    pub map_term: R,
}

/// How a query's integer sums relate to its derivatives. It is the same in every round.
#[derive(Clone, Copy, Debug)]
pub struct QueryScale<R = f64> {
    /// The power of two that the pairs' derivatives are rounded to multiples of.
    pub resolution: R,
    /// The metric's denominator: the ideal DCG, or the number of relevant rows.
    pub ideal: R,
}

impl QueryScale {
    /// Chooses the finest resolution at which a row's sums are exact as `f64`s, and the sum over all
    /// `rows × top` pairs fits an `i64`.
    pub(crate) fn new(lambda_weight: LambdaWeight, ideal: f64, rows: usize, top: usize) -> Self {
        // Normalisation multiplies a weight by less than 2^7. Before that it is at most 1, or less than
        // 2^5 if it is the change in a sum of precisions.
        let weight_bits = 7 + if lambda_weight == LambdaWeight::Map { 5 } else { 0 };
        let bits = |count: usize| (count as u64).next_power_of_two().ilog2();
        let bits_per_pair = (53 - bits(rows)).min(61u32.saturating_sub(bits(rows) + bits(top)));
        let resolution = (f64::from(weight_bits) - f64::from(bits_per_pair)).power_of_two();
        Self { resolution, ideal }
    }
}

impl<R: Real> QueryScale<R> {
    /// The factor that turns a row's integer sums into its derivatives.
    ///
    /// `lambda_sum` is the sum of the pairs' absolute gradients under normalisation, and otherwise 0. As
    /// in LightGBM, a query whose lambdas total `S` is multiplied by `log2(1 + S) / S`, so that one with
    /// many pairs out of order does not outweigh the others.
    #[inline(always)]
    pub fn factor(self, lambda_sum: R) -> R {
        let unit = self.resolution / self.ideal;
        // A pair's lambda acts on both of its rows.
        let total = lambda_sum * unit * 2.0;
        let damping = ln_1p(total) * LOG2_E / total;
        R::select(R::from(0.0).below(lambda_sum), unit * damping, unit)
    }
}

/// `exp(margin)` as `(mantissa, exponent)`. It cannot overflow, and it is computed once for each row, so
/// that a pair needs no `exp` of its own.
#[inline(always)]
pub fn split_exp<R: Real>(margin: R) -> (R, R) {
    let log2 = margin * LOG2_E;
    let exponent = log2.round_ties_even();
    (exp((log2 - exponent) * LN_2), exponent)
}

/// A swap changes the precision at every relevant rank between the two rows. The difference of their
/// terms sums those changes, so that a pair needs no loop.
///
/// The arguments are the row's own `1 / rank`, the number of relevant rows above it, and the sum of
/// their `1 / rank`.
#[inline(always)]
pub fn map_term<R: Real>(discount: R, relevant_above: R, discounts_above: R) -> R {
    relevant_above * discount - discounts_above
}

/// A pair's derivatives are divided by `slope × |difference of margins| + floor`. That both normalises
/// them and converts them to units of the query's resolution.
#[derive(Clone, Copy)]
pub struct PairDivisor<R> {
    pub slope: R,
    pub floor: R,
}

impl<R: Real> PairDivisor<R> {
    /// `spread` is the query's highest margin less its lowest under normalisation, and otherwise 0. While
    /// all margins are equal, as in the first round, pairs are not divided by their distance.
    #[inline(always)]
    pub fn new(resolution: R, spread: R) -> Self {
        let uses_distance = R::from(0.0).below(spread);
        Self {
            slope: R::select(uses_distance, resolution, R::from(0.0)),
            floor: R::select(uses_distance, resolution * MIN_DISTANCE, resolution),
        }
    }
}

impl LambdaWeight {
    /// The pair's gradient and hessian for `lower`, as integers. For `upper` the gradient is negated.
    ///
    /// Both are 0 unless `lower` ranks below `upper`, so a vector may hold rows that form no pair.
    #[inline(always)]
    pub fn derivatives<R: Real>(
        self,
        upper: RankedRow<R>,
        lower: RankedRow<R>,
        divisor: PairDivisor<R>,
    ) -> (R, R) {
        let zero = R::from(0.0);
        let gain_gap = upper.gain - lower.gain;
        let discount_gap = upper.discount - lower.discount;
        let metric_change = match self {
            Self::Ndcg => gain_gap * discount_gap,
            Self::Map => {
                gain_gap * lower.gain.mul_add(discount_gap, upper.map_term - lower.map_term)
            }
            Self::Uniform => R::indicator(zero.below(gain_gap.abs())),
        };

        // Both `exp(margin)`s, divided by `2^upper.exponent`. The model's probability that `lower` is the
        // better row is `p = lower_exp / sum`.
        let exponent_gap = (upper.exponent - lower.exponent).abs().clamp_max(200.0);
        let upper_exp = upper.mantissa;
        let lower_exp = lower.mantissa * (-exponent_gap).power_of_two();
        let sum = upper_exp + lower_exp;

        // The gradient is `weight × p` if `upper` is the better row, and otherwise `weight × (p - 1)`.
        // The hessian is `weight × p × (1 - p)`. They share one division.
        let divisor = (upper.margin - lower.margin).abs().mul_add(divisor.slope, divisor.floor);
        let weight = R::select(zero.below(discount_gap), metric_change.abs(), zero);
        let factor = weight / (sum * sum * divisor);
        let gradient = R::select(zero.below(gain_gap), lower_exp, -upper_exp) * sum * factor;
        let hessian = upper_exp * lower_exp * factor;
        (gradient.round_ties_even(), hessian.round_ties_even())
    }
}
