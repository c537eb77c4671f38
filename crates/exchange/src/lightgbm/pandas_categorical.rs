//! Imports `pandas_categorical`: the category names that LightGBM's Python package appends to a file.
//!
//! It has a list of names for each column that had pandas' type `category`, in column order, but
//! nothing says which columns those were. They need not be the categorical features: an ordered column
//! is split by thresholds on its codes, and a column of integers may have been declared categorical.
//! So each list is matched to a column by the codes that the header reports for that column. If two
//! matches are plausible, the file is refused.

use boskage_data::Level;
use boskage_runtime::{Result, bail, error};
use serde_json::Value as Json;

use super::text::PANDAS_KEY;
use crate::categories::are_own_codes;
use crate::output_names;

/// What the header says about a column's values in training.
pub(super) struct FeatureInfo {
    pub is_categorical: bool,
    values: Values,
}

enum Values {
    /// LightGBM dropped the column, as it does a constant one.
    Unknown,
    /// They could be codes, since their range is from one whole number to this one.
    CodesUpTo(usize),
    NotCodes,
}

/// Where in a list of names a column's greatest code falls. The further along, the better the match.
///
/// Even the right column may stop short of the end: a category may have had no rows, and LightGBM leaves
/// rare ones out of the header.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Coverage {
    Unknown,
    FirstHalf,
    SecondHalf,
    Full,
}

impl FeatureInfo {
    /// `text` is the column's entry in `feature_infos`: `none`, `[min:max]`, or `code:code:...`.
    pub(super) fn parse(text: &str, is_declared_categorical: bool) -> Self {
        let range = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.split_once(':'));
        let (is_categorical, values) = match range {
            _ if text == "none" => (is_declared_categorical, Values::Unknown),
            Some((min, max)) => match (min.parse::<usize>(), max.parse()) {
                (Ok(_), Ok(max)) => (false, Values::CodesUpTo(max)),
                _ => (false, Values::NotCodes),
            },
            None => {
                let max = text.split(':').filter_map(|code| code.parse().ok()).max();
                (true, max.map_or(Values::Unknown, Values::CodesUpTo))
            }
        };
        Self { is_categorical, values }
    }

    /// `None` if the column's values cannot be codes of the `list`.
    fn coverage(&self, list: &[Level]) -> Option<Coverage> {
        match self.values {
            Values::Unknown => Some(Coverage::Unknown),
            Values::CodesUpTo(max) if max >= list.len() => None,
            Values::CodesUpTo(max) if max + 1 == list.len() => Some(Coverage::Full),
            Values::CodesUpTo(max) if max >= list.len() / 2 => Some(Coverage::SecondHalf),
            Values::CodesUpTo(_) => Some(Coverage::FirstHalf),
            Values::NotCodes => None,
        }
    }
}

/// The features that have names, each with the name of every code.
pub(super) fn read(json: &str, infos: &[FeatureInfo]) -> Result<Vec<(usize, Vec<Level>)>> {
    let lists: Option<Vec<Vec<Json>>> = serde_json::from_str(json)
        .map_err(|cause| error!(ModelFile, "its {PANDAS_KEY} is cut short or damaged: {cause}"))?;
    let lists = lists.iter().flatten().map(|list| output_names::from_json(list));
    let lists: Vec<Vec<Level>> = lists.collect::<Result<_>>()?;
    let Some(features) = match_lists(&lists, infos) else {
        bail!(
            ModelFile,
            "it does not say which columns its {} lists of categories belong to; load it with \
             boskage.lightgbm.Booster, which takes that from each data frame, or change its last line \
             to {PANDAS_KEY}:null and give those columns as their codes",
            lists.len()
        );
    };
    let pairs = features.into_iter().zip(lists);
    Ok(pairs.filter_map(|(feature, list)| Some((feature?, list))).collect())
}

