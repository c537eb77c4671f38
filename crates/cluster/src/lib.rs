//! The workers of one fit, joined by TCP. An engine such as Dask or Spark starts them, and tells
//! each the others' addresses and the job's secret.
//!
//! Each worker binds a [`Listener`], and joins the others in a [`Cluster`], which is a
//! [`Collective`](boskage_collective::Collective).

mod admission;
mod butterfly;
mod link;
mod listener;
mod network;

pub use butterfly::Cluster;
pub use listener::Listener;

#[cfg(test)]
mod tests;
