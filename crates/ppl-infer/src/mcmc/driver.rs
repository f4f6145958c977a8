//! Runs the chains, on as many threads as asked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ppl_core::Result;

use super::chain::run_chain;
use super::progress::Progress;
use super::{CancelToken, ChainReport, ChainTarget, Settings};

/// As much as a main thread usually has, so that a model behaves alike on every thread.
const STACK_BYTES: usize = 8 << 20;

/// Runs every chain and returns their outputs in order. `make` is given the index of a chain, on
/// the thread that will run it. The calling thread is one of those threads.
///
/// An error or a panic in one chain stops the others, and is passed on.
pub(crate) fn run<T: ChainTarget>(
    settings: &Settings,
    make: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<(T::Output, ChainReport)>> {
    settings.validate()?;
    let progress = Progress::new(settings);
    let (next, failed) = (AtomicUsize::new(0), CancelToken::new());
    let stop = || failed.is_cancelled() || settings.cancel.as_ref().is_some_and(CancelToken::is_cancelled);
    let run_one = |index| {
        let mut target = make(index)?;
        let report = run_chain(&mut target, settings, index, &mut progress.chain(index), stop)?;
        Ok((target.finish()?, report))
    };
    let work = || {
        let _guard = CancelOnPanic(&failed);
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= settings.chains || failed.is_cancelled() {
                return results;
            }
            results.push((index, run_one(index).inspect_err(|_| failed.cancel())));
        }
    };
    let threads = settings.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others take its chains.
        let workers: Vec<_> = (1..threads.min(settings.chains))
            .map_while(|_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok())
            .collect();
        let mut results = work();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

struct CancelOnPanic<'a>(&'a CancelToken);

impl Drop for CancelOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.cancel();
        }
    }
}
