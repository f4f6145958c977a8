//! The Cholesky factorisation, triangular solves, and the inverse.

use faer::MatMut;

use super::product::{matmul, subtract_product, view};
use super::vector::{add_scaled, dot};

/// Rows or columns handled by plain loops between two matrix products.
const BLOCK: usize = 16;
/// Columns that go through one product with all the others, which is wide enough not to wait for memory.
const PANEL: usize = 8 * BLOCK;

/// Replaces the symmetric `matrix` (n × n) by its lower Cholesky factor.
///
/// Reads the lower triangle only and zeroes the upper. Returns false, leaving `matrix` in no useful
/// state, if it is not positive definite or not finite.
pub fn cholesky(matrix: &mut [f64], n: usize) -> bool {
    let matrix = &mut matrix[..n * n];
    for start in (0..n).step_by(BLOCK) {
        let end = n.min(start + BLOCK);
        let panel = start - start % PANEL;
        let (from, width) = if start == panel { (0, PANEL.min(n - start)) } else { (panel, end - start) };
        if start > 0 {
            let below = MatMut::from_row_major_slice_mut(&mut matrix[start * n..], n - start, n);
            let (done, rest) = below.split_at_col_mut(start);
            let done = done.as_ref().subcols(from, start - from);
            subtract_product(rest.subcols_mut(0, width), done, done.subrows(0, width).transpose());
        }
        // Column by column, so that the entries in the inner loop do not wait for one another.
        for j in start..end {
            let (row, below) = matrix[j * n..].split_at_mut(n);
            let pivot = row[j] - dot(&row[start..j], &row[start..j]);
            if !(pivot > 0.0 && pivot.is_finite()) {
                return false;
            }
            row[j] = pivot.sqrt();
            row[j + 1..].fill(0.0);
            let inverse = 1.0 / row[j];
            for i in 0..n - j - 1 {
                let other = &mut below[i * n..][..=j];
                other[j] = (other[j] - dot(&other[start..j], &row[start..j])) * inverse;
            }
        }
    }
    true
}

/// Replaces a lower Cholesky `factor` (n × n) by the whole inverse of the matrix that it came from.
///
/// By Takahashi's recurrence, from the last panel back: it needs no second matrix, and is nearly all products.
pub fn invert_from_cholesky(factor: &mut [f64], n: usize) {
    for start in (0..n).step_by(PANEL).rev() {
        let end = n.min(start + PANEL);
        let (width, rest) = (end - start, n - end);
        let panel: Vec<f64> = (start..n).flat_map(|row| &factor[row * n..][start..end]).copied().collect();
        let (corner, below) = panel.split_at(width * width);
        let mut inverse: Vec<f64> = (0..width * width).map(|at| f64::from(at % (width + 1) == 0)).collect();
        solve_lower(corner, &mut inverse, width, width, false);
        let [mut gains, mut side] = [(); 2].map(|()| vec![0.0; rest * width]);
        matmul(&mut gains, below, &inverse, [rest, width, width], [false; 2]);
        let known = view(factor, n, n, false).submatrix(end, end, rest, rest);
        let gains = view(&gains, rest, width, false);
        subtract_product(MatMut::from_row_major_slice_mut(&mut side, rest, width), known, gains);
        let mut corner = vec![0.0; width * width];
        matmul(&mut corner, &inverse, &inverse, [width; 3], [true, false]);
        let out = MatMut::from_row_major_slice_mut(&mut corner, width, width);
        subtract_product(out, gains.transpose(), view(&side, rest, width, false));
        for (row, entries) in (start..n).zip(corner.chunks_exact(width).chain(side.chunks_exact(width))) {
            for (column, &entry) in (start..=row).zip(entries) {
                (factor[row * n + column], factor[column * n + row]) = (entry, entry);
            }
        }
    }
}

/// Replaces `b` (n × `columns`) by the solution of `L x = b`, or of `L' x = b` if `transpose`.
///
/// Reads only the lower triangle of `l` (n × n).
pub fn solve_lower(l: &[f64], b: &mut [f64], n: usize, columns: usize, transpose: bool) {
    let (l, b) = (&l[..n * n], &mut b[..n * columns]);
    match (columns, transpose) {
        (0, _) => {}
        (1, false) => {
            for i in 0..n {
                b[i] = (b[i] - dot(&l[i * n..][..i], &b[..i])) / l[i * n + i];
            }
        }
        (1, true) => {
            for i in (0..n).rev() {
                b[i] /= l[i * n + i];
                let solved = b[i];
                add_scaled(&mut b[..i], -solved, &l[i * n..][..i]);
            }
        }
        (_, false) => substitute_forward(l, b, n, columns),
        (_, true) => substitute_backward(l, b, n, columns),
    }
}

fn substitute_forward(l: &[f64], b: &mut [f64], n: usize, columns: usize) {
    for start in (0..n).step_by(BLOCK) {
        let rows = BLOCK.min(n - start);
        let (solved, block) = b[..(start + rows) * columns].split_at_mut(start * columns);
        if start > 0 {
            subtract_product(
                MatMut::from_row_major_slice_mut(block, rows, columns),
                view(l, n, n, false).submatrix(start, 0, rows, start),
                view(solved, start, columns, false),
            );
        }
        for i in 0..rows {
            let (above, row) = block[..(i + 1) * columns].split_at_mut(i * columns);
            let factors = &l[(start + i) * n + start..];
            for j in 0..i {
                add_scaled(row, -factors[j], &above[j * columns..]);
            }
            row.iter_mut().for_each(|entry| *entry /= factors[i]);
        }
    }
}

fn substitute_backward(l: &[f64], b: &mut [f64], n: usize, columns: usize) {
    for start in (0..n).step_by(BLOCK).rev() {
        let rows = BLOCK.min(n - start);
        let end = start + rows;
        let (block, solved) = b[start * columns..].split_at_mut(rows * columns);
        if end < n {
            subtract_product(
                MatMut::from_row_major_slice_mut(block, rows, columns),
                view(l, n, n, true).submatrix(start, end, rows, n - end),
                view(solved, n - end, columns, false),
            );
        }
        for i in (0..rows).rev() {
            let (row, below) = block[i * columns..].split_at_mut(columns);
            let factors = &l[(start + i) * (n + 1)..];
            for j in 1..rows - i {
                add_scaled(row, -factors[j * n], &below[(j - 1) * columns..]);
            }
            row.iter_mut().for_each(|entry| *entry /= factors[0]);
        }
    }
}
