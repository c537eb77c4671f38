//! Sums the per-row terms of metrics, such as squared errors or log losses. The sums are exact, so
//! they do not depend on how the rows are cut into blocks.

use boskage_math::{ExactSum, Kernel, Lanes, Simd};
use boskage_model::Link;
use boskage_runtime::{Result, ThreadPool, chunk_ranges};
use boskage_train::fixed_point::Weight;
use boskage_train::{Evaluator, MetricTerm, TermInput};

use crate::blocks::MAX_BLOCK_ROWS;
use crate::margins::Margins;

/// The weighted sum of each of the evaluator's terms. `margins` has all the rows of the first
/// output, then all those of the second, and so on.
pub fn sum_metric_terms(
    margins: &[f64],
    link: Link,
    evaluator: &Evaluator,
    thread_pool: &ThreadPool,
) -> Result<Vec<ExactSum>> {
    let rows = evaluator.targets.rows;
    let by_block = thread_pool.map(chunk_ranges(0..rows, MAX_BLOCK_ROWS), |block| {
        let outputs = margins.len() / rows;
        let margins = &Margins::new(block, outputs, |row, output| margins[output * rows + row]);
        Simd::best().run(SumMetricTerms { link, evaluator, margins })
    })?;
    Ok(ExactSum::merge_all(evaluator.metric_terms.len(), &by_block))
}

/// The same sums over one block.
pub(crate) struct SumMetricTerms<'a> {
    pub link: Link,
    pub evaluator: &'a Evaluator,
    pub margins: &'a Margins,
}

impl Kernel for SumMetricTerms<'_> {
    type Output = Vec<ExactSum>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<ExactSum> {
        let Evaluator { targets, metric_terms, .. } = self.evaluator;
        let mut sums = vec![ExactSum::default(); metric_terms.len()];
        if metric_terms.is_empty() {
            return sums;
        }
        let (rows, weights) = (self.margins.rows(), targets.weights());
        let mut margins = vec![V::from(0.0); self.margins.outputs()];
        let mut predictions = margins.clone();
        for first in rows.clone().step_by(V::WIDTH) {
            let weight = Weight::of(match weights {
                Some(weights) => V::load_padded(&weights[first..rows.end]),
                None => V::from(1.0),
            });
            if !V::any(V::from(0.0).below(weight.multiplicity)) {
                continue;
            }
            self.margins.load(first - rows.start, &mut margins);
            predictions.copy_from_slice(&margins);
            self.link.apply(&mut predictions);

            let copies = weight.multiplicity.to_array();
            for (&MetricTerm { term, output }, sum) in metric_terms.iter().zip(&mut sums) {
                let [labels, seconds] = targets.labels_of(output);
                let labels = [V::load_padded(&labels[first..]), V::load_padded(&seconds[first..])];
                let input = match term.input() {
                    TermInput::Prediction => predictions[output],
                    TermInput::Margin => margins[output],
                    TermInput::TrueClass => value_of_class(&predictions, labels[0]),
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

/// `by_class[class]`, with a different `class` in each lane.
#[inline(always)]
fn value_of_class<V: Lanes>(by_class: &[V], class: V) -> V {
    let mut found = by_class[0];
    for (other, &value) in by_class.iter().enumerate().skip(1) {
        found = V::select(class.equals(V::from(other as f64)), value, found);
    }
    found
}

/// How many classes beat `class`: by a higher margin, or by an equal one and a lower index.
#[inline(always)]
fn rank_of_class<V: Lanes>(margins: &[V], class: V) -> V {
    let own = value_of_class(margins, class);
    let mut rank = V::from(0.0);
    for (other, &margin) in margins.iter().enumerate() {
        let wins_tie = margin.equals(own) & V::from(other as f64).below(class);
        rank = rank + V::indicator(own.below(margin)) + V::indicator(wins_tie);
    }
    rank
}
