//! Detects sentinels: values that are codes rather than measurements, such as -999 for "not asked".
//!
//! A sentinel may be too rare to get a bin by its weight. If it shared a bin with real values, no tree
//! could separate it from them. XGBoost and LightGBM have no such rule.
//!
//! All the functions here take distinct values in increasing order. The fences need at least
//! [`MIN_DISTINCT_VALUES`] of them.

use std::cmp::Reverse;
use std::ops::Range;

use super::value_counts::ValueCount;

/// A column with fewer distinct values is not examined.
pub(super) const MIN_DISTINCT_VALUES: usize = 32;
/// How many values at each end of a column are candidates. Codes often come in runs, as in 97, 98, 99.
const END_VALUES: usize = 4;
/// The maximum number of sentinels elsewhere. It is low because rounded measurements have many spikes.
const MAX_INTERIOR_SENTINELS: usize = 2;
/// How many neighbours a value is compared with.
const NEIGHBOURS: usize = 8;
/// A value is a *spike* if it is at least this many times as frequent as each of its neighbours.
const SPIKE_RATIO: u64 = 4;
/// Two consecutive values have a *gap* between them if they differ by more than this fraction of the
/// column's range.
const GAP_FRACTION: f64 = 0.25;

/// The indices of the likely sentinels: those at the low end, those at the high end, and then the
/// others. `max_count` is the count of the most frequent value.
pub(super) fn find(values: &[ValueCount], max_count: u64) -> Vec<usize> {
    if values.len() < MIN_DISTINCT_VALUES {
        return Vec::new();
    }
    let mut sentinels = Vec::from_iter(at_low_end(values).chain(at_high_end(values)));
    // This spares a scan of the typical column, in which hardly any value is repeated.
    if max_count >= SPIKE_RATIO {
        sentinels.extend(interior_spikes(values).into_iter().take(MAX_INTERIOR_SENTINELS));
    }
    sentinels
}

/// The lowest values, up to the last one that stands out from those above it.
fn at_low_end(values: &[ValueCount]) -> Range<usize> {
    let stands_out = |&index: &usize| {
        // As -1 is, in a column of counts or ages.
        let is_last_negative = values[index].value < 0.0 && values[index + 1].value >= 0.0;
        is_last_negative
            || has_gap_after(values, index)
            || is_spike(values[index], &values[index + 1..][..NEIGHBOURS])
    };
    (0..END_VALUES).rfind(stands_out).map_or(0..0, |last| 0..last + 1)
}

/// The highest values, from the first one that stands out from those below it.
fn at_high_end(values: &[ValueCount]) -> Range<usize> {
    let stands_out = |&index: &usize| {
        has_gap_after(values, index - 1)
            || is_spike(values[index], &values[index - NEIGHBOURS..index])
    };
    let end = values.len();
    (end - END_VALUES..end).find(stands_out).map_or(0..0, |first| first..end)
}

/// The spikes between the two ends, most frequent first.
fn interior_spikes(values: &[ValueCount]) -> Vec<usize> {
    const EACH_SIDE: usize = NEIGHBOURS / 2;
    let stands_out = |&index: &usize| {
        values[index].count >= SPIKE_RATIO
            && is_spike(values[index], &values[index - EACH_SIDE..index])
            && is_spike(values[index], &values[index + 1..][..EACH_SIDE])
    };
    let mut spikes = Vec::from_iter((END_VALUES..values.len() - END_VALUES).filter(stands_out));
    spikes.sort_by_key(|&index| Reverse(values[index].count));
    spikes
}

fn is_spike(candidate: ValueCount, neighbours: &[ValueCount]) -> bool {
    neighbours.iter().all(|other| candidate.count >= SPIKE_RATIO.saturating_mul(other.count))
}

fn has_gap_after(values: &[ValueCount], index: usize) -> bool {
    // The range leaves out the candidates at both ends, which would inflate it.
    let range = values[values.len() - 1 - END_VALUES].value - values[END_VALUES].value;
    values[index + 1].value - values[index].value > GAP_FRACTION * range
}

/// A bin edge just below the real values of a column, of which `values` are a sample. A sentinel that
/// the sample has missed falls outside it.
///
/// The column's true minimum lies about as far below the sample's as the lowest sampled values lie apart.
pub(super) fn lower_fence(values: &[ValueCount]) -> Option<f64> {
    let min = values[0].value;
    let spread = values[NEIGHBOURS].value - min;
    let mut fence = min - spread;
    if min >= 0.0 {
        // Any negative value is then a sentinel, so the fence goes only just below 0, and never to -1.
        fence = fence.max((-spread / 64.0).max(-0.5));
    }
    (fence.is_finite() && fence < min).then_some(fence)
}

/// The counterpart of [`lower_fence`] above the real values.
pub(super) fn upper_fence(values: &[ValueCount]) -> Option<f64> {
    let last = values.len() - 1;
    let max = values[last].value;
    let spread = max - values[last - NEIGHBOURS].value;
    let fence = max + spread;
    fence.is_finite().then_some(fence)
}
