//! Lists every split of a column, in the order that settles ties, and scores each from its rows.

use boskage_math::ldexp;
use boskage_model::{Side, Split, SplitTest};
use boskage_train::binning::{Bin, BinnedColumn};

use super::grower::{Grower, Node};

pub(super) struct Candidate {
    pub score: f64,
    /// The index among the binned columns.
    pub column: usize,
    pub split: Split,
}

impl Grower<'_> {
    pub(super) fn candidates(&self, node: &Node, index: usize) -> Vec<Candidate> {
        let (settings, config) = (&self.problem.settings, &self.problem.trees.split_config);
        let column = &self.problem.data.binning.columns[index];
        let mut bins = Vec::from_iter(node.rows.iter().map(|&row| self.bin(column, row)));
        bins.sort_unstable();
        bins.dedup();

        let mut gain_params = node.gain_params;
        let mut splits = Vec::new();
        if column.is_categorical() {
            splits.extend(bins.iter().map(|&bin| categorical_split(column, vec![bin])));
            if column.value_bins() > settings.max_cat_to_onehot {
                let lambda = settings.reg_lambda + settings.cat_l2;
                gain_params.lambda = ldexp(lambda, self.gradients.scale.hessian);
                let lists = self.sorted_category_lists(node, column, &bins).into_iter();
                splits.extend(lists.map(|list| categorical_split(column, list)));
            }
        } else {
            for &bin in bins.iter().filter(|&&bin| bin != column.missing_bin()) {
                for missing in [Side::Right, Side::Left] {
                    splits.push(split(column, SplitTest::AtMost(column.threshold(bin)), missing));
                }
            }
        }

        let mut candidates = Vec::new();
        for mut split in splits {
            let [left, right] = self.partition(&node.rows, &split);
            if left.len().min(right.len()) < settings.min_child_samples.max(1) {
                continue;
            }
            if !bins.contains(&column.missing_bin()) {
                split.missing = self.default_direction(column, &left, &right);
            }
            let [left, right] = [left, right].map(|rows| self.gradients.sum(&rows));
            let direction = config.monotone_directions[index];
            let score = gain_params.split_score(config.formula, left, right, direction);
            candidates.push(Candidate { score, column: index, split });
        }
        candidates
    }

    fn bin(&self, column: &BinnedColumn, row: usize) -> Bin {
        column.bin(self.features[column.feature][row])
    }

    /// Sorts the frequent categories by `G / (H + cat_smooth)`, and returns the runs from either end.
    fn sorted_category_lists(
        &self,
        node: &Node,
        column: &BinnedColumn,
        bins: &[Bin],
    ) -> Vec<Vec<Bin>> {
        let settings = &self.problem.settings;
        let min_hessian = settings.cat_smooth * self.gradients.mean_hessian();
        let smoothing = ldexp(settings.cat_smooth, self.gradients.scale.hessian);
        let mut ratios = Vec::new();
        for &bin in bins {
            let rows = node.rows.iter().copied().filter(|&row| self.bin(column, row) == bin);
            let (gradient, hessian) = self.gradients.sum(&Vec::from_iter(rows));
            if hessian >= min_hessian {
                ratios.push((bin, gradient / (hessian + smoothing)));
            }
        }

        let mut lists = Vec::new();
        for sign in [1.0, -1.0] {
            let mut sorted = ratios.clone();
            sorted.sort_by(|(_, a), (_, b)| (sign * a).total_cmp(&(sign * b)));
            for length in 1..=sorted.len().div_ceil(2).min(settings.max_cat_threshold) {
                lists.push(sorted[..length].iter().map(|&(bin, _)| bin).collect());
            }
        }
        lists
    }

    /// Where missing values go if the node has none: with a column's zeros if those are its minimum,
    /// and otherwise to the heavier side.
    fn default_direction(&self, column: &BinnedColumn, left: &[usize], right: &[usize]) -> Side {
        let starts_at_zero =
            !column.is_categorical() && column.zero_bin == 0 && column.density < 1.0;
        // As integers, since sums above 2^53 could tie as floats.
        let weight = |rows: &[usize]| -> i64 {
            rows.iter().map(|&row| self.gradients.by_row[row].hessian).sum()
        };
        let is_left_heavier = weight(left) > weight(right);
        if starts_at_zero || is_left_heavier { Side::Left } else { Side::Right }
    }
}

/// Sends the `left_bins` left. The missing bin may be among them.
fn categorical_split(column: &BinnedColumn, mut left_bins: Vec<Bin>) -> Split {
    let missing = if left_bins.contains(&column.missing_bin()) { Side::Left } else { Side::Right };
    left_bins.retain(|&bin| bin != column.missing_bin());
    left_bins.sort_unstable();
    split(column, SplitTest::OneOf(left_bins.into_iter().map(u32::from).collect()), missing)
}

/// The grower fills in the gain and the children later.
fn split(column: &BinnedColumn, test: SplitTest, missing: Side) -> Split {
    Split { feature: column.feature, test, missing, gain: 0.0, left: 0 }
}
