//! Rows of probabilities, and of their logarithms.

use ppl_core::internal::special::log_sum_exp;

/// Turns log weights into probabilities, and returns the log of their total. One must be finite.
pub(crate) fn normalize(logs: &mut [f64]) -> f64 {
    let top = logs[first_largest(logs)];
    logs.iter_mut().for_each(|log| *log = (*log - top).exp());
    let total: f64 = logs.iter().sum();
    logs.iter_mut().for_each(|weight| *weight /= total);
    top + total.ln()
}

pub(crate) fn log_total(logs: &[f64]) -> f64 {
    log_sum_exp(logs.iter().copied())
}

pub(crate) fn first_largest(numbers: &[f64]) -> usize {
    (0..numbers.len())
        .fold(0, |best, position| if numbers[position] > numbers[best] { position } else { best })
}

pub(crate) fn log_sigmoid(logit: f64) -> f64 {
    logit.min(0.0) - (-logit.abs()).exp().ln_1p()
}

pub(crate) fn entropy(probabilities: &[f64]) -> f64 {
    -probabilities.iter().filter(|&&p| p > 0.0).map(|p| p * p.ln()).sum::<f64>()
}

/// Makes a row of probabilities sum to 1, or says what is wrong if it is further off than rounding explains.
pub(crate) fn rescale(row: &mut [f64]) -> Result<(), String> {
    /// Three times 0.33 passes.
    const ROUNDING: f64 = 0.010_000_1;
    let sum = row.iter().fold(0.0, |sum, entry| sum + entry);
    match row.iter().find(|x| !(**x >= 0.0 && x.is_finite())) {
        Some(entry) => Err(format!("holds {entry}, which is no probability")),
        None if (sum - 1.0).abs() > ROUNDING => Err(format!("sums to {}, not 1", (sum * 1e9).round() / 1e9)),
        None => {
            // A row that has been rescaled must stay as it is, so that files read back exactly.
            if (sum - 1.0).abs() > row.len() as f64 * f64::EPSILON {
                row.iter_mut().for_each(|entry| *entry /= sum);
            }
            Ok(())
        }
    }
}
