//! What the labels and weights say about the parameters that suit them, before any tree is grown.

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_math::{Bernoulli, RandomKey, exp, ln};
use boskage_runtime::{Result, ThreadPool};

use crate::objective::losses::Hessian;
use crate::objective::ranking::MAX_EXPONENTIAL_RELEVANCE;
use crate::objective::{ObjectiveSpec, Row, Targets, Task, TaskKind, WeightedRows};
use crate::params::Settings;
use crate::setup::{Context, Inputs, TrainingTargets, resolve_task};

/// How the hessian of the objective varies, which is known before the labels are read.
pub(super) fn hessian_of(settings: &Settings) -> Hessian {
    // Two outputs are the fewest that every objective allows.
    ObjectiveSpec::of(settings.objective).losses(settings, 2)[0].properties().hessian
}

/// The training labels of all shards, with their weights.
pub(super) struct Labels<'d> {
    task: Task,
    targets: Targets,
    /// The mean square of the rows' class weights over their squared mean. It is how many times as
    /// noisy they make a leaf's value (Kish's design effect).
    pub class_imbalance: f64,
    offsets: Option<&'d [f64]>,
    context: Context,
}

/// A few labels that lie far beyond all the others, as mistyped ones do.
#[derive(Clone, Copy)]
pub(super) struct Outliers {
    pub count: usize,
    /// How many times as far from the median the farthest lies as any other label, as a power of two.
    pub doublings: usize,
}

/// Many rows start with a weighted hessian that is negligible beside the mean one.
pub(super) struct Unevenness {
    /// Under a robust loss those rows are the ones still to be fitted, and this is their mean hessian,
    /// which penalties must not outweigh. Otherwise it is 1.
    pub penalty_factor: f64,
}

