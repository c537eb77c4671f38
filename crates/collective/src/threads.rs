//! A collective whose shards are threads of one process. They exchange messages in shared memory.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use boskage_runtime::{Error, Result, bail};

use crate::Collective;

/// One thread's handle on the group.
pub struct ThreadCollective {
    rank: usize,
    group: Arc<Group>,
}

struct Group {
    exchange: Mutex<Exchange>,
    /// Signalled when an exchange completes, or the group is aborted.
    changed: Condvar,
}

struct Exchange {
    /// By rank, the messages that have arrived for the exchange that is under way.
    pending: Vec<Option<Vec<u8>>>,
    /// The messages of the last exchange. They stay until every thread has read them, because the
    /// next exchange cannot complete before every thread has joined it.
    completed: Arc<Vec<Vec<u8>>>,
    is_aborted: bool,
}

impl ThreadCollective {
    /// Makes a group of `size` shards, and returns their handles in order of rank.
    pub fn of(size: usize) -> impl Iterator<Item = Self> {
        let exchange =
            Exchange { pending: vec![None; size], completed: Arc::default(), is_aborted: false };
        let group = Arc::new(Group { exchange: Mutex::new(exchange), changed: Condvar::new() });
        (0..size).map(move |rank| Self { rank, group: Arc::clone(&group) })
    }

    /// Aborts the group: the other threads' waits fail, now and later.
    pub fn leave(&self) {
        self.lock().is_aborted = true;
        self.group.changed.notify_all();
    }

    /// Ignores poisoning, because a thread that panics must still be able to leave.
    fn lock(&self) -> MutexGuard<'_, Exchange> {
        self.group.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Posts this thread's message, and waits for everyone's. The last to arrive wakes the others.
    fn exchange(&self, message: Vec<u8>) -> Result<Arc<Vec<Vec<u8>>>> {
        let mut exchange = self.lock();
        exchange.pending[self.rank] = Some(message);
        if exchange.pending.iter().all(Option::is_some) {
            let messages = exchange.pending.iter_mut().flat_map(Option::take).collect();
            exchange.completed = Arc::new(messages);
            self.group.changed.notify_all();
        }
        while exchange.pending[self.rank].is_some() {
            if exchange.is_aborted {
                bail!(Cluster, "another device has failed");
            }
            exchange = self.group.changed.wait(exchange).unwrap_or_else(PoisonError::into_inner);
        }
        Ok(Arc::clone(&exchange.completed))
    }
}

impl Collective for ThreadCollective {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.lock().pending.len()
    }

    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()> {
        let messages = self.exchange(bytemuck::cast_slice(words).to_vec())?;
        for (_, message) in messages.iter().enumerate().filter(|&(rank, _)| rank != self.rank) {
            for (word, &term) in words.iter_mut().zip(message.as_chunks().0) {
                *word = word.wrapping_add(i64::from_ne_bytes(term));
            }
        }
        Ok(())
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        self.exchange(bytes).map(Arc::unwrap_or_clone)
    }

    fn abort(&self, _: &Error) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_each_thread<T: Send>(size: usize, work: impl Fn(ThreadCollective) -> T + Sync) -> Vec<T> {
        std::thread::scope(|scope| {
            let spawn = |collective| scope.spawn(|| work(collective));
            let threads = Vec::from_iter(ThreadCollective::of(size).map(spawn));
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[test]
    fn every_thread_gets_the_sum_and_all_the_values() {
        on_each_thread(3, |collective| {
            let collective: &dyn Collective = &collective;
            for round in 0..100 {
                assert_eq!(
                    collective.total(round + collective.rank() as u64).unwrap(),
                    3 * round + 3
                );
                assert_eq!(collective.share(collective.rank()).unwrap(), [0, 1, 2]);
            }
        });
    }

    #[test]
    fn a_thread_that_leaves_ends_the_waits_of_the_others() {
        let failed = on_each_thread(3, |collective| {
            if collective.rank() == 1 {
                collective.leave();
                return false;
            }
            collective.all_reduce_sum(&mut [1]).is_err()
        });
        assert_eq!(failed, [true, false, true]);
    }
}
