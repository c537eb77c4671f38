//! Hashes of a fit's data, so that a checkpoint is resumed only by the fit that wrote it.
//!
//! A row's hash is the wrapping sum of the hashes of its non-zero cells, and a table's hash is the
//! wrapping sum over its rows. So the result is the same for any threads, workers and container, dense
//! or sparse.
//!
//! Checkpoints store these hashes, so the formulas must never change.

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

/// Its `draw` serves as the hash function of a 64-bit word.
const KEY: RandomKey = RandomKey::new(0xf196e4);

/// Fills in everything but `bin_edges`, which is known only once the table is binned. A part that the
/// fit does not have gets the hash 0.
pub fn fingerprint(
    inputs: &Inputs<'_, '_>,
    settings: &Settings,
    shard: &ShardContext,
    thread_pool: &ThreadPool,
) -> Result<Fingerprint> {
    let mut hashes = [0; 5];
    for (hash, part) in hashes.iter_mut().zip(parts_of(inputs.data)?) {
        if let Some(part) = part {
            *hash = shard.collective.total(hash_numbered_rows(&part, shard, thread_pool)?)?;
        }
    }
    let [table, labels, weights, offsets, groups] = hashes;

    // Of the evaluation sets, only the one that decides early stopping can change the model.
    let mut validation = 0;
    if settings.early_stopping_rounds > 0
        && settings.validation_fraction.is_none()
        && let Some((_, set)) = inputs.validation_sets().last()
    {
        validation = shard.collective.total(hash_unordered_rows(set, thread_pool)?)?;
    }
    Ok(Fingerprint {
        rows: shard.collective.total(inputs.data.table.rows() as u64)?,
        table,
        is_binned: inputs.data.binned.is_some(),
        bin_edges: 0,
        labels,
        weights,
        offsets,
        groups,
        validation,
        init_model: inputs.start.model().map_or(0, |model| hash_rounds(model, model.rounds())),
    })
}

/// A hash of the intercepts and of the leaf values of a model's first `rounds`. It leaves out the
/// splits, whose category codes change when a model learns new categories.
pub fn hash_rounds(model: &Model, rounds: usize) -> u64 {
    let trees = &model.trees[..rounds * model.trees_per_round];
    let values = model.intercepts.iter().chain(trees.iter().flat_map(|tree| &tree.values));
    hash_sequence(values.map(|value| value.to_bits()))
}

pub(crate) fn hash_edges(binning: &Binning) -> u64 {
    let edges = binning.columns.iter().flat_map(|column| &column.edges);
    hash_sequence(edges.map(|edge| edge.to_bits()))
}

/// The features, labels, weights, offsets and groups, each as a table with the dataset's rows.
fn parts_of<'d>(data: &'d Dataset<'_>) -> Result<[Option<Table<'d>>; 5]> {
    let as_table = |numbers| row_major_table(numbers, data.table.rows());
    Ok([
        Some(data.table.clone()),
        Some(Table::from_columns(data.labels.clone())?),
        data.weights().map(as_table).transpose()?,
        data.offsets().map(as_table).transpose()?,
        data.query_ids.clone().map(|ids| Table::from_columns([ids.into()])).transpose()?,
    ])
}

/// A table of zeros stands in if the `numbers` do not fill the `rows`. That happens on a worker with no
/// rows, and with offsets of the wrong shape, which the fit refuses later.
fn row_major_table(numbers: &[f64], rows: usize) -> Result<Table<'_>> {
    let columns = (numbers.len() / rows.max(1)).max(1);
    match Table::from_rows(numbers, columns) {
        Ok(table) if table.rows() == rows => Ok(table),
        _ => Table::from_columns([Column::numbers(vec![0_u8; rows])]),
    }
}

/// This shard's part of a hash that depends on the order of the rows, as a trained model does.
fn hash_numbered_rows(
    table: &Table<'_>,
    shard: &ShardContext,
    thread_pool: &ThreadPool,
) -> Result<u64> {
    let hasher = RowHasher::new(table, KEY)?;
    sum_over_blocks(table, thread_pool, |rows| {
        let numbered = shard.row_numbers.of(rows.clone()).zip(hasher.hash_rows(rows)?);
        Ok(wrapping_sum(numbered.map(|(number, hash)| KEY.child(number).draw(hash))))
    })
}

