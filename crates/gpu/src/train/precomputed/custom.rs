//! A custom loss whose arrays are on the GPU, such as CuPy's or PyTorch's.
//!
//! The user's function is lent the labels and the margins where they are. A kernel then copies the
//! derivatives out of the arrays that it returns, whatever their type and layout, and checks them.

use boskage_data::{DeviceLayout, DeviceMatrix, Dtype};
use boskage_math::ExactSum;
use boskage_runtime::{Result, ThreadPool, ensure};
use boskage_train::GpuId;
use boskage_train::objective::custom::{
    InterceptSearch, check_derivatives, lowest_allowed_hessian,
};
use boskage_train::objective::{GpuLoss, GpuScored};

use crate::device_data::ensemble::{StartMargins, TreeKernels};
use crate::device_data::features;
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Gpu, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;
use crate::train::formula::write_split_weight;
use crate::train::sums::exact;
use crate::train::targets::DeviceTargets;

shared_structs! {
    /// A matrix that the loss has returned. Its strides are in bytes.
    struct Returned { address: u64, row_stride: i64, column_stride: i64, dtype: u32 }

    /// These start as 0. The first two are the bits of an `f64`, which sort as an integer does.
    struct Extremes { highest_hessian: u64, highest_negated_hessian: u64, has_non_finite: u64 }

    /// `weights` is null if all are 1.
    struct TakeDerivatives {
        gradients: Returned,
        hessians: Returned,
        weights: Ptr<f64>,
        rows: u64,
        keeps_negative_hessians: u32,
        derivatives: Ptr<f64>,
        extremes: Ptr<Extremes>,
    }

    /// A layer for each of the [sums](InterceptSearch::SUMS_PER_OUTPUT) of each output.
    struct SumDerivatives { derivatives: Ptr<f64>, weights: Ptr<f64>, rows: u64, sums: Ptr<i64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CustomLossKernels;

impl Program for CustomLossKernels {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        exact::write_header(source);
        write_split_weight(source);
        declare_structs(source);
        source.constant("SUMS_PER_OUTPUT", InterceptSearch::SUMS_PER_OUTPUT);
        source.code(include_str!("custom.cu"));
    }
}

/// Describes a row-major matrix to the user's function.
pub(crate) fn row_major(gpu: &Gpu, values: Ptr<f64>, rows: usize, columns: usize) -> DeviceLayout {
    let size = size_of::<f64>() as i64;
    let (device, address) = (gpu.id.number, values.address());
    DeviceLayout {
        device,
        address,
        dtype: Dtype::F64,
        rows,
        columns,
        row_stride: columns as i64 * size,
        column_stride: size,
    }
}

fn column_major(gpu: &Gpu, values: Ptr<f64>, rows: usize, columns: usize) -> DeviceLayout {
    let column = row_major(gpu, values, rows, 1);
    DeviceLayout { columns, column_stride: rows as i64 * column.row_stride, ..column }
}

pub(crate) struct CustomLoss<'a> {
    function: GpuLoss<'a>,
    extremes: Buffer<Extremes>,
}

impl<'a> CustomLoss<'a> {
    pub(super) fn new(stream: &Stream, function: &GpuLoss<'a>) -> Result<Self> {
        Ok(Self { function: function.clone(), extremes: Buffer::new(stream.gpu(), 1)? })
    }

