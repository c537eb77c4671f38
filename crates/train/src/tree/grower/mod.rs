//! Histogram-based tree growth, either depth-wise as in XGBoost (Chen and Guestrin 2016) or leaf-wise
//! as in LightGBM (Ke et al. 2017). This grower serves every back end. A GPU can also grow most trees
//! [by itself](crate::backend::DeviceGrower), and this is then the reference that it must equal.
//!
//! It repeats three steps until no node is left to split:
//!
//! 1. Build the histograms of the new nodes, and search each for its best split.
//! 2. Take a batch of splits from each tree's [`queue`].
//! 3. Partition those nodes' rows between their children.
//!
//! Only the smaller child's histogram is built from its rows. The larger child's is the parent's minus
//! that one (histogram subtraction).
//!
//! Ours differs in three ways:
//!
//! - Leaf-wise growth is batched. A node's best split depends only on its rows and its path, so many
//!   leaves can be split at once, speculatively. The queue then commits the splits in the exact
//!   leaf-wise order, and the tree is the same for any batch size.
//! - The trees of several outputs grow in the same batches.
//! - Histograms hold no row counts. A search assumes that its best split satisfies `min_child_samples`.
//!   If the partition shows otherwise, the node is searched again with counts.

mod builder;
mod column_sampler;
mod finish;
mod histogram_pool;
mod leaf_bounds;
mod node;
mod queue;
mod root;

use boskage_model::Tree;
use boskage_runtime::Result;

use self::builder::TreeBuilder;
pub(crate) use self::finish::finish_device_trees;
use self::histogram_pool::HistogramPool;
use self::node::{AcceptedSplit, Nodes, State};
pub(crate) use self::root::{RootStats, root_output};
use crate::backend::{
    Capacity, GrownTree, HistogramTask, NodeHistogram, NodeId, Partition, Slot, TreeBackend,
};
use crate::setup::{Context, TreeConfig};
use crate::split::penalties::FeatureUsage;

pub(crate) struct Grower {
    capacity: Capacity,
    /// Kept between calls only to reuse its allocation.
    nodes: Nodes,
    usage: FeatureUsage,
}

impl Grower {
    pub(crate) fn new(capacity: Capacity) -> Self {
        Self { capacity, nodes: Nodes::default(), usage: FeatureUsage::default() }
    }

    /// Call before each round, with the trees of all earlier ones. Costs depend on the columns that they use.
    pub(crate) fn begin_round(&mut self, config: &TreeConfig, earlier: &[Tree]) {
        if config.settings.has_costs() {
            self.usage.update(earlier, config.binning.feature_count());
        }
    }

    /// The maximum number of roots in one call to [`grow`](Self::grow).
    pub(crate) fn trees_together(&self) -> usize {
        self.capacity.trees
    }

    /// Grows a tree from each of the `roots`. Each node's value is its Newton step.
    pub(crate) fn grow(
        &mut self,
        config: &TreeConfig,
        context: &Context,
        backend: &mut dyn TreeBackend,
        roots: &[RootStats<'_>],
    ) -> Result<Vec<GrownTree>> {
        let builder = |(tree, stats)| TreeBuilder::new(config, stats, NodeId(tree));
        self.nodes.clear();
        let growing = GrowingTrees {
            config,
            context,
            backend,
            capacity: self.capacity,
            builders: roots.iter().enumerate().map(builder).collect(),
            nodes: &mut self.nodes,
            usage: &self.usage,
            pool: HistogramPool::new(self.capacity),
            to_search_again: Vec::new(),
        };
        growing.run()
    }
}

/// The trees that grow in the same batches, and what they share.
struct GrowingTrees<'g> {
    config: &'g TreeConfig,
    context: &'g Context,
    backend: &'g mut dyn TreeBackend,
    capacity: Capacity,
    builders: Vec<TreeBuilder<'g>>,
    nodes: &'g mut Nodes,
    usage: &'g FeatureUsage,
    pool: HistogramPool,
    /// The leaves whose forced splits have failed, or whose bounds have changed.
    to_search_again: Vec<NodeId>,
}

