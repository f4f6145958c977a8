//! Sampling and prediction, and the list of all that each device of the build must pass.

use ppl::prelude::*;
use ppl::{CancelToken, ErrorKind, Warning};

use crate::common::{assert_error, assert_moments, series};
use crate::enumeration::inference::summed_sites_are_sampled;
use crate::generative::generative_models_train_as_on_the_native_engine;
use crate::neural_support::assert_near;
use crate::scan::simulation::{a_loop_is_sampled_and_fitted, simulated_series_have_their_moments};

/// The columns are orthogonal, so the weights are independent in the posterior.
const X: [[f64; 2]; 4] = [[1.0, 1.0], [1.0, -1.0], [1.0, 1.0], [1.0, -1.0]];
const Y: [f64; 4] = [3.0, -1.0, 2.0, 1.0];

#[model]
fn conjugate() {
    let weights = sample!(Normal::new(0.0, 1.0).expand([2]));
    let rate = sample!(Gamma::new(2.0, 1.0));
    deterministic!("double", 2.0 * rate);
    observe!("y", Normal::new(Value::from(X).matmul(weights), 1.0), Y);
    observe!("counts", Poisson::new(rate), [3, 5, 4]);
}

#[track_caller]
fn assert_conjugate(fit: &Draws) {
    assert_moments(fit, "weights", &[1.0, 1.0], &[0.2_f64.sqrt(); 2]);
    assert_moments(fit, "double", &[7.0], &[14.0_f64.sqrt() / 2.0]);
}

fn nuts(device: &Device) -> Nuts {
    Nuts::new().device(device.clone()).chains(16).warmup(60).draws(60).seed(1)
}

fn values(draws: &Draws, site: &str) -> Vec<f64> {
    draws.site(site).unwrap().values().unwrap().to_f64().into_owned()
}

fn nuts_finds_the_posterior_and_records_the_device(device: &Device) {
    let fit = nuts(device).run(&conjugate()).unwrap();
    assert_conjugate(&fit);
    assert_eq!(fit.device(), device);
    let warned = fit.summary().warnings().contains(&Warning::LowPrecision);
    assert_eq!(warned, device.precision() == Precision::F32);
}

fn hmc_finds_the_posterior(device: &Device) {
    let hmc = Hmc::new().device(device.clone()).chains(16).warmup(60).draws(60).seed(1);
    assert_conjugate(&hmc.run(&conjugate()).unwrap());
}

fn chees_finds_the_posterior(device: &Device) {
    assert_conjugate(
        &Chees::new().device(device.clone()).warmup(60).draws(60).seed(1).run(&conjugate()).unwrap(),
    );
}

fn a_flow_has_the_native_density(device: &Device) {
    let design = NormalizingFlow::spline().layers(2).hidden(3).bins(3);
    let weights = series(design.initial_weights(3).unwrap().len());
    let model = Model::new(|| sample!("x", design.with_weights(&weights, 3)));
    let [own, native] = [nuts(device), Nuts::new()].map(|nuts| {
        let mut outputs = [0.0; 4];
        outputs[0] = nuts.compile(&model).unwrap().log_density(&series(3), &mut outputs[1..]).unwrap();
        outputs
    });
    assert!(
        own.iter().zip(native).all(|(a, b)| (a - b).abs() < 1e-3 * (1.0 + b.abs())),
        "{own:?} against {native:?}"
    );
}

fn threads_do_not_change_the_draws_of_many_chains(device: &Device) {
    let many =
        nuts(device).chains(1024).warmup(0).draws(2).step_size(0.1).max_depth(3).init(Init::uniform(1.0));
    let [one, three] = [1, 3].map(|threads| many.clone().threads(threads).run(&conjugate()).unwrap());
    assert_eq!(one.chain_lengths(), [2; 1024]);
    assert!(values(&one, "weights") == values(&three, "weights"));
}

fn a_model_that_branches_is_sampled(device: &Device) {
    let two_sided = Model::new(|| {
        let x = sample!("x", Flat::new());
        factor!("density", if x.gt(0.0).is_true() { -0.5 * x * x } else { -2.0 * x * x });
    });
    let fit = nuts(device).chains(2).draws(200).init(Init::uniform(1.0)).run(&two_sided).unwrap();
    let mean = 0.5 * std::f64::consts::FRAC_2_PI.sqrt();
    assert_moments(&fit, "x", &[mean], &[(0.75 - mean * mean).sqrt()]);
}

