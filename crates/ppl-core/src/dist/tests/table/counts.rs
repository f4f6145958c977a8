//! Families of whole numbers, and of vectors of them.

use super::*;

const TRIALS: (&str, f64, f64) = ("trials", 12.0, 2.5);
const SUCCESSES: (&str, f64, f64) = ("successes", 2.5, 0.0);
const CONCENTRATION: (&str, f64, f64) = ("concentration", 2.5, -1.0);
const PROBABILITY: (&str, f64, f64) = ("probability", 0.35, 0.0);
const PREDICTOR: (&str, f64, f64) = ("predictor", 0.3, INF);
const CUTPOINTS: [(&str, f64, f64); 2] = [("cutpoints", -0.8, 7.0), ("cutpoints", 0.6, NAN)];

battery! {
    negative_binomial_from_mean: case([("mean", 3.0, -1.0), CONCENTRATION], |[m, c]| NegativeBinomial::from_mean(m, c));
    negative_binomial_from_log_mean: case([("log_mean", 1.2, INF), CONCENTRATION],
        |[m, c]| NegativeBinomial::from_log_mean(m, c));
    negative_binomial_from_gamma: case([SHAPE, ("rate", 0.7, 0.0)], |[a, r]| NegativeBinomial::from_gamma(a, r));
    negative_binomial_from_probability: case([SUCCESSES, PROBABILITY], |[n, p]| NegativeBinomial::from_probability(n, p));
    negative_binomial_from_logit: case([SUCCESSES, ("logit", -0.4, -INF)], |[n, l]| NegativeBinomial::from_logit(n, l));
    geometric_failures: case([PROBABILITY], |[p]| Geometric::failures(p));
    geometric_trials: case([("probability", 0.35, 1.5)], |[p]| Geometric::trials(p));
    beta_binomial: case([TRIALS, ("alpha", 2.5, 0.0), ("beta", 0.8, -3.0)], |[n, a, b]| BetaBinomial::new(n, a, b))
        .whole(&["trials"]);
    beta_negative_binomial: case([SUCCESSES, ("alpha", 12.0, 0.0), ("beta", 6.0, INF)],
        |[n, a, b]| BetaNegativeBinomial::new(n, a, b));
    yule_simon: case([("shape", 7.5, 0.0)], |[a]| YuleSimon::new(a));
    hypergeometric: case([("population", 20.0, 0.0), ("successes", 14.0, 21.0), ("draws", 9.0, 2.5)],
        |[n, k, d]| Hypergeometric::new(n, k, d)).whole(&["population", "successes", "draws"]);
    discrete_uniform: case([("lower", -2.0, 9.0), ("upper", 6.0, 6.5)], |[a, b]| DiscreteUniform::new(a, b))
        .whole(&["lower", "upper"]);
    discrete_weibull: case([("shape", 1.4, 0.0), ("scale", 4.0, -2.0)], |[k, s]| DiscreteWeibull::new(k, s));
    discrete_weibull_with_survival: case([("shape", 0.9, NAN), ("survival", 0.7, 1.0)],
        |[k, q]| DiscreteWeibull::from_survival(k, q));
    generalized_poisson: case([RATE, ("dispersion", 0.3, 1.0)], |[r, d]| GeneralizedPoisson::new(r, d));
    logarithmic: case([("probability", 0.8, 1.0)], |[p]| Logarithmic::new(p));
    skellam: case([("first_rate", 3.5, -1.0), ("second_rate", 1.5, INF)], |[a, b]| Skellam::new(a, b));
    zipf: case([("exponent", 6.5, 1.0)], |[s]| Zipf::new(s));
    poisson_binomial: case([("probabilities", 0.35, 1.5), ("probabilities", 0.8, -0.5)],
        |[p, q]| PoissonBinomial::new([p, q, p, 0.5.into(), q]));
    ordered_logistic: case([PREDICTOR, CUTPOINTS[0], CUTPOINTS[1]], |[m, a, b]| OrderedLogistic::new(m, [a, b, b + 1.0]));
    ordered_probit: case([PREDICTOR, CUTPOINTS[0], CUTPOINTS[1]], |[m, a, b]| OrderedProbit::new(m, [a, b, b + 1.0]));
    multinomial: case([TRIALS, ("probabilities", 0.2, -0.5)], |[n, p]| Multinomial::new(n, [p, 0.75 - p, 0.25.into()]))
        .whole(&["trials"]).outside(&[&[4.0, 4.0, 3.0], &[13.0, -1.0, 0.0], &[4.5, 4.5, 3.0]]);
    multinomial_from_logits: case([TRIALS, ("logits", 0.3, INF), ("logits", -0.4, NAN)],
        |[n, a, b]| Multinomial::from_logits(n, [a, b, 0.0.into()])).whole(&["trials"]);
    dirichlet_multinomial: case([TRIALS, ("concentrations", 2.0, -1.0), ("concentrations", 0.6, 0.0)],
        |[n, a, b]| DirichletMultinomial::new(n, [a, b, a])).whole(&["trials"]);
}
