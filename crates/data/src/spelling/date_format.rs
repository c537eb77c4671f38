//! A format of dates that the user has named.

use std::fmt;
use std::str::FromStr;

use boskage_runtime::{Error, Result, ensure};
use jiff::civil::{Date, date};
use jiff::fmt::strtime::BrokenDownTime;

use crate::DateOrder;

/// A date whose year, month and day cannot be mistaken for one another.
const SAMPLE_DATE: Date = date(2001, 11, 23);

/// A `strftime` pattern for the date at the start of a cell.
#[derive(Clone, Debug)]
pub struct DateFormat {
    pattern: String,
    /// The pattern with its day and its month swapped.
    swapped: String,
    order: Option<DateOrder>,
}

impl DateFormat {
    /// The date, and the rest of the text.
    pub fn read<'t>(&self, text: &'t str) -> Option<(Date, &'t str)> {
        read_date(&self.pattern, text)
    }

    /// Whether the text would fit if its day and its month changed places.
    pub fn fits_swapped(&self, text: &str) -> bool {
        read_date(&self.swapped, text).is_some()
    }

    pub fn write(&self, day: Date) -> Option<String> {
        BrokenDownTime::from(day).to_string(&self.pattern).ok()
    }

    /// The order that it implies for a date such as 03/04/2025. `None` if it starts with the year.
    pub fn order(&self) -> Option<DateOrder> {
        self.order
    }
}

fn read_date<'t>(pattern: &str, text: &'t str) -> Option<(Date, &'t str)> {
    let (fields, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
    // `%Y` would take the 25 of 03/04/25 for a year in antiquity.
    Some((fields.to_date().ok().filter(|day| day.year() >= 1000)?, text.get(length..)?))
}

fn swap_day_and_month(pattern: &str) -> String {
    let mut is_in_directive = false;
    let swap = |c: char| {
        let swapped = match c {
            'd' | 'e' if is_in_directive => 'm',
            'm' if is_in_directive => 'd',
            _ => c,
        };
        // Flags such as `-` may stand between a percent sign and its letter.
        is_in_directive =
            if c == '%' { !is_in_directive } else { is_in_directive && !c.is_alphabetic() };
        swapped
    };
    pattern.replace("%F", "%Y-%m-%d").replace("%D", "%m/%d/%y").chars().map(swap).collect()
}

impl fmt::Display for DateFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}

impl FromStr for DateFormat {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        // A pattern with a time in it cannot write a bare date, and one without a day loses it.
        let written = BrokenDownTime::from(SAMPLE_DATE).to_string(pattern).unwrap_or_default();
        ensure!(
            read_date(pattern, &written).is_some_and(|(day, _)| day == SAMPLE_DATE),
            Parameter,
            "it must give the day, month and year and no time, as %d/%m/%Y does"
        );
        // The sample's day is 23, and its month is 11.
        let order = match written.get(..2).filter(|_| written.contains("11")) {
            Some("23") => Some(DateOrder::DayFirst),
            Some("11") => Some(DateOrder::MonthFirst),
            _ => None,
        };
        Ok(Self { pattern: pattern.to_owned(), swapped: swap_day_and_month(pattern), order })
    }
}
