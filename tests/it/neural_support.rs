//! What the tests of networks share, and the list of those that every device must pass.

use ppl::prelude::*;

pub fn normals(shape: &[usize], seed: u64) -> Array {
    let model = Model::new(|| sample!("x", Normal::new(0.0, 1.0).expand(shape))).seed(seed);
    ppl::eval(|| model.call()).unwrap()
}

pub fn mean(numbers: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = numbers.into_iter().fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    sum / count
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} against {expected} ± {tolerance}");
}

/// Holds the peak memory of `work(passes)` to that of a twentieth as many, and a few numbers for each pass.
/// It counts one thread's allocations, so other tests do not disturb it; parallel loops stay on that thread.
pub fn assert_level_memory(passes: usize, work: impl Fn(usize) + Sync) {
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let peak = |passes| alone.install(|| allocation_counter::measure(|| work(passes)).bytes_max);
    let [early, late] = [passes / 20, passes].map(peak);
    assert!(late <= early + early / 10 + 50 * passes as u64, "from {early} bytes to {late}");
}

/// Makes the tests for `$device`. Memory is watched over any `$passes`.
macro_rules! tests_on {
    ($device:expr $(, $passes:expr)?) => {
        $crate::neural_support::tests_on! {
            $device;
            neural::convolution_matches_loops()
            neural::a_linear_layer_finds_the_exact_posterior()
            neural::backprop_matches_least_squares()
            neural::nuts_matches_least_squares()
            neural::convolutions_tell_bars_apart()
            neural::other_threads_do_not_disturb_a_seed()
            $(neural::memory_stays_level($passes))?
            neural_vae::a_linear_vae_is_probabilistic_pca()
            neural_vae::a_bernoulli_vae_learns_two_pictures()
        }
    };
    ($device:expr; $($module:ident::$name:ident($($argument:expr)?))+) => {$(
        #[test]
        fn $name() {
            $crate::$module::$name(&$device $(, $argument)?);
        }
    )+};
}
pub(crate) use tests_on;
