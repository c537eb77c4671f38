//! The labels of the streams that derive from `random_state`.

pub(crate) const ROWS: u64 = 0;
pub(crate) const COLUMNS: u64 = 1;
pub(crate) const DROPOUT: u64 = 2;
pub(crate) const RANKING: u64 = 3;
pub(crate) const FOLDS: u64 = 4;
