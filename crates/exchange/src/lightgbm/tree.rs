//! Converts between our trees and LightGBM's blocks.
//!
//! LightGBM numbers splits and leaves separately, and refers to leaf `i` as the child `!i`.

use boskage_data::Conventions;
use boskage_model::{LinearModel, Model, Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::text::{Fields, write_field};
use super::{linear_leaves, row_counts};
use crate::categories::FileCodes;
use crate::export;
use crate::import::{self, FileNode, FileTree};

/// The bits of a `decision_type`. With neither of the last two, NaN is read as 0.
const IS_CATEGORICAL: u8 = 1;
const DEFAULT_IS_LEFT: u8 = 2;
const ZERO_IS_MISSING: u8 = 4;
const NAN_IS_MISSING: u8 = 8;

/// What one numeric split does with zeros.
pub(super) struct ZeroRule {
    pub feature: usize,
    /// Whether the split treats them as missing.
    pub is_missing: bool,
    /// Whether they go the same way as missing values.
    pub goes_with_missing: bool,
}

/// The tree keeps LightGBM's category codes. Each numeric split adds its rule to `zeros`.
pub(super) fn read(fields: &Fields<'_>, output: usize, zeros: &mut Vec<ZeroRule>) -> Result<Tree> {
    let leaves: usize = fields.require("num_leaves")?;
    ensure!(leaves > 0, ModelFile, "it has no leaves");
    let (values, splits) = (fields.list("leaf_value", leaves)?, leaves - 1);
    let leaf_counts = if splits == 0 { vec![1.0] } else { fields.list("leaf_count", leaves)? };
    let is_linear = fields.get::<u8>("is_linear")?.is_some_and(|flag| flag != 0);
    let mut nodes = LightgbmTree {
        values,
        covers: [fields.list("internal_count", splits)?, leaf_counts].concat(),
        features: fields.list("split_feature", splits)?,
        gains: fields.list("split_gain", splits)?,
        thresholds: fields.list("threshold", splits)?,
        decisions: fields.list("decision_type", splits)?,
        children: [fields.list("left_child", splits)?, fields.list("right_child", splits)?],
        sets: category_sets(fields)?,
        linears: if is_linear { linear_leaves::read(fields, leaves)? } else { Vec::new() },
        zeros,
    };
    if fields.text("default_value").is_some() {
        nodes.apply_default_values(&fields.list("default_value", splits)?)?;
    }
    let mut tree = import::build_tree(&mut nodes, output)?;
    ensure!(tree.leaves() == leaves, ModelFile, "some of its nodes have no parent");
    // Up to LightGBM 2.0.6, a constant is a split of no rows into two equal leaves.
    if nodes.covers == [0.0; 3] && nodes.values[0] == nodes.values[1] {
        tree = Tree { values: vec![nodes.values[0]], ..export::empty_tree(output) };
    }
    Ok(Tree { rate: fields.get("shrinkage")?.unwrap_or(1.0), ..tree })
}

/// The categories of each categorical split. The file stores them as bitsets of 32-bit words.
fn category_sets(fields: &Fields<'_>) -> Result<Vec<Option<Vec<u32>>>> {
    let count = fields.get::<u32>("num_cat")?.unwrap_or(0) as usize;
    if count == 0 {
        return Ok(Vec::new());
    }
    let starts: Vec<usize> = fields.list("cat_boundaries", count + 1)?;
    ensure!(starts.is_sorted(), ModelFile, "its cat_boundaries are out of order");
    let words: Vec<u32> = fields.list("cat_threshold", starts[count])?;
    let set = |ends: &[usize]| {
        let words = words[ends[0]..ends[1]].iter().zip((0..u32::MAX).step_by(32));
        let codes = words.filter(|(word, _)| **word != 0).flat_map(|(word, first_code)| {
            (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first_code + bit)
        });
        Some(codes.collect())
    };
    Ok(starts.windows(2).map(set).collect())
}

/// As a [`FileTree`], its nodes are the splits and then the leaves.
struct LightgbmTree<'z> {
    values: Vec<f64>,
    covers: Vec<f64>,
    features: Vec<usize>,
    gains: Vec<f64>,
    thresholds: Vec<f64>,
    decisions: Vec<u8>,
    children: [Vec<i32>; 2],
    /// A split takes its set out, so that sharing one cannot make the model larger than the file.
    sets: Vec<Option<Vec<u32>>>,
    linears: Vec<LinearModel>,
    zeros: &'z mut Vec<ZeroRule>,
}

