//! Margins on the device, and what is read off them: gradients and metrics.

use boskage_math::ExactSum;
use boskage_model::Forest;
use boskage_runtime::Result;
use boskage_train::fixed_point::{Scale, Summary};
use boskage_train::{Loss, Metric, Problem, Rows};

use super::row_sets::Selection;
use crate::driver::{Buffer, Grid, Stream};
use crate::prediction::{AddTrees, DeviceForest, Margins, StartMargins};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};
use crate::resident::{Resident, Upload};

/// For kernels that end in a sum: enough blocks to fill the GPU, and no more to add up.
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

shared_structs! {
    /// What turns a row's terms into predictions.
    struct Normalizer { peak: f64, share: f64 }

    struct Normalize { margins: Margins, normalizers: Ptr<Normalizer> }

    /// One output's part of [`Differentiate`]. A value is `upper * 2^32 + lower`; `upper` is null
    /// under a narrow scale.
    struct Rounding {
        gradient_factor: f64,
        hessian_factor: f64,
        lower: Ptr<[i32; 2]>,
        upper: Ptr<[i32; 2]>,
        summary: Summary,
    }

    struct Differentiate {
        margins: Margins,
        normalizers: Ptr<Normalizer>,
        labels: Ptr<f64>,
        selection: Selection,
        constants: Ptr<f64>,
        roundings: Ptr<Rounding>,
    }

    struct Measure { margins: Margins, labels: Ptr<f64>, weights: Ptr<f64>, sum: Ptr<i64>, metric: u32 }
}

/// The labels, weights and margins of one dataset.
struct Scored {
    margins: Margins,
    labels: Buffer<f64>,
    weights: Buffer<f64>,
    _margins: Buffer<f64>,
}

impl Scored {
    fn new(stream: &Stream, problem: &Problem<'_>, set: &Rows<'_>) -> Result<Self> {
        let (rows, outputs) = (set.labels.len(), problem.outputs());
        let optional =
            |values: Option<&Vec<f64>>| Buffer::holding(stream, values.map_or(&[], Vec::as_slice));
        let all = Buffer::new(stream.gpu(), rows * outputs)?;
        let margins = Margins { all: all.ptr(), rows: rows as u64, outputs: outputs as u32 };
        let (intercepts, offsets) =
            (Buffer::holding(stream, &problem.intercepts)?, optional(set.offsets.as_deref())?);
        let start = StartMargins { margins, intercepts: intercepts.ptr(), offsets: offsets.ptr() };
        stream.launch(Program::Walk, Grid::of_threads(rows), start)?;
        let (labels, weights) =
            (Buffer::holding(stream, &set.labels)?, optional(set.weights.as_deref())?);
        stream.synchronize()?;
        Ok(Self { margins, labels, weights, _margins: all })
    }

    fn rows(&self) -> usize {
        self.margins.rows as usize
    }
}

pub(crate) struct Training {
    scored: Scored,
    constants: Buffer<f64>,
    normalizers: Buffer<Normalizer>,
    lower: Buffer<[i32; 2]>,
    upper: Buffer<[i32; 2]>,
    roundings: Vec<Rounding>,
    device_roundings: Buffer<Rounding>,
}

