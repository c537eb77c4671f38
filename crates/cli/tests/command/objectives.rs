//! Labels of every shape, and the columns that their predictions get.

use boskage::{Dataset, Objective, Params, Table, Trainer};

use crate::workspace::{Workspace, assert_mentions};

const ROWS: &str = "\
x,t,u,a,b,word,query
1,2.5,inf,0,true,no,k
2,1,1,1,true,yes,m
3,4,6,1,false,yes,k
4,3,3,0,false,no,m
";

#[test]
fn the_labels_choose_the_objective_the_header_and_the_metrics() {
    let workspace = Workspace::new();
    workspace.write("data", ROWS);
    for (labels, flags, objective, header, metric) in [
        ("--target t,a", "", "squared_error", "prediction_t,prediction_a", "rmse"),
        ("--target a --target b", "", "logistic", "probability_a,probability_b", "logloss"),
        (
            "--target a",
            "--scale-pos-weight 2",
            "logistic",
            "prediction,probability_0,probability_1",
            "logloss",
        ),
        (
            "--target t",
            "--quantile-alpha 0.1,0.9",
            "quantile",
            "quantile_0.1,quantile_0.9",
            "quantile",
        ),
        ("--target a --group query", "", "lambdarank", "prediction", "ndcg"),
        ("--target t --event a", "", "cox", "hazard_ratio", "cox_nll"),
        ("--bounds t,u", "", "aft", "prediction", "aft_nll"),
    ] {
        let trained =
            workspace.succeed(&format!("train data -o model.bsk --valid data {labels} {flags}"));
        assert_mentions(&trained.stderr, &[&format!("Objective: {objective}, because")]);
        let predicted = workspace.succeed("predict model.bsk data").stdout;
        assert_eq!(predicted.lines().next(), Some(header));
        let evaluated = workspace.succeed(&format!("evaluate model.bsk data {labels}")).stdout;
        assert!(evaluated.starts_with(metric), "{labels}: {evaluated}");
        assert_eq!(
            trained.stdout.strip_prefix("data\t").unwrap().lines().next(),
            evaluated.lines().next()
        );
    }
}

#[test]
fn a_hinge_gives_a_class_and_no_probabilities() {
    let workspace = Workspace::new();
    workspace.model(ROWS, "--target word --objective hinge");
    assert_eq!(
        workspace.succeed("predict model.bsk data").stdout,
        "prediction\nno\nyes\nyes\nno\n"
    );
}

#[test]
fn a_time_without_its_event_has_no_upper_bound() {
    let workspace = Workspace::new();
    let by_event =
        workspace.model("x,t,e\n1,2,0\n2,1,1\n3,5,1\n", "--target t --event e --objective aft");
    assert!(by_event == workspace.model("x,t,u\n1,2,inf\n2,1,1\n3,5,5\n", "--bounds t,u"));
}

#[test]
fn the_queries_of_a_libsvm_file_are_its_groups() {
    let from_file =
        Workspace::new().model("2 qid:7 0:1\n0 qid:3 0:2\n0 qid:7 0:3\n1 qid:3 0:4\n", "");
    let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1).unwrap(), [2, 0, 0, 1]).unwrap();
    let params = Params::new().objective(Objective::LambdaRank).n_estimators(5);
    let booster = Trainer::new(&params, &data.with_groups([7, 3, 7, 3]).unwrap()).run().unwrap();
    assert!(from_file == booster.to_bytes());
}

#[test]
fn labels_that_do_not_fit_their_flags_are_refused() {
    let workspace = Workspace::new();
    for (flags, part) in [
        ("--bounds t", "two columns"),
        ("--bounds u,t", "line 2: inf and 2.5 are not bounds"),
        ("--target t,u --event a", "one --target"),
        ("--target t --event x", "event, line 3: 2.0 is not 0 or 1"),
        ("--target t,t", "a target twice"),
        ("--target t,word", "\"no\" is not a number"),
        ("--target a --objective lambdarank", "group"),
    ] {
        workspace.refuse_to_train(ROWS, flags, &[part]);
    }
}
