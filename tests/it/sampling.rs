//! NUTS and HMC on models, against posteriors known in closed form or by quadrature.

use ppl::prelude::*;
use ppl::{CancelToken, ErrorKind, Warning};

use crate::common::{assert_close, assert_error, assert_moments, normal_log_density};

/// With this prior and data, the posterior of `variance` is InverseGamma(3, 49/12).
#[model]
fn conjugate(as_loop: bool) {
    let variance = sample!(InverseGamma::new(2.0, 3.0));
    let mean = sample!(Normal::new(0.0, variance.sqrt()));
    deterministic!("precision", 1.0 / variance);
    let y = [1.5, 2.0];
    if as_loop {
        for t in 0..2 {
            observe!(("y", t), Normal::new(mean, variance.sqrt()), y[t]);
        }
    } else {
        observe!("y", Normal::new(mean, variance.sqrt()), y);
    }
}

#[test]
fn every_sampler_and_metric_finds_the_conjugate_posterior() {
    for (seed, metric) in (1..).zip([Metric::Auto, Metric::Diagonal, Metric::LowRank, Metric::Identity]) {
        let model = conjugate(seed % 2 == 0);
        let nuts = Nuts::new().metric(metric).seed(seed).run(&model).unwrap();
        for fit in [nuts, Hmc::new().metric(metric).seed(seed).run(&model).unwrap()] {
            assert_moments(&fit, "precision", &[36.0 / 49.0], &[3.0_f64.sqrt() * 12.0 / 49.0]);
            assert_moments(&fit, "mean", &[7.0 / 6.0], &[(49.0_f64 / 72.0).sqrt()]);
        }
    }
}

#[test]
fn the_reported_log_density_has_every_constant_and_the_jacobian() {
    let fit = Nuts::new().chains(1).draws(5).seed(1).run(&conjugate(false)).unwrap();
    let column = |site| fit.site(site).unwrap().values().unwrap().to_f64().to_vec();
    for ((variance, mean), draw) in
        column("variance").into_iter().zip(column("mean")).zip(fit.transitions()[0])
    {
        let trace =
            conjugate(false).substitute("variance", variance).substitute("mean", mean).trace().unwrap();
        assert_close(draw.lp, trace.log_joint() + variance.ln());
    }
}

#[model]
fn nested_uniforms() {
    let a = sample!(Uniform::new(0.0, 2.0));
    sample!("b", Uniform::new(0.0, a));
}

#[test]
fn a_bound_follows_the_site_that_it_depends_on() {
    let fit = Nuts::new().seed(1).run(&nested_uniforms()).unwrap();
    let [a, b] = ["a", "b"].map(|site| fit.site(site).unwrap().values().unwrap());
    assert!(a.to_f64().iter().zip(b.to_f64().iter()).all(|(&a, &b)| 0.0 < b && b < a && a < 2.0));
    assert_moments(&fit, "a", &[1.0], &[0.577_35]);
    assert_moments(&fit, "b", &[0.5], &[0.440_96]);
}

fn chains_of(fit: &Draws) -> Vec<Vec<f64>> {
    (0..fit.chain_count())
        .map(|chain| fit.site("b").unwrap().chain_values(chain).unwrap().to_f64().to_vec())
        .collect()
}

#[test]
fn a_seed_gives_the_same_draws_on_any_number_of_threads() {
    let sampler = Nuts::new().seed(7).threads(4);
    let run = |sampler: &Nuts| chains_of(&sampler.run(&nested_uniforms()).unwrap());
    let mut chains = run(&sampler);
    assert_eq!(chains, run(&sampler));
    assert_eq!(chains, run(&sampler.clone().threads(1)));
    chains.extend(run(&sampler.seed(8)));
    assert!((0..8).all(|i| (0..i).all(|j| chains[i] != chains[j])));

    let unseeded = Nuts::new().run(&nested_uniforms()).unwrap();
    assert_eq!(chains_of(&unseeded), run(&Nuts::new().seed(unseeded.seed().unwrap())));
}

