//! Finds a file's columns by the names that flags and models give, ignoring letter case if need be.

use std::collections::{HashMap, HashSet};

use boskage_runtime::{Result, bail, did_you_mean, ensure, short_list};
use unicode_normalization::UnicodeNormalization;

/// A form of a name that ignores letter case, surrounding spaces and Unicode normalisation.
pub fn fold_name(name: &str) -> String {
    name.trim().nfc().flat_map(char::to_lowercase).collect()
}

/// A file's column names. They may repeat, as long as no repeated one is wanted.
pub(super) struct ColumnNames<'h> {
    names: &'h [String],
    positions: HashMap<&'h str, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl<'h> ColumnNames<'h> {
    pub(super) fn new(names: &'h [String]) -> Self {
        let mut column_names = Self { names, positions: HashMap::new(), folded: HashMap::new() };
        for (position, name) in names.iter().enumerate() {
            column_names.positions.entry(name).or_default().push(position);
            column_names.folded.entry(fold_name(name)).or_default().push(position);
        }
        column_names
    }

    /// The columns that a flag means by `name`: those with exactly that name, or else the only one
    /// that has it in another letter case.
    pub(super) fn matches(&self, name: &str) -> &[usize] {
        let case_variants =
            || self.folded.get(&fold_name(name)).filter(|positions| positions.len() == 1);
        self.positions.get(name).or_else(case_variants).map_or(&[], Vec::as_slice)
    }

    /// The position of the one column that a flag means by `name`.
    pub(super) fn find(&self, name: &str) -> Result<usize> {
        self.check_exists(name)?;
        match *self.matches(name) {
            [first, second, ..] if !name.is_empty() => {
                let (first, second) = (first + 1, second + 1);
                bail!(Data, "columns {first} and {second} are both named {name:?}; rename one")
            }
            ref positions => Ok(positions[0]),
        }
    }

    pub(super) fn check_exists(&self, name: &str) -> Result<()> {
        if !self.matches(name).is_empty() {
            return Ok(());
        }
        let hint = match self.folded.get(&fold_name(name)) {
            Some(case_variants) => {
                let case_variants = short_list(
                    case_variants.iter().map(|&position| format!("{:?}", self.names[position])),
                );
                format!(", and several have that name in another letter case: {case_variants}")
            }
            None => self.hint(name, &[]),
        };
        bail!(Data, "there is no column {name:?}{hint}")
    }

    /// Fails unless a model could find this column again by its name.
    pub(super) fn check_usable_name(&self, position: usize) -> Result<()> {
        ensure!(
            !self.names[position].is_empty(),
            Data,
            "column {} has no name; name it, or pass --ignore \"\"",
            position + 1
        );
        self.find(&self.names[position]).map(drop)
    }

    /// The position of each of a model's `features`, or `None` for one that the file lacks and that
    /// is not needed. A column in another letter case stands in for at most one feature, and only if
    /// it `is_unclaimed` by any role or other feature.
    pub(super) fn find_features(
        &self,
        features: &[&String],
        is_needed: impl Fn(usize) -> bool,
        is_unclaimed: impl Fn(usize) -> bool,
    ) -> Result<Vec<Option<usize>>> {
        let (mut positions, mut absent, mut stand_ins) = (Vec::new(), Vec::new(), HashSet::new());
        for (feature, &name) in features.iter().enumerate() {
            let position = self.matches(name).first().copied().filter(|&position| {
                self.names[position] == *name
                    || (is_unclaimed(position) && stand_ins.insert(position))
            });
            match position {
                _ if !is_needed(feature) => {}
                // This fails if the name is repeated.
                Some(_) => _ = self.find(name)?,
                None => absent.push(name),
            }
            positions.push(position);
        }
        let Some(first) = absent.first() else { return Ok(positions) };
        let hint = self.hint(first, features);
        let absent = short_list(absent.iter().map(|name| format!("{name:?}")));
        bail!(Data, "it lacks columns that the model was trained on: {absent}{hint}")
    }

    /// The nearest name that is not `taken`, or else all the names.
    fn hint(&self, name: &str, taken: &[&String]) -> String {
        let taken: HashSet<&String> = taken.iter().copied().collect();
        let free = self.names.iter().filter(|name| !taken.contains(name));
        match did_you_mean(name, free.map(String::as_str)) {
            none if none.is_empty() => format!("; its columns are {}", self.listed()),
            nearest => nearest,
        }
    }

    pub(super) fn listed(&self) -> String {
        short_list(self.names.iter().map(|name| format!("{name:?}")))
    }
}