impl<'d> Labels<'d> {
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
        // Offsets of the wrong shape are refused when the fit starts.
        let are_valid = |offsets: &&[f64]| {
            offsets.len() == data.table.rows() * task.outputs()
                && offsets.iter().all(|offset| offset.is_finite())
        };
        Ok(Self {
            offsets: data.offsets().filter(are_valid),
            class_imbalance: class_imbalance(settings, &targets, &context)?,
            task,
            targets: targets.weighted,
            context,
        })
    }

    fn rows(&self, output: usize) -> WeightedRows<'_> {
        let rows = self.context.weighted_rows(&self.targets, self.offsets, self.task.outputs());
        rows.of_output(output)
    }

    /// The outputs that have labels of their own.
    fn outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.task.outputs()).filter(|&output| self.targets.columns_of(output)[0] == output)
    }

    /// How many rows of all shards have weight and are `wanted`.
    fn count(&self, output: usize, wanted: impl Fn(Row<'_>, f64) -> bool) -> Result<u64> {
        let rows = self.rows(output).iter();
        let mine = rows.filter(|&(row, weight)| wanted(row, weight.unit * weight.multiplicity));
        self.context.collective().total(mine.count() as u64)
    }

    /// The hessian that one row's worth of evidence has: the mean weight or, where hessians grow with
    /// the label, the mean over the positive labels of `weight * label^(2 - power)`.
    pub(super) fn hessian_unit(&self) -> Result<f64> {
        let Hessian::PowerOfMean { power, .. } = self.task.losses[0].properties().hessian else {
            return Ok(self.rows(0).total_weight()?.value() / self.count(0, |_, _| true)? as f64);
        };
        let mut least = f64::INFINITY;
        for output in self.outputs() {
            let total = self.rows(output).sum(1, |row, sums| match row.label {
                0.0 => {}
                label if power == 1.0 => sums.add(0, label),
                label => sums.add(0, exp((2.0 - power) * ln(label.max(1e-300)))),
            })?;
            least =
                least.min(total[0].value() / self.count(output, |row, _| row.label > 0.0)? as f64);
        }
        Ok(least)
    }

    /// Whether they are too far apart to be grades of relevance under exponential gain.
    pub(super) fn are_scores(&self) -> Result<bool> {
        let labels = self.rows(0).iter().map(|(row, _)| row.label);
        let widen =
            |(least, most): (f64, f64), (low, high): (f64, f64)| (least.min(low), most.max(high));
        let mine = labels.map(|label| (label, label)).fold((0.0, f64::MIN), widen);
        let (least, most) = self.context.collective().share(mine)?.into_iter().fold(mine, widen);
        Ok(most - least > MAX_EXPONENTIAL_RELEVANCE)
    }

    pub(super) fn unevenness(&self) -> Result<Option<Unevenness>> {
        const NEGLIGIBLE: f64 = 1.0 / 50.0;
        const MANY: f64 = 0.1;
        const MUCH: f64 = 0.25;
        let has_formula = matches!(self.task.kind(), TaskKind::Regression | TaskKind::Survival);
        for output in self.outputs() {
            let (rows, loss) = (self.rows(output), self.task.losses[output]);
            let hessian = loss.properties().hessian;
            let start = if has_formula && hessian != Hessian::Constant {
                let intercept = loss.pointwise().intercept(rows)?;
                Some((loss.rescaled(rows, intercept)?, intercept))
            } else {
                None
            };
            if start.is_none()
                && self.context.collective().total(rows.targets.weights.is_some().into())? == 0
            {
                continue;
            }
            let derivatives = |row: Row<'_>| {
                start.map_or((0.0, 1.0), |(loss, intercept)| {
                    loss.derivatives([row.label, row.second], intercept + row.offset())
                })
            };
            let count = self.count(output, |_, _| true)? as f64;
            let total = rows.sum(1, |row, sums| sums.add(0, derivatives(row).1))?.swap_remove(0);
            if hessian == Hessian::Robust {
                // Where most labels are equal, the others may be few, and yet hold much of the gradient.
                let least = NEGLIGIBLE * total.ratio(&rows.total_weight()?);
                let sums = rows.sum(4, |row, sums| {
                    let (gradient, hessian) = derivatives(row);
                    sums.add(0, gradient.abs());
                    if hessian < least {
                        sums.add(1, gradient.abs());
                        sums.add(2, hessian);
                        sums.add(3, 1.0);
                    }
                })?;
                if sums[1].ratio(&sums[0]) > MUCH {
                    return Ok(Some(Unevenness {
                        penalty_factor: sums[2].ratio(&sums[3]).min(1.0),
                    }));
                }
            }
            let least = NEGLIGIBLE * total.value() / count;
            if self.count(output, |row, weight| derivatives(row).1 * weight < least)? as f64
                > MANY * count
            {
                return Ok(Some(Unevenness { penalty_factor: 1.0 }));
            }
        }
        Ok(None)
    }

    /// Those of any target, under a loss of the mean. A robust loss or a logarithm tames them itself.
    pub(super) fn outliers(&self) -> Result<Option<Outliers>> {
        if !self.task.losses[0].properties().estimates_mean {
            return Ok(None);
        }
        let found = self.outputs().map(|output| self.outliers_of(output));
        Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().reduce(|one, other| Outliers {
            count: one.count.max(other.count),
            doublings: one.doublings.max(other.doublings),
        }))
    }

    /// Counts the labels by the binary exponent of their distance from the median. Outliers lie beyond
    /// a gap, or else far beyond the farthest fiftieth of the labels. A heavy tail does neither.
    fn outliers_of(&self, output: usize) -> Result<Option<Outliers>> {
        /// So many exponents in a row are empty: a factor of 16 at least.
        const GAP: usize = 4;
        /// A factor of about 256.
        const FAR: usize = 8;
        const MAX: i64 = 100;
        let median = self.rough_median(output)?;
        let mut counts = vec![0_i64; 1 << 11];
        for (row, _) in self.rows(output).iter() {
            counts[((row.label - median).abs().to_bits() >> 52) as usize] += 1;
        }
        self.context.collective().all_reduce_sum(&mut counts)?;
        // Labels that equal the median have the exponent 0. The others are no outliers for that alone.
        let others: i64 = counts[1..].iter().sum();
        let occupied = Vec::from_iter((1..counts.len()).rev().filter(|&at| counts[at] > 0));
        let beyond = |exponent: usize| counts.iter().skip(exponent + 1).sum::<i64>();
        let outliers = |ordinary: usize, past: usize| Outliers {
            count: beyond(past) as usize,
            doublings: occupied[0] - ordinary,
        };

        let most = (counts.iter().sum::<i64>() / 20).min(others / 6).min(MAX);
        let gaps = occupied.windows(2).take_while(|pair| beyond(pair[1]) <= most);
        let by_gap = gaps
            .filter(|pair| pair[0] - pair[1] > GAP)
            .last()
            .map(|pair| outliers(pair[1], pair[1]));
        let few = (others / 50).min(MAX);
        let tail = occupied.iter().take_while(|&&exponent| beyond(exponent) <= few).last();
        let by_tail =
            tail.filter(|&&tail| occupied[0] - tail >= FAR).map(|&tail| outliers(tail, tail + 2));
        Ok(by_gap.into_iter().chain(by_tail).max_by_key(|found| found.count))
    }

    /// That of a sample, which is the same however the rows are shared out.
    fn rough_median(&self, output: usize) -> Result<f64> {
        const SAMPLE: f64 = 256.0;
        const KEY: RandomKey = RandomKey::new(0x3ed1a4);
        let chance =
            Bernoulli::new(KEY, (SAMPLE / self.count(output, |_, _| true)? as f64).min(1.0));
        let (labels, weights) = (self.targets.labels_of(output)[0], self.targets.weights());
        let rows = (0..labels.len()).zip(self.context.shard.row_numbers.of(0..labels.len()));
        let picked = rows.filter(|&(row, number)| {
            chance.picks(number) && weights.is_none_or(|all| all[row] > 0.0)
        });
        let mut sample = self
            .context
            .collective()
            .share(Vec::from_iter(picked.map(|(row, _)| labels[row])))?
            .concat();
        sample.sort_by(f64::total_cmp);
        Ok(sample.get(sample.len() / 2).copied().unwrap_or(0.0))
    }
}

/// See [`Labels::class_imbalance`].
fn class_imbalance(
    settings: &Settings,
    targets: &TrainingTargets,
    context: &Context,
) -> Result<f64> {
    let class_factors = targets.class_factors.as_ref();
    if class_factors.is_none() && settings.scale_pos_weight == 1.0 {
        return Ok(1.0);
    }
    let sums = context.weighted_rows(&targets.given, None, 1).sum(3, |row, sums| {
        let factor = class_factors.map_or(1.0, |factors| factors[row.label as usize])
            * (1.0 + (settings.scale_pos_weight - 1.0) * row.label);
        sums.add(0, 1.0);
        sums.add(1, factor);
        sums.add(2, factor * factor);
    })?;
    let design_effect = sums[2].ratio(&sums[1]) * sums[0].ratio(&sums[1]);
    Ok(if design_effect.is_finite() { design_effect.max(1.0) } else { 1.0 })
}
