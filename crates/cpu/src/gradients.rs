//! Computes each row's gradient and hessian, and stores them rounded to fixed point.
//!
//! One pass evaluates the loss, rounds by the given [`Scale`], and gathers the [`GradientStats`] from
//! which the trainer chooses the next scale. Unrounded values are never stored.
//!
//! Under the usual, *narrow* scale a row's pair is [packed](crate::packed) into one integer. Under a
//! *wide* scale its gradient and its hessian need one each.

use std::ops::Range;

use boskage_math::{I64Lanes, Kernel, Lanes, MAX_WIDTH, Pair, Real, prefetch_all};
use boskage_model::Link;
use boskage_runtime::{LargeArray, chunk_ranges};
use boskage_train::Loss;
use boskage_train::fixed_point::{
    Derivatives, GradientPair, GradientStats, Magnitude, Scale, Weight,
};
use boskage_train::objective::losses::{Differentiable, RowScores};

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
    pub weights: RowWeights<'a>,
}

/// The weights of a block's rows in a sample. A row whose flag is 0 has weight 0.
#[derive(Clone, Copy)]
pub(crate) enum RowWeights<'a> {
    AllOne,
    OneIf(&'a [u8]),
    GivenIf(&'a [u8], &'a [f64]),
}

impl RowWeights<'_> {
    /// Fills `out` with the weights of some `rows`, and pads them to whole vectors with zeros.
    #[inline(always)]
    fn expand(self, rows: Range<usize>, out: &mut [f64; STRIP_ROWS]) {
        let (out, padding) = out[..rows.len().next_multiple_of(MAX_WIDTH)].split_at_mut(rows.len());
        padding.fill(0.0);
        match self {
            Self::AllOne => out.fill(1.0),
            Self::OneIf(flags) => {
                out.iter_mut().zip(&flags[rows]).for_each(|(out, &flag)| *out = flag.into());
            }
            Self::GivenIf(flags, weights) => {
                let flagged = flags[rows.clone()].iter().zip(&weights[rows]);
                for (out, (&flag, &weight)) in out.iter_mut().zip(flagged) {
                    *out = if flag == 0 { 0.0 } else { weight };
                }
            }
        }
    }
}

