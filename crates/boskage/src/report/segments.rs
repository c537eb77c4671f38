//! Groups rows by their values in one column, and names each group without revealing a rare value.

use std::cmp::Reverse;

use boskage_data::spelling::time::format_time;
use boskage_data::{ColumnKind, Levels};

use super::{MIN_ROWS, numbers};

pub(super) struct Segment {
    pub label: String,
    /// For a range, a rounded value from its middle.
    pub tick: Option<String>,
    /// A range's are sorted by their values, so the one in the middle is typical.
    pub rows: Vec<usize>,
}

/// About so `many` segments of the `rows`, by the `values` of a column of this `kind`.
pub(super) fn of_column(
    values: &[f64],
    kind: &ColumnKind,
    rows: &[usize],
    many: usize,
) -> Vec<Segment> {
    let (missing, present): (Vec<usize>, Vec<usize>) =
        rows.iter().partition(|&&row| values[row].is_nan());
    let (mut segments, label) = match kind {
        ColumnKind::Text | ColumnKind::Empty => return Vec::new(),
        ColumnKind::Category(levels) => {
            (of_categories(values, levels, &present, many), "(missing or rare)")
        }
        _ => (of_ranges(values, kind, present, many), "(missing)"),
    };
    segments.push(Segment { label: label.into(), tick: None, rows: missing });
    segments.retain(|segment| segment.rows.len() >= MIN_ROWS);
    segments
}

fn of_categories(codes: &[f64], levels: &Levels, rows: &[usize], many: usize) -> Vec<Segment> {
    let mut by_code = Vec::from_iter(levels.iter().map(|level| (level, Vec::new())));
    rows.iter().for_each(|&row| by_code[codes[row] as usize].1.push(row));
    by_code.sort_by_key(|(_, rows)| Reverse(rows.len()));
    let named = by_code.iter().take(many).take_while(|(_, rows)| rows.len() >= MIN_ROWS).count();
    let others = by_code.split_off(named).into_iter().flat_map(|(_, rows)| rows).collect();
    by_code.sort_by_key(|&(level, _)| level);
    let named = by_code.into_iter().map(|(level, rows)| (level.to_text().into_owned(), rows));
    let all = named.chain([("(others)".into(), others)]);
    all.map(|(label, rows)| Segment { label, tick: None, rows }).collect()
}

fn of_ranges(values: &[f64], kind: &ColumnKind, mut rows: Vec<usize>, many: usize) -> Vec<Segment> {
    rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (sorted, mut ends) = (Vec::from_iter(rows.iter().map(|&row| values[row])), Vec::new());
    if sorted.is_empty() {
        return Vec::new();
    }
    let size = (sorted.len() / many).max(MIN_ROWS);
    let mut start = 0;
    while let Some(&last) = sorted.get(start + size - 1) {
        // Equal values stay together. Many of them do not swallow the few before them.
        let (first_tie, end) = (
            sorted.partition_point(|&value| value < last),
            sorted.partition_point(|&value| value <= last),
        );
        start =
            if end - first_tie >= size && first_tie >= start + MIN_ROWS { first_tie } else { end };
        ends.extend((sorted.len() - start >= MIN_ROWS).then_some(start));
    }
    ends.push(sorted.len());

    // Enough digits to tell the ranges apart.
    let quantile = |tenths: usize| sorted[sorted.len() * tenths / 10];
    let (spread, largest) = (quantile(9) - quantile(1), quantile(9).abs().max(quantile(1).abs()));
    let digits = if spread > 0.0 {
        (3 + numbers::magnitude(largest) - numbers::magnitude(spread)).clamp(3, 12)
    } else {
        3
    };
    let text = |value: f64| {
        const DAY: f64 = 86_400.0;
        let step = if spread > 10.0 * DAY { DAY } else { 1.0 };
        let shorter: f64 = format!("{value:.*e}", digits as usize - 1).parse().unwrap_or(value);
        format_time(kind, (value / step).floor() * step)
            .unwrap_or_else(|| numbers::to_digits(shorter, digits as usize))
    };
    let starts = [0].into_iter().chain(ends.iter().copied());
    let segment = |(start, &end): (usize, &usize)| {
        let (lowest, highest) = (sorted[start], sorted[end - 1]);
        let label = match (start == 0, end == sorted.len()) {
            _ if lowest == highest => text(lowest),
            (true, true) => "(any value)".into(),
            (true, false) => format!("up to {}", text(highest)),
            (false, true) => format!("from {}", text(lowest)),
            (false, false) => format!("{} to {}", text(lowest), text(highest)),
        };
        Segment {
            label,
            tick: Some(text(sorted[start.midpoint(end)])),
            rows: rows[start..end].to_vec(),
        }
    };
    starts.zip(&ends).map(segment).collect()
}
