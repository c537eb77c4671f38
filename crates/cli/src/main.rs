//! The `boskage` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    boskage_cli::run(std::env::args_os()).into()
}
