//! Closed-form divergences, against sums and quadrature of the densities.

use super::{assert_close, assert_gradient, constants, numbers, value_and_gradient};
use crate::internal::{analytic_kl, read, record, run_at};
use crate::prelude::*;
use crate::{ErrorKind, eval};

/// `points` and the logs of their weights.
type Rule = fn() -> (Value, Value);
type Family = fn(&[Value]) -> Dist;

fn grid(count: usize, reach: f64) -> (Value, f64) {
    let step = 2.0 * reach / count as f64;
    ((0..count).map(|i| (i as f64 + 0.5) * step - reach).collect::<Vec<_>>().into(), step.ln())
}

fn line() -> (Value, Value) {
    let (x, log_step) = grid(12_000, 30.0);
    (x, log_step.into())
}

fn half_line() -> (Value, Value) {
    let (u, log_step) = grid(1000, 25.0);
    (u.exp(), u + log_step)
}

fn unit() -> (Value, Value) {
    let (u, log_step) = grid(1000, 25.0);
    (u.sigmoid(), u.log_sigmoid() + (-u).log_sigmoid() + log_step)
}

fn plane() -> (Value, Value) {
    let (u, log_step) = grid(80, 14.0);
    let [x, y] = [u, u.column()].map(|side| side.broadcast_to([80, 80]).flatten());
    (stack([x, y]).transpose(), (2.0 * log_step).into())
}

fn triangle() -> (Value, Value) {
    let (logits, log_area) = plane();
    let logs = concat_in(-1, [logits, 0.0.into()]).log_softmax();
    (logs.exp(), logs.sum_over(-1) + log_area)
}

fn bivariate(p: &[Value]) -> Dist {
    MultivariateNormal::new([p[0], p[1]], [stack([p[2], p[3]]), stack([p[3], 1.5.into()])]).into()
}

#[test]
fn divergences_match_quadrature_and_have_gradients() {
    let cases: [(Family, Rule, &[f64], &[f64]); 15] = [
        (|p| Normal::new(p[0], p[1]).into(), line, &[0.3, 0.7], &[-1.0, 2.0]),
        (|p| Laplace::new(p[0], p[1]).into(), line, &[0.3, 0.7], &[-1.0, 2.0]),
        (|p| LogNormal::new(p[0], p[1]).into(), half_line, &[0.3, 0.7], &[-1.0, 2.0]),
        (|p| HalfNormal::new(p[0]).into(), half_line, &[0.7], &[2.0]),
        (|p| Exponential::new(p[0]).into(), half_line, &[0.7], &[2.0]),
        (|p| Gamma::new(p[0], p[1]).into(), half_line, &[2.5, 0.7], &[0.8, 2.0]),
        (|p| Gamma::from_scale(p[0], p[1]).into(), half_line, &[2.5, 0.7], &[0.8, 2.0]),
        (|p| InverseGamma::new(p[0], p[1]).into(), half_line, &[2.5, 0.7], &[0.8, 2.0]),
        (|p| Beta::new(p[0], p[1]).into(), unit, &[2.5, 1.2], &[0.8, 2.0]),
        (|p| Dirichlet::new(p).into(), triangle, &[2.5, 1.8, 3.0], &[0.8, 2.0, 1.0]),
        (bivariate, plane, &[0.3, -0.5, 2.0, 0.6], &[1.0, 0.2, 0.8, -0.4]),
        (|p| Bernoulli::new(p[0]).into(), || ([0, 1].into(), 0.into()), &[0.2], &[0.7]),
        (|p| Bernoulli::from_logit(p[0]).into(), || ([0, 1].into(), 0.into()), &[-3.0], &[0.7]),
        (
            |p| Categorical::from_logits(p).into(),
            || ([0, 1, 2].into(), 0.into()),
            &[0., 2., -1.],
            &[1., 0., 3.],
        ),
        (|p| Categorical::new([p[0], 1.0 - p[0]]).into(), || ([0, 1].into(), 0.into()), &[0.2], &[0.7]),
    ];
    for (i, (family, rule, from, to)) in cases.into_iter().enumerate() {
        let expected = numbers(|| {
            let (x, log_weights) = rule();
            let [own, other] = [from, to].map(|p| family(&constants(p)).log_prob(x));
            ((own + log_weights).exp() * (own - other)).sum()
        });
        let (point, what) = ([from, to].concat(), format!("case {i}"));
        let divergence = |p: &[Value]| family(&p[..from.len()]).kl(family(&p[from.len()..]));
        assert_close(&numbers(|| divergence(&constants(&point))), &expected, 1e-5, &what);
        assert_gradient(&point, divergence, &what);
    }
}

