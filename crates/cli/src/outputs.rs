//! What a model's outputs are called.

use boskage::Level;
use boskage_model::Model;

/// Empty, unless it is a classifier.
pub(crate) fn class_names(model: &Model) -> Vec<String> {
    let name = |class: &Level| class.as_text().map_or_else(|| class.to_string(), str::to_owned);
    model.classes.iter().flat_map(|classes| classes.iter().map(name)).collect()
}

/// For a model with several: each one's class, or else its position.
pub(crate) fn output_names(model: &Model) -> Vec<String> {
    let classes = class_names(model);
    if classes.is_empty() {
        (0..model.outputs()).map(|at| at.to_string()).collect()
    } else {
        classes
    }
}
