//! A binned dataset trains as its rows do.

use crate::workspace::{PENGUINS, Workspace};

#[test]
fn files_and_a_stream_give_the_model_of_the_whole_table() {
    let (workspace, lines) = (Workspace::new(), Vec::from_iter(PENGUINS.lines()));
    let part = |rows: &[&str]| [&lines[..1], rows].concat().join("\n");
    workspace.write("first.csv", part(&lines[1..100]));
    workspace.write("last.csv", part(&lines[300..]));
    for flags in ["--target species", "--target island --categorical year --max-bin 16"] {
        let binned = workspace
            .pipe(&format!("bin first.csv - last.csv -o rows.bsd {flags}"), part(&lines[100..300]));
        assert!(binned.stderr.contains("Saved 344 rows"), "{}", binned.stderr);
        workspace.succeed("train rows.bsd -o binned.bsk --n-estimators 5");
        assert!(workspace.read("binned.bsk") == workspace.model(PENGUINS, flags), "{flags}");
    }
    let [binned, whole] = ["rows.bsd", "penguins.csv --target island"]
        .map(|data| workspace.succeed(&format!("evaluate binned.bsk {data}")).stdout);
    assert_eq!(binned, whole);
}

#[test]
fn files_that_do_not_fit_together_are_named() {
    let workspace = Workspace::new();
    workspace.write("a.csv", "size,y\n1,0\n2,1\n");
    workspace.write("b.csv", "size,y\nlarge,0\nsmall,1\n");
    workspace
        .refuse("bin a.csv b.csv --target y -o rows.bsd", &["b.csv", "\"size\" holds categories"]);
    workspace.succeed("bin a.csv --target y -o rows.bsd");
    workspace.refuse("train rows.bsd --target size -o model.bsk", &["drop the flags"]);
}

#[test]
fn a_binned_dataset_passes_on_its_missing_numbers() {
    let (workspace, content) = (Workspace::new(), "x,y\n1,10\n-999,50\n2,20\n");
    let direct = workspace.model(content, "--target y --missing -999");
    workspace.write("rows.csv", content);
    workspace.succeed("bin rows.csv --target y --missing -999 -o rows.bsd");
    workspace.succeed("train rows.bsd -o binned.bsk --n-estimators 5");
    assert!(workspace.read("binned.bsk") == direct);

    workspace.write("blanks.csv", content.replace("-999", ""));
    workspace.succeed("train blanks.csv --target y -o model.bsk --n-estimators 5");
    for step in ["refit model.bsk rows.bsd", "train rows.bsd --init-model model.bsk"] {
        workspace.succeed(&format!("{step} -o later.bsk"));
        let [spelt, blank] = ["rows.csv", "blanks.csv"]
            .map(|data| workspace.succeed(&format!("predict later.bsk {data}")).stdout);
        assert_eq!(spelt, blank, "{step}");
    }
}

#[test]
fn missing_numbers_cannot_be_named_after_binning() {
    let workspace = Workspace::new();
    workspace.model("x,y\n1,10\n-999,50\n2,20\n", "--target y");
    workspace.succeed("bin data --target y -o rows.bsd");
    for step in ["train rows.bsd", "refit model.bsk rows.bsd"] {
        workspace.refuse(&format!("{step} --missing -999 -o new.bsk"), &["rows.bsd", "to bin"]);
    }
    workspace.succeed("train data --target y --missing -999 -o model.bsk");
    workspace.refuse("evaluate model.bsk rows.bsd", &["without --missing=-999"]);
    workspace.refuse("train rows.bsd --init-model model.bsk -o new.bsk", &["without --missing"]);
}

#[test]
fn a_binned_dataset_is_validated_on_a_text_file() {
    let workspace = Workspace::new();
    workspace.succeed("bin penguins.csv --target species -o rows.bsd");
    let flags = "--valid penguins.csv --target species --n-estimators 5 -o model.bsk";
    let [binned, whole] = ["rows.bsd", "penguins.csv"]
        .map(|data| workspace.succeed(&format!("train {data} {flags}")).stdout);
    assert!(binned == whole && binned.contains("mlogloss"), "{binned}");
    workspace.refuse(&format!("train rows.bsd {flags} --ignore sex"), &["drop the flags"]);

    workspace.write("times.csv", "x,t,e\n1,2,1\n2,5,0\n");
    workspace.succeed("bin times.csv --target t --event e -o rows.bsd");
    workspace.refuse("train rows.bsd --valid times.csv --target t -o model.bsk", &["--event"]);
}

#[test]
fn rows_and_whole_files_with_no_target_are_left_out() {
    let workspace = Workspace::new();
    let (header, rows) = PENGUINS.split_once('\n').unwrap();
    let (unlabelled, labelled): (Vec<_>, Vec<_>) =
        rows.lines().partition(|row| matches!(row.split(',').nth(6), Some("" | "NA")));
    let [unlabelled, labelled] =
        [unlabelled, labelled].map(|rows| format!("{header}\n{}", rows.join("\n")));
    workspace.write("none.csv", unlabelled);
    let flags = "--target sex --skip-unlabelled";
    workspace.refuse(&format!("train none.csv {flags} -o model.bsk"), &["no row has a target"]);
    workspace.succeed(&format!("bin none.csv penguins.csv none.csv {flags} -o rows.bsd"));
    workspace.succeed("train rows.bsd -o binned.bsk --n-estimators 5");
    let expected = workspace.model(labelled, "--target sex");
    assert!(workspace.read("binned.bsk") == expected);
    assert!(workspace.model(PENGUINS, flags) == expected);
}
