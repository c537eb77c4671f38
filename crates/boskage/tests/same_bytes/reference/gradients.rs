//! Fixed-point gradients, computed one row at a time.

use boskage_train::Problem;
use boskage_train::fixed_point::{
    Derivatives, GradientPair, GradientStats, Magnitude, RowCount, Scale, Weight,
};
use boskage_train::objective::RowScores;

/// A row's scores, as one output's loss sees them.
#[derive(Clone, Copy)]
struct Scores<'s>(&'s [f64], usize);

impl RowScores<f64> for Scores<'_> {
    fn own(self) -> f64 {
        self.0[self.1]
    }

    fn margin_of(self, output: usize) -> f64 {
        self.0[output]
    }
}

/// The gradients of one output.
pub(super) struct Gradients {
    pub scale: Scale,
    /// Zero for the rows outside the sample.
    pub by_row: Vec<GradientPair>,
    /// The size of the sample, where a row counts as many times as its weight has copies.
    copies: u64,
}

impl Gradients {
    pub(super) fn new(
        problem: &Problem<'_>,
        margins: &[Vec<f64>],
        sample: &[usize],
        output: usize,
    ) -> Self {
        let (task, targets) = (&problem.objective.task, &problem.data.targets);
        let weight = |row: usize| Weight::of(targets.weights().map_or(1.0, |weights| weights[row]));
        let derivatives = |row: usize| {
            let (loss, mut scores) = (task.losses[output], margins[row].clone());
            if loss.reads_predictions() {
                task.link.apply(&mut scores);
            }
            let labels = targets.labels_of(output).map(|column| column[row]);
            Derivatives::new(loss.derivatives(labels, Scores(&scores, output)), weight(row))
        };

        let (mut stats, mut count) = (GradientStats::NONE, RowCount::default());
        for &row in sample {
            stats.merge(&stats_of_row(derivatives(row)));
            let copies = weight(row).multiplicity as u64;
            count = count.merged(RowCount { rows: 1, copies, max_copies: copies });
        }
        let scale = Scale::choose(&stats, count, problem.settings.histogram_precision).unwrap();

        let mut by_row = vec![GradientPair::default(); margins.len()];
        for &row in sample {
            let (gradient, hessian) = derivatives(row).rounded(scale.factors());
            let copies = weight(row).multiplicity as i64;
            by_row[row].gradient = gradient as i64 * copies;
            by_row[row].hessian = hessian as i64 * copies;
        }
        Self { scale, by_row, copies: count.copies }
    }

    /// The gradient sum and the hessian sum of some rows.
    pub(super) fn sum(&self, rows: &[usize]) -> (f64, f64) {
        rows.iter().fold(GradientPair::default(), |sum, &row| sum + self.by_row[row]).to_real()
    }

    pub(super) fn hessian_sum(&self, rows: &[usize]) -> f64 {
        self.sum(rows).1
    }

    pub(super) fn mean_hessian(&self) -> f64 {
        self.by_row.iter().map(|pair| pair.hessian).sum::<i64>() as f64 / self.copies as f64
    }
}

fn stats_of_row(row: Derivatives<f64>) -> GradientStats {
    let [gradient, hessian] = [row.gradient, row.hessian].map(|value| {
        let (weight, exponent) = row.magnitude(value);
        let (weight, exponent) = (weight as i64, exponent as i64);
        Magnitude { weight, weighted_exponents: weight * exponent, max_exponent: exponent }
    });
    GradientStats { gradient, hessian, ..GradientStats::NONE }
}
