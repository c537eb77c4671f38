//! Ranks: a value's place among the thresholds that a model compares it with, in one byte.

use boskage_math::{from_order_key, to_order_key};

use crate::FeatureId;

/// Some consecutive thresholds of one feature. A value's *rank* is the number of them that are
/// below it, so it is above threshold `i` exactly if its rank is above `i`.
#[derive(Clone, Debug)]
pub struct RankSlot {
    pub feature: FeatureId,
    /// In increasing order.
    pub thresholds: Vec<f64>,
}

impl RankSlot {
    /// The rank of NaN.
    pub const MISSING: u8 = u8::MAX;
    /// A feature with more thresholds than this has several slots.
    pub const MAX_THRESHOLDS: usize = Self::MISSING as usize - 1;

    #[inline]
    pub(crate) fn rank_of(&self, value: f64) -> u8 {
        let below = self.thresholds.partition_point(|&threshold| threshold < value);
        if value.is_nan() { Self::MISSING } else { below as u8 }
    }
}

/// The slots that hold some thresholds, by increasing feature.
pub(crate) struct SlotLayout {
    pub slots: Vec<RankSlot>,
    /// The key of each slot's last threshold.
    last_keys: Vec<Key>,
}

/// Sorts by feature, and then by threshold.
type Key = (FeatureId, u64);

fn key(feature: FeatureId, threshold: f64) -> Key {
    // Adding 0 turns -0 into 0.
    (feature, to_order_key(threshold + 0.0))
}

impl SlotLayout {
    /// The `thresholds` may repeat, and come in any order.
    pub(crate) fn new(thresholds: impl Iterator<Item = (FeatureId, f64)>) -> Self {
        let mut keys = Vec::from_iter(thresholds.map(|(feature, value)| key(feature, value)));
        keys.sort_unstable();
        keys.dedup();
        let of_features = keys.chunk_by(|a, b| a.0 == b.0);
        let of_slots = of_features.flat_map(|keys| keys.chunks(RankSlot::MAX_THRESHOLDS));
        let (slots, last_keys) = of_slots
            .map(|keys| {
                let thresholds = keys.iter().map(|&(_, key)| from_order_key(key)).collect();
                (RankSlot { feature: keys[0].0, thresholds }, keys[keys.len() - 1])
            })
            .unzip();
        Self { slots, last_keys }
    }

    /// The slot of one of the thresholds, and its index there.
    pub(crate) fn locate(&self, feature: FeatureId, threshold: f64) -> (usize, u8) {
        let key = key(feature, threshold);
        let slot = self.last_keys.partition_point(|&last| last < key);
        (slot, self.slots[slot].rank_of(threshold))
    }
}
