//! Finds a model's input columns in a table: by name if both have names, and otherwise by position.

use std::collections::HashMap;

use boskage_runtime::{Result, bail, did_you_mean, ensure, short_list};

use crate::names::Names;
use crate::{Schema, Table};

/// Where a table has each of a model's columns.
pub(crate) enum ColumnMatch {
    ByPosition,
    /// `None` for a feature that the table lacks.
    ByName(Vec<Option<usize>>),
}

impl ColumnMatch {
    pub(crate) fn position(&self, feature: usize) -> Option<usize> {
        match self {
            Self::ByPosition => Some(feature),
            Self::ByName(positions) => positions[feature],
        }
    }
}

impl Schema {
    /// The model's column names, each as it is spelled among the `given` ones. They differ only for
    /// a LightGBM model, which has underscores in place of spaces.
    pub fn names_among<'n>(&'n self, given: &'n [String]) -> Option<Vec<&'n String>> {
        let model_names = self.names()?;
        if !self.conventions().spaces_are_underscores {
            return Some(model_names.iter().collect());
        }
        let mut spellings = HashMap::<String, Vec<&String>>::new();
        for name in given {
            spellings.entry(name.replace(' ', "_")).or_default().push(name);
        }
        let as_given = |name| match spellings.get(name).map(Vec::as_slice) {
            Some(&[only]) => only,
            _ => name,
        };
        Some(model_names.iter().map(as_given).collect())
    }

    /// For each feature, its position in the table.
    pub fn find_columns(&self, table: &Table<'_>) -> Result<Vec<usize>> {
        let (matching, features) = (self.matching(table)?, 0..self.kinds().len());
        self.require(&matching, table.names.as_ref(), features.clone())?;
        Ok(features.filter_map(|feature| matching.position(feature)).collect())
    }

    /// For each feature, its position in the table if that has it.
    pub fn find_present(&self, table: &Table<'_>) -> Result<Vec<Option<usize>>> {
        let matching = self.matching(table)?;
        Ok((0..self.kinds().len()).map(|feature| matching.position(feature)).collect())
    }

    /// Checks that a table with these `names` would have every feature.
    pub fn check_names(&self, names: Vec<String>) -> Result<()> {
        let names = Names::new(names)?;
        let Some(matching) = self.matching_names(&names) else { return Ok(()) };
        self.require(&matching, Some(&names), 0..self.kinds().len())
    }

    pub(crate) fn matching(&self, table: &Table<'_>) -> Result<ColumnMatch> {
        if let Some(matching) = table.names.as_ref().and_then(|names| self.matching_names(names)) {
            return Ok(matching);
        }
        let (given, needed) = (table.columns(), self.kinds().len());
        ensure!(
            given == needed,
            Data,
            "the table has {given} columns, but the model was trained on {needed}"
        );
        // Shuffled numeric labels could be names or positions, and the two would match different
        // columns.
        ensure!(
            self.names.iter().chain(&table.names).all(|names| names.numbers().is_none()),
            Data,
            "the columns of this table or of the training table are labelled 0 to {} out of \
             order, and those of the other are not; sort them by label, or name them",
            needed - 1
        );
        Ok(ColumnMatch::ByPosition)
    }

    fn matching_names(&self, given: &Names) -> Option<ColumnMatch> {
        let positions = self.names_among(&given.list)?.into_iter().map(|name| given.position(name));
        Some(ColumnMatch::ByName(positions.collect()))
    }

    /// Fails if a table with the `given` names lacks any of the `features`.
    pub(crate) fn require(
        &self,
        matching: &ColumnMatch,
        given: Option<&Names>,
        features: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let (Some(model_names), Some(table_names)) = (&self.names, given) else { return Ok(()) };
        let absent = features.filter(|&feature| matching.position(feature).is_none());
        let absent = Vec::from_iter(absent.map(|feature| &model_names.list[feature]));
        let Some(first) = absent.first() else { return Ok(()) };
        let unused = table_names.list.iter().filter(|name| model_names.position(name).is_none());
        let hint = did_you_mean(first, unused.map(String::as_str));
        let absent = short_list(absent.iter().map(|name| format!("{name:?}")));
        bail!(Data, "the table lacks columns that the model was trained on: {absent}{hint}")
    }
}
