//! How well a score separates two kinds of rows.

use ppl_core::{Data, Result};

use crate::classes::checked_labels;
use crate::errors::error;

/// How well a score tells outliers, which are the positives, from inliers. Rows with equal scores are flagged together, so their
/// order never matters.
///
/// ```
/// # use ppl_models::outliers::Detection;
/// let detection = Detection::new([0.1, 0.4, 0.4], [0.4, 0.9])?;
/// assert_eq!(detection.auroc(), 5.0 / 6.0);
/// assert_eq!(detection.fpr_at_tpr(0.95)?, 2.0 / 3.0);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    /// The negatives and the positives that have each score, from the highest down.
    levels: Vec<[f64; 2]>,
    totals: [f64; 2],
}

/// Infinite ones have their place in the order too.
fn numbers(name: &str, scores: impl Data) -> Result<Vec<f64>> {
    let scores = scores.to_array()?;
    if !matches!(scores.shape(), [_] | [_, 1]) {
        return Err(error!(Shape, "`{name}` has shape {:?}, but needs a score for each row", scores.shape()));
    }
    let scores = scores.to_f64().into_owned();
    match scores.iter().position(|own| own.is_nan()) {
        Some(row) => Err(error!(
            InvalidArgument,
            "`{name}` holds NaN at index [{row}], which has no place in an order"
        )),
        None => Ok(scores),
    }
}

impl Detection {
    /// From the scores of each kind.
    pub fn new(inliers: impl Data, outliers: impl Data) -> Result<Self> {
        let kinds = [numbers("inliers", inliers)?, numbers("outliers", outliers)?].into_iter().enumerate();
        Self::of(
            kinds.flat_map(|(kind, scores)| scores.into_iter().map(move |score| (score, kind))).collect(),
        )
    }

    /// From the scores of all rows, and `labels` that are 1 or true for the outliers.
    pub fn from_labels(scores: impl Data, labels: impl Data) -> Result<Self> {
        let scores = numbers("scores", scores)?;
        let labels = checked_labels(labels, scores.len(), 2)?;
        Self::of(scores.into_iter().zip(labels).collect())
    }

    fn of(mut rows: Vec<(f64, usize)>) -> Result<Self> {
        let tally =
            |rows: &[(f64, usize)]| [0, 1].map(|kind| rows.iter().filter(|row| row.1 == kind).count() as f64);
        let totals @ [inliers, outliers] = tally(&rows);
        if totals.contains(&0.0) {
            return Err(error!(
                InvalidArgument,
                "there are {inliers} inliers and {outliers} outliers, but a score cannot be judged on one class"
            ));
        }
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        Ok(Self { levels: rows.chunk_by(|a, b| a.0 == b.0).map(tally).collect(), totals })
    }

    /// With the inliers as the positives, and low scores flagged first. Many papers report AUPR-In and FPR at 95% TPR this way round.
    #[must_use]
    pub fn reversed(&self) -> Self {
        let swapped = |[a, b]: [f64; 2]| [b, a];
        Self {
            levels: self.levels.iter().rev().copied().map(swapped).collect(),
            totals: swapped(self.totals),
        }
    }

    /// The area under the ROC curve: the chance that a positive scores above a negative, with a tie as half.
    pub fn auroc(&self) -> f64 {
        let beaten: f64 = self
            .flagged()
            .map(|([negatives, positives], [_, found])| negatives * (found - 0.5 * positives))
            .sum();
        beaten / (self.totals[0] * self.totals[1])
    }

    /// The area under the precision-recall curve, as the average precision, with no interpolation.
    pub fn aupr(&self) -> f64 {
        self.flagged()
            .map(|([_, positives], [wrong, found])| positives * found / (wrong + found))
            .sum::<f64>()
            / self.totals[1]
    }

    /// The share of negatives that are flagged, at the highest threshold that flags at least the share `tpr` of the positives.
    pub fn fpr_at_tpr(&self, tpr: f64) -> Result<f64> {
        match self.flagged().find(|(_, [_, found])| found / self.totals[1] >= tpr) {
            Some((_, [wrong, _])) if tpr > 0.0 => Ok(wrong / self.totals[0]),
            _ => Err(error!(
                InvalidArgument,
                "`tpr` is {tpr}, but must be above 0 and at most 1, such as 0.95"
            )),
        }
    }

    /// Each level, with the counts down to and including it.
    fn flagged(&self) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
        self.levels.iter().scan([0.0; 2], |sums, &level| {
            *sums = [sums[0] + level[0], sums[1] + level[1]];
            Some((level, *sums))
        })
    }
}
