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
    /// The AMD GPU with this number.
    Hip(usize),
    /// The GPU with this number, of whichever kind is present. NVIDIA's come first.
    Gpu(usize),
    /// Several GPUs of one kind, as in `"cuda:0,1".parse()`. Training divides the rows evenly among them.
    /// Prediction uses the first.
    #[non_exhaustive]
    Spread(Gpus),
}

/// A maker of GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    Nvidia,
    Amd,
}

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Nvidia, Self::Amd];

    /// How the parameter `device` names its GPUs.
    pub fn device_name(self) -> &'static str {
        match self {
            Self::Nvidia => "cuda",
            Self::Amd => "hip",
        }
    }
}

/// One GPU of a known vendor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GpuId {
    pub vendor: Vendor,
    pub number: usize,
}

impl GpuId {
    pub fn cuda(number: usize) -> Self {
        Self { vendor: Vendor::Nvidia, number }
    }
}

impl From<GpuId> for Device {
    fn from(GpuId { vendor, number }: GpuId) -> Self {
        Self::Gpu(number).with_vendor(vendor)
    }
}

impl fmt::Display for GpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Device::from(*self).fmt(f)
    }
}

/// The numbers of several GPUs. A GPU that is listed twice gets twice as many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpus {
    /// An array, so that [`Device`] can be `Copy`. Only the first `count` entries are used.
    numbers: [u8; Self::MAX],
    count: usize,
    /// `None` for whichever is present.
    vendor: Option<Vendor>,
}

impl Gpus {
    pub(super) const MAX: usize = 16;

    fn new(listed: &[usize]) -> Option<Self> {
        let mut numbers = [0; Self::MAX];
        for (slot, &number) in numbers.get_mut(..listed.len())?.iter_mut().zip(listed) {
            *slot = number.try_into().ok()?;
        }
        Some(Self { numbers, count: listed.len(), vendor: None })
    }
}

impl Device {
    /// Parses `cpu`, `cuda`, `cuda:1` or `cuda:0,1`, with `hip` or `gpu` in place of `cuda` too.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if text == "cpu" {
            return Some(Self::Cpu);
        }
        let (name, list) = text.split_once(':').unwrap_or((text, "0"));
        let numbers = list.split(',').map(|number| number.trim().parse().ok());
        let of_any_vendor = match numbers.collect::<Option<Vec<usize>>>()?.as_slice() {
            &[number] => Self::Gpu(number),
            several => Self::Spread(Gpus::new(several)?),
        };
        match Vendor::ALL.into_iter().find(|vendor| vendor.device_name() == name) {
            Some(vendor) => Some(of_any_vendor.with_vendor(vendor)),
            None => (name == "gpu").then_some(of_any_vendor),
        }
    }

    /// `None` for the CPU, and for GPUs of whichever kind is present.
    #[doc(hidden)]
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Cpu | Self::Gpu(_) => None,
            Self::Cuda(_) => Some(Vendor::Nvidia),
            Self::Hip(_) => Some(Vendor::Amd),
            Self::Spread(gpus) => gpus.vendor,
        }
    }

    /// Settles the kind of its GPUs, if that is open.
    #[doc(hidden)]
    #[must_use]
    pub fn with_vendor(self, vendor: Vendor) -> Self {
        match (self, vendor) {
            (Self::Gpu(number), Vendor::Nvidia) => Self::Cuda(number),
            (Self::Gpu(number), Vendor::Amd) => Self::Hip(number),
            (Self::Spread(gpus), _) => {
                Self::Spread(Gpus { vendor: gpus.vendor.or(Some(vendor)), ..gpus })
            }
            _ => self,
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
            Self::Cuda(number) | Self::Hip(number) | Self::Gpu(number) => vec![number],
            Self::Spread(Gpus { numbers, count, .. }) => {
                numbers[..count].iter().map(|&number| number.into()).collect()
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::Cpu {
            return f.write_str("cpu");
        }
        let numbers = Vec::from_iter(self.gpus().iter().map(usize::to_string));
        write!(f, "{}:{}", self.vendor().map_or("gpu", Vendor::device_name), numbers.join(","))
    }
}

impl From<Device> for Value {
    fn from(device: Device) -> Self {
        device.to_string().into()
    }
}
