//! Integers that sort as numbers do, for sorting and selecting by digits.

/// -0 comes just before 0.
#[inline]
pub fn to_order_key(value: f64) -> u64 {
    let bits = value.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

#[inline]
pub fn from_order_key(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}
