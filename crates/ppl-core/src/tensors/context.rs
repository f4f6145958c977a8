//! Finding a device, and moving numbers to it and back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use burn::tensor::{DType, Device as BurnDevice, Int, Tensor, TensorData};

use crate::device::Backend;
use crate::error::{Result, error};
use crate::{Device, Precision};

/// One of burn's devices, with the kind of float to use on it.
#[derive(Clone, PartialEq)]
pub(crate) struct Context {
    pub device: BurnDevice,
    pub dtype: DType,
}

/// Runs burn code, which reports its failures by panicking. `what` says whose they are.
pub(crate) fn caught<T>(what: &str, body: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let words: Vec<&str> = text.unwrap_or("it gave no reason").split_whitespace().collect();
        error!(Other, "{what} failed: {}", words.join(" "))
    })
}

impl Context {
    pub fn of(device: &Device) -> Result<Self> {
        // Listing GPUs loads their drivers, which takes far longer than a step.
        static FOUND: Mutex<Vec<(Device, Context)>> = Mutex::new(Vec::new());
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, context)) = found.iter().find(|(known, _)| known == device) {
            return Ok(context.clone());
        }
        let context = caught("starting the device", || Self::open(device))
            .map_err(|error| error!(Unavailable, "`{device}`: {}", error.message()))??;
        found.push((device.clone(), context.clone()));
        Ok(context)
    }

    fn open(wanted: &Device) -> Result<Self> {
        let name = wanted.name();
        let Some(device) = find(wanted.backend, wanted.index) else {
            return Err(match wanted.index {
                Some(index) => error!(
                    Unavailable,
                    "`{name}` finds no discrete GPU number {index}; they count from 0, and with no index \
                     the best one is used"
                ),
                None => error!(
                    Unavailable,
                    "`{name}` finds no GPU; install the card's driver, or use `Device::flex()` on the CPU"
                ),
            });
        };
        let dtype = match wanted.precision() {
            Precision::F32 => DType::F32,
            Precision::F64 => DType::F64,
        };
        match device.supports_dtype(dtype) {
            true => Ok(Self { device, dtype }),
            false => Err(error!(
                Unavailable,
                "`{name}` cannot compute in {} on this GPU; use `Precision::F32`, or enable the feature \
                 `flex` or `cuda` and use that device",
                wanted.precision()
            )),
        }
    }

    pub fn precision(&self) -> Precision {
        if self.dtype == DType::F64 { Precision::F64 } else { Precision::F32 }
    }

    pub fn data(&self, numbers: &[f64]) -> TensorData {
        match self.precision() {
            Precision::F64 => TensorData::new(numbers.to_vec(), [numbers.len()]),
            Precision::F32 => TensorData::new(numbers.iter().map(|&x| x as f32).collect(), [numbers.len()]),
        }
    }

    /// On a CPU backend the tensor takes the memory over, with no copy.
    pub fn tensor(&self, data: TensorData) -> Tensor<1> {
        Tensor::from_data(data, (&self.device, self.dtype))
    }

    pub fn upload(&self, numbers: &[f64]) -> Tensor<1> {
        self.tensor(self.data(numbers))
    }

    /// `indices` are known to be whole, and arrays have under 2^31 elements.
    pub fn indices(&self, indices: &[f64]) -> Tensor<1, Int> {
        let whole: Vec<i32> = indices.iter().map(|&index| index as i32).collect();
        Tensor::from_data(TensorData::new(whole, [indices.len()]), &self.device)
    }

    pub fn zeros<const D: usize>(&self, shape: [usize; D]) -> Tensor<D> {
        Tensor::zeros(shape, (&self.device, self.dtype))
    }

    pub fn download<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f64>> {
        let data = tensor.try_into_data().map_err(|error| error!(Other, "the device failed: {error}"))?;
        Ok(widened(&data))
    }
}

pub(super) fn widened(data: &TensorData) -> Vec<f64> {
    match data.as_slice::<f32>() {
        Ok(numbers) => numbers.iter().map(|&x| f64::from(x)).collect(),
        Err(_) => data.iter().collect(),
    }
}

#[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(unused_variables))]
fn find(backend: Backend, index: Option<usize>) -> Option<BurnDevice> {
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    use burn::tensor::DeviceType;
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    let among = |kind: DeviceType, device: BurnDevice| {
        let all = BurnDevice::enumerate(kind).into_vec();
        (if index.is_some() { all.contains(&device) } else { !all.is_empty() }).then_some(device)
    };
    #[cfg(feature = "wgpu")]
    let card = index.map_or(Default::default(), burn::tensor::DeviceKind::DiscreteGpu);
    match backend {
        #[cfg(feature = "flex")]
        Backend::Flex => Some(BurnDevice::flex()),
        #[cfg(feature = "ndarray")]
        #[allow(deprecated)]
        Backend::NdArray => Some(BurnDevice::ndarray()),
        #[cfg(feature = "wgpu")]
        Backend::Wgpu => among(DeviceType::Wgpu, BurnDevice::wgpu(card)),
        #[cfg(feature = "metal")]
        Backend::Metal => among(DeviceType::Metal, BurnDevice::metal(card)),
        #[cfg(feature = "vulkan")]
        Backend::Vulkan => among(DeviceType::Vulkan, BurnDevice::vulkan(card)),
        #[cfg(feature = "cuda")]
        Backend::Cuda => among(DeviceType::Cuda, BurnDevice::cuda(index.unwrap_or(0))),
        _ => None,
    }
}
