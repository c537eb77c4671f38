//! What the target column says of the task.

use boskage::{Column, Objective, Params, Result};
use boskage_runtime::ensure;
use boskage_train::Settings;

/// The parameters and labels to train with.
pub(crate) struct Task {
    pub(crate) params: Params,
    pub(crate) labels: Column<'static>,
    /// The objective and the reason for it, if the user left the choice to us.
    pub(crate) choice: Option<String>,
}

/// Whole numbers with up to this many values may be classes, so the user is told how to say so.
const FEW_VALUES: usize = 20;

impl Task {
    pub(crate) fn new(params: Params, labels: Column<'static>) -> Result<Self> {
        let settings = Settings::new(&params)?;
        let values = few_whole_values(&labels)?;
        let (objective, choice) = match params.get("objective") {
            Some(_) => (settings.objective, None),
            None => {
                let (objective, reason) = choose(&settings, &labels, values)?;
                (objective, Some(format!("{objective}, because {reason}")))
            }
        };
        // Two numbers become the model's classes, so that its predictions are given in them.
        let is_binary = matches!(objective, Objective::Logistic | Objective::LogisticRaw);
        let labels = match is_binary && values == Some(2) {
            true => {
                let classes = labels.to_categories()?;
                Column::categories((0..labels.len()).map(|row| classes.level(row).cloned()))
            }
            false => labels,
        };
        Ok(Self { params: params.objective(objective), labels, choice })
    }
}

fn choose(
    settings: &Settings,
    labels: &Column<'_>,
    whole_values: Option<usize>,
) -> Result<(Objective, String)> {
    let classes = match (&settings.classes, labels.as_categories()) {
        (Some(classes), _) => Some(classes.len()),
        (None, Some(categories)) => Some(categories.totals(|_| 1).len()),
        _ if settings.class_weight.is_some() => Some(labels.to_categories()?.levels().len()),
        _ => whole_values.filter(|&count| count == 2),
    };
    let Some(classes) = classes else {
        let way_out = match whole_values {
            Some(3..) => "; if they are classes, pass --objective softmax",
            _ => "",
        };
        return Ok((Objective::SquaredError, format!("the target holds numbers{way_out}")));
    };
    ensure!(
        classes <= FEW_VALUES || 2 * classes <= labels.len() || settings.classes.is_some(),
        Data,
        "the target has {classes} different values in {} rows, so they hardly are classes; check \
         --target, or pass --objective softmax",
        labels.len()
    );
    let objective = if classes > 2 { Objective::Softmax } else { Objective::Logistic };
    Ok((objective, format!("the target has {classes} classes")))
}

/// How many distinct values there are, if they are a few whole numbers.
fn few_whole_values(labels: &Column<'_>) -> Result<Option<usize>> {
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
