//! Sums the terms of one evaluation set's metrics.

use boskage_math::ExactSum;
use boskage_model::Link;
use boskage_runtime::Result;
use boskage_train::{Evaluator, Problem, Term};

use super::targets::{DeviceTargets, Labels};
use crate::driver::{Buffer, Grid, Stream};
use crate::forest::{Answer, Margins};
use crate::program::{Constants, Program};
use crate::repr::{Ptr, shared_structs};

shared_structs! {
    struct MetricTerm { labels: Labels, constants: Constants, output: u32 }

    /// A layer for each probe. `predictions` lie row after row.
    struct Measure {
        margins: Margins,
        predictions: Ptr<f64>,
        weights: Ptr<f64>,
        metric_terms: Ptr<MetricTerm>,
        sums: Ptr<i64>,
    }
}

pub(crate) struct Measurer {
    targets: DeviceTargets,
    metric_terms: Buffer<MetricTerm>,
    /// Each probe's formula.
    terms: Vec<Term<()>>,
    predictions: Buffer<f64>,
    sums: Buffer<i64>,
}

impl Measurer {
    pub(crate) fn new(
        stream: &Stream,
        evaluator: &Evaluator,
        problem: &Problem<'_>,
    ) -> Result<Self> {
        let outputs = problem.outputs();
        let targets = DeviceTargets::new(stream, &evaluator.targets, &problem.context.thread_pool)?;
        let metric_term = |&boskage_train::MetricTerm { term, output }| {
            let constants = Constants::of(|note| _ = term.map(note));
            MetricTerm { labels: targets.of(output), constants, output: output as u32 }
        };
        Ok(Self {
            metric_terms: Buffer::holding(
                stream,
                &Vec::from_iter(evaluator.metric_terms.iter().map(metric_term)),
            )?,
            terms: evaluator
                .metric_terms
                .iter()
                .map(|metric_term| metric_term.term.map(drop))
                .collect(),
            predictions: Buffer::new(stream.gpu(), targets.rows * outputs)?,
            sums: Buffer::empty(stream.gpu()),
            targets,
        })
    }

    pub(crate) fn measure(
        &mut self,
        stream: &Stream,
        link: Link,
        margins: Margins,
    ) -> Result<Vec<ExactSum>> {
        let mut words = vec![0; self.terms.len() * ExactSum::WORDS];
        let (sums, predictions) = (self.sums.refill(stream, &words)?, self.predictions.ptr());
        let grid = Grid::of_threads(self.targets.rows);
        stream.launch(
            Program::Link(link),
            grid,
            Answer { margins, class_numbers: Ptr::NULL, out: predictions },
        )?;

        let (weights, mut first) = (self.targets.weights(), 0);
        for alike in self.terms.chunk_by(PartialEq::eq) {
            let (metric_terms, sums) =
                (self.metric_terms.ptr().plus(first), sums.plus(first * ExactSum::WORDS));
            let grid = grid
                .at_most((2 * stream.gpu().multiprocessors).div_ceil(alike.len()))
                .by(alike.len());
            stream.launch(
                Program::Metric(alike[0]),
                grid,
                Measure { margins, predictions, weights, metric_terms, sums },
            )?;
            first += alike.len();
        }
        stream.read_into(sums, &mut words)?;
        Ok(words.as_chunks().0.iter().map(|&words| ExactSum::from_words(words)).collect())
    }
}
