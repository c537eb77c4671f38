//! Where results and messages go. Results go to standard output or a file. Notes, warnings and
//! errors go to standard error.

pub(crate) mod console;
mod csv_writer;
pub(crate) mod paths;
pub(crate) mod progress;
pub(crate) mod signals;

pub(crate) use csv_writer::CsvWriter;
