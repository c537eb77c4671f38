//! The features of a fit, and their bins: the input columns, and what the parameters derive from them.

mod combined;
mod cross_fitted;
mod ranks;

use std::collections::BTreeSet;
use std::sync::Arc;

use boskage_data::{Column, ColumnKey, ColumnKind, Declared, Schema};
use boskage_model::{DerivedFeature, Model};
use boskage_runtime::{Result, bail, ensure};

use super::{Context, Inputs, Start};
use crate::binning::{
    BinLimits, Binning, BinningConfig, DerivationConfig, RareCategoryRule, TypedTable,
};
use crate::dataset::Dataset;
use crate::objective::{Targets, Task};
use crate::params::Settings;
use crate::split::constraints::monotone_by_feature;

/// What the features of one fit are made from.
pub(super) struct FeatureSetup<'s, 'a> {
    pub settings: &'s Settings,
    pub inputs: &'s Inputs<'s, 'a>,
    pub typed: &'s TypedTable<'s, 'a>,
    /// The names and kinds of the input columns, without their categories unless a model has them.
    pub schema: &'s Schema,
    pub task: &'s Task,
    /// Held-out rows have weight 0.
    pub targets: &'s Targets,
    pub context: &'s Context,
}

impl<'a> FeatureSetup<'_, 'a> {
    fn data(&self) -> &Dataset<'a> {
        self.inputs.data
    }

    /// No tree may split on the `offset_features`. A refit bins by the model's own thresholds.
    pub(super) fn bin(&self, offset_features: &[usize]) -> Result<Arc<Binning>> {
        let Self { settings, typed, context: Context { shard, thread_pool }, .. } = *self;
        if let Start::Refit(model) = self.inputs.start {
            return Binning::of_model(model, &typed.table, thread_pool).map(Arc::new);
        }
        let init_model = self.inputs.start.model();
        let derived = init_model.map_or(&[][..], |model| &model.transform.derived);
        let (fitted_earlier, inherited): (Vec<_>, Vec<_>) =
            derived.iter().cloned().partition(DerivedFeature::has_seen_labels);
        let ranked = self.ranked_columns()?;
        let config = DerivationConfig {
            max_bin: settings.max_bin,
            calendar: self.resolve("calendar", settings.calendar.listed(), Self::check_dates)?,
            text: self.resolve("text", settings.text.listed(), Self::check_text)?,
            listed: self.arithmetic().map_err(|error| error.about_parameter("arithmetic"))?,
            ranks: ranked.iter().map(|ranked| ranked.feature.clone()).collect(),
            inherited,
        };

        let base = init_model.map(|model| &model.schema);
        let mut unbinned_columns = self.unbinned_columns(&config.text, init_model)?;
        unbinned_columns.extend(ranked.into_iter().map(|ranked| (ranked.column, ranked.kind)));
        let of_columns = BinningConfig {
            limits: BinLimits::new(settings, self.schema)?,
            use_missing: settings.use_missing,
            zero_as_missing: settings.zero_as_missing,
            base_schema: base.cloned(),
            excluded_features: offset_features.to_vec(),
            unbinned_columns,
        };
        let binning = self.data().binning(typed, of_columns.clone(), shard, thread_pool)?;
        let binning = binning.without_rare_categories(
            RareCategoryRule::new(settings),
            base,
            &typed.table,
            self.data().weights(),
            &*shard.collective,
            thread_pool,
        )?;
        let combinations = self
            .combinations(&binning.schema)
            .map_err(|error| error.about_parameter("target_statistics"))?;
        let derives = !(config.calendar.is_empty()
            && config.text.is_empty()
            && config.listed.is_empty()
            && config.ranks.is_empty()
            && derived.is_empty()
            && combinations.is_empty());
        if !derives && settings.ignored_features.is_empty() {
            return Ok(binning);
        }
        Self::check_operands(&config.listed, &binning.schema)
            .map_err(|error| error.about_parameter("arithmetic"))?;

        let configs = (of_columns, config.clone());
        let derivation =
            self.data().derivation(typed, &binning.schema, configs, shard, thread_pool)?;
        let ignored = self.ignored_features(&derivation.bins.features);
        let binning = binning.cached_selection(config, &derivation.bins, &ignored)?;
        if derivation.corpora.is_empty() && combinations.is_empty() && fitted_earlier.is_empty() {
            return Ok(binning);
        }
        let cross_fitted = self.cross_fit(&derivation.corpora, &combinations, &binning)?;
        self.with_fitted_earlier(binning.with_derived(&cross_fitted), fitted_earlier).map(Arc::new)
    }

    /// The positions of the columns that a `parameter` lists, each of which must pass the `check`.
    fn resolve(
        &self,
        parameter: &'static str,
        keys: &[ColumnKey],
        check: fn(&Self, usize, &Column<'_>) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let resolve = |key| {
            let (feature, table) = (self.schema.position(key)?, &self.typed.table);
            let column = table.column(self.schema.find_columns(table)?[feature]);
            // All shards must fail together, though some may have no values.
            if self.context.collective().total((!column.is_all_missing()).into())? > 0 {
                check(self, feature, &column)?;
            }
            Ok(feature)
        };
        let positions: Result<BTreeSet<usize>> = keys.iter().map(resolve).collect();
        Ok(Vec::from_iter(positions.map_err(|error| error.about_parameter(parameter))?))
    }

    fn check_dates(&self, feature: usize, column: &Column<'_>) -> Result<()> {
        let key = self.schema.key(feature);
        ensure!(column.has_dates(), Parameter, "{key} holds {}, not dates", column.description());
        ensure!(
            monotone_by_feature(self.settings, self.schema)?[feature] == 0,
            Parameter,
            "{key} has a monotone constraint, which its weekday and other parts would break; drop one"
        );
        Ok(())
    }

    fn check_text(&self, feature: usize, column: &Column<'_>) -> Result<()> {
        let key = self.schema.key(feature);
        match column.declared() {
            Some(Declared::No | Declared::ByType) => Ok(()),
            Some(Declared::ByName) => {
                bail!(Parameter, "{key} is also listed as categorical; keep one")
            }
            None if self.data().binned.is_some() => bail!(
                Parameter,
                "a binned dataset holds only the bins of {key}, which did not look like free text; \
                 give the rows themselves"
            ),
            None => bail!(Parameter, "{key} holds {}, not text", column.description()),
        }
    }

    /// The columns of text, of groups and of positions, with the kinds that the model gives them.
    fn unbinned_columns(
        &self,
        text: &[usize],
        init_model: Option<&Model>,
    ) -> Result<Vec<(usize, ColumnKind)>> {
        let mut unbinned = Vec::from_iter(text.iter().map(|&feature| (feature, ColumnKind::Text)));
        let Settings { group_column, position_column, .. } = self.settings;
        for (parameter, key) in
            [("group_column", group_column), ("position_column", position_column)]
        {
            let Some(key) = key else { continue };
            let feature =
                self.schema.position(key).map_err(|error| error.about_parameter(parameter))?;
            ensure!(
                !text.contains(&feature),
                Parameter,
                "{key} is both the {parameter} and in text; keep one"
            );
            unbinned.push((feature, ColumnKind::Empty));
        }
        let Some(model) = init_model else { return Ok(unbinned) };
        let (needed, kinds) = (model.needed_features(), model.schema.kinds());
        for (feature, kind) in &unbinned {
            ensure!(
                kinds[*feature] == *kind || !needed.contains(feature),
                Parameter,
                "init_model reads {} as {}, so it cannot be in text or be the group_column; train a \
                 new model",
                model.schema.key(*feature),
                kinds[*feature].description()
            );
        }
        let still_text = (0..kinds.len()).filter(|&feature| kinds[feature] == ColumnKind::Text);
        let still_text =
            still_text.filter(|feature| unbinned.iter().all(|(other, _)| other != feature));
        unbinned.extend(Vec::from_iter(still_text.map(|feature| (feature, ColumnKind::Text))));
        Ok(unbinned)
    }

    /// The user's, the ranks of the columns among those, and the `derived` features whose sources may not
    /// interact.
    fn ignored_features(&self, derived: &[DerivedFeature]) -> Vec<ColumnKey> {
        let is_ignored = |column: usize| {
            let mut ignored = self.settings.ignored_features.iter();
            ignored.any(|key| self.schema.position(key).is_ok_and(|position| position == column))
        };
        let forbidden = derived.iter().filter(|feature| match feature {
            DerivedFeature::Rank(column, _) => is_ignored(column.0),
            _ => !self.may_interact(feature.sources()),
        });
        let forbidden = forbidden.map(|feature| feature.name(self.schema).into());
        self.settings.ignored_features.iter().cloned().chain(forbidden).collect()
    }
}
