//! The training rows' rounded derivatives.

use boskage_math::Real;
use boskage_runtime::Result;
use boskage_train::backend::sampling::MAGNITUDE_BUCKETS;
use boskage_train::fixed_point::{GradientStats, Scale};
use boskage_train::{Loss, Problem};

use super::selection::Selection;
use super::targets::{DeviceTargets, Labels};
use crate::driver::{Buffer, Grid, Stream};
use crate::forest::Margins;
use crate::program::{Constants, Program};
use crate::repr::{Ptr, shared_structs};

/// For kernels that end in a sum: enough blocks to fill the GPU, and no more to add up.
pub(crate) const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

shared_structs! {
    /// What turns a row's terms into predictions.
    struct Normalizer { peak: f64, share: f64 }

    struct Normalize { margins: Margins, normalizers: Ptr<Normalizer> }

    /// One output's gradients and hessians. Each is `upper * 2^32 + lower`; `upper` is null under a
    /// narrow scale.
    struct Rounded { lower: Ptr<[i32; 2]>, upper: Ptr<[i32; 2]> }

    /// One output's part of [`ComputeGradients`].
    struct Rounding {
        labels: Labels,
        constants: Constants,
        gradient_factor: f64,
        hessian_factor: f64,
        rounded: Rounded,
        stats: GradientStats,
    }

    struct ComputeGradients {
        margins: Margins,
        normalizers: Ptr<Normalizer>,
        selection: Selection,
        roundings: Ptr<Rounding>,
    }

    /// The rows that have weight, with every output's gradients.
    struct Sizes { weights: Ptr<f64>, roundings: Ptr<Rounding>, rows: u64, outputs: u32 }

    struct CountSizes { sizes: Sizes, counts: Ptr<u64> }
}

pub(crate) struct Gradients {
    pub targets: DeviceTargets,
    /// What was last supplied.
    given: Buffer<f64>,
    normalizers: Buffer<Normalizer>,
    lower: Buffer<[i32; 2]>,
    upper: Buffer<[i32; 2]>,
    roundings: Vec<Rounding>,
    device_roundings: Buffer<Rounding>,
    counts: Buffer<u64>,
}

impl Gradients {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>) -> Result<Self> {
        let (gpu, cells) = (stream.gpu(), problem.data.targets.rows * problem.outputs());
        let loss = problem.objective.task.losses[0];
        Ok(Self {
            targets: DeviceTargets::new(
                stream,
                &problem.data.targets,
                &problem.context.thread_pool,
            )?,
            given: Buffer::new(gpu, if loss == Loss::Precomputed { 2 * cells } else { 0 })?,
            normalizers: Buffer::new(
                gpu,
                if loss.reads_predictions() { problem.data.targets.rows } else { 0 },
            )?,
            lower: Buffer::new(gpu, cells)?,
            upper: Buffer::empty(gpu),
            roundings: Vec::new(),
            device_roundings: Buffer::empty(gpu),
            counts: Buffer::empty(gpu),
        })
    }

    /// Where each output's gradients go, and then each one's hessians.
    pub(crate) fn given(&self) -> Ptr<f64> {
        self.given.ptr()
    }

    pub(crate) fn rounded(&self, output: usize) -> Rounded {
        self.roundings[output].rounded
    }

    /// The parts of an output's rounded derivatives, each with the bits to shift it up by.
    pub(crate) fn planes(&self, output: usize) -> impl Iterator<Item = (Ptr<[i32; 2]>, u32)> {
        let Rounded { lower, upper } = self.rounded(output);
        [(lower, 0)].into_iter().chain((upper.address() != 0).then_some((upper, 32)))
    }

    /// No copy of a row has a rounded gradient or hessian above two to this power.
    pub(crate) fn bits(&self, output: usize) -> i64 {
        let Rounding { stats, gradient_factor, hessian_factor, .. } = self.roundings[output];
        let gradient = stats.gradient.max_exponent + gradient_factor.exponent() as i64;
        let hessian = stats.hessian.max_exponent + hessian_factor.exponent() as i64;
        gradient.max(hessian).max(0) + 1
    }

    pub(crate) fn compute_gradients(
        &mut self,
        stream: &Stream,
        losses: &[Loss],
        (margins, selection): (Margins, Selection),
        scales: &[Scale],
    ) -> Result<Vec<GradientStats>> {
        let (rows, outputs, program) =
            (margins.rows as usize, scales.len(), Program::Loss(losses[0].map(drop)));
        let is_any_wide = scales.iter().any(|scale| scale.wide);
        let upper = self.upper.reserve(if is_any_wide { rows * outputs } else { 0 })?;
        let rounding = |(output, scale): (usize, &Scale)| Rounding {
            labels: match losses[output] {
                Loss::Precomputed => {
                    Labels::in_columns(self.given(), rows, [output, outputs + output])
                }
                _ => self.targets.of(output),
            },
            constants: Constants::of(|note| _ = losses[output].map(note)),
            gradient_factor: scale.factors().0,
            hessian_factor: scale.factors().1,
            rounded: Rounded {
                lower: self.lower.ptr().plus(output * rows),
                upper: if scale.wide { upper.plus(output * rows) } else { Ptr::NULL },
            },
            stats: GradientStats::NONE,
        };
        self.roundings = scales.iter().enumerate().map(rounding).collect();
        let roundings = self.device_roundings.refill(stream, &self.roundings)?;

        let normalizers = self.normalizers.ptr();
        if losses[0].reads_predictions() {
            stream.launch(program, Grid::of_threads(rows), Normalize { margins, normalizers })?;
        }
        let blocks = (BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors).div_ceil(outputs);
        let grid = Grid::of_threads(rows).at_most(blocks).by(outputs);
        stream.launch(
            program,
            grid,
            ComputeGradients { margins, normalizers, selection, roundings },
        )?;
        stream.read_into(roundings, &mut self.roundings)?;
        Ok(self.roundings.iter().map(|rounding| rounding.stats).collect())
    }

    pub(crate) fn sizes(&self) -> Sizes {
        let (weights, roundings) = (self.targets.weights(), self.device_roundings.ptr());
        Sizes {
            weights,
            roundings,
            rows: self.targets.rows as u64,
            outputs: self.roundings.len() as u32,
        }
    }

    pub(crate) fn count_magnitudes(&mut self, stream: &Stream) -> Result<Vec<u64>> {
        let count = CountSizes {
            sizes: self.sizes(),
            counts: self.counts.refill(stream, &[0; MAGNITUDE_BUCKETS])?,
        };
        let blocks = BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors;
        stream.launch(
            Program::Sampling,
            Grid::of_threads(self.targets.rows).at_most(blocks),
            count,
        )?;
        stream.read(count.counts, MAGNITUDE_BUCKETS)
    }
}
