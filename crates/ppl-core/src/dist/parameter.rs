//! How a distribution declares its parameters.

use super::definite::is_positive_definite;
use crate::Value;
use crate::graph::MOST_TRIALS;
use crate::support::{all, are_ones, is_simplex};

/// The values that a parameter may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// Finite.
    Real,
    /// Anything but NaN, as for a logit or a bound.
    ExtendedReal,
    /// Finite or `-inf`: the logarithm of a number that may be 0.
    Logarithm,
    /// Finite and above 0.
    Positive,
    /// Finite and not below 0.
    NonNegative,
    /// From 0 to 1.
    Probability,
    /// Above 0 and below 1.
    OpenProbability,
    /// A whole number from 0 to 9e15, past which an f64 soon starts to skip them.
    Count,
    /// A vector of probabilities that sum to 1.
    Simplex,
    /// A symmetric, positive definite matrix.
    Covariance,
    /// A lower triangular matrix with a positive diagonal.
    CholeskyFactor,
    /// A symmetric, positive definite matrix with 1s on the diagonal.
    Correlation,
    /// The lower Cholesky factor of a correlation matrix.
    CorrelationCholesky,
    /// A vector of length 1.
    UnitVector,
}

impl Domain {
    fn axes(self) -> usize {
        match self {
            Self::Simplex | Self::UnitVector => 1,
            Self::Covariance | Self::CholeskyFactor | Self::Correlation | Self::CorrelationCholesky => 2,
            _ => 0,
        }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::Real => "finite",
            Self::ExtendedReal => "a number",
            Self::Logarithm => "a number below infinity",
            Self::Positive => "positive and finite",
            Self::NonNegative => "finite and not negative",
            Self::Probability => "from 0 to 1",
            Self::OpenProbability => "above 0 and below 1",
            Self::Count => "a whole number from 0 to 9e15",
            Self::Simplex => "non-negative numbers that sum to 1",
            Self::Covariance => "symmetric and positive definite",
            Self::CholeskyFactor => "lower triangular with a positive diagonal",
            Self::Correlation => "symmetric and positive definite, with 1s on the diagonal",
            Self::CorrelationCholesky => "lower triangular, with a positive diagonal and rows of length 1",
            Self::UnitVector => "a vector of length 1",
        }
    }

    /// Whether `x` is on the right side of the domain's finite edges. Failing that could leave a density
    /// finite and wrong, so it is tested at every gradient; a NaN or infinity shows in the density anyway.
    fn within_edges(self, x: Value) -> Value {
        match self {
            Self::Real | Self::ExtendedReal | Self::Logarithm => 1.0.into(),
            Self::Positive => x.gt(0.0),
            Self::NonNegative => x.ge(0.0),
            Self::Probability => x.ge(0.0).and(x.le(1.0)),
            Self::OpenProbability => x.gt(0.0).and(x.lt(1.0)),
            Self::Count => x.ge(0.0).and(x.le(MOST_TRIALS)).and(x.floor().equals(x)),
            Self::Simplex => is_simplex(x),
            Self::Covariance => {
                let spread = x.diagonal().abs().sqrt();
                let tolerance = 1e-6 * spread.column() * spread.column().transpose();
                all((x - x.transpose()).abs().le(tolerance), 2)
            }
            Self::CholeskyFactor => {
                let n = x.last_len();
                let positions = Value::from((0..n).collect::<Vec<_>>());
                all(positions.column().ge(positions).or(!x), 2).and(all(x.diagonal().gt(0.0), 1))
            }
            Self::Correlation => Self::Covariance.within_edges(x).and(all(are_ones(x.diagonal()), 1)),
            Self::CorrelationCholesky => {
                Self::CholeskyFactor.within_edges(x).and(all(Self::UnitVector.within_edges(x), 1))
            }
            Self::UnitVector => are_ones(x.square().sum_over(-1)),
        }
    }

    /// 1 where `x` is in the domain.
    pub(crate) fn contains(self, x: Value) -> Value {
        self.within_edges(x).and(self.is_computable(x))
    }

    /// The rest of the domain's conditions, whose failure shows in the density or its factorisation.
    fn is_computable(self, x: Value) -> Value {
        match self {
            Self::ExtendedReal => x.equals(x),
            Self::Logarithm => x.lt(f64::INFINITY),
            Self::Covariance | Self::Correlation => all(x.is_finite(), 2).and(is_positive_definite(x)),
            _ => all(x.is_finite(), self.axes()),
        }
    }
}

/// One parameter of a [`Distribution`](super::Distribution).
#[derive(Debug)]
pub struct Parameter<'a> {
    pub(crate) name: &'static str,
    pub(crate) value: &'a mut Value,
    domain: Domain,
    pub(crate) axes: usize,
    pub(crate) optional_axes: usize,
}

impl<'a> Parameter<'a> {
    /// `name` is what errors call it.
    pub fn new(name: &'static str, value: &'a mut Value, domain: Domain) -> Self {
        Self { name, value, domain, axes: domain.axes(), optional_axes: 0 }
    }

    /// Says that one distribution takes an array with this many axes, such as 1 for a vector of means.
    /// Any axes before those hold separate distributions.
    #[must_use]
    pub fn with_axes(self, axes: usize) -> Self {
        Self { axes: axes.max(self.domain.axes()), ..self }
    }

    /// Adds axes before its own, such as a mixture's components. Where missing, they get size 1.
    pub(crate) fn with_optional_axes(self, axes: usize) -> Self {
        Self { optional_axes: self.optional_axes + axes, ..self }
    }

    /// As `with_optional_axes`, but a scalar constant stays one.
    pub(crate) fn spread_over(self, axes: usize) -> Self {
        if self.value.constant().is_some() { self } else { self.with_optional_axes(axes) }
    }

    /// Unless `thorough`, what would make the density NaN or infinite anyway is left out.
    pub(crate) fn requirement(&self, thorough: bool) -> Requirement {
        let (value, domain) = (*self.value, self.domain);
        let holds = if thorough { domain.contains(value) } else { domain.within_edges(value) };
        Requirement { name: self.name, value, holds, expected: domain.expected(), axes: domain.axes() }
    }
}

/// A condition that a distribution puts on a parameter.
#[derive(Debug)]
pub struct Requirement {
    pub(crate) name: &'static str,
    pub(crate) value: Value,
    pub(crate) holds: Value,
    pub(crate) expected: &'static str,
    /// The axes of `value` that `holds` lacks.
    pub(crate) axes: usize,
}

impl Requirement {
    /// Where `holds` is 0, the error reads "`name` is `value`, but must be `expected`".
    pub fn new(name: &'static str, value: Value, holds: Value, expected: &'static str) -> Self {
        Self { name, value, holds, expected, axes: 0 }
    }
}