#[test]
fn constrained_vectors_have_their_known_moments() {
    let model = Model::new(|| {
        let shares = sample!("shares", Dirichlet::new([1.0, 2.0, 3.0]));
        observe!("class", Categorical::new(shares), [0, 0, 0, 1]);
        sample!("sorted", Uniform::new(0.0, 1.0).expand([3]).ordered());
        sample!("pair", MultivariateNormal::new([1.0, -1.0], [[4.0, 5.9], [5.9, 9.0]]));
    });
    let fit = Nuts::new().seed(1).run(&model).unwrap();
    let beta_sd = |mean: f64, total: f64| (mean * (1.0 - mean) / (total + 1.0)).sqrt();
    assert_moments(&fit, "shares", &[0.4, 0.3, 0.3], &[0.4, 0.3, 0.3].map(|mean| beta_sd(mean, 10.0)));
    assert_moments(&fit, "sorted", &[0.25, 0.5, 0.75], &[0.25, 0.5, 0.75].map(|mean| beta_sd(mean, 4.0)));
    assert_moments(&fit, "pair", &[1.0, -1.0], &[2.0, 3.0]);
}

/// The mean and sd of the density proportional to `exp(log_density)` between the bounds.
fn quadrature(lower: f64, upper: f64, log_density: impl Fn(f64) -> f64) -> (f64, f64) {
    let points = (0..100_000).map(|i| lower + (f64::from(i) + 0.5) * (upper - lower) / 1e5);
    let [mass, first, second] =
        [0, 1, 2].map(|power| points.clone().map(|x| x.powi(power) * log_density(x).exp()).sum::<f64>());
    (first / mass, (second / mass - (first / mass).powi(2)).sqrt())
}

#[test]
fn a_recurrence_in_a_loop_matches_quadrature() {
    let y: Vec<f64> = (0..80).map(|t| (f64::from(t) * 0.3).sin() + 0.8 * f64::from(t * t).sin()).collect();
    let model = Model::new(|| {
        let (rate, mut level) = (sample!("rate", Uniform::new(0.0, 1.0)), Value::from(0.0));
        for (t, &y) in y.iter().enumerate() {
            observe!(("y", t), Normal::new(level, 0.7), y);
            level += rate * (y - level);
        }
    });
    let (mean, sd) = quadrature(0.0, 1.0, |rate| {
        y.iter()
            .fold((0.0, 0.0), |(lp, level), &y| {
                (lp + normal_log_density(y, level, 0.7), level + rate * (y - level))
            })
            .0
    });
    assert_moments(&Nuts::new().seed(1).run(&model).unwrap(), "rate", &[mean], &[sd]);
}

#[test]
fn control_flow_on_a_latent_is_followed() {
    let model = Model::new(|| {
        let x = sample!("x", Normal::new(0.0, 1.0));
        let scale = if x.gt(0.0).is_true() { deterministic!("gain", 0.5 + x) } else { Value::from(0.5) };
        observe!("y", Normal::new(x, scale), 0.5);
    });
    let fit = Nuts::new().seed(1).run(&model).unwrap();
    let (mean, sd) = quadrature(-8.0, 8.0, |x| {
        normal_log_density(x, 0.0, 1.0) + normal_log_density(0.5, x, 0.5 + x.max(0.0))
    });
    assert_moments(&fit, "x", &[mean], &[sd]);
    let positive = fit.site("x").unwrap().values().unwrap().to_f64().iter().filter(|&&x| x > 0.0).count();
    assert_eq!(fit.site("gain").unwrap().values().unwrap().len(), positive);
}

#[test]
fn a_parameter_out_of_range_or_data_out_of_a_moving_support_rejects_the_point() {
    let model = Model::new(|| {
        let top = sample!("top", Flat::on(Support::interval(0.0, 4.0)));
        observe!("y", Uniform::new(0.0, top), [1.0, 0.5]);
        // The formula for this density is finite at negative rates too.
        observe!("count", Poisson::new(3.0 - top), 0);
    });
    let fit = Nuts::new().draws(4000).seed(1).run(&model).unwrap();
    let (mean, sd) = quadrature(1.0, 3.0, |top| -2.0 * top.ln() + top);
    assert_moments(&fit, "top", &[mean], &[sd]);
}

