//! Parameters: as users give them, under any of their names, and as training reads them.

mod choices;
mod device;
mod domain;
mod metric;
pub(crate) mod random;
mod settings;
mod table;

use std::str::FromStr;

use boskage_model::{Model, Value};
use boskage_runtime::{Error, Result, bail, did_you_mean, ensure, error};
pub(crate) use choices::{
    AftDistribution, Boosting, ClassWeight, DropNormalization, DropSampling, Monotone,
    MultiStrategy, Named, Precision, SamplingMethod, UnseenMissing, choices,
};
pub use choices::{GrowPolicy, Objective};
pub use device::{Device, Gpus};
use domain::{Devices, Domain, Metrics};
pub use metric::Metric;
pub(crate) use metric::MetricKind;
pub use table::Settings;
use table::TABLE;

/// The most classes, or columns of labels, that a model may have.
pub(crate) const MAX_CLASSES: usize = 10_000;

/// Peers' names that mean different things in different libraries, with the way out.
const AMBIGUOUS: &[(&str, &str)] = &[(
    "alpha",
    "it is the L1 penalty in XGBoost but a loss's setting in LightGBM; here those are reg_alpha, quantile_alpha and huber_delta",
)];

/// The parameters of a fit. Those that are not set keep their defaults.
///
/// ```
/// # use boskage_train::{Objective, Params};
/// let mut params = Params::new().objective(Objective::Logistic).max_depth(8);
/// params.set("eta", 0.05)?; // any name, checked at once
/// assert_eq!(params.get("learning_rate"), Some(&0.05.into()));
/// assert!(params.set("max_dept", 3).is_err());
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Params {
    given: Vec<Given>,
}

#[derive(Clone, Debug)]
struct Given {
    name: &'static str,
    spelling: &'static str,
    value: Value,
}

impl Params {
    /// All defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a parameter by its own name or a peer's. It is an error if the name is unknown, the
    /// value is out of range, or another name for the parameter was set to something else.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let (parameter, spelling) = Parameter::find(name)?;
        let value = value.into();
        let Some(normal) = (parameter.normalize)(&value) else {
            return Err(out_of_domain(spelling, &value, &parameter.domain()));
        };
        if let Some(earlier) = self.find(parameter.name).filter(|given| given.spelling != spelling)
        {
            ensure!(
                (parameter.normalize)(&earlier.value) == Some(normal),
                Parameter,
                "{} is {} and {spelling} is {value}, but both set {}; keep one",
                earlier.spelling,
                earlier.value,
                parameter.name
            );
        }
        self.given.retain(|given| given.spelling != spelling);
        self.given.push(Given { name: parameter.name, spelling, value });
        // The libraries that have another name for it always grow best-first.
        if parameter.name == "max_leaves"
            && spelling != "max_leaves"
            && self.find("grow_policy").is_none()
        {
            *self = std::mem::take(self).grow_policy(GrowPolicy::Lossguide);
        }
        Ok(())
    }

    /// The value that was set for the parameter with this name, which is its own.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.find(name).map(|given| &given.value)
    }

    /// Those that a model records.
    #[doc(hidden)]
    pub fn of_model(model: &Model) -> Result<Self> {
        let mut params = Self::new();
        model.params.iter().try_for_each(|(name, value)| params.set(name, value.clone()))?;
        Ok(params)
    }

    fn find(&self, name: &str) -> Option<&Given> {
        self.given.iter().find(|given| given.name == name)
    }

    fn replace(mut self, name: &'static str, value: Value) -> Self {
        self.given.retain(|given| given.name != name);
        self.given.push(Given { name, spelling: name, value });
        self
    }

    fn parse<D: Domain>(&self, name: &str, domain: D) -> Result<Option<D::Item>> {
        let parse = |Given { spelling, value, .. }: &Given| {
            domain.parse(value).ok_or_else(|| out_of_domain(spelling, value, &domain.describe()))
        };
        self.find(name).map(parse).transpose()
    }
}

fn out_of_domain(name: &str, value: &Value, domain: &str) -> Error {
    error!(Parameter, "{name} is {value}, but must be {domain}")
}

fn parse_text<D: Domain>(name: &str, text: &str, domain: D) -> Result<D::Item> {
    let value = text.into();
    domain.parse(&value).ok_or_else(|| out_of_domain(name, &value, &domain.describe()))
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_text("device", text, Devices)
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_text("metric", text, Metrics)
    }
}

