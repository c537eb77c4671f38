//! Infers the objective from the labels. `docs/command-line.md` lists the rules.

use boskage_collective::Collective;
use boskage_data::Column;
use boskage_runtime::{Result, ensure};

use super::EstimatorKind;
use crate::dataset::Dataset;
use crate::objective::targets::find_classes;
use crate::params::{Objective, Params, Settings};

/// Labels with up to this many distinct values could well be classes.
const FEW_VALUES: usize = 20;

/// What the caller knows about the labels beyond their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelHint {
    None,
    /// The dataset's bounds were made from a column of times and a column of event flags.
    TimeAndEvent,
    /// The user has chosen this estimator.
    Estimator(EstimatorKind),
}

#[derive(Clone, Debug)]
pub struct InferredObjective {
    pub objective: Objective,
    /// Completes the sentence "The objective is X, because ...".
    pub reason: String,
}

/// The objective for a user who has named none.
///
/// Only an estimator's hint works on a cluster, where it counts the classes of every shard in
/// `collective`.
pub fn infer_objective(
    params: &Params,
    data: &Dataset<'_>,
    hint: LabelHint,
    collective: &(dyn Collective + 'static),
) -> Result<InferredObjective> {
    let (objective, reason) = match (hint, &data.labels[..]) {
        (LabelHint::Estimator(EstimatorKind::Classifier), _) => {
            return for_classifier(params, data, collective);
        }
        (LabelHint::Estimator(EstimatorKind::Regressor), _) => {
            (Objective::SquaredError, "the estimator is a regressor")
        }
        (LabelHint::Estimator(EstimatorKind::Ranker), _) => {
            (Objective::LambdaRank, "the estimator is a ranker")
        }
        (LabelHint::TimeAndEvent, _) => (Objective::Cox, "the target is a time until an event"),
        _ if data.has_bounds => (Objective::Aft, "the times have bounds"),
        _ if params.get("quantile_alpha").is_some() => {
            (Objective::Quantile, "quantile_alpha is set")
        }
        (_, [relevance]) if data.queries.is_some() && relevance.as_categories().is_none() => {
            (Objective::LambdaRank, "the rows come in groups")
        }
        (_, [labels]) => return for_one_target(params, labels),
        (_, targets) if targets.iter().all(is_zero_or_one) => {
            (Objective::Logistic, "every target is 0 or 1")
        }
        _ => (Objective::SquaredError, "the targets hold numbers"),
    };
    Ok(InferredObjective { objective, reason: reason.into() })
}

fn for_classes(count: usize) -> InferredObjective {
    let objective = if count > 2 { Objective::Softmax } else { Objective::Logistic };
    InferredObjective { objective, reason: format!("the target has {count} classes") }
}

/// The labels are known to be classes.
fn for_classifier(
    params: &Params,
    data: &Dataset<'_>,
    collective: &(dyn Collective + 'static),
) -> Result<InferredObjective> {
    let settings = class_settings(params)?;
    let has_rows = (0..data.table.rows()).any(|row| data.has_weight(row));
    // Each of several targets has two classes. Without rows, training itself reports the error.
    if data.labels.len() > 1 || collective.total(has_rows.into())? == 0 {
        return Ok(for_classes(2));
    }
    let classes = find_classes(data, &settings, collective)?;
    Ok(for_classes(classes.map_or(2, |classes| classes.len())))
}

/// The labels may be classes or numbers.
fn for_one_target(params: &Params, labels: &Column<'_>) -> Result<InferredObjective> {
    let listed_classes = class_settings(params)?.classes;
    let whole_values = count_few_whole_values(labels)?;
    let class_count = match (&listed_classes, labels.as_categories()) {
        (Some(classes), _) => classes.len(),
        (None, Some(categories)) => categories.totals(|_| 1).len(),
        _ if params.get("class_weight").is_some() => labels.to_categories()?.levels().len(),
        _ if whole_values == Some(2) => 2,
        _ => {
            let advice = match whole_values {
                Some(3..) => "; if they are classes, set the objective to softmax",
                _ => "",
            };
            let reason = format!("the target holds numbers{advice}");
            return Ok(InferredObjective { objective: Objective::SquaredError, reason });
        }
    };
    ensure!(
        class_count <= FEW_VALUES || 2 * class_count <= labels.len() || listed_classes.is_some(),
        Data,
        "the target has {class_count} different values in {} rows, which is too many for classes; \
         check the target, or set the objective to softmax",
        labels.len()
    );
    Ok(for_classes(class_count))
}

/// The settings of a multiclass fit with only the parameter `classes`. The other parameters cannot
/// be checked before the objective is known.
fn class_settings(params: &Params) -> Result<Settings> {
    let mut only_classes = Params::new().objective(Objective::Softmax);
    if let Some(classes) = params.get("classes") {
        only_classes.set("classes", classes.clone())?;
    }
    Settings::new(&only_classes)
}

/// For a binary `objective`, turns labels that are two whole numbers into classes. The model then
/// predicts those numbers, such as -1 and 1. Returns `None` if `data` needs no change.
pub fn with_binary_classes<'a>(
    data: &Dataset<'a>,
    objective: Objective,
) -> Result<Option<Dataset<'a>>> {
    use Objective::{Focal, Hinge, Logistic, LogisticRaw};
    if let (Logistic | LogisticRaw | Focal | Hinge, [labels]) = (objective, &data.labels[..])
        && count_few_whole_values(labels)? == Some(2)
    {
        let categories = labels.to_categories()?;
        let classes = (0..labels.len()).map(|row| categories.level(row).cloned());
        return data.relabelled(vec![Column::categories(classes)]).map(Some);
    }
    Ok(None)
}

/// Missing labels are ignored.
fn is_zero_or_one(labels: &Column<'_>) -> bool {
    let is_flag = |label: f64| label == 0.0 || label == 1.0 || label.is_nan();
    labels.to_numbers().is_ok_and(|labels| labels.into_iter().all(is_flag))
}

/// The number of distinct labels, if all are whole numbers and there are at most [`FEW_VALUES`].
fn count_few_whole_values(labels: &Column<'_>) -> Result<Option<usize>> {
    if labels.as_categories().is_some() {
        return Ok(None);
    }
    let mut distinct: Vec<f64> = Vec::new();
    for label in labels.to_numbers().map_err(|error| error.within("label"))? {
        if !label.is_nan() && !distinct.contains(&label) {
            distinct.push(label);
        }
        if distinct.len() > FEW_VALUES {
            return Ok(None);
        }
    }
    Ok(distinct.iter().all(|label| label.fract() == 0.0).then_some(distinct.len()))
}
