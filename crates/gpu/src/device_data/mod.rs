//! What training, prediction and SHAP all keep on the device: raw features, trees and margins.

pub(crate) mod ensemble;
pub(crate) mod features;
mod foreign;
pub(crate) mod link;
pub(crate) mod margins;

pub use self::foreign::{ForeignMatrix, ForeignRoom};

#[cfg(test)]
mod tests {
    use boskage_model::{Family, Link};

    use super::*;
    use crate::driver::assert_compiles;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles() {
        assert_compiles(ensemble::TreeKernels);
        assert_compiles(foreign::GatherKernel);
        for link in [
            Link::Softmax,
            Link::BestClass,
            Link::Sorted,
            Link::Softplus,
            Link::Mean(Family::LogNormal),
        ] {
            assert_compiles(link::LinkKernel(link));
        }
    }
}
