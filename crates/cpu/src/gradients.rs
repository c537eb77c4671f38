//! Computes each row's gradient and hessian, and stores them rounded to fixed point.
//!
//! One pass evaluates the loss, rounds by the given [`Scale`], and gathers the [`GradientStats`] from
//! which the trainer chooses the next scale. Unrounded values are never stored.
//!
//! Under the usual, *narrow* scale a row's pair is [packed](crate::packed) into one integer. Under a
//! *wide* scale its gradient and its hessian need one each.

use std::ops::Range;

use boskage_math::{I64Lanes, Kernel, Lanes, MAX_WIDTH};
use boskage_model::Link;
use boskage_runtime::{LargeArray, chunk_ranges};
use boskage_train::Loss;
use boskage_train::fixed_point::{
    Derivatives, GradientPair, GradientStats, Magnitude, Scale, Weight,
};
use boskage_train::objective::losses::RowScores;

use crate::blocks::RowBlocks;
use crate::margins::Margins;
use crate::packed::unpack;

/// Rows are taken this many at a time, so that their values for all outputs stay in the L1 cache.
const STRIP_ROWS: usize = 256;

/// The rounded pairs of all a shard's rows and outputs.
pub(crate) struct Gradients {
    /// One run of `stride` values for each output.
    values: LargeArray<i64>,
    /// Laid out like `values`. It is empty until some scale is wide.
    wide_hessians: LargeArray<i64>,
    /// The number of rows, rounded up to whole SIMD vectors.
    stride: usize,
    scales: Vec<Scale>,
}

/// The rounded pairs of one output, by row.
#[derive(Clone, Copy)]
pub(crate) struct OutputGradients<'a> {
    /// Packed pairs under a narrow scale, and gradients under a wide one.
    pub values: &'a [i64],
    /// Empty under a narrow scale.
    pub wide_hessians: &'a [i64],
}

/// Where one block writes the pairs of one output.
pub(crate) struct OutputGradientsMut<'a> {
    values: &'a mut [i64],
    wide_hessians: &'a mut [i64],
}

impl OutputGradients<'_> {
    #[inline(always)]
    pub(crate) fn at(self, row: usize) -> GradientPair {
        match self.wide_hessians.get(row) {
            Some(&hessian) => GradientPair { gradient: self.values[row], hessian },
            None => unpack(self.values[row]),
        }
    }

    /// The same pairs, with `first_row` as row 0.
    pub(crate) fn starting_at(self, first_row: usize) -> Self {
        let wide_hessians = self.wide_hessians.get(first_row..).unwrap_or_default();
        Self { values: &self.values[first_row..], wide_hessians }
    }
}

impl Gradients {
    pub(crate) fn new(rows: usize, outputs: usize) -> Self {
        let stride = rows.max(1).next_multiple_of(MAX_WIDTH);
        Self {
            values: LargeArray::zeroed(stride * outputs),
            wide_hessians: LargeArray::zeroed(0),
            stride,
            scales: vec![Scale::default(); outputs],
        }
    }

    pub(crate) fn outputs(&self) -> usize {
        self.scales.len()
    }

    #[inline(always)]
    pub(crate) fn of_output(&self, output: usize) -> OutputGradients<'_> {
        let range = output * self.stride..(output + 1) * self.stride;
        let is_wide = self.scales[output].wide;
        let wide_hessians = if is_wide { &self.wide_hessians[range.clone()] } else { &[] };
        OutputGradients { values: &self.values[range], wide_hessians }
    }

    /// Adopts new scales, and returns where to write under them: by block, and then by output.
    pub(crate) fn destinations(
        &mut self,
        blocks: RowBlocks,
        scales: &[Scale],
    ) -> Vec<Vec<OutputGradientsMut<'_>>> {
        self.scales = scales.to_vec();
        if self.wide_hessians.is_empty() && scales.iter().any(|scale| scale.wide) {
            self.wide_hessians = LargeArray::zeroed(self.values.len());
        }
        let values = blocks.split_arrays(self.values.chunks_mut(self.stride));
        let wide_hessians = blocks.split_arrays(self.wide_hessians.chunks_mut(self.stride));
        let of_block = |(values, wide_hessians): (Vec<_>, Vec<_>)| {
            let mut wide_hessians = wide_hessians.into_iter();
            let of_output = |values| OutputGradientsMut {
                values,
                wide_hessians: wide_hessians.next().unwrap_or_default(),
            };
            values.into_iter().map(of_output).collect()
        };
        values.into_iter().zip(wide_hessians).map(of_block).collect()
    }
}