fn a_rejected_point_affects_only_its_own_chain(device: &Device) {
    let bounded = Model::new(|| {
        let link = sample!("link", Normal::new(0.0, 0.5));
        let covariance = Value::identity(2) + link * [[0.0, 1.0], [1.0, 0.0]];
        factor!("root", covariance.cholesky().at(1).at(1).ln() * 4.0);
    });
    let links =
        values(&nuts(device).warmup(20).draws(20).init(Init::uniform(2.0)).run(&bounded).unwrap(), "link");
    assert!(links.iter().all(|link| link.abs() < 1.0));
    assert!(links.chunks(20).all(|chain| chain.iter().any(|&link| link != chain[0])));
}

fn errors_name_the_site_and_cancelling_stops(device: &Device) {
    let nowhere = Model::new(|| observe!("y", Normal::new(0.0, -sample!("x", Exponential::new(1.0))), 1.0));
    assert_error(nuts(device).run(&nowhere), ErrorKind::Initialization, &["`y`", "`scale`"]);
    let simulated = Predictive::prior(10).device(device.clone()).run(&nowhere);
    assert_error(simulated, ErrorKind::InvalidParameter, &["`y`", "`scale`"]);

    let token = CancelToken::new();
    token.cancel();
    let stopped = nuts(device).init(Init::uniform(1.0)).cancel_with(&token).run(&conjugate()).unwrap();
    assert!(stopped.interrupted() && stopped.is_empty() && stopped.chain_count() == 16);
}

fn prediction_gives_the_native_draws(device: &Device) {
    let fit = nuts(&Device::native()).chains(3).draws(20).run(&conjugate()).unwrap();
    let tolerance = if device.precision() == Precision::F32 { 1e-4 } else { 1e-10 };
    for source in [Predictive::new(&fit), Predictive::prior(50)] {
        let native = source.clone().seed(2).run(&conjugate()).unwrap();
        let found = source.seed(2).device(device.clone()).run(&conjugate()).unwrap();
        assert_eq!((found.device(), found.chain_lengths()), (device, native.chain_lengths()));
        for site in ["y", "counts", "double"] {
            for (a, b) in values(&found, site).into_iter().zip(values(&native, site)) {
                assert!((a - b).abs() <= tolerance * b.abs().max(1.0), "{site}: {a} against {b}");
            }
        }
    }
}

/// With this seed, one uniform draw is nearer to 1 than to any f32 below it.
fn draws_by_inversion_stay_in_the_support(device: &Device) {
    let drawn = |device: &Device, dist: Dist| {
        let model = Model::new(move || sample!("x", dist.clone().expand([200_000])));
        values(&Predictive::prior(1).seed(369).device(device.clone()).run(&model).unwrap(), "x")
    };
    assert!(drawn(&Device::native(), Uniform::new(0.0, 1.0).into()).iter().any(|&x| x as f32 == 1.0));
    assert!(drawn(device, Laplace::new(0.0, 1.0).into()).iter().all(|x| x.is_finite()));
    assert!(drawn(device, HalfCauchy::new(1.0).into()).iter().all(|&x| x > 0.0));
    assert!(drawn(device, Bernoulli::new(1.0).into()).iter().all(|&x| x == 1.0));
}

fn a_failed_simulation_is_an_error_and_a_nan_is_not(device: &Device) {
    let simulated = |root: fn(Value) -> Value| {
        let model = Model::new(move || deterministic!("root", root(sample!("link", Normal::new(0.0, 2.0)))));
        Predictive::prior(20).seed(1).device(device.clone()).run(&model)
    };
    let error =
        simulated(|link| (Value::identity(2) + link * [[0.0, 1.0], [1.0, 0.0]]).cholesky()).unwrap_err();
    assert!(
        error.to_string().contains("`root`") && error.to_string().contains("positive definite"),
        "{error}"
    );
    assert!(values(&simulated(Value::sqrt).unwrap(), "root").iter().any(|root| root.is_nan()));
}

