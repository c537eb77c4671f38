//! Bad input gets a message that names the cause, and harms no file.

use crate::workspace::{PENGUINS, Workspace};

#[test]
fn a_malformed_table_is_refused_with_its_line() {
    let workspace = Workspace::new();
    for (content, part) in [
        ("", "it is empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "line 1 would be the header"),
        ("x,y\n1,2\n3\n5,6\n", "line 3 has 1"),
        ("x,y\n\"a\nb\",2\n3,4,5\n", "line 4 has 3"),
        ("y,x\n1,a\n2,\"b\n3,c\n", "line 3 opens a quote"),
        ("x,x,y\n1,2,3\n", "columns 1 and 2 are both named \"x\""),
        (",x,y\n0,2,3\n", "column 1 has no name"),
        ("x,y\n1,2\n\n3,\n", "line 4: it is missing"),
        ("x,y\n5 kg,1\n7 kg,2\n", "the unit \"kg\""),
        ("x,y\na,1\nb,2\nTotal,3\n", "row of totals"),
        ("PK\x03\x04", "workbook"),
    ] {
        workspace.refuse_to_train(content, "--target y", &["data: ", part]);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let workspace = Workspace::new();
    workspace.refuse_to_train("x,".repeat(100_001), "--target y", &["100000 columns"]);
    let long = format!("x,y\n{},1\n", "a".repeat(17 << 20));
    workspace.refuse_to_train(long, "--target y", &["line 2", "16 MiB"]);
}

#[test]
fn a_wrong_column_name_gets_the_right_one() {
    let workspace = Workspace::new();
    workspace.refuse_to_train(PENGUINS, "", &["pass --target", "\"species\""]);
    workspace.refuse_to_train(PENGUINS, "--target specis", &["did you mean \"species\""]);
    workspace.refuse_to_train(PENGUINS, "--target year --ignore iland", &["mean \"island\""]);
    workspace.model(PENGUINS, "--target species");
    workspace.write("new", PENGUINS.replace("island", "islands"));
    workspace.refuse("predict model.bsk new", &["lacks", "did you mean \"islands\""]);
}

#[test]
fn an_error_in_a_validation_file_names_that_file() {
    let workspace = Workspace::new();
    workspace.write("valid", "x,y\n1,a\n\n2,c\n");
    let parts = ["valid: label, line 4: \"c\" is not one of the classes"];
    workspace.refuse_to_train("x,y\n1,a\n2,b\n", "--target y --valid valid", &parts);
}

#[test]
fn the_output_is_checked_first_and_survives_a_failure() {
    let workspace = Workspace::new();
    workspace.refuse("train absent.csv --target y -o nowhere/model.bsk", &["cannot write nowhere"]);
    workspace.refuse("train penguins.csv --target year -o ./penguins.csv", &["also an input"]);
    workspace.write("model.bsk", "old");
    workspace.refuse("train penguins.csv --target sex -o model.bsk", &["line 5: it is missing"]);
    assert_eq!(workspace.read("model.bsk"), b"old");
    assert_eq!(workspace.read("penguins.csv"), PENGUINS.as_bytes());
}

#[test]
fn a_command_line_that_makes_no_sense_has_its_own_status() {
    let workspace = Workspace::new();
    assert_eq!(workspace.pipe("train penguins.csv --max-dept 3", "").status, 2);
    assert!(workspace.succeed("train --help").stdout.contains("--max-depth"));
}

#[test]
fn an_output_that_is_named_for_another_format_is_refused() {
    let workspace = Workspace::new();
    workspace.memorize("x,y\n1,1\n2,2\n", "");
    workspace.refuse("train data --target y -o model.json", &["model.json", "boskage convert"]);
    workspace.refuse("refit model.bsk data --target y -o model.TXT", &["boskage convert"]);
    workspace.refuse("predict model.bsk data -o rows.parquet", &["CSV, not parquet"]);
}

#[test]
fn a_code_that_has_lost_its_zeros_in_training_is_not_called_missing() {
    let workspace = Workspace::new();
    workspace.memorize("zip,y\n2134,1\n90210,2\n", "--categorical zip");
    workspace.write("new", "zip\n02134\n");
    workspace.refuse("predict model.bsk new", &["\"02134\" is a code", "leading zeros"]);
}
