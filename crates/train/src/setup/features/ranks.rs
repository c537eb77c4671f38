//! Monotone constraints on ordered categories. Trees split on each category's rank in place of the column.

use boskage_data::{ColumnKind, Level, Levels};
use boskage_model::{DerivedFeature, InputColumn};
use boskage_runtime::{Result, bail, ensure};

use super::FeatureSetup;
use crate::split::constraints::{category_orders, monotone_by_feature};

/// A column that has a monotone constraint and a `category_order`.
pub(super) struct RankedColumn {
    pub column: usize,
    /// It lists every category of the order, however rare, since the constraint holds for them all.
    pub kind: ColumnKind,
    pub feature: DerivedFeature,
}

impl FeatureSetup<'_, '_> {
    pub(super) fn ranked_columns(&self) -> Result<Vec<RankedColumn>> {
        if self.settings.category_order.is_none() {
            return Ok(Vec::new());
        }
        let directions = monotone_by_feature(self.settings, self.schema)
            .map_err(|error| error.about_parameter("monotone_constraints"))?;
        let orders = category_orders(self.settings, self.schema)?.into_iter().enumerate();
        let ranked = orders.filter(|(column, order)| directions[*column] != 0 && !order.is_empty());
        let ranked = ranked.map(|(column, order)| self.ranked_column(column, order));
        ranked.collect::<Result<_>>().map_err(|error| error.about_parameter("category_order"))
    }

    fn ranked_column(&self, column: usize, order: Vec<Level>) -> Result<RankedColumn> {
        let (key, table) = (self.schema.key(column), &self.typed.table);
        ensure!(
            self.data().binned.is_none(),
            Parameter,
            "a binned dataset holds only the bins of {key}; give the rows themselves"
        );
        let levels = Levels::from_iter(order.iter().cloned());
        let values = table.column(self.schema.find_columns(table)?[column]).to_categories()?;
        let is_unlisted = |level: &Level| levels.code_at_any_width(level).is_none();
        if let Some((row, level)) = values.find(is_unlisted, |row| self.data().has_weight(row)) {
            bail!(Parameter, "{key} has {level} in row {row}, which is not in its order; add it");
        }
        let mut ranks = vec![0; order.len()];
        for (rank, level) in (0..).zip(&order) {
            ranks[levels.code(level).expect("the levels are those of the order")] = rank;
        }
        let feature = DerivedFeature::Rank(InputColumn(column), ranks);
        Ok(RankedColumn { column, kind: ColumnKind::Category(levels), feature })
    }
}
