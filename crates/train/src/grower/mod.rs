//! The one grower. It holds all policy: limits, constraints, ties, and what to do in which batch.
//!
//! A node's best split depends only on its rows and its path. So nodes may be split in any order
//! and in batches of any size, even ahead of knowing that the tree will keep them, and the tree is
//! the same.

mod columns;
mod node;
mod queue;
mod root;
mod sapling;
mod slots;

use boskage_model::Side;
use boskage_runtime::Result;

use self::columns::Interactions;
use self::node::{Nodes, Proposal, State};
pub(crate) use self::root::at_root;
use self::sapling::Sapling;
pub(crate) use self::sapling::Seedling;
use self::slots::Slots;
use crate::backend::{Capacity, Draft, Job, NodeId, Partition, Slot, Visit};
use crate::{Backend, Problem};

pub(crate) struct Grower {
    capacity: Capacity,
    interactions: Option<Interactions>,
    /// Only its memory outlasts a tree.
    nodes: Nodes,
}

impl Grower {
    pub(crate) fn new(problem: &Problem<'_>, capacity: Capacity) -> Result<Self> {
        let interactions =
            Interactions::new(&problem.settings.interaction_constraints, &problem.binning)
                .map_err(|error| error.about_parameter("interaction_constraints"))?;
        Ok(Self { capacity, interactions, nodes: Nodes::default() })
    }

    pub(crate) fn trees_together(&self) -> usize {
        self.capacity.trees
    }

    /// Grows a tree of Newton's steps from each seedling. There are at most
    /// [`trees_together`](Self::trees_together).
    pub(crate) fn grow(
        &mut self,
        problem: &Problem<'_>,
        backend: &mut dyn Backend,
        seedlings: &[Seedling<'_>],
    ) -> Result<Vec<Draft>> {
        let saplings = seedlings.iter().enumerate().map(|(root, seedling)| {
            Sapling::new(problem, seedling, NodeId(root), self.interactions.as_ref())
        });
        let growth = Growth {
            problem,
            backend,
            capacity: self.capacity,
            saplings: saplings.collect(),
            nodes: self.nodes.emptied(),
            slots: Slots::new(self.capacity),
        };
        growth.run()
    }
}

/// Some trees that grow in the same batches.
struct Growth<'g, 'a> {
    problem: &'g Problem<'a>,
    backend: &'g mut dyn Backend,
    capacity: Capacity,
    saplings: Vec<Sapling<'g>>,
    nodes: &'g mut Nodes,
    slots: Slots,
}

impl Growth<'_, '_> {
    fn run(mut self) -> Result<Vec<Draft>> {
        self.backend.plant(&Vec::from_iter(self.saplings.iter().map(Sapling::planting)))?;
        let mut jobs = Vec::new();
        for tree in 0..self.saplings.len() {
            let root = self.nodes.push(self.saplings[tree].root(self.problem, tree));
            jobs.extend(self.build_alone(root));
        }
        loop {
            self.problem.thread_pool.check_interrupt()?;
            self.search(&jobs)?;
            let mut batch = Vec::new();
            for sapling in &mut self.saplings {
                sapling.queue.take_batch(self.nodes, self.capacity, &mut batch);
            }
            if batch.is_empty() {
                break;
            }
            jobs = self.split(&batch)?;
        }
        Ok(self.saplings.iter().map(|sapling| sapling.harvest(self.nodes)).collect())
    }

    /// Runs the jobs, and opens the nodes that have a split worth making.
    fn search(&mut self, jobs: &[Job]) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let candidates = self.backend.search(jobs)?;
        for (visit, candidate) in jobs.iter().flat_map(Job::visits).zip(candidates) {
            let node = &mut self.nodes[visit.node];
            let sapling = &mut self.saplings[node.tree];
            let proposal = candidate.and_then(|candidate| sapling.judge(node, candidate));
            match &proposal {
                Some(proposal) if visit.keep => {
                    self.slots.keep(visit.node, visit.slot, proposal.gain)
                }
                _ => self.slots.release(visit.slot),
            }
            if let Some(proposal) = proposal {
                node.state = State::Open(proposal);
                sapling.queue.opened(visit.node);
            }
        }
        jobs.iter().filter_map(|job| job.counts).for_each(|slot| self.slots.release(slot));
        Ok(())
    }

