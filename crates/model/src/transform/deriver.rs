//! Computes derived features, for a table or for one row. The two give the same bits.

use std::collections::BTreeSet;
use std::sync::Arc;

use boskage_data::{
    Array, Categories, Cell, Column, CompressedMatrix, Features, Major, Schema, Table,
};
use boskage_runtime::{Result, ThreadPool, ensure_memory};

use super::text_reader::{Scratch, TextReader, TextValues};
use super::{DerivedFeature, InputColumn, KeyReader};

/// Derived features, with the indices of their terms.
pub struct Deriver {
    count: usize,
    /// Those that are computed from numbers or times, each with its position among all.
    numeric: Vec<(usize, DerivedFeature)>,
    readers: Vec<TextReader>,
    lookups: Vec<Lookup>,
}

/// The statistics of one combination of columns, each with its position among all the features.
struct Lookup {
    reader: KeyReader,
    statistics: Vec<(usize, Arc<[f64]>)>,
}

impl Deriver {
    pub fn new(features: &[DerivedFeature], schema: &Schema) -> Self {
        let mut lookups = Vec::<Lookup>::new();
        let (mut numeric, mut text_columns) = (Vec::new(), BTreeSet::new());
        for (position, feature) in features.iter().enumerate() {
            match feature {
                DerivedFeature::Arithmetic(..)
                | DerivedFeature::Calendar(..)
                | DerivedFeature::Rank(..) => {
                    numeric.push((position, feature.clone()));
                }
                DerivedFeature::Statistic(statistic) => {
                    let (combination, entry) =
                        (&statistic.combination, (position, Arc::clone(&statistic.values)));
                    match lookups.last_mut().filter(|last| last.reader.reads(combination)) {
                        Some(last) => last.statistics.push(entry),
                        None => lookups.push(Lookup {
                            reader: KeyReader::new(combination, schema),
                            statistics: vec![entry],
                        }),
                    }
                }
                _ => _ = text_columns.insert(feature.sources()[0].0),
            }
        }
        let reader = |column| TextReader::new(InputColumn(column), features);
        Self {
            count: features.len(),
            numeric,
            lookups,
            readers: text_columns.into_iter().map(reader).collect(),
        }
    }

    pub(crate) fn reads_text(&self) -> bool {
        !self.readers.is_empty()
    }

    /// Fills the end of a `row` of features from the input columns at its start. If it
    /// [reads text](Self::reads_text), it also needs the row's `cells`.
    #[inline]
    pub(crate) fn apply_to_row(&self, row: &mut [f64], cells: &[Cell<'_>]) {
        let (inputs, derived) = row.split_at_mut(row.len() - self.count);
        if self.reads_text() {
            self.read_cells(cells, derived);
        }
        for (position, feature) in &self.numeric {
            derived[*position] = match feature {
                DerivedFeature::Arithmetic(operator, [left, right]) => {
                    operator.apply(inputs[left.0], inputs[right.0])
                }
                DerivedFeature::Calendar(part, column, zone) => {
                    part.at(inputs[column.0], zone.as_ref()).into()
                }
                _ => unreachable!("not a numeric feature"),
            };
        }
        for Lookup { reader, statistics } in &self.lookups {
            let group = reader.find(reader.key_of_row(inputs));
            for (position, values) in statistics {
                derived[*position] = group.map_or(0.0, |group| values[group]);
            }
        }
    }

    fn read_cells(&self, cells: &[Cell<'_>], derived: &mut [f64]) {
        derived.fill(0.0);
        let scratch = &mut Scratch::default();
        for reader in &self.readers {
            let values = match cells[reader.column.0] {
                Cell::Text(text) => reader.read(text, scratch),
                other => match other.to_level() {
                    Some(number) => reader.read(&number.to_text(), scratch),
                    None => continue,
                },
            };
            values.flags.iter().for_each(|&position| derived[position as usize] = 1.0);
            for ((position, _), value) in reader.measures.iter().zip(values.measures) {
                derived[*position] = value;
            }
        }
    }

    /// Appends the derived features to a table's `inputs`.
    pub fn apply<'a>(
        &self,
        mut inputs: Features<'a>,
        thread_pool: &ThreadPool,
    ) -> Result<Features<'a>> {
        for column in self.columns(&inputs, thread_pool)? {
            inputs.push(column);
        }
        Ok(inputs)
    }

