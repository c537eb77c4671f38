//! A seeded random number generator whose sequence never changes, as the pinned hashes require.

use boskage_math::RandomKey;

pub(crate) struct Rng {
    key: RandomKey,
    draws: u64,
}

impl Rng {
    pub(crate) fn new(seed: u64) -> Self {
        Self { key: RandomKey::new(seed), draws: 0 }
    }

    /// A number in [0, 1).
    pub(crate) fn uniform(&mut self) -> f64 {
        self.draws += 1;
        self.key.fraction(self.draws)
    }

    /// An integer in `0..end`.
    pub(crate) fn below(&mut self, end: usize) -> usize {
        (self.uniform() * end as f64) as usize
    }

    pub(crate) fn bernoulli(&mut self, probability: f64) -> bool {
        self.uniform() < probability
    }

    /// One of the `options`. Repeating an option makes it more likely.
    pub(crate) fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}
