//! Hashes that tell one fit's data from another's, for checkpoints.
//!
//! A table's hash is a wrapping sum over its rows, and a row's a wrapping sum over its cells that are
//! not zero. So it is the same for any threads, workers and container, dense or sparse. Checkpoints
//! store these hashes, so the formulas must never change.

use std::ops::Range;

use boskage_collective::ShardContext;
use boskage_data::{Column, Features, Level, Table};
use boskage_math::RandomKey;
use boskage_model::{Fingerprint, Model};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::Inputs;
use crate::binning::Binning;
use crate::dataset::Dataset;
use crate::dataset::checksum::{numeric_features, wrapping_sum};
use crate::params::Settings;

const KEY: RandomKey = RandomKey::new(0xf196e4);

/// All of it but the `bin_edges`, which are known only once the table is binned.
pub fn fingerprint(
    inputs: &Inputs<'_, '_>,
    settings: &Settings,
    context: &ShardContext,
    thread_pool: &ThreadPool,
) -> Result<Fingerprint> {
    let (data, total) = (inputs.data, |mine| context.collective.total(mine));
    let mut hashes = [0; 5];
    for (hash, table) in hashes.iter_mut().zip(parts_of(data)?) {
        let Some(table) = table else { continue };
        let cells = CellHasher::new(&table, KEY)?;
        *hash = total(sum_over_blocks(&table, thread_pool, |rows| {
            let numbered = context.row_numbers.of(rows.clone()).zip(cells.hash_rows(rows)?);
            Ok(wrapping_sum(numbered.map(|(number, hash)| KEY.child(number).draw(hash))))
        })?)?;
    }
    let [table, labels, weights, offsets, groups] = hashes;
    let stops_on_a_set =
        settings.early_stopping_rounds > 0 && settings.validation_fraction.is_none();
    let mut sets = inputs.evaluations.iter().map(|(_, set)| *set);
    let validation = sets.rfind(|set| stops_on_a_set && !std::ptr::eq(*set, data));
    Ok(Fingerprint {
        rows: total(data.table.rows() as u64)?,
        table,
        is_binned: data.binned.is_some(),
        bin_edges: 0,
        labels,
        weights,
        offsets,
        groups,
        validation: validation.map_or(Ok(0), |set| total(hash_in_any_order(set, thread_pool)?))?,
        init_model: inputs.start.model().map_or(0, |model| hash_rounds(model, model.rounds())),
    })
}

/// A hash of what the first `rounds` of a model add to the margins. It leaves out the splits, whose
/// codes for categories change as a model learns new ones.
pub fn hash_rounds(model: &Model, rounds: usize) -> u64 {
    let trees = &model.trees[..rounds * model.trees_per_round];
    let values = model.intercepts.iter().chain(trees.iter().flat_map(|tree| &tree.values));
    hash_in_order(values.map(|value| value.to_bits()))
}

pub(crate) fn hash_edges(binning: &Binning) -> u64 {
    let edges = binning.columns.iter().flat_map(|column| &column.edges);
    hash_in_order(edges.map(|edge| edge.to_bits()))
}

/// The table, labels, weights, offsets and groups, each as a table with the dataset's rows.
fn parts_of<'d>(data: &'d Dataset<'_>) -> Result<[Option<Table<'d>>; 5]> {
    let rows = data.table.rows();
    let by_rows = |numbers: &'d [f64]| {
        // A worker may have no rows, and offsets that do not fit are refused later.
        Table::from_rows(numbers, (numbers.len() / rows.max(1)).max(1))
            .ok()
            .filter(|table| table.rows() == rows)
    };
    let blank = || Table::from_columns([Column::numbers(vec![0u8; rows])]);
    let numbers = |all: Option<&'d [f64]>| all.map(|all| by_rows(all).map_or_else(blank, Ok));
    Ok([
        Some(data.table.clone()),
        Some(Table::from_columns(data.labels.clone())?),
        numbers(data.weights()).transpose()?,
        numbers(data.offsets()).transpose()?,
        data.query_ids.clone().map(|ids| Table::from_columns([ids.into()])).transpose()?,
    ])
}

