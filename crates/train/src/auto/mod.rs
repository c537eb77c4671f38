//! What the estimators and the command choose where the user has not. `docs/defaults.md` has the
//! rules in words.

mod classifier;
mod label_stats;
mod params;
mod pilot_cv;
mod units;

pub use self::params::choose_params;
pub use self::units::fit_to_units;
