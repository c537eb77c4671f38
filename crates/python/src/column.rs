//! Columns from Python's containers.

use arrow_array::Array as _;
use boskage::{Column, Level};
use boskage_data::{Array, CategoriesBuilder, Chunk, Tick, Validity};
use boskage_runtime::ensure_memory;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::{OrRaise, raise};
use crate::objects::{self, Scalar};
use crate::signals::abandonable;
use crate::{arrays, arrow};

#[pyclass(name = "Column", module = "boskage._native", frozen)]
pub(crate) struct PyColumn(pub Column<'static>);

#[pymethods]
impl PyColumn {
    /// `present` has a bit for each row, least significant first.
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

    /// One count is `seconds / per` seconds, and one of those two is 1.
    #[staticmethod]
    #[pyo3(signature = (counts, seconds, per, *, are_moments, has_zone))]
    fn times(
        counts: &Bound<'_, PyUntypedArray>,
        seconds: i64,
        per: i64,
        are_moments: bool,
        has_zone: bool,
    ) -> PyResult<Self> {
        let tick = if per > 1 { Tick::PerSecond(per) } else { Tick::Seconds(seconds) };
        let make = match (are_moments, has_zone) {
            (true, true) => Column::instants,
            (true, false) => Column::local_times,
            (false, _) => Column::durations,
        };
        Ok(Self(make(vec![arrays::vector(counts)?.into()], tick)))
    }

    /// A negative code is missing.
    #[staticmethod]
    fn coded(codes: &Bound<'_, PyUntypedArray>, levels: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let level = |object: &Bound<'_, PyAny>| match objects::scalar(object)? {
            Scalar::Missing => Ok(None),
            Scalar::Present(level) => Ok(Some(level)),
            Scalar::Other => {
                raise!(Data, "the category {} is not a number or text; convert it", object.repr()?)
            }
        };
        let dictionary: Vec<Option<Level>> = levels.iter().map(level).collect::<PyResult<_>>()?;
        ensure_rows(codes.len(), size_of::<u32>())?;
        let (codes, mut builder) = (arrays::vector(codes)?, CategoriesBuilder::default());
        builder.extend_coded(
            dictionary,
            (0..codes.len()).map(|row| codes.integer(row).try_into().ok()),
        );
        Ok(Self(builder.finish().into()))
    }

    /// Text gives categories, and numbers give numbers.
    #[staticmethod]
    fn objects(values: &Bound<'_, PyAny>) -> PyResult<Self> {
        ensure_rows(values.len()?, 2 * size_of::<u32>())?;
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
                            ensure_rows(values.len()?, 2 * size_of::<Option<Level>>())?;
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
                    Data,
                    "row {text_row} holds the text {}, but row {number_row} the number {number}; if the \
                     text means missing, replace it with None, or else make every value text",
                    text.repr()?
                );
            }
            if row % 4096 == 0 {
                values.py().check_signals()?;
            }
        }
        Ok(Self(if first_text.is_some() { texts.finish().into() } else { number_column(&numbers) }))
    }

    #[staticmethod]
    fn from_arrow(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (field, chunks) = arrow::column(source)?;
        let rows = chunks.iter().map(|chunk| chunk.len()).sum();
        abandonable(source.py(), rows, move || boskage_read::arrow::column(&field, &chunks))
            .map(Self)
    }

    /// The column with each distinct value as a category.
    fn to_categories(&self, py: Python<'_>) -> PyResult<Self> {
        let column = self.0.clone();
        abandonable(py, column.len(), move || column.to_categories()).map(|it| Self(it.into()))
    }
}

fn ensure_rows(rows: usize, bytes_each: usize) -> PyResult<()> {
    ensure_memory(rows.saturating_mul(bytes_each), format_args!("a column of {rows} rows"))
        .or_raise()
}

/// Integers stay integers, so that large ones can still be distinct categories.
fn number_column(numbers: &[Option<Level>]) -> Column<'static> {
    let mut present = vec![0u8; numbers.len().div_ceil(8)];
    numbers
        .iter()
        .enumerate()
        .for_each(|(row, it)| present[row / 8] |= u8::from(it.is_some()) << (row % 8));
    let values = exactly(numbers, |level| match level {
        Level::Bool(flag) => Some(*flag),
        _ => None,
    })
    .or_else(|| exactly(numbers, whole::<i64>))
    .or_else(|| exactly(numbers, whole::<u64>))
    .or_else(|| exactly(numbers, Level::as_number));
    let validity = Some(Validity { bytes: Array::new(present), first_bit: 0 });
    Column::from_chunks(Vec::from_iter(values.map(|values| Chunk { values, validity })))
}

fn whole<T: TryFrom<i128>>(level: &Level) -> Option<T> {
    let Level::Integer(whole) = *level else { return None };
    whole.try_into().ok()
}

/// The numbers as `T`s, if `convert` takes them all.
fn exactly<T: boskage::Element + Default>(
    numbers: &[Option<Level>],
    convert: impl Fn(&Level) -> Option<T>,
) -> Option<Array<'static>> {
    let converted =
        numbers.iter().map(|number| number.as_ref().map_or(Some(T::default()), &convert));
    converted.collect::<Option<Vec<T>>>().map(Array::new)
}
