//! Finds the best split in one tile's histogram.
//!
//! Numeric columns in groups are scanned by vectors, each lane a column. All else goes to the plain
//! search, which defines what the vectors must find.

use std::ops::Range;

use boskage_math::{Integers, Kernel, Lanes};
use boskage_model::Side;

use super::histogram::{Histogram, LANES, Plane};
use super::layout::{Member, Storage, Tile};
use crate::binning::{Bin, Binning};
use crate::fixed_point::Sums;
use crate::gain::Form;
use crate::split::{BinTest, Candidate, Cell, ColumnSearch, Query, Rule, Rules};

pub(super) struct Scan<'a> {
    pub tile: &'a Tile,
    pub sums: &'a mut Histogram,
    pub counts: Option<&'a mut Histogram>,
    pub query: &'a Query,
    pub rules: &'a Rules,
    pub binning: &'a Binning,
}

/// The best threshold so far among a tile's columns.
#[derive(Clone, Copy)]
struct Leader {
    score: f64,
    member: Member,
    bin: usize,
    missing: Side,
}

impl Kernel for Scan<'_> {
    type Output = Option<Candidate>;

    #[inline(always)]
    fn run<V: Lanes>(mut self) -> Option<Candidate> {
        if self.tile.storage == Storage::Lone {
            let (member, runs) = (&self.tile.members[0], Plane::runs(self.sums.touched()));
            return self.search(
                member,
                runs.map(|lines| lines.start * LANES..lines.end * LANES),
                1,
            );
        }
        let (mut best, mut leader) = (None, None);
        for group in self.tile.groups() {
            if self.tile.storage == Storage::Sparse {
                // With nothing here, each column has all the rows in one bin.
                if !self.sums.touches(group[0].lines()) {
                    continue;
                }
                self.sums.complete(group, self.query.total);
                let all_rows = Sums { gradient: 0, hessian: self.query.rows as i64 };
                self.counts.iter_mut().for_each(|counts| counts.complete(group, all_rows));
            }
            for members in group.chunks(V::WIDTH) {
                let mut by_vector = [false; LANES];
                for (member, by_vector) in members.iter().zip(&mut by_vector) {
                    if self.counts.is_some() || member.is_categorical {
                        best = Candidate::better(
                            best,
                            self.search(member, Some(0..member.bins), LANES),
                        );
                    } else {
                        *by_vector = self.query.allows(member.id);
                    }
                }
                if by_vector.contains(&true) {
                    self.scan_lanes::<V>(members, by_vector, &mut leader);
                }
            }
        }
        Candidate::better(best, leader.map(|leader| self.candidate(leader)))
    }
}

