//! Scores from a model's outputs.

use ppl_core::{Data, ErrorKind, Result};

use crate::classes::Classes;
use crate::errors::{check_positive, error};
use crate::logs::{entropy, first_largest};
use crate::rows::Rows;
use crate::scaling::column_moments;

/// The largest logit, and the sum of the others' exponentials relative to it.
fn top_and_rest(row: &[f64], temperature: f64) -> (f64, f64) {
    let best = first_largest(row);
    let others = row.iter().enumerate().filter(|&(class, _)| class != best);
    (row[best], others.map(|(_, logit)| ((logit - row[best]) / temperature).exp()).sum())
}

/// The maximum softmax score: 1 less the largest softmax probability of each row of `logits`, of shape `[row, class]`. It keeps its
/// digits near 0, so confident rows do not tie.
///
/// ```
/// # use ppl_models::outliers::least_confidence;
/// assert_eq!(least_confidence([[0.0, 0.0], [100.0, 0.0]])?, [0.5, f64::exp(-100.0)]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[doc(alias = "max_softmax")]
pub fn least_confidence(logits: impl Data) -> Result<Vec<f64>> {
    Ok(Classes::logits("logits", logits)?
        .rows()
        .map(|row| top_and_rest(row, 1.0).1)
        .map(|rest| rest / (1.0 + rest))
        .collect())
}

/// `-temperature × ln Σ exp(logit / temperature)` of each row (Liu et al., 2020). A temperature of 1 is usual. It needs the logits
/// as the network gave them: those of log probabilities all have an energy of 0.
pub fn energy(logits: impl Data, temperature: f64) -> Result<Vec<f64>> {
    check_positive("temperature", temperature)?;
    let logits = Classes::logits("logits", logits)?;
    Ok(logits
        .rows()
        .map(|row| top_and_rest(row, temperature))
        .map(|(top, rest)| -top - temperature * rest.ln_1p())
        .collect())
}

/// The entropy of each row's mean probabilities, and the mean of the entropies of its draws.
fn entropies(probabilities: impl Data) -> Result<Vec<[f64; 2]>> {
    let all = probabilities.to_array()?;
    let &[draws @ (1..), rows @ (1..), classes @ (2..)] = all.shape() else {
        let shape = all.shape();
        return Err(error!(
            Shape,
            "`probabilities` has shape {shape:?}, but needs `[draw, row, class]`, with two or more classes"
        ));
    };
    Rows::new("probabilities", &all)?;
    let all = Classes::probabilities(all.reshape([draws * rows, classes])?)?;
    let both = |row: usize| {
        let own = || all.rows().skip(row).step_by(rows);
        let mean: Vec<f64> =
            (0..classes).map(|class| own().map(|draw| draw[class]).sum::<f64>() / draws as f64).collect();
        [entropy(&mean), own().map(entropy).sum::<f64>() / draws as f64]
    };
    Ok((0..rows).map(both).collect())
}

/// The entropy, in nats, of each row's probabilities averaged over draws of the model: all its uncertainty. They have the shape
/// `[draw, row, class]`.
pub fn predictive_entropy(probabilities: impl Data) -> Result<Vec<f64>> {
    Ok(entropies(probabilities)?.into_iter().map(|[all, _]| all).collect())
}

/// The part of the [`predictive_entropy`] that comes from the draws disagreeing, which more data would remove. It is the mutual
/// information of the label and the model.
///
/// ```
/// # use ppl_models::outliers::bald;
/// // Two models agree that the first row is a toss-up, and contradict each other on the second.
/// assert_eq!(bald([[[0.5, 0.5], [1.0, 0.0]], [[0.5, 0.5], [0.0, 1.0]]])?, [0.0, 2_f64.ln()]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
pub fn bald(probabilities: impl Data) -> Result<Vec<f64>> {
    Ok(entropies(probabilities)?.into_iter().map(|[all, within]| (all - within).max(0.0)).collect())
}

/// The variance over draws of the model of each row's `predictions`, of shape `[draw, row, ..]`, summed over any further axes. Its
/// divisor is the number of draws.
pub fn epistemic_variance(predictions: impl Data) -> Result<Vec<f64>> {
    let all = Rows::new("predictions", predictions)?;
    all.require(ErrorKind::InvalidArgument, |own| own.abs() < 1e100, "must be under 1e100 in size")?;
    let &[(2..), rows, ..] = all.array().shape() else {
        let shape = all.array().shape();
        return Err(error!(
            Shape,
            "`predictions` has shape {shape:?}, but needs `[draw, row, ..]`, with two or more draws"
        ));
    };
    let (_, variances) = column_moments(&all, all.width())?;
    Ok(variances.chunks_exact(all.width() / rows).map(|own| own.iter().sum()).collect())
}
