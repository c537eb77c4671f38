//! What drives the predictions: the columns' importances, their effects, and their interactions.
//!
//! All three ask what the model would predict if rows had other rows' values. So they are in the unit of the
//! predictions, and hold for any kind of column.

use boskage_model::Importance;
use serde::Serialize;

use super::charts::{ChartAxis, LineChart};
use super::outcomes::Scale;
use super::segments::Segment;
use super::{Subject, numbers};
use crate::{Column, Result};

/// Importance is measured for so many columns, which are those with the most gain.
const MAX_MEASURED: usize = 50;
const MAX_SHOWN: usize = 15;
/// Interactions are sought among so many of the most important columns.
const MAX_PAIRED: usize = 8;
const MAX_PAIRS_SHOWN: usize = 5;

pub(super) struct RankedColumn {
    pub column: usize,
    /// How far a prediction moves on average if the row takes this column from another row.
    pub importance: f64,
}

/// The columns that move the predictions, the most important first.
pub(super) fn rank_columns(subject: &Subject<'_>) -> Result<Vec<RankedColumn>> {
    let gains = subject.booster.importance(Importance::Gain);
    let mut columns = subject.booster.needed_features().to_vec();
    columns.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    let (predicted, _) = subject.probe.predictions_with(&[])?;
    let mut ranked = Vec::new();
    for column in columns.into_iter().take(MAX_MEASURED) {
        let (moved, _) = subject.probe.predictions_with(&[shuffled(subject, column)?])?;
        let importance = mean_size(moved.iter().zip(&predicted).map(|(moved, own)| moved - own));
        ranked.extend((importance > 0.0).then_some(RankedColumn { column, importance }));
    }
    ranked.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    Ok(ranked)
}

/// Gives each row of the probe the next one's value. They are in random order already.
fn shuffled(subject: &Subject<'_>, column: usize) -> Result<(usize, Column<'static>)> {
    let rows = subject.probe.rows.len();
    Ok((column, subject.probe.table.column(column).subset(&Vec::from_iter((1..rows).chain([0])))?))
}

fn mean_size(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.map(f64::abs).sum::<f64>() / count
}

#[derive(Serialize)]
pub(super) struct Influence {
    noun: &'static str,
    importances: Vec<Bar>,
    effects: Vec<Effect>,
    interactions: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    value: String,
    /// In percent.
    length: f64,
}

/// A partial dependence (Friedman 2001): the mean prediction if all rows had each segment's value.
#[derive(Serialize)]
struct Effect {
    column: String,
    /// Of the segments that are ranges.
    chart: Option<String>,
    /// Of the others, each with a bar for each series.
    others: Vec<(String, Vec<Bar>)>,
}

impl Influence {
    pub(super) fn new(
        subject: &Subject<'_>,
        ranked: &[RankedColumn],
        main_columns: &[(usize, Vec<Segment>)],
    ) -> Result<Self> {
        let bar = |&RankedColumn { column, importance }: &RankedColumn| Bar {
            label: subject.column_name(column),
            value: match subject.outcomes.scale {
                Scale::Probability => {
                    format!("{} points", numbers::to_digits(100.0 * importance, 2))
                }
                _ => numbers::rounded(importance),
            },
            length: (100.0 * importance / ranked[0].importance).round(),
        };
        let effects =
            main_columns.iter().map(|(column, segments)| Effect::new(subject, *column, segments));
        Ok(Self {
            noun: subject.outcomes.noun,
            importances: ranked.iter().take(MAX_SHOWN).map(bar).collect(),
            effects: effects.collect::<Result<_>>()?,
            interactions: interactions(subject, &ranked[..ranked.len().min(MAX_PAIRED)])?,
        })
    }
}

