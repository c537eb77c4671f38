//! The central promise: one model, byte for byte, however the work is done.

mod case;
mod cpu;
mod gpu;
mod reference;
mod runs;
mod threads_as_cluster;
