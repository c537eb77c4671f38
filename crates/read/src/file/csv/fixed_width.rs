//! Fixed-width tables: columns with spaces between them, as pandas, R and `column -t` print them.
//!
//! If the columns are lined up, a cell is identified by its position in the line, so it may be
//! empty or contain spaces. Otherwise each word is a cell, and quotes hold together one that has
//! spaces.

use std::ops::Range;

use boskage_runtime::Result;

use super::records::{Delimited, Record, Records};
use boskage_data::spelling::number::{is_all_digits, read_number};

/// How many lines of titles may stand above the header.
const MAX_TITLE_LINES: usize = 10;

/// How the lines of one file are split into cells.
#[derive(Clone, Default)]
pub(super) struct Alignment {
    /// The characters of a line that each column takes up, if they are lined up.
    columns: Option<Vec<Range<usize>>>,
    /// The header's line number, if it has no cell above the row names that start all other lines,
    /// as in R.
    short_header: Option<u64>,
}

/// A line of the sample from which the alignment is inferred.
pub(super) struct Line {
    pub(super) number: u64,
    pub(super) text: String,
}

/// Text between spaces.
struct Word<'w> {
    text: &'w str,
    bytes: Range<usize>,
    /// Its range in characters, which is what lines up.
    chars: Range<usize>,
}

fn words(line: &str) -> Vec<Word<'_>> {
    let is_space = |c: char| matches!(c, ' ' | '\t');
    let (mut words, mut start, mut start_char) = (Vec::new(), 0, 0);
    // Once a quote is known to stay open, the rest of the line is not searched again.
    let mut quote_may_close = true;
    while let Some(spaces) = line[start..].find(|c| !is_space(c)) {
        (start, start_char) = (start + spaces, start_char + spaces);
        let rest = &line[start..];
        let mut closing = None;
        if quote_may_close && rest.starts_with('"') {
            let mut ends = rest.match_indices('"').skip(1).map(|(index, _)| index + 1);
            closing = ends.find(|&end| {
                rest[end..].chars().next().is_none_or(is_space) && !rest[..end - 1].ends_with('\\')
            });
            quote_may_close = closing.is_some();
        }
        let text = &rest[..closing.or_else(|| rest.find(is_space)).unwrap_or(rest.len())];
        let (end, end_char) = (start + text.len(), start_char + text.chars().count());
        words.push(Word { text, bytes: start..end, chars: start_char..end_char });
        (start, start_char) = (end, end_char);
    }
    words
}

/// Whether a line only underlines the header, or frames the table.
pub(super) fn is_rule(line: &str) -> bool {
    let has_stroke = ["--", "=="].iter().any(|stroke| line.contains(stroke));
    has_stroke && line.chars().all(|c| matches!(c, '-' | '=' | ' '))
}

impl Alignment {
    /// The alignment of a table with two or more columns, and the line on which it starts. With
    /// `may_have_title`, that need not be the first.
    pub(super) fn find(lines: &[Line], may_have_title: bool) -> Option<(Self, u64)> {
        let words = Vec::from_iter(lines.iter().map(|line| words(&line.text)));
        // A last line alone would always pass for a table.
        let titles = if may_have_title { MAX_TITLE_LINES } else { 0 };
        let starts = 0..=titles.min(lines.len().saturating_sub(2));
        let exact = starts.into_iter().find_map(|start| {
            let number = lines.get(start)?.number;
            Some((Self::fit(&words[start..], number)?, number))
        });
        // If most lines have as many words as the first, the others are errors, which the final
        // read will report.
        exact.or_else(|| {
            let width = words.first()?.len();
            let agreeing = words.iter().filter(|line| line.len() == width).count();
            (width > 1 && 2 * agreeing > words.len()).then(|| (Self::default(), lines[0].number))
        })
    }

