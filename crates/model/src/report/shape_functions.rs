//! A model whose paths each use at most two features, as a table for each feature and pair (Lou et al. 2013).
//!
//! A leaf of value `v` adds `v × A × B`, where `A` and `B` are 1 if the row passes the path's tests of the two
//! features. With `a` and `b` the shares of the cover that pass, that is
//! `v a b + v b (A - a) + v a (B - b) + v (A - a)(B - b)`. These four go to the intercept, the two features and
//! the pair. So each table is centred, and they equal the SHAP interaction values.

use std::collections::{BTreeMap, HashMap};

use boskage_data::{ColumnKind, Level, UnknownCategory};
use boskage_runtime::{Result, ensure};

use crate::{FeatureId, Model, Side, Split, SplitTest, Tree};

/// The most values in all the tables together.
const MAX_VALUES: usize = 1 << 26;

/// A margin is its intercept, plus any offset, plus one value from each function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ShapeFunctions {
    /// One for each output.
    pub intercepts: Vec<f64>,
    /// Those of single features and then those of pairs, each by falling gain.
    pub functions: Vec<ShapeFunction>,
}

/// What one feature, or one pair, adds to the margins.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ShapeFunction {
    /// One or two.
    pub axes: Vec<Axis>,
    /// A row-major array, over the outputs and then the bins of each axis.
    pub values: Vec<f64>,
    /// The gain of the splits that involve just these features.
    pub gain: f64,
}

/// The bins of one feature, within each of which a function is constant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// Its position among the model's columns and derived features.
    pub feature: usize,
    /// In the order of the function's values.
    pub bins: Vec<Bin>,
}

/// Some of a feature's values.
#[derive(Clone, Debug, PartialEq)]
pub enum Bin {
    /// The numbers above the first, and up to the second. Times are in seconds.
    Range(f64, f64),
    /// These categories.
    Categories(Vec<Level>),
    /// The categories that the model does not know, if it tells them from missing values.
    Unknown,
    /// Missing values.
    Missing,
}

/// The tests of one feature on a path, and the share of the cover that passes them.
#[derive(Clone)]
struct PathTests<'t> {
    feature: FeatureId,
    tests: Vec<(&'t Split, Side)>,
    share: f64,
}

/// A leaf's part in a function: `factor × values × Π (passes - share)`.
struct Term<'t> {
    path: Vec<PathTests<'t>>,
    factor: f64,
    output: usize,
    values: &'t [f64],
}

#[derive(Default)]
struct Terms<'t> {
    terms: Vec<Term<'t>>,
    gain: f64,
}

