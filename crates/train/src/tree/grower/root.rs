//! What a tree starts from: the gradient sums of its rows, and the regularisation parameters converted
//! to the fixed-point units of those sums.

use boskage_math::{RandomKey, ldexp};

use crate::fixed_point::{QuantizedOutput, RowCount};
use crate::setup::TreeConfig;
use crate::split::gain::GainParams;
use crate::split::{CategoryPenalties, NodeStats};

/// Larger than any sum, yet small enough that the products in the gain formula stay finite.
const MAX_PENALTY: f64 = 1e100;

pub(crate) struct RootStats<'s> {
    /// The index of the tree's first output.
    pub output: usize,
    /// The source of the tree's column samples and random splits.
    pub key: RandomKey,
    /// The scale and the sums of each of the tree's outputs.
    pub outputs: &'s [QuantizedOutput],
    pub count: RowCount,
}

/// One output at the root of a tree. Its scores stay in its own units: `score_factor` is 1.
pub(crate) fn root_output(
    config: &TreeConfig,
    quantized: &QuantizedOutput,
    count: RowCount,
) -> NodeStats {
    let (settings, QuantizedOutput { scale, stats }) = (&config.settings, *quantized);
    let in_gradient_units = |penalty| ldexp(penalty, scale.gradient).min(MAX_PENALTY);
    let in_hessian_units = |penalty| ldexp(penalty, scale.hessian).min(MAX_PENALTY);
    let total = stats.totals;
    let mean_hessian = total.hessian as f64 / count.copies.max(1) as f64;

    // With vector leaves, `min_child_weight` limits the mean over the outputs instead.
    let min_child_weight = if config.width == 1 { settings.min_child_weight } else { 0.0 };
    // A child with `min_child_samples` rows has at least this hessian. Ruling out lighter children
    // changes no tree, and avoids most second searches with counts.
    let hessian_of_min_rows =
        stats.smallest_hessian.saturating_mul(config.split_config.min_rows as i64);
    let max_step = match settings.max_delta_step {
        Some(step) if step > 0.0 => ldexp(step, scale.value_exponent()),
        _ => f64::INFINITY,
    };
    let mut gain = GainParams {
        lambda: in_hessian_units(settings.reg_lambda),
        alpha: in_gradient_units(settings.reg_alpha),
        min_hessian: in_hessian_units(min_child_weight).max(hessian_of_min_rows as f64),
        lower: -max_step,
        upper: max_step,
        node_value: 0.0,
        smoothing: 0.0,
    };
    // The root has no parent to be smoothed towards, so its value is found before smoothing is set.
    if total.hessian > 0 {
        gain.node_value = gain.leaf_value(total.to_real());
    }
    gain.smoothing = (settings.path_smooth * mean_hessian).min(MAX_PENALTY);

    NodeStats {
        total,
        gain,
        categories: CategoryPenalties {
            lambda: in_hessian_units(settings.reg_lambda + settings.cat_l2),
            smoothing: in_hessian_units(settings.cat_smooth),
            min_hessian: settings.cat_smooth * mean_hessian,
        },
        score_factor: 1.0,
        hessian_factor: ldexp(1.0 / config.width as f64, -scale.hessian),
    }
}
