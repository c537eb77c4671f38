//! Maps LightGBM's objectives to ours and back. The header has a line such as
//! `objective=binary sigmoid:1`: a name, and then options.

use boskage_model::{Link, Model};
use boskage_runtime::{Result, bail, ensure};

use super::text::parse;
use crate::export;
use crate::import::ImportedObjective;

/// The name for a model that has no objective line. It predicts its margins.
pub(super) const CUSTOM: &str = "custom";

/// LightGBM's name, our name, and the link. An objective that LightGBM lacks is exported as the first
/// one here that has the same link.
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

fn allows_outputs(name: &str, outputs: usize) -> bool {
    name == CUSTOM || name.starts_with("multiclass") == (outputs > 1)
}

/// Also returns the option `sigmoid`: the factor that multiplies the margins before the link.
pub(super) fn read(line: &str, outputs: usize) -> Result<(ImportedObjective, f64)> {
    let mut words = line.split_ascii_whitespace();
    let name = words.next().unwrap_or_default();
    let Some(&(_, objective, mut link)) = OBJECTIVES.iter().find(|&&(known, ..)| known == name)
    else {
        bail!(ModelFile, "its objective \"{name:.40}\" is unknown to this release");
    };
    ensure!(
        allows_outputs(name, outputs),
        ModelFile,
        "its objective {name} cannot have {outputs} outputs"
    );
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
    Ok((ImportedObjective { name: objective, link, params: Vec::new() }, factor))
}

/// The objective's name, and the options that follow it.
pub(super) fn write(model: &Model) -> Result<(&'static str, String)> {
    let (outputs, has_sqrt) = (model.outputs(), model.link == Link::SignedSquare);
    let link = if has_sqrt { Link::Identity } else { model.link };
    let mut with_same_link = OBJECTIVES
        .iter()
        .filter(|&&(name, _, its_link)| its_link == link && allows_outputs(name, outputs));
    let same_loss = with_same_link.clone().find(|&&(_, ours, _)| Some(ours) == model.objective());
    let Some(&(name, ..)) = same_loss.or_else(|| with_same_link.next().filter(|_| !has_sqrt))
    else {
        return Err(export::unsupported_link(model));
    };
    let options = match name {
        "binary" => " sigmoid:1".into(),
        "multiclass" => format!(" num_class:{outputs}"),
        "multiclassova" => format!(" num_class:{outputs} sigmoid:1"),
        _ if has_sqrt => " sqrt".into(),
        _ => String::new(),
    };
    Ok((name, options))
}
