//! The rounded gradients of a block of rows.

use std::ops::Range;

use boskage_math::{Integers, Kernel, Lanes, MAX_WIDTH};
use boskage_model::Link;
use boskage_runtime::spans;

use super::histogram::unpack;
use super::scores::Scores;
use crate::fixed_point::{
    Derivatives, Magnitude, RowCount, Scale, Summary, Sums, Weight, multiplicity,
};
use crate::sampling::{SIZE_CLASSES, Sample, size_class};
use crate::{Loss, Problem};

pub(super) struct Gradients {
    /// This round's weights, which are 0 for rows that sampling left out. `None` if all are 1.
    weights: Option<Vec<f64>>,
    by_output: Vec<Rounded>,
}

/// Under a narrow [`Scale`], a row's gradient is the upper half of its value and its hessian the
/// lower half, so that one addition adds both. Under a wide one, the value is the gradient.
#[derive(Clone)]
pub(super) struct Rounded {
    pub values: Vec<i64>,
    pub wide_hessians: Vec<i64>,
}

impl Rounded {
    #[inline(always)]
    pub(super) fn at(&self, row: usize) -> Sums {
        match self.wide_hessians.get(row) {
            Some(&hessian) => Sums { gradient: self.values[row], hessian },
            None => unpack(self.values[row]),
        }
    }
}

impl Gradients {
    pub(super) fn new(rows: usize, outputs: usize) -> Self {
        let values = vec![0; rows.next_multiple_of(MAX_WIDTH)];
        Self {
            weights: None,
            by_output: vec![Rounded { values, wide_hessians: Vec::new() }; outputs],
        }
    }

    pub(super) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    pub(super) fn of(&self, output: usize) -> &Rounded {
        &self.by_output[output]
    }

    fn size_classes(&self, rows: usize) -> impl Iterator<Item = usize> + use<> {
        let mut sizes = vec![0u64; rows];
        for rounded in &self.by_output {
            for (row, size) in sizes.iter_mut().enumerate() {
                *size = size.saturating_add(rounded.at(row).gradient.unsigned_abs());
            }
        }
        sizes.into_iter().map(size_class)
    }

    pub(super) fn count_sizes(&self, rows: usize) -> Vec<u64> {
        let mut counts = vec![0; SIZE_CLASSES];
        for (row, class) in self.size_classes(rows).enumerate() {
            counts[class] += u64::from(self.weights().is_none_or(|weights| weights[row] > 0.0));
        }
        counts
    }

    pub(super) fn select(
        &mut self,
        problem: &Problem<'_>,
        rows: Range<usize>,
        sample: &Sample,
    ) -> RowCount {
        let given = problem.targets.weights().map(|all| &all[rows.clone()]);
        let all = || given.map_or_else(|| vec![1.0; rows.len()], <[f64]>::to_vec);
        let numbers = problem.member.row_numbers.of(rows.clone()).enumerate();
        self.weights = match sample {
            Sample::All => given.map(<[f64]>::to_vec),
            Sample::Uniform(chance) => {
                let mut weights = all();
                numbers.for_each(|(row, number)| weights[row] *= f64::from(chance.picks(number)));
                Some(weights)
            }
            Sample::BySize(chances) => {
                let (mut weights, classes) = (all(), Vec::from_iter(self.size_classes(rows.len())));
                numbers.for_each(|(row, number)| {
                    let (chance, factor) = chances[classes[row]];
                    weights[row] *= factor * f64::from(chance.picks(number));
                });
                Some(weights)
            }
        };
        let are_whole = given.is_none() && matches!(sample, Sample::Uniform(_));
        let Some(weights) = &self.weights else {
            return RowCount { rows: rows.len() as u64, copies: rows.len() as u64, most_copies: 1 };
        };
        let count = |&weight: &f64| {
            let copies = if are_whole { weight as u64 } else { multiplicity(weight) };
            RowCount { rows: copies.min(1), copies, most_copies: copies }
        };
        weights.iter().map(count).fold(RowCount::default(), RowCount::merged)
    }
}

pub(super) struct Differentiate<'a> {
    pub losses: &'a [Loss],
    /// For each output, the two labels of all the shard's rows.
    pub labels: &'a [[&'a [f64]; 2]],
    pub scores: &'a Scores,
    pub scales: &'a [Scale],
    pub gradients: &'a mut Gradients,
}

/// Rows whose predictions for all outputs stay in the nearest cache.
const STRIP: usize = 256;

impl Kernel for Differentiate<'_> {
    type Output = Vec<Summary>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<Summary> {
        let Self { losses, labels, scores, scales, gradients } = self;
        let (outputs, block, reads_predictions) =
            (scales.len(), scores.rows(), losses[0].reads_predictions());
        let mut tallies = vec![Tally::<V>::new(); outputs];
        let mut predictions = vec![0.0; if reads_predictions { outputs * STRIP } else { 0 }];
        let (mut row, mut raw) = (vec![V::from(0.0); outputs], [[0.0; STRIP]; 2]);
        for (rounded, scale) in gradients.by_output.iter_mut().zip(scales) {
            rounded.wide_hessians.resize(if scale.wide { rounded.values.len() } else { 0 }, 0);
        }

        for strip in spans(0..block.len(), STRIP) {
            if reads_predictions {
                for first in strip.clone().step_by(V::WIDTH) {
                    scores.load(first, &mut row);
                    Link::Softmax.apply(&mut row);
                    for (output, prediction) in row.iter().enumerate() {
                        prediction.store(&mut predictions[output * STRIP + first - strip.start..]);
                    }
                }
            }
            for output in 0..outputs {
                let inputs = match reads_predictions {
                    true => &predictions[output * STRIP..],
                    false => &scores.margins(output)[strip.start..],
                };
                let labels = labels[output].map(|all| &all[block.start..][strip.clone()]);
                derive::<V>(losses[output], labels, inputs, &mut raw);
                let weights = gradients.weights.as_ref().map(|all| &all[strip.clone()]);
                let rows = Strip { rows: strip.clone(), raw: &raw, weights };
                tallies[output].add(scales[output], rows, &mut gradients.by_output[output]);
            }
        }
        let mut summaries = Vec::with_capacity(outputs);
        for tally in tallies {
            summaries.push(tally.finish());
        }
        summaries
    }
}

