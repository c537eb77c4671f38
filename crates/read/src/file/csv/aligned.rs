//! Columns with spaces between them, as pandas, R and `column -t` print a table.
//!
//! If the columns are lined up, a cell is told by its place in the line, so it may be empty or have
//! spaces in it. Otherwise each word is a cell, and quotes hold together one that has spaces.

use std::ops::Range;

use boskage_runtime::Result;

use super::number::{are_digits, read_number};
use super::records::{Delimited, Record, Records};

/// How many lines of titles may stand above the header.
const MAX_TITLE_LINES: usize = 10;

/// How the lines of one file are cut into cells.
#[derive(Clone, Default)]
pub(super) struct Alignment {
    /// The characters of a line that each column takes up, if they are lined up.
    columns: Option<Vec<Range<usize>>>,
    /// The header, if it has no cell for the row names that start every other line, as in R.
    short_header: Option<u64>,
}

/// A line of the sample that the alignment is judged by.
pub(super) struct Line {
    pub(super) number: u64,
    pub(super) text: String,
}

/// Text between spaces.
struct Word<'w> {
    text: &'w str,
    bytes: Range<usize>,
    /// Counted in characters.
    place: Range<usize>,
}

fn words(line: &str) -> Vec<Word<'_>> {
    let is_space = |c: char| matches!(c, ' ' | '\t');
    let (mut words, mut start, mut place) = (Vec::new(), 0, 0);
    // Once a quote is known to stay open, the rest of the line is not searched again.
    let mut may_close = true;
    while let Some(spaces) = line[start..].find(|c| !is_space(c)) {
        (start, place) = (start + spaces, place + spaces);
        let rest = &line[start..];
        let mut closing = None;
        if may_close && rest.starts_with('"') {
            let mut ends = rest.match_indices('"').skip(1).map(|(at, _)| at + 1);
            closing = ends.find(|&end| {
                rest[end..].chars().next().is_none_or(is_space) && !rest[..end - 1].ends_with('\\')
            });
            may_close = closing.is_some();
        }
        let text = &rest[..closing.or_else(|| rest.find(is_space)).unwrap_or(rest.len())];
        let (end, end_place) = (start + text.len(), place + text.chars().count());
        words.push(Word { text, bytes: start..end, place: place..end_place });
        (start, place) = (end, end_place);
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
        // If most lines agree with the first, the others are faults that reading will name.
        exact.or_else(|| {
            let width = words.first()?.len();
            let agreeing = words.iter().filter(|line| line.len() == width).count();
            (width > 1 && 2 * agreeing > words.len()).then(|| (Self::default(), lines[0].number))
        })
    }

    fn fit(lines: &[Vec<Word<'_>>], header_line: u64) -> Option<Self> {
        let (header, rows) = lines.split_first()?;
        let rows_have = |count| rows.iter().all(|row| row.len() == count);
        let columns = lined_up(header, rows);
        if header.len() > 1 && rows_have(header.len()) {
            // A name of two words and a time after its date make as many words by chance.
            let columns = columns.filter(|it| it.len() == header.len() || are_flush(it, lines));
            return Some(Self { columns, short_header: None });
        }
        if header.iter().all(|word| word.text.starts_with('"')) && rows_have(header.len() + 1) {
            return Some(Self { columns: None, short_header: Some(header_line) });
        }
        columns.map(|columns| Self { columns: Some(columns), short_header: None })
    }
}

/// The places of the columns, if the lines are padded to make two or more.
fn lined_up(header: &[Word<'_>], rows: &[Vec<Word<'_>>]) -> Option<Vec<Range<usize>>> {
    let lines = || rows.iter().map(Vec::as_slice).chain([header]);
    let is_padded = |line: &[Word<'_>]| {
        line.first().is_some_and(|word| word.place.start > 0)
            || line.windows(2).any(|pair| pair[1].place.start > pair[0].place.end + 1)
    };
    if rows.is_empty() || !lines().any(is_padded) {
        return None;
    }
    let strips = Strip::all(header, rows);
    let is_left_aligned = strips.iter().map(Strip::leaning).sum::<i32>() < 0;
    // A strip that lacks a name or values is part of a neighbour that is one space away: the date
    // before a time, or the first word of a name.
    let mut joins_next = vec![false; strips.len()];
    for (at, strip) in strips.iter().enumerate() {
        let is_row_number = at == 0 && strip.name.is_none() && strip.has_only_digits;
        if (strip.name.is_some() && strip.has_values) || is_row_number {
            continue;
        }
        let is_near = |left: usize| {
            strips
                .get(left + 1)
                .is_some_and(|right| right.place.start == strips[left].place.end + 1)
        };
        match (at > 0 && is_near(at - 1), is_near(at)) {
            (true, is_near_next) if is_left_aligned || !is_near_next => joins_next[at - 1] = true,
            (_, true) => joins_next[at] = true,
            _ => {}
        }
    }
    let (mut columns, mut start, mut is_named) = (Vec::new(), None, false);
    for (strip, joins_next) in strips.iter().zip(joins_next) {
        let first = *start.get_or_insert(strip.place.start);
        is_named |= strip.name.is_some();
        if !joins_next {
            // Only row labels go without a name.
            (is_named || columns.is_empty()).then_some(())?;
            columns.push(first..strip.place.end);
            (start, is_named) = (None, false);
        }
    }
    // Two numbers in one cell show that the lines are not lined up after all.
    let is_sound = |row: &Vec<Word<'_>>| {
        let is_number = |word: &Word<'_>| read_number(word.text).exist();
        cut(row, &columns).is_some_and(|cells| {
            cells.iter().all(|cell| cell.len() < 2 || !cell.iter().all(is_number))
        })
    };
    (columns.len() > 1 && rows.iter().all(is_sound)).then_some(columns)
}

