//! Which columns of a file are wanted, and as what.

use std::collections::{HashMap, HashSet};

use boskage_data::{Column, ColumnKey, ColumnKind, Schema, Table};
use boskage_runtime::{Result, bail, did_you_mean, ensure, short_list};
use unicode_normalization::UnicodeNormalization;

use super::batch::{FileBatch, RowLocations, interleave};
use super::warnings::Warnings;

/// The part that each column plays. Columns are given by name, in any letter case.
#[derive(Clone, Copy, Default)]
pub struct ColumnSelection<'s> {
    /// The features of a model. Without it, every column that has no other part is a feature, and
    /// its content says of what kind.
    pub schema: Option<&'s Schema>,
    /// The features that the model's predictions depend on, in rising order. The others are not read,
    /// and a file with names need not have them. Without it, all are read.
    pub needed: Option<&'s [usize]>,
    /// Whether the model is to learn from the rows. New levels are then no surprise, and a column
    /// that it has seen no value in takes its kind from its content.
    pub extends_schema: bool,
    /// What the labels are, if they are wanted and a model has settled it.
    pub label_kind: Option<&'s ColumnKind>,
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

impl ColumnSelection<'_> {
    fn needs(&self, feature: usize) -> bool {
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

/// How a column's cells are to be understood.
#[derive(Clone)]
pub(super) enum Reading {
    /// As whatever they look like.
    Inferred,
    Categories,
    Known(ColumnKind),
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
    /// The features that are read, then the targets, the group and the weight if there are any, then
    /// the offsets.
    pub(super) columns: Vec<Wanted>,
    /// Features that are not read, but whose cells may show how the file writes numbers and dates.
    pub(super) witnesses: Vec<Wanted>,
    pub(super) copied: Vec<usize>,
    /// For each column of the table, whether it is read. The others are left missing.
    is_read: Vec<bool>,
    table_names: Option<Vec<String>>,
    features: usize,
    targets: usize,
    has_group: bool,
    has_weight: bool,
    expects_new_levels: bool,
}

/// A feature, before it is known whether it is read.
struct Candidate<'c> {
    name: &'c String,
    /// A file may lack one that is not needed.
    position: Option<usize>,
}

impl Plan {
    pub(super) fn new(selection: &ColumnSelection<'_>, names: &[String]) -> Result<Self> {
        let names = &as_the_model_knows(names, selection.schema);
        let of_model = selection.schema.and_then(|schema| schema.names_among(names));
        Self::build(selection, names, of_model)
    }

    /// For a file whose columns have only `numbers`. Any model takes them by position.
    pub(super) fn without_names(
        selection: &ColumnSelection<'_>,
        numbers: &[String],
    ) -> Result<Self> {
        let plan = Self::build(selection, numbers, None)?;
        let table_names = selection.schema.and_then(Schema::names).map(<[String]>::to_vec);
        Ok(Self { table_names, ..plan })
    }

