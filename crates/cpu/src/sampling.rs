//! Row sampling within one block: uniform bagging, or by gradient as in GOSS (Ke et al. 2017).
//!
//! A sample is a weight for each row, which is 0 for a row that is left out. Each draw is keyed by the
//! row's number in the whole table, so the sample does not depend on blocks, threads or shards.

use std::ops::Range;

use boskage_collective::RowNumbers;
use boskage_train::backend::sampling::{MAGNITUDE_BUCKETS, Sample, magnitude_bucket};
use boskage_train::fixed_point::{RowCount, multiplicity};

use crate::gradients::Gradients;

/// A shard's rows, as far as sampling reads them.
pub(crate) struct Population<'a> {
    /// `None` if all are 1.
    pub weights: Option<&'a [f64]>,
    pub row_numbers: &'a RowNumbers,
    pub gradients: &'a Gradients,
}

/// The weights of a block's rows in the current sample.
#[derive(Default)]
pub(crate) struct SampleWeights {
    /// Empty if all are 1.
    weights: Vec<f64>,
}

impl SampleWeights {
    /// `None` if all are 1.
    pub(crate) fn weights(&self) -> Option<&[f64]> {
        (!self.weights.is_empty()).then_some(&self.weights)
    }

    /// Counts the selected rows of each [`magnitude_bucket`].
    pub(crate) fn count_magnitudes(&self, gradients: &Gradients, rows: Range<usize>) -> Vec<u64> {
        let mut counts = vec![0; MAGNITUDE_BUCKETS];
        for (row, bucket) in magnitude_buckets(gradients, rows).enumerate() {
            counts[bucket] += u64::from(self.weights().is_none_or(|weights| weights[row] > 0.0));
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
        let weights = &mut self.weights;
        weights.clear();
        match (population.weights, sample) {
            (Some(given), _) => weights.extend(&given[rows.clone()]),
            (None, Sample::All) => {
                let rows = rows.len() as u64;
                return RowCount { rows, copies: rows, max_copies: 1 };
            }
            (None, _) => weights.resize(rows.len(), 1.0),
        }

        let buckets = match sample {
            Sample::GradientBased(_) => {
                magnitude_buckets(population.gradients, rows.clone()).collect()
            }
            _ => Vec::new(),
        };
        for (run, first_number) in population.row_numbers.runs_in(rows) {
            let numbered = weights[run.clone()].iter_mut().zip(first_number..);
            match sample {
                Sample::All => {}
                Sample::Uniform(draw) => {
                    for (weight, number) in numbered {
                        *weight *= f64::from(draw.picks(number));
                    }
                }
                Sample::GradientBased(by_bucket) => {
                    for ((weight, number), &bucket) in numbered.zip(&buckets[run]) {
                        let (draw, weight_factor) = by_bucket[bucket];
                        *weight *= weight_factor * f64::from(draw.picks(number));
                    }
                }
            }
        }

        let are_all_0_or_1 = population.weights.is_none() && matches!(sample, Sample::Uniform(_));
        if are_all_0_or_1 {
            let rows = weights.iter().filter(|&&weight| weight > 0.0).count() as u64;
            return RowCount { rows, copies: rows, max_copies: rows.min(1) };
        }
        let mut count = RowCount::default();
        for &weight in &*weights {
            let copies = multiplicity(weight);
            count = count.merged(RowCount { rows: copies.min(1), copies, max_copies: copies });
        }
        count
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
