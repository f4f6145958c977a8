//! Tests for positive definiteness without failing, so that an error can name the parameter at fault.

use std::sync::Arc;

use crate::error::EvalError;
use crate::graph::{Custom, Workspace};
use crate::{Value, linalg};

/// 1 for each of the square `matrices` that has a Cholesky factor.
pub(super) fn is_positive_definite(matrices: Value) -> Value {
    let batch = &matrices.shape()[..matrices.rank().saturating_sub(2)];
    matrices.detach().custom(Arc::new(Definite { len: matrices.last_len() }), batch)
}

#[derive(Clone)]
struct Definite {
    len: usize,
}

impl Custom for Definite {
    fn name(&self) -> &'static str {
        "a test for a positive definite matrix"
    }

    fn workspace(&self) -> Box<dyn Workspace> {
        Box::new(self.clone())
    }
}

impl Workspace for Definite {
    fn forward(&mut self, input: &[f64], output: &mut [f64]) -> Result<(), EvalError> {
        for (matrix, verdict) in input.chunks_exact(self.len * self.len).zip(output) {
            *verdict = linalg::cholesky(&mut matrix.to_vec(), self.len).into();
        }
        Ok(())
    }

    fn backward(&mut self, _: &[f64], _: &[f64], gradient: &mut [f64]) -> Result<(), EvalError> {
        gradient.fill(0.0);
        Ok(())
    }
}
