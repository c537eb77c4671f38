//! pandas' periods, such as months and quarters. Arrow stores each as a count of periods since 1970,
//! and Boskage reads it as the time at which it starts, as it does in a data frame.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, Int64Array};
use boskage_runtime::{Result, bail, error};
use jiff::civil::{Date, date};

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const SECONDS_PER_DAY: i64 = 86_400;

/// The start of each period. `metadata` is that of the extension type, such as `{"freq": "Q-DEC"}`.
pub(super) fn starts(counts: &Int64Array, metadata: &str) -> Result<ArrayRef> {
    let metadata: serde_json::Value = serde_json::from_str(metadata).unwrap_or_default();
    let frequency = metadata["freq"].as_str().unwrap_or_default();
    let unknown = || {
        error!(Data, "its periods have the unknown frequency {frequency:?}; convert them to dates")
    };
    // A multiple, as in "2M", makes a period longer and does not change how it is counted.
    let base = frequency.trim_start_matches(|c: char| c.is_ascii_digit());
    let (unit, anchor) =
        base.split_once('-').map_or((base, None), |(unit, anchor)| (unit, Some(anchor)));
    // The anchor, as in "Q-DEC" or "W-SUN", is the month that ends a year or the day that ends a week.
    let index_of_anchor = |names: &[&str], default: &str| {
        let position = names.iter().position(|&name| name == anchor.unwrap_or(default));
        position.map(|position| position as i64).ok_or_else(unknown)
    };
    // Single capitals for units below a day, and "A", are the spellings of pandas before 2.2.
    let start_in_seconds: Box<dyn Fn(i64) -> Option<i64>> = match unit {
        "Y" | "A" | "Q" | "M" => {
            let months = match unit {
                "M" => 1,
                "Q" => 3,
                _ => 12,
            };
            let shift = index_of_anchor(&MONTHS, "DEC")? - 11;
            Box::new(move |count| start_of_month(count.checked_mul(months)?.checked_add(shift)?))
        }
        "W" => {
            // Under "W-SUN", week 0 starts on 1969-12-22, which is day -10.
            let shift = index_of_anchor(&WEEKDAYS, "SUN")? - 10;
            Box::new(move |count| start_of_day(count.checked_mul(7)?.checked_add(shift)?))
        }
        // Business days. The Monday before 1970 began is day -3.
        "B" => Box::new(|count| {
            let since_monday = count.checked_add(3)?;
            let weeks = since_monday.div_euclid(5);
            start_of_day(weeks.checked_mul(7)?.checked_add(since_monday.rem_euclid(5) - 3)?)
        }),
        "D" => Box::new(start_of_day),
        "h" | "H" => Box::new(|count| count.checked_mul(3_600)),
        "min" | "T" => Box::new(|count| count.checked_mul(60)),
        "s" | "S" => Box::new(Some),
        "ms" | "L" => return Ok(Arc::new(counts.reinterpret_cast::<TimestampMillisecondType>())),
        "us" | "U" => return Ok(Arc::new(counts.reinterpret_cast::<TimestampMicrosecondType>())),
        "ns" | "N" => return Ok(Arc::new(counts.reinterpret_cast::<TimestampNanosecondType>())),
        _ => return Err(unknown()),
    };
    let starts = counts.try_unary::<_, TimestampSecondType, _>(|count| {
        let Some(start) = start_in_seconds(count) else {
            bail!(Data, "period {count} of the frequency {frequency:?} lies beyond the year 9999");
        };
        Ok(start)
    });
    Ok(Arc::new(starts?))
}

fn start_of_day(days_since_1970: i64) -> Option<i64> {
    days_since_1970.checked_mul(SECONDS_PER_DAY)
}

fn start_of_month(months_since_1970: i64) -> Option<i64> {
    let year = i16::try_from(1970 + months_since_1970.div_euclid(12)).ok()?;
    let first_day = Date::new(year, months_since_1970.rem_euclid(12) as i8 + 1, 1).ok()?;
    Some(first_day.duration_since(date(1970, 1, 1)).as_secs())
}
