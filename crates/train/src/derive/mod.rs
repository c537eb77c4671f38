//! Chooses and computes the features that a fit derives from its columns.
//!
//! Most do not depend on the labels, so all the fits of a dataset share them. The exceptions are a text's
//! linear [`scores`] and target [`statistics`], which each fit cross-fits on its own training rows.

mod corpus;
mod free_text;
mod ridge;
pub(crate) mod scores;
pub(crate) mod statistics;
mod text_sample;

use boskage_collective::{Collective, ShardContext};
use boskage_data::{Clock, Column, ColumnKind, Schema, Table, UnknownCategory, Zone};
use boskage_model::{CalendarPart, DerivedFeature, Deriver, InputColumn, Operator};
use boskage_runtime::{Result, ThreadPool};

pub(crate) use self::corpus::Corpus;
pub(crate) use self::free_text::is_free_text;
use crate::binning::{DerivationConfig, DerivedBins};

/// Only this many date columns are subtracted from each other, since the pairs grow as its square.
const MAX_SUBTRACTED_DATES: usize = 8;

/// One shard's rows, with the means to process them.
#[derive(Clone, Copy)]
pub(crate) struct Shard<'s> {
    pub weights: Option<&'s [f64]>,
    pub context: &'s ShardContext,
    pub thread_pool: &'s ThreadPool,
}

/// What a score or a statistic predicts.
pub(crate) struct Target<'t> {
    /// The class or the target, if the fit has several.
    pub name: Option<String>,
    /// A number for each of the shard's rows.
    pub label_of: Box<dyn Fn(usize) -> f64 + Sync + 't>,
}

/// The derived features that do not depend on the labels.
#[derive(Debug)]
pub(crate) struct Derivation {
    pub bins: DerivedBins,
    /// One for each column of text.
    pub corpora: Vec<Corpus>,
}

impl Derivation {
    pub(crate) fn fit(
        config: &DerivationConfig,
        table: &Table<'_>,
        schema: &Schema,
        shard: Shard<'_>,
    ) -> Result<Self> {
        let Shard { weights, context, thread_pool } = shard;
        let inputs = schema.align(table, UnknownCategory::Missing)?;
        let mut features = calendar_features(config, table, schema, &*context.collective)?;
        let mut corpora = Vec::new();
        for &column in &config.text {
            let corpus = Corpus::new(InputColumn(column), &inputs, shard);
            let corpus = corpus.map_err(|error| error.in_column(schema.key(column)))?;
            features.extend(corpus.features());
            corpora.push(corpus);
        }
        for feature in config.listed.iter().chain(&config.ranks).chain(&config.inherited) {
            if !features.contains(feature) {
                features.push(feature.clone());
            }
        }

        let values = Deriver::new(&features, schema).columns(&inputs, thread_pool)?;
        let bins = DerivedBins::new(features, values);
        Ok(Self { bins: bins.fit(config.max_bin, weights, context, thread_pool)?, corpora })
    }
}

/// The parts of each date column, and then the time between each two.
fn calendar_features(
    config: &DerivationConfig,
    table: &Table<'_>,
    schema: &Schema,
    collective: &(dyn Collective + 'static),
) -> Result<Vec<DerivedFeature>> {
    // A column without values has no kind.
    let dates = config.calendar.iter().copied().filter(|&column| schema.kinds()[column].is_date());
    let (dates, mut features) = (Vec::from_iter(dates), Vec::new());
    for &column in &dates {
        let mut zone = None;
        if schema.kinds()[column] == ColumnKind::Instant {
            let own = zone_of(&table.column(schema.find_columns(table)?[column]), collective);
            let own = own.map_err(|error| error.in_column(schema.key(column)))?;
            zone = Some(inherited_zone(config, column).unwrap_or(own));
        }
        let feature = |part| DerivedFeature::Calendar(part, InputColumn(column), zone.clone());
        features.extend(CalendarPart::ALL.map(feature));
    }
    let subtracted = &dates[..dates.len().min(MAX_SUBTRACTED_DATES)];
    for (index, &second) in subtracted.iter().enumerate() {
        // A time with a zone and one without have no known distance.
        let is_comparable = |&&first: &&usize| schema.kinds()[first] == schema.kinds()[second];
        features.extend(subtracted[..index].iter().filter(is_comparable).map(|&first| {
            DerivedFeature::Arithmetic(Operator::Subtract, [second, first].map(InputColumn))
        }));
    }
    Ok(features)
}

fn zone_of(column: &Column<'_>, collective: &(dyn Collective + 'static)) -> Result<Zone> {
    let mut clock = Clock::default();
    for of_shard in collective.share(column.clock().cloned())?.iter().flatten() {
        clock.merge(of_shard);
    }
    clock.zone()
}

/// More rounds read a column on the same clock as the earlier ones, whatever zone it now comes in.
fn inherited_zone(config: &DerivationConfig, column: usize) -> Option<Zone> {
    config.inherited.iter().find_map(|feature| match feature {
        DerivedFeature::Calendar(_, source, zone) if source.0 == column => zone.clone(),
        _ => None,
    })
}
