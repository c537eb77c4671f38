//! Query groups: the sets of rows that ranking compares with each other.

use std::ops::Range;

use boskage_data::Column;
use boskage_runtime::{Result, ensure, error};

use crate::sort::prefix_sums::counts_to_offsets;

/// The rows of each query. Unlike in XGBoost and LightGBM, they do not have to be adjacent.
#[derive(Debug)]
pub struct Queries {
    /// Query `q` has the rows `rows[starts[q]..starts[q + 1]]`.
    pub starts: Vec<u32>,
    pub rows: Vec<u32>,
}

impl Queries {
    /// Takes each row's query, numbered from 0. A number that no row has is an empty query.
    pub fn new(query_of_row: &[u32]) -> Self {
        let count = query_of_row.iter().max().map_or(0, |&last| last as usize + 1);
        let (mut starts, mut rows) = (vec![0; count + 1], vec![0; query_of_row.len()]);
        // A counting sort. Each query's cursor ends where the next query starts, which completes `starts`.
        let cursors = &mut starts[1..];
        query_of_row.iter().for_each(|&query| cursors[query as usize] += 1);
        counts_to_offsets(cursors);
        for (row, &query) in (0..).zip(query_of_row) {
            let cursor = &mut cursors[query as usize];
            rows[*cursor as usize] = row;
            *cursor += 1;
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

    /// The query's rows, in increasing order.
    pub fn rows(&self, query: usize) -> &[u32] {
        &self.rows[self.span(query..query + 1)]
    }

    /// The range of `self.rows` that a range of queries occupies.
    #[inline]
    pub(crate) fn span(&self, queries: Range<usize>) -> Range<usize> {
        self.starts[queries.start] as usize..self.starts[queries.end] as usize
    }

    /// Appends a query with these rows.
    pub(crate) fn push(&mut self, rows: &[u32]) {
        self.rows.extend(rows);
        self.starts.push(self.rows.len() as u32);
    }

    /// The number of rows in the largest query.
    pub fn longest(&self) -> usize {
        self.starts.windows(2).map(|bounds| bounds[1] - bounds[0]).max().unwrap_or(0) as usize
    }

    /// The rows before which the table can be cut without dividing a query, in increasing order. They
    /// include both of its ends.
    pub(crate) fn boundaries(&self) -> Vec<usize> {
        let extent = |query| Some((*self.rows(query).first()?, *self.rows(query).last()?));
        let mut extents = Vec::from_iter((0..self.len()).filter_map(extent));
        extents.sort_unstable();
        let (mut boundaries, mut end) = (Vec::new(), 0);
        for (first, last) in extents {
            if first == end {
                boundaries.push(first as usize);
            }
            end = end.max(last + 1);
        }
        boundaries.push(end as usize);
        boundaries
    }

    /// The queries of the `rows` between two [boundaries](Self::boundaries), which become the rows from 0.
    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        let mut window = Self::new(&[]);
        for all in (0..self.len()).map(|query| self.rows(query)) {
            if all.first().is_some_and(|&first| rows.contains(&(first as usize))) {
                window.push(&Vec::from_iter(all.iter().map(|&row| row - rows.start as u32)));
            }
        }
        window
    }

    /// Divides the queries into consecutive ranges, each with enough rows to be worth a parallel task.
    pub(crate) fn batches(&self) -> impl Iterator<Item = Range<usize>> {
        const ROWS_PER_BATCH: usize = 1 << 11;
        let mut first = 0;
        std::iter::from_fn(move || {
            let row_limit = self.starts[first] as usize + ROWS_PER_BATCH;
            let end =
                self.starts[..self.len()].partition_point(|&start| (start as usize) < row_limit);
            let batch = first..end;
            first = end;
            (!batch.is_empty()).then_some(batch)
        })
    }
}
