//! Imports what the file says about its columns: names, categories, and whether zeros are missing.

use std::collections::BTreeSet;

use boskage_data::{Conventions, Schema};
use boskage_model::{Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::feature_names;
use super::pandas_categorical::{self, FeatureInfo};
use super::text::Sections;
use super::tree::ZeroRule;
use crate::categories::{self, CategoricalFeatures};

/// Also converts the category codes in `trees` to ours.
pub(super) fn read(
    sections: &Sections<'_>,
    trees: &mut [Tree],
    zeros: &[ZeroRule],
) -> Result<Schema> {
    let features = sections.header.require::<u32>("max_feature_idx")? as usize + 1;
    let names = feature_names::read(
        sections.header.list("feature_names", features)?,
        sections.original_names,
    )?;
    let infos: Vec<String> = sections.header.list("feature_infos", features)?;
    let declared = sections.parameters.text("categorical_feature").unwrap_or_default().split(',');
    let declared = BTreeSet::<usize>::from_iter(declared.filter_map(|word| word.parse().ok()));
    let parse =
        |(feature, text): (usize, &String)| FeatureInfo::parse(text, declared.contains(&feature));
    let infos = Vec::from_iter(infos.iter().enumerate().map(parse));

    let categorical = (0..features).filter(|&feature| infos[feature].is_categorical);
    let mut categorical_features: CategoricalFeatures =
        categorical.map(|feature| (feature, None)).collect();
    let lists = pandas_categorical::read(sections.pandas.unwrap_or("null"), &infos)?;
    categorical_features.extend(lists.into_iter().map(|(feature, names)| (feature, Some(names))));
    let mut zero_is_missing = features_with_missing_zeros(zeros, trees)?;
    convert_ordered_splits(trees, &categorical_features, &zero_is_missing)?;
    zero_is_missing.retain(|feature| !categorical_features.contains_key(feature));

    let zero_is_missing = zero_is_missing.into_iter().collect();
    Schema::new(names, categories::convert_codes(trees, features, categorical_features)?)?
        .with_conventions(Conventions {
            zero_is_missing,
            spaces_are_underscores: true,
            ..Conventions::default()
        })
}

/// LightGBM says for each split whether zeros are missing. We say so for a whole feature, so its
/// splits must agree.
fn features_with_missing_zeros(zeros: &[ZeroRule], trees: &[Tree]) -> Result<BTreeSet<usize>> {
    let features =
        BTreeSet::from_iter(zeros.iter().filter(|rule| rule.is_missing).map(|rule| rule.feature));
    let tell_zeros_apart =
        zeros.iter().filter(|rule| !rule.goes_with_missing).map(|rule| rule.feature);
    if let Some(feature) =
        tell_zeros_apart.chain(linear_features(trees)).find(|feature| features.contains(feature))
    {
        bail!(
            ModelFile,
            "only some of its trees take the zeros of column {feature} for missing values; train \
             all its rounds with the same zero_as_missing"
        );
    }
    Ok(features)
}

/// LightGBM splits pandas' ordered categories by a threshold on their codes. This turns each such
/// threshold into the set of codes that go left.
fn convert_ordered_splits(
    trees: &mut [Tree],
    categorical_features: &CategoricalFeatures,
    zero_is_missing: &BTreeSet<usize>,
) -> Result<()> {
    /// A threshold is a few bytes of the file, and its set may be huge, so the total needs a limit.
    const MAX_CODES: usize = 1 << 24;
    let category_count = |feature| categorical_features.get(&feature)?.as_ref().map(Vec::len);
    if let Some(feature) = linear_features(trees).find(|&feature| category_count(feature).is_some())
    {
        bail!(
            ModelFile,
            "a leaf has a slope in the codes of column {feature}, which holds categories; train it \
             with that column as numbers"
        );
    }
    let ordered_count = |split: &Split| {
        category_count(split.feature).filter(|_| matches!(split.test, SplitTest::AtMost(_)))
    };
    ensure!(
        trees.iter().flat_map(Tree::splits).filter_map(ordered_count).sum::<usize>() <= MAX_CODES,
        ModelFile,
        "it has too many splits on too many ordered categories; train it with those as numbers"
    );
    for split in trees.iter_mut().flat_map(Tree::splits_mut) {
        let Some(count) = ordered_count(split) else { continue };
        let zero = if zero_is_missing.contains(&split.feature) { f64::NAN } else { 0.0 };
        let goes_left =
            |&code: &u32| split.side(if code == 0 { zero } else { code.into() }) == Side::Left;
        split.test = SplitTest::OneOf((0..count as u32).filter(goes_left).collect());
    }
    Ok(())
}

/// The feature of each term of each linear leaf.
fn linear_features(trees: &[Tree]) -> impl Iterator<Item = usize> {
    trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms).map(|term| term.feature)
}
