//! Position bias: a row is clicked more for having been shown near the top, whatever its relevance.
//!
//! As in LightGBM, the loss sees each margin plus a bias for the row's position, and each round takes a Newton
//! step on the biases beside its trees. The model is the trees alone.

use std::sync::Arc;

use boskage_collective::Collective;
use boskage_math::ExactSum;
use boskage_runtime::{Result, ensure};

use crate::params::Settings;
use crate::sort::Shard;

/// Each row's position.
#[derive(Clone)]
pub(crate) struct Positions {
    of_rows: Arc<[u16]>,
    /// One more than the last position on any shard.
    count: usize,
}

impl Positions {
    pub(crate) fn new(numbers: &[f64], collective: &(dyn Collective + 'static)) -> Result<Self> {
        let of_rows = Arc::from_iter(numbers.iter().map(|&number| number as u16));
        for (row, (&number, &position)) in numbers.iter().zip(of_rows.iter()).enumerate() {
            ensure!(
                number == f64::from(position),
                Row("position", row),
                "{number:?} is not a whole number from 0 to {}",
                u16::MAX
            );
        }
        let last = collective.share(of_rows.iter().copied().max())?.into_iter().flatten().max();
        Ok(Self { of_rows, count: last.map_or(0, |last| usize::from(last) + 1) })
    }
}

pub(crate) struct PositionBias {
    positions: Positions,
    biases: Vec<f64>,
    learning_rate: f64,
    regularization: f64,
}

impl PositionBias {
    pub(crate) fn new(positions: Positions, settings: &Settings) -> Self {
        let Settings { learning_rate, position_bias_regularization: regularization, .. } =
            *settings;
        Self { biases: vec![0.0; positions.count], positions, learning_rate, regularization }
    }

    pub(crate) fn add_to(&self, margins: &mut [f64]) {
        for (margin, &position) in margins.iter_mut().zip(self.positions.of_rows.iter()) {
            *margin += self.biases[usize::from(position)];
        }
    }

    /// The derivatives are those of the rows, before their weights.
    pub(crate) fn update(
        &mut self,
        gradients: &[f64],
        hessians: &[f64],
        shard: Shard,
    ) -> Result<()> {
        /// Keeps the step finite at a position whose rows are in no pair.
        const MIN_HESSIAN: f64 = 1e-3;
        let mut sums = vec![ExactSum::default(); 2 * self.biases.len()];
        for (row, position) in self.positions.of_rows.iter().map(|&at| usize::from(at)).enumerate()
        {
            let weight = shard.weights.map_or(1.0, |weights| weights[row]);
            sums[2 * position]
                .add(weight * (gradients[row] + self.regularization * self.biases[position]), 1);
            sums[2 * position + 1].add(weight * (hessians[row] + self.regularization), 1);
        }
        shard.context.collective.sum_exactly(&mut sums)?;
        for (bias, [gradient, hessian]) in self.biases.iter_mut().zip(sums.as_chunks().0) {
            *bias -= self.learning_rate * gradient.value() / (hessian.value() + MIN_HESSIAN);
        }
        Ok(())
    }
}
