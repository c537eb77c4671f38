//! Matches a [`ColumnSelection`] to one file's columns, and assembles those into a batch.
//!
//! A column has a *role* if it is a target, the group, the weight or an offset. Any other that is
//! not ignored may be a feature.

use std::collections::HashSet;

use boskage_data::{Column, ColumnKey, ColumnKind, Schema, Table};
use boskage_runtime::{Result, bail, ensure};

use super::ColumnSelection;
use super::batch::{FileBatch, RowLocations, interleave};
use super::column_names::ColumnNames;
use super::warnings::Warnings;

/// What a column's cells are to be read as.
#[derive(Clone)]
pub(super) enum ReadAs {
    /// Whatever type they look like.
    Inferred,
    Categories,
    /// The type that a model or a role requires.
    Known(ColumnKind),
}

/// A column that is to be read.
#[derive(Clone)]
pub(super) struct PlannedColumn {
    pub(super) position: usize,
    pub(super) name: String,
    pub(super) read_as: ReadAs,
}

impl PlannedColumn {
    pub(super) fn key(&self) -> ColumnKey {
        self.name.as_str().into()
    }
}

/// A selection, matched to the columns of one file.
pub(super) struct ReadPlan {
    /// The features that are read, then the targets, the group and the weight if there are any, then
    /// the offsets.
    pub(super) columns: Vec<PlannedColumn>,
    /// Features that are not read, but whose cells may show how the file writes numbers and dates.
    pub(super) hint_columns: Vec<PlannedColumn>,
    /// The positions of the columns that are copied as text.
    pub(super) copied: Vec<usize>,
    /// For each column of the table, whether it is read. The others are left missing.
    is_read: Vec<bool>,
    table_names: Option<Vec<String>>,
    features: usize,
    targets: usize,
    has_group: bool,
    has_weight: bool,
    /// Whether training continues on the rows, so that new categories earn no warning.
    expects_new_levels: bool,
}

/// A feature of the table, and its position in the file. A file may lack one that is not needed.
struct FeatureColumn<'c> {
    name: &'c String,
    position: Option<usize>,
}

impl ReadPlan {
    pub(super) fn new(selection: &ColumnSelection<'_>, names: &[String]) -> Result<Self> {
        let names = &with_pandas_placeholders(names, selection.schema);
        let model_names = selection.schema.and_then(|schema| schema.names_among(names));
        Planner::new(selection, names, model_names).plan()
    }

    /// For a file without a header, whose columns are named by their `numbers`. Any model takes them
    /// by position.
    pub(super) fn without_names(
        selection: &ColumnSelection<'_>,
        numbers: &[String],
    ) -> Result<Self> {
        let plan = Planner::new(selection, numbers, None).plan()?;
        let table_names = selection.schema.and_then(Schema::names).map(<[String]>::to_vec);
        Ok(Self { table_names, ..plan })
    }

    /// How many of the [`columns`](Self::columns) are features.
    pub(super) fn features(&self) -> usize {
        self.features
    }

