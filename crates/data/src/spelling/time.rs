//! Parses and formats dates, times and durations. All are counted in microseconds.
//!
//! `jiff` parses a known format. This module recognises the common ones without being told which.

use jiff::ToSpan;
use jiff::civil::{Date, date};

use super::DateFormat;
use super::ambiguity::Candidates;
use super::number::is_all_digits;
use crate::ColumnKind;

pub const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// What may stand between the fields of a date.
const DATE_SEPARATORS: [char; 5] = ['-', '/', '.', ' ', ','];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date, with or without a time.
#[derive(Clone, Copy, PartialEq)]
pub struct Timestamp {
    /// Since the start of 1970: in UTC if it has a zone, and otherwise on its own clock.
    pub micros: i64,
    /// How many seconds its clock is ahead of UTC, if it has a zone.
    pub utc_offset: Option<i32>,
}

impl Timestamp {
    pub fn has_zone(self) -> bool {
        self.utc_offset.is_some()
    }
}

/// The cell's value with the day first, and with the month first. `None` if the cell is not a date.
/// It has no candidates if its year has two digits.
pub fn read_timestamp(cell: &str) -> Option<Candidates<Timestamp>> {
    let (dates, rest) = read_date(cell)?;
    let (time, utc_offset) = time_after_date(rest)?;
    Some(Candidates(
        dates.0.map(|day| Some(Timestamp { micros: midnight(day?) + time, utc_offset })),
    ))
}

/// `None` unless the cell's date has the user's `format`.
pub fn read_timestamp_as(cell: &str, format: &DateFormat) -> Option<Timestamp> {
    let (day, rest) = format.read(cell)?;
    time_after_date(rest)
        .map(|(time, utc_offset)| Timestamp { micros: midnight(day) + time, utc_offset })
}

/// `None` unless the cell's date starts with its year.
pub fn read_iso_timestamp(cell: &str) -> Option<Timestamp> {
    read_timestamp(cell).filter(|_| cell.get(..4).is_some_and(is_all_digits))?.0[0]
}

/// The patterns that fit a date whose year has two digits, the likeliest first.
pub fn short_year_formats(cell: &str) -> Vec<DateFormat> {
    let patterns = || {
        let (first, after_first) = field(cell)?;
        let (second, after_second) = field(after_first.trim_start_matches(DATE_SEPARATORS))?;
        let [one, other] = [after_first, after_second]
            .map(|rest| &rest[..rest.len() - rest.trim_start_matches(DATE_SEPARATORS).len()]);
        let orders: &[[&str; 3]] = match (is_all_digits(first), is_all_digits(second)) {
            (true, true) => &[["d", "m", "y"], ["m", "d", "y"], ["y", "m", "d"]],
            (true, false) => &[["d", "b", "y"], ["d", "B", "y"], ["y", "b", "d"], ["y", "B", "d"]],
            (false, _) => &[["b", "d", "y"], ["B", "d", "y"]],
        };
        Some(orders.iter().map(move |[a, b, c]| format!("%{a}{one}%{b}{other}%{c}")))
    };
    let formats = patterns().into_iter().flatten().filter_map(|pattern| pattern.parse().ok());
    formats.filter(|format| read_timestamp_as(cell, format).is_some()).collect()
}

/// Whether dates in this `format` would be read correctly without knowing it.
pub fn is_unambiguous(format: &DateFormat) -> bool {
    let day = date(2001, 2, 3);
    let timestamp = Timestamp { micros: midnight(day), utc_offset: None };
    format.write(day).and_then(|text| read_timestamp(&text)) == Some(Candidates::certain(timestamp))
}

fn midnight(day: Date) -> i64 {
    day.duration_since(date(1970, 1, 1)).as_secs() * SECOND
}

/// A time of day such as `9:30 pm`, or a span such as `-26:00:05.5`.
pub fn read_duration(cell: &str) -> Option<i64> {
    let (sign, cell) = cell.strip_prefix('-').map_or((1, cell), |rest| (-1, rest));
    let (time, rest) = read_clock(cell)?;
    rest.is_empty().then_some(sign * time)
}

/// The text for a time or a duration in seconds. `None` for a missing value or another kind.
pub fn format_time(kind: &ColumnKind, seconds: f64) -> Option<String> {
    let is_time =
        matches!(kind, ColumnKind::Instant | ColumnKind::LocalTime | ColumnKind::Duration);
    let micros = (is_time && seconds.is_finite()).then(|| (seconds * SECOND as f64).round() as i64);
    Some(format_nanoseconds(kind, i128::from(micros?) * 1_000))
}

