//! `|A x + c|²` as `|R (x - x₀) + d|² + s`, where `R` is the triangular factor of `A`.
//!
//! Any `x₀` would do. It is near the least squares solution, so that `d` and `s` are of the size of the residuals
//! there and lose nothing to the size of the response.

use super::affine::{Affine, distribute_scalars};
use super::terms::is_present;
use super::{Notes, Shrunk, work};
use crate::graph::{Binary, Graph, Id};
use crate::linalg::Qr;

/// Up to this many unknowns, the triangle is quicker as scalars than as a matrix.
const AS_SCALARS: usize = 12;
/// Factoring takes about as long as three gradients for each unknown.
const WIDEST: usize = 512;
/// `A` is stored whole while it is factored. It may have this many times the numbers that computing `A x` reads,
const MOST_GROWTH: usize = 4;
/// or else this many.
const SMALL_MATRIX: usize = 1 << 18;

/// The weighted sum of the squares of `residual`. No weight is negative.
pub(super) fn shrink(graph: &mut Graph, residual: Id, weights: &[f64], notes: &mut Notes) -> Option<Shrunk> {
    let residual = distribute_scalars(graph, residual);
    let affine = Affine::of(graph, residual)?;
    let (rows, width) = (weights.len(), affine.unknowns.iter().map(|&id| graph.len(id)).sum::<usize>());
    let before = work(graph, &affine.steps);
    // Far more work than the rows need is shared with other sums, and would not be saved.
    let pays = (2 * width * width..=4 * MOST_GROWTH * rows * width).contains(&before);
    if !pays || width > WIDEST || rows * width > SMALL_MATRIX.max(MOST_GROWTH * before) {
        return None;
    }
    let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
    let weighted = |mut column: Vec<f64>| {
        column
            .iter_mut()
            .zip(&roots)
            .for_each(|(entry, &root)| *entry = if is_present(root) { *entry * root } else { 0.0 });
        column
    };
    let qr = Qr::of_columns(affine.columns(graph).map(|column| column.map(weighted)).collect::<Option<_>>()?);
    let mut offset = affine.offset(graph)?;
    let center: Vec<f64> = qr.solve(&qr.project(weighted(offset.clone())).0).iter().map(|x| -x).collect();
    for (column, x) in affine.columns(graph).zip(&center) {
        offset.iter_mut().zip(column?).for_each(|(total, entry)| *total += x * entry);
    }
    let (shifts, rest) = qr.project(weighted(offset));
    qr.triangle().iter().chain(&center).chain(&shifts).chain([&rest]).all(|x| x.is_finite()).then_some(())?;
    notes.push(format!("replaced {rows} squared residuals, linear in {width} numbers, by their QR factor"));

    let reduced = Reduced { triangle: qr.triangle(), center, shifts };
    let squares = match width {
        ..=AS_SCALARS => reduced.on_scalars(graph, &affine.unknowns),
        _ => reduced.on_a_vector(graph, &affine.unknowns),
    };
    Some(Shrunk { total: graph.number_op(rest, Binary::Add, squares), rows: width })
}

struct Reduced<'a> {
    triangle: &'a [f64],
    center: Vec<f64>,
    shifts: Vec<f64>,
}

impl Reduced<'_> {
    fn on_scalars(self, graph: &mut Graph, unknowns: &[Id]) -> Id {
        let mut moves = Vec::new();
        for &unknown in unknowns {
            let flat = graph.reshape(unknown, &[graph.len(unknown)]);
            for element in 0..graph.len(unknown) {
                let scalar = graph.slice(flat, 0, element, &[]);
                moves.push(graph.number_op(-self.center[moves.len()], Binary::Add, scalar));
            }
        }
        let mut total = graph.scalar(0.0);
        for (row, entries) in self.triangle.chunks_exact(moves.len()).enumerate() {
            let mut residual = graph.scalar(self.shifts[row]);
            for (&entry, &scalar) in entries.iter().zip(&moves).skip(row) {
                let product = graph.scaled(scalar, entry);
                residual = graph.binary(Binary::Add, residual, product);
            }
            let square = graph.mul(residual, residual);
            total = graph.binary(Binary::Add, total, square);
        }
        total
    }

    fn on_a_vector(self, graph: &mut Graph, unknowns: &[Id]) -> Id {
        let shape = [self.center.len(), 1];
        let (all, triangle) =
            (graph.concat(unknowns, 0, &shape), graph.numbers(&[shape[0]; 2], self.triangle.to_vec()));
        let (center, shifts) = (graph.numbers(&shape, self.center), graph.numbers(&shape, self.shifts));
        let moves = graph.binary(Binary::Sub, all, center);
        let product = graph.matmul(triangle, moves, [false; 2]);
        let residuals = graph.binary(Binary::Add, product, shifts);
        let squares = graph.mul(residuals, residuals);
        graph.sum_to(squares, &[])
    }
}
