//! Classification labels: finding the classes, numbering them, and weighting them.

use std::sync::Arc;

use boskage_collective::Collective;
use boskage_data::{Categories, Level, Levels, StoredLevel};
use boskage_runtime::{Result, bail, ensure, short_list};

use super::missing_label;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, TaskKind, WeightedRows};
use crate::params::{ClassWeight, MAX_CLASSES, Objective, Settings};

/// The classes of a training set, over all shards. `None` if its labels are read as numbers.
///
/// A multiclass objective always has classes. A binary or custom one has them if the labels are one
/// column of categories, or if `classes` or `class_weight` is set.
pub(crate) fn find_classes(
    data: &Dataset<'_>,
    settings: &Settings,
    collective: &(dyn Collective + 'static),
) -> Result<Option<Levels>> {
    let objective = settings.objective;
    let task_kind = ObjectiveSpec::of(objective).task;
    let has_class_parameters = settings.classes.is_some() || settings.class_weight.is_some();
    let is_categorical = collective.total(data.labels[0].as_categories().is_some().into())? > 0;
    let has_classes = if task_kind == TaskKind::Binary || objective == Objective::Custom {
        has_class_parameters || (is_categorical && data.labels.len() == 1)
    } else {
        task_kind == TaskKind::Multiclass
    };
    if !has_classes {
        ensure!(
            !has_class_parameters,
            Parameter,
            "classes and class_weight are for classification, but the objective is {objective}"
        );
        return Ok(None);
    }

    let classes = match &settings.classes {
        Some(classes) => classes.clone(),
        None => {
            let own = Vec::from_iter(distinct_labels(data)?.into_iter().map(StoredLevel));
            collective.share(own)?.into_iter().flatten().map(|StoredLevel(class)| class).collect()
        }
    };
    let count = classes.len();
    let listed = short_list(classes.iter());
    ensure!(
        count >= 2,
        Data,
        "the labels hold only one class, {listed}; list the others in the parameter classes"
    );
    ensure!(
        count <= MAX_CLASSES,
        Data,
        "the labels hold {count} classes, and the limit is {MAX_CLASSES}; for regression, use the \
         objective squared_error"
    );
    ensure!(
        count == 2 || task_kind != TaskKind::Binary,
        Data,
        "{objective} is for two classes, but there are {count}: {listed}; use softmax"
    );
    Ok(Some(classes))
}

/// A warning, if the classes that were found in this many `rows` look like a mistake.
pub(crate) fn class_warning(classes: &Levels, rows: u64) -> Option<String> {
    /// Up to this many classes are plausible however few the rows are.
    const FEW_CLASSES: usize = 20;
    let count = classes.len();
    if count > FEW_CLASSES && 2 * count as u64 > rows {
        return Some(format!(
            "the labels hold {count} classes in {rows} rows; for regression, use the objective \
             squared_error"
        ));
    }
    let (one, other) = classes.twins()?;
    Some(format!("the labels {one} and {other} look alike, but count as different classes"))
}

fn label_categories(data: &Dataset<'_>) -> Result<Arc<Categories>> {
    data.label_categories().map_err(|error| error.within("label"))
}

/// The distinct labels of this shard's rows that have weight.
fn distinct_labels(data: &Dataset<'_>) -> Result<Vec<Level>> {
    let categories = label_categories(data)?;
    let is_fractional = |label: &Level| matches!(label, Level::Float(_));
    if let Some((row, label)) = categories.find(is_fractional, |row| data.has_weight(row)) {
        bail!(
            Row("label", row),
            "{label} is not a class; classes are whole numbers or text, not \
             continuous values, unless the parameter classes lists them"
        );
    }
    let counts = categories.totals(|row| data.has_weight(row).into());
    Ok(counts.into_iter().map(|(label, _)| label).collect())
}

/// The index of each row's label among the `classes`. Rows of weight 0 get 0.
pub(super) fn class_indices(data: &Dataset<'_>, classes: &Levels) -> Result<Vec<f64>> {
    let categories = label_categories(data)?;
    let class_by_category =
        Vec::from_iter(categories.levels().iter().map(|label| classes.code(label)));
    let mut indices = vec![0.0; categories.len()];
    for row in (0..categories.len()).filter(|&row| data.has_weight(row)) {
        let category = categories.position(row).ok_or_else(|| missing_label("label", row))?;
        let Some(class) = class_by_category[category] else {
            let label = &categories.levels()[category];
            let classes = short_list(classes.iter());
            bail!(Row("label", row), "{label} is not one of the classes {classes}");
        };
        indices[row] = class as f64;
    }
    Ok(indices)
}

/// The factor that `class_weight` puts on the weights of each class.
pub(crate) fn class_weight_factors(
    class_weight: &ClassWeight,
    classes: &Levels,
    rows: WeightedRows<'_>,
) -> Result<Vec<f64>> {
    let mut factors = vec![1.0; classes.len()];
    match class_weight {
        ClassWeight::Listed(pairs) => {
            for (label, factor) in pairs {
                let Some(class) = classes.code(label) else {
                    let classes = short_list(classes.iter());
                    bail!(Parameter, "class_weight lists {label}, but the classes are {classes}");
                };
                factors[class] = *factor;
            }
        }
        // Every class that has rows ends up with `total / classes` of the weight.
        ClassWeight::Balanced => {
            let total = rows.total_weight()?;
            let weights = rows.sum(classes.len(), |row, sums| sums.add(row.label as usize, 1.0))?;
            for (factor, weight) in factors.iter_mut().zip(&weights) {
                if weight.value() > 0.0 {
                    *factor = total.ratio(weight) / classes.len() as f64;
                }
            }
        }
    }
    Ok(factors)
}
