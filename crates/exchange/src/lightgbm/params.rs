//! Converts the training parameters that both LightGBM and we have, so that training can continue.

use boskage_model::{Model, Value};

use super::text::Fields;

#[derive(Clone, Copy)]
enum Type {
    Number,
    /// A whole number, where anything below 1 means no limit.
    Count,
    Flag,
    /// Whole numbers, or lists of them, separated by commas.
    List,
}

/// LightGBM's name, our name, the type, and our objective if the parameter belongs to one. The learning
/// rate is handled apart, since a random forest ignores it.
const SHARED: &[(&str, &str, Type, Option<&str>)] = &[
    ("scale_pos_weight", "scale_pos_weight", Type::Number, Some("logistic")),
    ("alpha", "quantile_alpha", Type::Number, Some("quantile")),
    ("alpha", "huber_delta", Type::Number, Some("huber")),
    ("fair_c", "fair_c", Type::Number, Some("fair")),
    ("poisson_max_delta_step", "poisson_max_delta_step", Type::Number, Some("poisson")),
    ("tweedie_variance_power", "tweedie_variance_power", Type::Number, Some("tweedie")),
    ("lambdarank_truncation_level", "rank_top", Type::Count, Some("lambdarank")),
    ("lambdarank_norm", "rank_normalization", Type::Flag, Some("lambdarank")),
    ("num_leaves", "max_leaves", Type::Count, None),
    ("max_depth", "max_depth", Type::Count, None),
    ("min_data_in_leaf", "min_child_samples", Type::Count, None),
    ("min_sum_hessian_in_leaf", "min_child_weight", Type::Number, None),
    ("min_gain_to_split", "min_split_gain", Type::Number, None),
    ("lambda_l1", "reg_alpha", Type::Number, None),
    ("lambda_l2", "reg_lambda", Type::Number, None),
    ("max_delta_step", "max_delta_step", Type::Number, None),
    ("path_smooth", "path_smooth", Type::Number, None),
    ("monotone_constraints", "monotone_constraints", Type::List, None),
    ("interaction_constraints", "interaction_constraints", Type::List, None),
    ("linear_tree", "linear_tree", Type::Flag, None),
    ("feature_fraction", "colsample_bytree", Type::Number, None),
    ("feature_fraction_bynode", "colsample_bynode", Type::Number, None),
    ("max_cat_to_onehot", "max_cat_to_onehot", Type::Count, None),
    ("max_cat_threshold", "max_cat_threshold", Type::Count, None),
    ("cat_smooth", "cat_smooth", Type::Number, None),
    ("cat_l2", "cat_l2", Type::Number, None),
    ("max_bin", "max_bin", Type::Count, None),
];

fn shared(objective: &str) -> impl Iterator<Item = (&'static str, &'static str, Type)> {
    let applicable =
        SHARED.iter().filter(move |(.., only)| only.is_none_or(|only| only == objective));
    applicable.map(|&(theirs, ours, value_type, _)| (theirs, ours, value_type))
}

/// The parameters under our names. A malformed one is kept as a string: it does not affect
/// predictions, and further training will refuse it.
pub(super) fn read(fields: &Fields<'_>, objective: &str) -> Vec<(&'static str, Value)> {
    let is_set = |name| fields.text(name) == Some("1");
    let mut params = vec![("grow_policy", "lossguide".into())];
    for (theirs, ours, value_type) in shared(objective) {
        let Some(text) = fields.text(theirs).filter(|text| !text.is_empty()) else { continue };
        let value = match value_type {
            Type::Number => text.parse().ok().map(Value::Float),
            Type::Count => text.parse().ok().map(|count: i64| count.max(0).into()),
            Type::Flag => Some(is_set(theirs).into()),
            Type::List => list::<i64>(text).or_else(|| list::<Vec<i64>>(text)),
        };
        let is_dropped = match ours {
            // Our default is safer than no limit.
            "max_delta_step" => text == "0",
            // LightGBM's linear leaves do not obey the constraints.
            "monotone_constraints" => is_set("linear_tree"),
            _ => false,
        };
        if !is_dropped {
            params.push((ours, value.unwrap_or_else(|| text.into())));
        }
    }
    match objective {
        "mape" => params.push(("mape_floor", 1.0.into())),
        "logistic" if is_set("is_unbalance") => params.push(("class_weight", "balanced".into())),
        _ => {}
    }
    params
}

fn list<T: serde::de::DeserializeOwned + Into<Value>>(text: &str) -> Option<Value> {
    serde_json::from_str::<Vec<T>>(&format!("[{text}]")).ok().map(Value::from)
}

/// The parameters that are single numbers, under LightGBM's names. A count of 0, which means no limit
/// to us, is left out.
pub(super) fn write(model: &Model) -> impl Iterator<Item = (&'static str, String)> {
    let rate = ("learning_rate", "learning_rate", Type::Number);
    shared(model.objective().unwrap_or_default()).chain([rate]).filter_map(|(theirs, ours, _)| {
        let text = match *model.param(ours)? {
            Value::Bool(flag) => u8::from(flag).to_string(),
            Value::Integer(count) if count > 0 => count.to_string(),
            Value::Float(number) => format!("{number:?}"),
            _ => return None,
        };
        Some((theirs, text))
    })
}
