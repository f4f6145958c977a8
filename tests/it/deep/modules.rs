//! A burn user's own modules under each method.

use burn::module::{Lora, Module};
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Embedding, Linear};
use burn::tensor::{Tensor, activation};
use ppl::ErrorKind::{InvalidArgument, Io, Shape, Unsupported};
use ppl::burn_0_22::{ModuleWeights, architecture, burn};
use ppl::models::neural::*;
use ppl::prelude::*;

use super::every_method::{assert_all_learn, fit_all};
use super::{SQUARE, curve, numbers, unscaled};
use crate::common::{assert_error, assert_within, fixture};
use crate::modules::{cpu, linear};
use crate::neural_support::{assert_near, normals};

macro_rules! tests_on {
    ($device:expr) => {
        #[test]
        fn a_module_learns_by_every_method() {
            $crate::deep::modules::a_module_learns_by_every_method(&$device);
        }

        #[test]
        fn a_module_s_own_dropout_is_on_in_prediction() {
            $crate::deep::modules::a_module_s_own_dropout_is_on_in_prediction(&$device);
        }
    };
}
pub(crate) use tests_on;

/// Its layers are not declared in the order that they run.
#[derive(Module, Debug)]
struct Mlp {
    hidden: Linear,
    output: Linear,
    skip: Option<Linear>,
    dropout: Option<Dropout>,
}

impl Mlp {
    fn new([inputs, hidden, outputs]: [usize; 3], seed: u64) -> Self {
        Self {
            hidden: linear(inputs, hidden, seed),
            output: linear(hidden, outputs, seed + 1),
            skip: None,
            dropout: None,
        }
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let x = self.skip.iter().fold(x, |x, skip| skip.forward(x));
        let hidden = self.hidden.forward(x).tanh();
        self.output.forward(self.dropout.iter().fold(hidden, |hidden, dropout| dropout.forward(hidden)))
    }

    fn architecture(&self) -> Architecture {
        architecture(self, Self::forward).unwrap()
    }

    fn at<const N: usize>(&self, x: [[f64; N]; 1]) -> Vec<f64> {
        self.valid().forward(Tensor::from_floats(x, &cpu())).into_data().iter::<f64>().collect()
    }
}

pub fn a_module_learns_by_every_method(device: &Device) {
    let fits = fit_all(&Mlp::new([1, 8, 2], 1).architecture(), device);
    let blank = Mlp::new([1, 8, 2], 7).architecture();
    assert_all_learn(fits, device, |a, b| {
        (Regressor::load_with(a, &blank).unwrap(), Classifier::load_with(b, &blank).unwrap())
    });
}

pub fn a_module_s_own_dropout_is_on_in_prediction(device: &Device) {
    let (x, y) = curve(30, f64::sin, |_| 0.1);
    let module = Mlp { dropout: Some(DropoutConfig::new(0.4).init()), ..Mlp::new([1, 6, 1], 1) };
    let method =
        McDropout::new(module.architecture().standardize(false)).epochs(5).device(device.clone()).seed(1);
    let regressor = method.regress(&x, &y).unwrap();
    let (weights, hidden) = (regressor.weights().unwrap(), numbers(regressor.features([1.0]).unwrap()));
    let terms = hidden.iter().zip(numbers(weights.get("network.output.weight").unwrap().clone()));
    let variance: f64 = terms.map(|(h, w)| (h * w).powi(2) * 0.4 / 0.6).sum();
    // Each row has masks of its own.
    let doubt = numbers(regressor.draws(20).predict([1.0; 500]).unwrap().epistemic_variance());
    assert_near(doubt.iter().sum::<f64>() / 500.0 / variance, 19.0 / 20.0, 4.0 * (2.0_f64 / 1e4).sqrt());
}

#[test]
fn a_module_s_own_dropout_is_on_in_an_ensemble_s_training_alone() {
    let module = (DropoutConfig::new(0.25).init(), linear(1, 1, 1));
    let own = architecture(&module, |own, x: Tensor<2>| own.1.forward(own.0.forward(x)))
        .unwrap()
        .standardize(false);
    let (x, y) = curve(400, |x| 2.0 * x, |_| 0.0);
    let method =
        Ensemble::new(own).members(1).noise(Noise::fixed(0.1)).batch(400).epochs(400).learning_rate(0.05);
    // The masks shrink the slope by 1 - rate.
    assert_within(
        &numbers(method.seed(1).regress(&x, &y).unwrap().predict([1.0; 20]).unwrap().mean()),
        &[1.5; 20],
        0.05,
    );
}

