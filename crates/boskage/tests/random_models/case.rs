//! Random models, with rows to explain and a background, each made from one seed.

use boskage::{Booster, Column, Explainer, Level, Table};
use boskage_data::{ColumnKind, Schema, UnknownCategory};
use boskage_math::RandomKey;
use boskage_model::{LinearModel, LinearTerm, Link, Model, Node, Side, Split, SplitTest, Tree};

const LINKS: [Link; 10] = {
    use Link::*;
    [Identity, Sigmoid, Softmax, SigmoidShare, BestClass, Exp, ExpMinusOne, Softplus, Step, Sorted]
};

/// Whether with interactions, and whether against the background.
pub(crate) const MODES: [(bool, bool); 4] =
    [(false, false), (true, false), (false, true), (true, true)];

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub features: usize,
    pub depth: usize,
    pub rounds: usize,
    pub rows: usize,
    pub background: usize,
}

impl Size {
    /// Small enough to visit every subset of the features.
    pub(crate) const SMALL: Self =
        Self { features: 6, depth: 7, rounds: 3, rows: 5, background: 6 };
    /// Large enough for several tours and blocks of rows.
    pub(crate) const LARGE: Self =
        Self { features: 14, depth: 9, rounds: 12, rows: 300, background: 5 };
    /// Trees of thousands of leaves, and hundreds of thresholds on a column.
    pub(crate) const DEEP: Self =
        Self { features: 5, depth: 20, rounds: 12, rows: 1200, background: 1 };
}

pub(crate) struct Case {
    pub booster: Booster,
    pub rows: Rows,
    pub background: Rows,
    pub offsets: Option<Vec<f64>>,
}

pub(crate) struct Rows {
    /// As the trees read them.
    pub values: Vec<Vec<f64>>,
    pub table: Table<'static>,
}

impl Case {
    pub(crate) fn new(seed: u64, size: Size) -> Self {
        let dice = &mut Dice(RandomKey::new(seed), 0);
        // The first is always a number, so that it can hold an offset.
        let kinds = Vec::from_iter((0..1 + dice.below(size.features)).map(|at| {
            match [0, 0, 0, 0, 4, 150][dice.below(6)] * at.min(1) as i64 {
                0 => ColumnKind::Number,
                levels => ColumnKind::Category((0..levels).map(Level::from).collect()),
            }
        }));
        let link = LINKS[seed as usize % LINKS.len()];
        let outputs = if link == Link::Sorted { 3 } else { 1 + dice.below(3) };
        let (rounds, offset) = (1 + dice.below(size.rounds), dice.below(5));
        let model = Model {
            link,
            intercepts: (0..outputs).map(|_| dice.number()).collect(),
            needs_offset: offset == 0,
            offset_features: if offset == 1 { vec![0; outputs] } else { Vec::new() },
            trees: (0..2 * rounds).map(|_| tree(dice, &kinds, outputs, size.depth)).collect(),
            trees_per_round: 2,
            best_rounds: dice.chance(0.2).then(|| dice.below(rounds)),
            ..plain_model(kinds, Vec::new())
        };
        let (rows, background) = (1 + dice.below(size.rows), 1 + dice.below(size.background));
        Self {
            rows: Rows::new(dice, &model, rows),
            background: Rows::new(dice, &model, background),
            offsets: (offset == 0).then(|| (0..rows * outputs).map(|_| dice.number()).collect()),
            booster: booster(&model),
        }
    }

    pub(crate) fn explainer(&self, (interactions, has_background): (bool, bool)) -> Explainer<'_> {
        let mut explainer = self.booster.explainer().interactions(interactions);
        if has_background {
            explainer = explainer.background(&self.background.table);
        }
        self.offsets.iter().fold(explainer, |explainer, offsets| explainer.offsets(offsets))
    }
}

impl Rows {
    fn new(dice: &mut Dice, model: &Model, count: usize) -> Self {
        let kinds = model.schema.kinds();
        let mut cell = |at: usize| match &kinds[at] {
            _ if model.offset_features.contains(&at) => dice.number(),
            _ if dice.chance(0.12) => f64::NAN,
            ColumnKind::Category(levels) => dice.below(levels.len()) as f64,
            _ if dice.chance(0.03) => f64::INFINITY.copysign(dice.number()),
            _ => dice.value(),
        };
        let values: Vec<Vec<f64>> =
            (0..count).map(|_| (0..kinds.len()).map(&mut cell).collect()).collect();
        let column =
            |at| Column::numbers(Vec::from_iter(values.iter().map(|row: &Vec<f64>| row[at])));
        let table = Table::from_columns((0..kinds.len()).map(column)).unwrap();
        Self { values, table }
    }
}

