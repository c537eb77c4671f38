//! Each prediction beside what happened, in one form for every task.

use boskage_model::Link;
use boskage_runtime::short_list;
use boskage_train::{Assessment, TaskKind};

use super::{charts, numbers};
use crate::Booster;

pub(super) struct Outcomes {
    /// A sentence on what the model predicts.
    pub purpose: String,
    /// What a prediction is, such as "probability".
    pub noun: &'static str,
    pub scale: Scale,
    /// For as many of the predictions as charts have colours. Of classes, they are the most common.
    pub series: Vec<Series>,
}

/// How predictions relate to the labels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Probability,
    /// They are in the labels' unit, and aim for their mean.
    Mean,
    /// They only rise with the labels, as a quantile or a score does.
    Order,
    /// Some labels are censored, so they have no mean.
    Censored,
}

pub(super) struct Series {
    pub name: String,
    /// Which of a row's predictions it is.
    pub output: usize,
    /// For ranking, it is the row's place in its query, from 0 at the bottom to 1 at the top.
    pub predicted: Vec<f64>,
    pub observed: Vec<f64>,
}

impl Outcomes {
    /// `rows` are those that have weight.
    pub(super) fn new(booster: &Booster, assessment: &Assessment<'_>, rows: &[usize]) -> Self {
        let Assessment { task, targets, .. } = assessment;
        let (names, classes) = (booster.output_names(), booster.class_names());
        let aims_off_centre = matches!(booster.objective(), Some("quantile" | "expectile"));
        let (purpose, noun, scale) = match (task.kind(), &classes[..]) {
            (TaskKind::Ranking, _) => {
                ("puts the rows of each query in order".into(), "score", Scale::Order)
            }
            (TaskKind::Survival, _) => {
                ("predicts how soon an event comes".into(), "prediction", Scale::Censored)
            }
            _ if matches!(task.link, Link::Step | Link::Softplus) => {
                ("tells two outcomes apart".into(), "prediction", Scale::Order)
            }
            (TaskKind::Binary, [first, second]) => (
                format!("gives the probability of “{second}” rather than “{first}”"),
                "probability",
                Scale::Probability,
            ),
            (TaskKind::Binary, _) => (
                "gives the probability that a label is 1".into(),
                "probability",
                Scale::Probability,
            ),
            (TaskKind::Multiclass, _) => {
                let quoted = classes.iter().map(|class| format!("“{class}”"));
                (
                    format!("gives the probability of each class: {}", short_list(quoted)),
                    "probability",
                    Scale::Probability,
                )
            }
            _ if aims_off_centre => {
                ("predicts quantiles or expectiles of a number".into(), "prediction", Scale::Order)
            }
            _ => ("predicts a number".to_owned(), "prediction", Scale::Mean),
        };

        let predictions = assessment.predictions();
        let observed = |output: usize| {
            let labels = targets.labels_of(output)[0].iter();
            let is_multiclass = task.kind() == TaskKind::Multiclass;
            Vec::from_iter(labels.map(|&label| {
                if is_multiclass { f64::from(label == output as f64) } else { label }
            }))
        };
        let mut outputs = Vec::from_iter(0..task.width());
        if task.kind() == TaskKind::Multiclass {
            let mut counts = vec![0; outputs.len()];
            rows.iter().for_each(|&row| counts[targets.column(0)[row] as usize] += 1);
            outputs.sort_by_key(|&class| std::cmp::Reverse(counts[class]));
        }
        outputs.truncate(charts::colours().count());
        outputs.sort_unstable();
        let series = |output: usize| {
            let mut predicted = predictions[output * targets.rows..][..targets.rows].to_vec();
            if let Some(queries) =
                targets.queries.as_ref().filter(|_| task.kind() == TaskKind::Ranking)
            {
                (0..queries.len()).for_each(|query| to_places(&mut predicted, queries.rows(query)));
            }
            Series { name: names[output].clone(), output, predicted, observed: observed(output) }
        };
        let series = outputs.into_iter().map(series).collect();
        Self { purpose: format!("This model {purpose}."), noun, scale, series }
    }

    /// A prediction or a mean label, as text.
    pub(super) fn format(&self, value: f64) -> String {
        if self.scale == Scale::Probability {
            numbers::percent(value)
        } else {
            numbers::rounded(value)
        }
    }
}

/// Replaces the `scores` of one query's `rows` by their places. Tied rows share theirs.
fn to_places(scores: &mut [f64], rows: &[u32]) {
    let mut sorted = Vec::from_iter(rows.iter().map(|&row| scores[row as usize]));
    sorted.sort_by(f64::total_cmp);
    for &row in rows {
        let score = &mut scores[row as usize];
        let ranks = sorted.partition_point(|other| other < score)
            + sorted.partition_point(|other| other <= score);
        *score = ranks as f64 / (2 * rows.len()) as f64;
    }
}