#[test]
fn models_that_gradients_cannot_follow_are_refused() {
    let x = || sample!("x", Normal::new(0.0, 1.0));
    let discrete = Model::new(move || x() + sample!("k", Poisson::new(3.0)));
    assert_error(
        Nuts::new().run(&discrete),
        ErrorKind::Unsupported,
        &["`k`", "discrete", "enumerate", "`Gibbs`"],
    );
    let escaping = Model::new(move || observe!("y", Normal::new(x().item(), 1.0), 0.0));
    assert_error(Nuts::new().run(&escaping), ErrorKind::Unsupported, &["`item`", "select", file!()]);
    let changing = Model::new(move || x().gt(0.0).is_true().then(|| sample!("extra", Normal::new(0.0, 1.0))));
    assert_error(Nuts::new().seed(1).run(&changing), ErrorKind::Unsupported, &["`extra`", "change"]);
    assert_error(
        Nuts::new().run(&Model::new(x).condition("x", 1.0)),
        ErrorKind::Unsupported,
        &["nothing to infer"],
    );
    let indexing =
        Model::new(move || observe!("y", Normal::new(Value::from([0.0, 1.0]).take(x()), 1.0), 0.0));
    assert_error(Nuts::new().run(&indexing), ErrorKind::Index, &["`y`", file!()]);
    assert_error(Nuts::new().chains(0).run(&Model::new(x)), ErrorKind::InvalidArgument, &["`chains`"]);
}

#[test]
fn a_start_that_fails_says_where_and_why() {
    let far = Model::new(|| {
        observe!("y", Normal::new((sample!("x", Normal::new(0.0, 1.0)) - 100.0).ln(), 1.0), 0.0)
    });
    let words = ["`y`", "`location`", "NaN", "x = ", "100 tries", file!()];
    assert_error(Nuts::new().run(&far), ErrorKind::Initialization, &words);
    let fit = Nuts::new().init(Init::new().value("x", 101.0)).seed(1).run(&far).unwrap();
    assert!(fit.site("x").unwrap().quantile(0.0).unwrap()[0] > 100.0);

    let cusp = Model::new(|| factor!("cusp", -sample!("x", Normal::new(0.0, 1.0)).square().sqrt()));
    let at_zero = Nuts::new().init(Init::uniform(0.0)).run(&cusp);
    assert_error(at_zero, ErrorKind::Initialization, &["is finite", "gradient in `x`", "1 try"]);

    let from = |value: f64| Nuts::new().init(Init::new().value("a", value)).run(&nested_uniforms());
    assert_error(from(3.0), ErrorKind::OutsideSupport, &["`a`", "value 3", "from 0 to 2"]);
    assert_error(from(2.0), ErrorKind::OutsideSupport, &["`a`", "edge"]);
}

#[test]
fn chains_start_where_they_are_told() {
    let still = Nuts::new().warmup(0).draws(1).step_size(1e-9).max_depth(1).seed(1);
    let start = |init| chains_of(&still.clone().init(init).run(&nested_uniforms()).unwrap()).concat();
    assert!(start(Init::new().value("b", 1.5)).iter().all(|b| (b - 1.5).abs() < 1e-6));
    assert!(start(Init::uniform(0.0).value("a", 0.2)).iter().all(|b| (b - 0.1).abs() < 1e-6));
    let far = Model::new(|| sample!("b", Normal::new(1000.0, 1.0)));
    assert!(
        chains_of(&still.init(Init::prior()).run(&far).unwrap())
            .concat()
            .iter()
            .all(|b| (b - 1000.0).abs() < 5.0)
    );
}

#[test]
fn cancelling_keeps_a_prefix_of_the_draws() {
    // Control flow on the thousandths of `b` has the model traced at almost every step.
    let cancelling_after = |runs: usize| {
        let (token, count) = (CancelToken::new(), std::sync::atomic::AtomicUsize::new(0));
        let model = Model::new(|| {
            (sample!("b", Uniform::new(0.0, 1.0)) * 1000.0).floor().index();
            if count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == runs {
                token.cancel();
            }
        });
        Nuts::new()
            .chains(2)
            .warmup(50)
            .draws(300)
            .threads(1)
            .seed(1)
            .cancel_with(&token)
            .run(&model)
            .unwrap()
    };
    let (whole, cut, empty) = (cancelling_after(usize::MAX), cancelling_after(600), cancelling_after(0));
    assert!(!whole.interrupted() && cut.interrupted() && empty.interrupted() && empty.is_empty());
    let kept = cut.chain_lengths()[0];
    assert!(0 < kept && kept < 300 && cut.chain_lengths()[1] == 0);
    assert_eq!(chains_of(&cut)[0], chains_of(&whole)[0][..kept]);
    assert!(cut.summary().to_string().contains("interrupted") && empty.summary().rows().is_empty());
}

