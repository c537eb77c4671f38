//! Converts linear leaves. A term of ours is `slope * (clamp(x, lower, upper) - centre)`, and one of
//! LightGBM's is just `slope * x`.

use boskage_data::Schema;
use boskage_model::{LinearModel, LinearTerm, SplitTest, Tree};
use boskage_runtime::{Result, ensure};

use super::text::{Fields, write_field};

/// The bound of an imported term. No real value reaches it, and yet no prediction overflows.
const FAR: f64 = 1e100;

/// The model of each leaf. Some may have no terms.
pub(super) fn read(fields: &Fields<'_>, leaves: usize) -> Result<Vec<LinearModel>> {
    let sizes: Vec<u32> = fields.list("num_features", leaves)?;
    let total = sizes.iter().map(|&size| size as usize).sum();
    let (features, slopes) =
        (fields.list("leaf_features", total)?, fields.list("leaf_coeff", total)?);
    let term =
        |(feature, slope)| LinearTerm { feature, slope, centre: 0.0, lower: -FAR, upper: FAR };
    let mut terms = features.into_iter().zip(slopes).map(term);
    let linear = |(intercept, size): (f64, u32)| {
        let mut terms = Vec::from_iter(terms.by_ref().take(size as usize));
        terms.sort_by_key(|term| term.feature);
        LinearModel { intercept, terms }
    };
    Ok(fields.list("leaf_const", leaves)?.into_iter().zip(sizes).map(linear).collect())
}

/// `leaves` are the indices of the tree's leaves.
pub(super) fn write(out: &mut String, tree: &Tree, leaves: &[usize]) {
    let linear = |&leaf: &usize| tree.nodes[leaf].linear.as_deref();
    let terms = |leaf| linear(leaf).map_or(&[][..], |linear| &linear.terms);
    let constant = |leaf| {
        let intercept = linear(leaf).map_or(tree.values[*leaf], |linear| linear.intercept);
        terms(leaf).iter().fold(intercept, |sum, term| sum - term.slope * term.centre)
    };
    write_field(out, "leaf_const", leaves.iter().map(constant));
    write_field(out, "num_features", leaves.iter().map(|leaf| terms(leaf).len()));
    write_field(out, "leaf_features", leaves.iter().flat_map(terms).map(|term| term.feature));
    write_field(out, "leaf_coeff", leaves.iter().flat_map(terms).map(|term| term.slope));
}

/// Refuses a term whose clamp can take effect, which LightGBM cannot express.
pub(super) fn check_ranges(tree: &Tree, schema: &Schema) -> Result<()> {
    /// No real value is this large. It is below [`FAR`], because training puts an unlimited bound at
    /// `FAR` times the leaf's own range, which may be less than 1.
    const UNREACHED: f64 = 1e50;
    let mut parents = vec![None; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        if let Some(split) = &node.split {
            parents[split.left..=split.left + 1].fill(Some((index, split)));
        }
        for term in node.linear.iter().flat_map(|linear| &linear.terms) {
            // The range of the term's feature that the splits above this leaf let through.
            let (mut lowest, mut highest) = (-UNREACHED, UNREACHED);
            let mut child = index;
            while let Some((parent, split)) = parents[child] {
                match split.test {
                    SplitTest::AtMost(_) if split.feature != term.feature => {}
                    SplitTest::AtMost(threshold) if child == split.left => {
                        highest = highest.min(threshold)
                    }
                    SplitTest::AtMost(threshold) => lowest = lowest.max(threshold),
                    SplitTest::OneOf(_) => {}
                }
                child = parent;
            }
            let rounding = |end: f64| 1e-12 * (end.abs() + term.centre.abs());
            ensure!(
                term.lower <= lowest + rounding(lowest)
                    && term.upper >= highest - rounding(highest),
                Parameter,
                "a linear leaf's slope in {} levels off, and in LightGBM it would not; train with \
                 linear_extrapolation=inf, max_delta_step=0 and no monotone constraints, or export \
                 to ONNX",
                schema.key(term.feature)
            );
        }
    }
    Ok(())
}
