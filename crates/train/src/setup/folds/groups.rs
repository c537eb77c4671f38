//! The groups of rows that no fold may divide: those of `group_column`, or else the dataset's queries.
//!
//! A group may have rows on several shards. Every shard lists all groups, so they assign them alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{Categories, Level, StoredLevel};
use boskage_math::RandomKey;
use boskage_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::dataset::Dataset;
use crate::params::{Settings, random};

pub(super) struct Group {
    /// Of all its rows.
    pub summary: Summary,
    /// Those on this shard.
    pub rows: SmallVec<[u32; 4]>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Summary {
    /// The number of its first row in the whole table, which identifies it.
    pub first_number: u64,
    pub has_weight: bool,
    /// Its highest label, so that groups with a rare positive are spread out.
    pub label: Option<StoredLevel>,
    /// The key of its earliest time.
    pub start: u64,
}

impl Summary {
    fn add(&mut self, other: Self) {
        self.first_number = self.first_number.min(other.first_number);
        self.has_weight |= other.has_weight;
        self.start = self.start.min(other.start);
        if other.label.as_ref().map(|label| &label.0) > self.label.as_ref().map(|label| &label.0) {
            self.label = other.label;
        }
    }
}

/// What the summaries of groups are made from, besides the weights.
#[derive(Clone, Copy, Default)]
pub(super) struct RowFacts<'r> {
    pub labels: Option<&'r Categories>,
    pub time_keys: Option<&'r [u64]>,
}

/// Each row's id, if the rows come in groups.
pub(super) fn group_ids(
    data: &Dataset<'_>,
    settings: &Settings,
) -> Result<Option<Arc<Categories>>> {
    let Some(key) = &settings.group_column else { return Ok(data.query_ids.clone()) };
    ensure!(
        data.binned.is_none(),
        Parameter,
        "group_column needs the ids in {key}, but a binned dataset holds only their bins; give the ids \
         as the dataset's groups when it is built"
    );
    let column = data.table.position(key).map(|position| data.table.column(position));
    let ids = column.and_then(|column| column.to_categories());
    ids.map(Some).map_err(|error| error.about_parameter("group_column"))
}

/// The groups of all shards, in no particular order. A row whose id is missing is a group of its own.
pub(super) fn find_groups(
    ids: &Categories,
    data: &Dataset<'_>,
    facts: RowFacts<'_>,
    shard: &ShardContext,
) -> Result<Vec<Group>> {
    let (mut groups, mut group_of_id) = (Vec::<Group>::new(), vec![None; ids.levels().len()]);
    for (row, first_number) in shard.row_numbers.of(0..ids.len()).enumerate() {
        let summary = Summary {
            first_number,
            has_weight: data.has_weight(row),
            label: facts.labels.and_then(|labels| labels.level(row)).cloned().map(StoredLevel),
            start: facts.time_keys.map_or(0, |keys| keys[row]),
        };
        let new = groups.len();
        let index = ids.position(row).map_or(new, |id| *group_of_id[id].get_or_insert(new));
        match groups.get_mut(index) {
            Some(group) => group.summary.add(summary),
            None => groups.push(Group { summary, rows: SmallVec::new() }),
        }
        groups[index].rows.push(row as u32);
    }
    if shard.collective.size() == 1 {
        return Ok(groups);
    }

    let id_of = |group: &Group| ids.level(group.rows[0] as usize).cloned();
    let local = groups.iter().map(|group| (id_of(group).map(StoredLevel), group.summary.clone()));
    let key_of = |id: Option<Level>, summary: &Summary| id.ok_or(summary.first_number);
    let mut all = BTreeMap::<_, Group>::new();
    for (id, summary) in shard.collective.share(Vec::from_iter(local))?.into_iter().flatten() {
        all.entry(key_of(id.map(|id| id.0), &summary))
            .and_modify(|group| group.summary.add(summary.clone()))
            .or_insert(Group { summary, rows: SmallVec::new() });
    }
    for group in groups {
        let shared = all.get_mut(&key_of(id_of(&group), &group.summary));
        shared.expect("this shard has shared it").rows = group.rows;
    }
    Ok(all.into_values().collect())
}

/// A random number for each row, which the rows of a group share.
pub(in crate::setup) fn draws_by_group(
    data: &Dataset<'_>,
    settings: &Settings,
    shard: &ShardContext,
) -> Result<Vec<u64>> {
    let mut numbers = Vec::from_iter(shard.row_numbers.of(0..data.table.rows()));
    if let Some(ids) = group_ids(data, settings)? {
        for Group { summary, rows } in find_groups(&ids, data, RowFacts::default(), shard)? {
            rows.iter().for_each(|&row| numbers[row as usize] = summary.first_number);
        }
    }
    let key = RandomKey::new(settings.random_state).child(random::CROSS_FITTING);
    Ok(numbers.into_iter().map(|number| key.draw(number)).collect())
}
