//! The parts of a date that repeat: what a clock and a calendar show.

use boskage_data::Zone;
use jiff::Timestamp;
use jiff::tz::Offset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarPart {
    Minute,
    Hour,
    /// From 1 for Monday to 7 for Sunday, as in ISO 8601.
    Weekday,
    DayOfMonth,
    DayOfYear,
    Month,
}

impl CalendarPart {
    pub const ALL: [Self; 6] =
        [Self::Month, Self::DayOfMonth, Self::Weekday, Self::Hour, Self::DayOfYear, Self::Minute];

    /// The times that have parts, in whole seconds since 1970 began: nearly all of the years -9999 to 9999.
    pub const SECONDS: std::ops::RangeInclusive<i64> = -377_705_023_201..=253_402_207_200;

    pub fn name(self) -> &'static str {
        match self {
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Weekday => "weekday",
            Self::DayOfMonth => "day_of_month",
            Self::DayOfYear => "day_of_year",
            Self::Month => "month",
        }
    }

    /// About how many days pass before its values repeat.
    pub fn period_in_days(self) -> f64 {
        match self {
            Self::Minute => 1.0 / 24.0,
            Self::Hour => 1.0,
            Self::Weekday => 7.0,
            Self::DayOfMonth => 31.0,
            Self::DayOfYear | Self::Month => 365.0,
        }
    }

    /// The names of its values 1, 2 and so on, if they have any.
    pub(crate) fn value_names(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Weekday => Some(&["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]),
            Self::Month => Some(&[
                "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
            ]),
            _ => None,
        }
    }

    /// Its value this many `seconds` after 1970 began: in UTC if there is a `zone`, and otherwise on the
    /// clock itself. It is missing for a missing time, and beyond the years -9999 to 9999.
    pub(super) fn at(self, seconds: f64, zone: Option<&Zone>) -> f32 {
        let instant = Timestamp::from_second(seconds.floor() as i64).ok();
        let Some(instant) = instant.filter(|_| !seconds.is_nan()) else { return f32::NAN };
        let time = zone.map_or(Offset::UTC, |zone| zone.offset_at(instant)).to_datetime(instant);
        match self {
            Self::Minute => time.minute().into(),
            Self::Hour => time.hour().into(),
            Self::Weekday => time.weekday().to_monday_one_offset().into(),
            Self::DayOfMonth => time.day().into(),
            Self::DayOfYear => time.day_of_year().into(),
            Self::Month => time.month().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(seconds: f64, zone: Option<&str>) -> [f32; 6] {
        let zone = zone.map(|name| Zone::named(name).unwrap());
        CalendarPart::ALL.map(|part| part.at(seconds, zone.as_ref()))
    }

    #[test]
    fn parts_are_read_on_the_zone_s_clock() {
        // Sunday, 10 March 2024, at 06:59 UTC. New York's clocks went forward a minute later.
        let seconds = 1_710_053_940.0;
        assert_eq!(parts(seconds, None), [3.0, 10.0, 7.0, 6.0, 70.0, 59.0]);
        assert_eq!(parts(seconds, Some("America/New_York")), [3.0, 10.0, 7.0, 1.0, 70.0, 59.0]);
        assert_eq!(
            parts(seconds + 60.0, Some("America/New_York")),
            [3.0, 10.0, 7.0, 3.0, 70.0, 0.0]
        );
        assert_eq!(parts(seconds, Some("-08:00")), [3.0, 9.0, 6.0, 22.0, 69.0, 59.0]);
    }

    #[test]
    fn a_moment_before_1970_is_in_1969() {
        assert_eq!(parts(-0.5, None), [12.0, 31.0, 3.0, 23.0, 365.0, 59.0]);
    }

    #[test]
    fn a_time_out_of_range_has_missing_parts() {
        assert_eq!(CalendarPart::SECONDS, Timestamp::MIN.as_second()..=Timestamp::MAX.as_second());
        for seconds in [f64::NAN, f64::INFINITY, -1e12] {
            assert!(parts(seconds, None).iter().all(|part| part.is_nan()), "{seconds}");
        }
    }
}