impl GrowingTrees<'_> {
    fn run(mut self) -> Result<Vec<GrownTree>> {
        let roots = Vec::from_iter(self.builders.iter().map(TreeBuilder::backend_root));
        self.backend.begin_trees(&roots)?;
        let mut tasks = Vec::new();
        for tree in 0..self.builders.len() {
            let root = self.nodes.push(self.builders[tree].root_node(tree));
            tasks.extend(self.task_from_rows(root));
        }
        loop {
            self.context.thread_pool.check_interrupt()?;
            self.search(&tasks)?;
            self.search_again()?;
            let mut batch = Vec::new();
            for builder in &mut self.builders {
                builder.queue.take_batch(self.nodes, self.capacity, &mut batch);
            }
            if batch.is_empty() {
                break;
            }
            tasks = self.split(&batch)?;
        }
        Ok(self.builders.iter().map(|builder| builder.finish(self.nodes)).collect())
    }

    /// Runs the tasks, and queues each node whose best split gains enough.
    fn search(&mut self, tasks: &[HistogramTask]) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let candidates = self.backend.search(tasks)?;
        for (histogram, candidate) in tasks.iter().flat_map(HistogramTask::nodes).zip(candidates) {
            let node = &mut self.nodes[histogram.node];
            let builder = &mut self.builders[node.tree];
            let accepted = candidate.and_then(|candidate| builder.accept_split(node, candidate));
            match &accepted {
                Some(split) if histogram.keep => {
                    self.pool.keep(histogram.node, histogram.slot, split.gain);
                }
                _ => self.pool.release(histogram.slot),
            }
            if let Some(split) = accepted {
                node.state = State::Open(split);
                builder.queue.push(histogram.node);
            } else if node.forced.take().is_some() {
                self.to_search_again.push(histogram.node);
            }
        }
        for slot in tasks.iter().filter_map(|task| task.counts) {
            self.pool.release(slot);
        }
        Ok(())
    }

    fn search_again(&mut self) -> Result<()> {
        while !self.to_search_again.is_empty() {
            let start = self.to_search_again.len().saturating_sub(self.capacity.splits);
            let nodes = self.to_search_again.split_off(start);
            self.pool.evict_surplus();
            let tasks =
                Vec::from_iter(nodes.into_iter().filter_map(|node| self.task_from_rows(node)));
            self.search(&tasks)?;
        }
        Ok(())
    }

    /// Splits the open nodes in `batch`, and returns the histogram tasks that come next.
    fn split(&mut self, batch: &[NodeId]) -> Result<Vec<HistogramTask>> {
        let mut partitions = Vec::with_capacity(batch.len());
        let mut splits = Vec::with_capacity(batch.len());
        for &node in batch {
            let split = self.nodes[node].take_split();
            let builder = &self.builders[self.nodes[node].tree];
            let children = builder.children(node, &self.nodes[node], &split);
            partitions.push(Partition {
                node,
                children: children.map(|child| self.nodes.push(child)),
                rule: split.rule.clone(),
                left_rows: builder.known_left_rows(&split),
            });
            splits.push(split);
        }
        let mut left_rows = self.backend.partition(&partitions)?;
        self.context.collective().all_reduce_sum(bytemuck::cast_slice_mut(&mut left_rows))?;

        // The parents' histograms leave the pool first, so that none of them is evicted.
        let parent_slots = Vec::from_iter(batch.iter().map(|&node| self.pool.take_kept(node)));
        self.pool.evict_surplus();

        let mut tasks = Vec::with_capacity(2 * batch.len());
        for (index, split) in splits.into_iter().enumerate() {
            let Partition { node, children, .. } = partitions[index];
            let rows = [left_rows[index], self.nodes[node].rows - left_rows[index]];
            if rows[0].min(rows[1]) < self.config.split_config.min_rows {
                tasks.extend(self.task_with_counts(node, parent_slots[index]));
            } else {
                self.record_split(node, split, children, rows);
                self.add_child_tasks(children, parent_slots[index], &mut tasks);
            }
        }
        Ok(tasks)
    }

    fn record_split(
        &mut self,
        parent: NodeId,
        split: AcceptedSplit,
        children: [NodeId; 2],
        rows: [u64; 2],
    ) {
        for (child, rows) in children.into_iter().zip(rows) {
            self.nodes[child].rows = rows;
        }
        let parent = &mut self.nodes[parent];
        parent.state = State::Split { split, children };
        parent.is_committed = self.builders[parent.tree].queue.keeps_every_split();
        if self.config.settings.bounds_leaves_by_each_other() {
            children.into_iter().for_each(|child| self.bound_leaves_by(child));
        }
    }

    fn bound_leaves_by(&mut self, new: NodeId) {
        for leaf in leaf_bounds::tighten(self.nodes, new, &self.config.split_config) {
            self.nodes[leaf].state = State::Leaf;
            if let Some(slot) = self.pool.take_kept(leaf) {
                self.pool.release(slot);
            }
            self.to_search_again.push(leaf);
        }
    }

    /// Uses histogram subtraction if the parent's histogram was kept and the larger child needs one.
    fn add_child_tasks(
        &mut self,
        [left, right]: [NodeId; 2],
        parent_slot: Option<Slot>,
        tasks: &mut Vec<HistogramTask>,
    ) {
        let left_is_smaller = self.nodes[left].rows <= self.nodes[right].rows;
        let (smaller, larger) = if left_is_smaller { (left, right) } else { (right, left) };
        if let Some(parent_slot) = parent_slot {
            if self.may_split(larger) {
                let new_slot = self.pool.allocate();
                let derived = Some(self.node_histogram(larger, parent_slot));
                let built = self.node_histogram(smaller, new_slot);
                tasks.push(HistogramTask { built, derived, counts: None });
                return;
            }
            self.pool.release(parent_slot);
        }
        tasks.extend(self.task_from_rows(smaller));
        tasks.extend(self.task_from_rows(larger));
    }

    /// Builds a node's histogram without subtraction. `None` if the node cannot be split anyway.
    fn task_from_rows(&mut self, node: NodeId) -> Option<HistogramTask> {
        if !self.may_split(node) {
            return None;
        }
        let slot = self.pool.allocate();
        Some(HistogramTask { built: self.node_histogram(node, slot), derived: None, counts: None })
    }

    /// Searches a node again, after its first split has left a child with too few rows.
    fn task_with_counts(&mut self, node: NodeId, kept: Option<Slot>) -> Option<HistogramTask> {
        if let Some(slot) = kept {
            self.pool.release(slot);
        }
        let task = self.task_from_rows(node)?;
        Some(HistogramTask { counts: Some(self.pool.allocate()), ..task })
    }

    fn may_split(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        self.builders[node.tree].may_split(node)
    }

    fn node_histogram(&mut self, id: NodeId, slot: Slot) -> NodeHistogram {
        let node = &self.nodes[id];
        let builder = &mut self.builders[node.tree];
        let request =
            builder.may_split(node).then(|| builder.split_request(node, self.nodes, self.usage));
        // A histogram is kept only for subtraction, so only if the children will be searched too.
        let keep = request.is_some()
            && builder.may_split_at_depth(node.depth + 1)
            && node.rows >= self.capacity.rows_worth_keeping;
        NodeHistogram { node: id, slot, rows: node.rows, keep, request }
    }
}
