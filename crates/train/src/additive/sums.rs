//! Sums over the training rows of all shards. As for trees, they are sums of integers, so they do not
//! depend on how the rows are divided, and a row counts as its [copies](Weight).

use boskage_collective::Collective;
use boskage_runtime::Result;

use super::cells::Cells;
use crate::fixed_point::Weight;

/// What the largest possible sum is scaled to. It leaves room for values that grow after their unit is set.
const RANGE: f64 = (1_u64 << 56) as f64;

pub(super) struct Sums<'s> {
    copies: Vec<i64>,
    total_copies: f64,
    collective: &'s (dyn Collective + 'static),
}

impl<'s> Sums<'s> {
    pub(super) fn new(
        weights: &[Weight<f64>],
        collective: &'s (dyn Collective + 'static),
    ) -> Result<Self> {
        let copies = Vec::from_iter(weights.iter().map(|weight| weight.multiplicity as i64));
        let total_copies = collective.total(copies.iter().sum::<i64>() as u64)? as f64;
        Ok(Self { copies, total_copies, collective })
    }

    /// The largest absolute value on any shard.
    pub(super) fn largest(&self, values: &[f64]) -> Result<f64> {
        let own = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        Ok(self.collective.share(own)?.into_iter().fold(0.0, f64::max))
    }

    /// What the integer 1 stands for in sums of these `values`.
    pub(super) fn unit(&self, values: &[f64]) -> Result<f64> {
        Ok(self.largest(values)? * (self.total_copies / RANGE))
    }

    pub(super) fn mean(&self, values: &[f64]) -> Result<f64> {
        let unit = self.unit(values)?;
        let add = |sum, (&value, &copies): (&f64, &i64)| add_copies(sum, value / unit, copies);
        let mut total = [values.iter().zip(&self.copies).fold(0, add)];
        self.collective.all_reduce_sum(&mut total)?;
        Ok(total[0] as f64 * unit / self.total_copies)
    }

    /// Each cell's sums of two lists of `values`, which have these `units`.
    pub(super) fn by_cell(
        &self,
        cells: &Cells<'_>,
        values: [&[f64]; 2],
        units: [f64; 2],
    ) -> Result<[Vec<f64>; 2]> {
        let (mut sums, scales) = (vec![[0; 2]; cells.counts.len()], units.map(f64::recip));
        let rows = values[0].iter().zip(values[1]).zip(&self.copies);
        for (&cell, ((first, second), &copies)) in cells.of_rows.iter().zip(rows) {
            let sums = &mut sums[usize::from(cell)];
            *sums = [
                add_copies(sums[0], first * scales[0], copies),
                add_copies(sums[1], second * scales[1], copies),
            ];
        }
        self.collective.all_reduce_sum(sums.as_flattened_mut())?;
        Ok([0, 1].map(|list| sums.iter().map(|sums| sums[list] as f64 * units[list]).collect()))
    }
}

#[inline(always)]
fn add_copies(sum: i64, value: f64, copies: i64) -> i64 {
    sum.wrapping_add((value as i64).wrapping_mul(copies))
}
