//! `boskage explain`.

use std::path::{Path, PathBuf};

use boskage::{Result, Table};
use boskage_model::{Model, PredictRequest};
use boskage_read::file::{ColumnSelection, DataFile};
use clap::Args;

use crate::console;
use crate::outputs::{output_names, remark_on_margins};
use crate::query::Query;
use crate::reading::{blame, column_names};

/// Write each feature's part in each row's margin, its SHAP value, as CSV
#[derive(Args)]
pub(crate) struct Explain {
    /// Split each feature's part among its pairs with the others, on a line for each feature
    #[arg(long)]
    interactions: bool,
    /// Rows to measure against [default: the training rows, as the trees have counted them]
    #[arg(long, value_name = "FILE")]
    background: Option<PathBuf>,
    #[command(flatten)]
    query: Query,
}

impl Explain {
    pub(crate) fn run(self) -> Result<()> {
        let query = &self.query;
        let (booster, rounds) = query.load(self.background.as_ref())?;
        let model = booster.model();
        query.columns.check_offsets(model)?;
        let background = self.background.as_ref().map(|path| self.read_background(path, model));
        let background = background.transpose()?;
        let explainer = booster.explainer().interactions(self.interactions).rounds(rounds);
        let mut explainer =
            explainer.device(query.machine.device).n_jobs(query.machine.n_jobs.into());
        if let Some(table) = &background {
            explainer = explainer.background(table);
        }

        let positions = || (0..booster.features()).map(|at| at.to_string()).collect();
        let features: Vec<String> = booster.feature_names().map_or_else(positions, <[_]>::to_vec);
        let (outputs, side) = (output_names(model), features.len() + 1);
        let lines_of_output = if self.interactions { side } else { 1 };
        let lines = model.outputs() * lines_of_output;
        let keys =
            [("row", lines > 1), ("output", model.outputs() > 1), ("feature", self.interactions)];
        let keys = keys.into_iter().filter(|key| key.1).map(|key| key.0.to_owned());
        let shares = features.iter().map(|name| format!("shap_{name}"));
        let names = Vec::from_iter(keys.chain(shares).chain(["bias".to_owned()]));

        remark_on_margins(model).into_iter().for_each(console::note);
        let mut rows_before = 0;
        query.answer(model, &names, lines * side, |batch, sheet| {
            let mut explainer = explainer.clone();
            if let Some(offsets) = &batch.offsets {
                explainer = explainer.offsets(offsets);
            }
            for (line, numbers) in
                explainer.explain(&batch.table)?.values().chunks(side).enumerate()
            {
                let row = line / lines;
                batch.copies.iter().try_for_each(|cells| sheet.text(&cells[row]))?;
                if lines > 1 {
                    sheet.text(&(rows_before + row + 1).to_string())?;
                }
                if model.outputs() > 1 {
                    sheet.text(&outputs[line % lines / lines_of_output])?;
                }
                if self.interactions {
                    sheet.text(features.get(line % side).map_or("bias", String::as_str))?;
                }
                sheet.numbers(numbers)?;
                sheet.end_line()?;
            }
            rows_before += batch.table.rows();
            Ok(())
        })
    }

    /// It is checked here, so that a fault is laid at this file's door.
    fn read_background(&self, path: &Path, model: &Model) -> Result<Table<'static>> {
        let (dialect, columns) = (self.query.dialect.dialect(Some(model)), &self.query.columns);
        let ignored = &column_names(&[&columns.ignore[..], &columns.offset].concat());
        let file = DataFile::open(path, &dialect, console::warn)?;
        let name = file.name().to_owned();
        let (schema, needed) = (Some(&model.schema), model.needed_features());
        let selection = ColumnSelection {
            schema,
            needed: Some(&needed),
            ignored,
            ..ColumnSelection::default()
        };
        let batch = file.read(&selection)?;
        let features = model.schema.align_needed(&batch.table, model.unknown_category, &needed);
        features
            .and_then(|features| PredictRequest::read_offsets(&features, &model.offset_features))
            .map_err(|error| blame(error, &name, &batch.locations))?;
        Ok(batch.table)
    }
}
