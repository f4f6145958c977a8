//! The QR factorisation of a tall matrix.

use super::vector::{add_scaled, dot};

/// A column counts as a mix of the earlier ones if less than this share of its length is left without them.
const DEPENDENT: f64 = 1e-9;
/// So it does if its part of a solution would be this many times as long as the whole.
const MOST_CANCELLED: f64 = 100.0;

/// By modified Gram-Schmidt. `Q` is not quite orthogonal when the columns are nearly dependent, but
/// [`project`](Self::project) applies it in a way that is as stable as Householder's reflections (Björck, 1967).
pub struct Qr {
    /// The columns of `Q`, each of length 1 or 0.
    units: Vec<Vec<f64>>,
    triangle: Vec<f64>,
}

impl Qr {
    /// The columns have one length, and may be dependent.
    pub fn of_columns(columns: Vec<Vec<f64>>) -> Self {
        let width = columns.len();
        let mut this = Self { units: Vec::with_capacity(width), triangle: vec![0.0; width * width] };
        for (j, mut column) in columns.into_iter().enumerate() {
            for (i, along) in this.remove_from(&mut column).into_iter().enumerate() {
                this.triangle[i * width + j] = along;
            }
            // Scaling first keeps the squares within range.
            let size = column.iter().fold(f64::MIN_POSITIVE, |size, entry| entry.abs().max(size));
            column.iter_mut().for_each(|entry| *entry /= size);
            let length = dot(&column, &column).sqrt();
            column.iter_mut().filter(|_| length > 0.0).for_each(|entry| *entry /= length);
            this.triangle[j * width + j] = size * length;
            this.units.push(column);
        }
        this
    }

    fn remove_from(&self, vector: &mut [f64]) -> Vec<f64> {
        let remove = |unit: &Vec<f64>| {
            let along = dot(unit, vector);
            add_scaled(vector, -along, unit);
            along
        };
        self.units.iter().map(remove).collect()
    }

    /// `R`, row by row.
    pub fn triangle(&self) -> &[f64] {
        &self.triangle
    }

    /// `Qᵀ vector`, and the squared length of the rest of the vector.
    pub fn project(&self, mut vector: Vec<f64>) -> (Vec<f64>, f64) {
        (self.remove_from(&mut vector), dot(&vector, &vector))
    }

    /// Solves `R x = projected`, with 0 for each column that depends on earlier ones.
    pub fn solve(&self, projected: &[f64]) -> Vec<f64> {
        let width = projected.len();
        let (mut x, length) = (vec![0.0; width], dot(projected, projected).sqrt());
        for (j, row) in self.triangle.chunks_exact(width).enumerate().rev() {
            let size =
                self.triangle.iter().skip(j).step_by(width).fold(0.0, |size, entry| entry.abs().max(size));
            let solved = (projected[j] - dot(row, &x)) / row[j];
            if row[j] > DEPENDENT * size && solved.abs() * size <= MOST_CANCELLED * length {
                x[j] = solved;
            }
        }
        x
    }
}
