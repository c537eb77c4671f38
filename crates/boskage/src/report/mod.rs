//! A report on a model for people who do not code: one HTML page that needs no network and runs no script.
//!
//! It shows only means over groups of at least [`MIN_ROWS`] rows, and so holds no row.
//!
//! | File | Job |
//! |---|---|
//! | `outcomes` | Pairs each prediction with what happened, whatever the task |
//! | `segments` | Groups the rows by one column |
//! | `scores`, `accuracy`, `influence`, `warnings` | Compute the sections |
//! | `charts`, `numbers`, `page.html` | Draw them and put them into words |

mod accuracy;
mod charts;
mod influence;
mod numbers;
mod outcomes;
mod scores;
mod segments;
mod warnings;

use boskage_data::{Features, UnknownCategory};
use boskage_train::Assessment;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use self::outcomes::Outcomes;
use self::segments::Segment;
use crate::probe::Probe;
use crate::{Booster, Dataset, Evaluator, Result, Value};

/// No number on the page is about fewer rows than this.
const MIN_ROWS: usize = 10;
/// What the model would predict for other values is measured on this many rows.
const PROBE_ROWS: usize = 1000;
/// So many of the most important columns get a chart of their effect, and a table of their segments.
const MAIN_COLUMNS: usize = 6;

impl Booster {
    /// A report on how the model does on `data`, and on what drives it, as one HTML page. The rows should not
    /// have been used in training.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let numbers = Vec::from_iter(0..200);
    /// # let data = Dataset::new(Table::from_rows(&numbers, 1)?.with_names(["area"])?, &numbers)?;
    /// let page = Trainer::new(&Params::new(), &data).run()?.report(&data)?;
    /// assert!(page.starts_with("<!DOCTYPE html>") && page.contains("area"));
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn report(&self, data: &Dataset<'_>) -> Result<String> {
        self.evaluator().report(data)
    }
}

impl Evaluator<'_> {
    /// Does what [`Booster::report`] does, with these options.
    pub fn report(&self, data: &Dataset<'_>) -> Result<String> {
        let (booster, table, thread_pool) = (self.booster, data.table(), self.thread_pool(data)?);
        let assessment = booster.assess(data, &thread_pool)?;
        let rows = Vec::from_iter(assessment.targets.rows_with_weight());
        let offsets = data.offsets_for(booster.model.offsets_per_row());
        let offsets = offsets.as_deref().map(Vec::as_slice);
        let subject = Subject {
            booster,
            probe: Probe::new(booster, table, offsets, rows.clone(), PROBE_ROWS, &self.execution)?,
            features: booster.schema().align_needed(
                table,
                UnknownCategory::Missing,
                booster.needed_features(),
            )?,
            outcomes: Outcomes::new(booster, &assessment, &rows),
            assessment,
            rows,
        };
        let page = Page::new(&subject, data)?;

        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        // The name's extension makes the template escape all that it is given.
        let html =
            environment.render_named_str("page.html", include_str!("page.html"), Serde(&page));
        Ok(html.expect("the template fits the page"))
    }
}

/// The model and the rows that a report is about.
struct Subject<'s> {
    booster: &'s Booster,
    assessment: Assessment<'s>,
    /// Those that have weight.
    rows: Vec<usize>,
    features: Features<'s>,
    outcomes: Outcomes,
    probe: Probe<'s>,
}

impl Subject<'_> {
    fn weight(&self, row: usize) -> f64 {
        self.assessment.targets.weights().map_or(1.0, |weights| weights[row])
    }

    /// The weighted mean of the `values` of some `rows`.
    fn mean(&self, values: &[f64], rows: &[usize]) -> f64 {
        let total: f64 = rows.iter().map(|&row| self.weight(row)).sum();
        rows.iter().map(|&row| self.weight(row) * values[row]).sum::<f64>() / total
    }

    fn column_name(&self, column: usize) -> String {
        self.booster.feature_name(column).map_or_else(|| format!("column {column}"), Into::into)
    }

    /// About so `many` groups of the rows by one `column`.
    fn segments(&self, column: usize, many: usize) -> Result<Vec<Segment>> {
        let (values, kind) = (self.features.column(column)?, self.booster.feature_kind(column));
        Ok(segments::of_column(&values, kind, &self.rows, many))
    }
}

/// All that the template shows.
#[derive(Serialize)]
struct Page {
    summary: String,
    metadata: Vec<(String, String)>,
    warnings: Vec<String>,
    scores: Vec<scores::Score>,
    /// The name and the colour of each line, if charts have several.
    legend: Vec<(String, String)>,
    accuracy: Option<accuracy::Accuracy>,
    segments: accuracy::SegmentErrors,
    influence: influence::Influence,
    settings: Vec<(String, String)>,
    min_rows: usize,
    version: &'static str,
}

impl Page {
    fn new(subject: &Subject<'_>, data: &Dataset<'_>) -> Result<Self> {
        let (booster, outcomes) = (subject.booster, &subject.outcomes);
        let ranked = influence::rank_columns(subject)?;
        let mut main_columns = Vec::new();
        for column in ranked.iter().map(|ranked| ranked.column) {
            let segments = subject.segments(column, 10)?;
            main_columns.extend((segments.len() > 1).then_some((column, segments)));
            if main_columns.len() == MAIN_COLUMNS {
                break;
            }
        }
        let scores = scores::of_model(subject)?;
        let legend = outcomes
            .series
            .iter()
            .zip(charts::colours())
            .map(|(series, colour)| (series.name.clone(), colour));
        let setting = |(name, value): (&str, &Value)| {
            (
                name.to_owned(),
                if let Value::Text(text) = value { text.clone() } else { value.to_string() },
            )
        };
        Ok(Self {
            summary: format!(
                "{} It reads {} of {} columns, and is checked here on {} rows.",
                outcomes.purpose,
                numbers::count(booster.needed_features().len()),
                numbers::count(booster.features()),
                numbers::count(subject.rows.len())
            ),
            metadata: booster.metadata().clone().into_iter().collect(),
            warnings: warnings::find(subject, data.table(), &ranked, &scores)?,
            legend: if outcomes.series.len() > 1 { legend.collect() } else { Vec::new() },
            accuracy: accuracy::Accuracy::new(subject),
            segments: accuracy::SegmentErrors::new(subject, &main_columns)?,
            influence: influence::Influence::new(subject, &ranked, &main_columns)?,
            scores,
            settings: booster.params().map(setting).collect(),
            min_rows: MIN_ROWS,
            version: env!("CARGO_PKG_VERSION"),
        })
    }
}
