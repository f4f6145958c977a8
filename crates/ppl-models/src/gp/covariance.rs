//! A kernel's formula, compiled for a tile of pairs and run over matrices of any size.

use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ppl_core::internal::linalg::add_scaled;
use ppl_core::internal::{Staged, input, with_gradient};
use ppl_core::{Result, Value, stack};
use rustc_hash::FxHashMap;

use super::Kernel;
use super::hyperparameter::Given;

/// What a compiled function is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Job {
    /// The rows of each side. With none on the right, it gives the left's variances, without white noise and with it.
    sides: [usize; 2],
    /// Whether it takes a weight for each result, and gives the gradient of their weighted sum.
    differentiates: bool,
}

/// Points are rows of `width` numbers, end to end. `theta` starts with the numbers of the kernel.
pub(super) struct Covariance {
    pub kernel: Kernel,
    pub width: usize,
    /// Of the kernel's numbers.
    pub len: usize,
    compiled: Mutex<FxHashMap<Job, Staged<'static, ()>>>,
}

impl fmt::Debug for Covariance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)
    }
}

impl Kernel {
    /// With its numbers taken from a vector.
    pub(super) fn reading(&self, theta: Value) -> Self {
        self.with(|start, len| Given::Value(theta.slice(start..start + len)))
    }
}

impl Covariance {
    pub fn new(kernel: Kernel, width: usize) -> Self {
        Self { len: kernel.numbers().len(), kernel, width, compiled: Mutex::default() }
    }

    /// Of each of `a` with each of `b`.
    pub fn cross(&self, theta: &[f64], a: &[f64], b: &[f64]) -> Result<Vec<f64>> {
        let mut out = vec![0.0; a.len() / self.width * (b.len() / self.width)];
        self.fill(theta, [a, b], false, &mut out).map(|()| out)
    }

    /// Writes at least the lower triangle of the covariance of `x`, white noise included.
    pub fn fill_lower(&self, theta: &[f64], x: &[f64], out: &mut [f64]) -> Result<()> {
        self.fill(theta, [x, x], true, out)?;
        let [_, variances] = self.variances(theta, x)?;
        out.iter_mut().step_by(variances.len() + 1).zip(variances).for_each(|(entry, own)| *entry = own);
        Ok(())
    }

    /// Without white noise, and with it.
    pub fn variances(&self, theta: &[f64], x: &[f64]) -> Result<[Vec<f64>; 2]> {
        let mut both = [Vec::new(), Vec::new()];
        self.each_tile(theta, [x, &[]], false, None, |[rows, _], tile| {
            both.iter_mut()
                .zip(tile.chunks(tile.len() / 2))
                .for_each(|(all, own)| all.extend(&own[..rows.len()]));
        })?;
        Ok(both)
    }

    /// Adds the gradient of `Σ weights[i, j] k(aᵢ, bⱼ)`.
    pub fn add_cross_gradient(
        &self,
        theta: &[f64],
        [a, b]: [&[f64]; 2],
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let stride = b.len() / self.width;
        let weigh = |row: usize, columns: Range<usize>, out: &mut [f64]| {
            out.copy_from_slice(&weights[row * stride..][columns])
        };
        self.add_gradient(theta, [a, b], false, &weigh, gradient)
    }

    /// The same for the matrix of [`fill_lower`](Self::fill_lower), with symmetric weights.
    pub fn add_symmetric_gradient(
        &self,
        theta: &[f64],
        x: &[f64],
        weights: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let n = x.len() / self.width;
        let weigh = |row: usize, columns: Range<usize>, out: &mut [f64]| {
            add_scaled(out, 2.0, &weights[row * n..][columns.start..row.clamp(columns.start, columns.end)]);
        };
        self.add_gradient(theta, [x, x], true, &weigh, gradient)?;
        self.add_variance_gradient(theta, x, |row| weights[row * (n + 1)], gradient)
    }

    /// The same for the variances with white noise.
    pub fn add_variance_gradient(
        &self,
        theta: &[f64],
        x: &[f64],
        weight: impl Fn(usize) -> f64,
        gradient: &mut [f64],
    ) -> Result<()> {
        self.add_gradient(theta, [x, &[]], false, &|row, _, out| out[0] = weight(row), gradient)
    }

