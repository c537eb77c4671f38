//! Finds the best split in one tile's histogram.
//!
//! Numeric columns in groups are scanned by vectors, each lane a column: first through the
//! [`Screen`], and then exactly wherever that leaves a chance. All else goes to the plain search,
//! which defines what the vectors must find.

use std::cmp::Reverse;
use std::ops::Range;

use boskage_math::{F32Lanes, HALVES_ORDER as ORDER, I64Lanes, Kernel, Lanes};
use boskage_model::Side;
use boskage_train::binning::{Bin, Binning};
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::{BinTest, Candidate, Rule, SplitConfig, SplitRequest};

use crate::histogram::{Histogram, LANES, Line, Plane, pack, unpack};
use crate::layout::{Group, Member, Storage, Tile};
use crate::levels::Levels;
use crate::screen::{MIN_MERIT, Screen};

/// A group's bins are screened in up to this many stretches, of at least as many bins.
const STRETCHES: usize = 16;

/// One node's histograms for one tile, and what is asked of them.
pub(crate) struct Node<'a> {
    /// One for each output of the tree. The same cells are occupied in all.
    pub sums: &'a mut [Histogram],
    pub counts: Option<&'a mut Histogram>,
    pub request: &'a SplitRequest,
    pub split_config: &'a SplitConfig,
    pub binning: &'a Binning,
}

pub(crate) struct Scan<'a> {
    pub tile: &'a Tile,
    pub node: Node<'a>,
    pub scratch: &'a mut Scratch,
}

#[derive(Default)]
pub(crate) struct Scratch {
    stretches: Vec<Stretch>,
    levels: Levels,
}

/// Some thresholds of a group's columns.
struct Stretch {
    group: usize,
    bins: Range<usize>,
    missing: Side,
    /// The packed sums that go left before its first bin, if it was screened.
    start: Option<Line>,
    /// In [`ORDER`]. 0 in the lanes that are not to be scanned.
    merits: [f32; LANES],
}

impl Stretch {
    #[inline(always)]
    fn reaches(&self, bar: f32) -> bool {
        self.merits.iter().fold(false, |any, &merit| any | (merit >= bar))
    }
}

/// The best threshold so far among a tile's columns.
#[derive(Clone, Copy)]
struct Leader {
    score: f64,
    member: Member,
    bin: usize,
    missing: Side,
}

impl Leader {
    fn beats(self, other: Self) -> bool {
        let rank = |it: Self| (it.score, Reverse((it.member.id, it.bin, it.missing == Side::Left)));
        rank(self) > rank(other)
    }
}

impl Kernel for Scan<'_> {
    type Output = Option<Candidate>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Option<Candidate> {
        let Self { tile, mut node, scratch: Scratch { stretches, levels } } = self;
        if tile.storage == Storage::Lone {
            return levels.search_lone::<V>(&node, tile.groups[0].members[0].as_ref()?);
        }
        let screen = match (&*node.sums, &node.request.outputs[..]) {
            ([Histogram { gradients: None, load, .. }], [output]) => Screen::new(output, *load),
            _ => None,
        };
        let mut best = None;
        stretches.clear();
        for (index, group) in tile.groups.iter().enumerate() {
            // With nothing in its lines, each column has all the rows in one bin.
            if group.implies_zeros && !node.complete(group) {
                continue;
            }
            let mut wanted = [0.0; LANES];
            for (member, place) in group.members.iter().zip(ORDER) {
                match member.as_ref().filter(|member| node.request.allows(member.id)) {
                    Some(member)
                        if member.is_categorical || node.request.extra_trees_key.is_some() =>
                    {
                        best = Candidate::better(best, levels.search_lane::<V>(&node, member));
                    }
                    Some(_) => wanted[place] = 1.0,
                    None => {}
                }
            }
            if wanted != [0.0; LANES] {
                node.list_stretches::<V>((index, group), wanted, screen.as_ref(), stretches);
            }
        }

        // The most promising goes first, and sets a bar that few others reach.
        let mut tops = V::F32::new([0.0; LANES]);
        for stretch in &*stretches {
            tops = tops.max(V::F32::new(stretch.merits));
        }
        let top = tops.to_array().into_iter().fold(0.0, f32::max);
        if let Some(first) = stretches.iter().position(|stretch| stretch.reaches(top)) {
            stretches.swap(0, first);
        }
        let (mut leader, mut bar, mut tallies) = (None, MIN_MERIT, Vec::new());
        for stretch in &*stretches {
            if stretch.reaches(bar) {
                let group = &tile.groups[stretch.group];
                for first_lane in (0..LANES).step_by(V::WIDTH) {
                    let sweep = Sweep { group, stretch, first_lane };
                    if node.scan::<V>(sweep, bar, &mut tallies, &mut leader) {
                        bar = screen
                            .zip(leader)
                            .map_or(bar, |(screen, it)| screen.min_merit(it.score));
                    }
                }
            }
        }
        Candidate::better(best, leader.map(|leader| node.candidate(leader)))
    }
}

