//! Recovers the learning rate, which a refit needs and XGBoost's file does not record.

use boskage_model::Tree;

pub(super) const DEFAULT: f64 = 0.3;

/// XGBoost's default `lambda`, which the file does not record either.
const LAMBDA: f64 = 1.0;

/// The median of the estimates from every split whose children are both leaves.
///
/// A leaf's value is `v = -rate * G / (H + λ)`, where `H` is its cover. The file records the split's
/// `gain = G_L² / (H_L + λ) + G_R² / (H_R + λ) - (G_L + G_R)² / (H_L + H_R + λ)`. The same formula
/// with `v * (H + λ)` in place of each `G` therefore gives `rate² * gain`.
pub(super) fn estimate(trees: &[Tree]) -> Option<f64> {
    let mut estimates = Vec::new();
    for tree in trees {
        for split in tree.splits() {
            let (left, right) = (split.left, split.left + 1);
            if tree.nodes[left].split.is_some() || tree.nodes[right].split.is_some() {
                continue;
            }
            let [h_left, h_right] = [left, right].map(|leaf| tree.nodes[leaf].cover + LAMBDA);
            let scaled_gain = |(v_left, v_right): (&f64, &f64)| {
                let g_parent = v_left * h_left + v_right * h_right;
                v_left * v_left * h_left + v_right * v_right * h_right
                    - g_parent * g_parent / (h_left + h_right - LAMBDA)
            };
            let by_output = tree.values_of(left).iter().zip(tree.values_of(right));
            estimates.push((by_output.map(scaled_gain).sum::<f64>() / split.gain).sqrt());
        }
    }
    estimates.retain(|rate| rate.is_normal());
    estimates.sort_by(f64::total_cmp);
    estimates.get(estimates.len() / 2).map(|&median| to_two_digits(median))
}

/// Rounds to two significant digits.
pub(super) fn to_two_digits(rate: f64) -> f64 {
    format!("{rate:.1e}").parse().unwrap_or(rate)
}
