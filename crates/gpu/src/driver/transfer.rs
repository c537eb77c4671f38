//! Large copies to and from the device.
//!
//! One thread cannot fill the bus from ordinary memory. So the data is cut into pieces, and every
//! thread passes its pieces through a pinned staging buffer and a stream of its own.

use std::sync::Arc;

use boskage_runtime::{PerThread, Result, ThreadPool};

use super::memory::Pinned;
use super::{Gpu, Stream};
use crate::repr::Ptr;

/// The size of a staging buffer, and so the best size for a piece.
pub(crate) const PIECE_BYTES: usize = 1 << 19;

/// Part of an upload. `content` is whatever the caller needs to produce its bytes.
pub(crate) struct Piece<T> {
    pub to: Ptr<u8>,
    pub bytes: usize,
    pub content: T,
}

/// Has `fill` write each piece into a staging buffer, sends it, and waits until all have arrived.
pub(crate) fn upload_pieces<T: Send>(
    gpu: &Arc<Gpu>,
    thread_pool: &ThreadPool,
    pieces: impl IntoIterator<Item = Piece<T>>,
    fill: impl Fn(T, &mut [u64]) + Sync,
) -> Result<()> {
    for_each_staged(gpu, thread_pool, pieces, |Piece { to, bytes, content }, stream, staging| {
        // A single row of a very wide table may not fit the staging buffer.
        let mut oversized = vec![0; if bytes > PIECE_BYTES { bytes.div_ceil(8) } else { 0 }];
        let words = if oversized.is_empty() { staging } else { &mut oversized };
        fill(content, words);
        stream.write(to, &bytemuck::cast_slice(words)[..bytes])?;
        stream.synchronize()
    })
}

/// Sends `bytes` as they are, and waits until they have arrived.
pub(crate) fn upload(
    gpu: &Arc<Gpu>,
    thread_pool: &ThreadPool,
    to: Ptr<u8>,
    bytes: &[u8],
) -> Result<()> {
    let pieces = bytes.chunks(PIECE_BYTES).enumerate().map(|(index, content)| Piece {
        to: to.plus(index * PIECE_BYTES),
        bytes: content.len(),
        content,
    });
    // With fewer threads, their copying is the limit rather than the bus.
    let is_limited_by_bus = thread_pool.count().min(bytes.len() / PIECE_BYTES) > 8;
    upload_pieces(gpu, thread_pool, pieces, |content, words| {
        let copied = if is_limited_by_bus { copy_past_cache(content, words) } else { 0 };
        bytemuck::cast_slice_mut(words)[copied..content.len()].copy_from_slice(&content[copied..]);
    })
}

/// Copies the whole words of `bytes` with non-temporal stores, since the GPU reads memory faster than it reads a
/// core's cache. Returns the number of bytes copied, which is 0 on a processor that has no such stores.
fn copy_past_cache(bytes: &[u8], words: &mut [u64]) -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_sfence, _mm_stream_si64};
        let (whole, rest) = bytes.as_chunks();
        // SAFETY: each store is to an element of `words`, and the fence orders them before any later access.
        unsafe {
            for (word, &value) in words[..whole.len()].iter_mut().zip(whole) {
                _mm_stream_si64(std::ptr::from_mut(word).cast(), i64::from_ne_bytes(value));
            }
            _mm_sfence();
        }
        bytes.len() - rest.len()
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = (bytes, words);
        0
    }
}

/// [`Stream::read_into`] on all threads. Most of its time goes to the page faults of fresh `values`.
pub(crate) fn download(
    stream: &Stream,
    thread_pool: &ThreadPool,
    from: Ptr<f64>,
    values: &mut [f64],
) -> Result<()> {
    const PIECE_LEN: usize = PIECE_BYTES / size_of::<f64>();
    if values.len() <= PIECE_LEN {
        return stream.read_into(from, values);
    }
    stream.synchronize()?;
    let pieces = values.chunks_mut(PIECE_LEN).enumerate();
    for_each_staged(stream.gpu(), thread_pool, pieces, |(index, piece), stream, staging| {
        let staging = bytemuck::cast_slice_mut(&mut staging[..piece.len()]);
        stream.read_into(from.plus(index * PIECE_LEN), staging)?;
        piece.copy_from_slice(staging);
        Ok(())
    })
}

/// Runs `task` on each item, with the thread's own stream and staging buffer. It must leave no copy
/// in flight.
fn for_each_staged<T: Send>(
    gpu: &Arc<Gpu>,
    thread_pool: &ThreadPool,
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T, &Stream, &mut [u64]) -> Result<()> + Sync,
) -> Result<()> {
    let per_thread = PerThread::<Option<(Stream, Pinned)>>::new(thread_pool);
    thread_pool.try_map(items, |item| {
        let mut local = per_thread.local();
        let (stream, pinned) = match &mut *local {
            Some(existing) => existing,
            vacant => vacant.insert((Stream::new(gpu)?, Pinned::new(gpu, PIECE_BYTES)?)),
        };
        // SAFETY: the memory is initialised, is on loan to this thread alone, and no copy is in flight.
        let staging =
            unsafe { std::slice::from_raw_parts_mut(pinned.host_ptr(0).cast(), PIECE_BYTES / 8) };
        task(item, stream, staging)
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_past_the_cache_writes_just_the_bytes_that_it_counts() {
        let bytes = Vec::from_iter(1..=45_u8);
        let mut words = [0; 6];
        let copied = copy_past_cache(&bytes[3..], &mut words);
        let (written, rest) = bytemuck::cast_slice::<_, u8>(&words).split_at(copied);
        assert_eq!(written, &bytes[3..][..copied]);
        assert!(rest.iter().all(|&byte| byte == 0));
    }
}
