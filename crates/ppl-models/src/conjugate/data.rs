//! Observations and parameters, checked.

use ppl_core::internal::linalg::cholesky;
use ppl_core::{Array, Data, Error, ErrorKind, Result};

use crate::errors::error;
use crate::matrix::Matrix;
use crate::rows::Rows;

/// Squares and their sums stay finite below this.
const LARGEST: f64 = 1e100;
/// Past this an f64 soon starts to skip whole numbers.
const MAX_COUNT: f64 = 9e15;
pub(super) const MAX_COLUMNS: usize = 10_000;

fn array(name: &str, data: impl Data) -> Result<Array> {
    data.to_array().map_err(|cause| Error::new(cause.kind(), format!("`{name}`: {cause}")))
}

/// Any number of rows of `width` numbers that pass the `test`, end to end. One row needs no axis of rows.
fn checked(
    name: &'static str,
    data: impl Data,
    width: usize,
    kind: ErrorKind,
    test: impl Fn(f64) -> bool,
    rule: &str,
) -> Result<Vec<f64>> {
    let given = array(name, data)?;
    let given = match *given.shape() {
        [0] | [0, _] => return Ok(Vec::new()),
        [] if width == 1 => given.reshape([1])?,
        [len] if len == width || width == 1 => given,
        [_, len] if len == width => given,
        ref shape if width == 1 => {
            return Err(error!(Shape, "`{name}` has shape {shape:?}, but needs a number or a vector"));
        }
        ref shape => {
            return Err(error!(
                Shape,
                "`{name}` has shape {shape:?}, but needs one or more rows of {width} numbers"
            ));
        }
    };
    Rows::new(name, &given)?.require(kind, test, rule)?;
    Ok(given.to_f64().into_owned())
}

pub(super) fn reals(name: &'static str, data: impl Data, width: usize) -> Result<Vec<f64>> {
    checked(
        name,
        data,
        width,
        ErrorKind::InvalidArgument,
        |own| own.abs() < LARGEST,
        "must be under 1e100 in size",
    )
}

pub(super) fn positives(name: &'static str, data: impl Data, kind: ErrorKind) -> Result<Vec<f64>> {
    checked(name, data, 1, kind, is_in_range, "must be positive, from 1e-100 to 1e100")
}

pub(super) fn counts(name: &'static str, data: impl Data, width: usize) -> Result<Vec<f64>> {
    checked(
        name,
        data,
        width,
        ErrorKind::OutsideSupport,
        |own| (0.0..=MAX_COUNT).contains(&own) && own.fract() == 0.0,
        "must be a whole number from 0 to 9e15",
    )
}

/// One for each of `len` entries of `other`, from as many or from one for all.
pub(super) fn matched(name: &str, numbers: Vec<f64>, other: &str, len: usize) -> Result<Vec<f64>> {
    match numbers.len() {
        own if own == len => Ok(numbers),
        1 => Ok(vec![numbers[0]; len]),
        own => Err(error!(Shape, "`{name}` has {own} entries, but `{other}` has {len}")),
    }
}

fn is_in_range(number: f64) -> bool {
    (LARGEST.recip()..=LARGEST).contains(&number)
}

/// For the parameters of a prior.
pub(super) fn check_positives<const N: usize>(parameters: [(&str, f64); N]) -> Result<()> {
    match parameters.into_iter().find(|&(_, own)| !is_in_range(own)) {
        Some((name, own)) => {
            Err(error!(InvalidParameter, "`{name}` is {own:?}, but must be positive, from 1e-100 to 1e100"))
        }
        None => Ok(()),
    }
}

/// A positive definite matrix, from one, or from its diagonal as a vector or a number.
pub(super) fn definite(name: &'static str, data: impl Data, n: usize) -> Result<Matrix> {
    let given = array(name, data)?;
    if given.shape().len() < 2 {
        let diagonal = matched(name, positives(name, given, ErrorKind::InvalidParameter)?, "mean", n)?;
        return Ok(Matrix::from_fn(n, n, |row, column| if row == column { diagonal[row] } else { 0.0 }));
    }
    if given.shape() != [n, n] {
        return Err(error!(Shape, "`{name}` has shape {:?}, but needs [{n}, {n}]", given.shape()));
    }
    let matrix = Matrix::owning(n, reals(name, given, n)?);
    let is_mirrored = |row: usize, column: usize| {
        (matrix.row(row)[column] - matrix.row(column)[row]).abs()
            <= 1e-9 * (matrix.row(row)[row] * matrix.row(column)[column]).sqrt()
    };
    match root(&matrix).is_some() && (0..n * n).all(|at| is_mirrored(at / n, at % n)) {
        true => Ok(matrix),
        false => Err(error!(InvalidParameter, "`{name}` must be symmetric and positive definite")),
    }
}

pub(super) fn root(matrix: &Matrix) -> Option<Matrix> {
    let mut lower = matrix.clone();
    cholesky(&mut lower.data, matrix.rows).then_some(lower)
}

/// The count, the mean and the sum of squares about it.
pub(super) fn summary(values: &[f64]) -> [f64; 3] {
    let (count, first) = (values.len() as f64, values.first().copied().unwrap_or(0.0));
    let mean = first + values.iter().map(|own| own - first).sum::<f64>() / count.max(1.0);
    [count, mean, values.iter().map(|own| (own - mean).powi(2)).sum()]
}
