//! The family of normal vectors.

use std::f64::consts::PI;

use libm::lgamma;
use ppl_core::dist::{InverseWishart, MultivariateStudentT};
use ppl_core::internal::linalg::add_scaled;
use ppl_core::{Array, Data, Result};

use super::data::{MAX_COLUMNS, check_positives, definite, reals, root};
use super::file::{Packed, evidence_and_file, getters};
use crate::errors::{check_between, error};
use crate::matrix::Matrix;

/// The mean and the covariance of normal vectors. The covariance is `InverseWishart(df, scale_matrix)`, and given it the mean is
/// normal about `mean`, with that covariance over `weight`.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_models::conjugate::NormalInverseWishart;
/// let fit = NormalInverseWishart::new([0.0, 0.0], 1.0, 4.0, 1.0)?.update([[1.0, 2.0], [2.0, 4.0]])?;
/// assert_eq!(fit.mean(), [1.0, 2.0]);
/// assert!(ppl::eval(|| fit.predictive().log_prob([1.5, 3.0]))?.item()? > -3.0);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct NormalInverseWishart {
    mean: Vec<f64>,
    weight: f64,
    df: f64,
    scale: Matrix,
    log_evidence: f64,
}

impl NormalInverseWishart {
    /// `df` is above the number of columns less 1. A number or a vector will do for a diagonal `scale_matrix`.
    pub fn new(mean: impl Data, weight: f64, df: f64, scale_matrix: impl Data) -> Result<Self> {
        let mean = reals("mean", mean, 1)?;
        check_between("entries of mean", mean.len(), 1, MAX_COLUMNS)
            .and(check_positives([("weight", weight), ("df", df)]))?;
        if df <= (mean.len() - 1) as f64 {
            return Err(error!(
                InvalidParameter,
                "`df` is {df}, but must be above {} for {} columns",
                mean.len() - 1,
                mean.len()
            ));
        }
        Ok(Self {
            scale: definite("scale_matrix", scale_matrix, mean.len())?,
            mean,
            weight,
            df,
            log_evidence: 0.0,
        })
    }

    /// The posterior after a vector, or rows of them.
    pub fn update(&self, values: impl Data) -> Result<Self> {
        let (width, mut values) = (self.mean.len(), reals("values", values, self.mean.len())?);
        let (rows, mut centre) = (values.len() / width, vec![0.0; width]);
        let (count, weight) = (rows as f64, self.weight + rows as f64);
        values.chunks_exact(width).for_each(|row| add_scaled(&mut centre, count.recip(), row));
        values.chunks_exact_mut(width).for_each(|row| add_scaled(row, -1.0, &centre));
        let gap: Vec<f64> = centre.iter().zip(&self.mean).map(|(own, prior)| own - prior).collect();
        values.extend(gap.iter().map(|own| own * (count * self.weight / weight).sqrt()));
        let deviations = Matrix::owning(rows + 1, values);
        let mut next = Self {
            weight,
            df: self.df + count,
            scale: deviations.inner(&deviations) + &self.scale,
            ..self.clone()
        };
        add_scaled(&mut next.mean, count / weight, &gap);
        next.log_evidence +=
            next.log_normalizer() - self.log_normalizer() - 0.5 * count * width as f64 * PI.ln();
        next.checked()
    }

    fn log_normalizer(&self) -> f64 {
        let gammas: f64 = (0..self.mean.len()).map(|column| lgamma(0.5 * (self.df - column as f64))).sum();
        gammas
            - self.df * root(&self.scale).map_or(f64::NAN, |lower| lower.log_diagonal())
            - 0.5 * self.mean.len() as f64 * self.weight.ln()
    }

    #[track_caller]
    fn student(&self, share: f64) -> MultivariateStudentT {
        let df = self.df - (self.mean.len() - 1) as f64;
        MultivariateStudentT::new(df, &self.mean, (self.scale.clone() * (share / df)).to_array())
    }

    /// Of the mean, with the covariance integrated out.
    #[track_caller]
    pub fn posterior(&self) -> MultivariateStudentT {
        self.student(self.weight.recip())
    }

    /// Of the covariance.
    #[track_caller]
    pub fn covariance_posterior(&self) -> InverseWishart {
        InverseWishart::new(self.df, self.scale_matrix())
    }

    /// Of a new vector.
    #[track_caller]
    pub fn predictive(&self) -> MultivariateStudentT {
        self.student(1.0 + self.weight.recip())
    }

    /// The centre of the mean's posterior.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// Of the covariance's posterior.
    pub fn scale_matrix(&self) -> Array {
        self.scale.to_array()
    }

    getters! {
        /// The prior's, plus the number of rows.
        weight;
        /// The prior's, plus the number of rows.
        df;
    }
    evidence_and_file!();
}

impl Packed for NormalInverseWishart {
    const KIND: &str = "normal-inverse-Wishart posterior";

    fn pack(&self) -> Vec<f64> {
        [&self.mean[..], &self.scale.data, &[self.weight, self.df, self.log_evidence]].concat()
    }

    fn parse(numbers: &[f64]) -> Option<Result<Self>> {
        let (arrays, &[weight, df, log_evidence]) = numbers.split_last_chunk()?;
        let (mean, scale) = arrays.split_at(arrays.len().isqrt());
        let scale = Array::new([mean.len(); 2], scale.to_vec()).ok()?;
        Some(Self::new(mean, weight, df, scale).map(|own| Self { log_evidence, ..own }))
    }
}
