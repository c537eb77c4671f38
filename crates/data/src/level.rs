//! The values of categorical columns and of classes.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// One value of a categorical column, or one class.
///
/// Equal numbers are equal whatever their type. Numbers sort by value and before text, which sorts
/// by its UTF-8 bytes.
///
/// ```
/// # use boskage_data::Level;
/// assert_eq!(Level::Integer(2), Level::Float(2.0));
/// assert!(Level::Integer(10) < Level::from("1"));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Level {
    /// Equal to the number 0 or 1.
    Bool(bool),
    /// Any `i64` or `u64`, exactly.
    Integer(i128),
    /// A number with a fraction.
    Float(f64),
    /// Any text.
    Text(Arc<str>),
}

impl Level {
    /// The level for a number; `None` for NaN.
    pub fn from_number(number: f64) -> Option<Self> {
        // Processors convert 32-bit integers in one instruction, and 128-bit ones in a library call.
        if f64::from(number as i32) == number {
            return Some(Self::Integer((number as i32).into()));
        }
        if number.fract() == 0.0 && number.abs() < 1e38 {
            return Some(Self::Integer(number as i128));
        }
        (!number.is_nan()).then_some(Self::Float(number))
    }

    /// The nearest `f64`, unless this is text.
    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Bool(value) => Some(f64::from(value)),
            Self::Integer(value) => Some(value as f64),
            Self::Float(value) => Some(value + 0.0),
            Self::Text(_) => None,
        }
    }

    /// The text, unless this is a number.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The text, or a number written out.
    #[doc(hidden)]
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_text().map_or_else(|| self.to_string().into(), Cow::Borrowed)
    }

    /// Breaks ties between integers that round to the same `f64`.
    fn whole_part(&self) -> i128 {
        match *self {
            Self::Integer(value) => value,
            _ => self.as_number().unwrap_or(0.0) as i128,
        }
    }
}

impl From<&str> for Level {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Level {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Level {
    fn from(integer: i64) -> Self {
        Self::Integer(integer.into())
    }
}

impl Ord for Level {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            return a.cmp(b);
        }
        match (self.as_number(), other.as_number()) {
            (Some(a), Some(b)) => a.total_cmp(&b).then(self.whole_part().cmp(&other.whole_part())),
            _ => self.as_text().cmp(&other.as_text()),
        }
    }
}

impl PartialOrd for Level {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Level {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Level {}

impl Hash for Level {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Equal numbers of different types are whole, and hash as that integer.
        match self {
            Self::Text(text) => text.hash(state),
            Self::Float(number) if number.fract() != 0.0 => number.to_bits().hash(state),
            whole => whole.whole_part().hash(state),
        }
    }
}

/// The form for messages, in which text is quoted.
impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// Distinct levels in sorted order. A level's position is its code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Levels(Vec<Level>);

impl Levels {
    pub fn code(&self, level: &Level) -> Option<usize> {
        self.0.binary_search(level).ok()
    }

    pub(crate) fn code_of_text(&self, text: &str) -> Option<usize> {
        self.0.binary_search_by(|level| level.as_text().cmp(&Some(text))).ok()
    }

    /// As [`code`](Self::code), but 0.1 as an `f32` also finds 0.1 as an `f64`, and the reverse.
    pub fn code_at_any_width(&self, level: &Level) -> Option<usize> {
        let (insertion_point, number) = match (self.0.binary_search(level), level) {
            (Err(insertion_point), &Level::Float(number)) => (insertion_point, number),
            (found, _) => return found.ok(),
        };
        let as_f32 = |number: f64| f64::from(number as f32);
        let mut neighbours = insertion_point.saturating_sub(1)..self.len().min(insertion_point + 1);
        neighbours.find(|&code| match self[code] {
            Level::Float(known) => as_f32(known) == number || known == as_f32(number),
            _ => false,
        })
    }

    /// For `text` that is not a level: a level that differs from it only in letter case or
    /// surrounding spaces.
    pub fn near_miss(&self, text: &str) -> Option<&Level> {
        /// A column with more levels holds ids, which nobody types by hand.
        const MAX_SEARCHED: usize = 1024;
        if self.len() > MAX_SEARCHED || self.code_of_text(text).is_some() {
            return None;
        }
        self.iter().find(|level| level.as_text().is_some_and(|known| are_alike(known, text)))
    }

    /// Two levels that differ only in letter case or surrounding spaces.
    pub fn twins(&self) -> Option<(&Level, &Level)> {
        let mut first_spellings = HashMap::new();
        self.iter().find_map(|level| {
            let word = level.as_text()?.trim().to_ascii_lowercase();
            Some((first_spellings.insert(word, level)?, level))
        })
    }

    pub fn has_numbers(&self) -> bool {
        self.first().is_some_and(|level| level.as_number().is_some())
    }

    pub fn has_text(&self) -> bool {
        self.last().is_some_and(|level| level.as_text().is_some())
    }
}

fn are_alike(one: &str, other: &str) -> bool {
    one.trim().eq_ignore_ascii_case(other.trim())
}

impl Deref for Levels {
    type Target = [Level];

    fn deref(&self) -> &[Level] {
        &self.0
    }
}

impl FromIterator<Level> for Levels {
    fn from_iter<I: IntoIterator<Item = Level>>(levels: I) -> Self {
        let mut levels: Vec<Level> = levels.into_iter().collect();
        levels.sort();
        levels.dedup();
        Self(levels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_sort_by_value_and_then_by_bytes() {
        let sorted = [
            Level::Float(f64::NEG_INFINITY),
            Level::from(-2),
            Level::Bool(true),
            Level::Float(1.5),
            Level::from(1 << 60),
            Level::from((1 << 60) + 1),
            Level::from("Z"),
            Level::from("a"),
            Level::from("é"),
        ];
        let levels: Levels = sorted.iter().rev().cloned().chain([Level::from(1)]).collect();
        assert_eq!(*levels, sorted);
        assert_eq!(levels.code(&Level::Float(-2.0)), Some(1));
    }
}
