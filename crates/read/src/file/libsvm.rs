//! LibSVM files. Each line has a label or `label:weight`, optionally `qid:` and a query id, and
//! then `index:value` pairs. The table stays sparse.
//!
//! Index `i` is always column `i`. A file that counts from 1 has an empty column 0, which costs
//! nothing, whereas guessing the base could shift one file's columns against another's.

use std::io::{BufRead, Read};

use boskage_data::{Column, Table};
use boskage_runtime::{Result, bail, ensure, error};

use super::csv::{MAX_LINE_BYTES, Utf8Reader, decoding_error};
use super::missing::MissingValues;
use super::{BatchReader, BatchSize, FileBatch, Input, ReaderSetup, RowLocations, Warnings};

const MAX_INDEX: u32 = (1 << 24) - 1;

/// Whether the first line with more than a label on it looks like LibSVM.
pub(super) fn recognises(start: &str) -> bool {
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    let is_label = |word: &str| word.splitn(2, ':').all(is_number);
    let mut lines = start.trim_start_matches('\u{feff}').lines().map(words);
    let is_libsvm = lines.find_map(|mut words| match (words.next()?, words.next()) {
        (label, None) => (!is_label(label)).then_some(false),
        (label, Some(pair)) => {
            let has_value = pair.split_once(':').is_some_and(|(_, value)| is_number(value));
            Some(is_label(label) && has_value)
        }
    });
    is_libsvm.unwrap_or(false)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_once('#').map_or(line, |(before, _)| before).split_ascii_whitespace()
}

pub(super) struct Reader {
    text: Utf8Reader<'static>,
    line: u64,
    /// How many columns the model has, if there is one.
    width: Option<usize>,
    categorical: Vec<usize>,
    missing: MissingValues,
    /// Whether the first line has a query id.
    has_queries: Option<bool>,
    /// Whether the lines are known to start with labels, and not with their first `index:value`.
    has_labels: bool,
    batch_size: BatchSize,
    /// `None` once the only possible warning has been given.
    warnings: Option<Warnings>,
}

impl Reader {
    pub(super) fn new(input: Input, setup: ReaderSetup<'_, '_>) -> Result<Self> {
        let ReaderSetup { dialect, selection, batch_size, warnings } = setup;
        let flags = [
            ("--target or --bounds", !selection.targets.is_empty()),
            ("--group", selection.group.is_some()),
            ("--weight", selection.weight.is_some()),
            ("--offset", !selection.offsets.is_empty()),
            ("--ignore", !selection.ignored.is_empty()),
            ("--copy", !selection.copied.is_empty()),
        ];
        if let Some((flag, _)) = flags.iter().find(|(_, is_given)| *is_given) {
            bail!(Parameter, "a LibSVM file has a label and no named columns; leave out {flag}");
        }
        ensure!(
            selection.schema.is_none_or(|schema| schema.names().is_none()),
            Data,
            "the model finds its columns by name, but a LibSVM file has none; use CSV or Parquet"
        );
        let missing = MissingValues::of(dialect);
        let zero_is_missing_in_model = !selection.extends_schema
            && selection.schema.is_some_and(|schema| {
                schema.conventions().missing_values().any(|value| value == 0.0)
            });
        ensure!(
            !missing.has(0.0) || zero_is_missing_in_model,
            Parameter,
            "the absent entries of a LibSVM file are zeros, and cannot be made missing; write nan \
             for a missing value, or use CSV or Parquet"
        );
        let categorical = selection.categorical.iter().map(|index| {
            index.parse().map_err(|_| {
                error!(Parameter, "--categorical takes indices for a LibSVM file, not {index:?}")
            })
        });
        Ok(Self {
            text: Utf8Reader::new(input.into_reader()?, dialect.encoding),
            line: 0,
            width: selection.schema.map(|schema| schema.kinds().len()),
            categorical: categorical.collect::<Result<_>>()?,
            missing,
            has_queries: None,
            has_labels: selection.needs_labels,
            batch_size,
            warnings: Some(warnings),
        })
    }

    /// Replaces `line` with the next one, which is empty at the end of the file.
    fn read_line(&mut self, line: &mut String) -> Result<()> {
        line.clear();
        self.line += 1;
        let mut limited = self.text.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        let length = limited.read_line(line).map_err(|cause| decoding_error(cause, self.line))?;
        ensure!(
            length <= MAX_LINE_BYTES,
            Data,
            "line {} is longer than the limit of {} MiB",
            self.line,
            MAX_LINE_BYTES >> 20
        );
        Ok(())
    }

    /// A column that training never saw was all zeros there, so no tree could have used it.
    fn drop_unknown_columns(&mut self, entries: &mut Vec<(u32, f64)>) {
        let Some(width) = self.width else { return };
        let known = entries.partition_point(|&(index, _)| (index as usize) < width);
        if let Some((index, _)) = entries.get(known)
            && let Some(warnings) = self.warnings.take()
        {
            warnings.warn(format_args!(
                "line {}: index {index} is ignored, like any other past the model's last, {}",
                self.line,
                width - 1
            ));
        }
        entries.truncate(known);
    }
}

