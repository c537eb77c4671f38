//! What we read from a file's attributes: the best round, the classes, the numbers that mark missing
//! values, and the rule for unknown categories.

use boskage_data::{ColumnKind, Conventions, Level, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::document::Parameters;
use super::json;
use crate::output_names;

/// The attribute in which `boskage.xgboost` keeps its `missing`, as numbers separated by spaces.
const MISSING: &str = "boskage_missing";

/// The attribute that holds our `unknown_category`, unless that is `error` as it is in XGBoost.
const UNKNOWN_CATEGORY: &str = "boskage_unknown_category";

/// The attributes of an export.
pub(super) fn write(model: &Model) -> Result<Parameters> {
    let names = output_names::write(model)?.map(|text| (output_names::KEY, text));
    let has_categories =
        model.schema.kinds().iter().any(|kind| matches!(kind, ColumnKind::Category(_)));
    let rule = match model.unknown_category {
        UnknownCategory::Missing => Some("missing"),
        UnknownCategory::Unlisted => Some("unlisted"),
        UnknownCategory::Error => None,
    };
    let unknown = rule.filter(|_| has_categories).map(|rule| (UNKNOWN_CATEGORY, rule.to_owned()));
    Ok(Parameters::of(names.into_iter().chain(unknown)))
}

/// The attribute `scikit_learn`, which an estimator saves. Since XGBoost 2 it has none of these fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Estimator {
    missing: Json,
    num_parallel_tree: Option<usize>,
    #[serde(rename = "classes_")]
    classes: Vec<Json>,
}

pub(super) struct Attributes<'d> {
    all: &'d Parameters,
    estimator: Option<Estimator>,
}

impl<'d> Attributes<'d> {
    pub(super) fn new(all: &'d Parameters) -> Result<Self> {
        let estimator = all.0.get("scikit_learn").map(|text| json::decode(text.as_bytes()));
        let estimator = estimator.transpose().map_err(|error| error.within("scikit_learn"))?;
        Ok(Self { all, estimator })
    }

    fn rounds_to_best(&self) -> Result<Option<usize>> {
        Ok(self.all.get::<u32>("best_iteration")?.map(|best| best as usize + 1))
    }

    /// XGBoost's estimators stop at the best round, and its plain boosters do not.
    pub(super) fn best_rounds(&self) -> Result<Option<usize>> {
        Ok(self.rounds_to_best()?.filter(|_| self.estimator.is_some()))
    }

    /// `num_parallel_tree` for a model of one output. Before XGBoost 1.6, nothing else records it.
    pub(super) fn parallel_trees(&self) -> Result<Option<usize>> {
        let counts = self.all.get::<usize>("best_ntree_limit")?.zip(self.rounds_to_best()?);
        let given = self.estimator.as_ref().and_then(|estimator| estimator.num_parallel_tree);
        Ok(counts.map(|(trees, rounds)| trees / rounds).or(given))
    }

    pub(super) fn unknown_category(&self) -> Option<UnknownCategory> {
        let is_unlisted = self.all.0.get(UNKNOWN_CATEGORY)? == "unlisted";
        Some(if is_unlisted { UnknownCategory::Unlisted } else { UnknownCategory::Missing })
    }

    /// Gives the `model` its classes, and the numbers that mark missing values.
    pub(super) fn restore(&self, model: &mut Model) -> Result<()> {
        let classes = self.estimator.as_ref().map_or(&[][..], |estimator| &estimator.classes);
        let classes = output_names::from_json(classes)?;
        if classes.len() == model.outputs().max(2) && classes.is_sorted_by(|a, b| a < b) {
            model.classes = Some(classes.into_iter().collect());
        }
        if let Some(text) = self.all.0.get(output_names::KEY) {
            output_names::restore(model, text)?;
        }
        let missing_numbers = self.missing_numbers()?;
        if !missing_numbers.is_empty() {
            let conventions = Conventions { missing_numbers, ..model.schema.conventions().clone() };
            model.schema = model.schema.clone().with_conventions(conventions)?;
            check_categories(model)?;
        }
        Ok(())
    }

    fn missing_numbers(&self) -> Result<Vec<String>> {
        let of_estimator = self.estimator.as_ref().map(|estimator| &estimator.missing);
        let text = match (self.all.0.get(MISSING), of_estimator) {
            (Some(text), _) => text.clone(),
            (None, Some(Json::Number(number))) => number.to_string(),
            (None, Some(Json::String(word))) if word != "NaN" => word.clone(),
            _ => return Ok(Vec::new()),
        };
        let numbers = Vec::from_iter(text.split_ascii_whitespace().map(String::from));
        let are_numbers = numbers.iter().all(|number| number.parse::<f64>().is_ok());
        ensure!(are_numbers, ModelFile, "its missing numbers cannot be \"{text:.40}\"");
        Ok(numbers)
    }
}

/// In XGBoost, `missing` does not apply to a data frame's categories. Here it would.
fn check_categories(model: &Model) -> Result<()> {
    let missing = Vec::from_iter(model.schema.conventions().missing_values());
    let is_missing = |level: &&Level| {
        let number = level.as_number().or_else(|| level.as_text()?.trim().parse().ok());
        number.is_some_and(|number| missing.contains(&number))
    };
    for (feature, kind) in model.schema.kinds().iter().enumerate() {
        let ColumnKind::Category(levels) = kind else { continue };
        if let Some(level) = levels.iter().find(is_missing) {
            bail!(
                ModelFile,
                "{level} is its missing number and also a category of {}, which here would be missing \
                 too; load it with boskage.xgboost, or train with NaN for missing values",
                model.schema.key(feature)
            );
        }
    }
    Ok(())
}
