//! Time zones, which say what a clock showed at an instant.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use boskage_runtime::{Result, error};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};

const DAY: i64 = 86_400;

/// The library's own copy of the IANA database. The system's would differ between machines.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

#[derive(Clone, Debug)]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

impl Zone {
    /// `name` is one of the IANA's, such as `Europe/Oslo`, or an offset from UTC, such as `+05:30`.
    pub fn named(name: &str) -> Result<Self> {
        let rules = DateTimeParser::new().parse_time_zone_with(&DATABASE, name);
        let rules = rules.map_err(|_| error!(Data, "the time zone {name:?} is not known"))?;
        Ok(Self { name: name.to_owned(), rules })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn offset_at(&self, instant: Timestamp) -> Offset {
        self.rules.to_offset(instant)
    }

    /// Each offset from UTC that it has before the time `end`, after the time from which that holds. All are in seconds.
    pub fn offsets_until(&self, end: i64) -> Vec<(i64, i32)> {
        let changes = self
            .rules
            .following(Timestamp::MIN)
            .map(|change| (change.timestamp().as_second(), change.offset().seconds()));
        let first = (i64::MIN, self.offset_at(Timestamp::MIN).seconds());
        [first].into_iter().chain(changes.take_while(|&(start, _)| start < end)).collect()
    }

    /// Whether the zone had this offset, in seconds, at either end of a `day` since 1970.
    fn had_offset(&self, day: i64, offset: i32) -> bool {
        let ends = [day, day + 1].map(|day| Timestamp::from_second(day.saturating_mul(DAY)));
        ends.into_iter().flatten().any(|instant| self.offset_at(instant).seconds() == offset)
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// What is known of the clock that a column of instants was written on: its zone's name, or else the
/// offsets from UTC that its values had.
///
/// Dataset files hold this, so the order of its fields is fixed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    zone_name: Option<String>,
    /// Each day since 1970 that a value fell on in UTC, with the value's offset in seconds.
    offsets: BTreeSet<(i32, i32)>,
}

impl Clock {
    pub fn in_zone(name: &str) -> Self {
        Self { zone_name: Some(name.to_owned()), offsets: BTreeSet::new() }
    }

    /// Notes that it was `offset` seconds ahead of UTC, this many `seconds` after 1970 began.
    pub fn observe(&mut self, seconds: i64, offset: i32) {
        self.offsets.insert((seconds.div_euclid(DAY) as i32, offset));
    }

    /// Adds what is known from more rows of the column.
    pub fn merge(&mut self, other: &Self) {
        self.zone_name = self.zone_name.take().or_else(|| other.zone_name.clone());
        self.offsets.extend(&other.offsets);
    }

    /// Offsets that vary are taken for the first zone, by name, that had them all. If none had, the
    /// zone is the offset of the most days.
    pub fn zone(&self) -> Result<Zone> {
        if let Some(name) = &self.zone_name {
            return Zone::named(name);
        }
        let mut days_by_offset = BTreeMap::<i32, usize>::new();
        for &(_, offset) in &self.offsets {
            *days_by_offset.entry(offset).or_default() += 1;
        }
        if days_by_offset.len() > 1 {
            let names = BTreeSet::from_iter(DATABASE.available().map(|name| name.to_string()));
            let had_all = |zone: &Zone| {
                self.offsets.iter().all(|&(day, offset)| zone.had_offset(day.into(), offset))
            };
            if let Some(zone) = names.iter().flat_map(|name| Zone::named(name)).find(had_all) {
                return Ok(zone);
            }
        }
        let usual = days_by_offset.into_iter().min_by_key(|&(_, days)| Reverse(days));
        match usual.and_then(|(offset, _)| Offset::from_seconds(offset).ok()) {
            None | Some(Offset::UTC) => Zone::named("UTC"),
            Some(offset) => Zone::named(&offset.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i32 = 3_600;
    const JANUARY: i64 = 1_705_000_000;
    const JULY: i64 = 1_720_000_000;

    fn zone_of(observed: &[(i64, i32)]) -> Zone {
        let mut clock = Clock::default();
        observed.iter().for_each(|&(seconds, offset)| clock.observe(seconds, offset));
        clock.zone().unwrap()
    }

    #[test]
    fn one_offset_is_a_fixed_zone() {
        assert_eq!(zone_of(&[]).name(), "UTC");
        assert_eq!(zone_of(&[(JANUARY, 19_800), (JULY, 19_800)]).name(), "+05:30");
    }

    #[test]
    fn summer_and_winter_offsets_give_a_zone_that_keeps_changing() {
        let zone = zone_of(&[(JANUARY, -5 * HOUR), (JULY, -4 * HOUR)]);
        let a_year_after = |seconds| Timestamp::from_second(seconds + 365 * DAY).unwrap();
        let offsets = [JANUARY, JULY].map(|month| zone.offset_at(a_year_after(month)).seconds());
        assert_eq!(offsets, [-5 * HOUR, -4 * HOUR]);
    }

    #[test]
    fn offsets_that_no_zone_had_give_the_most_usual_one() {
        let observed = [(JANUARY, 9 * HOUR), (JULY, 9 * HOUR), (JULY, -7 * HOUR)];
        assert_eq!(zone_of(&observed).name(), "+09");
    }
}
