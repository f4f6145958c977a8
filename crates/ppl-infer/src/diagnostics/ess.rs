//! Effective sample size, by Geyer's initial monotone sequence.

use realfft::RealFftPlanner;

use super::moments::{Variances, dot};

/// Chains that mix need only a few lags, which are cheapest one by one. Past this many, an FFT gives them all.
const DIRECT_LAGS: usize = 96;

/// The effective sample size of chains of `length` draws laid end to end, which it centres.
pub(super) fn effective_size(chains: &mut [f64], length: usize, planner: &mut RealFftPlanner<f64>) -> f64 {
    let size = chains.len() as f64;
    let Variances { within, total } = Variances::centring(chains, length);
    if total == 0.0 {
        // Ties can put every draw on one side of a quantile, which then has no Monte Carlo error.
        return size;
    }
    let mut all_lags = None;
    let mut correlation = |lag: usize| {
        let products = match lag {
            0 => return 1.0,
            1..DIRECT_LAGS => lagged_products(chains, length, lag),
            _ => all_lags.get_or_insert_with(|| all_lagged_products(chains, length, planner))[lag],
        };
        1.0 - (within - products / size) / total
    };

    let last_pair = length.saturating_sub(3) / 2;
    let (mut time, mut ceiling) = (-1.0, f64::INFINITY);
    for k in 0..=last_pair {
        let even = correlation(2 * k);
        let pair = even + correlation(2 * k + 1);
        if pair <= 0.0 || k == last_pair {
            time += if even > 0.0 || pair >= 0.0 { even } else { 0.0 };
            break;
        }
        ceiling = pair.min(ceiling);
        time += 2.0 * ceiling;
    }
    size / time.max(size.log10().recip())
}

/// The sum, over all chains, of the products of draws `lag` apart.
pub(super) fn lagged_products(chains: &[f64], length: usize, lag: usize) -> f64 {
    chains.chunks_exact(length).map(|chain| dot(&chain[..length - lag], &chain[lag..])).sum()
}

/// [`lagged_products`] at every lag below `length`.
pub(super) fn all_lagged_products(
    chains: &[f64],
    length: usize,
    planner: &mut RealFftPlanner<f64>,
) -> Vec<f64> {
    let padded = (2 * length).next_power_of_two();
    let (forward, inverse) = (planner.plan_fft_forward(padded), planner.plan_fft_inverse(padded));
    let (mut signal, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
    let mut power = inverse.make_input_vec();
    for chain in chains.chunks_exact(length) {
        signal[..length].copy_from_slice(chain);
        signal[length..].fill(0.0);
        forward.process(&mut signal, &mut spectrum).expect("the plan made the buffers");
        for (power, amplitude) in power.iter_mut().zip(&spectrum) {
            power.re += amplitude.norm_sqr() / padded as f64;
        }
    }
    inverse
        .process(&mut power, &mut signal)
        .expect("the plan made the buffers, and a power spectrum is real");
    signal.truncate(length);
    signal
}
