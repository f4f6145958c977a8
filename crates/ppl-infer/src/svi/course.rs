//! Taking steps, and keeping account of them.

use indicatif::ProgressBar;
use ppl_core::internal::{EvalError, State};
use ppl_core::{Error, ErrorKind, Result};

use super::Settings;
use super::explain::{explain, locate, reworded};
use super::plan::Mark;
use super::problem::Problem;
use super::step::{Feed, Stepper, compile, initial_state};
use crate::CancelToken;

/// After this many steps in a row with no finite gradient, the fit has failed. It is also the most steps that
/// are queued on a device before their losses are read.
pub(super) const MOST_SKIPPED: usize = 100;
/// Fewer gradients than this, for any parameter, cannot show that it has settled.
const FEWEST_JUDGED: usize = 50;

/// All that changes as a run goes on.
pub(super) struct Course {
    pub settings: Settings,
    pub seed: u64,
    pub state: State,
    pub steps: usize,
    /// Of the steps that were not skipped.
    pub losses: Vec<f64>,
    pub skipped_in_a_row: usize,
    pub mark: Option<Mark>,
    /// How many numbers the parameters have, at the start of the state.
    pub len: usize,
    epoch: usize,
    feed: Feed,
}

impl Course {
    pub fn new(problem: &Problem<'_>, settings: &Settings, seed: u64, parameters: &[f64]) -> Self {
        Self {
            settings: settings.clone(),
            seed,
            state: State::new(initial_state(&problem.survey, settings, parameters)),
            steps: 0,
            losses: Vec::new(),
            skipped_in_a_row: 0,
            mark: None,
            len: parameters.len(),
            epoch: problem.survey.epoch,
            feed: Feed::new(&problem.survey, settings.objective.particles, seed),
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.settings.cancel.as_ref().is_some_and(CancelToken::is_cancelled)
    }

    /// All the inputs of `step`, were it taken now.
    fn point(&mut self, step: usize) -> Result<Vec<f64>> {
        Ok([self.feed.at(step, self.settings.optimizer.pace(0, 1)), self.state.numbers()?].concat())
    }

    pub fn compile<'a>(&mut self, problem: &Problem<'a>) -> Result<Stepper<'a>> {
        // Only control flow needs the numbers, which a device would have to hand back.
        let point = if problem.survey.guarded { self.point(self.steps)? } else { Vec::new() };
        compile(problem, &self.settings, &point)
    }

    /// Whether `step` would be taken from the present state. It changes nothing.
    pub fn can_take(
        &mut self,
        step: usize,
        problem: &Problem<'_>,
        stepper: &mut Stepper<'_>,
    ) -> Result<bool> {
        let mut trial = self.state.clone();
        match stepper.step(self.feed.at(step, self.settings.optimizer.pace(0, 1)), &mut trial) {
            Ok(()) => Ok(trial.take_outputs()?.iter().all(|loss| loss.is_finite())),
            Err(EvalError::Rejected(_)) => Ok(false),
            Err(EvalError::Fatal(error)) => Err(self.locate(problem, step, error)?),
        }
    }

    /// Takes `count` steps, or fewer if it is cancelled.
    pub fn advance(
        &mut self,
        problem: &Problem<'_>,
        stepper: &mut Stepper<'_>,
        count: usize,
        bar: Option<&ProgressBar>,
    ) -> Result<()> {
        let end = self.steps.saturating_add(count);
        if end > self.settings.limit && self.settings.optimizer.needs_horizon() {
            let message = format!(
                "the optimiser's schedule ends after {} steps, and this would make {end}; \
                 give `Svi::steps` the number that you mean to take",
                self.settings.limit
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        while self.steps < end && !self.is_cancelled() {
            let round = self.settings.round(self.steps);
            if self.steps == round.mark && self.settings.optimizer.is_adaptive() {
                self.mark =
                    Some(Mark { step: self.steps, parameters: self.state.numbers()?[..self.len].to_vec() });
            }
            let pause = if self.steps < round.mark { round.mark } else { round.end };
            for step in self.steps..end.min(pause).min(self.steps + MOST_SKIPPED - self.skipped_in_a_row) {
                let pace = self.settings.optimizer.pace(step - round.origin, round.end - round.origin);
                if let Err(error) = stepper.step(self.feed.at(step, pace), &mut self.state) {
                    self.read_losses()?;
                    match error {
                        EvalError::Rejected(_) => self.note(f64::NAN),
                        EvalError::Fatal(error) => return Err(self.locate(problem, step, error)?),
                    }
                }
                bar.inspect(|bar| bar.inc(1));
                if self.is_cancelled() {
                    break;
                }
            }
            self.read_losses()?;
            if self.skipped_in_a_row == MOST_SKIPPED {
                return Err(self.give_up(problem)?);
            }
            if let (Some(bar), latest @ [_, ..]) = (bar, self.latest(MOST_SKIPPED)) {
                bar.set_message(format!("loss {:.3}", latest.iter().sum::<f64>() / latest.len() as f64));
            }
        }
        Ok(())
    }

    fn locate(&mut self, problem: &Problem<'_>, step: usize, error: Error) -> Result<Error> {
        let point = self.point(step)?;
        Ok(locate(problem, &self.settings, &point, error))
    }

    fn read_losses(&mut self) -> Result<()> {
        self.state.take_outputs()?.into_iter().for_each(|loss| self.note(loss));
        Ok(())
    }

    fn note(&mut self, loss: f64) {
        self.steps += 1;
        self.skipped_in_a_row = if loss.is_finite() { 0 } else { self.skipped_in_a_row + 1 };
        self.losses.extend(loss.is_finite().then_some(loss));
    }

    /// The error for the last steps, which were all skipped.
    pub fn give_up(&mut self, problem: &Problem<'_>) -> Result<Error> {
        let (step, failures) = (self.steps - 1, std::mem::take(&mut self.skipped_in_a_row));
        let context = format!("at step {step}, SVI had failed {failures} times in a row");
        let advice = "Correct the model, lower the learning rate, or start the guide narrower or elsewhere";
        self.failure(problem, step, ErrorKind::Numerical, &context, advice)
    }

    /// Why `step` cannot be taken from the present state.
    pub fn failure(
        &mut self,
        problem: &Problem<'_>,
        step: usize,
        kind: ErrorKind,
        context: &str,
        advice: &str,
    ) -> Result<Error> {
        let point = self.point(step)?;
        let fault = explain(problem, &self.settings, &point);
        Ok(reworded(&fault, kind, format!("{context}: {}. {advice}", fault.message())))
    }

    fn latest(&self, count: usize) -> &[f64] {
        &self.losses[self.losses.len().saturating_sub(count)..]
    }

    /// The losses of the last quarter of the steps of this round so far.
    pub fn judged_losses(&self) -> &[f64] {
        self.latest((self.steps - self.settings.round(self.steps.saturating_sub(1)).origin).div_ceil(4))
    }

    pub fn has_settled(&mut self) -> Result<bool> {
        if self.judged_losses().len() / self.epoch < FEWEST_JUDGED {
            return Ok(false);
        }
        let parameters = self.state.numbers()?[..self.len].to_vec();
        Ok(self.settings.has_settled(self.steps, self.judged_losses(), self.mark.as_ref(), &parameters))
    }

    /// The unconstrained parameters that the run has arrived at.
    pub fn result(&mut self) -> Result<Vec<f64>> {
        Ok(self.settings.optimizer.result(self.state.numbers()?, self.len).to_vec())
    }
}
