//! A model's copies on GPUs. Uploading a model can take longer than predicting for a million rows.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use boskage_model::{FlatEnsemble, Model, RankedEnsemble};
use boskage_runtime::Result;
use boskage_train::GpuId;

use super::flat::FlatReplica;
use super::ranked::RankedReplica;
use crate::driver::{Buffer, Stream};

/// Each part of one model is uploaded to a GPU when a prediction there first needs it.
#[derive(Default)]
pub struct Replicas {
    outputs: PerGpu<OutputsReplica>,
    flat: PerGpu<FlatReplica>,
    ranked: PerGpu<RankedReplica>,
}

type PerGpu<T> = Mutex<HashMap<GpuId, Arc<T>>>;

/// Each has one number for each output.
pub(super) struct OutputsReplica {
    pub intercepts: Buffer<f64>,
    pub class_numbers: Buffer<f64>,
}

impl Replicas {
    pub(super) fn outputs(&self, stream: &Stream, model: &Model) -> Result<Arc<OutputsReplica>> {
        get_or_upload(&self.outputs, stream, || {
            let class_numbers =
                Vec::from_iter((0..model.outputs()).map(|output| model.class_number(output)));
            Ok(OutputsReplica {
                intercepts: Buffer::from_slice(stream, &model.intercepts)?,
                class_numbers: Buffer::from_slice(stream, &class_numbers)?,
            })
        })
    }

    pub(super) fn flat(
        &self,
        stream: &Stream,
        ensemble: &FlatEnsemble,
    ) -> Result<Arc<FlatReplica>> {
        get_or_upload(&self.flat, stream, || FlatReplica::upload(stream, ensemble))
    }

    pub(super) fn ranked(
        &self,
        stream: &Stream,
        ensemble: &RankedEnsemble,
    ) -> Result<Arc<RankedReplica>> {
        get_or_upload(&self.ranked, stream, || RankedReplica::upload(stream, ensemble))
    }
}

fn get_or_upload<T>(
    replicas: &PerGpu<T>,
    stream: &Stream,
    upload: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let mut replicas = replicas.lock().unwrap();
    if let Some(replica) = replicas.get(&stream.gpu().id) {
        return Ok(Arc::clone(replica));
    }
    let replica = Arc::new(upload()?);
    // Other streams will read it.
    stream.synchronize()?;
    replicas.insert(stream.gpu().id, Arc::clone(&replica));
    Ok(replica)
}
