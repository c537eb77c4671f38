//! Turns trees into a [`TreeShapProgram`].
//!
//! A split is one fork, whose fraction comes from the covers. Against a background it is up to two:
//! one for the rows that go left and one for the rest, each with a fraction of 0. Rows that answer
//! alike thus share their forks. A linear leaf is a fork for each feature that asks whether it is
//! missing, and below those a fork for each term.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::quadrature::gauss_legendre;
use super::{Partner, Point, ShapRequest, Step, TreeShapProgram};
use crate::{LinearModel, LinearTerm, Side, Split, SplitTest, Tree};

/// What a branch leads to.
#[derive(Clone, Copy)]
enum Place<'a> {
    Node(usize),
    Constant(f64),
    /// A linear leaf, of whose features the first `present` are not missing.
    Linear {
        linear: &'a LinearModel,
        constant: f64,
        present: usize,
    },
}

/// The last test of a feature on the way to a branch.
#[derive(Clone, Copy)]
struct Tested {
    slot: u32,
    branch: u32,
    /// The product of the feature's fractions.
    share: f64,
}

#[derive(Clone)]
struct Way {
    branch: u32,
    /// The product of all fractions.
    share: f64,
    tested: Vec<Tested>,
    /// Rows of the background that are hot for the same features.
    rows: Rc<[usize]>,
}

impl Way {
    fn last_test(&self, slot: u32) -> Tested {
        let untested = Tested { slot, branch: 0, share: 1.0 };
        self.tested.iter().copied().find(|tested| tested.slot == slot).unwrap_or(untested)
    }
}

enum Task<'a> {
    /// The step has its test and its fraction.
    Open(Step, [Place<'a>; 2], Way),
    /// These two name the step that opened the fork.
    StartSecond(usize),
    Close(usize),
}

pub(super) struct Planner<'a> {
    explanation: &'a ShapRequest<'a>,
    program: TreeShapProgram,
    /// A stack, since trees may be too deep to recurse into.
    tasks: Vec<Task<'a>>,
    /// The numbers given so far to cells of the answer, and to the bits of tables' shares.
    sums: HashMap<usize, u32>,
    tables: HashMap<u64, u32>,
    /// Where the words of a node of this tree start.
    sets: HashMap<usize, u32>,
    most_features: usize,
}

impl<'a> Planner<'a> {
    pub(super) fn new(explanation: &'a ShapRequest<'a>, output: usize) -> Self {
        Self {
            explanation,
            program: TreeShapProgram { output, branches: 1, ..TreeShapProgram::default() },
            tasks: Vec::new(),
            sums: HashMap::new(),
            tables: HashMap::from([(1f64.to_bits(), 0)]),
            sets: HashMap::new(),
            most_features: 1,
        }
    }

    /// Without a background, `rows` is a single one.
    pub(super) fn add(&mut self, tree: &'a Tree, rows: Range<usize>) {
        self.sets.clear();
        let way = Way { branch: 0, share: 1.0, tested: Vec::new(), rows: rows.collect() };
        self.program.bias += self.enter(tree, Place::Node(0), way);
        while let Some(task) = self.tasks.pop() {
            let steps = &mut self.program.steps;
            match task {
                Task::Open(step, places, way) => self.open(tree, step, places, &way),
                Task::StartSecond(opening) => steps[opening].second_start = steps.len() as u32,
                Task::Close(opening) if opening + 1 == steps.len() => {
                    steps[opening].flags |= Step::CLOSES;
                }
                Task::Close(opening) => steps.push(Step { flags: Step::CLOSES, ..steps[opening] }),
            }
        }
    }

    /// The tour, which lacks its totals, and the cell of the answer that each sum belongs in.
    pub(super) fn finish(self) -> (TreeShapProgram, Vec<usize>) {
        // With d features on a path, the integrand's degree is below d.
        let rule = gauss_legendre(self.most_features.div_ceil(2));
        let table = |bits| rule.iter().map(move |&point| Point::new(point, f64::from_bits(bits)));
        let tables = in_order(self.tables).into_iter().flat_map(table).collect();
        (TreeShapProgram { tables, points: rule.len(), ..self.program }, in_order(self.sums))
    }

