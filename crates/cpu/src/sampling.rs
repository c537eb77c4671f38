//! Row sampling within one block: uniform bagging, or by gradient as in GOSS (Ke et al. 2017).
//!
//! Each draw is keyed by the row's number in the whole table, so the sample does not depend on blocks,
//! threads or shards.

use std::ops::Range;

use boskage_collective::RowNumbers;
use boskage_train::backend::sampling::{MAGNITUDE_BUCKETS, Sample, magnitude_bucket};
use boskage_train::fixed_point::{RowCount, Weight};

use crate::gradients::{Gradients, RowWeights};

/// A shard's rows, as far as sampling reads them.
pub(crate) struct Population<'a> {
    /// `None` if all are 1.
    pub weights: Option<&'a [f64]>,
    pub row_numbers: &'a RowNumbers,
    pub gradients: &'a Gradients,
}

/// Which of a block's rows are in the current sample.
#[derive(Default)]
pub(crate) struct BlockSample {
    /// 1 for each row that is drawn and has weight, and else 0. Empty if all are 1.
    is_selected: Vec<u8>,
    /// Under sampling by gradient, each row's weight times the factor that makes up for its probability.
    scaled_weights: Vec<f64>,
    /// Whether each given weight is 0 or 1, as in a fold of unweighted rows. It is found once.
    has_unit_weights: Option<bool>,
}

impl BlockSample {
    /// `None` if all rows are selected.
    pub(crate) fn is_selected(&self) -> Option<&[u8]> {
        (!self.is_selected.is_empty()).then_some(&self.is_selected)
    }

    /// The rows' weights in the sample, if they were `given` those in the table.
    pub(crate) fn weights<'a>(&'a self, given: Option<&'a [f64]>) -> RowWeights<'a> {
        let weights = match &self.scaled_weights[..] {
            [] => given.filter(|_| self.has_unit_weights != Some(true)),
            scaled => Some(scaled),
        };
        match (self.is_selected(), weights) {
            (None, _) => RowWeights::AllOne,
            (Some(is_selected), None) => RowWeights::OneIf(is_selected),
            (Some(is_selected), Some(weights)) => RowWeights::GivenIf(is_selected, weights),
        }
    }

    /// Counts the selected rows of each [`magnitude_bucket`].
    pub(crate) fn count_magnitudes(&self, gradients: &Gradients, rows: Range<usize>) -> Vec<u64> {
        let mut counts = vec![0; MAGNITUDE_BUCKETS];
        for (row, bucket) in magnitude_buckets(gradients, rows).enumerate() {
            counts[bucket] += u64::from(self.is_selected().map_or(1, |flags| flags[row]));
        }
        counts
    }

    /// Draws a new sample of the block's `rows`, and counts it.
    #[inline(always)]
    pub(crate) fn draw(
        &mut self,
        population: &Population<'_>,
        rows: Range<usize>,
        sample: &Sample,
    ) -> RowCount {
        let given = population.weights.map(|weights| &weights[rows.clone()]);
        self.is_selected.clear();
        self.scaled_weights.clear();
        match (given, sample) {
            (Some(given), _) => {
                let is_unit = |&weight: &f64| weight == 0.0 || weight == 1.0;
                self.has_unit_weights.get_or_insert_with(|| given.iter().all(is_unit));
                self.is_selected.extend(given.iter().map(|&weight| u8::from(weight > 0.0)));
            }
            (None, Sample::All) => {}
            (None, _) => self.is_selected.resize(rows.len(), 1),
        }

        let runs = population.row_numbers.runs_in(rows.clone());
        match sample {
            Sample::All => {}
            Sample::Uniform(draw) => {
                for (run, first_number) in runs {
                    for (flag, number) in self.is_selected[run].iter_mut().zip(first_number..) {
                        *flag &= u8::from(draw.picks(number));
                    }
                }
            }
            Sample::Listed(weights) => {
                for (flag, &weight) in self.is_selected.iter_mut().zip(&weights[rows.clone()]) {
                    *flag &= u8::from(weight > 0.0);
                }
            }
            Sample::GradientBased(by_bucket) => {
                let numbers = runs.flat_map(|(run, first_number)| (first_number..).take(run.len()));
                let buckets = magnitude_buckets(population.gradients, rows.clone());
                for (row, (number, bucket)) in numbers.zip(buckets).enumerate() {
                    let (draw, factor) = by_bucket[bucket];
                    self.is_selected[row] &= u8::from(draw.picks(number));
                    self.scaled_weights.push(given.map_or(1.0, |given| given[row]) * factor);
                }
            }
        }
        count(self.weights(given), rows.len())
    }
}

#[inline(always)]
fn count(weights: RowWeights<'_>, rows: usize) -> RowCount {
    let (mut selected, mut copies, mut max_copies) = (0u32, 0u32, 0u32);
    match weights {
        RowWeights::AllOne => selected = rows as u32,
        RowWeights::OneIf(is_selected) => {
            selected = is_selected.iter().copied().map(u32::from).sum()
        }
        RowWeights::GivenIf(is_selected, weights) => {
            for (&flag, &weight) in is_selected.iter().zip(weights) {
                // Adding 2^52 leaves a small whole number in the low bits. Unlike a cast, that vectorises.
                let multiplicity = Weight::of(weight).multiplicity + (1u64 << 52) as f64;
                let own_copies = multiplicity.to_bits() as u32 * u32::from(flag);
                selected += u32::from(flag);
                copies += own_copies;
                max_copies = max_copies.max(own_copies);
            }
        }
    }
    RowCount {
        rows: selected.into(),
        copies: copies.max(selected).into(),
        max_copies: max_copies.max(selected.min(1)).into(),
    }
}

/// The [`magnitude_bucket`] of each row, by the sum of `|gradient|` over its outputs.
fn magnitude_buckets(
    gradients: &Gradients,
    rows: Range<usize>,
) -> impl Iterator<Item = usize> + use<> {
    let mut magnitudes = vec![0u64; rows.len()];
    for output in 0..gradients.outputs() {
        let gradients = gradients.of_output(output);
        for (row, magnitude) in rows.clone().zip(&mut magnitudes) {
            *magnitude = magnitude.saturating_add(gradients.at(row).gradient.unsigned_abs());
        }
    }
    magnitudes.into_iter().map(magnitude_bucket)
}
