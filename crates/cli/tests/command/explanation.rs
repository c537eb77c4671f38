//! What `explain` writes.

use crate::workspace::{PENGUINS, Workspace};

/// The sum of each line's cells, after the first `keys`.
fn totals(csv: &str, keys: usize) -> Vec<f64> {
    let total =
        |line: &str| line.split(',').skip(keys).map(|cell| cell.parse::<f64>().unwrap()).sum();
    csv.lines().skip(1).map(total).collect()
}

#[test]
fn a_background_is_what_the_values_are_measured_against() {
    let workspace = Workspace::new();
    workspace.memorize("a,b,y\n0,0,0\n0,1,1\n1,0,2\n1,1,7\n", "");
    workspace.write("new", "b,id,a\n1,k,1\n");
    workspace.write("usual", "a,b\n0,0\n");
    for (flags, expected) in [
        ("", "shap_a,shap_b,bias\n2.5,2.0,2.5\n"),
        ("--background usual --copy id", "id,shap_a,shap_b,bias\nk,4.0,3.0,0.0\n"),
        (
            "--background usual --interactions",
            "row,feature,shap_a,shap_b,bias\n1,a,2.0,2.0,0.0\n1,b,2.0,1.0,0.0\n1,bias,0.0,0.0,0.0\n",
        ),
        ("--rounds 0", "shap_a,shap_b,bias\n0.0,0.0,2.5\n"),
    ] {
        assert_eq!(workspace.succeed(&format!("explain model.bsk new {flags}")).stdout, expected);
    }
}

#[test]
fn each_class_gets_a_line_that_adds_up_to_its_margin() {
    let workspace = Workspace::new();
    workspace.model(PENGUINS, "--target species");
    let explained = workspace.succeed("explain model.bsk penguins.csv").stdout;
    assert!(explained.starts_with("row,output,shap_island,"));
    assert!(explained.lines().last().unwrap().starts_with("344,Gentoo,"));
    let margins = workspace.succeed("predict model.bsk penguins.csv --kind margin").stdout;
    let margins = margins.lines().skip(1).flat_map(|line| line.split(','));
    for (total, margin) in totals(&explained, 2).into_iter().zip(margins) {
        assert!((total - margin.parse::<f64>().unwrap()).abs() < 1e-12);
    }
}

#[test]
fn an_error_in_the_background_names_that_file() {
    let workspace = Workspace::new();
    workspace.memorize("x,y\na,1\nb,5\n", "--unknown-category error");
    workspace.write("usual", "x\na\nc\n");
    workspace
        .refuse("explain model.bsk data --background usual", &["usual", "line 3: it holds \"c\""]);
    workspace.refuse("explain model.bsk data --background usual -o usual", &["also an input"]);
    workspace.refuse("explain model.bsk data --rounds 6", &["--rounds is 6", "has 5"]);
}
