//! Damage to XGBoost's JSON and UBJSON.

use boskage_exchange::{Target, write};
use boskage_model::SplitTest;

use crate::{allocation, assert_each_refused, assert_refused, read};

/// A pruned tree with a split on categories, and one with vector leaves.
pub(crate) const VALID: &str = r#"{"learner": {
  "attributes": {"best_iteration": "0", "scikit_learn": "{}"},
  "feature_names": ["age", "town"], "feature_types": ["float", "c"],
  "learner_model_param": {"base_score": "[5E-1,2E-1]", "num_class": "0", "num_feature": "2", "num_target": "2"},
  "objective": {"name": "binary:logistic", "reg_loss_param": {"scale_pos_weight": "1"}},
  "gradient_booster": {"name": "gbtree", "model": {
    "cats": {"enc": [{"offsets": [], "values": []}, {"offsets": [0, 1, 3], "values": [122, 97, 98]}],
      "feature_segments": [0, 0, 2], "sorted_idx": [1, 0]},
    "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": "2"},
    "iteration_indptr": [0, 2], "tree_info": [1, 0], "weight_drop": [1.0, 0.5],
    "trees": [
      {"id": 0, "tree_param": {"num_deleted": "1", "num_nodes": "6", "size_leaf_vector": "1"},
       "left_children": [1, 3, -1, -1, -1, -1], "right_children": [2, 4, -1, -1, -1, -1],
       "split_indices": [0, 1, 0, 0, 0, 2147483647], "split_type": [0, 1, 0, 0, 0, 0],
       "split_conditions": [1.5, NaN, 0.25, -0.5, 0.75, 0.0], "default_left": [1, 0, 0, 0, 0, 1],
       "base_weights": [0, 0, 0, 0, 0, 0], "loss_changes": [9, 4, 0, 0, 0, 0], "sum_hessian": [9, 5, 4, 3, 2, 0],
       "categories": [1], "categories_nodes": [1], "categories_segments": [0], "categories_sizes": [1]},
      {"id": 1, "tree_param": {"num_nodes": "3", "size_leaf_vector": "2"},
       "left_children": [1, -1, -1], "right_children": [2, 1, 0],
       "split_indices": [0, 0, 0], "split_type": [0, 0, 0],
       "split_conditions": [-Infinity, 0, 0], "default_left": [1, 0, 0],
       "base_weights": [0, 0, 0, 0, 0, 0], "leaf_weights": [1, 2, 3, 4]}]}}},
  "version": [3, 4, 0]}"#;

pub(crate) fn ubjson() -> Vec<u8> {
    write(&read(VALID.as_bytes()).unwrap(), Target::XgboostUbjson).unwrap()
}

#[test]
fn an_imported_threshold_is_exported_beside_one_that_rounds_to_it() {
    let mut model = read(VALID.as_bytes()).unwrap();
    let mut export_with = |tree: usize, threshold| {
        model.trees[tree].splits_mut().next().unwrap().test = SplitTest::AtMost(threshold);
        write(&model, Target::XgboostUbjson)
    };
    assert_eq!(export_with(1, 1.499_999_99).unwrap(), export_with(1, 1.499_999_9).unwrap());
    assert!(export_with(0, 1.499_999_99).unwrap_err().to_string().contains("cannot tell apart"));
}

#[test]
fn the_valid_file_gives_what_its_trees_say() {
    let model = read(VALID.as_bytes()).unwrap();
    // The towns are "ab" and "z", in that order.
    let rows = [
        ([1.0, 0.0], [0.5, 1.75]),
        ([f64::NAN, 1.0], [1.5, 1.5]),
        ([f64::NEG_INFINITY, 1.0], [0.5, 0.5]),
    ];
    for (row, sums) in rows {
        let mut margins = [0.0; 2];
        model.trees.iter().for_each(|tree| tree.add_to(&mut margins, |feature| row[feature]));
        assert_eq!(margins, sums);
    }
}