impl Effect {
    fn new(subject: &Subject<'_>, column: usize, segments: &[Segment]) -> Result<Self> {
        let Subject { probe, outcomes, .. } = subject;
        let (mut ranges, mut others) = (Vec::new(), Vec::new());
        for segment in segments {
            // A range has its middle value, and the other segments a mix of theirs.
            let middle = [segment.rows[segment.rows.len() / 2]];
            let donors = if segment.tick.is_some() { &middle[..] } else { &segment.rows };
            let donors = Vec::from_iter(
                (0..probe.rows.len()).map(|at| donors[at * donors.len() / probe.rows.len()]),
            );
            let values = crate::probe::values_of(&subject.features, column, &donors);
            let (predicted, width) = probe.predictions_with(&[probe.column_of(column, values)])?;
            let mean = |output: usize| {
                let weighted = probe
                    .rows
                    .iter()
                    .enumerate()
                    .map(|(at, &row)| (subject.weight(row), predicted[at * width + output]));
                let (sum, total) = weighted.fold((0.0, 0.0), |(sum, total), (weight, value)| {
                    (sum + weight * value, total + weight)
                });
                sum / total
            };
            let means = Vec::from_iter(outcomes.series.iter().map(|series| mean(series.output)));
            match &segment.tick {
                Some(tick) => ranges.push((tick, means)),
                None => others.push((&segment.label, means)),
            }
        }

        let all = || ranges.iter().chain(&others).flat_map(|(_, means)| means).copied();
        let (low, high) = (all().fold(0.0, f64::min), all().fold(f64::MIN_POSITIVE, f64::max));
        let bar = |&mean: &f64| Bar {
            label: String::new(),
            value: outcomes.format(mean),
            length: (100.0 * (mean - low) / (high - low)).round(),
        };
        // The ranges hold equal shares of the rows, and so are spaced equally.
        // Long texts, such as dates, have room only at every fourth range.
        let has_long_ticks = ranges.iter().any(|(tick, _)| tick.len() > 7);
        let step = if has_long_ticks && ranges.len() > 3 { 4.0 } else { 1.0 };
        let tick = |x: &f64| match ranges.get(x.round() as usize) {
            Some((tick, _)) if (x - step * (x / step).round()).abs() < 1e-6 => (*tick).clone(),
            _ => String::new(),
        };
        let line = |series: usize| {
            Vec::from_iter(
                ranges.iter().enumerate().map(|(at, (_, means))| (at as f64, means[series])),
            )
        };
        let chart = LineChart {
            x: ChartAxis { title: "", format: &tick },
            y: ChartAxis {
                title: &format!("Mean {}", outcomes.noun),
                format: &|mean| outcomes.format(*mean),
            },
            lines: (0..outcomes.series.len()).map(line).collect(),
            guides: Vec::new(),
        };
        Ok(Self {
            column: subject.column_name(column),
            chart: (!ranges.is_empty()).then(|| chart.to_svg()),
            others: others
                .iter()
                .map(|(label, means)| ((*label).clone(), means.iter().map(bar).collect()))
                .collect(),
        })
    }
}

/// How much of what two columns do to the margins together is not the sum of what each does alone, as in
/// Friedman and Popescu's (2008) H statistic. The link is left out, since it bends even an additive model.
fn interactions(subject: &Subject<'_>, ranked: &[RankedColumn]) -> Result<Vec<Bar>> {
    let (probe, model) = (&subject.probe, &subject.booster.model);
    // The spread of a distribution is in another unit than its location.
    let step = model.outputs() / model.offsets_per_row();
    let margins_with =
        |changes: &[_]| Ok(Vec::from_iter(probe.margins_with(changes)?.into_iter().step_by(step)));
    let changes =
        ranked.iter().map(|ranked| shuffled(subject, ranked.column)).collect::<Result<Vec<_>>>()?;
    let alone = changes.chunks(1).map(margins_with).collect::<Result<Vec<_>>>()?;
    let own = margins_with(&[])?;

    let mut pairs = Vec::new();
    for second in 0..changes.len() {
        for first in 0..second {
            let both = margins_with(&[changes[first].clone(), changes[second].clone()])?;
            let joint = mean_size(both.iter().zip(&own).map(|(both, own)| both - own));
            let surplus = mean_size(
                (0..own.len()).map(|at| both[at] - alone[first][at] - alone[second][at] + own[at]),
            );
            pairs.extend((surplus > 1e-6 * joint).then_some((surplus, first, second)));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let strongest_alone =
        alone.iter().map(|moved| mean_size(moved.iter().zip(&own).map(|(moved, own)| moved - own)));
    let strongest_alone = strongest_alone.fold(0.0, f64::max);
    let bar = |&(surplus, first, second): &(f64, usize, usize)| {
        let [first, second] = [first, second].map(|at| subject.column_name(ranked[at].column));
        Bar {
            label: format!("{first} with {second}"),
            value: numbers::percent(surplus / strongest_alone),
            length: (100.0 * surplus / strongest_alone).min(100.0).round(),
        }
    };
    Ok(pairs.iter().take(MAX_PAIRS_SHOWN).map(bar).collect())
}
