//! The posterior of an arm along a coordinate in which it is smooth and has no ends: a logit, a logarithm, or the value itself.

use std::f64::consts::LN_2;

use libm::lgamma;
use ppl_core::internal::special::{
    LN_SQRT_2PI, log_beta, log_beta_i, log_gamma_p, log_gamma_q, normal_log_cdf,
};
use rand::RngExt;
use rand_distr::{Gamma, Open01, StandardNormal};

use super::quadrature::crossing;
use crate::logs::log_sigmoid;
use crate::random::Rng;

/// Below this an exponential underflows, and a tail is its first term.
const DEEP: f64 = -700.0;
/// The log of what a tail holds, times its length in widths, where integrals end.
const NEGLIGIBLE: f64 = -32.0;

#[derive(Clone, Copy, Debug)]
pub(super) enum Marginal {
    Beta {
        alpha: f64,
        beta: f64,
    },
    Gamma {
        shape: f64,
        rate: f64,
    },
    /// Student's t, or with no `df` a normal.
    Real {
        df: Option<f64>,
        location: f64,
        scale: f64,
    },
}

fn log_rest(log: f64) -> f64 {
    if log < -LN_2 { (-log.exp()).ln_1p() } else { (-log.min(0.0).exp_m1()).ln() }
}

fn beta_lower(alpha: f64, beta: f64, u: f64) -> f64 {
    match u {
        ..DEEP => alpha * u - alpha.ln() - log_beta(alpha, beta),
        ..=0.0 => log_beta_i(alpha, beta, log_sigmoid(u).exp()),
        _ if -u < DEEP => log_rest(beta_lower(beta, alpha, -u)),
        _ => log_beta_i(alpha, beta, -log_sigmoid(-u).exp()),
    }
}

/// The log of a gamma variable of rate 1, which does not underflow at a small shape.
fn log_gamma_draw(shape: f64, rng: &mut Rng) -> f64 {
    let raised = Gamma::new(shape + 1.0, 1.0).expect("a shape is positive");
    f64::ln(rng.sample(raised)) + rng.sample::<f64, _>(Open01).ln() / shape
}

impl Marginal {
    pub fn value(self, u: f64) -> f64 {
        match self {
            Self::Beta { .. } => log_sigmoid(u).exp(),
            Self::Gamma { .. } => u.exp(),
            Self::Real { .. } => u,
        }
    }

    /// Of the value.
    pub fn slope(self, u: f64) -> f64 {
        match self {
            Self::Beta { .. } => (log_sigmoid(u) + log_sigmoid(-u)).exp(),
            Self::Gamma { .. } => u.exp(),
            Self::Real { .. } => 1.0,
        }
    }

    /// It is infinite outside the support.
    pub fn coordinate(self, value: f64) -> f64 {
        match self {
            Self::Beta { .. } => value.max(0.0).ln() - (-value.min(1.0)).ln_1p(),
            Self::Gamma { .. } => value.max(0.0).ln(),
            Self::Real { .. } => value,
        }
    }

    /// The coordinate of the value that lies `lift` times its size above that at `u`.
    pub fn lifted(self, u: f64, lift: f64) -> f64 {
        match self {
            Self::Beta { .. } | Self::Gamma { .. } if u < DEEP => u + lift.max(-1.0).ln_1p(),
            _ => self.coordinate(self.value(u) + lift * self.value(u).abs()),
        }
    }

    /// Where the density bends most, and over what length.
    pub fn centre_and_width(self) -> [f64; 2] {
        match self {
            Self::Beta { alpha, beta } => {
                let (alpha, beta) = (alpha.max(1.0), beta.max(1.0));
                [(alpha / beta).ln(), (alpha.recip() + beta.recip()).sqrt()]
            }
            Self::Gamma { shape, rate } => [(shape.max(1.0) / rate).ln(), shape.max(1.0).sqrt().recip()],
            Self::Real { location, scale, .. } => [location, scale],
        }
    }