#[test]
fn impossible_outcomes_add_nothing_or_everything() {
    let never = |l: &[Value]| Categorical::from_logits([l[0], l[1], f64::NEG_INFINITY.into()]);
    let (value, gradient) =
        value_and_gradient(&[0.0, 0.0], |l| never(l).kl(Categorical::new([0.25, 0.25, 0.5])));
    assert_close(&[value, gradient[0], gradient[1]], &[2.0_f64.ln(), 0.0, 0.0], 1e-12, "ruled out");
    assert_eq!(Bernoulli::new(0.5).kl(Bernoulli::new(0.0)).item(), f64::INFINITY);
    assert_eq!(Bernoulli::new(0.0).kl(Bernoulli::new(0.0)).item(), 0.0);
}

#[test]
fn parameters_line_up_and_masks_count() {
    let standard = || Normal::new(0.0, 1.0);
    assert_eq!(numbers(|| Normal::new([1.0, 2.0], 1.0).mask([false, true]).kl(standard())), [0.0, 2.0]);
    assert_eq!(numbers(|| Normal::new(1.0, 1.0).kl(standard().expand([2]))), [0.5, 0.5]);
    let white = |mean: Value| MultivariateNormal::new(mean, Value::identity(2));
    let rows = numbers(|| white([[1.0, 0.0], [2.0, 2.0], [0.0, 0.0]].into()).kl(white(0.0.into())));
    assert_close(&rows, &[0.5, 4.0, 0.0], 1e-12, "rows");
}

#[test]
fn pairs_without_a_formula_are_errors() {
    let kind = |divergence: fn() -> Value| eval(divergence).unwrap_err().kind();
    assert_eq!(kind(|| Normal::new(0.0, 1.0).kl(Laplace::new(0.0, 1.0))), ErrorKind::Unsupported);
    assert_eq!(kind(|| Dirichlet::new([1.0; 2]).kl(Dirichlet::new([1.0; 3]))), ErrorKind::Unsupported);
    assert_eq!(kind(|| Categorical::new([1.0]).kl(Categorical::new([0.5; 2]))), ErrorKind::Unsupported);
    assert_eq!(kind(|| Normal::new(0.0, 1.0).kl(Normal::new(0.0, -1.0))), ErrorKind::InvalidParameter);
}

#[test]
fn sites_have_a_divergence_only_if_they_are_alike() {
    let between = |guide: fn() -> Dist, model: fn() -> Dist| {
        let site = |dist: fn() -> Dist| {
            let model = Model::new(|| plate!("row", 2, { sample!("z", dist()) })).scale(3.0);
            record(&model).map(|(_, mut sites)| sites.remove(0))
        };
        let terms = run_at(&[], || analytic_kl(&site(guide)?, &site(model)?).map(read).transpose());
        terms.unwrap().map(|terms| terms.to_f64().into_owned())
    };
    fn near() -> Dist {
        Normal::new(0.0, 1.0).into()
    }
    fn far() -> Dist {
        Normal::new(2.0, 1.0).into()
    }
    assert_eq!(between(far, near), Some(vec![2.0, 2.0]));
    assert_eq!(between(|| far().mask([0, 1]), || near().mask([0, 1])), Some(vec![0.0, 2.0]));
    assert_eq!(between(|| far().mask([0, 1]), near), None);
    assert_eq!(between(far, || near().truncated(-9.0, 9.0)), None);
    assert_eq!(between(|| far().expand([2]).ordered(), || near().expand([2]).ordered()), None);
    assert_eq!(between(|| far().expand([2]), near), None);
}
