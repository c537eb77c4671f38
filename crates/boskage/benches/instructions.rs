//! One job on one thread, with the portable code or the best vectors, for counting its instructions.
//!
//! `instructions portable|best JOB REPEATS`. `scripts/check-arm` runs it under emulation, where times mean nothing. It
//! subtracts the count of no repeats, which leaves out the set-up.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use boskage::{Dataset, Objective, Output, Params, Result, Table, Trainer};
use boskage_collective::ShardContext;
use boskage_cpu::{CpuBackend, Tuning};
use boskage_math::{RandomKey, Simd};
use boskage_model::{ModelCache, PredictOptions, PredictRequest};
use boskage_runtime::ThreadPool;
use boskage_train::{BoostingLoop, BoostingState, Context, Inputs, Problem, RoundRunner, Settings};

const COLUMNS: usize = 32;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [code, job, repeats] = &arguments[..] else { return Ok(()) };
    let simd = if code == "best" {
        Simd::best()
    } else {
        Simd::available().next().expect("portable code is")
    };
    let repeats = repeats.parse().expect("the repeats are a number");
    match job.as_str() {
        // With many rows for each node, histograms take the time. With few, the search for splits does.
        "histograms" => train(simd, 100_000, 4, repeats),
        "splits" => train(simd, 4000, 6, repeats),
        _ => predict(simd, repeats),
    }
}

fn dataset(rows: usize) -> Result<Dataset<'static>> {
    let values = Vec::from_iter(
        (0..rows * COLUMNS).map(|cell| RandomKey::new(0).fraction(cell as u64) as f32),
    );
    let labels =
        Vec::from_iter(values.chunks(COLUMNS).map(|row| f32::from(row.iter().sum::<f32>() > 16.0)));
    Dataset::new(Table::from_rows(values, COLUMNS)?, labels)
}

fn params() -> Params {
    Params::new().objective(Objective::Logistic).n_jobs(1)
}

fn train(simd: Simd, rows: usize, depth: usize, rounds: usize) -> Result<()> {
    let (data, settings) = (dataset(rows)?, Settings::new(&params().max_depth(depth))?);
    let context = Context {
        shard: ShardContext::single_process(rows),
        thread_pool: Arc::new(ThreadPool::new(1)),
    };
    let problem = Arc::new(Problem::new(settings, &Inputs::new(&data), None, context)?);
    let backend = CpuBackend::new(Arc::clone(&problem), Tuning { simd, ..Tuning::default() })?;
    let fit = BoostingState::new(problem, Box::new(backend))?;
    let mut boosting = BoostingLoop::new(vec![fit], RoundRunner::InTurn, None, Instant::now())?;
    (0..rounds).try_for_each(|_| boosting.step(0.1).map(drop))
}

fn predict(simd: Simd, repeats: usize) -> Result<()> {
    let (data, cache, thread_pool) = (dataset(8192)?, ModelCache::default(), ThreadPool::new(1));
    let booster = Trainer::new(&params().max_depth(6).n_estimators(100), &data).run()?;
    let options = PredictOptions::new(booster.model(), Output::Value, None)?;
    let request = PredictRequest::new(options, &cache, data.table(), None, &thread_pool)?;
    // The first call also prepares the trees.
    (0..=repeats).try_for_each(|_| {
        request.run_on(simd, &cache, &thread_pool).map(|values| drop(black_box(values)))
    })
}
