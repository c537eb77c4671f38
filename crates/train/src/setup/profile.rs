//! Measures the [`Profile`] of the training columns, which `drift` compares new rows with.
//!
//! Its cells are unions of bins, so a binned dataset gives the same one. Each has several rows, so it reveals
//! no rare value.

use std::cmp::Reverse;

use boskage_data::{ColumnKind, Features};
use boskage_math::{Bernoulli, RandomKey};
use boskage_model::{Cells, ColumnProfile, DerivedFeature, Profile};
use boskage_runtime::{Result, chunk_ranges};

use super::Problem;
use crate::binning::{BinFinder, BinnedColumn};

/// A larger table is sampled down to about this many rows.
const SAMPLE_ROWS: u64 = 1 << 15;
const SAMPLE_KEY: RandomKey = RandomKey::new(0xd21f7);
/// A table with more columns that vary gets no profile, which would no longer be small.
const MAX_PROFILED_COLUMNS: usize = 4096;
const MAX_CELLS: i64 = 20;
/// Each range and each named category has this many rows, and a hundredth of them all.
const MIN_CELL_ROWS: i64 = 10;
/// Columns of a row-major table are read this many at a time, as they share a cache line.
const COLUMNS_PER_TASK: usize = 8;

/// A column, with its bins unless it is categorical.
type Profiled<'p> = (usize, Option<&'p BinnedColumn>);

impl Problem<'_> {
    /// `weights` are the user's.
    pub(crate) fn profile(&self, weights: Option<&[f64]>) -> Result<Option<Profile>> {
        let columns = self.profiled_columns();
        if columns.len() > MAX_PROFILED_COLUMNS {
            return Ok(None);
        }
        let (rows, copies) = self.sample(weights)?;
        let batches = columns.chunks(COLUMNS_PER_TASK);
        let counts =
            self.context.thread_pool.try_map(batches, |batch| self.count(batch, &rows, &copies))?;
        let counts = Vec::from_iter(counts.into_iter().flatten());
        let mut all = counts.concat();
        all.push(copies.iter().sum());
        self.context.collective().all_reduce_sum(&mut all)?;
        let (total, mut rest) = (all[all.len() - 1], &all[..]);
        if total == 0 {
            return Ok(None);
        }

        let min_rows = MIN_CELL_ROWS.max(total / 100);
        let mut profiles = Vec::new();
        for (&(column, binned), counts) in columns.iter().zip(&counts) {
            let counts = rest.split_off(..counts.len()).expect("the shards have the same bins");
            let (missing, counts) = counts.split_last().expect("missing values have a bin");
            let (cells, counts) = match (binned, &self.data.binning.schema.kinds()[column]) {
                (Some(binned), _) => ranges(&binned.edges, counts, min_rows),
                (None, kind) => categories(kind, counts, min_rows),
            };
            let thousandths = |count: &i64| ((2000 * count + total) / (2 * total)) as u32;
            let shares = counts.iter().chain([missing]).map(thousandths).collect();
            profiles.push(ColumnProfile { column, cells, shares });
        }
        Ok(Some(Profile { rows: total as u64, columns: profiles }))
    }

    /// The input columns that trees may split on. Dates are left out, because later rows always have new ones.
    fn profiled_columns(&self) -> Vec<Profiled<'_>> {
        let binning = &self.data.binning;
        let kinds = binning.schema.kinds();
        let mut columns = Vec::from_iter(binning.columns.iter().filter_map(|column| {
            match kinds.get(column.feature) {
                Some(kind) => (!kind.is_date()).then(|| {
                    (column.feature, Some(column).filter(|column| !column.is_categorical()))
                }),
                None => match &binning.transform.derived[column.feature - kinds.len()] {
                    DerivedFeature::Rank(source, _) => Some((source.0, None)),
                    _ => None,
                },
            }
        }));
        columns.sort_by_key(|&(column, _)| column);
        columns
    }

    /// This shard's sampled rows, and how often each counts. Whole weights are taken for numbers of rows, and
    /// any others for importances, which new rows will not have.
    fn sample(&self, weights: Option<&[f64]>) -> Result<(Vec<usize>, Vec<i64>)> {
        const MAX_COPIES: f64 = 1e6;
        let (collective, rows) = (self.context.collective(), self.data.targets.rows);
        let is_whole = |weight: &f64| weight.fract() == 0.0 && *weight <= MAX_COPIES;
        let are_whole =
            collective.total((!weights.unwrap_or_default().iter().all(is_whole)).into())? == 0;
        let copies = |row: usize| match weights {
            Some(weights) if are_whole => weights[row] as i64,
            Some(weights) => (weights[row] > 0.0).into(),
            None => 1,
        };
        let total = collective.total((0..rows).filter(|&row| copies(row) > 0).count() as u64)?;
        let coin = Bernoulli::new(SAMPLE_KEY, (SAMPLE_ROWS as f64 / total as f64).min(1.0));
        let by_chunk = self.context.thread_pool.map(chunk_ranges(0..rows, 1 << 18), |chunk| {
            let numbered = chunk.clone().zip(self.context.shard.row_numbers.of(chunk));
            Vec::from_iter(
                numbered
                    .filter(|&(row, number)| coin.picks(number) && copies(row) > 0)
                    .map(|(row, _)| row),
            )
        })?;
        let sampled = by_chunk.concat();
        let copies = sampled.iter().map(|&row| copies(row)).collect();
        Ok((sampled, copies))
    }

    /// For each column of the `batch`, the copies of these `rows` in each bin. Missing values come last.
    fn count(
        &self,
        batch: &[Profiled<'_>],
        rows: &[usize],
        copies: &[i64],
    ) -> Result<Vec<Vec<i64>>> {
        let chosen = Vec::from_iter(batch.iter().map(|&(column, _)| column));
        let values = read(&self.data.training().features, &chosen, rows)?;
        let mut bins = vec![0; rows.len()];
        let count = |(&(column, binned), values): (&Profiled<'_>, Vec<f64>)| {
            let value_bins = match (binned, &self.data.binning.schema.kinds()[column]) {
                (Some(binned), _) => {
                    BinFinder::new(binned).find(&values, &mut bins);
                    binned.value_bins()
                }
                (None, ColumnKind::Category(levels)) => {
                    // `min` gives the missing bin for NaN too.
                    let bin = |code: &f64| code.min(levels.len() as f64) as u16;
                    bins.iter_mut().zip(&values).for_each(|(place, code)| *place = bin(code));
                    levels.len()
                }
                (None, _) => unreachable!("a column of numbers has bins"),
            };
            let mut counts = vec![0; value_bins + 1];
            bins.iter().zip(copies).for_each(|(&bin, copies)| counts[usize::from(bin)] += copies);
            counts
        };
        Ok(batch.iter().zip(values).map(count).collect())
    }
}