    /// `of_model` has the names by which a model finds its features, if it does.
    fn build(
        selection: &ColumnSelection<'_>,
        names: &[String],
        of_model: Option<Vec<&String>>,
    ) -> Result<Self> {
        let header = Header::new(names);
        let features_of_model: HashSet<&String> = of_model.iter().flatten().copied().collect();
        let wanted =
            |position: usize, reading| Wanted { position, name: names[position].clone(), reading };
        let all_named = |list: &[String]| -> HashSet<usize> {
            list.iter().flat_map(|name| header.matches(name)).copied().collect()
        };
        let (ignored, categorical) =
            (all_named(selection.ignored), all_named(selection.categorical));
        let by_content = |position| match categorical.contains(&position) {
            true => Reading::Categories,
            false => Reading::Inferred,
        };
        ensure!(
            !selection.targets.is_empty() || !selection.needs_labels,
            Parameter,
            "pass --target with the column to predict, one of {}",
            header.listed()
        );

        // A feature `X` must not stand in for a target `x` that the file lacks.
        let find_part = |name: &str| match header.find(name)? {
            at if names[at] != name && features_of_model.contains(&names[at]) => {
                bail!(Data, "there is no column {name:?}, and {:?} is a feature", names[at])
            }
            at => Ok(at),
        };
        let (mut parts, mut taken) = (Vec::new(), HashSet::new());
        for name in selection.targets {
            let position = find_part(name)?;
            ensure!(taken.insert(position), Parameter, "{name:?} is a target twice");
            let known = selection.label_kind.cloned().map(Reading::Known);
            parts.push(wanted(position, known.unwrap_or_else(|| by_content(position))));
        }
        let numbers = selection.weight.into_iter().chain(selection.offsets.iter().map(|n| &n[..]));
        let numbers = numbers.map(|name| (name, Reading::Known(ColumnKind::Number)));
        for (name, reading) in
            selection.group.map(|name| (name, Reading::Categories)).into_iter().chain(numbers)
        {
            let position = find_part(name)?;
            ensure!(!taken.contains(&position), Parameter, "{name:?} is the target already");
            parts.push(wanted(position, reading));
        }
        taken.extend(parts.iter().map(|part| part.position));
        let copied = selection.copied.iter().map(|name| header.find(name));
        let copied: Vec<usize> = copied.collect::<Result<_>>()?;
        let spare = (0..names.len()).filter(|at| !ignored.contains(at) && !taken.contains(at));

        let is_by_name = of_model.is_some();
        let at = |position: usize| Candidate { name: &names[position], position: Some(position) };
        let candidates = match (of_model, selection.schema) {
            (Some(features), _) => {
                let is_free = |at| {
                    !taken.contains(&at)
                        && !ignored.contains(&at)
                        && !features_of_model.contains(&names[at])
                };
                header.find_features(&features, selection, is_free)?
            }
            (None, Some(schema)) => {
                by_position(spare, &copied, schema.kinds().len())?.into_iter().map(at).collect()
            }
            (None, None) => {
                for name in selection.ignored.iter().chain(selection.categorical) {
                    header.check_presence(name)?;
                }
                spare
                    .map(|position| header.check_name(position).map(|()| at(position)))
                    .collect::<Result<_>>()?
            }
        };
        ensure!(!candidates.is_empty(), Data, "there is no column left to learn from");

        let (mut columns, mut witnesses, mut is_read) = (Vec::new(), Vec::new(), Vec::new());
        for (feature, candidate) in candidates.iter().enumerate() {
            let kind = selection.schema.map(|schema| &schema.kinds()[feature]);
            // Without names, a cell of the wrong kind is the one sign that the columns have moved.
            let is_checked =
                !is_by_name && !matches!(kind, Some(ColumnKind::Category(_) | ColumnKind::Empty));
            is_read.push(selection.needs(feature) || is_checked);
            let Some(position) = candidate.position else { continue };
            let reading = match kind {
                Some(ColumnKind::Empty) if selection.extends_schema => by_content(position),
                Some(kind) => Reading::Known(kind.clone()),
                None => by_content(position),
            };
            if is_read[feature] {
                columns.push(wanted(position, reading));
            } else if matches!(
                kind,
                Some(ColumnKind::Number | ColumnKind::Instant | ColumnKind::LocalTime)
            ) {
                witnesses.push(wanted(position, reading));
            }
        }
        let features = columns.len();
        columns.extend(parts);
        let has_names = is_by_name || selection.schema.is_none();
        Ok(Self {
            columns,
            witnesses,
            copied,
            is_read,
            table_names: has_names.then(|| candidates.iter().map(|it| it.name.clone()).collect()),
            features,
            targets: selection.targets.len(),
            has_group: selection.group.is_some(),
            has_weight: selection.weight.is_some(),
            expects_new_levels: selection.extends_schema,
        })
    }

    /// How many of the [`columns`](Self::columns) are features.
    pub(super) fn features(&self) -> usize {
        self.features
    }

