//! Which rows are held out. They stay in the table with weight 0, so that nothing is copied or
//! binned again, and their margins follow the model as those of any other row do.

use std::collections::BTreeMap;
use std::sync::Arc;

use boskage_data::{Categories, Column, Level};
use boskage_math::Key;
use boskage_runtime::{Result, bail, ensure};

use crate::task::Family;
use crate::{Dataset, Settings, random};

/// How many times each row is trained on, and measured on.
#[derive(Clone, Debug)]
pub struct Fold {
    pub training: Vec<f64>,
    pub held_out: Vec<f64>,
}

/// How to divide a dataset's rows for cross-validation.
///
/// ```
/// # use boskage_train::Folds;
/// let random = Folds::new(5).stratified(false);
/// let forward = Folds::listed([(vec![0, 1], vec![2]), (vec![0, 1, 2], vec![3])]);
/// ```
#[derive(Clone, Debug)]
pub struct Folds<'a>(Division<'a>);

#[derive(Clone, Debug)]
enum Division<'a> {
    Dealt { count: usize, stratified: Option<bool>, groups: Option<Column<'a>> },
    Listed(Vec<(Vec<usize>, Vec<usize>)>),
}

impl<'a> Folds<'a> {
    /// Deals the rows out at random, by `random_state`. Each class is spread evenly, and each of
    /// the dataset's queries stays together.
    pub fn new(count: usize) -> Self {
        Self(Division::Dealt { count, stratified: None, groups: None })
    }

    /// For each fold, the rows to train on and those to measure on.
    pub fn listed(folds: impl IntoIterator<Item = (Vec<usize>, Vec<usize>)>) -> Self {
        Self(Division::Listed(folds.into_iter().collect()))
    }

    /// Whether rows with equal labels are spread evenly. By default they are for classification.
    #[must_use]
    pub fn stratified(mut self, wanted: bool) -> Self {
        if let Division::Dealt { stratified, .. } = &mut self.0 {
            *stratified = Some(wanted);
        }
        self
    }

    /// Keeps together the rows that have equal `ids`.
    #[must_use]
    pub fn grouped(mut self, ids: impl Into<Column<'a>>) -> Self {
        if let Division::Dealt { groups, .. } = &mut self.0 {
            *groups = Some(ids.into());
        }
        self
    }

    #[doc(hidden)]
    pub fn divide(&self, data: &Dataset<'_>, settings: &Settings) -> Result<Vec<Fold>> {
        let rows = data.table.rows();
        match &self.0 {
            Division::Listed(folds) => {
                ensure!(!folds.is_empty(), Parameter, "there are no folds");
                let fold = |(training, held_out): &(Vec<usize>, Vec<usize>)| {
                    Ok(Fold {
                        training: times_listed(training, rows)?,
                        held_out: times_listed(held_out, rows)?,
                    })
                };
                folds.iter().map(fold).collect()
            }
            &Division::Dealt { count, stratified, ref groups } => {
                let units = shuffled_units(data, settings, stratified, groups.as_ref())?.concat();
                ensure!(
                    (2..=units.len()).contains(&count),
                    Parameter,
                    "there cannot be {count} folds of {} rows or groups; at least 2 are needed",
                    units.len()
                );
                let fold = |first| Fold::holding_out(units.iter().skip(first).step_by(count), rows);
                Ok((0..count).map(fold).collect())
            }
        }
    }
}

impl Fold {
    /// The rows that `validation_fraction` asks for, if it is set. A class keeps a row to train on.
    pub fn for_validation(data: &Dataset<'_>, settings: &Settings) -> Result<Option<Self>> {
        let Some(share) = settings.validation_fraction else { return Ok(None) };
        let strata = shuffled_units(data, settings, None, None)?;
        let (mut held_out, mut seen) = (Vec::new(), 0);
        for stratum in &strata {
            seen += stratum.len();
            let due = ((seen as f64 * share).round() as usize).max(1) - held_out.len();
            held_out.extend(&stratum[..due.min(stratum.len() - 1)]);
        }
        ensure!(
            !held_out.is_empty(),
            Data,
            "there are too few rows or groups to hold out validation_fraction of them"
        );
        Ok(Some(Self::holding_out(held_out.into_iter(), data.table.rows())))
    }

    fn holding_out<'u>(units: impl Iterator<Item = &'u Unit>, rows: usize) -> Self {
        let mut held_out = vec![0.0; rows];
        units.flatten().for_each(|&row| held_out[row as usize] = 1.0);
        Self { training: held_out.iter().map(|is_out| 1.0 - is_out).collect(), held_out }
    }
}

fn times_listed(listed: &[usize], rows: usize) -> Result<Vec<f64>> {
    let mut times = vec![0.0; rows];
    for &row in listed {
        let Some(times) = times.get_mut(row) else {
            bail!(Parameter, "a fold lists row {row}, but the table has {rows}, counted from 0");
        };
        *times += 1.0;
    }
    Ok(times)
}

/// Rows that stay together.
type Unit = smallvec::SmallVec<[u32; 4]>;

/// The units that have any weight, stratum by stratum, and at random within each.
fn shuffled_units(
    data: &Dataset<'_>,
    settings: &Settings,
    stratified: Option<bool>,
    groups: Option<&Column<'_>>,
) -> Result<Vec<Vec<Unit>>> {
    let rows = data.table.rows();
    let given = groups.map(|ids| crate::dataset::queries(ids, rows)).transpose()?;
    let units: Vec<Unit> = match given.as_ref().or(data.queries.as_deref()) {
        Some(groups) => (0..groups.len()).map(|group| groups.rows(group).into()).collect(),
        None => (0..rows as u32).map(|row| [row][..].into()).collect(),
    };
    let family = settings.objective.family(settings.classes.as_ref().map(|classes| classes.len()));
    let has_classes =
        matches!(family, Family::Binary | Family::Multiclass) && data.labels.len() == 1;
    let labels = stratified.unwrap_or(has_classes).then(|| data.label_categories()).transpose()?;
    // Probabilities as labels are no classes.
    let is_amount = |level: &Level| matches!(level, Level::Float(_));
    let are_classes = |labels: &Arc<Categories>| {
        settings.classes.is_some() || !labels.levels().iter().any(is_amount)
    };
    let labels = labels.filter(|labels| stratified.is_some() || are_classes(labels));

    let key = Key::new(settings.random_state).child(random::FOLDS);
    let mut strata = BTreeMap::<_, Vec<Unit>>::new();
    for unit in units.into_iter().filter(|unit| unit.iter().any(|&row| data.counts(row as usize))) {
        // A group goes by the greatest of its labels, so that those with a rare positive are spread.
        let label = |&row: &u32| labels.as_ref()?.level(row as usize);
        strata.entry(unit.iter().map(label).max()).or_default().push(unit);
    }
    strata.values_mut().for_each(|units| units.sort_by_cached_key(|unit| key.draw(unit[0].into())));
    Ok(strata.into_values().collect())
}
