//! Chooses where a numeric column's bins end, so that they hold about equal weight.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::sentinels;

/// At most one bin in so many goes to sentinels.
const BINS_PER_SENTINEL: usize = 8;

/// The edges between at most `max_bin` bins, for distinct `values` in rising order with their counts.
///
/// A value with more than a bin's share of the weight gets a bin to itself, as far as that leaves
/// bins for the stretches between such values. So does an infinity, which is near no other value,
/// and a likely [sentinel](sentinels).
pub(super) fn choose(values: &[(f64, u64)], max_bin: usize) -> Vec<f64> {
    let firsts = if values.len() <= max_bin {
        (0..values.len()).collect()
    } else {
        bin_starts(values, max_bin)
    };
    firsts.iter().skip(1).map(|&first| between(values[first - 1].0, values[first].0)).collect()
}

/// The same for the `values` of a sample, with a bin at each end for what lies well beyond them.
pub(super) fn choose_from_sample(values: &[(f64, u64)], max_bin: usize) -> Vec<f64> {
    // Values that just fill the bins, as bytes do, keep one each.
    let fills_the_bins = (values.len()..values.len() + 2).contains(&max_bin);
    if values.len().min(max_bin) < sentinels::FEWEST_VALUES || fills_the_bins {
        return choose(values, max_bin);
    }
    let [lower, upper] = sentinels::fences(values);
    let inner = choose(values, max_bin - lower.iter().chain(&upper).count());
    lower.into_iter().chain(inner).chain(upper).collect()
}

/// The index of each bin's first value. A stretch that gets no bin joins its neighbour's.
fn bin_starts(values: &[(f64, u64)], max_bin: usize) -> Vec<usize> {
    let weight =
        |range: &Range<usize>| values[range.clone()].iter().map(|value| value.1).sum::<u64>();
    let (total, top) =
        values.iter().fold((0, 0), |(total, top), &(_, count)| (total + count, count.max(top)));
    let is_heavy = |&index: &usize| values[index].1 > total / max_bin as u64;
    let searched = if top > total / max_bin as u64 { values.len() } else { 0 };
    let mut starts: Vec<usize> = (0..searched).filter(is_heavy).collect();
    for end in [0, values.len() - 1] {
        if values[end].0.is_infinite() && !is_heavy(&end) && starts.len() + 1 < max_bin {
            starts.insert(if end == 0 { 0 } else { starts.len() }, end);
        }
    }
    for sentinel in sentinels::find(values, top).into_iter().take(max_bin / BINS_PER_SENTINEL) {
        if let Err(place) = starts.binary_search(&sentinel)
            && 2 * starts.len() + 2 < max_bin
        {
            starts.insert(place, sentinel);
        }
    }

    let stretch_starts = [0].into_iter().chain(starts.iter().map(|heavy| heavy + 1));
    let stretch_ends = starts.iter().copied().chain([values.len()]);
    let stretches: Vec<(Range<usize>, u64)> = stretch_starts
        .zip(stretch_ends)
        .filter(|(start, end)| start < end)
        .map(|(start, end)| (start..end, weight(&(start..end))))
        .collect();
    for ((stretch, weight), bins) in
        stretches.iter().zip(apportion(&stretches, max_bin - starts.len()))
    {
        cut_evenly(values, stretch.clone(), *weight, bins, &mut starts);
    }
    starts.sort_unstable();
    starts
}

/// Hands out bins one by one, each to the stretch whose bins are then fullest.
fn apportion(stretches: &[(Range<usize>, u64)], spare: usize) -> Vec<usize> {
    let mut bins = vec![0; stretches.len()];
    let claim = |index: usize, bins: usize| {
        let weight = stretches[index].1;
        (bins == 0, (u128::from(weight) << 16) / bins.max(1) as u128, index)
    };
    let mut claims: BinaryHeap<_> = (0..stretches.len()).map(|index| claim(index, 0)).collect();
    for _ in 0..spare {
        let Some((_, _, index)) = claims.pop() else { break };
        bins[index] += 1;
        if bins[index] < stretches[index].0.len() {
            claims.push(claim(index, bins[index]));
        }
    }
    bins
}

fn cut_evenly(
    values: &[(f64, u64)],
    stretch: Range<usize>,
    mut weight_left: u64,
    bins: usize,
    starts: &mut Vec<usize>,
) {
    let mut next = stretch.start;
    for bins_left in (1..=bins).rev() {
        starts.push(next);
        let (mut filled, twice_even) = (0, 2 * weight_left / bins_left as u64);
        // A value joins the bin if most of it fits, and enough values remain for the later bins.
        while next + bins_left <= stretch.end
            && (filled == 0 || 2 * filled + values[next].1 <= twice_even)
        {
            filled += values[next].1;
            next += 1;
        }
        weight_left -= filled;
    }
}

/// A threshold that `low` is at most and `high` is above. Finite values side with finite ones.
fn between(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high).min(f64::MAX);
    if middle < high { middle + 0.0 } else { low }
}
