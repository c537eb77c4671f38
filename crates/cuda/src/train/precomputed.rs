//! The derivatives of the losses that are not a formula of one row.

use boskage_math::RandomKey;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::objective::PrecomputedLoss;
use boskage_train::objective::precomputed::Source;

use super::ranking::LambdaMart;
use crate::device_data::margins::Margins;
use crate::driver::{Stream, transfer};
use crate::repr::Ptr;

pub(super) enum Precomputed<'a> {
    LambdaMart(Box<LambdaMart>),
    /// With a buffer for the derivatives.
    OnHost(Box<PrecomputedLoss<'a>>, Vec<f64>),
}

impl<'a> Precomputed<'a> {
    /// `None` if there is nothing to precompute. `derivatives` will receive each output's gradients, and
    /// then each output's hessians.
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'a>,
        derivatives: Ptr<f64>,
    ) -> Result<Option<Self>> {
        let Some(loss) = problem.precomputed_loss()? else { return Ok(None) };
        if let Source::Ranking(ranking) = &loss.source
            && let Some(lambda_mart) =
                LambdaMart::new(stream, ranking, problem.data.targets.rows, derivatives)?
        {
            return Ok(Some(Self::LambdaMart(lambda_mart.into())));
        }
        Ok(Some(Self::OnHost(loss.into(), Vec::new())))
    }

    /// Queues the work, and waits for the stream only if the host has a part in it.
    pub(super) fn compute(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        margins: Margins,
        derivatives: Ptr<f64>,
        key: RandomKey,
    ) -> Result<()> {
        let thread_pool = &problem.context.thread_pool;
        match self {
            Self::LambdaMart(lambda_mart) => lambda_mart.compute_gradients(stream, margins.values),
            Self::OnHost(loss, on_host) => {
                let download =
                    |all: &mut [f64]| transfer::download(stream, thread_pool, margins.values, all);
                loss.compute(key, download, on_host)?;
                transfer::upload(
                    stream.gpu(),
                    thread_pool,
                    derivatives.cast(),
                    bytemuck::cast_slice(on_host),
                )
            }
        }
    }
}
