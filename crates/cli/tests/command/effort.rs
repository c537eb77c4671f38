//! `--effort high`.

use boskage::Booster;

use crate::workspace::{Workspace, assert_mentions};

const TRAIN: &str = "train rows.csv --target y -o model.bsk --effort high";

/// `y` is a product, with a little noise.
fn products() -> Workspace {
    let row = |n: u64| format!("{},{},{}\n", n % 17, n % 23, (n % 17) * (n % 23) + n * n % 11);
    let workspace = Workspace::new();
    workspace.write("rows.csv", format!("a,b,y\n{}", String::from_iter((0..300).map(row))));
    workspace
}

fn members_of(workspace: &Workspace, name: &str) -> usize {
    Booster::load(workspace.path(name)).unwrap().model().members.len()
}

#[test]
fn it_saves_a_blend_that_predicts() {
    let workspace = products();
    let outcome = workspace.succeed(&format!("{TRAIN} --learning-rate 0.3"));
    assert_mentions(&outcome.stderr, &["a blend of", "Cross-validated rmse"]);
    assert!(members_of(&workspace, "model.bsk") > 0);
    assert!((90..120).contains(&workspace.predict("a,b\n10,10\n", "")[0]));
}

#[test]
fn what_needs_a_single_model_is_refused() {
    let workspace = products();
    workspace.refuse(&format!("{TRAIN} --valid rows.csv"), &["a validation set"]);
    workspace.refuse(&format!("{TRAIN} --checkpoint part.bsk"), &["a checkpoint"]);
    workspace.refuse("cv rows.csv --target y --effort high", &["cross-validation"]);
}

#[test]
#[cfg(unix)]
fn an_interrupted_search_saves_the_best_blend_so_far() {
    use std::io::{BufRead, BufReader, Read};
    use std::time::Duration;

    let workspace = products();
    // On a busy machine, the signal may come before the first run is done.
    let mut attempts = (0..5).map(|attempt| {
        let mut child = workspace.command(&format!("{TRAIN} --time-limit 10000")).spawn().unwrap();
        let (mut stderr, mut message) =
            (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut message).unwrap();
        std::thread::sleep(Duration::from_millis(700 << attempt));
        let kill = format!("kill -INT {}", child.id());
        std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        stderr.read_to_string(&mut message).unwrap();
        assert!(!child.wait().unwrap().success(), "{message}");
        message
    });
    assert!(attempts.any(|message| message.contains("Saved the best blend so far")));
    assert!(members_of(&workspace, "model.partial-1.bsk") > 0);
}
