//! When a fit is looked at, and whether it has then converged.

use super::Settings;

/// The first round of an optimiser that plans for a known end, and that of any other.
const FIRST_PLANNED_ROUND: usize = 20_000;
const FIRST_OPEN_ROUND: usize = 4000;
/// The standard errors by which a loss or a coordinate may move by chance.
pub(super) const CHANCE: f64 = 3.0;
/// A fall in the loss, in nats, that does not count even if it is certain.
const NEGLIGIBLE: f64 = 0.01;

/// Steps at the end of which the fit is judged.
#[derive(Clone, Copy)]
pub(super) struct Round {
    /// Where the optimiser's schedule starts.
    pub origin: usize,
    /// The start of the last quarter, by which it is judged.
    pub mark: usize,
    pub end: usize,
}

impl Round {
    fn spanning(origin: usize, end: usize) -> Self {
        Self { origin, mark: end - (end - origin) / 4, end }
    }
}

impl Settings {
    /// The round that `step` falls in. Past the limit there is one that never ends.
    pub(super) fn round(&self, step: usize) -> Round {
        let limit = self.limit;
        if step >= limit {
            return Round::spanning(0, usize::MAX);
        }
        if !self.automatic {
            return Round::spanning(0, limit);
        }
        if self.optimizer.needs_horizon() {
            let (mut origin, mut len) = (0, FIRST_PLANNED_ROUND);
            // A round takes all the steps that are left, unless the next one fits too.
            while origin + 3 * len <= limit {
                if step < origin + len {
                    return Round::spanning(origin, origin + len);
                }
                (origin, len) = (origin + len, 2 * len);
            }
            return Round::spanning(origin, limit);
        }
        let mut round = Round::spanning(0, FIRST_OPEN_ROUND.min(limit));
        while step >= round.end {
            let end = round.end + round.end / 3;
            round =
                Round { origin: 0, mark: round.end, end: if end + end / 8 > limit { limit } else { end } };
        }
        round
    }

    /// Whether nothing has moved further since `mark` than noise would take it. `losses` are the latest, two or more.
    ///
    /// Both tests look only at differences, so a constant in the log density changes neither.
    pub(super) fn has_settled(
        &self,
        steps: usize,
        losses: &[f64],
        mark: Option<&Mark>,
        parameters: &[f64],
    ) -> bool {
        let round = self.round(steps.saturating_sub(1));
        let mark = mark.filter(|mark| mark.step == round.mark && self.optimizer.is_adaptive());
        let still = mark.map(|mark| {
            let rate = |step: usize| self.optimizer.pace(step - round.origin, round.end - round.origin).rate;
            let spread = (mark.step..steps).map(|step| rate(step).powi(2)).sum::<f64>().sqrt();
            // Adam's steps have about the size of the rate, so with no pull a coordinate walks about `spread`.
            let furthest = spread * (CHANCE + (2.0 * (parameters.len() as f64).ln()).sqrt());
            parameters.iter().zip(&mark.parameters).all(|(now, then)| (now - then).abs() <= furthest)
        });
        // As the rate goes to zero so does the jitter, and that lowers the loss even at the optimum.
        let excused = still.is_some() && self.optimizer.anneals() && steps == round.end;
        still != Some(false) && (excused || is_level(losses))
    }
}

/// The parameters at the start of a round's last quarter.
pub(super) struct Mark {
    pub step: usize,
    pub parameters: Vec<f64>,
}

/// Whether the second half of `losses` has about the mean of the first.
fn is_level(losses: &[f64]) -> bool {
    let half = losses.len() / 2;
    let change =
        losses.iter().zip(&losses[losses.len() - half..]).map(|(early, late)| late - early).sum::<f64>();
    // Differences of neighbours measure the noise without the trend.
    let jumps =
        losses.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>() / (losses.len() - 1) as f64;
    (change / half as f64).abs() <= NEGLIGIBLE + CHANCE * (jumps / half as f64).sqrt()
}
