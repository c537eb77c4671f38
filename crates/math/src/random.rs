//! Counter-based random numbers (Salmon et al. 2011): a draw is a hash of a key and a counter, such
//! as a row's number. It never depends on earlier draws, so any thread or device gets the same one.

/// Names a stream of random numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RandomKey(u64);

impl RandomKey {
    pub const fn new(seed: u64) -> Self {
        Self(Self(0).draw(seed))
    }

    /// An independent stream for each `label`.
    #[must_use]
    pub const fn child(self, label: u64) -> Self {
        Self::new(self.draw(label))
    }

    /// The stream's number at `counter`, by SplitMix64 (Steele, Lea and Flood 2014).
    #[inline]
    pub const fn draw(self, counter: u64) -> u64 {
        let z = self.0.wrapping_add(counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    /// The stream's number at `counter`, as a fraction in [0, 1).
    pub fn fraction(self, counter: u64) -> f64 {
        (self.draw(counter) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub const fn bits(self) -> u64 {
        self.0
    }
}

/// Picks each counter independently, with the same probability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bernoulli {
    pub key: RandomKey,
    /// The largest draw that is picked.
    pub limit: u64,
}

impl Bernoulli {
    pub fn new(key: RandomKey, probability: f64) -> Self {
        Self { key, limit: (probability * u64::MAX as f64) as u64 }
    }

    #[inline]
    pub fn picks(self, counter: u64) -> bool {
        self.key.draw(counter) <= self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sibling_streams_pick_their_fraction_independently() {
        let [a, b] = [0, 1].map(|label| Bernoulli::new(RandomKey::new(7).child(label), 0.3));
        let count = |picks: &dyn Fn(u64) -> bool| (0..100_000).filter(|&n| picks(n)).count();
        assert!(count(&|n| a.picks(n)).abs_diff(30_000) < 600);
        assert!(count(&|n| a.picks(n) && b.picks(n)).abs_diff(9_000) < 400);
        assert_eq!(count(&|n| Bernoulli::new(a.key, 1.0).picks(n)), 100_000);
    }
}