/// Computes and rounds the pairs of one block, and returns each output's statistics.
pub(crate) struct ComputeGradients<'a> {
    /// This and the next three have one item for each output.
    pub losses: &'a [Loss],
    /// The two label columns, over all the shard's rows.
    pub labels: &'a [[&'a [f64]; 2]],
    pub scales: &'a [Scale],
    pub destinations: Vec<OutputGradientsMut<'a>>,
    pub margins: &'a Margins,
    /// Of the block's rows. `None` if all are 1.
    pub weights: Option<&'a [f64]>,
}

impl Kernel for ComputeGradients<'_> {
    type Output = Vec<GradientStats>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<GradientStats> {
        let Self { losses, labels, scales, mut destinations, margins, weights } = self;
        let (outputs, block) = (scales.len(), margins.rows());
        let needs_softmax = losses[0].reads_predictions();
        let mut rounders = vec![Rounder::<V>::new(); outputs];
        let mut probabilities = vec![0.0; if needs_softmax { outputs * STRIP_ROWS } else { 0 }];
        let mut by_output = vec![V::from(0.0); outputs];
        let mut raw = RawDerivatives { gradients: [0.0; STRIP_ROWS], hessians: [0.0; STRIP_ROWS] };

        for strip in chunk_ranges(0..block.len(), STRIP_ROWS) {
            if needs_softmax {
                for first in strip.clone().step_by(V::WIDTH) {
                    margins.load(first, &mut by_output);
                    Link::Softmax.apply(&mut by_output);
                    for (output, vector) in by_output.iter().enumerate() {
                        vector
                            .store(&mut probabilities[output * STRIP_ROWS + first - strip.start..]);
                    }
                }
            }
            for output in 0..outputs {
                let inputs = if needs_softmax {
                    &probabilities[output * STRIP_ROWS..]
                } else {
                    &margins.of_output(output)[strip.start..]
                };
                let labels = labels[output].map(|column| &column[block.start..][strip.clone()]);
                raw.evaluate::<V>(losses[output], labels, inputs, margins, strip.start);
                let weights = weights.map(|weights| &weights[strip.clone()]);
                let strip = Strip { rows: strip.clone(), raw: &raw, weights };
                rounders[output].round_strip(scales[output], strip, &mut destinations[output]);
            }
        }
        let mut stats = Vec::with_capacity(outputs);
        for rounder in rounders {
            stats.push(rounder.into_stats());
        }
        stats
    }
}

/// The scores of the vector of rows that starts at a block's row `first`.
#[derive(Clone, Copy)]
struct VectorScores<'a, V> {
    own: V,
    margins: &'a Margins,
    first: usize,
}

impl<V: Lanes> RowScores<V> for VectorScores<'_, V> {
    #[inline(always)]
    fn own(self) -> V {
        self.own
    }

    #[inline(always)]
    fn margin_of(self, output: usize) -> V {
        V::load(&self.margins.of_output(output)[self.first..])
    }
}

/// The derivatives of a strip's rows, before weighting and rounding.
struct RawDerivatives {
    gradients: [f64; STRIP_ROWS],
    hessians: [f64; STRIP_ROWS],
}

