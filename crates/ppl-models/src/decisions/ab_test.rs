//! Comparing two or more arms.

use std::fmt;
use std::sync::OnceLock;

use ppl_core::internal::printable;
use ppl_core::{Data, Error, Result};
use ppl_infer::internal::quoted;

use super::Arm;
use super::marginal::Marginal;
use super::quadrature::{crossing, integrate};
use crate::conjugate::{ConjugateBeta, NormalInverseGamma};
use crate::errors::{check_between, check_mass, check_weight, error};
use crate::names::Names;

const MAX_ARMS: usize = 1000;

/// A test of two or more arms, up to 1,000. Its answers are integrals, good to about nine decimals, so they need no seed. It prints
/// as a table.
///
/// ```
/// # use ppl_models::decisions::AbTest;
/// let test = AbTest::rates([("A", 120, 1000), ("B", 135, 1000)])?;
/// assert!((test.probability_better("B", "A")? - 0.84228152).abs() < 1e-8);
///
/// let lift = test.lift("B", "A", 0.95)?;
/// assert!(lift.lower < 0.0 && (lift.median - 0.124).abs() < 1e-3);
/// // Choosing B now would be expected to cost 0.0012 in the rate.
/// assert_eq!(test.winner(0.001)?, None);
/// assert_eq!(test.winner(0.002)?, Some("B"));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AbTest {
    names: Names,
    arms: Vec<Arm>,
    prefers_less: bool,
    /// Each arm's probability of being best, and its expected loss.
    ranking: OnceLock<[Vec<f64>; 2]>,
}

/// The posterior of how far one arm lies above another.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// Its median. A lift need have no mean.
    pub median: f64,
    /// The start of its central interval.
    pub lower: f64,
    /// The end of that.
    pub upper: f64,
}

fn of_arm(name: &str, cause: &Error) -> Error {
    Error::new(cause.kind(), format!("arm {}: {}", quoted(name), cause.message()))
}

impl AbTest {
    /// Rates of success under flat priors, from each arm's name, successes and trials.
    pub fn rates(arms: impl IntoIterator<Item = (impl ToString, u64, u64)>) -> Result<Self> {
        Self::updating(arms.into_iter().map(|(name, successes, trials)| match successes <= trials {
            true => (
                name,
                ConjugateBeta::new(1.0, 1.0).and_then(|flat| flat.update(successes as f64, trials as f64)),
            ),
            false => {
                (name, Err(error!(OutsideSupport, "it has {successes} successes in only {trials} trials")))
            }
        }))
    }

    /// Means, from each arm's name and three or more values. Each has a variance of its own, and a flat prior.
    pub fn means(arms: impl IntoIterator<Item = (impl ToString, impl Data)>) -> Result<Self> {
        Self::updating(arms.into_iter().map(|(name, values)| (name, NormalInverseGamma::from_values(values))))
    }

    /// From each arm's name and posterior, under priors of your own. They are all of probabilities, of rates of events, or of means.
    pub fn new(arms: impl IntoIterator<Item = (impl ToString, impl Into<Arm>)>) -> Result<Self> {
        Self::updating(arms.into_iter().map(|(name, arm)| (name, Ok(arm))))
    }

    fn updating(given: impl Iterator<Item = (impl ToString, Result<impl Into<Arm>>)>) -> Result<Self> {
        let (mut names, mut arms) = (Names::default(), Vec::<Arm>::new());
        for (name, arm) in given {
            let name = name.to_string();
            let arm: Arm = arm.map_err(|cause| of_arm(&name, &cause))?.into();
            let fault = match arm.marginal() {
                _ if names.intern(&name) < arms.len() => Some("another has this name"),
                _ if arms.first().is_some_and(|first| !first.is_like(&arm)) => Some(
                    "it is not of the kind of the first; compare probabilities, rates of events, or means",
                ),
                Marginal::Real { df: Some(..2.0), .. } => {
                    Some("its mean is too vague to have an expected loss; give it three values or more")
                }
                Marginal::Beta { alpha: least, beta: most } | Marginal::Gamma { shape: least @ most, .. }
                    if least.min(most) < 1e-6 || least.max(most) > 1e13 =>
                {
                    Some("its counts, with those of the prior, must be from 1e-6 to 1e13")
                }
                Marginal::Real { location, scale, .. } if scale < 1e-11 * location.abs() => {
                    Some("its mean is known to over 11 digits; subtract a constant from all values")
                }
                _ => None,
            };
            if let Some(fault) = fault {
                return Err(of_arm(&name, &error!(InvalidArgument, "{fault}")));
            }
            arms.push(arm);
        }
        check_between("arms", arms.len(), 2, MAX_ARMS)?;
        Ok(Self { names, arms, prefers_less: false, ranking: OnceLock::new() })
    }

    /// Makes less the better, as for errors or waiting times.
    pub fn minimize(self) -> Self {
        Self { prefers_less: true, ranking: OnceLock::new(), ..self }
    }

    /// The names of the arms, in the order of the other lists.
    pub fn names(&self) -> &[String] {
        self.names.list()
    }

    /// The posterior of each.
    pub fn arms(&self) -> &[Arm] {
        &self.arms
    }

    /// For each arm, the probability that it is the best.
    pub fn probability_best(&self) -> &[f64] {
        &self.ranking()[0]
    }

    /// For each arm, by how much it is expected to fall short of the best, in the units of the reward.
    pub fn expected_loss(&self) -> &[f64] {
        &self.ranking()[1]
    }

