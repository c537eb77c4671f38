//! The `boskage` command, as a function that both the binary and the Python package call.
//!
//! Results go to standard output. Notes, warnings and errors go to standard error.
//!
//! The command's flags are stable. This library is not.

mod binning;
mod console;
mod convert;
mod destination;
mod draft;
mod evaluate;
mod explain;
mod inspect;
mod interruption;
mod labelled_file;
mod labels;
mod machine;
mod objective;
mod outputs;
mod parameters;
mod predict;
mod query;
mod reading;
mod refit;
mod results;
mod rounds;
mod sheet;
mod train;
mod unlabelled;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::Parser;

/// Gradient-boosted decision trees on CSV, Parquet and LibSVM files and workbooks.
#[derive(Parser)]
#[command(name = "boskage", bin_name = "boskage", version, max_term_width = 100)]
enum Command {
    Train(train::Train),
    Bin(binning::Bin),
    Predict(predict::Predict),
    Explain(explain::Explain),
    Evaluate(evaluate::Evaluate),
    Refit(refit::Refit),
    Inspect(inspect::Inspect),
    Convert(convert::Convert),
}

/// Runs the command line `args`, which begin with the program's name, and gives its exit status:
/// 0 for success, 1 for a failure, 2 for a command line that cannot be understood, and 130 for
/// training that was interrupted.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    hide_caught_panics();
    let outcome = match Command::try_parse_from(args) {
        Ok(Command::Train(train)) => train.run(),
        Ok(Command::Bin(bin)) => bin.run(),
        Ok(Command::Predict(predict)) => predict.run(),
        Ok(Command::Explain(explain)) => explain.run(),
        Ok(Command::Evaluate(evaluate)) => evaluate.run(),
        Ok(Command::Refit(refit)) => refit.run(),
        Ok(Command::Inspect(inspect)) => inspect.run(),
        Ok(Command::Convert(convert)) => convert.run(),
        Err(usage) => {
            // If even this cannot be written, the status is all that is left to give.
            _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let Err(error) = outcome else { return 0 };
    // The reader has what it wants, as `head` does after ten lines.
    if error.io_error().is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe) {
        return 0;
    }
    if error.kind() == boskage::ErrorKind::Interrupted {
        console::note(error);
        return 130;
    }
    console::note(format_args!("error: {error}"));
    1
}

/// The file readers turn a library's panic on a damaged file into an error, which is printed instead.
fn hide_caught_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !boskage_read::file::is_catching_panics() {
            report(panic);
        }
    }));
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_parameter_has_the_name_of_another_flag() {
        super::Command::command().debug_assert();
    }
}
