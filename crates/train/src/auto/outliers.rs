//! Detects a few labels that lie far beyond all the others, as mistyped ones do.
//!
//! The labels are counted by the binary exponent of their distance from the median. Outliers lie either
//! beyond a wide gap in that histogram, or very far beyond its 98th percentile. A distribution that
//! merely has a heavy tail shows neither.

use boskage_runtime::Result;

use super::label_stats::LabelStats;

/// Any more extreme labels than this are a part of the distribution.
const MAX_OUTLIERS: i64 = 100;
/// A gap has at least this many empty exponents, so it spans a factor of 16 or more.
const MIN_GAP: usize = 4;
/// The farthest label must be this many exponents beyond the 98th percentile, a factor of about 256.
const MIN_TAIL_LENGTH: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Outliers {
    pub count: usize,
    /// `log2(farthest outlier's distance from the median / farthest ordinary label's)`.
    pub log2_distance: usize,
}

/// The worst case over all targets. Only a loss that estimates the mean is harmed by outliers.
pub(super) fn find(labels: &LabelStats<'_>) -> Result<Option<Outliers>> {
    if !labels.task.losses[0].properties().estimates_mean {
        return Ok(None);
    }
    let mut by_output = Vec::new();
    for output in labels.labelled_outputs() {
        let distances = DistanceHistogram::new(labels, output)?;
        let candidates = [distances.beyond_gap(), distances.beyond_tail()];
        by_output.extend(candidates.into_iter().flatten().max_by_key(|outliers| outliers.count));
    }
    Ok(by_output.into_iter().reduce(|a, b| Outliers {
        count: a.count.max(b.count),
        log2_distance: a.log2_distance.max(b.log2_distance),
    }))
}

struct DistanceHistogram {
    /// Indexed by the biased exponent of an `f64`. Labels that equal the median are at 0.
    counts: Vec<i64>,
    /// The exponents above 0 that have labels, farthest first.
    occupied: Vec<usize>,
}

impl DistanceHistogram {
    fn new(labels: &LabelStats<'_>, output: usize) -> Result<Self> {
        let median = labels.approximate_median(output)?;
        let mut counts = vec![0_i64; 1 << 11];
        for (row, _) in labels.rows(output).iter() {
            let exponent = (row.label - median).abs().to_bits() >> 52;
            counts[exponent as usize] += 1;
        }
        labels.collective().all_reduce_sum(&mut counts)?;
        let occupied = (1..counts.len()).rev().filter(|&exponent| counts[exponent] > 0).collect();
        Ok(Self { counts, occupied })
    }

    fn count_above(&self, exponent: usize) -> i64 {
        self.counts.iter().skip(exponent + 1).sum()
    }

    /// The exponents, farthest first, that have at most `limit` labels above them.
    fn top_exponents(&self, limit: i64) -> &[usize] {
        let limit = limit.min(MAX_OUTLIERS);
        let end = self.occupied.partition_point(|&exponent| self.count_above(exponent) <= limit);
        &self.occupied[..end]
    }

    /// The labels beyond the nearest gap that has only a few labels beyond it.
    fn beyond_gap(&self) -> Option<Outliers> {
        // If most labels equal the median, the others are not outliers for that reason alone.
        let off_median = self.count_above(0);
        let limit = ((self.counts[0] + off_median) / 20).min(off_median / 6);
        let gap = self.top_exponents(limit).windows(2).rfind(|pair| pair[0] - pair[1] > MIN_GAP)?;
        let ordinary = gap[1];
        let count = self.count_above(ordinary) as usize;
        Some(Outliers { count, log2_distance: self.occupied[0] - ordinary })
    }

    /// If the farthest label is very far beyond the 98th percentile, those over about 4 times as far.
    fn beyond_tail(&self) -> Option<Outliers> {
        let percentile = *self.top_exponents(self.count_above(0) / 50).last()?;
        let log2_distance = self.occupied[0] - percentile;
        let count = self.count_above(percentile + 2) as usize;
        (log2_distance >= MIN_TAIL_LENGTH).then_some(Outliers { count, log2_distance })
    }
}
