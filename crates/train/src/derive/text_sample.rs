//! A sample of a column's texts, of which every shard has all. Whatever is computed from it in order is
//! therefore the same on all shards, however the rows are divided.

use std::collections::hash_map::Entry;

use boskage_data::{Categories, Level, StoredLevel};
use boskage_math::{Bernoulli, RandomKey};
use boskage_model::Tokenizer;
use boskage_runtime::Result;
use foldhash::HashMap;

use super::Shard;

/// The sample does not depend on `random_state`, so that fits with different seeds can share it.
const KEY: RandomKey = RandomKey::new(0x7e47);

/// About how large a sample may be.
#[derive(Clone, Copy)]
pub(super) struct SampleSize {
    pub rows: u64,
    pub bytes: u64,
}

pub(super) struct TextSample {
    /// This shard's rows in it. Rows of weight 0 and rows without text never are.
    pub local_rows: Vec<usize>,
    /// For the rows of all shards, in the order of the whole table, the position of each one's text.
    pub text_of_row: Vec<u32>,
    /// The distinct texts, each with its number of rows.
    pub texts: Vec<(Level, u32)>,
}

impl TextSample {
    pub(super) fn draw(column: &Categories, size: SampleSize, shard: Shard<'_>) -> Result<Self> {
        let Shard { weights, context, .. } = shard;
        let length_of = |level: &Level| Tokenizer::start_of(level.to_text().trim()).len() as u64;
        let lengths = Vec::from_iter(column.levels().iter().map(length_of));
        let bytes_of = |row: usize| match column.position(row) {
            Some(level) if weights.is_none_or(|weights| weights[row] > 0.0) => lengths[level],
            _ => 0,
        };
        let filled = (0..column.len()).map(bytes_of).filter(|&bytes| bytes > 0);
        let rows = context.collective.total(filled.clone().count() as u64)?;
        let bytes = context.collective.total(filled.sum())?;
        let fraction = (size.rows as f64 / rows as f64).min(size.bytes as f64 / bytes as f64);

        let coin = Bernoulli::new(KEY, fraction.min(1.0));
        let numbered = context.row_numbers.of(0..column.len()).enumerate();
        let picked = numbered.filter(|&(row, number)| coin.picks(number) && bytes_of(row) > 0);
        let local_rows = Vec::from_iter(picked.map(|(row, _)| row));
        let text_of = |row| column.level(row).cloned().map(StoredLevel);
        let (mut text_of_row, mut texts) = (Vec::new(), Vec::<(Level, u32)>::new());
        let mut positions = HashMap::default();
        for StoredLevel(text) in gather(&local_rows, text_of, shard)?.into_iter().flatten() {
            let position = match positions.entry(text) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    texts.push((new.key().clone(), 0));
                    *new.insert(texts.len() as u32 - 1)
                }
            };
            texts[position as usize].1 += 1;
            text_of_row.push(position);
        }
        Ok(Self { local_rows, text_of_row, texts })
    }
}

/// `describe(row)` for some increasing `rows` of every shard, in the order of the whole table.
pub(super) fn gather<T: serde::Serialize + serde::de::DeserializeOwned>(
    rows: &[usize],
    describe: impl Fn(usize) -> T,
    shard: Shard<'_>,
) -> Result<Vec<T>> {
    let mut wanted = rows.iter().copied().peekable();
    let numbers = shard.context.row_numbers.of(0..rows.last().map_or(0, |last| last + 1));
    let local = numbers.enumerate().filter(|(row, _)| wanted.next_if_eq(row).is_some());
    let local = Vec::from_iter(local.map(|(row, number)| (number, describe(row))));
    let mut all = Vec::from_iter(shard.context.collective.share(local)?.into_iter().flatten());
    all.sort_unstable_by_key(|&(number, _)| number);
    Ok(all.into_iter().map(|(_, description)| description).collect())
}
