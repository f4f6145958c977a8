//! Bayesian networks against independent truths. The functions of a `Device` are quick enough for any.

use ppl::models::neural::{BayesByBackprop, Conv, Network, NutsNetwork, Regressor, WeightPrior};
use ppl::prelude::*;
use proptest::prelude::*;

use crate::common::normal_log_density;
use crate::neural_support::{assert_level_memory, assert_near, mean, normals};

/// Two images through a convolution to two channels, and then a pool.
#[derive(Clone, Copy, Debug)]
struct Convolution {
    image: [usize; 3],
    size: usize,
    stride: usize,
    padding: usize,
    pool: usize,
    largest: bool,
}

impl Convolution {
    fn by_loops(self, x: &[f64], kernel: &[f64], bias: &[f64]) -> Vec<f64> {
        let Self { image: [height, width, channels], size, stride, padding, pool, largest } = self;
        let convolved = |image: usize, row: usize, column: usize, out: usize| {
            let mut sum = bias[out];
            for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
                let (down, across) =
                    ((row * stride + i).wrapping_sub(padding), (column * stride + j).wrapping_sub(padding));
                for c in (0..channels).filter(|_| down < height && across < width) {
                    sum += x[((image * height + down) * width + across) * channels + c]
                        * kernel[((i * size + j) * channels + c) * 2 + out];
                }
            }
            sum
        };
        let [rows, columns] = [height, width].map(|side| ((side + 2 * padding - size) / stride + 1) / pool);
        let output = |k: usize| {
            let (image, row, column) = (k / 2 / columns / rows, k / 2 / columns % rows, k / 2 % columns);
            let tile = (0..pool * pool)
                .map(|i| convolved(image, row * pool + i / pool, column * pool + i % pool, k % 2));
            if largest { tile.fold(f64::MIN, f64::max) } else { mean(tile) }
        };
        (0..2 * rows * columns * 2).map(output).collect()
    }

    fn check(self, device: &Device) {
        let x = normals(&[&[2], &self.image[..]].concat(), 1);
        let network = Network::new().conv(Conv::new(2, self.size).stride(self.stride).padding(self.padding));
        let network = if self.largest { network.max_pool(self.pool) } else { network.mean_pool(self.pool) };
        let model = Model::new(|| {
            deterministic!("output", network.sample("f", self.image, WeightPrior::default()).forward(&x));
        });
        let draw = Predictive::prior(1).device(device.clone()).seed(1).run(&model).unwrap();
        let site = |name| draw.site(name).unwrap().mean();
        let expected = self.by_loops(&x.to_f64(), &site("f.0.weight"), &site("f.0.bias"));
        assert_eq!(site("output").len(), expected.len());
        site("output").into_iter().zip(expected).for_each(|(found, exact)| assert_near(found, exact, 1e-4));
    }
}

pub fn convolution_matches_loops(device: &Device) {
    Convolution { image: [9, 7, 2], size: 3, stride: 2, padding: 1, pool: 2, largest: true }.check(device);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(40) })]

    #[test]
    fn any_convolution_matches_loops(
        image in (6..10_usize, 6..10_usize, 1..4_usize),
        (size, padding) in (1..4_usize).prop_flat_map(|size| (Just(size), 0..size)),
        (stride, pool, largest) in (1..4_usize, 1..3_usize, any::<bool>()),
    ) {
        Convolution { image: image.into(), size, stride, padding, pool, largest }.check(&Device::native());
    }
}

