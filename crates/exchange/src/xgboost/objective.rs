//! XGBoost's objectives beside ours: their links, their settings, and what `base_score` means.

use std::collections::BTreeMap;

use boskage_math::{exp, exp_m1, ln, sigmoid};
use boskage_model::{Link, Model, Value};
use boskage_runtime::{Result, bail, ensure, error};

use super::document::{Group, Objective, Settings, Version};
use crate::assembly::Meaning;
use crate::export;

/// The release whose meanings we write.
pub(super) const VERSION: Version = [3, 4, 0];

/// XGBoost's name, ours, the link of one output, and the group that holds its settings. A loss that
/// XGBoost lacks is written as the first with the same link.
const OBJECTIVES: &[(&str, &str, Link, &str)] = &[
    ("reg:squarederror", "squared_error", Link::Identity, "reg_loss_param"),
    ("reg:linear", "squared_error", Link::Identity, "reg_loss_param"),
    ("reg:squaredlogerror", "squared_log_error", Link::Identity, "reg_loss_param"),
    ("reg:absoluteerror", "absolute_error", Link::Identity, "reg_loss_param"),
    ("reg:pseudohubererror", "pseudo_huber", Link::Identity, "pseudo_huber_param"),
    ("reg:quantileerror", "quantile", Link::Identity, "quantile_loss_param"),
    ("reg:expectileerror", "expectile", Link::Identity, "expectile_loss_param"),
    ("count:poisson", "poisson", Link::Exp, "poisson_regression_param"),
    ("reg:gamma", "gamma", Link::Exp, "reg_loss_param"),
    ("reg:tweedie", "tweedie", Link::Exp, "tweedie_regression_param"),
    ("survival:cox", "cox", Link::Exp, "reg_loss_param"),
    ("survival:aft", "aft", Link::Exp, "aft_loss_param"),
    ("binary:logistic", "logistic", Link::Sigmoid, "reg_loss_param"),
    ("reg:logistic", "logistic", Link::Sigmoid, "reg_loss_param"),
    ("binary:logitraw", "logistic_raw", Link::Identity, "reg_loss_param"),
    ("binary:hinge", "hinge", Link::Step, "reg_loss_param"),
    ("multi:softprob", "softmax", Link::Softmax, "softmax_multiclass_param"),
    ("multi:softmax", "softmax_class", Link::BestClass, "softmax_multiclass_param"),
    ("rank:ndcg", "lambdarank", Link::Identity, "lambdarank_param"),
    ("rank:map", "lambdarank_map", Link::Identity, "lambdarank_param"),
    ("rank:pairwise", "pairwise", Link::Identity, "lambdarank_param"),
];

/// Our objectives that have a setting, with XGBoost's name for it and ours.
const SETTINGS: &[(&[&str], &str, &str)] = &[
    (&["logistic", "logistic_raw"], "scale_pos_weight", "scale_pos_weight"),
    (&["pseudo_huber"], "huber_slope", "huber_delta"),
    (&["quantile"], "quantile_alpha", "quantile_alpha"),
    (&["expectile"], "expectile_alpha", "quantile_alpha"),
    (&["poisson"], "max_delta_step", "poisson_max_delta_step"),
    (&["tweedie"], "tweedie_variance_power", "tweedie_variance_power"),
    (&["aft"], "aft_loss_distribution", "aft_distribution"),
    (&["aft"], "aft_loss_distribution_scale", "aft_scale"),
    (&["lambdarank"], "ndcg_exp_gain", "ndcg_exp_gain"),
];

fn settings_of(objective: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let its_own = SETTINGS.iter().filter(move |(objectives, ..)| objectives.contains(&objective));
    its_own.map(|&(_, theirs, ours)| (theirs, ours))
}

fn link_of_all(objective: &str, link: Link, outputs: usize, version: Version) -> Link {
    match objective {
        "quantile" if outputs > 1 && version >= [3, 4, 0] => Link::Sorted,
        "expectile" if outputs > 1 => Link::Stacked,
        _ => link,
    }
}

