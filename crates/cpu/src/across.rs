//! Sums a batch of histograms over all shards, in two messages.

use boskage_collective::Collective;
use boskage_runtime::Result;

use crate::histogram::{Histogram, LANES, Load};
use crate::pool::Pool;

/// `words` is scratch space.
pub(crate) fn sum_across<'p>(
    mut batch: Vec<(Histogram, &'p Pool)>,
    collective: &dyn Collective,
    words: &mut Vec<i64>,
) -> Result<impl Iterator<Item = Histogram> + use<'p>> {
    // Those whose totals fit in packed cells stay so, which halves the bytes.
    let sizes = batch.iter().map(|(Histogram { load, gradients, .. }, _)| {
        let is_unknown = load.0 == Load::UNKNOWN.0;
        [load.0 as i64, load.1 as i64, is_unknown.into(), gradients.is_some().into()]
    });
    let mut sizes = Vec::from_iter(sizes);
    collective.all_reduce_sum(sizes.as_flattened_mut())?;
    let alike = |((histogram, pool), sizes): ((Histogram, &'p Pool), [i64; 4])| {
        let [gradients, hessians, unknown, wide] = sizes.map(|size| size as u64);
        let load = if unknown > 0 { Load::UNKNOWN } else { Load(gradients, hessians) };
        let stays_packed = wide == 0 && load.fits_packed();
        let histogram =
            if stays_packed { histogram } else { histogram.widened(load, pool, |_, _| {}) };
        (Histogram { load, ..histogram }, pool)
    };
    batch = batch.into_iter().zip(sizes).map(alike).collect();

    let mut planes = Vec::new();
    for (Histogram { plane, gradients, .. }, pool) in &mut batch {
        for plane in [plane].into_iter().chain(gradients) {
            plane.touch_first(pool.lines());
            planes.push(&mut bytemuck::cast_slice_mut(&mut plane.lines)[..pool.lines() * LANES]);
        }
    }
    words.clear();
    planes.iter().for_each(|plane| words.extend_from_slice(plane));
    collective.all_reduce_sum(words)?;
    let mut totals = &words[..];
    for plane in planes {
        let (own, rest) = totals.split_at(plane.len());
        plane.copy_from_slice(own);
        totals = rest;
    }
    Ok(batch.into_iter().map(|(histogram, _)| histogram))
}
