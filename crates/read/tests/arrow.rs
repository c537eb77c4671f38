//! Arrow arrays give the values that they hold.

use std::sync::Arc;

use arrow_array::types::{Int8Type, UInt64Type};
use arrow_array::*;
use arrow_schema::{DataType, Field, Schema as ArrowSchema};
use boskage_data::{Column, ColumnKind, Levels, Schema, Table, UnknownCategory};
use boskage_read::arrow::{column, table};

fn read(chunks: &[ArrayRef]) -> Column<'static> {
    column(&Field::new("", chunks[0].data_type().clone(), true), chunks).unwrap()
}

/// The column's kind, and the numbers that trees would read from it.
fn features(array: impl Array + 'static) -> (ColumnKind, String) {
    let table = Table::from_columns([read(&[Arc::new(array)])]).unwrap();
    let schema = Schema::of(&table, |_| Ok(Levels::default())).unwrap();
    let features = schema.align(&table, UnknownCategory::Missing).unwrap();
    let mut numbers = vec![0f64; table.rows()];
    features.reader([0]).read(0..table.rows(), &mut numbers, table.rows());
    (schema.kinds()[0].clone(), format!("{numbers:?}"))
}

fn levels(column: &Column<'_>) -> String {
    let categories = column.to_categories().unwrap();
    let shown = |row| categories.level(row).map_or("_".into(), ToString::to_string);
    (0..column.len()).map(shown).collect::<Vec<_>>().join(" ")
}

#[test]
fn slices_and_empty_chunks_keep_their_values_and_nulls() {
    let whole = Int32Array::from_iter((0..20).map(|n| (n % 3 != 0).then_some(n)));
    let chunks = [(7, 4), (3, 0), (17, 2)].map(|(at, rows)| Arc::new(whole.slice(at, rows)) as _);
    assert_eq!(levels(&read(&chunks)), "7 8 _ 10 17 _");

    let flags = BooleanArray::from(vec![Some(false), Some(true), None, Some(false)]);
    assert_eq!(levels(&read(&[Arc::new(flags.slice(1, 3))])), "true _ false");
    assert_eq!(levels(&read(&[Arc::new(NullArray::new(2))])), "_ _");
}

#[test]
fn a_decimal_equals_its_text() {
    let digits = Decimal128Array::from(vec![Some(123_456_789_012_345_678_901_234), None, Some(-7)]);
    let (_, numbers) = features(digits.with_precision_and_scale(38, 23).unwrap());
    let first: f64 = "1.23456789012345678901234".parse().unwrap();
    assert_eq!(numbers, format!("[{first:?}, NaN, -7e-23]"));
}

#[test]
fn whole_decimals_that_may_be_ids_stay_apart() {
    let ids = Decimal128Array::from(vec![i128::from(i64::MAX), i128::from(i64::MAX) - 1]);
    let ids = read(&[Arc::new(ids.with_precision_and_scale(38, 0).unwrap())]);
    assert_eq!(levels(&ids), "9223372036854775807 9223372036854775806");
}

#[test]
fn times_are_read_as_seconds() {
    let [local, instant] = [ColumnKind::LocalTime, ColumnKind::Instant]
        .map(|kind| (kind, "[86400.0, NaN]".to_owned()));
    let stamps = TimestampMillisecondArray::from(vec![Some(86_400_000), None]);
    assert_eq!(features(Date32Array::from(vec![Some(1), None])), local);
    assert_eq!(features(stamps.clone()), local);
    assert_eq!(features(stamps.with_timezone("+02:00")), instant);
    let duration = (ColumnKind::Duration, "[1.5]".to_owned());
    assert_eq!(features(Time32MillisecondArray::from(vec![1500])), duration);
    assert_eq!(features(DurationNanosecondArray::from(vec![1_500_000_000])), duration);
}

#[test]
fn text_and_dictionaries_give_categories_by_value() {
    let text = vec![Some("b"), None, Some("a")];
    assert_eq!(levels(&read(&[Arc::new(StringViewArray::from(text.clone()))])), r#""b" _ "a""#);
    assert_eq!(levels(&read(&[Arc::new(LargeStringArray::from(text.clone()))])), r#""b" _ "a""#);

    let coded = |keys: Vec<Option<i8>>, values: Vec<Option<&str>>| -> ArrayRef {
        Arc::new(DictionaryArray::<Int8Type>::new(keys.into(), Arc::new(StringArray::from(values))))
    };
    let chunks = [
        coded(vec![Some(2), Some(1), None], text),
        coded(vec![None], vec![]),
        coded(vec![Some(0)], vec![Some("a")]),
    ];
    assert_eq!(levels(&read(&chunks)), r#""a" _ _ _ "a""#);

    let ids = Arc::new(Int64Array::from(vec![i64::MAX, i64::MAX - 1]));
    let ids = read(&[Arc::new(DictionaryArray::<UInt64Type>::new(vec![1, 0].into(), ids))]);
    assert_eq!(levels(&ids), "9223372036854775806 9223372036854775807");
}

#[test]
fn a_table_needs_no_batches_but_known_types() {
    let schema = |data_type| ArrowSchema::new(vec![Field::new("photo", data_type, true)]);
    assert_eq!(table(&schema(DataType::Utf8), &[]).unwrap().rows(), 0);
    let refusal =
        table(&schema(DataType::new_list(DataType::UInt8, true)), &[]).unwrap_err().to_string();
    assert!(refusal.starts_with("column \"photo\": it has the type List"), "{refusal}");
}
