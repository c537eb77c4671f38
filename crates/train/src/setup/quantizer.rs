//! Rounds leaf values to a grid on which sums are exact.

use std::ops::Range;

use boskage_math::Real;
use boskage_model::Link;
use boskage_runtime::Result;

use crate::objective::{Row, Task, WeightedRows};
use crate::params::{Boosting, Settings};

/// Whole multiples of a small power of two, among which sums are exact.
///
/// DART takes trees out of the margins and puts them back. With every value on a grid that leaves
/// no trace, so the margins depend on the model alone, and a fit that resumes has the same.
///
/// Under the hinge loss many margins cancel to 0, where the predicted label changes. On a grid that
/// `f32` holds they cancel exactly, so that rounding decides no label, here or in an export.
#[derive(Clone, Debug, Default)]
pub(crate) struct LeafQuantizer {
    /// For each output, what rounds a value to its grid when it is added. Empty if there is no grid.
    shifters: Vec<f64>,
}

impl LeafQuantizer {
    pub(crate) fn new(settings: &Settings, task: &Task, rows: WeightedRows<'_>) -> Result<Self> {
        /// Margins may be two to this power times the greatest label, and still be exact.
        const HEADROOM: f64 = 8.0;
        /// A label beyond two to this power times a typical one must not cost the others their digits.
        const OUTLYING: f64 = 16.0;
        /// Rounds to multiples of 2^-20, which `f32` holds up to 16.
        const HINGE_SHIFTER: f64 = 1.5 * (1u64 << 32) as f64;
        // The values of linear leaves lie on no grid.
        if task.link == Link::Step && !settings.linear_tree {
            return Ok(Self { shifters: vec![HINGE_SHIFTER; task.outputs()] });
        }
        if settings.boosting != Boosting::Dart || settings.linear_tree {
            return Ok(Self::default());
        }
        let size = |row: Row<'_>| {
            row.offset().abs().max(if task.has_label_unit() { row.label.abs() } else { 1.0 })
        };
        let shifter = |output| {
            let rows = rows.of_output(output);
            let mine = rows.iter().map(|(row, _)| size(row)).fold(0.0, f64::max);
            let top = rows.collective.share(mine)?.into_iter().fold(0.0, f64::max).exponent();
            let sums = rows.sum(2, |row, sums| {
                if size(row) > 0.0 {
                    sums.add(0, size(row).exponent());
                    sums.add(1, 1.0);
                }
            })?;
            let typical = sums[0].ratio(&sums[1]).floor();
            Ok(1.5 * (top.min(typical + OUTLYING) + HEADROOM).min(1000.0).power_of_two())
        };
        Ok(Self { shifters: (0..task.outputs()).map(shifter).collect::<Result<_>>()? })
    }

    pub(crate) fn has_grid(&self) -> bool {
        !self.shifters.is_empty()
    }

    /// The `values` are of these `outputs` in turn.
    pub(crate) fn snap(&self, values: &mut [f64], outputs: Range<usize>) {
        let shifters = self.shifters.get(outputs).unwrap_or(&[0.0]).iter().cycle();
        values
            .iter_mut()
            .zip(shifters)
            .for_each(|(value, shifter)| *value = (*value + shifter) - shifter);
    }
}