/// For one threshold: the score, the mean hessians on both sides, and the hessian in its bin.
type Tally<V> = [V; 4];

impl Node<'_> {
    /// Fills in a group's zero bins, unless all else in it is zero too.
    #[inline(always)]
    fn complete(&mut self, group: &Group) -> bool {
        let is_touched = self.sums[0].touches(group.lines.clone());
        if is_touched {
            for (sums, output) in self.sums.iter_mut().zip(&self.request.outputs) {
                sums.complete(group, output.total);
            }
            if let Some(counts) = &mut self.counts {
                counts.complete(group, self.request.all_rows());
            }
        }
        is_touched
    }

    /// For the lanes in which `wanted` is 1.
    #[inline(always)]
    fn list_stretches<V: Lanes>(
        &self,
        (index, group): (usize, &Group),
        wanted: [f32; LANES],
        screen: Option<&Screen>,
        stretches: &mut Vec<Stretch>,
    ) {
        let (sums, count) = (&self.sums[0], group.lines.len());
        let missing_cells = missing_cells(sums, group);
        let has_missing = missing_cells.iter().any(|cell| cell.hessian > 0);
        for missing in [Side::Right, Side::Left].into_iter().take(1 + usize::from(has_missing)) {
            let Some(screen) = screen else {
                stretches.push(Stretch {
                    group: index,
                    bins: 0..count,
                    missing,
                    start: None,
                    merits: wanted,
                });
                continue;
            };
            let mut left = Line([0; LANES]);
            if missing == Side::Left {
                left.0 = std::array::from_fn(|lane| pack(missing_cells[lane]));
            }
            let length = count.div_ceil(STRETCHES).max(STRETCHES);
            for (at, lines) in sums.plane.lines[group.lines.clone()].chunks(length).enumerate() {
                let (start, merits) = (Some(left), screen.merits::<V::F32>(lines, &mut left));
                let merits = (merits * V::F32::new(wanted)).to_array();
                let bins = at * length..at * length + lines.len();
                stretches.push(Stretch { group: index, bins, missing, start, merits });
            }
        }
    }

    /// Scores thresholds exactly, if any lane's merit reaches the `bar`. True if the leader changes.
    #[inline(always)]
    fn scan<V: Lanes>(
        &self,
        sweep: Sweep<'_>,
        bar: f32,
        tallies: &mut Vec<Tally<V>>,
        leader: &mut Option<Leader>,
    ) -> bool {
        let Sweep { group, stretch, first_lane } = sweep;
        let lanes = (0..V::WIDTH).filter(|lane| stretch.merits[ORDER[first_lane + lane]] >= bar);
        let contenders = lanes.filter_map(|lane| Some((lane, group.members[first_lane + lane]?)));
        if contenders.clone().next().is_none() {
            return false;
        }
        let (mut directions, mut has_changed) = ([0.0; LANES], false);
        for (lane, member) in contenders.clone() {
            directions[lane] = self.split_config.monotone_directions[member.id.index()];
        }
        self.tally(sweep, V::load(&directions), tallies);
        let (scores, bins) = self.first_highest(stretch.bins.start, tallies);
        for (lane, member) in contenders.filter(|&(lane, _)| scores[lane] > f64::NEG_INFINITY) {
            let (score, bin) = (scores[lane], bins[lane] as usize);
            let rival = Leader { score, member, bin, missing: stretch.missing };
            if leader.is_none_or(|leader| rival.beats(leader)) {
                (*leader, has_changed) = (Some(rival), true);
            }
        }
        has_changed
    }

    #[inline(always)]
    fn tally<V: Lanes>(&self, sweep: Sweep<'_>, direction: V, tallies: &mut Vec<Tally<V>>) {
        tallies.clear();
        tallies.resize(sweep.stretch.bins.len(), [V::from(0.0); 4]);
        for (sums, output) in self.sums.iter().zip(&self.request.outputs) {
            let (gain, form) = (output.gain.map(V::from), self.split_config.formula);
            sweep.run(
                (sums, sweep.stretch.start),
                output.total,
                tallies,
                #[inline(always)]
                |tally, left: (V, V), right, in_bin| {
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
        if let Some(counts) = &self.counts {
            let least = V::from(self.split_config.min_rows as f64);
            sweep.run(
                (counts, None),
                self.request.all_rows(),
                tallies,
                #[inline(always)]
                |tally, left: (V, V), right, _| {
                    let has_rows = least.at_most(left.1) & least.at_most(right.1);
                    tally[0] = V::select(has_rows, tally[0], V::from(f64::NEG_INFINITY));
                },
            );
        }
    }

    /// In each lane: the highest score of an occupied bin, and the first bin that has it.
    #[inline(always)]
    fn first_highest<V: Lanes>(
        &self,
        first_bin: usize,
        tallies: &[Tally<V>],
    ) -> ([f64; LANES], [f64; LANES]) {
        let least =
            V::from(if self.sums.len() > 1 { self.split_config.min_mean_hessian } else { 0.0 });
        let (zero, mut bin) = (V::from(0.0), V::from(first_bin as f64));
        let (mut best_score, mut best_bin) = (V::from(f64::NEG_INFINITY), zero);
        for &[score, left, right, in_bin] in tallies {
            let is_allowed = zero.below(in_bin) & least.at_most(left) & least.at_most(right);
            let leads = is_allowed & best_score.below(score);
            (best_score, best_bin) =
                (V::select(leads, score, best_score), V::select(leads, bin, best_bin));
            bin = bin + 1.0;
        }
        (best_score.to_array(), best_bin.to_array())
    }

    fn candidate(&self, Leader { score, member, bin, missing: side }: Leader) -> Candidate {
        let left = self.sums.iter().map(|sums| {
            let start = if side == Side::Left {
                missing_in(sums, &member)
            } else {
                GradientPair::default()
            };
            let cells =
                sums.plane.cells()[member.cell(0u8)..=member.cell(bin)].iter().step_by(LANES);
            start
                + match sums.gradients {
                    None => unpack(cells.sum()),
                    Some(_) => (0..=bin).fold(GradientPair::default(), |left, bin| {
                        left + sums.cell(member.cell(bin))
                    }),
                }
        });
        let missing = (missing_in(&self.sums[0], &member).hessian > 0).then_some(side);
        let rule = Rule { column: member.id, test: BinTest::AtMost(bin as Bin), missing };
        Candidate { score, rule, left: left.collect() }
    }
}

#[inline(always)]
fn missing_in(sums: &Histogram, member: &Member) -> GradientPair {
    match u32::from(member.missing_bin) < member.bins {
        true => sums.cell(member.cell(member.missing_bin)),
        false => GradientPair::default(),
    }
}

#[inline(always)]
fn missing_cells(sums: &Histogram, group: &Group) -> [GradientPair; LANES] {
    let mut cells = [GradientPair::default(); LANES];
    for (cell, member) in cells.iter_mut().zip(&group.members) {
        *cell = member.as_ref().map_or(*cell, |member| missing_in(sums, member));
    }
    cells
}

/// One vector's way through a stretch.
#[derive(Clone, Copy)]
struct Sweep<'a> {
    group: &'a Group,
    stretch: &'a Stretch,
    first_lane: usize,
}

impl Sweep<'_> {
    /// Calls `visit(tally, left, right, hessian in the bin)` for each bin in turn.
    ///
    /// Past a column's last value bin nothing is left for the right child, so those bins lose.
    #[inline(always)]
    fn run<V: Lanes>(
        self,
        (sums, start): (&Histogram, Option<Line>),
        total: GradientPair,
        tallies: &mut [Tally<V>],
        mut visit: impl FnMut(&mut Tally<V>, (V, V), (V, V), V),
    ) {
        let Self { group, stretch: Stretch { bins, missing, .. }, first_lane: lane } = self;
        assert!(lane + V::WIDTH <= LANES);
        let before = group.lines.start..group.lines.start + bins.start;
        let lines = before.end..before.end + bins.len();
        let with_missing = |plane: &Plane, part: fn(GradientPair) -> i64| {
            let mut start = plane.sum(before.clone());
            if *missing == Side::Left {
                let cells = start.iter_mut().zip(missing_cells(sums, group));
                cells.for_each(|(sum, cell)| *sum = sum.wrapping_add(part(cell)));
            }
            start
        };
        match &sums.gradients {
            // These sums are small enough for `f64` to be exact.
            None => {
                let total = (V::from(total.to_real().0), V::from(total.to_real().1));
                let start = start.unwrap_or_else(|| Line(with_missing(&sums.plane, pack)));
                let mut left = V::I64::load(&start.0[lane..]).halves();
                for (line, tally) in sums.plane.lines[lines].iter().zip(tallies) {
                    let cell = V::I64::load(&line.0[lane..]).halves();
                    left = (left.0 + cell.0, left.1 + cell.1);
                    visit(tally, left, (total.0 - left.0, total.1 - left.1), cell.1);
                }
            }
            Some(gradients) => {
                let total = (V::I64::from(total.gradient), V::I64::from(total.hessian));
                let mut left = (
                    V::I64::load(&with_missing(gradients, |cell| cell.gradient)[lane..]),
                    V::I64::load(&with_missing(&sums.plane, |cell| cell.hessian)[lane..]),
                );
                let lines = gradients.lines[lines.clone()].iter().zip(&sums.plane.lines[lines]);
                for ((gradients, hessians), tally) in lines.zip(tallies) {
                    let in_bin = V::I64::load(&hessians.0[lane..]);
                    left = (left.0 + V::I64::load(&gradients.0[lane..]), left.1 + in_bin);
                    let right = ((total.0 - left.0).to_real(), (total.1 - left.1).to_real());
                    visit(tally, (left.0.to_real(), left.1.to_real()), right, in_bin.to_real());
                }
            }
        }
    }
}
