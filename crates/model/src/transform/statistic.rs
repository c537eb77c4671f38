//! Target statistics (Micci-Barreca 2001): what the training rows with the same values in some columns had
//! for labels.
//!
//! A split lists a few categories of one column. A statistic ranks all of them at once, and does the same
//! for combinations of columns, which trees would have to rebuild split by split.

use std::sync::Arc;

use boskage_data::{ColumnKind, Features, Levels, Schema};
use boskage_math::RandomKey;
use boskage_runtime::Result;

use super::InputColumn;

/// Some columns whose values together sort the rows into groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Combination {
    pub columns: Vec<InputColumn>,
    /// For each column, the categories that it knew in training. Any other counts as missing, even if the
    /// model has learned it since.
    pub categories: Vec<Levels>,
    /// The [keys](KeyReader) of the groups that have statistics, in increasing order.
    pub keys: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statistic {
    pub combination: Arc<Combination>,
    pub kind: StatisticKind,
    /// One for each key. A row of any other group gets 0.
    pub values: Arc<[f64]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StatisticKind {
    /// The number of training rows in the group.
    Count,
    /// How far their mean label is from that of all rows, shrunk towards 0. It has the name of a class or
    /// a target if the model has several.
    Mean(Option<String>),
}

impl Statistic {
    /// Whether it is valid, and the `schema` has its columns.
    pub(super) fn fits(&self, schema: &Schema) -> bool {
        let Combination { columns, categories, keys } = &*self.combination;
        let is_readable = |&InputColumn(column): &InputColumn| {
            !matches!(schema.kinds().get(column), None | Some(ColumnKind::Text))
        };
        !columns.is_empty()
            && columns.iter().all(is_readable)
            && categories.len() == columns.len()
            && keys.is_sorted_by(|a, b| a < b)
            && self.values.len() == keys.len()
            && self.values.iter().all(|value| value.is_finite())
    }
}

/// Finds a row's *key*: a hash of its values in the columns of a [`Combination`].
pub struct KeyReader {
    combination: Arc<Combination>,
    /// For each categorical column, the combination's own code of each of the schema's categories.
    own_codes: Vec<Option<Vec<f64>>>,
}

impl KeyReader {
    pub fn new(combination: &Arc<Combination>, schema: &Schema) -> Self {
        let own_codes = |(&InputColumn(column), own): (&InputColumn, &Levels)| {
            let ColumnKind::Category(listed) = &schema.kinds()[column] else { return None };
            let own_code = |category| own.code(category).map_or(f64::NAN, |code| code as f64);
            Some(listed.iter().map(own_code).collect())
        };
        let own_codes = combination.columns.iter().zip(&combination.categories).map(own_codes);
        Self { combination: Arc::clone(combination), own_codes: own_codes.collect() }
    }

    /// The key of each row.
    pub fn keys(&self, inputs: &Features<'_>) -> Result<Vec<u64>> {
        let mut keys = vec![0; inputs.rows()];
        for (index, column) in self.combination.columns.iter().enumerate() {
            for (key, value) in keys.iter_mut().zip(inputs.column(column.0)?) {
                *key = self.extend(*key, index, value);
            }
        }
        Ok(keys)
    }

    pub(super) fn key_of_row(&self, inputs: &[f64]) -> u64 {
        let columns = self.combination.columns.iter().enumerate();
        columns.fold(0, |key, (index, column)| self.extend(key, index, inputs[column.0]))
    }

    /// The position of a `key` among those that have statistics.
    pub(super) fn find(&self, key: u64) -> Option<usize> {
        self.combination.keys.binary_search(&key).ok()
    }

    pub(super) fn reads(&self, combination: &Arc<Combination>) -> bool {
        self.combination == *combination
    }

    fn extend(&self, key: u64, index: usize, value: f64) -> u64 {
        let value = match &self.own_codes[index] {
            Some(codes) if !value.is_nan() => *codes.get(value as usize).unwrap_or(&f64::NAN),
            _ => value,
        };
        Self::hash(key, value)
    }

    /// The key of a row's first columns and one more `value`. Model files depend on it.
    #[inline]
    pub fn hash(key: u64, value: f64) -> u64 {
        // Adding 0 turns -0 into 0.
        RandomKey::new(key).draw(if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() })
    }
}
