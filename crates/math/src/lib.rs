//! Arithmetic that gives the same bits on every processor, thread count and device.
//!
//! A formula is written once over [`Real`], and then runs on one number, on vector [`Lanes`], or
//! as CUDA source through [`trace`].

mod distributions;
mod elementary;
mod exact_sum;
mod lanes;
mod order;
mod random;
mod real;
pub mod trace;

pub use distributions::{LN_SQRT_TAU, ln_factorial, mills_ratio};
pub use elementary::{exp, exp_m1, ln, ln_1p, scale_by, sigmoid, softplus};
pub use exact_sum::ExactSum;
pub use lanes::{Integers, Kernel, Lanes, MAX_WIDTH, Simd, prefetch};
pub use order::{from_order_key, to_order_key};
pub use random::{Chance, Key};
pub use real::Real;
