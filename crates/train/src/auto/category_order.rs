//! Takes `category_order` from the types of the columns that have a monotone constraint.

use boskage_collective::ShardContext;
use boskage_data::{Levels, Schema, StoredLevel};
use boskage_model::Value;
use boskage_runtime::{Result, ensure};

use crate::dataset::Dataset;
use crate::params::{Params, Settings};
use crate::split::constraints::category_orders;

/// Adds the orders that the table declares to those that the `params` list.
pub(super) fn with_declared_orders(
    params: &Params,
    data: &Dataset<'_>,
    shard: &ShardContext,
) -> Result<Params> {
    let (settings, table) = (Settings::new(params)?, &data.table);
    let Some(constraints) = &settings.monotone_constraints else { return Ok(params.clone()) };
    let schema = Schema::of(table, |_| Ok(Levels::default()))?;
    // The fit itself reports a column that does not exist.
    let (Ok(directions), Ok(mut orders)) =
        (constraints.resolve(&schema, 0), category_orders(&settings, &schema))
    else {
        return Ok(params.clone());
    };

    let declared = table.listed_columns().filter_map(|(position, column)| {
        let order = column.as_categories()?.order()?;
        let is_needed =
            directions[position] != 0 && orders[position].is_empty() && !order.is_empty();
        is_needed.then(|| (position, Vec::from_iter(order.iter().cloned().map(StoredLevel))))
    });
    let declared =
        Vec::from_iter(shard.collective.share(Vec::from_iter(declared))?.into_iter().flatten());
    if declared.is_empty() {
        return Ok(params.clone());
    }
    for (position, order) in declared {
        let order = Vec::from_iter(order.into_iter().map(|StoredLevel(level)| level));
        ensure!(
            orders[position].is_empty() || orders[position] == order,
            Data,
            "the workers order the categories of {} differently; list them in category_order",
            table.key(position)
        );
        orders[position] = order;
    }
    let listed = orders.into_iter().enumerate().filter(|(_, order)| !order.is_empty());
    let listed = listed.map(|(position, order)| (table.key(position).into(), order.into()));
    Ok(params.clone().category_order(Value::Map(listed.collect())))
}
