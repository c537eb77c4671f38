//! The models that a blend is chosen from. They are useful as far as they err differently.

use boskage_math::RandomKey;
use boskage_model::Value;
use boskage_runtime::Result;

use super::screening::Screened;
use crate::auto::category_lists::with_rare_categories;
use crate::auto::tree_params::SHAPE_PARAMETERS;
use crate::auto::units::round_to_two_digits;
use crate::params::{MultiStrategy, Params, Settings};

/// How a model differs from that of `effort="standard"`. `None` keeps the standard's choice.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    shape: Option<Shape>,
    additive_start: Option<f64>,
    has_statistics: bool,
    has_arithmetic: bool,
    has_linear_leaves: bool,
    extra_trees: bool,
    /// Multiplies the limits that keep leaves from following a few rows.
    regularisation: f64,
    colsample_bynode: Option<f64>,
    has_rare_categories: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Depth(usize),
    Leaves(usize),
}

/// What is tried without a time limit, with the most useful first.
pub(super) const PORTFOLIO: &[Variant] = {
    const UNSTARTED: Variant = Variant { additive_start: Some(0.0), ..Variant::STANDARD };
    const LINEAR: Variant = Variant { has_linear_leaves: true, regularisation: 2.0, ..UNSTARTED };
    const DEEP: Variant =
        Variant { regularisation: 0.25, colsample_bynode: Some(0.35), ..UNSTARTED };
    &[
        Variant {
            shape: Some(Shape::Depth(7)),
            additive_start: Some(0.9),
            has_statistics: true,
            has_arithmetic: true,
            extra_trees: true,
            colsample_bynode: Some(1.0),
            has_rare_categories: true,
            ..Variant::STANDARD
        },
        Variant {
            shape: Some(Shape::Leaves(64)),
            has_statistics: true,
            has_rare_categories: true,
            ..DEEP
        },
        Variant { shape: Some(Shape::Depth(4)), has_arithmetic: true, ..LINEAR },
        Variant { extra_trees: true, colsample_bynode: Some(1.0), ..LINEAR },
        Variant {
            shape: Some(Shape::Depth(3)),
            additive_start: Some(1.0),
            has_rare_categories: true,
            ..Variant::STANDARD
        },
        Variant { shape: Some(Shape::Leaves(96)), has_arithmetic: true, ..DEEP },
    ]
};

impl Variant {
    pub(super) const STANDARD: Self = Self {
        shape: None,
        additive_start: None,
        has_statistics: false,
        has_arithmetic: false,
        has_linear_leaves: false,
        extra_trees: false,
        regularisation: 1.0,
        colsample_bynode: None,
        has_rare_categories: false,
    };

    /// One of the `parents`, with about a third of its settings drawn anew.
    pub(super) fn random(parents: &[Self], key: RandomKey) -> Self {
        use Shape::{Depth, Leaves};
        let parent = parents[key.draw(0) as usize % parents.len()];
        let draws = &mut Draws { key, counter: 0 };
        let shapes = [
            Depth(2),
            Depth(3),
            Depth(4),
            Depth(6),
            Depth(8),
            Depth(10),
            Leaves(16),
            Leaves(48),
            Leaves(160),
        ];
        Self {
            shape: draws.vary(parent.shape, shapes.map(Some)),
            additive_start: draws.vary(parent.additive_start, [0.0, 0.5, 0.8, 1.0].map(Some)),
            has_statistics: draws.vary(parent.has_statistics, [false, true]),
            has_arithmetic: draws.vary(parent.has_arithmetic, [false, true]),
            has_linear_leaves: draws.vary(parent.has_linear_leaves, [false, true]),
            extra_trees: draws.vary(parent.extra_trees, [false, true]),
            regularisation: draws.vary(parent.regularisation, [0.1, 0.25, 1.0, 4.0, 12.0]),
            colsample_bynode: draws
                .vary(parent.colsample_bynode, [0.15, 0.3, 0.5, 0.75, 1.0].map(Some)),
            has_rare_categories: draws.vary(parent.has_rare_categories, [false, true]),
        }
    }
}

struct Draws {
    key: RandomKey,
    counter: u64,
}

impl Draws {
    /// One of the `choices` one time in three, and otherwise the `inherited` value.
    fn vary<T: Copy, const N: usize>(&mut self, inherited: T, choices: [T; N]) -> T {
        self.counter += 1;
        let drawn = self.key.draw(self.counter) % (3 * N as u64);
        choices.get(drawn as usize).copied().unwrap_or(inherited)
    }
}

/// What the variants are applied to.
pub(super) struct Baseline<'b> {
    /// What the user has set, which no variant changes.
    pub given: &'b Params,
    /// Those of the standard model.
    pub params: &'b Params,
    pub may_start_additively: bool,
    pub screened: Screened,
}

impl Baseline<'_> {
    pub(super) fn params_of(&self, variant: Variant) -> Result<Params> {
        let standard = Settings::new(self.params)?;
        let is_open = |names: &[&str]| names.iter().all(|name| self.given.get(name).is_none());
        let scaled = |value: f64| round_to_two_digits(value * variant.regularisation);
        let min_rows = scaled(standard.min_child_samples as f64).ceil() as usize;
        let mut changes: Vec<(&str, Value)> = vec![
            ("extra_trees", variant.extra_trees.into()),
            ("min_child_samples", min_rows.into()),
            ("reg_lambda", scaled(standard.reg_lambda).into()),
            ("path_smooth", scaled(standard.path_smooth).into()),
        ];
        if let Some(shape) = variant.shape.filter(|_| is_open(SHAPE_PARAMETERS)) {
            let (depth, leaves, policy) = match shape {
                Shape::Depth(depth) => (depth, 0, "depthwise"),
                Shape::Leaves(leaves) => (0, leaves, "lossguide"),
            };
            changes.extend([
                ("max_depth", depth.into()),
                ("max_leaves", leaves.into()),
                ("grow_policy", policy.into()),
            ]);
        }
        if let Some(fraction) = variant.additive_start.filter(|_| self.may_start_additively) {
            changes.push(("additive_start", fraction.into()));
        }
        if let Some(fraction) = variant.colsample_bynode {
            changes.push(("colsample_bynode", fraction.into()));
        }
        if variant.has_statistics {
            changes.push(("target_statistics", self.screened.target_statistics.clone().into()));
        }
        if variant.has_arithmetic {
            changes.push(("arithmetic", self.screened.arithmetic.clone().into()));
        }
        if variant.has_linear_leaves
            && is_open(&["linear_tree"])
            && standard.max_interaction == 0
            && standard.multi_strategy == MultiStrategy::OneOutputPerTree
        {
            // The held-out rows cannot vouch for what a line does beyond the range of the training rows.
            let penalty = scaled(2.0 * standard.reg_lambda);
            changes.extend([
                ("linear_tree", true.into()),
                ("linear_lambda", penalty.into()),
                ("linear_extrapolation", 0.into()),
            ]);
        }

        let mut params = self.params.clone();
        if variant.has_rare_categories {
            params = with_rare_categories(&params, self.given)?;
        }
        for (name, value) in changes.into_iter().filter(|(name, _)| is_open(&[name])) {
            params.set(name, value)?;
        }
        Ok(params)
    }
}
