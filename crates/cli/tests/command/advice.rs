//! A refusal names every column at fault, and the flags that it suggests work when pasted.

use crate::workspace::Workspace;

#[test]
fn one_run_names_every_column_that_cannot_be_read() {
    let workspace = Workspace::new();
    let content = "a,b,c,d,y\n1,03/04/2025,\"1,234\",5 kg,1\ntall,04/05/2025,7,6 kg,2\n";
    let parts = ["4 columns", "\"a\", line 3", "\"b\", line 2", "\"c\", line 2", "\"d\": all"];
    workspace.refuse_to_train(content, "--target y", &parts);

    workspace.memorize("a,b,y\n1,1,10\n2,1,20\n2,2,30\n", "");
    workspace.write("new", "a,b\n1,low\nhigh,2\nlost,2\n");
    let parts = ["\"a\", line 3", "--missing \"high\" --missing \"lost\"", "\"b\", line 2"];
    workspace.refuse("predict model.bsk new", &parts);
}

#[cfg(unix)]
#[test]
fn suggested_flags_work_in_a_shell() {
    let workspace = Workspace::new();
    let train = |flags: &str| {
        let line = format!("\"$0\" train data --target y -o model.bsk --n-estimators 1 {flags}");
        let mut shell = std::process::Command::new("bash");
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_boskage")]).current_dir(workspace.path(""));
        let output = shell.output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    let long = "x".repeat(100);
    for text in ["-log p", "--", "a,b", "$HOME `id`!", "it's \"so\"", "back\\", "\x1b[31m'é", &long]
    {
        let cell = format!("\"{}\"", text.replace('"', "\"\""));
        workspace.write("data", format!("{cell},y\n1,1\n2,2\n3,3\n{cell},4\nlost,5\n"));
        let (_, message) = train("--header-line 1");
        let (_, advice) = message.split_once("no value, pass ").expect(&message);
        let (missing, categorical) =
            advice.split_once(" or, to read the column as categories, pass ").unwrap();
        for flags in [missing, categorical] {
            let (has_trained, messages) = train(flags);
            assert!(has_trained, "{flags}: {messages}");
        }
    }
}

#[test]
fn the_patterns_for_a_short_year_are_those_that_fit_the_whole_column() {
    let workspace = Workspace::new();
    for (first, second, advice) in [
        ("02-Jun-06", "30-Sep-45", "--date-format %d-%b-%y or,"),
        ("\"May 2, 06\"", "\"June 3, 06\"", "--date-format \"%B %d, %y\" or,"),
        ("03/04/99", "03/25/99", "--date-format %m/%d/%y or,"),
    ] {
        let content = format!("day,y\n{first},1\n{second},2\n");
        workspace.refuse_to_train(content, "--target y", &[&format!("two digits; pass {advice}")]);
    }
}