impl LightgbmTree<'_> {
    /// Up to LightGBM 2.0.4, each split has a value that stands in for both 0 and NaN.
    fn apply_default_values(&mut self, defaults: &[f64]) -> Result<()> {
        for (node, &default) in defaults.iter().enumerate() {
            ensure!(
                self.decisions[node] == 0,
                ModelFile,
                "it splits on categories as LightGBM did before 2.0.5, which later releases do not \
                 read either; train it again with one of those"
            );
            if default != 0.0 {
                let side = if default <= self.thresholds[node] { DEFAULT_IS_LEFT } else { 0 };
                self.decisions[node] = ZERO_IS_MISSING | side;
            }
        }
        Ok(())
    }

    /// The test of a split, and the side for missing values.
    fn read_split(&mut self, node: usize) -> Result<(SplitTest, Side)> {
        let (decision, threshold) = (self.decisions[node], self.thresholds[node]);
        if decision & IS_CATEGORICAL != 0 {
            let set = self.sets.get_mut(threshold as usize).and_then(Option::take);
            let Some(codes) = set.filter(|_| threshold >= 0.0) else {
                bail!(ModelFile, "split {node} lacks its categories");
            };
            return Ok((SplitTest::OneOf(codes), Side::Right));
        }
        let default = if decision & DEFAULT_IS_LEFT != 0 { Side::Left } else { Side::Right };
        let side_of_zero = if 0.0 <= threshold { Side::Left } else { Side::Right };
        let (missing, is_missing) = match decision & !DEFAULT_IS_LEFT {
            0 => (side_of_zero, false),
            ZERO_IS_MISSING => (default, true),
            NAN_IS_MISSING => (default, false),
            _ => bail!(ModelFile, "split {node} has the unknown decision_type {decision}"),
        };
        let (feature, goes_with_missing) =
            (self.features[node], is_missing || missing == side_of_zero);
        self.zeros.push(ZeroRule { feature, is_missing, goes_with_missing });
        // LightGBM reads any tiny value as 0, so all of those must go the same way.
        let threshold = match side_of_zero {
            Side::Left if threshold < Conventions::ZERO => Conventions::ZERO,
            Side::Right if threshold >= -Conventions::ZERO => (-Conventions::ZERO).next_down(),
            _ => threshold,
        };
        Ok((SplitTest::AtMost(threshold), missing))
    }
}

impl FileTree for LightgbmTree<'_> {
    fn node_count(&self) -> usize {
        self.covers.len()
    }

    fn width(&self) -> usize {
        1
    }

    fn cover(&self, node: usize) -> f64 {
        self.covers[node]
    }

    fn take(&mut self, node: usize) -> Result<FileNode> {
        let splits = self.features.len();
        if let Some(leaf) = node.checked_sub(splits) {
            return Ok(match self.linears.get(leaf) {
                Some(linear) if linear.terms.is_empty() => {
                    FileNode::Leaf(vec![linear.intercept], None)
                }
                linear => FileNode::Leaf(vec![self.values[leaf]], linear.cloned()),
            });
        }
        let (test, missing) = self.read_split(node)?;
        let children = self.children.each_ref().map(|side| match usize::try_from(side[node]) {
            Ok(split) if split < splits => split,
            // It must not be mistaken for a leaf, so it becomes an index that is refused.
            Ok(_) => usize::MAX,
            Err(_) => splits + !side[node] as usize,
        });
        let (feature, gain) = (self.features[node], self.gains[node]);
        Ok(FileNode::Split { feature, test, missing, gain, children })
    }
}

/// A split as LightGBM has it.
struct Decision {
    decision_type: u8,
    threshold: f64,
    /// Our side that becomes LightGBM's left.
    left_side: Side,
}

/// The bitsets of a tree's categorical splits, one after another.
struct Bitsets {
    starts: Vec<usize>,
    words: Vec<u32>,
}

impl Bitsets {
    /// Returns the index of the new bitset.
    fn push(&mut self, codes: &[u32]) -> usize {
        let start = self.words.len();
        self.words.resize(start + codes.last().map_or(0, |&last| last as usize / 32) + 1, 0);
        codes.iter().for_each(|&code| self.words[start + code as usize / 32] |= 1 << (code % 32));
        self.starts.push(self.words.len());
        self.starts.len() - 2
    }
}

