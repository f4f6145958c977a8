//! Stochastic gradient optimisers. They see parameters and gradients, and nothing of models.

mod schedule;
mod update;

use ppl_core::{Error, ErrorKind, Result};

pub use schedule::Schedule;
pub(crate) use update::Pace;

use crate::mcmc::{check_positive, invalid};

/// How many gradients of a parameter Adam's mean square is to span.
const REMEMBERED_GRADIENTS: f64 = 100.0;

/// A rule for moving parameters down a noisy gradient. It works on their unconstrained forms.
///
/// ```
/// # use ppl_infer::{Optimizer, Schedule};
/// let plain = Optimizer::adam(1e-3);
/// let careful = Optimizer::adamw(1e-3, 0.01).clip_norm(10.0).schedule(Schedule::cosine());
/// let classic = Optimizer::sgd(0.01).momentum(0.9);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Optimizer {
    rate: f64,
    /// The decay of the running mean of the gradient.
    momentum: f64,
    /// That of its square, and the number added to its root: Adam has them, and SGD does not.
    square_decay: Option<f64>,
    epsilon: Option<f64>,
    /// Whether the user gave the betas.
    betas_given: bool,
    adaptive: bool,
    weight_decay: f64,
    clip_norm: Option<f64>,
    schedule: Schedule,
    averaged: Option<f64>,
}

impl Optimizer {
    /// Adam (Kingma and Ba, 2015), with betas of 0.9 and 0.999, an epsilon of 1e-8 and a constant rate.
    pub fn adam(rate: f64) -> Self {
        Self { adaptive: true, momentum: 0.9, square_decay: Some(0.999), ..Self::sgd(rate).epsilon(1e-8) }
    }

    /// AdamW (Loshchilov and Hutter, 2019): each step also shrinks the parameters by `rate * decay`.
    pub fn adamw(rate: f64, decay: f64) -> Self {
        Self { weight_decay: decay, ..Self::adam(rate) }
    }

    /// Plain gradient descent, with no momentum and a constant rate.
    pub fn sgd(rate: f64) -> Self {
        Self {
            rate,
            momentum: 0.0,
            square_decay: None,
            epsilon: None,
            betas_given: false,
            adaptive: false,
            weight_decay: 0.0,
            clip_norm: None,
            schedule: Schedule::constant(),
            averaged: None,
        }
    }

    /// Another learning rate, as in `Optimizer::default().learning_rate(0.5)`.
    pub fn learning_rate(self, rate: f64) -> Self {
        Self { rate, ..self }
    }

    /// The decay rates of Adam's running means of the gradient and of its square.
    ///
    /// Unless they are given, the second is raised to span 100 epochs where the rows of a minibatch plate have
    /// parameters of their own.
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { momentum: first, square_decay: Some(second), betas_given: true, ..self }
    }

    /// What Adam adds to the root mean square of the gradient before dividing by it.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Makes SGD move by `rate * v`, where `v = momentum * v + gradient`. For Adam it is the first beta.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Shortens the gradient, of all parameters together, wherever it is longer than `norm`.
    pub fn clip_norm(self, norm: f64) -> Self {
        Self { clip_norm: Some(norm), ..self }
    }

    /// How the learning rate changes.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Makes the result the mean of the parameters over the last `fraction` of the steps, which removes most
    /// of their jitter.
    pub fn averaged(self, fraction: f64) -> Self {
        Self { averaged: Some(fraction), ..self }
    }

    /// For parameters of which some have a gradient only once in an `epoch` of steps. A mean square that holds
    /// little but the latest gradient would make each move the sign of it, which biases the fit.
    pub(crate) fn for_epoch(self, epoch: usize) -> Self {
        if self.betas_given || epoch == 1 {
            return self;
        }
        let least = 1.0 - 1.0 / (REMEMBERED_GRADIENTS * epoch as f64);
        Self { square_decay: self.square_decay.map(|decay| decay.max(least)), ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check_positive("learning_rate", self.rate)?;
        if !self.adaptive && self.square_decay.or(self.epsilon).is_some() {
            let message = "`betas` and `epsilon` are settings of Adam; SGD takes a `momentum`";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let first = if self.adaptive { "betas" } else { "momentum" };
        for (name, decay) in [(first, self.momentum), ("betas", self.square_decay.unwrap_or(0.0))] {
            if !(0.0..1.0).contains(&decay) {
                return Err(invalid(name, decay, "at least 0 and below 1"));
            }
        }
        if !(self.weight_decay >= 0.0 && self.weight_decay.is_finite()) {
            return Err(invalid("decay", self.weight_decay, "finite and not negative"));
        }
        if let Some(fraction) = self.averaged.filter(|&fraction| !(fraction > 0.0 && fraction <= 1.0)) {
            return Err(invalid("averaged", fraction, "above 0 and at most 1"));
        }
        self.epsilon.map_or(Ok(()), |epsilon| check_positive("epsilon", epsilon))?;
        self.clip_norm.map_or(Ok(()), |norm| check_positive("clip_norm", norm))?;
        self.schedule.validate()
    }

    /// Whether what it does at a step depends on how many there are in all.
    pub(crate) fn needs_horizon(&self) -> bool {
        self.anneals() || self.averaged.is_some()
    }

    /// Whether the rate is brought to zero by the last step.
    pub(crate) fn anneals(&self) -> bool {
        self.schedule.anneals()
    }

    /// Whether each coordinate moves by about the learning rate, whatever the size of its gradient.
    pub(crate) fn is_adaptive(&self) -> bool {
        self.adaptive
    }

    /// Whether it comes to rest short of the lowest loss, by design.
    pub(crate) fn shrinks(&self) -> bool {
        self.weight_decay > 0.0
    }

    /// The settings, one to a line, in words that stored checkpoints are compared by.
    pub(crate) fn describe(&self) -> Vec<String> {
        let optional = |setting: Option<f64>| setting.map_or("none".to_owned(), |number| number.to_string());
        vec![
            if self.adaptive { "Adam" } else { "SGD" }.to_owned(),
            format!("rate {}", self.rate),
            format!("momentum {}", self.momentum),
            format!("second beta {}", optional(self.square_decay)),
            format!("epsilon {}", optional(self.epsilon)),
            format!("weight decay {}", self.weight_decay),
            format!("clip_norm {}", optional(self.clip_norm)),
            format!("schedule {}", self.schedule.describe()),
            format!("averaged {}", optional(self.averaged)),
        ]
    }
}

/// What suits most statistical models: Adam at a rate that falls from 0.05 along a cosine, averaged over the
/// last quarter. Its second beta is 0.99, so that the huge gradients of a poor start are soon forgotten.
/// Neural networks need a lower rate.
impl Default for Optimizer {
    fn default() -> Self {
        Self { square_decay: Some(0.99), ..Self::adam(0.05) }.schedule(Schedule::cosine()).averaged(0.25)
    }
}