/// The best independent normals have the exact means, and the diagonal of the exact precision.
fn check_linear_layer(device: &Device, local: bool, kl_weight: f64) {
    let (x, noise) = (normals(&[12], 1), normals(&[12], 2));
    let x: Vec<f64> = x.to_f64().iter().map(|x| x + 0.5).collect();
    let y: Vec<f64> = x.iter().zip(&*noise.to_f64()).map(|(x, noise)| 0.8 * x - 0.5 + noise).collect();
    let method =
        BayesByBackprop::new(Network::new().dense(1)).prior(WeightPrior::normal(0.5)).init_scale(0.2);
    let method = method.local_reparameterization(local).kl_weight(kl_weight);
    let model = Model::new(|| {
        plate!("row", 12, batch = 6, |rows| {
            let line = method.layers("f", [1]).forward(rows.take(&x));
            observe!("y", Normal::new(line.flatten(), 1.0), rows.take(&y));
        });
    });
    let svi = Svi::new(Model::new(|| ())).objective(Elbo::new().particles(8));
    let params = svi.steps(400).device(device.clone()).seed(1).run(&model).unwrap().params();

    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (ones, prior) = ([1.0; 12], 4.0 * kl_weight);
    let (slope, both, bias) = (dot(&x, &x) + prior, dot(&x, &ones), 12.0 + prior);
    let (xy, sum, determinant) = (dot(&x, &y), dot(&y, &ones), slope * bias - both * both);
    for (name, mean, precision) in
        [("f.0.weight", bias * xy - both * sum, slope), ("f.0.bias", slope * sum - both * xy, bias)]
    {
        let param = |part| params.get(format!("{name}.{part}")).unwrap().item().unwrap();
        let sd = (kl_weight / precision).sqrt();
        assert_near(param("loc"), mean / determinant, 0.2 * sd);
        assert_near(param("scale"), sd, 0.1 * sd);
    }
}

pub fn a_linear_layer_finds_the_exact_posterior(device: &Device) {
    for (local, kl_weight) in [(true, 1.0), (false, 3.0)] {
        check_linear_layer(device, local, kl_weight);
    }
}

#[test]
fn local_reparameterization_keeps_the_moments_and_parts_the_rows() {
    const DRAWS: usize = 4000;
    for local in [false, true] {
        let method = BayesByBackprop::new(Network::new().dense(1)).local_reparameterization(local);
        let model = Model::new(|| {
            let layers = method.clone().init_scale(0.5).layers("f", [2]);
            deterministic!("output", layers.forward([[1.0, -2.0], [1.0, -2.0]]));
        });
        let model = model.substitute("f.0.weight.loc", [[3.0], [1.0]]).substitute("f.0.bias.loc", [0.5]);
        let outputs = Predictive::prior(DRAWS).seed(1).run(&model).unwrap().site("output").unwrap();
        let (sd, error) = (0.5 * 6.0_f64.sqrt(), 4.0 / (DRAWS as f64).sqrt());
        assert_near(outputs.mean()[0], 1.5, error * sd);
        assert_near(outputs.sd()[1], sd, error * sd);
        let values = outputs.values().unwrap();
        let correlation =
            mean(values.to_f64().chunks(2).map(|pair| (pair[0] - 1.5) * (pair[1] - 1.5) / (sd * sd)));
        assert_near(correlation, f64::from(!local), error * 2.0_f64.sqrt());
    }
}

#[test]
fn the_divergence_from_a_scale_mixture_matches_quadrature() {
    const WEIGHTS: usize = 20_000;
    let method = BayesByBackprop::new(Network::new().dense(WEIGHTS / 2)).init_scale(0.2);
    let method = method.prior(WeightPrior::scale_mixture(0.25, 1.0, 0.1));
    let model = Model::new(|| drop(method.layers("f", [1])));
    let model = model.substitute("f.0.weight.loc", [vec![0.3; WEIGHTS / 2]]);
    let trace = model.substitute("f.0.bias.loc", vec![0.3; WEIGHTS / 2]).seed(1).trace().unwrap();

    let term = |w: f64| {
        let prior =
            0.25 * normal_log_density(w, 0.0, 1.0).exp() + 0.75 * normal_log_density(w, 0.0, 0.1).exp();
        normal_log_density(w, 0.3, 0.2).exp() * (normal_log_density(w, 0.3, 0.2) - prior.ln())
    };
    let exact: f64 = (-3000..3000).map(|i| term(f64::from(i) / 1000.0) / 1000.0).sum();
    // The log prior of a draw has an sd of under 1.5.
    assert_near(-trace.log_joint() / WEIGHTS as f64, exact, 4.0 * 1.5 / (WEIGHTS as f64).sqrt());
}

