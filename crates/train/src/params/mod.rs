//! Training parameters.
//!
//! [`Params`] holds what the user has set, under any name. [`Settings`] is what training reads: one
//! typed field for every parameter, with the defaults filled in. Both come from the list in `table.rs`.

mod conditions;
mod device;
mod enums;
mod inherit;
mod members;
mod metric;
mod named_enum;
mod parameter;
mod parser;
pub(crate) mod random;
mod settings;
mod table;
#[cfg(test)]
mod tests;

use boskage_model::{Model, Value};
use boskage_runtime::{Result, ensure};

pub use self::device::{Device, GpuId, Gpus, Vendor};
pub(crate) use self::enums::{
    AftDistribution, Boosting, DropNormalization, DropSampling, Effort, MonotoneMethod,
    MultiStrategy, SamplingMethod, UnseenMissing,
};
pub use self::enums::{GrowPolicy, Objective, Precision};
pub use self::members::blend_members;
pub use self::metric::Metric;
pub(crate) use self::metric::MetricKind;
pub(crate) use self::named_enum::{Named, named_enum};
pub use self::parameter::Parameter;
use self::parser::Parser;
pub(crate) use self::parser::{
    ByColumn, ClassWeight, ColumnChoice, ForcedSplit, Formula, MemberSettings,
};
pub use self::table::Settings;

/// The maximum number of classes, or of label columns, in a model.
pub(crate) const MAX_CLASSES: usize = 10_000;

/// The parameters of a fit. Those that are not set keep their defaults.
///
/// ```
/// # use boskage_train::{Objective, Params};
/// let mut params = Params::new().objective(Objective::Logistic).max_depth(8);
/// params.set("eta", 0.05)?; // an alias of learning_rate
/// assert_eq!(params.get("learning_rate"), Some(&0.05.into()));
/// assert!(params.set("max_dept", 3).is_err());
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Params {
    assignments: Vec<Assignment>,
}

#[derive(Clone, Debug)]
struct Assignment {
    /// The parameter's canonical name.
    name: &'static str,
    /// The name that the user wrote, for error messages.
    spelling: &'static str,
    value: Value,
}

impl Params {
    /// Leaves every parameter at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a parameter by its name or an alias. It is an error if the name is unknown, if the value
    /// is out of range, or if the parameter was set to a different value under another name.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let (parameter, spelling) = Parameter::find(name)?;
        let value = value.into();
        parameter.check(spelling, &value)?;
        if let Some(earlier) = self.find(parameter.name) {
            ensure!(
                earlier.spelling == spelling || parameter.are_equivalent(&earlier.value, &value),
                Parameter,
                "{} is {} and {spelling} is {value}, but both set {}; keep one",
                earlier.spelling,
                earlier.value,
                parameter.name
            );
        }
        self.assignments.retain(|assignment| assignment.spelling != spelling);
        self.assignments.push(Assignment { name: parameter.name, spelling, value });

        // The aliases of `max_leaves` come from libraries that always grow trees leaf-wise.
        let is_alias = spelling != parameter.name;
        if parameter.name == "max_leaves" && is_alias && !self.is_set("grow_policy") {
            self.set("grow_policy", GrowPolicy::Lossguide)?;
        }
        Ok(())
    }

    /// The value that was set for a parameter, if any. `name` must be its canonical name, not an alias.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.find(name).map(|assignment| &assignment.value)
    }

    /// The parameters that `model` was trained with.
    #[doc(hidden)]
    pub fn of_model(model: &Model) -> Result<Self> {
        let mut params = Self::new();
        for (name, value) in &model.params {
            params.set(name, value.clone())?;
        }
        Ok(params)
    }

    /// Unsets the parameter with this canonical name.
    #[doc(hidden)]
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.assignments.retain(|assignment| assignment.name != name);
        self
    }

    /// Sets a parameter for a builder method. Those cannot fail, so [`Settings::new`] checks the value.
    fn with(self, name: &'static str, value: Value) -> Self {
        let mut params = self.without(name);
        params.assignments.push(Assignment { name, spelling: name, value });
        params
    }

    fn is_set(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn find(&self, name: &str) -> Option<&Assignment> {
        self.assignments.iter().find(|assignment| assignment.name == name)
    }

    /// The typed value of a parameter, or `None` if it is not set.
    fn parse<P: Parser>(&self, name: &str, parser: P) -> Result<Option<P::Output>> {
        let Some(Assignment { spelling, value, .. }) = self.find(name) else { return Ok(None) };
        parser.parse_parameter(spelling, value).map(Some)
    }
}
