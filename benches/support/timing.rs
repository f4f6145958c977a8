//! Timing some work three times.

use std::time::Instant;

/// Its last result, and the seconds of each run.
pub fn timed<T>(mut work: impl FnMut() -> ppl::Result<T>) -> ppl::Result<(T, Vec<f64>)> {
    let mut seconds = Vec::new();
    loop {
        let (start, result) = (Instant::now(), work()?);
        seconds.push(start.elapsed().as_secs_f64());
        if seconds.len() == 3 {
            return Ok((result, seconds));
        }
    }
}
