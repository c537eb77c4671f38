//! Ridge regression for one linear leaf, by Cholesky decomposition of the normal equations.
//!
//! With `C` the hessian-weighted covariance matrix of the leaf's scaled features `u`, the slopes solve
//!
//! ```text
//! (C + ridge × diag(C)) × slopes = -Σ gradient × (u - mean(u)) / Σ hessian
//! ```
//!
//! The penalty is relative to the diagonal, which is the same as standardising the features.

/// Always added to the penalty. It keeps nearly collinear features from getting large slopes of
/// opposite signs.
const MIN_RIDGE: f64 = 1e-3;
/// A scaled feature with less variance than this shows nothing but rounding error.
const MIN_VARIANCE: f64 = 1e-10;

pub(super) struct NormalEquations {
    /// The hessian-weighted mean of each scaled feature.
    pub means: Vec<f64>,
    /// The Newton step at those means, `-Σ gradient / Σ hessian`.
    pub intercept: f64,
    /// The lower triangle of `C`.
    covariances: Vec<Vec<f64>>,
    right_hand_side: Vec<f64>,
}

impl NormalEquations {
    /// [`LeafScaling`](crate::backend::moments::LeafScaling) gives the layout of the `moments`.
    pub(super) fn new(moments: &[i64], features: usize) -> Self {
        // The moments form a lower triangle. Row and column 0 belong to the constant 1, the next ones
        // to the features, and the last row to the gradient. The first moment is `Σ hessian`.
        let gradient_row = features + 1;
        let moment = |row: usize, column: usize| {
            moments[row * (row + 1) / 2 + column] as f64 / moments[0] as f64
        };
        let means = Vec::from_iter((1..=features).map(|row| moment(row, 0)));
        let centred =
            |row, feature: usize| moment(row, feature + 1) - moment(row, 0) * means[feature];
        let covariances_of = |i: usize| (0..=i).map(|j| centred(i + 1, j)).collect();
        Self {
            intercept: -moment(gradient_row, 0),
            covariances: (0..features).map(covariances_of).collect(),
            right_hand_side: (0..features).map(|j| -centred(gradient_row, j)).collect(),
            means,
        }
    }

    /// The index and the slope of each feature that gets one. Features whose slopes break their monotone
    /// `constraints` are dropped, and the rest are solved again.
    pub(super) fn solve(&self, ridge: f64, constraints: &[i8]) -> Vec<(usize, f64)> {
        let varies = |&feature: &usize| self.covariances[feature][feature] > MIN_VARIANCE;
        let is_allowed = |&(feature, slope): &(usize, f64)| {
            slope != 0.0 && slope * f64::from(constraints[feature]) >= 0.0
        };
        let mut active = Vec::from_iter((0..constraints.len()).filter(varies));
        while let Some(slopes) = self.solve_by_cholesky(&active, ridge + MIN_RIDGE) {
            let allowed = Vec::from_iter(active.iter().copied().zip(slopes).filter(is_allowed));
            if allowed.len() == active.len() {
                return allowed;
            }
            active = allowed.into_iter().map(|(feature, _)| feature).collect();
        }
        Vec::new()
    }

    /// The slopes of the `active` features alone, or `None` if their system is singular.
    fn solve_by_cholesky(&self, active: &[usize], ridge: f64) -> Option<Vec<f64>> {
        // Builds the factor L row by row, and solves `L × y = right_hand_side` along the way.
        let mut factor = Vec::<Vec<f64>>::new();
        let mut solution = Vec::new();
        for &i in active {
            let mut row = Vec::with_capacity(factor.len() + 1);
            for (&j, earlier_row) in active.iter().zip(&factor) {
                let earlier_diagonal = earlier_row[row.len()];
                row.push((self.covariances[i][j] - dot(&row, earlier_row)) / earlier_diagonal);
            }
            let squared_diagonal = self.covariances[i][i] * (1.0 + ridge) - dot(&row, &row);
            let diagonal = (squared_diagonal > 0.0).then(|| squared_diagonal.sqrt())?;
            solution.push((self.right_hand_side[i] - dot(&row, &solution)) / diagonal);
            row.push(diagonal);
            factor.push(row);
        }
        // Back substitution solves `Lᵀ × slopes = y` in place.
        for (i, row) in factor.iter().enumerate().rev() {
            solution[i] /= row[i];
            for j in 0..i {
                solution[j] -= row[j] * solution[i];
            }
        }
        Some(solution)
    }
}

/// The dot product over the length of the shorter vector.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
