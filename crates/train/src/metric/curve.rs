//! The positive and the negative weight at each distinct score. Lowering a threshold through the scores
//! traces the ROC and precision-recall curves, one *step* for each.
//!
//! Every shard gathers the scores of all shards, and weights are integers. So a curve is exact, and does
//! not depend on how the rows are divided.

use std::ops::{Add, Range};

use boskage_math::Simd;
use boskage_runtime::{Result, ensure};

use crate::fixed_point::Weight;
use crate::sort::bucket_sort::{Entry, SampleSorter, ties};
use crate::sort::weight_scale::WeightScale;
use crate::sort::{Shard, overflowed_score};

#[derive(Clone, Copy, Debug, Default)]
pub struct ByClass<T> {
    pub positive: T,
    pub negative: T,
}

impl<T: Add<Output = T>> Add for ByClass<T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { positive: self.positive + other.positive, negative: self.negative + other.negative }
    }
}

/// Which rows are positive, and the score that should tell them from the negative ones.
#[derive(Clone, Copy, Debug)]
pub enum Contrast {
    /// One output's score. A label lies in [0, 1], and is the fraction of its row's weight that is
    /// positive.
    Output(usize),
    /// One class against all the others, by its score.
    ClassAgainstRest(usize),
    /// One class against another, by the difference of their scores.
    Classes(ByClass<usize>),
}

impl Contrast {
    /// The output whose labels it reads.
    pub fn output(self) -> usize {
        match self {
            Self::Output(output) | Self::ClassAgainstRest(output) => output,
            Self::Classes(classes) => classes.positive,
        }
    }

    #[inline(always)]
    fn positive_fraction(self, label: f64) -> f64 {
        match self {
            Self::Output(_) => label,
            _ => f64::from(label == self.output() as f64),
        }
    }
}

/// What curves are drawn through: one shard's rows.
#[derive(Clone, Copy)]
pub(super) struct CurveRows<'a> {
    /// The rows that have weight.
    pub rows: &'a [u32],
    /// For each output.
    pub labels: &'a [&'a [f64]],
    pub shard: Shard<'a>,
}

/// What stays the same about a curve from round to round.
pub struct Curve {
    pub contrast: Contrast,
    /// The two parts of the list of rows that it is drawn through.
    pub spans: [Range<usize>; 2],
    /// Each class has its own scale, so that a light class is not rounded away beside a heavy one.
    pub weight_scales: ByClass<WeightScale>,
    /// Over all shards.
    pub(super) totals: ByClass<i64>,
    /// Whether any of this shard's rows is partly positive and partly negative.
    has_fractions: bool,
}

impl Curve {
    pub(super) fn new(
        contrast: Contrast,
        spans: [Range<usize>; 2],
        set: CurveRows,
    ) -> Result<Self> {
        let CurveRows { rows, labels, shard } = set;
        let (labels, count) = (labels[contrast.output()], spans[0].len() + spans[1].len());
        let weights_at = |index| {
            let row = row_at(&spans, rows, index);
            split_weight(shard.weight(row), contrast.positive_fraction(labels[row]))
        };
        let weight_scales = ByClass {
            positive: WeightScale::for_weights(count, |index| weights_at(index).positive, shard)?,
            negative: WeightScale::for_weights(count, |index| weights_at(index).negative, shard)?,
        };
        let by_chunk = shard.fold_chunks(count, |totals: &mut ByClass<i64>, index| {
            let row = row_at(&spans, rows, index);
            let label = contrast.positive_fraction(labels[row]);
            ensure!((0.0..=1.0).contains(&label), Row("label", row), "{label:?} is outside [0, 1]");
            *totals = *totals + weight_scales.quantize(weights_at(index));
            Ok(())
        })?;
        let own = by_chunk.into_iter().fold(ByClass::default(), Add::add);
        let mut totals = [own.positive, own.negative];
        shard.context.collective.all_reduce_sum(&mut totals)?;
        let [positive, negative] = totals;
        let is_fraction =
            |&row: &u32| ![0.0, 1.0].contains(&contrast.positive_fraction(labels[row as usize]));
        let has_fractions = matches!(contrast, Contrast::Output(_)) && rows.iter().any(is_fraction);
        Ok(Self {
            contrast,
            spans,
            weight_scales,
            totals: ByClass { positive, negative },
            has_fractions,
        })
    }

    /// How many of this shard's rows it is drawn through.
    pub fn rows(&self) -> usize {
        self.spans[0].len() + self.spans[1].len()
    }