    /// `columns` has so many `rows` of each of [`Self::columns`].
    pub(super) fn assemble(
        &self,
        rows: usize,
        mut columns: Vec<Column<'static>>,
        copies: Vec<Vec<String>>,
        locations: RowLocations,
        warnings: &mut Warnings,
    ) -> Result<FileBatch> {
        for (index, (column, wanted)) in columns.iter().zip(&self.columns).enumerate() {
            match &wanted.reading {
                Reading::Known(ColumnKind::Category(known))
                    if index < self.features && !self.expects_new_levels =>
                {
                    warnings.check_for_new_levels(&wanted.name, column, known, &locations);
                }
                Reading::Known(_) => {}
                _ => {
                    warnings.check_for_saved_index(&wanted.name);
                    warnings.check_for_twin_levels(&wanted.name, column, &locations);
                }
            }
        }
        let mut parts = columns.split_off(self.features).into_iter();
        let labels = parts.by_ref().take(self.targets).collect();
        let targets = &self.columns[self.features..][..self.targets];
        let label_names = targets.iter().map(|target| target.name.clone()).collect();
        let groups = self.has_group.then(|| parts.next()).flatten();
        let weights = self.has_weight.then(|| parts.next()).flatten();
        let offsets =
            interleave(parts.as_slice(), &locations).map_err(|error| error.within("offset"))?;

        let (mut read, unread) = (columns.into_iter(), Column::numbers(vec![f32::NAN; rows]));
        let column = |&is_read: &bool| {
            is_read.then(|| read.next()).flatten().unwrap_or_else(|| unread.clone())
        };
        let mut table = Table::from_columns(self.is_read.iter().map(column))?;
        if let Some(names) = &self.table_names {
            table = table.with_names(names)?;
        }
        let notation = None;
        Ok(FileBatch {
            table,
            labels,
            label_names,
            groups,
            weights,
            offsets,
            copies,
            locations,
            notation,
        })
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

/// The features of a model that finds none by name are the spare columns, in order.
fn by_position(
    spare: impl Iterator<Item = usize>,
    copied: &[usize],
    needed: usize,
) -> Result<Vec<usize>> {
    let mut spare = Vec::from_iter(spare);
    if spare.len() != needed {
        let copied: HashSet<&usize> = copied.iter().collect();
        spare.retain(|position| !copied.contains(position));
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

/// What names have in common if they differ only in letter case, in the spaces around them, or in
/// how an accent is encoded.
pub fn fold_name(name: &str) -> String {
    name.trim().nfc().flat_map(char::to_lowercase).collect()
}

/// A file's column names. They may repeat, as long as no repeated one is wanted.
struct Header<'h> {
    names: &'h [String],
    positions: HashMap<&'h str, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl<'h> Header<'h> {
    fn new(names: &'h [String]) -> Self {
        let mut header = Self { names, positions: HashMap::new(), folded: HashMap::new() };
        for (position, name) in names.iter().enumerate() {
            header.positions.entry(name).or_default().push(position);
            header.folded.entry(fold_name(name)).or_default().push(position);
        }
        header
    }

    /// The columns that a flag means by `name`: those with exactly that name, or else the only one
    /// that has it in another letter case.
    fn matches(&self, name: &str) -> &[usize] {
        let alike = || self.folded.get(&fold_name(name)).filter(|positions| positions.len() == 1);
        self.positions.get(name).or_else(alike).map_or(&[], Vec::as_slice)
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.check_presence(name)?;
        match *self.matches(name) {
            [first, second, ..] if !name.is_empty() => {
                let (first, second) = (first + 1, second + 1);
                bail!(Data, "columns {first} and {second} are both named {name:?}; rename one")
            }
            ref positions => Ok(positions[0]),
        }
    }

    fn check_presence(&self, name: &str) -> Result<()> {
        if !self.matches(name).is_empty() {
            return Ok(());
        }
        let hint = match self.folded.get(&fold_name(name)) {
            Some(alike) => {
                let alike = short_list(alike.iter().map(|&at| format!("{:?}", self.names[at])));
                format!(", and several have that name in another letter case: {alike}")
            }
            None => self.hint(name, &[]),
        };
        bail!(Data, "there is no column {name:?}{hint}")
    }

    /// Fails unless a model could find this column again by its name.
    fn check_name(&self, position: usize) -> Result<()> {
        ensure!(
            !self.names[position].is_empty(),
            Data,
            "column {} has no name; name it, or pass --ignore \"\"",
            position + 1
        );
        self.find(&self.names[position]).map(drop)
    }

    /// A column in another letter case stands in for one feature, as long as it `is_free` of other parts.
    fn find_features<'f>(
        &self,
        features: &[&'f String],
        selection: &ColumnSelection<'_>,
        is_free: impl Fn(usize) -> bool,
    ) -> Result<Vec<Candidate<'f>>> {
        let (mut candidates, mut absent, mut used) = (Vec::new(), Vec::new(), HashSet::new());
        for (feature, &name) in features.iter().enumerate() {
            let first = self.matches(name).first().copied();
            let position =
                first.filter(|&at| self.names[at] == *name || (is_free(at) && used.insert(at)));
            match position {
                _ if !selection.needs(feature) => {}
                Some(_) => _ = self.find(name)?,
                None => absent.push(name),
            }
            candidates.push(Candidate { name, position });
        }
        let Some(first) = absent.first() else { return Ok(candidates) };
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

    fn listed(&self) -> String {
        short_list(self.names.iter().map(|name| format!("{name:?}")))
    }
}
