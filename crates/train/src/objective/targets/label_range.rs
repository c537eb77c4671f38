//! The labels that a loss or a metric can take.

#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelRange {
    min: f64,
    max: f64,
    min_magnitude: f64,
    /// How an error message writes the range.
    pub(super) name: &'static str,
    /// What that message ends with.
    pub(super) advice: &'static str,
}

impl LabelRange {
    /// Any label whose square is finite.
    pub(crate) const ANY: Self =
        Self { min: -1e150, max: 1e150, min_magnitude: 0.0, name: "[-1e150, 1e150]", advice: "" };
    pub(crate) const NOT_NEGATIVE: Self = Self { min: 0.0, name: "[0, 1e150]", ..Self::ANY };
    pub(crate) const POSITIVE: Self = Self {
        min: 1e-150,
        name: "[1e-150, 1e150]",
        advice: "; tweedie takes zeros too",
        ..Self::ANY
    };
    pub(crate) const ABOVE_MINUS_ONE: Self =
        Self { min: (-1f64).next_up(), name: "(-1, 1e150]", ..Self::ANY };
    pub(crate) const NOT_ZERO: Self = Self {
        min_magnitude: 1e-150,
        name: "the magnitudes from 1e-150 to 1e150",
        advice: "; set mape_floor to the smallest magnitude to divide by",
        ..Self::ANY
    };
    pub(crate) const UNIT: Self = Self {
        min: 0.0,
        max: 1.0,
        name: "[0.0, 1.0]",
        advice: "; for two classes with other labels, list them in the parameter classes",
        ..Self::ANY
    };

    /// No range contains NaN.
    #[inline]
    pub(super) fn contains(&self, label: f64) -> bool {
        (self.min..=self.max).contains(&label) & (label.abs() >= self.min_magnitude)
    }
}
