//! Attributes the SHAP values of a model's features to its input columns.
//!
//! A derived feature's sources get equal parts of its value. That keeps every sum: a row's values
//! still add up to its margin, and a column's interactions to its value.

use crate::{InputColumn, Model};

pub struct Attribution {
    /// For each feature and then the bias, the positions in the result that it is divided among.
    targets: Vec<Vec<InputColumn>>,
    /// The number of input columns, plus one for the bias.
    values_per_output: usize,
}

impl Attribution {
    pub fn new(model: &Model) -> Self {
        let columns = model.schema.kinds().len();
        let inputs = (0..columns).map(|column| vec![InputColumn(column)]);
        let derived = model.transform.derived.iter().map(|feature| feature.sources().to_vec());
        let bias = vec![InputColumn(columns)];
        let targets = inputs.chain(derived).chain([bias]).collect();
        Self { targets, values_per_output: columns + 1 }
    }

    /// From a vector of `values` for each row and output.
    pub fn of_values(&self, values: &[f64]) -> Vec<f64> {
        let vectors = values.chunks(self.targets.len());
        let mut result = vec![0.0; vectors.len() * self.values_per_output];
        for (vector, out) in vectors.zip(result.chunks_mut(self.values_per_output)) {
            self.add_parts(vector, 1.0, out);
        }
        result
    }

    /// From a matrix of `interactions` for each row and output.
    pub fn of_interactions(&self, interactions: &[f64]) -> Vec<f64> {
        let (features, values_per_output) = (self.targets.len(), self.values_per_output);
        let matrices = interactions.chunks(features * features);
        let mut result = vec![0.0; matrices.len() * values_per_output * values_per_output];
        for (matrix, out) in matrices.zip(result.chunks_mut(values_per_output * values_per_output))
        {
            for (line, targets) in matrix.chunks(features).zip(&self.targets) {
                for &InputColumn(column) in targets {
                    let fraction = 1.0 / targets.len() as f64;
                    self.add_parts(
                        line,
                        fraction,
                        &mut out[column * values_per_output..][..values_per_output],
                    );
                }
            }
        }
        result
    }

    /// Divides a `fraction` of each feature's value among its targets in `out`.
    fn add_parts(&self, values: &[f64], fraction: f64, out: &mut [f64]) {
        for (value, targets) in values.iter().zip(&self.targets) {
            for &InputColumn(column) in targets {
                out[column] += fraction * value / targets.len() as f64;
            }
        }
    }
}
