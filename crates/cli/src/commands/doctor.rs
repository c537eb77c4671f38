//! `boskage doctor`.

use boskage::bindings::diagnose;
use boskage::{Device, Result};
use boskage_runtime::ensure;
use clap::Args;

use crate::output::console;

/// Show this machine's CPU, GPUs and drivers, and check that each device trains the right bytes
#[derive(Args)]
pub(crate) struct Doctor {
    /// Check only this device, beside the CPU, and fail if it is absent
    #[arg(long)]
    device: Option<Device>,
}

impl Doctor {
    pub(crate) fn run(self) -> Result<()> {
        let failures = diagnose(self.device, console::print)?;
        ensure!(failures == 0, Device, "{} cannot be used", console::counted(failures, "device"));
        Ok(())
    }
}
