//! Metrics of a trained model on a dataset.

use boskage_runtime::ensure;

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Dataset, Device, Metric, Result, devices};

impl Booster {
    /// Computes `metrics` on `data`, as training would for an evaluation set. An empty list selects
    /// the usual metrics of the model's objective.
    ///
    /// ```
    /// # use boskage::{Dataset, Objective, Params, Table, Trainer};
    /// let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [0, 0, 1, 1])?;
    /// let booster = Trainer::new(&Params::new().objective(Objective::Logistic), &data).run()?;
    /// let auc = "auc".parse()?;
    /// assert_eq!(booster.evaluate(&data, &[auc])?, [(auc, 1.0)]);
    /// assert_eq!(booster.evaluator().n_jobs(1).evaluate(&data, &[auc])?, [(auc, 1.0)]);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn evaluate(&self, data: &Dataset<'_>, metrics: &[Metric]) -> Result<Vec<(Metric, f64)>> {
        self.evaluator().evaluate(data, metrics)
    }

    /// Starts an evaluation with options.
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator { booster: self, execution: Execution::default() }
    }
}

/// The options of an evaluation, from [`Booster::evaluator`]. Evaluation runs on the CPU only.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `evaluate`"]
pub struct Evaluator<'e> {
    booster: &'e Booster,
    execution: Execution,
}

impl Evaluator<'_> {
    execution_setters!();

    /// Does what [`Booster::evaluate`] does, with these options.
    pub fn evaluate(&self, data: &Dataset<'_>, metrics: &[Metric]) -> Result<Vec<(Metric, f64)>> {
        let requested = self.execution.device.unwrap_or(Device::Cpu);
        let device = devices::choose(Some(requested), [data.table()])?;
        ensure!(device == Device::Cpu, Device, "a model cannot be evaluated on {device}; use cpu");
        let Booster { model, cache, .. } = self.booster;
        let thread_pool = self.execution.thread_pool(data.table().rows() * model.trees.len())?;
        let sum_terms = boskage_cpu::sum_metric_terms;
        boskage_train::assess(model, cache, data, metrics, &thread_pool, sum_terms)
    }
}