    /// Calls the loss, and writes each output's gradients and then each output's hessians to `derivatives`.
    pub(super) fn compute_gradients(
        &self,
        stream: &Stream,
        targets: &DeviceTargets,
        margins: Margins,
        derivatives: Ptr<f64>,
        thread_pool: &ThreadPool,
    ) -> Result<()> {
        let (gpu, rows, outputs) = (stream.gpu(), targets.rows(), margins.outputs as usize);
        if rows == 0 {
            return Ok(());
        }
        let label_columns = targets.on_host.labels().len() / rows;
        let labels = column_major(gpu, targets.labels_of(0).first, rows, label_columns);
        let scores = column_major(gpu, margins.values, rows, outputs);
        stream.synchronize()?;
        let [gradients, hessians] = &(self.function)(GpuScored { labels, scores, weights: None })?;

        let take = TakeDerivatives {
            gradients: Returned::like(scores, &**gradients)?,
            hessians: Returned::like(scores, &**hessians)?,
            weights: targets.weights(),
            rows: rows as u64,
            keeps_negative_hessians: 0,
            derivatives,
            extremes: self.extremes.ptr(),
        };
        let grid = exact::grid(stream, rows, outputs);
        stream.zero(take.extremes, 1)?;
        stream.launch(CustomLossKernels, grid, take)?;
        let extremes = stream.read(take.extremes, 1)?[0];
        let lowest_allowed = lowest_allowed_hessian(f64::from_bits(extremes.highest_hessian));
        if extremes.has_non_finite == 0
            && -f64::from_bits(extremes.highest_negated_hessian) >= lowest_allowed
        {
            return Ok(());
        }
        // The host finds the first row at fault, and words the error.
        stream.launch(
            CustomLossKernels,
            grid,
            TakeDerivatives { keeps_negative_hessians: 1, ..take },
        )?;
        check_derivatives(
            &targets.on_host,
            &mut stream.read(derivatives, 2 * rows * outputs)?,
            thread_pool,
        )
    }
}

impl Returned {
    /// The `matrix` must have the shape and the device of the `scores`.
    fn like(scores: DeviceLayout, matrix: &dyn DeviceMatrix) -> Result<Self> {
        let DeviceLayout { device, address, dtype, rows, columns, row_stride, column_stride } =
            matrix.layout();
        let (shape, expected) = ((rows, columns), (scores.rows, scores.columns));
        ensure!(
            shape == expected,
            Data,
            "the custom loss gave the shape {shape:?} for margins of shape {expected:?}"
        );
        ensure!(
            device == scores.device,
            Device,
            "the custom loss gave an array on cuda:{device}, but the fit runs on cuda:{}; compute it there",
            scores.device
        );
        Ok(Self { address, row_stride, column_stride, dtype: dtype as u32 })
    }
}

/// Runs a `search` on GPU number `device`, for a loss whose arrays are there.
pub fn search_intercepts(
    device: GpuId,
    function: &GpuLoss<'_>,
    search: &InterceptSearch<'_>,
) -> Result<Vec<f64>> {
    let stream = &Stream::new(&Gpu::open(device)?)?;
    let (gpu, rows, outputs) = (stream.gpu(), search.targets().rows, search.outputs());
    let (loss, sum_count) =
        (CustomLoss::new(stream, function)?, InterceptSearch::SUMS_PER_OUTPUT * outputs);
    let targets = DeviceTargets::new(stream, search.targets(), search.thread_pool())?;
    let offsets = Buffer::from_slice(stream, search.offsets().unwrap_or_default())?;
    let (intercepts, values) = (Buffer::new(gpu, outputs)?, Buffer::new(gpu, 3 * rows * outputs)?);
    let (margins, derivatives) =
        (Margins::new(values.ptr(), rows, outputs), values.ptr().plus(rows * outputs));
    let word_count = sum_count * ExactSum::WORDS;
    let sums = Buffer::new(gpu, word_count)?;
    search.run(|points| {
        stream.write(intercepts.ptr(), points)?;
        let start = StartMargins { margins, intercepts: intercepts.ptr(), offsets: offsets.ptr() };
        stream.launch(TreeKernels, Grid::of_threads(rows), start)?;
        loss.compute_gradients(stream, &targets, margins, derivatives, search.thread_pool())?;

        stream.zero(sums.ptr(), word_count)?;
        let sum = SumDerivatives {
            derivatives,
            weights: targets.weights(),
            rows: rows as u64,
            sums: sums.ptr(),
        };
        stream.launch(CustomLossKernels, exact::grid(stream, rows, sum_count), sum)?;
        Ok(exact::read_sums(&stream.read(sums.ptr(), word_count)?))
    })
}
