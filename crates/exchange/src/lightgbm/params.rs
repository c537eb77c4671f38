//! The parameters of training that have a counterpart here.

use boskage_model::{Model, Value};

use super::text::Fields;

#[derive(Clone, Copy)]
enum Form {
    Number,
    /// A whole number, where anything below 1 means none.
    Count,
    Flag,
    /// Whole numbers, or lists of them, with commas between.
    List,
}

/// LightGBM's name and ours, the form of the value, and our objective if it is only for one. The
/// learning rate is not here, since a forest ignores it.
const SHARED: &[(&str, &str, Form, Option<&str>)] = &[
    ("scale_pos_weight", "scale_pos_weight", Form::Number, Some("logistic")),
    ("alpha", "quantile_alpha", Form::Number, Some("quantile")),
    ("alpha", "huber_delta", Form::Number, Some("huber")),
    ("fair_c", "fair_c", Form::Number, Some("fair")),
    ("poisson_max_delta_step", "poisson_max_delta_step", Form::Number, Some("poisson")),
    ("tweedie_variance_power", "tweedie_variance_power", Form::Number, Some("tweedie")),
    ("lambdarank_truncation_level", "rank_top", Form::Count, Some("lambdarank")),
    ("lambdarank_norm", "rank_normalization", Form::Flag, Some("lambdarank")),
    ("num_leaves", "max_leaves", Form::Count, None),
    ("max_depth", "max_depth", Form::Count, None),
    ("min_data_in_leaf", "min_child_samples", Form::Count, None),
    ("min_sum_hessian_in_leaf", "min_child_weight", Form::Number, None),
    ("min_gain_to_split", "min_split_gain", Form::Number, None),
    ("lambda_l1", "reg_alpha", Form::Number, None),
    ("lambda_l2", "reg_lambda", Form::Number, None),
    ("max_delta_step", "max_delta_step", Form::Number, None),
    ("path_smooth", "path_smooth", Form::Number, None),
    ("monotone_constraints", "monotone_constraints", Form::List, None),
    ("interaction_constraints", "interaction_constraints", Form::List, None),
    ("linear_tree", "linear_tree", Form::Flag, None),
    ("feature_fraction", "colsample_bytree", Form::Number, None),
    ("feature_fraction_bynode", "colsample_bynode", Form::Number, None),
    ("max_cat_to_onehot", "max_cat_to_onehot", Form::Count, None),
    ("max_cat_threshold", "max_cat_threshold", Form::Count, None),
    ("cat_smooth", "cat_smooth", Form::Number, None),
    ("cat_l2", "cat_l2", Form::Number, None),
    ("max_bin", "max_bin", Form::Count, None),
];

fn shared(objective: &str) -> impl Iterator<Item = (&'static str, &'static str, Form)> {
    let applying = SHARED.iter().filter(move |it| it.3.is_none_or(|only| only == objective));
    applying.map(|&(theirs, ours, form, _)| (theirs, ours, form))
}

/// Under our names. One that is malformed is kept as text, for whatever needs it to refuse.
pub(super) fn read(fields: &Fields<'_>, objective: &str) -> Vec<(&'static str, Value)> {
    let is_set = |name| fields.text(name) == Some("1");
    let mut params = vec![("grow_policy", "lossguide".into())];
    for (theirs, ours, form) in shared(objective) {
        let Some(text) = fields.text(theirs).filter(|text| !text.is_empty()) else { continue };
        let value = match form {
            Form::Number => text.parse().ok().map(Value::Float),
            Form::Count => text.parse().ok().map(|count: i64| count.max(0).into()),
            Form::Flag => Some(is_set(theirs).into()),
            Form::List => list::<i64>(text).or_else(|| list::<Vec<i64>>(text)),
        };
        let is_void = match ours {
            // Ours then has a default that is safer than no limit.
            "max_delta_step" => text == "0",
            // LightGBM's slopes do not obey them.
            "monotone_constraints" => is_set("linear_tree"),
            _ => false,
        };
        if !is_void {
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

/// Those that are single numbers, under LightGBM's names. It has no way to say that a count has no
/// limit, but to leave it out.
pub(super) fn write(model: &Model) -> impl Iterator<Item = (&'static str, String)> {
    let rate = ("learning_rate", "learning_rate", Form::Number);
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
