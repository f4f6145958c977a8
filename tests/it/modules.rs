//! burn's modules inside models.

use ppl::ErrorKind;
use ppl::burn_0_22::{ModuleWeights, burn, module};
use ppl::prelude::*;

use burn::module::{Module, Param};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear};
use burn::tensor::Tensor;

use crate::common::{assert_error, assert_moments};
use crate::neural_support::{assert_level_memory, assert_near, normals};

/// The columns and the intercept are orthogonal.
const X: [[f64; 2]; 4] = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];
const Y: [f64; 4] = [3.0, -1.0, 2.0, 1.0];
/// The products of `Y` with the two columns and the intercept.
const PRODUCTS: [f64; 3] = [-1.0, 5.0, 5.0];

macro_rules! tests_on {
    ($device:expr) => {
        $crate::modules::tests_on! {
            $device;
            point_weights_reach_least_squares_and_come_back_as_a_module
            weights_with_a_prior_have_the_conjugate_posterior
            a_module_has_the_gradient_of_the_same_network_in_values
            an_encoder_module_finds_each_row_s_posterior
            a_shape_that_depends_on_the_numbers_is_refused
            a_frozen_module_is_a_constant_function
        }
    };
    ($device:expr; $($name:ident)+) => {$(
        #[test]
        fn $name() {
            $crate::modules::$name(&$device);
        }
    )+};
}
pub(crate) use tests_on;

pub fn cpu() -> burn::tensor::Device {
    #[cfg(feature = "flex")]
    return burn::tensor::Device::flex();
    #[cfg(not(feature = "flex"))]
    #[allow(deprecated)]
    burn::tensor::Device::ndarray()
}

/// With seeded weights, which burn's own initialisers do not give while other tests run.
pub fn linear(inputs: usize, outputs: usize, seed: u64) -> Linear {
    let flat = |len, seed| Tensor::<1>::from_floats(&*normals(&[len], seed).to_f64(), &cpu()) * 0.5;
    Linear {
        weight: Param::from_tensor(flat(inputs * outputs, seed).reshape([inputs, outputs])),
        bias: Some(Param::from_tensor(flat(outputs, seed + 100))),
    }
}

fn numbers<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}

#[track_caller]
fn assert_all_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&a, &b)| assert_near(a, b, tolerance));
}

pub fn point_weights_reach_least_squares_and_come_back_as_a_module(device: &Device) {
    #[model]
    fn line(layer: &Linear) {
        plate!("row", 4, batch = 2, |rows| {
            let mean = module!("net", layer).call(rows.take(X), |layer, x: Tensor<2>| layer.forward(x));
            observe!("y", Normal::new(mean.flatten(), 1.0), rows.take(Y));
        });
    }
    let layer = linear(2, 1, 1);
    let before = numbers(layer.weight.val());
    let optimizer = Optimizer::sgd(0.05).schedule(Schedule::cosine());
    let svi = Svi::new(AutoDelta::new()).optimizer(optimizer).steps(200).device(device.clone());
    let trained = svi.seed(1).run(&line(&layer)).unwrap().params().module("net", &layer).unwrap();

    let weights = [numbers(trained.weight.val()), numbers(trained.bias.unwrap().val())].concat();
    assert_all_near(&weights, &PRODUCTS.map(|product| product / 4.0), 0.02);
    assert_eq!(numbers(layer.weight.val()), before);
}

pub fn weights_with_a_prior_have_the_conjugate_posterior(device: &Device) {
    #[model]
    fn line(layer: &Linear) {
        let prior = |path: &str, _: &[usize]| Normal::new(0.0, if path == "bias" { 0.5 } else { 1.0 });
        let mean = module!("net", layer, prior).call(X, Linear::forward::<2>);
        observe!("y", Normal::new(mean.flatten(), 1.0), Y);
    }
    let nuts = Nuts::new().chains(2).warmup(60).draws(100).init(Init::uniform(1.0)).device(device.clone());
    let fit = nuts.seed(1).run(&line(&linear(2, 1, 1))).unwrap();
    assert_moments(&fit, "net.weight", &[PRODUCTS[0] / 5.0, PRODUCTS[1] / 5.0], &[0.2_f64.sqrt(); 2]);
    assert_moments(&fit, "net.bias", &[PRODUCTS[2] / 8.0], &[0.125_f64.sqrt()]);
}

#[derive(Module, Debug)]
struct Pair {
    first: Linear,
    second: Linear,
}

impl Pair {
    fn forward(&self, (x, gate): (Tensor<2>, Tensor<1>)) -> (Tensor<2>, Tensor<1>) {
        let hidden = self.first.forward(x).tanh() * gate.unsqueeze();
        (self.second.forward(hidden.clone()), hidden.sum())
    }
}

