//! Evaluates a model that is already trained.

use boskage_collective::ShardContext;
use boskage_math::ExactSum;
use boskage_model::{Link, Model, ModelCache, Output, PredictOptions, PredictRequest};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::{Evaluator, Measurement, MetricContext};
use crate::dataset::Dataset;
use crate::objective::{Loss, Targets, Task, TaskKind, WeightedRows};
use crate::params::{Metric, MetricKind, Params, Settings};

/// A back end's loop over the rows: it sums the metrics' terms for some output-major margins.
pub type SumTerms = fn(&[f64], Link, &Evaluator, &ThreadPool) -> Result<Vec<ExactSum>>;

/// A model's margins for some labelled rows. They can be scored as an evaluation set after the last round is.
pub struct Assessment<'a> {
    pub task: Task,
    pub targets: Targets,
    /// Output-major, as a back end would hold them.
    pub margins: Vec<f64>,
    /// Row-major.
    offsets: Option<Vec<f64>>,
    settings: Settings,
    shard: ShardContext,
    thread_pool: &'a ThreadPool,
    sum_terms: SumTerms,
}

impl<'a> Assessment<'a> {
    pub fn new(
        model: &Model,
        cache: &ModelCache,
        data: &Dataset<'_>,
        thread_pool: &'a ThreadPool,
        sum_terms: SumTerms,
    ) -> Result<Self> {
        let (rows, outputs) = (data.table.rows(), model.outputs());
        let label_columns = data.label_columns();
        let settings = Settings::new(&Params::of_model(model)?)?;
        let task = Task::new(&settings, model.classes.clone(), label_columns)?.inherit_from(model);
        ensure!(
            task.outputs() == outputs,
            Data,
            "the labels have {label_columns} columns, but the model has {outputs} outputs"
        );
        data.check_target_names(&model.target_names)?;
        let has_weight = (0..rows).any(|row| data.has_weight(row));
        ensure!(has_weight, Data, "there are no rows to evaluate on, or none with any weight");

        // The labels, a weight, and the margins in two layouts.
        ensure_memory(rows, data.labels.len() + 2 * outputs + 1, thread_pool)?;
        let targets = Targets::new(data, &task, thread_pool)?;
        let options = PredictOptions::new(model, Output::Margin, None)?;
        let offsets = data.offsets_for(model.offsets_per_row());
        let offsets = offsets.as_deref().map(Vec::as_slice);
        let request = PredictRequest::new(options, cache, &data.table, offsets, thread_pool)?;
        let by_row = request.run(cache, thread_pool)?;
        let of_output = |output| by_row[output..].iter().step_by(outputs);
        Ok(Self {
            margins: (0..outputs).flat_map(of_output).copied().collect(),
            offsets: request.offsets.map(Into::into),
            shard: ShardContext::single_process(rows),
            task,
            targets,
            settings,
            thread_pool,
            sum_terms,
        })
    }

    /// The `requested` metrics or, if there are none, those that are usual for the objective and that these
    /// labels allow.
    pub fn metrics(&self, requested: &[Metric]) -> Result<Vec<Metric>> {
        requested.iter().try_for_each(|metric| metric.check(&self.task))?;
        if !requested.is_empty() {
            return Ok(requested.to_vec());
        }
        let has_both_classes = |output: usize| {
            let labels = || self.rows().of_output(output).iter().map(|(row, _)| row.label);
            labels().any(|label| label > 0.0) && labels().any(|label| label < 1.0)
        };
        let has_curves =
            self.task.kind() != TaskKind::Binary || (0..self.task.outputs()).all(has_both_classes);
        let mut usual = Metric::usual(&self.task);
        usual.retain(|metric| has_curves || metric.kind != MetricKind::Auc);
        Ok(usual)
    }

    pub fn values(&self, metrics: &[Metric]) -> Result<Vec<f64>> {
        self.score(metrics, self.targets.clone(), &self.margins)
    }

    /// With each row's weight multiplied by its factor.
    pub fn reweighted_values(&self, metrics: &[Metric], factors: &[f64]) -> Result<Vec<f64>> {
        self.score(metrics, self.targets.reweighted(factors), &self.margins)
    }

    /// The values of the best model that has only intercepts, and any offsets.
    pub fn constant_values(&self, metrics: &[Metric]) -> Result<Vec<f64>> {
        let (rows, outputs) = (self.targets.rows, self.task.outputs());
        // The model's own losses would aim for its `spread_factor` times the best spread.
        let plain = Settings {
            mean_factor: vec![1.0],
            spread_factor: 1.0,
            scale_pos_weight: 1.0,
            ..self.settings.clone()
        };
        let intercepts = Loss::intercepts(&self.task.spec.losses(&plain, outputs), self.rows())?;
        let margin = |index: usize| {
            let (output, row) = (index / rows, index % rows);
            intercepts[output]
                + self.offsets.as_ref().map_or(0.0, |offsets| offsets[row * outputs + output])
        };
        self.score(metrics, self.targets.clone(), &Vec::from_iter((0..rows * outputs).map(margin)))
    }

    /// The margins after the link, output-major.
    pub fn predictions(&self) -> Vec<f64> {
        self.task.predictions(&self.margins)
    }

    fn rows(&self) -> WeightedRows<'_> {
        let (offsets, outputs) = (self.offsets.as_deref(), self.task.outputs());
        let (thread_pool, collective) = (self.thread_pool, &*self.shard.collective);
        WeightedRows {
            targets: &self.targets,
            offsets,
            outputs,
            output: 0,
            thread_pool,
            collective,
        }
    }

    fn score(&self, metrics: &[Metric], targets: Targets, margins: &[f64]) -> Result<Vec<f64>> {
        let Self { task, settings, shard, thread_pool, .. } = self;
        // A metric that sorts the rows needs room for that too.
        if metrics.iter().any(|metric| metric.sorts_rows(task)) {
            ensure_memory(targets.rows, task.outputs() + 5, thread_pool)?;
        }
        let context =
            MetricContext { custom: &[], metrics, task, settings, context: shard, thread_pool };
        let evaluator = Evaluator::new(targets, context)?;
        let term_sums = (self.sum_terms)(margins, task.link, &evaluator, thread_pool)?;
        evaluator.metric_values(context, Measurement::of_terms(term_sums), margins)
    }
}

fn ensure_memory(rows: usize, numbers_per_row: usize, thread_pool: &ThreadPool) -> Result<()> {
    let bytes = rows.saturating_mul(numbers_per_row * size_of::<f64>());
    thread_pool.ensure_memory(bytes, format_args!("evaluating on {rows} rows"))
}
