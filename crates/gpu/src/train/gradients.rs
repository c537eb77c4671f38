//! Computes each row's gradient and hessian, and stores them rounded to fixed point.
//!
//! One kernel evaluates the loss, rounds by the given [`Scale`], and gathers the [`GradientStats`]
//! from which the next scale is chosen, by the trainer or by `scale.cuh`. The loss and the rounding are traced from the Rust
//! that the CPU runs, so a new loss needs no code here.

use boskage_math::trace::{Symbol, device_function};
use boskage_model::Link;
use boskage_runtime::Result;
use boskage_train::Loss;
use boskage_train::fixed_point::{
    self, Derivatives, GradientPair, GradientStats, Magnitude, RowCount, Scale, Weight,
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
pub(super) const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

impl_repr! {
    GradientPair { gradient, hessian }
    Magnitude { weight, weighted_exponents, max_exponent }
    GradientStats { gradient, hessian, totals, smallest_hessian }
    RowCount { rows, copies, max_copies }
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
        /// The largest magnitudes in `pairs`.
        largest: GradientPair,
    }

    /// The result of the last pass over one output, where the device chooses the scale.
    struct SettledGradients { output: OutputGradients, count: RowCount, has_right_scale: u32, finished_blocks: u32 }

    /// How the device chooses the scales. All is null if the host does.
    struct ScaleChoice {
        count: Ptr<RowCount>,
        /// By output, with a copy in pinned memory.
        settled: Ptr<SettledGradients>,
        on_host: Ptr<SettledGradients>,
        /// Room for every output's [`RoundedPairs::upper`], if there is any.
        upper: Ptr<[i32; 2]>,
        is_full_precision: u32,
        /// Whether to skip the outputs whose last pass had the right scale.
        is_repeat: u32,
    }

    /// Prepares softmax, so that each output's layer need not loop over all the outputs.
    struct FindNormalizers { margins: Margins, normalizers: Ptr<Normalizer> }

    struct ComputeGradients {
        margins: Margins,
        normalizers: Ptr<Normalizer>,
        selection: Selection,
        outputs: Ptr<OutputGradients>,
        choice: ScaleChoice,
    }
}

impl ScaleChoice {
    const BY_HOST: Self = Self {
        count: Ptr::NULL,
        settled: Ptr::NULL,
        on_host: Ptr::NULL,
        upper: Ptr::NULL,
        is_full_precision: 0,
        is_repeat: 0,
    };
}

/// Defines arithmetic on `GradientPair`, and `pair_of(pairs, row)`.
pub(super) fn write_header(source: &mut Source) {
    declare_structs(source);
    source.once("gradients", |source| source.code(include_str!("gradients.cuh")));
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
    source.constant("BLOCKS_PER_MULTIPROCESSOR", BLOCKS_PER_MULTIPROCESSOR);
    source.constant("TYPICAL_BITS", fixed_point::TYPICAL_BITS);
    source.constant("TOTAL_BITS", fixed_point::TOTAL_BITS);
    source.constant("NARROW_BITS", fixed_point::NARROW_BITS);
    source.code(include_str!("scale.cuh"));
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
    output_count: usize,
    /// As of the last [`compute`](Self::compute) or [`adopt`](Self::adopt).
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
            output_count: losses.len(),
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

    /// The largest magnitudes among an output's pairs.
    pub(super) fn largest(&self, output: usize) -> GradientPair {
        self.outputs[output].largest
    }

    pub(super) fn output_count(&self) -> usize {
        self.output_count
    }

    /// The outputs of the last [`compute`](Self::compute), on the device.
    pub(super) fn device_outputs(&self) -> Ptr<OutputGradients> {
        self.device_outputs.ptr()
    }

    /// Null until [room has been made](Self::make_room_for_wide_pairs), which few fits need.
    pub(super) fn room_for_wide_pairs(&self) -> Ptr<[i32; 2]> {
        self.upper.ptr()
    }

    pub(super) fn make_room_for_wide_pairs(&mut self) -> Result<()> {
        self.upper.reserve(self.targets.rows() * self.output_count).map(drop)
    }

    /// What a pass with these `scales` starts from.
    pub(super) fn describe(&self, scales: &[Scale]) -> Vec<OutputGradients> {
        let rows = self.targets.rows();
        let describe = |(output, scale): (usize, &Scale)| OutputGradients {
            labels: match self.loss {
                Loss::Precomputed => {
                    Labels::in_matrix(self.precomputed(), rows, [output, scales.len() + output])
                }
                _ => self.targets.labels_of(output),
            },
            constants: self.constants.of(output),
            gradient_factor: scale.factors().0,
            hessian_factor: scale.factors().1,
            pairs: RoundedPairs {
                lower: self.lower.ptr().plus(output * rows),
                upper: if scale.wide { self.upper.ptr().plus(output * rows) } else { Ptr::NULL },
            },
            stats: GradientStats::NONE,
            largest: GradientPair::default(),
        };
        scales.iter().enumerate().map(describe).collect()
    }

    /// Computes and rounds the selected rows' pairs, and returns each output's statistics.
    pub(super) fn compute(
        &mut self,
        stream: &Stream,
        margins: Margins,
        selection: Selection,
        scales: &[Scale],
    ) -> Result<Vec<GradientStats>> {
        if scales.iter().any(|scale| scale.wide) {
            self.make_room_for_wide_pairs()?;
        }
        self.outputs = self.describe(scales);
        let outputs = self.device_outputs.refill(stream, &self.outputs)?;
        self.queue(stream, margins, selection, outputs, &[ScaleChoice::BY_HOST])?;
        stream.read_into(outputs, &mut self.outputs)?;
        Ok(self.outputs.iter().map(|output| output.stats).collect())
    }

    /// Queues a pass over the rows for each of the `choices`.
    pub(super) fn queue(
        &self,
        stream: &Stream,
        margins: Margins,
        selection: Selection,
        outputs: Ptr<OutputGradients>,
        choices: &[ScaleChoice],
    ) -> Result<()> {
        let (kernels, normalizers) = (GradientKernels(self.loss), self.normalizers.ptr());
        let by_row = Grid::of_threads(self.targets.rows());
        if self.loss.reads_predictions() {
            stream.launch(kernels, by_row, FindNormalizers { margins, normalizers })?;
        }
        let blocks =
            (BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors / self.output_count).max(1);
        let grid = by_row.with_max_blocks(blocks).with_layers(self.output_count);
        choices.iter().try_for_each(|&choice| {
            stream.launch(
                kernels,
                grid,
                ComputeGradients { margins, normalizers, selection, outputs, choice },
            )
        })
    }

    /// Takes note of a pass that has been [queued](Self::queue), for the kernels that fit leaves.
    pub(super) fn adopt(&mut self, outputs: impl Iterator<Item = OutputGradients>) {
        self.outputs = outputs.collect();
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
        let stream = &Stream::new(&Gpu::open(boskage_train::GpuId::cuda(0))?)?;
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
            largest: GradientPair::default(),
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
            choice: ScaleChoice::BY_HOST,
        };
        stream.launch(ThreeConstants, Grid::of_threads(3), compute)?;
        assert_eq!(stream.read(lower.ptr(), 3)?, [[147, 1], [257, 1], [367, 1]]);
        Ok(())
    }
}
