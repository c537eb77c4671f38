//! Which of a block's rows a round learns from, and with what weights.

use std::ops::Range;

use boskage_train::Problem;
use boskage_train::backend::sampling::{MAGNITUDE_BUCKETS, Sample, magnitude_bucket};
use boskage_train::fixed_point::{RowCount, multiplicity};

use crate::gradients::Gradients;

#[derive(Default)]
pub(crate) struct Selection {
    /// 0 for the rows that are left out. Empty if all are 1.
    weights: Vec<f64>,
}

impl Selection {
    pub(crate) fn weights(&self) -> Option<&[f64]> {
        Some(&self.weights[..]).filter(|weights| !weights.is_empty())
    }

    pub(crate) fn count_magnitudes(&self, gradients: &Gradients, rows: Range<usize>) -> Vec<u64> {
        let mut counts = vec![0; MAGNITUDE_BUCKETS];
        for (row, class) in magnitude_buckets(gradients, rows).enumerate() {
            counts[class] += u64::from(self.weights().is_none_or(|weights| weights[row] > 0.0));
        }
        counts
    }

    #[inline(always)]
    pub(crate) fn select(
        &mut self,
        (problem, gradients): (&Problem<'_>, &Gradients),
        rows: Range<usize>,
        sample: &Sample,
    ) -> RowCount {
        let (given, weights) = (problem.data.targets.weights(), &mut self.weights);
        weights.clear();
        match (given, sample) {
            (Some(all), _) => weights.extend(&all[rows.clone()]),
            (None, Sample::All) => {
                let rows = rows.len() as u64;
                return RowCount { rows, copies: rows, max_copies: 1 };
            }
            (None, _) => weights.resize(rows.len(), 1.0),
        }
        let classes = match sample {
            Sample::GradientBased(_) => magnitude_buckets(gradients, rows.clone()).collect(),
            _ => Vec::new(),
        };
        for (run, first) in problem.context.shard.row_numbers.runs_in(rows) {
            let numbered = weights[run.clone()].iter_mut().zip(first..);
            match sample {
                Sample::All => {}
                Sample::Uniform(chance) => {
                    for (weight, number) in numbered {
                        *weight *= f64::from(chance.picks(number));
                    }
                }
                Sample::GradientBased(probabilities) => {
                    for ((weight, number), &class) in numbered.zip(&classes[run]) {
                        let (chance, factor) = probabilities[class];
                        *weight *= factor * f64::from(chance.picks(number));
                    }
                }
            }
        }
        if given.is_none() && matches!(sample, Sample::Uniform(_)) {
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

fn magnitude_buckets(
    gradients: &Gradients,
    rows: Range<usize>,
) -> impl Iterator<Item = usize> + use<> {
    let mut sizes = vec![0u64; rows.len()];
    for rounded in (0..gradients.outputs()).map(|output| gradients.of(output)) {
        for (row, size) in rows.clone().zip(&mut sizes) {
            *size = size.saturating_add(rounded.at(row).gradient.unsigned_abs());
        }
    }
    sizes.into_iter().map(magnitude_bucket)
}