impl RawDerivatives {
    /// Fills in the strip that starts at the block's row `first`. `inputs` are its [`RowScores::own`].
    #[inline(always)]
    fn evaluate<V: Lanes>(
        &mut self,
        loss: Loss,
        [labels, seconds]: [&[f64]; 2],
        inputs: &[f64],
        margins: &Margins,
        first: usize,
    ) {
        let loss = loss.map(V::from);
        for at in (0..labels.len()).step_by(V::WIDTH) {
            let labels = [V::load_padded(&labels[at..]), V::load_padded(&seconds[at..])];
            let scores = VectorScores { own: V::load(&inputs[at..]), margins, first: first + at };
            let (gradient, hessian) = loss.derivatives(labels, scores);
            gradient.store(&mut self.gradients[at..]);
            hessian.store(&mut self.hessians[at..]);
        }
    }

    #[inline(always)]
    fn load<V: Lanes>(&self, at: usize) -> (V, V) {
        (V::load(&self.gradients[at..]), V::load(&self.hessians[at..]))
    }
}

struct Strip<'a> {
    /// Counted from the block's first row.
    rows: Range<usize>,
    raw: &'a RawDerivatives,
    weights: Option<&'a [f64]>,
}

/// Rounds one output's derivatives, and keeps a [`GradientStats`] in each lane.
///
/// Its floating-point sums are of whole numbers, and within one block they are small enough to be
/// exact.
#[derive(Clone, Copy)]
struct Rounder<V> {
    gradient: LaneMagnitudes<V>,
    hessian: LaneMagnitudes<V>,
    /// The totals of the gradients and of the hessians, under a narrow scale.
    narrow_totals: [V; 2],
    wide_totals: GradientPair,
    smallest_hessian: V,
}

impl<V: Lanes> Rounder<V> {
    #[inline(always)]
    fn new() -> Self {
        let zero = V::from(0.0);
        let empty = LaneMagnitudes {
            weight: zero,
            weighted_exponents: zero,
            max_exponent: zero.exponent(),
        };
        Self {
            gradient: empty,
            hessian: empty,
            narrow_totals: [zero; 2],
            wide_totals: GradientPair::default(),
            smallest_hessian: V::from(f64::INFINITY),
        }
    }

    #[inline(always)]
    fn round_strip(&mut self, scale: Scale, strip: Strip<'_>, out: &mut OutputGradientsMut<'_>) {
        let Strip { rows, raw, weights } = strip;
        // A local copy stays in registers.
        let mut this = *self;
        let factors = (V::from(scale.factors().0), V::from(scale.factors().1));
        let values = &mut out.values[rows.start..];

        // Whole vectors of unweighted rows have a loop of their own, in which the weights fold away.
        // Its `min` changes nothing, but lets the compiler drop the bounds checks on `raw`.
        let is_plain = weights.is_none() && !scale.wide;
        let plain_rows = if is_plain { rows.len() / V::WIDTH * V::WIDTH } else { 0 };
        let one = Weight { multiplicity: V::from(1.0), unit: V::from(1.0) };
        for at in (0..plain_rows.min(STRIP_ROWS - V::WIDTH + 1)).step_by(V::WIDTH) {
            let rounded = this.round(raw.load(at), one, factors);
            this.store_narrow(rounded, &mut values[at..]);
        }

        for at in (plain_rows..rows.len()).step_by(V::WIDTH) {
            // Lanes past the last row get weight 0.
            let weight = Weight::of(V::load_padded(match weights {
                Some(weights) => &weights[at..],
                None => &[1.0; MAX_WIDTH][..MAX_WIDTH.min(rows.len() - at)],
            }));
            let (gradient, hessian) = this.round(raw.load(at), weight, factors);
            let copies = weight.multiplicity;
            if scale.wide {
                let lanes = [gradient.to_array(), hessian.to_array(), copies.to_array()];
                let hessians = &mut out.wide_hessians[rows.start + at..];
                this.wide_totals += store_wide(lanes, &mut values[at..at + V::WIDTH], hessians);
            } else {
                this.store_narrow((gradient * copies, hessian * copies), &mut values[at..]);
            }
        }
        *self = this;
    }

