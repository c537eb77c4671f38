//! Tells whether two samples' shares of the same cells differ, and by how much.

use boskage_math::{ln, normal_cdf};

/// An empty cell counts as this share in a logarithm.
const MIN_SHARE: f64 = 1e-4;
/// A profile's shares are rounded to thousandths, and so may be off by this much.
const ROUNDING: f64 = 5e-4;

/// The population stability index: `Σ (q - p) ln(q / p)`.
pub(super) fn stability_index(before: &[f64], now: &[f64]) -> f64 {
    let term = |(p, q): (&f64, &f64)| (q - p) * ln(q.max(MIN_SHARE) / p.max(MIN_SHARE));
    before.iter().zip(now).map(term).sum()
}

/// The shares of two samples in the same cells.
pub(super) struct Samples<'s> {
    pub before: &'s [f64],
    pub now: &'s [f64],
    pub rows_before: f64,
    pub rows_now: f64,
}

impl Samples<'_> {
    /// How probable so large a difference is by chance. The first `ordered_cells` are ranges of a number.
    ///
    /// A test of any difference spreads its power over all the cells. So ranges are also tested for the two
    /// most common changes, of their centre and of their width.
    pub(super) fn p_value(&self, ordered_cells: usize) -> f64 {
        let total: f64 = self.before[..ordered_cells].iter().sum();
        if ordered_cells < 3 || total == 0.0 {
            return self.of_any_difference();
        }
        // From -1 to 1, and 0 for the other cells.
        let (mut positions, mut below) = (vec![0.0; self.before.len()], 0.0);
        for (position, share) in positions.iter_mut().zip(&self.before[..ordered_cells]) {
            *position = (2.0 * below + share) / total - 1.0;
            below += share;
        }
        let squares = Vec::from_iter(positions.iter().map(|position| position * position));
        3.0 * self.of_any_difference().min(self.of_mean(&positions)).min(self.of_mean(&squares))
    }

    fn effective_rows(&self) -> f64 {
        1.0 / (1.0 / self.rows_before + 1.0 / self.rows_now)
    }

    /// The G-test, which a nearly empty cell cannot blow up as it does Pearson's. Its chi-squared tail is that of
    /// Wilson and Hilferty.
    fn of_any_difference(&self) -> f64 {
        let pairs = || self.before.iter().zip(self.now).filter(|&(p, q)| p + q > 0.0);
        let deviance = |share: f64, pooled: f64| {
            2.0 * (share * ln(share.max(1e-300) / pooled) - share + pooled)
        };
        let of_cell = |(&before, &now): (&f64, &f64)| {
            let before = now.clamp(before - ROUNDING, before + ROUNDING);
            let pooled = (self.rows_before * before + self.rows_now * now)
                / (self.rows_before + self.rows_now);
            let pooled = pooled.max(f64::MIN_POSITIVE);
            self.rows_before * deviance(before, pooled) + self.rows_now * deviance(now, pooled)
        };
        let freedom = (pairs().count().max(2) - 1) as f64;
        // With few rows for each cell, the statistic's mean is up to this much above its limit.
        let inflation = 1.0 + (freedom / (3.0 * self.effective_rows())).min(0.2);
        let ratio = pairs().map(of_cell).sum::<f64>() / (freedom * inflation);
        let variance = 2.0 / (9.0 * freedom);
        let cube_root = boskage_math::exp(ln(ratio.max(1e-300)) / 3.0);
        normal_cdf((1.0 - variance - cube_root) / variance.sqrt())
    }

    /// For the mean of a score that each cell gives its rows.
    fn of_mean(&self, scores: &[f64]) -> f64 {
        let mean = |shares: &[f64]| {
            shares.iter().zip(scores).map(|(share, score)| share * score).sum::<f64>()
        };
        let variance = |shares: &[f64]| {
            let centre = mean(shares);
            shares
                .iter()
                .zip(scores)
                .map(|(share, score)| share * (score - centre) * (score - centre))
                .sum::<f64>()
        };
        // The larger of the two, since a few rows in a far cell move the mean of a skewed score a long way.
        let error = (variance(self.before).max(variance(self.now)) / self.effective_rows()).sqrt();
        if error > 0.0 {
            2.0 * normal_cdf(-(mean(self.now) - mean(self.before)).abs() / error)
        } else {
            1.0
        }
    }
}
