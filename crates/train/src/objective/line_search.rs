//! Finds the minimum of a function of one number, such as the loss of an intercept, by the secant
//! method on its gradient.
//!
//! A loss's hessian may be only a bound, so it sets the first step alone. Until the minimum is bracketed,
//! each step is at most 8 times the last. After that, a step that would leave the bracket bisects it.
//!
//! The caller runs the loop, so that several searches can share one pass over the rows.

/// If there is no bracket after this many passes, the function is taken to have no minimum.
const MAX_UNBRACKETED_PASSES: usize = 16;
const MAX_PASSES: usize = 100;
/// Relative to the larger of the point and the first step.
const TOLERANCE: f64 = 1e-12;

pub(super) struct LineSearch {
    start: f64,
    point: f64,
    /// The previous point, and the gradient there.
    previous: Option<(f64, f64)>,
    /// The minimum lies between these.
    lower: f64,
    upper: f64,
    first_step: f64,
    passes: usize,
    is_done: bool,
}

impl LineSearch {
    pub(super) fn new(start: f64) -> Self {
        Self {
            start,
            point: start,
            previous: None,
            lower: f64::NEG_INFINITY,
            upper: f64::INFINITY,
            first_step: 0.0,
            passes: 0,
            is_done: false,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_done
    }

    /// Where the derivatives are needed next. Once the search is done, this is the minimum or, if there is
    /// none, the start.
    pub(super) fn point(&self) -> f64 {
        self.point
    }

    /// Takes the derivatives at [`point`](Self::point), and moves on.
    pub(super) fn update(&mut self, gradient: f64, hessian: f64) {
        if self.is_done {
            return;
        }
        let step = self.step_length(gradient, hessian);
        self.passes += 1;
        if self.passes == 1 {
            self.first_step = step;
        }
        if gradient < 0.0 {
            self.lower = self.point;
        } else {
            self.upper = self.point;
        }

        let bracket = self.upper - self.lower;
        let tolerance = TOLERANCE * self.point.abs().max(self.first_step);
        // If the hessian is 0 as well as the gradient, both have merely underflowed.
        let has_converged = if gradient == 0.0 { hessian > 0.0 } else { step <= tolerance };
        let has_diverged = !gradient.is_finite()
            || gradient == 0.0
            || (self.passes > MAX_UNBRACKETED_PASSES && bracket.is_infinite());
        if has_converged || bracket <= tolerance || self.passes == MAX_PASSES {
            self.is_done = true;
        } else if has_diverged {
            self.point = self.start;
            self.is_done = true;
        } else {
            let next = self.point - step.copysign(gradient);
            let is_in_bracket = self.lower < next && next < self.upper;
            self.previous = Some((self.point, gradient));
            self.point = if is_in_bracket { next } else { self.lower.midpoint(self.upper) };
        }
    }

    /// The length of Newton's step at first, and of the secant's after that.
    fn step_length(&self, gradient: f64, hessian: f64) -> f64 {
        let (curvature, max_step) = match self.previous {
            None => (hessian, self.point.abs().max(2.0)),
            Some((previous_point, previous_gradient)) => {
                let last_step = self.point - previous_point;
                ((gradient - previous_gradient) / last_step, 8.0 * last_step.abs())
            }
        };
        if curvature > 0.0 { (gradient / curvature).abs().min(max_step) } else { max_step }
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::exp;

    use super::*;

    fn minimize(derivatives: impl Fn(f64) -> (f64, f64)) -> f64 {
        let mut search = LineSearch::new(0.0);
        while !search.is_done() {
            let (gradient, hessian) = derivatives(search.point());
            search.update(gradient, hessian);
        }
        search.point()
    }

    #[test]
    fn it_finds_a_far_minimum_whatever_the_hessian_says() {
        let of_parabola = minimize(|x| (x - 3e9, 1.0));
        assert!((of_parabola / 3e9 - 1.0).abs() < 1e-11);
        let of_absolute_value = minimize(|x| ((x + 5e4).signum(), 1.0));
        assert!((of_absolute_value / -5e4 - 1.0).abs() < 1e-9);
        let ln_of_a_million = minimize(|x| (exp(x) - 1e6, 0.0));
        assert!((ln_of_a_million - 13.815_510_557_964).abs() < 1e-9);
    }

    #[test]
    fn it_stays_at_the_start_if_there_is_no_minimum() {
        assert_eq!(minimize(|x| (-exp(-x), exp(-x))), 0.0);
        assert_eq!(minimize(|_| (1.0, 1.0)), 0.0);
    }
}
