//! Collective communication, as in MPI: how the shards of one data-parallel fit agree.
//!
//! Each *shard* holds some of the rows and runs the whole training loop. Whatever the shards must
//! agree on, such as a histogram or a metric, goes through a [`Collective`]. It adds integers only,
//! so the result does not depend on the number of shards or on the order of the additions.
//!
//! | Shards | Collective |
//! |---|---|
//! | One | [`SingleProcess`] |
//! | Threads of one process, one for each GPU | [`ThreadCollective`] |
//! | Processes on several machines | `Cluster`, in the crate `boskage-cluster` |

mod shard;
mod threads;

use boskage_math::ExactSum;
use boskage_runtime::{Error, Result, error};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::shard::{RowNumbers, ShardContext};
pub use crate::threads::ThreadCollective;

/// One shard's connection to all the shards that train a model together.
///
/// Every shard must make the same calls in the same order. A call blocks until the others have made
/// it too, and fails if one of them has aborted or, on a cluster, has timed out.
pub trait Collective: Send + Sync {
    /// This shard's number, from 0.
    fn rank(&self) -> usize;

    /// The number of shards.
    fn size(&self) -> usize;

    /// Replaces each word with its wrapping sum over all shards.
    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()>;

    /// Returns every shard's bytes, in order of rank.
    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>>;

    /// Makes the other shards' calls fail, because this one has failed with `cause`.
    fn abort(&self, cause: &Error);
}

impl dyn Collective {
    /// An all-gather of any value: returns every shard's, in order of rank.
    pub fn share<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<Vec<T>> {
        if self.size() == 1 {
            return Ok(vec![value]);
        }
        let garbled = |cause| error!(Cluster, "workers could not exchange a message: {cause}");
        let messages = self.all_gather(postcard::to_allocvec(&value).map_err(garbled)?)?;
        messages.iter().map(|bytes| postcard::from_bytes(bytes).map_err(garbled)).collect()
    }

    /// An all-reduce of one count.
    pub fn total(&self, count: u64) -> Result<u64> {
        let mut words = [count as i64];
        self.all_reduce_sum(&mut words)?;
        Ok(words[0] as u64)
    }

    /// An all-reduce of exact floating-point sums.
    pub fn sum_exactly(&self, sums: &mut [ExactSum]) -> Result<()> {
        for sum in sums {
            // Carrying first leaves each word room for the other shards' terms.
            sum.carry();
            self.all_reduce_sum(sum.words_mut())?;
        }
        Ok(())
    }
}

/// The collective of a fit that has only one shard.
pub struct SingleProcess;

impl Collective for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn all_reduce_sum(&self, _: &mut [i64]) -> Result<()> {
        Ok(())
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        Ok(vec![bytes])
    }

    fn abort(&self, _: &Error) {}
}
