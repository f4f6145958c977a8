use ppl::models::gp::Kernel;
use ppl::models::neural::*;
use ppl::models::outliers;
use ppl::prelude::*;

use super::{SQUARE, curve, numbers, unscaled};
use crate::common::{assert_error, assert_within, log_sum, normal_log_density};
use crate::neural_support::{assert_near, mean, normals};

fn weight(params: &Params, name: &str) -> Vec<f64> {
    numbers(params.get(format!("network.{name}")).unwrap().clone())
}

#[test]
fn the_first_member_is_the_ridge_estimate_and_the_others_are_drawn_to_their_starts() {
    let method = Ensemble::new(unscaled(Network::new().dense(1)))
        .noise(Noise::fixed(1.0))
        .prior(WeightPrior::normal(0.5));
    let curves = |method: Ensemble| {
        let regressor = method.members(3).seed(1).regress(SQUARE, [3.0, -1.0, 2.0, 1.0]).unwrap();
        numbers(regressor.predict([[2.0, 3.0]]).unwrap().curves().clone())
    };
    let (starts, ends) = (curves(method.clone().learning_rate(1e-12).epochs(1)), curves(method.epochs(2000)));
    // Each weight is its column's product with the targets, and 4 times its prior's centre, over 4 + 4.
    let expected = [0.0, starts[1], starts[2]].map(|centre| (-2.0 + 3.0 * 5.0 + 5.0 + 4.0 * centre) / 8.0);
    assert_within(&ends, &expected, 1e-6);
}

#[test]
fn an_ensemble_learns_noise_that_depends_on_the_input() {
    let sd = |x: f64| 2.0 * (0.6 * x).exp();
    let (x, y) = curve(2000, |x| 100.0 + 10.0 * x.sin(), sd);
    let method = Ensemble::new(Network::new().dense(8).tanh().dense(2)).noise(Noise::input_dependent());
    let regressor = method.epochs(100).seed(1).regress(&x, &y).unwrap();
    let grid = [-1.5, 0.0, 1.5, 6.0];
    let prediction = regressor.predict(grid).unwrap();
    let [noise, doubt] = [prediction.aleatoric_variance(), prediction.epistemic_variance()].map(numbers);
    // About 400 rows bear on each, so an sd is known to 1 / sqrt(800).
    (0..3).for_each(|i| assert_near(noise[i].sqrt() / sd(grid[i]), 1.0, 4.0 / 800_f64.sqrt()));
    assert!(doubt[3] > 10.0 * doubt[1]);
    assert_within(&doubt, &outliers::epistemic_variance(prediction.curves()).unwrap(), 1e-12);
    assert_within(
        &numbers(prediction.noisy_sd()),
        &[0, 1, 2, 3].map(|i| (noise[i] + doubt[i]).sqrt()),
        1e-12,
    );

    let (low, high) = regressor.predict(&x).unwrap().noisy_interval(0.8).unwrap();
    let coverage = ppl::models::calibration::interval_coverage(low, high, &y).unwrap();
    assert_near(coverage, 0.8, 4.0 * (0.16_f64 / 2000.0).sqrt());
}

#[test]
fn the_density_of_two_targets_is_that_of_the_members_mixed() {
    let y = [[3.0, 1.0], [-1.0, 0.0], [2.0, 5.0], [1.0, 2.0]];
    let method = Ensemble::new(Network::new().dense(3).tanh().dense(2))
        .noise(Noise::fixed(0.7))
        .members(4)
        .epochs(20)
        .seed(1);
    let prediction = method.regress(SQUARE, y).unwrap().predict(SQUARE).unwrap();
    let curves = prediction.curves().to_f64();
    let of_member = |member: usize, row: usize| {
        (0..2).map(|k| normal_log_density(y[row][k], curves[8 * member + 2 * row + k], 0.7)).sum()
    };
    let expected = mean((0..4).map(|row| log_sum((0..4).map(|member| of_member(member, row))) - 4_f64.ln()));
    assert_near(prediction.mean_log_likelihood(y).unwrap(), expected, 1e-12);
}

