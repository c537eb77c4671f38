//! Arithmetic that gives the same bits on every processor, thread count and device.
//!
//! A formula is written once over [`Real`]. It then runs on one `f64`, on SIMD [`Lanes`], or as
//! CUDA source through [`trace`]. [`ExactSum`] makes sums independent of their order, and
//! [`RandomKey`] does the same for random numbers.

mod elementary;
mod exact_sum;
mod lanes;
mod order_key;
mod prefetch;
mod random;
mod real;
mod scatter;
mod search_tree;
mod special;
pub mod trace;
mod transpose;

pub use elementary::{exp, exp_m1, ldexp, ln, ln_1p, sigmoid, softplus};
pub use exact_sum::ExactSum;
pub use lanes::{
    F32Lanes, HALVES_ORDER, I64Lanes, Kernel, Lanes, MAX_WIDTH, Pair, RECIPROCAL_ERROR, Simd,
    U32Lanes,
};
pub use order_key::{from_order_key, to_order_key};
pub use prefetch::{CACHE_LINE, prefetch, prefetch_all, prefetch_far};
pub use random::{Bernoulli, RandomKey};
pub use real::Real;
pub use scatter::{SCATTER_WIDTH, scatter_each};
pub use search_tree::SearchTree;
pub use special::{
    LN_SQRT_TAU, digamma, incomplete_beta, ln_beta, ln_factorial, ln_gamma, mills_ratio,
    normal_cdf, normal_density,
};
pub use transpose::transpose_f32;
