//! Objectives, parameters and metrics.

use boskage::bindings::{LinearModel, LinearTerm};
use boskage::{Booster, Value};

use crate::workspace::{PENGUINS, Workspace, assert_mentions};

fn param(model: &[u8], name: &str) -> Value {
    let booster = Booster::from_bytes(model).unwrap();
    booster.params().find(|(known, _)| *known == name).unwrap().1.clone()
}

#[test]
fn the_objective_follows_from_the_target() {
    let workspace = Workspace::new();
    for (labels, flags, objective) in [
        (["a", "b", "c"], "", "softmax"),
        (["no", "yes", "no"], "", "logistic"),
        (["true", "false", "true"], "", "logistic"),
        (["-1", "1", "1"], "", "logistic"),
        (["1", "2", "3"], "", "squared_error"),
        (["0.5", "1", "1"], "", "squared_error"),
        (["1", "2", "3"], "--categorical y", "softmax"),
        (["0", "1", "1"], "--classes 3", "softmax"),
    ] {
        let [a, b, c] = labels;
        let line = format!("train - --target y -o model.bsk {flags}");
        let outcome = workspace.pipe(&line, format!("x,y\n1,{a}\n2,{b}\n3,{c}\n"));
        assert_mentions(&outcome.stderr, &[&format!("Objective: {objective}, because")]);
        assert_eq!(param(&workspace.read("model.bsk"), "objective"), objective.into());
    }
}

#[test]
fn naming_the_chosen_objective_changes_nothing() {
    let (workspace, content) = (Workspace::new(), "x,y\n1,1\n2,2\n3,2\n");
    let chosen = workspace.model(content, "--target y");
    assert!(chosen == workspace.model(content, "--target y --objective binary:logistic"));
}

#[test]
fn flags_override_the_config_under_any_spelling() {
    let workspace = Workspace::new();
    workspace.write(
        "config.toml",
        "eta = 0.3\nmax_depth = 2\n[monotone_constraints]\nbody_mass_g = -1\n",
    );
    let model = workspace.model(PENGUINS, "--target year --config config.toml --learning-rate 0.5");
    assert_eq!(
        (param(&model, "learning_rate"), param(&model, "max_depth")),
        (0.5.into(), 2.into())
    );
    let flags = "--target year --eta 0.5 --max-depth 2 --monotone-constraints body_mass_g=-1";
    assert!(model == workspace.model(PENGUINS, flags));

    workspace.write("config.toml", "max_dept = 2");
    let parts = ["config.toml", "did you mean \"max_depth\""];
    workspace.refuse_to_train(PENGUINS, "--target sex --config config.toml", &parts);
}

