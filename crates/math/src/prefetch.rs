//! Software prefetching. It does nothing on processors other than x86-64 and ARM.

pub const CACHE_LINE: usize = 64;

/// Starts to fetch the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: usize) {
    prefetch_to::<true>(address);
}

/// Like [`prefetch`], for a line that is needed later. It stays out of the L1 cache.
#[inline(always)]
pub fn prefetch_far(address: usize) {
    prefetch_to::<false>(address);
}

/// Prefetches `items` that will be read in random order. Fetching them sequentially first halves
/// the time.
#[inline(always)]
pub fn prefetch_all<T>(items: &[T]) {
    let addresses = items.as_ptr_range();
    (addresses.start.addr()..addresses.end.addr()).step_by(CACHE_LINE).for_each(prefetch_far);
}

#[inline(always)]
fn prefetch_to<const INTO_L1: bool>(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match INTO_L1 {
            true => _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)),
            false => _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no memory or register.
    unsafe {
        match INTO_L1 {
            true => {
                std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
            }
            false => {
                std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
            }
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
