//! The [`Collective`](boskage_collective::Collective) of a fit on several machines, over TCP.
//!
//! A scheduler such as Dask or Spark starts one *worker* process for each shard. Each worker binds a
//! [`Listener`]. The scheduler then hands all of them the list of [`Peer`]s and the job's secret, and
//! they join in a [`Cluster`].
//!
//! From the top down:
//!
//! | Module | Job |
//! |---|---|
//! | `listener` | Connects a worker to its neighbours |
//! | `all_reduce` | All-reduce and all-gather, as messages between neighbours |
//! | `network` | Delivers those messages, and detects and broadcasts failures |
//! | `hypercube` | Which workers are neighbours |
//! | `handshake`, `frame` | The bytes on a connection |

mod all_reduce;
mod frame;
mod handshake;
mod hypercube;
mod listener;
mod network;
#[cfg(test)]
mod tests;

pub use crate::all_reduce::Cluster;
pub use crate::listener::Listener;
pub use crate::network::Peer;
