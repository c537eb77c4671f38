//! Large arrays that are read in no order.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// An array that starts on a cache line, and lies in huge pages: with small ones, nearly
/// every scattered read first waits for its address to be translated.
pub struct Slab<T> {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Slab<T> {
    /// A large one takes no memory until it is written, by whichever threads do that.
    pub fn zeroed(len: usize) -> Self {
        let size = len * size_of::<T>();
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let bytes: Vec<u8> = zeroed_in_huge_pages(size + alignment);
        let start = bytes.as_ptr().addr().wrapping_neg() % alignment;
        Self { bytes, start, len, items: PhantomData }
    }
}

/// Huge pages are also several times quicker to get and to give back. Only Linux is asked for them.
pub fn zeroed_in_huge_pages<T: Pod>(len: usize) -> Vec<T> {
    let mut items = bytemuck::zeroed_vec(len);
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut items);
    let start = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let rest = bytes.get_mut(start..).unwrap_or_default();
    let whole = rest.len() / HUGE_PAGE * HUGE_PAGE;
    ask_for_huge_pages(&mut rest[..whole]);
    items
}

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(pages: &mut [u8]) {
    if !pages.is_empty() {
        // SAFETY: the range is ours, and this advice changes no content. A refusal costs only speed.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &mut [u8]) {}

impl<T: Pod> Deref for Slab<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes[self.start..][..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Slab<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.bytes[self.start..][..self.len * size_of::<T>()])
    }
}

impl<T> fmt::Debug for Slab<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slab({})", self.len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slab_of_any_size_is_aligned_and_zero() {
        for len in [0, 1, 1000, HUGE_PAGE / 8 + 3] {
            let slab = Slab::<u64>::zeroed(len);
            assert_eq!((slab.len(), slab.as_ptr().addr() % CACHE_LINE), (len, 0));
            assert!(slab.iter().all(|&word| word == 0));
        }
    }
}
