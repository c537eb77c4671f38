//! The central promise: the same data and parameters give the same model, byte for byte, however the
//! work is done.
//!
//! A seed makes a random [`case`]: a table from [`synthetic`], with parameters from [`options`]. The
//! tests in [`cpu`], [`gpu`] and [`shards`] train it in several ways, using [`runs`], and compare the
//! results with each other and with a naive [`reference`] trainer. [`pinned`] compares them with stored
//! hashes, so the order of the random draws that make a case must never change.

mod additive_start;
mod blends;
mod case;
mod cpu;
mod gpu;
mod growing_on_a_gpu;
mod options;
mod pinned;
mod rare_options;
mod raw_tables;
mod reference;
mod rng;
mod runs;
mod shards;
mod synthetic;
