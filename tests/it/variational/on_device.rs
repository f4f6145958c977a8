//! The tests that every device must pass, in f32 too. They take few steps, since a step can be slow there.

use ppl::prelude::*;
use ppl::{ErrorKind, Guide};

use super::{EVIDENCE, assert_near, conjugate, first_step, normal_guide, numbers, seeded};
use crate::common::{assert_error, normal_log_density};

/// Makes each function here a test on `$device`.
macro_rules! tests_on {
    ($device:expr) => {
        $crate::variational::on_device::tests_on! {
            $device;
            a_written_guide_finds_a_conjugate_posterior
            correlated_guides_find_a_correlated_posterior
            subsampled_local_latents_find_their_posteriors
            gamma_beta_and_dirichlet_guides_have_the_exact_gradient
            the_score_function_carries_the_subsample_scale_once
            an_amortised_importance_bound_nears_the_evidence_row_by_row
            a_step_with_no_finite_gradient_changes_nothing
            a_fit_with_no_finite_gradient_names_the_step_and_the_parameter
            a_resumed_run_is_the_unbroken_one
        }
    };
    ($device:expr; $($name:ident)+) => {$(
        #[test]
        fn $name() {
            $crate::variational::on_device::$name(&$device);
        }
    )+};
}
pub(crate) use tests_on;

/// It averages 150 steps of 64 particles, which leaves an error of about sd / 100.
fn brief<'g>(guide: impl Into<Guide<'g>>, device: &Device) -> Svi<'g> {
    seeded(guide).objective(Elbo::new().particles(64)).steps(600).device(device.clone())
}

pub fn a_written_guide_finds_a_conjugate_posterior(device: &Device) {
    let fit = brief(normal_guide(), device).run(&conjugate()).unwrap();
    assert_near(&[numbers(&fit, "center")[0], numbers(&fit, "spread")[0]], &[1.5, 0.5], 0.02);
    assert_near(&[fit.elbo()], &[EVIDENCE], 0.04);
    assert!(fit.converged() && fit.skipped() == 0 && fit.steps() == 600, "{fit:?}");
    let draws = fit.sample(4000).unwrap();
    let mu = draws.site("mu").unwrap();
    assert_near(&[mu.mean()[0], mu.sd()[0]], &[1.5, 0.5], 0.04);
    assert!(draws.summary().warnings().is_empty() && draws.device() == device, "{}", draws.summary());
}

pub fn correlated_guides_find_a_correlated_posterior(device: &Device) {
    let model = Model::new(|| {
        let a = sample!("a", Normal::new(1.0, 1.0));
        let b = sample!("b", LogNormal::new(0.8 * a, 0.6)).ln();
        deterministic!("all", stack([a, b, a - b]));
    });
    let guides: [Guide; 3] =
        [AutoMultivariateNormal::new().into(), AutoLowRank::new(1).into(), AutoLaplace::new().into()];
    for guide in guides {
        let fit = brief(guide, device).run(&model).unwrap();
        let all = fit.sample(10_000).unwrap().site("all").unwrap();
        assert_near(&all.mean(), &[1.0, 0.8, 0.2], 0.06);
        assert_near(&all.sd(), &[1.0, 1.0, 0.4_f64.sqrt()], 0.06);
        let verdict = fit.pareto_k(4000).unwrap();
        assert!(verdict.is_reliable() && verdict.to_string().contains("close"), "{verdict}");
    }
}

pub fn subsampled_local_latents_find_their_posteriors(device: &Device) {
    let y = [-2.0, 0.0, 1.0, 3.0, 4.0];
    let model = Model::new(move || {
        plate!("row", 5, batch = 2, |rows| {
            let z = sample!("z", LogNormal::new(0.0, 1.0)).ln();
            observe!("y", Normal::new(deterministic!("log_z", z), 1.0), rows.take(y));
            observe!("again", Normal::new(param!("own", 0.0), 1.0), rows.take(y));
        });
    });
    let fit = brief(AutoNormal::new(), device).steps(1500).run(&model).unwrap();
    let z = fit.sample(10_000).unwrap().site("log_z").unwrap();
    assert_near(&z.mean(), &y.map(|y| y / 2.0), 0.05);
    assert_near(&z.sd(), &[0.5_f64.sqrt(); 5], 0.05);
    assert_near(&numbers(&fit, "own"), &y, 0.01);
}

/// Each guide is the exact posterior, so the bound is the evidence and its gradient is zero.
pub fn gamma_beta_and_dirichlet_guides_have_the_exact_gradient(device: &Device) {
    let model = Model::new(|| {
        observe!("count", Poisson::new(sample!("rate", Gamma::new(2.0, 1.0))), 3);
        observe!("flips", Bernoulli::new(sample!("p", Beta::new(1.0, 1.0))), [1, 1, 0]);
        observe!("rolls", Categorical::new(sample!("die", Dirichlet::new([1.0, 1.0, 1.0]))), [0, 0, 2]);
    });
    let guide = Model::new(|| {
        let all = param!("all", [5.0, 2.0, 3.0, 2.0, 3.0, 1.0, 2.0]);
        sample!("rate", Gamma::new(all.at(0), all.at(1)));
        sample!("p", Beta::new(all.at(2), all.at(3)));
        sample!("die", Dirichlet::new(all.slice(4..)));
    });
    let evidence = (1.0_f64 / 8.0 / 12.0 / 30.0).ln();
    for analytic in [true, false] {
        let objective = Elbo::new().particles(10_000).analytic_kl(analytic);
        let (bound, gradient) = first_step(brief(&guide, device).objective(objective), &model, "all");
        assert_near(&[bound], &[evidence], if analytic { 0.06 } else { 1e-3 });
        assert_near(&gradient, &[0.0; 7], 0.06);
    }
}

