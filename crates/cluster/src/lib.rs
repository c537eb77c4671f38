//! The workers of one fit, joined by TCP. An engine such as Dask or Spark starts them, and tells
//! each the others' addresses and the job's secret.
//!
//! Each worker binds a [`Listener`], and joins the others in a [`Cluster`], which is a
//! [`Collective`](boskage_collective::Collective).

mod all_reduce;
mod handshake;
mod link;
mod listener;
mod network;

pub use all_reduce::Cluster;
pub use listener::Listener;

#[cfg(test)]
mod tests;
