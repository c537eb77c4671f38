//! The subcommands. The doc comments on their structs and fields are the text of `--help`.

mod bin;
mod calibrate;
mod compare;
mod convert;
mod cv;
mod device_flags;
mod doctor;
mod drift;
mod evaluate;
mod explain;
mod fit_flags;
mod inspect;
mod metadata;
mod predict;
mod refit;
mod report;
mod row_stream;
mod train;

use boskage::{Booster, Result};
use clap::Parser;

/// Gradient-boosted decision trees on CSV, Parquet and LibSVM files and workbooks.
#[derive(Parser)]
#[command(name = "boskage", bin_name = "boskage", version, max_term_width = 100)]
pub(crate) enum Command {
    Train(train::Train),
    Cv(cv::Cv),
    Bin(bin::Bin),
    Predict(predict::Predict),
    Explain(explain::Explain),
    Evaluate(evaluate::Evaluate),
    Calibrate(calibrate::Calibrate),
    Report(report::Report),
    Compare(compare::Compare),
    Drift(drift::Drift),
    Refit(refit::Refit),
    Inspect(inspect::Inspect),
    Convert(convert::Convert),
    Doctor(doctor::Doctor),
}

/// What a command that has run to its end has found.
pub(crate) enum Finding {
    Nothing,
    Drift,
}

impl Command {
    pub(crate) fn run(self) -> Result<Finding> {
        match self {
            Self::Train(command) => command.run(),
            Self::Cv(command) => command.run(),
            Self::Bin(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Calibrate(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Drift(command) => return command.run(),
            Self::Refit(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Convert(command) => command.run(),
            Self::Doctor(command) => command.run(),
        }?;
        Ok(Finding::Nothing)
    }
}

/// A binary classifier has one margin, and no column name says which class it is for.
fn note_on_binary_margin(booster: &Booster) -> Option<String> {
    let [first, second] = booster.classes().filter(|_| booster.outputs() == 1)? else {
        return None;
    };
    Some(format!("Margins and SHAP values above 0 favour {second}, and below 0 favour {first}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_parameter_has_the_name_of_another_flag() {
        super::Command::command().debug_assert();
    }
}
