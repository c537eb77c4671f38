//! How well a model does.

use boskage_model::Model;
use boskage_runtime::ensure;

use crate::execution::{Execution, execution_setters};
use crate::{Booster, Dataset, Device, Evaluation, Metric, Result, placement};

impl Booster {
    pub(crate) fn trained(model: Model, history: Vec<Evaluation>) -> Self {
        let mut booster = Self::new(model);
        booster.history = history;
        booster
    }

    /// What `data` would have scored as an evaluation set. With no `metrics`, it gives the usual
    /// ones for the objective.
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

    /// Evaluates with options.
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator { booster: self, execution: Execution::default() }
    }

    /// Each metric on each evaluation set. It is empty for a model that was loaded.
    pub fn history(&self) -> &[Evaluation] {
        &self.history
    }
}

/// A way to measure a [`Booster`]. It works on the CPU only.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `evaluate`"]
pub struct Evaluator<'e> {
    booster: &'e Booster,
    execution: Execution,
}

impl Evaluator<'_> {
    execution_setters!();

    /// As [`Booster::evaluate`].
    pub fn evaluate(&self, data: &Dataset<'_>, metrics: &[Metric]) -> Result<Vec<(Metric, f64)>> {
        let device =
            placement::choose(self.execution.device.or(Some(Device::Cpu)), [data.table()])?;
        ensure!(device == Device::Cpu, Device, "a model cannot be evaluated on {device}; use cpu");
        let (model, cache) = (self.booster.model(), self.booster.cache());
        let thread_pool = self.execution.thread_pool(data.table().rows() * model.trees.len())?;
        boskage_train::assess(
            model,
            cache,
            data,
            metrics,
            &thread_pool,
            boskage_cpu::sum_metric_terms,
        )
    }
}
