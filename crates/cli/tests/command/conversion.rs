//! `convert`, and the other commands on other libraries' files.

use crate::workspace::{PENGUINS, Workspace, assert_mentions};

fn numbers(csv: &str) -> Vec<f64> {
    csv.split([',', '\n', '\t']).filter_map(|cell| cell.parse().ok()).collect()
}

#[test]
fn every_command_takes_a_converted_model() {
    let workspace = Workspace::new();
    let penguins = PENGUINS.replace("body_mass_g", "body mass");
    workspace.write("penguins.csv", &penguins);
    workspace.model(&penguins, "--target species");
    for name in ["model.json", "model.ubj", "model.txt"] {
        workspace.succeed(&format!("convert model.bsk -o {name}"));
        workspace.succeed(&format!("convert {name} -o back.bsk"));
        for command in ["predict", "explain", "evaluate --target species"] {
            let run = |model| workspace.succeed(&format!("{command} {model} penguins.csv")).stdout;
            let (ours, theirs) = (run("model.bsk"), run(name));
            assert_eq!(theirs, run("back.bsk"));
            assert_eq!(numbers(&ours).len(), numbers(&theirs).len());
            for (ours, theirs) in numbers(&ours).into_iter().zip(numbers(&theirs)) {
                assert!((ours - theirs).abs() < 1e-5, "{command} {name}: {ours} and {theirs}");
            }
        }
        let rows = "penguins.csv --target species -o new.bsk";
        workspace.succeed(&format!("refit {name} {rows}"));
        workspace.succeed(&format!("train {rows} --init-model {name} --n-estimators 2"));
        assert_mentions(&workspace.succeed("inspect new.bsk").stdout, &["Rounds: 7", "Gentoo"]);
    }
}

#[test]
fn the_format_is_the_flag_or_else_the_extension() {
    let workspace = Workspace::new();
    workspace.model(PENGUINS, "--target species");
    workspace.succeed("convert model.bsk -o model.ONNX");
    workspace.succeed("convert model.bsk -o model.txt --format onnx");
    assert_eq!(workspace.read("model.ONNX"), workspace.read("model.txt"));
    workspace.refuse("convert model.bsk -o model.bin", &["model.bin", "--format"]);
    workspace.refuse("convert model.bsk -o model.bsk", &["also an input"]);
    workspace.refuse("convert model.txt -o other.bsk", &["model.txt", "not a Boskage model"]);
}

#[test]
fn what_a_format_cannot_hold_is_noted_or_refused() {
    let workspace = Workspace::new();
    workspace.model(PENGUINS, "--target species --linear-tree true");
    workspace.refuse("convert model.bsk -o model.json", &["linear leaves", "ONNX"]);
    assert!(!workspace.path("model.json").exists());

    let stopping = "--early-stopping-rounds 2 --learning-rate 3";
    workspace.succeed(&format!("train penguins.csv --target species -o model.bsk {stopping}"));
    let notes = workspace.succeed("convert model.bsk -o model.json").stderr;
    assert_mentions(&notes, &["wrote the best"]);
}

#[test]
fn a_model_of_a_libsvm_file_predicts_the_same_in_xgboost() {
    // XGBoost reads the absent zeros as missing values, which go with the many positive rows unless
    // the export redirects them.
    let line = |row: usize| match row % 8 {
        0 => "1 0:-1\n",
        1 => "5\n",
        _ => "9 0:2\n",
    };
    let workspace = Workspace::new();
    workspace.write("rows.svm", (0..80).map(line).collect::<String>());
    workspace.succeed("train rows.svm -o model.bsk --objective squared_error --n-estimators 20");
    workspace.succeed("convert model.bsk -o model.json");
    let [ours, theirs] = ["model.bsk", "model.json"]
        .map(|model| numbers(&workspace.succeed(&format!("predict {model} rows.svm")).stdout));
    assert_eq!((ours.len(), theirs.len()), (80, 80));
    assert!(ours.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5));
}
