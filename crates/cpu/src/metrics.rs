//! Sums the terms of metrics over a block of rows.

use boskage_math::{ExactSum, Kernel, Lanes, Simd};
use boskage_model::Link;
use boskage_runtime::{Result, ThreadPool, chunk_ranges};
use boskage_train::fixed_point::Weight;
use boskage_train::{Evaluator, MetricTerm, TermInput};

use crate::blocks::MAX_BLOCK_ROWS;
use crate::scores::Scores;

/// The sums of a judge's probes, for `margins` that lie output after output.
pub fn sum_metric_terms(
    margins: &[f64],
    link: Link,
    evaluator: &Evaluator,
    thread_pool: &ThreadPool,
) -> Result<Vec<ExactSum>> {
    let rows = evaluator.targets.rows;
    let parts = thread_pool.map(chunk_ranges(0..rows, MAX_BLOCK_ROWS), |block| {
        let scores =
            &Scores::new(block, margins.len() / rows, |row, output| margins[output * rows + row]);
        Simd::best().run(Measure { link, evaluator, scores })
    })?;
    Ok(ExactSum::merge_all(evaluator.metric_terms.len(), &parts))
}

pub(crate) struct Measure<'a> {
    pub link: Link,
    pub evaluator: &'a Evaluator,
    pub scores: &'a Scores,
}

impl Kernel for Measure<'_> {
    type Output = Vec<ExactSum>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<ExactSum> {
        let Self { link, evaluator: Evaluator { targets, metric_terms, .. }, scores } = self;
        let (rows, weights) = (scores.rows(), targets.weights());
        let mut sums = vec![ExactSum::default(); metric_terms.len()];
        let mut margins = vec![V::from(0.0); scores.outputs()];
        let mut predictions = margins.clone();
        for first in rows.clone().step_by(V::WIDTH).filter(|_| !metric_terms.is_empty()) {
            let weight = Weight::of(match weights {
                Some(weights) => V::load_padded(&weights[first..rows.end]),
                None => V::from(1.0),
            });
            if !V::any(V::from(0.0).below(weight.multiplicity)) {
                continue;
            }
            scores.load(first - rows.start, &mut margins);
            predictions.copy_from_slice(&margins);
            link.apply(&mut predictions);

            let copies = weight.multiplicity.to_array();
            for (&MetricTerm { term, output }, sum) in metric_terms.iter().zip(&mut sums) {
                let [labels, seconds] = targets.labels_of(output);
                let labels = [V::load_padded(&labels[first..]), V::load_padded(&seconds[first..])];
                let input = match term.input() {
                    TermInput::Prediction => predictions[output],
                    TermInput::Margin => margins[output],
                    TermInput::TrueClass => of_class(&predictions, labels[0]),
                    TermInput::TrueClassRank => rank_of_class(&margins, labels[0]),
                };
                let terms = (term.map(V::from).value(labels, input) * weight.unit).to_array();
                for lane in 0..V::WIDTH.min(rows.end - first) {
                    sum.add(terms[lane], copies[lane] as u8);
                }
            }
        }
        sums
    }
}

#[inline(always)]
fn of_class<V: Lanes>(row: &[V], class: V) -> V {
    let mut found = row[0];
    for (other, &value) in row.iter().enumerate().skip(1) {
        found = V::select(class.equals(V::from(other as f64)), value, found);
    }
    found
}

#[inline(always)]
fn rank_of_class<V: Lanes>(margins: &[V], class: V) -> V {
    let (own, mut rank) = (of_class(margins, class), V::from(0.0));
    for (other, &margin) in margins.iter().enumerate() {
        let wins_tie = margin.equals(own) & V::from(other as f64).below(class);
        rank = rank + V::indicator(own.below(margin)) + V::indicator(wins_tie);
    }
    rank
}
