//! Where records come from: text that is cut in some way, or a sheet of a workbook.

use std::io::Read;
use std::rc::Rc;

use boskage_runtime::Result;

use super::aligned::{AlignedRecords, Alignment};
use super::records::{Delimited, Records};
use super::{Decoded, Encoding};
use crate::file::Input;
use crate::file::workbook::{Sheet, SheetRecords};

pub(in crate::file) enum Origin {
    Text(Input),
    Sheet(Rc<Sheet>),
}

/// How text is cut into cells. A sheet has its cells already.
#[derive(Clone)]
pub(super) enum Cutting {
    At(u8),
    AtSpaces(Alignment),
    /// There is only one column, whose cells may be quoted.
    Never,
    /// Each line as it is.
    Lines,
}

impl Origin {
    /// Reads from the start, and leaves everything to be read again.
    pub(super) fn preview(
        &mut self,
        cutting: &Cutting,
        encoding: Encoding,
    ) -> Result<Box<dyn Records + '_>> {
        Ok(match self {
            Self::Text(input) => cutting.records(input.preview()?, encoding),
            Self::Sheet(sheet) => Box::new(SheetRecords::new(Rc::clone(sheet))),
        })
    }

    /// Reads from the start for the last time.
    pub(super) fn into_records(
        self,
        cutting: &Cutting,
        encoding: Encoding,
    ) -> Result<Box<dyn Records>> {
        Ok(match self {
            Self::Text(input) => cutting.records(input.into_reader()?, encoding),
            Self::Sheet(sheet) => Box::new(SheetRecords::new(sheet)),
        })
    }
}

impl Cutting {
    fn records<'r>(&self, bytes: Box<dyn Read + 'r>, encoding: Encoding) -> Box<dyn Records + 'r> {
        let text = Decoded::new(bytes, encoding);
        match self {
            &Self::At(delimiter) => Box::new(Delimited::new(text, Some(delimiter))),
            Self::Never => Box::new(Delimited::new(text, None)),
            Self::Lines => Box::new(Delimited::lines(text)),
            Self::AtSpaces(alignment) => {
                Box::new(AlignedRecords::new(Delimited::lines(text), alignment.clone()))
            }
        }
    }
}
