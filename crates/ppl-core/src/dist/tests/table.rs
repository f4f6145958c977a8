//! The cases of the battery. A new family needs a row here, and nothing else.

use statrs::distribution as peer;

use super::constants;
use super::truth::{Scalar, Truth, Vector, continuous, discrete};
use crate::prelude::*;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

type Constructor = dyn Fn(&[Value]) -> Dist + Send + Sync;

pub struct Case {
    pub name: String,
    /// From scalars, or from arrays with named axes.
    pub make: Box<Constructor>,
    pub parameters: Vec<f64>,
    /// For each parameter, what errors call it and a value that it cannot have.
    pub invalid: Vec<(&'static str, f64)>,
    pub truth: Truth,
}

impl Case {
    pub fn dist(&self) -> Dist {
        (self.make)(&constants(&self.parameters))
    }
}

/// Each parameter is its name, a valid value and an invalid one.
fn row<D: Into<Dist>, const N: usize>(
    parameters: [(&'static str, f64, f64); N],
    make: impl Fn([Value; N]) -> D + Send + Sync + 'static,
    truth: impl Into<Truth>,
) -> Case {
    let valid = parameters.map(|parameter| parameter.1);
    let mut name = String::new();
    crate::eval(|| {
        name = format!("{} {parameters:?}", make(valid.map(Value::from)).into().family.name());
        0.0
    })
    .unwrap();
    Case {
        name,
        make: Box::new(move |values| make(values.try_into().unwrap()).into()),
        parameters: valid.into(),
        invalid: parameters.map(|(name, _, invalid)| (name, invalid)).into(),
        truth: truth.into(),
    }
}

fn normal(location: f64, scale: f64) -> Scalar {
    continuous(peer::Normal::new(location, scale))
}

fn gamma(shape: f64, rate: f64) -> Scalar {
    continuous(peer::Gamma::new(shape, rate))
}

fn poisson(rate: f64) -> Scalar {
    discrete(peer::Poisson::new(rate))
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn matrix(rows: [[Value; 2]; 2]) -> Value {
    stack(rows)
}

const LOCATION: (&str, f64, f64) = ("location", 0.5, INF);
const SCALE: (&str, f64, f64) = ("scale", 1.5, -2.0);
const SHAPE: (&str, f64, f64) = ("shape", 2.5, -1.0);
const RATE: (&str, f64, f64) = ("rate", 3.5, -1.0);
const WEIGHT: (&str, f64, f64) = ("weights", 0.3, 1.5);

#[rustfmt::skip]
fn families() -> Vec<Case> {
    let zero = Value::from(0.0);
    vec![
        row([LOCATION, SCALE], |[m, s]| Normal::new(m, s), normal(0.5, 1.5)),
        row([SCALE], |[s]| HalfNormal::new(s), normal(0.0, 1.5).truncated(0.0, INF)),
        row([LOCATION, SCALE], |[m, s]| LogNormal::new(m, s), continuous(peer::LogNormal::new(0.5, 1.5))),
        row([LOCATION, SCALE], |[m, s]| Cauchy::new(m, s), continuous(peer::Cauchy::new(0.5, 1.5))),
        row([SCALE], |[s]| HalfCauchy::new(s), continuous(peer::Cauchy::new(0.0, 1.5)).truncated(0.0, INF)),
        row([("df", 3.5, 0.0), LOCATION, SCALE], |[n, m, s]| StudentT::new(n, m, s),
            continuous(peer::StudentsT::new(0.5, 1.5, 3.5))),
        row([("lower", -1.0, 7.0), ("upper", 2.0, INF)], |[a, b]| Uniform::new(a, b),
            continuous(peer::Uniform::new(-1.0, 2.0))),
        row([RATE], |[r]| Exponential::new(r), continuous(peer::Exp::new(3.5))),
        row([LOCATION, SCALE], |[m, s]| Laplace::new(m, s), continuous(peer::Laplace::new(0.5, 1.5))),
        row([SHAPE, RATE], |[a, r]| Gamma::new(a, r), gamma(2.5, 3.5)),
        row([("shape", 0.9, NAN), SCALE], |[a, s]| Gamma::with_scale(a, s), gamma(0.9, 1.0 / 1.5)),
        row([SHAPE, SCALE], |[a, s]| InverseGamma::new(a, s), continuous(peer::InverseGamma::new(2.5, 1.5))),
        row([("alpha", 2.5, 0.0), ("beta", 0.8, -3.0)], |[a, b]| Beta::new(a, b),
            continuous(peer::Beta::new(2.5, 0.8))),
        row([("probability", 0.35, 1.5)], |[p]| Bernoulli::new(p), discrete(peer::Bernoulli::new(0.35))),
        row([("logit", -0.7, NAN)], |[l]| Bernoulli::from_logit(l), discrete(peer::Bernoulli::new(sigmoid(-0.7)))),
        row([("probability", -0.7, NAN)], |[l]| Bernoulli::new(l.sigmoid()),
            discrete(peer::Bernoulli::new(sigmoid(-0.7)))),
        row([("probability", 0.35, -0.5)], |[p]| Binomial::new(12, p), discrete(peer::Binomial::new(0.35, 12))),
        row([("logit", 1.2, NAN)], |[l]| Binomial::from_logit(5, l), discrete(peer::Binomial::new(sigmoid(1.2), 5))),
        row([RATE], |[r]| Poisson::new(r), poisson(3.5)),
        row([("log_rate", 3.0, INF)], |[l]| Poisson::from_log_rate(l), poisson(3.0_f64.exp())),
        row([("rate", 0.4, NAN)], |[l]| Poisson::new(l.exp()), poisson(0.4_f64.exp())),
        row([("probabilities", 0.2, -0.5)], move |[p]| Categorical::new([p, zero, 0.55 - p, zero + 0.45]),
            discrete(peer::Categorical::new(&[0.2, 0.0, 0.35, 0.45]))),
        row([("logits", 0.3, INF), ("logits", -0.4, NAN)], move |[a, b]| Categorical::from_logits([a, b, zero, a, b]),
            discrete(peer::Categorical::new(&[0.3, -0.4, 0.0, 0.3, -0.4].map(f64::exp)))),
        row([("concentrations", 2.0, -1.0), ("concentrations", 1.5, 0.0), ("concentrations", 4.0, INF)],
            Dirichlet::new, Vector::dirichlet([2.0, 1.5, 4.0])),
        row([("mean", 0.5, NAN), ("covariance", 2.0, -2.0), ("covariance", -0.6, 9.0), ("covariance", 0.8, INF)],
            |[m, a, b, c]| MultivariateNormal::new([m, -m], matrix([[a, b], [b, c]])),
            Vector::normal([0.5, -0.5], [2.0, -0.6, 0.8])),
        row([("lower", 1.5, -1.5), ("lower", 0.4, NAN), ("lower", 0.5, 0.0)],
            move |[a, b, c]| MultivariateNormal::from_cholesky(0.3, matrix([[a, zero], [b, c]])),
            Vector::normal([0.3, 0.3], [2.25, 0.6, 0.41])),
    ]
}

#[rustfmt::skip]
fn truncations() -> Vec<Case> {
    let (lower, upper) = (("lower", 0.2, 9.0), ("upper", 2.0, NAN));
    vec![
        row([LOCATION, SCALE, lower, upper], |[m, s, a, b]| Normal::new(m, s).truncated(a, b),
            normal(0.5, 1.5).truncated(0.2, 2.0)),
        row([LOCATION, ("lower", 3.0, INF)], |[m, a]| Normal::new(m, 1.0).truncated(a, INF),
            normal(0.5, 1.0).truncated(3.0, INF)),
        row([SCALE, ("upper", -1.0, -INF)], |[s, b]| Cauchy::new(0.0, s).truncated(-INF, b),
            continuous(peer::Cauchy::new(0.0, 1.5)).truncated(-INF, -1.0)),
        row([("df", 3.0, -1.0), SCALE], |[n, s]| StudentT::new(n, 0.0, s).truncated(0.0, INF),
            continuous(peer::StudentsT::new(0.0, 1.5, 3.0)).truncated(0.0, INF)),
        row([SHAPE, RATE, lower], |[k, r, a]| Gamma::new(k, r).truncated(a, 2.0), gamma(2.5, 3.5).truncated(0.2, 2.0)),
        row([SHAPE, upper], |[k, b]| Gamma::new(k, 1.0).truncated(-5.0, b), gamma(2.5, 1.0).truncated(0.0, 2.0)),
        row([SCALE, lower], |[s, a]| Laplace::new(0.0, s).truncated(a, 5.0).truncated(-1.0, 2.0),
            continuous(peer::Laplace::new(0.0, 1.5)).truncated(0.2, 2.0)),
        row([RATE], |[r]| Poisson::new(r).truncated(1, INF), poisson(3.5).truncated(1.0, INF)),
        row([RATE], |[r]| Poisson::new(r).truncated(5.5, 9.5), poisson(3.5).truncated(6.0, 9.0)),
        row([("probability", 0.35, 2.0)], |[p]| Binomial::new(12, p).truncated(-INF, 4),
            discrete(peer::Binomial::new(0.35, 12)).truncated(0.0, 4.0)),
    ]
}

#[rustfmt::skip]
fn mixtures() -> Vec<Case> {
    let pair = |first, second| Scalar::mixture([(0.3, first), (0.7, second)]);
    let steps = || (0..20).map(|k| 0.25 * f64::from(k));
    let spread = move |start: Value| stack(steps().map(|step| start + step));
    vec![
        row([WEIGHT, LOCATION, SCALE], |[w, m, s]| Mixture::new([w, 1.0 - w], Normal::new([m, m - 4.0], s)),
            pair(normal(0.5, 1.5), normal(-3.5, 1.5))),
        row([WEIGHT, RATE], |[w, r]| Mixture::new([w, 1.0 - w], Poisson::new([r, 4.0 * r]).expand([2])),
            pair(poisson(3.5), poisson(14.0))),
        row([LOCATION, ("lower", -1.0, INF)],
            |[m, a]| Mixture::new([0.3, 0.7], Normal::new([m, -m], [1.0, 2.0]).truncated(a, INF)),
            pair(normal(0.5, 1.0).truncated(-1.0, INF), normal(-0.5, 2.0).truncated(-1.0, INF))),
        row([WEIGHT, LOCATION], |[w, m]| Mixture::new([w, 1.0 - w], Normal::new([m, m + 3.0], 1.0)).truncated(0, 4),
            pair(normal(0.5, 1.0), normal(3.5, 1.0)).truncated(0.0, 4.0)),
        row([LOCATION, SCALE], move |[m, s]| Mixture::new([0.05; 20], Normal::new(spread(m), s)),
            Scalar::mixture(steps().map(|step| (0.05, normal(0.5 + step, 1.5))))),
        row([("lower", -0.9, NAN)], move |[a]| Mixture::new([0.05; 20], Uniform::new(spread(a), 6.0)),
            Scalar::mixture(steps().map(|step| (0.05, continuous(peer::Uniform::new(step - 0.9, 6.0)))))),
        row([WEIGHT, LOCATION, SCALE], |[w, m, s]| {
                let inner = Normal::new(matrix([[m, -m], [m + 2.0, m - 3.0]]), s);
                Mixture::new([w, 1.0 - w], Mixture::new([w, 1.0 - w], inner))
            },
            pair(pair(normal(0.5, 1.5), normal(-0.5, 1.5)), pair(normal(2.5, 1.5), normal(-2.5, 1.5)))),
        row([WEIGHT, SHAPE, SCALE],
            |[w, k, s]| Mixture::of([w, 1.0 - w], [Dist::from(Gamma::new(k, 1.0)), Normal::new(-1.0, s).into()]),
            pair(gamma(2.5, 1.0), normal(-1.0, 1.5))),
        row([WEIGHT, RATE],
            |[w, r]| Mixture::of([w, 1.0 - w], [Dist::from(Categorical::new([0.4, 0.6])), Poisson::new(r).into()]),
            pair(discrete(peer::Bernoulli::new(0.6)), poisson(3.5))),
        row([WEIGHT, ("mean", 0.5, INF), ("covariance", 0.4, 3.0)], |[w, m, b]| {
                let (means, one) = (matrix([[m, -m], [m + 1.0, m]]), Value::from(1.0));
                Mixture::new([w, 1.0 - w], MultivariateNormal::new(means, matrix([[one, b], [b, one]])))
            },
            Vector::normal([0.5, -0.5], [1.0, 0.4, 1.0]).or(0.3, Vector::normal([1.5, 0.5], [1.0, 0.4, 1.0]))),
        row([WEIGHT, ("concentrations", 2.0, -1.0)],
            |[w, a]| Mixture::new([w, 1.0 - w], Dirichlet::new(stack([[a, a, a], [a + 3.0, a, a + 1.0]]))),
            Vector::dirichlet([2.0; 3]).or(0.3, Vector::dirichlet([5.0, 2.0, 3.0]))),
    ]
}

pub fn cases() -> impl Iterator<Item = Case> {
    [families(), truncations(), mixtures()].into_iter().flatten()
}
