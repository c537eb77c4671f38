//! The sets that a fit is measured on, and by what.

use boskage_runtime::{Result, ensure};

use super::{Inputs, Problem};
use crate::folds::Fold;
use crate::metric::Evaluator;
use crate::{CustomMetric, Dataset, Metric, Settings, Targets, Task};

/// The name of the rows that a fit holds out of its own training set.
const HELD_OUT: &str = "valid";

/// An evaluation set.
pub struct EvalSet {
    pub(crate) name: String,
    /// Which of the problem's tables it is measured on.
    pub table: usize,
    pub evaluator: Evaluator,
    /// Whether the model learns from these very rows, so that they cannot tell when to stop.
    pub(crate) is_training_set: bool,
}

impl<'a> Problem<'a> {
    pub(super) fn add_eval_sets(
        &mut self,
        inputs: &Inputs<'_, 'a>,
        fold: Option<&Fold>,
    ) -> Result<()> {
        let given = inputs.evaluations.iter().map(|(name, set)| (&name[..], Some(*set)));
        for (name, set) in given.chain(fold.map(|_| (HELD_OUT, None))) {
            let is_training_set = set.is_some_and(|set| std::ptr::eq(set, inputs.data));
            let mut prepare = || {
                let (table, targets) = match (set.filter(|_| !is_training_set), fold) {
                    (Some(set), _) => self.add_evaluation_table(set, inputs.data)?,
                    (None, None) => (0, self.targets.clone()),
                    (None, Some(fold)) if is_training_set => {
                        (0, self.targets.reweighted(&fold.training))
                    }
                    (None, Some(fold)) => (0, self.targets.reweighted(&fold.held_out)),
                };
                let evaluator = Evaluator::new(targets, self.measures())?;
                Ok(EvalSet { name: name.into(), table, evaluator, is_training_set })
            };
            let eval_set: Result<EvalSet> = prepare();
            self.push_eval_set(eval_set.map_err(|error| error.in_set(name))?)?;
        }
        Ok(())
    }

    /// Under class weights, an evaluation set's plain loss is not what training lowers: it keeps falling
    /// while the model forgets the weights. So unless the user has chosen a metric, early stopping goes
    /// by a copy of the last set that has the `class_factors` and `scale_pos_weight` of training.
    pub(super) fn add_weighted_eval_set(&mut self, class_factors: Option<&[f64]>) -> Result<()> {
        let Settings { early_stopping_rounds, scale_pos_weight, ref metric, .. } = self.settings;
        let is_needed = (class_factors.is_some() || scale_pos_weight != 1.0)
            && (early_stopping_rounds > 0 && metric.is_empty() && self.custom_metrics.is_empty());
        let last = self.eval_sets.iter().rfind(|eval_set| !eval_set.is_training_set);
        let Some(EvalSet { name, table, evaluator, .. }) = last.filter(|_| is_needed) else {
            return Ok(());
        };
        let targets = match class_factors {
            Some(factors) => evaluator.targets.with_class_weights(factors),
            None => evaluator.targets.clone(),
        };
        let name = format!("{name}_weighted");
        let mut evaluator =
            Evaluator::new(targets, self.measures()).map_err(|error| error.in_set(&name))?;
        for metric_term in &mut evaluator.metric_terms {
            metric_term.term = metric_term.term.weighing_positives(scale_pos_weight);
        }
        self.push_eval_set(EvalSet { name, table: *table, evaluator, is_training_set: false })
    }

    fn push_eval_set(&mut self, eval_set: EvalSet) -> Result<()> {
        let name = &eval_set.name;
        let is_new = self.eval_sets.iter().all(|earlier| earlier.name != *name);
        ensure!(is_new, Parameter, "two evaluation sets are named {name:?}; rename one");
        self.eval_sets.push(eval_set);
        Ok(())
    }

    fn add_evaluation_table(
        &mut self,
        set: &Dataset<'a>,
        training: &Dataset<'a>,
    ) -> Result<(usize, Targets)> {
        ensure!(
            set.offsets.is_some() == training.offsets.is_some(),
            Data,
            "either it and the training set both have offsets, or neither has"
        );
        let (given, needed) = (set.label_columns(), training.label_columns());
        ensure!(
            given == needed,
            Data,
            "its labels have {given} columns, and the training set's {needed}"
        );
        ensure!(
            set.binned.is_none(),
            Data,
            "it holds only bins of its own, which trees do not split between; give the rows themselves, \
             or use validation_fraction"
        );
        set.check_target_names(&self.target_names)?;
        let targets = Targets::new(set, &self.task, &self.thread_pool)?;
        let features = self.binning.schema.align(&set.table, self.settings.unknown_category)?;
        Ok((self.add_table(set, features)?, targets))
    }
}

pub(super) fn choose_metrics(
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
    let needs_default = names.is_empty() && !inputs.disable_default_metric;
    Ok(if needs_default { Metric::usual(task)[..1].to_vec() } else { metrics })
}
