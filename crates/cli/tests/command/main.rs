//! The `boskage` command, run as users run it.

mod advice;
mod ambiguity;
mod binning;
mod columns;
mod continuation;
mod conversion;
mod cross_validation;
mod doctor;
mod effort;
mod explanation;
mod formats;
mod headers;
mod notation;
mod objectives;
mod prediction;
mod raw_tables;
mod refusals;
mod spreadsheets;
mod training;
mod workbooks;
mod workspace;
