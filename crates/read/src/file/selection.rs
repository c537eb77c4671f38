//! Which columns of a file are wanted, and as what.

use std::collections::{HashMap, HashSet};

use boskage_data::{Column, ColumnKey, Kind, Schema, Table};
use boskage_runtime::{Result, bail, did_you_mean, ensure, short_list};

use super::batch::{Batch, Places, interleave};
use super::warnings::Warnings;

/// The part that each column plays. Columns are given by name.
#[derive(Clone, Copy, Default)]
pub struct Selection<'s> {
    /// The features of a model. Without it, every column that has no other part is a feature, and
    /// its content says of what kind.
    pub schema: Option<&'s Schema>,
    /// Whether the model is to learn from the rows. New levels are then no surprise, and a column
    /// that it has seen no value in takes its kind from its content.
    pub extends_schema: bool,
    /// What the labels are, if they are wanted and a model has settled it.
    pub label_kind: Option<&'s Kind>,
    /// Whether labels are wanted. A LibSVM file has them without any `targets`.
    pub needs_labels: bool,
    pub targets: &'s [String],
    pub group: Option<&'s str>,
    pub weight: Option<&'s str>,
    pub offsets: &'s [String],
    pub ignored: &'s [String],
    pub categorical: &'s [String],
    pub copied: &'s [String],
}

/// How a column's cells are to be understood.
#[derive(Clone)]
pub(super) enum Reading {
    /// As whatever they look like.
    Inferred,
    Categories,
    Known(Kind),
}

/// A column that is to be read.
#[derive(Clone)]
pub(super) struct Wanted {
    pub(super) position: usize,
    pub(super) name: String,
    pub(super) reading: Reading,
}

impl Wanted {
    pub(super) fn key(&self) -> ColumnKey {
        self.name.as_str().into()
    }
}

/// A selection, matched to the names of one file.
pub(super) struct Plan {
    /// The features, then the targets, the group and the weight if there are any, then the offsets.
    pub(super) columns: Vec<Wanted>,
    pub(super) copied: Vec<usize>,
    features: usize,
    targets: usize,
    has_group: bool,
    has_weight: bool,
    expects_new_levels: bool,
}

impl Plan {
    pub(super) fn new(selection: &Selection<'_>, names: &[String]) -> Result<Self> {
        let names = &as_the_model_knows(names, selection.schema);
        let header = Header::new(names);
        let wanted = |name: &str, reading| {
            Ok(Wanted { position: header.find(name)?, name: name.to_owned(), reading })
        };
        let by_content = |name: &str| match selection.categorical.iter().any(|one| one == name) {
            true => Reading::Categories,
            false => Reading::Inferred,
        };
        ensure!(
            !selection.targets.is_empty() || !selection.needs_labels,
            Parameter,
            "pass --target with the column to predict, one of {}",
            header.listed()
        );

        let mut parts: Vec<Wanted> = Vec::new();
        for name in selection.targets {
            ensure!(
                parts.iter().all(|part| part.name != *name),
                Parameter,
                "{name:?} is a target twice"
            );
            let known = selection.label_kind.cloned().map(Reading::Known);
            parts.push(wanted(name, known.unwrap_or_else(|| by_content(name)))?);
        }
        let numbers = selection.weight.into_iter().chain(selection.offsets.iter().map(|n| &n[..]));
        let numbers = numbers.map(|name| (name, Reading::Known(Kind::Number)));
        for (name, reading) in
            selection.group.map(|name| (name, Reading::Categories)).into_iter().chain(numbers)
        {
            let is_target = selection.targets.iter().any(|target| target == name);
            ensure!(!is_target, Parameter, "{name:?} is the target already");
            parts.push(wanted(name, reading)?);
        }
        let copied = selection.copied.iter().map(|name| header.find(name));
        let copied = copied.collect::<Result<_>>()?;
        let spare = names.iter().filter(|&name| {
            !selection.ignored.contains(name) && parts.iter().all(|part| part.name != *name)
        });

        let features: Result<Vec<Wanted>> = match selection.schema {
            Some(schema) => {
                let names = match schema.names_among(names) {
                    Some(names) => header.check_features(&names).map(|()| names)?,
                    None => by_position(spare, selection.copied, schema.kinds().len())?,
                };
                let feature = |(name, kind): (&String, &Kind)| match kind {
                    Kind::Empty if selection.extends_schema => wanted(name, by_content(name)),
                    _ => wanted(name, Reading::Known(kind.clone())),
                };
                names.into_iter().zip(schema.kinds()).map(feature).collect()
            }
            None => {
                for name in selection.ignored.iter().chain(selection.categorical) {
                    header.check_presence(name)?;
                }
                spare.map(|name| wanted(name, by_content(name))).collect()
            }
        };
        let mut columns = features?;
        if let Some(unnamed) = columns.iter().find(|column| column.name.is_empty()) {
            ensure!(
                selection.schema.is_some(),
                Data,
                "column {} has no name; name it, or pass --ignore ''",
                unnamed.position + 1
            );
        }
        ensure!(!columns.is_empty(), Data, "there is no column left to learn from");
        let features = columns.len();
        columns.extend(parts);
        Ok(Self {
            columns,
            copied,
            features,
            targets: selection.targets.len(),
            has_group: selection.group.is_some(),
            has_weight: selection.weight.is_some(),
            expects_new_levels: selection.extends_schema,
        })
    }

