use super::*;

/// Checks a mean to within 4.5 standard errors, estimated from batches of 250 draws.
#[track_caller]
fn assert_mean(chains: &[Chain], expected: f64, f: impl Fn(&[f64]) -> f64) {
    let batches = chains.iter().flat_map(|(draws, _)| draws.chunks_exact(250));
    let means: Vec<f64> = batches.map(|batch| batch.iter().map(|(x, _)| f(x)).sum::<f64>() / 250.0).collect();
    let count = means.len() as f64;
    let mean = means.iter().sum::<f64>() / count;
    let error = (means.iter().map(|m| (m - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt();
    assert!(error < 0.1 * expected.abs().max(1.0), "the chains mix too slowly to tell: {error}");
    assert!((mean - expected).abs() < 4.5 * error, "{mean} ± {error} is not {expected}");
}

fn transitions(chains: &[Chain]) -> impl Iterator<Item = &Transition> {
    chains.iter().flat_map(|(draws, _)| draws).map(|(_, transition)| transition)
}

fn average(chains: &[Chain], f: impl Fn(&Transition) -> f64) -> f64 {
    transitions(chains).map(f).sum::<f64>() / transitions(chains).count() as f64
}

const ALGORITHMS: [Algorithm; 3] = [
    Algorithm::Nuts { max_depth: 10 },
    Algorithm::Hmc(PathLength::Steps(5)),
    Algorithm::Hmc(PathLength::Time(2.0)),
];

#[test]
fn every_kernel_and_metric_gives_the_moments_of_a_correlated_gaussian() {
    for algorithm in ALGORITHMS {
        for metric in [Metric::Auto, Metric::Diagonal, Metric::LowRank, Metric::Identity] {
            let settings = Settings { algorithm, metric, draws: 5000, ..settings() };
            let chains = sample(&settings, 3, &|x, grad| one_factor(&[0.5, 1.0, 1.5], 1.0, x, grad)).unwrap();
            assert_mean(&chains, 0.0, |x| x[2]);
            assert_mean(&chains, 0.5, |x| x[0] * x[0]);
            assert_mean(&chains, 4.5, |x| x[2] * x[2]);
            assert_mean(&chains, 1.5, |x| x[1] * x[2]);
        }
    }
}

#[test]
fn a_skewed_density_in_one_dimension_is_sampled_exactly_at_any_depth() {
    let log_of_gamma = |x: &[f64], grad: &mut [f64]| {
        grad[0] = 2.0 - x[0].exp();
        Ok(2.0 * x[0] - x[0].exp())
    };
    for algorithm in ALGORITHMS {
        for step_size in [None, Some(0.15)] {
            let chains =
                sample(&Settings { algorithm, step_size, draws: 20_000, ..settings() }, 1, &log_of_gamma);
            let chains = chains.unwrap();
            assert_mean(&chains, 2.0, |x| x[0].exp());
            assert_mean(&chains, 6.0, |x| (2.0 * x[0]).exp());
        }
    }
}

#[test]
fn the_default_metric_undoes_strong_correlation_and_wild_scales() {
    for dim in [3, 25, 60, 200] {
        let scales: Vec<f64> = (0..dim).map(|i| 10f64.powi(4 * (i as i32 % 3) - 3)).collect();
        let chains = sample(&settings(), dim, &|x, grad| one_factor(&scales, 1e3, x, grad)).unwrap();
        assert_mean(&chains, 1001.0, |x| (x[0] / scales[0]).powi(2));
        assert_mean(&chains, 2.0, |x| (x[1] / scales[1] - x[2] / scales[2]).powi(2));
        let steps = average(&chains, |transition| f64::from(transition.n_steps));
        assert!(steps < 20.0, "{steps} steps a draw in {dim} dimensions");
    }
}

#[test]
fn the_acceptance_rate_follows_its_target() {
    for target_accept in [0.6, 0.8, 0.95, 0.99] {
        let chains = sample(&Settings { target_accept, ..settings() }, 20, &standard_normal).unwrap();
        let ratio = average(&chains, |transition| 1.0 - transition.acceptance_rate) / (1.0 - target_accept);
        assert!((0.6..1.3).contains(&ratio), "{ratio} times the rejections at {target_accept}");
    }
}

#[test]
fn a_funnel_diverges_and_a_gaussian_does_not() {
    let funnel = |x: &[f64], grad: &mut [f64]| {
        let precision = (-x[0]).exp();
        let inner = precision * standard_normal(&x[1..], &mut grad[1..])?;
        grad[1..].iter_mut().for_each(|grad| *grad *= precision);
        grad[0] = -x[0] / 9.0 - 1.0 - inner;
        Ok(inner - x[0] * x[0] / 18.0 - x[0])
    };
    let diverges = |chains: Vec<Chain>| transitions(&chains).any(|transition| transition.diverging);
    assert!(diverges(sample(&settings(), 3, &funnel).unwrap()));
    assert!(!diverges(sample(&settings(), 3, &standard_normal).unwrap()));
}

#[test]
fn rejections_and_non_finite_results_act_as_a_wall() {
    let walls: [fn(&mut [f64]) -> Evaluation; 4] = [
        |_| Err(EvalError::Rejected("outside")),
        |_| Ok(f64::NAN),
        |_| Ok(f64::INFINITY),
        |grad| {
            grad[0] = f64::INFINITY;
            Ok(0.0)
        },
    ];
    for wall in walls {
        let density =
            |x: &[f64], grad: &mut [f64]| if x[0] > 2.0 { wall(grad) } else { standard_normal(x, grad) };
        let chains = sample(&Settings { draws: 5000, ..settings() }, 2, &density).unwrap();
        assert!(chains.iter().flat_map(|(draws, _)| draws).all(|(x, _)| x[0] <= 2.0));
        assert!(transitions(&chains).any(|transition| transition.diverging));
        // The mean of a normal cut off above 2 is -φ(2)/Φ(2).
        assert_mean(&chains, -0.055_247_86, |x| x[0]);
    }
}

#[test]
fn the_depth_limit_is_kept_and_reported() {
    let algorithm = Algorithm::Nuts { max_depth: 3 };
    let settings = Settings { algorithm, step_size: Some(1e-4), warmup: 0, draws: 20, ..settings() };
    let chains = sample(&settings, 30, &standard_normal).unwrap();
    assert!(transitions(&chains).all(|t| (t.reached_max_treedepth, t.tree_depth, t.n_steps) == (true, 3, 7)));
}

#[test]
fn a_million_dimensions_run() {
    let algorithm = Algorithm::Nuts { max_depth: 2 };
    let settings = Settings { algorithm, chains: 1, warmup: 20, draws: 2, ..settings() };
    let chains = sample(&settings, 1_000_000, &standard_normal).unwrap();
    assert!(transitions(&chains).all(|transition| !transition.diverging));
    // The start has a mean square of 4/3, and so a log density near -666,667.
    assert!(average(&chains, |transition| transition.lp) > -660_000.0);
}

#[test]
fn a_start_on_an_exponential_wall_is_left_behind() {
    // exp(100 (x + 3)) is Exponential(1), and every start has a log density below -1e43.
    let wall = |x: &[f64], grad: &mut [f64]| {
        let log = 100.0 * (x[0] + 3.0);
        grad[0] = 100.0 * (1.0 - log.exp());
        Ok(log - log.exp())
    };
    assert_mean(&sample(&settings(), 1, &wall).unwrap(), 1.0, |x| (100.0 * (x[0] + 3.0)).exp());
}