impl Training {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>) -> Result<Self> {
        let (gpu, scored) = (stream.gpu(), Scored::new(stream, problem, &problem.training)?);
        let mut constants = Vec::new();
        problem.loss.map(|constant| constants.push(constant));
        Ok(Self {
            constants: Buffer::holding(stream, &constants)?,
            normalizers: Buffer::new(
                gpu,
                if problem.loss.reads_predictions() { scored.rows() } else { 0 },
            )?,
            lower: Buffer::new(gpu, scored.rows() * problem.outputs())?,
            upper: Buffer::empty(gpu),
            roundings: Vec::new(),
            device_roundings: Buffer::empty(gpu),
            scored,
        })
    }

    pub(crate) fn margins(&self) -> Margins {
        self.scored.margins
    }

    pub(crate) fn weights(&self) -> Ptr<f64> {
        self.scored.weights.ptr()
    }

    /// The parts of an output's rounded derivatives, each with the bits to shift it up by.
    pub(crate) fn planes(&self, output: usize) -> impl Iterator<Item = (Ptr<[i32; 2]>, u32)> {
        let Rounding { lower, upper, .. } = self.roundings[output];
        [(lower, 0)].into_iter().chain((upper.address() != 0).then_some((upper, 32)))
    }

    pub(crate) fn differentiate(
        &mut self,
        stream: &Stream,
        loss: Loss,
        selection: Selection,
        scales: &[Scale],
    ) -> Result<Vec<Summary>> {
        let (rows, margins, program) =
            (self.scored.rows(), self.scored.margins, Program::Loss(loss.map(drop)));
        let upper = self.upper.reserve(if scales.iter().any(|scale| scale.wide) {
            rows * scales.len()
        } else {
            0
        })?;
        let rounding = |(output, scale): (usize, &Scale)| Rounding {
            gradient_factor: scale.factors().0,
            hessian_factor: scale.factors().1,
            lower: self.lower.ptr().plus(output * rows),
            upper: if scale.wide { upper.plus(output * rows) } else { Ptr::NULL },
            summary: Summary::NONE,
        };
        self.roundings = scales.iter().enumerate().map(rounding).collect();
        let roundings = self.device_roundings.refill(stream, &self.roundings)?;

        let normalizers = self.normalizers.ptr();
        if loss.reads_predictions() {
            stream.launch(program, Grid::of_threads(rows), Normalize { margins, normalizers })?;
        }
        let blocks =
            (BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors).div_ceil(scales.len());
        let (labels, constants) = (self.scored.labels.ptr(), self.constants.ptr());
        let differentiate =
            Differentiate { margins, normalizers, labels, selection, constants, roundings };
        stream.launch(
            program,
            Grid::of_threads(rows).at_most(blocks).by(scales.len()),
            differentiate,
        )?;
        stream.read_into(roundings, &mut self.roundings)?;
        Ok(self.roundings.iter().map(|rounding| rounding.summary).collect())
    }
}

pub(crate) struct Evaluations {
    sets: Vec<(Scored, Resident)>,
    /// The features that the sets hold: all that a tree can split on.
    features: Vec<usize>,
    forest: DeviceForest,
    sums: Buffer<i64>,
}

impl Evaluations {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>) -> Result<Self> {
        let features: Vec<usize> =
            problem.binning.columns.iter().map(|column| column.feature).collect();
        let sets = problem.evaluations.iter().map(|set| {
            let upload = Upload {
                stream,
                workers: &problem.workers,
                features: &set.features,
                chosen: &features,
            };
            Ok((Scored::new(stream, problem, set)?, upload.whole()?))
        });
        let sets = sets.collect::<Result<_>>()?;
        Ok(Self {
            sets,
            features,
            forest: DeviceForest::new(stream),
            sums: Buffer::empty(stream.gpu()),
        })
    }

    pub(crate) fn advance(&mut self, stream: &Stream, forest: &Forest) -> Result<()> {
        let trees = self.forest.refill(stream, forest, &self.features)?;
        self.sets.iter().try_for_each(|(scored, resident)| {
            let add = AddTrees { trees, values: resident.values, margins: scored.margins };
            stream.launch(Program::Walk, Grid::of_threads(scored.rows()), add)
        })
    }

    pub(crate) fn measure(
        &mut self,
        stream: &Stream,
        loss: Loss,
        set: usize,
        metrics: &[Metric],
    ) -> Result<Vec<ExactSum>> {
        let Scored { margins, labels, weights, .. } = &self.sets[set].0;
        let mut words = vec![0; metrics.len() * ExactSum::WORDS];
        let sums = self.sums.refill(stream, &words)?;
        let grid =
            Grid::of_threads(margins.rows as usize).at_most(2 * stream.gpu().multiprocessors);
        for (index, &metric) in metrics.iter().enumerate() {
            let (labels, weights, sum) =
                (labels.ptr(), weights.ptr(), sums.plus(index * ExactSum::WORDS));
            let measure =
                Measure { margins: *margins, labels, weights, sum, metric: metric as u32 };
            stream.launch(Program::Loss(loss.map(drop)), grid, measure)?;
        }
        stream.read_into(sums, &mut words)?;
        Ok(words.as_chunks().0.iter().map(|&words| ExactSum::from_words(words)).collect())
    }
}
