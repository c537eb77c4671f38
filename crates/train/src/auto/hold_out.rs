//! The rows that early stopping is measured on when the user gives no validation set.

use boskage_runtime::Result;

use crate::params::{Params, Settings};

/// The fraction of the training rows that is held out unless `validation_fraction` is set.
pub const DEFAULT_VALIDATION_FRACTION: f64 = 0.1;

/// The fraction of the training rows to hold out, or `None` if early stopping needs none.
pub fn hold_out_fraction(params: &Params, has_validation_set: bool) -> Result<Option<f64>> {
    let settings = Settings::new(params)?;
    let needs_rows = settings.early_stopping_rounds > 0 && !has_validation_set;
    Ok(needs_rows.then(|| settings.validation_fraction.unwrap_or(DEFAULT_VALIDATION_FRACTION)))
}
