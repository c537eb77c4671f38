//! Between our trees and LightGBM's blocks. It numbers splits and leaves apart, and refers to a leaf
//! by its number's complement.

use boskage_data::Conventions;
use boskage_model::{LinearModel, Model, Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::text::{Fields, put};
use super::{counts, linear};
use crate::assembly::{self, Part, Source};
use crate::categories::Coding;
use crate::export;

/// The bits of a `decision_type`. With neither of the last two, NaN is read as 0.
const IS_CATEGORICAL: u8 = 1;
const DEFAULT_IS_LEFT: u8 = 2;
const ZERO_IS_MISSING: u8 = 4;
const NAN_IS_MISSING: u8 = 8;

/// Our side for the zeros of a feature, at one of its splits.
pub(super) struct ZeroRule {
    pub feature: usize,
    /// Whether the split says that they are missing.
    pub is_missing: bool,
    pub goes_with_missing: bool,
}

/// Its categories keep LightGBM's codes.
pub(super) fn read(fields: &Fields<'_>, output: usize, zeros: &mut Vec<ZeroRule>) -> Result<Tree> {
    let leaves: usize = fields.need("num_leaves")?;
    ensure!(leaves > 0, ModelFile, "it has no leaves");
    let (values, splits) = (fields.list("leaf_value", leaves)?, leaves - 1);
    let leaf_counts = if splits == 0 { vec![1.0] } else { fields.list("leaf_count", leaves)? };
    let is_linear = fields.get::<u8>("is_linear")?.is_some_and(|flag| flag != 0);
    let mut nodes = Nodes {
        values,
        covers: [fields.list("internal_count", splits)?, leaf_counts].concat(),
        features: fields.list("split_feature", splits)?,
        gains: fields.list("split_gain", splits)?,
        thresholds: fields.list("threshold", splits)?,
        decisions: fields.list("decision_type", splits)?,
        children: [fields.list("left_child", splits)?, fields.list("right_child", splits)?],
        sets: category_sets(fields)?,
        linears: if is_linear { linear::read(fields, leaves)? } else { Vec::new() },
        zeros,
    };
    if fields.text("default_value").is_some() {
        nodes.apply_default_values(&fields.list("default_value", splits)?)?;
    }
    let mut tree = assembly::tree(&mut nodes, output)?;
    ensure!(tree.leaves() == leaves, ModelFile, "some of its nodes have no parent");
    // Up to LightGBM 2.0.6, a constant is a split of no rows into two equal leaves.
    if nodes.covers == [0.0; 3] && nodes.values[0] == nodes.values[1] {
        tree = Tree { values: vec![nodes.values[0]], ..export::blank(output) };
    }
    Ok(Tree { rate: fields.get("shrinkage")?.unwrap_or(1.0), ..tree })
}

/// Each is stored as words with a bit for each code.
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
        let codes = words.filter(|(word, _)| **word != 0).flat_map(|(word, first)| {
            (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        });
        Some(codes.collect())
    };
    Ok(starts.windows(2).map(set).collect())
}

/// The splits, and then the leaves.
struct Nodes<'z> {
    values: Vec<f64>,
    covers: Vec<f64>,
    features: Vec<usize>,
    gains: Vec<f64>,
    thresholds: Vec<f64>,
    decisions: Vec<u8>,
    children: [Vec<i32>; 2],
    /// Each serves one split, so that together they are no larger than the file.
    sets: Vec<Option<Vec<u32>>>,
    linears: Vec<LinearModel>,
    zeros: &'z mut Vec<ZeroRule>,
}

impl Nodes<'_> {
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

    fn decide(&mut self, node: usize) -> Result<(SplitTest, Side)> {
        let (decision, threshold) = (self.decisions[node], self.thresholds[node]);
        if decision & IS_CATEGORICAL != 0 {
            let set = self.sets.get_mut(threshold as usize).and_then(Option::take);
            let Some(codes) = set.filter(|_| threshold >= 0.0) else {
                bail!(ModelFile, "split {node} lacks its categories");
            };
            return Ok((SplitTest::OneOf(codes), Side::Right));
        }
        let default = if decision & DEFAULT_IS_LEFT != 0 { Side::Left } else { Side::Right };
        let of_zero = if 0.0 <= threshold { Side::Left } else { Side::Right };
        let (missing, is_missing) = match decision & !DEFAULT_IS_LEFT {
            0 => (of_zero, false),
            ZERO_IS_MISSING => (default, true),
            NAN_IS_MISSING => (default, false),
            _ => bail!(ModelFile, "split {node} has the unknown decision_type {decision}"),
        };
        let (feature, goes_with_missing) = (self.features[node], is_missing || missing == of_zero);
        self.zeros.push(ZeroRule { feature, is_missing, goes_with_missing });
        // All that LightGBM reads as 0 goes the same way.
        let threshold = match of_zero {
            Side::Left if threshold < Conventions::ZERO => Conventions::ZERO,
            Side::Right if threshold >= -Conventions::ZERO => (-Conventions::ZERO).next_down(),
            _ => threshold,
        };
        Ok((SplitTest::AtMost(threshold), missing))
    }
}