impl Model {
    /// Fails unless each path from a root to a leaf uses at most two features.
    pub fn shape_functions(&self) -> Result<ShapeFunctions> {
        let mut by_features = BTreeMap::<Vec<FeatureId>, Terms<'_>>::new();
        for tree in self.trees_in_use() {
            self.collect_terms(tree, &mut by_features)?;
        }
        let mut intercepts = self.intercepts.clone();
        for Term { factor, output, values, .. } in
            by_features.remove(&[][..]).unwrap_or_default().terms
        {
            intercepts[output..]
                .iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum += factor * value);
        }
        let mut room = MAX_VALUES;
        let functions =
            by_features.iter().map(|(features, terms)| self.tabulate(features, terms, &mut room));
        let mut functions = functions.collect::<Result<Vec<_>>>()?;
        functions.sort_by(|a, b| a.axes.len().cmp(&b.axes.len()).then(b.gain.total_cmp(&a.gain)));
        Ok(ShapeFunctions { intercepts, functions })
    }

    fn collect_terms<'t>(
        &self,
        tree: &'t Tree,
        by_features: &mut BTreeMap<Vec<FeatureId>, Terms<'t>>,
    ) -> Result<()> {
        let features_of =
            |path: &[PathTests<'_>]| Vec::from_iter(path.iter().map(|tests| tests.feature));
        let mut stack = vec![(0, Vec::<PathTests<'t>>::new())];
        while let Some((index, mut path)) = stack.pop() {
            let node = &tree.nodes[index];
            ensure!(
                path.len() <= 2 && node.linear.is_none(),
                Parameter,
                "the model has linear leaves, or combines more than two features, and so is no sum of tables; \
                 train it with max_interaction=1 or 2"
            );
            let Some(split) = &node.split else {
                // Each bit of `subset` says whether the term varies with that feature.
                for subset in 0..1_usize << path.len() {
                    let (mut varying, mut factor) = (Vec::new(), 1.0);
                    for (bit, tests) in path.iter().enumerate() {
                        if subset >> bit & 1 == 1 {
                            varying.push(tests.clone())
                        } else {
                            factor *= tests.share
                        }
                    }
                    let terms = &mut by_features.entry(features_of(&varying)).or_default().terms;
                    terms.push(Term {
                        path: varying,
                        factor,
                        output: tree.output,
                        values: tree.values_of(index),
                    });
                }
                continue;
            };
            let at = path
                .binary_search_by_key(&split.feature, |tests| tests.feature)
                .unwrap_or_else(|at| {
                    path.insert(
                        at,
                        PathTests { feature: split.feature, tests: Vec::new(), share: 1.0 },
                    );
                    at
                });
            by_features.entry(features_of(&path)).or_default().gain +=
                split.gain * self.gain_factor(tree.output);
            let covers = split.children().map(|child| tree.nodes[child].cover);
            let total = covers[0] + covers[1];
            for side in [Side::Left, Side::Right] {
                let mut path = path.clone();
                path[at].tests.push((split, side));
                path[at].share *= if total > 0.0 { covers[side as usize] / total } else { 0.5 };
                stack.push((split.left + side as usize, path));
            }
        }
        Ok(())
    }

    /// `room` is how many values all the tables may still take.
    fn tabulate(
        &self,
        features: &[FeatureId],
        Terms { terms, gain }: &Terms<'_>,
        room: &mut usize,
    ) -> Result<ShapeFunction> {
        let axis = |(at, &feature): (usize, &FeatureId)| {
            let tests = terms.iter().flat_map(|term| &term.path[at].tests);
            self.axis(feature, tests.map(|&(split, _)| split))
        };
        let (axes, probes): (Vec<Axis>, Vec<Vec<f64>>) =
            features.iter().enumerate().map(axis).unzip();
        let cells: usize = probes.iter().map(Vec::len).product();
        ensure!(
            cells * self.outputs() <= *room,
            Parameter,
            "the model's tables would hold more than {MAX_VALUES} values; train it with max_interaction=1, a \
             lower max_bin or fewer columns"
        );
        *room -= cells * self.outputs();

        let mut values = vec![0.0; cells * self.outputs()];
        for Term { path, factor, output, values: leaf } in terms {
            let centred = |(tests, probes): (&PathTests<'_>, &Vec<f64>)| {
                let passes =
                    |probe: f64| tests.tests.iter().all(|(split, side)| split.side(probe) == *side);
                Vec::from_iter(probes.iter().map(|&probe| f64::from(passes(probe)) - tests.share))
            };
            let mut by_axis = path.iter().zip(&probes).map(centred);
            let (last, first) = (
                by_axis.next_back().expect("it has a feature"),
                by_axis.next().unwrap_or(vec![1.0]),
            );
            for (table, value) in values.chunks_mut(cells).skip(*output).zip(*leaf) {
                for (line, first) in table.chunks_mut(last.len()).zip(&first) {
                    line.iter_mut()
                        .zip(&last)
                        .for_each(|(sum, last)| *sum += factor * value * first * last);
                }
            }
        }
        Ok(ShapeFunction { axes, values, gain: *gain })
    }

    /// The fewest bins that none of the `splits` cuts, with a value from each.
    fn axis<'t>(
        &self,
        feature: FeatureId,
        splits: impl Iterator<Item = &'t Split>,
    ) -> (Axis, Vec<f64>) {
        let mut bins = Vec::new();
        if let ColumnKind::Category(levels) = self.feature_kind(feature) {
            // Each split moves the categories that it lists from their groups to new ones.
            let (mut groups, mut count) = (vec![0; levels.len()], 0_usize);
            for split in splits {
                let SplitTest::OneOf(codes) = &split.test else { continue };
                let mut renamed = HashMap::new();
                for &code in codes {
                    count += 1;
                    groups[code as usize] = *renamed.entry(groups[code as usize]).or_insert(count);
                }
            }
            let mut members = BTreeMap::<usize, Vec<usize>>::new();
            groups
                .into_iter()
                .enumerate()
                .for_each(|(code, group)| members.entry(group).or_default().push(code));
            let mut members = Vec::from_iter(members.into_values());
            members.sort();
            for codes in members {
                bins.push((
                    Bin::Categories(codes.iter().map(|&code| levels[code].clone()).collect()),
                    codes[0] as f64,
                ));
            }
            let tells_unknown = self.unknown_category == UnknownCategory::Unlisted;
            bins.extend(tells_unknown.then_some((Bin::Unknown, f64::from(u32::MAX))));
        } else {
            let threshold = |split: &Split| {
                if let SplitTest::AtMost(at) = split.test { Some(at) } else { None }
            };
            let mut edges = Vec::from_iter(
                splits.filter_map(threshold).chain([f64::NEG_INFINITY, f64::INFINITY]),
            );
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            bins.extend(edges.windows(2).map(|ends| (Bin::Range(ends[0], ends[1]), ends[1])));
        }
        bins.push((Bin::Missing, f64::NAN));
        let (bins, probes) = bins.into_iter().unzip();
        (Axis { feature, bins }, probes)
    }
}