impl BatchReader for Reader {
    fn next_batch(&mut self) -> Result<Option<FileBatch>> {
        let (mut labels, mut queries, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        let mut weights = Vec::new();
        let (mut offsets, mut indices, mut values) = (vec![0u64], Vec::new(), Vec::new());
        let (mut line, mut entries, mut bytes) = (String::new(), Vec::new(), 0);
        while labels.len() < self.batch_size.rows(1) && bytes < self.batch_size.bytes() {
            self.read_line(&mut line)?;
            if line.is_empty() {
                break;
            }
            let prefix = parse_line(&line, &mut entries);
            let prefix =
                prefix.map_err(|error| error.within(format_args!("line {}", self.line)))?;
            let Some(LinePrefix { label, weight, query, may_be_entry }) = prefix else { continue };
            self.has_labels |= !may_be_entry;
            ensure!(
                *self.has_queries.get_or_insert(query.is_some()) == query.is_some(),
                Data,
                "line {}: every line must have a qid, or none",
                self.line
            );
            queries.extend(query);
            self.drop_unknown_columns(&mut entries);
            indices.extend(entries.iter().map(|&(index, _)| index));
            let mask = |value| if self.missing.has(value) { f64::NAN } else { value };
            values.extend(entries.iter().map(|&(_, value)| mask(value)));
            offsets.push(indices.len() as u64);
            labels.push(label);
            weights.push(weight);
            lines.push(self.line);
            bytes += line.len();
        }
        let Some(first) = lines.first() else { return Ok(None) };
        ensure!(
            self.has_labels,
            Data,
            "line {first} may start with label:weight, or may have no label; start every line with \
             a plain label, such as 0"
        );
        let has_weights = weights.iter().any(Option::is_some);
        let weights = weights.into_iter().map(|weight| weight.unwrap_or(1.0));
        let widest = || indices.iter().max().map_or(1, |&last| last as usize + 1);
        let width = self.width.unwrap_or_else(widest);
        let table = Table::from_csr(offsets, indices, values, width)?;
        Ok(Some(FileBatch {
            table: table.with_categorical(self.categorical.iter().copied())?,
            labels: vec![Column::numbers(labels)],
            groups: (!queries.is_empty()).then(|| Column::numbers(queries)),
            label_names: Vec::new(),
            weights: has_weights.then(|| Column::numbers(Vec::from_iter(weights))),
            offsets: None,
            copies: Vec::new(),
            locations: RowLocations::Lines(lines),
            notation: None,
        }))
    }
}

/// What a line has before its `index:value` pairs.
struct LinePrefix {
    label: f64,
    weight: Option<f64>,
    query: Option<u64>,
    /// Whether its `label:weight` could as well be the first pair of a line that has no label.
    may_be_entry: bool,
}

/// Parses a line, and puts its pairs in `entries` by increasing index. `None` for a blank line.
fn parse_line(line: &str, entries: &mut Vec<(u32, f64)>) -> Result<Option<LinePrefix>> {
    let mut words = words(line).peekable();
    let Some(first) = words.next() else { return Ok(None) };
    let (label, weight) = match first.split_once(':') {
        Some((label, weight)) => (label, Some(weight)),
        None => (first, None),
    };
    let as_index =
        label.parse::<u32>().ok().filter(|_| weight.is_some() && !label.starts_with('+'));
    let weight = weight.map(|weight| {
        weight.parse().map_err(|_| error!(Data, "the weight {weight:?} is not a number"))
    });
    let label = label.parse().map_err(|_| error!(Data, "the label {label:?} is not a number"))?;
    let query = words.next_if(|word| word.starts_with("qid:")).map(|word| {
        word["qid:".len()..]
            .parse()
            .map_err(|_| error!(Data, "{word:?} needs a whole number, 0 or more"))
    });
    entries.clear();
    for word in words {
        let pair = word
            .split_once(':')
            .and_then(|(index, value)| index.parse::<u64>().ok().zip(value.parse().ok()));
        let Some((index, value)) = pair else { bail!(Data, "{word:?} is not index:value") };
        ensure!(index <= MAX_INDEX.into(), Data, "index {index} is past the limit of {MAX_INDEX}");
        entries.push((index as u32, value));
    }
    entries.sort_unstable_by_key(|&(index, _)| index);
    if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        bail!(Data, "index {} is given twice", pair[0].0);
    }
    let comes_first = |index| entries.first().is_none_or(|&(next, _)| index < next);
    let may_be_entry = query.is_none() && as_index.is_some_and(comes_first);
    Ok(Some(LinePrefix {
        label,
        weight: weight.transpose()?,
        query: query.transpose()?,
        may_be_entry,
    }))
}