    /// The values of each derived feature. All the terms are columns of one sparse matrix.
    pub fn columns(
        &self,
        inputs: &Features<'_>,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<Column<'static>>> {
        if self.count == 0 {
            return Ok(Vec::new());
        }
        let (rows, measures) =
            (inputs.rows(), self.readers.iter().flat_map(|reader| &reader.measures));
        let statistics = self.lookups.iter().flat_map(|lookup| &lookup.statistics);
        let dense = self.numeric.len() + measures.count() + statistics.count();
        let bytes = rows.saturating_mul(dense * size_of::<f64>());
        ensure_memory(bytes, format_args!("{dense} derived features of {rows} rows"))?;

        let mut columns = self.text_columns(inputs, thread_pool)?;
        let numeric =
            thread_pool.try_map(&self.numeric, |(_, feature)| numeric_column(feature, inputs))?;
        for ((position, _), column) in self.numeric.iter().zip(numeric) {
            columns[*position] = column;
        }
        let looked_up = thread_pool.try_map(&self.lookups, |lookup| lookup.columns(inputs))?;
        for (position, column) in looked_up.into_iter().flatten() {
            columns[position] = column;
        }
        Ok(columns)
    }

    /// A column for each feature, of which those that are not of text are placeholders.
    fn text_columns(
        &self,
        inputs: &Features<'_>,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<Column<'static>>> {
        if !self.reads_text() {
            return Ok(vec![Column::numbers([0_u8; 0]); self.count]);
        }
        let mut read = Vec::new();
        for reader in &self.readers {
            let texts = inputs.text(reader.column.0).map(|texts| &**texts);
            let values = texts.map(|texts| reader.read_all(texts, thread_pool)).transpose()?;
            read.push(ReadColumn { texts, values: values.unwrap_or_default() });
        }
        let rows = 0..inputs.rows();
        let flags = self.flag_matrix(&read, rows.len())?;
        let mut columns = Vec::from_iter((0..self.count).map(|position| flags.column(position)));
        for (reader, read) in self.readers.iter().zip(&read) {
            for (index, (position, _)) in reader.measures.iter().enumerate() {
                let measure = |row| read.of_row(row).map_or(0.0, |values| values.measures[index]);
                columns[*position] = Vec::from_iter(rows.clone().map(measure)).into();
            }
        }
        Ok(columns)
    }

    fn flag_matrix(&self, read: &[ReadColumn<'_>], rows: usize) -> Result<Table<'static>> {
        let flags_of = |row| read.iter().filter_map(move |column| Some(&column.of_row(row)?.flags));
        let entries: usize = (0..rows).flat_map(flags_of).map(Vec::len).sum();
        ensure_memory(entries * size_of::<u32>(), format_args!("the terms of {rows} rows"))?;
        let (mut offsets, mut indices) = (vec![0], Vec::<u32>::with_capacity(entries));
        for row in 0..rows {
            let start = indices.len();
            indices.extend(flags_of(row).flatten());
            indices[start..].sort_unstable();
            offsets.push(indices.len() as u64);
        }
        Table::from_compressed(CompressedMatrix {
            major: Major::Rows,
            line_length: self.count,
            offsets: Array::new(offsets),
            indices: Array::new(indices),
            values: Array::new([1.0_f32]).strided(0, 0, entries),
        })
    }
}

impl Lookup {
    fn columns(&self, inputs: &Features<'_>) -> Result<Vec<(usize, Column<'static>)>> {
        let keys = self.reader.keys(inputs)?.into_iter();
        let groups = Vec::from_iter(keys.map(|key| self.reader.find(key)));
        let column = |(position, values): &(usize, Arc<[f64]>)| {
            let value = |group: &Option<usize>| group.map_or(0.0, |group| values[group]);
            (*position, Vec::from_iter(groups.iter().map(value)).into())
        };
        Ok(self.statistics.iter().map(column).collect())
    }
}

/// A column of text, and the features of each distinct text in it.
struct ReadColumn<'t> {
    /// `None` if every row's is missing.
    texts: Option<&'t Categories>,
    values: Vec<TextValues>,
}

impl ReadColumn<'_> {
    fn of_row(&self, row: usize) -> Option<&TextValues> {
        Some(&self.values[self.texts?.position(row)?])
    }
}

fn numeric_column(feature: &DerivedFeature, inputs: &Features<'_>) -> Result<Column<'static>> {
    let first = inputs.column(feature.sources()[0].0)?.into_iter();
    Ok(match feature {
        DerivedFeature::Arithmetic(operator, [_, right]) => {
            let operands = first.zip(inputs.column(right.0)?);
            Vec::from_iter(operands.map(|(left, right)| operator.apply(left, right))).into()
        }
        DerivedFeature::Calendar(part, _, zone) => {
            Vec::from_iter(first.map(|seconds| part.at(seconds, zone.as_ref()))).into()
        }
        DerivedFeature::Rank(_, ranks) => {
            let rank = |code: f64| ranks.get(code as usize).filter(|_| !code.is_nan());
            Vec::from_iter(first.map(|code| rank(code).map_or(f64::NAN, |&rank| rank.into())))
                .into()
        }
        _ => unreachable!("not a numeric feature"),
    })
}
