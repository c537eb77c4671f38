//! The plain way to a tree's final values.

use boskage_model::{Link, Tree};
use boskage_train::{Loss, Objective, Problem, TaskKind};

/// `residuals` has those of each node's rows, with their rounded hessians.
pub(crate) fn finish(
    problem: &Problem<'_>,
    mut tree: Tree,
    residuals: Vec<Vec<(f64, i64)>>,
) -> Tree {
    if let Some(alpha) = problem.objective.task.losses[tree.output]
        .leaf_quantile()
        .filter(|_| !residuals[0].is_empty())
    {
        let weight = |node: usize| residuals[node].iter().map(|row| row.1).sum::<i64>() as f64;
        for node in (0..tree.nodes.len()).rev() {
            tree.values[node] = match &tree.nodes[node].split {
                None => quantile(residuals[node].clone(), alpha * weight(node)),
                Some(split) => {
                    let share = weight(split.left + 1) / weight(node);
                    tree.values[split.left] * (1.0 - share) + tree.values[split.left + 1] * share
                }
            };
        }
        enforce_monotone(problem, &mut tree, 0, (f64::NEG_INFINITY, f64::INFINITY));
    }
    let has_unit = problem.objective.task.kind() == TaskKind::Regression
        && matches!(problem.objective.task.link, Link::Identity | Link::Sorted);
    let reach =
        problem.settings.max_delta_step.unwrap_or(if has_unit { f64::INFINITY } else { 10.0 });
    let rate = problem.settings.learning_rate;
    let scale = match problem.objective.task.losses[0] {
        Loss::AftLogistic(aft) => aft.scale,
        Loss::AftExtreme(aft) => aft.scale,
        Loss::AftNormal(_) | Loss::SquaredLogError(_) | Loss::Hinge(_) => f64::INFINITY,
        _ if has_unit => f64::INFINITY,
        _ => 1.0,
    };
    let longest = 16.0 * scale / rate.min(1.0);
    if tree.values.iter().any(|step| step.abs() > longest) {
        for step in &mut tree.values {
            let farthest = 0.5 * scale * boskage_math::ln_1p(step.abs() / scale);
            *step = step.abs().min(farthest / rate.min(1.0)).min(longest).copysign(*step);
        }
        enforce_monotone(problem, &mut tree, 0, (f64::NEG_INFINITY, f64::INFINITY));
    }
    let rounded = |value: f64| match problem.objective.task.objective {
        Objective::Hinge => (value * f64::from(1 << 20)).round_ties_even() / f64::from(1 << 20),
        _ => value,
    };
    let values = tree.values.iter().map(|value| rounded(value.clamp(-reach, reach) * rate) + 0.0);
    let values = values.collect();
    Tree { rate, values, ..tree }
}

/// The middle of the values that have this much weight below them.
fn quantile(mut rows: Vec<(f64, i64)>, below: f64) -> f64 {
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let first_where = |is_past: &dyn Fn(f64) -> bool| {
        let mut reached = 0;
        let found = rows.iter().find(|row| {
            reached += row.1;
            is_past(reached as f64)
        });
        found.unwrap().0
    };
    first_where(&|reached| reached >= below).midpoint(first_where(&|reached| reached > below))
}

fn enforce_monotone(
    problem: &Problem<'_>,
    tree: &mut Tree,
    node: usize,
    (lower, upper): (f64, f64),
) {
    tree.values[node] = tree.values[node].clamp(lower, upper);
    let Some(split) = tree.nodes[node].split.clone() else { return };
    let [left, right] = [0, 1].map(|side| tree.values[split.left + side].clamp(lower, upper));
    let column = problem
        .data
        .binning
        .columns
        .iter()
        .position(|column| column.feature == split.feature)
        .unwrap();
    let (below, above) = ((lower, left.midpoint(right)), (left.midpoint(right), upper));
    let bounds = match problem.trees.split_config.monotone_directions[column] {
        1.0 => [below, above],
        -1.0 => [above, below],
        _ => [(lower, upper); 2],
    };
    (0..2).for_each(|side| enforce_monotone(problem, tree, split.left + side, bounds[side]));
}
