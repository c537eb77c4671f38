//! Lets columns with few bins share one byte, so that a row takes one update for them all.
//!
//! The byte numbers the combinations of bins that occur. That covers columns that exclude each
//! other, such as one-hot ones, columns that follow from each other, and small independent ones.

use boskage_collective::Collective;
use boskage_runtime::{LargeArray, Result, ThreadPool};
use boskage_train::binning::ColumnId;

/// How many of the latest bundles a column is offered to. Related columns tend to be neighbours.
const OPEN_BUNDLES: usize = 4;
const ROWS_IN_TASK: usize = 1 << 16;

/// This shard's threads, and the other shards, which must find the same codes.
type Crew<'a> = (&'a ThreadPool, &'a (dyn Collective + 'static));

#[derive(Debug)]
pub(crate) struct Bundle {
    /// One for each row.
    pub codes: LargeArray<u8>,
    /// Its columns, each with its bin under each code.
    pub members: Vec<(ColumnId, Vec<u8>)>,
}

impl Bundle {
    /// Its codes are the column's bins.
    pub(crate) fn of_one(id: ColumnId, bin_count: usize, bins: LargeArray<u8>) -> Self {
        Self { codes: bins, members: vec![(id, (0..bin_count).map(|bin| bin as u8).collect())] }
    }

    pub(crate) fn code_count(&self) -> usize {
        self.members[0].1.len()
    }

    /// Where a pair of our code and the other's is, in a table of all pairs.
    fn place_of(&self) -> impl Fn(u8, u8) -> usize + Sync + use<> {
        let stride = self.code_count();
        move |ours, theirs| usize::from(theirs) * stride + usize::from(ours)
    }

    /// Whether a few stretches of rows already hold too many pairs. Most do, and that is quick.
    fn plainly_exceeds(&self, other: &Self, max_codes: usize) -> bool {
        const STRETCHES: usize = 8;
        let (place_of, mut pairs) = (self.place_of(), 0);
        let mut seen = vec![false; self.code_count() * other.code_count()];
        let stretch = self.codes.len().div_ceil(STRETCHES).max(1);
        let stretches = self.codes.chunks(stretch).zip(other.codes.chunks(stretch));
        stretches.flat_map(|(ours, theirs)| ours.iter().zip(theirs).take(4 * max_codes)).any(
            |(&ours, &theirs)| {
                pairs += usize::from(!std::mem::replace(&mut seen[place_of(ours, theirs)], true));
                pairs > max_codes
            },
        )
    }

    /// Takes in the other's columns, if `max_codes` then tell all rows apart.
    fn absorb(
        &mut self,
        other: &Self,
        max_codes: usize,
        (thread_pool, collective): Crew<'_>,
    ) -> Result<bool> {
        if collective.total(self.plainly_exceeds(other, max_codes).into())? > 0 {
            return Ok(false);
        }
        let (place_of, places) = (self.place_of(), self.code_count() * other.code_count());
        let parts = self.codes.chunks(ROWS_IN_TASK).zip(other.codes.chunks(ROWS_IN_TASK));
        let seen = thread_pool.map(parts, |(ours, theirs)| {
            let mut seen = vec![false; places];
            ours.iter()
                .zip(theirs)
                .for_each(|(&ours, &theirs)| seen[place_of(ours, theirs)] = true);
            seen
        })?;
        let here = Vec::from_iter(
            (0..places).filter(|&at| seen.iter().any(|seen| seen[at])).take(max_codes + 1),
        );
        let mut pairs = collective.share(here)?.concat();
        pairs.sort_unstable();
        pairs.dedup();
        if pairs.len() > max_codes {
            return Ok(false);
        }

        let mut code_of = vec![0; places];
        pairs.iter().enumerate().for_each(|(code, &place)| code_of[place] = code as u8);
        let stride = self.code_count();
        let parts = self.codes.chunks_mut(ROWS_IN_TASK).zip(other.codes.chunks(ROWS_IN_TASK));
        thread_pool.map(parts, |(ours, theirs)| {
            for (ours, &theirs) in ours.iter_mut().zip(theirs) {
                *ours = code_of[place_of(*ours, theirs)];
            }
        })?;
        for (_, bins) in &mut self.members {
            *bins = pairs.iter().map(|place| bins[place % stride]).collect();
        }
        self.members.extend(
            other
                .members
                .iter()
                .map(|(id, bins)| (*id, pairs.iter().map(|place| bins[place / stride]).collect())),
        );
        Ok(true)
    }
}

/// Adds `new` to one of the latest `bundles`, or else after them.
pub(crate) fn add(
    bundles: &mut Vec<Bundle>,
    new: Bundle,
    max_codes: usize,
    crew: Crew<'_>,
) -> Result<()> {
    for bundle in bundles.iter_mut().rev().take(OPEN_BUNDLES).filter(|_| max_codes > 1) {
        if bundle.absorb(&new, max_codes, crew)? {
            return Ok(());
        }
    }
    bundles.push(new);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bundled(columns: &[Vec<u8>], max_codes: usize) -> Vec<Bundle> {
        let mut bundles = Vec::new();
        for (id, bins) in (0..).zip(columns) {
            let new = Bundle::of_one(ColumnId(id), 8, bins.clone().into());
            add(
                &mut bundles,
                new,
                max_codes,
                (&ThreadPool::new(2), &boskage_collective::SingleProcess),
            )
            .unwrap();
        }
        bundles
    }

    #[test]
    fn two_groups_of_one_hot_columns_share_a_byte() {
        let one_hot = |levels: usize, step: usize| {
            (0..levels).map(move |level| {
                Vec::from_iter((0..70_000).map(|row| u8::from(row / step % levels == level)))
            })
        };
        let bundles = bundled(&Vec::from_iter(one_hot(4, 1).chain(one_hot(40, 1700))), 256);
        assert_eq!(Vec::from_iter(bundles.iter().map(Bundle::code_count)), [160]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn codes_give_back_every_bin(
            columns in prop::collection::vec(
                (1..8_u8).prop_flat_map(|bins| prop::collection::vec(0..bins, 300)), 1..12),
            max_codes in 0..=256_usize,
        ) {
            let mut decoded = vec![Vec::new(); columns.len()];
            for Bundle { codes, members } in bundled(&columns, max_codes) {
                for (id, bins) in members {
                    decoded[id.index()].extend(codes.iter().map(|&code| bins[usize::from(code)]));
                }
            }
            prop_assert_eq!(decoded, columns);
        }
    }
}