impl Scan<'_> {
    /// The plain search. The `stretches` of bins rise, and include all that are occupied.
    fn search(
        &self,
        member: &Member,
        stretches: impl IntoIterator<Item = Range<usize>>,
        cells_apart: usize,
    ) -> Option<Candidate> {
        if !self.query.allows(member.id) {
            return None;
        }
        // Whether a bin is occupied is hard to predict, so each is written, and only then kept or not.
        let (mut occupied, mut count) = (vec![0; member.bins.next_multiple_of(LANES)], 0);
        let (hessians, hessian_bits) = self.sums.hessians();
        let cell_of = |bin: usize| member.first_cell + bin * cells_apart;
        for bins in stretches {
            for bin in bins {
                occupied[count] = bin as Bin;
                count += usize::from(hessians[cell_of(bin)] & hessian_bits != 0);
            }
        }
        let cell = |&bin: &Bin| {
            let rows = self
                .counts
                .as_ref()
                .map_or(0, |counts| counts.cell(cell_of(bin.into())).hessian as u64);
            Cell { bin, sums: self.sums.cell(cell_of(bin.into())), rows }
        };
        let cells: Vec<Cell> = occupied[..count].iter().map(cell).collect();
        let column = self.binning.column(member.id);
        ColumnSearch { id: member.id, column, query: self.query, rules: self.rules }.best(&cells)
    }

    #[inline(always)]
    fn missing(&self, member: &Member) -> Sums {
        let bin = usize::from(member.missing_bin);
        if bin < member.bins {
            self.sums.cell(member.first_cell + bin * LANES)
        } else {
            Sums::default()
        }
    }

    #[inline(always)]
    fn scan_lanes<V: Lanes>(
        &self,
        members: &[Member],
        wanted: [bool; LANES],
        leader: &mut Option<Leader>,
    ) {
        let (mut missing, mut directions) = ([[0; LANES]; 2], [0.0; LANES]);
        for (lane, member) in members.iter().enumerate().filter(|&(lane, _)| wanted[lane]) {
            let sums = self.missing(member);
            (missing[0][lane], missing[1][lane]) = (sums.gradient, sums.hessian);
            directions[lane] = self.rules.directions[member.id.index()];
        }
        let sides = if missing[1] == [0; LANES] { 1 } else { 2 };
        for side in [Side::Right, Side::Left].into_iter().take(sides) {
            let start = if side == Side::Left { missing } else { [[0; LANES]; 2] };
            let (scores, bins) = match self.rules.form {
                Form::Plain => self.sweep::<V>(Form::Plain, members[0], start, directions),
                Form::General => self.sweep::<V>(Form::General, members[0], start, directions),
            };
            for (lane, &member) in members.iter().enumerate().filter(|&(lane, _)| wanted[lane]) {
                if leader.is_some_and(|it| scores[lane] < it.score) {
                    continue;
                }
                let rival =
                    Leader { score: scores[lane], member, bin: bins[lane] as usize, missing: side };
                let rank = |it: Leader| (it.score, std::cmp::Reverse((it.member.id, it.bin)));
                if rival.score > f64::NEG_INFINITY && leader.is_none_or(|it| rank(rival) > rank(it))
                {
                    *leader = Some(rival);
                }
            }
        }
    }

    /// Each lane's best score and its bin, where the left child starts with the sums in `start`.
    ///
    /// Past a column's last value bin nothing is left for the right child, so those bins lose.
    #[inline(always)]
    fn sweep<V: Lanes>(
        &self,
        form: Form,
        first: Member,
        start: [[i64; LANES]; 2],
        directions: [f64; LANES],
    ) -> ([f64; LANES], [f64; LANES]) {
        let (gain, direction) = (self.query.gain.map(V::from), V::load(&directions));
        let lane = first.first_cell % LANES;
        assert!(lane + V::WIDTH <= LANES);
        let lines = first.lines();
        let start = (V::Integers::load(&start[0]), V::Integers::load(&start[1]));
        let (total, mut race) = (self.query.total, Race::<V>::new());
        match &*self.sums {
            // These sums are small enough for `f64` to be exact.
            Histogram::Packed(plane, _) => {
                let total = (V::from(total.to_real().0), V::from(total.to_real().1));
                let start = (start.0.to_real(), start.1.to_real());
                let mut left = start;
                for line in &plane.lines[lines] {
                    let cell = V::Integers::load(&line.0[lane..]).halves();
                    left = (left.0 + cell.0, left.1 + cell.1);
                    let right = (total.0 - left.0, total.1 - left.1);
                    race.enter(gain.split_score(form, left, right, direction), cell.1);
                }
            }
            Histogram::Wide { gradients, hessians } => {
                let total = (V::Integers::from(total.gradient), V::Integers::from(total.hessian));
                let mut left = start;
                for cells in gradients.lines[lines.clone()].iter().zip(&hessians.lines[lines]) {
                    let cell = (
                        V::Integers::load(&cells.0.0[lane..]),
                        V::Integers::load(&cells.1.0[lane..]),
                    );
                    left = (left.0 + cell.0, left.1 + cell.1);
                    let right = ((total.0 - left.0).to_real(), (total.1 - left.1).to_real());
                    let score = gain.split_score(
                        form,
                        (left.0.to_real(), left.1.to_real()),
                        right,
                        direction,
                    );
                    race.enter(score, cell.1.to_real());
                }
            }
        }
        (race.best_score.to_array(), race.best_bin.to_array())
    }

    fn candidate(&self, Leader { score, member, bin, missing: side }: Leader) -> Candidate {
        let missing = self.missing(&member);
        let start = if side == Side::Left { missing } else { Sums::default() };
        let left = (0..=bin)
            .fold(start, |left, bin| left + self.sums.cell(member.first_cell + bin * LANES));
        let missing = (missing.hessian > 0).then_some(side);
        Candidate {
            score,
            rule: Rule { column: member.id, test: BinTest::AtMost(bin as Bin), missing },
            left,
        }
    }
}

/// The first occupied bin with the highest score, in each lane.
struct Race<V> {
    bin: V,
    best_bin: V,
    best_score: V,
}

impl<V: Lanes> Race<V> {
    #[inline(always)]
    fn new() -> Self {
        Self { bin: V::from(0.0), best_bin: V::from(0.0), best_score: V::from(f64::NEG_INFINITY) }
    }

    #[inline(always)]
    fn enter(&mut self, score: V, hessian_in_bin: V) {
        let leads = self.best_score.below(score) & V::from(0.0).below(hessian_in_bin);
        self.best_score = V::select(leads, score, self.best_score);
        self.best_bin = V::select(leads, self.bin, self.best_bin);
        self.bin = self.bin + 1.0;
    }
}
