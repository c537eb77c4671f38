//! Converts between XGBoost's split conditions and our thresholds.
//!
//! XGBoost sends a value left if `(value as f32) < condition`. We do so if `value <= threshold`.

/// The greatest `f64` that rounds to something below `condition`. `None` for minus infinity.
pub(super) fn from_condition(condition: f32) -> Option<f64> {
    /// 2^128, where the next `f32` after `f32::MAX` would be. It stands in for infinity.
    const PAST_MAX: f64 = (1u128 << 127) as f64 * 2.0;
    let [below, at] =
        [condition.next_down(), condition].map(|x| f64::from(x).clamp(-PAST_MAX, PAST_MAX));
    let middle = below.midpoint(at);
    let threshold = if (middle as f32) < condition { middle } else { middle.next_down() };
    (condition != f32::NEG_INFINITY).then_some(threshold)
}

/// The smallest `f32` above `threshold`. Every `f32` then goes the same way under both rules.
pub(super) fn to_condition(threshold: f64) -> f32 {
    let nearest = threshold as f32;
    if f64::from(nearest) > threshold { nearest } else { nearest.next_up() }
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn a_threshold_is_the_last_value_that_rounds_below_its_condition() {
        let drawn =
            (0..10_000).map(|counter| f32::from_bits(RandomKey::new(0).draw(counter) as u32));
        let edges = [0.0, -0.0, 1.0, f32::from_bits(1), f32::MIN, f32::MAX, f32::INFINITY];
        for condition in drawn.chain(edges).filter(|condition| !condition.is_nan()) {
            let threshold = from_condition(condition).unwrap();
            assert!((threshold as f32) < condition, "{condition:e}");
            assert!((threshold.next_up() as f32) >= condition, "{condition:e}");
            assert_eq!(to_condition(threshold), condition);
        }
    }
}