/// It goes through the model's file, which checks it.
pub(crate) fn booster(model: &Model) -> Booster {
    Booster::from_bytes(&model.to_bytes()).unwrap()
}

pub(crate) fn plain_model(kinds: Vec<ColumnKind>, trees: Vec<Tree>) -> Model {
    Model {
        schema: Schema::new(None, kinds).unwrap(),
        unknown_category: UnknownCategory::Missing,
        classes: None,
        target_names: Vec::new(),
        link: Link::Identity,
        intercepts: vec![0.0],
        needs_offset: false,
        offset_features: Vec::new(),
        calibration: None,
        sparse_training: None,
        trees,
        trees_per_round: 1,
        best_rounds: None,
        params: Vec::new(),
    }
}

/// One tree, in which split `k` has a leaf for values of feature `k % features` up to `k`.
pub(crate) fn ladder(splits: usize, features: usize) -> Booster {
    let node = |index: usize| {
        let (k, is_split) = (index / 2, index.is_multiple_of(2) && index < 2 * splits);
        let (feature, test) = (k % features, SplitTest::AtMost(k as f64));
        let split = Split { feature, test, missing: Side::Right, gain: 1.0, left: index + 1 };
        let cover = if is_split { (splits - k + 1) as f64 } else { 1.0 };
        Node { cover, split: is_split.then_some(split), linear: None }
    };
    let values = (0..=2 * splits).map(|index| (index % 7) as f64).collect();
    let tree = Tree { output: 0, rate: 1.0, nodes: (0..=2 * splits).map(node).collect(), values };
    booster(&plain_model(vec![ColumnKind::Number; features], vec![tree]))
}

fn tree(dice: &mut Dice, kinds: &[ColumnKind], outputs: usize, most_depth: usize) -> Tree {
    let width = if dice.chance(0.3) { 1 + dice.below(outputs) } else { 1 };
    let (is_linear, most_depth) = (width == 1 && dice.chance(0.4), dice.below(most_depth + 1));
    let (mut nodes, mut depths) = (Vec::new(), vec![0]);
    while let Some(&depth) = depths.get(nodes.len()) {
        let split =
            (depth < most_depth && dice.chance(0.8)).then(|| split(dice, kinds, depths.len()));
        depths.extend(split.iter().flat_map(|_| [depth + 1; 2]));
        let linear = (is_linear && split.is_none()).then(|| linear(dice, kinds)).flatten();
        let cover = if dice.chance(0.15) { 0.0 } else { dice.number().abs() };
        nodes.push(Node { cover, split, linear });
    }
    let values = (0..nodes.len() * width).map(|_| dice.number()).collect();
    Tree { output: dice.below(outputs - width + 1), rate: 1.0, nodes, values }
}

fn split(dice: &mut Dice, kinds: &[ColumnKind], left: usize) -> Split {
    let feature = dice.below(kinds.len());
    let test = match &kinds[feature] {
        ColumnKind::Category(levels) => {
            let end = dice.below(levels.len() + 1) as u32;
            SplitTest::OneOf((0..end).filter(|_| dice.chance(0.7)).collect())
        }
        _ => SplitTest::AtMost(if dice.chance(0.05) { f64::INFINITY } else { dice.value() }),
    };
    let missing = if dice.chance(0.5) { Side::Left } else { Side::Right };
    Split { feature, test, missing, gain: 1.0, left }
}

fn linear(dice: &mut Dice, kinds: &[ColumnKind]) -> Option<Box<LinearModel>> {
    let mut terms = Vec::new();
    for feature in (0..kinds.len()).filter(|&at| kinds[at] == ColumnKind::Number) {
        let [slope, centre, lower, span] = [(); 4].map(|()| dice.number());
        let term = LinearTerm { feature, slope, centre, lower, upper: lower + 2.0 * span.abs() };
        terms.extend(dice.chance(0.4).then_some(term));
    }
    (!terms.is_empty()).then(|| Box::new(LinearModel { intercept: dice.number(), terms }))
}

struct Dice(RandomKey, u64);

impl Dice {
    fn fraction(&mut self) -> f64 {
        self.1 += 1;
        self.0.fraction(self.1)
    }

    fn below(&mut self, end: usize) -> usize {
        (self.fraction() * end as f64) as usize
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    fn number(&mut self) -> f64 {
        2.0 * self.fraction() - 1.0
    }

    /// These are few, so that values fall on thresholds. `f32` holds only some of them.
    fn value(&mut self) -> f64 {
        let steps = if self.chance(0.7) { 4.0 } else { 100.0 };
        (steps * self.number()).round() / steps
    }
}
