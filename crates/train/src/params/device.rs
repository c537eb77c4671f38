//! The processor, or one or more GPUs.

use std::fmt;

/// Where the work is done. The results are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The processor.
    #[default]
    Cpu,
    /// The NVIDIA GPU with this number, from 0.
    Cuda(usize),
    /// Several NVIDIA GPUs, as in `"cuda:0,1".parse()`. A fit gives each an even share of the rows.
    /// Prediction uses the first.
    #[non_exhaustive]
    Spread(Gpus),
}

/// The numbers of several GPUs. One that is listed twice gets two shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpus {
    numbers: [u8; Self::MAX],
    count: usize,
}

impl Gpus {
    pub(super) const MAX: usize = 16;
}

impl Device {
    /// `None` for no GPUs, or for too many.
    pub(super) fn of_gpus(listed: &[usize]) -> Option<Self> {
        if let [number] = listed {
            return Some(Self::Cuda(*number));
        }
        let (mut numbers, count) = ([0; Gpus::MAX], listed.len());
        for (place, &number) in numbers.get_mut(..count)?.iter_mut().zip(listed) {
            *place = number.try_into().ok()?;
        }
        (count > 0).then_some(Self::Spread(Gpus { numbers, count }))
    }

    /// The numbers of its GPUs. The processor has none.
    ///
    /// ```
    /// # use boskage_train::Device;
    /// assert_eq!("cuda:2,0".parse::<Device>()?.gpus(), [2, 0]);
    /// # Ok::<(), boskage_runtime::Error>(())
    /// ```
    pub fn gpus(self) -> Vec<usize> {
        match self {
            Self::Cpu => Vec::new(),
            Self::Cuda(number) => vec![number],
            Self::Spread(Gpus { numbers, count }) => {
                numbers[..count].iter().map(|&number| number.into()).collect()
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = Vec::from_iter(self.gpus().iter().map(usize::to_string));
        if numbers.is_empty() {
            f.write_str("cpu")
        } else {
            write!(f, "cuda:{}", numbers.join(","))
        }
    }
}

impl From<Device> for boskage_model::Value {
    fn from(device: Device) -> Self {
        device.to_string().into()
    }
}
