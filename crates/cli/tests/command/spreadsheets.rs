//! A table gives the same model however it was saved.

use crate::workspace::{PENGUINS, Workspace, assert_mentions};

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn the_way_a_file_is_saved_does_not_change_the_model() {
    let workspace = Workspace::new();
    let clean = workspace.model(PENGUINS, "--target species");
    let european = PENGUINS.replace(',', ";").replace('.', ",");
    let utf16 = format!("\u{feff}{}", PENGUINS.replace(',', "\t"));
    let variants: [(&str, Vec<u8>); 13] = [
        ("decimal commas", european.clone().into()),
        ("thousands points", european.replace(";3750;", ";3.750;").into()),
        ("thousands commas", PENGUINS.replace(",3750,", ",\"3,750\",").into()),
        ("UTF-8 mark", format!("\u{feff}{PENGUINS}").into()),
        ("UTF-16", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("CRLF", PENGUINS.replace('\n', "\r\n").into()),
        ("CR", PENGUINS.replace('\n', "\r").into()),
        ("title", format!("Penguins, 2009;;;;;;;\n;;;;;;;\n{european}").into()),
        ("empty rows", PENGUINS.replace("2008\n", "2008\n,,,,,,,\n\n  \n").into()),
        ("padding", PENGUINS.replace(',', " , ").into()),
        ("margins", each_line(PENGUINS, |line| format!(",{line},")).into()),
        (
            "quotes",
            each_line(PENGUINS, |line| format!("\"{}\"", line.replace(',', "\", \""))).into(),
        ),
        ("missing values", PENGUINS.replace(",,,,,,", ",NA,n/a,NULL,#N/A,NaN,").into()),
    ];
    for (name, content) in variants {
        assert!(workspace.model_without_notation(content, "--target species") == clean, "{name}");
    }
}

#[test]
fn the_spelling_of_dates_and_numbers_does_not_change_the_model() {
    let workspace = Workspace::new();
    let table =
        |cells: [&str; 3]| format!("x\ty\n{}\t1\n{}\t5\n{}\t9\n", cells[0], cells[1], cells[2]);
    let model = |cells| workspace.model_without_notation(table(cells), "--target y");

    let dates = model(["2025-04-03", "2025-04-13", "2025-12-01T18:30:00"]);
    assert!(model(["03/04/2025", "13/04/2025", "01/12/2025 18:30"]) == dates);
    assert!(model(["4/3/2025", "4/13/2025", "12/1/2025 6:30 PM"]) == dates);
    assert!(model(["3 Apr 2025", "April 13, 2025", "2025-12-01 18:30:00"]) == dates);
    assert!(model(["($1,200.50)", "$0.25", "$3"]) == model(["-1200.5", "25%", "3e0"]));
    assert!(model(["Zu\u{308}rich", "Bern", "Zürich"]) == model(["Zürich", "Bern", "Zürich"]));
}

#[test]
fn what_is_skipped_or_doubtful_is_reported() {
    let workspace = Workspace::new();
    let content = "Report\ncountry,town,y\nNA,Oslo,1\n,,\nNO,oslo,2\n";
    let outcome = workspace.pipe("train - --target y -o model.bsk --quiet", content);
    let parts = [
        "line 2 is taken as the header",
        "line 4 is skipped",
        "--not-missing \"NA\"",
        "look alike",
    ];
    assert_mentions(&outcome.stderr, &parts);

    workspace.model(content, "--target y --not-missing NA");
    assert_mentions(&workspace.succeed("inspect model.bsk").stdout, &[r#""NA", "NO""#]);
}

#[test]
fn columns_may_have_spaces_between_them() {
    let workspace = Workspace::new();
    let bin = |content: &str, flags: &str| {
        let outcome = workspace.pipe(&format!("bin - --target y -o rows.bsd {flags}"), content);
        assert_eq!(outcome.status, 0, "{content}{}", outcome.stderr);
        workspace.read("rows.bsd")
    };
    let clean = bin(
        "bill length,town,seen,y\n-1.5,New York,2025-01-02 08:00,1\n,Oslo,2025-01-03 09:00,20\n",
        "",
    );
    let right = "bill length     town             seen  y
       -1.5 New York 2025-01-02 08:00  1
        NaN     Oslo 2025-01-03 09:00 20\n";
    let left = "Penguins
bill length  town      seen              y
-----------  --------  ----------------  --
-1.5         New York  2025-01-02 08:00  1
             Oslo      2025-01-03 09:00  20\n";
    let quoted = r#""bill length" "town" "seen" "y"
"1" -1.5 "New York" "2025-01-02 08:00" 1
"2" NA "Oslo" "2025-01-03 09:00" 20"#;
    assert!(bin(right, "") == clean && bin(left, "") == clean);
    assert!(bin(quoted, "--ignore ''") == clean);

    let as_many_words = "bill length             seen y\n          7 2025-01-02 08:00 1\n";
    assert!(bin(as_many_words, "") == bin("bill length,seen,y\n7,2025-01-02 08:00,1\n", ""));
    assert!(bin("a b y\n1  2\n 30 4\n", "") == bin("a,b,y\n1,,2\n,30,4\n", ""));

    let clean = bin("x,y\n-1.5,1\n1234.5,2\n", "");
    assert!(bin("x y\n-1.5 1\n1234.5 2\n", "") == clean);
    assert!(bin("x\t y\n-1.5 1\n1234.5\t2\n", "--delimiter spaces") == clean);
    assert!(bin("        x  y\n0    -1.5  1\n1  1234.5  2\n", "--ignore ''") == clean);
    let grouped = bin("      x y\n   -1.5 1\n1,234.5 2\n", "");
    assert!(grouped == bin("x,y\n-1.5,1\n\"1,234.5\",2\n", ""));
    workspace.refuse_to_train("a b y\n1 2 3\n10 20\n4 5 6\n", "--target y", &["line 3 has 2"]);
}

#[test]
fn a_file_of_one_column_is_not_cut_at_its_spaces_and_keeps_its_empty_cells() {
    let workspace = Workspace::new();
    workspace.memorize("home town,y\nNew York,1\nSan Jose,5\n,9\n", "");
    assert_eq!(workspace.predict("home town\nSan Jose\n\"\"\nNew York\n", ""), [5, 9, 1]);
}