#[test]
fn nodes_must_form_a_tree() {
    assert_each_refused(
        VALID,
        &[
            ("[1, 3, -1,", "[1, 0, -1,", "tree 0: its nodes form a cycle"),
            ("[1, 3, -1,", "[1, 1, -1,", "cycle"),
            ("[2, 4, -1,", "[2, 2, -1,", "share a child"),
            ("[2, 4, -1,", "[2, 6, -1,", "beyond the 6"),
            ("[2, 4, -1,", "[2, -1, -1,", "beyond the 6"),
            ("[1, 3, -1,", "[1, -1, -1,", "3 of its nodes have no parent"),
            (r#""id": 1"#, r#""id": 0"#, "tree 1 is numbered 0"),
        ],
    );
}

#[test]
fn indices_and_values_must_be_in_range() {
    assert_each_refused(
        VALID,
        &[
            (r#"indices": [0, 1"#, r#"indices": [2, 1"#, "column 2, of only 2"),
            (r#"indices": [0, 1"#, r#"indices": [0, -1"#, "of only 2"),
            (r#"indices": [0, 1"#, r#"indices": [1, 1"#, "does not fit its column"),
            ("[0, 1, 0, 0, 0, 0]", "[1, 1, 0, 0, 0, 0]", "lacks its categories"),
            (r#""categories": [1]"#, r#""categories": [4000000000]"#, "has no name"),
            (r#"segments": [0]"#, r#"segments": [18446744073709551615]"#, "out of range"),
            ("[0, 1, 3]", "[0, 1, 4]", "names of its categories are out of range"),
            ("[122, 97, 98]", "[-61, -87, 98]", "garbled"),
            ("[0, 1, 3], \"values\": [122", "[0, 1, 2], \"values\": [97", "the same name"),
            ("[2, 1, 0]", "[2, 2, 0]", "leaf 1 has no values"),
            (r#"info": [1, 0]"#, r#"info": [2, 0]"#, "2 outputs"),
            ("0.25", "NaN", "out of range"),
            ("[1.5,", "[NaN,", "does not fit its column"),
            ("[9, 5, 4,", "[9, 5, -4,", "out of range"),
            ("[5E-1,2E-1]", "[5E-1,NaN]", "base_score cannot be NaN"),
            ("[5E-1,2E-1]", "[5E-1,2E-1,0]", "3 intercepts"),
            (r#"iteration": "0""#, r#"iteration": "1""#, "lacks its best round"),
            ("binary:logistic", "binary:probit", "\"binary:probit\" is unknown"),
            (r#""weight_drop""#, r#""weight_lift""#, "unknown field `weight_lift`"),
        ],
    );
}

#[test]
fn a_declared_size_is_not_trusted() {
    assert_each_refused(
        VALID,
        &[
            (r#"nodes": "6""#, r#"nodes": "4000000000""#, "declares 4000000000 nodes"),
            (r#"trees": "2""#, r#"trees": "4000000000""#, "declares 4000000000 trees"),
            (r#"feature": "2""#, r#"feature": "4000000000""#, "declares 4000000000 columns"),
            (r#"feature": "2""#, r#"feature": "4000000""#, "declares 4000000 columns"),
            (r#"class": "0""#, r#"class": "4000000000""#, "declares 4000000000 outputs"),
            (r#"vector": "2""#, r#"vector": "4000000000""#, "2 outputs"),
            (r#"sizes": [1]"#, r#"sizes": [4000000000]"#, "out of range"),
            ("[1.0, 0.5]", "[1.0]", "declares 2 trees"),
        ],
    );
    let huge = i64::MAX.to_be_bytes();
    for start in [&b"{L"[..], b"{#L", b"{i\x01aSL", b"{i\x01a[#L", b"{i\x01a[$d#L", b"{i\x01a[$Z#L"]
    {
        assert_refused([start, &huge].concat(), "cut short");
    }
    assert_refused(b"{i\x01a[$Z#i\x01}", "malformed");
}

#[test]
fn columns_that_are_only_declared_take_bounded_memory() {
    let with_columns = |count: usize| {
        format!(
            r#"{{"version": [3, 4, 0], "learner": {{"objective": {{"name": "reg:squarederror"}},
              "learner_model_param": {{"base_score": "0", "num_class": "0", "num_feature": "{count}"}},
              "gradient_booster": {{"name": "gbtree", "model": {{"gbtree_model_param": {{"num_trees": "0"}}}}}}}}}}"#
        )
    };
    let (model, allocated) =
        allocation::measure(|| boskage_exchange::read(with_columns(1 << 22).as_bytes()));
    assert_eq!(model.unwrap().schema.kinds().len(), 1 << 22);
    assert!(allocated < 97 << 20, "{allocated} bytes");
    assert_refused(with_columns((1 << 22) + 1), "without names it may have from 1 to 4194304");
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let deep = "[".repeat(1_000_000);
    assert_refused(format!(r#"{{"learner": {{"spare": {deep}"#), "cut short");
    assert_refused(format!(r#"{{"learner": {{"objective": {{"spare": {deep}"#), "recursion limit");
    let boosters = r#"{"gbtree": "#.repeat(100_000);
    assert_refused(format!(r#"{{"learner": {{"gradient_booster": {boosters}"#), "recursion limit");
    assert_refused(format!("{{i\x01a{deep}"), "nested too deeply");
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let json = VALID.replace("NaN", "0").replace("Infinity", "1");
    for whole in [json.as_bytes(), &ubjson()] {
        (20..whole.len()).for_each(|end| assert_refused(&whole[..end], "cut short"));
    }
}
