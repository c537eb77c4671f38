//! What a model's outputs are called.

use boskage::{Level, Value};
use boskage_model::{Link, Model};

/// Empty, unless it is a classifier.
pub(crate) fn class_names(model: &Model) -> Vec<String> {
    let name = |class: &Level| class.as_text().map_or_else(|| class.to_string(), str::to_owned);
    model.classes.iter().flat_map(|classes| classes.iter().map(name)).collect()
}

/// For a model with several: each one's class, target or quantile's level, or else its position.
pub(crate) fn output_names(model: &Model) -> Vec<String> {
    match (&model.classes, model.param("quantile_alpha")) {
        (Some(_), _) => class_names(model),
        _ if !model.target_names.is_empty() => model.target_names.clone(),
        (_, Some(Value::List(levels))) if levels.len() == model.outputs() => {
            levels.iter().map(Value::to_string).collect()
        }
        _ => (0..model.outputs()).map(|at| at.to_string()).collect(),
    }
}

/// The two ends of each target's interval.
pub(crate) fn interval_names(model: &Model) -> Vec<String> {
    if model.targets() == 1 {
        return vec!["lower".into(), "upper".into()];
    }
    let ends = |target| [format!("lower_{target}"), format!("upper_{target}")];
    output_names(model).into_iter().flat_map(ends).collect()
}

/// What a prediction is, for a model that gives no class.
pub(crate) fn prediction_name(model: &Model) -> &str {
    match (model.objective(), model.link) {
        (Some(kind @ ("quantile" | "expectile")), _) if model.outputs() > 1 => kind,
        (Some("cox"), _) => "hazard_ratio",
        (_, Link::Sigmoid) if model.outputs() > 1 => "probability",
        _ => "prediction",
    }
}

/// Two classes share one margin, and nothing in a column's name says whose it is.
pub(crate) fn remark_on_margins(model: &Model) -> Option<String> {
    let classes = model.classes.as_ref().filter(|_| model.outputs() == 1)?;
    let (first, second) = (&classes[0], &classes[1]);
    Some(format!("Margins and SHAP values above 0 speak for {second}, and below 0 for {first}"))
}
