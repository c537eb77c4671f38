//! Converts a tree to and from its message, which stores it as parallel lists.

use boskage_runtime::{Error, Result, ensure};

use super::convert::{read_all, read_enum};
use super::messages::{self, NodeKind};
use crate::{LinearModel, LinearTerm, Node, Side, Split, SplitTest, Tree};

impl From<&Tree> for messages::Tree {
    fn from(tree: &Tree) -> Self {
        let (output, values) = (tree.output as u32, tree.values.clone());
        let mut out = Self { output, rate: tree.rate, values, ..Self::default() };
        for node in &tree.nodes {
            out.covers.push(node.cover);
            let Some(split) = &node.split else {
                out.push_kinds(if node.linear.is_some() {
                    NodeKind::LinearLeaf
                } else {
                    NodeKind::Leaf
                });
                out.linears.extend(node.linear.as_deref().map(Into::into));
                continue;
            };
            out.features.push(split.feature as u32);
            out.missing_goes_left.push(split.missing == Side::Left);
            out.gains.push(split.gain);
            match &split.test {
                SplitTest::AtMost(threshold) => {
                    out.push_kinds(NodeKind::Threshold);
                    out.thresholds.push(*threshold);
                }
                SplitTest::OneOf(codes) => {
                    out.push_kinds(NodeKind::Categories);
                    out.category_sets.push(messages::CategorySet { codes: codes.clone() });
                }
            }
        }
        out
    }
}

impl TryFrom<messages::Tree> for Tree {
    type Error = Error;

    fn try_from(tree: messages::Tree) -> Result<Self> {
        let kinds = tree.kinds.iter().map(|&kind| read_enum(kind, "kind of node"));
        let kinds: Vec<NodeKind> = kinds.collect::<Result<_>>()?;
        let count = |wanted| kinds.iter().filter(|&&kind| kind == wanted).count();
        let splits = count(NodeKind::Threshold) + count(NodeKind::Categories);
        ensure!(
            (!tree.values.is_empty() && tree.values.len().is_multiple_of(kinds.len()))
                && tree.covers.len() == kinds.len()
                && [tree.features.len(), tree.missing_goes_left.len(), tree.gains.len()]
                    == [splits; 3]
                && tree.thresholds.len() == count(NodeKind::Threshold)
                && tree.category_sets.len() == count(NodeKind::Categories)
                && tree.linears.len() == count(NodeKind::LinearLeaf),
            ModelFile,
            "the lists of a tree differ in length"
        );

        let mut thresholds = tree.thresholds.into_iter().map(SplitTest::AtMost);
        let mut sets = tree.category_sets.into_iter().map(|set| SplitTest::OneOf(set.codes));
        let mut linears = read_all::<_, LinearModel>(tree.linears)?.into_iter().map(Box::new);
        let mut split_numbers = 0..splits;
        let nodes = kinds.iter().zip(tree.covers).map(|(kind, cover)| {
            let (test, linear) = match kind {
                NodeKind::Leaf => (None, None),
                NodeKind::LinearLeaf => (None, linears.next()),
                NodeKind::Threshold => (thresholds.next(), None),
                NodeKind::Categories => (sets.next(), None),
            };
            let split = test.and_then(|test| {
                split_numbers.next().map(|number| Split {
                    feature: tree.features[number] as usize,
                    test,
                    missing: if tree.missing_goes_left[number] { Side::Left } else { Side::Right },
                    gain: tree.gains[number],
                    // Nodes are in breadth-first order.
                    left: 2 * number + 1,
                })
            });
            Node { cover, split, linear }
        });
        let (output, nodes) = (tree.output as usize, nodes.collect());
        Ok(Self { output, rate: tree.rate, nodes, values: tree.values })
    }
}

impl From<&LinearModel> for messages::Linear {
    fn from(LinearModel { intercept, terms }: &LinearModel) -> Self {
        let list = |field: fn(&LinearTerm) -> f64| terms.iter().map(field).collect();
        Self {
            intercept: *intercept,
            features: terms.iter().map(|term| term.feature as u32).collect(),
            slopes: list(|term| term.slope),
            centres: list(|term| term.centre),
            lowers: list(|term| term.lower),
            uppers: list(|term| term.upper),
        }
    }
}

impl TryFrom<messages::Linear> for LinearModel {
    type Error = Error;

    fn try_from(linear: messages::Linear) -> Result<Self> {
        let messages::Linear { intercept, features, slopes, centres, lowers, uppers } = linear;
        ensure!(
            [&slopes, &centres, &lowers, &uppers].map(Vec::len) == [features.len(); 4],
            ModelFile,
            "the lists of a linear leaf differ in length"
        );
        let term = |index: usize| LinearTerm {
            feature: features[index] as usize,
            slope: slopes[index],
            centre: centres[index],
            lower: lowers[index],
            upper: uppers[index],
        };
        Ok(Self { intercept, terms: (0..features.len()).map(term).collect() })
    }
}