#[test]
fn dropout_is_on_in_prediction_with_the_variance_of_its_masks() {
    let (x, y) = curve(50, f64::sin, |_| 0.1);
    let method =
        McDropout::new(unscaled(Network::new().dense(6).tanh().dense(1))).rate(0.3).epochs(200).seed(1);
    let regressor = method.regress(&x, &y).unwrap().draws(20_000);
    let (weights, hidden) = (regressor.weights().unwrap(), numbers(regressor.features([1.0]).unwrap()));
    let terms: Vec<f64> = hidden.iter().zip(weight(&weights, "1.weight")).map(|(h, w)| h * w).collect();
    let variance = terms.iter().map(|term| term * term * 0.3 / 0.7).sum::<f64>();
    let prediction = regressor.predict([1.0]).unwrap();
    let center = terms.iter().sum::<f64>() + weight(&weights, "1.bias")[0];
    assert_near(prediction.mean().item().unwrap(), center, 4.0 * (variance / 2e4).sqrt());
    assert_near(
        prediction.epistemic_variance().item().unwrap() / variance,
        1.0,
        4.0 * (2.0_f64 / 2e4).sqrt(),
    );
    assert_eq!(regressor.dropout_rates(), [0.3]);
}

#[test]
fn dropout_is_on_in_training() {
    // With one linear unit, the masks add rate / (1 - rate) times the square of its output to the squared error, so the slope
    // shrinks by 1 - rate.
    let (x, y) = curve(400, |x| 2.0 * x, |_| 0.0);
    let method =
        McDropout::new(unscaled(Network::new().dense(1).dense(1))).rate(0.25).noise(Noise::fixed(0.1));
    let weights = method.epochs(1000).seed(1).regress(&x, &y).unwrap().weights().unwrap();
    assert_near(weight(&weights, "0.weight")[0] * weight(&weights, "1.weight")[0], 1.5, 0.02);
}

#[test]
fn concrete_dropout_lowers_its_rate_as_data_grows() {
    let rate = |rows, start| {
        let (x, y) = curve(rows, f64::sin, |_| 0.3);
        let method = McDropout::new(Network::new().dense(50).relu().dense(1))
            .rate(start)
            .concrete(true)
            .learning_rate(0.03);
        method.batch(10).epochs(60_000 / rows).seed(1).regress(&x, &y).unwrap().dropout_rates()[0]
    };
    let (few, many) = (rate(10, 0.05), rate(5000, 0.4));
    assert!(few > 0.3 && many < 0.5 * few, "{few} and {many}");
}

#[test]
fn swag_has_the_stationary_distribution_of_sgd() {
    // At an input of 0 only the bias counts. A step on one row multiplies it by `1 - rate × (n + 1)`, and adds `rate × n × y`.
    let y = numbers(normals(&[2000], 1));
    let (n, center, rate) = (2000.0_f64, mean(y.iter().copied()), 0.3 / 2000.0);
    let variance = (rate * n).powi(2) * mean(y.iter().map(|y| (y - center).powi(2)))
        / (1.0 - (1.0 - rate * (n + 1.0)).powi(2));
    let method = Swag::new(unscaled(Network::new().dense(1))).noise(Noise::fixed(1.0)).batch(1).epochs(1);
    let method = method.explorer(Optimizer::sgd(rate)).snapshots(2000).thin(10).seed(1);
    let predict =
        |method: Swag| method.regress([0.0; 2000], &y).unwrap().draws(20_000).predict([0.0]).unwrap();
    for (rank, scale) in [(0, 1.0), (2000, 1.0), (1000, 2.0)] {
        let prediction = predict(method.clone().rank(rank).scale(scale));
        assert_near(
            prediction.epistemic_variance().item().unwrap() / variance / (scale * scale),
            1.0,
            4.0 * (2.0_f64 / 1500.0).sqrt(),
        );
    }
    let averaged = predict(method.mean_only(true));
    assert_near(averaged.mean().item().unwrap(), center, 4.0 * (variance / 2000.0).sqrt());
    assert_eq!(averaged.curves().shape(), [1, 1]);
}

#[test]
fn the_low_rank_half_of_swag_keeps_correlations() {
    // At an input of 1 the weight and the bias get the same gradient, so their difference hardly moves.
    let method =
        Swag::new(unscaled(Network::new().dense(1))).noise(Noise::fixed(1.0)).batch(1).epochs(1).members(2);
    let method = method
        .prior(WeightPrior::normal(1e3))
        .explorer(Optimizer::sgd(1e-3))
        .thin(10)
        .snapshots(30)
        .rank(30)
        .seed(1);
    let curves = method
        .regress([1.0; 100], normals(&[100], 1))
        .unwrap()
        .draws(40_000)
        .predict([-1.0, 1.0])
        .unwrap()
        .curves()
        .clone();
    assert_eq!(curves.shape(), [40_000, 2]);
    for member in curves.to_f64().chunks(40_000) {
        let doubt = outliers::epistemic_variance(Array::new([20_000, 2], member.to_vec()).unwrap()).unwrap();
        // The diagonal half gives each v, and the other half gives 2v to the sum alone.
        assert_near(doubt[1] / doubt[0], 3.0, 3.0 * 4.0 * (4.0_f64 / 20_000.0).sqrt());
    }
}

