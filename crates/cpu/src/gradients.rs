//! The rows' rounded gradients.

use std::ops::Range;

use boskage_math::{I64Lanes, Kernel, Lanes, MAX_WIDTH};
use boskage_model::Link;
use boskage_runtime::{LargeArray, chunk_ranges};
use boskage_train::Loss;
use boskage_train::fixed_point::{
    Derivatives, GradientPair, GradientStats, Magnitude, Scale, Weight,
};

use crate::blocks::Blocks;
use crate::histogram::unpack;
use crate::scores::Scores;

pub(crate) struct Gradients {
    /// Output after output, each padded to whole vectors.
    values: LargeArray<i64>,
    /// The same, once any scale has been wide.
    wide_hessians: LargeArray<i64>,
    stride: usize,
    scales: Vec<Scale>,
}

/// Under a narrow [`Scale`], a row's gradient is the upper half of its value and its hessian the
/// lower half, so that one addition adds both. Under a wide one, the value is the gradient.
#[derive(Clone, Copy)]
pub(crate) struct Rounded<'a> {
    pub values: &'a [i64],
    pub wide_hessians: &'a [i64],
}

impl Rounded<'_> {
    #[inline(always)]
    pub(crate) fn at(self, row: usize) -> GradientPair {
        match self.wide_hessians.get(row) {
            Some(&hessian) => GradientPair { gradient: self.values[row], hessian },
            None => unpack(self.values[row]),
        }
    }

    /// With rows counted from `first`.
    pub(crate) fn from(self, first: usize) -> Self {
        let wide_hessians = self.wide_hessians.get(first..).unwrap_or_default();
        Self { values: &self.values[first..], wide_hessians }
    }
}

/// A block's part of one output's values and wide hessians.
type Room<'a> = (&'a mut [i64], &'a mut [i64]);

impl Gradients {
    pub(crate) fn new(rows: usize, outputs: usize) -> Self {
        let stride = rows.max(1).next_multiple_of(MAX_WIDTH);
        let (values, scales) =
            (LargeArray::zeroed(stride * outputs), vec![Scale::default(); outputs]);
        Self { values, wide_hessians: LargeArray::zeroed(0), stride, scales }
    }

    pub(crate) fn outputs(&self) -> usize {
        self.scales.len()
    }

    #[inline(always)]
    pub(crate) fn of(&self, output: usize) -> Rounded<'_> {
        let all = output * self.stride..(output + 1) * self.stride;
        let is_wide = self.scales[output].wide;
        let wide_hessians = if is_wide { &self.wide_hessians[all.clone()] } else { &[] };
        Rounded { values: &self.values[all], wide_hessians }
    }

    /// For each block, where it is to write each output under these scales.
    pub(crate) fn make_room(&mut self, blocks: Blocks, scales: &[Scale]) -> Vec<Vec<Room<'_>>> {
        self.scales = scales.to_vec();
        if self.wide_hessians.is_empty() && scales.iter().any(|scale| scale.wide) {
            self.wide_hessians = LargeArray::zeroed(self.values.len());
        }
        let [values, hessians] = [&mut self.values, &mut self.wide_hessians]
            .map(|all| blocks.deal(all.chunks_mut(self.stride)));
        let of_block = |(values, hessians): (Vec<_>, Vec<_>)| {
            let hessians = hessians.into_iter().chain(std::iter::repeat_with(Default::default));
            values.into_iter().zip(hessians).collect()
        };
        values.into_iter().zip(hessians).map(of_block).collect()
    }
}

pub(crate) struct ComputeGradients<'a> {
    pub losses: &'a [Loss],
    /// For each output, the two labels of all the shard's rows.
    pub labels: &'a [[&'a [f64]; 2]],
    pub scores: &'a Scores,
    pub weights: Option<&'a [f64]>,
    pub scales: &'a [Scale],
    pub rooms: Vec<Room<'a>>,
}

/// Rows whose predictions for all outputs stay in the nearest cache.
const STRIP: usize = 256;

impl Kernel for ComputeGradients<'_> {
    type Output = Vec<GradientStats>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<GradientStats> {
        let Self { losses, labels, scores, weights, scales, mut rooms } = self;
        let (outputs, block, reads_predictions) =
            (scales.len(), scores.rows(), losses[0].reads_predictions());
        let mut tallies = vec![Tally::<V>::new(); outputs];
        let mut predictions = vec![0.0; if reads_predictions { outputs * STRIP } else { 0 }];
        let (mut row, mut raw) = (vec![V::from(0.0); outputs], [[0.0; STRIP]; 2]);

        for strip in chunk_ranges(0..block.len(), STRIP) {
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
                let weights = weights.map(|all| &all[strip.clone()]);
                let rows = Strip { rows: strip.clone(), raw: &raw, weights };
                tallies[output].add(scales[output], rows, &mut rooms[output]);
            }
        }
        let mut output_stats = Vec::with_capacity(outputs);
        for tally in tallies {
            output_stats.push(tally.finish());
        }
        output_stats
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

