//! A model keeps how its training file wrote numbers and dates, and reads later files in that way
//! unless they, or the flags, say otherwise.

use crate::workspace::{Workspace, assert_mentions};

/// The second of November is 20, and the eleventh of February is 10.
const DAY_FIRST: &str = "day,y\n13/02/2024,10\n02/11/2024,20\n";
const DECIMAL_COMMAS: &str = "x;y\n1,5;10\n1.234,5;20\n";

fn version(file: &[u8]) -> u8 {
    file[8]
}

#[test]
fn the_order_of_day_and_month_is_kept_whether_it_was_proved_or_given() {
    let workspace = Workspace::new();
    for (content, flags) in
        [(DAY_FIRST, ""), ("day,y\n11/02/2024,10\n02/11/2024,20\n", "--date-format %d/%m/%Y")]
    {
        workspace.memorize(content, flags);
        assert_eq!(workspace.predict("day\n02/11/2024\n", ""), [20]);
        assert_eq!(workspace.predict("day\n02-11-2024 08:00\n", ""), [20]);
        assert_eq!(workspace.predict("day\n2024-02-11\n", ""), [10]);
        assert_eq!(workspace.predict("day\n02/11/2024\n", "--date-format %m/%d/%Y"), [10]);
        assert_eq!(workspace.predict("day\n02/11/2024\n11/13/2024\n", ""), [10, 20]);
    }
}

#[test]
fn a_pattern_is_kept_and_never_mixed_with_its_reverse() {
    let workspace = Workspace::new();
    workspace.memorize("day,y\n11-Feb-24,10\n02-Nov-24,20\n", "--date-format %d-%b-%y");
    assert_eq!(workspace.predict("day\n02-Nov-24\n", ""), [20]);
    assert_mentions(&workspace.succeed("inspect model.bsk").stdout, &["CSV files: %d-%b-%y"]);

    workspace.memorize("day,y\n11/02/24,10\n02/11/24,20\n", "--date-format %d/%m/%y");
    workspace.write("new", "day\n02/11/24\n11/13/24\n");
    workspace.refuse("predict model.bsk new", &["two digits; pass --date-format %m/%d/%y\n"]);

    workspace.memorize("day,y\n02.11.2024,10\n11.02.2024,20\n", "--date-format %m.%d.%Y");
    assert_eq!(workspace.predict("day\n02.11.2024\n", ""), [10]);
    assert_eq!(workspace.predict("day\n02.11.2024\n13.02.2024\n", ""), [20, 10]);
}

#[test]
fn the_decimal_mark_is_kept() {
    let workspace = Workspace::new();
    workspace.memorize(DECIMAL_COMMAS, "");
    assert_eq!(workspace.predict("x;id\n1.234;a\n1,234;b\n", ""), [20, 10]);
    assert_eq!(workspace.predict("x\n1,234\n", ""), [10]);
    assert_eq!(workspace.predict("x;id\n1.234;a\n2.5;b\n", ""), [10, 10]);
    assert_eq!(workspace.predict("x;id\n1.234;a\n", "--decimal point"), [10]);
    workspace.write("new", "x,id\n1.234,a\n");
    workspace.refuse("predict model.bsk new", &["\"1.234\" is ambiguous"]);

    workspace.memorize("x,y\n1.5,10\n\"1,234.5\",20\n", "");
    assert_eq!(workspace.predict("x,id\n\"1,234\",a\n", ""), [20]);
}

#[test]
fn a_column_that_the_model_does_not_need_may_still_prove_another_notation() {
    let workspace = Workspace::new();
    workspace.memorize("x;idle;y\n1,5;0;10\n1.234,5;0;20\n", "");
    assert_eq!(workspace.predict("x;idle\n1.234;0.5\n", ""), [10]);
    workspace.memorize("day,idle,y\n13/02/2024,13/01/2020,10\n02/11/2024,13/01/2020,20\n", "");
    assert_eq!(workspace.predict("day,idle\n02/11/2024,01/13/2020\n", ""), [10]);
}

#[test]
fn the_notation_is_kept_by_every_command_that_writes_a_model() {
    let workspace = Workspace::new();
    workspace.write("unclear", "day,y\n02/11/2024,20\n11/02/2024,10\n");
    workspace.memorize(DAY_FIRST, "--valid unclear --checkpoint part.bsk --checkpoint-every 5");
    workspace.succeed("bin data --target y -o rows.bsd");
    for step in [
        "convert part.bsk",
        "train data --target y --n-estimators 6 --checkpoint part.bsk --resume --valid unclear \
         --objective squared_error --learning-rate 1 --reg-lambda 0",
        "refit model.bsk unclear --target y",
        "train unclear --target y --init-model model.bsk --n-estimators 1",
        "train rows.bsd --valid unclear --target y --objective squared_error --n-estimators 90",
    ] {
        workspace.succeed(&format!("{step} -o model.bsk"));
        assert_eq!(workspace.predict("day\n02/11/2024\n", ""), [20], "{step}");
    }
}

#[test]
fn only_a_notation_that_matters_takes_the_newer_format() {
    let workspace = Workspace::new();
    for (content, expected) in [("x,y\n1.5,1\n2.125,2\n", 1), (DAY_FIRST, 2)] {
        assert_eq!(version(&workspace.model(content, "--target y")), expected);
        workspace.succeed("bin data --target y -o rows.bsd");
        assert_eq!(version(&workspace.read("rows.bsd")), expected);
    }
}
