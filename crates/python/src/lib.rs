//! `boskage._native`, the native half of the Python package. It converts between Python's objects
//! and Rust's, and leaves every decision to the crate `boskage`.
//!
//! `python/boskage/_native.pyi` declares what Python sees. Keep the two in step.

mod arrays;
mod arrow;
mod arrow_stream;
mod auto;
mod booster;
mod checkpoint;
mod cluster;
mod column;
mod compat;
mod custom;
mod dataset;
mod device_array;
mod errors;
mod files;
mod folds;
mod objects;
mod params;
mod review;
mod signals;
mod single_row;
mod table;
mod threadpoolctl;
mod training;
mod uncertainty;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use boskage::bindings;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::auto::{
        choose, hold_out_fraction, infer_objective, objectives, refuse_in_blend, validation_note,
    };
    #[pymodule_export]
    use crate::booster::PyBooster;
    #[pymodule_export]
    use crate::checkpoint::PyCheckpoint;
    #[pymodule_export]
    use crate::cluster::{PyCluster, PyListener};
    #[pymodule_export]
    use crate::column::PyColumn;
    #[pymodule_export]
    use crate::compat::model::{
        PyModelSpec, approximate_contributions, json_to_ubjson, prune, rescale_trees, round_to_f32,
        score_predictions, select_rounds, send_missing_with_zeros, set_node_value,
        to_lightgbm_text, to_xgboost_json, ubjson_to_json,
    };
    #[pymodule_export]
    use crate::compat::session::{
        PyLinearSession, PySession, find_bin_edges, find_intercepts, find_penalty_scale,
    };
    #[pymodule_export]
    use crate::compat::text_file::read_text_file;
    #[pymodule_export]
    use crate::dataset::PyDataset;
    #[pymodule_export]
    use crate::files::{check_writable, format_from_extension, write_file};
    #[pymodule_export]
    use crate::folds::PyFolds;
    #[pymodule_export]
    use crate::params::{own_name, own_names, parameters};
    #[pymodule_export]
    use crate::review::{compare, drift, reasons, report, shape_functions};
    #[pymodule_export]
    use crate::table::PyTable;
    #[pymodule_export]
    use crate::training::PyTraining;
    #[pymodule_export]
    use crate::uncertainty::{
        calibrate_interval, calibrate_set, predict_distribution, predict_intervals,
        predict_quantiles, predict_sets,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const DEFAULT_VALIDATION_FRACTION: f64 = bindings::auto::DEFAULT_VALIDATION_FRACTION;

    #[pyfunction]
    fn search_for_nvrtc_in(folders: Vec<PathBuf>) {
        bindings::search_for_nvrtc_in(folders);
    }

    #[pyfunction]
    fn thread_limit() -> usize {
        boskage_runtime::thread_limit()
    }

    #[pyfunction]
    fn run_command_line(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| boskage_cli::run(arguments))
    }
}
