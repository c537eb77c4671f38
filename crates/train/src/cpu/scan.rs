//! Finds the best split in one tile's histogram.
//!
//! Numeric columns of dense tiles are scanned by vectors, each lane a column. All else goes to the
//! plain search, which defines what the vectors must find.

use boskage_math::{Integers, Kernel, Lanes};
use boskage_model::Side;

use super::histogram::{Histogram, LANES, Plane};
use super::layout::{Member, Storage, Tile};
use crate::binning::{Bin, Binning};
use crate::fixed_point::Sums;
use crate::gain::Form;
use crate::split::{BinTest, Candidate, Cell, ColumnSearch, Query, Rule, Rules};

#[derive(Clone, Copy)]
pub(super) struct Scan<'a> {
    pub tile: &'a Tile,
    pub sums: &'a Histogram,
    pub counts: Option<&'a Histogram>,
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
    fn run<V: Lanes>(self) -> Option<Candidate> {
        if self.tile.storage == Storage::Sparse {
            return self.scan_sparse();
        }
        let (mut best, mut leader, mut cells) = (None, None, Vec::new());
        for members in self.tile.members.chunks(V::WIDTH) {
            let mut by_vector = [false; LANES];
            for (lane, member) in
                members.iter().enumerate().filter(|(_, it)| self.query.allows(it.id))
            {
                if self.counts.is_some() || self.binning.column(member.id).is_categorical() {
                    cells.clear();
                    let occupied =
                        (0..member.bins).filter_map(|bin| self.occupied(member, bin, LANES));
                    cells.extend(occupied);
                    best = Candidate::better(best, self.search(member, &cells));
                } else {
                    by_vector[lane] = true;
                }
            }
            if by_vector.contains(&true) {
                self.scan_lanes::<V>(members, by_vector, &mut leader);
            }
        }
        Candidate::better(best, leader.map(|leader| self.candidate(leader)))
    }
}

impl Scan<'_> {
    #[inline(always)]
    fn occupied(&self, member: &Member, bin: usize, cells_apart: usize) -> Option<Cell> {
        let index = member.first_cell + bin * cells_apart;
        let sums = self.sums.cell(index);
        let rows = || self.counts.map_or(0, |counts| counts.cell(index).hessian as u64);
        (sums.hessian > 0).then(|| Cell { bin: bin as Bin, sums, rows: rows() })
    }

    fn search(&self, member: &Member, cells: &[Cell]) -> Option<Candidate> {
        let column = self.binning.column(member.id);
        ColumnSearch { id: member.id, column, query: self.query, rules: self.rules }.best(cells)
    }

    /// Visits only the touched lines. A column with nothing there has all its rows in one bin.
    fn scan_sparse(&self) -> Option<Candidate> {
        let (mut best, mut cells) = (None, Vec::new());
        let mut members = &self.tile.members[..];
        for run in Plane::runs(self.sums.touched()) {
            let (mut next, end) = (run.start * LANES, run.end * LANES);
            while next < end
                && let Some(member) = members.first()
            {
                let member_end = member.first_cell + member.bins;
                if next < member_end {
                    let bins = next - member.first_cell..member_end.min(end) - member.first_cell;
                    if self.query.allows(member.id) {
                        cells.extend(bins.clone().filter_map(|bin| self.occupied(member, bin, 1)));
                    }
                    next += bins.len();
                } else {
                    self.finish_sparse(member, &mut cells, &mut best);
                    members = &members[ended_before(members, next)..];
                }
            }
        }
        members.iter().take(1).for_each(|member| self.finish_sparse(member, &mut cells, &mut best));
        best
    }

    /// The zero bin holds whatever the other `cells` do not.
    fn finish_sparse(&self, member: &Member, cells: &mut Vec<Cell>, best: &mut Option<Candidate>) {
        if cells.is_empty() {
            return;
        }
        let others = cells.iter().fold(Cell::default(), |total, &cell| total.plus(cell));
        let rows = if self.counts.is_some() { self.query.rows - others.rows } else { 0 };
        let bin = self.binning.column(member.id).zero_bin;
        let zeros = Cell { bin, sums: self.query.total - others.sums, rows };
        if zeros.sums.hessian > 0 {
            cells.insert(cells.partition_point(|cell| cell.bin < bin), zeros);
        }
        *best = Candidate::better(best.take(), self.search(member, cells));
        cells.clear();
    }

    fn missing(&self, member: &Member) -> Sums {
        let bin = usize::from(self.binning.column(member.id).missing_bin());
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
        let lines = first.first_cell / LANES..first.first_cell / LANES + first.bins;
        let start = (V::Integers::load(&start[0]), V::Integers::load(&start[1]));
        let (total, mut race) = (self.query.total, Race::<V>::new());
        match self.sums {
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

/// How many of the `members` end at or before `cell`. Most often it is the first alone.
fn ended_before(members: &[Member], cell: usize) -> usize {
    let has_ended = |member: &Member| member.first_cell + member.bins <= cell;
    if members.get(1).is_some_and(has_ended) { members.partition_point(has_ended) } else { 1 }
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
