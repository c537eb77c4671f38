//! Fits one column's effect to the sums of gradients and hessians in its cells, by ridge regression.
//!
//! A numeric column's effect is a straight line in its values, plus a polynomial in their ranks, plus a
//! constant for missing values. A categorical column's is a constant for each category. Each such part
//! learns its own penalty by empirical Bayes (MacKay 1992), so a part that explains nothing vanishes, and
//! no validation rows are needed.

use super::cells::Cells;

const MAX_DEGREE: usize = 8;
/// How often the coefficients and the penalties take turns in one update.
const ITERATIONS: usize = 3;
/// Penalties, as multiples of the mean hessian of a row.
const FIRST_PENALTY: f64 = 1.0;
const PENALTY_RANGE: (f64, f64) = (0.1, 1e9);
/// An effect with fewer effective degrees of freedom than this is left out.
const MIN_FREEDOM: f64 = 0.3;

/// The quadratic approximation of the loss, as a function of one column's effect.
pub(super) struct Quadratic {
    /// One sum for each cell.
    pub gradients: Vec<f64>,
    pub hessians: Vec<f64>,
    pub noise: Noise,
}

/// The scales that penalties are measured against.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    /// `Σ gradient² / Σ hessian` over the rows: the residuals' variance under squared error, and about 1 for
    /// classes.
    pub dispersion: f64,
    pub mean_hessian: f64,
}

/// One column's effect on one output.
pub(super) struct Effect {
    /// One for each cell.
    pub values: Vec<f64>,
    /// The sum of each cell's hessians at the last update.
    pub hessians: Vec<f64>,
    parts: Vec<Part>,
    /// How the last update changed the `values`.
    last_step: Vec<f64>,
}

/// Some coefficients that share a penalty.
struct Part {
    /// For each coefficient, its function's value in each cell. `None` gives each cell its own coefficient.
    basis: Option<Vec<Vec<f64>>>,
    coefficients: Vec<f64>,
    /// What they were before the last update.
    previous: Vec<f64>,
    penalty: f64,
    /// The effective degrees of freedom: how many coefficients the rows, and not the penalty, determine.
    freedom: f64,
}

impl Effect {
    pub(super) fn new(cells: &Cells<'_>) -> Self {
        let count = cells.counts.len();
        let part = |basis: Option<Vec<_>>| Part {
            coefficients: vec![0.0; basis.as_ref().map_or(count, Vec::len)],
            previous: Vec::new(),
            basis,
            penalty: FIRST_PENALTY,
            freedom: 0.0,
        };
        let parts = if cells.column.is_categorical() {
            vec![part(None)]
        } else {
            let bases = [line(cells), polynomials(cells), missing_flag(cells)].into_iter();
            bases.filter(|basis| !basis.is_empty()).map(Some).map(part).collect()
        };
        Self { values: vec![0.0; count], hessians: vec![0.0; count], parts, last_step: Vec::new() }
    }

    pub(super) fn is_negligible(&self) -> bool {
        self.parts.iter().map(|part| part.freedom).sum::<f64>() < MIN_FREEDOM
    }

    /// Moves towards the minimum of the penalised `loss`, by at most `max_step` in any cell. Returns the
    /// step in each cell.
    pub(super) fn update(&mut self, mut loss: Quadratic, max_step: f64) -> &[f64] {
        self.last_step = vec![0.0; self.values.len()];
        self.parts.iter_mut().for_each(|part| part.previous.clone_from(&part.coefficients));
        for _ in 0..ITERATIONS {
            for part in &mut self.parts {
                part.update(&mut loss, &mut self.last_step);
            }
        }
        self.values.iter_mut().zip(&self.last_step).for_each(|(value, step)| *value += step);
        self.hessians = loss.hessians;

        let longest = self.last_step.iter().fold(0.0, |longest, step| step.abs().max(longest));
        if longest > max_step {
            self.shorten_step(max_step / longest);
        }
        &self.last_step
    }

    /// Undoes all but this `fraction` of the last update.
    pub(super) fn shorten_step(&mut self, fraction: f64) {
        for (value, step) in self.values.iter_mut().zip(&mut self.last_step) {
            *value -= (1.0 - fraction) * *step;
            *step *= fraction;
        }
        for part in &mut self.parts {
            for (new, old) in part.coefficients.iter_mut().zip(&part.previous) {
                *new = old + fraction * (*new - old);
            }
        }
    }
}

impl Part {
    /// Fits the coefficients and an unpenalised constant, and then the penalty. It adds what it changes
    /// to `change`, and keeps the `loss` current.
    fn update(&mut self, loss: &mut Quadratic, change: &mut [f64]) {
        let penalty = self.penalty * loss.noise.mean_hessian;
        let squares = match &self.basis {
            Some(basis) => {
                let (mut squares, coefficients) = (0.0, &mut self.coefficients);
                self.freedom = 0.0;
                for (function, coefficient) in basis.iter().zip(coefficients) {
                    self.freedom += fit_function(function, coefficient, penalty, loss, change);
                    squares += *coefficient * *coefficient;
                }
                squares
            }
            None => {
                self.freedom = fit_constants(&mut self.coefficients, penalty, loss, change);
                self.coefficients.iter().map(|coefficient| coefficient * coefficient).sum()
            }
        };
        if squares > 0.0 {
            let penalty = loss.noise.dispersion * self.freedom / squares / loss.noise.mean_hessian;
            self.penalty = penalty.max(PENALTY_RANGE.0).min(PENALTY_RANGE.1);
        }
    }
}

