//! Checks a device against the CPU.
//!
//! Every device must give the same bytes, so the CPU is an exact oracle. A kind of GPU on which the test suite has
//! not run is used only after a few small fits, which between them launch most kernels, have agreed with it.

use std::cell::Cell;
use std::fs;
use std::sync::Mutex;

use boskage_gpu::{GpuBackend, GpuKind, cache_path};
use boskage_math::RandomKey;
use boskage_runtime::ensure;
use boskage_train::GpuId;

use crate::{Column, Dataset, Device, Objective, Params, Result, Table, Trainer};

/// The architectures that the test suite has passed on.
const TESTED: [&str; 1] = ["sm_90"];
/// The [`checksum`] of the results on x86-64 Linux. It changes whenever the pinned hashes do.
const EXPECTED_CHECKSUM: u32 = 0xc29e_258b;
/// Enough for several blocks of threads to share a node.
const ROWS: usize = 20_000;
const EXPLAINED_ROWS: usize = 100;

/// The GPUs that this process has found to be fit for use. It stays locked during a test.
static TRUSTED: Mutex<Vec<GpuId>> = Mutex::new(Vec::new());

thread_local! {
    /// Set while this thread runs the test's own jobs, which must not ask for a test in turn.
    static IS_TESTING: Cell<bool> = const { Cell::new(false) };
}

/// Fails unless the `gpu` is of a tested kind, or passes the test. A pass is remembered on disk.
pub(super) fn ensure_trusted(gpu: GpuId) -> Result<()> {
    GpuBackend::check_device(gpu)?;
    if IS_TESTING.get() {
        return Ok(());
    }
    let mut trusted = TRUSTED.lock().unwrap();
    if trusted.contains(&gpu) {
        return Ok(());
    }
    let kind = GpuKind::of(gpu)?;
    if !TESTED.contains(&kind.architecture.as_str())
        && !pass_marker(&kind).is_some_and(|path| path.exists())
    {
        test_gpu(gpu, &kind)?;
    }
    trusted.push(gpu);
    Ok(())
}

fn pass_marker(kind: &GpuKind) -> Option<std::path::PathBuf> {
    cache_path((kind, env!("CARGO_PKG_VERSION"), EXPECTED_CHECKSUM), "passed")
}

pub(super) fn test_gpu(gpu: GpuId, kind: &GpuKind) -> Result<()> {
    let marker = pass_marker(kind);
    // A marker that cannot be removed or written only costs a test.
    let _ = marker.as_ref().map(fs::remove_file);
    IS_TESTING.set(true);
    let on_gpu = results_on(gpu.into());
    IS_TESTING.set(false);
    for ((job, found), (_, expected)) in on_gpu?.into_iter().zip(results_on(Device::Cpu)?) {
        ensure!(
            found == expected,
            Device,
            "{gpu} is refused, because it differs from the CPU in {job}. It is {kind}. Use device \"cpu\", and \
             please report this"
        );
    }
    let _ = marker.map(|path| fs::write(path, kind.to_string()));
    Ok(())
}

/// Fails unless this CPU computes what the tested ones do.
pub(super) fn test_cpu() -> Result<()> {
    let found = checksum(&results_on(Device::Cpu)?);
    ensure!(
        found == EXPECTED_CHECKSUM,
        Device,
        "this CPU trains other bytes than the tested ones, with the checksum {found:#010x}; please report this"
    );
    Ok(())
}

fn checksum(results: &[(String, Vec<u8>)]) -> u32 {
    crc32fast::hash(&Vec::from_iter(results.iter().flat_map(|(_, bytes)| bytes).copied()))
}

/// What each job gives, after words that name it.
fn results_on(device: Device) -> Result<Vec<(String, Vec<u8>)>> {
    let to_bytes =
        |values: &[f64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let mut results = Vec::new();
    for (params, data) in grid()? {
        let params = params.n_estimators(4).device(device);
        let mut training = Trainer::new(&params, &data).evaluate("train", &data).start()?;
        while training.step()? {}
        let metrics = Vec::from_iter(
            training.history().iter().flat_map(|metric| metric.values().iter().copied()),
        );
        let booster = training.finish();
        let predictions = booster.predictor().device(device).predict(data.table())?;
        let shap_values = booster.explainer().device(device).explain(&table(EXPLAINED_ROWS)?)?;
        let outcomes = [
            ("the model", booster.to_bytes()),
            ("the metrics", to_bytes(&metrics)),
            ("the predictions", to_bytes(predictions.values())),
            ("the SHAP values", to_bytes(shap_values.values())),
        ];
        let objective = params.get("objective").expect("each fit names it");
        results.extend(
            outcomes
                .map(|(what, bytes)| (format!("{what} under the objective {objective}"), bytes)),
        );
    }
    Ok(results)
}

fn grid() -> Result<[(Params, Dataset<'static>); 5]> {
    let labelled = |label: fn(f64) -> f64| {
        let signal = |row| (0..5).map(|column| draw(row, column)).sum::<f64>() / 5.0;
        Dataset::new(table(ROWS)?, Vec::from_iter((0..ROWS).map(signal).map(label)))
    };
    let with = |objective| Params::new().objective(objective);
    let queries = Vec::from_iter((0..ROWS).map(|row| (row / 50) as f64));
    let mut classes = with(Objective::Softmax).max_bin(600);
    classes.set("multi_strategy", "multi_output_tree")?;
    let mut sampled =
        with(Objective::Logistic).max_depth(0).max_leaves(40).subsample(0.5).colsample_bynode(0.6);
    sampled.set("sampling_method", "gradient")?;
    sampled.set("metric", vec!["logloss", "auc"])?;
    Ok([
        (sampled, labelled(|signal| signal.round())?),
        (classes, labelled(|signal| (4.0 * signal).floor())?),
        (with(Objective::Gamma).linear_tree(true), labelled(|signal| 0.1 + signal * signal)?),
        (with(Objective::AbsoluteError).max_depth(8), labelled(|signal| 100.0 * signal)?),
        (
            with(Objective::LambdaRank),
            labelled(|signal| (4.0 * signal).floor())?.with_groups(queries)?,
        ),
    ])
}

/// Plain numbers, ones with gaps, subnormal ones, and categories.
fn table(rows: usize) -> Result<Table<'static>> {
    let numbers = |column, value: fn(f64) -> f64| {
        Column::numbers(Vec::from_iter((0..rows).map(|row| value(draw(row, column)))))
    };
    Table::from_columns([
        numbers(0, |x| x),
        numbers(1, |x| if x < 0.2 { f64::NAN } else { x }),
        numbers(2, |x| x * 1e-310),
        Column::categories((0..rows).map(|row| Some((40.0 * draw(row, 3)) as i64))),
    ])
}

/// From 0 to 1.
fn draw(row: usize, column: u64) -> f64 {
    RandomKey::new(column).fraction(row as u64)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cpu_gives_the_pinned_checksum() {
        super::test_cpu().unwrap();
    }
}
