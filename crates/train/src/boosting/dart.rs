//! DART (Rashmi and Gilad-Bachrach 2015): dropout for boosting.
//!
//! Each round drops some of the earlier rounds, and is fitted as if they were not there. The new round
//! then does much the same job as they do, so both it and they are scaled down before they are put back.
//!
//! Ours drops whole rounds, so that all outputs lose their trees together. It also keeps leaf values on
//! a [grid](crate::setup::LeafQuantizer), so that dropping a tree leaves no rounding error behind.

use boskage_math::RandomKey;

use crate::params::{Boosting, DropNormalization, DropSampling, Settings};

/// The counter of the draw for `skip_drop`. Each earlier round draws at its own index.
const SKIP_COUNTER: u64 = u64::MAX;

/// What one round drops, and how the trees are scaled afterwards.
pub(super) struct Dropout {
    /// The dropped rounds, in increasing order.
    pub rounds: Vec<usize>,
    /// The factor on the dropped rounds when they are put back.
    pub shrinkage: f64,
    /// The normalised learning rate of the new round.
    pub learning_rate: f64,
}

impl Dropout {
    /// `weights` has each earlier round's learning rate, times any shrinkage since.
    pub(super) fn new(
        settings: &Settings,
        key: RandomKey,
        learning_rate: f64,
        weights: impl Iterator<Item = f64>,
    ) -> Self {
        let mut rounds = Vec::new();
        if settings.boosting == Boosting::Dart && key.fraction(SKIP_COUNTER) >= settings.skip_drop {
            rounds = rounds_to_drop(settings, key, &Vec::from_iter(weights));
        }
        if rounds.is_empty() {
            return Self { rounds, shrinkage: 1.0, learning_rate };
        }
        let dropped = rounds.len() as f64;
        // The dropped rounds keep `old / (old + new)` of their weight.
        let (old, new) = match settings.drop_normalization {
            DropNormalization::Tree => (dropped, learning_rate),
            DropNormalization::Forest => (1.0, learning_rate),
            DropNormalization::Even => (dropped, 1.0),
        };
        let total = old + new;
        Self { rounds, shrinkage: old / total, learning_rate: learning_rate * (1.0 / total) }
    }
}

/// Drops each round whose random draw is below `drop_rate`. `one_drop` and `max_drop` may change how
/// many that is, and it is always the lowest draws that are taken.
fn rounds_to_drop(settings: &Settings, key: RandomKey, weights: &[f64]) -> Vec<usize> {
    let mean_weight = weights.iter().sum::<f64>() / weights.len() as f64;
    let draw = |round: usize| match settings.drop_sampling {
        DropSampling::Uniform => key.fraction(round as u64),
        DropSampling::Weighted => key.fraction(round as u64) * mean_weight / weights[round],
    };
    let draws = Vec::from_iter((0..weights.len()).map(draw));

    let mut count = draws.iter().filter(|&&draw| draw < settings.drop_rate).count();
    if settings.one_drop {
        count = count.max(1);
    }
    if settings.max_drop > 0 {
        count = count.min(settings.max_drop);
    }
    let mut rounds = Vec::from_iter(0..draws.len());
    rounds.sort_by(|&a, &b| draws[a].total_cmp(&draws[b]));
    rounds.truncate(count);
    rounds.sort_unstable();
    rounds
}
