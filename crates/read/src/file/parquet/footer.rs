//! A Parquet file's footer, and the Arrow types that its columns are decoded to.
//!
//! With its default types, the Parquet library misreads or refuses some ordinary files. The types
//! requested here avoid that.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use boskage_runtime::Result;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::{call_library, parquet_error};
use crate::arrow::BinaryType;

pub(super) struct Footer {
    pub(super) metadata: ArrowReaderMetadata,
    pub(super) columns: Vec<StoredColumn>,
    pub(super) rows: usize,
}

pub(super) struct StoredColumn {
    /// The type that it is decoded in, with any extension type.
    pub(super) field: Field,
    /// Whether its writer held it as a dictionary, as pandas does a categorical.
    pub(super) is_categorical: bool,
    /// Whether it holds `INT96` timestamps from Spark. The type has no zone, but Spark's are in UTC.
    pub(super) is_in_utc: bool,
}

impl Footer {
    pub(super) fn read(file: &impl ChunkReader) -> Result<Self> {
        let stored = call_library(|| ParquetMetaDataReader::new().parse_and_finish(file))?;
        let rows = count_rows(&stored)?;
        call_library(|| Self::interpret(stored, rows))
    }

    fn interpret(stored: ParquetMetaData, rows: usize) -> Result<Self, ParquetError> {
        let file = stored.file_metadata();
        let roots = file.schema_descr().root_schema().get_fields();
        let descriptor = Arc::new(with_intervals_as_bytes(file.schema_descr())?);
        let pairs =
            file.key_value_metadata().map(|all| all.iter().map(without_wide_integers).collect());
        let default = parquet_to_arrow_schema(&descriptor, pairs.as_ref())?;

        let is_from_spark = default.metadata().contains_key("org.apache.spark.version");
        let fields = default.fields().iter().zip(roots);
        let requested: Vec<Field> =
            fields.map(|(field, root)| lossless_field(field, root)).collect();
        let column =
            |((requested, default), root): ((&Field, &Arc<Field>), &TypePtr)| StoredColumn {
                field: binary_type_of(root)
                    .map_or_else(|| requested.clone(), |bytes| bytes.field(requested.name())),
                is_categorical: matches!(default.data_type(), DataType::Dictionary(..)),
                is_in_utc: is_from_spark && is_int96(root),
            };
        let columns = requested.iter().zip(default.fields()).zip(roots).map(column).collect();

        let writer = file.created_by().map(str::to_owned);
        let file = FileMetaData::new(file.version(), rows as i64, writer, None, descriptor, None);
        let metadata =
            Arc::new(ParquetMetaData::new(file, stored.into_builder().take_row_groups()));
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(requested)));
        Ok(Self { metadata: ArrowReaderMetadata::try_new(metadata, options)?, columns, rows })
    }
}

/// The sum over the row groups. Some writers leave the file's own count at 0, and the library would
/// then give no rows.
fn count_rows(metadata: &ParquetMetaData) -> Result<usize> {
    let mut total = 0i64;
    for (index, group) in metadata.row_groups().iter().enumerate() {
        let rows = group.num_rows();
        // A column that is not a list has one value for each row.
        let mut flat =
            group.columns().iter().filter(|column| column.column_descr().max_rep_level() == 0);
        if let Some(column) = flat.find(|column| column.num_values() != rows) {
            return Err(parquet_error(format_args!(
                "row group {} counts {rows} rows, but has {} values in column {}",
                index + 1,
                column.num_values(),
                column.column_path()
            )));
        }
        let sum = total.checked_add(rows).filter(|_| rows >= 0);
        total = sum.ok_or_else(|| parquet_error(format_args!("a row group counts {rows} rows")))?;
    }
    match metadata.file_metadata().num_rows() {
        counted if counted == total || counted == 0 => {
            usize::try_from(total).map_err(parquet_error)
        }
        counted => Err(parquet_error(format_args!("it counts {counted} rows, but holds {total}"))),
    }
}

/// `field` in a type that the library decodes without loss.
fn lossless_field(field: &Field, root: &Type) -> Field {
    let values = match field.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    };
    let is_dictionary = values != field.data_type();
    field.clone().with_data_type(match values {
        // Nanoseconds reach only from 1677 to 2262, and the library lets others wrap around.
        DataType::Timestamp(_, zone) if is_int96(root) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        // The writer's keys may be too narrow for the dictionaries of several row groups.
        DataType::Utf8 | DataType::LargeUtf8 if is_dictionary => {
            DataType::Dictionary(Box::new(DataType::Int32), Box::new(values.clone()))
        }
        _ => values.clone(),
    })
}

fn is_int96(root: &Type) -> bool {
    root.is_primitive() && root.get_physical_type() == PhysicalType::INT96
}

/// The type of a column of fixed-size bytes, if Parquet's own schema gives one.
fn binary_type_of(root: &Type) -> Option<BinaryType> {
    let info = root.get_basic_info();
    match (root, info.logical_type_ref(), info.converted_type()) {
        _ if info.has_repetition() && info.repetition() == parquet::basic::Repetition::REPEATED => {
            None
        }
        (Type::PrimitiveType { type_length: 16, .. }, Some(LogicalType::Uuid), _) => {
            Some(BinaryType::Uuid)
        }
        (Type::PrimitiveType { type_length: 12, .. }, _, ConvertedType::INTERVAL) => {
            Some(BinaryType::Interval)
        }
        _ => None,
    }
}

/// The schema with its intervals as plain bytes, because the library would drop their months.
fn with_intervals_as_bytes(schema: &SchemaDescriptor) -> Result<SchemaDescriptor, ParquetError> {
    let replace = |root: &TypePtr| match binary_type_of(root) {
        Some(BinaryType::Interval) => {
            let bytes =
                Type::primitive_type_builder(root.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY);
            let repetition = root.get_basic_info().repetition();
            bytes.with_length(12).with_repetition(repetition).build().map(Arc::new)
        }
        _ => Ok(Arc::clone(root)),
    };
    let roots = schema.root_schema().get_fields().iter().map(replace).collect::<Result<_, _>>()?;
    let root = Type::group_type_builder(schema.name()).with_fields(roots).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

/// Writers store their Arrow schema in the footer's key-value pairs. That of Polars may have
/// 128-bit integers, which Arrow lacks, and for which the library would refuse the whole file. This
/// replaces them by fixed-size bytes, and leaves other pairs as they are.
fn without_wide_integers(pair: &KeyValue) -> KeyValue {
    let rewrite = || {
        let encoded = pair.value.as_ref().filter(|_| pair.key == ARROW_SCHEMA_META_KEY)?;
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        // A message may follow a marker and its length.
        let message = if bytes.starts_with(&[0xff; 4]) { bytes.get(8..)? } else { &bytes };
        let fields = arrow_ipc::root_as_message(message).ok()?.header_as_schema()?.fields()?;
        let as_wide_integer = |field: &arrow_ipc::Field<'_>| {
            let integer = field.type_as_int().filter(|integer| integer.bitWidth() == 128)?;
            let bytes = if integer.is_signed() { BinaryType::Int128 } else { BinaryType::UInt128 };
            Some(bytes.field(field.name().unwrap_or_default()))
        };
        // A schema without any is left as it is.
        fields.iter().find_map(|field| as_wide_integer(&field))?;
        let fields =
            fields.iter().map(|field| as_wide_integer(&field).unwrap_or_else(|| field.into()));
        Some(encode_arrow_schema(&Schema::new(Vec::from_iter(fields))))
    };
    KeyValue::new(pair.key.clone(), rewrite().or_else(|| pair.value.clone()))
}
