//! What the file tells of its columns: their names, their categories, and whether zeros are missing.

use std::collections::BTreeSet;

use boskage_data::{Conventions, Schema};
use boskage_model::{Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::names;
use super::pandas::{self, Extent};
use super::text::Sections;
use super::tree::ZeroRule;
use crate::categories::{self, Names};

/// Also gives the `trees` our codes for categories.
pub(super) fn read(
    sections: &Sections<'_>,
    trees: &mut [Tree],
    zeros: &[ZeroRule],
) -> Result<Schema> {
    let features = sections.header.need::<u32>("max_feature_idx")? as usize + 1;
    let names = names::read(sections.header.list("feature_names", features)?, sections.names)?;
    let infos: Vec<String> = sections.header.list("feature_infos", features)?;
    let declared = sections.parameters.text("categorical_feature").unwrap_or_default().split(',');
    let declared = BTreeSet::<usize>::from_iter(declared.filter_map(|at| at.parse().ok()));
    let extent = |(feature, info): (usize, &String)| Extent::new(info, declared.contains(&feature));
    let extents = Vec::from_iter(infos.iter().enumerate().map(extent));

    let categorical = (0..features).filter(|&feature| extents[feature].is_categorical);
    let mut named: Names = categorical.map(|feature| (feature, None)).collect();
    let lists = pandas::read(sections.pandas.unwrap_or("null"), &extents)?;
    named.extend(lists.into_iter().map(|(feature, names)| (feature, Some(names))));
    let mut zero_is_missing = zero_is_missing(zeros, trees)?;
    list_ordered_codes(trees, &named, &zero_is_missing)?;
    zero_is_missing.retain(|feature| !named.contains_key(feature));

    let zero_is_missing = zero_is_missing.into_iter().collect();
    Schema::new(names, categories::recode(trees, features, named)?)?.with_conventions(Conventions {
        zero_is_missing,
        spaces_are_underscores: true,
        ..Conventions::default()
    })
}

/// The features whose zeros are missing. LightGBM has a rule for each split, and we for each feature.
fn zero_is_missing(zeros: &[ZeroRule], trees: &[Tree]) -> Result<BTreeSet<usize>> {
    let features =
        BTreeSet::from_iter(zeros.iter().filter(|it| it.is_missing).map(|it| it.feature));
    let apart = zeros.iter().filter(|it| !it.goes_with_missing).map(|it| it.feature);
    if let Some(feature) = apart.chain(sloped(trees)).find(|it| features.contains(it)) {
        bail!(
            ModelFile,
            "only some of its trees take the zeros of column {feature} for missing values; train \
             all its rounds with the same zero_as_missing"
        );
    }
    Ok(features)
}

/// Turns each threshold on the codes of an ordered column into the set of those that go left.
fn list_ordered_codes(
    trees: &mut [Tree],
    named: &Names,
    zero_is_missing: &BTreeSet<usize>,
) -> Result<()> {
    const MOST_CODES: usize = 1 << 24;
    let count = |feature| named.get(&feature)?.as_ref().map(Vec::len);
    if let Some(feature) = sloped(trees).find(|&feature| count(feature).is_some()) {
        bail!(
            ModelFile,
            "a leaf has a slope in the codes of column {feature}, which holds categories; train it \
             with that column as numbers"
        );
    }
    let ordered =
        |split: &Split| count(split.feature).filter(|_| matches!(split.test, SplitTest::AtMost(_)));
    ensure!(
        trees.iter().flat_map(Tree::splits).filter_map(ordered).sum::<usize>() <= MOST_CODES,
        ModelFile,
        "it has too many splits on too many ordered categories; train it with those as numbers"
    );
    for split in trees.iter_mut().flat_map(Tree::splits_mut) {
        let Some(count) = ordered(split) else { continue };
        let zero = if zero_is_missing.contains(&split.feature) { f64::NAN } else { 0.0 };
        let goes_left =
            |&code: &u32| split.side(if code == 0 { zero } else { code.into() }) == Side::Left;
        split.test = SplitTest::OneOf((0..count as u32).filter(goes_left).collect());
    }
    Ok(())
}

/// The feature of each term of each linear leaf.
fn sloped(trees: &[Tree]) -> impl Iterator<Item = usize> {
    trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms).map(|term| term.feature)
}