    /// The alignment under which every line fits the first, if there is one.
    fn fit(lines: &[Vec<Word<'_>>], header_line: u64) -> Option<Self> {
        let (header, rows) = lines.split_first()?;
        let rows_have = |count| rows.iter().all(|row| row.len() == count);
        let columns = find_column_ranges(header, rows);
        if header.len() > 1 && rows_have(header.len()) {
            // The counts may match by chance, if a name has two words and a date is followed by a
            // time.
            let columns = columns
                .filter(|columns| columns.len() == header.len() || are_flush(columns, lines));
            return Some(Self { columns, short_header: None });
        }
        if header.iter().all(|word| word.text.starts_with('"')) && rows_have(header.len() + 1) {
            return Some(Self { columns: None, short_header: Some(header_line) });
        }
        columns.map(|columns| Self { columns: Some(columns), short_header: None })
    }
}

/// The character range of each column, if the lines are padded to make two or more.
fn find_column_ranges(header: &[Word<'_>], rows: &[Vec<Word<'_>>]) -> Option<Vec<Range<usize>>> {
    let is_padded = |line: &[Word<'_>]| {
        line.first().is_some_and(|word| word.chars.start > 0)
            || line.windows(2).any(|pair| pair[1].chars.start > pair[0].chars.end + 1)
    };
    if rows.is_empty() || !rows.iter().map(Vec::as_slice).chain([header]).any(is_padded) {
        return None;
    }
    let strips = Strip::all(header, rows);
    let (mut columns, mut start, mut is_named) = (Vec::new(), None, false);
    for (strip, joins_next) in strips.iter().zip(joins_next(&strips)) {
        let first = *start.get_or_insert(strip.chars.start);
        is_named |= strip.name.is_some();
        if !joins_next {
            // Only the first column, of row labels, may lack a name.
            if !is_named && !columns.is_empty() {
                return None;
            }
            columns.push(first..strip.chars.end);
            (start, is_named) = (None, false);
        }
    }
    // Two numbers in one cell show that the lines are not lined up after all.
    let fits_columns = |row: &Vec<Word<'_>>| {
        let is_number = |word: &Word<'_>| read_number(word.text).exist();
        words_by_column(row, &columns).is_some_and(|cells| {
            cells.iter().all(|cell| cell.len() < 2 || !cell.iter().all(is_number))
        })
    };
    (columns.len() > 1 && rows.iter().all(fits_columns)).then_some(columns)
}

/// For each strip, whether it is in the same column as the next. A strip that lacks a name or values
/// belongs to a neighbour one space away: it is the date before a time, or the first word of a name.
fn joins_next(strips: &[Strip]) -> Vec<bool> {
    let is_left_aligned = strips.iter().map(Strip::alignment_vote).sum::<i32>() < 0;
    let touches_next = |index: usize| {
        strips.get(index + 1).is_some_and(|next| next.chars.start == strips[index].chars.end + 1)
    };
    let mut joins_next = vec![false; strips.len()];
    for (index, strip) in strips.iter().enumerate() {
        let is_row_number = index == 0 && strip.name.is_none() && strip.has_only_digits;
        if (strip.name.is_some() && strip.has_values) || is_row_number {
            continue;
        }
        let touches_previous = index > 0 && touches_next(index - 1);
        if touches_previous && (is_left_aligned || !touches_next(index)) {
            joins_next[index - 1] = true;
        } else if touches_next(index) {
            joins_next[index] = true;
        }
    }
    joins_next
}

