//! Damage to LightGBM's text.

use boskage_exchange::{Target, write};

use crate::{assert_each_refused, assert_refused, read};

/// A tree with a split on categories and a linear leaf.
pub(crate) const VALID: &str = r#"tree
version=v4
num_class=1
num_tree_per_iteration=1
max_feature_idx=1
objective=binary sigmoid:2
feature_names=age town
feature_infos=[-1.5:3] -1:1:0
tree_sizes=300

Tree=0
num_leaves=3
num_cat=1
split_feature=0 1
split_gain=9 4
threshold=1.5 0
decision_type=10 1
left_child=1 -1
right_child=-2 -3
leaf_value=0.5 -0.25 1
leaf_count=3 4 2
internal_count=9 5
cat_boundaries=0 1
cat_threshold=2
is_linear=1
leaf_const=0.5 0.125 1
num_features=0 1 0
leaf_features= 0
leaf_coeff= 0.5
shrinkage=1

end of trees

parameters:
[learning_rate: 0.1]
[interaction_constraints: [0],[1]]
end of parameters

pandas_categorical:[["z", "ab"]]"#;

#[test]
fn nodes_must_form_a_tree() {
    assert_each_refused(
        VALID,
        &[
            ("left_child=1 -1", "left_child=1 0", "tree 0: its nodes form a cycle"),
            ("left_child=1 -1", "left_child=1 -2", "share a child"),
            ("left_child=1 -1", "left_child=2 -1", "beyond the 5"),
            ("left_child=1 -1", "left_child=1 -2147483648", "beyond the 5"),
            ("left_child=1 -1", "left_child=-1 1", "no parent"),
        ],
    );
}

#[test]
fn indices_and_values_must_be_in_range() {
    assert_each_refused(
        VALID,
        &[
            ("split_feature=0 1", "split_feature=2 1", "column 2, of only 2"),
            ("split_feature=0 1", "split_feature=0 0", "does not fit its column"),
            ("leaf_features= 0", "leaf_features= 7", "malformed linear model"),
            ("leaf_features= 0", "leaf_features= 1", "slope in the codes"),
            ("threshold=1.5 0", "threshold=1.5 1", "lacks its categories"),
            ("threshold=1.5 0", "threshold=nan 0", "does not fit its column"),
            ("threshold=1.5 0", "threshold=1,5 0", "threshold cannot be \"1,5\""),
            ("decision_type=10 1", "decision_type=1 1", "lacks its categories"),
            ("decision_type=10 1", "decision_type=14 1", "unknown decision_type"),
            ("cat_threshold=2", "cat_threshold=4", "code 2, which has no name"),
            ("cat_boundaries=0 1", "cat_boundaries=2 1", "out of order"),
            ("0.5 -0.25 1", "0.5 inf 1", "out of range"),
            ("sigmoid:2", "sigmoid:0", "sigmoid cannot be 0"),
            ("sigmoid:2", "probit", "option \"probit\""),
            ("version=v4", "version=v5", "\"v5\" is unknown"),
            ("shrinkage=1", "shrinkage=1\nnum_cat=0", "num_cat twice"),
            ("\"ab\"", "\"z\"", "the same name"),
            ("\"ab\"", "[]", "neither text nor a number"),
        ],
    );
}

#[test]
fn a_declared_size_is_not_trusted() {
    assert_each_refused(
        VALID,
        &[
            ("num_leaves=3", "num_leaves=4000000000", "should have 4000000000"),
            ("num_leaves=3", "num_leaves=0", "no leaves"),
            ("num_cat=1", "num_cat=4000000000", "should have 4000000001"),
            ("cat_boundaries=0 1", "cat_boundaries=0 4000000000", "should have 4000000000"),
            ("num_features=0 1 0", "num_features=0 4000000000 0", "should have 4000000000"),
            ("max_feature_idx=1", "max_feature_idx=4000000000", "should have 4000000001"),
            (
                "=1\nnum_tree_per_iteration=1",
                "=99999999\nnum_tree_per_iteration=99999999",
                "out of range",
            ),
            ("tree_sizes=300", "tree_sizes=300 300", "not what its header says"),
        ],
    );
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let deep = "[".repeat(1_000_000);
    assert_refused(VALID.replace("\"ab\"", &deep), "recursion limit");
    read(VALID.replace("[0],[1]", &deep).as_bytes()).unwrap();
}

#[test]
fn a_very_deep_tree_is_read_and_written() {
    const DEPTH: i32 = 50_000;
    let line = |count, value: &dyn Fn(i32) -> i32| {
        Vec::from_iter((0..count).map(|node| value(node).to_string())).join(" ")
    };
    let (start, end) = (VALID.find("num_leaves").unwrap(), VALID.find("end of trees").unwrap());
    let fields = [
        ("num_leaves", (DEPTH + 1).to_string()),
        ("num_cat", 0.to_string()),
        ("split_feature", line(DEPTH, &|_| 0)),
        ("split_gain", line(DEPTH, &|_| 1)),
        ("threshold", line(DEPTH, &|node| node)),
        ("decision_type", line(DEPTH, &|_| 8)),
        ("left_child", line(DEPTH, &|node| !node)),
        ("right_child", line(DEPTH, &|node| if node + 1 < DEPTH { node + 1 } else { !DEPTH })),
        ("internal_count", line(DEPTH, &|node| DEPTH + 1 - node)),
        ("leaf_value", line(DEPTH + 1, &|node| node)),
        ("leaf_count", line(DEPTH + 1, &|_| 1)),
    ];
    let tree = String::from_iter(fields.map(|(name, values)| format!("{name}={values}\n")));
    let model = read([&VALID[..start], &tree, &VALID[end..]].concat().as_bytes()).unwrap();
    for target in [Target::XgboostUbjson, Target::Lightgbm] {
        let again = read(&write(&model, target).unwrap()).unwrap();
        assert_eq!(again.trees[0].leaf_for(|_| 1e9), 2 * DEPTH as usize);
    }
    assert!(write(&model, Target::Onnx).is_ok());
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    // LightGBM's own command ends its files here.
    let whole = VALID.find("\n\npandas").unwrap();
    for end in (5..VALID.len()).filter(|end| !(whole..=whole + 2).contains(end)) {
        assert_refused(&VALID[..end], "cut short");
    }
}