#[test]
fn function_space_inference_with_a_linear_kernel_is_bayesian_regression() {
    // Two points fix a line, so the divergence there is that of the weights.
    let (x, y) = ([-1.0, -1.0, 1.0, 1.0], [3.0, -1.0, 2.0, 4.0]);
    let method =
        FunctionSpaceVi::new(unscaled(Network::new().dense(1)), Kernel::linear() + Kernel::constant());
    let regressor =
        method.noise(Noise::fixed(1.0)).context([-3.0, 3.0]).points(2).seed(1).regress(x, y).unwrap();
    let prediction = regressor.draws(20_000).predict([0.0, 2.0]).unwrap();
    assert_within(&numbers(prediction.mean()), &[8.0 / 5.0, 8.0 / 5.0 + 2.0 * 4.0 / 5.0], 0.05);
    let doubt = numbers(prediction.epistemic_variance());
    assert_within(&[doubt[0] / 0.2, doubt[1] / 1.0], &[1.0; 2], 0.12);
}

#[test]
fn function_space_inference_returns_to_its_prior_away_from_the_data() {
    let (x, y) = curve(60, |x| 1.0 + x.sin(), |_| 0.1);
    let method = FunctionSpaceVi::new(
        unscaled(Network::new().dense(30).tanh().dense(30).tanh().dense(1)),
        Kernel::rbf(1.0),
    );
    let context: Vec<f64> = (-60..=60).map(|i| f64::from(i) / 10.0).collect();
    let regressor = method.context(context).epochs(3000).seed(1).regress(&x, &y).unwrap().draws(1000);
    let prediction = regressor.predict([1.0, 5.5]).unwrap();
    let [means, doubt] = [prediction.mean(), prediction.epistemic_variance()].map(numbers);
    assert_near(means[0], 1.0 + 1_f64.sin(), 0.1);
    assert!(
        means[1].abs() < 0.5 && doubt[0] < 0.02 && (0.15..1.5).contains(&doubt[1]),
        "{means:?} {doubt:?}"
    );
}

#[test]
fn adapters_add_a_low_rank_to_weights_that_stay_frozen() {
    let x = normals(&[200, 3], 1);
    let map = |matrix: [[f64; 3]; 3]| ppl::eval(|| Value::from(&x).matmul(matrix) + 1.0).unwrap();
    let old = [[1.0, 0.0, 2.0], [0.0, -1.0, 0.0], [0.5, 0.0, 1.0]];
    // A change of rank 2, whose larger part is in the first row.
    let new = [[2.0, 1.0, 2.0], [0.0, -1.0, 0.1], [0.5, 0.0, 1.0]];
    let ensemble = |own| Ensemble::new(own).noise(Noise::fixed(0.1)).epochs(2000).seed(1);
    let base = ensemble(unscaled(Network::new().dense(3))).members(1).regress(&x, map(old)).unwrap();
    let adapted = |rank| {
        ensemble(base.architecture().unwrap().adapters(rank))
            .members(2)
            .regress(&x, map(new))
            .unwrap()
            .weights()
            .unwrap()
    };
    let (first, whole) = (adapted(1), adapted(2));
    assert_eq!(weight(&first, "0.bias"), weight(&base.weights().unwrap(), "0.bias"));
    assert_within(&weight(&whole, "0.weight"), new.as_flattened(), 0.005);
    assert_within(&weight(&first, "0.weight"), [new[0], old[1], old[2]].as_flattened(), 0.02);
    assert_eq!(whole.len(), 2);
}

