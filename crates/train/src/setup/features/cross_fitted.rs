//! The features that learn from the labels: scores of text, and target statistics. Only a fit's own
//! training rows teach them, so each fold has its own.

use boskage_model::{DerivedFeature, Deriver, InputColumn};
use boskage_runtime::{Result, ensure};

use super::FeatureSetup;
use crate::binning::{Binning, DerivedBins};
use crate::derive::statistics::{self, Blocks};
use crate::derive::{Corpus, Shard, Target, scores};
use crate::setup::folds::{draws_by_group, time_keys};

/// A text or a combination gets a feature for at most this many classes or targets.
const MAX_TARGETS: usize = 32;

impl FeatureSetup<'_, '_> {
    pub(super) fn cross_fit(
        &self,
        corpora: &[Corpus],
        combinations: &[Vec<InputColumn>],
        binning: &Binning,
    ) -> Result<DerivedBins> {
        let (context, thread_pool) = (&self.context.shard, &*self.context.thread_pool);
        let shard = Shard { weights: self.targets.weights(), context, thread_pool };
        let (targets, draws) =
            (self.targets()?, draws_by_group(self.data(), self.settings, context)?);
        let mut fitted = Vec::new();
        for corpus in corpora {
            fitted.extend(scores::cross_fit(corpus, &targets, &draws, shard)?);
        }
        if !combinations.is_empty() {
            let (inputs, blocks) = (binning.features_of(&self.typed.table)?, self.blocks(&draws)?);
            let (rows, count) = (inputs.rows(), combinations.len() * (targets.len() + 1));
            let bytes = rows.saturating_mul(count * size_of::<f64>());
            thread_pool.ensure_memory(bytes, format_args!("{count} statistics of {rows} rows"))?;
            let by_combination = thread_pool.try_map(combinations, |columns| {
                statistics::cross_fit(columns, (&inputs, &binning.schema), &targets, &blocks)
            })?;
            fitted.extend(by_combination.into_iter().flatten());
        }
        let (features, values) = fitted.into_iter().unzip();
        DerivedBins::new(features, values).fit(
            self.settings.max_bin,
            shard.weights,
            context,
            thread_pool,
        )
    }

    fn blocks(&self, draws: &[u64]) -> Result<Blocks> {
        let weights = self.targets.weights();
        let [column] = self.settings.time_column.listed() else {
            return Ok(Blocks::folds(draws, weights));
        };
        ensure!(
            self.settings.group_column.is_none() && self.data().queries.is_none(),
            Parameter,
            "target_statistics can keep to the order of time or to groups, but not to both; drop one"
        );
        Ok(Blocks::forward(&time_keys(&self.typed.table, column)?, weights))
    }

    /// Each of the most frequent classes, or else each column of labels.
    fn targets(&self) -> Result<Vec<Target<'_>>> {
        let (targets, columns) = (self.targets, self.data().label_columns());
        let Some(classes) = self.task.classes.as_ref().filter(|classes| classes.len() > 2) else {
            let names = &self.data().target_names;
            let target = |column: usize| Target {
                name: names.get(column).cloned().or((columns > 1).then(|| column.to_string())),
                label_of: Box::new(move |row| targets.column(column)[row]),
            };
            return Ok((0..columns.min(MAX_TARGETS)).map(target).collect());
        };
        let mut counts = vec![0; classes.len()];
        targets.rows_with_weight().for_each(|row| counts[targets.labels()[row] as usize] += 1);
        self.context.collective().all_reduce_sum(&mut counts)?;
        let mut frequent = Vec::from_iter(0..classes.len());
        frequent.sort_by_key(|&class| -counts[class]);
        frequent.truncate(MAX_TARGETS);
        frequent.sort_unstable();
        let target = |class: usize| Target {
            name: Some(classes[class].to_text().into_owned()),
            label_of: Box::new(move |row| f64::from(targets.labels()[row] == class as f64)),
        };
        Ok(frequent.into_iter().map(target).collect())
    }

    /// Adds those of an initial model's `features` that this fit has not found again. Its trees need them,
    /// but new trees must not use them: they may have been fitted to these very rows.
    pub(super) fn with_fitted_earlier(
        &self,
        binning: Binning,
        mut features: Vec<DerivedFeature>,
    ) -> Result<Binning> {
        features.retain(|feature| !binning.transform.derived.contains(feature));
        if features.is_empty() {
            return Ok(binning);
        }
        let inputs = binning.features_of(&self.typed.table)?;
        let values =
            Deriver::new(&features, &binning.schema).columns(&inputs, &self.context.thread_pool)?;
        Ok(binning.with_derived(&DerivedBins::new(features, values)))
    }
}
