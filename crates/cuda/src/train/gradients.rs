//! Computes each row's gradient and hessian, and stores them rounded to fixed point.
//!
//! One kernel evaluates the loss, rounds by the given [`Scale`], and gathers the [`GradientStats`]
//! from which the trainer chooses the next scale. The loss and the rounding are traced from the Rust
//! that the CPU runs, so a new loss needs no code here.

use boskage_math::Real;
use boskage_math::trace::{Symbol, device_function};
use boskage_model::Link;
use boskage_runtime::Result;
use boskage_train::Loss;
use boskage_train::fixed_point::{
    Derivatives, GradientPair, GradientStats, Magnitude, Scale, Weight,
};
use boskage_train::objective::losses::RowScores;

use super::formula::{FormulaConstants, write_formula};
use super::selection::{self, Selection};
use super::targets::{DeviceTargets, Labels};
use crate::device_data::link::{self, Normalizer};
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::Source;

/// For a kernel that ends in a sum: enough blocks to fill the GPU, and no more, since each adds its
/// part with atomics.
pub(super) const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

impl_repr! {
    GradientPair { gradient, hessian }
    Magnitude { weight, weighted_exponents, max_exponent }
    GradientStats { gradient, hessian, totals, smallest_hessian }
}

shared_structs! {
    /// One output's rounded gradient and hessian for each row. Each is `upper × 2^32 + lower`, with
    /// both parts signed. `upper` is null under a narrow scale, where it would be 0.
    struct RoundedPairs { lower: Ptr<[i32; 2]>, upper: Ptr<[i32; 2]> }

    /// What [`ComputeGradients`] reads and writes for one output.
    struct OutputGradients {
        labels: Labels,
        constants: Ptr<f64>,
        gradient_factor: f64,
        hessian_factor: f64,
        pairs: RoundedPairs,
        stats: GradientStats,
    }

    /// Prepares softmax, so that each output's layer need not loop over all the outputs.
    struct FindNormalizers { margins: Margins, normalizers: Ptr<Normalizer> }

    struct ComputeGradients {
        margins: Margins,
        normalizers: Ptr<Normalizer>,
        selection: Selection,
        outputs: Ptr<OutputGradients>,
    }
}

/// Defines arithmetic on `GradientPair`, and `pair_of(pairs, row)`.
pub(super) fn write_header(source: &mut Source) {
    declare_structs(source);
    source.code(include_str!("gradients.cuh"));
}

/// The kernels for one loss, whatever its constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GradientKernels(pub Loss<()>);

impl Program for GradientKernels {
    fn write_source(self, source: &mut Source) {
        source.constant("READS_PREDICTIONS", self.0.reads_predictions());
        write_kernels(source, |labels, next_constant| {
            self.0.map(|()| next_constant()).derivatives(labels, TracedScores)
        });
    }
}

/// A row's scores, as expressions over the parameters of `round_row`.
#[derive(Clone, Copy)]
struct TracedScores;

impl RowScores<Symbol> for TracedScores {
    fn own(self) -> Symbol {
        Symbol::read("score")
    }

    fn margin_of(self, output: usize) -> Symbol {
        Symbol::read(&format!("margin_of(margins, {output}, row)"))
    }
}

/// `derivatives` gets the labels and a source of constants, and returns the gradient and hessian.
fn write_kernels(
    source: &mut Source,
    derivatives: impl FnOnce([Symbol; 2], &mut dyn FnMut() -> Symbol) -> (Symbol, Symbol),
) {
    link::write_header(source, Link::Softmax);
    selection::write_header(source);
    write_header(source);
    let signature = "void round_row(double label, double second_label, double score, \
                     const Margins& margins, u64 row, double copies, double unit, \
                     Constants constants, double gradient_factor, double hessian_factor, RoundedRow& out)";
    write_formula(source, |next_constant| {
        device_function(signature, || {
            let raw = derivatives(["label", "second_label"].map(Symbol::read), next_constant);
            let weight =
                Weight { multiplicity: Symbol::read("copies"), unit: Symbol::read("unit") };
            let row = Derivatives::new(raw, weight);
            let (gradient_weight, gradient_exponent) = row.magnitude(row.gradient);
            let (hessian_weight, hessian_exponent) = row.magnitude(row.hessian);
            let factors = (Symbol::read("gradient_factor"), Symbol::read("hessian_factor"));
            let (gradient, hessian) = row.rounded(factors);
            [
                ("out.gradient =", gradient),
                ("out.hessian =", hessian),
                ("out.gradient_weight =", gradient_weight),
                ("out.gradient_exponent =", gradient_exponent),
                ("out.hessian_weight =", hessian_weight),
                ("out.hessian_exponent =", hessian_exponent),
            ]
        })
    });
    source.code(include_str!("gradients.cu"));
}

/// The training rows' labels, weights and rounded derivatives.
pub(super) struct Gradients {
    pub targets: DeviceTargets,
    /// The formula of every output. They differ only in their constants.
    loss: Loss<()>,
    constants: FormulaConstants,
    /// Empty unless the loss is [`Loss::Precomputed`].
    precomputed: Buffer<f64>,
    normalizers: Buffer<Normalizer>,
    lower: Buffer<[i32; 2]>,
    upper: Buffer<[i32; 2]>,
    /// As of the last [`compute`](Self::compute).
    outputs: Vec<OutputGradients>,
    device_outputs: Buffer<OutputGradients>,
}

