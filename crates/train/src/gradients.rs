//! Gets a back end's rows their rounded derivatives.

use boskage_math::RandomKey;
use boskage_runtime::Result;

use crate::fixed_point::{RowCount, Scale, Summary};
use crate::ordered::{Ranking, RiskSets, Shard};
use crate::sampling::Sample;
use crate::{Backend, Objective, Problem, custom};

/// How one output's derivatives were rounded, and what they add up to.
#[derive(Clone, Copy)]
pub(crate) struct Rounded {
    pub scale: Scale,
    pub summary: Summary,
}

/// The rows that were selected, and each output's derivatives over them.
pub(crate) type Pass = (RowCount, Vec<Rounded>);

pub(crate) struct Gradients {
    source: Source,
    /// The last scales, for all rows and for a sample. They seldom change, so they make good guesses.
    guesses: [Vec<Scale>; 2],
    /// Present while all rows are selected.
    all_rows: Option<RowCount>,
}

/// Where derivatives come from.
enum Source {
    /// The back end has a formula for each row.
    Pointwise,
    Ranking(Ranking),
    Cox(RiskSets),
    Custom,
}

fn shard<'s>(problem: &'s Problem<'_>) -> Shard<'s> {
    Shard {
        weights: problem.targets.weights(),
        member: &problem.member,
        thread_pool: &problem.thread_pool,
    }
}

impl Gradients {
    pub(crate) fn new(problem: &Problem<'_>) -> Result<Self> {
        let ([labels, uppers], shard) = (problem.targets.of(0), shard(problem));
        let ranking = problem.settings.ranking().zip(problem.targets.queries.as_deref());
        let source = match (problem.task.objective, ranking) {
            (_, Some((settings, queries))) => {
                Source::Ranking(Ranking::new(settings, queries, labels, shard)?)
            }
            (Objective::Cox, _) => Source::Cox(RiskSets::new(labels, uppers, shard)?),
            (Objective::Custom, _) => Source::Custom,
            _ => Source::Pointwise,
        };
        let guesses = [(); 2].map(|()| vec![Scale::default(); problem.outputs()]);
        Ok(Self { source, guesses, all_rows: None })
    }

    /// Finds the derivatives that a back end cannot, at its present margins.
    pub(crate) fn supply(
        &self,
        problem: &Problem<'_>,
        backend: &mut dyn Backend,
        key: RandomKey,
    ) -> Result<()> {
        match &self.source {
            Source::Pointwise => return Ok(()),
            Source::Ranking(ranking) if backend.supply_ranking(ranking)? => return Ok(()),
            _ => {}
        }
        let margins = backend.margins(0)?;
        let mut given = vec![0.0; 2 * margins.len()];
        let (gradients, hessians) = given.split_at_mut(margins.len());
        match (&self.source, &problem.custom_loss) {
            (Source::Ranking(ranking), _) => {
                ranking.derivatives(&margins, key, shard(problem), gradients, hessians)
            }
            (Source::Cox(sets), _) => {
                sets.derivatives(&margins, shard(problem), gradients, hessians)
            }
            (_, loss) => loss.iter().try_for_each(|loss| {
                custom::derivatives(loss, &problem.targets, &margins, &mut given)
            }),
        }?;
        backend.supply(given)
    }

    /// Selects rows, and rounds their derivatives. The scales follow from those alone, so a wrong
    /// guess only costs a second pass.
    pub(crate) fn round(
        &mut self,
        problem: &Problem<'_>,
        backend: &mut dyn Backend,
        sample: &Sample,
    ) -> Result<Pass> {
        let (collective, is_all) = (&*problem.member.collective, matches!(sample, Sample::All));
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
            let summaries =
                Summary::merge_all(scales.len(), collective.share(backend.differentiate(scales)?)?);
            let chosen = summaries.iter().map(|summary| Scale::choose(summary, count, precision));
            let chosen: Vec<Scale> = chosen.collect::<Result<_>>()?;
            if chosen == *scales {
                let rounded = chosen
                    .into_iter()
                    .zip(summaries)
                    .map(|(scale, summary)| Rounded { scale, summary });
                return Ok((count, rounded.collect()));
            }
            *scales = chosen;
        }
    }
}
