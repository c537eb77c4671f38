//! What one core can do at best, by the simplest loop for each thing.

use std::hint::black_box;
use std::time::Instant;

use boskage_math::{RandomKey, prefetch};
use boskage_runtime::LargeArray;

pub(crate) fn report() {
    const LINES: usize = 1 << 22;
    let draws = Vec::from_iter((0..LINES as u64).map(|at| RandomKey::new(0).draw(at)));
    let mut cells = [[0u64; 256]; 8];
    let update = least_ns_each(8 * 1024, || {
        for &word in black_box(&draws[..1024]) {
            for (column, bin) in cells.iter_mut().zip(word.to_le_bytes()) {
                column[usize::from(bin)] = column[usize::from(bin)].wrapping_add(word);
            }
        }
        black_box(&cells);
    });

    let mut lines = LargeArray::<[u64; 8]>::zeroed(LINES);
    lines.fill([1; 8]);
    let (lines, mut order) = (&lines[..], Vec::from_iter(0..LINES));
    let read = |order: &[usize]| {
        least_ns_each(LINES, || {
            let fetch = |ahead: &[usize]| {
                prefetch(std::ptr::from_ref(&lines[ahead[31]]).addr());
                lines[ahead[0]][0]
            };
            black_box(order.windows(32).map(fetch).sum::<u64>());
        })
    };
    let in_order = read(&order);
    // As the rows of 64 nodes lie.
    order.sort_by_key(|&line| draws[line] % 64);
    println!(
        "one core, in ns: {update:.2} to update a cell in the nearest cache, {in_order:.1} to read a \
         cache line of memory in order, {:.1} out of order",
        read(&order)
    );
}

fn least_ns_each(items: usize, mut work: impl FnMut()) -> f64 {
    let (began, mut least) = (Instant::now(), f64::INFINITY);
    while began.elapsed().as_millis() < 500 {
        let start = Instant::now();
        work();
        least = least.min(start.elapsed().as_secs_f64());
    }
    least * 1e9 / items as f64
}
