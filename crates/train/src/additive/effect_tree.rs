//! Writes one column's effect as a balanced tree.

use std::collections::VecDeque;
use std::ops::Range;

use boskage_model::{Node, Side, Split, SplitTest, Tree};

use super::cells::{Cells, equal_runs};
use super::smoother::Effect;
use crate::binning::Bin;
use crate::params::Settings;

pub(super) fn build(
    cells: &Cells<'_>,
    effect: &Effect,
    output: usize,
    settings: &Settings,
) -> Tree {
    let rate = settings.additive_start.unwrap_or_default();
    // Boosting counts a gain again in each round until it has all been taken. Importances add up gains, so
    // these are as large as those rounds would have made them.
    let share_taken = |rate: f64| rate * (2.0 - rate);
    let gain_factor = share_taken(rate) / share_taken(settings.learning_rate.min(1.0));

    let leaves = leaves(cells, effect, settings);
    let cells_of = |range: &Range<usize>| leaves[range.clone()].iter().flatten().copied();
    let cover_and_value = |range: &Range<usize>| {
        let cover: f64 = cells_of(range).map(|cell| effect.hessians[cell]).sum();
        let copies = |cell: usize| cells.counts[cell].copies as f64;
        let sum: f64 = cells_of(range).map(|cell| copies(cell) * effect.values[cell]).sum();
        (cover, sum / cells_of(range).map(copies).sum::<f64>().max(1.0))
    };

    let mut tree = Tree { output, rate, nodes: Vec::new(), values: Vec::new() };
    let mut queue = VecDeque::new();
    queue.push_back(0..leaves.len());
    while let Some(range) = queue.pop_front() {
        let (cover, value) = cover_and_value(&range);
        let split = (range.len() > 1).then(|| {
            let middle = range.start + range.len().div_ceil(2);
            let halves = [range.start..middle, middle..range.end];
            let gain = |half| {
                let (cover, own) = cover_and_value(half);
                gain_factor * cover * (own - value) * (own - value)
            };
            let gain = halves.iter().map(gain).sum::<f64>().min(f64::MAX);
            let (test, missing) = test_for(Vec::from_iter(cells_of(&halves[0])), cells);
            let left = tree.nodes.len() + 1 + queue.len();
            queue.extend(halves);
            Split { feature: cells.column.feature, test, missing, gain, left }
        });
        tree.nodes.push(Node { cover, split, linear: None });
        tree.values.push(rate * value);
    }
    tree
}

/// The cells of each leaf, from left to right. Categories of similar effect share one.
fn leaves(cells: &Cells<'_>, effect: &Effect, settings: &Settings) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..cells.counts.len());
    if effect.is_negligible() {
        return vec![order];
    }
    if !cells.column.is_categorical() {
        return order.into_iter().map(|cell| vec![cell]).collect();
    }
    order.sort_by(|&a, &b| effect.values[a].total_cmp(&effect.values[b]));
    let counts = Vec::from_iter(order.iter().map(|&cell| cells.counts[cell]));
    let runs = equal_runs(&counts, settings.min_child_samples.max(1));
    runs.into_iter().map(|run| order[run].to_vec()).collect()
}

/// The test that sends these cells left, and the side of the missing values.
fn test_for(mut left: Vec<usize>, cells: &Cells<'_>) -> (SplitTest, Side) {
    left.sort_unstable();
    let missing = if left.contains(&cells.missing_cell) { Side::Left } else { Side::Right };
    if cells.column.is_categorical() {
        let codes = left.into_iter().filter(|&cell| cell != cells.missing_cell);
        return (SplitTest::OneOf(codes.map(|cell| cell as u32).collect()), missing);
    }
    let last_bin = cells.runs[left[left.len() - 1]].end - 1;
    (SplitTest::AtMost(cells.column.threshold(last_bin as Bin)), missing)
}
