//! The normal over the weights: its arrays in a file, and its predictions.

use std::ops::Range;

use ppl_core::internal::linalg::dot;
use ppl_core::{Array, Result, Value};

use super::blocks::Layout;
use super::curvature::{Spectrum, held};
use super::evidence::Best;
use super::jacobian::Jacobian;
use super::{Curvature, Expansion, LaplacePredictive};
use crate::matrix::Matrix;
use crate::neural::Layers;
use crate::neural::posterior::Posterior;
use crate::passes::{check_result, overflow};
use crate::random::{normals, stream};
use crate::rows::Rows;
use crate::stored::{Entries, Stored};

/// The sd along each eigenvector.
const SDS: &str = "laplace.sds";

fn basis_name(block: usize, side: usize) -> String {
    format!("laplace.{block}.{}", ["rows", "columns"][side])
}

/// The mean and variance of each output of each row, on the scale of training.
pub(in crate::neural) struct Moments {
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
}

pub(in crate::neural) struct Gaussian<'a> {
    posterior: &'a Posterior,
    predictive: LaplacePredictive,
    layout: Layout,
    sds: Vec<f64>,
    bases: Vec<[Matrix; 2]>,
}

impl<'a> Gaussian<'a> {
    pub(super) fn store(spectrum: Spectrum, best: &Best, stored: &mut Stored) {
        let sds = spectrum
            .values
            .iter()
            .map(|value| (value * best.sharpness + best.prior_precision).sqrt().recip());
        stored.insert(SDS, sds.collect::<Vec<_>>().into());
        for (block, pair) in spectrum.bases.iter().enumerate() {
            pair.iter()
                .enumerate()
                .for_each(|(side, basis)| stored.insert(&basis_name(block, side), basis.to_array()));
        }
    }

    pub fn restore(posterior: &'a Posterior, expansion: Expansion) -> Result<Self> {
        let (layout, stored) =
            (Layout::new(&posterior.plan, expansion.last, expansion.curvature)?, &posterior.stored);
        let basis = |block: usize, side: usize| {
            let size = layout.blocks[block].sides[side];
            stored
                .checked(&basis_name(block, side), &[size, size], Entries::Finite)
                .map(|own| Matrix::new(size, size, &own.to_f64()))
        };
        let bases = (0..layout.blocks.len())
            .map(|block| Ok([basis(block, 0)?, basis(block, 1)?]))
            .collect::<Result<_>>()?;
        let sds = stored.checked(SDS, &[layout.len], Entries::Positive)?.to_f64().into();
        Ok(Self { posterior, predictive: expansion.predictive, layout, sds, bases })
    }

