//! Evaluation sets: their scores follow the model round by round, and metrics are read off them.

use boskage_data::Reader;
use boskage_math::{ExactSum, Kernel, Lanes, Simd};
use boskage_model::{Forest, Link, best_class};
use boskage_runtime::{Result, Workers, spans};

use super::MAX_BLOCK_ROWS;
use super::scores::Scores;
use crate::fixed_point::Weight;
use crate::{Metric, MetricInput, Rows};

/// `reader` reads the features of `trees`.
pub(super) fn advance(scores: &mut Scores, reader: &Reader<'_>, trees: &Forest) {
    let (block, stride) = (scores.rows(), reader.block_rows());
    let mut cells = vec![0.0; stride * reader.width()];
    for rows in spans(block.clone(), stride) {
        reader.read(rows.clone(), &mut cells, stride);
        let first = rows.start - block.start;
        trees.add(0..trees.trees.len(), (&cells, stride), rows.len(), |i, output, value| {
            scores.margins_mut(output)[first + i] += value;
        });
    }
}

/// The sums of the metrics' terms, for `margins` that lie row after row.
pub(crate) fn measure_margins(
    margins: &[f64],
    rows: &Rows<'_>,
    link: Link,
    metrics: &[Metric],
    workers: &Workers,
) -> Result<Vec<ExactSum>> {
    let outputs = margins.len() / rows.labels.len();
    let parts = workers.map(spans(0..rows.labels.len(), MAX_BLOCK_ROWS), |block| {
        let scores = &Scores::new(block, outputs, |row, output| margins[row * outputs + output]);
        Simd::best().run(Measure { link, metrics, rows, scores })
    })?;
    Ok(ExactSum::merge_all(metrics.len(), &parts))
}

pub(super) struct Measure<'a> {
    pub link: Link,
    pub metrics: &'a [Metric],
    pub rows: &'a Rows<'a>,
    pub scores: &'a Scores,
}

impl Kernel for Measure<'_> {
    type Output = Vec<ExactSum>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<ExactSum> {
        let Self { link, metrics, rows, scores } = self;
        let labels = &rows.labels[scores.rows()];
        let weights = rows.weights.as_ref().map(|all| &all[scores.rows()]);
        let mut sums = vec![ExactSum::default(); metrics.len()];
        let mut row = vec![V::from(0.0); scores.outputs()];
        for first in (0..labels.len()).step_by(V::WIDTH) {
            let label = V::load_padded(&labels[first..]);
            let weight = Weight::of(match weights {
                Some(weights) => V::load_padded(&weights[first..]),
                None => V::from(1.0),
            });
            scores.load(first, &mut row);
            let best = best_class(&row);
            link.apply(&mut row);
            let mut of_true_class = row[0];
            for (class, &probability) in row.iter().enumerate().skip(1) {
                of_true_class =
                    V::select(label.equals(V::from(class as f64)), probability, of_true_class);
            }

            let copies = weight.multiplicity.to_array();
            for (metric, sum) in metrics.iter().zip(&mut sums) {
                let input = match metric.input() {
                    MetricInput::Prediction => of_true_class,
                    MetricInput::BestClass => best,
                };
                let terms = (metric.term(label, input) * weight.unit).to_array();
                for lane in 0..V::WIDTH.min(labels.len() - first) {
                    sum.add(terms[lane], copies[lane] as u8);
                }
            }
        }
        sums
    }
}
