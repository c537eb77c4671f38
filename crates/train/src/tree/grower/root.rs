//! What a tree starts from: the gradient sums of its rows, and the regularisation parameters converted
//! to the fixed-point units of those sums.

use boskage_math::{RandomKey, ldexp};

use crate::fixed_point::{QuantizedOutput, RowCount};
use crate::setup::TreeConfig;
use crate::split::NodeStats;
use crate::tree::formulas::{Regularization, RootSums};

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
    let QuantizedOutput { scale, stats } = *quantized;
    let min_rows = config.split_config.min_rows as i64;
    let (gain, categories) =
        Regularization::new(&config.settings, config.width).at_root(RootSums {
            total: stats.totals.to_real(),
            exponents: (scale.gradient.into(), scale.hessian.into()),
            copies: count.copies as f64,
            hessian_of_min_rows: stats.smallest_hessian.saturating_mul(min_rows) as f64,
        });
    NodeStats {
        total: stats.totals,
        gain,
        categories,
        score_factor: 1.0,
        hessian_factor: ldexp(1.0 / config.width as f64, -scale.hessian),
    }
}