    /// Makes a batch from `columns`, which has `rows` rows of each of [`Self::columns`].
    pub(super) fn assemble(
        &self,
        rows: usize,
        mut columns: Vec<Column<'static>>,
        copies: Vec<Vec<String>>,
        locations: RowLocations,
        warnings: &mut Warnings,
    ) -> Result<FileBatch> {
        for (index, (column, planned)) in columns.iter().zip(&self.columns).enumerate() {
            match &planned.read_as {
                ReadAs::Known(ColumnKind::Category(known))
                    if index < self.features && !self.expects_new_levels =>
                {
                    warnings.check_for_new_levels(&planned.name, column, known, &locations);
                }
                ReadAs::Known(_) => {}
                _ => {
                    warnings.check_for_saved_index(&planned.name);
                    warnings.check_for_near_duplicates(&planned.name, column, &locations);
                }
            }
        }
        let mut roles = columns.split_off(self.features).into_iter();
        let labels = roles.by_ref().take(self.targets).collect();
        let targets = &self.columns[self.features..][..self.targets];
        let label_names = targets.iter().map(|target| target.name.clone()).collect();
        let groups = self.has_group.then(|| roles.next()).flatten();
        let weights = self.has_weight.then(|| roles.next()).flatten();
        let offsets =
            interleave(roles.as_slice(), &locations).map_err(|error| error.within("offset"))?;

        let all_missing = Column::numbers(vec![f32::NAN; rows]);
        let mut read = columns.into_iter();
        let column = |&is_read: &bool| {
            if is_read { read.next().expect("it is in the plan") } else { all_missing.clone() }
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

/// The steps that make a [`ReadPlan`].
struct Planner<'p> {
    selection: &'p ColumnSelection<'p>,
    names: &'p [String],
    lookup: ColumnNames<'p>,
    /// The names by which a model finds its features, if it does.
    model_names: Option<Vec<&'p String>>,
    model_name_set: HashSet<&'p String>,
    ignored: HashSet<usize>,
    categorical: HashSet<usize>,
}

impl<'p> Planner<'p> {
    fn new(
        selection: &'p ColumnSelection<'p>,
        names: &'p [String],
        model_names: Option<Vec<&'p String>>,
    ) -> Self {
        let lookup = ColumnNames::new(names);
        let positions_of =
            |list: &[String]| list.iter().flat_map(|name| lookup.matches(name)).copied().collect();
        Self {
            selection,
            names,
            ignored: positions_of(selection.ignored),
            categorical: positions_of(selection.categorical),
            model_name_set: model_names.iter().flatten().copied().collect(),
            model_names,
            lookup,
        }
    }

    fn plan(&self) -> Result<ReadPlan> {
        let selection = self.selection;
        let roles = self.role_columns()?;
        let copied = selection.copied.iter().map(|name| self.lookup.find(name));
        let copied: Vec<usize> = copied.collect::<Result<_>>()?;
        let features = self.feature_columns(&roles, &copied)?;
        ensure!(!features.is_empty(), Data, "there is no column left to learn from");

        let is_by_name = self.model_names.is_some();
        let (mut columns, mut hint_columns, mut is_read) = (Vec::new(), Vec::new(), Vec::new());
        for (feature, FeatureColumn { position, .. }) in features.iter().enumerate() {
            let kind = selection.schema.map(|schema| &schema.kinds()[feature]);
            let is_number_or_time = !matches!(
                kind,
                Some(ColumnKind::Category(_) | ColumnKind::Empty | ColumnKind::Text)
            );
            // Without names, a cell of the wrong type is the only sign that columns have moved.
            is_read.push(selection.needs(feature) || (!is_by_name && is_number_or_time));
            let Some(position) = *position else { continue };
            let read_as = match kind {
                Some(ColumnKind::Empty) if selection.extends_schema => self.unknown_type(position),
                Some(kind) => ReadAs::Known(kind.clone()),
                None => self.unknown_type(position),
            };
            if is_read[feature] {
                columns.push(self.column(position, read_as));
            } else if let Some(ColumnKind::Number | ColumnKind::Instant | ColumnKind::LocalTime) =
                kind
            {
                hint_columns.push(self.column(position, read_as));
            }
        }
        let has_names = is_by_name || selection.schema.is_none();
        let table_names = || features.iter().map(|feature| feature.name.clone()).collect();
        Ok(ReadPlan {
            features: columns.len(),
            columns: [columns, roles].concat(),
            hint_columns,
            copied,
            is_read,
            table_names: has_names.then(table_names),
            targets: selection.targets.len(),
            has_group: selection.group.is_some(),
            has_weight: selection.weight.is_some(),
            expects_new_levels: selection.extends_schema,
        })
    }

    /// The targets, the group, the weight and the offsets, in that order.
    fn role_columns(&self) -> Result<Vec<PlannedColumn>> {
        let selection = self.selection;
        ensure!(
            !selection.targets.is_empty() || !selection.needs_labels,
            Parameter,
            "pass --target with the column to predict, one of {}",
            self.lookup.listed()
        );
        let (mut columns, mut targets) = (Vec::new(), HashSet::new());
        for name in selection.targets {
            let position = self.find_role(name)?;
            ensure!(targets.insert(position), Parameter, "{name:?} is a target twice");
            let known = selection.label_kind.cloned().map(ReadAs::Known);
            columns.push(self.column(position, known.unwrap_or(self.unknown_type(position))));
        }
        let group = selection.group.map(|name| (name, ReadAs::Categories));
        let offsets = selection.offsets.iter().map(String::as_str);
        let numeric = selection.weight.into_iter().chain(offsets);
        let numeric = numeric.map(|name| (name, ReadAs::Known(ColumnKind::Number)));
        for (name, read_as) in group.into_iter().chain(numeric) {
            let position = self.find_role(name)?;
            ensure!(!targets.contains(&position), Parameter, "{name:?} is the target already");
            columns.push(self.column(position, read_as));
        }
        Ok(columns)
    }

    /// A feature `X` must not stand in for a target `x` that the file lacks.
    fn find_role(&self, name: &str) -> Result<usize> {
        let position = self.lookup.find(name)?;
        let found = &self.names[position];
        if found != name && self.model_name_set.contains(found) {
            bail!(Data, "there is no column {name:?}, and {found:?} is a feature");
        }
        Ok(position)
    }

    fn feature_columns(
        &self,
        roles: &[PlannedColumn],
        copied: &[usize],
    ) -> Result<Vec<FeatureColumn<'p>>> {
        let Self { selection, names, lookup, .. } = self;
        let has_role: HashSet<usize> = roles.iter().map(|column| column.position).collect();
        let may_be_feature =
            |position: &usize| !self.ignored.contains(position) && !has_role.contains(position);

        if let Some(model_names) = &self.model_names {
            let is_unclaimed = |position| {
                may_be_feature(&position) && !self.model_name_set.contains(&names[position])
            };
            let positions = lookup.find_features(
                model_names,
                |feature| selection.needs(feature),
                is_unclaimed,
            )?;
            let features = model_names.iter().zip(positions);
            return Ok(features.map(|(name, position)| FeatureColumn { name, position }).collect());
        }
        let mut positions = Vec::from_iter((0..names.len()).filter(may_be_feature));
        if let Some(schema) = selection.schema {
            positions = features_by_position(positions, copied, schema.kinds().len())?;
        } else {
            for name in selection.ignored.iter().chain(selection.categorical) {
                lookup.check_exists(name)?;
            }
            positions.iter().try_for_each(|&position| lookup.check_usable_name(position))?;
        }
        let feature = |position| FeatureColumn { name: &names[position], position: Some(position) };
        Ok(positions.into_iter().map(feature).collect())
    }

    /// How to read a column whose type no model or role fixes.
    fn unknown_type(&self, position: usize) -> ReadAs {
        if self.categorical.contains(&position) { ReadAs::Categories } else { ReadAs::Inferred }
    }

    fn column(&self, position: usize, read_as: ReadAs) -> PlannedColumn {
        PlannedColumn { position, name: self.names[position].clone(), read_as }
    }
}

/// pandas calls a column without a name `Unnamed: 3`. This does the same where a model has that name.
fn with_pandas_placeholders(names: &[String], schema: Option<&Schema>) -> Vec<String> {
    let known: HashSet<&String> = schema.and_then(Schema::names).into_iter().flatten().collect();
    let name = |(position, name): (usize, &String)| {
        let placeholder = name.is_empty().then(|| format!("Unnamed: {position}"));
        placeholder
            .filter(|placeholder| known.contains(placeholder))
            .unwrap_or_else(|| name.clone())
    };
    names.iter().enumerate().map(name).collect()
}

/// A model without names takes the `candidates` columns in order. Copied columns count among them only
/// if that makes the number `needed`.
fn features_by_position(
    mut candidates: Vec<usize>,
    copied: &[usize],
    needed: usize,
) -> Result<Vec<usize>> {
    if candidates.len() != needed {
        let copied: HashSet<&usize> = copied.iter().collect();
        candidates.retain(|position| !copied.contains(position));
    }
    ensure!(
        candidates.len() == needed,
        Data,
        "the model takes {needed} columns by position, but there are {}; pass --ignore with any \
         that it was not trained on",
        candidates.len()
    );
    Ok(candidates)
}
