use boskage_data::{ColumnKind, Level, Schema, UnknownCategory};

use super::*;
use crate::{
    Calibration, DerivedFeature, InputColumn, LinearModel, LinearTerm, Link, Node, Operator, Side,
    Split, SplitTest, Transform, Tree, Value,
};

fn model() -> Model {
    let levels = [Level::Integer(u64::MAX.into()), Level::Float(0.5), "ü".into()];
    let kinds = vec![ColumnKind::Instant, ColumnKind::Category(levels.into_iter().collect())];
    let leaf = || Node { cover: 1.5, split: None, linear: None };
    let term = LinearTerm { feature: 0, slope: 0.5, centre: 1.0, lower: -3.0, upper: 4.0 };
    let split = |feature, test, left| Node {
        split: Some(Split { feature, test, missing: Side::Left, gain: 2.0, left }),
        ..leaf()
    };
    let nodes = vec![
        split(0, SplitTest::AtMost(f64::INFINITY), 1),
        leaf(),
        split(1, SplitTest::OneOf(vec![0, 2]), 3),
        leaf(),
        Node {
            linear: Some(Box::new(LinearModel { intercept: 2.5, terms: vec![term] })),
            ..leaf()
        },
    ];
    let schema = Schema::new(Some(vec!["when".into(), "名前\n".into()]), kinds).unwrap();
    Model {
        unknown_category: UnknownCategory::Error,
        classes: Some(["no", "yes"].map(Level::from).into_iter().collect()),
        needs_offset: true,
        trees: vec![Tree { output: 0, rate: 0.1, nodes, values: vec![0.0, -1.0, 0.5, 2.0, 3.0] }],
        best_rounds: Some(0),
        params: vec![("rule".into(), Value::Map(vec![("when".into(), [1, -1].into())]))],
        ..Model::without_trees(schema, Link::Sigmoid, vec![0.25])
    }
}

fn refusal(change: impl FnOnce(&mut messages::Model)) -> String {
    let mut message = messages::Model::from(&model());
    change(&mut message);
    Model::from_bytes(&frame(1, &message.encode_to_vec())).unwrap_err().to_string()
}

#[test]
fn a_model_survives_the_round_trip() {
    assert_eq!(Model::from_bytes(&model().to_bytes()).unwrap(), model());
}

#[test]
fn every_cut_and_every_flipped_bit_is_detected() {
    let bytes = model().to_bytes();
    for end in 0..bytes.len() {
        assert!(Model::from_bytes(&bytes[..end]).is_err(), "cut at {end}");
    }
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(Model::from_bytes(&flipped).is_err(), "bit {bit}");
    }
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let error = Model::from_bytes(&frame(FORMAT_VERSION + 1, b"")).unwrap_err();
    assert!(error.to_string().contains("upgrade"), "{error}");
}

#[test]
fn a_sound_frame_around_an_unsound_model_is_refused() {
    assert!(refusal(|message| message.trees[0].features[0] = 9).contains("does not fit"));
    assert!(
        refusal(|message| message.trees[0].category_sets[0].codes.push(3)).contains("does not fit")
    );
    assert!(refusal(|message| message.trees[0].kinds.swap(0, 1)).contains("no parent"));
    assert!(refusal(|message| message.trees[0].kinds[1] = 7).contains("not a known kind"));
    assert!(
        refusal(|message| message.trees[0].values.extend([0.0; 5])).contains("more than 1 outputs")
    );
    assert!(
        refusal(|message| message.trees[0].linears[0].features[0] = 1).contains("malformed linear")
    );
    assert!(
        refusal(|message| message.trees[0].linears[0].slopes[0] = 1e308)
            .contains("malformed linear")
    );
    assert!(
        refusal(|message| message.trees[0].linears[0].uppers.clear()).contains("differ in length")
    );
    assert!(refusal(|message| message.best_rounds = Some(2)).contains("best round"));
    assert!(refusal(|message| message.offset_features = vec![1]).contains("offset columns"));
    assert!(refusal(|message| message.trees[0].gains.clear()).contains("differ in length"));
    assert!(refusal(|message| message.trees[0].values[1] = f64::NAN).contains("out of range"));
    assert!(refusal(|message| message.trees[0].values[1] = -1e308).contains("out of range"));
    assert!(
        refusal(|message| message.trees[0].linears[0].intercept = 1e308)
            .contains("malformed linear")
    );
    assert!(refusal(|message| message.intercepts[0] = 1e308).contains("out of range"));
    assert!(refusal(|message| message.trees[0].output = 1).contains("more than 1 outputs"));
    assert!(refusal(|message| message.trees_per_round = 0).contains("whole rounds"));
    assert!(refusal(|message| message.classes.reverse()).contains("out of order"));
}

#[test]
fn a_model_is_written_in_the_lowest_version_that_holds_it() {
    let version = |model: &Model| model.to_bytes()[MAGIC.len()];
    let calibration =
        Some(Calibration::Residuals(crate::Residuals::new(&[0.5, -0.25], 1, Vec::new())));
    let calibrated = Model { calibration, ..model() };
    assert_eq!((version(&model()), version(&calibrated)), (1, 2));
    assert_eq!(Model::from_bytes(&calibrated.to_bytes()).unwrap(), calibrated);
}

fn with_derived_feature() -> Model {
    let square = DerivedFeature::Arithmetic(Operator::Multiply, [InputColumn(0); 2]);
    let mut model = Model { transform: Transform { derived: vec![square] }, ..model() };
    model.trees[0].splits_mut().next().unwrap().feature = 2;
    model
}

#[test]
fn derived_features_and_members_survive_in_version_2() {
    let whole = Model { best_rounds: None, ..model() };
    let blend = Model::blend(&[(1.0, &whole), (3.0, &whole)]).unwrap();
    for model in [with_derived_feature(), blend] {
        let bytes = model.to_bytes();
        assert_eq!((bytes[MAGIC.len()], Model::from_bytes(&bytes).unwrap()), (2, model));
    }
}

#[test]
fn unsound_derived_features_and_members_are_refused() {
    let arithmetic = |operator, left| {
        let kind =
            messages::Derivation::Arithmetic(messages::Arithmetic { operator, left, right: 0 });
        messages::DerivedFeature { kind: Some(kind) }
    };
    for (feature, reason) in [
        (arithmetic(0, 1), "does not fit its columns"),
        (arithmetic(0, 2), "does not fit its columns"),
        (arithmetic(9, 0), "not a known operator"),
        (messages::DerivedFeature { kind: None }, "upgrade"),
    ] {
        assert!(refusal(|message| message.derived_features.push(feature)).contains(reason));
    }
    for (weight, trees) in [(1.0, 2), (f64::NAN, 1)] {
        let member = messages::Member { weight, trees, params: Vec::new() };
        assert!(refusal(|message| message.members.push(member)).contains("members do not match"));
    }
}
