//! Where a compiled model runs.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, error};

/// The kind of float that a [`Device`] computes in. Data is folded, and results are kept, in f64 either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// About 7 digits: enough for networks, and the only kind that most GPUs are fast in.
    F32,
    /// About 16 digits.
    F64,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Backend {
    Native,
    Flex,
    NdArray,
    Wgpu,
    Cuda,
    Metal,
    Vulkan,
}

/// Each backend, with its name, which is also its feature, and whether that is on.
const BACKENDS: [(Backend, &str, bool); 7] = [
    (Backend::Native, "native", true),
    (Backend::Flex, "flex", cfg!(feature = "flex")),
    (Backend::NdArray, "ndarray", cfg!(feature = "ndarray")),
    (Backend::Wgpu, "wgpu", cfg!(feature = "wgpu")),
    (Backend::Cuda, "cuda", cfg!(feature = "cuda")),
    (Backend::Metal, "metal", cfg!(feature = "metal")),
    (Backend::Vulkan, "vulkan", cfg!(feature = "vulkan")),
];

impl Backend {
    pub fn is_gpu(self) -> bool {
        !matches!(self, Self::Native | Self::Flex | Self::NdArray)
    }
}

/// Where a method computes: on the native engine, or on one of burn's backends.
///
/// Each backend needs the Cargo feature of its name. Every `Device` can be made without it, and using one
/// that is absent is an error that says what to enable.
///
/// ```
/// # use ppl_core::{Device, Precision};
/// let device: Device = "flex:f32".parse()?;
/// assert_eq!(device, Device::flex().with_precision(Precision::F32));
/// assert_eq!(Device::wgpu().with_index(1).to_string(), "wgpu:1:f32");
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Device {
    pub(crate) backend: Backend,
    pub(crate) index: Option<usize>,
    precision: Precision,
}

macro_rules! devices {
    ($($(#[$doc:meta])+ $name:ident = $backend:ident;)+) => {$(
        $(#[$doc])+
        pub fn $name() -> Self {
            Self::of(Backend::$backend)
        }
    )+};
}

impl Device {
    devices! {
        /// The library's own engine, on the CPU in f64. It is the default, and the fastest for most
        /// statistical models.
        native = Native;
        /// burn's CPU backend, in f64 by default. In f32 it is the fastest CPU device for large networks.
        flex = Flex;
        /// burn's older CPU backend, in f64 by default. Prefer [`flex`](Self::flex).
        ndarray = NdArray;
        /// A GPU of any make, in f32 by default.
        wgpu = Wgpu;
        /// An NVIDIA GPU through CUDA, in f32 by default.
        cuda = Cuda;
        /// An Apple GPU through Metal, in f32.
        metal = Metal;
        /// A GPU through Vulkan and SPIR-V, in f32 by default.
        vulkan = Vulkan;
    }

    fn of(backend: Backend) -> Self {
        let precision = if backend.is_gpu() { Precision::F32 } else { Precision::F64 };
        Self { backend, index: None, precision }
    }

    /// The same device, computing in `precision`.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// One of several discrete GPUs, counting from 0. The default is the one that burn ranks best.
    #[must_use]
    pub fn with_index(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }

    /// The kind of float that it computes in.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The name of the backend, such as `"flex"`.
    pub fn name(&self) -> &'static str {
        BACKENDS[self.backend as usize].1
    }

    /// Whether this is the [`native`](Self::native) engine.
    pub fn is_native(&self) -> bool {
        self.backend == Backend::Native
    }

    /// Fails, saying what to enable, if this build or this machine lacks the device or its precision.
    pub fn check(&self) -> Result<()> {
        let (_, name, enabled) = BACKENDS[self.backend as usize];
        if !enabled {
            return Err(error!(
                Unavailable,
                "the device `{name}` is not in this build; enable it with `features = [\"{name}\"]` on \
                 `ppl-kit` in Cargo.toml, or with `cargo run --features {name}` in the library's own folder"
            ));
        }
        if self.index.is_some() && !self.backend.is_gpu() {
            return Err(error!(InvalidArgument, "`{name}` is the CPU, and takes no index"));
        }
        if self.is_native() && self.precision != Precision::F64 {
            return Err(error!(
                Unavailable,
                "the native engine computes in f64 only; for {} on the CPU, enable the feature `flex` and \
                 use `Device::flex()`",
                self.precision
            ));
        }
        #[cfg(feature = "burn-0-22")]
        if !self.is_native() {
            crate::tensors::Context::of(self)?;
        }
        Ok(())
    }
}

impl Default for Device {
    fn default() -> Self {
        Self::native()
    }
}

/// The form that [`FromStr`] reads.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let index = self.index.map_or(String::new(), |index| format!(":{index}"));
        f.pad(&format!("{}{index}:{}", self.name(), self.precision))
    }
}

/// Reads a name, then optionally an index and a precision, as in `flex`, `flex:f32` or `wgpu:1:f32`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || {
            let names = BACKENDS.map(|(_, name, _)| name).join(", ");
            error!(
                InvalidArgument,
                "`{text}` is not a device; write one of {names}, and after it any index or precision, \
                 as in `wgpu:1` or `flex:f32`"
            )
        };
        let lower = text.trim().to_lowercase();
        let mut parts = lower.split(':');
        let name = parts.next();
        let (backend, ..) = BACKENDS.iter().find(|known| Some(known.1) == name).ok_or_else(unknown)?;
        parts.try_fold(Self::of(*backend), |device, part| match part {
            "f32" => Ok(device.with_precision(Precision::F32)),
            "f64" => Ok(device.with_precision(Precision::F64)),
            _ => part.parse().map(|index| device.with_index(index)).map_err(|_| unknown()),
        })
    }
}
