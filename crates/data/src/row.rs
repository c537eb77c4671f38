//! Reads a single row as a model's input columns. It gives the values and the errors that a table of
//! that row would, without building one.

use boskage_runtime::{Result, ensure};

use crate::alignment::convert;
use crate::category_codes::{code_or_unknown, is_of_other_type};
use crate::missing_rule::MissingRule;
use crate::{Cell, ColumnKind, Schema, UnknownCategory, iso_time};

impl Schema {
    /// Reads one row, which has a cell for each column, into the start of `out`. It allocates only
    /// for an error, for a number or a time that is written in another way than ISO 8601's, or for a
    /// category if the model has missing numbers.
    #[inline]
    pub fn read_row<'c>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell<'c>>,
        unknown: UnknownCategory,
        out: &mut [f64],
    ) -> Result<()> {
        let (given, needed) = (cells.len(), self.kinds().len());
        ensure!(
            given == needed,
            Data,
            "the row has {given} values, but the model was trained on {needed}"
        );
        for (feature, ((cell, kind), out)) in cells.zip(self.kinds()).zip(&mut *out).enumerate() {
            *out = match (cell, kind) {
                (Cell::Number(number), ColumnKind::Number) => self.missing.apply(number),
                _ => read_cell(cell, kind, self, unknown)
                    .map_err(|error| error.in_column(self.key(feature)))?,
            };
        }
        for &feature in &self.conventions().zero_is_missing {
            out[feature] = MissingRule { zeros: true, ..MissingRule::NONE }.apply(out[feature]);
        }
        Ok(())
    }
}

fn read_cell(
    cell: Cell<'_>,
    kind: &ColumnKind,
    schema: &Schema,
    unknown: UnknownCategory,
) -> Result<f64> {
    let (missing, notation) = (&schema.missing, &schema.conventions().csv_notation);
    let fast = match (kind, cell) {
        (ColumnKind::Empty | ColumnKind::Text, _) | (_, Cell::Missing) => Some(f64::NAN),
        (_, Cell::Number(number)) if number.is_nan() => Some(f64::NAN),
        (ColumnKind::Category(_), _) if missing.affects_stored_values() => None,
        (ColumnKind::Category(levels), _) => {
            let (code, is_text) = match cell {
                Cell::Text(text) => (levels.code_of_text(text), true),
                _ => (cell.to_level().and_then(|level| levels.code_at_any_width(&level)), false),
            };
            let is_refused = unknown == UnknownCategory::Error || is_of_other_type(is_text, levels);
            (code.is_some() || !is_refused).then(|| code_or_unknown(code, levels, unknown))
        }
        (ColumnKind::Number, Cell::Integer(integer)) => Some(missing.apply(integer as f64)),
        (_, Cell::Number(number)) => Some(number),
        (_, Cell::Integer(integer)) => Some(integer as f64),
        (_, Cell::Text(text)) => iso_time::seconds(text, kind),
    };
    match fast {
        Some(value) => Ok(value),
        // What is left is rare or an error, so it is read as a column of one cell.
        None => Ok(convert(&cell.to_column(), kind, missing, unknown, notation)?.number(0)),
    }
}
