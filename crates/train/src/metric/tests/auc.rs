use super::*;

/// The positive and negative weight of the rows whose scores pass.
fn called(table: &Table, passes: impl Fn(f64) -> bool) -> [f64; 2] {
    let rows = table.rows().filter(|&row| passes(table.scores[row]));
    rows.map(|row| (table.weights[row], table.labels[row]))
        .fold([0.0; 2], |[a, b], (weight, label)| [a + weight * label, b + weight * (1.0 - label)])
}

fn direct(kind: Area, table: &Table) -> f64 {
    let Table { weights, labels, scores, .. } = table;
    let precision = |score: f64| {
        let (from, to) = (called(table, |it| it > score), called(table, |it| it >= score));
        let at = |part: f64| {
            let [hits, misses] = [0, 1].map(|side| from[side] + part * (to[side] - from[side]));
            hits / (hits + misses)
        };
        match kind {
            Area::AveragePrecision => at(1.0),
            _ => (0..1000).map(|step| at((f64::from(step) + 0.5) / 1000.0)).sum::<f64>() / 1000.0,
        }
    };
    match kind {
        Area::Roc => share_in_order(table.pairs().map(|(a, b)| {
            (weights[a] * labels[a] * weights[b] * (1.0 - labels[b]), scores[a], scores[b])
        })),
        _ => {
            weighted_mean(table.rows().map(|it| (weights[it] * labels[it], precision(scores[it]))))
        }
    }
}

fn area_of(kind: Area, table: &Table) -> Result<f64> {
    table.alone(|shard| area(kind, &table.labels, &table.scores, shard))
}

#[test]
fn areas_equal_their_direct_formulas() {
    for (kind, seed) in AREAS.into_iter().flat_map(|kind| (0..5).map(move |seed| (kind, seed))) {
        let table = Table::new(seed, 90, 1);
        let tolerance = if kind == Area::PrecisionRecall { 1e-6 } else { 1e-12 };
        assert_near(area_of(kind, &table).unwrap(), direct(kind, &table), tolerance);
    }
}

#[test]
fn a_class_of_tiny_weight_is_not_lost() {
    let mut table = Table::new(1, 90, 1);
    table.labels.iter_mut().for_each(|label| *label = label.round());
    let expected = direct(Area::Roc, &table);
    for (weight, label) in table.weights.iter_mut().zip(&table.labels) {
        *weight *= if *label == 1.0 { 1e-250 } else { 1e250 };
    }
    assert_near(area_of(Area::Roc, &table).unwrap(), expected, 1e-12);
    assert_near(area_of(Area::PrecisionRecall, &table).unwrap(), 0.25, 0.25);
}

#[test]
fn areas_of_several_classes_are_means_over_those_present() {
    let table = Table::new(2, 120, 1);
    let (classes, all) = (&table.grades, table.class_scores());
    let scores = Vec::from_iter(all.chunks(table.len()));
    for kind in AREAS {
        let expected = weighted_mean((0..4).map(|class| {
            let labels = classes.iter().map(|&it| f64::from(it == class as f64)).collect();
            let own = Table { labels, scores: scores[class].to_vec(), ..table.clone() };
            (called(&own, |_| true)[0], direct(kind, &own))
        }));
        let actual = table.alone(|shard| area_one_vs_rest(kind, classes, &all, 5, shard));
        assert_near(actual.unwrap(), expected, 1e-6);
    }
    let separation = |a: usize, b: usize| {
        let lead = |row: usize| scores[a][row] - scores[b][row];
        let pairs =
            table.pairs().filter(|&(i, j)| [classes[i], classes[j]] == [a as f64, b as f64]);
        share_in_order(pairs.map(|(i, j)| (table.weights[i] * table.weights[j], lead(i), lead(j))))
    };
    let expected = weighted_mean((0..4).flat_map(|a| (0..a).map(move |b| (1.0, separation(a, b)))));
    assert_near(table.alone(|shard| auc_mu(classes, &all, 5, shard)).unwrap(), expected, 1e-12);
}

#[test]
fn significance_equals_its_direct_formula() {
    let table = Table::new(3, 100, 1);
    let direct = |[s, b]: [f64; 2]| (2.0 * ((s + b + 10.0) * (s / (b + 10.0)).ln_1p() - s)).sqrt();
    let actual = |share| {
        table
            .alone(|shard| median_significance(&table.labels, &table.scores, share, shard))
            .unwrap()
    };
    let mut scores = Vec::from_iter(table.rows().map(|row| table.scores[row]));
    let cuts = scores.iter().map(|&cut| direct(called(&table, |score| score >= cut)));
    assert_near(actual(None), cuts.fold(0.0, f64::max), 1e-12);

    scores.sort_by(|a, b| b.total_cmp(a));
    for (kept, &cut) in (1..).zip(&scores) {
        let [above, through] = [f64::gt, f64::ge].map(|passes| {
            let rows = scores.iter().filter(|score| passes(score, &cut)).count();
            (rows as f64, called(&table, |score| passes(&score, &cut)))
        });
        let part = (f64::from(kept) - above.0) / (through.0 - above.0);
        let weights = [0, 1].map(|side| above.1[side] + part * (through.1[side] - above.1[side]));
        let share = (f64::from(kept) + 0.5) / scores.len() as f64;
        assert_near(actual(Some(share)), direct(weights), 1e-10);
    }
}

#[test]
fn an_undefined_area_is_refused() {
    let mut table = Table::new(4, 30, 1);
    let row = table.rows().nth(3).unwrap();
    table.labels[row] = 2.0;
    assert_refused(area_of(Area::Roc, &table), &format!("label, row {row}: 2.0"));
    table.labels.fill(1.0);
    assert_refused(area_of(Area::Roc, &table), "only one class");
    let scores = table.class_scores();
    assert_refused(table.alone(|shard| auc_mu(&table.labels, &scores, 5, shard)), "only one class");
    table.scores[row] = f64::NAN;
    assert_refused(area_of(Area::Roc, &table), "overflowed");
}