/// This shard's part of a hash that ignores the order of the rows. A validation set's rows have no
/// numbers on a cluster, and their order changes no metric.
fn hash_unordered_rows(data: &Dataset<'_>, thread_pool: &ThreadPool) -> Result<u64> {
    let parts = parts_of(data)?;
    let mut hashers = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        if let Some(part) = part {
            hashers.push(RowHasher::new(part, KEY.child(index as u64))?);
        }
    }
    sum_over_blocks(&data.table, thread_pool, |rows| {
        let hashes_by_part = hashers.iter().map(|hasher| hasher.hash_rows(rows.clone()));
        let hashes_by_part = hashes_by_part.collect::<Result<Vec<_>>>()?;
        let hash_row =
            |row: usize| KEY.draw(wrapping_sum(hashes_by_part.iter().map(|hashes| hashes[row])));
        Ok(wrapping_sum((0..rows.len()).map(hash_row)))
    })
}

fn sum_over_blocks(
    table: &Table<'_>,
    thread_pool: &ThreadPool,
    hash_block: impl Fn(Range<usize>) -> Result<u64> + Sync,
) -> Result<u64> {
    const CELLS_PER_BLOCK: usize = 1 << 20;
    const MAX_ROWS_PER_BLOCK: usize = 1 << 16;
    let cells_per_row = table.stored_cells().div_ceil(table.rows().max(1)).max(1);
    let block_rows = CELLS_PER_BLOCK.div_ceil(cells_per_row).min(MAX_ROWS_PER_BLOCK);
    let blocks = chunk_ranges(0..table.rows(), block_rows);
    Ok(wrapping_sum(thread_pool.try_map(blocks, hash_block)?))
}

/// Hashes each row of a table. Every cell is first encoded as a 64-bit word, which is 0 for a zero.
struct RowHasher<'t> {
    table: &'t Table<'t>,
    /// Gives each column its own salt.
    key: RandomKey,
    features: Features<'t>,
    /// The indices of the columns that hold numbers, times or bins.
    numeric: Vec<usize>,
    /// The index of each other column, and the word of each of its categories.
    categorical: Vec<(usize, Vec<u64>)>,
}

impl<'t> RowHasher<'t> {
    fn new(table: &'t Table<'t>, key: RandomKey) -> Result<Self> {
        let features = numeric_features(table)?;
        let (mut numeric, mut categorical) = (Vec::new(), Vec::new());
        for column in 0..table.columns() {
            match table.column(column).as_categories() {
                Some(categories) => {
                    let words = categories.levels().iter().map(category_word).collect();
                    categorical.push((column, words));
                }
                None => numeric.push(column),
            }
        }
        Ok(Self { table, key, features, numeric, categorical })
    }

    fn hash_rows(&self, rows: Range<usize>) -> Result<Vec<u64>> {
        let rows = Vec::from_iter(rows);
        let mut hashes = vec![0_u64; rows.len()];
        let mut add_cell = |index: usize, column: usize, word: u64| {
            let cell_hash = KEY.draw(self.key.draw(column as u64) ^ word);
            hashes[index] = hashes[index].wrapping_add(cell_hash);
        };

        let add_number = |index, numeric_index: usize, value| {
            add_cell(index, self.numeric[numeric_index], number_word(value));
        };
        // A table on a GPU is copied to the host, a block at a time.
        match self.features.download(&rows, &self.numeric)? {
            Some(copy) => {
                copy.reader(0..copy.count()).nonzeros(&Vec::from_iter(0..rows.len()), add_number)
            }
            None => self.features.reader(self.numeric.iter().copied()).nonzeros(&rows, add_number),
        }

        for (column, words) in &self.categorical {
            let categories = self.table.column(*column).to_categories()?;
            for (index, &row) in rows.iter().enumerate() {
                let word = categories.position(row).map_or(MISSING_WORD, |code| words[code]);
                if word != 0 {
                    add_cell(index, *column, word);
                }
            }
        }
        Ok(hashes)
    }
}

const MISSING_WORD: u64 = u64::MAX;

fn number_word(number: f64) -> u64 {
    if number.is_nan() { MISSING_WORD } else { number.to_bits() }
}

/// A category that is a number gets that number's word, since labels may be held either way. An integer
/// that no `f64` equals is hashed whole.
fn category_word(category: &Level) -> u64 {
    match (category, category.as_number()) {
        (&Level::Integer(integer), Some(nearest)) if nearest as i128 != integer => {
            hash_sequence([integer as u64, (integer >> 64) as u64])
        }
        (_, Some(number)) => number_word(number),
        _ => hash_sequence(category.as_text().unwrap_or_default().bytes().map(u64::from)),
    }
}

fn hash_sequence(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(KEY, RandomKey::child).bits()
}
