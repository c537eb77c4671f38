//! The additive start: a generalised additive model (Hastie and Tibshirani 1986) that boosting continues
//! from.
//!
//! Trees learn a smooth effect, or the effects of many ids, from a few rows at a time, and so with much
//! noise. An additive model learns each column's effect from all the rows at once. That effect is a step
//! function or a table of categories, so it is a plain tree on one column, and takes one round.
//!
//! | File | Job |
//! |---|---|
//! | `cells` | Groups a column's bins into the cells that each get one value |
//! | `smoother` | Fits one column's effect to the sums of gradients in its cells |
//! | `backfitting` | Takes turns over the columns |
//! | `sums` | Sums over the rows of all shards |
//! | `effect_tree` | Writes an effect as a tree |

mod backfitting;
mod cells;
mod effect_tree;
mod smoother;
mod sums;

use boskage_data::UnknownCategory;
use boskage_model::Tree;
use boskage_runtime::Result;

use self::cells::Cells;
use crate::binning::BinnedColumn;
use crate::setup::Problem;

/// The number of rounds that the additive start takes. It is the same for every fold.
pub(crate) fn rounds(problem: &Problem<'_>) -> usize {
    columns(problem).count()
}

/// The trees of those rounds.
pub(crate) fn fit(problem: &Problem<'_>) -> Result<Vec<Tree>> {
    let rows = Vec::from_iter(problem.data.targets.rows_with_weight());
    let bytes = rows.len() * (self::rounds(problem) * 2 + problem.outputs() * 64);
    let thread_pool = &problem.context.thread_pool;
    thread_pool.ensure_memory(bytes, format_args!("the additive start of {} rows", rows.len()))?;

    let cells = columns(problem).map(|column| Cells::new(column, &rows, problem));
    let cells = cells.collect::<Result<Vec<_>>>()?;
    let by_output = backfitting::fit(&cells, &rows, problem)?;
    let mut trees = Vec::new();
    for (column, cells) in cells.iter().enumerate() {
        for (output, effects) in by_output.iter().enumerate() {
            trees.push(effect_tree::build(cells, &effects[column], output, &problem.settings));
        }
    }
    Ok(trees)
}

/// The input columns that get an effect.
fn columns<'p>(problem: &'p Problem<'_>) -> impl Iterator<Item = &'p BinnedColumn> {
    let (settings, binning) = (&problem.settings, &problem.data.binning);
    // Such categories go right at every split, which here would give them the highest effect.
    let has_unlisted = settings.unknown_category == UnknownCategory::Unlisted;
    binning.columns.iter().filter(move |column| {
        settings.has_additive_start()
            && column.feature < binning.schema.kinds().len()
            && problem.trees.monotone_constraints[column.feature] == 0
            && !(has_unlisted && column.is_categorical())
    })
}
