//! Which cells of a column count as missing under a model's [`Conventions`].

use std::sync::Arc;

use crate::{Conventions, Level};

/// Which of one column's cells are missing, besides NaN and nulls.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MissingRule {
    /// The entries that a sparse matrix leaves out.
    pub absent: bool,
    /// Zeros, whether they are stored or absent.
    pub zeros: bool,
    /// These numbers, of which none is NaN.
    pub values: Option<Arc<[f64]>>,
}

impl Eq for MissingRule {}

impl MissingRule {
    pub(crate) const NONE: Self = Self { absent: false, zeros: false, values: None };

    /// Whether a stored number may read as missing.
    #[inline]
    pub(crate) fn affects_stored_values(&self) -> bool {
        self.zeros || self.values.is_some()
    }

    /// Whether every cell reads as it is, and an absent entry as zero.
    #[inline]
    pub(crate) fn is_none(&self) -> bool {
        !self.absent && !self.affects_stored_values()
    }

    /// NaN if the `stored` value counts as missing, and otherwise the value.
    #[inline]
    pub(crate) fn apply(&self, stored: f64) -> f64 {
        let is_missing = (self.zeros && stored.abs() <= Conventions::ZERO)
            || self.values.as_ref().is_some_and(|values| values.contains(&stored));
        if is_missing { f64::NAN } else { stored }
    }

    /// Whether a category is one of the missing numbers, or spells one.
    pub(crate) fn masks(&self, level: &Level) -> bool {
        let Some(values) = &self.values else { return false };
        let number = level.as_number().or_else(|| level.as_text()?.trim().parse().ok());
        number.is_some_and(|number| values.contains(&number))
    }

    /// What an entry that is left out reads as.
    pub(crate) fn absent(&self) -> f64 {
        if self.absent { f64::NAN } else { self.apply(0.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ColumnKind, Level, Schema, Table, UnknownCategory};

    /// Column after column, as each way of reading gives them.
    fn read(table: &Table<'_>, conventions: Conventions) -> String {
        let codes = ColumnKind::Category([0, 4].map(Level::from).into_iter().collect());
        let schema =
            Schema::new(None, vec![ColumnKind::Number, ColumnKind::Number, codes]).unwrap();
        let schema = schema.with_conventions(conventions).unwrap();
        let features = schema.align(table, UnknownCategory::Unlisted).unwrap();
        let (mut cells, mut gathered, mut listed) = ([9.0; 9], [9.0; 9], [0.0; 9]);
        features.reader(0..3).read(0..3, &mut cells, 3);
        (0..3)
            .for_each(|feature| features.gather(feature, &[0, 1, 2], &mut gathered[3 * feature..]));
        features.reader(0..3).nonzeros(&[0, 1, 2], |i, slot, value| listed[3 * slot + i] += value);
        assert_eq!(format!("{:?}", [gathered, listed]), format!("{:?}", [cells; 2]));
        format!("{cells:?}")
    }

    #[test]
    fn every_reader_keeps_the_conventions() {
        let cells = [0.0, -1e-36, 0.0, 2.0, 3.0, 7.0];
        let dense = Table::from_rows([&cells[..], &[0.0; 3]].concat(), 3).unwrap();
        let sparse = Table::from_csr([0, 3, 6, 6], [0, 1, 2, 0, 1, 2], cells, 3).unwrap();
        let read = |table, absent_is_missing| {
            read(
                table,
                Conventions { absent_is_missing, zero_is_missing: vec![1], ..Default::default() },
            )
        };
        let with_zeros = "[0.0, 2.0, 0.0, NaN, 3.0, NaN, 0.0, 2.0, 0.0]";
        assert_eq!(
            [read(&dense, true), read(&dense, false), read(&sparse, false)],
            [with_zeros; 3]
        );
        assert_eq!(read(&sparse, true), "[0.0, 2.0, NaN, NaN, 3.0, NaN, 0.0, 2.0, NaN]");
    }

    #[test]
    fn every_reader_masks_the_missing_numbers_at_either_width() {
        let cells = [-99.9_f32, 1.0, -99.9, 2.0, -99.9, 4.0];
        let dense = Table::from_rows([&cells[..], &[0.0; 3]].concat(), 3).unwrap();
        let sparse = Table::from_csr([0, 3, 6, 6], [0, 1, 2, 0, 1, 2], cells, 3).unwrap();
        for table in [dense, sparse] {
            let missing_numbers = vec!["-99.9".into()];
            assert_eq!(
                read(&table, Conventions { missing_numbers, ..Default::default() }),
                "[NaN, 2.0, 0.0, 1.0, NaN, 0.0, NaN, 1.0, 0.0]"
            );
        }
    }
}