/// The values of each of the `chosen` features in some `rows`, wherever the table is.
fn read(features: &Features<'_>, chosen: &[usize], rows: &[usize]) -> Result<Vec<Vec<f64>>> {
    const STRIP_ROWS: usize = 128;
    if let Some(copy) = features.download(rows, chosen)? {
        return (0..chosen.len()).map(|slot| copy.column(slot)).collect();
    }
    let mut values = vec![vec![0.0; rows.len()]; chosen.len()];
    if chosen.iter().any(|&feature| features.has_entries(feature)) {
        features
            .reader(chosen.iter().copied())
            .nonzeros(rows, |at, slot, value| values[slot][at] = value);
        return Ok(values);
    }
    for strip in chunk_ranges(0..rows.len(), STRIP_ROWS) {
        for (&feature, values) in chosen.iter().zip(&mut values) {
            features.gather(feature, &rows[strip.clone()], &mut values[strip.clone()]);
        }
    }
    Ok(values)
}

/// Joins bins with these `edges` and `counts` into ranges of similar size.
fn ranges(edges: &[f64], counts: &[i64], min_rows: i64) -> (Cells, Vec<i64>) {
    let mut left: i64 = counts.iter().sum();
    let wanted = min_rows.max(left / MAX_CELLS);
    let (mut kept, mut cells, mut open) = (Vec::new(), Vec::new(), 0);
    for (bin, &edge) in edges.iter().enumerate() {
        (open, left) = (open + counts[bin], left - counts[bin]);
        // A heavy bin, such as the zeros of a sparse column, does not swallow the light ones before it.
        let is_full = open >= wanted || (open >= min_rows && counts[bin + 1] >= wanted);
        if is_full && left >= min_rows {
            kept.push(edge);
            cells.push(std::mem::take(&mut open));
        }
    }
    cells.push(open + left);
    (Cells::Ranges(kept), cells)
}

/// Names the most common categories of this `kind`, which have these `counts`.
fn categories(kind: &ColumnKind, counts: &[i64], min_rows: i64) -> (Cells, Vec<i64>) {
    let ColumnKind::Category(levels) = kind else { unreachable!("a column of numbers has bins") };
    let mut common = Vec::from_iter((0..counts.len()).filter(|&code| counts[code] >= min_rows));
    common.sort_by_key(|&code| Reverse(counts[code]));
    common.truncate(2 * MAX_CELLS as usize);
    common.sort_unstable();
    let mut cells = Vec::from_iter(common.iter().map(|&code| counts[code]));
    cells.push(counts.iter().sum::<i64>() - cells.iter().sum::<i64>());
    (Cells::Categories(common.into_iter().map(|code| levels[code].clone()).collect()), cells)
}
