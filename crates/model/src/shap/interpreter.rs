//! Runs a [`TreeShapProgram`] on the CPU, with a row in each SIMD lane. The GPU's SHAP kernel does
//! the same arithmetic in the same order.

use std::ops::{Add, Mul, Sub};

use boskage_math::{Kernel, Lanes, MAX_WIDTH};

use super::{Step, TreeShapProgram};

/// How many vectors of rows take each step together, so that the step is decoded once for all.
const VECTORS: usize = 4;
/// The maximum number of rows in those vectors.
pub(super) const MAX_ROWS: usize = VECTORS * MAX_WIDTH;

/// A program and some rows. Slot `s` of row `i` is `values[s * stride + i]`, and the `totals` have
/// the same layout. `stride` is a multiple of [`MAX_ROWS`].
pub(super) struct Block<'a> {
    pub program: &'a TreeShapProgram,
    pub values: &'a [f64],
    pub totals: &'a mut [f64],
    pub stride: usize,
    pub rows: usize,
}

impl Kernel for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        if self.rows <= V::WIDTH { self.execute::<V, 1>() } else { self.execute::<V, VECTORS>() }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn execute<V: Lanes, const N: usize>(self) {
        let Self { program, values, totals, stride, rows } = self;
        let mut stack = Stack::<V, N>::new(program);
        for first in (0..rows).step_by(N * V::WIDTH) {
            stack.execute(&values[first..], stride);
            for (sum, &total) in stack.sums.iter_mut().zip(&program.totals) {
                let total = &mut totals[total * stride + first..];
                (RowVector::load(total) + *sum).store(total);
                *sum = RowVector::from(0.0);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Branch<V, const N: usize> {
    /// 1 for a hot row, and 0 for a cold one.
    hot: RowVector<V, N>,
    /// 0 for a row that has met a gate of 0 on its path, and otherwise 1.
    alive: RowVector<V, N>,
}

#[derive(Clone, Copy)]
struct BranchAtPoint<V, const N: usize> {
    reach: RowVector<V, N>,
    value: RowVector<V, N>,
}

struct Stack<'a, V, const N: usize> {
    program: &'a TreeShapProgram,
    branches: Vec<Branch<V, N>>,
    /// For each branch, one for each quadrature point.
    at_points: Vec<BranchAtPoint<V, N>>,
    /// The terms of the last fork's credit, point by point.
    credits: Vec<RowVector<V, N>>,
    sums: Vec<RowVector<V, N>>,
}

impl<'a, V: Lanes, const N: usize> Stack<'a, V, N> {
    #[inline(always)]
    fn new(program: &'a TreeShapProgram) -> Self {
        let (zero, one) = (RowVector::from(0.0), RowVector::from(1.0));
        Self {
            program,
            branches: vec![Branch { hot: one, alive: one }; program.branches],
            at_points: vec![
                BranchAtPoint { reach: one, value: zero };
                program.branches * program.points
            ],
            credits: vec![zero; program.points],
            sums: vec![zero; program.totals.len()],
        }
    }

    #[inline(always)]
    fn execute(&mut self, values: &[f64], stride: usize) {
        let mut next = 0;
        while let Some(step) = self.program.steps.get(next) {
            next += 1;
            let was_hot = self.branches[step.previous as usize].hot;
            if !step.is(Step::OPENS) {
                let hot = self.branches[step.branch as usize].hot;
                self.close(step, was_hot.mul_add((-step.fraction).into(), hot), None);
                continue;
            }
            let values = &values[step.slot as usize * stride..][..N * V::WIDTH];
            let hot = self.takes_first(step, values) * was_hot;
            let pull = was_hot.mul_add((-step.fraction).into(), hot);
            if step.is(Step::CLOSES) {
                let first = self.first_constant(step, values);
                self.close(step, pull, Some([first, step.constants[1].into()]));
            } else if !self.open(step, pull, [hot, was_hot - hot]) {
                next = step.second_start as usize;
            }
        }
    }

    /// 1 for the rows whose own value takes the first branch, and 0 for the others.
    #[inline(always)]
    fn takes_first(&self, step: &Step, values: &[f64]) -> RowVector<V, N> {
        let [left, missing] = [Step::LEFT_IS_FIRST, Step::MISSING_IS_FIRST]
            .map(|flag| f64::from(u8::from(step.is(flag))));
        let (mut rows, mut keys) =
            (RowVector::<V, N>::load(values), RowVector::<V, N>::load(values));
        if step.is(Step::HAS_SET) {
            // A category in the set gets the key 0, and any other 1. The step's threshold is 0.
            let (set, mut outside) = (self.words(step), [0.0; MAX_ROWS]);
            for (outside, code) in outside.iter_mut().zip(values.iter().map(|&code| code as u32)) {
                let word = set.get(code as usize / 64).unwrap_or(&0);
                *outside = f64::from((!word >> (code % 64)) as u32 & 1);
            }
            keys = RowVector::load(&outside);
        }
        for (value, key) in rows.0.iter_mut().zip(keys.0) {
            let goes_left = key.at_most(step.threshold.into());
            let if_present = V::select(goes_left, left.into(), (1.0 - left).into());
            // Only NaN differs from itself.
            *value = V::select(value.equals(*value), if_present, missing.into());
        }
        rows
    }

    #[inline(always)]
    fn first_constant(&self, step: &Step, values: &[f64]) -> RowVector<V, N> {
        if !step.is(Step::HAS_TERM) {
            return step.constants[0].into();
        }
        let [slope, centre, lower, upper] =
            [0, 1, 2, 3].map(|index| f64::from_bits(self.words(step)[index]));
        let mut rows = RowVector::<V, N>::load(values);
        for value in &mut rows.0 {
            let term = (value.clamp_min(lower).clamp_max(upper) - centre) * slope;
            *value = V::select(value.equals(*value), term, V::from(0.0));
        }
        rows
    }

    #[inline(always)]
    fn words(&self, step: &Step) -> &'a [u64] {
        &self.program.words[step.first_word as usize..][..step.words as usize]
    }

    /// The way down. Returns whether any row is alive on the first branch. If none is, skipping its
    /// forks changes no bit of the result.
    #[inline(always)]
    fn open(&mut self, step: &Step, pull: RowVector<V, N>, hot: [RowVector<V, N>; 2]) -> bool {
        let (table, branch) = (self.program.table(step.table), step.branch as usize);
        let (parent, [first, second]) =
            parent_and_branches(&mut self.at_points, step, table.len(), table.len());
        for (index, point) in table.iter().enumerate() {
            let reach = parent[index].reach * pull.mul_add(point.gate.into(), step.fraction.into());
            first[index] = BranchAtPoint { reach, value: step.constants[0].into() };
            second[index] = BranchAtPoint {
                reach: parent[index].reach - reach,
                value: step.constants[1].into(),
            };
        }
        let mut alive = self.branches[step.parent as usize].alive;
        self.branches[branch + 1] = Branch { hot: hot[1], alive };
        if step.fraction == 0.0 {
            alive = alive * hot[0];
        }
        self.branches[branch] = Branch { hot: hot[0], alive };
        step.fraction != 0.0 || alive.any()
    }

    /// The way up. A fork that was never opened has `constants` as its branches' values.
    #[inline(always)]
    fn close(
        &mut self,
        step: &Step,
        pull: RowVector<V, N>,
        constants: Option<[RowVector<V, N>; 2]>,
    ) {
        let table = self.program.table(step.table);
        let own = if constants.is_some() { 0 } else { table.len() };
        let (parent, [first, second]) =
            parent_and_branches(&mut self.at_points, step, table.len(), own);
        let mut credit = RowVector::from(0.0);
        for (index, point) in table.iter().enumerate() {
            let [first, second] = match constants {
                Some(constants) => constants,
                None => [first[index].value, second[index].value],
            };
            let (difference, parent) = (first - second, &mut parent[index]);
            let gate = pull.mul_add(point.gate.into(), step.fraction.into());
            parent.value = parent.value + gate.mul_add(difference, second);
            let effect = parent.reach * difference;
            credit = effect.mul_add(point.weight.into(), credit);
            if step.partners > 0 {
                self.credits[index] = effect * point.weight.into();
            }
        }
        let sum = &mut self.sums[step.sum as usize];
        *sum = *sum + pull * credit;
        if step.partners > 0 {
            self.credit_partners(step, pull);
        }
    }

    /// Credits the interactions of the fork's feature with the others on its path.
    #[inline(always)]
    fn credit_partners(&mut self, step: &Step, pull: RowVector<V, N>) {
        let if_cold = self.lifted(0);
        for partner in
            &self.program.partners[step.first_partner as usize..][..step.partners as usize]
        {
            let hot = self.branches[partner.branch as usize].hot;
            let credit = hot * self.lifted(partner.table) - if_cold;
            let sum = &mut self.sums[partner.sum as usize];
            *sum = *sum + pull * credit;
        }
    }

    /// The last fork's credit, with each point's term multiplied by its `lift` in the `table`.
    #[inline(always)]
    fn lifted(&self, table: u32) -> RowVector<V, N> {
        let mut sum = RowVector::from(0.0);
        for (credit, point) in self.credits.iter().zip(self.program.table(table)) {
            sum = credit.mul_add(point.lift.into(), sum);
        }
        sum
    }
}

/// The `points` entries of a fork's parent, and `own` entries of each of its two branches.
#[inline(always)]
fn parent_and_branches<'f, T>(
    all: &'f mut [T],
    step: &Step,
    points: usize,
    own: usize,
) -> (&'f mut [T], [&'f mut [T]; 2]) {
    let (parent, below) = all[step.parent as usize * points..].split_at_mut(points);
    let between = (step.branch - step.parent - 1) as usize * own;
    let (first, second) = below[between..].split_at_mut(own);
    (parent, [first, &mut second[..own]])
}

