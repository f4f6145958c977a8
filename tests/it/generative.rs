//! Flows, diffusions and Bayesian flow networks.

use ppl::models::generative::*;
use ppl::prelude::*;
use ppl::{Array, ErrorKind};

use crate::common::*;

#[path = "../../examples/support/banana.rs"]
mod banana;

/// The mean and its standard error.
fn estimate(terms: impl Iterator<Item = f64>) -> (f64, f64) {
    let terms: Vec<f64> = terms.collect();
    let (count, mean) = (terms.len() as f64, terms.iter().sum::<f64>() / terms.len() as f64);
    (mean, (terms.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt())
}

/// No model can beat the true density on held-out points. A fitted one comes within 0.1 nats of it, and its draws have the true
/// entropy and mean. A normal distribution would lose 1.1 nats.
#[track_caller]
fn assert_banana(score: impl Fn(&[[f64; 2]]) -> ppl::Result<Vec<f64>>, drawn: &Array) {
    let test = banana::draw(2000, 2);
    let (gap, error) = estimate(
        score(&test).unwrap().iter().zip(&test).map(|(own, point)| banana::log_density(point) - own),
    );
    assert!(-4.0 * error < gap && gap < 0.1 + 4.0 * error, "a gap of {gap} ± {error}");
    let drawn = drawn.to_f64();
    let (cost, error) = estimate(drawn.chunks(2).map(|own| -banana::log_density(own)));
    assert!(
        (cost - banana::entropy()).abs() < 0.1 + 4.0 * error,
        "{cost} ± {error} against {}",
        banana::entropy()
    );
    for (column, expected) in [10.0, 1.0].into_iter().enumerate() {
        let (mean, error) = estimate(drawn.chunks(2).map(|own| own[column]));
        assert!((mean - expected).abs() < 0.1 + 4.0 * error, "{mean} ± {error} against {expected}");
    }
}

#[test]
fn a_flow_reaches_the_entropy() {
    let flow = FlowDensity::new(NormalizingFlow::affine_coupling())
        .epochs(20)
        .seed(1)
        .fit(banana::draw(20_000, 1))
        .unwrap();
    assert_banana(|x| flow.log_density(x), &flow.generate(2000, 1).unwrap());
}

#[test]
fn a_diffusion_reaches_the_entropy() {
    let model = Diffusion::new()
        .hidden([48, 48])
        .learning_rate(0.01)
        .epochs(40)
        .seed(1)
        .fit(banana::draw(20_000, 1))
        .unwrap();
    assert_banana(|x| model.elbo(x, 200), &model.generate(1000, 1).unwrap());
}

#[test]
fn a_bayesian_flow_network_reaches_the_entropy() {
    let model = BayesianFlowNetwork::new()
        .hidden([48, 48])
        .learning_rate(0.01)
        .epochs(40)
        .seed(1)
        .fit(banana::draw(20_000, 1))
        .unwrap();
    assert_banana(|x| model.elbo(x, 200), &model.generate(1000, 1).unwrap());
}

#[test]
fn a_diffusion_of_few_steps_is_exact_for_normal_data() {
    let x: Vec<f64> = banana::draw(20_000, 1).iter().map(|own| own[0]).collect();
    let model = Diffusion::new().hidden([]).steps(4).epochs(10).learning_rate(0.02).seed(1).fit(&x).unwrap();
    let bounds = model.elbo(&x[..4000], 100).unwrap();
    let (gap, error) =
        estimate(bounds.iter().zip(&x).map(|(own, &x)| normal_log_density(x, 10.0, 2.0) - own));
    let (variance, spread) =
        estimate(model.generate(20_000, 1).unwrap().to_f64().iter().map(|own| (own - 10.0).powi(2)));
    // The variance of the training data is itself off by about 0.04.
    assert!(
        gap.abs() < 0.005 + 4.0 * error && (variance - 4.0).abs() < 4.0 * spread.hypot(0.04),
        "{gap} ± {error}, {variance} ± {spread}"
    );
}

/// Briefly, on images of bytes. The noise is the host's, so a device must agree with the native engine.
pub fn generative_models_train_as_on_the_native_engine(device: &Device) {
    let x =
        Array::new([40, 2, 2], series(160).iter().map(|own| (128.0 + 100.0 * own) as u8).collect()).unwrap();
    let answers = |device: &Device| -> ppl::Result<Vec<Array>> {
        let flow = FlowDensity::new(NormalizingFlow::affine_coupling().layers(2))
            .batch(20)
            .epochs(2)
            .learning_rate(1e-3);
        let flow = flow.device(device.clone()).seed(1).fit(&x)?;
        let diffusion = Diffusion::new()
            .hidden([8])
            .steps(5)
            .batch(20)
            .epochs(2)
            .device(device.clone())
            .seed(1)
            .fit(&x)?;
        let network = BayesianFlowNetwork::new()
            .hidden([8])
            .steps(5)
            .batch(20)
            .epochs(2)
            .device(device.clone())
            .seed(1)
            .fit(&x)?;
        Ok(vec![
            flow.log_density(&x)?.into(),
            flow.generate(3, 1)?,
            diffusion.elbo(&x, 2)?.into(),
            diffusion.generate(3, 1)?,
            network.elbo(&x, 2)?.into(),
            network.generate(3, 1)?,
        ])
    };
    for (index, (found, expected)) in
        answers(device).unwrap().iter().zip(answers(&Device::native()).unwrap()).enumerate()
    {
        assert_eq!(found.shape(), [&[40][..], &[3, 2, 2]][index % 2]);
        assert_within(&found.to_f64(), &expected.to_f64(), 5e-3);
    }
}

#[test]
fn mistakes_are_named() {
    let x = banana::draw(20, 1);
    assert_error(Diffusion::new().steps(1).fit(&x), ErrorKind::InvalidArgument, &["`steps`"]);
    assert_error(
        Diffusion::new().fit([[0.0, f64::NAN]]),
        ErrorKind::InvalidArgument,
        &["NaN at index [0, 1]"],
    );
    assert_error(
        BayesianFlowNetwork::new().final_sd(0.0).fit(&x),
        ErrorKind::InvalidArgument,
        &["`final_sd`"],
    );
    assert_error(
        FlowDensity::new(NormalizingFlow::spline().bins(1)).fit(&x),
        ErrorKind::InvalidArgument,
        &["`bins`"],
    );
    let model = Diffusion::new().hidden([4]).epochs(1).fit(&x).unwrap();
    assert_error(model.elbo([[1.0; 3]], 1), ErrorKind::Shape, &["[2]"]);
    assert_error(model.elbo([[0.0, 0.0], [1e300, 0.0]], 1), ErrorKind::Numerical, &["row 1"]);
    assert_error(model.generate(1 << 40, 1), ErrorKind::TooLarge, &["2^30"]);
}
