//! One entry of the parameter table, and how to look it up by name.

use boskage_model::Value;
use boskage_runtime::{Result, bail, did_you_mean, ensure};

use super::parser::invalid_value;
use super::table::TABLE;

/// What is known about a parameter: its names, its allowed values and its default.
pub struct Parameter {
    /// The canonical name.
    pub name: &'static str,
    /// The names that other libraries use for it.
    pub aliases: &'static [&'static str],
    pub(super) description: &'static str,
    pub(super) scope: Scope,
    pub(super) expected: fn() -> String,
    pub(super) default: fn() -> Option<Value>,
    /// Parses a value and returns its canonical form. The outer `None` is for a value that is not
    /// allowed, and the inner one for a value that means "not set".
    pub(super) canonicalize: fn(&Value) -> Option<Option<Value>>,
}

/// What a parameter affects.
#[derive(PartialEq, Eq)]
pub(super) enum Scope {
    /// The trained model, which records the parameter.
    Model,
    /// The same, for an option that few fits use. A model records it only if it differs from its default.
    ModelUnlessDefault,
    /// Only how training runs. The model does not record the parameter.
    Run,
}

impl Parameter {
    pub fn all() -> &'static [Self] {
        TABLE
    }

    /// Looks a parameter up by its canonical name or an alias.
    pub fn named(name: &str) -> Result<&'static Self> {
        Self::find(name).map(|(parameter, _)| parameter)
    }

    /// Like [`named`](Self::named), and also returns `name` with a static lifetime.
    pub(super) fn find(name: &str) -> Result<(&'static Self, &'static str)> {
        for parameter in TABLE {
            if let Some(spelling) = parameter.spellings().find(|&spelling| spelling == name) {
                return Ok((parameter, spelling));
            }
        }
        ensure!(
            name != "alpha",
            Parameter,
            "parameter {name:?} is ambiguous: it is the L1 penalty in XGBoost, but a setting of the \
             loss in LightGBM; use reg_alpha, quantile_alpha or huber_delta"
        );
        let hint = did_you_mean(name, TABLE.iter().flat_map(Self::spellings));
        bail!(Parameter, "there is no parameter {name:?}{hint}")
    }

    /// The canonical name, followed by the aliases.
    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }

    pub fn description(&self) -> &'static str {
        self.description.trim_start()
    }

    /// The allowed values, in words.
    pub fn domain(&self) -> String {
        (self.expected)()
    }

    pub fn default(&self) -> Option<Value> {
        (self.default)()
    }

    /// The form in which a model would record `value`. An invalid value is returned unchanged.
    pub fn canonical_value(&self, value: &Value) -> Value {
        (self.canonicalize)(value).flatten().unwrap_or_else(|| value.clone())
    }

    /// Refuses a value that is not allowed. The error calls the parameter by the user's `spelling`.
    pub(super) fn check(&self, spelling: &str, value: &Value) -> Result<()> {
        match (self.canonicalize)(value) {
            Some(_) => Ok(()),
            None => Err(invalid_value(spelling, value, &self.domain())),
        }
    }

    /// Whether two values mean the same, as `1` and `"1.0"` do.
    pub(super) fn are_equivalent(&self, a: &Value, b: &Value) -> bool {
        (self.canonicalize)(a) == (self.canonicalize)(b)
    }
}
