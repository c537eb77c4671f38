//! Stopping early or by a signal, continuing from there, and refitting.

use boskage::Booster;

use crate::workspace::{PENGUINS, Workspace, assert_mentions};

const TRAIN: &str = "train penguins.csv --target species";

fn load(workspace: &Workspace, name: &str) -> Booster {
    Booster::load(workspace.path(name)).unwrap()
}

#[test]
fn early_stopping_reports_the_best_round() {
    let workspace = Workspace::new();
    workspace.write("data", "x,y\n1,0.5\n2,10\n");
    workspace.write("valid", "x,y\n1,3\n2,7\n");
    let line = "train data --target y -o model.bsk --early-stopping-rounds 3 --valid valid";
    let (trained, booster) = (workspace.succeed(line), load(&workspace, "model.bsk"));
    let best = booster.best_rounds();
    assert_eq!(booster.rounds(), best + 3);
    assert_mentions(&trained.stderr, &[&format!("predicts with the first {best}")]);
    assert_mentions(
        &workspace.succeed("inspect model.bsk").stdout,
        &[&format!("Best rounds: {best}\n")],
    );
    let evaluated = workspace.succeed("evaluate model.bsk valid --target y --metric rmse").stdout;
    assert_eq!(trained.stdout, format!("valid\t{evaluated}"));
    let leaves = workspace.succeed("predict model.bsk valid --kind leaf").stdout;
    assert!(leaves.lines().all(|line| line.split(',').count() == best));
}

#[test]
fn without_a_validation_file_it_holds_out_a_tenth() {
    let (workspace, flags) = (Workspace::new(), "--target species --early-stopping-rounds 2");
    let by_default = workspace.model(PENGUINS, flags);
    assert!(by_default == workspace.model(PENGUINS, &format!("{flags} --validation-fraction 0.1")));

    workspace.model(PENGUINS, "--target species");
    let continued =
        workspace.succeed(&format!("train data -o more.bsk --init-model model.bsk {flags}"));
    assert_mentions(&continued.stderr, &["holds out 10%", "may have learned from the rows"]);
}

#[test]
fn continuing_from_a_checkpoint_equals_never_having_stopped() {
    let workspace = Workspace::new();
    let flags = "--subsample 0.7 --max-depth 2 --checkpoint part.bsk --checkpoint-every 4";
    workspace.succeed(&format!("{TRAIN} -o whole.bsk --n-estimators 10 {flags}"));
    assert_eq!(load(&workspace, "part.bsk").rounds(), 8);
    workspace.succeed(&format!("{TRAIN} -o part.bsk --init-model part.bsk --n-estimators 2"));
    assert!(workspace.read("part.bsk") == workspace.read("whole.bsk"));
}

#[test]
fn the_same_line_resumes_its_own_checkpoint_and_no_other() {
    let workspace = Workspace::new();
    let flags = "-o model.bsk --n-estimators 10 --checkpoint run.bsk --checkpoint-every 4";
    workspace.succeed(&format!("{TRAIN} {flags} --resume"));
    let (whole, saved) = (workspace.read("model.bsk"), workspace.read("run.bsk"));
    let resumed = workspace.succeed(&format!("{TRAIN} {flags} --resume"));
    assert_mentions(&resumed.stderr, &["Resuming run.bsk, which has 8 rounds"]);
    assert!(workspace.read("model.bsk") == whole);

    let other = format!("{TRAIN} --ignore island {flags}");
    workspace.refuse(&format!("{other} --resume"), &["run.bsk", "other rows"]);
    assert_mentions(&workspace.succeed(&other).stderr, &["now in run.1.bsk"]);
    assert!(workspace.read("run.1.bsk") == saved);
}

#[cfg(target_os = "linux")]
#[test]
fn a_model_that_cannot_be_saved_is_kept_elsewhere() {
    let workspace = Workspace::new();
    let line = format!("{TRAIN} -o /dev/full --n-estimators 3");
    workspace.refuse(&line, &["cannot write /dev/full", "Saved 3 rounds to model.partial-1.bsk"]);
    assert_eq!(load(&workspace, "model.partial-1.bsk").rounds(), 3);
}

#[test]
fn a_model_learns_new_categories_and_columns_that_were_empty() {
    let workspace = Workspace::new();
    workspace.memorize("town,age,y\na,,1\nb,,5\n", "");
    workspace.write("more", "age,town,y\n20,c,9\n60,c,20\n");
    let continued =
        workspace.succeed("train more --target y -o model.bsk --init-model model.bsk -q");
    assert_eq!(continued.stderr, "");
    assert_eq!(workspace.predict("town,age\nc,25\nc,55\n", ""), [9, 20]);
}

#[test]
fn refitting_blends_old_leaves_with_new_ones() {
    let workspace = Workspace::new();
    workspace.memorize("x,y\n1,0\n2,10\n", "");
    workspace.write("later", "y,x\n0,1\n30,2\n");
    workspace.refuse("refit model.bsk later --target y -o model.bsk --decay 2", &["from 0 to 1"]);
    workspace.succeed("refit model.bsk later --target y -o model.bsk --decay 1");
    assert_eq!(workspace.predict("x\n1\n2\n", ""), [0, 10]);
    workspace.succeed("refit model.bsk later --target y -o model.bsk --decay 0");
    assert_eq!(workspace.predict("x\n1\n2\n", ""), [0, 30]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_fit_keeps_its_rounds_and_overwrites_no_other_model() {
    use std::io::{BufRead, BufReader, Read};
    use std::time::Duration;

    let workspace = Workspace::new();
    workspace.write("model.bsk", "old");
    workspace.write("model.partial-1.bsk", "older");
    // The flag that has no effect brings a warning just before the first round.
    let line = format!("{TRAIN} -o model.bsk --n-estimators 100000000 -q --drop-rate 0.5");
    for (signal, flags, saved) in
        [("-INT", "", "model.partial-2.bsk"), ("-TERM", "--checkpoint part.bsk", "part.bsk")]
    {
        // On a busy machine, the signal may come before any round is done.
        let mut attempts = (0..6).map(|attempt| {
            let mut child = workspace.command(&format!("{line} {flags}")).spawn().unwrap();
            let (mut stderr, mut message) =
                (BufReader::new(child.stderr.take().unwrap()), String::new());
            stderr.read_line(&mut message).unwrap();
            std::thread::sleep(Duration::from_millis(20 << attempt));
            let kill = format!("kill {signal} {}", child.id());
            std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
            stderr.read_to_string(&mut message).unwrap();
            assert_eq!(child.wait().unwrap().code(), Some(130), "{message}");
            message
        });
        let message = attempts.find(|message| message.contains("saved")).unwrap();
        let remaining = 100_000_000 - load(&workspace, saved).rounds();
        assert_mentions(&message, &[&format!("--init-model {saved} --n-estimators {remaining}")]);
    }
    assert_eq!(workspace.read("model.bsk"), b"old");
    assert_eq!(workspace.read("model.partial-1.bsk"), b"older");
}
