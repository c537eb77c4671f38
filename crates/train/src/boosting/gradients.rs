//! Gives a back end's rows their gradients and hessians, in fixed point.

use boskage_math::RandomKey;
use boskage_runtime::Result;

use crate::backend::sampling::Sample;
use crate::backend::{Backend, GradientBackend};
use crate::fixed_point::{GradientStats, QuantizedOutput, RowCount, Scale};
use crate::objective::ranking::{RankSettings, Ranking};
use crate::objective::{GradientSource, RiskSets, custom};
use crate::setup::Problem;
use crate::sort::Shard;

/// The totals of a sample of rows, over all shards.
pub(super) struct SampleGradients {
    pub count: RowCount,
    pub outputs: Vec<QuantizedOutput>,
}

pub(super) struct Gradients {
    source: Source,
    /// The scales that were last chosen. They seldom change, so they are good first guesses.
    scales_of_all_rows: Vec<Scale>,
    scales_of_sample: Vec<Scale>,
    /// Present while all rows are selected, which spares selecting them again.
    all_rows: Option<RowCount>,
}

/// A [`GradientSource`], with what it has prepared from the labels.
enum Source {
    Pointwise,
    Ranking(Ranking),
    Cox(RiskSets),
    Custom,
}

impl Gradients {
    pub(super) fn new(problem: &Problem<'_>) -> Result<Self> {
        let targets = &problem.data.targets;
        let [labels, upper_bounds] = targets.labels_of(0);
        let source = match problem.objective.task.spec.gradients {
            GradientSource::Pointwise(_) => Source::Pointwise,
            GradientSource::Ranking(loss) => {
                let settings = RankSettings::new(loss, &problem.settings);
                let queries = targets.queries.as_ref().expect("a ranking task has queries");
                Source::Ranking(Ranking::new(settings, queries, labels, shard(problem))?)
            }
            GradientSource::Cox => {
                Source::Cox(RiskSets::new(labels, upper_bounds, shard(problem))?)
            }
            GradientSource::Custom => Source::Custom,
        };
        let scales = vec![Scale::default(); problem.outputs()];
        Ok(Self {
            source,
            scales_of_all_rows: scales.clone(),
            scales_of_sample: scales,
            all_rows: None,
        })
    }

    /// For a loss that is not a formula of one row, computes the derivatives at the current margins and
    /// hands them to the back end. Call it once a round, before [`compute`](Self::compute).
    pub(super) fn precompute(
        &self,
        problem: &Problem<'_>,
        backend: &mut dyn Backend,
        key: RandomKey,
    ) -> Result<()> {
        match &self.source {
            Source::Pointwise => Ok(()),
            Source::Ranking(ranking) if backend.set_ranking_gradients(ranking)? => Ok(()),
            Source::Ranking(ranking) => on_host(backend, |margins, gradients, hessians| {
                ranking.derivatives(margins, key, shard(problem), gradients, hessians)
            }),
            Source::Cox(risk_sets) => on_host(backend, |margins, gradients, hessians| {
                risk_sets.derivatives(margins, shard(problem), gradients, hessians)
            }),
            Source::Custom => on_host(backend, |margins, gradients, hessians| {
                let loss = problem.objective.custom_loss.as_ref().expect("it was checked in setup");
                custom::derivatives(loss, &problem.data.targets, margins, gradients, hessians)
            }),
        }
    }

    /// Selects a sample of rows, and rounds their derivatives to fixed point.
    ///
    /// The right scale depends on the derivatives, which are never stored unrounded. So the pass runs
    /// with a guess, and again if the guess was wrong. The result does not depend on the guess.
    pub(super) fn compute(
        &mut self,
        problem: &Problem<'_>,
        backend: &mut dyn GradientBackend,
        sample: &Sample,
    ) -> Result<SampleGradients> {
        let collective = problem.context.collective();
        let is_all = matches!(sample, Sample::All);
        let count = match self.all_rows.filter(|_| is_all) {
            Some(count) => count,
            None => {
                let counts = collective.share(backend.select_rows(sample)?)?;
                counts.into_iter().fold(RowCount::default(), RowCount::merged)
            }
        };
        self.all_rows = is_all.then_some(count);

        let precision = problem.settings.histogram_precision;
        let guess = if is_all { &mut self.scales_of_all_rows } else { &mut self.scales_of_sample };
        loop {
            let stats_by_shard = collective.share(backend.compute_gradients(guess)?)?;
            let stats = GradientStats::merge_all(guess.len(), stats_by_shard);
            let scales = stats.iter().map(|stats| Scale::choose(stats, count, precision));
            let scales: Vec<Scale> = scales.collect::<Result<_>>()?;
            if scales == *guess {
                let rounded = |(scale, stats)| QuantizedOutput { scale, stats };
                let outputs = scales.into_iter().zip(stats).map(rounded).collect();
                return Ok(SampleGradients { count, outputs });
            }
            *guess = scales;
        }
    }
}

/// Fetches the training margins, lets `derive` fill in a gradient and a hessian for each, and sends
/// those back.
fn on_host(
    backend: &mut dyn Backend,
    derive: impl FnOnce(&[f64], &mut [f64], &mut [f64]) -> Result<()>,
) -> Result<()> {
    let margins = backend.margins(0)?;
    let mut derivatives = vec![0.0; 2 * margins.len()];
    let (gradients, hessians) = derivatives.split_at_mut(margins.len());
    derive(&margins, gradients, hessians)?;
    backend.set_gradients(derivatives)
}

fn shard<'s>(problem: &'s Problem<'_>) -> Shard<'s> {
    Shard {
        weights: problem.data.targets.weights(),
        context: &problem.context.shard,
        thread_pool: &problem.context.thread_pool,
    }
}
