//! Sums that are computed in parallel, and yet have the same bits as on the CPU.
//!
//! | Module | Sums | Why the bits agree |
//! |---|---|---|
//! | [`exact`] | Totals of `f64`s, and of products of integers | Nothing is rounded |
//! | [`prefix`] | Prefix sums and maxima of integers | Their order cannot matter |
//! | [`running`] | Prefix sums of `f64`s | Every addition rounds as it does in a loop |

pub(super) mod exact;
pub(super) mod prefix;
pub(super) mod running;
