//! What each kind of guide finds.

use ppl::prelude::*;
use ppl::{Guide, Warning};

use super::{EVIDENCE, assert_near, assert_normal, conjugate, normal_guide, numbers, seeded};
use crate::common::assert_moments;

#[test]
fn the_mean_field_guide_finds_a_conjugate_posterior_and_its_evidence() {
    let model = Model::new(|| {
        conjugate().call();
        deterministic!("log_scale", sample!("scale", LogNormal::new(3.0, 0.1)).ln());
    });
    let fit = seeded(AutoNormal::new()).run(&model).unwrap();
    let draws = fit.sample(20_000).unwrap();
    assert_normal(&draws, "mu", 1.5, 0.5);
    assert_normal(&draws, "log_scale", 3.0, 0.1);
    assert!((fit.elbo() - EVIDENCE).abs() < 0.05 && fit.converged() && fit.skipped() == 0, "{fit:?}");
    assert_eq!(fit.losses(), seeded(AutoNormal::new()).run(&model).unwrap().losses());
    assert!(draws.summary().warnings().is_empty());
    assert_eq!([&fit.keep(["scale"]), &fit].map(|fit| fit.sample(10).unwrap().site_names().len()), [1, 3]);
}

#[test]
fn the_mean_field_guide_understates_a_correlated_spread_and_is_found_out() {
    let model = Model::new(|| sample!("x", MultivariateNormal::new([0.0, 0.0], [[1.0, 0.99], [0.99, 1.0]])));
    let fit = seeded(AutoNormal::new()).run(&model).unwrap();
    // The ratios' tail has the shape 0.99, which this many draws estimate to within about 0.2.
    let (draws, verdict) = (fit.sample(100_000).unwrap(), fit.pareto_k(100_000).unwrap());
    assert_near(&draws.site("x").unwrap().sd(), &[(1.0 - 0.99_f64.powi(2)).sqrt(); 2], 0.01);
    assert!(!verdict.is_reliable() && verdict.to_string().contains("misses"), "{verdict}");
    assert!(matches!(draws.summary().warnings(), [Warning::HighParetoK { k, .. }] if *k == verdict.k()));
}

#[test]
fn a_point_estimate_has_no_jacobian_and_the_laplace_approximation_has() {
    let model = Model::new(|| deterministic!("log_x", sample!("x", Gamma::new(4.0, 2.0)).ln()));
    assert_near(&numbers(&seeded(AutoDelta::new()).run(&model).unwrap(), "x"), &[1.5], 1e-3);
    let fit = seeded(AutoLaplace::new()).run(&model).unwrap();
    assert_near(&numbers(&fit, "x"), &[2.0], 1e-3);
    assert_normal(&fit.sample(20_000).unwrap(), "log_x", 2.0_f64.ln(), 0.5);
}

#[test]
fn the_laplace_approximation_does_without_second_derivatives() {
    let model = Model::new(|| {
        let mu = sample!("mu", Normal::new(0.0, 1.0));
        let level = Ode::new(move |_, y: Value| 0.0 * y + mu).solve(0.0, 0.0, [1.0]).sum();
        observe!("y", Normal::new(level, 1.0), [1.0, 2.0, 3.0]);
    });
    assert_normal(
        &seeded(AutoLaplace::new()).steps(1000).run(&model).unwrap().sample(20_000).unwrap(),
        "mu",
        1.5,
        0.5,
    );
}

#[test]
fn a_support_may_depend_on_another_latent() {
    // The log of `a`, and that of the excess of `b` over it, are independent normals.
    let model = Model::new(|| {
        let a = sample!("a", LogNormal::new(0.0, 0.5));
        let excess = (sample!("b", Flat::on(Support::interval(a, f64::INFINITY))) - a).ln();
        factor!("prior", Normal::new(1.0, 0.3).log_prob(deterministic!("excess", excess)) - excess);
    });
    for guide in [Guide::from(AutoNormal::new()), AutoMultivariateNormal::new().into()] {
        assert_normal(&seeded(guide).run(&model).unwrap().sample(20_000).unwrap(), "excess", 1.0, 0.3);
    }
}

