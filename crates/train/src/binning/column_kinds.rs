//! Makes all shards agree on the kind of each column.
//!
//! A shard cannot tell the kind of a column in which all its rows are missing, so it takes the kind
//! that the other shards see.

use std::borrow::Cow;

use boskage_collective::Collective;
use boskage_data::{ColumnKind, Levels, Schema, Table};
use boskage_runtime::{Result, ensure, short_list};

/// Returns this shard's table with the agreed kinds. It is an error if two shards have values of
/// different kinds in one column.
pub(super) fn unify<'t, 'a>(
    table: &'t Table<'a>,
    collective: &(dyn Collective + 'static),
) -> Result<Cow<'t, Table<'a>>> {
    let mut table = Cow::Borrowed(table);
    if collective.size() == 1 {
        return Ok(table);
    }
    // A kind is sent as its index in this list, and a column without values as `None`.
    let kinds = [
        ColumnKind::Number,
        ColumnKind::Instant,
        ColumnKind::LocalTime,
        ColumnKind::Duration,
        ColumnKind::Category(Levels::default()),
    ];
    let schema = Schema::of(&table, |_| Ok(Levels::default()))?;
    let local = schema.kinds().iter().enumerate().map(|(column, own)| {
        let has_values = !table.column(column).is_all_missing();
        kinds.iter().position(|kind| kind == own).filter(|_| has_values)
    });
    let by_shard = collective.share(Vec::from_iter(local))?;

    for (column, own) in schema.kinds().iter().enumerate() {
        let mut seen: Vec<(usize, &ColumnKind)> = (by_shard.iter().enumerate())
            .filter_map(|(rank, indices)| Some((rank, &kinds[indices[column]?])))
            .collect();
        seen.dedup_by_key(|&mut (_, kind)| kind);
        let described =
            seen.iter().map(|(rank, kind)| format!("{} on worker {rank}", kind.description()));
        ensure!(seen.len() <= 1, Data, "{} holds {}", schema.key(column), short_list(described));

        let agreed = seen.first().map_or(&ColumnKind::Number, |&(_, kind)| kind);
        if agreed != own {
            table.to_mut().blank(column, agreed);
        }
    }
    Ok(table)
}
