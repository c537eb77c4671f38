//! The bindings of [`boskage::compat`], which only `boskage.xgboost` and `boskage.lightgbm` call.

pub(crate) mod model;
pub(crate) mod session;
pub(crate) mod text_file;
