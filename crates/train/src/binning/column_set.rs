//! Sets of columns.

use super::ColumnId;

/// One bit for each column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnSet(Vec<u32>);

impl ColumnSet {
    /// A set of `members` out of `columns` in all.
    pub fn new(columns: usize, members: impl IntoIterator<Item = ColumnId>) -> Self {
        let mut words = vec![0; columns.div_ceil(32)];
        members.into_iter().for_each(|id| words[id.index() / 32] |= 1 << (id.0 % 32));
        Self(words)
    }

    #[inline]
    pub fn contains(&self, id: ColumnId) -> bool {
        self.0[id.index() / 32] >> (id.0 % 32) & 1 == 1
    }

    pub fn words(&self) -> &[u32] {
        &self.0
    }
}