#[test]
fn flags_take_lists_and_mappings() {
    let workspace = Workspace::new();
    let given = |flag: &str, value: &str| {
        let model =
            workspace.model("1,0,y\n1,5,0\n2,6,1\n", &format!("--target y --{flag} {value}"));
        param(&model, &flag.replace('-', "_")).to_string()
    };
    assert_eq!(given("monotone-constraints", "-1,0"), "[-1, 0]");
    assert_eq!(given("monotone-constraints", "{0=1}"), r#"{"0": 1}"#);
    assert_eq!(given("class-weight", "0=1,1=2.5"), "{0: 1.0, 1: 2.5}");
    assert_eq!(given("interaction-constraints", r#"[["0"],["1"]]"#), r#"[["0"], ["1"]]"#);
}

#[test]
fn evaluate_gives_what_training_measured() {
    let workspace = Workspace::new();
    let line = "train penguins.csv --target species -o model.bsk --valid penguins.csv --quiet";
    let trained = workspace.succeed(&format!("{line} --metric mlogloss,merror"));
    let evaluated = workspace.succeed("evaluate model.bsk penguins.csv --target species").stdout;
    assert_eq!(trained.stderr, "");
    assert_eq!(trained.stdout.replace("penguins.csv\t", ""), evaluated);
    assert!(evaluated.starts_with("mlogloss\t0.00") && evaluated.ends_with("merror\t0.0\n"));
}

#[test]
fn evaluate_weighs_the_rows() {
    let workspace = Workspace::new();
    workspace.model("x,y\n1,no\n2,yes\n", "--target y");
    let line = "evaluate model.bsk - --target y --weight w --metric error";
    assert_eq!(workspace.pipe(line, "x,y,w\n1,yes,1\n2,yes,3\n").stdout, "error\t0.25\n");
}

#[test]
fn evaluate_reads_labels_as_training_did() {
    let workspace = Workspace::new();
    for content in ["x,y\n1,-1\n2,+1\n", "x,y\n1,TRUE\n2,FALSE\n"] {
        workspace.model(content, "--target y");
        let line = "evaluate model.bsk data --target y --metric error";
        assert_eq!(workspace.succeed(line).stdout, "error\t0.0\n");
    }
}

#[test]
fn inspect_shows_the_model_and_its_trees() {
    let workspace = Workspace::new();
    workspace.memorize("idle,day,y\n0,2025-01-01,1\n0,2025-01-03,5\n", "");
    let summary = ["Objective: squared_error", "Rounds: 5", "100.0%  day", "reg_lambda = 0.0"];
    assert_mentions(&workspace.succeed("inspect model.bsk").stdout, &summary);
    let tree = ["[0] day <= 2025-01-02", "yes: [1] add -2.0", "no: [2] add 2.0"];
    assert_mentions(&workspace.succeed("inspect model.bsk --tree 0").stdout, &tree);
    workspace.refuse("inspect model.bsk --tree 5", &["has 5 trees"]);
}

#[test]
fn inspect_shows_vector_and_linear_leaves_and_writes_json() {
    let workspace = Workspace::new();
    workspace.memorize("x,y,z\n0,1,0\n1,5,2\n", "--target z --multi-strategy multi_output_tree");
    let tree = ["Tree 0, for output y, z", "yes: [1] add -2.0, -1.0"];
    assert_mentions(&workspace.succeed("inspect model.bsk --tree 0").stdout, &tree);

    workspace.memorize("x,y\n0,1\n1,5\n", "");
    let mut model = Booster::load(workspace.path("model.bsk")).unwrap().model().clone();
    let term = LinearTerm { feature: 0, slope: 3.0, centre: 0.5, lower: 0.0, upper: 1.0 };
    model.trees[0].nodes[1].linear =
        Some(Box::new(LinearModel { intercept: 7.0, terms: vec![term] }));
    workspace.write("model.bsk", model.to_bytes());
    let leaf = "add 7.0 + 3.0 * (clamp(x, 0.0, 1.0) - 0.5), or -2.0 if any is missing";
    assert_mentions(&workspace.succeed("inspect model.bsk --tree 0").stdout, &[leaf]);
    assert_eq!(
        workspace.succeed("inspect model.bsk --json").stdout.trim_end(),
        model.to_json(0..5)
    );
    assert_eq!(
        workspace.succeed("inspect model.bsk --json --tree 1").stdout.trim_end(),
        model.to_json(1..2)
    );
}

#[test]
fn what_is_left_unset_is_chosen_and_shown() {
    let workspace = Workspace::new();
    workspace.write("data.csv", PENGUINS);
    let notes =
        workspace.succeed("train data.csv --target species -o own.bsk --max-depth 3").stderr;
    let choices = notes.lines().find_map(|line| line.strip_prefix("Chose ")).unwrap();
    assert_mentions(choices, &["n_estimators=", "learning_rate=", "subsample=0.6"]);
    assert_eq!(param(&workspace.read("own.bsk"), "max_depth"), 3.into());

    workspace.write("chosen.toml", choices.replace(", ", "\n"));
    let line = "train data.csv --target species -o same.bsk --max-depth 3 --config chosen.toml";
    assert!(!workspace.succeed(line).stderr.contains("Chose "));
    assert!(workspace.read("same.bsk") == workspace.read("own.bsk"));
}
