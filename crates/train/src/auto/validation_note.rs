//! Tells the user how a fit chose the rows that it validates on, and why.

use boskage_model::Value;
use boskage_runtime::Result;

use crate::params::{Params, Settings};

pub struct ValidationNote {
    /// Whole sentences.
    pub text: String,
    /// Whether the rows were drawn at random, which is what a user expects without being told.
    pub is_random: bool,
}

impl ValidationNote {
    /// The user has `given` some parameters, and the fit has `used` those and its own choices.
    pub fn new(given: &Params, used: &Params, has_group_ids: bool) -> Result<Self> {
        let (given, used) = (Settings::parse(given)?, Settings::parse(used)?);
        let scheme = match (used.time_column.listed(), given.time_column.listed()) {
            ([column], [_]) => format!("forward in time, because {column} is the time_column"),
            ([column], _) => {
                format!("forward in time, because the rows stand in the order of {column}")
            }
            _ => "on random rows, because there is no time_column".to_owned(),
        };
        let mut text = format!("Validation is {scheme}.");
        match &used.group_column {
            Some(column) => text += &format!(" No group of {column} is on both sides."),
            None if has_group_ids => text += " No group is on both sides.",
            None => {}
        }
        if given.ignored_features.is_empty() && !used.ignored_features.is_empty() {
            let names =
                used.ignored_features.iter().map(|key| Value::from(key.clone()).to_string());
            let names = Vec::from_iter(names).join(", ");
            text +=
                &format!(" These did not help to predict later rows, and are left out: {names}.");
        }
        Ok(Self {
            text,
            is_random: used.time_column.listed().is_empty() && used.group_column.is_none(),
        })
    }
}
