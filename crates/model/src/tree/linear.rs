//! The small linear model that a leaf may hold.

use boskage_math::Real;

use crate::is_summable;

/// `intercept + Σ slope · (clamp(x, lower, upper) - centre)`, added in the order of the terms.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearModel {
    pub intercept: f64,
    /// By rising feature. There is at least one.
    pub terms: Vec<LinearTerm>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinearTerm {
    pub feature: usize,
    pub slope: f64,
    pub centre: f64,
    pub lower: f64,
    pub upper: f64,
}

impl LinearTerm {
    /// NaN if `value` is.
    #[inline(always)]
    pub fn at(&self, value: f64) -> f64 {
        self.slope * (value.clamp_min(self.lower).clamp_max(self.upper) - self.centre)
    }
}

impl LinearModel {
    /// `None` for a row that lacks one of the features. It gets its leaf's constant instead.
    #[inline(always)]
    pub fn at(&self, mut value_of: impl FnMut(usize) -> f64) -> Option<f64> {
        let add = |sum: f64, term: &LinearTerm| sum + term.at(value_of(term.feature));
        Some(self.terms.iter().fold(self.intercept, add)).filter(|sum| !sum.is_nan())
    }

    /// The least and the greatest value that [`at`](Self::at) can give. Rounding keeps order, so
    /// these hold to the last bit.
    pub fn range(&self) -> (f64, f64) {
        self.terms.iter().fold((self.intercept, self.intercept), |(least, most), term| {
            let ends = [term.at(term.lower), term.at(term.upper)];
            (least + ends[0].min(ends[1]), most + ends[0].max(ends[1]))
        })
    }

    /// Whether every row that lacks none of its features gets a value that [`is_summable`].
    pub fn is_summable(&self) -> bool {
        let is_sound = |term: &LinearTerm| {
            term.lower <= term.upper && (term.at(term.lower) - term.at(term.upper)).is_finite()
        };
        let (least, most) = self.range();
        self.terms.iter().all(is_sound) && is_summable(least) && is_summable(most)
    }
}