/// A masked entry of no density, and logits far in the tails.
fn gradients_stay_finite_at_the_edges(device: &Device) {
    let model = Model::new(|| {
        let masked = Normal::new(0.0, param!("scales", [2.0, 0.0])).mask([true, false]);
        observe!("x", masked, [1.0, 1.0]);
        observe!("y", Bernoulli::from_logit(param!("logits", [100.0, -100.0, 0.0])), [0, 0, 0]);
    });
    let svi = Svi::new(AutoDelta::new()).optimizer(Optimizer::sgd(1.0)).steps(1).device(device.clone());
    let fit = svi.seed(1).run(&model).unwrap();
    let stepped = ["scales", "logits"].map(|name| fit.center(name).unwrap().to_f64().into_owned()).concat();
    assert_near(fit.losses()[0], 1.737_086 + 100.0 + std::f64::consts::LN_2, 1e-4);
    for (found, expected) in stepped.into_iter().zip([2.0 - 0.375, 0.0, 99.0, -100.0, -0.5]) {
        assert_near(found, expected, 1e-5);
    }
}

/// Memory is watched over any `$passes`.
macro_rules! on_device {
    ($module:ident, $device:expr $(, $passes:expr)?) => {
        on_device!(
            $module, $device $(, $passes)?;
            gradients_stay_finite_at_the_edges,
            nuts_finds_the_posterior_and_records_the_device,
            hmc_finds_the_posterior,
            chees_finds_the_posterior,
            a_flow_has_the_native_density,
            generative_models_train_as_on_the_native_engine,
            threads_do_not_change_the_draws_of_many_chains,
            a_model_that_branches_is_sampled,
            a_rejected_point_affects_only_its_own_chain,
            errors_name_the_site_and_cancelling_stops,
            prediction_gives_the_native_draws,
            draws_by_inversion_stay_in_the_support,
            simulated_series_have_their_moments,
            a_loop_is_sampled_and_fitted,
            summed_sites_are_sampled,
            a_failed_simulation_is_an_error_and_a_nan_is_not
        );
    };
    ($module:ident, $device:expr $(, $passes:expr)?; $($test:ident),+) => {
        mod $module {
            fn device() -> ppl::Device {
                $device.parse().unwrap()
            }

            $(#[test]
            fn $test() {
                super::$test(&device());
            })+
            crate::variational::on_device::tests_on!(device());
            crate::neural_support::tests_on!(device() $(, $passes)?);
            #[cfg(any(feature = "flex", feature = "ndarray"))]
            crate::modules::tests_on!(device());
            #[cfg(feature = "flex")]
            crate::deep::modules::tests_on!(device());
        }
    };
}

on_device!(native, "native", 20_000);
#[cfg(feature = "flex")]
on_device!(flex, "flex", 1000);
#[cfg(feature = "flex")]
on_device!(flex_f32, "flex:f32", 1000);
#[cfg(feature = "ndarray")]
on_device!(ndarray, "ndarray", 400);
// burn frees what a GPU step allocates on a thread of its own, so one thread's count says nothing.
#[cfg(feature = "wgpu")]
on_device!(wgpu, "wgpu");

#[test]
fn an_absent_device_is_an_error_before_the_model_runs() {
    let untouched: Model = Model::new(|| unreachable!());
    let absent = Device::native().with_precision(Precision::F32);
    for result in [
        Nuts::new().device(absent.clone()).run(&untouched),
        Hmc::new().device(absent.clone()).run(&untouched),
        Predictive::prior(1).device(absent).run(&untouched),
    ] {
        assert_error(result, ErrorKind::Unavailable, &["`flex`"]);
    }
}

#[test]
fn a_backend_that_is_not_built_names_its_feature() {
    let built = [
        ("cuda", cfg!(feature = "cuda")),
        ("metal", cfg!(feature = "metal")),
        ("flex", cfg!(feature = "flex")),
    ];
    for (name, _) in built.into_iter().filter(|(_, built)| !built) {
        let fit = Svi::new(AutoNormal::new()).device(name.parse().unwrap()).run(&conjugate());
        assert_error(fit, ErrorKind::Unavailable, &[&format!("features = [\"{name}\"]")]);
    }
}

#[cfg(feature = "wgpu")]
#[test]
fn a_card_that_is_not_there_is_named() {
    assert_error(Device::wgpu().with_index(99).check(), ErrorKind::Unavailable, &["GPU number 99"]);
}
