//! Decodes Arrow's run-end encoding and extension types into plain arrays.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Decimal256Array, FixedSizeBinaryArray, LargeStringArray,
    UInt64Array,
};
use arrow_buffer::i256;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{ArrowError, DataType, Field, IntervalUnit};
use arrow_select::take::{TakeOptions, take};
use boskage_runtime::{Error, Result, ensure, error};

use super::periods;

/// Types that Arrow lacks, and stores as fixed-size binary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BinaryType {
    Uuid,
    /// Little-endian, as Polars and DuckDB store it.
    Int128,
    UInt128,
    /// Parquet's `INTERVAL`: months, days and milliseconds, each in four bytes.
    Interval,
}

impl BinaryType {
    /// A field of this type.
    pub fn field(self, name: &str) -> Field {
        let (width, extension) = self.layout();
        let metadata = HashMap::from([(EXTENSION_TYPE_NAME_KEY.to_owned(), extension.to_owned())]);
        Field::new(name, DataType::FixedSizeBinary(width), true).with_metadata(metadata)
    }

    /// The width in bytes, and the name of the extension type.
    fn layout(self) -> (i32, &'static str) {
        match self {
            Self::Uuid => (16, "arrow.uuid"),
            Self::Int128 => (16, "hugeint"),
            Self::UInt128 => (16, "uhugeint"),
            Self::Interval => (12, "parquet.interval"),
        }
    }
}

/// The name of a field's extension type. DuckDB wraps the names of its own in an opaque type.
fn extension_of(field: &Field) -> Option<String> {
    match field.extension_type_name()? {
        "arrow.opaque" => {
            let metadata = field.metadata().get(EXTENSION_TYPE_METADATA_KEY)?;
            let metadata: serde_json::Value = serde_json::from_str(metadata).ok()?;
            metadata["type_name"].as_str().map(str::to_owned)
        }
        name => Some(name.to_owned()),
    }
}

/// The values of `array`, which belongs to `field`, with no extension type and no runs. A dictionary
/// stays one, since it marks categories, unless it holds times.
pub(crate) fn to_plain(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    use DataType::*;

    let extension = extension_of(field);
    let has_type = |binary_type: BinaryType| {
        let (width, name) = binary_type.layout();
        *array.data_type() == FixedSizeBinary(width) && extension.as_deref() == Some(name)
    };
    Ok(match (array.data_type(), extension.as_deref()) {
        (Dictionary(..), _) => {
            let dictionary = array.as_any_dictionary();
            let values = to_plain(field, dictionary.values())?;
            match values.data_type().is_temporal() {
                true => take_checked(&values, dictionary.keys())?,
                false => dictionary.with_values(values),
            }
        }
        (RunEndEncoded(ends, values), _) => {
            let runs = match ends.data_type() {
                Int16 => run_of_each_row::<Int16Type>(array),
                Int32 => run_of_each_row::<Int32Type>(array),
                _ => run_of_each_row::<Int64Type>(array),
            };
            to_plain(values, &take_checked(array.as_any_ree().values(), &runs)?)?
        }
        (Int64, Some("pandas.period")) => periods::starts(
            array.as_primitive(),
            field.extension_type_metadata().unwrap_or_default(),
        )?,
        (Int8, Some("arrow.bool8")) => {
            Arc::new(BooleanArray::from_unary(array.as_primitive::<Int8Type>(), |byte| byte != 0))
        }
        _ if has_type(BinaryType::Uuid) => {
            let uuids = array.as_fixed_size_binary().iter().map(|bytes| bytes.map(format_uuid));
            Arc::new(LargeStringArray::from_iter(uuids))
        }
        _ if has_type(BinaryType::Int128) => {
            integers(array.as_fixed_size_binary(), |bits| i256::from_i128(bits as i128))
        }
        _ if has_type(BinaryType::UInt128) => {
            integers(array.as_fixed_size_binary(), |bits| i256::from_parts(bits, 0))
        }
        _ if has_type(BinaryType::Interval) => {
            durations(array.as_fixed_size_binary().iter().map(|bytes| {
                let (parts, _) = bytes?.as_chunks();
                let [months, days, millis] =
                    [0, 1, 2].map(|index| u32::from_le_bytes(parts[index]));
                Some((months.into(), days.into(), i64::from(millis) * 1_000))
            }))?
        }
        (Interval(IntervalUnit::MonthDayNano), _) => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>().iter();
            durations(intervals.map(|interval| {
                interval.map(|interval| {
                    (interval.months.into(), interval.days.into(), interval.nanoseconds / 1_000)
                })
            }))?
        }
        (Binary | LargeBinary | BinaryView | FixedSizeBinary(_), Some(name)) => {
            return Err(error!(Data, "it has the type {name:?}; convert it, or leave it out"));
        }
        (Binary, _) => text(array.as_binary::<i32>())?,
        (LargeBinary, _) => text(array.as_binary::<i64>())?,
        (BinaryView, _) => text(array.as_binary_view())?,
        (FixedSizeBinary(_), _) => text(array.as_fixed_size_binary())?,
        _ => array.clone(),
    })
}

