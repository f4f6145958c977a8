//! Quantiles and highest-density intervals of sorted draws.

use ppl_core::{Error, ErrorKind, Result};

/// A draw, with its position before sorting.
#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub value: f64,
    pub position: usize,
}

/// Fills `sorted` with the `values`, none of which is NaN, in ascending order.
///
/// Whole numbers sort about three times as fast as pairs, so each position takes the place of its value's last bits. The few
/// values that differ only in those are then put right.
pub(super) fn sort(values: &[f64], sorted: &mut Vec<Ranked>) {
    let mask = values.len().next_power_of_two() as u64 - 1;
    let key = |value: f64| {
        let bits = (value + 0.0).to_bits();
        (bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)) & !mask
    };
    let mut keys: Vec<u64> = values.iter().zip(0..).map(|(&value, position)| key(value) | position).collect();
    keys.sort_unstable();
    sorted.extend(
        keys.iter()
            .map(|key| (key & mask) as usize)
            .map(|position| Ranked { value: values[position], position }),
    );
    if !sorted.is_sorted_by(|a, b| a.value <= b.value) {
        for run in sorted.chunk_by_mut(|a, b| key(a.value) == key(b.value)) {
            run.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        }
    }
}

/// Fails unless it can be the probability that an interval holds.
pub fn check_mass(mass: f64) -> Result<()> {
    if mass > 0.0 && mass < 1.0 {
        return Ok(());
    }
    let message = format!("an interval's `mass` must lie strictly between 0 and 1, such as 0.89, not {mass}");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// Interpolates linearly between draws: type 7 of Hyndman and Fan.
pub(super) fn quantile(sorted: &[Ranked], probability: f64) -> f64 {
    let place = probability * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[place.floor() as usize].value, sorted[place.ceil() as usize].value);
    if low == high { low } else { low * (1.0 - place.fract()) + high * place.fract() }
}

/// The smallest draw whose cumulative weight reaches `probability`. The weights sum to 1.
pub(super) fn weighted_quantile(sorted: &[Ranked], weights: &[f64], probability: f64) -> f64 {
    let mut cumulative = 0.0;
    let reached = sorted.iter().find(|draw| {
        cumulative += weights[draw.position];
        cumulative >= probability
    });
    reached.unwrap_or(&sorted[sorted.len() - 1]).value
}

/// The narrowest interval between draws that holds more than `mass` of them.
pub(super) fn hdi(sorted: &[Ranked], mass: f64) -> (f64, f64) {
    let span = (mass * sorted.len() as f64) as usize;
    narrowest(sorted, (span..sorted.len()).enumerate())
}

/// The narrowest interval between draws that holds more than `mass` of the weights, which sum to 1.
pub(super) fn weighted_hdi(sorted: &[Ranked], weights: &[f64], mass: f64) -> (f64, f64) {
    let (mut end, mut held) = (0, 0.0);
    let windows = (0..sorted.len()).map_while(|start| {
        while held <= mass || end <= start {
            held += weights[sorted.get(end)?.position];
            end += 1;
        }
        held -= weights[sorted[start].position];
        Some((start, end - 1))
    });
    narrowest(sorted, windows)
}

/// The first of the narrowest windows, or the whole range if rounding has left none.
fn narrowest(sorted: &[Ranked], windows: impl Iterator<Item = (usize, usize)>) -> (f64, f64) {
    let width = |&(low, high): &(f64, f64)| if low == high { 0.0 } else { high - low };
    windows
        .map(|(first, last)| (sorted[first].value, sorted[last].value))
        .min_by(|a, b| width(a).total_cmp(&width(b)))
        .unwrap_or((sorted[0].value, sorted[sorted.len() - 1].value))
}