#[test]
fn params_are_fitted_without_a_jacobian_and_reach_prediction() {
    let model = Model::new(|| {
        let (mean, sd) = (param!("mean", 0.0), param!("sd", 1.0, Support::positive()));
        observe!("y", Normal::new(mean, sd), [1.0, 7.0]);
    });
    for guide in [Guide::from(AutoNormal::new()), AutoLaplace::new().into(), Model::new(|| ()).into()] {
        let fit = seeded(guide).run(&model).unwrap();
        assert_near(&[numbers(&fit, "mean")[0], numbers(&fit, "sd")[0]], &[4.0, 3.0], 1e-3);
        assert_normal(
            &Predictive::new(&fit.sample(20_000).unwrap()).seed(1).run(&model).unwrap(),
            "y",
            4.0,
            3.0,
        );
    }
}

#[test]
fn a_name_in_both_model_and_guide_is_one_parameter() {
    let model = Model::new(|| {
        sample!("mu", Normal::new(2.0, 1.0));
        observe!("y", Normal::new(param!("center", 0.0), 1.0), 6.0);
    });
    let fit = seeded(normal_guide()).run(&model).unwrap();
    assert_near(&numbers(&fit, "center"), &[4.0], 1e-3);
    assert_eq!(fit.params().len(), 2);
}

#[test]
fn blocked_sites_draw_afresh_and_a_seed_does_not_freeze_them_or_the_guide() {
    // The expected loss is (w - 1)² / 2 + w² / 2.
    let noisy = Model::new(|| {
        observe!("y", Normal::new(param!("w", 0.0) * sample!("noise", Normal::new(1.0, 1.0)), 1.0), 1.0)
    });
    for model in [noisy.block(["noise"]), noisy.block(["noise"]).seed(3)] {
        assert_near(&numbers(&seeded(AutoDelta::new()).run(&model).unwrap(), "w"), &[0.5], 0.04);
    }
    assert_near(&numbers(&seeded(normal_guide().seed(5)).run(&conjugate()).unwrap(), "spread"), &[0.5], 0.03);
}

#[test]
fn many_scalar_sites_and_a_large_array_are_fitted_alike() {
    let model = Model::new(|| {
        (0..300).for_each(|i| _ = sample!(("x", i), Normal::new(i as f64 / 100.0, 0.5)));
        sample!("wide", Normal::new(-1.0, 2.0).expand([50, 100]));
    });
    let fit = seeded(AutoNormal::new()).steps(500).run(&model).unwrap();
    assert_near(&numbers(&fit, "x"), &(0..300).map(|i| f64::from(i) / 100.0).collect::<Vec<_>>(), 0.01);
    assert_near(&numbers(&fit, "auto_log_scale/wide"), &[2.0_f64.ln(); 5000], 0.01);
    assert_near(&numbers(&fit, "auto_log_scale/x[7]"), &[0.5_f64.ln()], 0.01);
}

#[test]
fn a_fit_starts_from_given_params_and_leaves_applied_ones_alone() {
    for (guide, name) in [(Guide::from(normal_guide()), "spread"), (AutoNormal::new().into(), "auto_loc/mu")]
    {
        let given = Params::from_iter([(name, 0.25)]);
        let mut run = seeded(guide).init_params(&given).start(&conjugate()).unwrap();
        assert_eq!(run.params().unwrap().get(name), given.get(name));
    }
    let fit = seeded(Params::from_iter([("spread", 2.0)]).apply(&normal_guide()))
        .steps(5)
        .run(&conjugate())
        .unwrap();
    assert_eq!(fit.params().iter().map(|(name, _)| name.stem()).collect::<Vec<_>>(), ["center"]);
}

