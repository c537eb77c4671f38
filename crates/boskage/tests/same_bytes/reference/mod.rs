//! A plain, slow grower. It shares the formulas and the bin edges with the real one, and nothing
//! else: it has no histograms, subtraction, batches or speculation, and it counts rows at every
//! candidate.

use boskage::{ColumnKey, GrowPolicy};
use boskage_math::{Bernoulli, RandomKey, ldexp};
use boskage_model::{Node, Side, Split, SplitTest, Tree};
use boskage_train::Problem;
use boskage_train::fixed_point::{
    Derivatives, GradientPair, GradientStats, Magnitude, RowCount, Scale, Weight,
};
use boskage_train::split::gain::GainParams;

use crate::reference_leaves;

pub(crate) fn trees(problem: &Problem<'_>) -> Vec<Tree> {
    let (set, outputs) = (problem.data.training(), problem.outputs());
    let rows = problem.data.targets.rows;
    let mut cells = vec![0.0; rows * set.features.count()];
    set.features.reader(0..set.features.count()).read(0..rows, &mut cells, rows);
    let features: Vec<&[f64]> = cells.chunks(rows).collect();
    let start =
        |row| (0..outputs).map(|output| problem.starting_margin(set, row, output)).collect();
    let mut margins: Vec<Vec<f64>> = (0..rows).map(start).collect();

    let (seed, mut trees) = (RandomKey::new(problem.settings.random_state), Vec::new());
    for round in 0..problem.settings.n_estimators as u64 {
        let sample = Bernoulli::new(seed.child(0).child(round), problem.settings.subsample);
        let weight = |row: usize| problem.data.targets.weights().map_or(1.0, |all| all[row]);
        let chosen = (0..rows).filter(|&row| weight(row) > 0.0 && sample.picks(row as u64));
        let chosen: Vec<(usize, Weight<f64>)> =
            chosen.map(|row| (row, Weight::of(weight(row)))).collect();
        for output in 0..outputs {
            let (scale, sums) = round_derivatives(problem, &margins, &chosen, output);
            let key = seed.child(1).child(round).child(output as u64);
            let copies = chosen.iter().map(|(_, weight)| weight.multiplicity).sum();
            let grower = Grower { problem, features: &features, sums, scale, key, copies };
            let (tree, members) = grower.grow(chosen.iter().map(|&(row, _)| row).collect(), output);
            let residual = |row: usize| {
                (
                    problem.data.targets.labels_of(output)[0][row] - margins[row][output],
                    grower.sums[row].hessian,
                )
            };
            let residuals = members.iter().map(|rows| rows.iter().copied().map(residual).collect());
            trees.push(reference_leaves::finish(problem, tree, residuals.collect()));
        }
        for (tree, row) in trees[trees.len() - outputs..]
            .iter()
            .flat_map(|tree| (0..rows).map(move |row| (tree, row)))
        {
            tree.add_to(&mut margins[row], |feature| features[feature][row]);
        }
    }
    trees
}

/// Every row's rounded derivatives, which are zero unless it is `chosen`.
fn round_derivatives(
    problem: &Problem<'_>,
    margins: &[Vec<f64>],
    chosen: &[(usize, Weight<f64>)],
    output: usize,
) -> (Scale, Vec<GradientPair>) {
    let derive = |&(row, weight): &(usize, Weight<f64>)| {
        let mut inputs = margins[row].clone();
        let loss = problem.objective.task.losses[output];
        if loss.reads_predictions() {
            problem.objective.task.link.apply(&mut inputs);
        }
        let labels = problem.data.targets.labels_of(output).map(|column| column[row]);
        Derivatives::new(loss.derivatives(labels, inputs[output]), weight)
    };
    let derivatives: Vec<Derivatives<f64>> = chosen.iter().map(derive).collect();
    let (mut stats, mut count) = (GradientStats::NONE, RowCount::default());
    for (row, (_, weight)) in derivatives.iter().zip(chosen) {
        let [gradient, hessian] = [row.gradient, row.hessian].map(|value| {
            let (weight, exponent) = (row.magnitude(value).0 as i64, row.magnitude(value).1 as i64);
            Magnitude { weight, weighted_exponents: weight * exponent, max_exponent: exponent }
        });
        stats.merge(&GradientStats { gradient, hessian, ..GradientStats::NONE });
        let copies = weight.multiplicity as u64;
        count = count.merged(RowCount { rows: 1, copies, max_copies: copies });
    }
    let scale = Scale::choose(&stats, count, problem.settings.histogram_precision).unwrap();
    let mut sums = vec![GradientPair::default(); margins.len()];
    for (derivatives, &(row, weight)) in derivatives.iter().zip(chosen) {
        let ((gradient, hessian), copies) =
            (derivatives.rounded(scale.factors()), weight.multiplicity as i64);
        sums[row] =
            GradientPair { gradient: gradient as i64 * copies, hessian: hessian as i64 * copies };
    }
    (scale, sums)
}

