//! The negative binomial distribution: Poisson counts whose rate is itself gamma-distributed.

use std::f64::consts::PI;

use boskage_math::{Real, exp, incomplete_beta, ln, ln_1p};

/// Beyond these spreads, the size would be too large or too small to compute with.
const MAX_LOG_SPREAD: f64 = 7.0;
/// Keeps the mean's square finite, and its quotients above 0.
const MAX_LOG_MEAN: f64 = 300.0;
/// Searches for a count end here, below which `f64` holds every whole number.
const MAX_COUNT: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy)]
pub struct NegativeBinomial<R = f64> {
    pub mean: R,
    /// `1 / spread²`: the shape of the gamma distribution. SciPy calls it `n`.
    pub size: R,
}

impl<R: Real> NegativeBinomial<R> {
    /// From a row's two margins.
    #[inline(always)]
    pub fn new([log_mean, log_spread]: [R; 2]) -> Self {
        let log_spread = log_spread.clamp_min(-MAX_LOG_SPREAD).clamp_max(MAX_LOG_SPREAD);
        let log_mean = log_mean.clamp_min(-MAX_LOG_MEAN).clamp_max(MAX_LOG_MEAN);
        Self { mean: exp(log_mean), size: exp(log_spread * -2.0) }
    }
}

impl NegativeBinomial {
    /// The probability of this whole `count` or fewer.
    fn cdf(self, count: f64) -> f64 {
        if count < 0.0 {
            0.0
        } else {
            incomplete_beta(self.size, count + 1.0, [self.size, self.mean])
        }
    }

    /// The probability of this whole `count` or more.
    fn survival(self, count: f64) -> f64 {
        if count < 1.0 { 1.0 } else { incomplete_beta(count, self.size, [self.mean, self.size]) }
    }

    pub(super) fn quantile(self, level: f64) -> f64 {
        self.first_count(|count| self.cdf(count) >= level)
    }

    pub(super) fn central_interval(self, tail: f64) -> [f64; 2] {
        [self.quantile(tail), self.first_count(|count| self.survival(count + 1.0) < tail)]
    }

    pub(super) fn tail_of(self, label: f64) -> f64 {
        self.cdf(label.floor()).min(self.survival(label.ceil())).min(0.5)
    }

    /// The lowest count that `is_reached`, as all higher ones must be.
    fn first_count(self, is_reached: impl Fn(f64) -> bool) -> f64 {
        let (mut below, mut reached) = (-1.0, self.mean.ceil().min(MAX_COUNT));
        while reached < MAX_COUNT && !is_reached(reached) {
            (below, reached) = (reached, (2.0 * reached).min(MAX_COUNT));
        }
        while reached - below > 1.0 {
            let middle = below + (0.5 * (reached - below)).floor();
            if is_reached(middle) { reached = middle } else { below = middle }
        }
        reached
    }

    /// `E|X - label| - E|X - X'| / 2`, for two independent counts.
    pub(super) fn crps(self, label: f64) -> f64 {
        let Self { mean, size } = self;
        let size_biased = Self { mean: mean * (size + 1.0) / size, size: size + 1.0 };
        let from_label = label * (2.0 * self.cdf(label.floor()) - 1.0)
            + mean * (1.0 - 2.0 * size_biased.cdf(label.floor() - 1.0));
        (from_label - self.half_mean_difference()).max(0.0)
    }

    /// `E|X - X'| / 2 = variance × ₂F₁(size + 1, 1/2; 2; -c)`, where `c = 4 variance / size`.
    ///
    /// Euler's integral gives the function as `4/π ∫ (1 + u²)^-2 (1 + c u² / (1 + u²))^-(size + 1) du`. Over
    /// `ln u` that is smooth and dies away on both sides, so the trapezoid rule converges quickly.
    fn half_mean_difference(self) -> f64 {
        const STEP: f64 = 0.25;
        const STEPS: u32 = 128;
        const STEPS_BELOW_PEAK: f64 = 88.0;
        let variance = self.mean * (1.0 + self.mean / self.size);
        let c = 4.0 * variance / self.size;
        let peak = -0.5 * ln(1.0 + c * (self.size + 1.0));
        let integrand = |step: u32| {
            let u = exp(peak + STEP * (f64::from(step) - STEPS_BELOW_PEAK));
            let secant = 1.0 + u * u;
            u / (secant * secant) * exp(-(self.size + 1.0) * ln_1p(c * u * u / secant))
        };
        // Under a small size, the integrand falls slowly until `u` passes 1.
        let steps = STEPS + (-peak / STEP) as u32;
        variance * 4.0 / PI * STEP * (0..steps).map(integrand).sum::<f64>()
    }
}
