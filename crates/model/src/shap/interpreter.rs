//! Runs a [`TreeShapProgram`] on the CPU, with a row in each lane. `kernels/explain.cu` does the same
//! arithmetic in the same order.

use std::ops::{Add, Mul, Sub};

use boskage_math::{Kernel, Lanes, MAX_WIDTH};

use super::{Step, TreeShapProgram};

/// How many vectors take each step together, so that it is read once for all of them.
const VECTORS: usize = 4;
/// The most rows that do.
pub(super) const MAX_ROWS: usize = VECTORS * MAX_WIDTH;

/// A tour for some rows. Slot `s` of row `i` is `values[s * stride + i]`, and the totals lie
/// likewise. `stride` is a multiple of [`MAX_ROWS`].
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
        if self.rows <= V::WIDTH { self.travel::<V, 1>() } else { self.travel::<V, VECTORS>() }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn travel<V: Lanes, const N: usize>(self) {
        let Self { program, values, totals, stride, rows } = self;
        let mut stack = Stack::<V, N>::new(program);
        for first in (0..rows).step_by(N * V::WIDTH) {
            stack.travel(&values[first..], stride);
            for (sum, &total) in stack.sums.iter_mut().zip(&program.totals) {
                let total = &mut totals[total * stride + first..];
                (Rows::load(total) + *sum).store(total);
                *sum = Rows::from(0.0);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Branch<V, const N: usize> {
    /// 1 or 0.
    hot: Rows<V, N>,
    /// 0 for a row that has met a gate of 0 on the way, and else 1.
    alive: Rows<V, N>,
}

/// A branch at one point.
#[derive(Clone, Copy)]
struct Flow<V, const N: usize> {
    reach: Rows<V, N>,
    value: Rows<V, N>,
}

struct Stack<'a, V, const N: usize> {
    program: &'a TreeShapProgram,
    branches: Vec<Branch<V, N>>,
    /// Branch after branch.
    flows: Vec<Flow<V, N>>,
    /// The terms of the last fork's credit, point by point.
    credits: Vec<Rows<V, N>>,
    sums: Vec<Rows<V, N>>,
}

impl<'a, V: Lanes, const N: usize> Stack<'a, V, N> {
    #[inline(always)]
    fn new(program: &'a TreeShapProgram) -> Self {
        let (zero, one) = (Rows::from(0.0), Rows::from(1.0));
        Self {
            program,
            branches: vec![Branch { hot: one, alive: one }; program.branches],
            flows: vec![Flow { reach: one, value: zero }; program.branches * program.points],
            credits: vec![zero; program.points],
            sums: vec![zero; program.totals.len()],
        }
    }

    #[inline(always)]
    fn travel(&mut self, values: &[f64], stride: usize) {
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

    /// 1 or 0.
    #[inline(always)]
    fn takes_first(&self, step: &Step, values: &[f64]) -> Rows<V, N> {
        let [left, missing] = [Step::LEFT_IS_FIRST, Step::MISSING_IS_FIRST]
            .map(|flag| f64::from(u8::from(step.is(flag))));
        let (mut rows, mut keys) = (Rows::<V, N>::load(values), Rows::<V, N>::load(values));
        if step.is(Step::HAS_SET) {
            // The threshold is 0, so this leaves the categories in the set at most that.
            let (set, mut outside) = (self.words(step), [0.0; MAX_ROWS]);
            for (outside, code) in outside.iter_mut().zip(values.iter().map(|&code| code as u32)) {
                let word = set.get(code as usize / 64).unwrap_or(&0);
                *outside = f64::from((!word >> (code % 64)) as u32 & 1);
            }
            keys = Rows::load(&outside);
        }
        for (value, key) in rows.0.iter_mut().zip(keys.0) {
            let goes_left = key.at_most(step.threshold.into());
            let if_present = V::select(goes_left, left.into(), (1.0 - left).into());
            *value = V::select(value.equals(*value), if_present, missing.into());
        }
        rows
    }

    #[inline(always)]
    fn first_constant(&self, step: &Step, values: &[f64]) -> Rows<V, N> {
        if !step.is(Step::HAS_TERM) {
            return step.constants[0].into();
        }
        let [slope, centre, lower, upper] =
            [0, 1, 2, 3].map(|at| f64::from_bits(self.words(step)[at]));
        let mut rows = Rows::<V, N>::load(values);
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

    /// Gives whether any row is alive on the first branch. If none is, its forks change no bit.
    #[inline(always)]
    fn open(&mut self, step: &Step, pull: Rows<V, N>, hot: [Rows<V, N>; 2]) -> bool {
        let (table, branch) = (self.program.table(step.table), step.branch as usize);
        let (parent, [first, second]) = flows(&mut self.flows, step, table.len(), table.len());
        for (at, point) in table.iter().enumerate() {
            let reach = parent[at].reach * pull.mul_add(point.gate.into(), step.fraction.into());
            first[at] = Flow { reach, value: step.constants[0].into() };
            second[at] = Flow { reach: parent[at].reach - reach, value: step.constants[1].into() };
        }
        let mut alive = self.branches[step.parent as usize].alive;
        self.branches[branch + 1] = Branch { hot: hot[1], alive };
        if step.fraction == 0.0 {
            alive = alive * hot[0];
        }
        self.branches[branch] = Branch { hot: hot[0], alive };
        step.fraction != 0.0 || alive.any()
    }

    /// A fork that was never opened has `constants` for its branches' values.
    #[inline(always)]
    fn close(&mut self, step: &Step, pull: Rows<V, N>, constants: Option<[Rows<V, N>; 2]>) {
        let table = self.program.table(step.table);
        let own = if constants.is_some() { 0 } else { table.len() };
        let (parent, [first, second]) = flows(&mut self.flows, step, table.len(), own);
        let mut credit = Rows::from(0.0);
        for (at, point) in table.iter().enumerate() {
            let [first, second] = match constants {
                Some(constants) => constants,
                None => [first[at].value, second[at].value],
            };
            let (gap, parent) = (first - second, &mut parent[at]);
            let gate = pull.mul_add(point.gate.into(), step.fraction.into());
            parent.value = parent.value + gate.mul_add(gap, second);
            let effect = parent.reach * gap;
            credit = effect.mul_add(point.weight.into(), credit);
            if step.partners > 0 {
                self.credits[at] = effect * point.weight.into();
            }
        }
        let sum = &mut self.sums[step.sum as usize];
        *sum = *sum + pull * credit;
        if step.partners > 0 {
            self.credit_partners(step, pull);
        }
    }

    #[inline(always)]
    fn credit_partners(&mut self, step: &Step, pull: Rows<V, N>) {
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

    #[inline(always)]
    fn lifted(&self, table: u32) -> Rows<V, N> {
        let mut sum = Rows::from(0.0);
        for (credit, point) in self.credits.iter().zip(self.program.table(table)) {
            sum = credit.mul_add(point.lift.into(), sum);
        }
        sum
    }
}

/// The `points` flows of a fork's parent, and `own` flows of each of its branches.
#[inline(always)]
fn flows<'f, T>(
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

/// A number for each of several vectors' rows.
#[derive(Clone, Copy)]
struct Rows<V, const N: usize>([V; N]);

impl<V: Lanes, const N: usize> Rows<V, N> {
    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        let mut rows = Self::from(0.0);
        for (at, vector) in rows.0.iter_mut().enumerate() {
            *vector = V::load(&values[at * V::WIDTH..]);
        }
        rows
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        for (at, vector) in self.0.into_iter().enumerate() {
            vector.store(&mut values[at * V::WIDTH..]);
        }
    }

    #[inline(always)]
    fn mul_add(mut self, factor: Self, addend: Self) -> Self {
        for at in 0..N {
            self.0[at] = self.0[at].mul_add(factor.0[at], addend.0[at]);
        }
        self
    }

    /// Whether any is above 0, if none is below.
    #[inline(always)]
    fn any(self) -> bool {
        let mut sum = self.0[0];
        for at in 1..N {
            sum = sum + self.0[at];
        }
        V::any(V::from(0.0).below(sum))
    }
}

impl<V: Lanes, const N: usize> From<f64> for Rows<V, N> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self([V::from(value); N])
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident),+) => {$(
        impl<V: Lanes, const N: usize> $trait for Rows<V, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for at in 0..N {
                    self.0[at] = $trait::$method(self.0[at], other.0[at]);
                }
                self
            }
        }
    )+};
}

operators!(Add::add, Sub::sub, Mul::mul);
