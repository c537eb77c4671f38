//! The `device` parameter: the CPU, or one or more GPUs.

use std::fmt;

use boskage_model::Value;

/// The hardware to run on. Every device gives the same results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU.
    #[default]
    Cpu,
    /// The NVIDIA GPU with this number, counted from 0.
    Cuda(usize),
    /// Several NVIDIA GPUs, as in `"cuda:0,1".parse()`. Training divides the rows evenly among them.
    /// Prediction uses the first.
    #[non_exhaustive]
    Spread(Gpus),
}

/// The numbers of several GPUs. A GPU that is listed twice gets twice as many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpus {
    /// An array, so that [`Device`] can be `Copy`. Only the first `count` entries are used.
    numbers: [u8; Self::MAX],
    count: usize,
}

impl Gpus {
    pub(super) const MAX: usize = 16;

    fn new(listed: &[usize]) -> Option<Self> {
        let mut numbers = [0; Self::MAX];
        for (slot, &number) in numbers.get_mut(..listed.len())?.iter_mut().zip(listed) {
            *slot = number.try_into().ok()?;
        }
        Some(Self { numbers, count: listed.len() })
    }
}

impl Device {
    /// Parses `cpu`, `cuda`, `cuda:1` or `cuda:0,1`. `gpu` is an alias of `cuda`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if text == "cpu" {
            return Some(Self::Cpu);
        }
        let ("cuda" | "gpu", list) = text.split_once(':').unwrap_or((text, "0")) else {
            return None;
        };
        let numbers = list.split(',').map(|number| number.trim().parse().ok());
        match numbers.collect::<Option<Vec<usize>>>()?.as_slice() {
            &[number] => Some(Self::Cuda(number)),
            several => Gpus::new(several).map(Self::Spread),
        }
    }

    /// The numbers of the device's GPUs. The list is empty for the CPU.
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
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(_) | Self::Spread(_) => {
                let numbers: Vec<String> = self.gpus().iter().map(usize::to_string).collect();
                write!(f, "cuda:{}", numbers.join(","))
            }
        }
    }
}

impl From<Device> for Value {
    fn from(device: Device) -> Self {
        device.to_string().into()
    }
}
