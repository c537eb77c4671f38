//! Settles what each column holds, in the same way on all shards.
//!
//! A column of strings may spell numbers or times. And a shard cannot tell the kind of a column in which
//! all its rows are missing, so it takes the kind that the other shards see.

use std::borrow::Cow;
use std::collections::BTreeMap;

use boskage_collective::Collective;
use boskage_data::spelling::{SpellingProfile, SpellingReader};
use boskage_data::{
    Column, ColumnKind, CsvNotation, Declared, Levels, Schema, Table, UnknownCategory,
};
use boskage_runtime::{Result, ensure, short_list};

/// The columns of a shard's table that are to be read as another kind than they were given as.
#[derive(Clone, Debug, Default)]
pub(crate) struct TypedColumns {
    replacements: Vec<(usize, Column<'static>)>,
    notation: CsvNotation,
}

/// A table whose columns have their settled kinds.
pub(crate) struct TypedTable<'t, 'a> {
    pub table: Cow<'t, Table<'a>>,
    /// How its strings wrote numbers and dates.
    pub notation: CsvNotation,
}

impl TypedTable<'_, '_> {
    /// Puts 0 in place of each missing number. Only the columns that have any are copied.
    pub(crate) fn fill_missing_numbers(&mut self) -> Result<()> {
        ensure!(
            self.table.device().is_none(),
            Parameter,
            "use_missing is false, which needs the table on the host; fill in its missing values instead"
        );
        let schema = Schema::of(&self.table, |_| Ok(Levels::default()))?;
        let mut numeric = Vec::from_iter(0..self.table.columns());
        numeric.retain(|&position| schema.kinds()[position] == ColumnKind::Number);
        let mut has_missing = vec![false; numeric.len()];
        let features = schema.align_needed(&self.table, UnknownCategory::Missing, &numeric)?;
        let rows = Vec::from_iter(0..features.rows());
        let reader = features.reader(numeric.iter().copied());
        reader.nonzeros(&rows, |_, slot, value| has_missing[slot] |= value.is_nan());
        for (&position, _) in
            numeric.iter().zip(has_missing).filter(|&(_, has_missing)| has_missing)
        {
            let mut values = features.column(position)?;
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
            self.table.to_mut().replace(position, Column::numbers(values));
        }
        Ok(())
    }
}

impl TypedColumns {
    /// A column that the model with the `base` schema reads as categories or as text stays as it is.
    pub(crate) fn of(
        table: &Table<'_>,
        base: Option<&Schema>,
        collective: &(dyn Collective + 'static),
    ) -> Result<Self> {
        let mut typed = Self { replacements: agreed_blanks(table, collective)?, ..Self::default() };
        let table = typed.apply(table).table;
        let mut strings = BTreeMap::from_iter(
            table.listed_columns().filter_map(|(at, column)| Some((at, column.as_strings()?))),
        );
        if let Some(base) = base.filter(|_| !strings.is_empty()) {
            let kinds =
                BTreeMap::from_iter(base.find_columns(&table)?.into_iter().zip(base.kinds()));
            strings.retain(|position, _| {
                !matches!(
                    kinds.get(position),
                    None | Some(ColumnKind::Category(_) | ColumnKind::Text)
                )
            });
        }

        let local =
            strings.iter().map(|(&position, strings)| (position, SpellingProfile::of(strings)));
        let mut profiles = BTreeMap::<usize, SpellingProfile>::new();
        for (position, profile) in collective.share(Vec::from_iter(local))?.into_iter().flatten() {
            profiles.entry(position).or_default().merge(profile);
        }
        let (mut kinds, mut spelled) = (Vec::new(), Vec::new());
        for (position, profile) in profiles {
            let key = table.key(position);
            if let Some(kind) = profile.kind().map_err(|error| error.in_column(key.clone()))? {
                kinds.push((position, kind));
                spelled.push((key, profile));
            }
        }
        typed.notation = SpellingProfile::notation(&spelled)?;
        if let Some(base) = base {
            typed.notation = base.conventions().csv_notation.clone().or(&typed.notation);
        }

        let reader = SpellingReader::new(&typed.notation);
        for (position, kind) in kinds {
            let column = reader.to_column(strings[&position], &kind);
            let column = column.map_err(|error| error.in_column(table.key(position)))?;
            typed.replacements.push((position, column));
        }
        Ok(typed)
    }

    pub(crate) fn apply<'t, 'a>(&self, table: &'t Table<'a>) -> TypedTable<'t, 'a> {
        let mut table = Cow::Borrowed(table);
        for (position, column) in &self.replacements {
            table.to_mut().replace(*position, column.clone());
        }
        TypedTable { table, notation: self.notation.clone() }
    }
}

/// The columns of this shard that must change, so that all shards have the same kinds. It is an error if
/// two shards have values of different kinds in one column.
fn agreed_blanks(
    table: &Table<'_>,
    collective: &(dyn Collective + 'static),
) -> Result<Vec<(usize, Column<'static>)>> {
    if collective.size() == 1 {
        return Ok(Vec::new());
    }
    // A kind is sent as its index in this list, and a column without values as `None`.
    let kinds = [
        ColumnKind::Number,
        ColumnKind::Instant,
        ColumnKind::LocalTime,
        ColumnKind::Duration,
        ColumnKind::Category(Levels::default()),
    ];
    let schema = Schema::of(table, |_| Ok(Levels::default()))?;
    let local = schema.kinds().iter().enumerate().map(|(position, own)| {
        let column = table.column(position);
        let index = kinds.iter().position(|kind| kind == own).filter(|_| !column.is_all_missing());
        index.map(|index| (index, column.declared()))
    });
    let by_shard = collective.share(Vec::from_iter(local))?;

    let mut replacements = Vec::new();
    for (position, own) in schema.kinds().iter().enumerate() {
        let mut seen: Vec<(usize, &ColumnKind)> = (by_shard.iter().enumerate())
            .filter_map(|(rank, columns)| Some((rank, &kinds[columns[position]?.0])))
            .collect();
        seen.dedup_by_key(|&mut (_, kind)| kind);
        let described =
            seen.iter().map(|(rank, kind)| format!("{} on worker {rank}", kind.description()));
        ensure!(seen.len() <= 1, Data, "{} holds {}", schema.key(position), short_list(described));

        let agreed = seen.first().map_or(&ColumnKind::Number, |&(_, kind)| kind);
        let declared = by_shard.iter().filter_map(|columns| columns[position]?.1).max();
        let column = table.column(position);
        if agreed != own || column.declared() != declared {
            let column = match agreed == own {
                true => column.to_categories()?.into(),
                false => Column::blank(agreed, table.rows()),
            };
            replacements.push((position, column.declared_as(declared.unwrap_or(Declared::ByType))));
        }
    }
    Ok(replacements)
}
