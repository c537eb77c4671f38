//! Link functions, strictly their inverses: from margins to predictions. A model stores its link,
//! so prediction needs to know nothing about the loss.

use boskage_math::{Lanes, Real, exp, exp_m1, sigmoid, softplus};

use crate::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Identity,
    Sigmoid,
    Softmax,
    /// Each class's sigmoid, divided by their sum.
    SigmoidShare,
    /// One number for the row: the class with the largest margin.
    BestClass,
    Exp,
    /// `exp(margin) - 1`.
    ExpMinusOne,
    /// `ln(1 + exp(margin))`.
    Softplus,
    /// 1 for a positive margin, else 0.
    Step,
    /// The row's margins in increasing order, so that quantiles never cross.
    Sorted,
    /// `margin * |margin|`, for a model of its labels' square roots.
    SignedSquare,
    /// `y[0] = margin[0]`, and `y[k] = y[k - 1] + softplus(margin[k]) + MIN_GAP`. This is how
    /// XGBoost keeps expectiles from crossing.
    Stacked,
    /// One number for the row: the mean of the distribution that its two margins describe.
    Mean(Family),
}

impl Link {
    pub const MIN_GAP: f64 = 1e-6;

    const NAMES: &[(Self, &str)] = &[
        (Self::Identity, "identity"),
        (Self::Sigmoid, "sigmoid"),
        (Self::Softmax, "softmax"),
        (Self::SigmoidShare, "sigmoid_share"),
        (Self::BestClass, "best_class"),
        (Self::Exp, "exp"),
        (Self::ExpMinusOne, "exp_minus_one"),
        (Self::Softplus, "softplus"),
        (Self::Step, "step"),
        (Self::Sorted, "sorted"),
        (Self::SignedSquare, "signed_square"),
        (Self::Stacked, "stacked"),
        (Self::Mean(Family::Normal), "normal_mean"),
        (Self::Mean(Family::LogNormal), "lognormal_mean"),
        (Self::Mean(Family::StudentT), "student_t_mean"),
        (Self::Mean(Family::NegativeBinomial), "negative_binomial_mean"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(link, _)| *link == self).expect("every link has a name").1
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|&(link, _)| link)
    }

    /// `None` unless the margins are a location and a spread.
    pub fn family(self) -> Option<Family> {
        if let Self::Mean(family) = self { Some(family) } else { None }
    }

    /// How many predictions a row gets from so many margins.
    pub fn width(self, outputs: usize) -> usize {
        if matches!(self, Self::BestClass | Self::Mean(_)) { 1 } else { outputs }
    }

    /// How many of so many outputs take an offset. They are the first ones: a spread takes none.
    pub fn offsets_per_row(self, outputs: usize) -> usize {
        if self.family().is_some() { 1 } else { outputs }
    }

    /// Whether a row's [terms](Self::term) are divided by their sum.
    pub fn is_normalized(self) -> bool {
        matches!(self, Self::Softmax | Self::SigmoidShare)
    }

    /// One output's prediction, before any normalisation. `max_margin` is the row's largest margin,
    /// which keeps a softmax from overflowing.
    #[inline(always)]
    pub fn term<R: Real>(self, margin: R, max_margin: R) -> R {
        match self {
            Self::Identity | Self::BestClass | Self::Sorted | Self::Stacked | Self::Mean(_) => {
                margin
            }
            Self::SignedSquare => margin * margin.abs(),
            Self::Exp => exp(margin),
            Self::ExpMinusOne => exp_m1(margin),
            Self::Softplus => softplus(margin),
            Self::Step => R::indicator(R::from(0.0).below(margin)),
            Self::Sigmoid | Self::SigmoidShare => sigmoid(margin).0,
            Self::Softmax => exp(margin - max_margin),
        }
    }

    /// Under [`Stacked`](Self::Stacked), how far an output's prediction lies above the one before.
    #[inline(always)]
    pub fn stacking_gap<R: Real>(margin: R) -> R {
        softplus(margin) + Self::MIN_GAP
    }

    /// Turns a row's margins, one for each output, into its predictions. A [mean](Self::Mean) replaces
    /// only the first.
    #[inline(always)]
    pub fn apply<V: Lanes>(self, row: &mut [V]) {
        match self {
            Self::Sorted => return sort(row),
            Self::Stacked => return stack(row),
            Self::Mean(family) => return row[0] = family.mean([row[0], row[1]]),
            _ => {}
        }
        let mut max_margin = row[0];
        for &margin in &row[1..] {
            max_margin = max_margin.clamp_min(margin);
        }
        let mut total = V::from(0.0);
        for value in &mut *row {
            *value = self.term(*value, max_margin);
            total = total + *value;
        }
        if self.is_normalized() {
            let reciprocal = V::from(1.0) / total;
            for value in row {
                *value = *value * reciprocal;
            }
        }
    }
}

/// A stable insertion sort in each lane. It has little to do, because few margins are out of order.
#[inline(always)]
fn sort<V: Lanes>(row: &mut [V]) {
    for unsorted in 1..row.len() {
        for index in (1..=unsorted).rev() {
            let (before, here) = (row[index - 1], row[index]);
            let crosses = here.below(before);
            if !V::any(crosses) {
                break;
            }
            (row[index - 1], row[index]) =
                (V::select(crosses, here, before), V::select(crosses, before, here));
        }
    }
}

#[inline(always)]
fn stack<V: Lanes>(row: &mut [V]) {
    for index in 1..row.len() {
        row[index] = row[index - 1] + Link::stacking_gap(row[index]);
    }
}

/// The position of a row's largest margin, or of the first if several are equal.
#[inline(always)]
pub fn best_class<V: Lanes>(row: &[V]) -> V {
    let (mut best, mut max_margin) = (V::from(0.0), row[0]);
    for (class, &margin) in row.iter().enumerate().skip(1) {
        best = V::select(max_margin.below(margin), V::from(class as f64), best);
        max_margin = max_margin.clamp_min(margin);
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_probabilities_sum_to_one_at_any_margins() {
        for link in [Link::Softmax, Link::SigmoidShare] {
            for mut row in [[0.5, -1.0, 2.0], [-1e9, -2e9, -3e9], [1e300, -1e300, 0.0]] {
                link.apply::<f64>(&mut row);
                assert!((row.iter().sum::<f64>() - 1.0).abs() < 1e-15, "{link:?} gave {row:?}");
            }
        }
    }
}
