//! What is believed of one option.

use std::mem::discriminant;

use ppl_core::Result;
use ppl_core::dist::Dist;
use serde::{Deserialize, Serialize};

use super::marginal::Marginal;
use crate::conjugate::{ConjugateBeta, ConjugateGamma, ConjugateNormal, NormalInverseGamma, Packed};
use crate::errors::{check_mass, error};

/// The posterior of one option's expected reward. The scalar [conjugate families](crate::conjugate) convert to it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Arm {
    /// A probability of success. A reward is 0 or 1.
    Beta(ConjugateBeta),
    /// A rate of events. A reward is the count in an exposure of 1.
    Gamma(ConjugateGamma),
    /// The mean of normal rewards whose sd is known.
    Normal(ConjugateNormal),
    /// The mean of normal rewards whose sd is learned.
    NormalInverseGamma(NormalInverseGamma),
}

/// As files hold it: its kind, and its numbers.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredArm(String, Vec<f64>);

macro_rules! families {
    ($($variant:ident($family:ty)),+) => {
        $(impl From<$family> for Arm {
            fn from(posterior: $family) -> Self {
                Self::$variant(posterior)
            }
        })+

        impl Arm {
            /// Of the expected reward.
            pub fn posterior(&self) -> Dist {
                match self {
                    $(Self::$variant(own) => own.posterior().into(),)+
                }
            }

            pub(super) fn stored(&self) -> StoredArm {
                match self {
                    $(Self::$variant(own) => StoredArm(<$family>::KIND.to_owned(), own.pack()),)+
                }
            }
        }

        impl StoredArm {
            pub fn restore(&self) -> Result<Arm> {
                match &*self.0 {
                    $(<$family>::KIND => <$family>::unpack(&self.1).map(Arm::from),)+
                    _ => Err(error!(Io, "an arm is of an unknown kind")),
                }
            }
        }
    };
}
families!(
    Beta(ConjugateBeta),
    Gamma(ConjugateGamma),
    Normal(ConjugateNormal),
    NormalInverseGamma(NormalInverseGamma)
);

impl Arm {
    /// The posterior mean of the expected reward.
    pub fn mean(&self) -> f64 {
        match self.marginal() {
            Marginal::Beta { alpha, beta } => alpha / (alpha + beta),
            Marginal::Gamma { shape, rate } => shape / rate,
            Marginal::Real { location, .. } => location,
        }
    }

    /// The central interval that holds the expected reward with probability `mass`.
    pub fn interval(&self, mass: f64) -> Result<(f64, f64)> {
        check_mass(mass).map(|()| {
            (self.marginal().quantile(0.5 * (1.0 - mass)), self.marginal().quantile(0.5 * (1.0 + mass)))
        })
    }

    /// Whether the two can be compared.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        discriminant(&self.marginal()) == discriminant(&other.marginal())
    }

    pub(super) fn rewarded(&self, reward: f64) -> Result<Self> {
        let updated = match self {
            Self::Beta(own) => own.update(reward, 1).map(Self::from).map_err(|_| "0 or 1"),
            Self::Gamma(own) => own.update(reward, 1).map(Self::from).map_err(|_| "a count"),
            Self::Normal(own) => own.update(reward).map(Self::from).map_err(|_| "finite and not huge"),
            Self::NormalInverseGamma(own) => {
                own.update(reward).map(Self::from).map_err(|_| "finite and not huge")
            }
        };
        updated.map_err(|rule| error!(OutsideSupport, "the reward is {reward:?}, but must be {rule}"))
    }

    pub(super) fn marginal(&self) -> Marginal {
        match self {
            Self::Beta(own) => Marginal::Beta { alpha: own.alpha(), beta: own.beta() },
            Self::Gamma(own) => Marginal::Gamma { shape: own.shape(), rate: own.rate() },
            Self::Normal(own) => Marginal::Real { df: None, location: own.mean(), scale: own.sd() },
            Self::NormalInverseGamma(own) => {
                Marginal::Real { df: Some(2.0 * own.shape()), location: own.mean(), scale: own.spread() }
            }
        }
    }
}
