//! DART: a round is grown as if some earlier ones were not there, and then shares their weight.

use std::ops::Range;

use boskage_math::{RandomKey, Real};
use boskage_runtime::Result;

use crate::params::{Boosting, DropNormalization, DropSampling};
use crate::weighted_sums::{Row, WeightedRows};
use crate::{Objective, Settings, Task};

/// The rounds that one round leaves out.
pub(crate) struct Dropout {
    pub rounds: Vec<usize>,
    /// The factor on those afterwards.
    pub shrinkage: f64,
    /// The learning rate of the new round.
    pub rate: f64,
}

impl Dropout {
    /// `rates` are those that the earlier rounds have by now.
    pub(crate) fn new(
        settings: &Settings,
        key: RandomKey,
        rate: f64,
        rates: impl Iterator<Item = f64>,
    ) -> Self {
        let is_due =
            settings.boosting == Boosting::Dart && key.fraction(u64::MAX) >= settings.skip_drop;
        let rounds =
            if is_due { choose(settings, key, &Vec::from_iter(rates)) } else { Vec::new() };
        let count = rounds.len() as f64;
        let (shrinkage, share) = match settings.drop_normalization {
            _ if rounds.is_empty() => (1.0, 1.0),
            DropNormalization::Tree => (count / (count + rate), 1.0 / (count + rate)),
            DropNormalization::Forest => (1.0 / (1.0 + rate), 1.0 / (1.0 + rate)),
            DropNormalization::Even => (count / (count + 1.0), 1.0 / (count + 1.0)),
        };
        Self { rounds, shrinkage, rate: rate * share }
    }
}

fn choose(settings: &Settings, key: RandomKey, rates: &[f64]) -> Vec<usize> {
    let mean = rates.iter().sum::<f64>() / rates.len() as f64;
    let draw = |round: usize| match settings.drop_sampling {
        DropSampling::Uniform => key.fraction(round as u64),
        DropSampling::Weighted => key.fraction(round as u64) * mean / rates[round],
    };
    let mut draws = Vec::from_iter((0..rates.len()).map(|round| (draw(round), round)));
    let drawn = draws.iter().filter(|(draw, _)| *draw < settings.drop_rate).count();
    let most = if settings.max_drop == 0 { usize::MAX } else { settings.max_drop };
    draws.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = drawn.max(settings.one_drop.into()).min(most);
    let mut rounds = Vec::from_iter(draws.iter().take(count).map(|&(_, round)| round));
    rounds.sort_unstable();
    rounds
}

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
        if task.objective == Objective::Hinge && !settings.linear_tree {
            return Ok(Self { shifters: vec![HINGE_SHIFTER; task.outputs()] });
        }
        if settings.boosting != Boosting::Dart || settings.linear_tree {
            return Ok(Self::default());
        }
        let size = |row: Row<'_>| {
            row.offset().abs().max(if task.has_unit() { row.label.abs() } else { 1.0 })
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

    pub(crate) fn exists(&self) -> bool {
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
