//! The best rising map from a score to a probability.

use std::path::Path;

use ppl_core::{Array, Data, Result};

use super::{apply_each, fit_each};
use crate::errors::error;
use crate::stored::Stored;

const KIND: &str = "isotonic scaling";

/// The rising curve from any score to a probability that fits best, for each class against the rest. It can mend any shape of
/// error, but needs a thousand rows or so, and may give exactly 0 and 1. It is straight between the scores that it saw, and level
/// beyond them.
///
/// ```
/// # use ppl_models::calibration::IsotonicScaling;
/// let scaling = IsotonicScaling::fit([1.0, 2.0, 3.0, 4.0], [0, 1, 0, 1])?;
/// assert_eq!(*scaling.apply([0.0, 1.5, 2.5, 9.0])?.to_f64(), [0.0, 0.25, 0.5, 1.0]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct IsotonicScaling {
    /// The corners of each: a score and its probability.
    curves: Vec<Vec<[f64; 2]>>,
}

/// Neighbouring scores that share one probability.
struct Pool {
    ends: [f64; 2],
    positives: f64,
    count: f64,
}

/// By pooling adjacent violators. Equal scores are pooled first, so their order does not matter.
fn corners(mut pairs: Vec<(f64, bool)>) -> Vec<[f64; 2]> {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut pools: Vec<Pool> = Vec::new();
    for tied in pairs.chunk_by(|a, b| a.0 == b.0) {
        let mut pool = Pool {
            ends: [tied[0].0; 2],
            positives: tied.iter().filter(|pair| pair.1).count() as f64,
            count: tied.len() as f64,
        };
        while let Some(last) = pools.pop_if(|last| last.positives * pool.count >= pool.positives * last.count)
        {
            pool = Pool {
                ends: [last.ends[0], pool.ends[1]],
                positives: last.positives + pool.positives,
                count: last.count + pool.count,
            };
        }
        pools.push(pool);
    }
    pools.iter().flat_map(|pool| pool.ends.map(|end| [end, pool.positives / pool.count])).collect()
}

impl IsotonicScaling {
    /// Fits rows that the model was not trained on, among which is every class.
    pub fn fit(scores: impl Data, labels: impl Data) -> Result<Self> {
        Ok(Self { curves: fit_each(scores, labels, |pairs| Ok(corners(pairs)))? })
    }

    /// The probabilities.
    pub fn apply(&self, scores: impl Data) -> Result<Array> {
        apply_each(&self.curves, scores, |curve, score| {
            let after = curve.partition_point(|corner| corner[0] <= score);
            let ([start, low], [end, high]) =
                (curve[after.saturating_sub(1)], curve[after.min(curve.len() - 1)]);
            if end > start { low + (high - low) * (score - start) / (end - start) } else { low }
        })
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Stored::default().save(path.as_ref(), KIND, &self.curves)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |curves: Vec<Vec<[f64; 2]>>, _| {
            let is_corner =
                |[score, probability]: &[f64; 2]| score.abs() < 1e100 && (0.0..=1.0).contains(probability);
            let is_sound =
                |curve: &Vec<[f64; 2]>| !curve.is_empty() && curve.is_sorted() && curve.iter().all(is_corner);
            if curves.iter().all(is_sound) {
                Ok(Self { curves })
            } else {
                Err(error!(Io, "a curve is damaged"))
            }
        })
    }
}
