//! XGBoost's JSON or UBJSON model file as serde types: the parts that we read or write, under its names.
//!
//! Inside the gradient booster an unknown field is an error, because it might change predictions.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use boskage_runtime::{Result, error};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Document {
    pub learner: Learner,
    pub version: Version,
}

pub(super) type Version = [u32; 3];

#[derive(Serialize, Deserialize)]
pub(super) struct Learner {
    #[serde(default)]
    pub attributes: Parameters,
    #[serde(default)]
    pub feature_names: Vec<String>,
    #[serde(default)]
    pub feature_types: Vec<String>,
    pub gradient_booster: GradientBooster,
    pub learner_model_param: Parameters,
    pub objective: Objective,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Objective {
    pub name: String,
    /// Its parameters, under a key that depends on the objective.
    #[serde(flatten)]
    pub sections: BTreeMap<String, Section>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Section {
    Parameters(Parameters),
    /// Unbiased ranking keeps its estimates of position bias here.
    #[serde(skip_serializing)]
    Other(de::IgnoredAny),
}

/// Before XGBoost 3.3, `dart` wraps a `gbtree`. Before 3.4, the trees' weights are here.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GradientBooster {
    pub name: String,
    pub model: Option<Ensemble>,
    #[serde(skip_serializing)]
    pub gbtree: Option<Box<GradientBooster>>,
    #[serde(skip_serializing)]
    pub weight_drop: Option<Vec<Float>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Ensemble {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cats: Option<Categories>,
    pub gbtree_model_param: Parameters,
    /// The first tree of each round, and then the number of trees. Since XGBoost 2.
    pub iteration_indptr: Vec<usize>,
    /// The output that each tree adds to.
    pub tree_info: Vec<usize>,
    pub trees: Vec<Tree>,
    #[serde(skip_serializing)]
    pub weight_drop: Option<Vec<Float>>,
    /// Of a `gblinear`: for each feature and then the bias, one for each output.
    #[serde(skip_serializing)]
    pub weights: Option<Vec<Float>>,
    #[serde(skip_serializing, rename = "boosted_rounds")]
    pub _boosted_rounds: de::IgnoredAny,
}

/// The names of categories. Since XGBoost 3.1.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Categories {
    /// Empty, or one for each feature.
    pub enc: Vec<Dictionary>,
    /// Where each feature's part of `sorted_idx` starts, and lastly the length of `sorted_idx`.
    pub feature_segments: Vec<usize>,
    /// Each feature's codes, in the order of their names.
    pub sorted_idx: Vec<usize>,
}

/// One feature's names: integers of some `type`, or the bytes of strings that `offsets` delimit.
#[derive(Serialize, Deserialize)]
pub(super) struct Dictionary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offsets: Option<Vec<usize>>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub number_type: Option<u8>,
    /// The integers or, before XGBoost 3.5, the strings' bytes as signed numbers.
    #[serde(default)]
    pub values: Vec<i64>,
    /// The strings' bytes, since XGBoost 3.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utf8_bytes: Option<Vec<u8>>,
}

/// Parallel arrays with an entry for each node, except for `categories*` and `leaf_weights`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tree {
    pub base_weights: Vec<Float>,
    pub categories: Vec<u32>,
    pub categories_nodes: Vec<usize>,
    pub categories_segments: Vec<usize>,
    pub categories_sizes: Vec<usize>,
    pub default_left: Vec<Flag>,
    pub id: usize,
    /// Early releases kept a count for pruning here.
    #[serde(skip_serializing, rename = "leaf_child_counts")]
    pub _leaf_child_counts: de::IgnoredAny,
    /// Since XGBoost 3.2, the values of vector leaves. A leaf's `right_children` entry is its index.
    #[serde(skip_serializing)]
    pub leaf_weights: Option<Vec<Float>>,
    pub left_children: Vec<i32>,
    pub loss_changes: Vec<Float>,
    pub parents: Vec<i32>,
    pub right_children: Vec<i32>,
    /// A split's threshold, or a scalar leaf's value.
    pub split_conditions: Vec<Float>,
    pub split_indices: Vec<i64>,
    /// Since XGBoost 1.3.
    pub split_type: Vec<u8>,
    pub sum_hessian: Vec<Float>,
    pub tree_param: Parameters,
}

/// XGBoost stores the value of every parameter as a string.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parameters(pub BTreeMap<String, String>);

impl Parameters {
    pub(super) fn of<'s>(pairs: impl IntoIterator<Item = (&'s str, impl ToString)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.to_string())).collect())
    }

    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.0.get(name).map(|text| parse(name, text)).transpose()
    }

    pub(super) fn require<T: FromStr>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| error!(ModelFile, "it lacks {name}"))
    }

    /// One number, or several in brackets.
    pub(super) fn list(&self, name: &str) -> Result<Vec<f32>> {
        let text: String = self.require(name)?;
        text.trim_matches(['[', ']', '(', ')']).split(',').map(|item| parse(name, item)).collect()
    }
}

fn parse<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| error!(ModelFile, "its {name} cannot be \"{text:.40}\""))
}

/// 0 or 1; before XGBoost 1.6, `false` or `true`.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Flag(pub u8);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FlagVisitor).map(|is_set| Self(is_set.into()))
    }
}

struct FlagVisitor;

impl Visitor<'_> for FlagVisitor {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number, true or false")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<bool, E> {
        Ok(flag)
    }

    fn visit_i64<E>(self, number: i64) -> Result<bool, E> {
        Ok(number != 0)
    }

    fn visit_u64<E>(self, number: u64) -> Result<bool, E> {
        Ok(number != 0)
    }
}

/// A number. NaN and the infinities arrive as strings, from [`json::decode`](super::json::decode).
#[derive(Clone, Copy, Serialize)]
pub(super) struct Float(pub f32);

impl From<Float> for f64 {
    fn from(float: Float) -> Self {
        float.0.into()
    }
}

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FloatVisitor).map(Self)
    }
}

struct FloatVisitor;

impl Visitor<'_> for FloatVisitor {
    type Value = f32;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_f64<E>(self, number: f64) -> Result<f32, E> {
        Ok(number as f32)
    }

    fn visit_i64<E>(self, number: i64) -> Result<f32, E> {
        Ok(number as f32)
    }

    fn visit_u64<E>(self, number: u64) -> Result<f32, E> {
        Ok(number as f32)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f32, E> {
        text.parse().map_err(|_| E::invalid_type(de::Unexpected::Other("text"), &self))
    }
}
