//! TreeSHAP (Lundberg et al. 2020) on a GPU.
//!
//! [`boskage_model::shap`] compiles trees into [`TreeShapProgram`]s, and explains the method. Here a
//! thread runs one such program for one row. Each writes *sums* of its own, which a second kernel adds
//! into *totals* in the CPU's order, so that the result has the same bits.

use boskage_model::ColumnBlock;
use boskage_model::shap::{Partner, Point, ShapBatch, ShapRequest, Step, TreeShapProgram};
use boskage_runtime::{Result, ThreadPool, chunk_ranges, zeroed_in_huge_pages};
use boskage_train::GpuId;

use crate::device_data::features::{self, FeatureUpload, FeatureValues};
use crate::driver::{Buffer, Gpu, Grid, Program, Stream, transfer};
use crate::repr::{Ptr, Repr, impl_repr, shared_structs};
use crate::source::Source;

const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
/// Where trees are very deep, fewer threads run, so that their stacks together fit in this.
const MAX_STACK_BYTES: usize = 1 << 30;
/// The host adds totals to the result in tasks of this many rows.
const ROWS_PER_TASK: usize = 256;

impl_repr! {
    Step {
        threshold, fraction, constants, flags, slot, parent, previous, table, sum, first_word, words,
        first_partner, partners, second_start, branch,
    }
    Point { gate, weight, lift }
    Partner { branch, table, sum }
}