impl Gradients {
    /// `losses` has one for each output.
    pub(super) fn new(stream: &Stream, targets: DeviceTargets, losses: &[Loss]) -> Result<Self> {
        let (gpu, rows) = (stream.gpu(), targets.rows());
        let loss = losses[0].map(drop);
        let pairs = rows * losses.len();
        Ok(Self {
            targets,
            loss,
            constants: FormulaConstants::upload(stream, losses, |loss, push| _ = loss.map(push))?,
            precomputed: Buffer::new(gpu, if loss == Loss::Precomputed { 2 * pairs } else { 0 })?,
            normalizers: Buffer::new(gpu, if loss.reads_predictions() { rows } else { 0 })?,
            lower: Buffer::new(gpu, pairs)?,
            upper: Buffer::empty(gpu),
            outputs: Vec::new(),
            device_outputs: Buffer::empty(gpu),
        })
    }

    /// Where to write precomputed derivatives: each output's gradients, and then each one's hessians.
    pub(super) fn precomputed(&self) -> Ptr<f64> {
        self.precomputed.ptr()
    }

    pub(super) fn pairs(&self, output: usize) -> RoundedPairs {
        self.outputs[output].pairs
    }

    /// All the outputs on the device, and their number.
    pub(super) fn device_outputs(&self) -> (Ptr<OutputGradients>, usize) {
        (self.device_outputs.ptr(), self.outputs.len())
    }

    /// One copy of a row has no rounded gradient or hessian above two to this power.
    pub(super) fn max_bits(&self, output: usize) -> i64 {
        let OutputGradients { stats, gradient_factor, hessian_factor, .. } = self.outputs[output];
        let gradient = stats.gradient.max_exponent + gradient_factor.exponent() as i64;
        let hessian = stats.hessian.max_exponent + hessian_factor.exponent() as i64;
        gradient.max(hessian).max(0) + 1
    }

    /// Computes and rounds the selected rows' pairs, and returns each output's statistics.
    pub(super) fn compute(
        &mut self,
        stream: &Stream,
        margins: Margins,
        selection: Selection,
        scales: &[Scale],
    ) -> Result<Vec<GradientStats>> {
        let (rows, output_count) = (self.targets.rows(), scales.len());
        let is_any_wide = scales.iter().any(|scale| scale.wide);
        let upper = self.upper.reserve(if is_any_wide { rows * output_count } else { 0 })?;
        let describe = |(output, scale): (usize, &Scale)| OutputGradients {
            labels: match self.loss {
                Loss::Precomputed => {
                    Labels::in_matrix(self.precomputed(), rows, [output, output_count + output])
                }
                _ => self.targets.labels_of(output),
            },
            constants: self.constants.of(output),
            gradient_factor: scale.factors().0,
            hessian_factor: scale.factors().1,
            pairs: RoundedPairs {
                lower: self.lower.ptr().plus(output * rows),
                upper: if scale.wide { upper.plus(output * rows) } else { Ptr::NULL },
            },
            stats: GradientStats::NONE,
        };
        self.outputs = scales.iter().enumerate().map(describe).collect();
        let outputs = self.device_outputs.refill(stream, &self.outputs)?;

        let (kernels, normalizers) = (GradientKernels(self.loss), self.normalizers.ptr());
        if self.loss.reads_predictions() {
            stream.launch(
                kernels,
                Grid::of_threads(rows),
                FindNormalizers { margins, normalizers },
            )?;
        }
        let blocks =
            (BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors).div_ceil(output_count);
        let grid = Grid::of_threads(rows).with_max_blocks(blocks).with_layers(output_count);
        stream.launch(
            kernels,
            grid,
            ComputeGradients { margins, normalizers, selection, outputs },
        )?;
        stream.read_into(outputs, &mut self.outputs)?;
        Ok(self.outputs.iter().map(|output| output.stats).collect())
    }
}

#[cfg(test)]
mod gpu {
    use super::*;
    use crate::driver::Gpu;

    /// A loss whose gradient is `a × own margin + b × margin of output 1 + c`.
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct ThreeConstants;

    impl Program for ThreeConstants {
        fn write_source(self, source: &mut Source) {
            source.constant("READS_PREDICTIONS", false);
            write_kernels(source, |_, next_constant| {
                let [a, b, c] = [(); 3].map(|()| next_constant());
                (a * TracedScores.own() + b * TracedScores.margin_of(1) + c, Symbol::from(1.0))
            });
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_loss_may_have_three_constants_and_read_another_output() -> Result<()> {
        let stream = &Stream::new(&Gpu::open(0)?)?;
        let values = Buffer::from_slice(stream, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
        let constants = Buffer::from_slice(stream, &[100.0, 10.0, 7.0])?;
        let lower = Buffer::new(stream.gpu(), 3)?;
        let output = OutputGradients {
            labels: Labels::in_matrix(values.ptr(), 3, [0, 0]),
            constants: constants.ptr(),
            gradient_factor: 1.0,
            hessian_factor: 1.0,
            pairs: RoundedPairs { lower: lower.ptr(), upper: Ptr::NULL },
            stats: GradientStats::NONE,
        };
        let outputs = Buffer::from_slice(stream, &[output])?;
        let compute = ComputeGradients {
            margins: Margins::new(values.ptr(), 3, 2),
            normalizers: Ptr::NULL,
            selection: Selection {
                weights: Ptr::NULL,
                runs: Ptr::NULL,
                run_count: 0,
                key: 0,
                limit: u64::MAX,
            },
            outputs: outputs.ptr(),
        };
        stream.launch(ThreeConstants, Grid::of_threads(3), compute)?;
        assert_eq!(stream.read(lower.ptr(), 3)?, [[147, 1], [257, 1], [367, 1]]);
        Ok(())
    }
}