    /// Returns the rounded pair of one copy of each row.
    #[inline(always)]
    fn round(&mut self, raw: (V, V), weight: Weight<V>, factors: (V, V)) -> (V, V) {
        let row = Derivatives::new(raw, weight);
        self.gradient.add(row.magnitude(row.gradient));
        self.hessian.add(row.magnitude(row.hessian));
        let (gradient, hessian) = row.rounded(factors);
        let is_selected = V::from(0.0).below(weight.multiplicity);
        self.smallest_hessian =
            self.smallest_hessian.clamp_max(V::select(is_selected, hessian, self.smallest_hessian));
        (gradient, hessian)
    }

    #[inline(always)]
    fn store_narrow(&mut self, (gradient, hessian): (V, V), values: &mut [i64]) {
        V::I64::from_halves(gradient, hessian).store(values);
        self.narrow_totals = [self.narrow_totals[0] + gradient, self.narrow_totals[1] + hessian];
    }

    /// Merges the lanes.
    #[inline(always)]
    fn into_stats(self) -> GradientStats {
        let [gradients, hessians] = self.narrow_totals.map(V::to_array);
        let mut stats = GradientStats { totals: self.wide_totals, ..GradientStats::NONE };
        for lane in 0..V::WIDTH {
            stats.merge(&GradientStats {
                gradient: self.gradient.lane(lane),
                hessian: self.hessian.lane(lane),
                totals: GradientPair {
                    gradient: gradients[lane] as i64,
                    hessian: hessians[lane] as i64,
                },
                smallest_hessian: self.smallest_hessian.to_array()[lane] as i64,
            });
        }
        stats
    }
}

/// A [`Magnitude`] in each lane.
#[derive(Clone, Copy)]
struct LaneMagnitudes<V> {
    weight: V,
    weighted_exponents: V,
    max_exponent: V,
}

impl<V: Lanes> LaneMagnitudes<V> {
    #[inline(always)]
    fn add(&mut self, (weight, exponent): (V, V)) {
        self.weight = self.weight + weight;
        self.weighted_exponents = weight.mul_add(exponent, self.weighted_exponents);
        self.max_exponent = self.max_exponent.clamp_min(exponent);
    }

    #[inline(always)]
    fn lane(self, lane: usize) -> Magnitude {
        Magnitude {
            weight: self.weight.to_array()[lane] as i64,
            weighted_exponents: self.weighted_exponents.to_array()[lane] as i64,
            max_exponent: self.max_exponent.to_array()[lane] as i64,
        }
    }
}

/// Stores `copies × (gradient, hessian)` for each lane, and returns their total. It multiplies as
/// integers, because the products may not be exact in `f64`.
fn store_wide(
    lanes: [[f64; MAX_WIDTH]; 3],
    gradients: &mut [i64],
    hessians: &mut [i64],
) -> GradientPair {
    let mut total = GradientPair::default();
    for lane in 0..gradients.len() {
        let [gradient, hessian, copies] = lanes.map(|values| values[lane] as i64);
        gradients[lane] = gradient.wrapping_mul(copies);
        hessians[lane] = hessian.wrapping_mul(copies);
        total += GradientPair { gradient: gradients[lane], hessian: hessians[lane] };
    }
    total
}

#[cfg(test)]
mod tests {
    use boskage_math::Simd;

    use super::*;

    #[test]
    fn a_loss_can_read_the_margins_of_other_outputs() {
        struct ReadSecondOutput(Margins);

        impl Kernel for ReadSecondOutput {
            type Output = Vec<f64>;

            fn run<V: Lanes>(self) -> Vec<f64> {
                let scores = VectorScores { own: V::from(0.0), margins: &self.0, first: MAX_WIDTH };
                scores.margin_of(1).to_array()[..V::WIDTH].to_vec()
            }
        }

        let margins = Margins::new(100..130, 3, |row, output| (1000 * output + row) as f64);
        for (lane, margin) in Simd::best().run(ReadSecondOutput(margins)).into_iter().enumerate() {
            assert_eq!(margin, (1100 + MAX_WIDTH + lane) as f64);
        }
    }
}
