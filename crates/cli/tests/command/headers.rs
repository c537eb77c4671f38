//! A file without a header never loses its first row.

use crate::workspace::Workspace;

#[test]
fn a_first_row_of_data_is_not_taken_for_names_in_training() {
    let workspace = Workspace::new();
    for (content, target) in [
        ("5.1,3.5,setosa\n4.9,3,virginica\n", "setosa"),
        ("1,2,yes\n3,4,no\n5,6,yes\n", "yes"),
        ("NA,7\n1,2\n", "7"),
        ("2025-01-01,7\n2025-01-02,2\n", "7"),
        ("red,yes\nred,no\nblue,yes\n", "yes"),
    ] {
        workspace.refuse_to_train(content, &format!("--target {target}"), &["--no-header"]);
    }
    // Years, wavelengths and days are names all the same.
    workspace.model("country,2019,2020\nPeru,7,8\nChad,1,2\n", "--target 2020");
    workspace.model("kind,400.5,401,401.5\na,1,2,3\nb,4,5,6\n", "--target kind");
    workspace.model("2025-01-01,2025-01-02\n1,2\n3,4\n", "--target 2025-01-02");
}

#[test]
fn a_model_without_names_takes_no_row_for_a_header() {
    let workspace = Workspace::new();
    let exactly = "--objective squared_error --learning-rate 1 --reg-lambda 0";
    workspace
        .model("10,1,red\n20,2,red\n30,2,blue\n", &format!("--no-header --target 0 {exactly}"));
    for rows in
        ["1,red\n2,blue\n", "NA,red\n2,blue\n", ",red\n2,blue\n", "1,new\n", "lost,red\n2,red\n"]
    {
        workspace.write("new", rows);
        workspace.refuse("predict model.bsk new", &["--no-header", "--header-line 1"]);
    }
    assert_eq!(workspace.predict("1,red\n2,blue\n", "--no-header"), [10, 30]);
    assert_eq!(workspace.predict("size,colour\n1,red\n2,blue\n", ""), [10, 30]);
    assert_eq!(workspace.predict("0,1\n1,red\n2,blue\n", "--header-line 1"), [10, 30]);
    let scores = workspace.succeed("evaluate model.bsk data --no-header --target 0 --metric mae");
    assert_eq!(scores.stdout, "mae\t0.0\n");
}

#[test]
fn a_model_with_names_takes_a_file_without_any_in_order() {
    let workspace = Workspace::new();
    workspace.memorize("a,b,y\n1,1,10\n2,1,20\n2,2,30\n", "");
    assert_eq!(workspace.predict("2 1\n2 2\n", "--no-header"), [20, 30]);
}