    /// `columns` has the cells of each of [`Self::columns`].
    pub(super) fn assemble(
        &self,
        mut columns: Vec<Column<'static>>,
        copies: Vec<Vec<String>>,
        places: Places,
        warnings: &mut Warnings,
    ) -> Result<Batch> {
        for (index, (column, wanted)) in columns.iter().zip(&self.columns).enumerate() {
            match &wanted.reading {
                Reading::Known(Kind::Category(known))
                    if index < self.features && !self.expects_new_levels =>
                {
                    warnings.check_for_new_levels(&wanted.name, column, known, &places);
                }
                Reading::Known(_) => {}
                _ => {
                    warnings.check_for_saved_index(&wanted.name);
                    warnings.check_for_twin_levels(&wanted.name, column, &places);
                }
            }
        }
        let mut parts = columns.split_off(self.features).into_iter();
        let labels = parts.by_ref().take(self.targets).collect();
        let groups = self.has_group.then(|| parts.next()).flatten();
        let weights = self.has_weight.then(|| parts.next()).flatten();
        let offsets =
            interleave(parts.as_slice(), &places).map_err(|error| error.within("offset"))?;

        let features = &self.columns[..self.features];
        let table = Table::from_columns(columns)?;
        let table = table.with_names(features.iter().map(|feature| &feature.name))?;
        Ok(Batch { table, labels, groups, weights, offsets, copies, places })
    }
}

/// pandas makes up a name for a column that has none, and a model may have learned it.
fn as_the_model_knows(names: &[String], schema: Option<&Schema>) -> Vec<String> {
    let known: HashSet<&String> = schema.and_then(Schema::names).into_iter().flatten().collect();
    let name = |(position, name): (usize, &String)| {
        let made_up = name.is_empty().then(|| format!("Unnamed: {position}"));
        made_up.filter(|it| known.contains(it)).unwrap_or_else(|| name.clone())
    };
    names.iter().enumerate().map(name).collect()
}

/// The features of a model that knows no names are the spare columns, in order.
fn by_position<'n>(
    spare: impl Iterator<Item = &'n String>,
    copied: &[String],
    needed: usize,
) -> Result<Vec<&'n String>> {
    let mut spare: Vec<&String> = spare.collect();
    if spare.len() != needed {
        spare.retain(|name| !copied.contains(name));
    }
    ensure!(
        spare.len() == needed,
        Data,
        "the model takes {needed} columns by position, but there are {}; pass --ignore with any \
         that it was not trained on",
        spare.len()
    );
    Ok(spare)
}

/// A file's column names. They may repeat, as long as no repeated one is wanted.
struct Header<'h> {
    names: &'h [String],
    positions: HashMap<&'h str, Vec<usize>>,
}

impl<'h> Header<'h> {
    fn new(names: &'h [String]) -> Self {
        let mut positions: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, name) in names.iter().enumerate() {
            positions.entry(name).or_default().push(position);
        }
        Self { names, positions }
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.check_presence(name)?;
        match self.positions[name][..] {
            [first, second, ..] if !name.is_empty() => {
                let (first, second) = (first + 1, second + 1);
                bail!(Data, "columns {first} and {second} are both named {name:?}; rename one")
            }
            _ => Ok(self.positions[name][0]),
        }
    }

    fn check_presence(&self, name: &str) -> Result<()> {
        let is_present = self.positions.contains_key(name);
        ensure!(is_present, Data, "there is no column {name:?}{}", self.hint(name, &[]));
        Ok(())
    }

    fn check_features(&self, features: &[&String]) -> Result<()> {
        let mut absent =
            features.iter().filter(|name| !self.positions.contains_key(name.as_str())).peekable();
        let Some(first) = absent.peek() else { return Ok(()) };
        let hint = self.hint(first, features);
        let absent = short_list(absent.map(|name| format!("{name:?}")));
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

    fn listed(&self) -> String {
        short_list(self.names.iter().map(|name| format!("{name:?}")))
    }
}