impl Kernel for ComputeGradients<'_> {
    type Output = Vec<GradientStats>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<GradientStats> {
        let Self { losses, labels, scales, mut destinations, margins, weights } = self;
        let (outputs, block) = (scales.len(), margins.rows());
        let needs_softmax = losses[0].reads_predictions();
        let mut rounders = vec![Rounder::<V>::new(); outputs];
        let mut probabilities = vec![[0.0; STRIP_ROWS]; if needs_softmax { outputs } else { 0 }];
        let mut raw = RawDerivatives { gradients: [0.0; STRIP_ROWS], hessians: [0.0; STRIP_ROWS] };
        let mut strip_weights = [1.0; STRIP_ROWS];

        for strip in chunk_ranges(0..block.len(), STRIP_ROWS) {
            let is_unweighted = matches!(weights, RowWeights::AllOne) && strip.len() == STRIP_ROWS;
            if !is_unweighted {
                weights.expand(strip.clone(), &mut strip_weights);
            }
            if needs_softmax {
                softmax::<V>(margins, strip.clone(), &mut probabilities);
            }
            for output in 0..outputs {
                let inputs = if needs_softmax {
                    &probabilities[output][..]
                } else {
                    &margins.of_output(output)[strip.start..]
                };
                let labels = labels[output].map(|column| &column[block.start..][strip.clone()]);
                raw.evaluate::<V>(losses[output], labels, inputs, margins, strip.start);
                let strip = Strip {
                    rows: strip.clone(),
                    raw: &raw,
                    weights: &strip_weights,
                    is_unweighted,
                    has_unit_weights: !matches!(weights, RowWeights::GivenIf(..)),
                };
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

/// [`Link::apply`] for the softmax of a `strip` of a block's rows. It takes the outputs one at a time, so
/// that each reads its margins in order, however many there are.
#[inline(always)]
fn softmax<V: Lanes>(
    margins: &Margins,
    strip: Range<usize>,
    probabilities: &mut [[f64; STRIP_ROWS]],
) {
    let (mut maxima, mut totals) = ([f64::NEG_INFINITY; STRIP_ROWS], [0.0; STRIP_ROWS]);
    for (output, copies) in probabilities.iter_mut().enumerate() {
        let margins = &margins.of_output(output)[strip.start..];
        prefetch_all(margins.get(STRIP_ROWS..2 * STRIP_ROWS).unwrap_or_default());
        let (copies, padding) = copies.split_at_mut(strip.len());
        copies.copy_from_slice(&margins[..strip.len()]);
        padding.fill(0.0);
        for (max, &margin) in maxima.iter_mut().zip(margins) {
            *max = max.clamp_min(margin);
        }
    }
    let quads = (0..strip.len().min(STRIP_ROWS - 4 * V::WIDTH + 1)).step_by(4 * V::WIDTH);
    for values in &mut *probabilities {
        for at in quads.clone() {
            let term = Link::Softmax.term(load_quad::<V>(&values[at..]), load_quad(&maxima[at..]));
            store_quad(term, &mut values[at..]);
            store_quad(load_quad(&totals[at..]) + term, &mut totals[at..]);
        }
    }
    totals.iter_mut().for_each(|total| *total = 1.0 / *total);
    for values in probabilities {
        values.iter_mut().zip(&totals).for_each(|(value, reciprocal)| *value *= reciprocal);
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
        // The commonest loss with an exponential takes four vectors at a time. Doing that for every loss
        // would multiply the size of the code.
        let mut done = 0;
        if let Loss::Logistic(loss) = loss.map(Quad::<V>::from) {
            while let Some(labels) = labels.get(done..done + 4 * V::WIDTH) {
                let (gradient, hessian) =
                    loss.derivatives([load_quad(labels); 2], load_quad(&inputs[done..]));
                store_quad(gradient, &mut self.gradients[done..]);
                store_quad(hessian, &mut self.hessians[done..]);
                done += 4 * V::WIDTH;
            }
        }
        let loss = loss.map(V::from);
        for at in (done..labels.len()).step_by(V::WIDTH) {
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

type Quad<V> = Pair<Pair<V>>;

#[inline(always)]
fn load_quad<V: Lanes>(values: &[f64]) -> Quad<V> {
    let (low, high) = values[..4 * V::WIDTH].split_at(2 * V::WIDTH);
    Pair(
        Pair(V::load(low), V::load(&low[V::WIDTH..])),
        Pair(V::load(high), V::load(&high[V::WIDTH..])),
    )
}

#[inline(always)]
fn store_quad<V: Lanes>(Pair(low, high): Quad<V>, values: &mut [f64]) {
    for (vector, values) in [low.0, low.1, high.0, high.1]
        .into_iter()
        .zip(values[..4 * V::WIDTH].chunks_exact_mut(V::WIDTH))
    {
        vector.store(values);
    }
}

struct Strip<'a> {
    /// Counted from the block's first row.
    rows: Range<usize>,
    raw: &'a RawDerivatives,
    /// They are 0 past the last row.
    weights: &'a [f64; STRIP_ROWS],
    /// Whether all those weights are 1.
    is_unweighted: bool,
    /// Whether each is 0 or 1.
    has_unit_weights: bool,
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
        let Strip { rows, raw, weights, is_unweighted, has_unit_weights } = strip;
        // A local copy stays in registers.
        let mut this = *self;
        let factors = (V::from(scale.factors().0), V::from(scale.factors().1));
        let values = &mut out.values[rows.start..];
        // The `min` changes nothing, but lets the compiler drop the bounds checks on `raw`.
        let vectors = (0..rows.len().min(STRIP_ROWS - V::WIDTH + 1)).step_by(V::WIDTH);

        // The simpler weights have loops of their own, in which most of the arithmetic folds away.
        if is_unweighted && !scale.wide {
            for at in vectors {
                let (gradient, hessian) =
                    this.round(Derivatives::unweighted(raw.load(at)), factors);
                this.smallest_hessian = this.smallest_hessian.clamp_max(hessian);
                this.store_narrow((gradient, hessian), &mut values[at..]);
            }
        } else if has_unit_weights && !scale.wide {
            for at in vectors {
                let weight = Weight { multiplicity: V::load(&weights[at..]), unit: V::from(1.0) };
                let (gradient, hessian) = this.round_weighted(raw.load(at), weight, factors);
                this.store_narrow((gradient, hessian * weight.multiplicity), &mut values[at..]);
            }
        } else {
            for at in vectors {
                let weight = Weight::of(V::load(&weights[at..]));
                let (gradient, hessian) = this.round_weighted(raw.load(at), weight, factors);
                let copies = weight.multiplicity;
                if scale.wide {
                    let lanes = [gradient.to_array(), hessian.to_array(), copies.to_array()];
                    let hessians = &mut out.wide_hessians[rows.start + at..];
                    this.wide_totals += store_wide(lanes, &mut values[at..at + V::WIDTH], hessians);
                } else {
                    this.store_narrow((gradient * copies, hessian * copies), &mut values[at..]);
                }
            }
        }
        *self = this;
    }

    /// Returns the rounded pair of one copy of each row.
    #[inline(always)]
    fn round_weighted(&mut self, raw: (V, V), weight: Weight<V>, factors: (V, V)) -> (V, V) {
        let (gradient, hessian) = self.round(Derivatives::new(raw, weight), factors);
        let is_selected = V::from(0.0).below(weight.multiplicity);
        let if_selected = V::select(is_selected, hessian, V::from(f64::INFINITY));
        self.smallest_hessian = self.smallest_hessian.clamp_max(if_selected);
        (gradient, hessian)
    }

    #[inline(always)]
    fn round(&mut self, row: Derivatives<V>, factors: (V, V)) -> (V, V) {
        self.gradient.add(row.magnitude(row.gradient));
        self.hessian.add(row.magnitude(row.hessian));
        row.rounded(factors)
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
