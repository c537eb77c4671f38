//! DART: a round is grown as if some earlier ones were not there, and then shares their weight.

use boskage_math::{Key, Real};
use boskage_runtime::Result;

use crate::params::{Boosting, DropNormalization, DropSampling};
use crate::weighted_sums::WeightedRows;
use crate::{Settings, Task};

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
        key: Key,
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

fn choose(settings: &Settings, key: Key, rates: &[f64]) -> Vec<usize> {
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grid {
    /// Adding this rounds a value to the grid.
    shifter: f64,
}

impl Grid {
    pub(crate) const NONE: Self = Self { shifter: 0.0 };

    pub(crate) fn new(settings: &Settings, task: &Task, rows: WeightedRows<'_>) -> Result<Self> {
        /// Margins may be two to this power times the size of the labels, and still be exact.
        const HEADROOM: f64 = 8.0;
        // The values of linear leaves lie on no grid.
        if settings.boosting != Boosting::Dart || settings.linear_tree {
            return Ok(Self::NONE);
        }
        let labels = if task.has_unit() { rows.targets.labels() } else { &[1.0] };
        let values = labels.iter().chain(rows.offsets.unwrap_or_default());
        let mine =
            values.map(|value| value.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
        let size = rows.collective.share(mine)?.into_iter().fold(0.0, f64::max);
        Ok(Self { shifter: 1.5 * (size.exponent() + HEADROOM).min(1000.0).power_of_two() })
    }

    pub(crate) fn snap(self, values: &mut [f64]) {
        values.iter_mut().for_each(|value| *value = (*value + self.shifter) - self.shifter);
    }
}