impl Source for Nodes<'_> {
    fn nodes(&self) -> usize {
        self.covers.len()
    }

    fn width(&self) -> usize {
        1
    }

    fn cover(&self, node: usize) -> f64 {
        self.covers[node]
    }

    fn take(&mut self, node: usize) -> Result<Part> {
        let splits = self.features.len();
        if let Some(leaf) = node.checked_sub(splits) {
            return Ok(match self.linears.get(leaf) {
                Some(linear) if linear.terms.is_empty() => Part::Leaf(vec![linear.intercept], None),
                linear => Part::Leaf(vec![self.values[leaf]], linear.cloned()),
            });
        }
        let (test, missing) = self.decide(node)?;
        let children = self.children.each_ref().map(|side| match usize::try_from(side[node]) {
            Ok(split) if split < splits => split,
            Ok(_) => usize::MAX,
            Err(_) => splits + !side[node] as usize,
        });
        let (feature, gain) = (self.features[node], self.gains[node]);
        Ok(Part::Fork { feature, test, missing, gain, children })
    }
}

/// A split as LightGBM has it.
struct Decision {
    kind: u8,
    threshold: f64,
    /// Our side that is the left one there.
    first: Side,
}

/// The sets of a tree's splits on categories.
struct Sets {
    starts: Vec<usize>,
    words: Vec<u32>,
}

impl Sets {
    /// Gives the set's number.
    fn push(&mut self, codes: &[u32]) -> usize {
        let start = self.words.len();
        self.words.resize(start + codes.last().map_or(0, |&last| last as usize / 32) + 1, 0);
        codes.iter().for_each(|&code| self.words[start + code as usize / 32] |= 1 << (code % 32));
        self.starts.push(self.words.len());
        self.starts.len() - 2
    }
}

fn decision(
    split: &Split,
    model: &Model,
    coding: Option<&Coding>,
    sets: &mut Sets,
) -> Result<Decision> {
    if let SplitTest::AtMost(threshold) = split.test {
        let conventions = model.schema.conventions();
        let lacks_zeros = conventions.lacks_zeros(split.feature)
            || conventions.missing_values().any(|value| value == 0.0);
        // XGBoost's "below 0" is such a threshold too, but parts no tiny values from each other.
        ensure!(
            threshold == 0.0
                || threshold.abs() >= Conventions::ZERO
                || conventions.absent_is_missing,
            Data,
            "{} is split at {threshold:e}, and there anything within 1e-35 is 0; train on its \
             logarithm or in a larger unit, or export to ONNX",
            model.schema.key(split.feature)
        );
        let missing = if lacks_zeros { ZERO_IS_MISSING } else { NAN_IS_MISSING };
        let default = if split.missing == Side::Left { DEFAULT_IS_LEFT } else { 0 };
        return Ok(Decision { kind: missing | default, threshold, first: Side::Left });
    }
    ensure!(
        model.side_of_unknown(split) == split.missing,
        Parameter,
        "a split on {} parts missing values from the categories that it does not list, and there \
         they go together; export to XGBoost or ONNX",
        model.schema.key(split.feature)
    );
    let first = split.missing.opposite();
    let set = sets.push(&coding.map_or_else(Vec::new, |coding| coding.going(first, split)));
    Ok(Decision { kind: IS_CATEGORICAL | NAN_IS_MISSING, threshold: set as f64, first })
}

/// Appends the fields of `tree`, which has one output.
pub(super) fn write(
    out: &mut String,
    tree: &Tree,
    model: &Model,
    codings: &[Option<Coding>],
) -> Result<()> {
    let (forks, leaves): (Vec<usize>, Vec<usize>) =
        (0..tree.nodes.len()).partition(|&index| tree.nodes[index].split.is_some());
    let mut numbers = vec![0; tree.nodes.len()];
    forks.iter().zip(0..).for_each(|(&index, number)| numbers[index] = number);
    leaves.iter().zip(0_i32..).for_each(|(&index, number)| numbers[index] = !number);
    let mut sets = Sets { starts: vec![0], words: Vec::new() };
    let decide = |split: &Split| decision(split, model, codings[split.feature].as_ref(), &mut sets);
    let decisions: Vec<Decision> = tree.splits().map(decide).collect::<Result<_>>()?;
    let children = |side: Side| {
        let splits = tree.splits().zip(&decisions);
        Vec::from_iter(
            splits.map(|(split, it)| numbers[split.left + usize::from(it.first != side)]),
        )
    };

    put(out, "num_leaves", [leaves.len()]);
    put(out, "num_cat", [sets.starts.len() - 1]);
    put(out, "split_feature", tree.splits().map(|split| split.feature));
    put(out, "split_gain", tree.splits().map(|split| split.gain.min(f32::MAX.into()) as f32));
    put(out, "threshold", decisions.iter().map(|it| it.threshold));
    put(out, "decision_type", decisions.iter().map(|it| it.kind));
    put(out, "left_child", children(Side::Left));
    put(out, "right_child", children(Side::Right));
    let counts = counts::of(tree);
    for (kind, nodes) in [("leaf", &leaves), ("internal", &forks)] {
        put(out, &format!("{kind}_value"), nodes.iter().map(|&index| tree.values[index]));
        put(out, &format!("{kind}_weight"), nodes.iter().map(|&index| tree.nodes[index].cover));
        put(out, &format!("{kind}_count"), nodes.iter().map(|&index| counts[index]));
    }
    if !sets.words.is_empty() {
        put(out, "cat_boundaries", sets.starts);
        put(out, "cat_threshold", sets.words);
    }
    let is_linear = tree.linears().next().is_some();
    put(out, "is_linear", [u8::from(is_linear)]);
    if is_linear {
        linear::check_ranges(tree, &model.schema)?;
        linear::write(out, tree, &leaves);
    }
    put(out, "shrinkage", [tree.rate]);
    Ok(())
}
