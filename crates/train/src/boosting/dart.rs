//! DART: a round is grown as if some earlier ones were not there, and then shares their weight.

use boskage_math::RandomKey;

use crate::params::{Boosting, DropNormalization, DropSampling, Settings};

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
