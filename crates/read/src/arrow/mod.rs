//! Arrow arrays as columns. Numbers and times stay in the Arrow buffers that hold them.

mod encodings;
mod periods;

use std::fmt::Display;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array as _, ArrayRef, ArrowPrimitiveType, RecordBatch, downcast_dictionary_array,
    new_empty_array,
};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use boskage_data::{
    Array, Categories, CategoriesBuilder, Chunk, Clock, Column, Declared, Element, Table, Tick,
    Validity,
};
use boskage_runtime::{Result, bail, ensure};

use crate::column_errors::collect_columns;
pub use encodings::BinaryType;
pub(crate) use encodings::to_plain;

/// The rows of all the `batches`, under the names in `schema`.
pub fn table(schema: &Schema, batches: &[RecordBatch]) -> Result<Table<'static>> {
    let fields = schema.fields();
    for (index, batch) in batches.iter().enumerate() {
        let (given, needed) = (batch.num_columns(), fields.len());
        ensure!(given == needed, Data, "batch {index} has {given} columns, not {needed}");
    }
    let columns = fields.iter().enumerate().map(|(position, field)| {
        let chunks = batches.iter().map(|batch| batch.column(position).clone());
        (Field::clone(field), chunks.collect())
    });
    table_of_columns(&Vec::from_iter(columns))
}

/// A table with the chunks of each field, under that field's name.
pub fn table_of_columns(columns: &[(Field, Vec<ArrayRef>)]) -> Result<Table<'static>> {
    let converted = collect_columns(columns.iter().map(|(field, chunks)| {
        let name = field.name().as_str();
        (name, column(field, chunks).map_err(|error| error.in_column(name)))
    }))?;
    Table::from_columns(converted)?.with_names(columns.iter().map(|(field, _)| field.name()))
}

/// The rows of all the `chunks`, each of which has the type of `field`.
pub fn column(field: &Field, chunks: &[ArrayRef]) -> Result<Column<'static>> {
    let data_type = field.data_type();
    if let Some(mismatched) = chunks.iter().find(|chunk| chunk.data_type() != data_type) {
        bail!(
            Data,
            "it has the type {data_type}, but one of its chunks has {}",
            mismatched.data_type()
        );
    }
    let chunks = if chunks.is_empty() { &[new_empty_array(data_type)] } else { chunks };
    let chunks = &chunks.iter().map(|chunk| to_plain(field, chunk)).collect::<Result<Vec<_>>>()?;
    // Chunks with dictionaries of their own do not say how the values of one compare with another's.
    let dictionary_of = |chunk: &ArrayRef| Some(chunk.as_any_dictionary_opt()?.values().to_data());
    if field.dict_is_ordered() == Some(true)
        && let Some(first) = dictionary_of(&chunks[0])
        && chunks.iter().all(|chunk| dictionary_of(chunk).as_ref() == Some(&first))
    {
        return Ok(dictionary_categories(chunks)?.ordered(true).into());
    }
    plain_column(chunks)
}

/// Like [`column()`], for one or more chunks that have been through [`to_plain`].
fn plain_column(chunks: &[ArrayRef]) -> Result<Column<'static>> {
    use DataType::*;

    let data_type = chunks[0].data_type();
    let chunks_with = |values: &dyn Fn(&ArrayRef) -> Array<'static>| {
        chunks
            .iter()
            .map(|array| Chunk { values: values(array), validity: validity(array) })
            .collect()
    };
    let numbers =
        |values: &dyn Fn(&ArrayRef) -> Array<'static>| Column::from_chunks(chunks_with(values));
    Ok(match data_type {
        Null => Column::numbers(vec![f32::NAN; chunks.iter().map(|chunk| chunk.len()).sum()]),
        Boolean => numbers(&|array| Array::new(Vec::from_iter(array.as_boolean().values()))),
        Int8 => numbers(&zero_copy::<i8>),
        Int16 => numbers(&zero_copy::<i16>),
        Int32 => numbers(&zero_copy::<i32>),
        Int64 => numbers(&zero_copy::<i64>),
        UInt8 => numbers(&zero_copy::<u8>),
        UInt16 => numbers(&zero_copy::<u16>),
        UInt32 => numbers(&zero_copy::<u32>),
        UInt64 => numbers(&zero_copy::<u64>),
        Float16 => numbers(&|array| converted::<Float16Type, _>(array, f32::from)),
        Float32 => numbers(&zero_copy::<f32>),
        Float64 => numbers(&zero_copy::<f64>),
        Decimal32(_, scale) => numbers(&|array| decimals::<Decimal32Type>(array, *scale)),
        Decimal64(_, scale) => numbers(&|array| decimals::<Decimal64Type>(array, *scale)),
        Decimal128(_, scale) => numbers(&|array| decimals::<Decimal128Type>(array, *scale)),
        Decimal256(_, scale) => numbers(&|array| decimals::<Decimal256Type>(array, *scale)),
        Date32 => Column::local_times(chunks_with(&zero_copy::<i32>), Tick::Seconds(86_400)),
        Date64 => Column::local_times(chunks_with(&zero_copy::<i64>), tick(TimeUnit::Millisecond)),
        Timestamp(unit, Some(zone)) if !zone.is_empty() => {
            Column::instants(chunks_with(&zero_copy::<i64>), tick(*unit))
                .with_clock(Clock::in_zone(zone))
        }
        Timestamp(unit, _) => Column::local_times(chunks_with(&zero_copy::<i64>), tick(*unit)),
        Time32(unit) => Column::durations(chunks_with(&zero_copy::<i32>), tick(*unit)),
        Time64(unit) | Duration(unit) => {
            Column::durations(chunks_with(&zero_copy::<i64>), tick(*unit))
        }
        Utf8 | LargeUtf8 | Utf8View => text_categories(chunks),
        Dictionary(..) => dictionary_categories(chunks)?.into(),
        _ => bail!(
            Data,
            "it has the type {data_type}, but a column must hold numbers, booleans, text, dates \
             or durations; convert it, or leave it out"
        ),
    })
}

