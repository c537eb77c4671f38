//! Everything that a fit needs, checked and made ready before the first round.

use std::sync::Arc;

use boskage_data::{Features, Kind, Levels};
use boskage_math::ExactSum;
use boskage_model::Request;
use boskage_runtime::{Result, Workers, bail, ensure};

use crate::binning::Binning;
use crate::gain::Form;
use crate::params::Monotone;
use crate::split::Rules;
use crate::targets::{Labels, weigh_classes};
use crate::weighted_sums::WeightedRows;
use crate::{Dataset, Loss, Member, Metric, Settings};

/// A dataset in the terms of one fit.
pub struct Rows<'a> {
    pub features: Features<'a>,
    /// Numbers, or the positions of classes.
    pub labels: Vec<f64>,
    pub weights: Option<Arc<Vec<f64>>>,
    /// One for each row and output, row after row.
    pub offsets: Option<Arc<Vec<f64>>>,
}

pub struct Problem<'a> {
    pub settings: Settings,
    pub loss: Loss,
    pub intercepts: Vec<f64>,
    pub binning: Arc<Binning>,
    pub rules: Rules,
    pub training: Rows<'a>,
    pub evaluations: Vec<Rows<'a>>,
    pub metrics: Vec<Metric>,
    pub member: Member,
    pub workers: Workers,
    pub(crate) classes: Option<Levels>,
    /// Each evaluation set's name and total weight.
    pub(crate) evaluation_sets: Vec<(String, ExactSum)>,
}

