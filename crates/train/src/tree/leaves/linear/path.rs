//! The features of a linear leaf: the numeric ones that its ancestors split on.

use boskage_model::{Side, SplitTest, Tree};

use crate::backend::moments::MAX_LINEAR_FEATURES;
use crate::tree::formulas::Bounds;

#[derive(Clone, Copy)]
pub(super) struct PathFeature {
    pub feature: usize,
    /// The values of the feature that lead to the leaf.
    pub region: Bounds,
}

/// The way up from each node of a tree to its root.
pub(super) struct Paths<'t> {
    tree: &'t Tree,
    /// For each node but the root: its parent, and which child of that parent it is.
    parents: Vec<Option<(usize, Side)>>,
}

impl<'t> Paths<'t> {
    pub(super) fn new(tree: &'t Tree) -> Self {
        let mut parents = vec![None; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            if let Some(split) = &node.split {
                parents[split.left] = Some((index, Side::Left));
                parents[split.left + 1] = Some((index, Side::Right));
            }
        }
        Self { tree, parents }
    }

    /// The features on the path to `node` that may have a slope, in increasing order. If there are more
    /// than [`MAX_LINEAR_FEATURES`], those that are split on nearest to the node are taken.
    pub(super) fn features_of(&self, mut node: usize, may_have_slope: &[bool]) -> Vec<PathFeature> {
        let mut features = Vec::<PathFeature>::new();
        while let Some((parent, side)) = self.parents[node] {
            node = parent;
            let split = self.tree.nodes[parent].split.as_ref().expect("a parent has a split");
            let SplitTest::AtMost(threshold) = split.test else { continue };
            let feature = split.feature;

            let is_new = features.iter().all(|known| known.feature != feature);
            if is_new && may_have_slope[feature] && features.len() < MAX_LINEAR_FEATURES {
                features.push(PathFeature { feature, region: Bounds::UNBOUNDED });
            }
            if let Some(known) = features.iter_mut().find(|known| known.feature == feature) {
                match side {
                    Side::Left => known.region.upper = known.region.upper.min(threshold),
                    Side::Right => known.region.lower = known.region.lower.max(threshold),
                }
            }
        }
        features.sort_unstable_by_key(|on_path| on_path.feature);
        features
    }
}
