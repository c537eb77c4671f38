//! The bins of derived features. They are fitted apart from those of the input columns, so that fits
//! that derive different features share the latter, and a binned dataset need not hold the former.

use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{Column, ColumnKey, Features};
use boskage_model::DerivedFeature;
use boskage_runtime::{Result, ThreadPool, did_you_mean, error};

use super::fit::fit_numbers;
use super::sample::BinningInput;
use super::{BinnedColumn, Binning};

/// What decides the derived features that do not depend on the labels, apart from the rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DerivationConfig {
    pub max_bin: usize,
    /// The positions of columns in the schema, in increasing order.
    pub calendar: Vec<usize>,
    pub text: Vec<usize>,
    /// Those of `arithmetic`.
    pub listed: Vec<DerivedFeature>,
    /// Those of the ordered categories that have a monotone constraint.
    pub ranks: Vec<DerivedFeature>,
    /// Those of the model that training continues from.
    pub inherited: Vec<DerivedFeature>,
}

/// Some derived features, with their values in the training table and their bins.
#[derive(Debug)]
pub(crate) struct DerivedBins {
    pub features: Vec<DerivedFeature>,
    values: Vec<Column<'static>>,
    /// Each one's `feature` is an index in `features`.
    columns: Vec<BinnedColumn>,
}

impl DerivedBins {
    /// Features that no new tree may split on, until they are [fitted](Self::fit).
    pub(crate) fn new(features: Vec<DerivedFeature>, values: Vec<Column<'static>>) -> Self {
        Self { features, values, columns: Vec::new() }
    }

    pub(crate) fn fit(
        mut self,
        max_bin: usize,
        weights: Option<&[f64]>,
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let mut features = Features::empty(self.values.first().map_or(0, Column::len));
        self.values.iter().for_each(|values| features.push(values.clone()));
        if features.count() > 0 {
            let input = BinningInput { features: &features, weights, context, thread_pool };
            self.columns = fit_numbers(input, max_bin)?;
        }
        Ok(self)
    }
}

impl Binning {
    /// These bins, followed by those of more features.
    pub(crate) fn with_derived(&self, derived: &DerivedBins) -> Self {
        let first = self.feature_count();
        let renumber = |column: &BinnedColumn| BinnedColumn {
            feature: first + column.feature,
            ..column.clone()
        };
        let columns = self.columns.iter().cloned().chain(derived.columns.iter().map(renumber));
        let mut binning = self.with_columns(self.schema.clone(), columns.collect());
        binning.transform.derived.extend_from_slice(&derived.features);
        binning.derived_values.extend_from_slice(&derived.values);
        binning
    }

    /// These bins with the `derived` features of that `config`, and without the `ignored` ones. Folds
    /// get the same result, and so share one bin matrix.
    pub(crate) fn cached_selection(
        &self,
        config: DerivationConfig,
        derived: &DerivedBins,
        ignored: &[ColumnKey],
    ) -> Result<Arc<Self>> {
        let mut cache = self.selection_cache.lock().unwrap();
        if let Some((cached_config, cached_ignored, cached)) = &*cache
            && (cached_config, &cached_ignored[..]) == (&config, ignored)
        {
            return Ok(Arc::clone(cached));
        }
        let mut binning = self.with_derived(derived);
        for key in ignored {
            let feature = binning.find_feature(key);
            let feature = feature.map_err(|error| error.about_parameter("ignored_features"))?;
            binning.columns.retain(|column| column.feature != feature);
        }
        Ok(Arc::clone(&cache.insert((config, ignored.to_vec(), Arc::new(binning))).2))
    }

    /// An input column, or else a derived feature by its name.
    fn find_feature(&self, key: &ColumnKey) -> Result<usize> {
        let (column, derived) = (self.schema.position(key), &self.transform.derived);
        let (Err(_), ColumnKey::Name(name), [_, ..]) = (&column, key, &derived[..]) else {
            return column;
        };
        let names = Vec::from_iter(derived.iter().map(|feature| feature.name(&self.schema)));
        let index = names.iter().position(|known| known == name).ok_or_else(|| {
            let known = self.schema.names().unwrap_or_default().iter().chain(&names);
            let hint = did_you_mean(name, known.map(String::as_str));
            error!(Parameter, "there is no column or derived feature {name:?}{hint}")
        })?;
        Ok(self.schema.kinds().len() + index)
    }
}