    /// As [`Posterior::for_each_output`].
    pub fn predict(
        &self,
        x: &Rows,
        draws: usize,
        take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<Option<Moments>> {
        check_result(&[draws, self.layout.len])?;
        let mut offsets = Matrix::owning(
            draws,
            normals(draws * self.layout.len, &mut stream(self.posterior.header.seed, 0)),
        );
        self.stretch(&mut offsets);
        self.rotate(&mut offsets, false);
        match (self.predictive, self.layout.last) {
            (LaplacePredictive::MonteCarlo, None) => self.through_network(x, offsets, take).map(|()| None),
            // The last layer is linear as it is.
            (LaplacePredictive::MonteCarlo, Some(_)) => self.linearized(x, &offsets, take).map(|_| None),
            _ => self.linearized(x, &offsets, take).map(Some),
        }
    }

    fn through_network(
        &self,
        x: &Rows,
        offsets: Matrix,
        take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let (posterior, draws) = (self.posterior, offsets.rows);
        let offsets = Array::new([draws, self.layout.len], offsets.data.into_vec())?;
        let body = |pass: Value, x: Value| {
            let (offset, mut end) = (Value::from(&offsets).take(pass), 0);
            let layers = Layers::new(Ok(posterior.plan.clone()), |slot| {
                end += slot.size();
                posterior.stored.value(&slot.name) + offset.slice(end - slot.size()..end).reshape(&slot.shape)
            });
            layers.outputs(x)
        };
        posterior.run(x, 0, draws, body, take)
    }

    fn linearized(
        &self,
        x: &Rows,
        offsets: &Matrix,
        mut take: impl FnMut(usize, usize, &[f64]),
    ) -> Result<Moments> {
        let (posterior, outputs) = (self.posterior, self.posterior.plan.outputs());
        let (means, mut variances) = (posterior.central_outputs(x)?, Vec::new());
        let features = self.layout.last.map(|slot| posterior.features(slot, x)).transpose()?;
        let mut jacobian = Jacobian::new(posterior, &self.layout, x, features);
        let chunk = held(offsets.rows * outputs);
        for first in (0..x.count()).step_by(chunk) {
            let rows = first..x.count().min(first + chunk);
            let mut drawn = match &jacobian.features {
                Some(features) if self.layout.curvature != Curvature::Full => {
                    self.by_factors(&features.rows_at(&rows.collect::<Vec<_>>()), offsets, &mut variances)
                }
                _ => self.by_gradients(&mut jacobian, rows, offsets, &mut variances)?,
            };
            if let Some(place) =
                variances[first * outputs..].iter().position(|variance| !variance.is_finite())
            {
                return Err(overflow(first + place / outputs));
            }
            for (draw, own) in drawn.data.chunks_exact_mut(drawn.columns).enumerate() {
                own.iter_mut().zip(&means[first * outputs..]).for_each(|(shift, mean)| *shift += mean);
                (first..).zip(own.chunks_exact(outputs)).for_each(|(row, output)| take(draw, row, output));
            }
        }
        Ok(Moments { means, variances })
    }

    /// How far each of the `offsets` moves each output of the `rows`. Their variances are appended.
    fn by_gradients(
        &self,
        jacobian: &mut Jacobian<'_>,
        rows: Range<usize>,
        offsets: &Matrix,
        variances: &mut Vec<f64>,
    ) -> Result<Matrix> {
        let (outputs, len) = (self.posterior.plan.outputs(), self.layout.len);
        let (end, mut shifts) = (rows.end * outputs, Vec::new());
        for first in (rows.start * outputs..end).step_by(held(len)) {
            let mut gradients = Matrix::zeros(held(len).min(end - first), len);
            for (place, gradient) in (first..).zip(gradients.data.chunks_exact_mut(len)) {
                let factors: Vec<f64> =
                    (0..outputs).map(|output| f64::from(output == place % outputs)).collect();
                jacobian.pull(place / outputs, &factors, gradient)?;
            }
            shifts.extend(gradients.outer(offsets).data);
            self.rotate(&mut gradients, true);
            self.stretch(&mut gradients);
            variances.extend(gradients.data.chunks_exact(len).map(|row| dot(row, row)));
        }
        Ok(Matrix::owning(rows.len() * outputs, shifts).transposed())
    }

    /// The same for a last layer with diagonal or Kronecker-factored curvature, whose gradients need never be formed.
    fn by_factors(&self, features: &Matrix, offsets: &Matrix, variances: &mut Vec<f64>) -> Matrix {
        let as_layer =
            |numbers: &[f64]| Matrix::new(features.columns, numbers.len() / features.columns, numbers);
        let own = as_layer(&self.sds).squared();
        variances.extend(match &self.bases[..] {
            [[left, right]] => (&(&features.outer(left).squared() * &own) * &right.squared()).data,
            _ => (&features.squared() * &own).data,
        });
        Matrix::owning(
            offsets.rows,
            (0..offsets.rows).flat_map(|draw| (features * &as_layer(offsets.row(draw))).data).collect(),
        )
    }

    fn stretch(&self, vectors: &mut Matrix) {
        vectors.data.iter_mut().zip(self.sds.iter().cycle()).for_each(|(x, sd)| *x *= sd);
    }

    /// Takes each row of `vectors` `into` the basis of eigenvectors, or back out of it.
    fn rotate(&self, vectors: &mut Matrix, into: bool) {
        for (block, [left, right]) in self.layout.blocks.iter().zip(&self.bases) {
            let stacked = block.stacked(vectors);
            let half = if into { stacked.outer(right) } else { &stacked * right };
            for (vector, part) in vectors.data.chunks_exact_mut(self.layout.len).zip(block.unstacked(&half)) {
                vector[block.range()]
                    .copy_from_slice(&if into { left * &part } else { left.inner(&part) }.data);
            }
        }
    }
}
