//! The messages of what a model knows beside its trees: its calibration and its profile.

use boskage_runtime::{Error, Result, bail};

use super::convert::read_all;
use super::messages;
use super::values::{read_levels, write_levels};
use crate::{Calibration, Cells, ColumnProfile, NoiseModel, Profile, Residuals};

/// A model's message with only its `calibration`.
pub(super) fn write_calibration(calibration: Option<&Calibration>) -> messages::Model {
    let mut message = messages::Model::default();
    match calibration {
        None => {}
        Some(Calibration::Residuals(Residuals { values, noise })) => {
            message.calibration_residuals.clone_from(values);
            message.noise_models = noise.iter().map(Into::into).collect();
        }
        Some(Calibration::Tails(tails)) => message.calibration_tails.clone_from(tails),
        Some(Calibration::TrueClasses(values)) => {
            message.calibration_probabilities.clone_from(values)
        }
    }
    message
}

pub(super) fn take_calibration(message: &mut messages::Model) -> Result<Option<Calibration>> {
    let noise = read_all(std::mem::take(&mut message.noise_models))?;
    let lists = [
        &mut message.calibration_residuals,
        &mut message.calibration_tails,
        &mut message.calibration_probabilities,
    ];
    let [values, tails, probabilities] = lists.map(std::mem::take);
    Ok(match [&values, &tails, &probabilities].map(|list| !list.is_empty()) {
        [false, false, false] => None,
        [true, false, false] => Some(Calibration::Residuals(Residuals { values, noise })),
        [false, true, false] => Some(Calibration::Tails(tails)),
        [false, false, true] => Some(Calibration::TrueClasses(probabilities)),
        _ => bail!(ModelFile, "it has several kinds of calibration"),
    })
}

impl From<&NoiseModel> for messages::NoiseModel {
    fn from(noise: &NoiseModel) -> Self {
        let features = noise.features.iter().map(|&feature| feature as u32).collect();
        Self { features, model: Some((&*noise.model).into()) }
    }
}

impl TryFrom<messages::NoiseModel> for NoiseModel {
    type Error = Error;

    fn try_from(noise: messages::NoiseModel) -> Result<Self> {
        let features = noise.features.iter().map(|&feature| feature as usize).collect();
        Ok(Self::new(features, noise.model.unwrap_or_default().try_into()?))
    }
}

impl From<&Profile> for messages::Profile {
    fn from(profile: &Profile) -> Self {
        let write = |ColumnProfile { column, cells, shares }: &ColumnProfile| {
            let (edges, categories) = match cells {
                Cells::Ranges(edges) => (edges.clone(), None),
                Cells::Categories(common) => {
                    (Vec::new(), Some(messages::List { values: write_levels(common) }))
                }
            };
            messages::ColumnProfile {
                column: *column as u32,
                edges,
                categories,
                shares: shares.clone(),
            }
        };
        Self { rows: profile.rows, columns: profile.columns.iter().map(write).collect() }
    }
}

impl TryFrom<messages::Profile> for Profile {
    type Error = Error;

    fn try_from(profile: messages::Profile) -> Result<Self> {
        let read = |messages::ColumnProfile { column, edges, categories, shares }| {
            let cells = match categories {
                None => Cells::Ranges(edges),
                Some(common) => Cells::Categories(read_levels(common.values)?),
            };
            Ok(ColumnProfile { column: column as usize, cells, shares })
        };
        Ok(Self {
            rows: profile.rows,
            columns: profile.columns.into_iter().map(read).collect::<Result<_>>()?,
        })
    }
}
