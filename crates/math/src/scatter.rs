//! Loops whose stores go to addresses that depend on their loads.
//!
//! Virtual machines often turn off speculative store bypass, as a defence against Spectre. A load then
//! waits until the addresses of all earlier stores are known, so each turn of such a loop waits for the
//! last. Loading several items before storing any shares that wait among them.

/// How many items to load together.
pub const SCATTER_WIDTH: usize = 8;

/// Calls `scatter` for each of the `items`, in order.
#[inline(always)]
pub fn scatter_each<T: Copy>(items: &[T], mut scatter: impl FnMut(T)) {
    let (groups, rest) = items.as_chunks::<SCATTER_WIDTH>();
    for &group in groups {
        for item in group {
            scatter(item);
        }
    }
    rest.iter().copied().for_each(scatter);
}
