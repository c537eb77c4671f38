//! Identifiers of the columns that trees can split on, and sets of them.

/// An index into [`Binning::columns`](super::Binning::columns). Constant and excluded columns are not
/// binned, so it can differ from the column's *feature*, which is its position in the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

impl ColumnId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A bitset of columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnSet(Vec<u32>);

impl ColumnSet {
    /// The ids of the `members` must be below `columns`.
    pub fn new(columns: usize, members: impl IntoIterator<Item = ColumnId>) -> Self {
        let mut words = vec![0; columns.div_ceil(32)];
        for id in members {
            words[id.index() / 32] |= 1 << (id.0 % 32);
        }
        Self(words)
    }

    #[inline]
    pub fn contains(&self, id: ColumnId) -> bool {
        (self.0[id.index() / 32] >> (id.0 % 32)) & 1 == 1
    }

    /// Column `i` is bit `i % 32` of word `i / 32`.
    pub fn words(&self) -> &[u32] {
        &self.0
    }
}