shared_structs! {
    /// A [`TreeShapProgram`].
    struct ShapProgram {
        steps: Ptr<Step>,
        tables: Ptr<Point>,
        words: Ptr<u64>,
        partners: Ptr<Partner>,
        /// Where its sums start among those of all the programs.
        first_sum: u64,
        sum_count: u32,
        step_count: u32,
        points: u32,
    }

    /// Copies the features to plain columns of `f64`, because programs read them many times.
    struct ReadColumns { values: FeatureValues, slots: u64, columns: Ptr<f64> }

    struct RunPrograms {
        programs: Ptr<ShapProgram>,
        columns: Ptr<f64>,
        /// A column for each sum of each program.
        sums: Ptr<f64>,
        stacks: Ptr<f64>,
        /// The numbers in one thread's stack.
        stack_len: u64,
        program_count: u32,
        rows: u32,
    }

    /// Total `k` adds up the sums that are listed in `sum_order[starts[k]..starts[k + 1]]`.
    struct AddUpSums {
        sums: Ptr<f64>,
        sum_order: Ptr<u64>,
        starts: Ptr<u64>,
        totals: Ptr<f64>,
        total_count: u64,
        rows: u32,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct ShapKernels;

impl Program for ShapKernels {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        declare_structs(source);
        source.constant("OPENS", Step::OPENS);
        source.constant("CLOSES", Step::CLOSES);
        source.constant("LEFT_IS_FIRST", Step::LEFT_IS_FIRST);
        source.constant("MISSING_IS_FIRST", Step::MISSING_IS_FIRST);
        source.constant("HAS_SET", Step::HAS_SET);
        source.constant("HAS_TERM", Step::HAS_TERM);
        source.code(include_str!("shap.cu"));
    }
}

/// [`ShapRequest::run`] on GPU number `device`, with the same result.
pub fn explain(
    shap: &ShapRequest<'_>,
    device: GpuId,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let stream = &Stream::new(&Gpu::open(device)?)?;
    let upload = FeatureUpload {
        stream,
        thread_pool,
        features: &shap.request.features,
        chosen: shap.features,
    };
    let (slots, width) = (shap.features.len(), shap.width());
    let mut scratch = Scratch::new(stream);
    let mut totals = Vec::new();

    shap.run_with(thread_pool, |batch, result| {
        let programs = DevicePrograms::upload(stream, batch)?;
        let extra_row_bytes =
            (slots + programs.sum_count + programs.total_count) * size_of::<f64>();
        upload.in_batches(extra_row_bytes, |rows, values| {
            let on_device = programs.launch(stream, values, slots, &mut scratch)?;
            let len = programs.total_count * rows.len();
            if totals.len() < len {
                totals = zeroed_in_huge_pages(len);
            }
            transfer::download(stream, thread_pool, on_device, &mut totals[..len])?;

            let results =
                result[rows.start * width..rows.end * width].chunks_mut(ROWS_PER_TASK * width);
            thread_pool.map(
                chunk_ranges(0..rows.len(), ROWS_PER_TASK).zip(results),
                |(task, result)| {
                    batch.add(
                        ColumnBlock { values: &totals[task.start..], stride: rows.len() },
                        result,
                        width,
                    );
                },
            )?;
            Ok(())
        })
    })
}

/// Device memory that each batch reuses.
struct Scratch {
    columns: Buffer<f64>,
    sums: Buffer<f64>,
    stacks: Buffer<f64>,
    totals: Buffer<f64>,
}

impl Scratch {
    fn new(stream: &Stream) -> Self {
        let empty = || Buffer::empty(stream.gpu());
        Self { columns: empty(), sums: empty(), stacks: empty(), totals: empty() }
    }
}

/// The programs of a [`ShapBatch`], on the device.
struct DevicePrograms {
    programs: Buffer<ShapProgram>,
    sum_order: Buffer<u64>,
    starts: Buffer<u64>,
    program_count: usize,
    sum_count: usize,
    total_count: usize,
    stack_len: usize,
    _arrays: (Buffer<Step>, Buffer<Point>, Buffer<u64>, Buffer<Partner>),
}

impl DevicePrograms {
    fn upload(stream: &Stream, batch: &ShapBatch) -> Result<Self> {
        let (steps, step_starts) = concatenate(stream, batch, |program| &program.steps)?;
        let (tables, table_starts) = concatenate(stream, batch, |program| &program.tables)?;
        let (words, word_starts) = concatenate(stream, batch, |program| &program.words)?;
        let (partners, partner_starts) = concatenate(stream, batch, |program| &program.partners)?;
        let mut programs = Vec::new();
        let mut total_of_sum = Vec::<usize>::new();
        for (index, program) in batch.programs.iter().enumerate() {
            programs.push(ShapProgram {
                steps: step_starts[index],
                tables: table_starts[index],
                words: word_starts[index],
                partners: partner_starts[index],
                first_sum: total_of_sum.len() as u64,
                sum_count: program.totals.len() as u32,
                step_count: program.steps.len() as u32,
                points: program.points as u32,
            });
            total_of_sum.extend(&program.totals);
        }
        // A stable sort keeps each total's sums in the order of their programs.
        let mut sum_order = Vec::from_iter(0..total_of_sum.len() as u64);
        sum_order.sort_by_key(|&sum| total_of_sum[sum as usize]);
        let total_count = batch.cells.len();
        let start_of =
            |total| sum_order.partition_point(|&sum| total_of_sum[sum as usize] < total) as u64;
        Ok(Self {
            programs: Buffer::from_slice(stream, &programs)?,
            sum_order: Buffer::from_slice(stream, &sum_order)?,
            starts: Buffer::from_slice(stream, &Vec::from_iter((0..=total_count).map(start_of)))?,
            program_count: programs.len(),
            sum_count: sum_order.len(),
            total_count,
            stack_len: batch.stack_numbers(),
            _arrays: (steps, tables, words, partners),
        })
    }

    /// Queues the kernels for the rows in `values`. Returns where they leave a column for each total.
    fn launch(
        &self,
        stream: &Stream,
        values: FeatureValues,
        slots: usize,
        scratch: &mut Scratch,
    ) -> Result<Ptr<f64>> {
        let rows = values.rows as usize;
        let columns = scratch.columns.reserve(slots * rows)?;
        let read = ReadColumns { values, slots: slots as u64, columns };
        stream.launch(ShapKernels, Grid::of_threads(slots * rows), read)?;

        let block_stack_bytes = Grid::THREADS * self.stack_len * size_of::<f64>();
        let max_blocks = (MAX_STACK_BYTES / block_stack_bytes)
            .clamp(1, BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors);
        let threads = self.program_count * rows.next_multiple_of(Grid::WARP);
        let grid = Grid::of_threads(threads).with_max_blocks(max_blocks);
        let run = RunPrograms {
            programs: self.programs.ptr(),
            columns,
            sums: scratch.sums.reserve(self.sum_count * rows)?,
            stacks: scratch.stacks.reserve(grid.blocks * grid.threads * self.stack_len)?,
            stack_len: self.stack_len as u64,
            program_count: self.program_count as u32,
            rows: values.rows,
        };
        stream.launch(ShapKernels, grid, run)?;

        let add = AddUpSums {
            sums: run.sums,
            sum_order: self.sum_order.ptr(),
            starts: self.starts.ptr(),
            totals: scratch.totals.reserve(self.total_count * rows)?,
            total_count: self.total_count as u64,
            rows: values.rows,
        };
        stream.launch(ShapKernels, Grid::of_threads(self.total_count * rows), add)?;
        Ok(add.totals)
    }
}

/// Uploads one array of every program into one buffer, and returns where each starts.
fn concatenate<T: Repr>(
    stream: &Stream,
    batch: &ShapBatch,
    array_of: impl Fn(&TreeShapProgram) -> &[T],
) -> Result<(Buffer<T>, Vec<Ptr<T>>)> {
    let arrays = Vec::from_iter(batch.programs.iter().map(array_of));
    let buffer = Buffer::new(stream.gpu(), arrays.iter().map(|array| array.len()).sum())?;
    let mut next = buffer.ptr();
    let mut starts = Vec::new();
    for array in arrays {
        let start = next.take(array.len());
        stream.write(start, array)?;
        starts.push(start);
    }
    Ok((buffer, starts))
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles() {
        crate::driver::assert_compiles(super::ShapKernels);
    }
}
