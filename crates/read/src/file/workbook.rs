//! Excel and LibreOffice workbooks. One sheet is read as the CSV file that would hold its cells at
//! full precision, so titles, missing values and column types follow the same rules. A sheet's rows
//! are its lines.

use std::fmt::{Display, Write};
use std::io::{Cursor, Read};
use std::rc::Rc;
use std::sync::Arc;

use boskage_data::spelling::time::format_nanoseconds;
use boskage_data::{ColumnKind, DecimalMark};
use boskage_runtime::{Result, bail, error, short_list};
use calamine::{Data, ExcelDateTime, Range, Reader, SheetType, SheetVisible, Sheets};
use jiff::SignedDuration;

use super::csv::{self, Record, RecordSource, Records};
use super::flags::flag;
use super::input::{Input, read_error};
use super::{ColumnSelection, Dialect, Warnings, panics};

type Workbook = Sheets<Cursor<Arc<[u8]>>>;

/// Turns both the errors and the panics of the workbook library into ours.
fn call_library<T, E: Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let damaged = |cause: &dyn Display| error!(Data, "it cannot be read as a workbook: {cause}");
    panics::catch(call).map_err(|cause| damaged(&cause))?.map_err(|cause| damaged(&cause))
}

/// The sheet that the user named, or else the only visible one that has the wanted columns.
pub(super) fn choose_sheet(
    input: Input,
    dialect: &Dialect,
    selection: &ColumnSelection<'_>,
    warnings: &Warnings,
) -> Result<Rc<Sheet>> {
    let mut workbook = open(input)?;
    let worksheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let worksheets = Vec::from_iter(worksheets.cloned());
    let mut load = |name: &str| Sheet::load(&mut workbook, name, dialect).map(Rc::new);
    let sheet = if let Some(name) = &dialect.sheet {
        // Spreadsheets allow no two names that differ only in case.
        let is_named = |sheet: &&calamine::Sheet| sheet.name.to_lowercase() == name.to_lowercase();
        let Some(sheet) = worksheets.iter().find(is_named) else {
            let names = short_list(worksheets.iter().map(|sheet| format!("{:?}", sheet.name)));
            bail!(Data, "there is no sheet {name:?}; its sheets are {names}");
        };
        load(&sheet.name)?
    } else {
        let visible = worksheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
        let mut sheets = visible.map(|sheet| load(&sheet.name)).collect::<Result<Vec<_>>>()?;
        sheets.retain(|sheet| !sheet.cells.is_empty());
        only_matching_sheet(sheets, dialect, selection, warnings)?
    };
    sheet.check_formulas(&mut workbook)?;
    if let Some((row, column, cell)) =
        sheet.cells.used_cells().find(|(.., cell)| matches!(cell, Data::Error(_)))
    {
        let (top, left) = sheet.cells.start().unwrap_or_default();
        let position = cell_name(top + row as u32, left + column as u32);
        warnings.warn(format_args!(
            "cell {position} holds {cell}, and counts as missing like any error"
        ));
    }
    Ok(sheet)
}

fn open(input: Input) -> Result<Workbook> {
    let mut bytes = Vec::new();
    input.into_reader()?.read_to_end(&mut bytes).map_err(read_error)?;
    let content = Cursor::new(Arc::from(bytes));
    call_library(|| calamine::open_workbook_auto_from_rs(content)).map_err(|_| {
        error!(
            Data,
            "it is a zip archive, or a workbook that is damaged or has a password; unpack it, or \
             save it again without one"
        )
    })
}

fn only_matching_sheet(
    mut sheets: Vec<Rc<Sheet>>,
    dialect: &Dialect,
    selection: &ColumnSelection<'_>,
    warnings: &Warnings,
) -> Result<Rc<Sheet>> {
    if sheets.len() <= 1 {
        return sheets.pop().ok_or_else(|| error!(Data, "it is empty"));
    }
    let (mut matching, mut reasons) = (Vec::new(), String::new());
    for sheet in sheets {
        match csv::check_columns(RecordSource::Sheet(Rc::clone(&sheet)), dialect, selection) {
            Ok(()) => matching.push(sheet),
            Err(error) => reasons += &format!("\n  sheet {:?}: {error}", sheet.name),
        }
    }
    match &matching[..] {
        [] => bail!(Data, "none of its sheets can be read:{reasons}"),
        [sheet] => {
            warnings
                .warn(format_args!("sheet {:?} is read, as no other has the columns", sheet.name));
            Ok(Rc::clone(sheet))
        }
        _ => {
            let flags = Vec::from_iter(matching.iter().map(|sheet| flag("sheet", &sheet.name)));
            bail!(Data, "several of its sheets have the columns; pass {}", flags.join(" or "))
        }
    }
}

