//! Large arrays that are read in no order.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::{Pod, cast_slice_mut};

use crate::{Result, ScratchFile, chunk_ranges};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// An array in memory, or in a scratch file.
pub struct LargeArray<T> {
    items: NonNull<[T]>,
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: it owns its items, as a `Vec` does.
unsafe impl<T: Send> Send for LargeArray<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for LargeArray<T> {}

impl<T: Pod + Send + Sync> LargeArray<T> {
    /// It starts on a cache line, and lies in huge pages: with small ones, nearly every scattered
    /// read first waits for its address to be translated. A large one takes no memory until it is
    /// written, by whichever threads do that.
    pub fn zeroed(len: usize) -> Self {
        let size = len * size_of::<T>();
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let mut bytes: Vec<u8> = zeroed_in_huge_pages(size + alignment);
        let start = bytes.as_ptr().addr().wrapping_neg() % alignment;
        Self { items: cast_slice_mut(&mut bytes[start..][..size]).into(), _owner: Box::new(bytes) }
    }

    /// The zeros are written out, so that a full disk is an error now and no signal later.
    pub fn zeroed_in_file(len: usize) -> Result<Self> {
        let (mut file, size, zeros) = (ScratchFile::new()?, len * size_of::<T>(), vec![0; 1 << 16]);
        chunk_ranges(0..size.max(1), zeros.len())
            .try_for_each(|part| file.append(&zeros[..part.len()]))?;
        let mut bytes = file.into_memory()?;
        Ok(Self { items: cast_slice_mut(&mut bytes[..size]).into(), _owner: Box::new(bytes) })
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for LargeArray<T> {
    fn from(mut items: Vec<T>) -> Self {
        Self { items: items.as_mut_slice().into(), _owner: Box::new(items) }
    }
}

/// Huge pages are also several times quicker to get and to give back. Only Linux is asked for them.
pub fn zeroed_in_huge_pages<T: Pod>(len: usize) -> Vec<T> {
    let mut items = bytemuck::zeroed_vec(len);
    let bytes: &mut [u8] = cast_slice_mut(&mut items);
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

impl<T: Pod> Deref for LargeArray<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the owner keeps the items in place, and is never used to reach them.
        unsafe { self.items.as_ref() }
    }
}

impl<T: Pod> DerefMut for LargeArray<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { self.items.as_mut() }
    }
}

impl<T> fmt::Debug for LargeArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slab({})", self.items.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slab_of_any_size_is_aligned_and_zero() {
        for len in [0, 1, 1000, HUGE_PAGE / 8 + 3] {
            for slab in [LargeArray::<u64>::zeroed(len), LargeArray::zeroed_in_file(len).unwrap()] {
                assert_eq!((slab.len(), slab.as_ptr().addr() % CACHE_LINE), (len, 0));
                assert!(slab.iter().all(|&word| word == 0));
            }
        }
    }
}