pub fn the_score_function_carries_the_subsample_scale_once(device: &Device) {
    let model = Model::new(|| {
        plate!("row", 10, batch = 4, |rows| {
            let on = sample!("on", Bernoulli::new(0.3));
            observe!("y", Normal::new(2.0 * on, 1.0), rows.take([2.0; 10]));
        });
    });
    let guide = Model::new(|| {
        let logit = param!("logit", 0.0);
        plate!("row", 10, batch = 4, |_| sample!("on", Bernoulli::new(logit.sigmoid())));
    });
    // Ten rows, the slope of the probability, and the gain from switching a row on.
    let exact = 10.0 * 0.25 * (2.0 + (0.3_f64 / 0.7).ln());
    for analytic in [true, false] {
        let objective = Elbo::new().particles(400).analytic_kl(analytic);
        let (_, gradient) = first_step(brief(&guide, device).objective(objective), &model, "logit");
        // Row by row there is next to no noise here. With the rows lumped together its sd would be 0.2.
        assert_near(&gradient, &[exact], 0.05);
    }
}

pub fn an_amortised_importance_bound_nears_the_evidence_row_by_row(device: &Device) {
    let x = [[1.0, -1.0]; 200];
    let model = Model::new(|| {
        plate!("row", 200, batch = 50, |rows| {
            let z = sample!("z", Normal::new(0.0, 1.0).expand([2]));
            observe!("x", Normal::new(z.matmul([[0.6, 0.8], [-0.8, 0.6]]), 1.0), rows.take(x));
        });
    });
    let guide = Model::new(|| {
        let weights = param!("weights", [[0.1, 0.0], [0.0, 0.1]]);
        plate!("row", 200, batch = 50, |rows| sample!("z", Normal::new(rows.take(x).matmul(weights), 1.0)));
    });
    let per_row =
        |objective| first_step(brief(&guide, device).objective(objective), &model, "weights").0 / 200.0;
    let evidence = 2.0 * normal_log_density(1.0, 0.0, 2.0_f64.sqrt());
    // Weighing the 50 rows jointly would leave the bound within 0.2 of the ELBO.
    assert_near(&[per_row(Elbo::importance_weighted(500))], &[evidence], 0.025);
    assert!(per_row(Elbo::new().particles(500)) < evidence - 0.6);
}

/// The density of [`conjugate`], with a gradient of NaN.
fn kinked() -> Model<'static> {
    Model::new(|| {
        let mu = conjugate().call();
        factor!("kink", (mu - mu.detach()).abs().sqrt());
    })
}

pub fn a_step_with_no_finite_gradient_changes_nothing(device: &Device) {
    // A point estimate draws nothing, so the runs can differ only by what the skipped step left behind.
    let svi = seeded(AutoDelta::new()).optimizer(Optimizer::adamw(0.05, 0.1)).device(device.clone());
    let [mut broken, mut whole] = [(); 2].map(|()| svi.start(&conjugate()).unwrap());
    for _ in 0..2 {
        assert!(broken.step(&kinked()).unwrap().is_nan());
        (0..3).for_each(|_| _ = broken.step(&conjugate()).unwrap());
    }
    whole.advance(6).unwrap();
    assert_eq!((broken.params().unwrap(), broken.losses()), (whole.params().unwrap(), whole.losses()));

    let mut run = brief(normal_guide(), device).start(&conjugate()).unwrap();
    run.advance(596).unwrap();
    run.step(&kinked()).unwrap();
    (0..3).for_each(|_| _ = run.step(&conjugate()).unwrap());
    let fit = run.finish().unwrap();
    assert_near(
        &[numbers(&fit, "center")[0], numbers(&fit, "spread")[0], fit.elbo()],
        &[1.5, 0.5, EVIDENCE],
        0.05,
    );
    assert_eq!((fit.skipped(), fit.losses().len(), fit.converged()), (1, 599, true));
}

pub fn a_fit_with_no_finite_gradient_names_the_step_and_the_parameter(device: &Device) {
    let svi = seeded(normal_guide()).device(device.clone());
    assert_error(svi.run(&kinked()), ErrorKind::Numerical, &["step 99", "gradient in `center` is NaN"]);
    assert_error(svi.steps(5).run(&kinked()), ErrorKind::Numerical, &["step 4", "`center`"]);
}

pub fn a_resumed_run_is_the_unbroken_one(device: &Device) {
    let model = Model::new(|| {
        let mu = sample!("mu", Normal::new(0.0, 1.0));
        let shift = sample!("on", Bernoulli::new(0.5));
        plate!("row", 7, batch = 2, |rows| observe!("y", Normal::new(mu + shift, 1.0), rows.indices()));
    });
    let guide = Model::new(|| {
        normal_guide().call();
        sample!("on", Bernoulli::new(param!("p", 0.5, Support::unit_interval())));
    });
    let svi = || Svi::new(&guide).steps(240).device(device.clone());
    let whole = svi().seed(3).run(&model).unwrap();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut run = svi().seed(3).start(&model).unwrap();
    for steps in [0, 31, 170] {
        run.advance(steps).unwrap();
        run.save(&path).unwrap();
        run = svi().resume(&path, &model).unwrap();
    }
    let resumed = run.run_to_end().unwrap();
    assert_eq!(
        (whole.params(), whole.losses(), whole.converged()),
        (resumed.params(), resumed.losses(), resumed.converged())
    );
}
