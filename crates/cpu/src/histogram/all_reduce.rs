//! Sums a batch of histograms over all shards, in two all-reduces.

use boskage_collective::Collective;
use boskage_runtime::Result;

use super::{Histogram, PlanePool, SumBound};
use crate::bin_matrix::LANES;

/// Replaces each histogram with its sum over all shards. Each comes with the pool of its tile.
/// `message` is a buffer to reuse.
pub(crate) fn all_reduce(
    batch: &mut [(&mut Histogram, PlanePool<'_>)],
    collective: &dyn Collective,
    message: &mut Vec<i64>,
) -> Result<()> {
    agree_on_widths(batch, collective)?;

    let mut planes: Vec<&mut [i64]> = Vec::new();
    for (histogram, pool) in batch {
        for plane in histogram.planes_mut() {
            // Other shards may have touched any line.
            plane.touch(0..pool.lines);
            planes.push(&mut bytemuck::cast_slice_mut(&mut plane.lines)[..pool.lines * LANES]);
        }
    }
    message.clear();
    planes.iter().for_each(|plane| message.extend_from_slice(plane));
    collective.all_reduce_sum(message)?;
    let mut totals = &message[..];
    for plane in planes {
        let (own, rest) = totals.split_at(plane.len());
        plane.copy_from_slice(own);
        totals = rest;
    }
    Ok(())
}

/// Sums the bounds, and makes each histogram packed on all shards or wide on all. One whose total
/// fits stays packed, which halves its part of the message.
fn agree_on_widths(
    batch: &mut [(&mut Histogram, PlanePool<'_>)],
    collective: &dyn Collective,
) -> Result<()> {
    let mut summaries = Vec::from_iter(batch.iter().map(|(histogram, _)| {
        let bound = histogram.bound;
        let is_wide = !histogram.is_packed();
        [bound.gradient as i64, bound.hessian as i64, bound.is_unknown().into(), is_wide.into()]
    }));
    collective.all_reduce_sum(summaries.as_flattened_mut())?;
    for ((histogram, pool), summary) in batch.iter_mut().zip(summaries) {
        let [gradient, hessian, unknown_shards, wide_shards] = summary.map(|word| word as u64);
        histogram.bound =
            if unknown_shards > 0 { SumBound::UNKNOWN } else { SumBound { gradient, hessian } };
        if wide_shards > 0 || !histogram.bound.fits_packed() {
            histogram.widen(*pool);
        }
    }
    Ok(())
}
