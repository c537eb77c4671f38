//! What a fit works out from a dataset's table, and later fits reuse: the kinds of its columns, their
//! bins, and the derived features.
//!
//! On a cluster nothing is reused, since it also depends on the other shards, which may have changed.

use std::sync::{Arc, Mutex};

use boskage_collective::{Collective, ShardContext};
use boskage_data::Schema;
use boskage_runtime::{Result, ThreadPool};

use super::Dataset;
use crate::binning::{Binning, BinningConfig, DerivationConfig, TypedColumns, TypedTable};
use crate::derive::{Derivation, Shard};

/// Each holds the last result, with what it was made for.
#[derive(Debug, Default)]
pub(super) struct Caches {
    typed_columns: Cache<Option<Schema>, TypedColumns>,
    binning: Cache<BinningConfig, Binning>,
    derivation: Cache<(BinningConfig, DerivationConfig), Derivation>,
}

type Cache<K, T> = Mutex<Option<(K, Arc<T>)>>;

fn cached<K: PartialEq, T>(
    cache: &Cache<K, T>,
    key: K,
    collective: &(dyn Collective + 'static),
    make: impl FnOnce(&K) -> Result<T>,
) -> Result<Arc<T>> {
    let is_cacheable = collective.size() == 1;
    if is_cacheable
        && let Some((cached_key, cached)) = &*cache.lock().unwrap()
        && *cached_key == key
    {
        return Ok(Arc::clone(cached));
    }
    let made = Arc::new(make(&key)?);
    *cache.lock().unwrap() = is_cacheable.then(|| (key, Arc::clone(&made)));
    Ok(made)
}

impl<'a> Dataset<'a> {
    /// The table as a fit reads it, which may continue from a model with the `base` schema.
    pub(crate) fn typed_table(
        &self,
        base: Option<&Schema>,
        collective: &(dyn Collective + 'static),
    ) -> Result<TypedTable<'_, 'a>> {
        let make = |_: &_| TypedColumns::of(&self.table, base, collective);
        Ok(cached(&self.caches.typed_columns, base.cloned(), collective, make)?.apply(&self.table))
    }

    /// The bins of the input columns. `typed` is the dataset's own table.
    pub(crate) fn binning(
        &self,
        typed: &TypedTable<'_, '_>,
        config: BinningConfig,
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Arc<Binning>> {
        if let Some(binned) = self.binned.as_ref().filter(|_| config.unbinned_columns.is_empty()) {
            return Ok(Arc::clone(&binned.binning));
        }
        cached(&self.caches.binning, config, &*context.collective, |config| match &self.binned {
            Some(binned) => Ok(binned.binning.without_columns(&config.unbinned_columns)),
            None => Binning::fit(typed, self.weights(), config, context, thread_pool),
        })
    }

    /// The derived features that need no labels. `schema` is that of the bins of the first config.
    pub(crate) fn derivation(
        &self,
        typed: &TypedTable<'_, '_>,
        schema: &Schema,
        configs: (BinningConfig, DerivationConfig),
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Arc<Derivation>> {
        let shard = Shard { weights: self.weights(), context, thread_pool };
        cached(&self.caches.derivation, configs, &*context.collective, |(_, config)| {
            Derivation::fit(config, &typed.table, schema, shard)
        })
    }
}
