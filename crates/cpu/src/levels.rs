//! Hands a column's occupied bins to the plain search.

use std::cmp::Reverse;

use boskage_math::Lanes;
use boskage_train::binning::Bin;
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::Candidate;
use boskage_train::split::column_search::{BinStats, ColumnSearch};
use boskage_train::split::gain::GainParams;

use crate::histogram::{LANES, Plane};
use crate::layout::Member;
use crate::scan::Node;

#[derive(Default)]
pub(crate) struct Levels {
    occupied: Vec<Bin>,
    /// The gradients and the hessians of those.
    sums: [Vec<f64>; 2],
    cells: Vec<BinStats<[GradientPair; 1]>>,
}

/// The bits of a node's first plane that hold hessians.
fn hessian_bits(node: &Node<'_>) -> i64 {
    if node.sums[0].gradients.is_some() { -1 } else { 0xffff_ffff }
}

impl Levels {
    /// Of a column in a group.
    #[inline(always)]
    pub(crate) fn search_lane<V: Lanes>(
        &mut self,
        node: &Node<'_>,
        member: &Member,
    ) -> Option<Candidate> {
        let (cells, bits, mut count) = (node.sums[0].plane.cells(), hessian_bits(node), 0);
        self.occupied.resize(self.occupied.len().max(member.bins as usize), 0);
        // Whether a bin is occupied is hard to predict, so each is written, and only then kept or not.
        for bin in 0..member.bins as usize {
            self.occupied[count] = bin as Bin;
            count += usize::from(cells[member.cell(bin)] & bits != 0);
        }
        self.search::<V>(node, member, count, |bin| member.cell(bin))
    }

    #[inline(always)]
    pub(crate) fn search_lone<V: Lanes>(
        &mut self,
        node: &Node<'_>,
        member: &Member,
    ) -> Option<Candidate> {
        if !node.request.allows(member.id) {
            return None;
        }
        let (plane, bits, mut count) = (&node.sums[0].plane, hessian_bits(node), 0);
        self.occupied.resize(self.occupied.len().max(member.bins as usize + LANES), 0);
        for run in Plane::runs(&plane.touched) {
            for (line, first) in
                plane.lines[run.clone()].iter().zip((run.start * LANES..).step_by(LANES))
            {
                let mask =
                    (0..LANES).fold(0, |mask, at| mask | u8::from(line.0[at] & bits != 0) << at);
                let bins = V::compress(std::array::from_fn(|at| (first + at) as Bin), mask);
                self.occupied[count..count + LANES].copy_from_slice(&bins);
                count += mask.count_ones() as usize;
            }
        }
        self.search::<V>(node, member, count, usize::from)
    }

    #[inline(always)]
    fn search<V: Lanes>(
        &mut self,
        node: &Node<'_>,
        member: &Member,
        occupied: usize,
        cell_of: impl Fn(Bin) -> usize,
    ) -> Option<Candidate> {
        let Node { request, split_config, binning, .. } = *node;
        let search = ColumnSearch {
            id: member.id,
            column: binning.column(member.id),
            request,
            split_config,
        };
        let rows = |bin| node.counts.as_ref().map_or(0, |it| it.cell(cell_of(bin)).hessian as u64);
        let occupied = self.occupied[..occupied].iter().copied();
        if let [only] = &*node.sums {
            let cell = |bin| BinStats { bin, sums: [only.cell(cell_of(bin))], rows: rows(bin) };
            self.cells.clear();
            match search
                .one_vs_rest_gain()
                .filter(|_| node.counts.is_none() && only.gradients.is_none())
            {
                None => self.cells.extend(occupied.map(cell)),
                Some(gain) => {
                    self.sums.iter_mut().for_each(Vec::clear);
                    self.sums[0].extend(
                        occupied.clone().map(|bin| only.cell(cell_of(bin)).gradient as f64),
                    );
                    self.sums[1]
                        .extend(occupied.clone().map(|bin| only.cell(cell_of(bin)).hessian as f64));
                    // The others can neither win alone nor be put in order.
                    let best = first_best::<V>(&self.sums, gain, node);
                    let least = request.outputs[0].categories.min_hessian;
                    let matters = |&(at, bin): &(usize, Bin)| {
                        self.sums[1][at] >= least || at == best || bin == member.missing_bin
                    };
                    self.cells
                        .extend(occupied.enumerate().filter(matters).map(|(_, bin)| cell(bin)));
                }
            }
            return search.best(&self.cells);
        }
        let sums = |bin| Vec::from_iter(node.sums.iter().map(|sums| sums.cell(cell_of(bin))));
        search.best(&Vec::from_iter(occupied.map(|bin| BinStats {
            bin,
            sums: sums(bin),
            rows: rows(bin),
        })))
    }
}

/// The place of the first level that scores best against the rest. The sums are exact in `f64`.
#[inline(always)]
fn first_best<V: Lanes>(
    [gradients, hessians]: &[Vec<f64>; 2],
    gain: GainParams,
    node: &Node<'_>,
) -> usize {
    let (gain, total) = (gain.map(V::from), node.request.outputs[0].total.to_real());
    let (mut scores, mut firsts) = (V::from(f64::NEG_INFINITY), V::from(0.0));
    for first in (0..gradients.len()).step_by(V::WIDTH) {
        let left = (V::load_padded(&gradients[first..]), V::load_padded(&hessians[first..]));
        let right = (V::from(total.0) - left.0, V::from(total.1) - left.1);
        let score = gain.split_score(node.split_config.formula, left, right, V::from(0.0));
        let leads = scores.below(score);
        (scores, firsts) =
            (V::select(leads, score, scores), V::select(leads, V::from(first as f64), firsts));
    }
    let (scores, firsts) = (scores.to_array(), firsts.to_array());
    let entries = (0..V::WIDTH).map(|lane| (scores[lane], Reverse(firsts[lane] as usize + lane)));
    entries.reduce(|a, b| if b > a { b } else { a }).map_or(0, |(_, place)| place.0)
}