    /// Along the coordinate. Near the peak it is taken from there, so that large counts cost digits only in a constant factor.
    pub fn density(self, u: f64) -> f64 {
        match self {
            Self::Beta { alpha, beta } if alpha > beta => Self::Beta { alpha: beta, beta: alpha }.density(-u),
            Self::Beta { alpha, beta } => {
                let (log_at, peak) = (
                    |u: f64| alpha * log_sigmoid(u) + beta * log_sigmoid(-u) - log_beta(alpha, beta),
                    (alpha / beta).ln(),
                );
                match u - peak {
                    step @ ..30.0 => (log_at(peak) + alpha * step
                        - (alpha + beta) * (alpha / (alpha + beta) * step.exp_m1()).ln_1p())
                    .exp(),
                    _ => log_at(u).exp(),
                }
            }
            Self::Gamma { shape, rate } => {
                let step = u - (shape / rate).ln();
                (shape * (shape.ln() - 1.0) - lgamma(shape) + shape * (step - step.exp_m1())).exp()
            }
            Self::Real { df: None, location, scale } => {
                (-0.5 * ((u - location) / scale).powi(2) - LN_SQRT_2PI).exp() / scale
            }
            Self::Real { df: Some(df), location, scale } => {
                (-0.5 * (df + 1.0) * (((u - location) / scale).powi(2) / df).ln_1p()
                    - log_beta(0.5 * df, 0.5))
                .exp()
                    / (scale * df.sqrt())
            }
        }
    }

    /// The log probabilities below `u` and above it.
    pub fn log_tails(self, u: f64) -> [f64; 2] {
        let is_below = u < self.centre_and_width()[0];
        let outer = match self {
            _ if u.is_infinite() => f64::NEG_INFINITY,
            Self::Beta { alpha, beta } if is_below => beta_lower(alpha, beta, u),
            Self::Beta { alpha, beta } => beta_lower(beta, alpha, -u),
            Self::Gamma { shape, rate } => match u + rate.ln() {
                log @ ..DEEP => shape * log - lgamma(shape + 1.0),
                log if is_below => log_gamma_p(shape, log.exp()),
                log => log_gamma_q(shape, log.exp()),
            },
            Self::Real { df: None, location, scale } => normal_log_cdf(-((u - location) / scale).abs()),
            Self::Real { df: Some(df), location, scale } => {
                beta_lower(0.5 * df, 0.5, df.ln() - 2.0 * ((u - location) / scale).abs().ln()) - LN_2
            }
        };
        if is_below { [outer, log_rest(outer)] } else { [log_rest(outer), outer] }
    }

    /// The coordinates past which nothing counts.
    pub fn reach(self) -> [f64; 2] {
        let [centre, width] = self.centre_and_width();
        [0, 1].map(|side| {
            let point = |widths: f64| centre + if side == 0 { -widths } else { widths } * width;
            let mut tries = (0..200).map(|step| 8.0 * 1.25_f64.powi(step));
            point(
                tries
                    .find(|&widths| self.log_tails(point(widths))[side] + widths.ln() < NEGLIGIBLE)
                    .unwrap_or(1e20),
            )
        })
    }

    pub fn quantile(self, probability: f64) -> f64 {
        let [centre, width] = self.centre_and_width();
        self.value(crossing(centre, width, |u| self.log_tails(u)[0].exp() - probability))
    }

    /// A coordinate. Those of arms of one kind are in the order of their values, and do not round to ties.
    pub fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Beta { alpha, beta } => log_gamma_draw(alpha, rng) - log_gamma_draw(beta, rng),
            Self::Gamma { shape, rate } => log_gamma_draw(shape, rng) - rate.ln(),
            Self::Real { df, location, scale } => {
                let stretch = df.map_or(0.0, |df| 0.5 * ((0.5 * df).ln() - log_gamma_draw(0.5 * df, rng)));
                location + scale * stretch.min(-DEEP).exp() * rng.sample::<f64, _>(StandardNormal)
            }
        }
    }
}
