//! Times each kernel of a fit, and what this machine allows at best.
//!
//! ```sh
//! cargo bench -p boskage --bench phases -- limits 900000x28 objective=logistic max_depth=8
//! ```
//!
//! Each `ROWSxCOLUMNS` is a table, which is trained on with all the `name=value` parameters.

mod limits;
mod stopwatch;

use std::sync::Arc;
use std::time::Instant;

use boskage::{Dataset, Device, Params, Result, Table};
use boskage_collective::ShardContext;
use boskage_cpu::{CpuBackend, Tuning};
use boskage_cuda::CudaBackend;
use boskage_math::RandomKey;
use boskage_runtime::ThreadPool;
use boskage_train::{
    Backend, BoostingLoop, BoostingState, Context, Inputs, Problem, RoundRunner, Settings,
};

use self::stopwatch::{Laps, Stopwatch};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let mut params = Params::new();
    for (name, value) in arguments.iter().filter_map(|argument| argument.split_once('=')) {
        params.set(name, value)?;
    }
    if arguments.iter().any(|argument| argument == "limits") {
        limits::report();
    }
    for (rows, columns) in arguments.iter().filter_map(|argument| argument.split_once('x')) {
        if let (Ok(rows), Ok(columns)) = (rows.parse(), columns.parse()) {
            report(&table(rows, columns)?, &params)?;
        }
    }
    Ok(())
}

/// Even noise, with labels of 0 or 1 that depend on pairs of columns, each less than the last.
fn table(rows: usize, columns: usize) -> Result<Dataset<'static>> {
    let noise = |stream, at: usize| RandomKey::new(stream).fraction(at as u64) as f32 - 0.5;
    let cells = Vec::from_iter((0..rows * columns).map(|at| noise(0, at)));
    let label = |(row, cells): (usize, &[f32])| {
        let term = |k: usize| {
            let (a, b) = (cells[7 * k % columns], cells[(11 * k + 3) % columns]);
            (if k.is_multiple_of(2) { a } else { 4.0 * a * b }) / (1 + k / 8) as f32
        };
        f32::from((0..32).map(term).sum::<f32>() + 3.0 * noise(1, row) > 0.0)
    };
    let labels = Vec::from_iter(cells.chunks(columns).enumerate().map(label));
    Dataset::new(Table::from_rows(cells, columns)?, labels)
}

fn report(data: &Dataset<'_>, params: &Params) -> Result<()> {
    let (settings, table) = (Settings::new(params)?, data.table());
    let (device, rate) = (settings.device.unwrap_or_default(), settings.learning_rate);
    let thread_pool = Arc::new(ThreadPool::for_job(settings.n_jobs, table.stored_cells()));
    let threads = thread_pool.count();
    if let Device::Cuda(number) = device {
        CudaBackend::check_device(number)?;
    }

    let start = Instant::now();
    let context = ShardContext::single_process(table.rows());
    let problem = Arc::new(Problem::new(
        settings,
        &Inputs::new(data),
        None,
        Context { shard: context, thread_pool },
    )?);
    let prepared = start.elapsed();
    let backend: Box<dyn Backend> = match device {
        Device::Cuda(number) => Box::new(CudaBackend::new(Arc::clone(&problem), number)?),
        _ => Box::new(CpuBackend::new(Arc::clone(&problem), Tuning::default())?),
    };
    let stored = start.elapsed();

    let laps = Laps::default();
    let fit = BoostingState::new(problem, Box::new(Stopwatch { backend, laps: laps.clone() }))?;
    let mut boosting_loop = BoostingLoop::new(vec![fit], RoundRunner::InTurn, None, start)?;
    while !boosting_loop.is_finished() {
        laps.round(|| boosting_loop.step(rate))?;
    }
    println!(
        "{} x {} on {device}, {threads} thread(s): {:.1?} in all, {prepared:.1?} for edges and {:.1?} for bins",
        table.rows(),
        table.columns(),
        start.elapsed(),
        stored - prepared,
    );
    laps.report(table.rows());
    Ok(())
}