/// A number for each row in `N` vectors.
#[derive(Clone, Copy)]
struct RowVector<V, const N: usize>([V; N]);

impl<V: Lanes, const N: usize> RowVector<V, N> {
    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        let mut rows = Self::from(0.0);
        for (index, vector) in rows.0.iter_mut().enumerate() {
            *vector = V::load(&values[index * V::WIDTH..]);
        }
        rows
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        for (index, vector) in self.0.into_iter().enumerate() {
            vector.store(&mut values[index * V::WIDTH..]);
        }
    }

    #[inline(always)]
    fn mul_add(mut self, factor: Self, addend: Self) -> Self {
        for index in 0..N {
            self.0[index] = self.0[index].mul_add(factor.0[index], addend.0[index]);
        }
        self
    }

    /// Whether any is above 0. None may be negative.
    #[inline(always)]
    fn any(self) -> bool {
        let mut sum = self.0[0];
        for index in 1..N {
            sum = sum + self.0[index];
        }
        V::any(V::from(0.0).below(sum))
    }
}

impl<V: Lanes, const N: usize> From<f64> for RowVector<V, N> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([V::from(value); N])
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident),+) => {$(
        impl<V: Lanes, const N: usize> $trait for RowVector<V, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for index in 0..N {
                    self.0[index] = $trait::$method(self.0[index], other.0[index]);
                }
                self
            }
        }
    )+};
}

operators!(Add::add, Sub::sub, Mul::mul);
