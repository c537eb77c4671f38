//! The tables of the trees, as `predict.c` walks them.

use std::collections::HashMap;

use boskage_data::ColumnKind;
use boskage_model::{LinearTerm, Model, Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, ensure};

use super::text::{array, number};
use crate::export;

const GROUP_TREES: usize = 8;
/// Trees up to this depth are walked to its end, since checking for their leaves would cost more.
const MAX_BLIND_STEPS: usize = 8;
/// A split of a column with more categories lists its codes. Any other has a bit for each.
const MAX_BITS: usize = 2048;
/// Added to the position of a list, to tell it from that of some bits.
const LIST: usize = 1 << 31;

#[derive(Default)]
struct Tables {
    nodes: Vec<String>,
    groups: Vec<String>,
    /// For each node, the position of its bits or its list. Position 0 sends nothing right.
    sets: Vec<usize>,
    bits: Vec<u32>,
    lists: Vec<usize>,
    known_sets: HashMap<(usize, Vec<usize>), usize>,
    /// For each node. Term 0 is that of a constant leaf.
    first_terms: Vec<usize>,
    terms: Vec<String>,
}

/// `features` are those that have slots, in increasing order.
pub(super) fn write(model: &Model, features: &[usize]) -> Result<String> {
    let mut tables =
        Tables { bits: vec![0], terms: vec!["{0, 0, NAN, 0, 0}".into()], ..Tables::default() };
    let slot_of = |feature| 1 + 2 * features.binary_search(&feature).expect("the trees read it");
    for mut trees in export::trees_by_output(model, &vec![0.0; model.outputs()]) {
        trees.resize(trees.len().next_multiple_of(GROUP_TREES), export::empty_tree(0));
        for group in trees.chunks(GROUP_TREES) {
            let roots = Vec::from_iter(
                group.iter().map(|tree| tables.add_tree(tree, model, slot_of).to_string()),
            );
            let depth = group.iter().flat_map(Tree::depths).max().unwrap_or(0);
            let blind = depth.min(MAX_BLIND_STEPS);
            tables.groups.push(format!("{{{{{}}}, {blind}, {}}}", roots.join(", "), depth - blind));
        }
    }
    let Tables { nodes, groups, sets, bits, lists, first_terms, terms, known_sets } = tables;
    ensure!(
        [nodes.len(), bits.len(), lists.len(), terms.len()].iter().all(|&len| len < LIST),
        Parameter,
        "its tables would have over 2^31 entries; train fewer or smaller trees"
    );
    let has = [
        ("CATEGORIES", !known_sets.is_empty()),
        ("LISTS", !lists.is_empty()),
        ("LINEAR_LEAVES", terms.len() > 1),
    ];
    let mut text =
        String::from_iter(has.map(|(what, has)| format!("#define HAS_{what} {}\n", u8::from(has))));
    text += &format!(
        "#define GROUPS_PER_OUTPUT {}\n#define LIST {LIST}u\n",
        groups.len() / model.outputs()
    );
    text +=
        &(array("static const Group GROUPS", groups) + &array("static const Node NODES", nodes));
    if !known_sets.is_empty() {
        text += &(array("static const uint32_t SETS", sets)
            + &array("static const uint32_t GOES_RIGHT", bits));
    }
    if !lists.is_empty() {
        text += &array("static const uint32_t LISTS", lists);
    }
    if terms.len() > 1 {
        text += &(array("static const uint32_t FIRST_TERMS", first_terms)
            + &array("static const Term TERMS", terms));
    }
    Ok(text)
}

impl Tables {
    /// Returns the position of its root.
    fn add_tree(&mut self, tree: &Tree, model: &Model, slot_of: impl Fn(usize) -> usize) -> usize {
        let root = self.nodes.len();
        for (index, node) in tree.nodes.iter().enumerate() {
            let (threshold, slot, left, set) = match &node.split {
                None => (tree.values[index], 0, index, 0),
                Some(split @ Split { test: SplitTest::AtMost(threshold), .. }) => (
                    *threshold,
                    slot_of(split.feature) + usize::from(split.missing == Side::Left),
                    split.left,
                    0,
                ),
                // Only the set decides, since this slot has no NaN.
                Some(split) => (
                    f64::INFINITY,
                    slot_of(split.feature) + 1,
                    split.left,
                    self.add_set(split, model),
                ),
            };
            self.nodes.push(format!("{{{}, {slot}, {}}}", number(threshold), root + left));
            self.sets.push(set);
            self.first_terms.push(if node.linear.is_some() { self.terms.len() } else { 0 });
            if let Some(linear) = &node.linear {
                self.terms.push(format!(
                    "{{{}, 0, {}, 0, 0}}",
                    linear.terms.len(),
                    number(linear.intercept)
                ));
                self.terms.extend(linear.terms.iter().map(
                    |&LinearTerm { feature, slope, centre, lower, upper }| {
                        format!(
                            "{{{}, {}}}",
                            slot_of(feature),
                            [slope, centre, lower, upper].map(number).join(", ")
                        )
                    },
                ));
            }
        }
        root
    }

    /// After the codes of the categories come one for an unknown category, and one for a missing value.
    fn add_set(&mut self, split: &Split, model: &Model) -> usize {
        let (SplitTest::OneOf(codes), ColumnKind::Category(levels)) =
            (&split.test, model.feature_kind(split.feature))
        else {
            unreachable!("a model is checked when it is loaded")
        };
        let (count, missing) =
            (levels.len() + 2, (split.missing == Side::Left).then_some(levels.len() + 1));
        let left = Vec::from_iter(codes.iter().map(|&code| code as usize).chain(missing));
        *self.known_sets.entry((count, left)).or_insert_with_key(|(_, left)| {
            if count > MAX_BITS {
                let start = self.lists.len();
                self.lists.extend([left.len()].iter().chain(left));
                return LIST + start;
            }
            let start = self.bits.len();
            self.bits.resize(start + count.div_ceil(32), u32::MAX);
            left.iter().for_each(|code| self.bits[start + code / 32] &= !(1 << (code % 32)));
            start
        })
    }
}