#[test]
fn an_automatic_guide_looks_for_a_start_that_works() {
    let model = |shift: f64| {
        Model::new(move || {
            observe!("y", Normal::new((sample!("x", Normal::new(shift + 2.0, 0.1)) - shift).ln(), 1.0), 0.7)
        })
    };
    assert_near(&numbers(&seeded(AutoDelta::new()).run(&model(1.5)).unwrap(), "x"), &[3.5], 0.01);
    for init in [Init::new().value("x", 101.0), Init::prior()] {
        assert_near(
            &numbers(&seeded(AutoDelta::new().init(init)).run(&model(100.0)).unwrap(), "x"),
            &[102.0],
            0.01,
        );
    }
}

#[test]
fn the_padding_of_a_masked_latent_changes_nothing() {
    // On the log scale each row that is present is Normal(mu, sqrt 2).
    let present = [true, false, true];
    let model = Model::new(|| {
        let mu = sample!("mu", Normal::new(0.0, 1.0));
        plate!("row", 3, {
            let z = deterministic!("log_z", sample!("z", LogNormal::new(mu, 1.0).mask(present)).ln());
            observe!("y", Normal::new(z, 1.0).mask(present), [1.0, f64::NAN, 3.0]);
            sample!("shares", Dirichlet::new([30.0, 30.0, 30.0]).mask(present));
        });
    });
    let fit = seeded(AutoMultivariateNormal::new()).run(&model).unwrap();
    assert_normal(&fit.sample(20_000).unwrap(), "mu", 1.0, 0.5_f64.sqrt());
    let evidence = -(std::f64::consts::TAU * 8.0_f64.sqrt()).ln() - 1.5;
    assert!(fit.converged() && (fit.elbo() - evidence).abs() < 0.1, "{fit:?} against {evidence}");
    let draws = Nuts::new().seed(1).run(&model).unwrap();
    assert_moments(&draws, "log_z", &[1.0, 0.0, 2.0], &[0.625_f64.sqrt(), 1.0, 0.625_f64.sqrt()]);
}

#[model]
fn streamed(y: &[f64]) {
    let mu = sample!(Normal::new(0.0, 1.0));
    plate!("row", y.len(), total = 5, { observe!("y", Normal::new(mu, 1.0), y) });
}

#[test]
fn streamed_batches_of_any_length_are_scaled_to_the_whole() {
    let y = [1.0, 2.0, 3.0, 4.0, 5.0];
    let start = AutoDelta::new().init(Init::new().value("mu", 2.0));
    let mut run = seeded(start).optimizer(Optimizer::sgd(0.1)).start(&streamed(&y[..2])).unwrap();
    let loss = run.step(&streamed(y[4..].to_vec().as_slice())).unwrap();
    assert_near(&[loss], &[2.0 + 5.0 * 4.5 + 6.0 * crate::common::LN_ROOT_TAU], 1e-12);
    assert_near(&numbers(&run.finish().unwrap(), "mu"), &[2.0 + 0.1 * (5.0 * 3.0 - 2.0)], 1e-12);

    let svi = seeded(normal_guide()).optimizer(Optimizer::adam(0.1));
    let [mut traced, mut compiled] = [(); 2].map(|()| svi.start(&streamed(&y)).unwrap());
    (0..20).for_each(|_| _ = traced.step_with(&streamed(&y), &normal_guide()).unwrap());
    compiled.advance(20).unwrap();
    assert_eq!(traced.losses(), compiled.losses());
}

#[test]
fn each_epoch_visits_every_row_once_in_a_new_order() {
    // The loss spells out the rows in binary.
    let model = Model::new(|| {
        param!("idle", 0.0);
        plate!("row", 12, batch = 4, |rows| factor!("bits", Value::from(2.0).powf(rows.indices()) / -3.0));
    });
    let fit = seeded(AutoDelta::new()).steps(30).run(&model).unwrap();
    let batches: Vec<u32> = fit.losses().iter().map(|loss| loss.round() as u32).collect();
    assert!(batches.chunks(3).all(|epoch| epoch[0] | epoch[1] | epoch[2] == 0xfff), "{batches:?}");
    assert!(batches.chunks(3).skip(1).all(|epoch| epoch != &batches[..3]));
}