/// Whether each column's cells, its name among them, all start or all end at the same place.
fn are_flush(columns: &[Range<usize>], lines: &[Vec<Word<'_>>]) -> bool {
    let lines: Option<Vec<_>> = lines.iter().map(|line| cut(line, columns)).collect();
    lines.is_some_and(|lines| {
        columns.iter().enumerate().all(|(at, column)| {
            let cells = || lines.iter().map(|cells| cells[at]);
            cells().filter_map(<[_]>::first).all(|word| word.place.start == column.start)
                || cells().filter_map(<[_]>::last).all(|word| word.place.end == column.end)
        })
    })
}

/// A stretch of places that is taken in some line, between places that are blank in all.
struct Strip {
    place: Range<usize>,
    /// The places that the header takes in it.
    name: Option<Range<usize>>,
    has_values: bool,
    has_only_digits: bool,
}

impl Strip {
    fn all(header: &[Word<'_>], rows: &[Vec<Word<'_>>]) -> Vec<Self> {
        let names = header.iter().map(|word| (word, true));
        let mut words =
            Vec::from_iter(names.chain(rows.iter().flatten().map(|word| (word, false))));
        words.sort_by_key(|(word, _)| word.place.start);
        let mut strips: Vec<Self> = Vec::new();
        for (word, is_name) in words {
            if strips.last().is_none_or(|strip| word.place.start > strip.place.end) {
                let place = word.place.clone();
                strips.push(Self { place, name: None, has_values: false, has_only_digits: true });
            }
            let strip = strips.last_mut().expect("one has just been added if there was none");
            strip.place.end = strip.place.end.max(word.place.end);
            if is_name {
                strip.name.get_or_insert(word.place.clone()).end = word.place.end;
            } else {
                strip.has_values = true;
                strip.has_only_digits &= are_digits(word.text);
            }
        }
        strips
    }

    /// -1 if its name is flush with its left edge alone, 1 if with its right edge alone, else 0.
    fn leaning(&self) -> i32 {
        self.name.as_ref().map_or(0, |name| {
            i32::from(name.end == self.place.end) - i32::from(name.start == self.place.start)
        })
    }
}

/// The words in each of the `columns`, if every word lies in exactly one.
fn cut<'c, 'w>(mut words: &'c [Word<'w>], columns: &[Range<usize>]) -> Option<Vec<&'c [Word<'w>]>> {
    let mut cells = Vec::with_capacity(columns.len());
    for (at, column) in columns.iter().enumerate() {
        let next_start = columns.get(at + 1).map_or(usize::MAX, |next| next.start);
        let cell;
        (cell, words) = words.split_at(words.partition_point(|word| word.place.start < column.end));
        let fits = |word: &Word<'_>| word.place.end > column.start && word.place.end < next_start;
        cell.iter().all(fits).then(|| cells.push(cell))?;
    }
    words.is_empty().then_some(cells)
}

pub(super) struct AlignedRecords<'r> {
    lines: Delimited<'r>,
    alignment: Alignment,
    text: String,
    ends: Vec<usize>,
}

impl<'r> AlignedRecords<'r> {
    /// Each record of `lines` is a whole line.
    pub(super) fn new(lines: Delimited<'r>, alignment: Alignment) -> Self {
        Self { lines, alignment, text: String::new(), ends: Vec::new() }
    }
}

impl Records for AlignedRecords<'_> {
    fn skip_to(&mut self, line: u64) -> Result<()> {
        self.lines.skip_to(line)
    }

    fn next(&mut self) -> Result<Option<Record<'_>>> {
        let Some(record) = self.lines.next()? else { return Ok(None) };
        let line = record.raw(0);
        let words = if is_rule(line) { Vec::new() } else { words(line) };
        // A line that is wider than those of the sample may still have one word for each column.
        let columns = self.alignment.columns.as_ref().filter(|_| !words.is_empty());
        let cells = columns.and_then(|columns| cut(&words, columns));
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
