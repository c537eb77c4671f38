//! Categories and classes as JSON, and the names of outputs, for which other formats have no place.

use boskage_data::Level;
use boskage_model::Model;
use boskage_runtime::{Result, ensure, error};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// The attribute, line or entry of metadata that holds the [`Labels`].
pub(crate) const KEY: &str = "boskage_labels";

#[derive(Serialize, Deserialize)]
struct Labels {
    classes: Vec<Json>,
    targets: Vec<String>,
}

/// What the model's outputs are called, as one line of JSON. `None` if they have no names.
pub(crate) fn write(model: &Model) -> Result<Option<String>> {
    let classes = to_json(model.classes.as_deref().unwrap_or_default())?;
    let labels = Labels { classes, targets: model.target_names.clone() };
    let has_any = !(labels.classes.is_empty() && labels.targets.is_empty());
    Ok(has_any.then(|| serde_json::to_string(&labels).expect("every key is text")))
}

/// Gives `model` what [`write`] wrote.
pub(crate) fn restore(model: &mut Model, text: &str) -> Result<()> {
    let labels: Labels =
        serde_json::from_str(text).map_err(|cause| error!(ModelFile, "{KEY}: {cause}"))?;
    let classes = from_json(&labels.classes)?;
    ensure!(classes.is_sorted_by(|a, b| a < b), ModelFile, "its classes are out of order");
    // Without an objective, it predicts margins that must not pass for probabilities.
    let has_classes = !classes.is_empty() && model.objective() != Some("custom");
    model.classes = has_classes.then(|| classes.into_iter().collect());
    model.target_names = labels.targets;
    Ok(())
}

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
