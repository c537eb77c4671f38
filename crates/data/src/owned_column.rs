//! A column that owns its values, can grow batch by batch, and can be stored in a dataset file. It
//! is for labels and query ids.

use boskage_runtime::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::column::ColumnData;
use crate::{CategoriesBuilder, Column, Dtype, Level, StoredLevel};

/// Dataset files hold this, so the order of its variants is fixed.
#[derive(Debug, Serialize, Deserialize)]
pub enum OwnedColumn {
    Numbers(Vec<f64>),
    Booleans(Vec<bool>),
    /// The levels, and for each row 0 if it is missing, or else its level's position plus 1. A
    /// level may be listed more than once.
    Categories(Vec<StoredLevel>, Vec<u32>),
}

impl Default for OwnedColumn {
    fn default() -> Self {
        Self::Numbers(Vec::new())
    }
}

impl OwnedColumn {
    /// A copy of the column.
    pub fn of(column: &Column<'_>) -> Result<Self> {
        if let Some(categories) = column.as_categories() {
            let entries = (0..categories.len())
                .map(|row| categories.position(row).map_or(0, |position| position as u32 + 1));
            let levels = categories.levels().iter().cloned().map(StoredLevel);
            return Ok(Self::Categories(levels.collect(), entries.collect()));
        }
        let numbers = column.to_numbers()?;
        let ColumnData::Numbers(chunks) = &column.0 else { return Ok(Self::Numbers(numbers)) };
        for (row, (level, &number)) in chunks.levels().zip(&numbers).enumerate() {
            if let Some(level) = level
                && Level::from_number(number).as_ref() != Some(&level)
            {
                bail!(
                    Row(row),
                    "{level} has more digits than a float holds; give it as a float, or as text"
                );
            }
        }
        if chunks.all_are(|dtype| dtype == Dtype::Bool)
            && !numbers.iter().any(|number| number.is_nan())
        {
            return Ok(Self::Booleans(numbers.into_iter().map(|number| number != 0.0).collect()));
        }
        Ok(Self::Numbers(numbers))
    }

    pub fn append(&mut self, more: Self) -> Result<()> {
        match (&mut *self, more) {
            (Self::Numbers(none), more) if none.is_empty() => *self = more,
            (Self::Numbers(all), Self::Numbers(more)) => all.extend(more),
            (Self::Booleans(all), Self::Booleans(more)) => all.extend(more),
            (Self::Categories(levels, all), Self::Categories(new, more)) => {
                let before = levels.len() as u32;
                levels.extend(new);
                ensure!(levels.len() < u32::MAX as usize, Data, "there are too many categories");
                all.extend(
                    more.into_iter().map(|entry| if entry == 0 { 0 } else { before + entry }),
                );
            }
            _ => bail!(Data, "it is of another type than in the batches before"),
        }
        Ok(())
    }

    pub fn into_column(self) -> Column<'static> {
        match self {
            Self::Numbers(numbers) => numbers.into(),
            Self::Booleans(booleans) => booleans.into(),
            Self::Categories(levels, entries) => {
                let mut builder = CategoriesBuilder::default();
                let positions = entries.into_iter().map(|entry| (entry as usize).checked_sub(1));
                builder.extend_coded(levels.into_iter().map(|level| Some(level.0)), positions);
                builder.finish().into()
            }
        }
    }
}
