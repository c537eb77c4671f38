//! Where the model is right and wrong: calibration, lift, and errors by segment.

use boskage_data::ColumnKind;
use boskage_math::RandomKey;
use boskage_train::TaskKind;
use serde::Serialize;

use super::charts::{ChartAxis, LineChart};
use super::outcomes::{Scale, Series};
use super::segments::{self, Segment};
use super::{MIN_ROWS, Subject, numbers, scores};
use crate::{ErrorKind, Result};

const GROUPS: usize = 10;
/// Orders the rows that have equal predictions.
const TIE_KEY: RandomKey = RandomKey::new(0x71e);

#[derive(Serialize)]
pub(super) struct Accuracy {
    calibration_text: &'static str,
    calibration: String,
    lift_text: String,
    lift: String,
}

impl Accuracy {
    /// `None` if the labels have no means, or there are too few rows for two groups.
    pub(super) fn new(subject: &Subject<'_>) -> Option<Self> {
        let (outcomes, rows) = (&subject.outcomes, subject.rows.len());
        let groups = GROUPS.min(rows / MIN_ROWS);
        if outcomes.scale == Scale::Censored || groups < 2 {
            return None;
        }
        let (mut calibration, mut lift, mut averages) = (Vec::new(), Vec::new(), Vec::new());
        for Series { predicted, observed, .. } in &outcomes.series {
            let mut order = subject.rows.clone();
            let tie = |row: usize| TIE_KEY.draw(row as u64);
            order.sort_by(|&a, &b| {
                predicted[b].total_cmp(&predicted[a]).then_with(|| tie(a).cmp(&tie(b)))
            });
            let group = |index: usize| &order[index * rows / groups..(index + 1) * rows / groups];
            let means = |rows| (subject.mean(predicted, rows), subject.mean(observed, rows));
            calibration.push(Vec::from_iter((0..groups).map(group).map(means)));
            let top = |count: usize| {
                (
                    count as f64 / groups as f64,
                    subject.mean(observed, &order[..count * rows / groups]),
                )
            };
            lift.push(Vec::from_iter((1..=groups).map(top)));
            averages.push(subject.mean(observed, &order));
        }

        let (format, share) =
            (|value: &f64| outcomes.format(*value), |value: &f64| numbers::percent(*value));
        let is_ranking = subject.assessment.task.kind() == TaskKind::Ranking;
        let (x, observed, calibration_text) = match outcomes.scale {
            _ if is_ranking => (
                ChartAxis { title: "Place in its query, from the bottom", format: &share },
                "Mean relevance",
                "Rows that the model puts higher should be more relevant.",
            ),
            Scale::Order => (
                ChartAxis { title: "Predicted", format: &format },
                "Mean label",
                "Rows are grouped by their prediction. A higher one should go with a higher label.",
            ),
            scale => (
                ChartAxis { title: "Predicted", format: &format },
                if scale == Scale::Probability { "Happened" } else { "Mean label" },
                "Rows are grouped by their prediction. On the dashed line, predictions can be taken at face value.",
            ),
        };
        let predicted = || calibration.iter().flatten().map(|&(predicted, _)| predicted);
        let diagonal = [predicted().fold(f64::MAX, f64::min), predicted().fold(f64::MIN, f64::max)]
            .map(|end| (end, end));
        let guides =
            if outcomes.scale == Scale::Order { Vec::new() } else { vec![diagonal.to_vec()] };
        let lift_text = match (&lift[..], &averages[..]) {
            ([line], &[average]) => {
                let ratio =
                    Some(line[0].1 / average).filter(|ratio| average > 0.0 && *ratio >= 0.0);
                format!(
                    "The top {} of the rows average {}{} {} for all rows.",
                    numbers::percent(line[0].0),
                    outcomes.format(line[0].1),
                    ratio.map_or(", against".into(), |ratio| format!(
                        ", which is {} times the",
                        numbers::to_digits(ratio, 2)
                    )),
                    outcomes.format(average)
                )
            }
            _ => "Each line shows how much the top rows stand out from all rows, at its right end."
                .into(),
        };
        let y = || ChartAxis { title: observed, format: &format };
        let lift = LineChart {
            x: ChartAxis { title: "Share of the rows, from the top", format: &share },
            y: y(),
            guides: averages.iter().map(|&average| vec![(0.0, average), (1.0, average)]).collect(),
            lines: lift,
        };
        let calibration = LineChart { x, y: y(), lines: calibration, guides };
        Some(Self {
            calibration_text,
            calibration: calibration.to_svg(),
            lift_text,
            lift: lift.to_svg(),
        })
    }
}

