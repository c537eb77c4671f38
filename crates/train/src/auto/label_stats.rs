//! Statistics of the training labels and weights, over all shards, that the automatic choices use.

use std::sync::Arc;

use boskage_collective::{Collective, ShardContext};
use boskage_math::{Bernoulli, RandomKey, exp, ln};
use boskage_runtime::{Result, ThreadPool};

use crate::dataset::Dataset;
use crate::metric::MetricContext;
use crate::objective::losses::Hessian;
use crate::objective::{ObjectiveSpec, Row, Targets, Task, WeightedRows};
use crate::params::{Metric, Settings};
use crate::setup::{Context, Inputs, TrainingTargets, resolve_task};

/// How the objective's hessian varies from row to row. This is known before the labels are read.
pub(super) fn hessian_of(settings: &Settings) -> Hessian {
    // Every objective accepts two outputs, and multiclass ones accept no fewer.
    ObjectiveSpec::of(settings.objective).losses(settings, 2)[0].properties().hessian
}

/// Whether any shard has weights.
pub(super) fn has_weights(data: &Dataset<'_>, shard: &ShardContext) -> Result<bool> {
    Ok(shard.collective.total(data.weights().is_some().into())? > 0)
}

/// The number of rows with a positive weight, over all shards.
pub(super) fn count_weighted_rows(data: &Dataset<'_>, shard: &ShardContext) -> Result<u64> {
    let rows = (0..data.table.rows()).filter(|&row| data.has_weight(row));
    shard.collective.total(rows.count() as u64)
}

/// The training labels, with weights that include any class weights. Rows of weight 0 never count.
pub(super) struct LabelStats<'d> {
    pub task: Task,
    /// Kish's design effect of the class weights `w`, which is `mean(w²) / mean(w)²`. They multiply the
    /// variance of a leaf's value by this.
    pub design_effect: f64,
    targets: Targets,
    offsets: Option<&'d [f64]>,
    context: Context,
}

impl<'d> LabelStats<'d> {
    pub(super) fn new(
        settings: &Settings,
        inputs: &Inputs<'d, '_>,
        shard: &ShardContext,
    ) -> Result<Self> {
        let data = inputs.data;
        let thread_pool = Arc::new(ThreadPool::for_job(settings.n_jobs, data.table.rows()));
        let context = Context { shard: shard.clone(), thread_pool };
        let task = resolve_task(settings, inputs, context.collective())?;
        let targets = TrainingTargets::new(settings, data, &task, None, &context)?;
        // Invalid offsets are ignored here. The fit itself reports them.
        let offsets = data.offsets().filter(|offsets| {
            offsets.len() == data.table.rows() * task.outputs()
                && offsets.iter().all(|offset| offset.is_finite())
        });
        let design_effect = design_effect(settings, &targets, &context)?;
        Ok(Self { task, design_effect, targets: targets.weighted, offsets, context })
    }

    pub(super) fn collective(&self) -> &(dyn Collective + 'static) {
        self.context.collective()
    }

