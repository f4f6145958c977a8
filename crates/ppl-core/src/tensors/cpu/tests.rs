//! Our own products against the definition, at every width of vector, and inside whole graphs.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulp::{Scalar, Scalar128b, Scalar512b, Simd};

use super::masked::MaskedRows;
use super::panels::{Matrix, Rows};
use crate::random_graphs::{assert_close, wiggles};
use crate::staging::{input, with_gradient};
use crate::tensors::tests::{devices, evaluated};
use crate::{Device, Value};

/// About half are 0.
fn entries(len: usize, seed: usize) -> Vec<f32> {
    wiggles(len, seed).into_iter().map(|x| (x * 37.0).sin().max(0.0) as f32).collect()
}

fn check_kernels(simd: impl Simd, [rows, inner, columns]: [usize; 3], transposed: [bool; 2], first: usize) {
    let (a, b, gate) = (entries(rows * inner, 1), entries(inner * columns, 2), entries(rows * columns, 3));
    let a = Matrix { numbers: &a, rows, columns: inner, transposed: transposed[0] };
    let b = Matrix { numbers: &b, rows: inner, columns, transposed: transposed[1] };
    let at = |m: Matrix<'_>, i, j| {
        f64::from(m.numbers[if m.transposed { j * m.rows + i } else { i * m.columns + j }])
    };
    let exact = |k: usize| (0..inner).map(|i| at(a, k / columns, i) * at(b, i, k % columns)).sum::<f64>();
    let wanted = first * columns..rows * columns;
    let widened = |out: Vec<f32>| out.into_iter().map(f64::from).collect::<Vec<_>>();
    for skips in [false, true] {
        let mut out = vec![f32::NAN; wanted.len()];
        assert!(simd.vectorize(Rows { a, b, skips, first, out: &mut out }));
        assert_close(&widened(out), &wanted.clone().map(exact).collect::<Vec<_>>(), 1e-5);
    }
    if transposed == [false, true] {
        let mut out = vec![-1.0; wanted.len()];
        simd.vectorize(MaskedRows { a, b: b.transpose(), gate: &gate, first, out: &mut out });
        let expected: Vec<f64> = wanted.map(|k| if gate[k] > 0.0 { exact(k) } else { -1.0 }).collect();
        assert_close(&widened(out), &expected, 1e-5);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(24) })]

    #[test]
    fn products_match_the_definition(rows in 1..20_usize, inner in 1..200_usize, columns in 1..200_usize) {
        let shape = [rows, inner, columns];
        for transposed in [[false, false], [false, true], [true, false], [true, true]] {
            check_kernels(Scalar, shape, transposed, 0);
            check_kernels(Scalar128b, shape, transposed, rows / 2);
            check_kernels(Scalar512b, shape, transposed, rows / 3);
        }
    }
}

const SIZES: [usize; 4] = [90, 101, 83, 97];

/// A network that is large enough for each kind of product, with its gradient.
fn network() -> Vec<Value> {
    let [rows, inputs, hidden, outputs] = SIZES;
    let all = [input(&[rows, inputs]), input(&[inputs, hidden]), input(&[hidden, outputs])];
    let output = (all[0].matmul(all[1]) / 10.0).relu().matmul(all[2]) / 10.0;
    with_gradient(output.softplus().sum(), &all).unwrap()
}

fn point() -> Vec<f64> {
    let len = SIZES.windows(2).map(|pair| pair[0] * pair[1]).sum();
    (0..len).map(|i: usize| f64::from(((i * i) as f32).sin())).collect()
}

fn cpus() -> impl Iterator<Item = Device> {
    devices().into_iter().filter(|device| !device.backend.is_gpu())
}

#[test]
fn a_network_has_the_native_gradient_on_any_number_of_threads() {
    let expected = evaluated(&Device::native(), &point(), network).unwrap();
    for device in cpus() {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| evaluated(&device, &point(), network).unwrap())
        });
        assert_close(&one, &expected, 1e-4);
        assert!(one == three, "on {device}");
    }
}

#[test]
fn skipping_a_zero_does_not_hide_an_infinity() {
    let mut point = vec![0.0; 2 * 100 * 100];
    point[100 * 100 + 7] = f64::INFINITY;
    for device in cpus() {
        let product =
            evaluated(&device, &point, || vec![input(&[100, 100]).matmul(input(&[100, 100]))]).unwrap();
        assert!(product.iter().enumerate().all(|(i, x)| x.is_nan() == (i % 100 == 7)), "on {device}");
    }
}
