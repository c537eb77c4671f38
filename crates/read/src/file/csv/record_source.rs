//! Where records come from: text that is split in some way, or a sheet of a workbook.

use std::io::Read;
use std::rc::Rc;

use boskage_runtime::Result;

use super::fixed_width::{Alignment, FixedWidthRecords};
use super::records::{Delimited, Records};
use super::{Encoding, Utf8Reader};
use crate::file::Input;
use crate::file::workbook::{Sheet, SheetRecords};

pub(in crate::file) enum RecordSource {
    Text(Input),
    Sheet(Rc<Sheet>),
}

/// How a line of text is split into cells. A sheet has its cells already.
#[derive(Clone)]
pub(super) enum Splitter {
    At(u8),
    AtSpaces(Alignment),
    /// There is only one column, whose cells may be quoted.
    Never,
    /// Each line is one cell, quotes and all.
    Lines,
}

impl RecordSource {
    /// Reads from the start, and leaves everything to be read again.
    pub(super) fn preview(
        &mut self,
        splitter: &Splitter,
        encoding: Encoding,
    ) -> Result<Box<dyn Records + '_>> {
        Ok(match self {
            Self::Text(input) => splitter.records(input.preview()?, encoding),
            Self::Sheet(sheet) => Box::new(SheetRecords::new(Rc::clone(sheet))),
        })
    }

    /// Reads from the start for the last time.
    pub(super) fn into_records(
        self,
        splitter: &Splitter,
        encoding: Encoding,
    ) -> Result<Box<dyn Records>> {
        Ok(match self {
            Self::Text(input) => splitter.records(input.into_reader()?, encoding),
            Self::Sheet(sheet) => Box::new(SheetRecords::new(sheet)),
        })
    }
}

impl Splitter {
    fn records<'r>(&self, bytes: Box<dyn Read + 'r>, encoding: Encoding) -> Box<dyn Records + 'r> {
        let text = Utf8Reader::new(bytes, encoding);
        match self {
            &Self::At(delimiter) => Box::new(Delimited::new(text, Some(delimiter))),
            Self::Never => Box::new(Delimited::new(text, None)),
            Self::Lines => Box::new(Delimited::lines(text)),
            Self::AtSpaces(alignment) => {
                Box::new(FixedWidthRecords::new(Delimited::lines(text), alignment.clone()))
            }
        }
    }
}
