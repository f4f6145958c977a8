//! The coroutines of one thread, and the sheet on which they ask for gradients.

use std::cell::RefCell;
use std::ops::Range;

use generator::{Gn, LocalGenerator};
use ppl_core::Error;
use ppl_core::internal::EvalError;

use crate::mcmc::LogDensity;

/// In words. Only the pages used take memory. It need not hold a model, which is traced on another thread.
const STACK_WORDS: usize = (1 << 20) / size_of::<usize>();

/// All that one row does, given its number.
pub(super) type Job<'j, R> = dyn Fn(usize, &mut Seat<'_>) -> R + Sync + 'j;

/// Some consecutive rows of the batch, which pass between their thread and the one that evaluates.
#[derive(Default)]
pub(super) struct Sheet {
    rows: Range<usize>,
    dim: usize,
    positions: Vec<f64>,
    /// For each row, the log density and then its gradient.
    outputs: Vec<f64>,
    waiting: Vec<bool>,
    failures: Vec<Option<EvalError>>,
}

impl Sheet {
    pub fn new(rows: Range<usize>, dim: usize) -> Self {
        Self {
            dim,
            positions: vec![0.0; rows.len() * dim],
            outputs: vec![0.0; rows.len() * (dim + 1)],
            waiting: vec![false; rows.len()],
            failures: rows.clone().map(|_| None).collect(),
            rows,
        }
    }

    /// For each row, the position that it waits on, if it has not finished.
    pub fn positions(&self) -> impl Iterator<Item = Option<&[f64]>> {
        self.positions.chunks_exact(self.dim).zip(&self.waiting).map(|(x, waiting)| waiting.then_some(x))
    }

    /// Copies its rows out of those of the whole batch.
    pub fn take_outputs(&mut self, all: &[f64]) {
        let width = self.dim + 1;
        self.outputs.copy_from_slice(&all[self.rows.start * width..self.rows.end * width]);
    }

    /// Evaluates the rows one at a time, and says whether any met a fatal error.
    pub fn eval_apart(&mut self, density: &mut dyn LogDensity) -> bool {
        for row in (0..self.rows.len()).filter(|&row| self.waiting[row]) {
            let output = &mut self.outputs[row * (self.dim + 1)..][..=self.dim];
            let outcome = density.eval(&self.positions[row * self.dim..][..self.dim], &mut output[1..]);
            self.failures[row] = outcome.map(|lp| output[0] = lp).err();
        }
        self.failures.iter().any(|failure| matches!(failure, Some(EvalError::Fatal(_))))
    }

    pub fn fail(&mut self, error: &Error) {
        self.failures.fill_with(|| Some(error.clone().into()));
    }
}

/// The log density as one row's chains see it. Evaluating pauses the row until the batch has been evaluated,
/// so it must not happen while a model runs: that run belongs to the thread, which other rows share.
pub(crate) struct Seat<'s> {
    desk: &'s RefCell<Sheet>,
    /// The row within the sheet.
    place: usize,
    dim: usize,
    pause: &'s mut dyn FnMut(),
}

impl LogDensity for Seat<'_> {
    fn dim(&self) -> usize {
        self.dim
    }

    fn eval(&mut self, x: &[f64], grad: &mut [f64]) -> Result<f64, EvalError> {
        let (place, dim) = (self.place, self.dim);
        {
            let mut sheet = self.desk.borrow_mut();
            sheet.positions[place * dim..][..dim].copy_from_slice(x);
            sheet.waiting[place] = true;
        }
        (self.pause)();
        let mut sheet = self.desk.borrow_mut();
        sheet.waiting[place] = false;
        if let Some(failure) = sheet.failures[place].take() {
            return Err(failure);
        }
        let output = &sheet.outputs[place * (dim + 1)..][..=dim];
        grad.copy_from_slice(&output[1..]);
        Ok(output[0])
    }
}

/// The rows of one sheet, each paused in its job.
pub(super) struct Crew<'c, R> {
    /// Where the sheet lies while the rows run.
    desk: &'c RefCell<Sheet>,
    /// Each gives `None` when it pauses, and its result when it ends.
    running: Vec<LocalGenerator<'c, (), Option<R>>>,
    results: Vec<R>,
}

impl<'c, R: 'c> Crew<'c, R> {
    pub fn new(desk: &'c RefCell<Sheet>, sheet: &Sheet, job: &'c Job<'c, R>) -> Self {
        let dim = sheet.dim;
        let start = |(place, row)| {
            Gn::<()>::new_scoped_opt_local(STACK_WORDS, move |mut scope| {
                Some(job(row, &mut Seat { desk, place, dim, pause: &mut || scope.yield_with(None) }))
            })
        };
        Self { desk, running: sheet.rows.clone().enumerate().map(start).collect(), results: Vec::new() }
    }

    /// Runs each row until it wants another gradient, or ends.
    pub fn advance(&mut self, sheet: &mut Sheet) {
        std::mem::swap(sheet, &mut self.desk.borrow_mut());
        self.running
            .retain_mut(|row| row.resume().flatten().map(|result| self.results.push(result)).is_none());
        std::mem::swap(sheet, &mut self.desk.borrow_mut());
    }

    pub fn finish(self) -> Vec<R> {
        self.results
    }
}
