//! Runs the tours of an explanation on the device.

use boskage_model::ColumnBlock;
use boskage_model::shap::{Partner, Point, ShapBatch, ShapRequest, Step, TreeShapProgram};
use boskage_runtime::{Result, ThreadPool, chunk_ranges, zeroed_in_huge_pages};

use crate::driver::{Buffer, Gpu, Grid, Staging, Stream};
use crate::program::{Program, constant};
use crate::repr::{Ptr, Repr, shared_structs};
use crate::resident::{Upload, Values};

const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
/// Where trees are very deep, fewer threads run, so that their stacks take no more than this.
const STACK_BYTES: usize = 1 << 30;
/// How many rows the host adds to the answer in one task.
const ROWS_IN_TASK: usize = 256;

shared_structs! {
    struct DeviceShapProgram {
        steps: Ptr<Step>,
        tables: Ptr<Point>,
        words: Ptr<u64>,
        partners: Ptr<Partner>,
        first_sum: u64,
        sums: u32,
        step_count: u32,
        points: u32,
        branches: u32,
    }

    /// Writes `slots` columns of `f64`s, which tours read many times over.
    struct ReadColumns { values: Values, slots: u64, columns: Ptr<f64> }

    /// The `sums` of all tours lie one after another, each with a number for each row.
    struct RunShapPrograms {
        programs: Ptr<DeviceShapProgram>,
        columns: Ptr<f64>,
        sums: Ptr<f64>,
        stacks: Ptr<f64>,
        stack_numbers: u64,
        count: u32,
        rows: u32,
    }

    /// Total `k` is made of the sums that `order` lists from `starts[k]` up to `starts[k + 1]`.
    struct AddUpSums {
        sums: Ptr<f64>,
        order: Ptr<u64>,
        starts: Ptr<u64>,
        totals: Ptr<f64>,
        count: u64,
        rows: u32,
    }
}

pub(crate) fn source() -> String {
    [
        constant("OPENS", Step::OPENS),
        constant("CLOSES", Step::CLOSES),
        constant("LEFT_IS_FIRST", Step::LEFT_IS_FIRST),
        constant("MISSING_IS_FIRST", Step::MISSING_IS_FIRST),
        constant("HAS_SET", Step::HAS_SET),
        constant("HAS_TERM", Step::HAS_TERM),
        declarations(),
        include_str!("kernels/values.cuh").into(),
        include_str!("kernels/explain.cu").into(),
    ]
    .concat()
}

/// [`ShapRequest::run`] on GPU number `device`, with the same result.
pub fn explain(
    explanation: &ShapRequest<'_>,
    device: usize,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let stream = &Stream::new(&Gpu::open(device)?)?;
    let (features, chosen) = (&explanation.request.features, explanation.features);
    let (upload, width) = (Upload { stream, thread_pool, features, chosen }, explanation.width());
    let [mut columns, mut sums, mut stacks, mut totals] =
        [(); 4].map(|()| Buffer::<f64>::empty(stream.gpu()));
    let mut on_host = Vec::new();

    explanation.run_with(thread_pool, |batch, answer| {
        let plan = Plan::new(stream, batch)?;
        let (slots, cells, stack_numbers) =
            (chosen.len(), batch.cells.len(), batch.stack_numbers());
        let blocks = (STACK_BYTES / (stack_numbers * size_of::<f64>() * Grid::THREADS))
            .clamp(1, BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors);
        upload.in_waves((slots + plan.sums + cells) * size_of::<f64>(), |wave, values| {
            let rows = wave.len();
            let columns = columns.reserve(slots * rows)?;
            let read = ReadColumns { values, slots: slots as u64, columns };
            stream.launch(Program::Explain, Grid::of_threads(slots * rows), read)?;

            let threads = batch.programs.len() * rows.next_multiple_of(Grid::WARP);
            let grid = Grid::of_threads(threads).at_most(blocks);
            let run = RunShapPrograms {
                programs: plan.programs.ptr(),
                columns,
                sums: sums.reserve(plan.sums * rows)?,
                stacks: stacks.reserve(grid.blocks.0 * grid.threads * stack_numbers)?,
                stack_numbers: stack_numbers as u64,
                count: batch.programs.len() as u32,
                rows: rows as u32,
            };
            stream.launch(Program::Explain, grid, run)?;

            let add = AddUpSums {
                sums: run.sums,
                order: plan.order.ptr(),
                starts: plan.starts.ptr(),
                totals: totals.reserve(cells * rows)?,
                count: cells as u64,
                rows: rows as u32,
            };
            stream.launch(Program::Explain, Grid::of_threads(cells * rows), add)?;
            if on_host.len() < cells * rows {
                on_host = zeroed_in_huge_pages(cells * rows);
            }
            Staging::receive((stream, thread_pool), add.totals, &mut on_host[..cells * rows])?;
            let answer =
                answer[wave.start * width..wave.end * width].chunks_mut(ROWS_IN_TASK * width);
            thread_pool.map(
                chunk_ranges(0..rows, ROWS_IN_TASK).zip(answer),
                |(task, answer)| {
                    let totals = ColumnBlock { values: &on_host[task.start..], stride: rows };
                    batch.add(totals, answer, width);
                },
            )?;
            Ok(())
        })
    })
}

