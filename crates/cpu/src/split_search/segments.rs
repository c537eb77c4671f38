//! The two stages of a [scan](super::scan), for one group of columns: cutting its bins into segments that
//! each have a bound, and sweeping through one segment's exact sums.

use std::ops::Range;

use boskage_math::{F32Lanes, I64Lanes, Kernel, Lanes};
use boskage_model::Side;
use boskage_train::fixed_point::GradientPair;

use super::screen::Screen;
use crate::bin_matrix::{Group, LANES, LaneColumn};
use crate::histogram::{Histogram, Line, Plane};
use crate::packed::pack;

const MAX_SEGMENTS_PER_GROUP: usize = 16;
const MIN_SEGMENT_BINS: usize = 16;

/// A range of thresholds in all of a group's columns, with the missing values on one side.
pub(super) struct Segment {
    pub group: usize,
    pub bins: Range<usize>,
    pub missing: Side,
    /// The packed sums that go left before the first bin, if screening has computed them.
    pub left_before: Option<Line>,
    /// The [`Screen`]'s bound for each lane, in [`HALVES_ORDER`](boskage_math::HALVES_ORDER). It is 0 in a lane that must not be
    /// scanned, and 1 in the others if there is no screen.
    pub merits: [f32; LANES],
}

impl Segment {
    #[inline(always)]
    pub(super) fn reaches(&self, min_merit: f32) -> bool {
        // Unlike `any`, this has no early exit, and so it vectorises.
        self.merits.iter().fold(false, |any, &merit| any | (merit >= min_merit))
    }
}

/// Appends a group's segments.
pub(super) struct ListSegments<'a> {
    pub histogram: &'a Histogram,
    pub group_index: usize,
    pub group: &'a Group,
    /// 1 for each lane to scan, and otherwise 0.
    pub lane_mask: [f32; LANES],
    pub screen: Option<&'a Screen>,
    pub segments: &'a mut Vec<Segment>,
}

impl Kernel for ListSegments<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { histogram, group_index, group, lane_mask, screen, segments } = self;
        let lines = &histogram.plane.lines[group.lines.clone()];
        let missing_cells = missing_cells(histogram, group);
        let has_missing = missing_cells.iter().any(|cell| cell.hessian > 0);
        let length = match screen {
            Some(_) => lines.len().div_ceil(MAX_SEGMENTS_PER_GROUP).max(MIN_SEGMENT_BINS),
            None => lines.len(),
        };
        for missing in [Side::Right, Side::Left].into_iter().take(1 + usize::from(has_missing)) {
            let first = segments.len();
            segments.extend((0..lines.len().div_ceil(length)).map(|index| Segment {
                group: group_index,
                bins: index * length..lines.len().min((index + 1) * length),
                missing,
                left_before: None,
                merits: lane_mask,
            }));
            let Some(&screen) = screen else { continue };
            let mut left = Line([0; LANES]);
            if missing == Side::Left {
                left.0 = std::array::from_fn(|lane| pack(missing_cells[lane]));
            }
            // This loop calls nothing, or its vectors would have to be saved around the call.
            for (segment, lines) in segments[first..].iter_mut().zip(lines.chunks(length)) {
                segment.left_before = Some(left);
                let merits = screen.top_merits::<V::F32>(lines, &mut left);
                segment.merits = (merits * V::F32::new(lane_mask)).to_array();
            }
        }
    }
}

#[inline(always)]
pub(super) fn missing_cell(histogram: &Histogram, column: &LaneColumn) -> GradientPair {
    if u32::from(column.missing_bin) < column.bins {
        histogram.cell(column.cell(column.missing_bin))
    } else {
        GradientPair::default()
    }
}

#[inline(always)]
fn missing_cells(histogram: &Histogram, group: &Group) -> [GradientPair; LANES] {
    let mut cells = [GradientPair::default(); LANES];
    for (cell, column) in cells.iter_mut().zip(&group.lanes) {
        if let Some(column) = column {
            *cell = missing_cell(histogram, column);
        }
    }
    cells
}

/// One SIMD vector's pass through a segment. A vector may be narrower than a group.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub group: &'a Group,
    pub segment: &'a Segment,
    pub first_lane: usize,
}

impl Sweep<'_> {
    /// Calls `visit(index in the segment, left, right, hessian in the bin)` for each bin in turn. `left` and `right`
    /// are the children's `(gradient, hessian)` for a threshold at that bin.
    ///
    /// The sweep runs past the last value bin of a short column. That is harmless: nothing is left
    /// for the right child there, so those thresholds are not allowed.
    #[inline(always)]
    pub(super) fn run<V: Lanes>(
        self,
        histogram: &Histogram,
        left_before: Option<Line>,
        total: GradientPair,
        mut visit: impl FnMut(usize, (V, V), (V, V), V),
    ) {
        let Self { group, segment: Segment { bins, missing, .. }, first_lane: lane } = self;
        assert!(lane + V::WIDTH <= LANES);
        let earlier_lines = group.lines.start..group.lines.start + bins.start;
        let lines = earlier_lines.end..earlier_lines.end + bins.len();
        // One plane's sums on the left of the first bin. `part` gives what that plane holds of a pair.
        let sum_left_before = |plane: &Plane, part: fn(GradientPair) -> i64| {
            let mut sums = plane.lane_sums(earlier_lines.clone());
            if *missing == Side::Left {
                let cells = sums.iter_mut().zip(missing_cells(histogram, group));
                cells.for_each(|(sum, cell)| *sum = sum.wrapping_add(part(cell)));
            }
            sums
        };
        match &histogram.gradients {
            // Packed sums are small enough to be added exactly as `f64`.
            None => {
                let total = (V::from(total.to_real().0), V::from(total.to_real().1));
                let start =
                    left_before.unwrap_or_else(|| Line(sum_left_before(&histogram.plane, pack)));
                let mut left = V::I64::load(&start.0[lane..]).halves();
                for (index, line) in histogram.plane.lines[lines].iter().enumerate() {
                    let (gradient, hessian) = V::I64::load(&line.0[lane..]).halves();
                    left = (left.0 + gradient, left.1 + hessian);
                    visit(index, left, (total.0 - left.0, total.1 - left.1), hessian);
                }
            }
            Some(gradients) => {
                let hessians = &histogram.plane;
                let total = (V::I64::from(total.gradient), V::I64::from(total.hessian));
                let mut left = (
                    V::I64::load(&sum_left_before(gradients, |cell| cell.gradient)[lane..]),
                    V::I64::load(&sum_left_before(hessians, |cell| cell.hessian)[lane..]),
                );
                let lines = gradients.lines[lines.clone()].iter().zip(&hessians.lines[lines]);
                for (index, (gradient_line, hessian_line)) in lines.enumerate() {
                    let hessian = V::I64::load(&hessian_line.0[lane..]);
                    left = (left.0 + V::I64::load(&gradient_line.0[lane..]), left.1 + hessian);
                    let right = ((total.0 - left.0).to_real(), (total.1 - left.1).to_real());
                    visit(index, (left.0.to_real(), left.1.to_real()), right, hessian.to_real());
                }
            }
        }
    }
}
