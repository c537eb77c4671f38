//! Sums the per-row terms of metrics, such as squared errors or log losses. The sums are exact, so
//! they do not depend on how the rows are cut into blocks.

use std::ops::Range;

use boskage_math::{ExactSum, Kernel, Lanes, Simd};
use boskage_model::Link;
use boskage_runtime::{Result, ThreadPool, chunk_ranges};
use boskage_train::fixed_point::Weight;
use boskage_train::{Evaluator, MetricTerm, TermInput};

use crate::blocks::MAX_BLOCK_ROWS;
use crate::margins::Margins;

/// Rows are taken this many at a time, so that their values stay in the L1 cache.
const STRIP_ROWS: usize = 256;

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
        let Evaluator { targets, rows_with_weight, metric_terms, .. } = self.evaluator;
        let (block, outputs) = (self.margins.rows(), self.margins.outputs());
        let mut sums = vec![ExactSum::default(); metric_terms.len()];
        let [mut margins, mut predictions] = [(); 2].map(|()| vec![[0.0; STRIP_ROWS]; outputs]);
        let [mut labels, mut seconds, mut of_class, mut terms] = [[0.0; STRIP_ROWS]; 4];
        let [mut units, mut copies] = [[1.0; STRIP_ROWS]; 2];
        let mut by_output = vec![V::from(0.0); outputs];

        for strip in Strip::all(block.clone(), rows_with_weight.as_deref()) {
            let padded_rows = strip.len().next_multiple_of(V::WIDTH);
            let vectors = (0..padded_rows).step_by(V::WIDTH);
            if let Some(weights) = targets.weights() {
                strip.gather(weights, 0, &mut units);
                for at in vectors.clone() {
                    let weight = Weight::of(V::load(&units[at..]));
                    weight.unit.store(&mut units[at..]);
                    weight.multiplicity.store(&mut copies[at..]);
                }
            }
            for (output, margins) in margins.iter_mut().enumerate() {
                strip.gather(self.margins.of_output(output), block.start, margins);
            }
            for at in vectors.clone() {
                for (vector, margins) in by_output.iter_mut().zip(&margins) {
                    *vector = V::load(&margins[at..]);
                }
                self.link.apply(&mut by_output);
                for (vector, predictions) in by_output.iter().zip(&mut predictions) {
                    vector.store(&mut predictions[at..]);
                }
            }

            for (&MetricTerm { term, output }, sum) in metric_terms.iter().zip(&mut sums) {
                strip.gather(targets.labels_of(output)[0], 0, &mut labels);
                strip.gather(targets.labels_of(output)[1], 0, &mut seconds);
                let classes = labels[..strip.len()].iter().map(|&label| label as usize).enumerate();
                let inputs = match term.input() {
                    TermInput::Prediction => &predictions[output],
                    TermInput::Margin | TermInput::LocationAndSpread => &margins[output],
                    TermInput::TrueClass => {
                        classes.for_each(|(at, class)| of_class[at] = predictions[class][at]);
                        &of_class
                    }
                    TermInput::TrueClassRank => {
                        classes.for_each(|(at, class)| of_class[at] = margins[class][at]);
                        for at in vectors.clone() {
                            let (class, own) = (V::load(&labels[at..]), V::load(&of_class[at..]));
                            rank_of_class(&margins, at, class, own).store(&mut of_class[at..]);
                        }
                        &of_class
                    }
                };
                let term = term.map(V::from);
                for at in vectors.clone() {
                    let labels = [V::load(&labels[at..]), V::load(&seconds[at..])];
                    let value = term.value(
                        labels,
                        [V::load(&inputs[at..]), V::load(&margins[outputs - 1][at..])],
                    );
                    (value * V::load(&units[at..])).store(&mut terms[at..]);
                }
                terms[strip.len()..padded_rows].fill(0.0);
                sum.add_all::<V>(&mut terms[..padded_rows], &copies);
            }
        }
        sums
    }
}

/// Up to [`STRIP_ROWS`] of a table's rows that have weight.
enum Strip<'a> {
    Adjacent(Range<usize>),
    /// As under cross-validation, where most rows belong to other folds.
    Scattered(&'a [u32]),
}

impl<'a> Strip<'a> {
    /// The strips of a `block` of the table. `rows_with_weight` is `None` if all rows have weight.
    fn all(block: Range<usize>, rows_with_weight: Option<&'a [u32]>) -> Vec<Self> {
        let Some(rows) = rows_with_weight else {
            return chunk_ranges(block, STRIP_ROWS).map(Self::Adjacent).collect();
        };
        let [start, end] =
            [block.start, block.end].map(|end| rows.partition_point(|&row| (row as usize) < end));
        rows[start..end].chunks(STRIP_ROWS).map(Self::Scattered).collect()
    }

    #[inline(always)]
    fn len(&self) -> usize {
        match self {
            Self::Adjacent(rows) => rows.len(),
            Self::Scattered(rows) => rows.len(),
        }
    }

    /// Copies its rows out of a `column` that starts at the table's `first_row`.
    #[inline(always)]
    fn gather(&self, column: &[f64], first_row: usize, values: &mut [f64; STRIP_ROWS]) {
        match self {
            Self::Adjacent(rows) => {
                values[..rows.len()]
                    .copy_from_slice(&column[rows.start - first_row..][..rows.len()]);
            }
            Self::Scattered(rows) => {
                for (value, &row) in values.iter_mut().zip(*rows) {
                    *value = column[row as usize - first_row];
                }
            }
        }
    }
}

/// How many classes beat `class`, whose margin is `own`: by a higher margin, or by an equal one and a
/// lower index. The rows are a strip's, from `at` on.
#[inline(always)]
fn rank_of_class<V: Lanes>(margins: &[[f64; STRIP_ROWS]], at: usize, class: V, own: V) -> V {
    let mut rank = V::from(0.0);
    for (other, margins) in margins.iter().enumerate() {
        let margin = V::load(&margins[at..]);
        let wins_tie = margin.equals(own) & V::from(other as f64).below(class);
        rank = rank + V::indicator(own.below(margin)) + V::indicator(wins_tie);
    }
    rank
}
