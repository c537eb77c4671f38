//! From margins to predictions. A model stores its link apart from the loss that trained it.

use boskage_math::{Lanes, Real, exp, sigmoid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Identity,
    Sigmoid,
    Softmax,
    /// Each class's sigmoid, as a share of their sum.
    SigmoidShare,
    /// One number for the row: the class with the greatest margin.
    BestClass,
}

impl Link {
    /// Whether a row's [terms](Self::term) are divided by their sum.
    pub fn is_normalized(self) -> bool {
        matches!(self, Self::Softmax | Self::SigmoidShare)
    }

    /// One output's prediction, before any division. `peak` is the row's greatest margin.
    #[inline(always)]
    pub fn term<R: Real>(self, margin: R, peak: R) -> R {
        match self {
            Self::Identity | Self::BestClass => margin,
            Self::Sigmoid | Self::SigmoidShare => sigmoid(margin).0,
            Self::Softmax => exp(margin - peak),
        }
    }

    /// Turns a row's margins, one for each output, into its predictions.
    #[inline(always)]
    pub fn apply<V: Lanes>(self, row: &mut [V]) {
        let mut peak = row[0];
        for &margin in &row[1..] {
            peak = peak.raised_to(margin);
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

/// The position of a row's greatest margin; the first, if several are equal.
#[inline(always)]
pub fn best_class<V: Lanes>(row: &[V]) -> V {
    let (mut best, mut peak) = (V::from(0.0), row[0]);
    for (class, &margin) in row.iter().enumerate().skip(1) {
        best = V::select(peak.below(margin), V::from(class as f64), best);
        peak = peak.raised_to(margin);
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
