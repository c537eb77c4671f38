//! The cells of an Arrow array as a CSV file would hold them, for the columns that are copied.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, TimeUnit};
use boskage_data::spelling::time::format_nanoseconds;
use boskage_data::{ColumnKind, Level};
use boskage_runtime::Result;

use crate::arrow;

/// A missing value is an empty cell.
pub(super) fn format_cells(field: &Field, array: &ArrayRef) -> Result<Vec<String>> {
    use DataType::*;

    let array = arrow::to_plain(field, array)?;
    let map_rows = |format_cell: &dyn Fn(usize) -> String| {
        let cells = (0..array.len()).map(|row| array.is_valid(row).then(|| format_cell(row)));
        cells.map(Option::unwrap_or_default).collect()
    };
    // Going through `f64` would add digits to an `f32`, and take some from a decimal or a time.
    Ok(match array.data_type() {
        Float32 => map_rows(&|row| array.as_primitive::<Float32Type>().value(row).to_string()),
        Decimal32(..) => {
            map_rows(&|row| array.as_primitive::<Decimal32Type>().value_as_string(row))
        }
        Decimal64(..) => {
            map_rows(&|row| array.as_primitive::<Decimal64Type>().value_as_string(row))
        }
        Decimal128(..) => {
            map_rows(&|row| array.as_primitive::<Decimal128Type>().value_as_string(row))
        }
        Decimal256(..) => {
            map_rows(&|row| array.as_primitive::<Decimal256Type>().value_as_string(row))
        }
        data_type => match time_scale(data_type) {
            Some((kind, nanos_per_count)) => {
                let data = array.to_data();
                let count = |row: usize| match data_type {
                    Date32 | Time32(_) => i128::from(data.buffer::<i32>(0)[row]),
                    _ => i128::from(data.buffer::<i64>(0)[row]),
                };
                map_rows(&|row| format_nanoseconds(&kind, count(row) * nanos_per_count))
            }
            None => {
                let field = Field::new("", data_type.clone(), true);
                let column = arrow::column(&field, std::slice::from_ref(&array))?;
                let categories = column.to_categories()?;
                let format_cell =
                    |level: &Level| level.as_text().map_or_else(|| level.to_string(), Into::into);
                let cells = (0..categories.len()).map(|row| categories.level(row).map(format_cell));
                cells.map(Option::unwrap_or_default).collect()
            }
        },
    })
}

/// For a type of time: its kind, and how many nanoseconds one count stands for.
fn time_scale(data_type: &DataType) -> Option<(ColumnKind, i128)> {
    use DataType::*;

    let nanos = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    Some(match data_type {
        Date32 => (ColumnKind::LocalTime, 86_400 * nanos(&TimeUnit::Second)),
        Date64 => (ColumnKind::LocalTime, nanos(&TimeUnit::Millisecond)),
        Timestamp(unit, Some(zone)) if !zone.is_empty() => (ColumnKind::Instant, nanos(unit)),
        Timestamp(unit, _) => (ColumnKind::LocalTime, nanos(unit)),
        Time32(unit) | Time64(unit) | Duration(unit) => (ColumnKind::Duration, nanos(unit)),
        _ => return None,
    })
}