    /// The arm of least expected loss, once that is within the `threshold`: a difference too small to care about. Until then, go on
    /// collecting data.
    pub fn winner(&self, threshold: f64) -> Result<Option<&str>> {
        check_weight("threshold", threshold)?;
        let losses = self.expected_loss().iter().enumerate();
        Ok(losses
            .min_by(|a, b| a.1.total_cmp(b.1))
            .filter(|(_, loss)| **loss <= threshold)
            .map(|(arm, _)| &self.names[arm]))
    }

    /// The probability that one `arm` is better than another.
    pub fn probability_better(&self, arm: &str, baseline: &str) -> Result<f64> {
        let [own, other] = self.pair(arm, baseline)?;
        Ok(average(other, |u| own.log_tails(u)[usize::from(!self.prefers_less)].exp()))
    }

    /// `(arm - baseline) / |baseline|`, with the interval that holds it with probability `mass`. 0.1 is a gain of 10%.
    pub fn lift(&self, arm: &str, baseline: &str, mass: f64) -> Result<Effect> {
        self.effect(self.pair(arm, baseline)?, mass, true)
    }

    /// `arm - baseline`, with the interval that holds it with probability `mass`.
    pub fn difference(&self, arm: &str, baseline: &str, mass: f64) -> Result<Effect> {
        self.effect(self.pair(arm, baseline)?, mass, false)
    }

    fn effect(&self, [own, other]: [Marginal; 2], mass: f64, is_lift: bool) -> Result<Effect> {
        check_mass(mass)?;
        let [[low, middle, high], [base_low, base, base_high]] =
            [own, other].map(|arm| [0.25, 0.5, 0.75].map(|level| arm.quantile(level)));
        let scale = if is_lift { base.abs().max(base_high.abs()).max(1e-300) } else { 1.0 };
        let below = |effect: f64| {
            let bound =
                |u: f64| if is_lift { own.lifted(u, effect) } else { own.coordinate(own.value(u) + effect) };
            average(other, |u| own.log_tails(bound(u))[0].exp())
        };
        let quantile = |level: f64| {
            crossing((middle - base) / scale, (high - low + base_high - base_low) / scale, |effect| {
                below(effect) - level
            })
        };
        Ok(Effect {
            median: quantile(0.5),
            lower: quantile(0.5 * (1.0 - mass)),
            upper: quantile(0.5 * (1.0 + mass)),
        })
    }

    fn pair(&self, arm: &str, baseline: &str) -> Result<[Marginal; 2]> {
        let find = |name: &str| {
            let unknown =
                || error!(UnknownSite, "no arm is named {}; there are {}", quoted(name), self.names.listed());
            self.names.get(name).map(|position| self.arms[position].marginal()).ok_or_else(unknown)
        };
        let pair = [find(arm)?, find(baseline)?];
        if arm == baseline {
            Err(error!(InvalidArgument, "the arm {} cannot be its own baseline", quoted(arm)))
        } else {
            Ok(pair)
        }
    }

    /// An arm is best at a point if all others fall short of it. Its loss is the length over which it falls short and another does not.
    fn ranking(&self) -> &[Vec<f64>; 2] {
        self.ranking.get_or_init(|| {
            let arms: Vec<Marginal> = self.arms.iter().map(Arm::marginal).collect();
            let spreads = arms
                .iter()
                .map(|arm| arm.centre_and_width())
                .map(|[centre, width]| arms[0].slope(centre) * width);
            let unit = spreads.fold(0.0, f64::max);
            let totals = integrate(&arms, |u| {
                let short: Vec<f64> =
                    arms.iter().map(|arm| arm.log_tails(u)[usize::from(self.prefers_less)]).collect();
                let mut after = vec![0.0; arms.len() + 1];
                (0..arms.len()).rev().for_each(|arm| after[arm] = after[arm + 1] + short[arm]);
                let mut before = 0.0;
                let entries = |(position, arm): (usize, &Marginal)| {
                    let (others, density): (f64, f64) = (before + after[position + 1], arm.density(u));
                    before += short[position];
                    [
                        density,
                        density * others.exp(),
                        -short[position].exp() * others.exp_m1() * arm.slope(u) / unit,
                    ]
                };
                arms.iter().enumerate().flat_map(entries).collect()
            });
            totals.as_chunks().0.iter().map(|[total, best, loss]| (best / total, loss * unit)).unzip().into()
        })
    }
}

/// The mean of a `function` of the coordinate under an `arm`.
fn average(arm: Marginal, function: impl Fn(f64) -> f64) -> f64 {
    let totals = integrate(&[arm], |u| {
        let density = arm.density(u);
        vec![density * function(u), density]
    });
    totals[0] / totals[1]
}

impl fmt::Display for AbTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.names().iter().map(|name| printable(name)).collect();
        let width = names.iter().map(|name| name.chars().count()).fold(3, usize::max);
        let ends = |arm: &Arm| [0.025, 0.975].map(|level| arm.marginal().quantile(level));
        let narrowest =
            self.arms.iter().map(ends).map(|[low, high]| high - low).fold(f64::INFINITY, f64::min);
        let digits = (2.0 - narrowest.log10().floor()).clamp(0.0, 12.0) as usize;
        write!(
            f,
            "{:width$} {:>12} {:>12} {:>12} {:>8} {:>14}",
            "arm", "mean", "2.5%", "97.5%", "P(best)", "expected loss"
        )?;
        for (position, (name, arm)) in names.iter().zip(&self.arms).enumerate() {
            let ([low, high], best, loss) =
                (ends(arm), self.probability_best()[position], self.expected_loss()[position]);
            write!(
                f,
                "\n{name:width$} {:12.digits$} {low:12.digits$} {high:12.digits$} {best:8.4} {loss:14.*}",
                arm.mean(),
                digits + 1
            )?;
        }
        Ok(())
    }
}
