//! The features of a fit, and their bins: the input columns, and what the parameters derive from them.

use std::collections::BTreeSet;
use std::sync::Arc;

use boskage_data::{Column, ColumnKey, ColumnKind, Declared, Schema};
use boskage_model::{DerivedFeature, Deriver, InputColumn, Model};
use boskage_runtime::{Result, bail, ensure};

use super::folds::draws_by_group;
use super::{Context, Inputs, Start};
use crate::binning::{
    Binning, BinningConfig, DerivationConfig, DerivedBins, RareCategoryRule, TypedTable,
};
use crate::dataset::Dataset;
use crate::derive::scores::{self, ScoreTarget};
use crate::derive::{Corpus, Shard};
use crate::objective::{Targets, Task};
use crate::params::Settings;
use crate::split::constraints::monotone_by_feature;

/// A column of text gets a score for at most this many classes or targets.
const MAX_SCORES: usize = 32;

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
        let is_score = |feature: &DerivedFeature| matches!(feature, DerivedFeature::Score(..));
        let (old_scores, inherited): (Vec<_>, Vec<_>) = derived.iter().cloned().partition(is_score);
        let config = DerivationConfig {
            max_bin: settings.max_bin,
            calendar: self.resolve("calendar", settings.calendar.listed(), Self::check_dates)?,
            text: self.resolve("text", settings.text.listed(), Self::check_text)?,
            inherited,
        };

        let base = init_model.map(|model| &model.schema);
        let of_columns = BinningConfig {
            max_bin: settings.max_bin,
            base_schema: base.cloned(),
            excluded_features: offset_features.to_vec(),
            unbinned_columns: self.unbinned_columns(&config.text, init_model)?,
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
        let derives = !(config.calendar.is_empty() && config.text.is_empty() && derived.is_empty());
        if !derives && settings.ignored_features.is_empty() {
            return Ok(binning);
        }

        let configs = (of_columns, config.clone());
        let derivation =
            self.data().derivation(typed, &binning.schema, configs, shard, thread_pool)?;
        let ignored = self.ignored_features(&derivation.bins.features);
        let binning = binning.cached_selection(config, &derivation.bins, &ignored)?;
        if derivation.corpora.is_empty() && old_scores.is_empty() {
            return Ok(binning);
        }
        let binning = binning.with_derived(&self.fit_scores(&derivation.corpora)?);
        self.with_old_scores(binning, old_scores).map(Arc::new)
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

    /// The columns of text and of groups, with the kinds that the model gives them.
    fn unbinned_columns(
        &self,
        text: &[usize],
        init_model: Option<&Model>,
    ) -> Result<Vec<(usize, ColumnKind)>> {
        let mut unbinned = Vec::from_iter(text.iter().map(|&feature| (feature, ColumnKind::Text)));
        if let Some(key) = &self.settings.group_column {
            let feature = self.schema.position(key);
            let feature = feature.map_err(|error| error.about_parameter("group_column"))?;
            ensure!(
                !text.contains(&feature),
                Parameter,
                "{key} is both the group_column and in text; keep one"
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

    /// The user's, and those of the `derived` features whose sources may not interact.
    fn ignored_features(&self, derived: &[DerivedFeature]) -> Vec<ColumnKey> {
        let groups_of = |&InputColumn(column): &InputColumn| {
            let is_it = |key| self.schema.position(key).is_ok_and(|position| position == column);
            let groups = self.settings.interaction_constraints.iter();
            Vec::from_iter(groups.map(|group| group.iter().any(is_it)))
        };
        let is_forbidden = |feature: &&DerivedFeature| {
            let [one, other] = feature.sources() else { return false };
            let (one, other) = (groups_of(one), groups_of(other));
            // The columns that are in no group form one more.
            one != other && !one.iter().zip(&other).any(|(&one, &other)| one && other)
        };
        let forbidden =
            derived.iter().filter(is_forbidden).map(|feature| feature.name(self.schema).into());
        self.settings.ignored_features.iter().cloned().chain(forbidden).collect()
    }

    /// The linear scores of each column of text. Only the fit's own training rows teach them.
    fn fit_scores(&self, corpora: &[Corpus]) -> Result<DerivedBins> {
        let Context { shard: context, thread_pool } = self.context;
        let shard = Shard { weights: self.targets.weights(), context, thread_pool };
        let (targets, draws) =
            (self.score_targets()?, draws_by_group(self.data(), self.settings, context)?);
        let mut scores = Vec::new();
        for corpus in corpora {
            scores.extend(scores::cross_fit(corpus, &targets, &draws, shard)?);
        }
        let (features, values) = scores.into_iter().unzip();
        DerivedBins::new(features, values).fit(
            self.settings.max_bin,
            shard.weights,
            context,
            thread_pool,
        )
    }

    /// Each of the most frequent classes, or else each column of labels.
    fn score_targets(&self) -> Result<Vec<ScoreTarget<'_>>> {
        let (targets, columns) = (self.targets, self.data().label_columns());
        let Some(classes) = self.task.classes.as_ref().filter(|classes| classes.len() > 2) else {
            let names = &self.data().target_names;
            let target = |column: usize| ScoreTarget {
                name: names.get(column).cloned().or((columns > 1).then(|| column.to_string())),
                label_of: Box::new(move |row| targets.column(column)[row]),
            };
            return Ok((0..columns.min(MAX_SCORES)).map(target).collect());
        };
        let mut counts = vec![0; classes.len()];
        targets.rows_with_weight().for_each(|row| counts[targets.labels()[row] as usize] += 1);
        self.context.collective().all_reduce_sum(&mut counts)?;
        let mut frequent = Vec::from_iter(0..classes.len());
        frequent.sort_by_key(|&class| -counts[class]);
        frequent.truncate(MAX_SCORES);
        frequent.sort_unstable();
        let target = |class: usize| ScoreTarget {
            name: Some(classes[class].to_text().into_owned()),
            label_of: Box::new(move |row| f64::from(targets.labels()[row] == class as f64)),
        };
        Ok(frequent.into_iter().map(target).collect())
    }

    /// Adds those of an initial model's `scores` that this fit has not found again. Its trees need them,
    /// but new trees must not use them: they may have been fitted to these very rows.
    fn with_old_scores(
        &self,
        binning: Binning,
        mut scores: Vec<DerivedFeature>,
    ) -> Result<Binning> {
        scores.retain(|score| !binning.transform.derived.contains(score));
        if scores.is_empty() {
            return Ok(binning);
        }
        let inputs = binning.features_of(&self.typed.table)?;
        let values = Deriver::new(&scores).columns(&inputs, &self.context.thread_pool)?;
        Ok(binning.with_derived(&DerivedBins::new(scores, values)))
    }
}
