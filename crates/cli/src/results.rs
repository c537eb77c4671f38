//! Predictions as CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

use boskage::{Level, Output};
use boskage_model::{Link, Model, best_class};

/// Which columns a row's prediction becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    Values,
    Margins,
    Leaves,
    /// The likeliest class, and the probability of each.
    ClassAndProbabilities,
    /// The likeliest class, and the margins of a model whose value is a margin.
    ClassAndMargins,
    Class,
}

impl Layout {
    pub(crate) fn of_values(model: &Model) -> Self {
        match (&model.classes, model.link) {
            (None, _) => Self::Values,
            (_, Link::Identity) => Self::ClassAndMargins,
            (_, Link::BestClass) => Self::Class,
            _ => Self::ClassAndProbabilities,
        }
    }

    /// What it is made from.
    pub(crate) fn output(self) -> Output {
        match self {
            Self::Values | Self::ClassAndProbabilities => Output::Value,
            Self::Margins | Self::ClassAndMargins | Self::Class => Output::Margin,
            Self::Leaves => Output::Leaf,
        }
    }

    pub(crate) fn names(self, model: &Model) -> Vec<String> {
        let classes = class_names(model);
        let each = |stem: &str, count: usize| match count {
            1 => vec![stem.to_owned()],
            _ if classes.is_empty() => (0..count).map(|at| format!("{stem}_{at}")).collect(),
            _ => classes.iter().map(|class| format!("{stem}_{class}")).collect(),
        };
        let class = each("prediction", 1);
        match self {
            Self::Values if model.link == Link::BestClass => class,
            Self::Values => each("prediction", model.outputs()),
            Self::Margins => each("margin", model.outputs()),
            Self::Leaves => (0..model.trees.len()).map(|tree| format!("tree_{tree}")).collect(),
            Self::ClassAndProbabilities => [class, each("probability", classes.len())].concat(),
            Self::ClassAndMargins => [class, each("margin", model.outputs())].concat(),
            Self::Class => class,
        }
    }
}

fn class_names(model: &Model) -> Vec<String> {
    let name = |class: &Level| class.as_text().map_or_else(|| class.to_string(), str::to_owned);
    model.classes.iter().flat_map(|classes| classes.iter().map(name)).collect()
}

pub(crate) struct ResultWriter<W: Write> {
    csv: csv::Writer<W>,
    /// It waits for the first rows, so that a file that cannot be read gives no output at all.
    header: Option<Vec<String>>,
    layout: Layout,
    classes: Vec<String>,
}

impl<W: Write> ResultWriter<W> {
    pub(crate) fn new(sink: W, header: Vec<String>, layout: Layout, model: &Model) -> Self {
        let csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(sink);
        Self { csv, header: Some(header), layout, classes: class_names(model) }
    }

    /// `copies` has the cells of each copied column.
    pub(crate) fn write<'r>(
        &mut self,
        copies: &[Vec<String>],
        predictions: impl Iterator<Item = &'r [f64]>,
    ) -> io::Result<()> {
        // The usual conversion would hide that a pipe was closed.
        self.write_rows(copies, predictions).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })?;
        self.csv.flush()
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.write(&[], std::iter::empty())
    }

    fn write_rows<'r>(
        &mut self,
        copies: &[Vec<String>],
        predictions: impl Iterator<Item = &'r [f64]>,
    ) -> csv::Result<()> {
        if let Some(header) = self.header.take() {
            self.csv.write_record(header.iter().map(|name| inert(name).into_owned()))?;
        }
        for (row, numbers) in predictions.enumerate() {
            for cells in copies {
                self.csv.write_field(&*inert(&cells[row]))?;
            }
            self.write_prediction(numbers)?;
            self.csv.write_record(None::<&str>)?;
        }
        Ok(())
    }

    fn write_prediction(&mut self, numbers: &[f64]) -> csv::Result<()> {
        // With two classes, the one number is about the second.
        let (class, numbers) = match (self.layout, numbers) {
            (Layout::Values | Layout::Margins | Layout::Leaves, _) => (None, numbers),
            (Layout::ClassAndProbabilities, &[p]) => {
                (Some(usize::from(p > 0.5)), &[1.0 - p, p][..])
            }
            (Layout::Class, _) => (Some(best_class(numbers) as usize), &[][..]),
            (_, &[margin]) => (Some(usize::from(margin > 0.0)), numbers),
            _ => (Some(best_class(numbers) as usize), numbers),
        };
        if let Some(class) = class {
            self.csv.write_field(&*inert(&self.classes[class]))?;
        }
        numbers.iter().try_for_each(|&number| match self.layout {
            Layout::Leaves => self.csv.write_field((number as u32).to_string()),
            _ => self.csv.write_field(format!("{number:?}")),
        })
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers do not.
fn inert(text: &str) -> Cow<'_, str> {
    let may_be_formula = text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = || {
        let digits: String = text.chars().filter(|c| !matches!(c, '.' | ',')).collect();
        digits.ends_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok()
    };
    if may_be_formula && !is_number() { format!("'{text}").into() } else { text.into() }
}
