//! The boosting loop.

use std::sync::Arc;

use boskage_math::{Chance, Key};
use boskage_model::{Forest, Model, Tree};
use boskage_runtime::Result;

use crate::fixed_point::{RowCount, Scale, Summary};
use crate::grower::{Grower, Seedling};
use crate::{Backend, Metric, Problem, Settings};

/// The labels of the random streams that derive from `random_state`.
const ROW_STREAM: u64 = 0;
const COLUMN_STREAM: u64 = 1;

/// One metric on one evaluation set, round by round.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    set: String,
    metric: Metric,
    values: Vec<f64>,
}

impl Evaluation {
    /// The evaluation set's name.
    pub fn set(&self) -> &str {
        &self.set
    }

    /// What was measured.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The value after each round.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}

/// A model in training.
pub struct Fit<'a> {
    problem: Arc<Problem<'a>>,
    backend: Box<dyn Backend + 'a>,
    grower: Grower,
    trees: Vec<Tree>,
    history: Vec<Evaluation>,
    /// The last round's. They seldom change, so they make a good first guess for the next.
    scales: Vec<Scale>,
    selected: Option<RowCount>,
}

impl<'a> Fit<'a> {
    pub fn new(problem: Arc<Problem<'a>>, backend: Box<dyn Backend + 'a>) -> Result<Self> {
        let capacities = problem.member.collective.share(backend.capacity())?;
        let capacity = capacities.into_iter().fold(backend.capacity(), |a, b| a.common(b));
        let history = problem.evaluation_sets.iter().flat_map(|(set, _)| {
            let empty = |&metric| Evaluation { set: set.clone(), metric, values: Vec::new() };
            problem.metrics.iter().map(empty)
        });
        Ok(Self {
            grower: Grower::new(&problem, capacity)?,
            trees: Vec::new(),
            history: history.collect(),
            scales: vec![Scale::default(); problem.outputs()],
            selected: None,
            backend,
            problem,
        })
    }

    pub fn rounds(&self) -> usize {
        self.trees.len() / self.problem.outputs()
    }

    pub fn history(&self) -> &[Evaluation] {
        &self.history
    }

    /// Adds a round. After an error, the fit is good only for [`into_model`](Self::into_model).
    pub fn step(&mut self) -> Result<()> {
        let stepped = self.try_step();
        stepped.inspect_err(|cause| self.problem.member.collective.abort(cause))
    }

    fn try_step(&mut self) -> Result<()> {
        self.problem.workers.proceed()?;
        let stream = |label| Key::new(self.problem.settings.random_state).child(label);
        let [row_key, column_key] =
            [ROW_STREAM, COLUMN_STREAM].map(|label| stream(label).child(self.rounds() as u64));
        let count = self.select_rows(row_key)?;
        let summaries = self.differentiate(count)?;

        let seedling = |(output, (&scale, summary))| Seedling {
            output,
            key: column_key.child(output as u64),
            scale,
            summary,
            count,
        };
        let seedlings: Vec<_> =
            self.scales.iter().zip(summaries).enumerate().map(seedling).collect();
        let trees = self.grower.grow(&self.problem, &mut *self.backend, &seedlings)?;

        let values = self.evaluate(&trees)?;
        self.history.iter_mut().zip(values).for_each(|(series, value)| series.values.push(value));
        self.trees.extend(trees);
        Ok(())
    }

    fn select_rows(&mut self, key: Key) -> Result<RowCount> {
        let subsample = self.problem.settings.subsample;
        let sample = (subsample < 1.0).then(|| Chance::new(key, subsample));
        if let (Some(count), None) = (self.selected, sample) {
            return Ok(count);
        }
        let counts = self.problem.member.collective.share(self.backend.select_rows(sample)?)?;
        Ok(*self.selected.insert(counts.into_iter().fold(RowCount::default(), RowCount::merged)))
    }

    /// The scales follow from the derivatives alone, so a wrong guess only costs a second pass.
    fn differentiate(&mut self, count: RowCount) -> Result<Vec<Summary>> {
        let precision = self.problem.settings.histogram_precision;
        loop {
            let shards =
                self.problem.member.collective.share(self.backend.differentiate(&self.scales)?)?;
            let summaries = Summary::merge_all(self.scales.len(), shards);
            let chosen = summaries.iter().map(|summary| Scale::choose(summary, count, precision));
            let chosen: Vec<Scale> = chosen.collect::<Result<_>>()?;
            if chosen == self.scales {
                return Ok(summaries);
            }
            self.scales = chosen;
        }
    }

    /// The next value of each series in the history.
    fn evaluate(&mut self, trees: &[Tree]) -> Result<Vec<f64>> {
        let problem = &*self.problem;
        if !problem.evaluations.is_empty() {
            self.backend.advance_evaluations(&Forest::new(trees))?;
        }
        let mut values = Vec::new();
        for (set, (name, weight)) in problem.evaluation_sets.iter().enumerate() {
            let mut sums = self.backend.measure(set, &problem.metrics)?;
            problem.member.collective.sum_exactly(&mut sums)?;
            for (metric, sum) in problem.metrics.iter().zip(sums) {
                let value = metric.finish(&sum, weight);
                values.push(value.map_err(|error| error.within(format_args!("set {name:?}")))?);
            }
        }
        Ok(values)
    }

    /// The model of the finished rounds, and their history.
    pub fn into_model(self) -> (Model, Vec<Evaluation>) {
        let problem = &*self.problem;
        let settings = Settings { n_estimators: self.rounds(), ..problem.settings.clone() };
        let model = Model {
            schema: problem.binning.schema.clone(),
            unknown_category: settings.unknown_category,
            classes: problem.classes.clone(),
            link: settings.objective.link(problem.loss),
            intercepts: problem.intercepts.clone(),
            needs_offset: problem.training.offsets.is_some(),
            offset_features: Vec::new(),
            best_rounds: None,
            trees: self.trees,
            trees_per_round: problem.outputs(),
            params: settings.record(),
        };
        (model, self.history)
    }
}
