//! Builds columns from Python's containers. Arrays of numbers are borrowed and not copied.

use arrow_array::Array as _;
use boskage::{Column, Element, Level};
use boskage_data::{CategoriesBuilder, Chunk, Clock, Declared, Tick, Validity};
use boskage_runtime::ensure_memory;
use numpy::{PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::{OrRaise, raise};
use crate::objects::{self, Scalar};
use crate::signals::abandonable;
use crate::{arrays, arrow};

const ROWS_BETWEEN_SIGNAL_CHECKS: usize = 4096;

#[pyclass(name = "Column", module = "boskage._native", frozen)]
pub(crate) struct PyColumn(pub Column<'static>);

#[pymethods]
impl PyColumn {
    /// `present` is a validity bitmap as in Arrow: a bit for each row, least significant first.
    #[staticmethod]
    #[pyo3(signature = (values, present=None))]
    fn numbers(
        values: &Bound<'_, PyUntypedArray>,
        present: Option<&Bound<'_, PyUntypedArray>>,
    ) -> PyResult<Self> {
        let validity =
            present.map(arrays::vector).transpose()?.map(|bytes| Validity { bytes, first_bit: 0 });
        Ok(Self(Column::from_chunks(vec![Chunk { values: arrays::vector(values)?, validity }])))
    }

    /// Each tick lasts `numerator / denominator` seconds, and one of those two is 1. `kind` is
    /// `instant`, `local_time` or `duration`.
    #[staticmethod]
    fn times(
        ticks: &Bound<'_, PyUntypedArray>,
        numerator: i64,
        denominator: i64,
        kind: &str,
    ) -> PyResult<Self> {
        let tick =
            if denominator > 1 { Tick::PerSecond(denominator) } else { Tick::Seconds(numerator) };
        let chunks = vec![arrays::vector(ticks)?.into()];
        Ok(Self(match kind {
            "instant" => Column::instants(chunks, tick),
            "local_time" => Column::local_times(chunks, tick),
            "duration" => Column::durations(chunks, tick),
            other => raise!(Parameter, "{other:?} is not instant, local_time or duration"),
        }))
    }

    /// These instants, on the clock of the zone with this IANA name.
    fn in_zone(&self, name: &str) -> Self {
        Self(self.0.clone().with_clock(Clock::in_zone(name)))
    }

    /// These instants, on a clock that had each of the `offsets` from UTC at so many `seconds` after 1970.
    fn with_utc_offsets(
        &self,
        seconds: PyReadonlyArray1<'_, i64>,
        offsets: PyReadonlyArray1<'_, i32>,
    ) -> Self {
        let mut clock = Clock::default();
        for (&seconds, &offset) in seconds.as_array().iter().zip(offsets.as_array()) {
            clock.observe(seconds, offset);
        }
        Self(self.0.clone().with_clock(clock))
    }

    /// Each of the `codes` is a position in `categories`, or negative for a missing value.
    #[staticmethod]
    fn from_codes(
        codes: &Bound<'_, PyUntypedArray>,
        categories: Vec<Bound<'_, PyAny>>,
        is_ordered: bool,
    ) -> PyResult<Self> {
        let to_level = |object: &Bound<'_, PyAny>| match objects::scalar(object)? {
            Scalar::Missing => Ok(None),
            Scalar::Present(level) => Ok(Some(level)),
            Scalar::Other => {
                raise!(Data, "the category {} is not a number or text; convert it", object.repr()?)
            }
        };
        let dictionary: Vec<_> = categories.iter().map(to_level).collect::<PyResult<_>>()?;
        ensure_memory_for_rows(codes.len(), size_of::<u32>())?;
        let codes = arrays::vector(codes)?;
        let positions = (0..codes.len()).map(|row| codes.integer(row).try_into().ok());
        let mut builder = CategoriesBuilder::default();
        builder.extend_coded(dictionary, positions);
        Ok(Self(builder.finish().ordered(is_ordered).into()))
    }

    /// From Python objects, which must be all text or all numbers. Text gives a column of strings.
    #[staticmethod]
    fn from_objects(values: &Bound<'_, PyAny>) -> PyResult<Self> {
        ensure_memory_for_rows(values.len()?, 2 * size_of::<u32>())?;
        // Both are filled until the first value that is present shows which one is needed.
        let (mut texts, mut numbers) = (CategoriesBuilder::default(), Vec::new());
        let (mut first_text, mut first_number) = (None, None);
        for (row, object) in values.try_iter()?.enumerate() {
            let object = object?;
            if let Some(text) = objects::text(&object)? {
                texts.push_text(text);
                first_text.get_or_insert((row, object));
            } else {
                texts.push(None);
                numbers.push(match objects::scalar(&object)? {
                    Scalar::Missing => None,
                    Scalar::Present(number) => {
                        if first_number.is_none() {
                            ensure_memory_for_rows(values.len()?, 2 * size_of::<Option<Level>>())?;
                            first_number = Some((row, object));
                        }
                        Some(number)
                    }
                    Scalar::Other => {
                        raise!(Row(row), "{} is not a number, text or a time", object.repr()?)
                    }
                });
            }
            if let (Some((text_row, text)), Some((number_row, number))) =
                (&first_text, &first_number)
            {
                raise!(
                    Row(*text_row),
                    "it holds the text {}, but row {number_row} the number {number}; if the text means \
                     missing, replace it with None, or else make every value text",
                    text.repr()?
                );
            }
            if row % ROWS_BETWEEN_SIGNAL_CHECKS == 0 {
                values.py().check_signals()?;
            }
        }
        Ok(Self(if first_text.is_some() {
            Column::from(texts.finish()).declared_as(Declared::No)
        } else {
            number_column(&numbers)
        }))
    }

    #[staticmethod]
    fn from_arrow(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (field, chunks) = arrow::read_column(source)?;
        let rows = chunks.iter().map(|chunk| chunk.len()).sum();
        abandonable(source.py(), rows, move || boskage_read::arrow::column(&field, &chunks))
            .map(Self)
    }

    /// A column with each distinct value of this one as a category.
    fn to_categories(&self, py: Python<'_>) -> PyResult<Self> {
        let column = self.0.clone();
        let categories = abandonable(py, column.len(), move || column.to_categories())?;
        Ok(Self(categories.into()))
    }
}

fn ensure_memory_for_rows(rows: usize, bytes_per_row: usize) -> PyResult<()> {
    ensure_memory(rows.saturating_mul(bytes_per_row), format_args!("a column of {rows} rows"))
        .or_raise()
}

/// Uses the first of `bool`, `i64`, `u64` and `f64` that holds all the numbers. Integers must stay
/// integers, since large ones that are categories would merge as floats.
fn number_column(numbers: &[Option<Level>]) -> Column<'static> {
    let chunk = convert_all(numbers, as_bool)
        .or_else(|| convert_all(numbers, as_integer::<i64>))
        .or_else(|| convert_all(numbers, as_integer::<u64>))
        .or_else(|| convert_all(numbers, Level::as_number));
    Column::from_chunks(Vec::from_iter(chunk))
}

fn as_bool(level: &Level) -> Option<bool> {
    let Level::Bool(flag) = *level else { return None };
    Some(flag)
}

fn as_integer<T: TryFrom<i128>>(level: &Level) -> Option<T> {
    let Level::Integer(integer) = *level else { return None };
    integer.try_into().ok()
}

/// `None` if `convert` fails for any number.
fn convert_all<T: Element + Default>(
    numbers: &[Option<Level>],
    convert: impl Fn(&Level) -> Option<T>,
) -> Option<Chunk<'static>> {
    let to_cell = |number: &Option<Level>| match number {
        Some(number) => convert(number).map(Some),
        None => Some(None),
    };
    numbers.iter().map(to_cell).collect()
}