impl<'a> Problem<'a> {
    pub fn new(
        settings: Settings,
        data: &Dataset<'a>,
        evaluations: &[(String, &Dataset<'a>)],
        member: Member,
        workers: Workers,
    ) -> Result<Self> {
        let collective = &*member.collective;
        let rows = collective.total(data.table.rows() as u64)?;
        ensure!(rows > 0, Data, "the training table has no rows");
        let is_weighty = |weights: &Arc<Vec<f64>>| weights.iter().any(|&weight| weight > 0.0);
        let has_weight = data.weights.as_ref().map_or(data.table.rows() > 0, is_weighty);
        ensure!(collective.total(has_weight.into())? > 0, Data, "every row's weight is zero");

        let (labels, classes) = Labels::for_training(data, &settings, collective)?;
        let loss = Loss::new(&settings, classes.as_ref().map_or(0, |classes| classes.len()))?;
        let outputs =
            classes.as_ref().filter(|_| loss.is_multiclass()).map_or(1, |classes| classes.len());
        let metrics = choose_metrics(&settings, loss)?;
        let encode = |labels: Labels<'_>, data: &Dataset<'_>| {
            if let Some(offsets) = &data.offsets {
                Request::check_offsets(offsets, data.table.rows(), outputs)?;
            }
            labels.encode(classes.as_ref(), (settings.objective, loss), &workers)
        };
        let labels = encode(labels, data)?;

        let mut weighted = WeightedRows {
            labels: &labels,
            weights: data.weights(),
            offsets: data.offsets(),
            outputs,
            workers: &workers,
            collective,
        };
        let weights = match settings.class_weight.as_ref().zip(classes.as_ref()) {
            Some((by_class, classes)) => {
                Some(Arc::new(weigh_classes(by_class, classes, &weighted)?))
            }
            None => data.weights.clone(),
        };
        let bin =
            || Binning::new(&data.table, weighted.weights, settings.max_bin, &member, &workers);
        // A dataset's cache knows nothing of other shards.
        let binning = match collective.size() {
            1 => data.cached_binning(settings.max_bin, bin)?,
            _ => Arc::new(bin()?),
        };
        weighted.weights = weights.as_ref().map(|weights| &weights[..]);
        ensure!(
            settings.class_weight.is_none() || weighted.total_weight()?.value() > 0.0,
            Parameter,
            "class_weight leaves every row with weight zero"
        );
        let intercepts = match settings.base_score {
            Some(margin) => vec![margin; outputs],
            None => loss.intercepts(&weighted)?,
        };
        ensure!(
            intercepts.iter().all(|intercept| intercept.is_finite()),
            Data,
            "the intercept has overflowed; scale the labels, weights or offsets down"
        );

        let prepare = |set: &Dataset<'a>| {
            ensure!(
                set.offsets.is_some() == data.offsets.is_some(),
                Data,
                "either it and the training set both have offsets, or neither has"
            );
            let labels = encode(Labels::new(set, classes.is_some())?, set)?;
            let weights = set.weights();
            let weight = WeightedRows { labels: &labels, weights, offsets: None, ..weighted }
                .total_weight()?;
            ensure!(weight.value() > 0.0, Data, "it has no rows, or none with any weight");
            let features = binning.schema.align(&set.table, settings.unknown_category)?;
            let (weights, offsets) = (set.weights.clone(), set.offsets.clone());
            Ok((Rows { features, labels, weights, offsets }, weight))
        };
        let (mut evaluation_rows, mut evaluation_sets) = (Vec::new(), Vec::new());
        for (name, set) in evaluations {
            let (rows, weight) =
                prepare(set).map_err(|error| error.within(format_args!("set {name:?}")))?;
            evaluation_rows.push(rows);
            evaluation_sets.push((name.clone(), weight));
        }

        let features = binning.features_of(&data.table)?;
        Ok(Self {
            rules: search_rules(&settings, &binning)?,
            training: Rows { features, labels, weights, offsets: data.offsets.clone() },
            evaluations: evaluation_rows,
            settings,
            loss,
            intercepts,
            binning,
            metrics,
            member,
            workers,
            classes,
            evaluation_sets,
        })
    }

    pub fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    /// The margin that one output of one of the `rows` starts from.
    #[inline]
    pub fn starting_margin(&self, rows: &Rows<'_>, row: usize, output: usize) -> f64 {
        let intercept = self.intercepts[output];
        rows.offsets
            .as_ref()
            .map_or(intercept, |all| intercept + all[row * self.outputs() + output])
    }
}

fn choose_metrics(settings: &Settings, loss: Loss) -> Result<Vec<Metric>> {
    let mut metrics = Vec::new();
    for &metric in &settings.metric {
        metric.check(settings.objective, loss)?;
        if !metrics.contains(&metric) {
            metrics.push(metric);
        }
    }
    Ok(if metrics.is_empty() { loss.metrics()[..1].to_vec() } else { metrics })
}

fn search_rules(settings: &Settings, binning: &Binning) -> Result<Rules> {
    let signs = monotone_signs(settings, binning)
        .map_err(|error| error.about_parameter("monotone_constraints"))?;
    let directions: Vec<f64> =
        binning.columns.iter().map(|column| signs[column.feature].into()).collect();
    let is_plain = settings.reg_alpha == 0.0
        && settings.max_delta_step == 0.0
        && directions.iter().all(|&direction| direction == 0.0);
    Ok(Rules {
        form: if is_plain { Form::Plain } else { Form::General },
        directions,
        min_rows: settings.min_child_samples.max(1) as u64,
        max_cat_to_onehot: settings.max_cat_to_onehot,
        max_cat_threshold: settings.max_cat_threshold,
    })
}

/// The constraint on each feature.
fn monotone_signs(settings: &Settings, binning: &Binning) -> Result<Vec<i8>> {
    let (schema, features) = (&binning.schema, binning.schema.kinds().len());
    let mut signs = vec![0; features];
    match &settings.monotone_constraints {
        None => {}
        Some(Monotone::EveryColumn(given)) => {
            ensure!(
                given.len() == features,
                Parameter,
                "it has {} entries for {features} columns; give one for each, or a mapping from \
                 columns to -1 or 1",
                given.len()
            );
            signs.clone_from(given);
        }
        Some(Monotone::Listed(pairs)) => {
            for (key, sign) in pairs {
                signs[schema.position(key)?] = *sign;
            }
        }
    }
    let is_unordered = |&feature: &usize| matches!(schema.kinds()[feature], Kind::Category(_));
    if let Some(feature) = (0..features).filter(is_unordered).find(|&feature| signs[feature] != 0) {
        bail!(
            Parameter,
            "{} holds categories, which have no order; drop its constraint, or give it as numbers",
            schema.key(feature)
        );
    }
    Ok(signs)
}
