//! The collective of some threads of one process.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use boskage_runtime::{Error, Result, bail};

use crate::Collective;

/// One member's handle.
pub struct ThreadCollective {
    rank: usize,
    shared: Arc<(Mutex<Meeting>, Condvar)>,
}

struct Meeting {
    /// By rank, for the exchange that is under way.
    offers: Vec<Option<Vec<u8>>>,
    /// Those of the last exchange. A member has read them before it can offer again.
    exchanged: Arc<Vec<Vec<u8>>>,
    is_aborted: bool,
}

impl ThreadCollective {
    pub fn of(size: usize) -> impl Iterator<Item = Self> {
        let meeting =
            Meeting { offers: vec![None; size], exchanged: Arc::default(), is_aborted: false };
        let shared = Arc::new((Mutex::new(meeting), Condvar::new()));
        (0..size).map(move |rank| Self { rank, shared: Arc::clone(&shared) })
    }

    /// Ends the others' waits, and all later ones.
    pub fn leave(&self) {
        self.meeting().is_aborted = true;
        self.shared.1.notify_all();
    }

    fn meeting(&self) -> MutexGuard<'_, Meeting> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn exchange(&self, bytes: Vec<u8>) -> Result<Arc<Vec<Vec<u8>>>> {
        let mut meeting = self.meeting();
        meeting.offers[self.rank] = Some(bytes);
        if meeting.offers.iter().all(Option::is_some) {
            meeting.exchanged =
                Arc::new(meeting.offers.iter_mut().flat_map(Option::take).collect());
            self.shared.1.notify_all();
        }
        while meeting.offers[self.rank].is_some() {
            if meeting.is_aborted {
                bail!(Cluster, "another device has failed");
            }
            meeting = self.shared.1.wait(meeting).unwrap_or_else(PoisonError::into_inner);
        }
        Ok(Arc::clone(&meeting.exchanged))
    }
}

impl Collective for ThreadCollective {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.meeting().offers.len()
    }

    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()> {
        let all = self.exchange(bytemuck::cast_slice(words).to_vec())?;
        for (_, theirs) in all.iter().enumerate().filter(|&(rank, _)| rank != self.rank) {
            for (word, &more) in words.iter_mut().zip(theirs.as_chunks().0) {
                *word = word.wrapping_add(i64::from_ne_bytes(more));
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