impl Quadratic {
    fn take_step(&mut self, change: &mut [f64], step_of: impl Fn(usize) -> f64) {
        for (cell, change) in change.iter_mut().enumerate() {
            let step = step_of(cell);
            self.gradients[cell] += self.hessians[cell] * step;
            *change += step;
        }
    }
}

/// One step of coordinate descent. Returns the coefficient's degrees of freedom.
fn fit_function(
    function: &[f64],
    coefficient: &mut f64,
    penalty: f64,
    loss: &mut Quadratic,
    change: &mut [f64],
) -> f64 {
    let total_hessian: f64 = loss.hessians.iter().sum();
    let mean = dot(function, &loss.hessians) / total_hessian;
    let (mut gradient, mut hessian) = (0.0, 0.0);
    for (cell, value) in function.iter().map(|value| value - mean).enumerate() {
        gradient += loss.gradients[cell] * value;
        hessian += loss.hessians[cell] * value * value;
    }
    let step = -(gradient + penalty * *coefficient) / (hessian + penalty);
    let shift = -loss.gradients.iter().sum::<f64>() / total_hessian;
    *coefficient += step;
    loss.take_step(change, |cell| shift + step * (function[cell] - mean));
    hessian / (hessian + penalty)
}

/// Shrinks each cell's constant towards a common one. Returns their degrees of freedom.
fn fit_constants(
    constants: &mut [f64],
    penalty: f64,
    loss: &mut Quadratic,
    change: &mut [f64],
) -> f64 {
    let cells = 0..constants.len();
    let inverses = Vec::from_iter(loss.hessians.iter().map(|hessian| 1.0 / (hessian + penalty)));
    let pull = |cell: usize| -(loss.gradients[cell] + penalty * constants[cell]);
    let pulls = Vec::from_iter(cells.clone().map(pull));
    let freedom = dot(&loss.hessians, &inverses);
    let unexplained = |cell: usize| loss.hessians[cell] * constants[cell] - loss.gradients[cell];
    let shift = dot(&Vec::from_iter(cells.clone().map(unexplained)), &inverses) / freedom;
    let step = |cell: usize| (pulls[cell] - loss.hessians[cell] * shift) * inverses[cell];
    let steps = Vec::from_iter(cells.map(step));

    constants.iter_mut().zip(&steps).for_each(|(constant, step)| *constant += step);
    // The common constant takes one degree, less the part of it that the largest cells would.
    let shares = loss.hessians.iter().zip(&inverses).map(|(hessian, inverse)| hessian * inverse);
    let taken = shares.map(|share| share * share).sum::<f64>() / freedom;
    loss.take_step(change, |cell| shift + steps[cell]);
    freedom - taken
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The runs' values, standardised. Two runs need no line, and infinite values allow none.
fn line(cells: &Cells<'_>) -> Vec<Vec<f64>> {
    if cells.runs.len() < 3 {
        return Vec::new();
    }
    let shares = shares_of_runs(cells);
    let mut values = Vec::from_iter(cells.runs.iter().map(|run| cells.value_of(run)));
    let (mean, range) = (dot(&values, &shares), values[values.len() - 1] - values[0]);
    // Dividing by the range first keeps the squares from overflowing.
    values.iter_mut().for_each(|value| *value = (*value - mean) / range);
    let variance: f64 =
        values.iter().zip(&shares).map(|(value, share)| share * value * value).sum();
    values.iter_mut().for_each(|value| *value /= variance.sqrt());
    values.resize(cells.counts.len(), 0.0);
    if values.iter().all(|value| value.is_finite()) { vec![values] } else { Vec::new() }
}

/// Legendre polynomials of the runs' ranks, which are nearly uncorrelated. Those of higher degree are
/// smaller, so that the penalty prefers smooth effects.
fn polynomials(cells: &Cells<'_>) -> Vec<Vec<f64>> {
    let degrees = MAX_DEGREE.min(cells.runs.len() - 1);
    let mut basis = vec![vec![0.0; cells.counts.len()]; degrees];
    let mut below = 0.0;
    for (run, share) in shares_of_runs(cells).into_iter().enumerate() {
        let rank = 2.0 * below + share - 1.0;
        let (mut previous, mut current) = (1.0, rank);
        for (function, degree) in basis.iter_mut().zip((1..).map(f64::from)) {
            function[run] = current * (2.0 * degree + 1.0).sqrt() / degree;
            let next = ((2.0 * degree + 1.0) * rank * current - degree * previous) / (degree + 1.0);
            (previous, current) = (current, next);
        }
        below += share;
    }
    basis
}

fn missing_flag(cells: &Cells<'_>) -> Vec<Vec<f64>> {
    let flag = || (0..cells.counts.len()).map(|cell| f64::from(cell == cells.runs.len())).collect();
    Vec::from_iter((cells.missing_cell == cells.runs.len()).then(flag))
}

fn shares_of_runs(cells: &Cells<'_>) -> Vec<f64> {
    let copies = cells.counts[..cells.runs.len()].iter().map(|count| count.copies as f64);
    let total: f64 = copies.clone().sum();
    copies.map(|copies| copies / total).collect()
}
