//! A trained model: its trees, its file, and prediction on the CPU. Nothing here needs the trainer.

mod calibration;
mod file;
mod link;
mod model;
mod predict;
mod report;
pub mod shap;
mod tree;
mod value;

pub use calibration::Calibration;
pub use file::Fingerprint;
pub use link::{Link, best_class};
pub use model::{Model, SparseTraining};
pub use predict::{
    FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree, ModelCache, Output, PredictOptions,
    PredictRequest, RowScorer,
};
pub use report::Importance;
pub use tree::{LinearModel, LinearTerm, Node, Side, Split, SplitTest, Tree, is_summable};
pub use value::Value;
