use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use ppl_core::{Error, ErrorKind};

use super::*;

type Formula<'f> = &'f (dyn Fn(&[f64], &mut [f64]) -> Evaluation + Sync);

/// Evaluates row by row, and fails as a whole if a row does, or in round `breaks_in`.
struct Batch<'f> {
    single: Target<Formula<'f>>,
    rows: usize,
    outputs: Vec<f64>,
    rounds: u64,
    breaks_in: u64,
}

fn batch(rows: usize, density: Formula<'_>) -> Batch<'_> {
    Batch {
        single: target(DIM, density),
        rows,
        outputs: vec![0.0; rows * (DIM + 1)],
        rounds: 0,
        breaks_in: 0,
    }
}

impl BatchDensity for Batch<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn eval(&mut self, positions: &[f64]) -> Result<&[f64], EvalError> {
        self.rounds += 1;
        if self.rounds == self.breaks_in {
            return Err(Error::new(ErrorKind::Other, "the device is lost").into());
        }
        for (x, output) in positions.chunks(DIM).zip(self.outputs.chunks_mut(DIM + 1)) {
            output[0] = self.single.eval(x, &mut output[1..])?;
        }
        Ok(&self.outputs)
    }

    fn single(&mut self) -> &mut dyn LogDensity {
        &mut self.single
    }
}

const DIM: usize = 2;

fn together(settings: &Settings, batch: &mut Batch<'_>) -> Result<Vec<Chain>> {
    run_batched(settings, batch, |driver, index, seat| {
        let seat = std::cell::RefCell::new(seat);
        driver.chain(index, Ok(target(DIM, |x, grad| seat.borrow_mut().eval(x, grad))))
    })
}

fn short(chains: usize, threads: usize) -> Settings {
    Settings { chains, threads: Some(threads), warmup: 10, draws: 3, ..settings() }
}

fn walled(x: &[f64], grad: &mut [f64]) -> Evaluation {
    if x[0] > 2.0 { Err(EvalError::Rejected("past the wall")) } else { standard_normal(x, grad) }
}

#[test]
fn the_draws_are_those_of_chains_run_apart_for_any_rows_and_threads() {
    let cases: [(usize, usize, usize, Formula<'_>); 4] =
        [(7, 7, 1, &walled), (7, 3, 2, &walled), (400, 400, 3, &walled), (1100, 1024, 2, &standard_normal)];
    for (chains, rows, threads, density) in cases {
        let apart = sample(&short(chains, 1), DIM, density).unwrap();
        assert!(together(&short(chains, threads), &mut batch(rows, density)).unwrap() == apart);
    }
}

#[test]
fn no_chain_waits_for_the_trajectory_of_another() {
    let mut batch = batch(8, &standard_normal);
    let chains = together(&Settings { draws: 100, ..short(8, 1) }, &mut batch).unwrap();
    let gradients = |(draws, report): &Chain| {
        report.warmup_gradients + draws.iter().map(|(_, draw)| u64::from(draw.n_steps)).sum::<u64>()
    };
    // The gradient at the start is in no report.
    assert!(batch.rounds.abs_diff(chains.iter().map(gradients).max().unwrap()) <= 1);
}

#[test]
fn cancelling_keeps_the_first_draws() {
    let long = Settings { draws: 200, ..short(4, 1) };
    let (token, calls) = (CancelToken::new(), AtomicUsize::new(0));
    let density = |x: &[f64], grad: &mut [f64]| {
        if calls.fetch_add(1, Ordering::Relaxed) == 800 {
            token.cancel();
        }
        standard_normal(x, grad)
    };
    let cut = together(&Settings { cancel: Some(token.clone()), ..long.clone() }, &mut batch(4, &density));
    for (cut, whole) in cut.unwrap().iter().zip(sample(&long, DIM, &standard_normal).unwrap()) {
        assert!(cut.1.interrupted && !cut.0.is_empty() && whole.0.starts_with(&cut.0));
    }
}

#[test]
fn a_failure_of_one_chain_or_of_the_device_stops_all() {
    let endless = Settings { warmup: 1_000_000_000, ..short(300, 2) };
    let brittle = |x: &[f64], grad: &mut [f64]| match (3.0..3.1).contains(&x[0]) {
        true => Err(Error::new(ErrorKind::Other, "broken").into()),
        false => standard_normal(x, grad),
    };
    assert_eq!(together(&endless, &mut batch(300, &brittle)).unwrap_err().message(), "broken");
    let lost = together(&endless, &mut Batch { breaks_in: 5, ..batch(300, &standard_normal) });
    assert_eq!(lost.unwrap_err().message(), "the device is lost");
}

#[test]
fn a_panic_on_any_thread_is_passed_on() {
    for culprit in [3, 299] {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            run_batched(&short(300, 2), &mut batch(300, &standard_normal), |_, index, seat| {
                for round in 0.. {
                    seat.eval(&[0.0; DIM], &mut [0.0; DIM])?;
                    if (index, round) == (culprit, 2) {
                        std::panic::resume_unwind(Box::new(index));
                    }
                }
                Ok(())
            })
        }));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&culprit));
    }
}