#[derive(Serialize)]
pub(super) struct SegmentErrors {
    metric: String,
    higher_is_better: bool,
    overall: String,
    /// Whether each segment has its mean prediction and label.
    has_means: bool,
    tables: Vec<SegmentTable>,
}

#[derive(Serialize)]
struct SegmentTable {
    title: String,
    lines: Vec<SegmentLine>,
}

#[derive(Serialize)]
struct SegmentLine {
    label: String,
    rows: String,
    means: Vec<String>,
    value: String,
    /// The length of its bar, in percent.
    bar: f64,
}

impl SegmentErrors {
    /// Ranking is scored by query, so its segments are by the size of the query instead of by the `columns`.
    pub(super) fn new(subject: &Subject<'_>, columns: &[(usize, Vec<Segment>)]) -> Result<Self> {
        let (assessment, outcomes) = (&subject.assessment, &subject.outcomes);
        let metric = match (assessment.task.kind(), outcomes.scale) {
            (_, Scale::Censored) => "concordance".parse()?,
            (_, Scale::Mean) => "mae".parse()?,
            (TaskKind::Multiclass, _) => "merror".parse()?,
            _ => assessment.metrics(&[])?[0],
        };
        let has_means = outcomes.series.len() == 1
            && matches!(outcomes.scale, Scale::Probability | Scale::Mean);
        let table = |title: String, segments: &[Segment]| {
            let mut scored = Vec::new();
            for segment in segments {
                let mut factors = vec![0.0; assessment.targets.rows];
                segment.rows.iter().for_each(|&row| factors[row] = 1.0);
                match assessment.reweighted_values(&[metric], &factors) {
                    // It may have no pair of rows to compare.
                    Err(error) if error.kind() == ErrorKind::Data => {}
                    values => scored.push((segment, values?[0])),
                }
            }
            let largest = scored.iter().map(|&(_, value)| value).fold(f64::MIN_POSITIVE, f64::max);
            let line = |(Segment { label, rows, .. }, value): (&Segment, f64)| {
                let Series { predicted, observed, .. } = &outcomes.series[0];
                let means =
                    [predicted, observed].map(|values| outcomes.format(subject.mean(values, rows)));
                SegmentLine {
                    label: label.clone(),
                    rows: numbers::count(rows.len()),
                    means: if has_means { means.into() } else { Vec::new() },
                    value: scores::format(metric, value),
                    bar: (100.0 * value / largest).max(0.0).round(),
                }
            };
            Ok(SegmentTable { title, lines: scored.into_iter().map(line).collect() })
        };

        let tables = match assessment
            .targets
            .queries
            .as_ref()
            .filter(|_| assessment.task.kind() == TaskKind::Ranking)
        {
            Some(queries) => {
                let mut sizes = vec![0.0; assessment.targets.rows];
                for rows in (0..queries.len()).map(|query| queries.rows(query)) {
                    rows.iter().for_each(|&row| sizes[row as usize] = rows.len() as f64);
                }
                let by_size =
                    segments::of_column(&sizes, &ColumnKind::Number, &subject.rows, GROUPS / 2);
                vec![table("Rows in the query".into(), &by_size)?]
            }
            None => {
                let tables = columns
                    .iter()
                    .map(|(column, segments)| table(subject.column_name(*column), segments));
                tables.collect::<Result<_>>()?
            }
        };
        let overall = scores::format(metric, assessment.values(&[metric])?[0]);
        Ok(Self {
            metric: scores::describe(metric).0,
            higher_is_better: metric.higher_is_better(),
            overall,
            has_means,
            tables,
        })
    }
}
