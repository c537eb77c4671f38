//! Feature bundling: columns with few bins share one byte, so that one histogram update serves all.
//!
//! This is a lossless relative of exclusive feature bundling (Ke et al. 2017). That bundles columns
//! which are rarely non-zero together, and loses information where they are. Our byte holds a *code*,
//! which numbers the combinations of bins that occur in the table. So it covers exclusive columns
//! such as one-hot ones, but also columns that determine each other and small independent ones, and
//! it never changes a tree.

use boskage_collective::Collective;
use boskage_runtime::{LargeArray, Result, ThreadPool};
use boskage_train::binning::ColumnId;

/// A column is offered to this many of the latest bundles. Related columns tend to be neighbours.
const OPEN_BUNDLES: usize = 4;
const ROWS_PER_TASK: usize = 1 << 16;

/// One or more columns that are stored as a byte for each row.
#[derive(Debug)]
pub(crate) struct Bundle {
    /// By row.
    pub codes: LargeArray<u8>,
    pub columns: Vec<BundledColumn>,
}

#[derive(Debug)]
pub(crate) struct BundledColumn {
    pub id: ColumnId,
    pub bin_of_code: Vec<u8>,
}

impl Bundle {
    /// A bundle of one column, whose codes are the column's bins.
    pub(super) fn of_one(id: ColumnId, bin_count: usize, bins: LargeArray<u8>) -> Self {
        let bin_of_code = (0..bin_count).map(|bin| bin as u8).collect();
        Self { codes: bins, columns: vec![BundledColumn { id, bin_of_code }] }
    }

    pub(super) fn code_count(&self) -> usize {
        self.columns[0].bin_of_code.len()
    }

    /// Whether it has several columns, so that its codes are not bins.
    pub(super) fn is_shared(&self) -> bool {
        self.columns.len() > 1
    }

    /// Numbers a pair of our code and another bundle's, as `theirs * code_count + ours`.
    fn pair_numbering(&self) -> impl Fn(u8, u8) -> usize + Sync + use<> {
        let stride = self.code_count();
        move |ours, theirs| usize::from(theirs) * stride + usize::from(ours)
    }

    /// Whether a few runs of rows already hold more than `max_codes` pairs. That rules out most
    /// merges, without a pass over all the rows.
    fn sample_has_too_many_pairs(&self, other: &Self, max_codes: usize) -> bool {
        const RUNS: usize = 8;
        let pair_of = self.pair_numbering();
        let mut seen = vec![false; self.code_count() * other.code_count()];
        let mut distinct = 0;
        let spacing = self.codes.len().div_ceil(RUNS).max(1);
        for (ours, theirs) in self.codes.chunks(spacing).zip(other.codes.chunks(spacing)) {
            for (&ours, &theirs) in ours.iter().zip(theirs).take(4 * max_codes) {
                distinct += usize::from(!std::mem::replace(&mut seen[pair_of(ours, theirs)], true));
                if distinct > max_codes {
                    return true;
                }
            }
        }
        false
    }

    /// Takes in the other bundle's columns. The new code `c` stands for the pair `pairs[c]`.
    fn merge(&mut self, other: &Self, pairs: &[usize], thread_pool: &ThreadPool) -> Result<()> {
        let (pair_of, stride) = (self.pair_numbering(), self.code_count());
        let mut code_of_pair = vec![0; stride * other.code_count()];
        for (code, &pair) in pairs.iter().enumerate() {
            code_of_pair[pair] = code as u8;
        }
        let tasks = self.codes.chunks_mut(ROWS_PER_TASK).zip(other.codes.chunks(ROWS_PER_TASK));
        thread_pool.map(tasks, |(ours, theirs)| {
            for (ours, &theirs) in ours.iter_mut().zip(theirs) {
                *ours = code_of_pair[pair_of(*ours, theirs)];
            }
        })?;
        for BundledColumn { bin_of_code, .. } in &mut self.columns {
            *bin_of_code = pairs.iter().map(|pair| bin_of_code[pair % stride]).collect();
        }
        for BundledColumn { id, bin_of_code } in &other.columns {
            let bin_of_code = pairs.iter().map(|pair| bin_of_code[pair / stride]).collect();
            self.columns.push(BundledColumn { id: *id, bin_of_code });
        }
        Ok(())
    }
}

