//! Finds the values that stand for something other than an amount, such as -999 for "not asked".
//!
//! They may be too rare to get a bin by their weight. Sharing one with real values, they could never
//! be told apart from those.

use std::cmp::Reverse;

/// How many values at each end of a column are examined. Codes often come in runs, as in 97, 98, 99.
const OUTERMOST: usize = 4;
/// How many of the others may be sentinels. Rounded amounts have many values that stand out.
const MAX_INNER: usize = 2;
/// How many values further in show what is usual there.
const NEIGHBOURS: usize = 8;
/// A value stands out if it is this many times as common as any of its neighbours.
const SPIKE: u64 = 4;
/// Or if it lies this share of the column's range away from the next one.
const GAP: f64 = 0.25;
/// A column with fewer distinct values is not examined.
pub(super) const FEWEST_VALUES: usize = 32;

/// The positions of the likely sentinels among distinct `values` in rising order, with their counts.
/// The greatest count is `top`.
pub(super) fn find(values: &[(f64, u64)], top: u64) -> Vec<usize> {
    if values.len() < FEWEST_VALUES {
        return Vec::new();
    }
    let last = values.len() - 1;
    let range = values[last - OUTERMOST].0 - values[OUTERMOST].0;
    let is_spike = |at: usize, neighbours: &[(f64, u64)]| {
        neighbours.iter().all(|&(_, count)| values[at].1 >= SPIKE.saturating_mul(count))
    };
    let is_gap_after = |at: usize| values[at + 1].0 - values[at].0 > GAP * range;
    let is_low = |&at: &usize| {
        // As -1 is among counts and ages.
        let ends_the_negatives = values[at].0 < 0.0 && values[at + 1].0 >= 0.0;
        ends_the_negatives || is_gap_after(at) || is_spike(at, &values[at + 1..][..NEIGHBOURS])
    };
    let is_high = |&at: &usize| is_gap_after(at - 1) || is_spike(at, &values[at - NEIGHBOURS..at]);
    let low = (0..OUTERMOST).rfind(is_low).map_or(0..0, |at| 0..at + 1);
    let high =
        (values.len() - OUTERMOST..values.len()).find(is_high).map_or(0..0, |at| at..last + 1);
    let searched = if top >= SPIKE { values.len() - OUTERMOST } else { OUTERMOST };
    let mut inner = Vec::from_iter((OUTERMOST..searched).filter(|&at| {
        values[at].1 >= SPIKE
            && is_spike(at, &values[at - OUTERMOST..at])
            && is_spike(at, &values[at + 1..][..OUTERMOST])
    }));
    inner.sort_by_key(|&at| Reverse(values[at].1));
    low.chain(high).chain(inner.into_iter().take(MAX_INNER)).collect()
}

/// Edges a little beyond the least and the greatest of a sample's `values`, of which there are at
/// least [`FEWEST_VALUES`]. Sentinels that the sample missed fall outside them.
pub(super) fn fences(values: &[(f64, u64)]) -> [Option<f64>; 2] {
    let last = values.len() - 1;
    let (least, greatest) = (values[0].0, values[last].0);
    // The true ends lie about as far out as the sample's outermost values lie apart.
    let (below, above) = (values[NEIGHBOURS].0 - least, greatest - values[last - NEIGHBOURS].0);
    // Where no value is negative, any negative one is a sentinel.
    let lower =
        if least >= 0.0 { (least - below).max((-below / 64.0).max(-0.5)) } else { least - below };
    let upper = greatest + above;
    [
        Some(lower).filter(|&edge| edge.is_finite() && edge < least),
        Some(upper).filter(|edge| edge.is_finite()),
    ]
}
