//! A sheet of a workbook gives the same model as a CSV file with its cells.

use crate::workspace::{Workspace, assert_mentions};

/// Each has a sheet of notes, and then one with a title in B1 and this table from B3 on. In the first
/// two, the missing price is the error `#DIV/0!`.
const WORKBOOKS: [&[u8]; 3] = [
    include_bytes!("workbooks/orders.xlsx"),
    include_bytes!("workbooks/orders.xls"),
    include_bytes!("workbooks/orders.ods"),
];
const ORDERS: &str = "\
price,town,member,day,seen,opens,y
1.25,Oslo,true,2025-04-03,2025-04-03T12:30:05,08:30:00,1
,\"Lima\nPeru\",false,1999-12-31,,23:59:59,5
1234.567,,true,,2025-04-04,00:00:01,9
";

/// The sheets "Year 1", "-old", "Sums" and "Hidden" all have the columns `x` and `y`. The `y` of "Sums"
/// holds formulas without results.
const YEARS: &[u8] = include_bytes!("workbooks/years.xlsx");

#[test]
fn every_format_of_workbook_gives_the_values_of_its_cells() {
    let workspace = Workspace::new();
    let bin = |content: &[u8]| {
        let outcome = workspace.pipe("bin - --target y -o rows.bsd", content);
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        (workspace.read("rows.bsd"), outcome.stderr)
    };
    let (clean, _) = bin(ORDERS.as_bytes());
    for workbook in WORKBOOKS {
        let (binned, messages) = bin(workbook);
        assert!(binned == clean, "{messages}");
        assert_mentions(&messages, &["sheet \"Orders\" is read", "line 3 is taken as the header"]);
    }
    assert_mentions(&bin(WORKBOOKS[0]).1, &["cell B5 holds #DIV/0!"]);
}

#[test]
fn a_model_of_decimal_commas_reads_the_numbers_of_a_workbook_as_they_are() {
    let workspace = Workspace::new();
    workspace.memorize("price;y\n1,25;10\n1.234,567;20\n1.000.000;30\n;40\n", "");
    for flags in ["", "--decimal comma"] {
        let output = workspace.pipe(&format!("predict model.bsk - {flags}"), WORKBOOKS[0]).stdout;
        assert_eq!(output, "prediction\n10.0\n40.0\n20.0\n");
    }
}

#[test]
fn one_of_several_sheets_that_fit_must_be_named() {
    let workspace = Workspace::new();
    let choices = "pass --sheet \"Year 1\" or --sheet=\"-old\" or --sheet \"Sums\"\n";
    workspace.refuse_to_train(YEARS, "--target y", &[choices]);
    let chosen = workspace.model(YEARS, "--target y --sheet=-OLD");
    assert!(chosen == workspace.model("x,y\n1,30\n2,40\n", "--target y"));
    workspace.refuse_to_train(YEARS, "--target y --sheet 2", &["no sheet \"2\"", "\"Year 1\""]);
    workspace.refuse_to_train(YEARS, "--target z", &["sheet \"-old\": there is no column \"z\""]);
}

#[test]
fn a_formula_without_its_result_is_not_taken_for_missing() {
    let parts = ["cell B2 has a formula that was never calculated"];
    Workspace::new().refuse_to_train(YEARS, "--target x --sheet Sums", &parts);
}
