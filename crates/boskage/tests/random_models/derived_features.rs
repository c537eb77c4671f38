//! A model that derives features equals a plain model of a table that has them as columns.

use boskage::{Booster, Dataset, Format, Importance, Output, Params, Table};
use boskage_data::{ColumnKind, Schema};
use boskage_model::{DerivedFeature, InputColumn, Model, Operator, Transform};

use crate::case::{Case, MODES, Random, Rows, Size, booster, chain_model};
use crate::explanations::{are_close, bits, totals};
use crate::predictions::{OUTPUTS, containers};

/// Two models with the same trees. The last column of `plain` is a derived feature in `deriving`.
pub(crate) struct Pair {
    plain: Case,
    pub deriving: Case,
    sources: [usize; 2],
}

pub(crate) fn pairs(seeds: std::ops::Range<u64>) -> impl Iterator<Item = Pair> {
    seeds.filter_map(|seed| {
        let case = Case::new(seed, Size::LARGE);
        let model = case.booster.model();
        let (ColumnKind::Number, kinds @ [_, ..]) = model.schema.kinds().split_last()? else {
            return None;
        };
        let random = &mut Random::new(!seed);
        let numeric =
            Vec::from_iter((0..kinds.len()).filter(|&column| kinds[column] == ColumnKind::Number));
        let sources @ [left, right] = [(); 2].map(|()| numeric[random.below(numeric.len())]);
        let (operator, apply): (_, fn(f64, f64) -> f64) = match random.below(4) {
            0 => (Operator::Add, |a, b| a + b),
            1 => (Operator::Subtract, |a, b| a - b),
            2 => (Operator::Multiply, |a, b| a * b),
            _ => (Operator::Divide, |a, b| a / if b == 0.0 { 0.0 } else { b }),
        };
        let derived = vec![DerivedFeature::Arithmetic(operator, sources.map(InputColumn))];
        let deriving = Model {
            schema: Schema::new(None, kinds.to_vec()).unwrap(),
            transform: Transform { derived },
            ..model.clone()
        };
        let inputs = |row: &Vec<f64>| row[..kinds.len()].to_vec();
        let expanded = |row: &Vec<f64>| [inputs(row), vec![apply(row[left], row[right])]].concat();
        let with_rows = |model: &Model, convert: &dyn Fn(&Vec<f64>) -> Vec<f64>| Case {
            booster: booster(model),
            rows: Rows::of(case.rows.values.iter().map(convert).collect()),
            background: Rows::of(case.background.values.iter().map(convert).collect()),
            offsets: case.offsets.clone(),
        };
        let (plain, deriving) = (with_rows(model, &expanded), with_rows(&deriving, &inputs));
        Some(Pair { plain, deriving, sources })
    })
}

impl Pair {
    /// Moves half of the derived feature's value to each of its sources.
    fn attribute(&self, values: &[f64]) -> Vec<f64> {
        let mut values = values.to_vec();
        let derived = values.remove(self.deriving.booster.features());
        self.sources.iter().for_each(|&source| values[source] += derived / 2.0);
        values
    }
}

#[test]
fn tables_and_single_rows_predict_the_same_bits() {
    for Pair { plain, deriving, .. } in pairs(0..60) {
        let [dense, _, sparse] = containers(&deriving.rows.values);
        for output in OUTPUTS {
            let expected = plain.predictor(output).predict(&plain.rows.table).unwrap();
            for table in [&dense, &sparse] {
                let found = deriving.predictor(output).predict(table).unwrap();
                assert!(bits(found.values()) == bits(expected.values()), "{output:?}");
            }
            if deriving.offsets.is_none() {
                let mut predictor = deriving.predictor(output).for_rows().unwrap();
                for (row, expected) in deriving.rows.values.iter().zip(expected.rows()) {
                    assert_eq!(bits(predictor.predict(row).unwrap()), bits(expected));
                }
            }
        }
    }
}

