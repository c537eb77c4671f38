//! The areas under curves, and AMS.

use boskage_runtime::Result;

use super::table::{CLASSES, Table};
use super::{assert_near, assert_refused, in_order, weighted_mean};
use crate::metric::auc::{Area, Averaging, Interpolation};
use crate::metric::curve::ByClass;

const AUCPR: Area = Area::PrecisionRecall(Interpolation::Proportional);
const AVERAGE_PRECISION: Area = Area::PrecisionRecall(Interpolation::StepEnd);
pub(super) const AREAS: [Area; 3] = [Area::Roc, AUCPR, AVERAGE_PRECISION];

/// The weights of the rows that score above `threshold`, plus a `fraction` of those that score just that.
fn selected(table: &Table, threshold: f64, fraction: f64) -> ByClass<f64> {
    let mut selected = ByClass::default();
    for row in table.rows().filter(|&row| table.scores[row] >= threshold) {
        let weight =
            table.weights[row] * if table.scores[row] > threshold { 1.0 } else { fraction };
        selected.positive += weight * table.labels[row];
        selected.negative += weight * (1.0 - table.labels[row]);
    }
    selected
}

fn direct_area(area: Area, table: &Table) -> f64 {
    let Table { weights, labels, scores, .. } = table;
    let positive_weight = |row: usize| weights[row] * labels[row];
    let negative_weight = |row: usize| weights[row] * (1.0 - labels[row]);
    let precision = |row: usize, fraction: f64| {
        let ByClass { positive, negative } = selected(table, scores[row], fraction);
        positive / (positive + negative)
    };
    match area {
        Area::Roc => weighted_mean(table.pairs().map(|(a, b)| {
            (positive_weight(a) * negative_weight(b), in_order(scores[a], scores[b]))
        })),
        // The midpoint rule integrates the precision through each tie.
        AUCPR => weighted_mean(table.rows().flat_map(|row| {
            let fractions = (0..1000).map(|step| (f64::from(step) + 0.5) / 1000.0);
            fractions.map(move |fraction| (positive_weight(row), precision(row, fraction)))
        })),
        AVERAGE_PRECISION => {
            weighted_mean(table.rows().map(|row| (positive_weight(row), precision(row, 1.0))))
        }
    }
}

fn binary_area(area: Area, table: &Table) -> Result<f64> {
    table.on_one_shard(|shard| table.auc(area, Averaging::Outputs, shard))
}

#[test]
fn areas_equal_their_direct_formulas() {
    for seed in 0..5 {
        let table = Table::random(seed, 90);
        for area in AREAS {
            let tolerance = if area == AUCPR { 1e-6 } else { 1e-12 };
            assert_near(binary_area(area, &table).unwrap(), direct_area(area, &table), tolerance);
        }
    }
}

#[test]
fn a_class_of_tiny_weight_is_not_lost() {
    let mut table = Table::random(1, 90);
    table.labels.iter_mut().for_each(|label| *label = label.round());
    let expected = direct_area(Area::Roc, &table);
    for (weight, label) in table.weights.iter_mut().zip(&table.labels) {
        *weight *= if *label == 1.0 { 1e-250 } else { 1e250 };
    }
    assert_near(binary_area(Area::Roc, &table).unwrap(), expected, 1e-12);
    assert!((0.0..=0.5).contains(&binary_area(AUCPR, &table).unwrap()));
}

#[test]
fn a_one_vs_rest_area_is_the_weighted_mean_over_the_classes_that_have_rows() {
    let table = Table::random(2, 120);
    let (classes, scores) = (&table.relevances, table.class_scores());
    for area in AREAS {
        let by_class = scores.chunks(table.len()).take(CLASSES - 1).enumerate();
        let expected = weighted_mean(by_class.map(|(class, scores)| {
            let labels = classes.iter().map(|&label| f64::from(label == class as f64)).collect();
            let binary = Table { labels, scores: scores.to_vec(), ..table.clone() };
            let class_weight = selected(&binary, f64::NEG_INFINITY, 1.0).positive;
            (class_weight, direct_area(area, &binary))
        }));
        let actual = table.on_one_shard(|shard| table.auc(area, Averaging::OneVsRest, shard));
        assert_near(actual.unwrap(), expected, 1e-6);
    }
}

#[test]
fn auc_mu_is_the_mean_over_the_pairs_of_classes_that_have_rows() {
    let table = Table::random(2, 120);
    let (classes, scores) = (&table.relevances, table.class_scores());
    let score = |class: usize, row: usize| scores[class * table.len() + row];
    let pair_area = |positive: usize, negative: usize| {
        let difference = |row| score(positive, row) - score(negative, row);
        let pairs = table.pairs();
        let pairs =
            pairs.filter(|&(a, b)| (classes[a], classes[b]) == (positive as f64, negative as f64));
        weighted_mean(pairs.map(|(a, b)| {
            (table.weights[a] * table.weights[b], in_order(difference(a), difference(b)))
        }))
    };
    let class_pairs = (0..CLASSES - 1).flat_map(|a| (0..a).map(move |b| (a, b)));
    let expected = weighted_mean(class_pairs.map(|(a, b)| (1.0, pair_area(a, b))));
    let actual = table.on_one_shard(|shard| table.auc(Area::Roc, Averaging::OneVsOne, shard));
    assert_near(actual.unwrap(), expected, 1e-12);
}

#[test]
fn ams_equals_its_direct_formula_at_every_threshold() {
    let table = Table::random(3, 100);
    let direct = |threshold, fraction| {
        let ByClass { positive: s, negative: b } = selected(&table, threshold, fraction);
        (2.0 * ((s + b + 10.0) * (s / (b + 10.0)).ln_1p() - s)).sqrt()
    };
    let actual = |top_fraction| table.on_one_shard(|shard| table.ams(top_fraction, shard)).unwrap();
    let mut scores = Vec::from_iter(table.rows().map(|row| table.scores[row]));
    let best = scores.iter().map(|&threshold| direct(threshold, 1.0)).fold(0.0, f64::max);
    assert_near(actual(None), best, 1e-12);

    scores.sort_by(|a, b| b.total_cmp(a));
    for (top_rows, &threshold) in (1..).zip(&scores) {
        let above = scores.iter().filter(|&&score| score > threshold).count();
        let tied = scores.iter().filter(|&&score| score == threshold).count();
        let expected = direct(threshold, (top_rows - above) as f64 / tied as f64);
        let top_fraction = (top_rows as f64 + 0.5) / scores.len() as f64;
        assert_near(actual(Some(top_fraction)), expected, 1e-10);
    }
}

#[test]
fn an_undefined_area_is_refused() {
    let mut table = Table::random(4, 30);
    let row = table.rows().nth(3).unwrap();
    table.labels[row] = 2.0;
    assert_refused(binary_area(Area::Roc, &table), &format!("label, row {row}: 2.0"));

    table.labels.fill(1.0);
    assert_refused(binary_area(Area::Roc, &table), "only one class");
    table.relevances.fill(1.0);
    let result = table.on_one_shard(|shard| table.auc(Area::Roc, Averaging::OneVsOne, shard));
    assert_refused(result, "only one class");

    table.labels[row] = 0.0;
    table.scores[row] = f64::NAN;
    assert_refused(binary_area(Area::Roc, &table), "overflowed");
}
