//! The variational autoencoder against independent truths.

use std::f64::consts::TAU;

use ppl::models::generative::{Likelihood, TrainedVae, Vae};
use ppl::models::neural::{Conv, Network};
use ppl::prelude::*;

use crate::common::normal_log_density;
use crate::neural_support::{assert_near, mean, normals};

/// Points near a line in the plane, and a VAE with no hidden layers, which is probabilistic PCA.
fn linear(device: &Device, beta: f64) -> (Array, TrainedVae) {
    let along = || Value::from(normals(&[100, 1], 1)) * [1.2, -0.9];
    let x = ppl::eval(|| along() + 0.6 * Value::from(normals(&[100, 2], 2)) + [0.5, 0.0]).unwrap();
    let vae = Vae::new(1).hidden([]).likelihood(Likelihood::Gaussian).beta(beta).batch(50).epochs(200);
    let vae = vae.learning_rate(0.05).device(device.clone()).seed(1).fit(&x).unwrap();
    (x, vae)
}

/// The bias and the weights of a linear decoder.
fn line(vae: &TrainedVae) -> ([f64; 2], [f64; 2]) {
    let ends = vae.decode([0.0, 1.0]).unwrap().to_f64().into_owned();
    ([ends[0], ends[1]], [ends[2] - ends[0], ends[3] - ends[1]])
}

pub fn a_linear_vae_is_probabilistic_pca(device: &Device) {
    let (x, vae) = linear(device, 1.0);
    let (points, evidence) = (x.to_f64(), vae.log_evidence(&x, 510).unwrap());

    // Each example against the density of the fitted model, which is normal along its line and across it.
    let ((bias, w), noise) = (line(&vae), vae.noise_sd().unwrap());
    let length = w[0].hypot(w[1]);
    for (point, &found) in points.chunks(2).zip(&evidence) {
        let (a, b) = ((point[0] - bias[0]) / length, (point[1] - bias[1]) / length);
        let along = normal_log_density(a * w[0] + b * w[1], 0.0, length.hypot(noise));
        assert_near(found, along + normal_log_density(a * w[1] - b * w[0], 0.0, noise), 0.05);
    }

    // In the plane, the best such model is the best normal of any covariance.
    let center = [0, 1].map(|i| mean(points.chunks(2).map(|point| point[i])));
    let moment = |i: usize, j: usize| mean(points.chunks(2).map(|p| (p[i] - center[i]) * (p[j] - center[j])));
    let best = -TAU.ln() - 1.0 - 0.5 * (moment(0, 0) * moment(1, 1) - moment(0, 1).powi(2)).ln();
    assert_near(mean(evidence.iter().copied()), best, 0.02);
    assert_near(mean(vae.elbo(&x, 110).unwrap()), best, 0.05);
}

#[test]
fn beta_tempers_the_guide() {
    let (x, vae) = linear(&Device::native(), 2.0);
    let ((_, w), noise) = (line(&vae), vae.noise_sd().unwrap());
    let tempered = (1.0 + (w[0].hypot(w[1]) / noise).powi(2) / 2.0).powf(-0.5);
    assert_near(mean(vae.encode(&x).unwrap().sd.to_f64().iter().copied()), tempered, 0.03);
}

#[test]
fn a_gaussian_vae_takes_data_in_any_units() {
    let x = ppl::eval(|| {
        Value::from(normals(&[100, 1], 1)) * [1.2, -0.9] + 0.6 * Value::from(normals(&[100, 2], 2))
    });
    let [plain, far] = [(0.0, 1.0), (5000.0, 200.0)].map(|(shift, unit)| {
        let x = ppl::eval(|| shift + unit * Value::from(x.as_ref().unwrap())).unwrap();
        let vae =
            Vae::new(1).hidden([8]).likelihood(Likelihood::Gaussian).epochs(100).seed(1).fit(&x).unwrap();
        // Each figure in the first units. A density in the plane falls with the square of the unit.
        let jacobian = 2.0 * f64::ln(unit);
        [
            (vae.reconstruct(&x).unwrap().to_f64()[0] - shift) / unit,
            vae.noise_sd().unwrap() / unit,
            vae.elbo(&x, 5).unwrap()[0] + jacobian,
            vae.losses()[99] / 100.0 - jacobian,
        ]
    });
    plain.into_iter().zip(far).for_each(|(plain, far)| assert_near(far, plain, 1e-6));
}

pub fn a_bernoulli_vae_learns_two_pictures(device: &Device) {
    let pictures: [[[u8; 2]; 2]; 2] = [[[255, 0], [255, 51]], [[0, 255], [0, 51]]];
    let x: Vec<_> = pictures.into_iter().cycle().take(64).collect();
    let vae = Vae::new(1).hidden([12]).encoder(Network::new().conv(Conv::new(6, 2)).tanh()).data_scale(255.0);
    let vae = vae.epochs(150).batch(32).learning_rate(0.05).device(device.clone()).seed(1).fit(&x).unwrap();

    let copies = vae.reconstruct(pictures).unwrap();
    assert_eq!(copies.shape(), [2, 2, 2]);
    for (&copy, &level) in copies.to_f64().iter().zip(pictures.as_flattened().as_flattened()) {
        assert_near(copy, level.into(), 40.0);
    }
    let generated = vae.generate(400, 1).unwrap();
    assert_near(mean(generated.to_f64().iter().step_by(4).map(|&level| f64::from(level > 127.0))), 0.5, 0.15);

    // The code is one number, so quadrature gives the evidence.
    let codes: Vec<f64> = (-300..=300).map(|i| f64::from(i) / 50.0).collect();
    let decoded = vae.decode(&codes).unwrap();
    let joint = |(levels, &code): (&[f64], &f64)| {
        let p = |i: usize| levels[i] / 255.0;
        let fit = p(0) * (1.0 - p(1)) * p(2) * p(3).powf(0.2) * (1.0 - p(3)).powf(0.8);
        fit * normal_log_density(code, 0.0, 1.0).exp() / 50.0
    };
    let exact = decoded.to_f64().chunks(4).zip(&codes).map(joint).sum::<f64>().ln();
    assert_near(vae.log_evidence(&x[..1], 2000).unwrap()[0], exact, 0.1);
    assert!(vae.elbo(&x[..1], 500).unwrap()[0] < exact);
}