pub(super) fn read(given: &Objective, outputs: usize, version: Version) -> Result<Meaning> {
    let Some(&(_, objective, link, group)) = OBJECTIVES.iter().find(|it| it.0 == given.name) else {
        bail!(ModelFile, "its objective \"{:.40}\" is unknown to this release", given.name);
    };
    let mut params = Vec::new();
    if let Some(Group::Settings(settings)) = given.groups.get(group) {
        for (theirs, ours) in settings_of(objective) {
            let Some(text) = settings.0.get(theirs) else { continue };
            // The decimal that the user wrote, rather than its `f32`.
            let decimal =
                |number: &f32| Value::Float(number.to_string().parse().unwrap_or(f64::NAN));
            let value = match settings.list(theirs).as_deref() {
                Ok([flag]) if ours == "ndcg_exp_gain" => Value::Bool(*flag != 0.0),
                Ok([number]) => decimal(number),
                Ok(numbers) => Value::List(numbers.iter().map(decimal).collect()),
                Err(_) => text.as_str().into(),
            };
            params.push((ours, value));
        }
    }
    Ok(Meaning { objective, link: link_of_all(objective, link, outputs, version), params })
}

pub(super) fn write(model: &Model) -> Result<Objective> {
    let outputs = model.outputs();
    let mut with_link = OBJECTIVES.iter().filter(|&&(_, objective, link, _)| {
        link_of_all(objective, link, outputs, VERSION) == model.link
    });
    let its_own = with_link.clone().find(|it| Some(it.1) == model.objective());
    let &(name, objective, _, group) =
        its_own.or_else(|| with_link.next()).ok_or_else(|| export::foreign_link(model))?;
    ensure!(
        model.link != Link::BestClass || (0..outputs).all(|at| model.class_number(at) == at as f64),
        Parameter,
        "it predicts labels that are not 0, 1, 2 and so on, as classes are there; train by softmax, \
         or export to ONNX"
    );
    let spelt = |(theirs, ours)| match model.param(ours)? {
        Value::Text(text) => Some((theirs, text.clone())),
        Value::Bool(flag) => Some((theirs, u8::from(*flag).to_string())),
        value => Some((theirs, value.to_string())),
    };
    let classes = has_classes(model.link).then(|| ("num_class", outputs.to_string()));
    let settings = Settings::of(settings_of(objective).filter_map(spelt).chain(classes));
    let mut groups = BTreeMap::from([(group.into(), Group::Settings(settings))]);
    if group == "lambdarank_param" {
        // XGBoost 1.7 needs it under this name.
        groups.insert("lambda_rank_param".into(), Group::Settings(Settings::default()));
    }
    Ok(Objective { name: name.into(), groups })
}

pub(super) fn has_classes(link: Link) -> bool {
    matches!(link, Link::Softmax | Link::BestClass)
}

/// The margins that these values of `base_score` stand for: one for all outputs, or one for each.
pub(super) fn intercepts(
    scores: &[f32],
    link: Link,
    outputs: usize,
    version: Version,
) -> Result<Vec<f64>> {
    const LEAST: f32 = 1e-6;
    let count = scores.len();
    ensure!(
        [1, outputs].contains(&count),
        ModelFile,
        "it has {count} intercepts for {outputs} outputs"
    );
    let log = |x: f32| (x > 0.0 && x.is_finite()).then(|| ln(f64::from(x)));
    let margin = |output: usize| {
        let score = scores[output % count];
        let margin = match link {
            // XGBoost's rounding of the odds shows where a probability is near 1.
            Link::Sigmoid if version < [3, 2, 0] => log(1.0 / score - 1.0).map(|it| -it),
            Link::Sigmoid => log(1.0 / score.clamp(LEAST, 1.0 - LEAST) - 1.0).map(|it| -it),
            Link::Exp => log(score),
            Link::Stacked if output > 0 => {
                let gap = f64::from((score - scores[(output - 1) % count] - LEAST).max(LEAST));
                Some(gap + ln(-exp_m1(-gap)))
            }
            _ => Some(score.into()),
        };
        margin.ok_or_else(|| error!(ModelFile, "its base_score cannot be {score}"))
    };
    (0..outputs).map(margin).collect()
}

/// A `base_score` for about this `margin`.
pub(super) fn base_score(margin: f64, link: Link) -> f32 {
    (match link {
        Link::Sigmoid => sigmoid(margin.clamp(-10.0, 10.0)).0,
        Link::Exp => exp(margin.clamp(-50.0, 50.0)),
        _ => margin,
    }) as f32
}
