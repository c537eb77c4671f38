//! A trained model, and everything that can be done with one on the CPU. Nothing here needs the
//! trainer.
//!
//! A row passes through a [`Model`] in four steps:
//!
//! 1. The [`Schema`](boskage_data::Schema) reads its *input columns* as numbers.
//! 2. The [`Transform`] turns those into the *features* that trees split on.
//! 3. Each [`Tree`] adds a leaf's value to the row's *margins*.
//! 4. The [`Link`] turns the margins into predictions.

mod blend;
mod calibration;
mod checks;
mod distribution;
mod file;
mod link;
mod model;
mod predict;
mod profile;
mod report;
pub mod shap;
mod transform;
mod tree;
mod value;

pub use blend::Member;
pub use calibration::{Calibration, NoiseModel, Residuals};
pub use distribution::{Distribution, Family, NegativeBinomial};
pub use file::Fingerprint;
pub use link::{Link, best_class};
pub use model::{Model, SparseTraining};
pub use predict::{
    ColumnBlock, EarlyStop, FlatEnsemble, FlatLinear, FlatNode, FlatTerm, FlatTree, ModelCache,
    Output, PredictOptions, PredictRequest, RankSlot, RankedEnsemble, RankedTree, RowScorer,
};
pub use profile::{Cells, ColumnProfile, Profile};
pub use report::{Axis, Bin, Condition, Importance, ShapeFunction, ShapeFunctions};
pub use transform::{
    CalendarPart, Combination, DerivedFeature, Deriver, FeatureId, InputColumn, KeyReader,
    Operator, Statistic, StatisticKind, Term, TermIndex, TermKind, TextScore, Tokenizer, Transform,
    Vocabulary,
};
pub use tree::{LinearModel, LinearTerm, Node, Side, Split, SplitTest, Tree, is_summable};
pub use value::Value;
