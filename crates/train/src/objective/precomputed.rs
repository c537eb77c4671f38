//! The losses that are not a formula of one row. Their derivatives are computed for all rows at the start
//! of a round, and [`Loss::Precomputed`](super::Loss::Precomputed) then reads them in place of the labels.

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_math::RandomKey;
use boskage_runtime::{Result, ThreadPool};

use super::custom::HostLoss;
use super::ranking::{PositionBias, RankSettings, Ranking};
use super::{CustomLoss, GradientSource, RiskSets, Targets, Task};
use crate::params::Settings;
use crate::sort::Shard;

/// Such a loss, with all that the host needs to compute its derivatives.
pub struct PrecomputedLoss<'a> {
    /// A back end may read this, and compute the derivatives itself.
    pub source: Source<'a>,
    position_bias: Option<PositionBias>,
    targets: Targets,
    outputs: usize,
    context: ShardContext,
    thread_pool: Arc<ThreadPool>,
    /// It is kept between rounds, because fresh memory costs as much as the work on it.
    margins: Vec<f64>,
}

/// What has been prepared from the labels.
pub enum Source<'a> {
    Ranking(Ranking),
    Cox(Box<RiskSets>),
    Custom(HostLoss<'a>),
}

impl<'a> PrecomputedLoss<'a> {
    /// `None` if the task's loss is a formula of one row.
    pub(crate) fn new(
        task: &Task,
        settings: &Settings,
        custom_loss: Option<&CustomLoss<'a>>,
        targets: &Targets,
        context: &ShardContext,
        thread_pool: &Arc<ThreadPool>,
    ) -> Result<Option<Self>> {
        let shard = Shard { weights: targets.weights(), context, thread_pool };
        let [labels, upper_bounds] = targets.labels_of(0);
        let source = match task.spec.gradients {
            GradientSource::Pointwise(_) => return Ok(None),
            GradientSource::Ranking(loss) => {
                let queries = targets.queries.as_ref().expect("a ranking task has queries");
                Source::Ranking(Ranking::new(
                    RankSettings::new(loss, settings),
                    queries,
                    labels,
                    shard,
                )?)
            }
            GradientSource::Cox => Source::Cox(RiskSets::new(labels, upper_bounds, shard)?.into()),
            GradientSource::Custom => Source::Custom(HostLoss::new(Arc::clone(
                custom_loss.expect("it was checked in setup"),
            ))),
        };
        Ok(Some(Self {
            source,
            position_bias: None,
            targets: targets.clone(),
            outputs: task.outputs(),
            context: context.clone(),
            thread_pool: Arc::clone(thread_pool),
            margins: Vec::new(),
        }))
    }

    pub(crate) fn with_position_bias(self, position_bias: Option<PositionBias>) -> Self {
        Self { position_bias, ..self }
    }

    /// If so, only [`compute`](Self::compute) gives the right derivatives.
    pub fn has_position_bias(&self) -> bool {
        self.position_bias.is_some()
    }

    /// Has `read_margins` fill in the output-major margins, and sets `derivatives` to each output's
    /// gradients and then each output's hessians. `key` is this round's.
    pub fn compute(
        &mut self,
        key: RandomKey,
        read_margins: impl FnOnce(&mut [f64]) -> Result<()>,
        derivatives: &mut Vec<f64>,
    ) -> Result<()> {
        let Self { source, position_bias, targets, outputs, context, thread_pool, margins } = self;
        margins.resize(targets.rows * *outputs, 0.0);
        derivatives.resize(2 * margins.len(), 0.0);
        read_margins(margins)?;
        let shard = Shard { weights: targets.weights(), context, thread_pool };
        let (gradients, hessians) = derivatives.split_at_mut(margins.len());
        match source {
            Source::Ranking(ranking) => {
                position_bias.iter().for_each(|bias| bias.add_to(margins));
                ranking.derivatives(margins, key, shard, gradients, hessians)?;
                position_bias
                    .iter_mut()
                    .try_for_each(|bias| bias.update(gradients, hessians, shard))
            }
            Source::Cox(risk_sets) => risk_sets.derivatives(margins, shard, gradients, hessians),
            Source::Custom(loss) => loss.derivatives(targets, margins, derivatives, thread_pool),
        }
    }
}
