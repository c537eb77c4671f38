//! The names of a model's classes and targets. No other format has a field for them, so an export
//! holds them as JSON under a key of our own.

use boskage_data::Level;
use boskage_model::Model;
use boskage_runtime::{Result, ensure, error};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// The XGBoost attribute, LightGBM line or ONNX metadata key that holds the [`OutputNames`].
pub(crate) const KEY: &str = "boskage_labels";

#[derive(Serialize, Deserialize)]
struct OutputNames {
    classes: Vec<Json>,
    targets: Vec<String>,
}

/// The names as one line of JSON, or `None` if the model has none.
pub(crate) fn write(model: &Model) -> Result<Option<String>> {
    let classes = to_json(model.classes.as_deref().unwrap_or_default())?;
    let names = OutputNames { classes, targets: model.target_names.clone() };
    let has_any = !(names.classes.is_empty() && names.targets.is_empty());
    Ok(has_any.then(|| serde_json::to_string(&names).expect("every key is a string")))
}

/// Gives `model` the names that [`write()`] wrote.
pub(crate) fn restore(model: &mut Model, text: &str) -> Result<()> {
    let names: OutputNames =
        serde_json::from_str(text).map_err(|cause| error!(ModelFile, "{KEY}: {cause}"))?;
    let classes = from_json(&names.classes)?;
    ensure!(classes.is_sorted_by(|a, b| a < b), ModelFile, "its classes are out of order");
    // A file without an objective predicts margins, which must not be mistaken for probabilities.
    let has_classes = !classes.is_empty() && model.objective() != Some("custom");
    model.classes = has_classes.then(|| classes.into_iter().collect());
    model.target_names = names.targets;
    Ok(())
}

/// Classes or categories as JSON values.
pub(crate) fn to_json(levels: &[Level]) -> Result<Vec<Json>> {
    let convert = |level: &Level| {
        let json = match *level {
            Level::Bool(flag) => Some(flag.into()),
            Level::Integer(whole) => serde_json::Number::from_i128(whole).map(Json::Number),
            Level::Float(number) => serde_json::Number::from_f64(number).map(Json::Number),
            _ => level.as_text().map(Json::from),
        };
        json.ok_or_else(|| {
            error!(Data, "JSON cannot hold {level} as a name; train with it as text")
        })
    };
    levels.iter().map(convert).collect()
}

pub(crate) fn from_json(values: &[Json]) -> Result<Vec<Level>> {
    let convert = |value: &Json| {
        let level = match value {
            Json::Bool(flag) => Some(Level::Bool(*flag)),
            Json::String(text) => Some(text.as_str().into()),
            Json::Number(number) => {
                let whole = number.as_i128().map(Level::Integer);
                whole.or_else(|| Level::from_number(number.as_f64()?))
            }
            _ => None,
        };
        level.ok_or_else(|| error!(ModelFile, "a category is neither text nor a number"))
    };
    values.iter().map(convert).collect()
}
