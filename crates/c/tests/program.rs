//! Compiles a C program against the header and the shared library, and checks what it prints.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;

use boskage::{Cell, Column, Dataset, Objective, Output, Params, Table, Trainer};

fn run_program(folder: &Path) -> String {
    let test = std::env::current_exe().unwrap();
    let (libraries, program) = (test.parent().unwrap(), folder.join("program"));
    let mut compile = Command::new("cc");
    compile.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-Iinclude", "tests/program.c", "-L"]);
    compile.arg(libraries).arg("-lboskage_c").arg(format!("-Wl,-rpath,{}", libraries.display()));
    assert!(compile.arg("-o").arg(&program).status().unwrap().success());
    let ran = Command::new(program).args(["numeric.bsk", "named.bsk"]).current_dir(folder).output();
    let ran = ran.unwrap();
    assert!(ran.status.success(), "{ran:?}");
    String::from_utf8(ran.stdout).unwrap()
}

#[test]
fn a_c_program_gets_the_same_numbers_and_the_causes_of_its_mistakes() -> boskage::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let data = Dataset::new(Table::from_rows([1, 7, 2, 5, 3, 2, 4, 1], 2)?, [0, 1, 2, 2])?;
    let numeric = Trainer::new(&Params::new().objective(Objective::Softmax), &data).run()?;
    numeric.save(folder.path().join("numeric.bsk"))?;
    let towns = Column::categories(["Malmö", "Lima", "Malmö"].map(Some));
    let table =
        Table::from_columns([Column::numbers([1, 1, 5]), towns])?.with_names(["age", "town"])?;
    let named = Trainer::new(&Params::new(), &Dataset::new(table, [3, 8, 4])?).run()?;
    named.save(folder.path().join("named.bsk"))?;

    let printed = run_program(folder.path());
    let mut lines = printed.lines();
    assert_eq!(lines.next(), Some("2 3 town"));
    let rows = Table::from_rows([1.0, 7.0, f64::NAN, 2.0], 2)?;
    let row = [Cell::Number(1.0), Cell::Text("Malmö")];
    for expected in [
        numeric.predict(&rows)?.values(),
        numeric.predictor().output(Output::Margin).predict(&rows)?.values(),
        &numeric.predict(&rows)?.values()[..3],
        named.predictor().for_rows()?.predict_with_offsets(row, &[0.5])?,
    ] {
        let found =
            lines.next().unwrap().split_whitespace().map(|number| number.parse::<f64>().unwrap());
        assert_eq!(Vec::from_iter(found), expected);
    }
    for cause in [
        "room for 5 numbers, but 6",
        "has 4 columns",
        "values is NULL",
        "model is NULL",
        "output is 7",
        "threads are more than the limit",
        "not UTF-8",
        "cut short",
        "cannot read no such file",
    ] {
        let line = lines.next().unwrap();
        assert!(line.starts_with("error: ") && line.contains(cause), "{line}");
    }
    Ok(())
}
