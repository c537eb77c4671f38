//! What every layer of Boskage runs on: the error type, a thread pool, memory checks, large arrays,
//! and memory-mapped and atomically replaced files.

mod column_key;
mod error;
mod free_memory;
mod helper_threads;
mod hints;
mod large_array;
mod mapped_file;
mod memory;
mod output_file;
mod thread_limit;
mod thread_pool;

pub use column_key::ColumnKey;
pub use error::{Error, ErrorKind, Result};
pub use hints::{did_you_mean, short_list};
pub use large_array::{LargeArray, zeroed_in_huge_pages};
pub use mapped_file::{MappedFile, ScratchFile};
pub use memory::{ensure_memory, has_room_for_threads};
pub use output_file::OutputFile;
pub use thread_limit::{set_thread_limit, thread_limit};
pub use thread_pool::{PerThread, StopCheck, ThreadPool, chunk_ranges, thread_index};
