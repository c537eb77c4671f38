//! Integers that sort in the same order as floats, for radix sorts and radix selection.

/// Flips every bit of a negative number, and only the sign bit of any other. -0 sorts just before
/// 0.
#[inline]
pub fn to_order_key(value: f64) -> u64 {
    let bits = value.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// The inverse of [`to_order_key`].
#[inline]
pub fn from_order_key(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}
