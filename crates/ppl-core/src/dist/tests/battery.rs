//! What every case of the table must pass.

use super::table::{Case, cases};
use super::truth::{Scalar, Truth};
use super::{assert_close, assert_gradient, constants, numbers};
use crate::dist::Bound;
use crate::prelude::*;
use crate::{ErrorKind, Trace};

const DRAWS: usize = 4000;
const LEVELS: [f64; 4] = [0.031, 0.31, 0.62, 0.97];

fn scalar_cases() -> impl Iterator<Item = (Case, Scalar)> {
    cases().zip(cases()).filter_map(|(case, copy)| match copy.truth {
        Truth::Scalar(truth) => Some((case, truth)),
        Truth::Vector(_) => None,
    })
}

impl Case {
    /// The shape of one value.
    fn event(&self) -> Vec<usize> {
        match &self.truth {
            Truth::Scalar(_) => Vec::new(),
            Truth::Vector(truth) => vec![truth.mean.len()],
        }
    }

    /// Four values in the support.
    fn points(&self) -> Vec<Vec<f64>> {
        let point = |level: f64| match &self.truth {
            Truth::Scalar(truth) => vec![truth.quantile(level)],
            Truth::Vector(truth) if truth.mean.len() == 2 => vec![3.0 * level - 1.0, 0.4 - level],
            Truth::Vector(_) => vec![level, 0.3 * (1.0 - level), 0.7 * (1.0 - level)],
        };
        LEVELS.map(point).into()
    }

    fn outside(&self) -> Vec<Vec<f64>> {
        match &self.truth {
            Truth::Scalar(truth) => {
                let step = if truth.discrete { 1.0 } else { 1e-9 };
                let between = truth.discrete.then(|| truth.quantile(0.5) + 0.5);
                [truth.range[0] - step, truth.range[1] + step]
                    .into_iter()
                    .chain(between)
                    .map(|x| vec![x])
                    .collect()
            }
            Truth::Vector(truth) if truth.mean.len() == 2 => vec![vec![0.0, f64::INFINITY]],
            Truth::Vector(_) => vec![vec![0.5, 0.5, 0.5], vec![-0.5, 1.0, 0.5]],
        }
    }

    fn rows(&self, points: &[Vec<f64>]) -> Array {
        Array::new([vec![points.len()], self.event()].concat(), points.concat()).unwrap()
    }

    fn true_log_densities(&self, points: &[Vec<f64>]) -> Vec<f64> {
        let density = |x: &Vec<f64>| match &self.truth {
            Truth::Scalar(truth) => (truth.density)(x[0]),
            Truth::Vector(truth) => (truth.density)(x),
        };
        points.iter().map(density).map(f64::ln).collect()
    }

    /// Runs a model that is given the constructor and the parameters.
    #[track_caller]
    fn trace(
        &self,
        body: impl Fn(&dyn Fn(&[Value]) -> Dist, &[Value]) -> Value + Send + Sync,
    ) -> Trace<Value> {
        let (make, parameters) = (&self.make, constants(&self.parameters));
        let traced = Model::new(|| body(make, &parameters)).seed(1).trace();
        traced.unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }

    /// Points and weights for integrating, or summing, over the support.
    fn grid(&self) -> (Vec<Vec<f64>>, Vec<f64>) {
        let middles = |count: u32| (0..count).map(move |i| (f64::from(i) + 0.5) / f64::from(count));
        let square = || middles(120).flat_map(move |u| middles(120).map(move |v| (u, v)));
        match &self.truth {
            Truth::Scalar(truth) if truth.discrete => (-2..200).map(|k| (vec![f64::from(k)], 1.0)).unzip(),
            Truth::Scalar(Scalar { range: [lower, upper], .. }) => {
                let place = |u: f64| {
                    let t = (7.0 * u - 3.5).sinh();
                    match (lower.is_finite(), upper.is_finite()) {
                        (true, true) => lower + (upper - lower) / (1.0 + (-t).exp()),
                        (true, false) => lower + t.exp(),
                        (false, true) => upper - (-t).exp(),
                        (false, false) => t.sinh(),
                    }
                };
                middles(10_000).map(|u| (vec![place(u)], place(u + 0.5e-4) - place(u - 0.5e-4))).unzip()
            }
            Truth::Vector(truth) if truth.mean.len() == 2 => {
                square().map(|(u, v)| (vec![24.0 * u - 12.0, 24.0 * v - 12.0], 0.04)).unzip()
            }
            Truth::Vector(_) => square()
                .map(|(u, v)| (vec![u, (1.0 - u) * v, (1.0 - u) * (1.0 - v)], (1.0 - u) / 14_400.0))
                .unzip(),
        }
    }
}

#[test]
fn densities_match_the_truth() {
    for case in cases() {
        let points = case.points();
        let got = numbers(|| case.dist().log_prob(case.rows(&points)));
        assert_close(&got, &case.true_log_densities(&points), 1e-9, &case.name);
    }
}

