//! Parses dates, times and durations in ISO 8601, the form in which JSON requests carry them.

use jiff::civil::{DateTime, Time, date};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::ColumnKind;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// The seconds that a column of this `kind` holds for `text`, or `None` if the text is not a time
/// of that kind.
pub(crate) fn seconds(text: &str, kind: &ColumnKind) -> Option<f64> {
    let elapsed = match kind {
        ColumnKind::Instant | ColumnKind::LocalTime => {
            let pieces = Pieces::parse(text).ok()?;
            let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            match (kind, pieces.to_numeric_offset()) {
                (ColumnKind::LocalTime, None) => clock.duration_since(EPOCH),
                (ColumnKind::Instant, Some(offset)) => {
                    clock.duration_since(EPOCH) - SignedDuration::from_secs(offset.seconds().into())
                }
                _ => return None,
            }
        }
        ColumnKind::Duration => duration(text)?,
        _ => return None,
    };
    // This is the sum that `Tick::to_seconds` makes, so that equal times give equal numbers.
    Some(elapsed.as_secs() as f64 + f64::from(elapsed.subsec_nanos()) / 1e9)
}

/// A time of day counts from midnight.
fn duration(text: &str) -> Option<SignedDuration> {
    if text.as_bytes().get(2) == Some(&b':') {
        return Some(text.parse::<Time>().ok()?.duration_since(Time::midnight()));
    }
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_reads_its_own_spellings() {
        for (text, kind, expected) in [
            ("1970-01-02", ColumnKind::LocalTime, 86_400.0),
            ("1969-12-31 23:59:59.25", ColumnKind::LocalTime, -0.75),
            ("1970-01-01T01:00:00Z", ColumnKind::Instant, 3_600.0),
            ("1970-01-01T01:00+02:00", ColumnKind::Instant, -3_600.0),
            ("9999-12-31T23:59:59Z", ColumnKind::Instant, 253_402_300_799.0),
            ("P1DT0H5M0.5S", ColumnKind::Duration, 86_700.5),
            ("01:30:00", ColumnKind::Duration, 5_400.0),
        ] {
            assert_eq!(seconds(text, &kind), Some(expected), "{text}");
        }
    }

    #[test]
    fn text_that_would_need_a_guess_is_refused() {
        for (text, kind) in [
            ("02/11/2024", ColumnKind::LocalTime),
            ("2024-02-30", ColumnKind::LocalTime),
            ("2024-03-01T09:30:00+01:00", ColumnKind::LocalTime),
            ("2024-03-01T09:30:00", ColumnKind::Instant),
            ("P1M", ColumnKind::Duration),
            ("2024-03-01", ColumnKind::Duration),
            ("2024-03-01", ColumnKind::Number),
        ] {
            assert_eq!(seconds(text, &kind), None, "{text}");
        }
    }
}
