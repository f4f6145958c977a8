use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn random(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn by_definition(a: &[f64], b: &[f64], [m, k, n]: [usize; 3], transpose: [bool; 2]) -> Vec<f64> {
    let a = |i, p| if transpose[0] { a[p * m + i] } else { a[i * k + p] };
    let b = |p, j| if transpose[1] { b[j * k + p] } else { b[p * n + j] };
    (0..m * n).map(|at| (0..k).map(|p| a(at / n, p) * b(p, at % n)).sum()).collect()
}

/// A well-conditioned lower triangular matrix with a positive diagonal.
fn lower(n: usize, seed: u64) -> Vec<f64> {
    let mut l = random(n * n, seed);
    for i in 0..n {
        l[i * n + i] += 4.0;
        l[i * n..][i + 1..n].fill(0.0);
    }
    l
}

fn with_nan_above(mut matrix: Vec<f64>, n: usize) -> Vec<f64> {
    (0..n).for_each(|i| matrix[i * n..][i + 1..n].fill(f64::NAN));
    matrix
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!((actual - expected).abs() < 1e-10, "{actual} is not {expected}");
    }
}

#[test]
fn products_match_the_definition_in_every_layout() {
    let sizes = [0, 1, 2, 5, 11, 37];
    for (m, k, n) in (0..216).map(|at| (sizes[at / 36], sizes[at / 6 % 6], sizes[at % 6])) {
        for transpose in [[false, false], [false, true], [true, false], [true, true]] {
            let (a, b) = (random(m * k, 1), random(k * n, 2));
            let mut out = vec![f64::NAN; m * n];
            matmul(&mut out, &a, &b, [m, k, n], transpose);
            assert_close(&out, &by_definition(&a, &b, [m, k, n], transpose));
        }
    }
}

#[test]
fn lu_solves_general_systems_and_leaves_singular_ones_not_finite() {
    for n in [0, 1, 2, 3, 9, 40] {
        let (mut matrix, x) = (random(n * n, 1), random(n, 2));
        // A first pivot of 0 needs an exchange.
        matrix.iter_mut().take(usize::from(n > 1)).for_each(|first| *first = 0.0);
        let (mut b, mut exchanges) = (by_definition(&matrix, &x, [n, n, 1], [false; 2]), vec![0; n]);
        lu(&mut matrix, &mut exchanges);
        solve_lu(&matrix, &exchanges, &mut b);
        assert_close(&b, &x);
    }
    let (mut singular, mut exchanges, mut b) = ([1.0, 2.0, 2.0, 4.0], [0; 2], [1.0, 1.0]);
    lu(&mut singular, &mut exchanges);
    solve_lu(&singular, &exchanges, &mut b);
    assert!(!b[0].is_finite());
}

#[test]
fn cholesky_refuses_what_is_not_positive_definite_or_finite() {
    assert!(!cholesky(&mut [1.0, 2.0, 2.0, 1.0], 2));
    assert!(!cholesky(&mut [1.0, 1.0, 1.0, 1.0], 2));
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        for (row, column) in [(0, 0), (1, 0), (39, 3), (39, 39)] {
            let l = lower(40, 3);
            let mut matrix = by_definition(&l, &l, [40; 3], [false, true]);
            matrix[row * 40 + column] = bad;
            assert!(!cholesky(&mut matrix, 40), "{bad} at {row}, {column}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cholesky_recovers_the_factor_from_the_lower_triangle(n in 0..60usize, seed: u64) {
        let l = lower(n, seed);
        let mut matrix = with_nan_above(by_definition(&l, &l, [n; 3], [false, true]), n);
        prop_assert!(cholesky(&mut matrix, n));
        assert_close(&matrix, &l);
    }

    #[test]
    fn solving_undoes_the_product(n in 0..60usize, columns in 0..5usize, transpose: bool, seed: u64) {
        let (l, x) = (lower(n, seed), random(n * columns, !seed));
        let mut b = by_definition(&l, &x, [n, n, columns], [transpose, false]);
        solve_lower(&with_nan_above(l, n), &mut b, n, columns, transpose);
        assert_close(&b, &x);
    }

    #[test]
    fn eigenpairs_rebuild_the_matrix(n in 1..40usize, rank in 0..50usize, seed: u64) {
        let factor = random(n * rank, seed);
        let matrix = by_definition(&factor, &factor, [n, rank, n], [false, true]);
        let (values, vectors) = symmetric_eigen(matrix.clone(), n).unwrap();
        let scaled: Vec<f64> = vectors.iter().enumerate().map(|(at, entry)| entry * values[at / n]).collect();
        assert_close(&by_definition(&vectors, &scaled, [n; 3], [true, false]), &matrix);
        assert_orthonormal(&vectors, n);
    }

    #[test]
    fn orthonormal_rows_keep_the_span(count in 0..20usize, width in 1..20usize, seed: u64) {
        let rows = random(count * width, seed);
        let mut basis = rows.repeat(2);
        orthonormalize(&mut basis, width);
        let rank = count.min(width);
        prop_assert_eq!(basis.len(), rank * width);
        assert_orthonormal(&basis, width);
        let weights = by_definition(&rows, &basis, [count, width, rank], [false, true]);
        assert_close(&by_definition(&weights, &basis, [count, rank, width], [false; 2]), &rows);
    }
}

#[track_caller]
fn assert_orthonormal(rows: &[f64], width: usize) {
    let n = rows.len() / width;
    let identity: Vec<f64> = (0..n * n).map(|at| f64::from(at % (n + 1) == 0)).collect();
    assert_close(&by_definition(rows, rows, [n, width, n], [false, true]), &identity);
}

#[test]
fn a_matrix_of_several_panels_is_factored_and_inverted() {
    for n in [0, 1, 17, 128, 129, 300] {
        let mut l = lower(n, 5);
        l.iter_mut().step_by(n + 1).for_each(|entry| *entry += 10.0);
        let mut matrix = vec![0.0; n * n];
        matmul(&mut matrix, &l, &l, [n; 3], [false, true]);
        let mut factor = with_nan_above(matrix.clone(), n);
        assert!(cholesky(&mut factor, n));
        assert_close(&factor, &l);
        invert_from_cholesky(&mut factor, n);
        matmul(&mut l, &factor, &matrix, [n; 3], [false; 2]);
        assert_close(&l, &(0..n * n).map(|at| f64::from(at % (n + 1) == 0)).collect::<Vec<_>>());
    }
}