#[test]
fn densities_integrate_to_one() {
    for case in cases() {
        let (points, weights) = case.grid();
        let total = numbers(|| (case.dist().log_prob(case.rows(&points)).exp() * weights).sum());
        assert_close(&total, &[1.0], 1e-3, &case.name);
    }
}

#[test]
fn densities_vanish_outside_the_support() {
    for case in cases() {
        let outside = case.outside();
        let got = numbers(|| case.dist().log_prob(case.rows(&outside)));
        assert_close(&got, &vec![f64::NEG_INFINITY; outside.len()], 0.0, &case.name);
    }
}

#[test]
fn gradients_in_the_parameters_match_differences() {
    for case in cases() {
        let x = case.rows(&case.points());
        assert_gradient(&case.parameters, |p| (case.make)(p).log_prob(&x), &case.name);
        let unguarded = |p: &[Value]| {
            let (bound, x) = Bound::around((case.make)(p), Value::from(&x)).unwrap();
            bound.log_density(x)
        };
        assert_gradient(&case.parameters, unguarded, &case.name);
    }
}

#[test]
fn gradients_in_the_value_match_differences() {
    for case in cases().filter(|case| !matches!(case.truth, Truth::Scalar(Scalar { discrete: true, .. }))) {
        for point in case.points() {
            let value = |x: &[Value]| match *x {
                [number] => number,
                [a, b, _] => stack([a, b, 1.0 - a - b]),
                _ => stack(x),
            };
            assert_gradient(&point, |x| case.dist().log_prob(value(x)), &case.name);
        }
    }
}

#[test]
fn tails_match_the_truth_in_the_support_and_out() {
    for (case, truth) in scalar_cases() {
        let x = [case.points(), case.outside()].concat().concat();
        let cdf = |&x: &f64| if x.is_finite() { (truth.cdf)(x) } else { f64::from(x > 0.0) };
        let (lower, upper): (Vec<_>, Vec<_>) = x.iter().map(cdf).map(|p| (p, 1.0 - p)).unzip();
        assert_close(&numbers(|| case.dist().log_cdf(&x).exp()), &lower, 1e-7, &case.name);
        assert_close(&numbers(|| case.dist().log_sf(&x).exp()), &upper, 1e-7, &case.name);
        assert!(numbers(|| case.dist().log_cdf(f64::NAN))[0].is_nan(), "{}", case.name);
    }
}

#[test]
fn gradients_of_tails_match_differences() {
    for (case, truth) in scalar_cases() {
        let x: Vec<f64> = case.points().concat().into_iter().filter(|&x| x < truth.range[1]).collect();
        // The last input moves a continuous value.
        let point = [&case.parameters[..], &[0.0]].concat();
        for tail in [Dist::log_cdf, Dist::log_sf] {
            let function = |inputs: &[Value]| {
                let (shift, parameters) = inputs.split_last().unwrap();
                tail(&(case.make)(parameters), shift * f64::from(!truth.discrete) + &x)
            };
            assert_gradient(&point, function, &case.name);
        }
    }
}

#[test]
fn points_with_tails_invert_the_tails() {
    for (case, truth) in scalar_cases() {
        // A truncation to everything searches where the family has no formula.
        let point = |p: &[Value]| {
            let whole = (case.make)(p).truncated(f64::NEG_INFINITY, f64::INFINITY);
            let (bound, levels) = Bound::around(whole, LEVELS.into()).unwrap();
            bound.family.point_with_tails(levels.ln(), (-levels).ln_1p()).unwrap()
        };
        let got = numbers(|| point(&constants(&case.parameters)));
        assert_close(&got, &LEVELS.map(|level| truth.quantile(level)), 1e-7, &case.name);
        assert_gradient(&case.parameters, point, &case.name);
    }
}

#[test]
fn draws_follow_the_truth() {
    for case in cases() {
        let trace = case.trace(|make, p| sample!("x", make(p).expand([DRAWS])));
        assert!(trace.log_joint().is_finite(), "{}", case.name);
        let mut draws = trace.site("x").unwrap().value().to_f64().into_owned();
        let count = DRAWS as f64;
        match &case.truth {
            Truth::Scalar(truth) => {
                draws.sort_by(f64::total_cmp);
                let gap = |(i, &x): (usize, &f64)| {
                    let before = (truth.cdf)(x - f64::from(truth.discrete));
                    ((i + 1) as f64 / count - (truth.cdf)(x)).max(before - i as f64 / count)
                };
                // Kolmogorov-Smirnov, at a level of 1e-4 or, for a discrete family, less.
                let distance = draws.iter().enumerate().map(gap).fold(0.0, f64::max);
                assert!(distance * count.sqrt() < 2.23, "{}: distance {distance}", case.name);
            }
            Truth::Vector(truth) => {
                let len = truth.mean.len();
                let check = |expected: f64, statistic: &dyn Fn(&[f64]) -> f64| {
                    let errors = || draws.chunks(len).map(|draw| statistic(draw) - expected);
                    let z = errors().sum::<f64>() / errors().map(|error| error * error).sum::<f64>().sqrt();
                    assert!(z.abs() < 4.0, "{}: {z} standard errors from {expected}", case.name);
                };
                (0..len).for_each(|i| check(truth.mean[i], &|x| x[i]));
                (0..len * len).for_each(|i| check(truth.products[i], &|x| x[i / len] * x[i % len]));
            }
        }
    }
}

