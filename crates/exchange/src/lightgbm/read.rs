//! From LightGBM's text to a model.

use std::collections::BTreeSet;

use boskage_data::{Conventions, Schema, UnknownCategory};
use boskage_model::{Model, Side, Test, Tree};
use boskage_runtime::{Result, bail, ensure, error};

use super::pandas::{self, Extent};
use super::text::Sections;
use super::tree::{self, ZeroRule};
use super::{objective, params};
use crate::assembly::{self, Import, MOST_OUTPUTS};
use crate::categories::{self, Names};
use crate::labels;

pub(crate) fn read(bytes: &[u8]) -> Result<Model> {
    let text =
        str::from_utf8(bytes).map_err(|cause| error!(ModelFile, "it is not UTF-8: {cause}"))?;
    let sections = Sections::new(text)?;
    let (header, parameters) = (&sections.header, &sections.parameters);
    let version: String = header.need("version")?;
    ensure!(
        matches!(&version[..], "v2" | "v3" | "v4"),
        ModelFile,
        "its version \"{version:.40}\" is unknown to this release"
    );
    let outputs: usize = header.need("num_tree_per_iteration")?;
    ensure!(
        (1..=MOST_OUTPUTS).contains(&outputs) && header.need::<usize>("num_class")? == outputs,
        ModelFile,
        "it declares {outputs} outputs, which is out of range or not its num_class"
    );
    let (meaning, factor) =
        objective::read(header.text("objective").unwrap_or(objective::CUSTOM), outputs)?;
    let (mut trees, zeros) = trees(&sections, outputs)?;
    let mut params = params::read(parameters, meaning.objective);

    // A forest is one round, whose trees share the rate 1.
    let is_forest = header.text("average_output").is_some() && !trees.is_empty();
    let trees_per_round = if is_forest { trees.len() } else { outputs };
    let rate = if is_forest { Some(1.0) } else { parameters.get("learning_rate")? };
    params
        .iter_mut()
        .filter(|it| it.0 == "learning_rate" && is_forest)
        .for_each(|it| it.1 = 1.0.into());
    for tree in &mut trees {
        tree.scale(outputs as f64 / trees_per_round as f64);
        let rate = tree.rate;
        tree.scale(factor);
        tree.rate = rate;
    }
    // The first round includes the intercept, and then says that it was not shrunk.
    let mut intercepts = vec![0.0; outputs];
    for tree in trees.iter_mut().take(trees_per_round) {
        intercepts[tree.output] += tree.values[0];
        tree.shift(-tree.values[0]);
        tree.rate = rate.filter(|_| tree.rate == 1.0).unwrap_or(tree.rate);
    }

    let mut model = Model::from(Import {
        schema: schema(&sections, &mut trees, &zeros)?,
        unknown_category: UnknownCategory::Missing,
        meaning,
        intercepts,
        trees,
        trees_per_round,
        params,
    });
    sections.labels.map(|text| labels::restore(&mut model, text)).transpose()?;
    Ok(model)
}

fn trees(sections: &Sections<'_>, outputs: usize) -> Result<(Vec<Tree>, Vec<ZeroRule>)> {
    let (count, sizes) = (sections.trees.len(), sections.header.text("tree_sizes"));
    ensure!(
        count.is_multiple_of(outputs)
            && sizes.is_none_or(|sizes| sizes.split_ascii_whitespace().count() == count),
        ModelFile,
        "it has {count} trees, which is not what its header says"
    );
    let (mut trees, mut zeros) = (Vec::new(), Vec::new());
    for (index, fields) in sections.trees.iter().enumerate() {
        let tree = tree::read(fields, index % outputs, &mut zeros);
        trees.push(tree.map_err(|error| error.within(format_args!("tree {index}")))?);
    }
    Ok((trees, zeros))
}

/// Also gives the `trees` our codes for categories.
fn schema(sections: &Sections<'_>, trees: &mut [Tree], zeros: &[ZeroRule]) -> Result<Schema> {
    let features = sections.header.need::<u32>("max_feature_idx")? as usize + 1;
    let names =
        assembly::feature_names(sections.header.list("feature_names", features)?, "Column_");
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
        absent_is_missing: false,
    })
}

/// The features whose zeros are missing. LightGBM has a rule for each split, and we for each feature.
fn zero_is_missing(zeros: &[ZeroRule], trees: &[Tree]) -> Result<BTreeSet<usize>> {
    let features =
        BTreeSet::from_iter(zeros.iter().filter(|it| it.is_missing).map(|it| it.feature));
    let apart = zeros.iter().filter(|it| !it.goes_with_missing).map(|it| it.feature);
    let terms = trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
    if let Some(feature) =
        apart.chain(terms.map(|term| term.feature)).find(|it| features.contains(it))
    {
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
    for (tree, term) in trees.iter().enumerate().flat_map(|(index, tree)| {
        tree.linears().flat_map(|linear| &linear.terms).map(move |term| (index, term))
    }) {
        ensure!(
            count(term.feature).is_none(),
            ModelFile,
            "tree {tree} has a slope in the codes of column {}, which holds categories; train it \
             with that column as numbers",
            term.feature
        );
    }
    let mut total = 0;
    for split in trees.iter_mut().flat_map(Tree::splits_mut) {
        let (Test::AtMost(_), Some(count)) = (&split.test, count(split.feature)) else { continue };
        total += count;
        ensure!(
            total <= MOST_CODES,
            ModelFile,
            "column {} has too many ordered categories; train it with that column as numbers",
            split.feature
        );
        let zero = if zero_is_missing.contains(&split.feature) { f64::NAN } else { 0.0 };
        let goes_left =
            |&code: &u32| split.side(if code == 0 { zero } else { code.into() }) == Side::Left;
        split.test = Test::OneOf((0..count as u32).filter(goes_left).collect());
    }
    Ok(())
}