/// A [`GradientStats`] in the making. Its sums are of whole numbers, and small enough to be exact.
#[derive(Clone, Copy)]
struct Tally<V> {
    /// For gradients and hessians: the fields of [`Magnitude`].
    magnitudes: [[V; 3]; 2],
    narrow_totals: [V; 2],
    wide_totals: GradientPair,
    smallest_hessian: V,
}

impl<V: Lanes> Tally<V> {
    #[inline(always)]
    fn new() -> Self {
        let zero = V::from(0.0);
        Self {
            magnitudes: [[zero, zero, zero.exponent()]; 2],
            narrow_totals: [zero; 2],
            wide_totals: GradientPair::default(),
            smallest_hessian: V::from(f64::INFINITY),
        }
    }

    #[inline(always)]
    fn add(&mut self, scale: Scale, Strip { rows, raw, weights }: Strip<'_>, room: &mut Room<'_>) {
        let (mut tally, one) = (*self, V::from(1.0));
        let factors = (V::from(scale.factors().0), V::from(scale.factors().1));
        let raw_at = |at: usize| (&raw[0][at..], &raw[1][at..]);
        let values = &mut room.0[rows.start..];
        // The usual case has a loop of its own, in which the weights fold away.
        let usual =
            if weights.is_none() && !scale.wide { rows.len() / V::WIDTH * V::WIDTH } else { 0 };
        for at in (0..usual.min(STRIP - V::WIDTH + 1)).step_by(V::WIDTH) {
            let rounded = tally.round(raw_at(at), Weight { multiplicity: one, unit: one }, factors);
            tally.store_narrow(rounded, &mut values[at..]);
        }
        for at in (usual..rows.len()).step_by(V::WIDTH) {
            let weight = Weight::of(V::load_padded(match weights {
                Some(weights) => &weights[at..],
                None => &[1.0; MAX_WIDTH][..MAX_WIDTH.min(rows.len() - at)],
            }));
            let ((gradient, hessian), copies) =
                (tally.round(raw_at(at), weight, factors), weight.multiplicity);
            if scale.wide {
                let lanes = [gradient.to_array(), hessian.to_array(), copies.to_array()];
                let hessians = &mut room.1[rows.start + at..];
                tally.wide_totals += store_wide(lanes, &mut values[at..at + V::WIDTH], hessians);
            } else {
                tally.store_narrow((gradient * copies, hessian * copies), &mut values[at..]);
            }
        }
        *self = tally;
    }

    #[inline(always)]
    fn round(&mut self, raw: (&[f64], &[f64]), weight: Weight<V>, factors: (V, V)) -> (V, V) {
        let row = Derivatives::new((V::load(raw.0), V::load(raw.1)), weight);
        self.note_size(0, row.magnitude(row.gradient));
        self.note_size(1, row.magnitude(row.hessian));
        let (rounded, counts) = (row.rounded(factors), V::from(0.0).below(weight.multiplicity));
        self.smallest_hessian =
            self.smallest_hessian.clamp_max(V::select(counts, rounded.1, self.smallest_hessian));
        rounded
    }

    #[inline(always)]
    fn store_narrow(&mut self, (gradient, hessian): (V, V), values: &mut [i64]) {
        V::I64::from_halves(gradient, hessian).store(values);
        self.narrow_totals = [self.narrow_totals[0] + gradient, self.narrow_totals[1] + hessian];
    }

    #[inline(always)]
    fn note_size(&mut self, which: usize, (weight, exponent): (V, V)) {
        let [weights, exponents, top] = self.magnitudes[which];
        self.magnitudes[which] =
            [weights + weight, weight.mul_add(exponent, exponents), top.clamp_min(exponent)];
    }

    #[inline(always)]
    fn finish(self) -> GradientStats {
        let [gradient, hessian] = self.magnitudes.map(|fields| fields.map(V::to_array));
        let (totals, least) =
            (self.narrow_totals.map(V::to_array), self.smallest_hessian.to_array());
        let mut stats = GradientStats { totals: self.wide_totals, ..GradientStats::NONE };
        for lane in 0..V::WIDTH {
            let [gradient, hessian] =
                [gradient, hessian].map(|[weight, exponents, top]| Magnitude {
                    weight: weight[lane] as i64,
                    weighted_exponents: exponents[lane] as i64,
                    max_exponent: top[lane] as i64,
                });
            let totals =
                GradientPair { gradient: totals[0][lane] as i64, hessian: totals[1][lane] as i64 };
            stats.merge(&GradientStats {
                gradient,
                hessian,
                totals,
                smallest_hessian: least[lane] as i64,
            });
        }
        stats
    }
}

/// Multiplies as integers, since the products may be too long for `f64`. Returns their sum.
fn store_wide(
    lanes: [[f64; MAX_WIDTH]; 3],
    gradients: &mut [i64],
    hessians: &mut [i64],
) -> GradientPair {
    let mut total = GradientPair::default();
    for lane in 0..gradients.len() {
        let [gradient, hessian, copies] = lanes.map(|values| values[lane] as i64);
        let sums = GradientPair {
            gradient: gradient.wrapping_mul(copies),
            hessian: hessian.wrapping_mul(copies),
        };
        (gradients[lane], hessians[lane]) = (sums.gradient, sums.hessian);
        total += sums;
    }
    total
}
