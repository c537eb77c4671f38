//! `boskage cv`, and the score that `train` reports.

use crate::workspace::{Workspace, assert_mentions};

/// `y` is a step in `x`, plus or minus 1 in turn.
fn steps() -> Workspace {
    let row = |x: u64| format!("{},{}\n", x % 20, 10 * (x % 20 / 10) + 2 * (x / 20 % 2));
    let workspace = Workspace::new();
    workspace.write("rows.csv", format!("x,y\n{}", String::from_iter((0..400).map(row))));
    workspace
}

fn is_about_one(number: &str) -> bool {
    (0.97..1.1).contains(&number.parse::<f64>().unwrap())
}

#[test]
fn cv_prints_each_metric_with_its_spread() {
    for flags in ["", "--early-stopping-rounds 5", "--n-estimators 100"] {
        let outcome =
            steps().succeed(&format!("cv rows.csv --target y --folds 4 --metric rmse,mae {flags}"));
        assert_mentions(&outcome.stderr, &["Objective: squared_error", "Chose", "of 4 folds"]);
        let lines =
            Vec::from_iter(outcome.stdout.lines().map(|line| Vec::from_iter(line.split('\t'))));
        assert_eq!(Vec::from_iter(lines.iter().map(|line| line[0])), ["rmse", "mae"]);
        for line in lines {
            assert!(is_about_one(line[1]), "{line:?}");
            assert!((1e-6..0.1).contains(&line[2].parse::<f64>().unwrap()), "{line:?}");
        }
    }
}

#[test]
fn cv_refuses_folds_that_the_rows_cannot_fill() {
    for folds in [0, 1, 401] {
        steps().refuse(&format!("cv rows.csv --target y --folds {folds}"), &["fold"]);
    }
}

#[test]
fn train_reports_the_score_of_its_pilot() {
    let notes =
        |flags| steps().succeed(&format!("train rows.csv --target y -o model.bsk {flags}")).stderr;
    let with_pilot = notes("");
    let score = with_pilot.lines().find_map(|line| line.strip_prefix("Cross-validated rmse: "));
    assert!(is_about_one(score.unwrap()), "{with_pilot}");
    assert!(!notes("--n-estimators 5").contains("Cross-validated"));
}
