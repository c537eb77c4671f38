//! Training, prediction and SHAP values on NVIDIA's and AMD's GPUs, with the same bytes as on the CPU.
//!
//! Nothing here is linked against CUDA or HIP. The vendor's driver and run-time compiler are loaded
//! when a GPU is first asked for. Each module that launches kernels keeps them in a `.cu` file beside
//! it, and defines a `driver::Program` that assembles their source from:
//!
//! - the structs that the kernels share with the host, printed from their Rust declarations;
//! - the formulas that the CPU runs, such as losses, printed by [`boskage_math::trace`];
//! - the loops in the `.cuh` and `.cu` files, which alone are written by hand.
//!
//! The modules are layers. Each uses only those listed before it:
//!
//! | Module | Holds |
//! |---|---|
//! | `source` | The text of a program, while it is assembled |
//! | `repr` | Types that the host and the device lay out alike |
//! | `driver` | Devices, memory, streams and compiling, for either vendor |
//! | `device_data` | Raw features, trees and margins on the device |
//! | `train` | The training back end |
//! | `predict`, `shap` | Predictions and SHAP values |
//!
//! Terms used throughout: a *kernel* runs as many *blocks* of threads, and a *warp* is 32 threads of a
//! block that run in step, each in its own *lane*. A launch's *layers* are its second dimension,
//! `blockIdx.y`.

mod device_data;
mod driver;
mod predict;
mod repr;
mod shap;
mod source;
mod train;

pub use crate::device_data::{ForeignMatrix, ForeignRoom};
pub use crate::driver::{GpuKind, cache_path, gpu_count, search_for_nvrtc_in};
pub use crate::predict::{Prediction, Replicas};
pub use crate::shap::explain;
pub use crate::train::{GpuBackend, Tuning, search_intercepts};
