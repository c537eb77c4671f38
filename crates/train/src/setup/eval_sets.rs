//! The evaluation sets of a fit, and the metrics that are computed on them after each round.

use boskage_runtime::{Result, ensure};

use super::{Context, Fold, Inputs, TrainingTargets};
use crate::metric::{CustomMetric, Evaluator, MetricContext};
use crate::objective::{Targets, Task};
use crate::params::{Metric, Settings};

/// The name of the rows that a fit holds out of its own training set.
const HELD_OUT: &str = "valid";

pub struct EvalSet {
    pub(crate) name: String,
    /// Its place in [`TrainingData::tables`](super::TrainingData::tables).
    pub table: usize,
    pub evaluator: Evaluator,
    /// Whether the model is trained on these very rows, so that they cannot decide early stopping.
    pub(crate) is_training_set: bool,
}

#[derive(Default)]
pub struct EvalSets<'a> {
    pub sets: Vec<EvalSet>,
    pub custom_metrics: Vec<CustomMetric<'a>>,
    pub(super) metrics: Vec<Metric>,
}

impl<'a> EvalSets<'a> {
    /// The user's sets in order, and then the rows that the `fold` holds out.
    pub(super) fn new(
        settings: &Settings,
        inputs: &Inputs<'_, 'a>,
        task: &Task,
        training: &TrainingTargets,
        fold: Option<&Fold>,
        context: &Context,
    ) -> Result<Self> {
        let metrics = choose_metrics(settings, task, inputs)?;
        let unfilled = Self { sets: Vec::new(), custom_metrics: inputs.metrics.clone(), metrics };
        let metric_context = unfilled.metric_context(settings, task, context);
        let eval_set = |name: &str, table, targets: Result<Targets>, is_training_set| {
            let evaluator = targets.and_then(|targets| Evaluator::new(targets, metric_context));
            let evaluator = evaluator.map_err(|error| error.in_set(name))?;
            Ok(EvalSet { name: name.into(), table, evaluator, is_training_set })
        };

        let mut sets = Vec::new();
        let mut last_table = 0;
        for (name, set) in &inputs.evaluations {
            sets.push(if inputs.is_training_set(set) {
                let targets = match fold {
                    Some(fold) => training.given.reweighted(&fold.training),
                    None => training.given.clone(),
                };
                eval_set(name, 0, Ok(targets), true)?
            } else {
                last_table += 1;
                eval_set(name, last_table, Targets::new(set, task, &context.thread_pool), false)?
            });
        }
        if let Some(fold) = fold {
            sets.push(eval_set(HELD_OUT, 0, Ok(training.given.reweighted(&fold.held_out)), false)?);
        }
        sets.extend(class_weighted_copy(&sets, training.class_factors.as_deref(), metric_context)?);

        for (index, EvalSet { name, .. }) in sets.iter().enumerate() {
            let is_new = sets[..index].iter().all(|earlier| earlier.name != *name);
            ensure!(is_new, Parameter, "two evaluation sets are named {name:?}; rename one");
        }
        Ok(Self { sets, ..unfilled })
    }

    pub(super) fn metric_context<'m>(
        &'m self,
        settings: &'m Settings,
        task: &'m Task,
        context: &'m Context,
    ) -> MetricContext<'m> {
        MetricContext {
            custom: &self.custom_metrics,
            metrics: &self.metrics,
            task,
            settings,
            context: &context.shard,
            thread_pool: &context.thread_pool,
        }
    }
}

/// Under class weights, a validation set's plain loss is not what training lowers: it keeps falling
/// while the model unlearns the weights. So unless the user has chosen a metric, early stopping uses a
/// copy of the last validation set that has the `class_factors` and `scale_pos_weight` of training.
fn class_weighted_copy(
    sets: &[EvalSet],
    class_factors: Option<&[f64]>,
    metric_context: MetricContext<'_>,
) -> Result<Option<EvalSet>> {
    let settings = metric_context.settings;
    let has_class_weights = class_factors.is_some() || settings.scale_pos_weight != 1.0;
    let stops_by_default_metric = settings.early_stopping_rounds > 0
        && settings.metric.is_empty()
        && metric_context.custom.is_empty();
    let last = sets.iter().rfind(|set| !set.is_training_set);
    let Some(last) = last.filter(|_| has_class_weights && stops_by_default_metric) else {
        return Ok(None);
    };

    let targets = match class_factors {
        Some(factors) => last.evaluator.targets.with_class_weights(factors),
        None => last.evaluator.targets.clone(),
    };
    let name = format!("{}_weighted", last.name);
    let mut evaluator =
        Evaluator::new(targets, metric_context).map_err(|error| error.in_set(&name))?;
    for metric_term in &mut evaluator.metric_terms {
        metric_term.term = metric_term.term.with_positive_weight(settings.scale_pos_weight);
    }
    Ok(Some(EvalSet { name, table: last.table, evaluator, is_training_set: false }))
}

/// The built-in metrics that were asked for, each once. With none at all, the objective's default.
fn choose_metrics(
    settings: &Settings,
    task: &Task,
    inputs: &Inputs<'_, '_>,
) -> Result<Vec<Metric>> {
    let mut metrics = Vec::new();
    for &metric in &settings.metric {
        metric.check(task)?;
        if !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    let mut names = Vec::from_iter(metrics.iter().map(Metric::to_string));
    for CustomMetric { name, .. } in &inputs.metrics {
        ensure!(!names.contains(name), Parameter, "two metrics are named {name:?}; rename one");
        names.push(name.clone());
    }
    if names.is_empty() && !inputs.disable_default_metric {
        metrics.push(Metric::usual(task)[0]);
    }
    Ok(metrics)
}
