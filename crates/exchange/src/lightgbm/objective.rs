//! LightGBM's objectives beside ours. The header has one's name, and then its options.

use boskage_model::{Link, Model};
use boskage_runtime::{Result, bail, ensure};

use super::text::parse;
use crate::assembly::Meaning;
use crate::export;

/// What a model without an objective is called. It predicts its margins.
pub(super) const CUSTOM: &str = "custom";

/// LightGBM's name, ours, and the link. A loss that LightGBM lacks is written as the first with the
/// same link.
const OBJECTIVES: &[(&str, &str, Link)] = &[
    (CUSTOM, "custom", Link::Identity),
    ("regression", "squared_error", Link::Identity),
    ("regression_l1", "absolute_error", Link::Identity),
    ("huber", "huber", Link::Identity),
    ("fair", "fair", Link::Identity),
    ("quantile", "quantile", Link::Identity),
    ("mape", "mape", Link::Identity),
    ("lambdarank", "lambdarank", Link::Identity),
    ("rank_xendcg", "rank_xendcg", Link::Identity),
    ("poisson", "poisson", Link::Exp),
    ("gamma", "gamma", Link::Exp),
    ("tweedie", "tweedie", Link::Exp),
    ("binary", "logistic", Link::Sigmoid),
    ("cross_entropy", "logistic", Link::Sigmoid),
    ("cross_entropy_lambda", "cross_entropy_lambda", Link::Softplus),
    ("multiclass", "softmax", Link::Softmax),
    ("multiclassova", "one_vs_all", Link::Sigmoid),
    // Their names before LightGBM 2.3.
    ("xentropy", "logistic", Link::Sigmoid),
    ("xentlambda", "cross_entropy_lambda", Link::Softplus),
];

fn suits(name: &str, outputs: usize) -> bool {
    name == CUSTOM || name.starts_with("multiclass") == (outputs > 1)
}

/// With the factor that the margins are multiplied by before the link.
pub(super) fn read(line: &str, outputs: usize) -> Result<(Meaning, f64)> {
    let mut words = line.split_ascii_whitespace();
    let name = words.next().unwrap_or_default();
    let Some(&(_, objective, mut link)) = OBJECTIVES.iter().find(|it| it.0 == name) else {
        bail!(ModelFile, "its objective \"{name:.40}\" is unknown to this release");
    };
    ensure!(suits(name, outputs), ModelFile, "its objective {name} cannot have {outputs} outputs");
    let mut factor = 1.0;
    for option in words {
        match option.split_once(':').unwrap_or((option, "")) {
            ("sqrt", "") if link == Link::Identity => link = Link::SignedSquare,
            ("sigmoid", text) if link == Link::Sigmoid => factor = parse("sigmoid", text)?,
            ("num_class", text) if text == outputs.to_string() => {}
            _ => bail!(ModelFile, "its objective {name} cannot have the option \"{option:.40}\""),
        }
    }
    ensure!(factor > 0.0, ModelFile, "its sigmoid cannot be {factor}");
    Ok((Meaning { objective, link, params: Vec::new() }, factor))
}

/// The objective's name, and the options that follow it.
pub(super) fn write(model: &Model) -> Result<(&'static str, String)> {
    let (outputs, is_rooted) = (model.outputs(), model.link == Link::SignedSquare);
    let link = if is_rooted { Link::Identity } else { model.link };
    let mut with_link = OBJECTIVES.iter().filter(|it| it.2 == link && suits(it.0, outputs));
    let its_own = with_link.clone().find(|it| Some(it.1) == model.objective());
    let Some(&(name, ..)) = its_own.or_else(|| with_link.next().filter(|_| !is_rooted)) else {
        return Err(export::foreign_link(model));
    };
    let options = match name {
        "binary" => " sigmoid:1".into(),
        "multiclass" => format!(" num_class:{outputs}"),
        "multiclassova" => format!(" num_class:{outputs} sigmoid:1"),
        _ if is_rooted => " sqrt".into(),
        _ => String::new(),
    };
    Ok((name, options))
}