struct Grower<'a> {
    problem: &'a Problem<'a>,
    features: &'a [&'a [f64]],
    sums: Vec<GradientPair>,
    scale: Scale,
    key: RandomKey,
    copies: f64,
}

struct Leaf {
    rows: Vec<usize>,
    /// The features that its ancestors split on.
    path: Vec<usize>,
    key: RandomKey,
    gain: GainParams,
    value: f64,
    best: Option<Choice>,
    first_child: Option<usize>,
}

#[derive(Clone)]
struct Choice {
    score: f64,
    column: usize,
    split: Split,
}

impl Grower<'_> {
    /// A tree of Newton's steps, and the rows of each of its nodes.
    fn grow(&self, rows: Vec<usize>, output: usize) -> (Tree, Vec<Vec<usize>>) {
        let (settings, scale) = (&self.problem.settings, self.scale);
        let reach = settings
            .max_delta_step
            .map_or(f64::INFINITY, |step| ldexp(step, scale.value_exponent()));
        let gain = GainParams {
            lambda: ldexp(settings.reg_lambda, scale.hessian),
            alpha: ldexp(settings.reg_alpha, scale.gradient),
            min_hessian: ldexp(settings.min_child_weight, scale.hessian),
            lower: -reach,
            upper: reach,
            node_value: 0.0,
            smoothing: 0.0,
        };
        let mut nodes = vec![self.leaf(rows, Vec::new(), self.key, [gain; 2])];
        while settings.max_leaves == 0 || nodes.len().div_ceil(2) < settings.max_leaves {
            let rank = |at: &usize| {
                let level = if settings.grow_policy == GrowPolicy::Depthwise {
                    nodes[*at].path.len()
                } else {
                    0
                };
                (level, -nodes[*at].best.as_ref().unwrap().split.gain, *at)
            };
            let open = (0..nodes.len())
                .filter(|&at| nodes[at].best.is_some() && nodes[at].first_child.is_none());
            let Some(next) = open.min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap()) else {
                break;
            };
            nodes[next].first_child = Some(nodes.len());
            nodes.extend(self.children(&nodes[next]));
        }

        let (mut order, mut tree) =
            (vec![0], Tree { output, rate: 1.0, nodes: Vec::new(), values: Vec::new() });
        while let Some(node) = order.get(tree.nodes.len()).map(|&at| &nodes[at]) {
            let split =
                node.first_child.zip(node.best.clone()).map(|(first, Choice { split, .. })| {
                    order.extend([first, first + 1]);
                    Split {
                        left: order.len() - 2,
                        gain: ldexp(split.gain, -scale.gain_exponent()),
                        ..split
                    }
                });
            let total = self.total(&node.rows);
            let step = if node.rows.is_empty() { 0.0 } else { node.value };
            let value = ldexp(step, -scale.value_exponent());
            tree.nodes.push(Node { cover: ldexp(total.1, -scale.hessian), split, linear: None });
            tree.values.push(value);
        }
        (tree, order.into_iter().map(|at| nodes[at].rows.clone()).collect())
    }

    fn total(&self, rows: &[usize]) -> (f64, f64) {
        rows.iter().fold(GradientPair::default(), |total, &row| total + self.sums[row]).to_real()
    }

    fn divide(&self, rows: &[usize], split: &Split) -> (Vec<usize>, Vec<usize>) {
        rows.iter().partition(|&&row| split.side(self.features[split.feature][row]) == Side::Left)
    }

    fn children(&self, parent: &Leaf) -> [Leaf; 2] {
        let Choice { column, split, .. } = parent.best.as_ref().unwrap();
        let (left, right) = self.divide(&parent.rows, split);
        let middle = parent
            .gain
            .leaf_value(self.total(&left))
            .midpoint(parent.gain.leaf_value(self.total(&right)));
        let (below, above) = (
            GainParams { upper: middle, ..parent.gain },
            GainParams { lower: middle, ..parent.gain },
        );
        let gains = match self.problem.trees.split_config.monotone_directions[*column] {
            1.0 => [below, above],
            -1.0 => [above, below],
            _ => [parent.gain; 2],
        };
        let path = [&parent.path[..], &[split.feature]].concat();
        [(0, left), (1, right)].map(|(side, rows)| {
            self.leaf(rows, path.clone(), parent.key.child(side as u64), [parent.gain, gains[side]])
        })
    }

    fn leaf(
        &self,
        rows: Vec<usize>,
        path: Vec<usize>,
        key: RandomKey,
        [above, gain]: [GainParams; 2],
    ) -> Leaf {
        let settings = &self.problem.settings;
        let value = above.leaf_value(self.total(&rows));
        let mut leaf = Leaf { rows, path, key, gain, value, best: None, first_child: None };
        if settings.max_depth > 0 && leaf.path.len() >= settings.max_depth {
            return leaf;
        }
        let mut best: Option<Choice> = None;
        for choice in self.columns(&leaf).into_iter().flat_map(|column| self.choices(&leaf, column))
        {
            if choice.score > best.as_ref().map_or(f64::NEG_INFINITY, |best| best.score) {
                best = Some(choice);
            }
        }
        let total = self.total(&leaf.rows);
        best.iter_mut()
            .for_each(|best| best.split.gain = best.score - gain.leaf_score(total, leaf.value));
        let enough = ldexp(settings.min_split_gain, self.scale.gain_exponent());
        leaf.best = best
            .filter(|best| best.split.gain > 1e-13 * best.score.abs() && best.split.gain >= enough);
        leaf
    }

    fn columns(&self, leaf: &Leaf) -> Vec<usize> {
        let (settings, columns) = (&self.problem.settings, &self.problem.data.binning.columns);
        let sample = |mut ids: Vec<usize>, share: f64, key: RandomKey| {
            ids.sort_by_key(|&id| key.draw(id as u64));
            ids.truncate(((ids.len() as f64 * share).round() as usize).max(1));
            ids.sort_unstable();
            ids
        };
        let ids =
            sample((0..columns.len()).collect(), settings.colsample_bytree, self.key.child(2));
        let mut ids = sample(
            ids,
            settings.colsample_bylevel,
            self.key.child(3).child(leaf.path.len() as u64),
        );
        ids.retain(|&id| {
            let together: Vec<ColumnKey> =
                leaf.path.iter().chain([&columns[id].feature]).map(|&at| at.into()).collect();
            let groups = &settings.interaction_constraints;
            groups.iter().any(|group| together.iter().all(|key| group.contains(key)))
                || together.iter().all(|key| !groups.concat().contains(key))
        });
        sample(ids, settings.colsample_bynode, leaf.key.child(u64::MAX))
    }

    /// Every split of a column, in the order that settles ties.
    fn choices(&self, leaf: &Leaf, id: usize) -> Vec<Choice> {
        let (settings, column) = (&self.problem.settings, &self.problem.data.binning.columns[id]);
        let bin_of = |row: usize| column.bin(self.features[column.feature][row]);
        let mut bins: Vec<u16> = leaf.rows.iter().map(|&row| bin_of(row)).collect();
        bins.sort_unstable();
        bins.dedup();
        let (missing_bin, mut gain) = (column.missing_bin(), leaf.gain);

        let tests: Vec<(SplitTest, Side)> = if column.is_categorical() {
            let mut lists: Vec<Vec<u16>> = bins.iter().map(|&bin| vec![bin]).collect();
            if column.value_bins() > settings.max_cat_to_onehot {
                gain.lambda = ldexp(settings.reg_lambda + settings.cat_l2, self.scale.hessian);
                let of_bin = |bin| {
                    self.total(&Vec::from_iter(
                        leaf.rows.iter().copied().filter(|&row| bin_of(row) == bin),
                    ))
                };
                let least = settings.cat_smooth
                    * (self.total(&Vec::from_iter(0..self.sums.len())).1 / self.copies);
                let smoothing = ldexp(settings.cat_smooth, self.scale.hessian);
                let ranked =
                    bins.iter().map(|&bin| (bin, of_bin(bin))).filter(|(_, sums)| sums.1 >= least);
                let ranked: Vec<(u16, f64)> =
                    ranked.map(|(bin, sums)| (bin, sums.0 / (sums.1 + smoothing))).collect();
                for sign in [1.0, -1.0] {
                    let mut order = ranked.clone();
                    order.sort_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)));
                    let longest = order.len().div_ceil(2).min(settings.max_cat_threshold);
                    lists.extend(
                        (1..=longest)
                            .map(|length| order[..length].iter().map(|level| level.0).collect()),
                    );
                }
            }
            let test = |list: Vec<u16>| {
                let codes = bins.iter().filter(|&&bin| list.contains(&bin) && bin != missing_bin);
                let side = if list.contains(&missing_bin) { Side::Left } else { Side::Right };
                (SplitTest::OneOf(codes.map(|&bin| bin.into()).collect()), side)
            };
            lists.into_iter().map(test).collect()
        } else {
            let thresholds =
                bins.iter().filter(|&&bin| bin != missing_bin).map(|&bin| column.threshold(bin));
            thresholds
                .flat_map(|at| [Side::Right, Side::Left].map(|side| (SplitTest::AtMost(at), side)))
                .collect()
        };

        let choice = |(test, missing)| {
            let mut split = Split { feature: column.feature, test, missing, gain: 0.0, left: 0 };
            let (left, right) = self.divide(&leaf.rows, &split);
            let has_enough = left.len().min(right.len()) >= settings.min_child_samples.max(1);
            let (split_config, left, right) =
                (&self.problem.trees.split_config, self.total(&left), self.total(&right));
            if !bins.contains(&missing_bin) {
                let starts_at_zero =
                    !column.is_categorical() && column.zero_bin == 0 && column.density < 1.0;
                let heavier = if left.1 > right.1 { Side::Left } else { Side::Right };
                split.missing = if starts_at_zero { Side::Left } else { heavier };
            }
            let score = gain.split_score(
                split_config.formula,
                left,
                right,
                split_config.monotone_directions[id],
            );
            has_enough.then_some(Choice { score, column: id, split })
        };
        tests.into_iter().filter_map(choice).collect()
    }
}
