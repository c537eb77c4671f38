//! Which rows are ranked against each other.

use std::ops::Range;

use boskage_data::Column;
use boskage_runtime::{Result, ensure, error};

/// The rows of each query. They may lie anywhere in the shard.
#[derive(Debug)]
pub struct Queries {
    /// Where each query's rows begin, and then where the last one's end.
    pub(crate) starts: Vec<u32>,
    pub(crate) rows: Vec<u32>,
}

impl Queries {
    /// From each row's query, numbered from 0. A number that no row has is an empty query.
    pub fn new(ids: &[u32]) -> Self {
        let count = ids.iter().max().map_or(0, |&last| last as usize + 1);
        let (mut starts, mut rows) = (vec![0; count + 1], vec![0; ids.len()]);
        let next = &mut starts[1..];
        ids.iter().for_each(|&id| next[id as usize] += 1);
        next.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        for (row, &id) in (0..).zip(ids) {
            rows[next[id as usize] as usize] = row;
            next[id as usize] += 1;
        }
        Self { starts, rows }
    }

    /// Groups the rows that have equal `ids`. Queries are numbered in the order of their first rows.
    pub(crate) fn from_column(ids: &Column<'_>, rows: usize) -> Result<Self> {
        ensure!(
            ids.len() == rows,
            Data,
            "group has {} ids for {rows} rows; it takes one for each row, not the sizes of the groups",
            ids.len()
        );
        let ids = ids.to_categories().map_err(|error| error.within("group"))?;
        let mut query_of_id = vec![None; ids.levels().len()];
        let mut query_count = 0;
        let query_of_row = |row| {
            let id = ids.position(row).ok_or_else(|| error!(Row("group", row), "it is missing"))?;
            Ok(*query_of_id[id].get_or_insert_with(|| {
                query_count += 1;
                query_count - 1
            }))
        };
        Ok(Self::new(&(0..rows).map(query_of_row).collect::<Result<Vec<u32>>>()?))
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// In rising order.
    pub fn rows(&self, query: usize) -> &[u32] {
        &self.rows[self.span(query..query + 1)]
    }

    /// Where the rows of some queries lie among those of all.
    #[inline]
    pub(crate) fn span(&self, queries: Range<usize>) -> Range<usize> {
        self.starts[queries.start] as usize..self.starts[queries.end] as usize
    }

    pub(crate) fn push(&mut self, rows: &[u32]) {
        self.rows.extend(rows);
        self.starts.push(self.rows.len() as u32);
    }

    pub(crate) fn longest(&self) -> usize {
        self.starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0) as usize
    }

    /// Runs of queries, each worth a task.
    pub(crate) fn batches(&self) -> impl Iterator<Item = Range<usize>> {
        const ROWS: usize = 1 << 11;
        let mut next = 0;
        std::iter::from_fn(move || {
            let limit = self.starts[next] as usize + ROWS;
            let batch =
                next..self.starts[..self.len()].partition_point(|&it| (it as usize) < limit);
            next = batch.end;
            (!batch.is_empty()).then_some(batch)
        })
    }
}