/// Two inputs, two outputs and two calls, with a gradient in the inputs too.
pub fn a_module_has_the_gradient_of_the_same_network_in_values(device: &Device) {
    #[model]
    fn twice(pair: &Pair, by_module: bool) {
        let (net, gate) = (module!("net", pair), param!("gate", [0.5, -1.0, 2.0]));
        let weights: Vec<Value> = net.weights().map(|(_, weight)| weight).collect();
        let forward = |x: Value| {
            let hidden = (x.matmul(weights[0]) + weights[1]).tanh() * gate;
            match by_module {
                true => net.call((x, gate), Pair::forward),
                false => (hidden.matmul(weights[2]) + weights[3], hidden.sum().reshape([1])),
            }
        };
        let (output, total) = forward(forward(param!("x", X)).0);
        factor!("score", (output * X).sum() - total.square().sum());
    }
    let pair = Pair { first: linear(2, 3, 1), second: linear(3, 2, 2) };
    let step = |device: &Device, by_module| {
        let svi = Svi::new(AutoDelta::new()).optimizer(Optimizer::sgd(0.1)).steps(1).device(device.clone());
        svi.seed(1).run(&twice(&pair, by_module)).unwrap().params()
    };
    let (found, expected) = (step(device, true), step(&Device::native(), false));
    assert_eq!(found.len(), 6);
    for (name, array) in expected.iter() {
        assert_all_near(&found.get(name).unwrap().to_f64(), &array.to_f64(), 1e-4);
    }
}

pub fn an_encoder_module_finds_each_row_s_posterior(device: &Device) {
    #[model]
    fn noisy(x: &Array) {
        plate!("row", 40, batch = 20, |rows| {
            observe!("x", Normal::new(sample!("z", Normal::new(0.0, 1.0)), 1.0), rows.take(x));
        });
    }
    #[model]
    fn guide(encoder: &Linear, x: &Array) {
        let encoder = module!("encoder", encoder);
        plate!("row", 40, batch = 20, |rows| {
            let (mean, log_sd) = encoder.call(rows.take(x), |layer, x: Tensor<1>| {
                let both = layer.forward::<2>(x.unsqueeze_dim(1));
                let column = |i| both.clone().narrow(1, i, 1).squeeze_dim::<1>(1);
                (column(0), column(1))
            });
            sample!("z", Normal::new(mean, log_sd.exp()));
        });
    }
    let (x, encoder) = (normals(&[40], 3), linear(1, 2, 1));
    let svi = Svi::new(guide(&encoder, &x)).objective(Elbo::new().particles(4)).steps(300);
    let params = svi.device(device.clone()).seed(1).run(&noisy(&x)).unwrap().params();
    // The last 75 steps of 80 draws are averaged, for an error of about 0.01.
    assert_all_near(&params.get("encoder.weight").unwrap().to_f64(), &[0.5, 0.0], 0.05);
    assert_all_near(&params.get("encoder.bias").unwrap().to_f64(), &[0.0, -0.5 * 2.0_f64.ln()], 0.05);
}

pub fn a_shape_that_depends_on_the_numbers_is_refused(device: &Device) {
    #[model]
    fn shifty(layer: &Linear) {
        let output = module!("net", layer).call(X, |layer, x: Tensor<2>| {
            let rows = if numbers(x.clone())[0] == 0.0 { 4 } else { 3 };
            layer.forward(x).narrow(0, 0, rows)
        });
        factor!("size", -output.square().sum());
    }
    let layer = linear(2, 1, 1);
    let fit = Svi::new(AutoDelta::new()).steps(2).device(device.clone()).seed(1).run(&shifty(&layer));
    assert_error(fit, ErrorKind::Shape, &["`net`", "[4, 1]", "[3, 1]"]);
}

pub fn a_frozen_module_is_a_constant_function(device: &Device) {
    #[model]
    fn inverse(layer: &Linear) {
        let output = module!("net", layer).call(param!("x", [[0.0]]), Linear::forward::<2>);
        observe!("y", Normal::new(output.flatten(), 1.0), [3.0]);
    }
    let weight = Tensor::<2>::from_floats([[2.0]], &cpu()).cast(burn::tensor::DType::F64);
    let layer = Linear { weight: Param::from_tensor(weight), bias: None }.no_grad();
    let svi = Svi::new(AutoDelta::new()).optimizer(Optimizer::sgd(0.25)).steps(1).device(device.clone());
    assert_all_near(&svi.seed(1).run(&inverse(&layer)).unwrap().center("x").unwrap().to_f64(), &[1.5], 1e-6);
}

#[test]
fn the_laplace_approximation_through_f32_weights_is_the_conjugate_posterior() {
    #[model]
    fn line(layer: &Linear) {
        let mean = module!("net", layer, Normal::new(0.0, 1.0)).call(X, Linear::forward::<2>);
        observe!("y", Normal::new(mean.flatten() + 300.0, 1.0), Y.map(|y| y + 300.0));
    }
    let layer = linear(2, 1, 1);
    let fit = Svi::new(AutoLaplace::new()).steps(1000).seed(1).run(&line(&layer)).unwrap();
    let verdict = fit.pareto_k(200).unwrap();
    assert!(verdict.is_reliable(), "{verdict}");
    let sd = fit.sample(200_000).unwrap().site("net.weight").unwrap().sd();
    assert_all_near(&sd, &[0.2_f64.sqrt(); 2], 4.0 * (0.2_f64 / 400_000.0).sqrt());
}

