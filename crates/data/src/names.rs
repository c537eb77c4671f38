//! The names of a table's columns, and looking a column up by name or position.

use std::collections::HashMap;

use boskage_runtime::{ColumnKey, Result, bail, did_you_mean, ensure, error};

/// Distinct column names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Names {
    pub(crate) list: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Names {
    pub(crate) fn new(list: Vec<String>) -> Result<Self> {
        let mut positions = HashMap::with_capacity(list.len());
        for (position, name) in list.iter().enumerate() {
            if let Some(first) = positions.insert(name.clone(), position) {
                bail!(Data, "columns {first} and {position} are both named {name:?}; rename one");
            }
        }
        Ok(Self { list, positions })
    }

    /// The names as numbers, if they are just "0", "1", "2" and so on, in any order.
    pub(crate) fn numbers(&self) -> Option<Vec<usize>> {
        let as_number = |name: &String| {
            let number: usize = name.parse().ok()?;
            (number < self.list.len() && number.to_string() == *name).then_some(number)
        };
        self.list.iter().map(as_number).collect()
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

/// The position of the column `key` in a table with these `names` and this many `columns`.
pub(crate) fn find_column(key: &ColumnKey, names: Option<&Names>, columns: usize) -> Result<usize> {
    match (key, names) {
        (&ColumnKey::Position(position), _) => {
            // pandas allows numbers as column labels.
            if let Some(labelled) = names.and_then(|names| names.position(&position.to_string())) {
                ensure!(
                    labelled == position,
                    Data,
                    "{position} may be a position, or the label of the column at position \
                     {labelled}; give the column's name as text"
                );
            }
            ensure!(
                position < columns,
                Data,
                "there is no {key}: the table has {columns}, counted from 0"
            );
            Ok(position)
        }
        (ColumnKey::Name(name), Some(names)) => names.position(name).ok_or_else(|| {
            let hint = did_you_mean(name, names.list.iter().map(String::as_str));
            error!(Data, "there is no {key}{hint}")
        }),
        (ColumnKey::Name(_), None) => {
            bail!(Data, "there is no {key}: the table has no names, so give a position")
        }
    }
}
