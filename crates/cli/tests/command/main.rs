//! The `boskage` command, run as users run it.

mod ambiguity;
mod columns;
mod explanation;
mod formats;
mod prediction;
mod refusals;
mod spreadsheets;
mod training;
mod workspace;
