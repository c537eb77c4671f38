//! Finds the combinations of columns that would explain what a model has left in its held-out rows.
//!
//! There are far too many to train on, and most would only add noise. A test on the residuals takes one
//! pass over the rows for each.

use std::cmp::Ordering;

use boskage_data::{ColumnKey, ColumnKind};
use boskage_model::{Importance, KeyReader, Operator};
use boskage_runtime::Result;

use super::trials::Trial;
use crate::binning::BinnedColumn;
use crate::objective::Targets;
use crate::objective::losses::StoredScores;
use crate::params::Formula;
use crate::setup::Problem;

/// Only this many columns are read, the most important first.
const MAX_COLUMNS: usize = 24;
const MAX_PAIRED: usize = 8;
const MAX_IN_TRIPLES: usize = 6;
/// Longer combinations, of so many of the first columns, find rows that nearly repeat.
const LONG_COMBINATIONS: [usize; 4] = [4, 6, 9, MAX_COLUMNS];
const MIN_Z_SCORE: f64 = 3.0;
/// A column with this many categories gets statistics whatever its test says.
const MANY_CATEGORIES: usize = 8;
const MAX_COMBINATIONS: usize = 12;
/// Each combination gives a feature for each output, so with many outputs there are fewer.
const MAX_STATISTICS: usize = 48;

const MAX_OPERANDS: usize = 10;
const MIN_OPERAND_BINS: usize = 5;
const MAX_FORMULAS: usize = 6;
/// The residuals of at most this many outputs are tested.
const MAX_OUTPUTS: usize = 8;

pub(super) struct Screened {
    pub target_statistics: Vec<Vec<ColumnKey>>,
    pub arithmetic: Vec<Formula>,
}

/// A column, and its values in the held-out rows.
struct Candidate<'c> {
    column: &'c BinnedColumn,
    key: ColumnKey,
    values: Vec<f64>,
}

/// Only the rows that the `model` has held out have weight in the `targets`.
pub(super) fn screen(problem: &Problem<'_>, model: &Trial, targets: &Targets) -> Result<Screened> {
    let rows = Vec::from_iter(targets.rows_with_weight());
    let columns = candidates(problem, model, &rows)?;
    let residuals = residuals(problem, &model.margins, targets, &rows);
    // With constraints on interactions, each column stays by itself.
    let may_combine = problem.settings.interaction_constraints.is_empty()
        && problem.settings.max_interaction == 0;

    let mut screened = Screened { target_statistics: Vec::new(), arithmetic: Vec::new() };
    let has_groups = problem.settings.group_column.is_some() || targets.queries.is_some();
    if !has_groups || problem.settings.time_column.listed().is_empty() {
        let keys_of =
            |members: Vec<usize>| members.iter().map(|&at| columns[at].key.clone()).collect();
        let chosen = choose_combinations(&columns, &residuals, may_combine, problem)?;
        screened.target_statistics = chosen.into_iter().map(keys_of).collect();
    }
    if may_combine && !residuals.is_empty() {
        screened.arithmetic = choose_formulas(&columns, &residuals, problem)?;
    }
    Ok(screened)
}

/// The input columns that have no monotone constraint, by falling importance.
fn candidates<'p>(
    problem: &'p Problem<'_>,
    model: &Trial,
    rows: &[usize],
) -> Result<Vec<Candidate<'p>>> {
    let (binning, gains) =
        (&problem.data.binning, model.result.models[0].importance(Importance::Gain));
    let is_open = |column: &&BinnedColumn| {
        let kind = binning.schema.kinds().get(column.feature);
        matches!(kind, Some(ColumnKind::Number | ColumnKind::Category(_)))
            && problem.trees.monotone_constraints[column.feature] == 0
    };
    let mut columns = Vec::from_iter(binning.columns.iter().filter(is_open));
    columns.sort_by(|a, b| falling(gains[a.feature], gains[b.feature]));
    let candidate = |column: &'p BinnedColumn| {
        let values = problem.data.training().features.column(column.feature)?;
        let values = rows.iter().map(|&row| values[row]).collect();
        Ok(Candidate { column, key: binning.schema.key(column.feature), values })
    };
    columns.into_iter().take(MAX_COLUMNS).map(candidate).collect()
}