    pub(super) fn metric_context<'m>(
        &'m self,
        settings: &'m Settings,
        metrics: &'m [Metric],
    ) -> MetricContext<'m> {
        let Context { shard, thread_pool } = &self.context;
        MetricContext {
            custom: &[],
            metrics,
            task: &self.task,
            settings,
            context: shard,
            thread_pool,
        }
    }

    pub(super) fn rows(&self, output: usize) -> WeightedRows<'_> {
        let rows = self.context.weighted_rows(&self.targets, self.offsets, self.task.outputs());
        rows.of_output(output)
    }

    /// The outputs that have a label column of their own. If all share one, that is only the first.
    pub(super) fn labelled_outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.task.outputs()).filter(|&output| self.targets.columns_of(output)[0] == output)
    }

    /// The number of rows for which `predicate(row, weight)` holds.
    pub(super) fn count_where(
        &self,
        output: usize,
        predicate: impl Fn(Row<'_>, f64) -> bool,
    ) -> Result<u64> {
        let rows = self.rows(output).iter();
        let rows = rows.filter(|&(row, weight)| predicate(row, weight.unit * weight.multiplicity));
        self.collective().total(rows.count() as u64)
    }

    pub(super) fn count(&self) -> Result<u64> {
        self.count_where(0, |_, _| true)
    }

    /// The hessian of one typical row, which is the mean weight. Where hessians grow with the label, it
    /// is the mean of `weight × label^(2 - power)` over the positive labels, for the smallest output.
    pub(super) fn hessian_unit(&self) -> Result<f64> {
        let Hessian::PowerOfMean { power, .. } = self.task.losses[0].properties().hessian else {
            return Ok(self.rows(0).total_weight()?.value() / self.count()? as f64);
        };
        let mut unit = f64::INFINITY;
        for output in self.labelled_outputs() {
            let sums = self.rows(output).sum(1, |row, sums| match row.label {
                0.0 => {}
                label if power == 1.0 => sums.add(0, label),
                label => sums.add(0, exp((2.0 - power) * ln(label.max(1e-300)))),
            })?;
            let positives = self.count_where(output, |row, _| row.label > 0.0)?;
            unit = unit.min(sums[0].value() / positives as f64);
        }
        Ok(unit)
    }

    /// The maximum label, less the minimum one if that is negative.
    pub(super) fn relevance_range(&self) -> Result<f64> {
        let (mut min, mut max) = (0.0_f64, f64::MIN);
        for (row, _) in self.rows(0).iter() {
            (min, max) = (min.min(row.label), max.max(row.label));
        }
        for (shard_min, shard_max) in self.collective().share((min, max))? {
            (min, max) = (min.min(shard_min), max.max(shard_max));
        }
        Ok(max - min)
    }

    /// The median label of a small sample. Rows are sampled by their number in the whole table, so the
    /// result does not depend on the shards.
    pub(super) fn approximate_median(&self, output: usize) -> Result<f64> {
        const SAMPLE_SIZE: f64 = 256.0;
        const KEY: RandomKey = RandomKey::new(0x3ed1a4);
        let sampler = Bernoulli::new(KEY, (SAMPLE_SIZE / self.count()? as f64).min(1.0));
        let (labels, weights) = (self.targets.labels_of(output)[0], self.targets.weights());
        let mut local_sample = Vec::new();
        for (row, number) in self.context.shard.row_numbers.of(0..labels.len()).enumerate() {
            if sampler.picks(number) && weights.is_none_or(|weights| weights[row] > 0.0) {
                local_sample.push(labels[row]);
            }
        }
        let mut sample = self.collective().share(local_sample)?.concat();
        sample.sort_by(f64::total_cmp);
        Ok(sample.get(sample.len() / 2).copied().unwrap_or(0.0))
    }
}

/// See [`LabelStats::design_effect`]. Both `class_weight` and `scale_pos_weight` count.
fn design_effect(settings: &Settings, targets: &TrainingTargets, context: &Context) -> Result<f64> {
    let class_factors = targets.class_factors.as_ref();
    if class_factors.is_none() && settings.scale_pos_weight == 1.0 {
        return Ok(1.0);
    }
    let sums = context.weighted_rows(&targets.given, None, 1).sum(3, |row, sums| {
        let class_factor = class_factors.map_or(1.0, |factors| factors[row.label as usize]);
        let factor = class_factor * (1.0 + (settings.scale_pos_weight - 1.0) * row.label);
        sums.add(0, 1.0);
        sums.add(1, factor);
        sums.add(2, factor * factor);
    })?;
    let (count, sum, sum_of_squares) = (&sums[0], &sums[1], &sums[2]);
    let effect = sum_of_squares.ratio(sum) * count.ratio(sum);
    Ok(if effect.is_finite() { effect.max(1.0) } else { 1.0 })
}