#[test]
fn laplace_on_a_pretrained_module_is_laplace_on_the_same_network() {
    let (x, labels) = (normals(&[20, 2], 1), (0..20).map(|row| row % 3).collect::<Vec<_>>());
    let trained = Ensemble::new(unscaled(Network::new().dense(4).tanh().dense(3)))
        .members(1)
        .epochs(50)
        .seed(1)
        .classify(&x, &labels)
        .unwrap();
    let mut renamed = Params::new();
    for (name, array) in trained.weights().unwrap().iter() {
        renamed.insert(name.to_string().replace(".0.", ".hidden.").replace(".1.", ".output."), array.clone());
    }
    let module = renamed.module("network", &Mlp::new([2, 4, 3], 1)).unwrap();
    for (curvature, all) in [
        (Curvature::Diagonal, true),
        (Curvature::Kronecker, true),
        (Curvature::Full, true),
        (Curvature::Full, false),
    ] {
        let [ours, theirs] =
            [trained.architecture().unwrap(), module.architecture().pretrained()].map(|own| {
                let method = LaplaceNetwork::new(own)
                    .curvature(curvature)
                    .all_weights(all)
                    .predictive(LaplacePredictive::Probit);
                let fit = method.classify(&x, &labels).unwrap();
                [numbers(fit.predict(SQUARE).unwrap().probabilities()), vec![fit.log_evidence().unwrap()]]
                    .concat()
            });
        assert_within(&theirs, &ours, 1e-4);
    }
}

#[test]
fn the_last_layer_is_the_one_that_runs_last() {
    let module = Mlp { skip: Some(linear(2, 2, 5)), ..Mlp::new([2, 2, 2], 1) };
    let fit = LaplaceNetwork::new(module.architecture().pretrained()).classify(SQUARE, [0, 1, 1, 0]).unwrap();
    let hidden = module
        .hidden
        .forward(module.skip.as_ref().unwrap().forward(Tensor::<2>::from_floats(SQUARE, &cpu())))
        .tanh();
    assert_within(
        &numbers(fit.features(SQUARE).unwrap()),
        &hidden.into_data().iter::<f64>().collect::<Vec<_>>(),
        1e-6,
    );
}

#[test]
fn frozen_weights_stay_and_adapters_come_back_merged() {
    let (x, y) = curve(30, f64::sin, |_| 0.1);
    let module = Mlp::new([1, 4, 1], 1);
    let partly = Mlp { hidden: module.hidden.clone().no_grad(), ..module.clone() };
    let fit = |own: Architecture| Ensemble::new(own).members(1).epochs(50).seed(1).regress(&x, &y).unwrap();
    let weights = fit(partly.architecture()).weights().unwrap();
    let before: Vec<f64> = module.hidden.weight.val().into_data().iter().collect();
    assert_eq!(numbers(weights.get("network.hidden.weight").unwrap().clone()), before);

    let frozen = module.clone().no_grad().architecture();
    assert_error(Ensemble::new(frozen.clone()).regress(&x, &y), InvalidArgument, &["frozen", "`adapters`"]);
    let adapted = fit(frozen.adapters(1));
    let merged = adapted.weights().unwrap().module("network", &module.clone().no_grad()).unwrap();
    assert_within(&merged.at([[0.5]]), &numbers(adapted.predict([0.5]).unwrap().mean()), 1e-5);
    assert!((merged.at([[0.5]])[0] - module.at([[0.5]])[0]).abs() > 0.01);
}

#[test]
fn burn_s_own_reparameterisation_is_applied_once() {
    let (x, y) = curve(30, f64::sin, |_| 0.1);
    let module = Mlp::new([1, 4, 1], 1).apply_lora(Lora::new(1, 1.0));
    let method =
        Ensemble::new(module.architecture().pretrained()).members(1).learning_rate(0.05).epochs(50).seed(1);
    let tuned = method.regress(&x, &y).unwrap().weights().unwrap().module("network", &module).unwrap();
    let again =
        LaplaceNetwork::new(tuned.architecture().pretrained()).all_weights(true).regress(&x, &y).unwrap();
    assert_within(&numbers(again.predict([0.5]).unwrap().mean()), &tuned.at([[0.5]]), 1e-5);
}

#[test]
fn a_module_that_reshapes_its_output_has_a_last_layer() {
    let (module, y) = (Mlp::new([2, 3, 1], 1), [0.0, 1.0, 2.0, 4.0]);
    let squeezed = architecture(&module, |own, x| own.forward(x).squeeze_dim::<1>(1)).unwrap();
    let [plain, squeezed] = [module.architecture(), squeezed].map(|own| {
        numbers(
            LaplaceNetwork::new(own.pretrained())
                .regress(SQUARE, y)
                .unwrap()
                .predict(SQUARE)
                .unwrap()
                .epistemic_variance(),
        )
    });
    assert_within(&squeezed, &plain, 1e-6);
}

#[test]
fn dropout_of_rate_zero_gives_way_to_the_library_s_masks() {
    let module = Mlp { dropout: Some(DropoutConfig::new(0.0).init()), ..Mlp::new([2, 3, 2], 1) };
    let classifier =
        McDropout::new(module.architecture()).epochs(1).seed(1).classify(SQUARE, [0, 1, 1, 0]).unwrap();
    assert_eq!(classifier.dropout_rates(), [0.1]);
}

