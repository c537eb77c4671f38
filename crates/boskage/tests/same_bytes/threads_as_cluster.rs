//! A collective whose members are threads.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use boskage_runtime::{Error, Result, error};
use boskage_train::Collective;

/// A member that ends drops its senders, which fails the others' calls.
struct Member {
    rank: usize,
    to: Mutex<Vec<Sender<Vec<u8>>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
}

pub(crate) fn members(size: usize) -> Vec<Arc<dyn Collective>> {
    let mut inboxes: Vec<Vec<_>> = (0..size).map(|_| Vec::new()).collect();
    let mut connect = |_| {
        let open = |inbox: &mut Vec<_>| {
            let (sender, receiver) = channel();
            inbox.push(receiver);
            sender
        };
        inboxes.iter_mut().map(open).collect::<Vec<_>>()
    };
    let outboxes: Vec<_> = (0..size).map(&mut connect).collect();
    let member = |(rank, (to, from))| {
        Arc::new(Member { rank, to: Mutex::new(to), from: Mutex::new(from) }) as _
    };
    outboxes.into_iter().zip(inboxes).enumerate().map(member).collect()
}

impl Collective for Member {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.from.lock().unwrap().len()
    }

    fn sum(&self, words: &mut [i64]) -> Result<()> {
        let all = self.gather(words.iter().flat_map(|word| word.to_le_bytes()).collect())?;
        words.fill(0);
        for bytes in all {
            assert_eq!(bytes.len(), 8 * words.len(), "the members are out of step");
            for (word, more) in words.iter_mut().zip(bytes.as_chunks().0) {
                *word = word.wrapping_add(i64::from_le_bytes(*more));
            }
        }
        Ok(())
    }

    fn gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        self.to.lock().unwrap().iter().for_each(|other| drop(other.send(bytes.clone())));
        let receive = |other: &Receiver<_>| {
            other.recv().map_err(|_| error!(Interrupted, "a member has gone"))
        };
        self.from.lock().unwrap().iter().map(receive).collect()
    }

    fn abort(&self, _: &Error) {
        self.to.lock().unwrap().clear();
    }
}