fn to_decision(
    split: &Split,
    model: &Model,
    codes: Option<&FileCodes>,
    sets: &mut Bitsets,
) -> Result<Decision> {
    if let SplitTest::AtMost(threshold) = split.test {
        let conventions = model.schema.conventions();
        let lacks_zeros = conventions.lacks_zeros(split.feature)
            || conventions.missing_values().any(|value| value == 0.0);
        // A model from XGBoost has a tiny threshold for "below 0", which separates no tiny values.
        ensure!(
            threshold == 0.0
                || threshold.abs() >= Conventions::ZERO
                || conventions.absent_is_missing,
            Data,
            "{} is split at {threshold:e}, and LightGBM reads anything within 1e-35 as 0; train on its \
             logarithm or in a larger unit, or export to ONNX",
            model.schema.key(split.feature)
        );
        let missing = if lacks_zeros { ZERO_IS_MISSING } else { NAN_IS_MISSING };
        let default = if split.missing == Side::Left { DEFAULT_IS_LEFT } else { 0 };
        return Ok(Decision { decision_type: missing | default, threshold, left_side: Side::Left });
    }
    ensure!(
        model.side_of_unknown(split) == split.missing,
        Parameter,
        "a split on {} separates missing values from the categories that it does not list, and \
         LightGBM sends those the same way; export to XGBoost or ONNX",
        model.schema.key(split.feature)
    );
    // LightGBM sends the listed categories left, and missing values right.
    let left_side = split.missing.opposite();
    let set = sets.push(&codes.map_or_else(Vec::new, |codes| codes.going_to(left_side, split)));
    Ok(Decision {
        decision_type: IS_CATEGORICAL | NAN_IS_MISSING,
        threshold: set as f64,
        left_side,
    })
}

/// Appends the fields of `tree`, which has one output.
pub(super) fn write(
    out: &mut String,
    tree: &Tree,
    model: &Model,
    file_codes: &[Option<FileCodes>],
) -> Result<()> {
    let (splits, leaves): (Vec<usize>, Vec<usize>) =
        (0..tree.nodes.len()).partition(|&index| tree.nodes[index].split.is_some());
    // LightGBM's number for each of our nodes.
    let mut numbers = vec![0; tree.nodes.len()];
    splits.iter().zip(0..).for_each(|(&index, number)| numbers[index] = number);
    leaves.iter().zip(0_i32..).for_each(|(&index, number)| numbers[index] = !number);
    let mut sets = Bitsets { starts: vec![0], words: Vec::new() };
    let convert =
        |split: &Split| to_decision(split, model, file_codes[split.feature].as_ref(), &mut sets);
    let decisions: Vec<Decision> = tree.splits().map(convert).collect::<Result<_>>()?;
    let children = |side: Side| {
        let child = |(split, decision): (&Split, &Decision)| {
            numbers[split.left + usize::from(decision.left_side != side)]
        };
        Vec::from_iter(tree.splits().zip(&decisions).map(child))
    };

    write_field(out, "num_leaves", [leaves.len()]);
    write_field(out, "num_cat", [sets.starts.len() - 1]);
    write_field(out, "split_feature", tree.splits().map(|split| split.feature));
    write_field(
        out,
        "split_gain",
        tree.splits().map(|split| split.gain.min(f32::MAX.into()) as f32),
    );
    write_field(out, "threshold", decisions.iter().map(|decision| decision.threshold));
    write_field(out, "decision_type", decisions.iter().map(|decision| decision.decision_type));
    write_field(out, "left_child", children(Side::Left));
    write_field(out, "right_child", children(Side::Right));
    let counts = row_counts::from_covers(tree);
    for (kind, nodes) in [("leaf", &leaves), ("internal", &splits)] {
        write_field(out, &format!("{kind}_value"), nodes.iter().map(|&index| tree.values[index]));
        write_field(
            out,
            &format!("{kind}_weight"),
            nodes.iter().map(|&index| tree.nodes[index].cover),
        );
        write_field(out, &format!("{kind}_count"), nodes.iter().map(|&index| counts[index]));
    }
    if !sets.words.is_empty() {
        write_field(out, "cat_boundaries", sets.starts);
        write_field(out, "cat_threshold", sets.words);
    }
    let is_linear = tree.linears().next().is_some();
    write_field(out, "is_linear", [u8::from(is_linear)]);
    if is_linear {
        linear_leaves::check_ranges(tree, &model.schema)?;
        linear_leaves::write(out, tree, &leaves);
    }
    write_field(out, "shrinkage", [tree.rate]);
    Ok(())
}