/// The text for a `kind` of time or a duration, with every digit.
pub fn format_nanoseconds(kind: &ColumnKind, nanos: i128) -> String {
    const NANOS_PER_DAY: i128 = DAY as i128 * 1_000;
    /// The calendar repeats every 400 years, which is how dates beyond jiff's year 9999 are found.
    const DAYS_IN_400_YEARS: i128 = 146_097;
    if *kind == ColumnKind::Duration {
        return format!("{}{}", if nanos < 0 { "-" } else { "" }, format_clock(nanos.abs()));
    }
    let (days, time) = (nanos.div_euclid(NANOS_PER_DAY), nanos.rem_euclid(NANOS_PER_DAY));
    let day = date(1970, 1, 1) + (days.rem_euclid(DAYS_IN_400_YEARS) as i64).days();
    let year = i128::from(day.year()) + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    let day = format!("{year:04}-{:02}-{:02}", day.month(), day.day());
    match kind {
        ColumnKind::Instant => format!("{day}T{}Z", format_clock(time)),
        _ if time == 0 => day,
        _ => format!("{day}T{}", format_clock(time)),
    }
}

fn format_clock(nanos: i128) -> String {
    let (seconds, fraction) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    let (hours, minutes, seconds) = (seconds / 3_600, seconds / 60 % 60, seconds % 60);
    let text = format!("{hours:02}:{minutes:02}:{seconds:02}.{fraction:09}");
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// The date at the start of the cell, and the rest.
fn read_date(cell: &str) -> Option<(Candidates<Date>, &str)> {
    let (first, after_first) = field(cell)?;
    let (second, after_second) = field(after_first.trim_start_matches(DATE_SEPARATORS))?;
    let (third, rest) = field(after_second.trim_start_matches(DATE_SEPARATORS))?;
    let mark = after_first.chars().next()?;

    // Each order lists the fields as year, month, day.
    let (day_first, month_first) = ([third, second, first], [third, first, second]);
    let orders = match (is_all_digits(first), is_all_digits(second)) {
        (true, true) if !"-/.".contains(mark) || !after_second.starts_with(mark) => return None,
        (true, _) if first.len() == 4 => [[first, second, third]; 2],
        (true, false) => [day_first; 2],
        (false, _) => [month_first; 2],
        // Only locales that put the day first write dates with points.
        (true, true) if mark == '.' => [day_first; 2],
        (true, true) => [day_first, month_first],
    };
    let dates = Candidates(orders.map(|[year, month, day]| {
        let day = day.parse().ok().filter(|_| day.len() <= 2)?;
        Date::new(year.parse().ok()?, read_month(month)?, day).ok()
    }));
    // Such as 1.2.10.
    let is_version = mark == '.' && is_all_digits(second) && first.len() + second.len() < 4;
    let [year, ..] = orders[0];
    match year.len() {
        4 if dates.exist() => Some((dates, rest)),
        2 if dates.exist() && !is_version => Some((Candidates([None; 2]), rest)),
        _ => None,
    }
}

/// The digits or the letters at the start of the text, and the rest.
fn field(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    (digits + letters > 0).then(|| text.split_at(digits + letters))
}

fn read_month(field: &str) -> Option<i8> {
    if is_all_digits(field) {
        return field.parse().ok().filter(|_| field.len() <= 2);
    }
    let starts = |name: &&str| {
        name.get(..field.len()).is_some_and(|start| start.eq_ignore_ascii_case(field))
    };
    MONTHS.iter().position(starts).filter(|_| field.len() >= 3).map(|index| index as i8 + 1)
}

/// Parses what follows a date. Returns the time to add to its midnight, and any offset from UTC
/// in seconds.
fn time_after_date(text: &str) -> Option<(i64, Option<i32>)> {
    if text.is_empty() {
        return Some((0, None));
    }
    let (time, zone) = read_clock(text.strip_prefix(['T', ' ', ','])?.trim_start())?;
    let utc_offset = match zone {
        "" | "Z" | "z" | "UTC" | "GMT" => 0,
        _ => {
            let digits = zone.strip_prefix(['+', '-'])?.replacen(':', "", 1);
            let (hours, minutes) = digits.split_at_checked(2)?;
            let minutes = if minutes.is_empty() { 0 } else { two_digits_below_60(minutes)? };
            let offset = two_digits_below_60(hours)? * HOUR + minutes * MINUTE;
            if zone.starts_with('-') { -offset } else { offset }
        }
    };
    let offset_seconds = (!zone.is_empty()).then_some((utc_offset / SECOND) as i32);
    (time <= DAY).then_some((time - utc_offset, offset_seconds))
}

/// The time at the start of the text, and the rest without spaces before it.
fn read_clock(text: &str) -> Option<(i64, &str)> {
    let (hours, rest) = text.split_once(':')?;
    let hours: i64 = hours.parse().ok().filter(|_| is_all_digits(hours) && hours.len() <= 6)?;
    let (minutes, mut rest) = field(rest)?;
    let mut time = two_digits_below_60(minutes)? * MINUTE;
    if let Some((seconds, after)) = rest.strip_prefix(':').and_then(field) {
        time += two_digits_below_60(seconds)? * SECOND;
        rest = after;
        if let Some((fraction, after)) = rest.strip_prefix(['.', ',']).and_then(field) {
            // Padded or cut to six digits, the fraction is the microseconds.
            time += format!("{fraction:0<6.6}").parse::<i64>().ok()?;
            rest = after;
        }
    }
    let rest = rest.trim_start();
    let am_or_pm = rest.get(..2).and_then(|word| {
        ["am", "pm"].iter().position(|am_or_pm| am_or_pm.eq_ignore_ascii_case(word))
    });
    match am_or_pm {
        None => Some((time + hours * HOUR, rest)),
        Some(_) if !(1..=12).contains(&hours) => None,
        Some(am_or_pm) => {
            Some((time + (hours % 12 + 12 * am_or_pm as i64) * HOUR, rest[2..].trim_start()))
        }
    }
}

fn two_digits_below_60(digits: &str) -> Option<i64> {
    digits.parse().ok().filter(|&number| digits.len() == 2 && is_all_digits(digits) && number < 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatted(cell: &str) -> Option<[Option<String>; 2]> {
        let format = |Timestamp { micros, utc_offset }| {
            format_time(
                if utc_offset.is_some() { &ColumnKind::Instant } else { &ColumnKind::LocalTime },
                micros as f64 / 1e6,
            )
        };
        read_timestamp(cell).map(|candidates| candidates.0.map(|timestamp| format(timestamp?)))
    }

    #[test]
    fn the_usual_spellings_of_a_date_agree() {
        let certain = |text: &str| Some([Some(text.to_owned()), Some(text.to_owned())]);
        for cell in ["2025-04-03", "2025/4/3", "03.04.2025", "3-Apr-2025", "April 3, 2025"] {
            assert_eq!(formatted(cell), certain("2025-04-03"), "{cell}");
        }
        for cell in
            ["2025-04-03T12:30Z", "2025-04-03 14:00:00.000+01:30", "3 apr 2025 12:30 PM GMT"]
        {
            assert_eq!(formatted(cell), certain("2025-04-03T12:30:00Z"), "{cell}");
        }
        assert_eq!(formatted("1969-12-31 23:59:59.25"), certain("1969-12-31T23:59:59.25"));
    }

    #[test]
    fn a_date_has_a_candidate_for_each_order_that_fits() {
        assert_eq!(
            formatted("03/04/2025"),
            Some(["2025-04-03", "2025-03-04"].map(|d| Some(d.into())))
        );
        assert_eq!(formatted("04/13/2025"), Some([None, Some("2025-04-13".into())]));
        assert_eq!(formatted("03/04/25"), Some([None, None]));
        for word in
            ["2025-02-30", "1.2.10", "1 2 2025", "2025-04-03 noon", "A-1-2025", "Marsh 1 2025"]
        {
            assert_eq!(formatted(word), None, "{word}");
        }
    }

    #[test]
    fn durations_are_read_and_written() {
        for (cell, formatted) in
            [("12:05 am", "00:05:00"), ("9:30PM", "21:30:00"), ("-26:00:05,5", "-26:00:05.5")]
        {
            let seconds = read_duration(cell).unwrap() as f64 / 1e6;
            assert_eq!(format_time(&ColumnKind::Duration, seconds).unwrap(), formatted);
        }
        assert!(
            ["16:9", "1:60", "13:00 pm", "1:00 sharp"].iter().all(|w| read_duration(w).is_none())
        );
    }
}
