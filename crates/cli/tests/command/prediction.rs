//! What `predict` writes, and how it streams.

use std::io::{BufRead, BufReader, Write};
use std::thread;

use crate::workspace::{PENGUINS, Workspace, assert_mentions};

#[test]
fn a_classifier_writes_its_class_and_the_probabilities() {
    let workspace = Workspace::new();
    workspace.succeed("train penguins.csv --target species --output model.bsk");
    let output = workspace.succeed("predict model.bsk penguins.csv --copy species").stdout;
    let (header, rows) = output.split_once('\n').unwrap();
    assert_eq!(
        header,
        "species,prediction,probability_Adelie,probability_Chinstrap,probability_Gentoo"
    );
    assert_eq!(rows.lines().count(), 344);
    for cells in rows.lines().map(|row| row.split(',').collect::<Vec<_>>()) {
        let total: f64 = cells[2..].iter().map(|cell| cell.parse::<f64>().unwrap()).sum();
        assert!(cells[0] == cells[1] && (total - 1.0).abs() < 1e-12, "{cells:?}");
    }
}

#[test]
fn the_columns_follow_the_objective_and_the_kind() {
    let workspace = Workspace::new();
    for (objective, kind, start) in [
        ("logistic", "value", "prediction,probability_3,probability_8\n8,0.4"),
        ("logistic", "margin", "margin\n0."),
        ("logistic", "leaf", "tree_0,tree_1,tree_2,tree_3,tree_4\n2,2,2,2,2\n"),
        ("logistic_raw", "value", "prediction,margin\n8,0."),
        ("softmax", "margin", "margin_3,margin_8\n"),
        ("softmax_class", "value", "prediction\n8\n"),
        ("squared_error", "value", "prediction\n6."),
    ] {
        workspace.model("x,y\n1,3\n2,8\n", &format!("--target y --objective {objective}"));
        let output = workspace.pipe(&format!("predict model.bsk - --kind {kind}"), "x\n2\n").stdout;
        assert!(output.starts_with(start), "{objective}, {kind}: {output}");
    }
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers() {
    let workspace = Workspace::new();
    workspace.model("x,y\n1,=A1\n2,@b\n", "--target y --objective softmax_class");
    let input = "x,+note\n1,-3\n2,-1e-3\n1,-2+3\n2,\"=SUM(1,2)\"\n";
    let output = workspace.pipe("predict model.bsk - --copy +note", input).stdout;
    assert_eq!(output, "'+note,prediction\n-3,'=A1\n-1e-3,'@b\n'-2+3,'=A1\n\"'=SUM(1,2)\",'@b\n");
}

#[test]
fn an_unknown_category_is_reported_or_refused() {
    let workspace = Workspace::new();
    workspace.memorize("x,y\na,1\nb,5\n,9\n", "");
    assert_eq!(workspace.predict("x\nb\nc\n", ""), [5, 9]);
    let parts = ["column \"x\"", "line 3", "\"c\""];
    assert_mentions(&workspace.succeed("predict model.bsk new").stderr, &parts);
    workspace.memorize("x,y\na,1\nb,5\n", "--unknown-category error");
    workspace.refuse("predict model.bsk new", &["line 3: it holds \"c\""]);
}

#[test]
fn a_late_failure_names_its_line_and_keeps_the_old_output() {
    let workspace = Workspace::new();
    workspace.memorize("x,y\n1,1\n2,5\n", "");
    let padding = ",".repeat(999);
    let header = format!("x{}\n", (1..1000).map(|n| format!(",c{n}")).collect::<String>());
    let many_batches = header + &format!("1{padding}\n2{padding}\n").repeat(1500);
    assert_eq!(workspace.predict(&many_batches, ""), [1, 5].repeat(1500));

    workspace.write("new", many_batches + "two" + &padding);
    workspace.write("out.csv", "old");
    workspace.refuse("predict model.bsk new --output out.csv", &["line 3002", "\"two\""]);
    assert_eq!(workspace.read("out.csv"), b"old");
}

#[test]
fn an_endless_input_is_answered_until_the_reader_leaves() {
    let workspace = Workspace::new();
    workspace.model(PENGUINS, "--target species");
    let mut child = workspace.command("predict model.bsk -").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let feeder = thread::spawn(move || {
        let (header, rows) = PENGUINS.split_once('\n').unwrap();
        writeln!(stdin, "{header}").unwrap();
        while stdin.write_all(rows.as_bytes()).is_ok() {}
    });
    let first_row = BufReader::new(child.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    assert!(first_row.starts_with("Adelie,"));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    feeder.join().unwrap();
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_no_temporary_file_and_keeps_the_old_output() {
    use std::os::unix::process::ExitStatusExt;

    let workspace = Workspace::new();
    workspace.memorize("x,y\n1,1\n2,5\n", "");
    workspace.write("out.csv", "old");
    let files = || std::fs::read_dir(workspace.path("")).unwrap().count();
    let before = files();
    for (subcommand, signal) in [("predict", 2), ("explain", 15)] {
        let mut child =
            workspace.command(&format!("{subcommand} model.bsk - -o out.csv")).spawn().unwrap();
        // Once it has taken more than a pipe holds, it has created its temporary file and is waiting for more rows.
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(format!("x\n{}", "1.000000\n".repeat(40_000)).as_bytes()).unwrap();
        assert_eq!(files(), before + 1);
        let kill = format!("kill -{signal} {}", child.id());
        std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((files(), &workspace.read("out.csv")[..]), (before, &b"old"[..]));
    }
}

#[test]
fn no_message_or_summary_passes_on_an_escape_code() {
    let workspace = Workspace::new();
    let content = "\x1b[1mx,\x1b[2ma,\u{9b}b\n\x1b[3m,1,2\n\u{202e}c,5,7\n";
    workspace.write("\x1b[4m", content);
    let mut shown =
        workspace.succeed("train \x1b[4m --target \x1b[2ma,\u{9b}b -o model.bsk").stderr;
    for flags in ["", "--tree 0", "--json"] {
        shown += &workspace.succeed(&format!("inspect model.bsk {flags}")).stdout;
    }
    shown += &workspace.pipe("predict model.bsk absent\x1b[5m", "").stderr;
    assert!(!shown.contains(['\x1b', '\u{9b}', '\u{202e}']), "{shown:?}");
    assert_mentions(&shown, &["Read \\u001b[4m", "absent\\u001b[5m"]);
}