#[test]
fn a_centred_funnel_warns_and_a_plain_model_does_not() {
    let funnel = Model::new(|| {
        let log_variance = sample!("v", Normal::new(0.0, 3.0));
        sample!("x", Normal::new(0.0, (0.5 * log_variance).exp()).expand([9]));
    });
    let summary = Nuts::new().seed(1).run(&funnel).unwrap().summary();
    assert!(summary.warnings().iter().any(|warning| matches!(warning, Warning::LowEss { .. })), "{summary}");
    let summary =
        Nuts::new().seed(1).run(&Model::new(|| sample!("x", Normal::new(0.0, 1.0)))).unwrap().summary();
    assert!(summary.warnings().is_empty(), "{summary}");
}

#[test]
fn chains_avoid_a_negligible_peak_but_not_an_equal_one() {
    let two_peaks = |log_weight: f64| {
        Model::new(move || {
            let x = sample!("b", Flat::new());
            let peak = |at: f64| Normal::new(at, 0.05).log_prob(x);
            factor!("peaks", peak(1.0).log_add_exp(peak(-1.0) + log_weight));
        })
    };
    let sampler = Nuts::new().chains(16).draws(50).seed(1);
    let on_the_right = |fit: Draws| chains_of(&fit).iter().filter(|chain| chain[49] > 0.0).count();
    assert_eq!(on_the_right(sampler.run(&two_peaks(-40.0)).unwrap()), 16);
    // Each chain picks a side at random, so all 16 agree once in 30,000 runs.
    assert!((1..16).contains(&on_the_right(sampler.run(&two_peaks(0.0)).unwrap())));
    assert!(
        (1..16).contains(&on_the_right(sampler.init(Init::uniform(2.0)).run(&two_peaks(-40.0)).unwrap()))
    );
}

#[test]
fn neither_gradients_nor_draws_allocate() {
    let x: Vec<f64> = (0..600).map(|i| f64::from(i * i).sin()).collect();
    let group: Vec<usize> = (0..200).map(|i| i % 7).collect();
    let model = Model::new(|| {
        let scale = sample!("scale", Gamma::new(20.0, 20.0));
        let beta = sample!("beta", MultivariateNormal::new([0.0; 3], scale * Value::identity(3)));
        let effect = sample!("effect", Normal::new(0.0, 1.0).expand([7]));
        let mean = Value::from(&x).reshape([200, 3]).matmul(beta) + effect.take(&group);
        observe!("y", StudentT::new(4.0, mean, scale), &x[100..300]);
        let path = Ode::new(|_, z| -scale * z).fixed_step(0.5).solve([1.0], 0.0, [1.0]);
        let states = Normal::new(concat([path.at(0), 1.0.into()]), 1.0);
        observe!("series", HiddenMarkov::new([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], states, 20), &x[..20]);
    });
    let allocations = |draws| {
        let sampler = Nuts::new().chains(1).draws(draws).progress(false).seed(1);
        allocation_counter::measure(|| drop(sampler.run(&model).unwrap())).count_total
    };
    // The draws' two buffers double a few times, and a deeper tree may be met.
    let (few, many) = (allocations(100), allocations(1600));
    assert!(few > 100 && many <= few + 20, "{few} and {many}");
}

#[test]
fn more_draws_than_can_be_held_are_refused_at_once() {
    let wide = Model::new(|| sample!("x", Normal::new(0.0, 1.0).expand([100])));
    assert_error(Nuts::new().draws(1_000_000_000).run(&wide), ErrorKind::TooLarge, &["keep"]);
}
