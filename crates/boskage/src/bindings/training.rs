//! Training that is driven from another language, or spread over several processes.
//!
//! On a cluster, the workers train while the driver holds the [`Checkpoint`]. So the two exchange
//! saved rounds, boosters and fingerprints, where a single process would pass whole objects.

use boskage_collective::ShardContext;
use boskage_model::{Fingerprint, Value};
use boskage_train::SavedCheckpoint;
use boskage_train::auto::EstimatorKind;
use boskage_train::metric::GpuMetric;
use boskage_train::objective::GpuLoss;

use crate::checkpoint::SavePoint;
use crate::{Booster, Checkpoint, CheckpointNotice, Device, Params, Result, Trainer, Training};

#[doc(hidden)]
impl<'t, 'a> Trainer<'t, 'a> {
    /// The first of the GPUs that the parameter `device` names, if it is valid and names any.
    pub fn first_gpu(&self) -> Option<usize> {
        let Value::Text(device) = self.params.get("device")? else { return None };
        device.parse::<Device>().ok()?.gpus().first().copied()
    }

    /// Adds a form of the [custom loss](Self::loss) for arrays on a GPU. A fit on one GPU calls it instead.
    pub fn loss_on_gpu(mut self, loss: GpuLoss<'a>) -> Self {
        self.inputs.gpu_loss = Some(loss);
        self
    }

    /// The same for the [custom metric](Self::metric) that was added last.
    pub fn metric_on_gpu(mut self, measure: GpuMetric<'a>) -> Self {
        if let Some(metric) = self.inputs.metrics.last_mut() {
            metric.measure_on_gpu = Some(measure);
        }
        self
    }

    /// Makes the trainer one of several workers. Its dataset is that worker's shard of the rows.
    pub fn shard(mut self, shard: ShardContext) -> Self {
        self.shard = shard;
        self
    }

    /// Like [`checkpoint`](Self::checkpoint), given only [`Checkpoint::saved`].
    pub fn with_checkpoints(mut self, saved: Option<&'t SavedCheckpoint>) -> Self {
        self.has_checkpoints = true;
        self.saved = saved;
        self
    }
}

#[doc(hidden)]
impl Training<'_> {
    /// The round that `n_estimators` counts from. Resuming from a checkpoint does not change it.
    pub fn first_round(&self) -> usize {
        self.first_round
    }

    /// The fingerprint of the fit's data, if it was prepared for checkpoints.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        self.fingerprint
    }
}

#[doc(hidden)]
impl Checkpoint {
    /// The rounds that [`resume`](Self::resume) found.
    pub fn saved(&self) -> Option<&SavedCheckpoint> {
        self.saved.as_ref()
    }

    /// Whether a save is due once the model has this many `rounds`.
    pub fn is_due(&self, rounds: usize) -> bool {
        self.schedule.is_due(rounds)
    }

    /// Saves `booster`, which the fit with this `fingerprint` has trained.
    pub fn save_booster(
        &mut self,
        booster: &Booster,
        fingerprint: Option<Fingerprint>,
        point: SavePoint,
    ) -> Option<CheckpointNotice> {
        self.write(&booster.model, fingerprint, point)
    }

    pub fn last_save_failed(&self) -> bool {
        self.last_save_failed
    }
}

#[doc(hidden)]
impl Booster {
    /// Whether an estimator of this `kind` can predict with the model, or continue training it.
    pub fn suits(&self, kind: EstimatorKind) -> bool {
        kind.suits(&self.model)
    }

    /// `params`, plus the parameters that a fit inherits if it continues training this model.
    pub fn inherited_into(&self, params: &Params, has_validation_set: bool) -> Result<Params> {
        params.inherit_from(&self.model, has_validation_set)
    }
}
