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
use crate::column_search::{Cell, ColumnSearch, Outputs};
use crate::fixed_point::Sums;
use crate::gain::Form;
use crate::split::{BinTest, Candidate, Query, Rule, Rules};

pub(super) struct Scan<'a> {
    pub tile: &'a Tile,
    /// One for each output of the tree. The same cells are occupied in all.
    pub sums: &'a mut [Histogram],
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
            let (member, runs) = (&self.tile.members[0], Plane::runs(self.sums[0].touched()));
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
                if !self.sums[0].touches(group[0].lines()) {
                    continue;
                }
                for (sums, output) in self.sums.iter_mut().zip(&self.query.outputs) {
                    sums.complete(group, output.total);
                }
                let all_rows = Sums { gradient: 0, hessian: self.query.rows as i64 };
                self.counts.iter_mut().for_each(|counts| counts.complete(group, all_rows));
            }
            for members in group.chunks(V::WIDTH) {
                let mut by_vector = [false; LANES];
                for (member, by_vector) in members.iter().zip(&mut by_vector) {
                    if self.counts.is_some()
                        || self.query.lottery.is_some()
                        || member.is_categorical
                    {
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
        let (hessians, hessian_bits) = self.sums[0].hessians();
        let cell_of = |bin: usize| member.first_cell + bin * cells_apart;
        for bins in stretches {
            for bin in bins {
                occupied[count] = bin as Bin;
                count += usize::from(hessians[cell_of(bin)] & hessian_bits != 0);
            }
        }
        match &*self.sums {
            [only] => {
                self.search_cells(member, &occupied[..count], cell_of, |cell| [only.cell(cell)])
            }
            all => self.search_cells(member, &occupied[..count], cell_of, |cell| {
                Vec::from_iter(all.iter().map(|sums| sums.cell(cell)))
            }),
        }
    }

    fn search_cells<S: Outputs>(
        &self,
        member: &Member,
        occupied: &[Bin],
        cell_of: impl Fn(usize) -> usize,
        sums_in: impl Fn(usize) -> S,
    ) -> Option<Candidate> {
        let cell = |&bin: &Bin| {
            let cell = cell_of(bin.into());
            let rows = self.counts.as_ref().map_or(0, |counts| counts.cell(cell).hessian as u64);
            Cell { bin, sums: sums_in(cell), rows }
        };
        let (id, column) = (member.id, self.binning.column(member.id));
        ColumnSearch { id, column, query: self.query, rules: self.rules }
            .best(&Vec::from_iter(occupied.iter().map(cell)))
    }

    #[inline(always)]
    fn missing(&self, output: usize, member: &Member) -> Sums {
        let bin = usize::from(member.missing_bin);
        if bin < member.bins {
            self.sums[output].cell(member.first_cell + bin * LANES)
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
        let (mut has_missing, mut directions) = (false, [0.0; LANES]);
        for (lane, member) in members.iter().enumerate().filter(|&(lane, _)| wanted[lane]) {
            has_missing |= self.missing(0, member).hessian > 0;
            directions[lane] = self.rules.directions[member.id.index()];
        }
        for side in [Side::Right, Side::Left].into_iter().take(1 + usize::from(has_missing)) {
            let direction = V::load(&directions);
            let race = match (self.sums.len(), self.rules.form) {
                (1, Form::Plain) => self.race::<V>(Form::Plain, members, side, direction),
                (1, Form::General) => self.race::<V>(Form::General, members, side, direction),
                (_, form) => self.race_of_outputs::<V>(form, members, side, direction),
            };
            let (scores, bins) = (race.best_score.to_array(), race.best_bin.to_array());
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

    #[inline(always)]
    fn race<V: Lanes>(
        &self,
        form: Form,
        members: &[Member],
        missing: Side,
        direction: V,
    ) -> Race<V> {
        let (gain, mut race) = (self.query.outputs[0].gain.map(V::from), Race::new());
        self.sweep(
            0,
            members,
            missing,
            #[inline(always)]
            |left, right, in_bin| {
                race.enter(gain.split_score(form, left, right, direction), in_bin)
            },
        );
        race
    }

    /// Adds up the outputs' scores for each bin before the race.
    #[inline(always)]
    fn race_of_outputs<V: Lanes>(
        &self,
        form: Form,
        members: &[Member],
        missing: Side,
        direction: V,
    ) -> Race<V> {
        // The score, the mean hessians on both sides, and the hessian in the bin.
        let mut tallies = vec![[V::from(0.0); 4]; members[0].bins];
        for (index, output) in self.query.outputs.iter().enumerate() {
            let (gain, mut tallies) = (output.gain.map(V::from), tallies.iter_mut());
            self.sweep(
                index,
                members,
                missing,
                #[inline(always)]
                |left: (V, V), right, in_bin| {
                    let Some(tally) = tallies.next() else { return };
                    *tally = [
                        tally[0]
                            + gain.split_score(form, left, right, direction) * output.score_factor,
                        tally[1] + left.1 * output.hessian_factor,
                        tally[2] + right.1 * output.hessian_factor,
                        in_bin,
                    ];
                },
            );
        }
        let (least, mut race) = (V::from(self.rules.min_mean_hessian), Race::new());
        for [score, left, right, in_bin] in tallies {
            let is_allowed = least.at_most(left) & least.at_most(right);
            race.enter(V::select(is_allowed, score, V::from(f64::NEG_INFINITY)), in_bin);
        }
        race
    }

    /// Calls `visit(left, right, hessian in the bin)` for each bin of some columns in turn.
    ///
    /// Past a column's last value bin nothing is left for the right child, so those bins lose.
    #[inline(always)]
    fn sweep<V: Lanes>(
        &self,
        output: usize,
        members: &[Member],
        missing: Side,
        mut visit: impl FnMut((V, V), (V, V), V),
    ) {
        let (lane, lines) = (members[0].first_cell % LANES, members[0].lines());
        assert!(lane + V::WIDTH <= LANES);
        let mut start = [[0; LANES]; 2];
        for (lane, member) in members.iter().enumerate().filter(|_| missing == Side::Left) {
            Sums { gradient: start[0][lane], hessian: start[1][lane] } =
                self.missing(output, member);
        }
        let start = (V::Integers::load(&start[0]), V::Integers::load(&start[1]));
        let total = self.query.outputs[output].total;
        match &self.sums[output] {
            // These sums are small enough for `f64` to be exact.
            Histogram::Packed(plane, _) => {
                let total = (V::from(total.to_real().0), V::from(total.to_real().1));
                let mut left = (start.0.to_real(), start.1.to_real());
                for line in &plane.lines[lines] {
                    let cell = V::Integers::load(&line.0[lane..]).halves();
                    left = (left.0 + cell.0, left.1 + cell.1);
                    visit(left, (total.0 - left.0, total.1 - left.1), cell.1);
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
                    visit((left.0.to_real(), left.1.to_real()), right, cell.1.to_real());
                }
            }
        }
    }

    fn candidate(&self, Leader { score, member, bin, missing: side }: Leader) -> Candidate {
        let left = self.sums.iter().enumerate().map(|(output, sums)| {
            let start =
                if side == Side::Left { self.missing(output, &member) } else { Sums::default() };
            (0..=bin).fold(start, |left, bin| left + sums.cell(member.first_cell + bin * LANES))
        });
        let missing = (self.missing(0, &member).hessian > 0).then_some(side);
        let rule = Rule { column: member.id, test: BinTest::AtMost(bin as Bin), missing };
        Candidate { score, rule, left: left.collect() }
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
