//! Times each phase of a boosting round, to show where a fit spends its time.
//!
//! ```sh
//! cargo bench -p boskage --bench phases -- limits 900000x28 objective=logistic max_depth=8
//! ```
//!
//! Each `ROWSxCOLUMNS` makes a synthetic table, which is trained on with all the `name=value`
//! parameters. `limits` also prints what this machine's caches and memory allow at best.

mod limits;
mod stopwatch;

use std::sync::Arc;
use std::time::Instant;

use boskage::{Dataset, Device, Params, Result, Table};
use boskage_collective::ShardContext;
use boskage_cpu::{CpuBackend, Tuning};
use boskage_gpu::GpuBackend;
use boskage_math::RandomKey;
use boskage_runtime::ThreadPool;
use boskage_train::{
    Backend, BoostingLoop, BoostingState, Context, Inputs, Problem, RoundRunner, Settings,
};

use self::stopwatch::{Stopwatch, Timings};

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
            time_fit(&synthetic_dataset(rows, columns)?, &params)?;
        }
    }
    Ok(())
}

/// Uniform features, and a noisy binary label. Its signal is a sum of 32 terms with falling weights,
/// which are in turn one feature and the product of two.
fn synthetic_dataset(rows: usize, columns: usize) -> Result<Dataset<'static>> {
    let uniform = |stream, index: usize| RandomKey::new(stream).fraction(index as u64) as f32 - 0.5;
    let values = Vec::from_iter((0..rows * columns).map(|index| uniform(0, index)));
    let label = |(row, features): (usize, &[f32])| {
        let term = |k: usize| {
            let (a, b) = (features[7 * k % columns], features[(11 * k + 3) % columns]);
            let unweighted = if k.is_multiple_of(2) { a } else { 4.0 * a * b };
            unweighted / (1 + k / 8) as f32
        };
        let signal: f32 = (0..32).map(term).sum();
        f32::from(signal + 3.0 * uniform(1, row) > 0.0)
    };
    let labels = Vec::from_iter(values.chunks(columns).enumerate().map(label));
    Dataset::new(Table::from_rows(values, columns)?, labels)
}

fn time_fit(data: &Dataset<'_>, params: &Params) -> Result<()> {
    let (settings, table) = (Settings::new(params)?, data.table());
    let (device, learning_rate) = (settings.device.unwrap_or_default(), settings.learning_rate);
    let thread_pool = Arc::new(ThreadPool::for_job(settings.n_jobs, table.stored_cells()));
    let threads = thread_pool.count();
    if let Device::Cuda(number) = device {
        // Starting the driver is no part of a fit's time.
        GpuBackend::check_device(boskage_train::GpuId::cuda(number))?;
    }

    let start = Instant::now();
    let context = Context { shard: ShardContext::single_process(table.rows()), thread_pool };
    let problem = Arc::new(Problem::new(settings, &Inputs::new(data), None, context)?);
    let edges_found = start.elapsed();
    let backend: Box<dyn Backend> = match device {
        Device::Cuda(number) => Box::new(GpuBackend::new(
            Arc::clone(&problem),
            boskage_train::GpuId::cuda(number),
            Default::default(),
        )?),
        _ => Box::new(CpuBackend::new(Arc::clone(&problem), Tuning::default())?),
    };
    let binned = start.elapsed();

    let timings = Timings::default();
    let fit = BoostingState::new(
        problem,
        Box::new(Stopwatch { backend, timings: timings.clone(), rows: table.rows() }),
    )?;
    let mut boosting_loop = BoostingLoop::new(vec![fit], RoundRunner::InTurn, None, start)?;
    while !boosting_loop.is_finished() {
        timings.round(|| boosting_loop.step(learning_rate))?;
    }
    println!(
        "{} x {} on {device}, {threads} thread(s): {:.1?} in all, {edges_found:.1?} for edges and {:.1?} for bins",
        table.rows(),
        table.columns(),
        start.elapsed(),
        binned - edges_found,
    );
    Ok(())
}
