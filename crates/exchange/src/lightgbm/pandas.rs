//! The names of categories, which LightGBM's Python package appends to the file.
//!
//! There is a list for each column that had pandas' type `category`, in order, but nothing says which
//! those were. They need not be the categorical features: an ordered column is split by thresholds on
//! its codes, and a column of integers may have been declared categorical. So the lists are matched
//! to the codes that the header reports for each column.

use boskage_data::Level;
use boskage_runtime::{Result, bail, error};
use serde_json::Value as Json;

use super::text::PANDAS;
use crate::labels;

/// What the file tells of a column's values in training.
pub(super) struct Extent {
    pub is_categorical: bool,
    span: Span,
}

enum Span {
    /// It was of no use, as a constant is.
    Unknown,
    /// Whole numbers from 0 or more, up to this one.
    Codes(usize),
    Other,
}

/// How well a column's values suit a list of names, from best to worst.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Fit {
    CategoriesFill,
    CategoriesWithin,
    NumbersFill,
    NumbersWithin,
}

impl Extent {
    /// From a column's entry in `feature_infos`: `none`, `[least:most]`, or its codes.
    pub(super) fn new(info: &str, is_declared_categorical: bool) -> Self {
        let range = info.strip_prefix('[').and_then(|it| it.strip_suffix(']')?.split_once(':'));
        let (is_categorical, span) = match range {
            _ if info == "none" => (is_declared_categorical, Span::Unknown),
            Some((least, most)) => match (least.parse::<usize>(), most.parse()) {
                (Ok(_), Ok(most)) => (false, Span::Codes(most)),
                _ => (false, Span::Other),
            },
            None => {
                let most = info.split(':').filter_map(|code| code.parse().ok()).max();
                (true, most.map_or(Span::Unknown, Span::Codes))
            }
        };
        Self { is_categorical, span }
    }

    fn fit(&self, names: usize) -> Option<Fit> {
        let fills = match self.span {
            Span::Unknown => false,
            Span::Codes(most) if most < names => most + 1 == names,
            Span::Codes(_) | Span::Other => return None,
        };
        Some(match (self.is_categorical, fills) {
            (true, true) => Fit::CategoriesFill,
            (true, false) => Fit::CategoriesWithin,
            (false, true) => Fit::NumbersFill,
            (false, false) => Fit::NumbersWithin,
        })
    }
}

/// The features that have names, each with the name of every code.
pub(super) fn read(json: &str, extents: &[Extent]) -> Result<Vec<(usize, Vec<Level>)>> {
    let lists: Option<Vec<Vec<Json>>> = serde_json::from_str(json)
        .map_err(|cause| error!(ModelFile, "its {PANDAS} is cut short or damaged: {cause}"))?;
    let lists = lists.iter().flatten().map(|list| labels::from_json(list));
    let lists: Vec<Vec<Level>> = lists.collect::<Result<_>>()?;
    for worst in [Fit::CategoriesFill, Fit::CategoriesWithin, Fit::NumbersFill, Fit::NumbersWithin]
    {
        let fits = |feature: usize, list: &[Level]| {
            extents[feature].fit(list.len()).is_some_and(|fit| fit <= worst)
        };
        let Some(earliest) = first_fits(lists.iter(), 0..extents.len(), fits) else { continue };
        let latest = first_fits(lists.iter().rev(), (0..extents.len()).rev(), fits);
        if latest.is_some_and(|latest| latest.iter().rev().eq(&earliest)) {
            return Ok(earliest.into_iter().zip(lists).collect());
        }
        break;
    }
    bail!(
        ModelFile,
        "it does not tell which columns its {} lists of categories belong to; change its last line \
         to {PANDAS}:null, and give those columns as their codes",
        lists.len()
    )
}

/// For each list, the first of the remaining features that it fits.
fn first_fits<'l>(
    lists: impl Iterator<Item = &'l Vec<Level>>,
    mut features: impl Iterator<Item = usize>,
    fits: impl Fn(usize, &[Level]) -> bool,
) -> Option<Vec<usize>> {
    lists.map(|list| features.find(|&feature| fits(feature, list))).collect()
}