fn take_checked(values: &ArrayRef, positions: &dyn Array) -> Result<ArrayRef> {
    let malformed = |cause: ArrowError| error!(Data, "its Arrow encoding is malformed: {cause}");
    take(values, positions, Some(TakeOptions { check_bounds: true })).map_err(malformed)
}

fn run_of_each_row<T: RunEndIndexType>(array: &ArrayRef) -> UInt64Array {
    let ends = array.as_run::<T>().run_ends();
    UInt64Array::from_iter_values((0..array.len()).map(|row| ends.get_physical_index(row) as u64))
}

fn format_uuid(bytes: &[u8]) -> String {
    let mut text = format!("{:032x}", u128::from_be_bytes(as_16_bytes(bytes)));
    [20, 16, 12, 8].into_iter().for_each(|index| text.insert(index, '-'));
    text
}

fn as_16_bytes(bytes: &[u8]) -> [u8; 16] {
    bytes.try_into().expect("the array's type has this width")
}

fn integers(array: &FixedSizeBinaryArray, widen: impl Fn(u128) -> i256) -> ArrayRef {
    let integers =
        Decimal256Array::from_unary(array, |bytes| widen(u128::from_le_bytes(as_16_bytes(bytes))));
    Arc::new(integers.with_data_type(DataType::Decimal256(39, 0)))
}

/// Each interval is given as months, days and microseconds.
fn durations(intervals: impl Iterator<Item = Option<(i64, i64, i64)>>) -> Result<ArrayRef> {
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    let duration = |(months, days, micros): (i64, i64, i64)| {
        ensure!(
            months == 0,
            Data,
            "it holds an interval of {months} months, which have no fixed length; convert it to days"
        );
        let total = days.checked_mul(MICROS_PER_DAY).and_then(|whole| whole.checked_add(micros));
        total.ok_or_else(|| error!(Data, "its interval of {days} days is too long for a duration"))
    };
    let durations = intervals.map(|interval| interval.map(duration).transpose());
    Ok(Arc::new(durations.collect::<Result<arrow_array::DurationMicrosecondArray>>()?))
}

/// Binary cells as text. Some writers store text without marking it as such.
fn text<'b>(cells: impl IntoIterator<Item = Option<&'b [u8]>>) -> Result<ArrayRef> {
    let not_text = |bytes: &[u8]| -> Error {
        let start = bytes[..bytes.len().min(16)].escape_ascii();
        error!(Data, "it holds bytes that are not UTF-8 text, such as b\"{start}\"; decode them")
    };
    let decode = |bytes: &'b [u8]| str::from_utf8(bytes).map_err(|_| not_text(bytes));
    let cells = cells.into_iter().map(|cell| cell.map(decode).transpose());
    Ok(Arc::new(cells.collect::<Result<LargeStringArray>>()?))
}
