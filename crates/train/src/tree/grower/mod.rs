//! The one grower. It holds all policy: limits, constraints, ties, and what to do in which batch.
//!
//! A node's best split depends only on its rows and its path. So nodes may be split in any order
//! and in batches of any size, even ahead of knowing that the tree will keep them, and the tree is
//! the same.

mod builder;
mod columns;
mod node;
mod queue;
mod root;
mod slots;

use boskage_model::Side;
use boskage_runtime::Result;

pub(crate) use self::builder::RootStats;
use self::builder::TreeBuilder;
use self::node::{AcceptedSplit, Nodes, State};
pub(crate) use self::root::at_root;
use self::slots::Slots;
use crate::backend::{
    Capacity, GrownTree, HistogramTask, NodeHistogram, NodeId, Partition, Slot, TreeBackend,
};
use crate::setup::{Context, TreeConfig};

pub(crate) struct Grower {
    capacity: Capacity,
    /// Only its memory outlasts a tree.
    nodes: Nodes,
}

impl Grower {
    pub(crate) fn new(capacity: Capacity) -> Self {
        Self { capacity, nodes: Nodes::default() }
    }

    pub(crate) fn trees_together(&self) -> usize {
        self.capacity.trees
    }

    /// Grows a tree of Newton's steps from each seedling. There are at most
    /// [`trees_together`](Self::trees_together).
    pub(crate) fn grow(
        &mut self,
        config: &TreeConfig,
        context: &Context,
        backend: &mut dyn TreeBackend,
        all_root_stats: &[RootStats<'_>],
    ) -> Result<Vec<GrownTree>> {
        let builders = all_root_stats
            .iter()
            .enumerate()
            .map(|(root, root_stats)| TreeBuilder::new(config, root_stats, NodeId(root)));
        let growth = Growth {
            config,
            context,
            backend,
            capacity: self.capacity,
            builders: builders.collect(),
            nodes: self.nodes.emptied(),
            slots: Slots::new(self.capacity),
        };
        growth.run()
    }
}

/// Some trees that grow in the same batches.
struct Growth<'g> {
    config: &'g TreeConfig,
    context: &'g Context,
    backend: &'g mut dyn TreeBackend,
    capacity: Capacity,
    builders: Vec<TreeBuilder<'g>>,
    nodes: &'g mut Nodes,
    slots: Slots,
}

impl Growth<'_> {
    fn run(mut self) -> Result<Vec<GrownTree>> {
        self.backend
            .begin_trees(&Vec::from_iter(self.builders.iter().map(TreeBuilder::backend_root)))?;
        let mut tasks = Vec::new();
        for tree in 0..self.builders.len() {
            let root = self.nodes.push(self.builders[tree].root(self.config, tree));
            tasks.extend(self.build_alone(root));
        }
        loop {
            self.context.thread_pool.check_interrupt()?;
            self.search(&tasks)?;
            let mut batch = Vec::new();
            for builder in &mut self.builders {
                builder.queue.take_batch(self.nodes, self.capacity, &mut batch);
            }
            if batch.is_empty() {
                break;
            }
            tasks = self.split(&batch)?;
        }
        Ok(self.builders.iter().map(|builder| builder.harvest(self.nodes)).collect())
    }

    /// Runs the jobs, and opens the nodes that have a split worth making.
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
                Some(accepted) if histogram.keep => {
                    self.slots.keep(histogram.node, histogram.slot, accepted.gain)
                }
                _ => self.slots.release(histogram.slot),
            }
            if let Some(accepted) = accepted {
                node.state = State::Open(accepted);
                builder.queue.opened(histogram.node);
            }
        }
        tasks.iter().filter_map(|task| task.counts).for_each(|slot| self.slots.release(slot));
        Ok(())
    }

    /// Partitions the nodes' rows, and returns the jobs that follow from that.
    fn split(&mut self, batch: &[NodeId]) -> Result<Vec<HistogramTask>> {
        let mut partitions = Vec::with_capacity(batch.len());
        let mut accepted_splits = Vec::with_capacity(batch.len());
        for &node in batch {
            let accepted = self.nodes[node].take_accepted();
            let builder = &self.builders[self.nodes[node].tree];
            let (children, left_rows) =
                (builder.children(&self.nodes[node], &accepted), builder.left_rows(&accepted));
            let children = children.map(|child| self.nodes.push(child));
            partitions.push(Partition { node, children, rule: accepted.rule.clone(), left_rows });
            accepted_splits.push(accepted);
        }
        let mut left_rows = self.backend.partition(&partitions)?;
        self.context.collective().all_reduce_sum(bytemuck::cast_slice_mut(&mut left_rows))?;

        let histograms = Vec::from_iter(batch.iter().map(|&node| self.slots.take_kept(node)));
        self.slots.make_room();
        let mut tasks = Vec::with_capacity(2 * batch.len());
        for (at, (partition, accepted)) in partitions.iter().zip(accepted_splits).enumerate() {
            self.conclude(partition, accepted, left_rows[at], histograms[at], &mut tasks);
        }
        Ok(tasks)
    }

    fn conclude(
        &mut self,
        partition: &Partition,
        accepted: AcceptedSplit,
        left: u64,
        histogram: Option<Slot>,
        tasks: &mut Vec<HistogramTask>,
    ) {
        let &Partition { node, children, .. } = partition;
        let rows = [left, self.nodes[node].rows - left];
        // Histograms hold no counts, so a search assumes that its winner has enough rows. Where
        // that proves false, the node is searched again with counts.
        if rows[0].min(rows[1]) < self.config.split_config.min_rows {
            if let Some(slot) = histogram {
                self.slots.release(slot);
            }
            let task = self.build_alone(node);
            tasks
                .extend(task.map(|task| HistogramTask { counts: Some(self.slots.take()), ..task }));
            return;
        }
        self.nodes[node].state = State::Split { accepted, children };
        for side in [Side::Left, Side::Right] {
            self.nodes[children[side as usize]].rows = rows[side as usize];
        }
        let tree = self.nodes[node].tree;
        self.builders[tree].queue.was_split(&mut self.nodes[node]);

        let [smaller, larger] =
            if rows[0] <= rows[1] { children } else { [children[1], children[0]] };
        match histogram {
            Some(slot) if self.may_split(larger) => {
                let own_slot = self.slots.take();
                let (derived, built) =
                    (self.histogram(larger, slot), self.histogram(smaller, own_slot));
                tasks.push(HistogramTask { built, derived: Some(derived), counts: None });
            }
            _ => {
                if let Some(slot) = histogram {
                    self.slots.release(slot);
                }
                tasks.extend(
                    [smaller, larger].map(|child| self.build_alone(child)).into_iter().flatten(),
                );
            }
        }
    }

    fn may_split(&self, node: NodeId) -> bool {
        self.builders[self.nodes[node].tree].may_split(&self.nodes[node])
    }

    fn build_alone(&mut self, node: NodeId) -> Option<HistogramTask> {
        self.may_split(node).then(|| {
            let slot = self.slots.take();
            HistogramTask { built: self.histogram(node, slot), derived: None, counts: None }
        })
    }

    fn histogram(&mut self, id: NodeId, slot: Slot) -> NodeHistogram {
        let node = &self.nodes[id];
        let builder = &mut self.builders[node.tree];
        let request = builder.may_split(node).then(|| builder.request(node));
        let keep = request.is_some()
            && builder.is_above_depth_limit(node.depth + 1)
            && node.rows >= self.capacity.rows_worth_keeping;
        NodeHistogram { node: id, slot, rows: node.rows, keep, request }
    }
}
