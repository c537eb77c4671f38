//! The best that one core can do at the two things that bound the speed of building histograms:
//! updating a cell that is in cache, and fetching a row that is not.

use std::hint::black_box;
use std::time::Instant;

use boskage_math::{RandomKey, prefetch};
use boskage_runtime::LargeArray;

/// 256 MiB of cache lines, which is far more than any cache holds.
const LINES: usize = 1 << 22;

pub(crate) fn report() {
    let random = Vec::from_iter((0..LINES as u64).map(|index| RandomKey::new(0).draw(index)));
    let update = time_updates(&random[..1024]);

    let mut lines = LargeArray::<[u64; 8]>::zeroed(LINES);
    // Writing makes the system give each page memory of its own.
    lines.fill([1; 8]);
    let mut order = Vec::from_iter(0..LINES);
    let in_order = time_reads(&lines, &order);
    // The order in which the 64 nodes of a tree's seventh level read their rows.
    order.sort_by_key(|&line| random[line] % 64);
    let scattered = time_reads(&lines, &order);
    println!(
        "one core, in ns: {update:.2} to update a cell in the L1 cache, {in_order:.1} to read a cache \
         line of memory in order, {scattered:.1} out of order"
    );
}

/// Nanoseconds for each update of a histogram, where each of the `rows` holds eight bins.
fn time_updates(rows: &[u64]) -> f64 {
    let mut histogram = [[0u64; 256]; 8];
    fastest_ns_per_item(8 * rows.len(), || {
        for &row in black_box(rows) {
            for (column, bin) in histogram.iter_mut().zip(row.to_le_bytes()) {
                column[usize::from(bin)] = column[usize::from(bin)].wrapping_add(row);
            }
        }
        black_box(&histogram);
    })
}

/// Nanoseconds for each line that is read in this `order`, with prefetching.
fn time_reads(lines: &[[u64; 8]], order: &[usize]) -> f64 {
    const PREFETCH_DISTANCE: usize = 31;
    fastest_ns_per_item(order.len(), || {
        let read = |upcoming: &[usize]| {
            prefetch(std::ptr::from_ref(&lines[upcoming[PREFETCH_DISTANCE]]).addr());
            lines[upcoming[0]][0]
        };
        black_box(order.windows(PREFETCH_DISTANCE + 1).map(read).sum::<u64>());
    })
}

/// Repeats `work` for half a second, and divides its fastest run among its `items`.
fn fastest_ns_per_item(items: usize, mut work: impl FnMut()) -> f64 {
    let started = Instant::now();
    let mut fastest = f64::INFINITY;
    while started.elapsed().as_millis() < 500 {
        let run_started = Instant::now();
        work();
        fastest = fastest.min(run_started.elapsed().as_secs_f64());
    }
    fastest * 1e9 / items as f64
}
