//! Compiles trees into a [`TreeShapProgram`].
//!
//! A split becomes one fork, whose fraction comes from the covers. Against a background it becomes
//! up to two, each with a fraction of 0: one for the background rows that go left, and one for the
//! rest. So background rows that take the same path share their forks.
//!
//! A linear leaf becomes a fork for each feature, which tests whether it is missing, and below
//! those a fork for each term.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::quadrature::gauss_legendre;
use super::{Partner, Point, ShapRequest, Step, TreeShapProgram};
use crate::{LinearModel, LinearTerm, Side, Split, SplitTest, Tree};

/// What a branch leads to.
#[derive(Clone, Copy)]
enum Target<'a> {
    Node(usize),
    Constant(f64),
    /// A linear leaf whose first `present` features are known not to be missing.
    Linear {
        linear: &'a LinearModel,
        constant: f64,
        present: usize,
    },
}

/// The last test of one feature on the path to a branch.
#[derive(Clone, Copy)]
struct FeatureOnPath {
    slot: u32,
    branch: u32,
    /// The product of the feature's fractions.
    probability: f64,
}

/// The path from the root to a branch.
#[derive(Clone)]
struct Path {
    branch: u32,
    /// The product of all fractions.
    probability: f64,
    features: Vec<FeatureOnPath>,
    /// The background rows that take this path.
    rows: Rc<[usize]>,
}

impl Path {
    fn last_test(&self, slot: u32) -> FeatureOnPath {
        let untested = FeatureOnPath { slot, branch: 0, probability: 1.0 };
        self.features.iter().copied().find(|feature| feature.slot == slot).unwrap_or(untested)
    }
}

