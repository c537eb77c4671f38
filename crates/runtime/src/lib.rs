//! What every layer of Boskage runs on: one error type, worker threads, checks on memory, and
//! files that are replaced whole or not at all.

mod error;
mod mapping;
mod memory;
mod output_file;
mod slab;
mod spelling;
mod team;
mod threads;
mod workers;

pub use error::{Error, ErrorKind, Result};
pub use mapping::{Mapping, ScratchFile};
pub use memory::{ensure_memory, has_room_for_threads};
pub use output_file::OutputFile;
pub use slab::{Slab, zeroed_in_huge_pages};
pub use spelling::{did_you_mean, short_list};
pub use threads::{set_thread_limit, thread_limit};
pub use workers::{PerWorker, StopCheck, Workers, spans};