#[test]
fn invalid_parameters_are_named() {
    for case in cases() {
        for (position, &(name, invalid)) in case.invalid.iter().enumerate() {
            let mut parameters = constants(&case.parameters);
            parameters[position] = invalid.into();
            // A draw that is multiplied away makes the parameter vary, which is checked by another route.
            for varies in [false, true] {
                let make = &case.make;
                let model = Model::new(|| {
                    let mut parameters = parameters.clone();
                    if varies {
                        parameters[position] += 0.0 * sample!("noise", Normal::new(0.0, 1.0));
                    }
                    sample!("x", make(&parameters))
                });
                let error = model.trace().expect_err(&case.name);
                let family = case.name.split(" [").next().unwrap();
                let message = error.message();
                assert_eq!(error.kind(), ErrorKind::InvalidParameter, "{}: {error}", case.name);
                assert!(message.contains(&format!("`{name}` of {family} is ")), "{}: {error}", case.name);
                assert!(message.contains(&invalid.to_string()), "{}: {error}", case.name);
            }
        }
    }
}

#[test]
fn sites_have_the_axes_of_plates_then_of_expand() {
    for case in cases() {
        let trace = case.trace(|make, p| {
            sample!("alone", make(p));
            plate!("row", 4, {
                let by_row: Vec<Value> = p.iter().map(|&p| Value::full([4], p).named(["row"])).collect();
                sample!("shared", make(p));
                plate!("column", 2, { sample!("nested", make(&by_row).expand([3])) })
            })
        });
        for (name, batch) in [("alone", &[][..]), ("shared", &[4]), ("nested", &[4, 2, 3])] {
            let site = trace.site(name).unwrap();
            assert_eq!(site.value().shape(), [batch, &case.event()].concat(), "{}", case.name);
            assert_eq!(site.log_probs().unwrap().shape(), batch, "{}", case.name);
            let values = site.value().to_f64();
            let points: Vec<Vec<f64>> = values.chunks(case.event().iter().product()).map(Vec::from).collect();
            assert_close(
                &site.log_probs().unwrap().to_f64(),
                &case.true_log_densities(&points),
                1e-8,
                &case.name,
            );
        }
    }
}

#[test]
fn a_plate_may_be_empty() {
    for case in cases() {
        let trace = case.trace(|make, p| {
            let by_row: Vec<Value> = p.iter().map(|&p| Value::full([0], p).named(["row"])).collect();
            plate!("row", 0, { sample!("shared", make(p)) + sample!("own", make(&by_row)) })
        });
        assert_eq!(trace.site("own").unwrap().value().shape(), [vec![0], case.event()].concat());
        assert_eq!(trace.log_joint(), 0.0, "{}", case.name);
    }
}

#[test]
fn each_row_of_a_plate_has_its_own_parameters() {
    const FACTORS: [f64; 4] = [1.0, 1.01, 0.99, 1.02];
    for case in cases() {
        let (points, x) = (case.points(), case.rows(&case.points()));
        let trace = case.trace(|make, p| {
            let by_row: Vec<Value> = p.iter().map(|p| (p * FACTORS).named(["row"])).collect();
            plate!("row", 4, { observe!("x", make(&by_row), &x) })
        });
        let alone = |(point, factor): (&Vec<f64>, f64)| {
            let parameters: Vec<Value> = case.parameters.iter().map(|p| (p * factor).into()).collect();
            numbers(|| (case.make)(&parameters).log_prob(Value::from(point).reshape(case.event())))[0]
        };
        let expected: Vec<f64> = points.iter().zip(FACTORS).map(alone).collect();
        assert_close(&trace.site("x").unwrap().log_probs().unwrap().to_f64(), &expected, 1e-10, &case.name);
    }
}

#[test]
fn masked_values_count_for_nothing() {
    const PRESENT: [bool; 4] = [true, false, true, true];
    for case in cases() {
        let mut points = case.points();
        let mut expected = case.true_log_densities(&points);
        points[1].fill(f64::NAN);
        expected[1] = 0.0;
        let x = case.rows(&points);
        let trace = case.trace(|make, p| {
            observe!("repeated", make(p).mask(PRESENT), &x);
            observe!("expanded", make(p).mask(PRESENT).expand([4]), &x);
            plate!("row", 4, { observe!("plated", make(p).mask(PRESENT), &x) })
        });
        for site in trace.sites() {
            assert_close(&site.log_probs().unwrap().to_f64(), &expected, 1e-9, &case.name);
        }
        assert_gradient(&case.parameters, |p| (case.make)(p).mask(PRESENT).log_prob(&x), &case.name);
    }
}
