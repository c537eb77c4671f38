//! One ridge-regularised Newton step, from a leaf's moments.

/// Added to each diagonal entry as a share of itself. It keeps features that nearly coincide from
/// getting large slopes of opposite signs.
const MIN_RIDGE: f64 = 1e-3;
/// A feature that varies less than this over its range has only rounding to show.
const MIN_VARIANCE: f64 = 1e-10;

/// The normal equations of the centred features, for each unit of hessian.
pub(super) struct System {
    /// The weighted mean of each `u`.
    pub means: Vec<f64>,
    /// The step at those means.
    pub intercept: f64,
    /// The lower triangle.
    covariances: Vec<Vec<f64>>,
    descents: Vec<f64>,
}

impl System {
    /// `moments` lie as a [`LeafScaling`](crate::moments::LeafScaling) says.
    pub(super) fn new(moments: &[i64], features: usize) -> Self {
        let at = |i: usize, j: usize| moments[i * (i + 1) / 2 + j] as f64 / moments[0] as f64;
        let means = Vec::from_iter((1..=features).map(|i| at(i, 0)));
        let centred = |i: usize, j: usize| at(i, j + 1) - at(i, 0) * means[j];
        Self {
            intercept: -at(features + 1, 0),
            covariances: (0..features)
                .map(|i| (0..=i).map(|j| centred(i + 1, j)).collect())
                .collect(),
            descents: (0..features).map(|j| -centred(features + 1, j)).collect(),
            means,
        }
    }

    /// The features that have a slope, with their slopes. One whose slope goes against its sign in
    /// `monotone_constraints` is dropped, and the rest are solved again. `ridge` is a share of the diagonal.
    pub(super) fn slopes(&self, ridge: f64, monotone_constraints: &[i8]) -> Vec<(usize, f64)> {
        let mut kept = Vec::from_iter(
            (0..monotone_constraints.len()).filter(|&i| self.covariances[i][i] > MIN_VARIANCE),
        );
        loop {
            let solved = self.solve(&kept, ridge + MIN_RIDGE).unwrap_or_default();
            let obeys = |&(i, slope): &(usize, f64)| {
                slope != 0.0 && slope * f64::from(monotone_constraints[i]) >= 0.0
            };
            let slopes = Vec::from_iter(kept.iter().copied().zip(solved).filter(obeys));
            if slopes.len() == kept.len() {
                return slopes;
            }
            kept = slopes.into_iter().map(|(i, _)| i).collect();
        }
    }

    /// By Cholesky's method. `None` if the system is singular.
    fn solve(&self, kept: &[usize], ridge: f64) -> Option<Vec<f64>> {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (mut factor, mut slopes) = (Vec::<Vec<f64>>::new(), Vec::new());
        for &i in kept {
            let mut row = Vec::with_capacity(factor.len() + 1);
            for (&j, above) in kept.iter().zip(&factor) {
                row.push((self.covariances[i][j] - dot(&row, above)) / above[row.len()]);
            }
            let pivot = Some(self.covariances[i][i] * (1.0 + ridge) - dot(&row, &row))
                .filter(|&it| it > 0.0)?
                .sqrt();
            slopes.push((self.descents[i] - dot(&row, &slopes)) / pivot);
            row.push(pivot);
            factor.push(row);
        }
        for (i, row) in factor.iter().enumerate().rev() {
            slopes[i] /= row[i];
            (0..i).for_each(|j| slopes[j] -= row[j] * slopes[i]);
        }
        Some(slopes)
    }
}
