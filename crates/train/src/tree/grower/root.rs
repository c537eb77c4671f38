//! The parameters in the units of one output's rounded sums.

use boskage_math::ldexp;

use crate::fixed_point::{QuantizedOutput, RowCount};
use crate::setup::TreeConfig;
use crate::split::gain::GainParams;
use crate::split::{CategoryPenalties, NodeStats};

/// Dwarfs any sum, yet keeps the products in the gain formula finite.
const LARGEST_PENALTY: f64 = 1e100;

/// One output at a tree's root, with its scores in their own unit.
pub(crate) fn at_root(
    config: &TreeConfig,
    &QuantizedOutput { scale, stats }: &QuantizedOutput,
    count: RowCount,
) -> NodeStats {
    let (settings, width, total) = (&config.settings, config.width, stats.totals);
    let as_hessian = |amount| penalty(amount, scale.hessian);
    let row_hessian = total.hessian as f64 / count.copies.max(1) as f64;
    // A child with enough rows has at least this hessian. Ruling out those with less changes
    // no tree, and spares most searches with counts.
    let implied_by_rows =
        stats.smallest_hessian.saturating_mul(config.split_config.min_rows as i64);
    let reach = settings.max_delta_step.filter(|&step| step > 0.0);
    let reach = reach.map_or(f64::INFINITY, |step| ldexp(step, scale.value_exponent()));
    let unsmoothed = GainParams {
        lambda: as_hessian(settings.reg_lambda),
        alpha: penalty(settings.reg_alpha, scale.gradient),
        min_hessian: as_hessian(if width == 1 { settings.min_child_weight } else { 0.0 })
            .max(implied_by_rows as f64),
        lower: -reach,
        upper: reach,
        node_value: 0.0,
        smoothing: 0.0,
    };
    NodeStats {
        total,
        gain: GainParams {
            node_value: if total.hessian > 0 {
                unsmoothed.leaf_value(total.to_real())
            } else {
                0.0
            },
            smoothing: penalty(settings.path_smooth * row_hessian, 0),
            ..unsmoothed
        },
        categories: CategoryPenalties {
            lambda: as_hessian(settings.reg_lambda + settings.cat_l2),
            smoothing: as_hessian(settings.cat_smooth),
            min_hessian: settings.cat_smooth * row_hessian,
        },
        score_factor: 1.0,
        hessian_factor: ldexp(1.0 / width as f64, -scale.hessian),
    }
}

fn penalty(amount: f64, exponent: i32) -> f64 {
    ldexp(amount, exponent).min(LARGEST_PENALTY)
}
