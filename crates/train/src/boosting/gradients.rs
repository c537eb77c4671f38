//! Gives a back end's rows their gradients and hessians, in fixed point.

use boskage_runtime::Result;

use crate::backend::GradientBackend;
use crate::backend::sampling::Sample;
use crate::fixed_point::{GradientStats, QuantizedOutput, RowCount, Scale};
use crate::setup::Problem;

/// The totals of a sample of rows, over all shards.
pub(super) struct SampleGradients {
    pub count: RowCount,
    pub outputs: Vec<QuantizedOutput>,
}

pub(super) struct Gradients {
    /// The scales that were last chosen. They seldom change, so they are good first guesses.
    scales_of_all_rows: Vec<Scale>,
    scales_of_sample: Vec<Scale>,
    /// Present while all rows are selected, which spares selecting them again.
    all_rows: Option<RowCount>,
}

impl Gradients {
    pub(super) fn new(problem: &Problem<'_>) -> Self {
        let scales = vec![Scale::default(); problem.outputs()];
        Self { scales_of_all_rows: scales.clone(), scales_of_sample: scales, all_rows: None }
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