#[inline(always)]
fn derive<V: Lanes>(
    loss: Loss,
    [labels, seconds]: [&[f64]; 2],
    inputs: &[f64],
    raw: &mut [[f64; STRIP]; 2],
) {
    let loss = loss.map(V::from);
    for at in (0..labels.len()).step_by(V::WIDTH) {
        let labels = [V::load_padded(&labels[at..]), V::load_padded(&seconds[at..])];
        let (gradient, hessian) = loss.derivatives(labels, V::load(&inputs[at..]));
        gradient.store(&mut raw[0][at..]);
        hessian.store(&mut raw[1][at..]);
    }
}

struct Strip<'a> {
    rows: Range<usize>,
    /// The gradients and the hessians, before weights.
    raw: &'a [[f64; STRIP]; 2],
    weights: Option<&'a [f64]>,
}

/// A [`Summary`] in the making. Its sums are of whole numbers, and small enough to be exact.
#[derive(Clone, Copy)]
struct Tally<V> {
    /// For gradients and hessians: the fields of [`Magnitude`].
    magnitudes: [[V; 3]; 2],
    narrow_totals: [V; 2],
    wide_totals: Sums,
    least_hessian: V,
}

impl<V: Lanes> Tally<V> {
    #[inline(always)]
    fn new() -> Self {
        let zero = V::from(0.0);
        Self {
            magnitudes: [[zero, zero, zero.exponent()]; 2],
            narrow_totals: [zero; 2],
            wide_totals: Sums::default(),
            least_hessian: V::from(f64::INFINITY),
        }
    }

    #[inline(always)]
    fn add(&mut self, scale: Scale, Strip { rows, raw, weights }: Strip<'_>, out: &mut Rounded) {
        let factors = (V::from(scale.factors().0), V::from(scale.factors().1));
        let mut tally = *self;
        for at in (0..rows.len()).step_by(V::WIDTH) {
            let weight = match (weights, rows.len() - at) {
                (Some(weights), _) => Weight::of(V::load_padded(&weights[at..])),
                (_, left) if left >= V::WIDTH => {
                    Weight { multiplicity: V::from(1.0), unit: V::from(1.0) }
                }
                (_, left) => Weight::of(V::load_padded(&[1.0; MAX_WIDTH][..left])),
            };
            let raw = (V::load(&raw[0][at..]), V::load(&raw[1][at..]));
            let row = Derivatives::new(raw, weight);
            tally.note_size(0, row.magnitude(row.gradient));
            tally.note_size(1, row.magnitude(row.hessian));

            let (gradient, hessian) = row.rounded(factors);
            let counts = V::from(0.0).below(weight.multiplicity);
            tally.least_hessian =
                tally.least_hessian.capped_at(V::select(counts, hessian, tally.least_hessian));
            if scale.wide {
                let lanes =
                    [gradient.to_array(), hessian.to_array(), weight.multiplicity.to_array()];
                tally.wide_totals += store_wide(lanes, rows.start + at, V::WIDTH, out);
            } else {
                let (gradient, hessian) =
                    (gradient * weight.multiplicity, hessian * weight.multiplicity);
                V::Integers::from_halves(gradient, hessian)
                    .store(&mut out.values[rows.start + at..]);
                tally.narrow_totals =
                    [tally.narrow_totals[0] + gradient, tally.narrow_totals[1] + hessian];
            }
        }
        *self = tally;
    }

    #[inline(always)]
    fn note_size(&mut self, which: usize, (weight, exponent): (V, V)) {
        let [weights, exponents, top] = self.magnitudes[which];
        self.magnitudes[which] =
            [weights + weight, weight.mul_add(exponent, exponents), top.raised_to(exponent)];
    }

    #[inline(always)]
    fn finish(self) -> Summary {
        let [gradient, hessian] = self.magnitudes.map(|fields| fields.map(V::to_array));
        let (totals, least) = (self.narrow_totals.map(V::to_array), self.least_hessian.to_array());
        let mut summary = Summary { totals: self.wide_totals, ..Summary::NONE };
        for lane in 0..V::WIDTH {
            let [gradient, hessian] =
                [gradient, hessian].map(|[weight, exponents, top]| Magnitude {
                    weight: weight[lane] as i64,
                    weighted_exponents: exponents[lane] as i64,
                    top_exponent: top[lane] as i64,
                });
            let totals = Sums { gradient: totals[0][lane] as i64, hessian: totals[1][lane] as i64 };
            summary.merge(&Summary {
                gradient,
                hessian,
                totals,
                least_hessian: least[lane] as i64,
            });
        }
        summary
    }
}

/// Multiplies as integers, since the products may be too long for `f64`. Returns their sum.
fn store_wide(lanes: [[f64; MAX_WIDTH]; 3], first: usize, width: usize, out: &mut Rounded) -> Sums {
    let mut total = Sums::default();
    for lane in 0..width {
        let [gradient, hessian, copies] = lanes.map(|values| values[lane] as i64);
        let sums =
            Sums { gradient: gradient.wrapping_mul(copies), hessian: hessian.wrapping_mul(copies) };
        (out.values[first + lane], out.wide_hessians[first + lane]) = (sums.gradient, sums.hessian);
        total += sums;
    }
    total
}
