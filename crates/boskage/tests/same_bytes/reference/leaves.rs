//! Turns a tree's Newton steps into its final values.

use boskage_math::ln_1p;
use boskage_model::{Link, Tree};
use boskage_train::{Loss, Objective, Problem, TaskKind};

#[derive(Clone, Copy)]
pub(super) struct Residual {
    pub value: f64,
    /// The row's fixed-point hessian.
    pub weight: i64,
}

/// `residuals` has those of each node's rows.
pub(super) fn fit(problem: &Problem<'_>, mut tree: Tree, residuals: &[Vec<Residual>]) -> Tree {
    let (settings, task) = (&problem.settings, &problem.objective.task);
    if let Some(alpha) = task.losses[tree.output].leaf_quantile()
        && !residuals[0].is_empty()
    {
        set_quantiles(&mut tree, residuals, alpha);
        enforce_monotone(problem, &mut tree, 0, f64::NEG_INFINITY, f64::INFINITY);
    }
    damp_overshoot(problem, &mut tree);

    let default_max_step = if has_label_unit(problem) { f64::INFINITY } else { 10.0 };
    let max_step = settings.max_delta_step.unwrap_or(default_max_step);
    for value in &mut tree.values {
        *value = value.clamp(-max_step, max_step) * settings.learning_rate;
        if task.objective == Objective::Hinge {
            *value = (*value * f64::from(1 << 20)).round_ties_even() / f64::from(1 << 20);
        }
        // A model holds no negative zeros.
        *value += 0.0;
    }
    Tree { rate: settings.learning_rate, ..tree }
}

/// Whether margins are in the unit of the labels, as opposed to logarithms or scores.
fn has_label_unit(problem: &Problem<'_>) -> bool {
    let task = &problem.objective.task;
    let is_location = matches!(task.objective, Objective::Normal | Objective::StudentT);
    is_location
        || task.kind() == TaskKind::Regression && matches!(task.link, Link::Identity | Link::Sorted)
}

/// Gives each leaf the quantile of its residuals, and each other node the mean of its children.
fn set_quantiles(tree: &mut Tree, residuals: &[Vec<Residual>], alpha: f64) {
    let weight = |node: usize| residuals[node].iter().map(|row| row.weight).sum::<i64>() as f64;
    for node in (0..tree.nodes.len()).rev() {
        tree.values[node] = match &tree.nodes[node].split {
            None => quantile(residuals[node].clone(), alpha * weight(node)),
            Some(split) => {
                let (left, right) = (split.left, split.left + 1);
                let right_weight = weight(right) / weight(node);
                tree.values[left] * (1.0 - right_weight) + tree.values[right] * right_weight
            }
        };
    }
}

/// The midpoint of the first residual whose cumulative weight reaches `target`, and the first whose
/// cumulative weight exceeds it.
fn quantile(mut residuals: Vec<Residual>, target: f64) -> f64 {
    residuals.sort_by(|a, b| a.value.total_cmp(&b.value));
    let mut total = 0;
    let cumulative = Vec::from_iter(residuals.iter().map(|residual| {
        total += residual.weight;
        total as f64
    }));
    let reaches = cumulative.partition_point(|&weight| weight < target);
    let exceeds = cumulative.partition_point(|&weight| weight <= target);
    residuals[reaches].value.midpoint(residuals[exceeds].value)
}

fn damp_overshoot(problem: &Problem<'_>, tree: &mut Tree) {
    let length_scale = match problem.objective.task.losses[0] {
        Loss::AftLogistic(aft) => aft.scale,
        Loss::AftExtreme(aft) => aft.scale,
        Loss::AftNormal(_) | Loss::SquaredLogError(_) | Loss::Hinge(_) => return,
        Loss::LogNormal(_) | Loss::NegativeBinomial(_) => return,
        _ if has_label_unit(problem) => return,
        _ => 1.0,
    };
    let learning_rate = problem.settings.learning_rate.min(1.0);
    let max_step = 16.0 * length_scale / learning_rate;
    if tree.values.iter().any(|step| step.abs() > max_step) {
        for step in &mut tree.values {
            let max_change = 0.5 * length_scale * ln_1p(step.abs() / length_scale);
            *step = step.abs().min(max_change / learning_rate).min(max_step).copysign(*step);
        }
        enforce_monotone(problem, tree, 0, f64::NEG_INFINITY, f64::INFINITY);
    }
}

/// Clamps the subtree of `node` to the range from `lower` to `upper`, and to its own constraints.
fn enforce_monotone(problem: &Problem<'_>, tree: &mut Tree, node: usize, lower: f64, upper: f64) {
    tree.values[node] = tree.values[node].clamp(lower, upper);
    let Some(split) = tree.nodes[node].split.clone() else { return };
    let children = [split.left, split.left + 1];
    let [left, right] = children.map(|child| tree.values[child].clamp(lower, upper));
    let (below, above) = ((lower, left.midpoint(right)), (left.midpoint(right), upper));

    let columns = &problem.data.binning.columns;
    let column = columns.iter().position(|column| column.feature == split.feature).unwrap();
    let bounds = match problem.trees.split_config.monotone_directions[column] {
        1.0 => [below, above],
        -1.0 => [above, below],
        _ => [(lower, upper); 2],
    };
    for (child, (lower, upper)) in children.into_iter().zip(bounds) {
        enforce_monotone(problem, tree, child, lower, upper);
    }
}