    /// Partitions the nodes' rows, and returns the jobs that follow from that.
    fn split(&mut self, batch: &[NodeId]) -> Result<Vec<Job>> {
        let mut partitions = Vec::with_capacity(batch.len());
        let mut proposals = Vec::with_capacity(batch.len());
        for &node in batch {
            let proposal = self.nodes[node].take_proposal();
            let sapling = &self.saplings[self.nodes[node].tree];
            let (children, left_rows) =
                (sapling.children(&self.nodes[node], &proposal), sapling.left_rows(&proposal));
            let children = children.map(|child| self.nodes.push(child));
            partitions.push(Partition { node, children, rule: proposal.rule.clone(), left_rows });
            proposals.push(proposal);
        }
        let mut left_rows = self.backend.partition(&partitions)?;
        self.problem.member.collective.sum(bytemuck::cast_slice_mut(&mut left_rows))?;

        let histograms = Vec::from_iter(batch.iter().map(|&node| self.slots.take_kept(node)));
        self.slots.make_room();
        let mut jobs = Vec::with_capacity(2 * batch.len());
        for (at, (partition, proposal)) in partitions.iter().zip(proposals).enumerate() {
            self.conclude(partition, proposal, left_rows[at], histograms[at], &mut jobs);
        }
        Ok(jobs)
    }

    fn conclude(
        &mut self,
        partition: &Partition,
        proposal: Proposal,
        left: u64,
        histogram: Option<Slot>,
        jobs: &mut Vec<Job>,
    ) {
        let &Partition { node, children, .. } = partition;
        let rows = [left, self.nodes[node].rows - left];
        // Histograms hold no counts, so a search assumes that its winner has enough rows. Where
        // that proves false, the node is searched again with counts.
        if rows[0].min(rows[1]) < self.problem.rules.min_rows {
            if let Some(slot) = histogram {
                self.slots.release(slot);
            }
            let job = self.build_alone(node);
            jobs.extend(job.map(|job| Job { counts: Some(self.slots.take()), ..job }));
            return;
        }
        self.nodes[node].state = State::Split { proposal, children };
        for side in [Side::Left, Side::Right] {
            self.nodes[children[side as usize]].rows = rows[side as usize];
        }
        let tree = self.nodes[node].tree;
        self.saplings[tree].queue.was_split(&mut self.nodes[node]);

        let [smaller, larger] =
            if rows[0] <= rows[1] { children } else { [children[1], children[0]] };
        match histogram {
            Some(slot) if self.may_split(larger) => {
                let own_slot = self.slots.take();
                let (derived, built) = (self.visit(larger, slot), self.visit(smaller, own_slot));
                jobs.push(Job { built, derived: Some(derived), counts: None });
            }
            _ => {
                if let Some(slot) = histogram {
                    self.slots.release(slot);
                }
                jobs.extend(
                    [smaller, larger].map(|child| self.build_alone(child)).into_iter().flatten(),
                );
            }
        }
    }

    fn may_split(&self, node: NodeId) -> bool {
        self.saplings[self.nodes[node].tree].may_split(&self.nodes[node])
    }

    fn build_alone(&mut self, node: NodeId) -> Option<Job> {
        self.may_split(node).then(|| {
            let slot = self.slots.take();
            Job { built: self.visit(node, slot), derived: None, counts: None }
        })
    }

    fn visit(&mut self, id: NodeId, slot: Slot) -> Visit {
        let node = &self.nodes[id];
        let sapling = &mut self.saplings[node.tree];
        let query = sapling.may_split(node).then(|| sapling.query(node));
        let keep = query.is_some()
            && sapling.is_above_depth_limit(node.depth + 1)
            && node.rows >= self.capacity.rows_worth_keeping;
        Visit { node: id, slot, rows: node.rows, keep, query }
    }
}
