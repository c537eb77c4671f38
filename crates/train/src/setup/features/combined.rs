//! The parameters that combine columns into features, `arithmetic` and `target_statistics`, resolved
//! against the table.

use boskage_data::{ColumnKey, ColumnKind, Schema};
use boskage_model::{DerivedFeature, InputColumn, Value};
use boskage_runtime::{Result, ensure};

use super::FeatureSetup;
use crate::params::Formula;
use crate::split::constraints::monotone_by_feature;

impl FeatureSetup<'_, '_> {
    pub(super) fn arithmetic(&self) -> Result<Vec<DerivedFeature>> {
        let feature = |Formula { operator, operands }: &Formula| {
            let sources = self.sources(operands)?;
            Ok(DerivedFeature::Arithmetic(*operator, [sources[0], sources[1]]))
        };
        self.settings.arithmetic.iter().map(feature).collect()
    }

    /// The `schema` is that of the bins, which knows what each column holds on every shard.
    pub(super) fn check_operands(features: &[DerivedFeature], schema: &Schema) -> Result<()> {
        for &InputColumn(column) in features.iter().flat_map(DerivedFeature::sources) {
            let (key, kind) = (schema.key(column), &schema.kinds()[column]);
            let is_number = !matches!(kind, ColumnKind::Category(_) | ColumnKind::Text);
            ensure!(is_number, Parameter, "{key} holds {}, not numbers", kind.description());
        }
        Ok(())
    }

    /// The columns of each of the `target_statistics`.
    pub(super) fn combinations(&self, schema: &Schema) -> Result<Vec<Vec<InputColumn>>> {
        let combination = |keys: &Vec<ColumnKey>| {
            ensure!(!keys.is_empty(), Parameter, "one of its lists has no columns");
            ensure!(
                self.context.collective().size() == 1,
                Parameter,
                "they need all the rows in one process; train on one machine, or drop them"
            );
            let sources = self.sources(keys)?;
            for (key, column) in keys.iter().zip(&sources) {
                let is_text = schema.kinds()[column.0] == ColumnKind::Text;
                ensure!(
                    !is_text,
                    Parameter,
                    "{key} is free text; list it as categorical, or drop it"
                );
            }
            Ok(sources)
        };
        let listed = self.settings.target_statistics.iter().map(combination);
        let listed = listed.collect::<Result<Vec<_>>>()?;
        let is_new = |&index: &usize| !listed[..index].contains(&listed[index]);
        Ok((0..listed.len()).filter(is_new).map(|index| listed[index].clone()).collect())
    }

    /// The columns of one feature, which must break no constraint.
    fn sources(&self, keys: &[ColumnKey]) -> Result<Vec<InputColumn>> {
        ensure!(
            self.data().binned.is_none(),
            Parameter,
            "a binned dataset holds only the bins of its columns; give the rows themselves"
        );
        let directions = monotone_by_feature(self.settings, self.schema)?;
        let source = |key| {
            let column = self.schema.position(key)?;
            ensure!(
                directions[column] == 0,
                Parameter,
                "{key} has a monotone constraint, which a feature made from it would break; drop one"
            );
            Ok(InputColumn(column))
        };
        let sources = keys.iter().map(source).collect::<Result<Vec<_>>>()?;
        ensure!(
            self.may_interact(&sources),
            Parameter,
            "{} keeps the columns {} apart; drop one of the two",
            if self.settings.max_interaction > 0 {
                "max_interaction"
            } else {
                "interaction_constraints"
            },
            Value::from(keys.to_vec())
        );
        Ok(sources)
    }

    /// Whether `interaction_constraints` has a group with all these `columns`. Under `max_interaction`, which
    /// counts features, no feature may have several.
    pub(super) fn may_interact(&self, columns: &[InputColumn]) -> bool {
        if self.settings.max_interaction > 0 && columns.len() > 1 {
            return false;
        }
        let is_in = |group: &[ColumnKey], &InputColumn(column): &InputColumn| {
            group
                .iter()
                .any(|key| self.schema.position(key).is_ok_and(|position| position == column))
        };
        let groups = || self.settings.interaction_constraints.iter();
        // The columns that are in no group form one more.
        groups().any(|group| columns.iter().all(|column| is_in(group, column)))
            || !groups().any(|group| columns.iter().any(|column| is_in(group, column)))
    }
}