    fn open(&mut self, tree: &'a Tree, mut step: Step, places: [Place<'a>; 2], way: &Way) {
        let (opening, last) = (self.program.steps.len(), way.last_test(step.slot));
        (step.parent, step.previous, step.branch) = (way.branch, last.branch, (way.branch | 1) + 1);
        (step.table, step.sum) = (self.table(last.share), self.sum(step.slot, step.slot));
        let others = way.tested.iter().filter(|other| other.slot != step.slot);
        self.most_features = self.most_features.max(others.clone().count() + 1);
        step.first_partner = self.program.partners.len() as u32;
        for other in others.clone().filter(|_| self.explanation.interactions) {
            let (table, sum) = (self.table(other.share), self.sum(step.slot, other.slot));
            self.program.partners.push(Partner { branch: other.branch, table, sum });
            step.partners += 1;
        }

        for (side, fraction, after) in [
            (1, 1.0 - step.fraction, Task::Close(opening)),
            (0, step.fraction, Task::StartSecond(opening)),
        ] {
            self.tasks.push(after);
            let (branch, share) = (step.branch + side as u32, way.share * fraction);
            step.constants[side] = match self.resolve(tree, places[side]) {
                Place::Constant(constant) => constant * self.weight(way),
                place => {
                    let own = Tested { slot: step.slot, branch, share: last.share * fraction };
                    let tested = others.clone().copied().chain([own]).collect();
                    self.program.branches = self.program.branches.max(step.branch as usize + 2);
                    self.enter(tree, place, Way { branch, share, tested, rows: way.rows.clone() })
                }
            };
            self.program.bias += share * step.constants[side];
        }
        self.program.steps.push(Step { flags: step.flags | Step::OPENS, ..step });
    }

    /// A leaf as what it holds.
    fn resolve(&self, tree: &'a Tree, place: Place<'a>) -> Place<'a> {
        let Place::Node(index) = place else { return place };
        let constant = tree.values_of(index)[self.program.output - tree.output];
        match (&tree.nodes[index].split, tree.nodes[index].linear.as_deref()) {
            (Some(_), _) => place,
            (None, Some(linear)) => Place::Linear { linear, constant, present: 0 },
            (None, None) => Place::Constant(constant),
        }
    }

    /// Queues the forks that hang from a branch, and gives its constant.
    fn enter(&mut self, tree: &'a Tree, place: Place<'a>, way: Way) -> f64 {
        match self.resolve(tree, place) {
            Place::Constant(constant) => return constant * self.weight(&way),
            Place::Node(index) => {
                let split = tree.nodes[index].split.as_ref().expect("leaves are resolved");
                let children = [split.left, split.left + 1];
                // Halved, so that their sum is finite.
                let [left, right] = children.map(|child| tree.nodes[child].cover / 2.0);
                let covers = if left + right > 0.0 { [left, right] } else { [1.0; 2] };
                let step = self.test(index, split);
                self.divide(step, split, covers, children.map(Place::Node), way);
            }
            Place::Linear { linear, constant, present } if present < linear.terms.len() => {
                let (feature, test) =
                    (linear.terms[present].feature, SplitTest::AtMost(f64::INFINITY));
                let split = Split { feature, test, missing: Side::Right, gain: 0.0, left: 0 };
                let rest = Place::Linear { linear, constant, present: present + 1 };
                let step = self.test(0, &split);
                self.divide(step, &split, [1.0, 0.0], [rest, Place::Constant(constant)], way);
            }
            Place::Linear { linear, .. } => {
                linear.terms.iter().for_each(|term| self.add_term(term, &way));
                return linear.intercept * self.weight(&way);
            }
        }
        0.0
    }

    /// A step whose first branch is the left one.
    fn test(&mut self, node: usize, split: &Split) -> Step {
        let missing = if split.missing == Side::Left { Step::MISSING_IS_FIRST } else { 0 };
        let flags = Step::LEFT_IS_FIRST | missing;
        let step = Step { flags, slot: self.slot(split.feature), ..Step::default() };
        let codes = match &split.test {
            SplitTest::AtMost(threshold) => return Step { threshold: *threshold, ..step },
            SplitTest::OneOf(codes) => codes,
        };
        let (all, words) = (&mut self.program.words, codes.last().map_or(0, |code| code / 64 + 1));
        let first_word = *self.sets.entry(node).or_insert_with(|| {
            let start = all.len();
            all.resize(start + words as usize, 0);
            codes.iter().for_each(|&code| all[start + code as usize / 64] |= 1 << (code % 64));
            start as u32
        });
        Step { flags: flags | Step::HAS_SET, first_word, words, ..step }
    }

    /// Queues the forks of a split. Its `covers` count only where there is no background.
    fn divide(
        &mut self,
        step: Step,
        split: &Split,
        covers: [f64; 2],
        [left, right]: [Place<'a>; 2],
        way: Way,
    ) {
        let mut queue = |[to_left, to_right]: [f64; 2], way: Way| {
            let (flags, places) = match to_left <= to_right {
                true => (step.flags, [left, right]),
                false => (step.flags ^ Step::LEFT_IS_FIRST ^ Step::MISSING_IS_FIRST, [right, left]),
            };
            let fraction = to_left.min(to_right) / (to_left + to_right);
            self.tasks.push(Task::Open(Step { flags, fraction, ..step }, places, way));
        };
        let Some(background) = &self.explanation.background else { return queue(covers, way) };
        // Rows that have failed a test of this feature get no further, whichever way they would go.
        if way.last_test(step.slot).share == 0.0 {
            return queue([0.0, 1.0], way);
        }
        let values = background.column(step.slot as usize);
        let (to_left, to_right): (Vec<usize>, Vec<usize>) =
            way.rows.iter().partition(|&&row| split.side(values[row]) == Side::Left);
        for (shares, rows) in [([1.0, 0.0], to_left), ([0.0, 1.0], to_right)] {
            if !rows.is_empty() {
                queue(shares, Way { rows: rows.into(), ..way.clone() });
            }
        }
    }

    /// Queues a fork that gives the row's own term if the feature is known.
    fn add_term(&mut self, term: &LinearTerm, way: &Way) {
        let slot = self.slot(term.feature);
        let if_unknown = match &self.explanation.background {
            Some(background) if way.last_test(slot).share > 0.0 => {
                let (values, rows) = (background.column(slot as usize), &way.rows);
                rows.iter().map(|&row| term.at(values[row]) / rows.len() as f64).sum()
            }
            _ => 0.0,
        };
        let step = Step {
            threshold: f64::INFINITY,
            flags: Step::LEFT_IS_FIRST | Step::HAS_TERM,
            slot,
            first_word: self.program.words.len() as u32,
            words: 4,
            ..Step::default()
        };
        let numbers = [term.slope * self.weight(way), term.centre, term.lower, term.upper];
        self.program.words.extend(numbers.map(f64::to_bits));
        self.tasks.push(Task::Open(step, [0.0, if_unknown].map(Place::Constant), way.clone()));
    }

    /// The share of the background that the way's forks stand for.
    fn weight(&self, way: &Way) -> f64 {
        let background = self.explanation.background.as_ref();
        background.map_or(1.0, |background| way.rows.len() as f64 / background.rows as f64)
    }

    fn slot(&self, feature: usize) -> u32 {
        self.explanation.features.partition_point(|&other| other < feature) as u32
    }

    fn sum(&mut self, slot: u32, other: u32) -> u32 {
        let [a, b] = [slot, other].map(|slot| self.explanation.features[slot as usize]);
        let next = self.sums.len() as u32;
        *self.sums.entry(self.explanation.cell(self.program.output, a, b)).or_insert(next)
    }

    fn table(&mut self, share: f64) -> u32 {
        let next = self.tables.len() as u32;
        if share == 1.0 { 0 } else { *self.tables.entry(share.to_bits()).or_insert(next) }
    }
}

/// The keys by their numbers, which count from 0.
fn in_order<K: Copy + Default>(numbered: HashMap<K, u32>) -> Vec<K> {
    let mut keys = vec![K::default(); numbered.len()];
    numbered.into_iter().for_each(|(key, number)| keys[number as usize] = key);
    keys
}
