//! Matrices by value, over the core's linear algebra. Small ones take no allocation.

use std::ops::{Add, AddAssign, Mul, Sub};

use ppl_core::Array;
use ppl_core::internal::linalg::{add_scaled, dot, matmul, semidefinite_root, solve_lower};
use smallvec::{SmallVec, smallvec};

/// Row by row. A vector is one column.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub data: SmallVec<[f64; 16]>,
}

impl Matrix {
    #[inline]
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, data: smallvec![0.0; rows * columns] }
    }

    #[inline]
    pub fn new(rows: usize, columns: usize, data: &[f64]) -> Self {
        Self { rows, columns, data: SmallVec::from_slice(&data[..rows * columns]) }
    }

    /// Unless the memory cannot be had.
    pub fn try_zeros(rows: usize, columns: usize) -> Option<Self> {
        Vec::<f64>::new().try_reserve_exact(rows * columns).ok()?;
        Some(Self::owning(rows, vec![0.0; rows * columns]))
    }

    /// There is at least one row.
    pub fn owning(rows: usize, data: Vec<f64>) -> Self {
        Self { rows, columns: data.len() / rows, data: SmallVec::from_vec(data) }
    }

    pub fn vector(data: &[f64]) -> Self {
        Self::new(data.len(), 1, data)
    }

    #[inline]
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for (row, own) in matrix.data.chunks_exact_mut(columns.max(1)).enumerate() {
            own.iter_mut().enumerate().for_each(|(column, own)| *own = entry(row, column));
        }
        matrix
    }

    /// In place, with any entries.
    #[inline]
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        if self.data.len() != rows * columns {
            self.data.resize(rows * columns, 0.0);
        }
    }

    #[inline]
    pub fn assign(&mut self, rows: usize, columns: usize, data: &[f64]) {
        self.reshape(rows, columns);
        self.data.copy_from_slice(&data[..rows * columns]);
    }

    #[inline]
    pub fn set_product(&mut self, a: &Self, b: &Self) {
        self.reshape(a.rows, b.columns);
        matmul(&mut self.data, &a.data, &b.data, [a.rows, a.columns, b.columns], [false; 2]);
    }

    /// `sums += self · vector`.
    #[inline]
    pub fn add_times(&self, vector: &[f64], sums: &mut [f64]) {
        sums.iter_mut()
            .zip(self.data.chunks_exact(self.columns.max(1)))
            .for_each(|(sum, row)| *sum += dot(row, vector));
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |row, column| f64::from(row == column))
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.data[row * self.columns..][..self.columns]
    }

    pub fn rows_at(&self, rows: &[usize]) -> Self {
        Self::from_fn(rows.len(), self.columns, |row, column| self.row(rows[row])[column])
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self.row(column)[row])
    }

    #[inline]
    fn product(&self, other: &Self, sizes: [usize; 3], transpose: [bool; 2]) -> Self {
        let mut product = Self::zeros(sizes[0], sizes[2]);
        matmul(&mut product.data, &self.data, &other.data, sizes, transpose);
        product
    }

    /// `self · otherᵀ`.
    pub fn outer(&self, other: &Self) -> Self {
        self.product(other, [self.rows, self.columns, other.rows], [false, true])
    }

    /// `selfᵀ · other`.
    pub fn inner(&self, other: &Self) -> Self {
        self.product(other, [self.columns, self.rows, other.columns], [true, false])
    }

    /// The covariance that it is a root of.
    pub fn square(&self) -> Self {
        self.outer(self)
    }

    /// Each entry times itself.
    pub fn squared(&self) -> Self {
        Self { data: self.data.iter().map(|x| x * x).collect(), ..*self }
    }

    /// Unless it is not a covariance.
    pub fn root(&self) -> Option<Self> {
        Some(Self::new(self.rows, self.rows, &semidefinite_root(&self.data, self.rows, |_| 0.0)?))
    }

    /// The solution `x` of `self · x = right`, for a lower triangle, or of `selfᵀ · x = right`.
    pub fn solve_lower(&self, mut right: Self, transpose: bool) -> Self {
        solve_lower(&self.data, &mut right.data, self.rows, right.columns, transpose);
        right
    }

    pub fn diagonal(&self) -> impl Iterator<Item = f64> {
        self.data.iter().step_by(self.columns + 1).copied()
    }

    pub fn trace(&self) -> f64 {
        self.diagonal().sum()
    }

    /// The log determinant of a triangle.
    pub fn log_diagonal(&self) -> f64 {
        self.diagonal().map(f64::ln).sum()
    }

    pub fn is_finite(&self) -> bool {
        self.data.iter().all(|x| x.is_finite())
    }

    pub fn to_array(&self) -> Array {
        Array::new([self.rows, self.columns], self.data.to_vec()).expect("a matrix has its shape")
    }
}

impl Mul<&Matrix> for &Matrix {
    type Output = Matrix;

    #[inline]
    fn mul(self, other: &Matrix) -> Matrix {
        self.product(other, [self.rows, self.columns, other.columns], [false; 2])
    }
}

impl Mul<f64> for Matrix {
    type Output = Self;

    fn mul(mut self, factor: f64) -> Self {
        self.data.iter_mut().for_each(|entry| *entry *= factor);
        self
    }
}

impl AddAssign<&Self> for Matrix {
    fn add_assign(&mut self, other: &Self) {
        add_scaled(&mut self.data, 1.0, &other.data);
    }
}

impl Add<&Self> for Matrix {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        self += other;
        self
    }
}

impl Sub<&Self> for Matrix {
    type Output = Self;

    fn sub(mut self, other: &Self) -> Self {
        add_scaled(&mut self.data, -1.0, &other.data);
        self
    }
}
