//! For tests: a scalar function of a vector, compiled with its gradient.

use std::sync::Arc;

use crate::Value;
use crate::engine::{Machine, Program};
use crate::error::EvalError;
use crate::run::Run;
use crate::value::Tensor;

pub(crate) struct Differentiated(Machine);

impl Differentiated {
    pub fn new(len: usize, function: impl FnOnce(Value) -> Value) -> Self {
        let trace = || {
            let x = Value::build(|run| Ok(Tensor::unnamed(run.graph.input(0, &[len]))));
            Ok([x, function(x)])
        };
        let (values, mut run) = Run::at(&[]).enter(trace).unwrap();
        let [x, y] = values.map(|value| run.tensor(value).unwrap().id);
        let gradient = run.graph.gradient(y, &[x]).unwrap()[0];
        Self(Machine::new(Arc::new(Program::compile(&run.graph, &[x], &[y, gradient]).unwrap())))
    }

    /// The value and the gradient.
    pub fn at(&mut self, point: &[f64]) -> Result<(f64, Vec<f64>), EvalError> {
        self.0.run(point).map(|outputs| (outputs[0], outputs[1..].to_vec()))
    }

    /// Why the point is rejected.
    #[track_caller]
    pub fn rejection(&mut self, point: &[f64]) -> &'static str {
        match self.at(point) {
            Err(EvalError::Rejected(reason)) => reason,
            other => panic!("expected a rejection, but got {other:?}"),
        }
    }

    #[track_caller]
    pub fn assert_matches_differences(&mut self, point: &[f64], tolerance: f64) {
        const STEP: f64 = 1e-5;
        let (_, gradient) = self.at(point).unwrap();
        for (i, slope) in gradient.into_iter().enumerate() {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = point.to_vec();
                moved[i] += step;
                self.at(&moved).unwrap().0
            });
            let expected = (above - below) / (2.0 * STEP);
            let close = (slope - expected).abs() <= tolerance * (1.0 + expected.abs());
            assert!(close, "slope {i} is {slope}, but differences give {expected}");
        }
    }
}
