//! The rows that bin edges are chosen from.

use std::ops::Range;

use boskage_data::{Features, Place};
use boskage_math::{Chance, Key};
use boskage_runtime::{Result, Workers, spans};

use super::tally::{Collector, Tally};
use crate::Member;
use crate::fixed_point::multiplicity;

/// Tables with more rows than this are sampled down to about this many.
const SAMPLE_ROWS: u64 = 200_000;
/// Not `random_state`, so that one set of bins serves fits with any seed.
const SAMPLE_KEY: Key = Key::new(0xb125);

pub(super) struct Sample {
    rows: Vec<usize>,
    /// `None` if all are 1.
    multiplicities: Option<Vec<u8>>,
    copies: u64,
}

impl Sample {
    pub(super) fn new(
        rows: usize,
        weights: Option<&[f64]>,
        member: &Member,
        workers: &Workers,
    ) -> Result<Self> {
        let counted =
            weights.map_or(rows, |all| all.iter().filter(|&&weight| weight > 0.0).count());
        let total = member.collective.total(counted as u64)?;
        let chance = Chance::new(SAMPLE_KEY, (SAMPLE_ROWS as f64 / total as f64).min(1.0));
        let picked = workers.map(spans(0..rows, 1 << 18), |rows| {
            let numbered = rows.clone().zip(member.row_numbers.of(rows));
            let picked = numbered.filter(|&(_, number)| chance.picks(number)).map(|(row, _)| row);
            picked.filter(|&row| weights.is_none_or(|all| all[row] > 0.0)).collect::<Vec<_>>()
        })?;
        let rows = picked.concat();
        let multiplicities = weights
            .map(|all| rows.iter().map(|&row| multiplicity(all[row]) as u8).collect::<Vec<_>>())
            .filter(|all| all.iter().any(|&copies| copies != 1));
        let copies = match &multiplicities {
            Some(all) => all.iter().map(|&copies| u64::from(copies)).sum(),
            None => rows.len() as u64,
        };
        Ok(Self { rows, multiplicities, copies })
    }

    /// The features, cut into those that one thread tallies together.
    pub(super) fn batches(&self, features: &Features<'_>, workers: &Workers) -> Vec<Range<usize>> {
        let each = features.count().div_ceil(2 * workers.count());
        let is_sparse = |feature| matches!(features.place(feature), Place::Sparse);
        // Neighbours in a row share a cache line, but each takes memory. A sparse row is read
        // whole, however few of its features are wanted.
        let most = if (0..features.count()).any(is_sparse) { each } else { 8 };
        spans(0..features.count(), each.min(most)).collect()
    }

    pub(super) fn tally(
        &self,
        features: &Features<'_>,
        batch: Range<usize>,
    ) -> Result<impl Iterator<Item = Tally>> {
        let mut collectors = vec![Collector::default(); batch.len()];
        let mut collect = |i: usize, slot: usize, value: f64| {
            collectors[slot].push(value, self.multiplicities.as_ref().map(|all| all[i]));
        };
        match features.download(&self.rows, batch.clone())? {
            Some(copy) => {
                let rows = Vec::from_iter(0..copy.rows());
                copy.reader(0..copy.count()).nonzeros(&rows, &mut collect);
            }
            None => features.reader(batch).nonzeros(&self.rows, &mut collect),
        }
        Ok(collectors.into_iter().map(|collector| collector.finish(self.copies)))
    }
}