/// Whether each column's cells, including its name, all start or all end at the same position.
fn are_flush(columns: &[Range<usize>], lines: &[Vec<Word<'_>>]) -> bool {
    let lines: Option<Vec<_>> = lines.iter().map(|line| words_by_column(line, columns)).collect();
    lines.is_some_and(|lines| {
        columns.iter().enumerate().all(|(index, column)| {
            let cells = || lines.iter().map(|cells| cells[index]);
            cells().filter_map(<[_]>::first).all(|word| word.chars.start == column.start)
                || cells().filter_map(<[_]>::last).all(|word| word.chars.end == column.end)
        })
    })
}

/// A range of character positions that some line uses, between positions that are blank in every
/// line.
struct Strip {
    chars: Range<usize>,
    /// The part of it that the header uses.
    name: Option<Range<usize>>,
    has_values: bool,
    has_only_digits: bool,
}

impl Strip {
    fn all(header: &[Word<'_>], rows: &[Vec<Word<'_>>]) -> Vec<Self> {
        let names = header.iter().map(|word| (word, true));
        let mut words =
            Vec::from_iter(names.chain(rows.iter().flatten().map(|word| (word, false))));
        words.sort_by_key(|(word, _)| word.chars.start);
        let mut strips: Vec<Self> = Vec::new();
        for (word, is_name) in words {
            if strips.last().is_none_or(|strip| word.chars.start > strip.chars.end) {
                let chars = word.chars.clone();
                strips.push(Self { chars, name: None, has_values: false, has_only_digits: true });
            }
            let strip = strips.last_mut().expect("one has just been added if there was none");
            strip.chars.end = strip.chars.end.max(word.chars.end);
            if is_name {
                strip.name.get_or_insert(word.chars.clone()).end = word.chars.end;
            } else {
                strip.has_values = true;
                strip.has_only_digits &= is_all_digits(word.text);
            }
        }
        strips
    }

    /// -1 if its name is left-aligned, 1 if it is right-aligned, and 0 if it is both or neither.
    fn alignment_vote(&self) -> i32 {
        self.name.as_ref().map_or(0, |name| {
            i32::from(name.end == self.chars.end) - i32::from(name.start == self.chars.start)
        })
    }
}

/// The words in each of the `columns`, if every word lies in exactly one.
fn words_by_column<'c, 'w>(
    mut words: &'c [Word<'w>],
    columns: &[Range<usize>],
) -> Option<Vec<&'c [Word<'w>]>> {
    let mut cells = Vec::with_capacity(columns.len());
    for (index, column) in columns.iter().enumerate() {
        let next_start = columns.get(index + 1).map_or(usize::MAX, |next| next.start);
        let cell;
        (cell, words) = words.split_at(words.partition_point(|word| word.chars.start < column.end));
        let fits = |word: &Word<'_>| word.chars.end > column.start && word.chars.end < next_start;
        if !cell.iter().all(fits) {
            return None;
        }
        cells.push(cell);
    }
    words.is_empty().then_some(cells)
}

pub(super) struct FixedWidthRecords<'r> {
    lines: Delimited<'r>,
    alignment: Alignment,
    text: String,
    ends: Vec<usize>,
}

impl<'r> FixedWidthRecords<'r> {
    /// Each record of `lines` is a whole line.
    pub(super) fn new(lines: Delimited<'r>, alignment: Alignment) -> Self {
        Self { lines, alignment, text: String::new(), ends: Vec::new() }
    }
}

impl Records for FixedWidthRecords<'_> {
    fn skip_to(&mut self, line: u64) -> Result<()> {
        self.lines.skip_to(line)
    }

    fn next(&mut self) -> Result<Option<Record<'_>>> {
        let Some(record) = self.lines.next()? else { return Ok(None) };
        let line = record.raw(0);
        let words = if is_rule(line) { Vec::new() } else { words(line) };
        // A line that is wider than those of the sample may still have one word for each column.
        let columns = self.alignment.columns.as_ref().filter(|_| !words.is_empty());
        let cells = columns.and_then(|columns| words_by_column(&words, columns));
        let cells = cells.unwrap_or_else(|| words.chunks(1).collect());
        self.text.clear();
        self.ends.clear();
        if self.alignment.short_header == Some(record.line) {
            self.ends.push(0);
        }
        for cell in cells {
            if let (Some(first), Some(last)) = (cell.first(), cell.last()) {
                let text = &line[first.bytes.start..last.bytes.end];
                match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                    Some(inner) if cell.len() == 1 => {
                        self.text += &inner.replace("\\\"", "\"").replace("\"\"", "\"");
                    }
                    _ => self.text += text,
                }
            }
            self.ends.push(self.text.len());
        }
        Ok(Some(Record::new(record.line, &self.text, &self.ends)))
    }
}
