//! Reason codes: the columns that weigh most in each row's prediction, by their SHAP values.

use std::str::FromStr;

use boskage_data::spelling::time::format_time;
use boskage_data::{ColumnKind, Features};
use boskage_model::best_class;
use boskage_runtime::{bail, ensure};

use crate::{Booster, Column, ColumnKey, Error, Explainer, Level, Result, Table};

/// One column's part in a row's prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reason {
    /// The column's name, or else its position.
    pub column: ColumnKey,
    /// What the row has there, unless that is missing. A time is ISO 8601 text.
    pub value: Option<Level>,
    /// Its SHAP value: what it adds to the margin.
    pub contribution: f64,
}

/// Which reasons are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// The strongest, whichever way they point.
    #[default]
    Both,
    /// Those that raise the margin.
    For,
    /// Those that lower it.
    Against,
}

impl FromStr for Direction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "both" => Ok(Self::Both),
            "for" => Ok(Self::For),
            "against" => Ok(Self::Against),
            _ => bail!(Parameter, "direction is {name:?}, but must be both, for or against"),
        }
    }
}

impl Booster {
    /// For each row, its `top` strongest reasons for or against, the strongest first.
    ///
    /// They are about the second of two classes, the predicted one of several, or the location of a
    /// distribution. A column that adds nothing is no reason, so a row may have fewer.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// let flats = Table::from_rows([40, 1, 55, 1, 90, 1, 120, 1], 2)?.with_names(["area", "floor"])?;
    /// let data = Dataset::new(flats, [110.0, 150.0, 260.0, 330.0])?;
    /// let reasons = Trainer::new(&Params::new(), &data).run()?.reasons(data.table(), 4)?;
    /// let [area] = &reasons[0][..] else { unreachable!() };
    /// assert!(area.column == "area".into() && area.value == Some(40.into()) && area.contribution < 0.0);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn reasons(&self, table: &Table<'_>, top: usize) -> Result<Vec<Vec<Reason>>> {
        self.explainer().reasons(table, top, Direction::Both)
    }
}

impl Explainer<'_> {
    /// Does what [`Booster::reasons`] does, with these options and in this `direction`.
    pub fn reasons(
        &self,
        table: &Table<'_>,
        top: usize,
        direction: Direction,
    ) -> Result<Vec<Vec<Reason>>> {
        let (booster, model) = (self.booster, &self.booster.model);
        ensure!(top > 0, Parameter, "top is 0, but must be 1 or more");
        let has_several_classes = model.classes.is_some() && model.outputs() > 1;
        ensure!(
            has_several_classes || model.link.width(model.outputs()) == 1,
            Parameter,
            "the model predicts {} things for each row, so it has no one list of reasons; use explain",
            model.outputs()
        );
        let explanations = self.clone().interactions(false).derived(false).explain(table)?;
        let cells = CellReader::new(booster, table)?;

        let of_row = |(row, values): (usize, &[f64])| {
            let by_output = Vec::from_iter(values.chunks(booster.features() + 1));
            let margins = Vec::from_iter(by_output.iter().map(|values| values.iter().sum::<f64>()));
            let values =
                by_output[if has_several_classes { best_class(&margins) as usize } else { 0 }];
            let strength = |column: usize| match direction {
                Direction::Both => values[column].abs(),
                Direction::For => values[column],
                Direction::Against => -values[column],
            };
            let mut columns = booster.needed_features().to_vec();
            columns.retain(|&column| strength(column) > 0.0);
            columns.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
            let reason = |column: usize| Reason {
                column: model.schema.key(column),
                value: cells.cell(row, column),
                contribution: values[column],
            };
            Vec::from_iter(columns.into_iter().take(top).map(reason))
        };
        Ok(explanations.rows().enumerate().map(of_row).collect())
    }
}

/// Reads single cells of the columns that a model needs, as the user gave them.
struct CellReader<'c> {
    booster: &'c Booster,
    /// One for each of the model's [needed features](Booster::needed_features).
    columns: Vec<Column<'c>>,
    /// The same columns, as the model reads them. They are a copy if the table is on a GPU.
    features: Features<'c>,
    is_copy: bool,
}

impl<'c> CellReader<'c> {
    fn new(booster: &'c Booster, table: &Table<'c>) -> Result<Self> {
        let (model, needed) = (&booster.model, booster.needed_features());
        let features = model.schema.align_needed(table, model.unknown_category, needed)?;
        ensure!(
            !features.are_binned(),
            Data,
            "a binned dataset has no values to show; give the rows themselves"
        );
        let positions = model.schema.find_present(table)?;
        let columns =
            needed.iter().filter_map(|&feature| Some(table.column(positions[feature]?))).collect();
        let copy = features.download(&Vec::from_iter(0..table.rows()), needed)?;
        Ok(Self { booster, columns, is_copy: copy.is_some(), features: copy.unwrap_or(features) })
    }

    fn cell(&self, row: usize, column: usize) -> Option<Level> {
        let slot = self.booster.needed_features().partition_point(|&needed| needed < column);
        let (kind, given) = (self.booster.feature_kind(column), &self.columns[slot]);
        let mut number = [f64::NAN];
        if matches!(kind, ColumnKind::Category(_) | ColumnKind::Text) {
            // The model reads an unknown category as missing, but the user wants to see it.
            if let Some(categories) = given.as_categories() {
                return categories.level(row).cloned();
            }
            given.read_numbers(row, &mut number).ok()?;
        } else {
            self.features.gather(if self.is_copy { slot } else { column }, &[row], &mut number);
        }
        let value = Level::from_number(number[0])?;
        Some(format_time(kind, number[0]).map_or(value, Level::from))
    }
}