/// An evaluation set's rows have no numbers on a cluster, and their order changes no metric.
fn hash_in_any_order(data: &Dataset<'_>, thread_pool: &ThreadPool) -> Result<u64> {
    let parts = parts_of(data)?;
    let hashers = (0..)
        .zip(&parts)
        .filter_map(|(at, table)| Some(CellHasher::new(table.as_ref()?, KEY.child(at))));
    let hashers = hashers.collect::<Result<Vec<_>>>()?;
    sum_over_blocks(&data.table, thread_pool, |rows| {
        let parts = hashers.iter().map(|hasher| hasher.hash_rows(rows.clone()));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        Ok(wrapping_sum(
            (0..rows.len()).map(|i| KEY.draw(wrapping_sum(parts.iter().map(|part| part[i])))),
        ))
    })
}

fn sum_over_blocks(
    table: &Table<'_>,
    thread_pool: &ThreadPool,
    hash: impl Fn(Range<usize>) -> Result<u64> + Sync,
) -> Result<u64> {
    const CELLS_IN_TASK: usize = 1 << 20;
    let row_cells = table.stored_cells().div_ceil(table.rows().max(1)).max(1);
    let blocks = chunk_ranges(0..table.rows(), CELLS_IN_TASK.div_ceil(row_cells).min(1 << 16));
    Ok(wrapping_sum(thread_pool.try_map(blocks, hash)?))
}

struct CellHasher<'t> {
    table: &'t Table<'t>,
    key: RandomKey,
    features: Features<'t>,
    /// The positions of the columns that hold numbers, times or bins.
    numeric: Vec<usize>,
    /// Each other column's position, and a word for each of its levels.
    categorical: Vec<(usize, Vec<u64>)>,
}

impl<'t> CellHasher<'t> {
    fn new(table: &'t Table<'t>, key: RandomKey) -> Result<Self> {
        let features = numeric_features(table)?;
        let (mut numeric, mut categorical) = (Vec::new(), Vec::new());
        for at in 0..table.columns() {
            match table.column(at).as_categories() {
                Some(all) => categorical.push((at, all.levels().iter().map(level_word).collect())),
                None => numeric.push(at),
            }
        }
        Ok(Self { table, key, features, numeric, categorical })
    }

    fn hash_rows(&self, rows: Range<usize>) -> Result<Vec<u64>> {
        let (rows, mut hashes) = (Vec::from_iter(rows.clone()), vec![0u64; rows.len()]);
        let mut add = |i: usize, column: usize, word: u64| {
            hashes[i] = hashes[i].wrapping_add(KEY.draw(self.key.draw(column as u64) ^ word));
        };
        let visit = |i, slot: usize, value| add(i, self.numeric[slot], number_word(value));
        match self.features.download(&rows, &self.numeric)? {
            Some(copy) => {
                copy.reader(0..copy.count()).nonzeros(&Vec::from_iter(0..rows.len()), visit)
            }
            None => self.features.reader(self.numeric.iter().copied()).nonzeros(&rows, visit),
        }
        for (column, words) in &self.categorical {
            let categories = self.table.column(*column).to_categories()?;
            for (i, &row) in rows.iter().enumerate() {
                match categories.position(row).map_or(number_word(f64::NAN), |at| words[at]) {
                    0 => {}
                    word => add(i, *column, word),
                }
            }
        }
        Ok(hashes)
    }
}

fn number_word(number: f64) -> u64 {
    if number.is_nan() { u64::MAX } else { number.to_bits() }
}

/// A level that is a number has that number's word, since labels may be held either way.
fn level_word(level: &Level) -> u64 {
    match (level, level.as_number()) {
        (&Level::Integer(whole), Some(nearest)) if nearest as i128 != whole => {
            hash_in_order([whole as u64, (whole >> 64) as u64])
        }
        (_, Some(number)) => number_word(number),
        _ => hash_in_order(level.as_text().unwrap_or_default().bytes().map(u64::from)),
    }
}

fn hash_in_order(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(KEY, RandomKey::child).bits()
}
