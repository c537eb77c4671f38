//! `boskage._native`: Python's objects to Rust's and back, and the edits of a model that only
//! the Python package needs.

mod arrays;
mod arrow;
mod arrow_stream;
mod booster;
mod checkpoint;
mod cluster;
mod column;
mod custom;
mod dataset;
mod device_array;
mod edits;
mod errors;
mod files;
mod folds;
mod formats;
mod intervals;
mod objects;
mod params;
mod row;
mod signals;
mod table;
mod threads;
mod training;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::booster::{PyBooster, probabilities};
    #[pymodule_export]
    use crate::checkpoint::PyCheckpoint;
    #[pymodule_export]
    use crate::cluster::{PyCluster, PyListener};
    #[pymodule_export]
    use crate::column::PyColumn;
    #[pymodule_export]
    use crate::dataset::PyDataset;
    #[pymodule_export]
    use crate::edits::{narrow, recast, select_rounds, send_missing_with_zeros, set_node_value};
    #[pymodule_export]
    use crate::files::{check_writable, write_file};
    #[pymodule_export]
    use crate::folds::PyFolds;
    #[pymodule_export]
    use crate::formats::{json_to_ubjson, to_lightgbm_text, to_xgboost_json, ubjson_to_json};
    #[pymodule_export]
    use crate::intervals::{calibrate_interval, intervals, with_residuals};
    #[pymodule_export]
    use crate::params::{own_name, own_names, parameters};
    #[pymodule_export]
    use crate::table::PyTable;
    #[pymodule_export]
    use crate::training::{PyTraining, choose_params};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn search_for_nvrtc_in(folders: Vec<PathBuf>) {
        boskage_cuda::search_for_nvrtc_in(folders);
    }

    #[pyfunction]
    fn run_command_line(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| boskage_cli::run(arguments))
    }
}
