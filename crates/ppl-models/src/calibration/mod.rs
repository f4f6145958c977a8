//! Whether predicted probabilities mean what they say, and mending them where they do not.
//!
//! It works on plain arrays, from any model. Probabilities, logits and scores have the shape `[row, class]`, and labels count from
//! 0. For two classes a vector will do, which is of class 1.

mod isotonic;
mod logistic;
mod reliability;
mod scores;

pub use isotonic::IsotonicScaling;
pub use logistic::{PlattScaling, TemperatureScaling};
pub use reliability::{Bin, Reliability};
pub use scores::{brier_score, interval_coverage, log_loss};

use ppl_core::{Array, Data, Result};

use crate::classes::Classes;
use crate::errors::error;

/// Fits a map for each class against the rest, from pairs of its score and whether it is the label. A vector needs one map.
fn fit_each<M>(
    scores: impl Data,
    labels: impl Data,
    fit: impl Fn(Vec<(f64, bool)>) -> Result<M>,
) -> Result<Vec<M>> {
    let scores = Classes::logits("scores", scores)?;
    let labels = scores.labels(labels)?;
    if let Some(class) = (0..scores.count).find(|class| !labels.contains(class)) {
        return Err(error!(
            InvalidArgument,
            "no row has the label {class}, and scaling needs rows of every class"
        ));
    }
    let pairs =
        |class: usize| scores.rows().zip(&labels).map(|(row, &label)| (row[class], label == class)).collect();
    (usize::from(scores.is_vector)..scores.count).map(pairs).map(fit).collect()
}

/// Puts each class's score through its map, and makes each row sum to 1.
fn apply_each<M>(maps: &[M], scores: impl Data, apply: impl Fn(&M, f64) -> f64) -> Result<Array> {
    let mut scores = Classes::logits("scores", scores)?;
    let columns = scores.count - usize::from(scores.is_vector);
    if columns != maps.len() {
        return Err(error!(
            Shape,
            "`scores` has {columns} columns, but the scaling was fitted to {}",
            maps.len()
        ));
    }
    for row in scores.numbers.chunks_exact_mut(scores.count) {
        if scores.is_vector {
            row[1] = apply(&maps[0], row[1]);
            continue;
        }
        row.iter_mut().zip(maps).for_each(|(own, map)| *own = apply(map, *own));
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|own| *own = if total > 0.0 { *own / total } else { 1.0 / columns as f64 });
    }
    scores.into_array()
}
