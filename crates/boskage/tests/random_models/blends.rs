//! A blend's margins, SHAP values and exports are the weighted means of its members'.

use boskage::{Booster, Column, Dataset, Format, Objective, Output, Params, Table, Trainer};
use boskage_model::{DerivedFeature, InputColumn, Model, Operator, Transform};

use crate::case::{Random, booster};
use crate::explanations::are_close;

const ROWS: usize = 300;
const WEIGHTS: [f64; 3] = [1.0, 2.0, 5.0];
const TOWNS: [&str; 6] = ["Bern", "Cork", "Kyiv", "Lima", "Oslo", "Rome"];

/// Three classes, from two numbers and one of some `towns`, any of which may be missing.
fn dataset(seed: u64, towns: &[&str]) -> Dataset<'static> {
    let random = &mut Random::new(seed);
    let mut draw = |end| Vec::from_iter((0..ROWS).map(|_| random.below(end)));
    let (sizes, ages, places) = (draw(40), draw(9), draw(towns.len() + 1));
    let labels = (0..ROWS).map(|row| ((sizes[row] / 15 + ages[row] / 6 + places[row]) % 3) as u8);
    let numbers = |draws: &[usize]| {
        let value = |&draw: &usize| if draw == 0 { f64::NAN } else { draw as f64 };
        Column::numbers(Vec::from_iter(draws.iter().map(value)))
    };
    let towns = Column::categories(places.iter().map(|&place| towns.get(place).copied()));
    let table = Table::from_columns([numbers(&sizes), numbers(&ages), towns]).unwrap();
    Dataset::new(table.with_names(["size", "age", "town"]).unwrap(), Vec::from_iter(labels))
        .unwrap()
}

/// Models that differ in their rounds, the shapes of their trees and the towns that they know.
fn members(third: Params) -> [Booster; 3] {
    let params = |params: Params| params.objective(Objective::Softmax);
    [
        (params(Params::new().n_estimators(7)), dataset(1, &TOWNS[..4])),
        (params(Params::new().n_estimators(4).num_parallel_tree(2)), dataset(2, &TOWNS[2..])),
        (params(third.n_estimators(5).max_depth(2)), dataset(3, &TOWNS[1..4])),
    ]
    .map(|(params, data)| Trainer::new(&params, &data).run().unwrap())
}

fn blend(members: &[Booster; 3]) -> Booster {
    let weighted = Vec::from_iter(WEIGHTS.into_iter().zip(members.iter().map(Booster::model)));
    booster(&Model::blend(&weighted).unwrap())
}

fn weighted_mean(members: &[Booster; 3], values_of: impl Fn(&Booster) -> Vec<f64>) -> Vec<f64> {
    let values = members.each_ref().map(values_of);
    let sum =
        |index: usize| (0..3).map(|member| WEIGHTS[member] * values[member][index]).sum::<f64>();
    (0..values[0].len()).map(|index| sum(index) / WEIGHTS.iter().sum::<f64>()).collect()
}

fn margins(booster: &Booster, table: &Table<'_>) -> Vec<f64> {
    booster.predictor().output(Output::Margin).predict(table).unwrap().into_values()
}

/// The model with its splits on `age` moved to a derived feature.
fn deriving(member: &Booster, operator: Operator) -> Booster {
    let derived = vec![DerivedFeature::Arithmetic(operator, [0, 1].map(InputColumn))];
    let mut model = Model { transform: Transform { derived }, ..member.model().clone() };
    let splits = model.trees.iter_mut().flat_map(|tree| tree.splits_mut());
    splits.filter(|split| split.feature == 1).for_each(|split| split.feature = 3);
    booster(&model)
}

#[test]
fn margins_and_shap_values_are_the_weighted_means_of_unlike_members() {
    let [first, second, linear] = members(Params::new().linear_tree(true));
    let members =
        [deriving(&first, Operator::Divide), deriving(&second, Operator::Subtract), linear];
    let (blend, data) = (blend(&members), dataset(4, &[&TOWNS[..], &["Riga"]].concat()));
    let table = data.table();

    let expected = weighted_mean(&members, |member| margins(member, table));
    assert!(are_close(&margins(&blend, table), &expected, 1e-12));
    let shap_values = |model: &Booster| model.explainer().explain(table).unwrap().into_values();
    assert!(are_close(&shap_values(&blend), &weighted_mean(&members, shap_values), 1e-12));

    let recorded = blend.model().members.iter().map(|member| (member.weight, member.trees));
    assert_eq!(Vec::from_iter(recorded), [(0.125, 21), (0.25, 24), (0.625, 15)]);
    assert!(blend.to_json().contains(r#""members":[{"weight":0.125,"trees":21,"#));
}

#[test]
fn a_blend_of_blends_lists_the_original_members() {
    let members = members(Params::new());
    let nested =
        Model::blend(&[(1.0, blend(&members).model()), (1.0, members[0].model())]).unwrap();
    let weights =
        booster(&nested).model().members.iter().map(|member| member.weight).collect::<Vec<_>>();
    assert_eq!(weights, [0.0625, 0.125, 0.3125, 0.5]);
}

#[test]
fn a_blend_of_plain_members_exports_as_one_list_of_trees() {
    let (blend, data) = (blend(&members(Params::new())), dataset(4, &TOWNS));
    let expected = blend.predict(data.table()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    for format in [Format::Xgboost, Format::Lightgbm] {
        blend.save_as(&path, format).unwrap();
        let found = Booster::load(&path).unwrap().predict(data.table()).unwrap();
        assert!(are_close(found.values(), expected.values(), 1e-6), "{format:?}");
    }
    blend.save_as(&path, Format::Onnx).unwrap();
}

#[test]
fn training_refuses_to_build_on_a_blend() {
    let (blend, data) = (blend(&members(Params::new())), dataset(4, &TOWNS));
    let continued = Trainer::new(&Params::new(), &data).init_model(&blend).run();
    for outcome in [continued, blend.refitter().refit(&data)] {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains("a blend of 3"), "{error}");
    }
}

#[test]
fn bad_weights_and_mismatched_models_are_refused() {
    let data = dataset(1, &TOWNS);
    let train = |objective, data: &Dataset<'_>| {
        Trainer::new(&Params::new().objective(objective).n_estimators(1), data).run().unwrap()
    };
    let numbers = Table::from_rows([1, 2, 3, 4, 5, 6], 3).unwrap();
    let named = numbers.clone().with_names(["size", "age", "town"]).unwrap();
    let [unnamed, numeric_town] = [numbers, named]
        .map(|table| train(Objective::SquaredError, &Dataset::new(table, [0, 1]).unwrap()));
    let (squared, poisson) =
        (train(Objective::SquaredError, &data), train(Objective::Poisson, &data));
    for (weights, other, reason) in [
        ([1.0, -0.5], &squared, "weights of a blend"),
        ([0.0, 0.0], &squared, "weights of a blend"),
        ([1.0, f64::NAN], &squared, "weights of a blend"),
        ([1.0, 1.0], &poisson, "their link function"),
        ([1.0, 1.0], &unnamed, "their columns"),
        ([1.0, 1.0], &numeric_town, "holds categories in one model and numbers in another"),
    ] {
        let models = [(weights[0], squared.model()), (weights[1], other.model())];
        let error = Model::blend(&models).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
    assert!(Model::blend(&[]).is_err());
}
