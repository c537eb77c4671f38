//! The search for the minimum of a loss of one number, from its gradients.
//!
//! Hessians may be only bounds, so they set the first step alone. Secant steps follow, within a
//! growing reach until the minimum is bracketed, and within the bracket after that.

/// Until there is a bracket. A loss that falls for longer than this has no minimum.
const MAX_WIDENINGS: usize = 16;
const MAX_PASSES: usize = 100;
const TOLERANCE: f64 = 1e-12;

pub(crate) struct Descent {
    start: f64,
    at: f64,
    /// The point before, with its gradient.
    last: Option<(f64, f64)>,
    bracket: (f64, f64),
    first_step: f64,
    passes: usize,
    is_done: bool,
}

impl Descent {
    pub(crate) fn new(start: f64) -> Self {
        let bracket = (f64::NEG_INFINITY, f64::INFINITY);
        Self { start, at: start, last: None, bracket, first_step: 0.0, passes: 0, is_done: false }
    }

    /// Where it needs the derivatives, unless it is done.
    pub(crate) fn next(&self) -> Option<f64> {
        (!self.is_done).then_some(self.at)
    }

    pub(crate) fn finish(&self) -> f64 {
        self.at
    }

    pub(crate) fn observe(&mut self, gradient: f64, hessian: f64) {
        if self.is_done {
            return;
        }
        let (slope, reach) = match self.last {
            Some((before, earlier)) => {
                ((gradient - earlier) / (self.at - before), 8.0 * (self.at - before).abs())
            }
            None => (hessian, self.at.abs().max(2.0)),
        };
        let length = if slope > 0.0 { (gradient / slope).abs().min(reach) } else { reach };
        self.passes += 1;
        if self.passes == 1 {
            self.first_step = length;
        }
        *(if gradient < 0.0 { &mut self.bracket.0 } else { &mut self.bracket.1 }) = self.at;
        let (below, above) = self.bracket;
        let tolerance = TOLERANCE * self.at.abs().max(self.first_step);
        // A gradient that fades with its hessian has only run out of digits.
        let has_arrived = if gradient == 0.0 { hessian > 0.0 } else { length <= tolerance };
        if has_arrived || above - below <= tolerance || self.passes == MAX_PASSES {
            self.is_done = true;
        } else if !gradient.is_finite()
            || gradient == 0.0
            || (self.passes > MAX_WIDENINGS && (above - below).is_infinite())
        {
            (self.at, self.is_done) = (self.start, true);
        } else {
            let next = self.at - length.copysign(gradient);
            self.last = Some((self.at, gradient));
            self.at = if below < next && next < above { next } else { below.midpoint(above) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minimum(derivatives: impl Fn(f64) -> (f64, f64)) -> f64 {
        let mut descent = Descent::new(0.0);
        while let Some((gradient, hessian)) = descent.next().map(&derivatives) {
            descent.observe(gradient, hessian);
        }
        descent.finish()
    }

    #[test]
    fn it_finds_a_far_minimum_whatever_the_hessian_says() {
        assert!((minimum(|x| (x - 3e9, 1.0)) / 3e9 - 1.0).abs() < 1e-11);
        assert!((minimum(|x| ((x + 5e4).signum(), 1.0)) / -5e4 - 1.0).abs() < 1e-9);
        assert!((minimum(|x| (boskage_math::exp(x) - 1e6, 0.0)) - 13.815_510_557_964).abs() < 1e-9);
    }

    #[test]
    fn it_stays_at_the_start_if_there_is_no_minimum() {
        assert_eq!(minimum(|x| (-boskage_math::exp(-x), boskage_math::exp(-x))), 0.0);
        assert_eq!(minimum(|_| (1.0, 1.0)), 0.0);
    }
}
