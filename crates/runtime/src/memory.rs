//! A failed allocation ends the process, so sizes that a mistake can blow up are tried out first.

use std::fmt::Display;

use crate::{Result, ensure};

/// Fails unless the system would grant `bytes` for `purpose`.
pub fn ensure_memory(bytes: usize, purpose: impl Display) -> Result<()> {
    const ALWAYS_GRANTED: usize = 1 << 26;
    let is_granted =
        || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok();
    ensure!(
        bytes < ALWAYS_GRANTED || is_granted(),
        Data,
        "{purpose} would take {:.1} GiB, which is more memory than the system grants",
        bytes as f64 / f64::from(1 << 30)
    );
    Ok(())
}