/// One entry of the table of parameters.
pub struct Parameter {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    sentence: &'static str,
    scope: Scope,
    domain: fn() -> String,
    default: fn() -> Option<Value>,
    /// `None` for a value outside the domain.
    normalize: fn(&Value) -> Option<Option<Value>>,
}

#[derive(PartialEq, Eq)]
enum Scope {
    /// It can change the model, which records it.
    Model,
    /// It only says how to run.
    Run,
}

impl Parameter {
    pub fn all() -> &'static [Self] {
        TABLE
    }

    pub fn description(&self) -> &'static str {
        self.sentence.trim_start()
    }

    /// The values that it may take, in words.
    pub fn domain(&self) -> String {
        (self.domain)()
    }

    pub fn default(&self) -> Option<Value> {
        (self.default)()
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }

    /// A value in the spelling that models record.
    pub fn canonical_value(&self, value: &Value) -> Value {
        (self.normalize)(value).flatten().unwrap_or_else(|| value.clone())
    }

    /// By its own name or a peer's.
    pub fn named(name: &str) -> Result<&'static Self> {
        Self::find(name).map(|(parameter, _)| parameter)
    }

    fn find(name: &str) -> Result<(&'static Self, &'static str)> {
        let spelt = |entry: &'static Self| Some((entry, entry.spellings().find(|s| *s == name)?));
        if let Some(found) = TABLE.iter().find_map(spelt) {
            return Ok(found);
        }
        if let Some((_, way_out)) = AMBIGUOUS.iter().find(|(ambiguous, _)| *ambiguous == name) {
            bail!(Parameter, "parameter {name:?} is ambiguous: {way_out}");
        }
        let hint = did_you_mean(name, TABLE.iter().flat_map(Self::spellings));
        bail!(Parameter, "there is no parameter {name:?}{hint}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(pairs: &[(&str, Value)]) -> Result<Settings> {
        let mut params = Params::new();
        pairs.iter().try_for_each(|(name, value)| params.set(name, value.clone()))?;
        Settings::new(&params)
    }

    fn refusal(pairs: &[(&str, Value)]) -> String {
        settings(pairs).unwrap_err().to_string()
    }

    #[test]
    fn every_spelling_names_one_parameter() {
        let mut spellings: Vec<&str> = TABLE.iter().flat_map(Parameter::spellings).collect();
        spellings.sort_unstable();
        assert!(spellings.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn what_a_model_records_can_be_given_again() {
        let given = [
            ("eta", "0.3".into()),
            ("objective", "multi:softprob".into()),
            ("num_class", 3.into()),
            ("monotone_constraints", Value::Map(vec![("age".into(), (-1).into())])),
            ("interaction_constraints", [[0, 1], [1, 2]].into()),
            ("n_jobs", 3.into()),
        ];
        let record = settings(&given).unwrap().record();
        assert!(record.contains(&("learning_rate".into(), 0.3.into())));
        assert!(record.contains(&("objective".into(), "softmax".into())));
        assert!(record.iter().all(|(name, _)| name != "n_jobs"));
        let again: Vec<_> = record.iter().map(|(name, value)| (&name[..], value.clone())).collect();
        assert_eq!(settings(&again).unwrap().record(), record);
    }

    #[test]
    fn a_refusal_names_the_parameter_and_the_way_out() {
        assert!(refusal(&[("max_dept", 3.into())]).contains("did you mean \"max_depth\""));
        assert!(refusal(&[("alpha", 1.into())]).contains("reg_alpha"));
        assert!(
            refusal(&[("eta", 0.into())]).contains("eta is 0, but must be a finite number above 0")
        );
        assert!(refusal(&[("max_depth", 2.5.into())]).contains("whole number"));
        assert!(refusal(&[("subsample", f64::NAN.into())]).contains("at most 1"));
        assert!(refusal(&[("objective", "logit".into())]).contains("logistic"));
        assert!(
            refusal(&[("eta", 0.1.into()), ("learning_rate", 0.2.into())]).contains("keep one")
        );
        assert!(settings(&[("eta", 1.into()), ("learning_rate", 1.0.into())]).is_ok());
    }

    #[test]
    fn a_leaf_count_lifts_the_default_depth_limit() {
        let peer = settings(&[("num_leaves", 255.into())]).unwrap();
        assert_eq!((peer.grow_policy, peer.max_depth), (GrowPolicy::Lossguide, 0));
        let own = settings(&[("max_leaves", 255.into()), ("max_depth", 9.into())]).unwrap();
        assert_eq!((own.grow_policy, own.max_depth), (GrowPolicy::Depthwise, 9));
    }
}