    fn add_gradient(
        &self,
        theta: &[f64],
        points: [&[f64]; 2],
        is_lower: bool,
        weigh: &Weigh<'_>,
        gradient: &mut [f64],
    ) -> Result<()> {
        self.each_tile(theta, points, is_lower, Some(weigh), |_, own| add_scaled(gradient, 1.0, &own[1..]))
    }

    fn fill(&self, theta: &[f64], points: [&[f64]; 2], is_lower: bool, out: &mut [f64]) -> Result<()> {
        let (stride, side) = (points[1].len() / self.width, self.side(points[1]));
        self.each_tile(theta, points, is_lower, None, |[rows, columns], tile| {
            for (row, own) in rows.zip(tile.chunks_exact(side)) {
                out[row * stride..][columns.clone()].copy_from_slice(&own[..columns.len()]);
            }
        })
    }

    /// Few sizes, so that few functions are compiled, and small enough for a tile's arrays to stay in the cache.
    fn side(&self, points: &[f64]) -> usize {
        match points.len() / self.width {
            count @ ..=1 => count,
            49.. if self.width <= 64 => 48,
            _ => 16,
        }
    }

    /// A tile that is not full is padded with its last point, and with weights of 0.
    fn each_tile(
        &self,
        theta: &[f64],
        points: [&[f64]; 2],
        is_lower: bool,
        weigh: Option<&Weigh<'_>>,
        mut take: impl FnMut([Range<usize>; 2], &[f64]),
    ) -> Result<()> {
        let (width, sides) = (self.width, points.map(|own| self.side(own)));
        let staged = self.compiled(Job { sides, differentiates: weigh.is_some() })?;
        let (mut evaluator, mut inputs) = (staged.evaluator(), vec![0.0; staged.input_len()]);
        inputs[..self.len].copy_from_slice(&theta[..self.len]);
        let tiles = |which: usize| {
            let (count, side) = (points[which].len() / width, sides[which].max(1));
            (0..count.max(1)).step_by(side).map(move |start| start..count.min(start + side))
        };
        for rows in tiles(0) {
            for columns in tiles(1).take_while(|columns| !is_lower || columns.start <= rows.start) {
                let mut rest = &mut inputs[self.len..];
                for ((range, side), points) in [&rows, &columns].into_iter().zip(sides).zip(points) {
                    let own = rest.split_off_mut(..side * width).expect("each side has inputs");
                    for (column, own) in own.chunks_exact_mut(side.max(1)).enumerate() {
                        let point = |place: usize| (range.start + place).min(range.end - 1);
                        own.iter_mut()
                            .enumerate()
                            .for_each(|(place, own)| *own = points[point(place) * width + column]);
                    }
                }
                if let Some(weigh) = weigh {
                    rest.fill(0.0);
                    let tile = rows.clone().zip(rest.chunks_exact_mut(sides[1].max(1)));
                    tile.for_each(|(row, out)| weigh(row, columns.clone(), &mut out[..columns.len().max(1)]));
                }
                take([rows.clone(), columns], evaluator.eval(&inputs)?.0);
            }
        }
        Ok(())
    }

    fn compiled(&self, job: Job) -> Result<Staged<'static, ()>> {
        let mut all = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(staged) = all.get(&job) {
            return Ok(staged.clone());
        }
        let (kernel, len, width) = (self.kernel.clone(), self.len, self.width);
        let staged = Staged::new(job.differentiates, &[], move || {
            let theta = input(&[len]);
            let columns = |rows: usize| (0..width).map(|_| input(&[rows])).collect::<Vec<_>>();
            let (kernel, a) = (kernel.reading(theta), columns(job.sides[0]));
            let result = match job.sides[1] {
                0 if job.differentiates => kernel.variances(&a)[1],
                0 => stack(kernel.variances(&a)),
                rows => kernel.table(&a, &columns(rows)),
            };
            match job.differentiates {
                true => Ok((with_gradient((result * input(&result.shape())).sum(), &[theta])?, ())),
                false => Ok((vec![result], ())),
            }
        })?;
        Ok(all.entry(job).or_insert(staged).clone())
    }
}

/// Writes the weights of a row at some columns, over zeros.
type Weigh<'a> = dyn Fn(usize, Range<usize>, &mut [f64]) + 'a;
