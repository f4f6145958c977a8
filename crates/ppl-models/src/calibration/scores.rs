//! Proper scores, and the coverage of intervals.

use ppl_core::{Data, Result};

use crate::classes::Classes;
use crate::errors::error;
use crate::rows::Rows;

fn mean_score(
    probabilities: &Classes,
    labels: impl Data,
    score: impl Fn(&[f64], usize) -> f64,
) -> Result<f64> {
    let labels = probabilities.labels(labels)?;
    Ok(probabilities.rows().zip(&labels).map(|(row, &label)| score(row, label)).sum::<f64>()
        / labels.len() as f64)
}

/// The mean squared distance of the probabilities from the truth. It is summed over the classes, and so from 0 to 2; for a vector it
/// is of class 1 alone, and from 0 to 1.
///
/// ```
/// # use ppl_models::calibration::brier_score;
/// assert_eq!(brier_score([0.75, 0.5], [1, 0])?, (0.0625 + 0.25) / 2.0);
/// # Ok::<(), ppl_core::Error>(())
/// ```
pub fn brier_score(probabilities: impl Data, labels: impl Data) -> Result<f64> {
    let probabilities = Classes::probabilities(probabilities)?;
    let classes = usize::from(probabilities.is_vector)..probabilities.count;
    mean_score(&probabilities, labels, |row, label| {
        classes.clone().map(|class| (row[class] - f64::from(class == label)).powi(2)).sum()
    })
}

/// The mean of minus the log probability of the label. Nothing is clipped, so it is infinite if a label was called impossible.
pub fn log_loss(probabilities: impl Data, labels: impl Data) -> Result<f64> {
    mean_score(&Classes::probabilities(probabilities)?, labels, |row, label| -row[label].ln())
}

/// The share of the targets `y` that lie in their intervals, ends included. All three have one shape.
pub fn interval_coverage(lower: impl Data, upper: impl Data, y: impl Data) -> Result<f64> {
    let (y, lower, upper) = (Rows::new("y", y)?, lower.to_array()?, upper.to_array()?);
    if [&lower, &upper].iter().any(|end| end.shape() != y.array().shape()) {
        let [lower, upper, y] = [&lower, &upper, y.array()].map(|own| own.shape());
        return Err(error!(
            Shape,
            "`lower`, `upper` and `y` have the shapes {lower:?}, {upper:?} and {y:?}, but need one shape"
        ));
    }
    let (y, mut covered) = (y.array().to_f64(), 0);
    for (entry, ((&lower, &upper), y)) in lower.to_f64().iter().zip(&*upper.to_f64()).zip(&*y).enumerate() {
        if (lower..=upper).is_empty() {
            return Err(error!(
                InvalidArgument,
                "interval {entry} runs from {lower} to {upper}, which holds nothing"
            ));
        }
        covered += usize::from((lower..=upper).contains(y));
    }
    Ok(covered as f64 / y.len() as f64)
}
