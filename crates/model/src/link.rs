//! From margins to predictions. A model stores its link apart from the loss that trained it.

use boskage_math::{Lanes, Real, exp, exp_m1, sigmoid, softplus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Identity,
    Sigmoid,
    Softmax,
    /// Each class's sigmoid, as a share of their sum.
    SigmoidShare,
    /// One number for the row: the class with the greatest margin.
    BestClass,
    Exp,
    /// `exp(margin) - 1`.
    ExpMinusOne,
    /// `ln(1 + exp(margin))`.
    Softplus,
    /// 1 for a positive margin, else 0.
    Step,
    /// The row's margins in rising order, so that quantiles never cross.
    Sorted,
    /// `margin * |margin|`, for a model of its labels' square roots.
    SignedSquare,
    /// The first margin, and then each prediction above the one before by its margin's softplus and
    /// [`MIN_GAP`](Self::MIN_GAP). So XGBoost keeps expectiles from crossing.
    Stacked,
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
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(link, _)| *link == self).expect("every link has a name").1
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, its)| *its == name).map(|&(link, _)| link)
    }

    /// Whether a row's [terms](Self::term) are divided by their sum.
    pub fn is_normalized(self) -> bool {
        matches!(self, Self::Softmax | Self::SigmoidShare)
    }

    /// One output's prediction, before any division. `peak` is the row's greatest margin.
    #[inline(always)]
    pub fn term<R: Real>(self, margin: R, peak: R) -> R {
        match self {
            Self::Identity | Self::BestClass | Self::Sorted | Self::Stacked => margin,
            Self::SignedSquare => margin * margin.abs(),
            Self::Exp => exp(margin),
            Self::ExpMinusOne => exp_m1(margin),
            Self::Softplus => softplus(margin),
            Self::Step => R::indicator(R::from(0.0).below(margin)),
            Self::Sigmoid | Self::SigmoidShare => sigmoid(margin).0,
            Self::Softmax => exp(margin - peak),
        }
    }

    /// Turns a row's margins, one for each output, into its predictions.
    #[inline(always)]
    pub fn apply<V: Lanes>(self, row: &mut [V]) {
        match self {
            Self::Sorted => return sort(row),
            Self::Stacked => return stack(row),
            _ => {}
        }
        let mut peak = row[0];
        for &margin in &row[1..] {
            peak = peak.clamp_min(margin);
        }
        let mut total = V::from(0.0);
        for value in &mut *row {
            *value = self.term(*value, peak);
            total = total + *value;
        }
        if self.is_normalized() {
            let share = V::from(1.0) / total;
            for value in row {
                *value = *value * share;
            }
        }
    }
}

/// A stable insertion sort, which has little to do: few margins are out of order.
#[inline(always)]
fn sort<V: Lanes>(row: &mut [V]) {
    for unsorted in 1..row.len() {
        for at in (1..=unsorted).rev() {
            let (before, here) = (row[at - 1], row[at]);
            let crosses = here.below(before);
            if !V::any(crosses) {
                break;
            }
            (row[at - 1], row[at]) =
                (V::select(crosses, here, before), V::select(crosses, before, here));
        }
    }
}

#[inline(always)]
fn stack<V: Lanes>(row: &mut [V]) {
    for at in 1..row.len() {
        row[at] = row[at - 1] + (softplus(row[at]) + Link::MIN_GAP);
    }
}

/// The position of a row's greatest margin; the first, if several are equal.
#[inline(always)]
pub fn best_class<V: Lanes>(row: &[V]) -> V {
    let (mut best, mut peak) = (V::from(0.0), row[0]);
    for (class, &margin) in row.iter().enumerate().skip(1) {
        best = V::select(peak.below(margin), V::from(class as f64), best);
        peak = peak.clamp_min(margin);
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