    /// Sorts the rows by their output-major `scores`, from the highest down. The result comes in
    /// consecutive bands, each of which `read_band` should cut into [`steps`].
    pub(super) fn trace<T: Send>(
        &self,
        set: CurveRows,
        scores: &[f64],
        sorter: &mut SampleSorter,
        read_band: impl Fn(&[Entry]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let CurveRows { rows, labels, shard } = set;
        let labels = labels[self.contrast.output()];
        let scores_of = |output: usize| &scores[output * labels.len()..][..labels.len()];
        let columns = Columns {
            labels,
            scores: scores_of(self.contrast.output()),
            rival_scores: match self.contrast {
                Contrast::Classes(classes) => Some(scores_of(classes.negative)),
                _ => None,
            },
        };
        let ([first, second], simd) = (self.spans.clone().map(|span| &rows[span]), Simd::best());
        let entries_of = |indices: Range<usize>, entries: &mut Vec<Entry>| {
            let in_first = indices.start.min(first.len())..indices.end.min(first.len());
            let in_second = indices.start - in_first.start..indices.end - in_first.end;
            simd.inline(
                #[inline(always)]
                || {
                    for rows in [&first[in_first], &second[in_second]] {
                        self.append_entries(rows, columns, shard, entries)?;
                    }
                    Ok(())
                },
            )
        };
        sort_over_shards(self.rows(), entries_of, read_band, sorter, shard)
    }

    /// A key is `-score`, and a value is a weight, which is negated for the negative class.
    #[inline(always)]
    fn append_entries(
        &self,
        rows: &[u32],
        columns: Columns,
        shard: Shard,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let Columns { labels, scores, rival_scores } = columns;
        let key_of = |row: usize| rival_scores.map_or(0.0, |rival| rival[row]) - scores[row];
        let rows = rows.iter().map(|&row| row as usize);
        if let Some(row) = rows.clone().find(|&row| key_of(row).is_nan()) {
            return Err(overflowed_score(row));
        }
        let first = entries.len();
        if self.has_fractions {
            for row in rows {
                let weights =
                    self.weight_scales.quantize(split_weight(shard.weight(row), labels[row]));
                entries.extend(
                    [weights.positive, -weights.negative]
                        .map(|value| Entry { key: key_of(row), value }),
                );
            }
            return Ok(());
        }

        let class_of =
            |row: usize| usize::from(self.contrast.positive_fraction(labels[row]) == 1.0);
        let scales = [self.weight_scales.negative, self.weight_scales.positive];
        let unweighted = [-scales[0].quantize(Weight::ONE), scales[1].quantize(Weight::ONE)];
        entries.extend(
            rows.clone().map(|row| Entry { key: key_of(row), value: unweighted[class_of(row)] }),
        );
        if shard.weights.is_some() {
            for (entry, row) in entries[first..].iter_mut().zip(rows) {
                entry.value =
                    [-1, 1][class_of(row)] * scales[class_of(row)].quantize(shard.weight(row));
            }
        }
        Ok(())
    }
}

/// What one curve reads of each row.
#[derive(Clone, Copy)]
struct Columns<'a> {
    labels: &'a [f64],
    scores: &'a [f64],
    /// They are subtracted from the scores.
    rival_scores: Option<&'a [f64]>,
}

/// [`SampleSorter::sort`], for the entries of all shards.
pub(super) fn sort_over_shards<T: Send>(
    count: usize,
    entries_of: impl Fn(Range<usize>, &mut Vec<Entry>) -> Result<()> + Sync,
    read_band: impl Fn(&[Entry]) -> T + Sync,
    sorter: &mut SampleSorter,
    shard: Shard,
) -> Result<Vec<T>> {
    if shard.context.collective.size() == 1 {
        return sorter.sort(count, entries_of, read_band, shard.thread_pool);
    }
    let mut own = Vec::new();
    entries_of(0..count, &mut own)?;
    let all = shard.context.collective.share(own)?.concat();
    let copy = |indices, entries: &mut Vec<Entry>| {
        entries.extend_from_slice(&all[indices]);
        Ok(())
    };
    sorter.sort(all.len(), copy, read_band, shard.thread_pool)
}

/// The weights at each distinct score of a band.
#[inline]
pub(super) fn steps(band: &[Entry]) -> impl Iterator<Item = ByClass<i64>> {
    let weights =
        |entry: &Entry| ByClass { positive: entry.value.max(0), negative: -entry.value.min(0) };
    ties(band).map(move |tie| tie.iter().map(weights).fold(ByClass::default(), Add::add))
}

#[inline(always)]
fn row_at([first, second]: &[Range<usize>; 2], rows: &[u32], index: usize) -> usize {
    let position = first.start + index;
    rows[if position < first.end { position } else { second.start + (position - first.end) }]
        as usize
}

#[inline(always)]
fn split_weight(weight: Weight<f64>, positive_fraction: f64) -> ByClass<Weight<f64>> {
    let part = |fraction: f64| Weight { unit: weight.unit * fraction.clamp(0.0, 1.0), ..weight };
    ByClass { positive: part(positive_fraction), negative: part(1.0 - positive_fraction) }
}

impl ByClass<WeightScale> {
    #[inline(always)]
    fn quantize(self, weights: ByClass<Weight<f64>>) -> ByClass<i64> {
        ByClass {
            positive: self.positive.quantize(weights.positive),
            negative: self.negative.quantize(weights.negative),
        }
    }
}
