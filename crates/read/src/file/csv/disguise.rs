//! Text that a table from elsewhere holds, and that a CSV file would have given as something else.

use boskage_data::Level;

use super::number::{are_digits, is_bare_number, read_number};
use super::time::read_moment;

/// Fewer levels than this do well enough as categories.
const MANY: usize = 20;
const MAX_TRIED: usize = 1000;

/// Whether a cell with this text holds a number, under either decimal mark.
pub fn is_number(text: &str) -> bool {
    read_number(text).exist()
}

/// `"numbers"` or `"dates"`, if that is what nine in ten of many `levels` spell.
///
/// Digits alone may well be codes. They count only where a stray word shows why they became text.
pub fn kind_spelled_by(levels: &[Level]) -> Option<&'static str> {
    let tried = levels.iter().step_by(levels.len().div_ceil(MAX_TRIED).max(1)).chain(levels.last());
    let texts: Vec<&str> =
        tried.map(|level| level.as_text().map(str::trim)).collect::<Option<_>>()?;
    let are_most = |count: usize| levels.len() >= MANY && 10 * count >= 9 * texts.len();
    if are_most(texts.iter().filter(|text| read_moment(text).is_some()).count()) {
        return Some("dates");
    }
    let (numbers, words): (Vec<&str>, Vec<&str>) = texts.iter().partition(|text| is_number(text));
    let are_amounts = numbers.iter().any(|number| !are_digits(number))
        || (!words.is_empty() && numbers.iter().all(|number| is_bare_number(number)));
    (are_most(numbers.len()) && are_amounts).then_some("numbers")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(count: usize, spell: fn(usize) -> String, stray: Option<&str>) -> Option<&'static str> {
        let texts = (1..=count).map(spell).chain(stray.map(String::from));
        kind_spelled_by(&Vec::from_iter(texts.map(Level::from)))
    }

    #[test]
    fn amounts_and_dates_are_told_from_codes_and_words() {
        assert_eq!(of(28, |n| format!("2025-02-{n:02}"), Some("soon")), Some("dates"));
        assert_eq!(of(5000, |n| format!("${n}.50"), None), Some("numbers"));
        assert_eq!(of(5000, |n| n.to_string(), Some("unknown")), Some("numbers"));
        assert_eq!(of(50, |n| n.to_string(), None), None);
        assert_eq!(of(50, |n| format!("{n:05}"), Some("unknown")), None);
        assert_eq!(of(50, |n| format!("room {n}"), None), None);
        assert_eq!(of(5, |n| format!("{n}.5"), None), None);
    }
}
