//! Large arrays for random access, such as the bin matrix: aligned, and backed by huge pages or by
//! a scratch file.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::{Pod, cast_slice_mut};

use crate::{Result, ScratchFile, chunk_ranges};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// A fixed-length array that derefs to a slice, whatever owns its memory.
pub struct LargeArray<T> {
    items: NonNull<[T]>,
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: it owns its items, as a `Vec` does.
unsafe impl<T: Send> Send for LargeArray<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for LargeArray<T> {}

impl<T: Pod + Send + Sync> LargeArray<T> {
    /// Zeros, aligned to a cache line and in huge pages: with small pages, nearly every random read
    /// is a TLB miss. A large array takes no memory until it is written, so threads can fault it in
    /// together.
    pub fn zeroed(len: usize) -> Self {
        let size = len * size_of::<T>();
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let mut bytes: Vec<u8> = zeroed_in_huge_pages(size + alignment);
        let start = padding_before(&bytes, alignment);
        Self { items: cast_slice_mut(&mut bytes[start..][..size]).into(), _owner: Box::new(bytes) }
    }

    /// Zeros in a memory-mapped scratch file. They are written out, so that a full disk is an error
    /// now instead of a `SIGBUS` later.
    pub fn zeroed_in_file(len: usize) -> Result<Self> {
        let size = len * size_of::<T>();
        let zeros = vec![0; 1 << 16];
        let mut file = ScratchFile::new()?;
        // An empty file cannot be mapped.
        for part in chunk_ranges(0..size.max(1), zeros.len()) {
            file.append(&zeros[..part.len()])?;
        }
        let mut bytes = file.into_writable_mapping()?;
        Ok(Self { items: cast_slice_mut(&mut bytes[..size]).into(), _owner: Box::new(bytes) })
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for LargeArray<T> {
    fn from(mut items: Vec<T>) -> Self {
        Self { items: items.as_mut_slice().into(), _owner: Box::new(items) }
    }
}

/// A vector of zeros. On Linux it asks for transparent huge pages, which are also several times
/// faster to fault in and to free.
pub fn zeroed_in_huge_pages<T: Pod>(len: usize) -> Vec<T> {
    let mut items = bytemuck::zeroed_vec(len);
    let bytes: &mut [u8] = cast_slice_mut(&mut items);
    let start = padding_before(bytes, HUGE_PAGE);
    let aligned = bytes.get_mut(start..).unwrap_or_default();
    let whole_pages = aligned.len() / HUGE_PAGE;
    ask_for_huge_pages(&mut aligned[..whole_pages * HUGE_PAGE]);
    items
}

/// How many of the `bytes` come before the first address that is a multiple of `alignment`.
fn padding_before(bytes: &[u8], alignment: usize) -> usize {
    bytes.as_ptr().addr().wrapping_neg() % alignment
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
        write!(f, "LargeArray({})", self.items.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_of_any_size_is_aligned_and_zero() {
        for len in [0, 1, 1000, HUGE_PAGE / 8 + 3] {
            for array in [LargeArray::<u64>::zeroed(len), LargeArray::zeroed_in_file(len).unwrap()]
            {
                assert_eq!((array.len(), array.as_ptr().addr() % CACHE_LINE), (len, 0));
                assert!(array.iter().all(|&word| word == 0));
            }
        }
    }
}