enum Task<'a> {
    /// Opens a fork. The step has only its test and its fraction so far.
    Open(Step, [Target<'a>; 2], Path),
    /// These two have the index of the step that opened the fork.
    StartSecond(usize),
    Close(usize),
}

pub(super) struct Compiler<'a> {
    shap: &'a ShapRequest<'a>,
    program: TreeShapProgram,
    /// An explicit stack, since trees may be too deep for recursion.
    tasks: Vec<Task<'a>>,
    /// The sum that each cell of the result has been given.
    sums: HashMap<usize, u32>,
    /// The table that each probability, by its bits, has been given.
    tables: HashMap<u64, u32>,
    /// For a categorical split of the current tree, where its words start.
    set_starts: HashMap<usize, u32>,
    max_path_features: usize,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(shap: &'a ShapRequest<'a>, output: usize) -> Self {
        Self {
            shap,
            program: TreeShapProgram { output, branches: 1, ..TreeShapProgram::default() },
            tasks: Vec::new(),
            sums: HashMap::new(),
            tables: HashMap::from([(1f64.to_bits(), 0)]),
            set_starts: HashMap::new(),
            max_path_features: 1,
        }
    }

    /// Adds a tree for some `rows` of the background. Without a background, that is a single dummy
    /// row.
    pub(super) fn add(&mut self, tree: &'a Tree, rows: Range<usize>) {
        self.set_starts.clear();
        let path = Path { branch: 0, probability: 1.0, features: Vec::new(), rows: rows.collect() };
        self.program.bias += self.enter(tree, Target::Node(0), path);
        while let Some(task) = self.tasks.pop() {
            let steps = &mut self.program.steps;
            match task {
                Task::Open(step, targets, path) => self.open(tree, step, targets, &path),
                Task::StartSecond(opening) => steps[opening].second_start = steps.len() as u32,
                Task::Close(opening) if opening + 1 == steps.len() => {
                    steps[opening].flags |= Step::CLOSES;
                }
                Task::Close(opening) => steps.push(Step { flags: Step::CLOSES, ..steps[opening] }),
            }
        }
    }

    /// The program, whose totals are still unset, and the cell of the result that each sum belongs
    /// to.
    pub(super) fn finish(self) -> (TreeShapProgram, Vec<usize>) {
        // With `d` features on a path, the integrand's degree is below `d`.
        let rule = gauss_legendre(self.max_path_features.div_ceil(2));
        let table =
            |bits| rule.iter().map(move |&(t, weight)| Point::new(t, weight, f64::from_bits(bits)));
        let tables = keys_by_number(self.tables).into_iter().flat_map(table).collect();
        (TreeShapProgram { tables, points: rule.len(), ..self.program }, keys_by_number(self.sums))
    }

    /// Emits the step that opens a fork, and queues what lies below its two branches.
    fn open(&mut self, tree: &'a Tree, mut step: Step, targets: [Target<'a>; 2], path: &Path) {
        let (opening, last) = (self.program.steps.len(), path.last_test(step.slot));
        step.parent = path.branch;
        step.previous = last.branch;
        // Branches come in pairs, and the new pair goes above the parent's on the stack.
        step.branch = (path.branch | 1) + 1;
        step.table = self.table(last.probability);
        step.sum = self.sum(step.slot, step.slot);
        let others = path.features.iter().filter(|other| other.slot != step.slot);
        self.max_path_features = self.max_path_features.max(others.clone().count() + 1);
        step.first_partner = self.program.partners.len() as u32;
        if self.shap.interactions {
            for other in others.clone() {
                let (table, sum) = (self.table(other.probability), self.sum(step.slot, other.slot));
                self.program.partners.push(Partner { branch: other.branch, table, sum });
                step.partners += 1;
            }
        }

        // Tasks run last in, first out, so the second branch is queued first.
        for (side, fraction, after) in [
            (1, 1.0 - step.fraction, Task::Close(opening)),
            (0, step.fraction, Task::StartSecond(opening)),
        ] {
            self.tasks.push(after);
            let (branch, probability) = (step.branch + side as u32, path.probability * fraction);
            step.constants[side] = match self.resolve(tree, targets[side]) {
                Target::Constant(constant) => constant * self.background_weight(path),
                target => {
                    let own = FeatureOnPath {
                        slot: step.slot,
                        branch,
                        probability: last.probability * fraction,
                    };
                    let features = others.clone().copied().chain([own]).collect();
                    self.program.branches = self.program.branches.max(step.branch as usize + 2);
                    self.enter(
                        tree,
                        target,
                        Path { branch, probability, features, rows: path.rows.clone() },
                    )
                }
            };
            self.program.bias += probability * step.constants[side];
        }
        self.program.steps.push(Step { flags: step.flags | Step::OPENS, ..step });
    }

    /// Replaces a leaf by the constant or the linear model that it holds.
    fn resolve(&self, tree: &'a Tree, target: Target<'a>) -> Target<'a> {
        let Target::Node(index) = target else { return target };
        let constant = tree.values_of(index)[self.program.output - tree.output];
        match (&tree.nodes[index].split, tree.nodes[index].linear.as_deref()) {
            (Some(_), _) => target,
            (None, Some(linear)) => Target::Linear { linear, constant, present: 0 },
            (None, None) => Target::Constant(constant),
        }
    }

    /// Queues the forks below a branch, and returns the branch's constant.
    fn enter(&mut self, tree: &'a Tree, target: Target<'a>, path: Path) -> f64 {
        match self.resolve(tree, target) {
            Target::Constant(constant) => return constant * self.background_weight(&path),
            Target::Node(index) => {
                let split = tree.nodes[index].split.as_ref().expect("leaves are resolved");
                let children = split.children();
                // Halved, so that their sum is finite.
                let [left, right] = children.map(|child| tree.nodes[child].cover / 2.0);
                let covers = if left + right > 0.0 { [left, right] } else { [1.0; 2] };
                let step = self.step_for(index, split);
                self.queue_split(step, split, covers, children.map(Target::Node), path);
            }
            // A fork for whether the next feature is missing, in which case the leaf is its constant.
            Target::Linear { linear, constant, present } if present < linear.terms.len() => {
                let (feature, test) =
                    (linear.terms[present].feature, SplitTest::AtMost(f64::INFINITY));
                let split = Split { feature, test, missing: Side::Right, gain: 0.0, left: 0 };
                let rest = Target::Linear { linear, constant, present: present + 1 };
                let step = self.step_for(0, &split);
                self.queue_split(
                    step,
                    &split,
                    [1.0, 0.0],
                    [rest, Target::Constant(constant)],
                    path,
                );
            }
            Target::Linear { linear, .. } => {
                linear.terms.iter().for_each(|term| self.queue_term(term, &path));
                return linear.intercept * self.background_weight(&path);
            }
        }
        0.0
    }

    /// A step with the `split`'s test, whose first branch is the left one.
    fn step_for(&mut self, node: usize, split: &Split) -> Step {
        let missing = if split.missing == Side::Left { Step::MISSING_IS_FIRST } else { 0 };
        let flags = Step::LEFT_IS_FIRST | missing;
        let step = Step { flags, slot: self.slot(split.feature), ..Step::default() };
        let codes = match &split.test {
            SplitTest::AtMost(threshold) => return Step { threshold: *threshold, ..step },
            SplitTest::OneOf(codes) => codes,
        };
        let words = codes.last().map_or(0, |code| code / 64 + 1);
        let all = &mut self.program.words;
        let first_word = *self.set_starts.entry(node).or_insert_with(|| {
            let start = all.len();
            all.resize(start + words as usize, 0);
            codes.iter().for_each(|&code| all[start + code as usize / 64] |= 1 << (code % 64));
            start as u32
        });
        Step { flags: flags | Step::HAS_SET, first_word, words, ..step }
    }

    /// Queues the forks of a split. Its `covers` matter only if there is no background.
    fn queue_split(
        &mut self,
        step: Step,
        split: &Split,
        covers: [f64; 2],
        [left, right]: [Target<'a>; 2],
        path: Path,
    ) {
        let mut queue = |[to_left, to_right]: [f64; 2], path: Path| {
            // The first branch is the less likely one.
            let (flags, targets) = match to_left <= to_right {
                true => (step.flags, [left, right]),
                false => (step.flags ^ Step::LEFT_IS_FIRST ^ Step::MISSING_IS_FIRST, [right, left]),
            };
            let fraction = to_left.min(to_right) / (to_left + to_right);
            self.tasks.push(Task::Open(Step { flags, fraction, ..step }, targets, path));
        };
        let Some(background) = &self.shap.background else { return queue(covers, path) };
        // Rows that have failed a test of this feature get no further, whichever way they would go.
        if path.last_test(step.slot).probability == 0.0 {
            return queue([0.0, 1.0], path);
        }
        let values = background.column(step.slot as usize);
        let (to_left, to_right): (Vec<usize>, Vec<usize>) =
            path.rows.iter().partition(|&&row| split.side(values[row]) == Side::Left);
        for (covers, rows) in [([1.0, 0.0], to_left), ([0.0, 1.0], to_right)] {
            if !rows.is_empty() {
                queue(covers, Path { rows: rows.into(), ..path.clone() });
            }
        }
    }

    /// Queues a fork that gives the row's own value of the `term` if its feature is known.
    fn queue_term(&mut self, term: &LinearTerm, path: &Path) {
        let slot = self.slot(term.feature);
        let if_unknown = match &self.shap.background {
            Some(background) if path.last_test(slot).probability > 0.0 => {
                let (values, rows) = (background.column(slot as usize), &path.rows);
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
        let numbers =
            [term.slope * self.background_weight(path), term.centre, term.lower, term.upper];
        self.program.words.extend(numbers.map(f64::to_bits));
        self.tasks.push(Task::Open(step, [0.0, if_unknown].map(Target::Constant), path.clone()));
    }

    /// The fraction of the background that the path's forks stand for.
    fn background_weight(&self, path: &Path) -> f64 {
        let background = self.shap.background.as_ref();
        background.map_or(1.0, |background| path.rows.len() as f64 / background.rows as f64)
    }

    fn slot(&self, feature: usize) -> u32 {
        self.shap.features.partition_point(|&other| other < feature) as u32
    }

    fn sum(&mut self, slot: u32, other: u32) -> u32 {
        let [a, b] = [slot, other].map(|slot| self.shap.features[slot as usize]);
        let next = self.sums.len() as u32;
        *self.sums.entry(self.shap.cell(self.program.output, a, b)).or_insert(next)
    }

    fn table(&mut self, probability: f64) -> u32 {
        let next = self.tables.len() as u32;
        if probability == 1.0 {
            0
        } else {
            *self.tables.entry(probability.to_bits()).or_insert(next)
        }
    }
}

/// The keys in the order of their numbers, which count from 0.
fn keys_by_number<K: Copy + Default>(numbered: HashMap<K, u32>) -> Vec<K> {
    let mut keys = vec![K::default(); numbered.len()];
    numbered.into_iter().for_each(|(key, number)| keys[number as usize] = key);
    keys
}
