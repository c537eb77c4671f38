//! The values by which an export recognises a column's categories.

use boskage_data::{Conventions, Level, Levels};
use boskage_runtime::{Result, ensure};

/// Each value, with its category's code or `None` if it stands for a missing value. They are sorted.
pub(crate) enum CategoryKeys<'m> {
    Texts(Vec<(&'m str, Option<usize>)>),
    Numbers(Vec<(f64, usize)>),
}

impl<'m> CategoryKeys<'m> {
    pub(crate) fn new(levels: &'m Levels, conventions: &'m Conventions) -> Result<Self> {
        if !levels.has_text() {
            let mut keys = Vec::from_iter(levels.iter().filter_map(Level::as_number).zip(0..));
            keys.sort_by(|a, b| a.0.total_cmp(&b.0));
            ensure!(
                keys.is_sorted_by(|a, b| a.0 < b.0),
                Data,
                "a double cannot tell some of its categories apart; train with them as text"
            );
            // A column of `f32`s holds 0.1 as another number, which finds the category too.
            let is_float = |(_, code): &&(f64, usize)| matches!(levels[*code], Level::Float(_));
            let narrowed = keys
                .iter()
                .filter(is_float)
                .map(|&(number, code)| (f64::from(number as f32), code));
            keys.extend(Vec::from_iter(narrowed));
            keys.sort_by(|a, b| a.0.total_cmp(&b.0));
            keys.dedup_by_key(|key| key.0);
            return Ok(Self::Numbers(keys));
        }
        ensure!(
            !levels.has_numbers(),
            Data,
            "it has both numbers and text; train with all as text"
        );
        let missing = conventions.missing_numbers.iter().map(|text| (text.as_str(), None));
        let mut keys = Vec::from_iter(
            missing.chain(levels.iter().filter_map(Level::as_text).zip((0..).map(Some))),
        );
        keys.sort_by_key(|key| key.0);
        keys.dedup_by_key(|key| key.0);
        Ok(Self::Texts(keys))
    }
}
