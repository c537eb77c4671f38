//! Random models, with rows to explain and a background, each made from one seed.

use boskage::{Booster, Column, Explainer, Level, Output, Predictor, Table};
use boskage_data::{ColumnKind, Schema};
use boskage_math::RandomKey;
use boskage_model::{LinearModel, LinearTerm, Link, Model, Node, Side, Split, SplitTest, Tree};

const LINKS: [Link; 10] = {
    use Link::*;
    [Identity, Sigmoid, Softmax, SigmoidShare, BestClass, Exp, ExpMinusOne, Softplus, Step, Sorted]
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ShapMode {
    pub interactions: bool,
    pub background: bool,
}

pub(crate) const MODES: [ShapMode; 4] = [
    ShapMode { interactions: false, background: false },
    ShapMode { interactions: true, background: false },
    ShapMode { interactions: false, background: true },
    ShapMode { interactions: true, background: true },
];

/// Upper limits. Each case draws its own sizes below them.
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
    /// Large enough for several SHAP programs and blocks of rows.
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
        let random = &mut Random::new(seed);
        // The first column always holds numbers, so that it can be an offset.
        let kinds = Vec::from_iter((0..1 + random.below(size.features)).map(|column| {
            let categories = [0, 0, 0, 0, 4, 150][random.below(6)];
            if column == 0 || categories == 0 {
                return ColumnKind::Number;
            }
            ColumnKind::Category((0..categories).map(Level::from).collect())
        }));
        let link = LINKS[seed as usize % LINKS.len()];
        let outputs = if link == Link::Sorted { 3 } else { 1 + random.below(3) };
        let rounds = 1 + random.below(size.rounds);
        let offset = random.below(5);
        let (has_given_offsets, has_offset_column) = (offset == 0, offset == 1);
        let model = Model {
            link,
            intercepts: (0..outputs).map(|_| random.number()).collect(),
            needs_offset: has_given_offsets,
            offset_features: if has_offset_column { vec![0; outputs] } else { Vec::new() },
            trees: (0..2 * rounds).map(|_| tree(random, &kinds, outputs, size.depth)).collect(),
            trees_per_round: 2,
            best_rounds: random.bernoulli(0.2).then(|| random.below(rounds)),
            ..plain_model(kinds, Vec::new())
        };
        let (rows, background) = (1 + random.below(size.rows), 1 + random.below(size.background));
        Self {
            rows: Rows::new(random, &model, rows),
            background: Rows::new(random, &model, background),
            offsets: has_given_offsets
                .then(|| (0..rows * outputs).map(|_| random.number()).collect()),
            booster: booster(&model),
        }
    }

    /// A model like most trained ones: many nearly full trees of one depth, with only thresholds and
    /// constants. The seed picks its shape, from each side of every limit that the predictors have.
    pub(crate) fn bushy(seed: u64, rows: usize) -> Self {
        // Depth, trees, features, and thresholds for each feature.
        const SHAPES: [[usize; 4]; 10] = [
            [3, 60, 7, 10],
            [6, 30, 9, 40],
            [8, 27, 5, 254],
            [8, 21, 2, 255],
            [9, 18, 1, 2000],
            [12, 12, 6, 100],
            [12, 9, 2, 700],
            [15, 3, 3, 250],
            [5, 39, 150, 20],
            [6, 60, 900, 5],
        ];
        let [depth, trees, features, thresholds] = SHAPES[seed as usize % SHAPES.len()];
        let random = &mut Random::new(seed);
        let outputs = [1, 1, 3][random.below(3)];
        // These are mostly not `f32`s. Cells fall on them, and on both sides.
        let threshold = |random: &mut Random| 0.1 * (random.below(thresholds) as f64 - 3.0);
        let bushy_tree = |number: usize| {
            let (mut nodes, mut depths) = (Vec::new(), vec![0]);
            while let Some(&level) = depths.get(nodes.len()) {
                let split = (level < depth && random.bernoulli(0.96)).then(|| Split {
                    feature: random.below(features),
                    test: SplitTest::AtMost(threshold(random)),
                    missing: [Side::Left, Side::Right][random.below(2)],
                    gain: 1.0,
                    left: depths.len(),
                });
                depths.extend(split.iter().flat_map(|_| [level + 1; 2]));
                nodes.push(Node { cover: 1.0, split, linear: None });
            }
            let values = (0..nodes.len()).map(|_| random.number()).collect();
            Tree { output: number % outputs, rate: 1.0, nodes, values }
        };
        let model = Model {
            trees: (0..trees).map(bushy_tree).collect(),
            link: match outputs {
                1 => Link::Sigmoid,
                _ => [Link::Softmax, Link::Stacked][random.below(2)],
            },
            intercepts: (0..outputs).map(|_| random.number()).collect(),
            needs_offset: random.bernoulli(0.3),
            trees_per_round: outputs,
            best_rounds: random.bernoulli(0.3).then(|| 1 + random.below(trees / outputs)),
            ..plain_model(vec![ColumnKind::Number; features], Vec::new())
        };
        // Blocks of rows with and without missing values take different paths.
        let mut cell = |row: usize| match random.below(20) {
            0 if row < rows / 4 => f64::NAN,
            1 => [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY][random.below(4)],
            2 => threshold(random).next_up(),
            _ => threshold(random),
        };
        let values =
            Vec::from_iter((0..rows).map(|row| Vec::from_iter((0..features).map(|_| cell(row)))));
        let background = Rows::of(values[..1].to_vec());
        let offsets =
            model.needs_offset.then(|| (0..rows * outputs).map(|_| random.number()).collect());
        Self { rows: Rows::of(values), background, offsets, booster: booster(&model) }
    }

    pub(crate) fn predictor(&self, output: Output) -> Predictor<'_> {
        let predictor = self.booster.predictor().output(output);
        match &self.offsets {
            Some(offsets) => predictor.offsets(offsets),
            None => predictor,
        }
    }

    pub(crate) fn explainer(&self, mode: ShapMode) -> Explainer<'_> {
        let mut explainer = self.booster.explainer().interactions(mode.interactions);
        if mode.background {
            explainer = explainer.background(&self.background.table);
        }
        match &self.offsets {
            Some(offsets) => explainer.offsets(offsets),
            None => explainer,
        }
    }
}

