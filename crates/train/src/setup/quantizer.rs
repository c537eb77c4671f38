//! Rounds leaf values to a grid on which their sums are exact. The grid is the multiples of a small
//! power of two. Two kinds of fit need one:
//!
//! - DART subtracts trees from the margins and adds them back. On a grid that leaves no rounding error,
//!   so the margins depend on the model alone, and a resumed fit equals an uninterrupted one.
//! - Under the hinge loss, many margins cancel to 0, which is where the predicted label changes. On a
//!   grid that `f32` can hold they cancel exactly, so rounding decides no label, even in an export.

use std::ops::Range;

use boskage_math::Real;
use boskage_model::Link;
use boskage_runtime::Result;

use crate::objective::{Row, Task, WeightedRows};
use crate::params::{Boosting, Settings};

/// Rounds to multiples of 2^-20, which `f32` holds exactly up to 16.
const HINGE_ROUNDER: f64 = 1.5 * (1_u64 << 32) as f64;
/// DART's margins stay exact up to 2^this times the largest label.
const HEADROOM_BITS: f64 = 8.0;
/// A label beyond 2^this times a typical one is ignored, or it would cost the others their precision.
const OUTLIER_BITS: f64 = 16.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct LeafQuantizer {
    /// For each output, a constant `1.5 × 2^e`. Adding it and subtracting it again rounds a smaller value
    /// to a multiple of `2^(e - 52)`. Empty if there is no grid.
    rounders: Vec<f64>,
}

impl LeafQuantizer {
    pub(crate) fn new(settings: &Settings, task: &Task, rows: WeightedRows<'_>) -> Result<Self> {
        let rounders = if settings.linear_tree {
            // The values of linear leaves cannot be kept on a grid.
            Vec::new()
        } else if task.link == Link::Step {
            vec![HINGE_ROUNDER; task.outputs()]
        } else if settings.boosting == Boosting::Dart {
            let rounder = |output| dart_rounder(task, rows.of_output(output));
            (0..task.outputs()).map(rounder).collect::<Result<_>>()?
        } else {
            Vec::new()
        };
        Ok(Self { rounders })
    }

    pub(crate) fn has_grid(&self) -> bool {
        !self.rounders.is_empty()
    }

    /// That of the first output, or 0 without a grid. Only under DART do the outputs differ.
    pub(crate) fn first_rounder(&self) -> f64 {
        self.rounders.first().copied().unwrap_or(0.0)
    }

    /// Rounds `values` that cycle through these `outputs`. Without a grid, it only turns -0.0 into 0.0.
    pub(crate) fn snap(&self, values: &mut [f64], outputs: Range<usize>) {
        let rounders = self.rounders.get(outputs).unwrap_or(&[0.0]);
        for (value, rounder) in values.iter_mut().zip(rounders.iter().cycle()) {
            *value = (*value + rounder) - rounder;
        }
    }
}

/// Gives the finest grid on which one output's margins are still exact.
fn dart_rounder(task: &Task, rows: WeightedRows<'_>) -> Result<f64> {
    // The size that a row's margin is expected to reach.
    let magnitude = |row: Row<'_>| {
        let label = if task.has_label_unit(rows.output) { row.label.abs() } else { 1.0 };
        row.offset().abs().max(label)
    };
    let local_max = rows.iter().map(|(row, _)| magnitude(row)).fold(0.0, f64::max);
    let max_exponent = rows.collective.share(local_max)?.into_iter().fold(0.0, f64::max).exponent();
    let sums = rows.sum(2, |row, sums| {
        if magnitude(row) > 0.0 {
            sums.add(0, magnitude(row).exponent());
            sums.add(1, 1.0);
        }
    })?;
    let mean_exponent = sums[0].ratio(&sums[1]).floor();
    let exponent = max_exponent.min(mean_exponent + OUTLIER_BITS) + HEADROOM_BITS;
    Ok(1.5 * exponent.min(1000.0).power_of_two())
}
