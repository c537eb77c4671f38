//! Tables from the forms in which users keep them.

pub mod arrow;