/// A cell's name in a spreadsheet, such as `B7`. `row` and `column` count from 0.
fn cell_name(row: u32, column: u32) -> String {
    let (mut letters, mut rest) = (String::new(), u64::from(column) + 1);
    while rest > 0 {
        letters.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
        rest = (rest - 1) / 26;
    }
    format!("{letters}{}", u64::from(row) + 1)
}

pub(super) struct Sheet {
    name: String,
    cells: Range<Data>,
    /// Whether to write numbers with a decimal comma, to match those that the sheet stores as text.
    has_decimal_commas: bool,
}

impl Sheet {
    fn load(workbook: &mut Workbook, name: &str, dialect: &Dialect) -> Result<Self> {
        let cells = call_library(|| workbook.worksheet_range(name));
        Ok(Self {
            name: name.to_owned(),
            cells: cells.map_err(|error| error.within(format_args!("sheet {name:?}")))?,
            has_decimal_commas: dialect.decimal_mark == Some(DecimalMark::Comma),
        })
    }

    /// Fails on a formula without a stored result, which would look like a missing value. Libraries
    /// such as openpyxl write those.
    fn check_formulas(&self, workbook: &mut Workbook) -> Result<()> {
        let has_gaps = self.cells.cells().any(|(.., cell)| *cell == Data::Empty);
        if !has_gaps || !matches!(workbook, Sheets::Xlsx(_)) {
            return Ok(());
        }
        let formulas = call_library(|| workbook.worksheet_formula(&self.name))?;
        let (top, left) = formulas.start().unwrap_or_default();
        let mut positions =
            formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
        match positions.find(|&position| self.cells.get_value(position) == Some(&Data::Empty)) {
            None => Ok(()),
            Some((row, column)) => bail!(
                Data,
                "cell {} has a formula that was never calculated; open the workbook in a \
                 spreadsheet program, and save it",
                cell_name(row, column)
            ),
        }
    }

    fn write_cell(&self, cell: &Data, text: &mut String) {
        match cell {
            Data::Error(_) => *text += "#N/A",
            Data::Float(number) if self.has_decimal_commas => {
                *text += &number.to_string().replace('.', ",");
            }
            Data::DateTime(time) => *text += &format_serial_time(time),
            Data::DurationIso(iso) => match iso.parse::<SignedDuration>() {
                Ok(span) => *text += &format_nanoseconds(&ColumnKind::Duration, span.as_nanos()),
                Err(_) => *text += iso,
            },
            other => write!(text, "{other}").expect("a string takes any text"),
        }
    }
}

/// Excel stores a time as a number of days, to the millisecond. A time of day without a date lies
/// within day 0.
fn format_serial_time(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let millis = (time.as_f64() * 86_400_000.0).round() as i64;
        return format_nanoseconds(&ColumnKind::Duration, i128::from(millis) * 1_000_000);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}

/// A sheet's rows, from the first that has a value to the last.
pub(super) struct SheetRecords {
    sheet: Rc<Sheet>,
    /// Counted from the first row that has a value.
    next_row: usize,
    text: String,
    ends: Vec<usize>,
}

impl SheetRecords {
    pub(super) fn new(sheet: Rc<Sheet>) -> Self {
        Self { sheet, next_row: 0, text: String::new(), ends: Vec::new() }
    }

    fn first_line(&self) -> u64 {
        self.sheet.cells.start().map_or(1, |(top, _)| u64::from(top) + 1)
    }
}

impl Records for SheetRecords {
    fn skip_to(&mut self, line: u64) -> Result<()> {
        let row = usize::try_from(line.saturating_sub(self.first_line())).unwrap_or(usize::MAX);
        self.next_row = self.next_row.max(row);
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Record<'_>>> {
        if self.next_row >= self.sheet.cells.height() {
            return Ok(None);
        }
        self.text.clear();
        self.ends.clear();
        for cell in &self.sheet.cells[self.next_row] {
            self.sheet.write_cell(cell, &mut self.text);
            self.ends.push(self.text.len());
        }
        let line = self.first_line() + self.next_row as u64;
        self.next_row += 1;
        Ok(Some(Record::new(line, &self.text, &self.ends)))
    }
}