/// A view of a primitive array whose values are stored as `T`.
fn zero_copy<T: Element + ArrowNativeType>(array: &ArrayRef) -> Array<'static> {
    let data = array.to_data();
    Array::new(ScalarBuffer::<T>::new(data.buffers()[0].clone(), data.offset(), data.len()))
}

fn converted<A: ArrowPrimitiveType, T: Element>(
    array: &ArrayRef,
    convert: impl Fn(A::Native) -> T,
) -> Array<'static> {
    let values = array.as_primitive::<A>().values();
    Array::new(values.iter().map(|&value| convert(value)).collect::<Vec<T>>())
}

/// Decimals as `f64`. They go through text, because dividing by a power of ten would round twice.
/// Whole numbers that fit in 64 bits stay integers, since they may be ids.
fn decimals<A: ArrowPrimitiveType<Native: Display>>(array: &ArrayRef, scale: i8) -> Array<'static> {
    let whole = |cell: Option<A::Native>| cell.map_or(Ok(0), |digits| digits.to_string().parse());
    if scale == 0
        && let Ok(integers) =
            array.as_primitive::<A>().iter().map(whole).collect::<Result<Vec<i64>, _>>()
    {
        return Array::new(integers);
    }
    let exponent = -i32::from(scale);
    converted::<A, f64>(array, |digits| {
        format!("{digits}e{exponent}").parse().expect("an integer with an exponent is a number")
    })
}

fn validity(array: &ArrayRef) -> Option<Validity<'static>> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0)?;
    let bytes = ScalarBuffer::<u8>::from(nulls.buffer().clone());
    Some(Validity { bytes: Array::new(bytes), first_bit: nulls.offset() })
}

fn tick(unit: TimeUnit) -> Tick {
    Tick::PerSecond(match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    })
}

fn text_categories(chunks: &[ArrayRef]) -> Column<'static> {
    let mut builder = CategoriesBuilder::default();
    let mut push = |text: Option<&str>| match text {
        Some(text) => builder.push_text(text),
        None => builder.push(None),
    };
    for chunk in chunks {
        match chunk.data_type() {
            DataType::Utf8 => chunk.as_string::<i32>().iter().for_each(&mut push),
            DataType::LargeUtf8 => chunk.as_string::<i64>().iter().for_each(&mut push),
            _ => chunk.as_string_view().iter().for_each(&mut push),
        }
    }
    Column::from(builder.finish()).declared_as(Declared::No)
}

fn dictionary_categories(chunks: &[ArrayRef]) -> Result<Categories> {
    let mut builder = CategoriesBuilder::default();
    for chunk in chunks {
        let values = std::slice::from_ref(chunk.as_any_dictionary().values());
        let values = plain_column(values)?.to_categories()?;
        let dictionary = (0..values.len()).map(|position| values.level(position).cloned());
        let chunk = chunk.as_ref();
        downcast_dictionary_array!(
            chunk => builder.extend_coded(dictionary, chunk.keys_iter()),
            other => bail!(Data, "it has the type {other}, whose keys are not integers")
        );
    }
    Ok(builder.finish())
}