/// A [`ShapBatch`] on the device.
struct Plan {
    programs: Buffer<DeviceShapProgram>,
    order: Buffer<u64>,
    starts: Buffer<u64>,
    /// How many all the tours have.
    sums: usize,
    _lists: (Buffer<Step>, Buffer<Point>, Buffer<u64>, Buffer<Partner>),
}

impl Plan {
    fn new(stream: &Stream, batch: &ShapBatch) -> Result<Self> {
        let (steps, step_starts) = joined(stream, batch, |program| &program.steps)?;
        let (tables, table_starts) = joined(stream, batch, |program| &program.tables)?;
        let (words, word_starts) = joined(stream, batch, |program| &program.words)?;
        let (partners, partner_starts) = joined(stream, batch, |program| &program.partners)?;
        let (mut programs, mut total_of) = (Vec::new(), Vec::<usize>::new());
        for (index, program) in batch.programs.iter().enumerate() {
            programs.push(DeviceShapProgram {
                steps: step_starts[index],
                tables: table_starts[index],
                words: word_starts[index],
                partners: partner_starts[index],
                first_sum: total_of.len() as u64,
                sums: program.totals.len() as u32,
                step_count: program.steps.len() as u32,
                points: program.points as u32,
                branches: program.branches as u32,
            });
            total_of.extend(&program.totals);
        }
        // A stable sort keeps each total's sums in the order of their tours.
        let mut order = Vec::from_iter(0..total_of.len() as u64);
        order.sort_by_key(|&sum| total_of[sum as usize]);
        let start = |total| order.partition_point(|&sum| total_of[sum as usize] < total) as u64;
        Ok(Self {
            programs: Buffer::holding(stream, &programs)?,
            order: Buffer::holding(stream, &order)?,
            starts: Buffer::holding(stream, &Vec::from_iter((0..=batch.cells.len()).map(start)))?,
            sums: order.len(),
            _lists: (steps, tables, words, partners),
        })
    }
}

/// One list of every tour, and where each starts.
fn joined<T: Repr>(
    stream: &Stream,
    batch: &ShapBatch,
    list: impl Fn(&TreeShapProgram) -> &[T],
) -> Result<(Buffer<T>, Vec<Ptr<T>>)> {
    let buffer =
        Buffer::new(stream.gpu(), batch.programs.iter().map(|program| list(program).len()).sum())?;
    let (mut starts, mut next) = (Vec::new(), buffer.ptr());
    for list in batch.programs.iter().map(list) {
        stream.write(next, list)?;
        starts.push(next);
        next = next.plus(list.len());
    }
    Ok((buffer, starts))
}
