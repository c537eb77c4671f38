//! The classes that labels stand for.

use std::sync::Arc;

use boskage_collective::Collective;
use boskage_data::{Categories, Level, Levels, StoredLevel};
use boskage_runtime::{Result, bail, ensure, short_list};

use super::missing;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, TaskKind, WeightedRows};
use crate::params::{ClassWeight, MAX_CLASSES, Objective, Settings};

/// The classes of a training set, if the objective has any.
pub(crate) fn find_classes(
    data: &Dataset<'_>,
    settings: &Settings,
    collective: &(dyn Collective + 'static),
) -> Result<Option<Levels>> {
    let (objective, task_kind) = (settings.objective, ObjectiveSpec::of(settings.objective).task);
    let are_asked_for = settings.classes.is_some() || settings.class_weight.is_some();
    let is_categorical = collective.total(data.labels[0].as_categories().is_some().into())? > 0;
    if task_kind == TaskKind::Binary || objective == Objective::Custom {
        if !are_asked_for && (!is_categorical || data.labels.len() > 1) {
            return Ok(None);
        }
    } else if task_kind != TaskKind::Multiclass {
        ensure!(
            !are_asked_for,
            Parameter,
            "classes and class_weight are for classification, but the objective is {objective}"
        );
        return Ok(None);
    }
    let classes = match &settings.classes {
        Some(classes) => classes.clone(),
        None => {
            let mine = Vec::from_iter(distinct(data)?.into_iter().map(StoredLevel));
            collective.share(mine)?.into_iter().flatten().map(|class| class.0).collect()
        }
    };
    let (count, listed) = (classes.len(), short_list(classes.iter()));
    ensure!(
        count >= 2,
        Data,
        "the labels hold only one class, {listed}; list the others in the parameter classes"
    );
    ensure!(
        count <= MAX_CLASSES,
        Data,
        "the labels hold {count} classes, and the limit is {MAX_CLASSES}; if they are amounts, use \
         the objective squared_error"
    );
    ensure!(
        count == 2 || task_kind != TaskKind::Binary,
        Data,
        "{objective} is for two classes, but there are {count}: {listed}; use softmax"
    );
    Ok(Some(classes))
}

/// What the user should hear of, if the classes that were found in so many `rows` look like a mistake.
pub(crate) fn class_warning(classes: &Levels, rows: u64) -> Option<String> {
    const FEW: usize = 20;
    let count = classes.len();
    if count > FEW && 2 * count as u64 > rows {
        return Some(format!(
            "the labels hold {count} classes in {rows} rows; if they are amounts, use the objective \
             squared_error"
        ));
    }
    let (one, other) = classes.twins()?;
    Some(format!("the labels {one} and {other} look alike, but count as different classes"))
}

fn categories(data: &Dataset<'_>) -> Result<Arc<Categories>> {
    data.label_categories().map_err(|error| error.within("label"))
}

fn distinct(data: &Dataset<'_>) -> Result<Vec<Level>> {
    let categories = categories(data)?;
    let is_amount = |level: &Level| matches!(level, Level::Float(_));
    if let Some((row, label)) = categories.find(is_amount, |row| data.has_weight(row)) {
        bail!(
            Row("label", row),
            "{label} is not a class; classes are whole numbers or text, not \
             continuous values, unless the parameter classes lists them"
        );
    }
    let present = categories.totals(|row| data.has_weight(row).into());
    Ok(present.into_iter().map(|(level, _)| level).collect())
}

/// Each label's position among the `classes`.
pub(super) fn positions(data: &Dataset<'_>, classes: &Levels) -> Result<Vec<f64>> {
    let categories = categories(data)?;
    let codes: Vec<_> = categories.levels().iter().map(|level| classes.code(level)).collect();
    let mut positions = vec![0.0; categories.len()];
    for row in (0..categories.len()).filter(|&row| data.has_weight(row)) {
        let position = categories.position(row).ok_or_else(|| missing("label", row))?;
        let Some(code) = codes[position] else {
            let (label, classes) = (&categories.levels()[position], short_list(classes.iter()));
            bail!(Row("label", row), "{label} is not one of the classes {classes}");
        };
        positions[row] = code as f64;
    }
    Ok(positions)
}

/// The factor on the weights of each class.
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
        ClassWeight::Balanced => {
            let total = rows.total_weight()?;
            let sums = rows.sum(classes.len(), |row, sums| sums.add(row.label as usize, 1.0))?;
            for (factor, sum) in factors.iter_mut().zip(&sums).filter(|(_, sum)| sum.value() > 0.0)
            {
                *factor = total.ratio(sum) / classes.len() as f64;
            }
        }
    }
    Ok(factors)
}