/// Bundles columns greedily. All shards make the same bundles, so that their histograms can be added.
pub(super) struct Bundler<'a> {
    pub bundles: Vec<Bundle>,
    max_codes: usize,
    thread_pool: &'a ThreadPool,
    collective: &'a (dyn Collective + 'static),
}

impl<'a> Bundler<'a> {
    pub(super) fn new(
        max_codes: usize,
        thread_pool: &'a ThreadPool,
        collective: &'a (dyn Collective + 'static),
    ) -> Self {
        Self { bundles: Vec::new(), max_codes, thread_pool, collective }
    }

    /// Merges `new` into one of the latest bundles that has room, or else appends it.
    pub(super) fn add(&mut self, new: Bundle) -> Result<()> {
        let open = if self.max_codes > 1 { OPEN_BUNDLES } else { 0 };
        for index in (0..self.bundles.len()).rev().take(open) {
            if let Some(pairs) = self.occurring_pairs(&self.bundles[index], &new)? {
                return self.bundles[index].merge(&new, &pairs, self.thread_pool);
            }
        }
        self.bundles.push(new);
        Ok(())
    }

    /// The pairs of codes that occur on any shard, in order. `None` if they exceed `max_codes`.
    fn occurring_pairs(&self, bundle: &Bundle, other: &Bundle) -> Result<Option<Vec<usize>>> {
        let has_too_many = bundle.sample_has_too_many_pairs(other, self.max_codes);
        if self.collective.total(has_too_many.into())? > 0 {
            return Ok(None);
        }
        let pair_of = bundle.pair_numbering();
        let possible = bundle.code_count() * other.code_count();
        let tasks = bundle.codes.chunks(ROWS_PER_TASK).zip(other.codes.chunks(ROWS_PER_TASK));
        let seen_by_task = self.thread_pool.map(tasks, |(ours, theirs)| {
            let mut seen = vec![false; possible];
            for (&ours, &theirs) in ours.iter().zip(theirs) {
                seen[pair_of(ours, theirs)] = true;
            }
            seen
        })?;
        let occurs = |&pair: &usize| seen_by_task.iter().any(|seen| seen[pair]);
        let on_this_shard = Vec::from_iter((0..possible).filter(occurs).take(self.max_codes + 1));
        let mut pairs = self.collective.share(on_this_shard)?.concat();
        pairs.sort_unstable();
        pairs.dedup();
        Ok((pairs.len() <= self.max_codes).then_some(pairs))
    }
}

#[cfg(test)]
mod tests {
    use boskage_collective::SingleProcess;
    use proptest::prelude::*;

    use super::*;

    fn bundled(columns: &[Vec<u8>], max_codes: usize) -> Vec<Bundle> {
        let thread_pool = &ThreadPool::new(2);
        let mut bundler = Bundler::new(max_codes, thread_pool, &SingleProcess);
        for (id, bins) in (0..).zip(columns) {
            bundler.add(Bundle::of_one(ColumnId(id), 8, bins.clone().into())).unwrap();
        }
        bundler.bundles
    }

    #[test]
    fn two_groups_of_one_hot_columns_share_a_byte() {
        let one_hot = |categories: usize, step: usize| {
            (0..categories).map(move |category| {
                Vec::from_iter((0..70_000).map(|row| u8::from(row / step % categories == category)))
            })
        };
        let bundles = bundled(&Vec::from_iter(one_hot(4, 1).chain(one_hot(40, 1700))), 256);
        assert_eq!(Vec::from_iter(bundles.iter().map(Bundle::code_count)), [160]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn codes_give_back_every_bin(
            columns in prop::collection::vec(
                (1..8_u8).prop_flat_map(|bins| prop::collection::vec(0..bins, 300)), 1..12),
            max_codes in 0..=256_usize,
        ) {
            let mut decoded = vec![Vec::new(); columns.len()];
            for Bundle { codes, columns } in bundled(&columns, max_codes) {
                for BundledColumn { id, bin_of_code } in columns {
                    decoded[id.index()].extend(codes.iter().map(|&code| bin_of_code[usize::from(code)]));
                }
            }
            prop_assert_eq!(decoded, columns);
        }
    }
}
