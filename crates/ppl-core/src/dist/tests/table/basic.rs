//! The families that most models use.

use super::*;

const TRIALS: (&str, f64, f64) = ("trials", 12.0, 2.5);

fn zero() -> Value {
    0.0.into()
}

battery! {
    normal: case([LOCATION, SCALE], |[m, s]| Normal::new(m, s));
    half_normal: case([SCALE], |[s]| HalfNormal::new(s));
    log_normal: case([LOCATION, SCALE], |[m, s]| LogNormal::new(m, s));
    cauchy: case([LOCATION, SCALE], |[m, s]| Cauchy::new(m, s)).lacks(&[Mean, Variance]);
    half_cauchy: case([SCALE], |[s]| HalfCauchy::new(s)).lacks(&[Mean, Variance]);
    student_t: case([("df", 3.5, 0.0), LOCATION, SCALE], |[n, m, s]| StudentT::new(n, m, s));
    uniform: case([("lower", -1.0, 7.0), ("upper", 2.0, INF)], |[a, b]| Uniform::new(a, b));
    exponential: case([RATE], |[r]| Exponential::new(r));
    laplace: case([LOCATION, SCALE], |[m, s]| Laplace::new(m, s));
    gamma: case([SHAPE, RATE], |[a, r]| Gamma::new(a, r));
    gamma_with_scale: case([("shape", 0.9, NAN), SCALE], |[a, s]| Gamma::from_scale(a, s));
    inverse_gamma: case([SHAPE, SCALE], |[a, s]| InverseGamma::new(a, s));
    beta: case([("alpha", 2.5, 0.0), ("beta", 0.8, -3.0)], |[a, b]| Beta::new(a, b));
    bernoulli: case([("probability", 0.35, 1.5)], |[p]| Bernoulli::new(p));
    bernoulli_from_logit: case([("logit", -0.7, NAN)], |[l]| Bernoulli::from_logit(l));
    bernoulli_of_sigmoid: case([("probability", -0.7, NAN)], |[l]| Bernoulli::new(l.sigmoid()));
    binomial: case([TRIALS, ("probability", 0.35, -0.5)], |[n, p]| Binomial::new(n, p)).whole(&["trials"]);
    binomial_from_logit: case([TRIALS, ("logit", 1.2, NAN)], |[n, l]| Binomial::from_logit(n, l))
        .whole(&["trials"]);
    poisson: case([RATE], |[r]| Poisson::new(r));
    poisson_from_log_rate: case([("log_rate", 3.0, INF)], |[l]| Poisson::from_log_rate(l));
    poisson_of_exp: case([("rate", 0.4, NAN)], |[l]| Poisson::new(l.exp()));
    categorical: case([("probabilities", 0.2, -0.5)], |[p]| Categorical::new([p, zero(), 0.55 - p, 0.45.into()]));
    categorical_from_logits: case([("logits", 0.3, INF), ("logits", -0.4, NAN)],
        |[a, b]| Categorical::from_logits([a, b, zero(), a, b]));
    dirichlet: case([("concentrations", 2.0, -1.0), ("concentrations", 1.5, 0.0), ("concentrations", 4.0, INF)],
        Dirichlet::new);
    multivariate_normal: case(
        [("mean", 0.5, NAN), ("covariance", 2.0, -2.0), ("covariance", -0.6, 9.0), ("covariance", 0.8, INF)],
        |[m, a, b, c]| MultivariateNormal::new([m, -m], matrix([[a, b], [b, c]])));
    multivariate_normal_from_cholesky: case([("lower", 1.5, -1.5), ("lower", 0.4, NAN), ("lower", 0.5, 0.0)],
        |[a, b, c]| MultivariateNormal::from_cholesky(0.3, matrix([[a, zero()], [b, c]])));
    flat: case([("lower", 0.5, NAN)], |[a]| Flat::on(Support::interval(a, INF))).improper();
    hidden_markov: case([("transitions", 0.8, 1.5), LOCATION, SCALE], |[p, m, s]| {
        let transitions = matrix([[p, 1.0 - p], [1.0 - p, p]]);
        HiddenMarkov::new([0.3, 0.7], transitions, Normal::new([m, m - 2.0], [s, s]), 3)
    }).lacks(&[Mean, Variance, Entropy]);
}