/// The first and the last feature that a list can belong to, while all the lists keep their order.
#[derive(Clone, Copy)]
struct Candidates {
    first: usize,
    last: usize,
}

/// Each list's feature, or `None` if the file is ambiguous.
///
/// The names 0, 1, 2 and so on change no value, so such a list may be left without a feature.
fn match_lists(lists: &[Vec<Level>], infos: &[FeatureInfo]) -> Option<Vec<Option<usize>>> {
    let candidates = find_candidates(lists, infos)?;
    let mut features = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        let Candidates { first, last } = candidates[index];
        if are_own_codes(list) {
            features.push((first == last).then_some(first));
            continue;
        }
        // Any column between the neighbouring lists' columns could compete for this list.
        let start = index.checked_sub(1).map_or(0, |previous| candidates[previous].first + 1);
        let end = candidates.get(index + 1).map_or(infos.len(), |next| next.last);
        let competes =
            |other: usize| other != first && is_as_plausible(&infos[other], &infos[first], list);
        if first != last || (start..end).any(competes) {
            return None;
        }
        features.push(Some(first));
    }
    Some(features)
}

/// Tries ever wider sets of columns, until one has a column for every list.
fn find_candidates(lists: &[Vec<Level>], infos: &[FeatureInfo]) -> Option<Vec<Candidates>> {
    // By default LightGBM makes pandas' categories the categorical features, so those come first.
    let tiers: [fn(&FeatureInfo, Coverage) -> bool; 3] = [
        |info, _| info.is_categorical,
        |info, coverage| info.is_categorical || coverage == Coverage::Full,
        |_, _| true,
    ];
    tiers.into_iter().find_map(|is_in_tier| {
        let fits = |feature: usize, list: &[Level]| {
            let info = &infos[feature];
            info.coverage(list).is_some_and(|coverage| is_in_tier(info, coverage))
        };
        // Strings on the wrong column make every prediction fail, but numbers would silently give wrong
        // ones. So only for strings is it safe to skip a column that covers little of the list.
        let fits_well = |feature: usize, list: &[Level]| {
            let is_text = list.len() > 1 && list[0].as_text().is_some();
            fits(feature, list)
                && (!is_text || infos[feature].coverage(list) > Some(Coverage::FirstHalf))
        };
        match_in_order(lists, infos.len(), fits_well)
            .or_else(|| match_in_order(lists, infos.len(), fits))
    })
}

/// Whether `other`, a column of a later tier, is about as good a match for the `list` as `chosen`.
fn is_as_plausible(other: &FeatureInfo, chosen: &FeatureInfo, list: &[Level]) -> bool {
    let are_numbers = list.iter().all(|name| name.as_text().is_none());
    match other.coverage(list) {
        Some(Coverage::Full) => chosen.coverage(list) == Some(Coverage::FirstHalf),
        Some(Coverage::SecondHalf) => are_numbers && !chosen.is_categorical,
        _ => false,
    }
}

/// Matches greedily from the left and from the right. Where the two agree, the match is unique.
fn match_in_order(
    lists: &[Vec<Level>],
    features: usize,
    fits: impl Fn(usize, &[Level]) -> bool,
) -> Option<Vec<Candidates>> {
    let from_left = match_greedily(lists.iter(), 0..features, &fits)?;
    let from_right = match_greedily(lists.iter().rev(), (0..features).rev(), &fits)?;
    let pairs = from_left.into_iter().zip(from_right.into_iter().rev());
    Some(pairs.map(|(first, last)| Candidates { first, last }).collect())
}

/// Gives each list the first of the remaining features that it fits.
fn match_greedily<'l>(
    lists: impl Iterator<Item = &'l Vec<Level>>,
    mut features: impl Iterator<Item = usize>,
    fits: impl Fn(usize, &[Level]) -> bool,
) -> Option<Vec<usize>> {
    lists.map(|list| features.find(|&feature| fits(feature, list))).collect()
}