#[test]
fn shap_values_go_to_the_sources_and_add_up_to_the_margins() {
    for pair in pairs(0..20) {
        let Pair { plain, deriving, .. } = &pair;
        let margins = deriving.predictor(Output::Margin).predict(&deriving.rows.table).unwrap();
        for mode in MODES {
            let found = deriving.explainer(mode).explain(&deriving.rows.table).unwrap();
            assert_eq!(found.values().len(), found.shape().iter().product::<usize>());
            let sums = totals(found.values(), margins.values().len());
            assert!(are_close(&sums, margins.values(), 1e-12), "{mode:?}");

            // A line of a matrix of interactions adds up to its column's value.
            let values = |values: &[f64], side: usize| match mode.interactions {
                true => totals(values, values.len() / side),
                false => values.to_vec(),
            };
            let side = plain.booster.features() + 1;
            let of_features = plain.explainer(mode).explain(&plain.rows.table).unwrap();
            let of_features = values(of_features.values(), side);
            let expected =
                Vec::from_iter(of_features.chunks(side).flat_map(|line| pair.attribute(line)));
            assert!(are_close(&values(found.values(), side - 1), &expected, 1e-12), "{mode:?}");
        }
    }
}

#[test]
fn importances_and_needed_columns_go_to_the_sources() {
    let mut uses_of_derived = 0;
    for pair in pairs(0..60) {
        let (plain, deriving) = (&pair.plain.booster, &pair.deriving.booster);
        let expected = pair.attribute(&plain.importance(Importance::Count));
        assert_eq!(deriving.importance(Importance::Count), expected);

        let mut needed = plain.needed_features().to_vec();
        if needed.pop_if(|last| *last == deriving.features()).is_some() {
            uses_of_derived += 1;
            needed.extend(pair.sources);
            needed.sort_unstable();
            needed.dedup();
        }
        assert_eq!(deriving.needed_features(), needed);
    }
    assert!(uses_of_derived > 20);
}

#[test]
fn a_dump_names_the_feature_and_exports_refuse_it() {
    let Pair { deriving, sources: [left, _], .. } = pairs(0..60).next().unwrap();
    let booster = &deriving.booster;
    let name = booster.model().feature_name(booster.features()).unwrap();
    assert!(name.starts_with(&format!("column {left} ")), "{name}");
    assert!(
        booster
            .to_json()
            .contains(&format!(r#""name":"{name}","kind":"number","sources":[{left},"#))
    );

    let folder = tempfile::tempdir().unwrap();
    let export = |format| booster.save_as(folder.path().join("model"), format).unwrap_err();
    for error in [Format::Xgboost, Format::Lightgbm].map(export) {
        assert!(error.to_string().contains(&format!("derives the feature {name:?}")), "{error}");
    }
}

/// A model of `columns` columns whose one split is `column 1 - column 2 <= 0`. It gives 1 or 2.
fn sign_of_difference(columns: usize) -> Booster {
    let derived = vec![DerivedFeature::Arithmetic(Operator::Subtract, [1, 2].map(InputColumn))];
    let mut model = chain_model(1, columns).model().clone();
    model.transform = Transform { derived };
    model.trees[0].splits_mut().for_each(|split| split.feature = columns);
    booster(&model)
}

#[test]
fn a_few_rows_of_a_wide_sparse_table_get_their_derived_features() {
    let table = Table::from_csr([0, 1, 2, 2], [1, 2], [5.0, 5.0], 1000).unwrap();
    assert_eq!(sign_of_difference(1000).predict(&table).unwrap().values(), [2.0, 1.0, 1.0]);
}

#[test]
fn a_feature_is_not_derived_from_bins() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.bsd");
    let table = Table::from_rows([1, 5, 2, 3, 4, 9], 3).unwrap();
    Dataset::new(table, [0, 1]).unwrap().save(&path, &Params::new()).unwrap();
    let error = sign_of_difference(3).predict(Dataset::load(&path).unwrap().table()).unwrap_err();
    assert!(error.to_string().contains("more of column 1 than its bins"), "{error}");
}
