//! Tells whether two samples' shares of the same cells differ, and by how much.

use boskage_math::{ln, normal_cdf};

/// An empty cell counts as this share in a logarithm.
const MIN_SHARE: f64 = 1e-4;

/// The population stability index: `Σ (q - p) ln(q / p)`.
pub(super) fn stability_index(before: &[f64], now: &[f64]) -> f64 {
    let term = |(p, q): (&f64, &f64)| (q - p) * ln(q.max(MIN_SHARE) / p.max(MIN_SHARE));
    before.iter().zip(now).map(term).sum()
}

/// The shares of two samples in the same cells.
pub(super) struct Samples<'s> {
    pub before: &'s [f64],
    pub now: &'s [f64],
    /// `1 / (1 / rows before + 1 / rows now)`.
    pub effective_rows: f64,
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

    /// The Freeman-Tukey statistic, which a nearly empty cell cannot blow up as it does Pearson's. Its
    /// chi-squared tail is that of Wilson and Hilferty.
    fn of_any_difference(&self) -> f64 {
        let pairs = || self.before.iter().zip(self.now).filter(|&(p, q)| p + q > 0.0);
        let distance: f64 =
            pairs().map(|(p, q)| (p.sqrt() - q.sqrt()) * (p.sqrt() - q.sqrt())).sum();
        let freedom = (pairs().count().max(2) - 1) as f64;
        // With few rows for each cell, the square root's variance is up to this much above its limit.
        let inflation = 1.0 + (freedom / self.effective_rows).min(0.7);
        let ratio = 4.0 * self.effective_rows * distance / (freedom * inflation);
        let variance = 2.0 / (9.0 * freedom);
        let cube_root = boskage_math::exp(ln(ratio.max(1e-300)) / 3.0);
        normal_cdf((1.0 - variance - cube_root) / variance.sqrt())
    }

    /// For the mean of a score that each cell gives its rows.
    fn of_mean(&self, scores: &[f64]) -> f64 {
        let mean = |shares: &[f64]| {
            shares.iter().zip(scores).map(|(share, score)| share * score).sum::<f64>()
        };
        let before = mean(self.before);
        let squares = self
            .before
            .iter()
            .zip(scores)
            .map(|(share, score)| share * (score - before) * (score - before));
        let error = (squares.sum::<f64>() / self.effective_rows).sqrt();
        if error > 0.0 { 2.0 * normal_cdf(-(mean(self.now) - before).abs() / error) } else { 1.0 }
    }
}
