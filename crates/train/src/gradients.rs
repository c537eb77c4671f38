//! Gets a back end's rows their rounded derivatives.

use boskage_math::RandomKey;
use boskage_runtime::Result;

use crate::fixed_point::{GradientStats, RowCount, Scale};
use crate::ordered::{Ranking, RiskSets, Shard};
use crate::sampling::Sample;
use crate::{Backend, Objective, Problem, custom};

/// How one output's derivatives were rounded, and what they add up to.
#[derive(Clone, Copy)]
pub(crate) struct Rounded {
    pub scale: Scale,
    pub stats: GradientStats,
}

/// The rows that were selected, and each output's derivatives over them.
pub(crate) type Pass = (RowCount, Vec<Rounded>);

pub(crate) struct Gradients {
    source: GradientSource,
    /// The last scales, for all rows and for a sample. They seldom change, so they make good guesses.
    guesses: [Vec<Scale>; 2],
    /// Present while all rows are selected.
    all_rows: Option<RowCount>,
}

/// Where derivatives come from.
enum GradientSource {
    /// The back end has a formula for each row.
    Pointwise,
    Ranking(Ranking),
    Cox(RiskSets),
    Custom,
}

fn shard<'s>(problem: &'s Problem<'_>) -> Shard<'s> {
    Shard {
        weights: problem.targets.weights(),
        context: &problem.context,
        thread_pool: &problem.thread_pool,
    }
}

impl Gradients {
    pub(crate) fn new(problem: &Problem<'_>) -> Result<Self> {
        let ([labels, uppers], shard) = (problem.targets.of(0), shard(problem));
        let ranking = problem.settings.ranking().zip(problem.targets.queries.as_deref());
        let source = match (problem.task.objective, ranking) {
            (_, Some((settings, queries))) => {
                GradientSource::Ranking(Ranking::new(settings, queries, labels, shard)?)
            }
            (Objective::Cox, _) => GradientSource::Cox(RiskSets::new(labels, uppers, shard)?),
            (Objective::Custom, _) => GradientSource::Custom,
            _ => GradientSource::Pointwise,
        };
        let guesses = [(); 2].map(|()| vec![Scale::default(); problem.outputs()]);
        Ok(Self { source, guesses, all_rows: None })
    }

    /// Finds the derivatives that a back end cannot, at its present margins.
    pub(crate) fn set_gradients(
        &self,
        problem: &Problem<'_>,
        backend: &mut dyn Backend,
        key: RandomKey,
    ) -> Result<()> {
        match &self.source {
            GradientSource::Pointwise => return Ok(()),
            GradientSource::Ranking(ranking) if backend.set_ranking_gradients(ranking)? => {
                return Ok(());
            }
            _ => {}
        }
        let margins = backend.margins(0)?;
        let mut given = vec![0.0; 2 * margins.len()];
        let (gradients, hessians) = given.split_at_mut(margins.len());
        match (&self.source, &problem.custom_loss) {
            (GradientSource::Ranking(ranking), _) => {
                ranking.derivatives(&margins, key, shard(problem), gradients, hessians)
            }
            (GradientSource::Cox(sets), _) => {
                sets.derivatives(&margins, shard(problem), gradients, hessians)
            }
            (_, loss) => loss.iter().try_for_each(|loss| {
                custom::derivatives(loss, &problem.targets, &margins, &mut given)
            }),
        }?;
        backend.set_gradients(given)
    }

    /// Selects rows, and rounds their derivatives. The scales follow from those alone, so a wrong
    /// guess only costs a second pass.
    pub(crate) fn round(
        &mut self,
        problem: &Problem<'_>,
        backend: &mut dyn Backend,
        sample: &Sample,
    ) -> Result<Pass> {
        let (collective, is_all) = (&*problem.context.collective, matches!(sample, Sample::All));
        let count = match self.all_rows.filter(|_| is_all) {
            Some(count) => count,
            None => {
                let counts = collective.share(backend.select_rows(sample)?)?;
                counts.into_iter().fold(RowCount::default(), RowCount::merged)
            }
        };
        self.all_rows = is_all.then_some(count);

        let (scales, precision) =
            (&mut self.guesses[usize::from(is_all)], problem.settings.histogram_precision);
        loop {
            let output_stats = GradientStats::merge_all(
                scales.len(),
                collective.share(backend.compute_gradients(scales)?)?,
            );
            let chosen = output_stats.iter().map(|stats| Scale::choose(stats, count, precision));
            let chosen: Vec<Scale> = chosen.collect::<Result<_>>()?;
            if chosen == *scales {
                let rounded = chosen
                    .into_iter()
                    .zip(output_stats)
                    .map(|(scale, stats)| Rounded { scale, stats });
                return Ok((count, rounded.collect()));
            }
            *scales = chosen;
        }
    }
}