#[test]
fn a_transformer_of_tokens_learns_and_has_doubts() {
    let encoder = TransformerEncoderConfig::new(8, 8, 2, 1).with_dropout(0.1).init(&cpu());
    let module = (Embedding { weight: linear(5, 8, 1).weight }, encoder, linear(8, 2, 2));
    let forward = |own: &(Embedding, TransformerEncoder, Linear), x: Tensor<2>| {
        own.2.forward(
            own.1
                .forward(TransformerEncoderInput::new(own.0.forward(x.int())))
                .mean_dim(1)
                .squeeze_dim::<2>(1),
        )
    };
    let tokens: Vec<[usize; 2]> = (0..25).map(|pair| [pair / 5, pair % 5]).collect();
    let labels: Vec<bool> = tokens.iter().map(|pair| pair.contains(&4)).collect();
    let own = architecture(&module, forward).unwrap();
    assert_error(
        McDropout::new(own.clone()).classify(&tokens, &labels),
        InvalidArgument,
        &["Embedding", "standardize(false)"],
    );

    let dropout = McDropout::new(own.standardize(false))
        .epochs(60)
        .learning_rate(0.03)
        .classify(&tokens, &labels)
        .unwrap()
        .draws(5);
    let laplace = LaplaceNetwork::new(dropout.architecture().unwrap()).classify(&tokens, &labels).unwrap();
    for prediction in [dropout, laplace].map(|own| own.predict(&tokens).unwrap()) {
        assert!(prediction.accuracy(&labels).unwrap() > 0.8 && prediction.bald().iter().sum::<f64>() > 0.0);
    }
}

#[derive(Module, Debug)]
struct Normalized {
    convolution: Conv1d,
    norm: BatchNorm,
    output: Linear,
}

impl Normalized {
    fn new() -> Self {
        let (convolution, norm) =
            (Conv1dConfig::new(1, 3, 2).init(&cpu()), BatchNormConfig::new(3).init(&cpu()));
        Self { convolution, norm, output: linear(3, 2, 1) }
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.output.forward(self.norm.forward(self.convolution.forward(x.unsqueeze_dim(1))).squeeze_dim(2))
    }
}

#[test]
fn batch_statistics_are_refused_from_scratch_and_kept_when_pretrained() {
    let (module, labels) = (Normalized::new().train(), [0, 1, 1, 0]);
    module.forward(Tensor::<2>::from_floats(SQUARE, &cpu().autodiff()) * 9.0 + 5.0);
    let own = architecture(&module, Normalized::forward).unwrap();
    assert_error(
        Swag::new(own.clone()).classify(SQUARE, labels),
        Unsupported,
        &["network.norm.gamma", "BatchNorm", "pretrained"],
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    LaplaceNetwork::new(own.pretrained())
        .all_weights(true)
        .classify(SQUARE, labels)
        .unwrap()
        .save(&file)
        .unwrap();
    let loaded =
        Classifier::load_with(&file, &architecture(&Normalized::new(), Normalized::forward).unwrap())
            .unwrap();
    let expected: Vec<f64> =
        module.valid().forward(Tensor::from_floats(SQUARE, &cpu())).into_data().iter().collect();
    assert_within(&numbers(loaded.predict(SQUARE).unwrap().logits()), &expected, 1e-5);
}

#[test]
fn mistakes_with_modules_are_named() {
    let (module, labels) = (Mlp::new([2, 3, 2], 1), [0, 1, 1, 0]);
    let ensemble = |own: ppl::Result<Architecture>| Ensemble::new(own.unwrap()).members(1).epochs(1);
    let plain = ensemble(Ok(module.architecture()));
    assert_error(plain.classify([0.0, 1.0, 2.0, 3.0], labels), Shape, &["on inputs of shape [[2, 1]]"]);
    assert_error(plain.classify(normals(&[4, 2, 2], 1), labels), Shape, &["rank 2", "[2, 2]"]);
    assert_error(plain.regress(SQUARE, normals(&[4, 3], 1)), Shape, &["[4, 3]", "3 outputs"]);
    let turned = ensemble(architecture(&module, |own, x| own.forward(x).transpose()));
    assert_error(turned.classify(SQUARE, labels), Shape, &["first axis"]);
    let softened = architecture(&module, |own, x| activation::softmax(own.forward(x), 1)).unwrap();
    assert_error(LaplaceNetwork::new(softened).classify(SQUARE, labels), Unsupported, &["softmax"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    plain.classify(SQUARE, labels).unwrap().save(&file).unwrap();
    assert_error(Classifier::load(&file), Io, &["burn module", "`load_with`"]);
    assert_error(
        Classifier::load_with(&file, &Mlp::new([2, 4, 2], 1).architecture()),
        Io,
        &["network.hidden.weight", "[2, 4]"],
    );
    let larger = Mlp { skip: Some(linear(2, 2, 1)), ..module };
    assert_error(Classifier::load_with(&file, &larger.architecture()), Io, &["4 arrays", "has 6"]);
}

#[test]
fn a_module_s_file_of_the_first_version_gives_the_answers_that_it_gave() {
    let module = Mlp::new([1, 2, 1], 1);
    let regressor = Regressor::load_with(fixture("module-v1.safetensors"), &module.architecture()).unwrap();
    assert_within(&regressor.predict([0.5]).unwrap().curves().to_f64(), &[0.524658, 0.524267], 1e-5);
}
