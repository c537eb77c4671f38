//! Detects text columns, in tables from other sources, that really hold numbers or dates.

use boskage_data::Level;

use super::number::{is_all_digits, is_canonical_number, read_number};
use super::time::read_timestamp;

/// Fewer distinct values than this work well enough as categories.
const MIN_LEVELS: usize = 20;
const MAX_SAMPLED: usize = 1000;

/// Whether a cell with this text holds a number, under either decimal mark.
pub fn is_number(text: &str) -> bool {
    read_number(text).exist()
}

/// `"numbers"` or `"dates"`, if there are many `levels` and at least 90% of them spell those.
///
/// Plain digits may well be codes. They count only if a stray word explains why the column became
/// text.
pub fn kind_spelled_by(levels: &[Level]) -> Option<&'static str> {
    let sampled =
        levels.iter().step_by(levels.len().div_ceil(MAX_SAMPLED).max(1)).chain(levels.last());
    let texts: Vec<&str> =
        sampled.map(|level| level.as_text().map(str::trim)).collect::<Option<_>>()?;
    let are_most = |count: usize| levels.len() >= MIN_LEVELS && 10 * count >= 9 * texts.len();
    if are_most(texts.iter().filter(|text| read_timestamp(text).is_some()).count()) {
        return Some("dates");
    }
    let (numbers, words): (Vec<&str>, Vec<&str>) = texts.iter().partition(|text| is_number(text));
    let are_quantities = numbers.iter().any(|number| !is_all_digits(number))
        || (!words.is_empty() && numbers.iter().all(|number| is_canonical_number(number)));
    (are_most(numbers.len()) && are_quantities).then_some("numbers")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(count: usize, spell: fn(usize) -> String, stray: Option<&str>) -> Option<&'static str> {
        let texts = (1..=count).map(spell).chain(stray.map(String::from));
        kind_spelled_by(&Vec::from_iter(texts.map(Level::from)))
    }

    #[test]
    fn numbers_and_dates_are_told_from_codes_and_words() {
        assert_eq!(of(28, |n| format!("2025-02-{n:02}"), Some("soon")), Some("dates"));
        assert_eq!(of(5000, |n| format!("${n}.50"), None), Some("numbers"));
        assert_eq!(of(5000, |n| n.to_string(), Some("unknown")), Some("numbers"));
        assert_eq!(of(50, |n| n.to_string(), None), None);
        assert_eq!(of(50, |n| format!("{n:05}"), Some("unknown")), None);
        assert_eq!(of(50, |n| format!("room {n}"), None), None);
        assert_eq!(of(5, |n| format!("{n}.5"), None), None);
    }
}