/// For each output, the `rows`' weighted gradients, standardised and with the extremes cut off. A loss that
/// compares rows has none.
fn residuals(
    problem: &Problem<'_>,
    margins: &[f64],
    targets: &Targets,
    rows: &[usize],
) -> Vec<Vec<f64>> {
    const MAX_DEVIATIONS: f64 = 3.0;
    let task = &problem.objective.task;
    if !task.spec.is_pointwise() {
        return Vec::new();
    }
    let scores = if task.losses[0].reads_predictions() {
        task.predictions(margins)
    } else {
        margins.to_vec()
    };
    let of_output = |output: usize| {
        let gradient = |&row: &usize| {
            let labels = targets.labels_of(output).map(|labels| labels[row]);
            let scores = StoredScores { scores: &scores, rows: targets.rows, row, output };
            let (gradient, _) = task.losses[output].derivatives(labels, scores);
            gradient * targets.weights().map_or(1.0, |weights| weights[row])
        };
        let clip = |value: f64| value.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS);
        standardised(
            standardised(rows.iter().map(gradient).collect()).into_iter().map(clip).collect(),
        )
    };
    (0..task.outputs().min(MAX_OUTPUTS)).map(of_output).collect()
}

/// With mean 0 and variance 1, or else all 0.
fn standardised(mut values: Vec<f64>) -> Vec<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let deviation =
        (values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt();
    for value in &mut values {
        *value = if deviation.is_normal() { (*value - mean) / deviation } else { 0.0 };
    }
    values
}

/// Each is a list of positions among the `columns`.
fn choose_combinations(
    columns: &[Candidate<'_>],
    residuals: &[Vec<f64>],
    may_combine: bool,
    problem: &Problem<'_>,
) -> Result<Vec<Vec<usize>>> {
    let mut combinations = Vec::from_iter((0..columns.len()).map(|column| vec![column]));
    if may_combine {
        combinations.extend(pairs(columns.len().min(MAX_PAIRED)).map(Vec::from));
        let triples = |last| pairs(last).map(move |[first, second]| vec![first, second, last]);
        combinations.extend((0..columns.len().min(MAX_IN_TRIPLES)).flat_map(triples));
        let lengths = LONG_COMBINATIONS.map(|length| length.min(columns.len()));
        combinations.extend(
            lengths.into_iter().filter(|&length| length > 3).map(|length| (0..length).collect()),
        );
        combinations.dedup();
    }
    let mut scored = problem.context.thread_pool.map(combinations, |members| {
        let key_of = |row: usize| {
            members.iter().fold(0, |key, &at| KeyReader::hash(key, columns[at].values[row]))
        };
        let mut keyed = Vec::from_iter((0..columns[0].values.len()).map(|row| (key_of(row), row)));
        keyed.sort_unstable();
        (residuals.iter().map(|residuals| z_score(&keyed, residuals)).fold(0.0, f64::max), members)
    })?;
    scored.sort_by(|a, b| falling(a.0, b.0));

    let limit = (MAX_STATISTICS / problem.outputs()).clamp(2, MAX_COMBINATIONS);
    let significant =
        scored.into_iter().filter(|&(z_score, _)| z_score > MIN_Z_SCORE).take(limit / 2);
    let mut chosen = Vec::from_iter(significant.map(|(_, members)| members));
    let has_many = |&at: &usize| {
        columns[at].column.is_categorical() && columns[at].column.value_bins() >= MANY_CATEGORIES
    };
    let ids =
        (0..columns.len()).filter(has_many).map(|at| vec![at]).filter(|id| !chosen.contains(id));
    chosen.extend(Vec::from_iter(ids.take(limit / 2)));
    Ok(chosen)
}

/// How far the rows with equal keys agree in their residuals, in standard deviations of what independent
/// residuals would give. The statistic is the sum of their products over all such pairs of rows.
fn z_score(keyed_rows: &[(u64, usize)], residuals: &[f64]) -> f64 {
    /// In a smaller group, no row has enough others to get a statistic.
    const MIN_ROWS: usize = 3;
    let (mut products, mut variance) = (0.0, 0.0);
    for group in keyed_rows.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() >= MIN_ROWS) {
        let (mut sum, mut squares) = (0.0, 0.0);
        for residual in group.iter().map(|&(_, row)| residuals[row]) {
            products += residual * sum;
            variance += residual * residual * squares;
            sum += residual;
            squares += residual * residual;
        }
    }
    if variance > 0.0 { products / variance.sqrt() } else { 0.0 }
}