#[test]
fn bayesian_adapters_doubt_an_input_that_their_data_never_moved() {
    let x = normals(&[100, 2], 1);
    let line = |x: &Array, slope| ppl::eval(|| Value::from(x).matmul([slope, 1.0])).unwrap();
    let base = Ensemble::new(unscaled(Network::new().dense(1)))
        .members(1)
        .noise(Noise::fixed(0.1))
        .epochs(1000)
        .seed(1);
    let adapters = base.regress(&x, line(&x, 1.0)).unwrap().architecture().unwrap().adapters(1);
    let x = ppl::eval(|| Value::from(&x) * [1.0, 0.0]).unwrap();
    let method = BayesByBackprop::new(adapters).noise(Noise::fixed(0.1)).members(2).epochs(3000).seed(1);
    let prediction =
        method.regress(&x, line(&x, 2.0)).unwrap().draws(2000).predict([[1.0, 0.0], [0.0, 1.0]]).unwrap();
    let [means, doubt] = [prediction.mean(), prediction.epistemic_variance()].map(numbers);
    assert_within(&means, &[2.0, 1.0], 0.1);
    assert!(doubt[0] < 1e-3 && doubt[1] > 0.1, "{doubt:?}");
}

#[test]
fn cancelling_keeps_the_first_member() {
    let token = CancelToken::new();
    token.cancel();
    let network = Network::new().dense(2).tanh().dense(1);
    let ensemble =
        Ensemble::new(network.clone()).cancel_with(&token).regress(SQUARE, [0.0, 1.0, 2.0, 4.0]).unwrap();
    assert_eq!(ensemble.predict(SQUARE).unwrap().curves().shape(), [1, 4]);
    let nuts = NutsNetwork::new(network.clone()).sampler(Nuts::new().cancel_with(&token));
    assert_error(
        nuts.regress(SQUARE, [0.0, 1.0, 2.0, 4.0]),
        ppl::ErrorKind::Cancelled,
        &["before it kept any draws"],
    );
    let swag =
        Swag::new(network).members(3).cancel_with(&token).regress(SQUARE, [0.0, 1.0, 2.0, 4.0]).unwrap();
    assert_within(&numbers(swag.predict(SQUARE).unwrap().epistemic_variance()), &[0.0; 4], 1e-20);
}

#[test]
fn a_refit_keeps_the_noise_of_the_trained_network() {
    let (x, y) = curve(200, f64::sin, |_| 0.02);
    let trained = Ensemble::new(Network::new().dense(8).tanh().dense(1))
        .members(1)
        .epochs(2000)
        .seed(1)
        .regress(&x, &y)
        .unwrap();
    let refit =
        Ensemble::new(trained.architecture().unwrap()).members(1).epochs(20).seed(1).regress(&x, &y).unwrap();
    let noise = refit.predict([0.0]).unwrap().aleatoric_variance().item().unwrap().sqrt();
    assert_near(noise / 0.02, 1.0, 4.0 / 400_f64.sqrt());
}

#[test]
fn the_weights_and_the_scalings_give_the_prediction() {
    let (x, y) = curve(20, |x| 100.0 + 7.0 * x, |_| 1.0);
    let x: Vec<f64> = x.iter().map(|x| 3.0 * x + 50.0).collect();
    let fit = Ensemble::new(Network::new().dense(1)).members(1).epochs(50).seed(1).regress(&x, &y).unwrap();
    let (weights, input, target) = (fit.weights().unwrap(), fit.input_scaling(), fit.target_scaling());
    let output =
        (52.0 - input.0[0]) / input.1[0] * weight(&weights, "0.weight")[0] + weight(&weights, "0.bias")[0];
    assert_near(
        fit.predict([52.0]).unwrap().mean().item().unwrap(),
        target.0[0] + target.1[0] * output,
        1e-10,
    );
}

#[test]
fn the_interval_of_a_curve_lies_between_its_members() {
    let method = Ensemble::new(Network::new().dense(3).tanh().dense(1)).members(10).epochs(5).seed(1);
    let prediction = method.regress(SQUARE, [0.0, 1.0, 2.0, 4.0]).unwrap().predict(&SQUARE[..1]).unwrap();
    let mut curves = prediction.curves().to_f64().into_owned();
    curves.sort_by(f64::total_cmp);
    let (low, high) = prediction.interval(0.7).unwrap();
    assert_within(&[low.item().unwrap(), high.item().unwrap()], &[curves[1], curves[8]], 1e-9);
}

#[test]
fn rounding_takes_no_probability_over_one() {
    let method = Ensemble::new(Network::new().dense(2)).members(20).epochs(50).seed(1);
    let classifier = method.classify(SQUARE, [0, 0, 1, 1]).unwrap();
    for draws in 1..=20 {
        assert!(
            numbers(classifier.clone().draws(draws).predict([[1e6, 0.0]]).unwrap().probabilities())[0] <= 1.0
        );
    }
    assert_eq!(ppl::models::calibration::brier_score([[1.000_000_1, 0.0]], [0]).unwrap(), 0.0);
}
