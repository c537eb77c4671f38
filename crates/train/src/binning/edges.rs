//! Chooses a numeric column's bin edges from its distinct values and their counts.
//!
//! Plain quantiles waste bins on a frequent value, and hide a rare but special one among its
//! neighbours. So there are three steps:
//!
//! 1. Frequent values, infinities and likely [sentinels] each get a bin of their own.
//! 2. The other bins are allocated to the *runs* of values between those, by the runs' weights.
//! 3. Each run is cut into bins of about equal weight.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::sentinels;
use super::value_counts::{ValueCount, total_count};

/// At most one bin in this many goes to a sentinel.
const BINS_PER_SENTINEL: usize = 8;

/// The edges between at most `max_bin` bins, for distinct `values` in increasing order.
pub(super) fn choose(values: &[ValueCount], max_bin: usize) -> Vec<f64> {
    let starts = if values.len() <= max_bin {
        (0..values.len()).collect()
    } else {
        bin_starts(values, max_bin)
    };
    let edge_before = |&start: &usize| edge_between(values[start - 1].value, values[start].value);
    starts.iter().skip(1).map(edge_before).collect()
}

/// Like [`choose`], for the `values` of a sample. An extra bin at each end catches any values that the
/// sample has missed and that lie far outside it.
pub(super) fn choose_with_outer_bins(values: &[ValueCount], max_bin: usize) -> Vec<f64> {
    // If every value has a bin, as for a column of bytes, the outer bins must not take that away.
    let has_no_bins_to_spare = values.len() <= max_bin && max_bin < values.len() + 2;
    if values.len().min(max_bin) < sentinels::MIN_DISTINCT_VALUES || has_no_bins_to_spare {
        return choose(values, max_bin);
    }
    let (lower, upper) = (sentinels::lower_fence(values), sentinels::upper_fence(values));
    let outer_bins = usize::from(lower.is_some()) + usize::from(upper.is_some());
    lower.into_iter().chain(choose(values, max_bin - outer_bins)).chain(upper).collect()
}

/// Consecutive values, none of which has a bin of its own.
struct Run {
    indices: Range<usize>,
    weight: u64,
}

/// The index of each bin's first value, in increasing order. A run that gets no bin joins that of a
/// neighbour.
fn bin_starts(values: &[ValueCount], max_bin: usize) -> Vec<usize> {
    let mut starts = values_with_own_bin(values, max_bin);
    let run_starts = [0].into_iter().chain(starts.iter().map(|index| index + 1));
    let run_ends = starts.iter().copied().chain([values.len()]);
    let runs: Vec<Run> = run_starts
        .zip(run_ends)
        .filter(|(start, end)| start < end)
        .map(|(start, end)| Run { indices: start..end, weight: total_count(&values[start..end]) })
        .collect();
    for (run, bins) in runs.iter().zip(allocate_bins(&runs, max_bin - starts.len())) {
        cut_evenly(values, run, bins, &mut starts);
    }
    starts.sort_unstable();
    starts
}

/// The indices, in increasing order, of the values that get a bin of their own. Infinities and sentinels
/// get one only while enough bins remain for the runs.
fn values_with_own_bin(values: &[ValueCount], max_bin: usize) -> Vec<usize> {
    let (total, max_count) = values
        .iter()
        .fold((0, 0), |(total, max), entry| (total + entry.count, entry.count.max(max)));
    let mean_bin_weight = total / max_bin as u64;
    let is_frequent = |&index: &usize| values[index].count > mean_bin_weight;
    let mut chosen = Vec::new();
    if max_count > mean_bin_weight {
        chosen.extend((0..values.len()).filter(is_frequent));
    }

    for end in [0, values.len() - 1] {
        if values[end].value.is_infinite()
            && let Err(position) = chosen.binary_search(&end)
            && chosen.len() + 1 < max_bin
        {
            chosen.insert(position, end);
        }
    }
    let max_sentinels = max_bin / BINS_PER_SENTINEL;
    for sentinel in sentinels::find(values, max_count).into_iter().take(max_sentinels) {
        // With this one, there are `chosen.len() + 1` such values and at most one run more.
        if let Err(position) = chosen.binary_search(&sentinel)
            && 2 * chosen.len() + 2 < max_bin
        {
            chosen.insert(position, sentinel);
        }
    }
    chosen
}

/// How many bins each run gets. The `budget` is handed out one bin at a time: first to the runs that
/// have none, and then to the run with the most weight per bin. No run gets more bins than values.
fn allocate_bins(runs: &[Run], budget: usize) -> Vec<usize> {
    let priority = |index: usize, bins: usize| {
        // In fixed point, with 16 fractional bits.
        let weight_per_bin = (u128::from(runs[index].weight) << 16) / bins.max(1) as u128;
        (bins == 0, weight_per_bin, index)
    };
    let mut queue: BinaryHeap<_> = (0..runs.len()).map(|index| priority(index, 0)).collect();
    let mut bins = vec![0; runs.len()];
    for _ in 0..budget {
        let Some((_, _, index)) = queue.pop() else { break };
        bins[index] += 1;
        if bins[index] < runs[index].indices.len() {
            queue.push(priority(index, bins[index]));
        }
    }
    bins
}

/// Cuts a run into `bins` bins of about equal weight, and appends their first indices to `starts`.
fn cut_evenly(values: &[ValueCount], run: &Run, bins: usize, starts: &mut Vec<usize>) {
    /// This many values join a bin at once, while all of them clearly do.
    const LEAP: usize = 8;
    let (mut next, mut weight_left) = (run.indices.start, run.weight);
    for bins_left in (1..=bins).rev() {
        starts.push(next);
        let twice_target = 2 * weight_left / bins_left as u64;
        let mut weight = 0;
        // A value joins the bin if `weight + count / 2 <= target`, and each later bin can still get one.
        while let Some(ahead) = values[..run.indices.end + 1 - bins_left].get(next..next + LEAP)
            && 2 * (weight + total_count(ahead)) <= twice_target
        {
            weight += total_count(ahead);
            next += LEAP;
        }
        while next + bins_left <= run.indices.end
            && (weight == 0 || 2 * weight + values[next].count <= twice_target)
        {
            weight += values[next].count;
            next += 1;
        }
        weight_left -= weight;
    }
}

/// An edge with `low <= edge < high`, midway if possible. If one of the two is infinite, every finite
/// value falls on the side of the other.
fn edge_between(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high).min(f64::MAX);
    // Between adjacent floats, the midpoint may round up to `high`. Adding 0 turns -0 into 0.
    if middle < high { middle + 0.0 } else { low }
}
