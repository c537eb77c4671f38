//! Between a tree and the lists that the file keeps it in.

use boskage_runtime::{Error, Result, ensure};

use super::convert::{known, read_all};
use super::messages::{self, NodeKind};
use crate::{LinearModel, LinearTerm, Node, Side, Split, SplitTest, Tree};

impl From<&Tree> for messages::Tree {
    fn from(tree: &Tree) -> Self {
        let (output, values) = (tree.output as u32, tree.values.clone());
        let mut out = Self { output, rate: tree.rate, values, ..Self::default() };
        for node in &tree.nodes {
            out.covers.push(node.cover);
            let Some(split) = &node.split else {
                out.push_kinds(
                    node.linear.as_ref().map_or(NodeKind::Leaf, |_| NodeKind::LinearLeaf),
                );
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
        let kinds = tree.kinds.iter().map(|&kind| known(kind, "kind of node"));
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
                split_numbers.next().map(|k| Split {
                    feature: tree.features[k] as usize,
                    test,
                    missing: if tree.missing_goes_left[k] { Side::Left } else { Side::Right },
                    gain: tree.gains[k],
                    left: 2 * k + 1,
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
        let term = |at: usize| LinearTerm {
            feature: features[at] as usize,
            slope: slopes[at],
            centre: centres[at],
            lower: lowers[at],
            upper: uppers[at],
        };
        Ok(Self { intercept, terms: (0..features.len()).map(term).collect() })
    }
}
