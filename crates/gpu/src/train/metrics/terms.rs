//! Sums the per-row terms of an evaluation set's metrics, such as squared errors or log losses.
//!
//! The sums are [`ExactSum`]s, so the order of the atomic additions cannot change them. Each term is
//! traced from the Rust that the CPU runs, so a new metric needs no code here.

use boskage_math::ExactSum;
use boskage_math::trace::{Symbol, device_function};
use boskage_model::Link;
use boskage_runtime::Result;
use boskage_train::{MetricTerm, Term, TermInput};

use super::ScoredSet;
use crate::device_data::link;
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;
use crate::train::formula::{FormulaConstants, write_formula};
use crate::train::sums::exact;
use crate::train::targets::{DeviceTargets, Labels};

shared_structs! {
    /// What one term reads, beside its formula.
    struct TermData { labels: Labels, constants: Ptr<f64>, output: u32 }

    struct SumTerms {
        margins: Margins,
        /// Row after row. If it is null, the kernel applies the link itself.
        predictions: Ptr<f64>,
        /// The rows that have weight. Null if all do.
        rows: Ptr<u32>,
        row_count: u64,
        /// Null if all are 1.
        weights: Ptr<f64>,
        terms: Ptr<TermData>,
        /// The words of an [`ExactSum`] for each term.
        sums: Ptr<i64>,
    }
}

/// The kernel for one formula, whatever its constants, and one link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TermKernel(pub Term<()>, pub Link);

impl Program for TermKernel {
    fn write_source(self, source: &mut Source) {
        link::write_header(source, self.1);
        exact::write_header(source);
        declare_structs(source);
        source.constant("READS_MARGIN", self.0.input() == TermInput::Margin);
        source.constant("READS_SPREAD", self.0.input() == TermInput::LocationAndSpread);
        source.constant("READS_PREDICTION", self.0.input() == TermInput::Prediction);
        source.constant("READS_TRUE_CLASS", self.0.input() == TermInput::TrueClass);
        let signature = "double metric_term(double label, double second_label, double input, \
                         double log_spread, Constants constants)";
        write_formula(source, |next_constant| {
            device_function(signature, || {
                let labels = ["label", "second_label"].map(Symbol::read);
                let inputs = ["input", "log_spread"].map(Symbol::read);
                [("return", self.0.map(|()| next_constant()).value(labels, inputs))]
            })
        });
        source.code(include_str!("terms.cu"));
    }
}

/// One evaluation set's terms.
pub(super) struct Terms {
    link: Link,
    /// One for each term.
    formulas: Vec<Term<()>>,
    terms: Buffer<TermData>,
    _constants: FormulaConstants,
}

impl Terms {
    pub(super) fn new(
        stream: &Stream,
        terms: &[MetricTerm],
        link: Link,
        targets: &DeviceTargets,
    ) -> Result<Self> {
        let formulas = terms.iter().map(|metric_term| metric_term.term);
        let constants =
            FormulaConstants::upload(stream, formulas.clone(), |term, push| _ = term.map(push))?;
        let terms = terms.iter().enumerate().map(|(index, term)| TermData {
            labels: targets.labels_of(term.output),
            constants: constants.of(index),
            output: term.output as u32,
        });
        Ok(Self {
            link,
            formulas: formulas.map(|term| term.map(drop)).collect(),
            terms: Buffer::from_slice(stream, &Vec::from_iter(terms))?,
            _constants: constants,
        })
    }

    pub(super) fn words(&self) -> usize {
        self.formulas.len() * ExactSum::WORDS
    }

    /// Queues the weighted sum of each term.
    pub(super) fn queue(&self, stream: &Stream, set: ScoredSet, mut words: Ptr<i64>) -> Result<()> {
        let ScoredSet { margins, predictions, weights, rows, row_count, .. } = set;
        let mut next_terms = self.terms.ptr();
        // Neighbouring terms with the same formula, such as one for each output, share a launch.
        for same in self.formulas.chunk_by(PartialEq::eq) {
            let (terms, sums) =
                (next_terms.take(same.len()), words.take(same.len() * ExactSum::WORDS));
            let sum = SumTerms {
                margins,
                predictions,
                rows,
                row_count: row_count as u64,
                weights,
                terms,
                sums,
            };
            stream.launch(
                TermKernel(same[0], self.link),
                exact::grid(stream, row_count, same.len()),
                sum,
            )?;
        }
        Ok(())
    }
}
