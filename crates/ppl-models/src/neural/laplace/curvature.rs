//! The generalised Gauss-Newton matrix, as a sum of outer products of gradients.
//!
//! Only gradients in the weights are used, since a module does not show what its layers take. A block's Kronecker factors are
//! therefore its two partial traces, over its whole trace. For a dense layer they are those of K-FAC with each row weighted by the
//! size of its other factor (Gao et al., 2021), and they are exact wherever the block is a Kronecker product.

use ppl_core::Result;
use ppl_core::internal::linalg::symmetric_eigen;
use rand::RngExt;

use super::Curvature;
use super::blocks::Layout;
use super::fit::Fit;
use super::jacobian::Jacobian;
use crate::errors::error;
use crate::matrix::Matrix;
use crate::random::stream;

/// The most rows in a probe.
const MAX_BATCH: usize = 256;
/// About how many numbers of gradients are held, to be added up in one product.
const HELD: usize = 1 << 21;

pub(super) struct Spectrum {
    /// One for each weight, none negative.
    pub values: Vec<f64>,
    /// For each block, the eigenvectors of both its factors, as rows.
    pub bases: Vec<[Matrix; 2]>,
}

/// How many vectors of `len` numbers to hold at a time.
pub(super) fn held(len: usize) -> usize {
    (HELD / len).clamp(1, 1024)
}

pub(super) fn spectrum(
    layout: &Layout,
    jacobian: &mut Jacobian<'_>,
    fit: &Fit,
    probes: usize,
    seed: u64,
) -> Result<Spectrum> {
    let mut sums = Sums::new(layout);
    match &jacobian.features {
        Some(features) if layout.curvature == Curvature::Full => sums.add_last_layer(features, fit),
        _ => sums.add_probes(jacobian, fit, probes, seed)?,
    }
    sums.decomposed()
}

struct Sums<'a> {
    layout: &'a Layout,
    diagonal: Vec<f64>,
    factors: Vec<[Matrix; 2]>,
}

impl<'a> Sums<'a> {
    fn new(layout: &'a Layout) -> Self {
        let factors =
            layout.blocks.iter().map(|block| block.sides.map(|side| Matrix::zeros(side, side))).collect();
        Self { layout, diagonal: vec![0.0; layout.len], factors }
    }

    fn add_probes(&mut self, jacobian: &mut Jacobian<'_>, fit: &Fit, probes: usize, seed: u64) -> Result<()> {
        let ([rows, outputs], len) = (fit.shape(), self.layout.len);
        let is_exact = self.layout.curvature == Curvature::Full || rows * outputs <= probes;
        let batch = if is_exact { 1 } else { rows.div_ceil(probes).min(MAX_BATCH) };
        let repeats = if is_exact { outputs } else { (probes / rows).max(1) };
        let (mut rng, size) = (stream(!seed, 0), (repeats as f64).sqrt().recip());
        let (mut gradients, mut factors) = (Vec::new(), Vec::new());
        for (first, repeat) in
            (0..rows).step_by(batch).flat_map(|first| (0..repeats).map(move |repeat| (first, repeat)))
        {
            factors.clear();
            factors.extend((0..batch.min(rows - first) * outputs).map(|place| match is_exact {
                true => f64::from(place == repeat),
                false => size.copysign(rng.random::<f64>() - 0.5),
            }));
            (first..).zip(factors.chunks_exact_mut(outputs)).for_each(|(row, own)| fit.color(row, own));
            let start = gradients.len();
            gradients.resize(start + len, 0.0);
            jacobian.pull(first, &factors, &mut gradients[start..])?;
            if gradients.len() == held(len) * len || (first + batch >= rows && repeat + 1 == repeats) {
                self.add(&Matrix::owning(gradients.len() / len, std::mem::take(&mut gradients)));
            }
        }
        Ok(())
    }

    fn add(&mut self, gradients: &Matrix) {
        for gradient in gradients.data.chunks_exact(gradients.columns) {
            self.diagonal.iter_mut().zip(gradient).for_each(|(sum, x)| *sum += x * x);
        }
        for (block, [of_rows, of_columns]) in self.layout.blocks.iter().zip(&mut self.factors) {
            let stacked = block.stacked(gradients);
            *of_columns += &stacked.inner(&stacked);
            block.unstacked(&stacked).for_each(|part| *of_rows += &part.square());
        }
    }

    /// The full matrix of a last layer has a weighted Gram matrix for each pair of outputs, which saves a factor of their number.
    fn add_last_layer(&mut self, features: &Matrix, fit: &Fit) {
        let ([rows, outputs], width, len) = (fit.shape(), features.columns, self.layout.len);
        let [trace, full] = &mut self.factors[0];
        for first in (0..rows).step_by(held(width)) {
            let own = features.rows_at(&(first..rows.min(first + held(width))).collect::<Vec<_>>());
            for pair @ [a, b] in (0..outputs).flat_map(|a| (0..=a).map(move |b| [a, b])) {
                let weights: Vec<f64> =
                    (first..first + own.rows).map(|row| fit.information(row, pair)).collect();
                if weights.iter().all(|&weight| weight == 0.0) {
                    continue;
                }
                let gram = own.inner(&Matrix::from_fn(own.rows, width, |row, column| {
                    weights[row] * own.row(row)[column]
                }));
                for (place, entry) in gram.data.iter().enumerate() {
                    let (i, j) = (place / width * outputs + a, place % width * outputs + b);
                    full.data[i * len + j] += entry;
                    full.data[j * len + i] += if a == b { 0.0 } else { *entry };
                }
            }
        }
        trace.data[0] = full.trace();
    }

    fn decomposed(self) -> Result<Spectrum> {
        let overflow = || {
            error!(Numerical, "the curvature overflows; is the network trained, and on data of this scale?")
        };
        let eigen = |factor: Matrix| {
            let (values, vectors) =
                symmetric_eigen(factor.data.into_vec(), factor.rows).ok_or_else(overflow)?;
            Ok::<_, ppl_core::Error>((values, Matrix::owning(factor.rows, vectors)))
        };
        let (mut values, mut bases) = (self.diagonal, Vec::new());
        for (block, [of_rows, of_columns]) in self.layout.blocks.iter().zip(self.factors) {
            let trace = of_rows.trace().max(f64::MIN_POSITIVE);
            let (left, right) = (eigen(of_rows)?, eigen(of_columns)?);
            let products =
                left.0.iter().flat_map(|a| right.0.iter().map(move |b| a.max(0.0) / trace * b.max(0.0)));
            values[block.range()].iter_mut().zip(products).for_each(|(value, product)| *value = product);
            bases.push([left.1, right.1]);
        }
        values
            .iter()
            .all(|value| value.is_finite())
            .then_some(Spectrum { values, bases })
            .ok_or_else(overflow)
    }
}