impl Rows {
    fn new(random: &mut Random, model: &Model, count: usize) -> Self {
        let kinds = model.schema.kinds();
        let mut cell = |column: usize| match &kinds[column] {
            _ if model.offset_features.contains(&column) => random.number(),
            _ if random.bernoulli(0.12) => f64::NAN,
            ColumnKind::Category(levels) => random.below(levels.len()) as f64,
            _ if random.bernoulli(0.03) => f64::INFINITY.copysign(random.number()),
            _ => random.value(),
        };
        Self::of((0..count).map(|_| (0..kinds.len()).map(&mut cell).collect()).collect())
    }

    pub(crate) fn of(values: Vec<Vec<f64>>) -> Self {
        let table =
            Table::from_columns((0..values[0].len()).map(|column| {
                Column::numbers(Vec::from_iter(values.iter().map(|row| row[column])))
            }));
        Self { table: table.unwrap(), values }
    }
}

/// A booster that has been through the model's file, which checks it.
pub(crate) fn booster(model: &Model) -> Booster {
    Booster::from_bytes(&model.to_bytes()).unwrap()
}

pub(crate) fn plain_model(kinds: Vec<ColumnKind>, trees: Vec<Tree>) -> Model {
    let schema = Schema::new(None, kinds).unwrap();
    Model { trees, ..Model::without_trees(schema, Link::Identity, vec![0.0]) }
}

/// A model of one tree that is a chain of splits. Split `k` sends values of feature `k % features`
/// up to `k` to a leaf.
pub(crate) fn chain_model(splits: usize, features: usize) -> Booster {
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

fn tree(random: &mut Random, kinds: &[ColumnKind], outputs: usize, max_depth: usize) -> Tree {
    let width = if random.bernoulli(0.3) { 1 + random.below(outputs) } else { 1 };
    let (is_linear, max_depth) = (width == 1 && random.bernoulli(0.4), random.below(max_depth + 1));
    let (mut nodes, mut depths) = (Vec::new(), vec![0]);
    while let Some(&depth) = depths.get(nodes.len()) {
        let split = (depth < max_depth && random.bernoulli(0.8))
            .then(|| split(random, kinds, depths.len()));
        depths.extend(split.iter().flat_map(|_| [depth + 1; 2]));
        let linear = (is_linear && split.is_none()).then(|| linear(random, kinds)).flatten();
        let cover = if random.bernoulli(0.15) { 0.0 } else { random.number().abs() };
        nodes.push(Node { cover, split, linear });
    }
    let values = (0..nodes.len() * width).map(|_| random.number()).collect();
    Tree { output: random.below(outputs - width + 1), rate: 1.0, nodes, values }
}

fn split(random: &mut Random, kinds: &[ColumnKind], left: usize) -> Split {
    let feature = random.below(kinds.len());
    let test = match &kinds[feature] {
        ColumnKind::Category(levels) => {
            let end = random.below(levels.len() + 1) as u32;
            SplitTest::OneOf((0..end).filter(|_| random.bernoulli(0.7)).collect())
        }
        _ => SplitTest::AtMost(if random.bernoulli(0.05) { f64::INFINITY } else { random.value() }),
    };
    let missing = if random.bernoulli(0.5) { Side::Left } else { Side::Right };
    Split { feature, test, missing, gain: 1.0, left }
}

fn linear(random: &mut Random, kinds: &[ColumnKind]) -> Option<Box<LinearModel>> {
    let mut terms = Vec::new();
    for feature in (0..kinds.len()).filter(|&column| kinds[column] == ColumnKind::Number) {
        let [slope, centre, lower, span] = [(); 4].map(|()| random.number());
        let term = LinearTerm { feature, slope, centre, lower, upper: lower + 2.0 * span.abs() };
        terms.extend(random.bernoulli(0.4).then_some(term));
    }
    (!terms.is_empty()).then(|| Box::new(LinearModel { intercept: random.number(), terms }))
}

pub(crate) struct Random {
    key: RandomKey,
    counter: u64,
}

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self { key: RandomKey::new(seed), counter: 0 }
    }

    fn fraction(&mut self) -> f64 {
        self.counter += 1;
        self.key.fraction(self.counter)
    }

    pub(crate) fn below(&mut self, end: usize) -> usize {
        (self.fraction() * end as f64) as usize
    }

    fn bernoulli(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    fn number(&mut self) -> f64 {
        2.0 * self.fraction() - 1.0
    }

    /// One of a few values, so that cells fall on thresholds. `f32` holds only some of them
    /// exactly.
    fn value(&mut self) -> f64 {
        let steps = if self.bernoulli(0.7) { 4.0 } else { 100.0 };
        (steps * self.number()).round() / steps
    }
}
