//! The independent random streams that derive from `random_state`, as in
//! `RandomKey::new(random_state).child(ROWS)`. Changing a number changes the trained models.

pub(crate) const ROWS: u64 = 0;
pub(crate) const COLUMNS: u64 = 1;
pub(crate) const DROPOUT: u64 = 2;
pub(crate) const RANKING: u64 = 3;
pub(crate) const FOLDS: u64 = 4;
pub(crate) const CROSS_FITTING: u64 = 5;
pub(crate) const SEARCH: u64 = 6;
