//! The Hilbert-space approximation: fixed functions, whose weights have the kernel's spectral density as their variance.

use std::f64::consts::PI;

use ppl_core::internal::unravel;
use ppl_core::{Result, Value, concat};

use super::Kernel;
use super::approximation::MAX_BASIS;
use super::kernel::{Form, Step};
use crate::errors::{check_count, error};

#[derive(Clone, Debug)]
pub(super) struct Waves {
    /// Along each column.
    pub functions: usize,
    pub bounds: Vec<[f64; 2]>,
    /// The form and the columns of each part.
    parts: Vec<(Form, Vec<usize>)>,
    pub len: usize,
}

impl Waves {
    pub fn new(kernel: &Kernel, functions: usize, bounds: Vec<[f64; 2]>) -> Result<Self> {
        check_count("functions", functions)?;
        let unfit =
            [Form::Periodic, Form::RationalQuadratic, Form::White].into_iter().find(|&form| kernel.has(form));
        if let Some(what) =
            unfit.map(Form::name).or(kernel.steps.contains(&Step::Multiply).then_some("product"))
        {
            let advice = if unfit == Some(Form::White) {
                "give that as the noise of the data"
            } else {
                "use `Approximation::inducing`"
            };
            return Err(error!(
                Unsupported,
                "the Hilbert-space approximation cannot take a {what} kernel; {advice}"
            ));
        }
        if let Some(column) =
            bounds.iter().position(|[lower, upper]| !(lower < upper && (upper - lower).is_finite()))
        {
            return Err(error!(
                Numerical,
                "the box along column {column} is {:?}; rescale that column", bounds[column]
            ));
        }
        let parts: Vec<_> = kernel.parts.iter().map(|part| (part.form, part.columns(bounds.len()))).collect();
        let count = |(form, columns): &(Form, Vec<usize>)| match form {
            Form::Constant => 1,
            Form::Linear => columns.len(),
            _ => functions.saturating_pow(columns.len() as u32),
        };
        match parts.iter().map(count).fold(0, usize::saturating_add) {
            len @ ..=MAX_BASIS => Ok(Self { functions, bounds, parts, len }),
            _ => Err(error!(
                TooLarge,
                "{functions} functions along each column make more than {MAX_BASIS} in all; ask for fewer, give each part of the \
                 kernel fewer columns, or use `Approximation::inducing`"
            )),
        }
    }

    fn frequency(&self, column: usize, index: usize) -> f64 {
        PI * (index + 1) as f64 / (self.bounds[column][1] - self.bounds[column][0])
    }

    /// The log of the prior variance of each function's weight.
    pub fn log_variances(&self, kernel: &Kernel) -> Value {
        concat(kernel.parts.iter().zip(&self.parts).map(|(part, (form, columns))| match form {
            Form::Constant => part.hyperparameters[0].value().ln().reshape([1]),
            Form::Linear => part.hyperparameters[0].value().ln().broadcast_to([columns.len()]),
            _ => {
                let grid = vec![self.functions; columns.len()];
                let along = |(axis, &column): (usize, &usize)| {
                    (0..grid.iter().product())
                        .map(|at| self.frequency(column, unravel(at, &grid)[axis]))
                        .collect()
                };
                part.log_spectral_density(&columns.iter().enumerate().map(along).collect::<Vec<_>>())
            }
        }))
    }

    pub fn check_inside(&self, x: &[f64]) -> Result<()> {
        let (width, is_bounded) =
            (self.bounds.len(), |form: &Form| !matches!(form, Form::Constant | Form::Linear));
        let columns =
            || self.parts.iter().filter(|(form, _)| is_bounded(form)).flat_map(|(_, columns)| columns);
        for (row, point) in x.chunks_exact(width).enumerate() {
            if let Some(&column) =
                columns().find(|&&at| !(self.bounds[at][0]..=self.bounds[at][1]).contains(&point[at]))
            {
                return Err(error!(
                    InvalidArgument,
                    "row {row} of `x` holds {} in column {column}, outside the approximation's box {:?}; fit with a wider `boundary`",
                    point[column],
                    self.bounds[column]
                ));
            }
        }
        Ok(())
    }

    /// Point by point, the value of each function.
    pub fn values(&self, x: &[f64]) -> Vec<f64> {
        let mut all = Vec::with_capacity(x.len() / self.bounds.len() * self.len);
        for point in x.chunks_exact(self.bounds.len()) {
            for (form, columns) in &self.parts {
                match form {
                    Form::Constant => all.push(1.0),
                    Form::Linear => all.extend(columns.iter().map(|&column| point[column])),
                    _ => all.extend(columns.iter().fold(vec![1.0], |products, &column| {
                        let [lower, upper] = self.bounds[column];
                        let wave = |index| {
                            (self.frequency(column, index) * (point[column] - lower)).sin()
                                * (2.0 / (upper - lower)).sqrt()
                        };
                        let waves: Vec<f64> = (0..self.functions).map(wave).collect();
                        products
                            .iter()
                            .flat_map(|product| waves.iter().map(move |wave| product * wave))
                            .collect()
                    })),
                }
            }
        }
        all
    }
}
