//! The central promise: one model, byte for byte, however the work is done.

mod case;
mod cpu;
mod gpu;
mod options;
mod pinned;
mod reference;
mod reference_leaves;
mod runs;
mod shards;
