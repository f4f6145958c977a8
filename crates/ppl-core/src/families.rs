//! What ready-made model families need beyond the public API.

use crate::{Array, Error, Value, run};

/// Fails the running model, as an operation on values would.
#[track_caller]
pub fn failure(error: Error) -> Value {
    Value::failure(error)
}

/// Runs `body` with the open plates set aside, so that its sites are shared by all their rows.
pub fn outside_plates<T>(body: impl FnOnce() -> T) -> T {
    let open = run::with(|run| std::mem::take(&mut run.plates));
    let output = body();
    run::with(|run| run.plates = open.unwrap_or_default());
    output
}

/// Fills `out` with the elements of `array` from `start` on.
pub fn widen_into(array: &Array, start: usize, out: &mut [f64]) {
    array.widen_into(start, out);
}
