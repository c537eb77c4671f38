//! Labels as the numbers that a loss reads, and the classes that they stand for.

use std::sync::Arc;

use boskage_data::{Categories, Level, Levels};
use boskage_runtime::{Result, Workers, bail, ensure, short_list};

use crate::params::ClassWeight;
use crate::weighted_sums::WeightedRows;
use crate::{Collective, Dataset, Loss, Objective, Settings};

pub(crate) const MAX_CLASSES: usize = 10_000;

/// A dataset's labels, read once.
pub(crate) struct Labels<'a> {
    data: &'a Dataset<'a>,
    /// Present if the labels are classes.
    categories: Option<Arc<Categories>>,
}

impl<'a> Labels<'a> {
    /// The labels of a training set, and their classes if the objective has any.
    pub(crate) fn for_training(
        data: &'a Dataset<'a>,
        settings: &Settings,
        collective: &(dyn Collective + 'static),
    ) -> Result<(Self, Option<Levels>)> {
        let objective = settings.objective;
        let asks_for_classes = settings.classes.is_some() || settings.class_weight.is_some();
        let is_binary = matches!(objective, Objective::Logistic | Objective::LogisticRaw);
        if objective == Objective::SquaredError {
            ensure!(
                !asks_for_classes,
                Parameter,
                "classes and class_weight are for classification, but the objective is {objective}"
            );
            return Ok((Self::new(data, false)?, None));
        }
        let is_categorical = collective.total(data.labels.as_categories().is_some().into())? > 0;
        if is_binary && !asks_for_classes && !is_categorical {
            return Ok((Self::new(data, false)?, None));
        }
        let labels = Self::new(data, true)?;
        let classes = match &settings.classes {
            Some(classes) => classes.clone(),
            None => collective.share(labels.distinct()?)?.into_iter().flatten().collect(),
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
            "the labels hold {count} classes, and the limit is {MAX_CLASSES}; if they are \
             amounts, use the objective squared_error"
        );
        ensure!(
            count == 2 || !is_binary,
            Data,
            "{objective} is for two classes, but there are {count}: {listed}; use softmax"
        );
        Ok((labels, Some(classes)))
    }

    pub(crate) fn new(data: &'a Dataset<'a>, are_classes: bool) -> Result<Self> {
        let categories = are_classes.then(|| data.labels.to_categories()).transpose();
        Ok(Self { data, categories: categories.map_err(|error| error.within("label"))? })
    }

    fn counts(&self, row: usize) -> bool {
        self.data.weights.as_ref().is_none_or(|weights| weights[row] > 0.0)
    }

    fn distinct(&self) -> Result<Vec<Level>> {
        let Some(categories) = &self.categories else { return Ok(Vec::new()) };
        let is_amount = |level: &Level| matches!(level, Level::Float(_));
        if let Some((row, label)) = categories.find(is_amount, |row| self.counts(row)) {
            bail!(
                Data,
                "label, row {row}: {label} is not a class; classes are whole numbers or text, \
                 unless the parameter classes lists them"
            );
        }
        let present = categories.totals(|row| self.counts(row).into());
        Ok(present.into_iter().map(|(level, _)| level).collect())
    }

    /// Each label as a number, or as its position among the `classes`. Rows of weight 0 get 0.
    pub(crate) fn encode(
        &self,
        classes: Option<&Levels>,
        (objective, loss): (Objective, Loss),
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        const ROWS_PER_TASK: usize = 1 << 16;
        let codes = self.categories.as_ref().zip(classes).map(|(categories, classes)| {
            let codes: Vec<_> =
                categories.levels().iter().map(|level| classes.code(level)).collect();
            (categories, classes, codes)
        });
        let range = loss.label_range();
        let mut encoded = vec![0.0; self.data.labels.len()];
        let tasks = (0..).step_by(ROWS_PER_TASK).zip(encoded.chunks_mut(ROWS_PER_TASK));
        workers.try_map(tasks, |(first, labels)| {
            if codes.is_none() {
                self.data
                    .labels
                    .read_numbers(first, labels)
                    .map_err(|error| error.within("label"))?;
            }
            for (row, label) in (first..).zip(labels) {
                if !self.counts(row) {
                    *label = 0.0;
                } else if let Some((categories, classes, codes)) = &codes {
                    let Some(position) = categories.position(row) else { return missing(row) };
                    let Some(code) = codes[position] else {
                        let (label, classes) =
                            (&categories.levels()[position], short_list(classes.iter()));
                        bail!(
                            Data,
                            "label, row {row}: {label} is not one of the classes {classes}"
                        );
                    };
                    *label = code as f64;
                } else if !range.contains(label) {
                    return if label.is_nan() {
                        missing(row)
                    } else {
                        out_of_range(row, *label, objective, loss)
                    };
                }
            }
            Ok(())
        })?;
        Ok(encoded)
    }
}

fn missing(row: usize) -> Result<()> {
    bail!(Data, "label, row {row}: it is missing (NaN); drop the row, or give it weight 0")
}

fn out_of_range(row: usize, label: f64, objective: Objective, loss: Loss) -> Result<()> {
    let way_out = match loss {
        Loss::Logistic { .. } => {
            "; for two classes with other labels, list them in the parameter classes"
        }
        _ => "",
    };
    let (least, most) = loss.label_range().into_inner();
    bail!(
        Data,
        "label, row {row}: {label:?} is outside [{least:?}, {most:?}], which {objective} needs{way_out}"
    )
}

/// The rows' weights times those of their classes.
pub(crate) fn weigh_classes(
    class_weight: &ClassWeight,
    classes: &Levels,
    rows: &WeightedRows<'_>,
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
    let weight = |row: usize| rows.weights.map_or(1.0, |weights| weights[row]);
    Ok(rows
        .labels
        .iter()
        .enumerate()
        .map(|(row, &class)| weight(row) * factors[class as usize])
        .collect())
}
