//! Sums the per-row terms of an evaluation set's metrics, such as squared errors or log losses.
//!
//! The sums are [`ExactSum`]s, so the order of the atomic additions cannot change them. Each term is
//! traced from the Rust that the CPU runs, so a new metric needs no code here.

use boskage_math::ExactSum;
use boskage_math::trace::{Symbol, device_function};
use boskage_model::Link;
use boskage_runtime::{Result, ThreadPool};
use boskage_train::{Evaluator, Term, TermInput};

use super::formula::{FormulaConstants, write_formula};
use super::targets::{DeviceTargets, Labels};
use crate::device_data::link;
use crate::device_data::margins::{self, Margins};
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

/// Each warp ends by adding a long sum with atomics, so few blocks are best.
const BLOCKS_PER_MULTIPROCESSOR: usize = 2;

shared_structs! {
    /// What one term reads, beside its formula.
    struct TermData { labels: Labels, constants: Ptr<f64>, output: u32 }

    struct SumTerms {
        margins: Margins,
        /// Row after row.
        predictions: Ptr<f64>,
        /// Null if all are 1.
        weights: Ptr<f64>,
        terms: Ptr<TermData>,
        /// The words of an [`ExactSum`] for each term.
        sums: Ptr<i64>,
    }
}

/// The kernel for one formula, whatever its constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MetricKernel(pub Term<()>);

impl Program for MetricKernel {
    fn write_source(self, source: &mut Source) {
        margins::write_header(source);
        declare_structs(source);
        source.constant("SUM_WORDS", ExactSum::WORDS);
        source.constant("SUM_FIRST_BIT", ExactSum::FIRST_BIT);
        source.constant("READS_MARGIN", self.0.input() == TermInput::Margin);
        source.constant("READS_PREDICTION", self.0.input() == TermInput::Prediction);
        source.constant("READS_TRUE_CLASS", self.0.input() == TermInput::TrueClass);
        let signature = "double metric_term(double label, double second_label, double input, Constants constants)";
        write_formula(source, |next_constant| {
            device_function(signature, || {
                let labels = ["label", "second_label"].map(Symbol::read);
                [("return", self.0.map(|()| next_constant()).value(labels, Symbol::read("input")))]
            })
        });
        source.code(include_str!("metrics.cu"));
    }
}

/// One evaluation set's labels and terms.
pub(super) struct DeviceEvaluator {
    targets: DeviceTargets,
    /// One for each term.
    formulas: Vec<Term<()>>,
    terms: Buffer<TermData>,
    predictions: Buffer<f64>,
    sums: Buffer<i64>,
    _constants: FormulaConstants,
}

impl DeviceEvaluator {
    pub(super) fn new(
        stream: &Stream,
        evaluator: &Evaluator,
        outputs: usize,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let targets = DeviceTargets::new(stream, &evaluator.targets, thread_pool)?;
        let formulas = evaluator.metric_terms.iter().map(|metric_term| metric_term.term);
        let constants =
            FormulaConstants::upload(stream, formulas.clone(), |term, push| _ = term.map(push))?;
        let terms = evaluator.metric_terms.iter().enumerate().map(|(index, term)| TermData {
            labels: targets.labels_of(term.output),
            constants: constants.of(index),
            output: term.output as u32,
        });
        Ok(Self {
            formulas: formulas.map(|term| term.map(drop)).collect(),
            terms: Buffer::from_slice(stream, &Vec::from_iter(terms))?,
            predictions: Buffer::new(stream.gpu(), targets.rows() * outputs)?,
            sums: Buffer::empty(stream.gpu()),
            targets,
            _constants: constants,
        })
    }

    /// Returns the weighted sum of each term.
    pub(super) fn sum_terms(
        &mut self,
        stream: &Stream,
        link: Link,
        margins: Margins,
    ) -> Result<Vec<ExactSum>> {
        let mut words = vec![0; self.formulas.len() * ExactSum::WORDS];
        let mut next_sums = self.sums.refill(stream, &words)?;
        let mut next_terms = self.terms.ptr();
        let (predictions, weights) = (self.predictions.ptr(), self.targets.weights());
        link::apply(stream, link, margins, Ptr::NULL, predictions)?;

        // Neighbouring terms with the same formula, such as one for each output, share a launch.
        for same in self.formulas.chunk_by(PartialEq::eq) {
            let terms = next_terms.take(same.len());
            let sums = next_sums.take(same.len() * ExactSum::WORDS);
            let blocks =
                (BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors).div_ceil(same.len());
            let grid = Grid::of_threads(self.targets.rows())
                .with_max_blocks(blocks)
                .with_layers(same.len());
            stream.launch(
                MetricKernel(same[0]),
                grid,
                SumTerms { margins, predictions, weights, terms, sums },
            )?;
        }
        stream.read_into(self.sums.ptr(), &mut words)?;
        Ok(words.as_chunks().0.iter().map(|&words| ExactSum::from_words(words)).collect())
    }
}
