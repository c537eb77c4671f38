//! Which columns of a file are wanted, and in which roles.

use boskage_data::{ColumnKind, Schema};

/// The role of each column. Columns are given by name, in any letter case.
#[derive(Clone, Copy, Default)]
pub struct ColumnSelection<'s> {
    /// A model's input columns. Without it, every column that has no other role is a feature, whose
    /// type is inferred.
    pub schema: Option<&'s Schema>,
    /// The features that the model's predictions depend on, in increasing order. The others are not
    /// read, and a file with names may lack them. Without it, all are read.
    pub needed: Option<&'s [usize]>,
    /// Whether training will continue on the rows. New categories are then expected, and the type
    /// of a column that was empty so far is inferred.
    pub extends_schema: bool,
    /// The type of the labels, if a model fixes it.
    pub label_kind: Option<&'s ColumnKind>,
    /// Whether labels are wanted. A LibSVM file has them without any `targets`.
    pub needs_labels: bool,
    /// Whether weights and queries may come from files beside this one, as they do whenever labels are wanted.
    pub needs_side_files: bool,
    pub targets: &'s [String],
    pub group: Option<&'s str>,
    pub weight: Option<&'s str>,
    pub offsets: &'s [String],
    pub ignored: &'s [String],
    pub categorical: &'s [String],
    /// Columns that are copied to the output as text.
    pub copied: &'s [String],
}

impl ColumnSelection<'_> {
    pub(super) fn needs(&self, feature: usize) -> bool {
        self.needed.is_none_or(|needed| needed.binary_search(&feature).is_ok())
    }

    fn wants_only_features(&self) -> bool {
        !self.needs_labels && self.offsets.is_empty() && self.ignored.is_empty()
    }

    /// The name of the one column that is wanted, if a model needs no other.
    pub(super) fn sole_feature_name(&self) -> Option<&str> {
        let names = self.schema?.names().filter(|_| self.wants_only_features())?;
        match (names, self.needed) {
            ([name], _) => Some(name),
            (_, Some(&[feature])) => Some(&names[feature]),
            _ => None,
        }
    }

    /// Whether a file must have exactly one column, since a model takes that by position.
    pub(super) fn takes_one_column(&self) -> bool {
        let takes_one = |schema: &Schema| schema.names().is_none() && schema.kinds().len() == 1;
        self.schema.is_some_and(takes_one) && self.wants_only_features() && self.copied.is_empty()
    }
}
