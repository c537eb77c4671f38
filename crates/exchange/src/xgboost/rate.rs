//! The learning rate, which a refit needs and XGBoost's file leaves out.

use boskage_model::Tree;

pub(super) const DEFAULT: f64 = 0.3;

/// A split's gain follows from its children's Newton steps and covers, and their values are those
/// steps times the rate. So each split into two leaves tells the rate, if the penalty was the
/// default. This is the median of what they tell, to two digits.
pub(super) fn estimate(trees: &[Tree]) -> Option<f64> {
    const PENALTY: f64 = 1.0;
    let mut rates = Vec::new();
    for tree in trees {
        for split in tree.splits() {
            let children = [split.left, split.left + 1];
            let [left, right] = children.map(|child| &tree.nodes[child]);
            if left.split.is_some() || right.split.is_some() {
                continue;
            }
            let [of_left, of_right] = [left, right].map(|node| node.cover + PENALTY);
            let gain = |(a, b): (&f64, &f64)| {
                let pull = a * of_left + b * of_right;
                a * a * of_left + b * b * of_right - pull * pull / (of_left + of_right - PENALTY)
            };
            let values = tree.values_of(children[0]).iter().zip(tree.values_of(children[1]));
            rates.push((values.map(gain).sum::<f64>() / split.gain).sqrt());
        }
    }
    rates.retain(|rate| rate.is_normal());
    rates.sort_by(f64::total_cmp);
    rates.get(rates.len() / 2).map(|&median| rounded(median))
}

/// To two significant digits.
pub(super) fn rounded(rate: f64) -> f64 {
    format!("{rate:.1e}").parse().unwrap_or(rate)
}
