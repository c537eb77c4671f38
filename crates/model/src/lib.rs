//! A trained model: its trees, its file, and prediction on the CPU. Nothing here needs the trainer.

mod calibration;
mod dump;
pub mod explain;
mod file;
mod forest;
mod importance;
mod linear;
mod link;
mod model;
mod prediction;
mod sieve;
mod tree;
mod value;

pub use calibration::Calibration;
pub use file::Fingerprint;
pub use forest::{FlatLinear, FlatNode, FlatTerm, FlatTree, Forest};
pub use importance::Importance;
pub use linear::{Linear, Term};
pub use link::{Link, best_class};
pub use model::{Model, SparseTraining};
pub use prediction::{Layouts, Output, Query, Request, RowScorer};
pub use tree::{Node, Side, Split, Test, Tree, is_summable};
pub use value::Value;
