//! Makes all shards agree on what each column holds.

use std::borrow::Cow;

use boskage_collective::Collective;
use boskage_data::{ColumnKind, Schema, Table};
use boskage_runtime::{Result, ensure, short_list};

/// The shard's table, in which a column that has no values is of the kind that the others give it.
pub(crate) fn conformed<'t, 'a>(
    table: &'t Table<'a>,
    collective: &(dyn Collective + 'static),
) -> Result<Cow<'t, Table<'a>>> {
    const KINDS: [ColumnKind; 4] =
        [ColumnKind::Number, ColumnKind::Instant, ColumnKind::LocalTime, ColumnKind::Duration];
    let mut table = Cow::Borrowed(table);
    if collective.size() == 1 {
        return Ok(table);
    }
    let schema = Schema::of(&table, |_| Ok(Default::default()))?;
    let kind_at = |at: Option<usize>| {
        at.map_or(ColumnKind::Category(Default::default()), |at| KINDS[at].clone())
    };
    let mine = schema.kinds().iter().enumerate().map(|(column, kind)| {
        (table.column(column).is_all_missing(), KINDS.iter().position(|it| it == kind))
    });
    let all = collective.share(Vec::from_iter(mine))?;
    for (column, own) in schema.kinds().iter().enumerate() {
        let filled = all.iter().enumerate().filter(|(_, kinds)| !kinds[column].0);
        let mut kinds =
            Vec::from_iter(filled.map(|(rank, kinds)| (rank, kind_at(kinds[column].1))));
        kinds.dedup_by(|a, b| a.1 == b.1);
        let places =
            kinds.iter().map(|(rank, kind)| format!("{} on worker {rank}", kind.description()));
        ensure!(kinds.len() <= 1, Data, "{} holds {}", schema.key(column), short_list(places));
        let agreed = kinds.pop().map_or(ColumnKind::Number, |(_, kind)| kind);
        if agreed != *own {
            table.to_mut().blank(column, &agreed);
        }
    }
    Ok(table)
}
