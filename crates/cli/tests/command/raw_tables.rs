//! Files with dates and free text.

use crate::workspace::{Workspace, assert_mentions};

/// A day in each row. The wait is 10 longer at weekends, and 4 longer if the review says "stale".
fn visits() -> Workspace {
    const WORDS: [&str; 7] = ["good", "warm", "bread", "slow", "kind", "crust", "stale"];
    let mut csv = "day,review,wait\n".to_owned();
    for row in 0..168_usize {
        // The first 28 days of each month of 2024, whose first day was a Monday.
        let (month, day) = (row / 28, row % 28);
        let weekday = ([0, 31, 60, 91, 121, 152][month] + day) % 7;
        let review = [row % 5, row / 5 % 7, row / 35].map(|word| WORDS[word]).join(" ");
        let wait = 10 * usize::from(weekday >= 5) + 4 * usize::from(review.contains("stale"));
        csv += &format!("2024-{:02}-{:02},{review},{wait}\n", month + 1, day + 1);
    }
    let workspace = Workspace::new();
    workspace.write("visits.csv", csv);
    workspace
}

const ONE_TREE: &str = "--target wait --n-estimators 1 --learning-rate 1 --reg-lambda 0 --max-depth 2 \
    --subsample 1 --colsample-bynode 1 --path-smooth 0";

#[test]
fn the_command_derives_features_and_shows_them_in_words() {
    let workspace = visits();
    let notes = workspace.succeed(&format!("train visits.csv -o model.bsk {ONE_TREE}")).stderr;
    assert_mentions(&notes, &["calendar=[\"day\"]", "text=[\"review\"]", "forward in time"]);
    let tree = workspace.succeed("inspect model.bsk --tree 0").stdout;
    assert_mentions(
        &tree,
        &["[0] weekday(day) in {Sat, Sun}?", "yes: [2] review has \"stale\"?", "yes: [6]"],
    );
    assert_mentions(
        &workspace.succeed("inspect model.bsk").stdout,
        &["Derived features", "weekday(day)"],
    );

    workspace.write("new.csv", "review,day\nSTALE!,2025-03-01\n,2025-03-04\n12,2025-03-02\n");
    let predictions = workspace.succeed("predict model.bsk new.csv").stdout;
    let waits = predictions.lines().skip(1).map(|line| line.parse::<f64>().unwrap().round());
    assert_eq!(Vec::from_iter(waits), [14.0, 0.0, 10.0]);
    let header = |flags: &str| {
        let csv = workspace.succeed(&format!("explain model.bsk new.csv {flags}")).stdout;
        csv.lines().next().unwrap().to_owned()
    };
    assert_eq!(header(""), "shap_day,shap_review,bias");
    assert_mentions(&header("--derived"), &["shap_review,shap_weekday(day),"]);
}

#[test]
fn none_turns_each_off_and_a_categorical_column_is_never_text() {
    let workspace = visits();
    for flags in ["--text none", "--categorical review"] {
        let off = format!("--time-column none --calendar none {flags}");
        let notes =
            workspace.succeed(&format!("train visits.csv -o model.bsk {ONE_TREE} {off}")).stderr;
        let summary = workspace.succeed("inspect model.bsk").stdout;
        assert!(!summary.contains("Derived") && !notes.contains("forward"), "{summary}{notes}");
    }
}

#[test]
fn a_binned_file_trains_the_same_model() {
    let workspace = visits();
    workspace.succeed("bin visits.csv --target wait -o visits.bsd");
    workspace.succeed("train visits.csv --target wait -o raw.bsk");
    workspace.succeed("train visits.bsd -o binned.bsk");
    assert!(workspace.read("raw.bsk") == workspace.read("binned.bsk"));
}
