//! How many chains or simulations share one evaluation on a device.

use ppl_core::{Device, Precision};

/// Past this, a larger batch is hardly faster for each instance.
const MAX_INSTANCES: usize = 4096;

/// The size of the fewest equal batches that cover `count` instances of `footprint` numbers each, and take at
/// most `bytes`. An instance that is larger than that has a batch to itself.
pub(crate) fn batch_size(count: usize, footprint: usize, device: &Device, bytes: u64) -> usize {
    let width = if device.precision() == Precision::F32 { 4 } else { 8 };
    let fitting = (bytes / width / footprint.max(1) as u64).clamp(1, MAX_INSTANCES as u64) as usize;
    count.max(1).div_ceil(count.max(1).div_ceil(fitting))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_even_and_bounded() {
        let size = |count, footprint| batch_size(count, footprint, &Device::native(), 8000);
        assert_eq!([size(7, 10), size(100, 10), size(101, 10), size(9, usize::MAX)], [7, 100, 51, 1]);
        assert_eq!(batch_size(200, 10, &Device::wgpu(), 8000), 200);
        assert_eq!(batch_size(100_000, 1, &Device::native(), u64::MAX), 4000);
    }
}
