//! Posteriors that are narrow ridges, along which Adam only creeps.

use ppl::Guide;
use ppl::prelude::*;

use super::{assert_near, assert_normal, numbers, seeded};

const NOISE: f64 = 0.3;

/// Forty years, uncentred, and a trend in them.
fn data() -> (Vec<f64>, Vec<f64>) {
    (0..40).map(f64::from).map(|i| (1980.0 + i, 0.05 * i + 0.4 * (5.0 * i).sin())).unzip()
}

fn trend(batch: usize, noise: fn() -> Value) -> Model<'static> {
    let (x, y) = data();
    Model::new(move || {
        let (a, b, noise) =
            (sample!("a", Normal::new(0.0, 1000.0)), sample!("b", Normal::new(0.0, 10.0)), noise());
        plate!("row", 40, batch = batch, |rows| observe!(
            "y",
            Normal::new(a + b * rows.take(&x), noise),
            rows.take(&y)
        ));
    })
}

fn known() -> Value {
    NOISE.into()
}

/// The posterior mean and sd of the slope, from the normal equations.
fn slope() -> (f64, f64) {
    let (x, y) = data();
    let sum =
        |term: fn(f64, f64) -> f64| x.iter().zip(&y).map(|(&x, &y)| term(x, y)).sum::<f64>() / NOISE.powi(2);
    let (aa, ab, bb) = (sum(|_, _| 1.0) + 1e-6, sum(|x, _| x), sum(|x, _| x * x) + 0.01);
    let determinant = aa * bb - ab * ab;
    ((aa * sum(|x, y| x * y) - ab * sum(|_, y| y)) / determinant, (aa / determinant).sqrt())
}

/// Each automatic guide, and whether it is to find the spread along the ridge.
fn guides() -> [(Guide<'static>, bool); 5] {
    [
        (AutoDelta::new().into(), false),
        (AutoNormal::new().into(), false),
        (AutoLowRank::new(1).into(), false),
        (AutoMultivariateNormal::new().into(), true),
        (AutoLaplace::new().into(), true),
    ]
}

#[test]
fn every_automatic_guide_finds_an_uncentred_slope() {
    let (mean, sd) = slope();
    for (guide, has_spread) in guides() {
        let fit = seeded(guide.clone()).run(&trend(40, known)).unwrap();
        assert!(fit.converged(), "{guide:?}: {fit:?}");
        assert_near(&numbers(&fit, "b"), &[mean], 0.065 * sd);
        if has_spread {
            assert_near(&fit.sample(20_000).unwrap().site("b").unwrap().sd(), &[sd], 0.065 * sd);
        }
    }
}

#[test]
fn so_they_do_with_unknown_noise_and_in_minibatches() {
    let (mean, sd) = slope();
    for (guide, _) in guides() {
        let fit = seeded(guide.clone()).run(&trend(10, || sample!("noise", HalfNormal::new(1.0)))).unwrap();
        assert!(fit.converged(), "{guide:?}: {fit:?}");
        assert_near(&numbers(&fit, "b"), &[mean], 0.15 * sd);
    }
}

#[test]
fn so_does_a_guide_written_by_hand() {
    let guide = Model::new(|| {
        for name in ["a", "b"] {
            let spread = param!(format!("{name} spread"), 0.1, Support::positive());
            sample!(name, Normal::new(param!(format!("{name} center"), 0.0), spread));
        }
    });
    let (fit, (mean, sd)) = (seeded(guide).run(&trend(40, known)).unwrap(), slope());
    assert!(fit.converged(), "{fit:?}");
    assert_near(&numbers(&fit, "b center"), &[mean], 0.065 * sd);
}

#[test]
fn a_fit_that_is_left_on_the_ridge_has_not_converged() {
    let (mean, sd) = slope();
    for (guide, _) in guides() {
        let svi = seeded(guide.clone());
        for svi in [svi.clone().steps(20_000), svi.optimizer(Optimizer::adam(0.01)).max_steps(10_000)] {
            let fit = svi.run(&trend(40, known)).unwrap();
            assert!(
                (numbers(&fit, "b")[0] - mean).abs() > 3.0 * sd && !fit.converged(),
                "{guide:?}: {fit:?}"
            );
        }
    }
}

#[test]
fn a_full_rank_guide_is_stretched_along_a_ridge_whose_centre_it_has_found() {
    let model = Model::new(|| sample!("b", Normal::new(sample!("a", Normal::new(0.0, 1.0)), 0.003)));
    let fit = seeded(AutoMultivariateNormal::new().init(Init::uniform(0.0))).run(&model).unwrap();
    assert!(fit.converged(), "{fit:?}");
    assert_normal(&fit.sample(20_000).unwrap(), "a", 0.0, 1.0);
}

#[test]
fn a_funnel_is_not_taken_for_a_ridge() {
    // Its density has no mode, and the best mean-field guide for `log_scale` is centred on 0.
    let funnel = Model::new(|| {
        let scale = sample!("log_scale", Normal::new(0.0, 1.5)).exp();
        sample!("x", Normal::new(0.0, scale).expand([8]));
    });
    let fit = seeded(AutoNormal::new()).run(&funnel).unwrap();
    assert!(fit.converged() && fit.steps() == 20_000, "{fit:?}");
    assert_near(&numbers(&fit, "log_scale"), &[0.0], 0.2);
}
