//! The names of categories, which LightGBM's Python package appends to the file.
//!
//! There is a list for each column that had pandas' type `category`, in order, but nothing says which
//! those were. They need not be the categorical features: an ordered column is split by thresholds on
//! its codes, and a column of integers may have been declared categorical. So the lists are matched
//! to the codes that the header reports for each column, and a file that allows two matches is refused.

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

/// How far a column's codes reach into a list of names. They need not reach its end: a category may
/// have had no rows, and LightGBM leaves rare ones out of the header.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Unknown,
    FirstHalf,
    SecondHalf,
    End,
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

    /// `None` if the column's values cannot be codes of the `list`.
    fn reach(&self, list: &[Level]) -> Option<Reach> {
        match self.span {
            Span::Unknown => Some(Reach::Unknown),
            Span::Codes(most) if most >= list.len() => None,
            Span::Codes(most) if most + 1 == list.len() => Some(Reach::End),
            Span::Codes(most) if most >= list.len() / 2 => Some(Reach::SecondHalf),
            Span::Codes(_) => Some(Reach::FirstHalf),
            Span::Other => None,
        }
    }
}

/// The features that have names, each with the name of every code.
pub(super) fn read(json: &str, extents: &[Extent]) -> Result<Vec<(usize, Vec<Level>)>> {
    let lists: Option<Vec<Vec<Json>>> = serde_json::from_str(json)
        .map_err(|cause| error!(ModelFile, "its {PANDAS} is cut short or damaged: {cause}"))?;
    let lists = lists.iter().flatten().map(|list| labels::from_json(list));
    let lists: Vec<Vec<Level>> = lists.collect::<Result<_>>()?;
    let Some(owners) = owners(&lists, extents) else {
        bail!(
            ModelFile,
            "it does not tell which columns its {} lists of categories belong to; load it with \
             boskage.lightgbm.Booster, which takes that from each data frame, or change its last line \
             to {PANDAS}:null and give those columns as their codes",
            lists.len()
        );
    };
    Ok(owners.into_iter().zip(lists).filter_map(|(owner, list)| Some((owner?, list))).collect())
}

/// Each list's feature, or `None` if the file leaves that in doubt. A list of 0, 1, 2 and so on
/// changes no value, and so may go without a feature.
fn owners(lists: &[Vec<Level>], extents: &[Extent]) -> Option<Vec<Option<usize>>> {
    // By default LightGBM makes those columns the categorical features, so they are tried first.
    let tiers: [fn(&Extent, Reach) -> bool; 3] = [
        |extent, _| extent.is_categorical,
        |extent, reach| extent.is_categorical || reach == Reach::End,
        |_, _| true,
    ];
    let ranges = tiers.into_iter().find_map(|is_in_tier| {
        let fits = |feature: usize, list: &[Level]| {
            extents[feature].reach(list).is_some_and(|reach| is_in_tier(&extents[feature], reach))
        };
        // Text on the wrong column is an error in every prediction, where numbers would give wrong
        // ones. So only for text is an unlikely column passed over.
        let is_likely = |feature: usize, list: &[Level]| {
            let is_text = list.len() > 1 && list[0].as_text().is_some();
            fits(feature, list)
                && (!is_text || extents[feature].reach(list) > Some(Reach::FirstHalf))
        };
        ranges(lists, extents.len(), is_likely).or_else(|| ranges(lists, extents.len(), fits))
    })?;
    let owner = |(at, list): (usize, &Vec<Level>)| {
        let (first, last) = ranges[at];
        if list.iter().zip(0..).all(|(name, code)| *name == Level::from(code)) {
            return Some((first == last).then_some(first));
        }
        let start = at.checked_sub(1).map_or(0, |before| ranges[before].0 + 1);
        let end = ranges.get(at + 1).map_or(extents.len(), |after| after.1);
        let is_rival =
            |other: usize| other != first && rivals(&extents[other], &extents[first], list);
        (first == last && !(start..end).any(is_rival)).then_some(Some(first))
    };
    lists.iter().enumerate().map(owner).collect()
}

/// Whether `other`, a column of a later tier, is about as likely to own the `list` as `chosen` is.
fn rivals(other: &Extent, chosen: &Extent, list: &[Level]) -> bool {
    let are_numbers = list.iter().all(|name| name.as_text().is_none());
    match other.reach(list) {
        Some(Reach::End) => chosen.reach(list) == Some(Reach::FirstHalf),
        Some(Reach::SecondHalf) => are_numbers && !chosen.is_categorical,
        _ => false,
    }
}

/// For each list, the first and the last feature that it can have while all lists keep their order.
fn ranges(
    lists: &[Vec<Level>],
    features: usize,
    fits: impl Fn(usize, &[Level]) -> bool,
) -> Option<Vec<(usize, usize)>> {
    let first = first_fits(lists.iter(), 0..features, &fits)?;
    let last = first_fits(lists.iter().rev(), (0..features).rev(), &fits)?;
    Some(first.into_iter().zip(last.into_iter().rev()).collect())
}

/// For each list, the first of the remaining features that it fits.
fn first_fits<'l>(
    lists: impl Iterator<Item = &'l Vec<Level>>,
    mut features: impl Iterator<Item = usize>,
    fits: impl Fn(usize, &[Level]) -> bool,
) -> Option<Vec<usize>> {
    lists.map(|list| features.find(|&feature| fits(feature, list))).collect()
}