#[test]
fn an_axis_that_only_has_a_plate_s_size_does_not_take_its_name() {
    #[model]
    fn pooled(layer: &Linear) {
        let x = plate!("row", 2, { sample!("x", Dirichlet::new([1.0, 1.0])) });
        let pool = |layer: &Linear, x: Tensor<2>| layer.forward(x).sum_dim(0).squeeze_dim::<1>(0);
        let features = module!("net", layer).call(x, pool);
        plate!("feature", 2, { sample!("y", Normal::new(features, 1.0)) });
    }
    assert_eq!(pooled(&linear(2, 2, 1)).seed(1).trace().unwrap().site("y").unwrap().value().shape(), [2]);
}

#[test]
fn tasks_of_a_pool_can_trace_modules() {
    use rayon::prelude::*;
    #[model]
    fn wide(layer: &Linear, x: &Array) {
        deterministic!("total", module!("net", layer).call(x, Linear::forward::<2>).sum());
    }
    let x = normals(&[300, 300], 1);
    let total = |layer: Linear| wide(&layer, &x).trace().unwrap().site("total").unwrap().value().to_f64()[0];
    let layers = vec![linear(300, 300, 1); 16];
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let totals: Vec<f64> = pool.install(|| layers.into_par_iter().map(total).collect());
    assert_all_near(&totals, &[total(linear(300, 300, 1)); 16], 1e-2);
}

#[derive(Module, Debug)]
struct Stateful {
    shared: [Linear; 2],
    frozen: Linear,
    norm: BatchNorm,
    dropout: Dropout,
}

impl Stateful {
    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let x = self.shared.iter().fold(x, |x, layer| layer.forward(x));
        self.dropout.forward(self.norm.forward(self.frozen.forward(x)))
    }
}

#[test]
fn only_trainable_weights_are_sites_and_the_module_runs_in_inference_form() {
    let layer = linear(2, 2, 1);
    let stateful = Stateful {
        shared: [layer.clone(), layer],
        frozen: linear(2, 2, 2).no_grad(),
        norm: BatchNormConfig::new(2).init(&cpu()),
        dropout: DropoutConfig::new(0.5).init(),
    };
    #[model]
    fn squares(stateful: &Stateful) {
        let output = deterministic!("output", module!("net", stateful).call(X, Stateful::forward));
        factor!("size", -output.square().sum());
    }
    let trace = squares(&stateful).trace().unwrap();
    let direct = numbers(stateful.forward(Tensor::from_floats(X, &cpu())));
    assert_all_near(&trace.site("output").unwrap().value().to_f64(), &direct, 1e-6);

    let params = Svi::new(AutoDelta::new()).steps(3).seed(1).run(&squares(&stateful)).unwrap().params();
    let names: Vec<String> = params.iter().map(|(name, _)| name.to_string()).collect();
    assert_eq!(names, ["net.norm.beta", "net.norm.gamma", "net.shared.0.bias", "net.shared.0.weight"]);
    let trained = params.module("net", &stateful).unwrap();
    assert_eq!(numbers(trained.shared[0].weight.val()), numbers(trained.shared[1].weight.val()));
    assert_eq!(numbers(trained.norm.running_mean.value_sync()), [0.0; 2]);
    assert_eq!(numbers(trained.frozen.weight.val()), numbers(stateful.frozen.weight.val()));
}

#[test]
fn no_autodiff_graph_outlives_its_step() {
    #[model]
    fn shrunk(layer: &Linear) {
        factor!("size", -module!("net", layer).call(X, Linear::forward::<2>).square().sum());
    }
    let layer = linear(2, 64, 1);
    for device in [Device::native(), if cfg!(feature = "flex") { Device::flex() } else { Device::ndarray() }]
    {
        let svi = Svi::new(AutoDelta::new()).optimizer(Optimizer::sgd(0.01)).device(device).seed(1);
        assert_level_memory(1000, |steps| drop(svi.clone().steps(steps).run(&shrunk(&layer)).unwrap()));
    }
}

#[test]
fn mistakes_name_the_module_and_the_line() {
    #[model]
    fn applied(layer: &Linear, x: &Array) {
        module!("net", layer).call(x, Linear::forward::<2>);
    }
    let layer = linear(2, 1, 1);
    let traced = |shape: &[usize]| applied(&layer, &normals(shape, 1)).trace();
    assert_error(traced(&[2]), ErrorKind::Shape, &["`net`", "rank 2", "[2]", file!()]);
    assert_error(traced(&[4, 3]), ErrorKind::Shape, &["`net`", "[4, 3]", file!()]);
    assert_error(traced(&[0, 2]), ErrorKind::Shape, &["`net`", "empty", file!()]);

    let params = Params::from_iter([("net.weight", normals(&[3, 1], 1))]);
    assert_error(params.module("net", &layer), ErrorKind::Shape, &["`net.weight`", "[3, 1]", "[2, 1]"]);
    assert_error(params.module("nett", &layer), ErrorKind::UnknownSite, &["nett.weight", "net.weight"]);
}
