//! Each method, briefly, on any device: it learns, it has doubts, and its file gives the same answers.

use std::path::Path;

use ppl::Result;
use ppl::models::gp::Kernel;
use ppl::models::neural::*;
use ppl::prelude::*;

use super::{curve, numbers};
use crate::common::assert_within;

const EPOCHS: usize = 60;

pub type Fits = (&'static str, Result<Regressor>, Result<Classifier>);

fn data() -> (Vec<f64>, Vec<f64>, Vec<bool>) {
    let (x, y) = curve(24, |x| 5.0 + 2.0 * x, |_| 0.4);
    let labels = x.iter().map(|&x| x > 0.0).collect();
    (x, y, labels)
}

/// The `architecture` takes one number and gives two: a mean and a noise, or the logits of two classes.
pub fn fit_all(architecture: &Architecture, device: &Device) -> Vec<Fits> {
    let (x, y, labels) = data();
    macro_rules! both {
        ($name:literal, $method:expr) => {{
            let method = $method.device(device.clone()).seed(1);
            (
                $name,
                method.clone().noise(Noise::input_dependent()).regress(&x, &y),
                method.classify(&x, &labels),
            )
        }};
        ($name:literal, $method:expr, $epochs:expr) => {
            both!($name, $method.epochs($epochs).batch(16).learning_rate(0.05))
        };
    }
    let own = || architecture.clone();
    let ensemble = both!("ensemble", Ensemble::new(own()).members(2), EPOCHS);
    let trained = ensemble.1.as_ref().unwrap().architecture().unwrap();
    let fits = vec![
        ensemble,
        both!("dropout", McDropout::new(own()).rate(0.05), EPOCHS),
        both!("concrete", McDropout::new(own()).rate(0.05).concrete(true), EPOCHS),
        both!("swag", Swag::new(own()).snapshots(4).thin(2).rank(2), EPOCHS),
        both!("laplace", LaplaceNetwork::new(own()), EPOCHS),
        both!("laplace-all", LaplaceNetwork::new(own()).all_weights(true).probes(8), EPOCHS),
        both!("backprop", BayesByBackprop::new(own()).kl_weight(0.1), EPOCHS),
        both!(
            "function-space",
            FunctionSpaceVi::new(own(), Kernel::rbf(2.0).variance(9.0)).points(2),
            EPOCHS / 2
        ),
        both!("adapters", BayesByBackprop::new(trained.adapters(2)).kl_weight(0.1), EPOCHS),
    ];
    fits
}

/// `load` reads a regressor and a classifier.
pub fn assert_all_learn(
    fits: Vec<Fits>,
    device: &Device,
    load: impl Fn(&Path, &Path) -> (Regressor, Classifier),
) {
    let (x, y, labels) = data();
    let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    for (name, regressor, classifier) in fits {
        println!("{name}");
        let (regressor, classifier) = (regressor.unwrap().draws(6), classifier.unwrap().draws(6));
        regressor.save(&files[0]).and(classifier.save(&files[1])).unwrap();
        let (curves, classes) = (regressor.predict(&x).unwrap(), classifier.predict(&x).unwrap());
        // Without the input the best is -2.25, and with it -0.5.
        assert!(curves.mean_log_likelihood(&y).unwrap() > -1.6, "{:?}", curves.mean_log_likelihood(&y));
        assert!(classes.accuracy(&labels).unwrap() > 0.8);
        assert!(
            numbers(curves.epistemic_variance()).iter().all(|&doubt| doubt > 0.0) && classes.bald()[12] > 0.0
        );

        let (regressor, classifier) = load(files[0].path(), files[1].path());
        let again = regressor.draws(6).device(device.clone()).predict(&x).unwrap();
        assert_within(&numbers(again.noisy_sd()), &numbers(curves.noisy_sd()), 1e-6);
        let again = classifier.draws(6).device(device.clone()).predict(&x).unwrap();
        assert_within(&numbers(again.probabilities()), &numbers(classes.probabilities()), 1e-6);
    }
}

#[test]
fn a_network_learns_by_every_method() {
    let fits = fit_all(&Network::new().dense(8).tanh().dense(2).into(), &Device::native());
    assert_all_learn(fits, &Device::native(), |a, b| {
        (Regressor::load(a).unwrap(), Classifier::load(b).unwrap())
    });
}

#[test]
fn nuts_takes_every_noise() {
    let (x, y, _) = data();
    for (noise, outputs) in [(Noise::fixed(0.4), 1), (Noise::input_dependent(), 2)] {
        let method = NutsNetwork::new(Network::new().dense(outputs))
            .noise(noise)
            .sampler(Nuts::new().chains(2).draws(300));
        let prediction = method.seed(1).regress(&x, &y).unwrap().predict([0.0]).unwrap();
        assert_within(
            &[prediction.mean().item().unwrap(), prediction.aleatoric_variance().item().unwrap().sqrt()],
            &[5.0, 0.4],
            0.3,
        );
    }
}
