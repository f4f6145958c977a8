//! The steps that changed nothing, because their loss or gradient was not finite.
//!
//! The draws and rows that fail are not typical ones, so a fit that leaves them out is fitted to another model.

/// After this many in a row, the fit has failed. It is also the most steps that are queued on a device before
/// their losses are read.
pub(super) const MOST_IN_A_ROW: usize = 100;
/// Fewer than this many, or no more than one step in so many, are taken for accidents.
const FEWEST_TELLING: usize = 3;
const STEPS_PER_ACCIDENT: usize = 1000;

#[derive(Default)]
pub(super) struct Skips {
    /// In increasing order.
    pub steps: Vec<usize>,
}

impl Skips {
    /// How many came one after the other, just before the step `now`.
    pub fn in_a_row(&self, now: usize) -> usize {
        self.steps.iter().rev().zip((0..now).rev()).take_while(|(skipped, step)| *skipped == step).count()
    }

    /// Those among the `judged` steps before `now`, if they are enough to bias the fit.
    pub fn telling(&self, now: usize, judged: usize) -> Option<&[usize]> {
        let latest = &self.steps[self.steps.partition_point(|&step| step + judged < now)..];
        (latest.len() >= FEWEST_TELLING && latest.len() > judged / STEPS_PER_ACCIDENT).then_some(latest)
    }

    /// Whether a run at the step `now` could have these.
    pub fn are_sound(&self, now: usize) -> bool {
        self.steps.is_sorted_by(|a, b| a < b) && self.steps.last() < Some(&now)
    }
}
