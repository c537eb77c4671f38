//! The `boskage` command, as a function that both the binary and the Python package call.
//!
//! [`commands`] has a module for each subcommand. They share [`input`], which turns flags and files
//! into datasets and parameters, and [`output`], which writes results.
//!
//! The command's flags are stable. This library is not.

mod commands;
mod input;
mod output;

use std::ffi::OsString;

use boskage::ErrorKind;
use clap::Parser;

use crate::commands::{Command, Finding};
use crate::output::console;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;
const DRIFT: u8 = 3;
const INTERRUPTED: u8 = 130;

/// Runs the command line `args`, which begin with the program's name, and returns its exit status:
/// 0 for success, 1 for a failure, 2 for an invalid command line, 3 for drift and 130 for interrupted training.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    hide_caught_panics();
    let command = match Command::try_parse_from(args) {
        Ok(command) => command,
        Err(usage) => {
            // If the message cannot be written, the status is all that is left to report.
            _ = usage.print();
            return if usage.use_stderr() { BAD_USAGE } else { SUCCESS };
        }
    };
    match command.run() {
        Ok(Finding::Nothing) => SUCCESS,
        Ok(Finding::Drift) => DRIFT,
        Err(error) if console::is_broken_pipe(&error) => SUCCESS,
        Err(error) if error.kind() == ErrorKind::Interrupted => {
            console::note(error);
            INTERRUPTED
        }
        Err(error) => {
            console::note(format_args!("error: {error}"));
            FAILURE
        }
    }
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