/// A line far from the origin, with noise of sd 3, against least squares.
fn check_line(fit: impl FnOnce(&[f64], &[f64]) -> ppl::Result<Regressor>) {
    let x: Vec<f64> = normals(&[200], 1).to_f64().iter().map(|x| 1e9 + 10.0 * x).collect();
    let y: Vec<f64> = x
        .iter()
        .zip(&*normals(&[200], 2).to_f64())
        .map(|(x, noise)| 500.0 + 2.0 * (x - 1e9) + 3.0 * noise)
        .collect();
    let (center, level) = (mean(x.iter().copied()), mean(y.iter().copied()));
    let pairs = || x.iter().zip(&y).map(|(x, y)| (x - center, y - level));
    let slope = mean(pairs().map(|(x, y)| x * y)) / mean(pairs().map(|(x, _)| x * x));
    let sd = mean(pairs().map(|(x, y)| (y - slope * x).powi(2))).sqrt();

    let (prediction, line) = (fit(&x, &y).unwrap().predict([center + 10.0]).unwrap(), level + 10.0 * slope);
    let (low, high) = prediction.noisy_interval(0.95).unwrap();
    assert_near(prediction.mean().item().unwrap(), line, 0.1 * sd);
    assert_near(prediction.noisy_sd().item().unwrap(), sd, 0.05 * sd);
    assert_near(low.item().unwrap(), line - 1.96 * sd, 0.2 * sd);
    assert_near(high.item().unwrap(), line + 1.96 * sd, 0.2 * sd);
    assert_near(prediction.mean_log_likelihood([line]).unwrap(), normal_log_density(0.0, 0.0, sd), 0.05);
}

pub fn backprop_matches_least_squares(device: &Device) {
    let method = BayesByBackprop::new(Network::new().dense(1)).batch(100).epochs(300).learning_rate(0.1);
    check_line(|x, y| method.device(device.clone()).seed(1).regress(x, y));
}

pub fn nuts_matches_least_squares(device: &Device) {
    let method =
        NutsNetwork::new(Network::new().dense(1)).sampler(Nuts::new().chains(2).warmup(100).draws(100));
    check_line(|x, y| method.device(device.clone()).seed(1).regress(x, y));
}

/// Noisy bytes with a bar that lies or stands, anywhere.
fn bars(count: usize, seed: u64) -> (Array, Vec<usize>) {
    let pixel = |(i, noise): (usize, &f64)| {
        let (image, place) = (i / 36, [i / 6 % 6, i % 6]);
        (if place[image % 2] == image / 2 % 6 { 200.0 } else { 50.0 } + 15.0 * noise) as u8
    };
    let pixels: Vec<u8> = normals(&[count * 36], seed).to_f64().iter().enumerate().map(pixel).collect();
    (Array::new([count, 6, 6], pixels).unwrap(), (0..count).map(|image| image % 2).collect())
}

pub fn convolutions_tell_bars_apart(device: &Device) {
    let ((x, labels), (test_x, test_labels)) = (bars(240, 1), bars(24, 2));
    let network = Network::new().conv(Conv::new(4, 3).padding(1)).relu().max_pool(3).dense(2);
    let method = BayesByBackprop::new(network).prior(WeightPrior::scale_mixture(0.5, 1.0, 0.1)).batch(24);
    let method = method.epochs(8).learning_rate(0.05).device(device.clone()).seed(1);
    let prediction = method.classify(x, labels).unwrap().draws(10).predict(test_x).unwrap();
    assert_eq!(prediction.accuracy(&test_labels).unwrap(), 1.0);
    assert_eq!(prediction.indices(), test_labels);

    let probabilities = prediction.probabilities();
    let rows: Vec<Vec<f64>> = probabilities.to_f64().chunks(2).map(Vec::from).collect();
    rows.iter().for_each(|row| assert_near(row[0] + row[1], 1.0, 1e-5));
    let score = mean(rows.iter().zip(&test_labels).map(|(row, &label)| row[label].ln()));
    assert_near(prediction.mean_log_likelihood(&test_labels).unwrap(), score, 1e-9);
}

/// Everything that a seeded fit shows.
fn seeded_fit(device: &Device, seed: u64) -> (Vec<f64>, Array) {
    let (x, y) = (normals(&[32, 3], 1), normals(&[32], 2));
    let method = BayesByBackprop::new(Network::new().dense(1)).batch(8).epochs(10).device(device.clone());
    let regressor = method.seed(seed).regress(&x, y).unwrap().draws(5);
    (regressor.losses().to_vec(), regressor.predict(x).unwrap().curves().clone())
}

