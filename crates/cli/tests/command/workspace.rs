//! A scratch folder to run the command in.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use boskage::Booster;
use boskage_data::{Conventions, CsvNotation};
use tempfile::TempDir;

pub(crate) const PENGUINS: &str = include_str!("../../../../examples/penguins.csv");

pub(crate) struct Workspace(TempDir);

pub(crate) struct Outcome {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Workspace {
    /// It starts with `penguins.csv` in it.
    pub(crate) fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.write("penguins.csv", PENGUINS);
        workspace
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `line` is split at spaces, and `''` is an empty argument.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_boskage"));
        command.args(line.split_whitespace().map(|word| word.trim_matches('\'')));
        command.current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(line).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        let output = thread::scope(|scope| {
            // A command that refuses its input need not read it all.
            scope.spawn(move || _ = stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap();
        Outcome { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn succeed(&self, line: &str) -> Outcome {
        let outcome = self.pipe(line, "");
        assert_eq!(outcome.status, 0, "{line}: {}", outcome.stderr);
        outcome
    }

    /// Checks that the command fails with a message that has all the `parts`.
    #[track_caller]
    pub(crate) fn refuse(&self, line: &str, parts: &[&str]) {
        let outcome = self.pipe(line, "");
        assert_eq!((outcome.status, &outcome.stdout[..]), (1, ""), "{line}: {}", outcome.stderr);
        assert_mentions(&outcome.stderr, parts);
    }

    /// Trains `model.bsk` on a file with this content, and returns the model's bytes.
    #[track_caller]
    pub(crate) fn model(&self, content: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
        self.write("data", content);
        self.succeed(&format!("train data -o model.bsk --n-estimators 5 {flags}"));
        self.read("model.bsk")
    }

    /// Like [`model`](Self::model), but without the file's notation of numbers and dates.
    #[track_caller]
    pub(crate) fn model_without_notation(&self, content: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
        let booster = Booster::from_bytes(&self.model(content, flags)).unwrap();
        let csv_notation = CsvNotation::default();
        let conventions = Conventions { csv_notation, ..booster.schema().conventions().clone() };
        booster.with_conventions(conventions).unwrap().to_bytes()
    }

    /// Trains `model.bsk` so that it predicts the `y` of each distinct row.
    #[track_caller]
    pub(crate) fn memorize(&self, content: &str, flags: &str) {
        let exactly = "--objective squared_error --learning-rate 1 --reg-lambda 0";
        self.model(content, &format!("--target y {exactly} {flags}"));
    }

    /// The predictions of `model.bsk` for a file with this content, to the nearest whole number.
    #[track_caller]
    pub(crate) fn predict(&self, content: &str, flags: &str) -> Vec<i64> {
        self.write("new", content);
        let output = self.succeed(&format!("predict model.bsk new {flags}")).stdout;
        output.lines().skip(1).map(|line| line.parse::<f64>().unwrap().round() as i64).collect()
    }

    #[track_caller]
    pub(crate) fn refuse_to_train(&self, content: impl AsRef<[u8]>, flags: &str, parts: &[&str]) {
        self.write("data", content);
        self.refuse(&format!("train data -o refused.bsk {flags}"), parts);
        assert!(!self.path("refused.bsk").exists());
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
