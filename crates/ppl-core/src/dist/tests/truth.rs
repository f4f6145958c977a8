//! What the distributions should be, from `statrs` and closed forms.

use std::f64::consts::TAU;

use statrs::distribution::{Continuous, ContinuousCDF, Discrete, DiscreteCDF};
use statrs::function::gamma::ln_gamma;

pub enum Truth {
    Scalar(Scalar),
    Vector(Vector),
}

/// Both functions hold at every number, in the support or not.
pub struct Scalar {
    pub density: Box<dyn Fn(f64) -> f64>,
    pub cdf: Box<dyn Fn(f64) -> f64>,
    pub range: [f64; 2],
    pub discrete: bool,
}

type JointDensity = dyn Fn(&[f64]) -> f64;

/// Of pairs of numbers, or of simplices of three.
pub struct Vector {
    pub density: Box<JointDensity>,
    pub mean: Vec<f64>,
    /// The means of all products of two entries.
    pub products: Vec<f64>,
}

impl From<Scalar> for Truth {
    fn from(truth: Scalar) -> Self {
        Self::Scalar(truth)
    }
}

impl From<Vector> for Truth {
    fn from(truth: Vector) -> Self {
        Self::Vector(truth)
    }
}

pub fn continuous<D, E>(peer: Result<D, E>) -> Scalar
where
    D: Continuous<f64, f64> + ContinuousCDF<f64, f64> + Clone + 'static,
    E: std::fmt::Debug,
{
    let (peer, copy) = peer.map(|peer| (peer.clone(), peer)).unwrap();
    let range = [peer.min(), peer.max()];
    Scalar {
        density: Box::new(move |x| peer.pdf(x)),
        cdf: Box::new(move |x| copy.cdf(x)),
        range,
        discrete: false,
    }
}

pub fn discrete<D, E>(peer: Result<D, E>) -> Scalar
where
    D: Discrete<u64, f64> + DiscreteCDF<u64, f64> + Clone + 'static,
    E: std::fmt::Debug,
{
    let (peer, copy) = peer.map(|peer| (peer.clone(), peer)).unwrap();
    Scalar {
        range: [0.0, if peer.max() == u64::MAX { f64::INFINITY } else { peer.max() as f64 }],
        density: Box::new(move |x| if x < 0.0 { 0.0 } else { peer.pmf(x as u64) }),
        cdf: Box::new(move |x| if x < 0.0 { 0.0 } else { copy.cdf(x as u64) }),
        discrete: true,
    }
}

impl Scalar {
    pub fn truncated(self, lower: f64, upper: f64) -> Self {
        let Self { density, cdf, range, discrete } = self;
        let range = [range[0].max(lower), range[1].min(upper)];
        let before = if lower.is_finite() { cdf(lower - f64::from(discrete)) } else { 0.0 };
        let mass = if upper.is_finite() { cdf(upper) } else { 1.0 } - before;
        Self {
            density: Box::new(move |x| if (lower..=upper).contains(&x) { density(x) / mass } else { 0.0 }),
            cdf: Box::new(move |x| ((cdf(x) - before) / mass).clamp(0.0, 1.0)),
            range,
            discrete,
        }
    }

    pub fn mixture(parts: impl IntoIterator<Item = (f64, Self)>) -> Self {
        let parts: std::rc::Rc<[_]> = parts.into_iter().collect();
        let copy = parts.clone();
        let hull = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a.min(c), b.max(d)];
        Self {
            range: parts.iter().map(|(_, part)| part.range).reduce(hull).unwrap(),
            discrete: parts[0].1.discrete,
            density: Box::new(move |x| parts.iter().map(|(weight, part)| weight * (part.density)(x)).sum()),
            cdf: Box::new(move |x| copy.iter().map(|(weight, part)| weight * (part.cdf)(x)).sum()),
        }
    }

    pub fn quantile(&self, probability: f64) -> f64 {
        let halve = |[low, high]: [f64; 2], _| {
            let middle = 0.5 * (low + high);
            if (self.cdf)(middle) < probability { [middle, high] } else { [low, middle] }
        };
        let point = (0..70).fold([-1e4, 1e4], halve)[1];
        if self.discrete { point.floor() } else { point }
    }
}

impl Vector {
    pub fn dirichlet(alpha: [f64; 3]) -> Self {
        let total: f64 = alpha.iter().sum();
        let term = |(a, x): (&f64, &f64)| (a - 1.0) * x.ln() - ln_gamma(*a);
        let product =
            |i: usize| alpha[i / 3] * (alpha[i % 3] + f64::from(i / 3 == i % 3)) / (total * (total + 1.0));
        Self {
            density: Box::new(move |x| (alpha.iter().zip(x).map(term).sum::<f64>() + ln_gamma(total)).exp()),
            mean: alpha.map(|a| a / total).into(),
            products: (0..9).map(product).collect(),
        }
    }

    /// The covariance is `[[a, b], [b, c]]`.
    pub fn normal([m, n]: [f64; 2], [a, b, c]: [f64; 3]) -> Self {
        let determinant = a * c - b * b;
        let density = move |x: &[f64]| {
            let (u, v) = (x[0] - m, x[1] - n);
            (-0.5 * (c * u * u - 2.0 * b * u * v + a * v * v) / determinant).exp()
                / (TAU * determinant.sqrt())
        };
        Self {
            density: Box::new(density),
            mean: vec![m, n],
            products: vec![a + m * m, b + m * n, b + m * n, c + n * n],
        }
    }

    /// This with probability `weight`, and else `other`.
    pub fn or(self, weight: f64, other: Self) -> Self {
        let blend = move |a: f64, b: f64| weight * a + (1.0 - weight) * b;
        let each = |a: Vec<f64>, b: Vec<f64>| a.into_iter().zip(b).map(|(a, b)| blend(a, b)).collect();
        Self {
            mean: each(self.mean, other.mean),
            products: each(self.products, other.products),
            density: Box::new(move |x| blend((self.density)(x), (other.density)(x))),
        }
    }
}
