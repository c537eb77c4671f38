//! The columns that predictions are written in.

use boskage::{Output, Result};
use boskage_model::{Link, Model, best_class};

use crate::outputs::{class_names, output_names, prediction_name};
use crate::sheet::Sheet;

/// Which columns a row's prediction becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    Values,
    Margins,
    /// Of so many trees.
    Leaves(usize),
    /// The likeliest class, and the probability of each.
    ClassAndProbabilities,
    /// The likeliest class, and the margins of a model whose value is a margin.
    ClassAndMargins,
    Class,
}

impl Layout {
    pub(crate) fn of_values(model: &Model) -> Self {
        match (&model.classes, model.link) {
            (None, _) | (_, Link::Softplus) => Self::Values,
            (_, Link::Identity) => Self::ClassAndMargins,
            (_, Link::BestClass | Link::Step) => Self::Class,
            _ => Self::ClassAndProbabilities,
        }
    }

    /// What it is made from.
    pub(crate) fn output(self) -> Output {
        match self {
            Self::Values | Self::ClassAndProbabilities => Output::Value,
            Self::Margins | Self::ClassAndMargins | Self::Class => Output::Margin,
            Self::Leaves(_) => Output::Leaf,
        }
    }

    pub(crate) fn names(self, model: &Model) -> Vec<String> {
        let classes = class_names(model);
        let each = |stem: &str, count: usize| match count {
            1 => vec![stem.to_owned()],
            _ => output_names(model).iter().map(|output| format!("{stem}_{output}")).collect(),
        };
        let class = each("prediction", 1);
        match self {
            Self::Values if model.link == Link::BestClass => class,
            Self::Values => each(prediction_name(model), model.outputs()),
            Self::Margins => each("margin", model.outputs()),
            Self::Leaves(trees) => (0..trees).map(|tree| format!("tree_{tree}")).collect(),
            Self::ClassAndProbabilities => [class, each("probability", classes.len())].concat(),
            Self::ClassAndMargins => [class, each("margin", model.outputs())].concat(),
            Self::Class => class,
        }
    }

    /// Writes one row's prediction.
    pub(crate) fn write(
        self,
        numbers: &[f64],
        classes: &[String],
        sheet: &mut Sheet<'_>,
    ) -> Result<()> {
        // With two classes, the one number is about the second.
        let (class, numbers) = match (self, numbers) {
            (Self::Values | Self::Margins, _) => return sheet.numbers(numbers),
            (Self::Leaves(_), _) => {
                return numbers.iter().try_for_each(|node| sheet.text(&node.to_string()));
            }
            (Self::ClassAndProbabilities, &[p]) => (usize::from(p > 0.5), &[1.0 - p, p][..]),
            (_, &[margin]) => (usize::from(margin > 0.0), numbers),
            _ => (best_class(numbers) as usize, numbers),
        };
        sheet.text(&classes[class])?;
        sheet.numbers(if self == Self::Class { &[] } else { numbers })
    }
}
