//! The columns whose values a dataset file keeps beside their bins, because a fit may derive features
//! from them, or order its rows by them: dates, and free text.
//!
//! These types are encoded with postcard, so the order of their fields and variants is part of the format.

use boskage_data::{
    Array, Clock, Column, ColumnKind, Declared, Features, OwnedColumn, Schema, Table,
};
use boskage_runtime::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::derive::{Shard, is_free_text};

#[derive(Serialize, Deserialize)]
pub(super) struct Source {
    position: usize,
    values: Values,
}

#[derive(Serialize, Deserialize)]
enum Values {
    /// In seconds.
    Dates(Vec<f64>, Clock),
    Text(OwnedColumn),
}

impl Source {
    /// Those of a `table`, which has these `features`.
    pub(super) fn all_of(
        table: &Table<'_>,
        features: &Features<'_>,
        shard: Shard<'_>,
    ) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for (position, column) in table.listed_columns() {
            let values = match column.as_strings() {
                Some(strings) if is_free_text(strings, shard)? => {
                    Values::Text(OwnedColumn::of(column)?)
                }
                _ if column.has_dates() && !column.is_all_missing() => {
                    let clock = column.clock().cloned().unwrap_or_default();
                    Values::Dates(features.column(position)?, clock)
                }
                _ => continue,
            };
            sources.push(Self { position, values });
        }
        Ok(sources)
    }

    /// Puts the values in place of their bins, in a `table` of this `schema`.
    pub(super) fn restore(self, table: &mut Table<'static>, schema: &Schema) -> Result<()> {
        let position = self.position;
        let column = match (self.values, schema.kinds().get(position)) {
            (_, Some(ColumnKind::Empty)) => return Ok(()),
            (Values::Dates(seconds, clock), Some(kind)) if kind.is_date() => {
                Column::of_kind(kind, vec![Array::new(seconds).into()]).with_clock(clock)
            }
            (Values::Text(texts), Some(ColumnKind::Category(_))) => {
                texts.into_column().declared_as(Declared::No)
            }
            _ => bail!(Data, "the values of column {position} do not fit its kind"),
        };
        ensure!(column.len() == table.rows(), Data, "column {position} lacks some of its values");
        table.replace(position, column);
        Ok(())
    }
}
