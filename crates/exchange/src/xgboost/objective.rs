//! Maps XGBoost's objectives to ours and back: their links, their settings, and `base_score`.

use std::collections::BTreeMap;
use std::ops::Neg;

use boskage_math::{exp, exp_m1, ln, sigmoid};
use boskage_model::{Link, Model, Value};
use boskage_runtime::{Result, bail, ensure, error};

use super::document::{Objective, Parameters, Section, Version};
use crate::export;
use crate::import::ImportedObjective;

/// The release of XGBoost that our files claim to be from.
pub(super) const VERSION: Version = [3, 4, 0];

/// XGBoost's name, our name, the link of a single output, and the key of its parameters in the file.
/// An objective that XGBoost lacks is exported as the first one here that has the same link.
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

/// The objectives that have a setting, XGBoost's name for the setting, and ours.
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
    let settings = SETTINGS.iter().filter(move |(objectives, ..)| objectives.contains(&objective));
    settings.map(|&(_, theirs, ours)| (theirs, ours))
}

/// XGBoost keeps several quantiles or expectiles from crossing, which changes the link.
fn link_for_outputs(objective: &str, link: Link, outputs: usize, version: Version) -> Link {
    match objective {
        "quantile" if outputs > 1 && version >= [3, 4, 0] => Link::Sorted,
        "expectile" if outputs > 1 => Link::Stacked,
        _ => link,
    }
}

pub(super) fn read(
    given: &Objective,
    outputs: usize,
    version: Version,
) -> Result<ImportedObjective> {
    let Some(&(_, objective, link, section)) =
        OBJECTIVES.iter().find(|&&(name, ..)| name == given.name)
    else {
        bail!(ModelFile, "its objective \"{:.40}\" is unknown to this release", given.name);
    };
    let mut params = Vec::new();
    if let Some(Section::Parameters(settings)) = given.sections.get(section) {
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
    Ok(ImportedObjective {
        name: objective,
        link: link_for_outputs(objective, link, outputs, version),
        params,
    })
}

pub(super) fn write(model: &Model) -> Result<Objective> {
    let outputs = model.outputs();
    let mut with_same_link = OBJECTIVES.iter().filter(|&&(_, objective, link, _)| {
        link_for_outputs(objective, link, outputs, VERSION) == model.link
    });
    let same_loss = with_same_link.clone().find(|&&(_, ours, ..)| Some(ours) == model.objective());
    let &(name, objective, _, section) = same_loss
        .or_else(|| with_same_link.next())
        .ok_or_else(|| export::unsupported_link(model))?;
    ensure!(
        model.link != Link::BestClass
            || (0..outputs).all(|class| model.class_number(class) == class as f64),
        Parameter,
        "it predicts labels that are not 0, 1, 2 and so on, as XGBoost's classes are; train with softmax, \
         or export to ONNX"
    );
    let as_string = |(theirs, ours)| match model.param(ours)? {
        Value::Text(text) => Some((theirs, text.clone())),
        Value::Bool(flag) => Some((theirs, u8::from(*flag).to_string())),
        value => Some((theirs, value.to_string())),
    };
    let classes = has_classes(model.link).then(|| ("num_class", outputs.to_string()));
    let settings = Parameters::of(settings_of(objective).filter_map(as_string).chain(classes));
    let mut sections = BTreeMap::from([(section.into(), Section::Parameters(settings))]);
    if section == "lambdarank_param" {
        // XGBoost 1.7 needs it under this name.
        sections.insert("lambda_rank_param".into(), Section::Parameters(Parameters::default()));
    }
    Ok(Objective { name: name.into(), sections })
}

pub(super) fn has_classes(link: Link) -> bool {
    matches!(link, Link::Softmax | Link::BestClass)
}

/// The intercepts that `base_score` stands for. It has one value for all outputs, or one for each.
pub(super) fn intercepts(
    scores: &[f32],
    link: Link,
    outputs: usize,
    version: Version,
) -> Result<Vec<f64>> {
    /// XGBoost keeps probabilities this far from 0 and 1, and expectiles this far apart.
    const EPSILON: f32 = 1e-6;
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
            // -ln(1 / p - 1), with the odds in `f32` as in XGBoost. That matters when p is near 1.
            Link::Sigmoid if version < [3, 2, 0] => log(1.0 / score - 1.0).map(f64::neg),
            Link::Sigmoid => log(1.0 / score.clamp(EPSILON, 1.0 - EPSILON) - 1.0).map(f64::neg),
            Link::Exp => log(score),
            Link::Stacked if output > 0 => {
                let gap = f64::from((score - scores[(output - 1) % count] - EPSILON).max(EPSILON));
                // The inverse of softplus.
                Some(gap + ln(-exp_m1(-gap)))
            }
            _ => Some(score.into()),
        };
        margin.ok_or_else(|| error!(ModelFile, "its base_score cannot be {score}"))
    };
    (0..outputs).map(margin).collect()
}

/// The `base_score` nearest to this `margin`, within the range that survives a round trip.
pub(super) fn base_score(margin: f64, link: Link) -> f32 {
    (match link {
        Link::Sigmoid => sigmoid(margin.clamp(-10.0, 10.0)).0,
        Link::Exp => exp(margin.clamp(-50.0, 50.0)),
        _ => margin,
    }) as f32
}