/// The pairs of columns whose best operator splits the residuals best.
fn choose_formulas(
    columns: &[Candidate<'_>],
    residuals: &[Vec<f64>],
    problem: &Problem<'_>,
) -> Result<Vec<Formula>> {
    let is_operand = |candidate: &&Candidate<'_>| {
        !candidate.column.is_categorical() && candidate.column.value_bins() >= MIN_OPERAND_BINS
    };
    let operands = Vec::from_iter(columns.iter().filter(is_operand).take(MAX_OPERANDS));
    let mut scored = problem.context.thread_pool.map(pairs(operands.len()), |pair| {
        let [left, right] = pair.map(|at| operands[at]);
        let score = |operator: Operator| {
            let values = left
                .values
                .iter()
                .zip(&right.values)
                .map(|(&left, &right)| operator.apply(left, right));
            (best_gain(&Vec::from_iter(values), residuals), operator)
        };
        let best = Operator::ALL.map(score).into_iter().min_by(|a, b| falling(a.0, b.0));
        let (gain, operator) = best.expect("there are operators");
        (gain, Formula { operator, operands: [left.key.clone(), right.key.clone()] })
    })?;
    scored.sort_by(|a, b| falling(a.0, b.0));
    Ok(scored.into_iter().take(MAX_FORMULAS).map(|(_, formula)| formula).collect())
}

/// The most that one of a few thresholds on the `values` lowers the squared residuals.
fn best_gain(values: &[f64], residuals: &[Vec<f64>]) -> f64 {
    const BINS: usize = 16;
    const SAMPLE: usize = 512;
    let sample = values.iter().copied().step_by(values.len().div_ceil(SAMPLE));
    let mut sample = Vec::from_iter(sample.filter(|value| !value.is_nan()));
    sample.sort_by(f64::total_cmp);
    let edges =
        Vec::from_iter((1..BINS).filter_map(|bin| sample.get(bin * sample.len() / BINS).copied()));

    // Missing values join the first bin.
    let mut bins = [(0.0, [0.0; MAX_OUTPUTS]); BINS];
    for (row, &value) in values.iter().enumerate() {
        let (count, sums) = &mut bins[edges.iter().filter(|&&edge| edge < value).count()];
        *count += 1.0;
        sums.iter_mut().zip(residuals).for_each(|(sum, residuals)| *sum += residuals[row]);
    }
    let (rows, mut best) = (values.len() as f64, 0.0);
    let (mut below, mut sums_below) = (0.0, [0.0; MAX_OUTPUTS]);
    for (count, sums) in bins {
        below += count;
        sums_below.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        if 0.0 < below && below < rows {
            let squares: f64 = sums_below.iter().map(|sum| sum * sum).sum();
            best = f64::max(best, squares * rows / (below * (rows - below)));
        }
    }
    best
}

fn pairs(count: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..count).flat_map(|second| (0..second).map(move |first| [first, second]))
}

fn falling(a: f64, b: f64) -> Ordering {
    b.total_cmp(&a)
}