pub fn other_threads_do_not_disturb_a_seed(device: &Device) {
    let alone = seeded_fit(device, 7);
    std::thread::scope(|scope| {
        let other =
            scope.spawn(|| (0..5).map(|_| (seeded_fit(device, 8), normals(&[1000], 8))).collect::<Vec<_>>());
        (0..5).for_each(|_| assert_eq!(seeded_fit(device, 7), alone));
        assert_ne!(other.join().unwrap()[0].0, alone);
    });
}

pub fn memory_stays_level(device: &Device, passes: usize) {
    let x = normals(&[2, 64], 1);
    let method = BayesByBackprop::new(Network::new().dense(64)).device(device.clone()).seed(1);
    let train = |steps| method.clone().epochs(steps).classify(&x, [0, 63]).unwrap();
    let classifier = train(10);
    assert_level_memory(passes, |passes| drop(classifier.clone().draws(passes).predict(&x).unwrap()));
    assert_level_memory(passes, |steps| assert_eq!(train(steps).losses().len(), steps));
}

#[test]
fn several_targets_keep_their_own_scales() {
    let (x, noise) = (normals(&[300, 1], 1), normals(&[300, 2], 2));
    let y = ppl::eval(|| Value::from(&x) * [1.0, -100.0] + Value::from(noise) * [0.1, 50.0]).unwrap();
    let method = BayesByBackprop::new(Network::new().dense(2)).epochs(300).learning_rate(0.05).seed(1);
    let prediction = method.regress(&x, &y).unwrap().predict([0.0, 1.0]).unwrap();
    assert_eq!(prediction.curves().shape(), [100, 2, 2]);
    let (means, sds) = (prediction.mean(), prediction.noisy_sd());
    for (i, (mean, sd)) in [(0.0, 0.1), (0.0, 50.0), (1.0, 0.1), (-100.0, 50.0)].into_iter().enumerate() {
        assert_near(means.to_f64()[i], mean, 0.35 * sd);
        assert_near(sds.to_f64()[i], sd, 0.17 * sd);
    }
    let at_means = prediction.mean_log_likelihood(&means).unwrap();
    let exact = sds.to_f64().iter().map(|&sd| normal_log_density(0.0, 0.0, sd)).sum::<f64>() / 2.0;
    assert_near(at_means, exact, 0.01);
}

#[test]
fn a_row_is_predicted_alike_in_any_chunk() {
    // So wide that a chunk holds some 200 rows.
    let method = BayesByBackprop::new(Network::new().dense(10_000).relu().dense(1)).epochs(1).seed(1);
    let regressor = method.regress([0.0, 1.0], [0.0, 1.0]).unwrap().draws(2);
    let x: Vec<f64> = (0..301).map(|i| f64::from(i % 3)).collect();
    let (all, few) = (regressor.predict(&x).unwrap().mean(), regressor.predict(&x[..3]).unwrap().mean());
    all.to_f64().iter().zip(few.to_f64().iter().cycle()).for_each(|(&a, &b)| assert_near(a, b, 1e-9));
}

#[test]
fn a_seed_on_the_model_does_not_freeze_the_noise_of_its_layers() {
    // With an input of 0 the output is the bias, whose posterior is Normal(1.5, 0.5).
    let model = Model::new(|| {
        let layers = BayesByBackprop::new(Network::new().dense(1)).layers("f", [1]);
        observe!("y", Normal::new(deterministic!("bias", layers.forward([0.0]).sum()), 1.0), [1.0, 2.0, 3.0]);
    });
    let draws = Svi::new(AutoNormal::new()).seed(1).run(&model.seed(3)).unwrap().sample(20_000).unwrap();
    for draws in [Predictive::new(&draws).seed(2).run(&model.seed(3)).unwrap(), draws] {
        let bias = draws.site("bias").unwrap();
        assert_near(bias.mean()[0], 1.5, 0.035);
        assert_near(bias.sd()[0], 0.5, 0.035);
    }
}

#[test]
fn layers_in_a_guide_are_drawn_to_their_prior() {
    let guide = Model::new(|| BayesByBackprop::new(Network::new().dense(1)).layers("f", [1]));
    let fit = Svi::new(guide).steps(2000).seed(1).run(&Model::new(|| ())).unwrap();
    assert_near(fit.center("f.0.weight.loc").unwrap().item().unwrap(), 0.0, 0.01);
    assert_near(fit.center("f.0.weight.scale").unwrap().item().unwrap(), 1.0, 0.01);
}
