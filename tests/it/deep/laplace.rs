use std::f64::consts::{PI, TAU};

use ppl::models::conjugate::{BayesianRegression, NoiseVariance};
use ppl::models::neural::*;
use ppl::prelude::*;

use super::{numbers, unscaled};
use crate::common::assert_within;
use crate::neural_support::{assert_near, mean, normals};

const PRECISION: f64 = 2.0;
const NEW: [[f64; 2]; 3] = [[0.0, 0.0], [3.0, -1.0], [0.5, 2.0]];
const FORMS: [Curvature; 3] = [Curvature::Diagonal, Curvature::Kronecker, Curvature::Full];

/// Correlated, and off centre.
fn inputs(rows: usize) -> Vec<[f64; 2]> {
    numbers(normals(&[rows, 2], 1)).chunks(2).map(|z| [z[0] + 0.5, z[0] + z[1]]).collect()
}

fn with_ones(x: &[[f64; 2]]) -> Vec<[f64; 3]> {
    x.iter().map(|&[a, b]| [a, b, 1.0]).collect()
}

#[test]
fn a_linear_model_has_the_exact_posterior_and_evidence() {
    let (x, sd) = (inputs(12), 0.5);
    let y: Vec<[f64; 2]> =
        x.iter().zip(numbers(normals(&[12], 2))).map(|([a, b], z)| [a - b + sd * z, 2.0 + b - z]).collect();
    let design = with_ones(&x);
    let (mut means, mut variances, mut evidence) = ([0.0; 6], [0.0; 6], 0.0);
    for target in 0..2 {
        let y: Vec<f64> = y.iter().map(|y| y[target]).collect();
        let prior = BayesianRegression::ridge(3, PRECISION * sd * sd, NoiseVariance::known(sd * sd)).unwrap();
        let exact = prior.update(&design, &y).unwrap().predict(with_ones(&NEW)).unwrap();
        for row in 0..3 {
            (means[2 * row + target], variances[2 * row + target]) =
                (exact.mean()[row], exact.variance()[row]);
        }
        let marginal = || {
            let design = Value::from(&design);
            let covariance = design.matmul(design.transpose()) / PRECISION + Value::identity(12) * (sd * sd);
            MultivariateNormal::new([0.0; 12], covariance).log_prob(Value::from(&y))
        };
        evidence += ppl::eval(marginal).unwrap().item().unwrap();
    }

    let method = LaplaceNetwork::new(unscaled(Network::new().dense(2)))
        .noise(Noise::fixed(sd))
        .prior_precision(PRECISION)
        .seed(1);
    for (curvature, all) in
        [Curvature::Kronecker, Curvature::Full].into_iter().flat_map(|own| [(own, false), (own, true)])
    {
        let method = method.clone().curvature(curvature).all_weights(all);
        let regressor = method.regress(&x, &y).unwrap();
        let prediction = regressor.predict(NEW).unwrap();
        assert_within(&numbers(prediction.mean()), &means, 1e-6);
        assert_within(&numbers(prediction.epistemic_variance()), &variances, 1e-9);
        assert_within(&numbers(prediction.aleatoric_variance()), &[sd * sd; 6], 1e-12);
        assert_near(regressor.log_evidence().unwrap(), evidence, 1e-6);
        let upper: Vec<f64> =
            means.iter().zip(variances).map(|(mean, own)| mean + 1.959_963_985 * own.sqrt()).collect();
        assert_within(&numbers(prediction.interval(0.95).unwrap().1), &upper, 1e-6);
        let bald = variances.map(|variance| 0.5 * (variance / (sd * sd)).ln_1p());
        assert_within(&numbers(prediction.bald()), &bald, 1e-8);

        // The sample variance of n normal draws has a relative sd of sqrt(2 / n).
        let drawn = method
            .predictive(LaplacePredictive::MonteCarlo)
            .regress(&x, &y)
            .unwrap()
            .draws(8000)
            .predict(NEW)
            .unwrap();
        for (found, exact) in numbers(drawn.epistemic_variance()).iter().zip(variances) {
            assert_near(found / exact, 1.0, 4.0 * (2.0_f64 / 8000.0).sqrt());
        }
    }
}

/// 2 inputs, 3 tanh units and `outputs`, written out. Its weights are each layer's matrix, and then its bias.
struct ByHand {
    weights: Vec<f64>,
    outputs: usize,
}

/// Where the last layer's weights start.
const LAST: usize = 9;

impl ByHand {
    fn of(params: &Params, outputs: usize) -> Self {
        let names = ["0.weight", "0.bias", "1.weight", "1.bias"];
        let weights =
            names.iter().flat_map(|name| numbers(params.get(format!("network.{name}")).unwrap().clone()));
        Self { weights: weights.collect(), outputs }
    }

    fn at(&self, x: [f64; 2], moved: usize, step: f64) -> Vec<f64> {
        let w = |i: usize| self.weights[i] + if i == moved { step } else { 0.0 };
        let hidden = [0, 1, 2].map(|j| (x[0] * w(j) + x[1] * w(3 + j) + w(6 + j)).tanh());
        let output = |k| {
            hidden.iter().chain(&[1.0]).enumerate().map(|(j, h)| h * w(LAST + j * self.outputs + k)).sum()
        };
        (0..self.outputs).map(output).collect()
    }

    /// `[weight][output]`, for the weights from `first` on.
    fn jacobian(&self, x: [f64; 2], first: usize) -> Vec<Vec<f64>> {
        let slope = |i| {
            self.at(x, i, 1e-5)
                .iter()
                .zip(self.at(x, i, -1e-5))
                .map(|(up, down)| (up - down) / 2e-5)
                .collect()
        };
        (first..self.weights.len()).map(slope).collect()
    }

    /// The Gauss-Newton matrix of the weights from `first` on, given the Fisher `information` of two of a row's outputs.
    fn curvature(
        &self,
        x: &[[f64; 2]],
        first: usize,
        information: impl Fn(&[f64], usize, usize) -> f64,
    ) -> Vec<Vec<f64>> {
        let mut sums = vec![vec![0.0; self.weights.len() - first]; self.weights.len() - first];
        for &x in x {
            let (jacobian, outputs) = (self.jacobian(x, first), self.at(x, 0, 0.0));
            for ((i, j), (a, b)) in
                pairs(sums.len()).flat_map(|ij| pairs(self.outputs).map(move |ab| (ij, ab)))
            {
                sums[i][j] += jacobian[i][a] * information(&outputs, a, b) * jacobian[j][b];
            }
        }
        sums
    }

    /// What a `form` keeps of the `full` curvature.
    fn kept(&self, full: &[Vec<f64>], form: Curvature) -> Vec<Vec<f64>> {
        let mut kept = vec![vec![0.0; full.len()]; full.len()];
        let last = (full.len() - 4 * self.outputs, 4, self.outputs);
        match form {
            Curvature::Diagonal => (0..full.len()).for_each(|i| kept[i][i] = full[i][i]),
            Curvature::Kronecker => {
                for (start, rows, columns) in [(0, 3, 3), last].into_iter().skip(usize::from(last.0 == 0)) {
                    let at = |row, column| start + row * columns + column;
                    let trace: f64 = (start..at(rows, 0)).map(|i| full[i][i]).sum();
                    for ((i, j), (a, b)) in pairs(rows).flat_map(|ij| pairs(columns).map(move |ab| (ij, ab)))
                    {
                        let of_rows: f64 = (0..columns).map(|c| full[at(i, c)][at(j, c)]).sum();
                        let of_columns: f64 = (0..rows).map(|r| full[at(r, a)][at(r, b)]).sum();
                        kept[at(i, a)][at(j, b)] = of_rows * of_columns / trace;
                    }
                }
            }
            _ => return full.to_vec(),
        }
        kept
    }

    /// The variance of each output at each row of `NEW`, and the log evidence less the log-likelihood.
    fn posterior(&self, curvature: &[Vec<f64>], first: usize) -> (Vec<f64>, f64) {
        let root = || (Value::from(curvature) + Value::identity(curvature.len()) * PRECISION).cholesky();
        let at = |x| {
            numbers(ppl::eval(|| root().solve_lower(self.jacobian(x, first)).square().sum_over(0)).unwrap())
        };
        let volume = ppl::eval(|| (root().diagonal() / PRECISION.sqrt()).ln().sum()).unwrap().item().unwrap();
        let length: f64 = self.weights[first..].iter().map(|w| w * w).sum();
        (NEW.into_iter().flat_map(at).collect(), -0.5 * PRECISION * length - volume)
    }
}

fn pairs(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n * n).map(move |place| (place / n, place % n))
}

fn softmax(logits: &[f64]) -> Vec<f64> {
    numbers(ppl::eval(|| Value::from(logits).softmax()).unwrap())
}

fn network(outputs: usize) -> Ensemble {
    Ensemble::new(unscaled(Network::new().dense(3).tanh().dense(outputs))).members(1).epochs(300).seed(1)
}

fn three_classes(rows: usize) -> (Vec<[f64; 2]>, Vec<usize>) {
    let x = inputs(rows);
    let labels = x.iter().map(|[a, b]| usize::from(*a > 0.0) + usize::from(*b > 1.0)).collect();
    (x, labels)
}

#[test]
fn every_form_of_a_classifier_matches_finite_differences() {
    let (x, labels) = three_classes(30);
    let trained = network(3).classify(&x, &labels).unwrap();
    let net = ByHand::of(&trained.weights().unwrap(), 3);
    let log_likelihood: f64 =
        x.iter().zip(&labels).map(|(&x, &label)| softmax(&net.at(x, 0, 0.0))[label].ln()).sum();
    let information = |logits: &[f64], a: usize, b: usize| {
        let p = softmax(logits);
        p[a] * (f64::from(a == b) - p[b])
    };
    let method = LaplaceNetwork::new(trained.architecture().unwrap())
        .prior_precision(PRECISION)
        .predictive(LaplacePredictive::Probit);
    for first in [0, LAST] {
        let full = net.curvature(&x, first, information);
        for form in FORMS {
            let (variances, occam) = net.posterior(&net.kept(&full, form), first);
            let classifier =
                method.clone().all_weights(first == 0).curvature(form).classify(&x, &labels).unwrap();
            assert_near(classifier.log_evidence().unwrap(), log_likelihood + occam, 1e-6);
            let logits: Vec<f64> = NEW.into_iter().flat_map(|x| net.at(x, 0, 0.0)).collect();
            let shrunk: Vec<f64> = logits
                .iter()
                .zip(variances)
                .map(|(logit, own)| logit / (1.0 + PI * own / 8.0).sqrt())
                .collect();
            let prediction = classifier.predict(NEW).unwrap();
            assert_within(
                &numbers(prediction.probabilities()),
                &shrunk.chunks(3).flat_map(softmax).collect::<Vec<_>>(),
                1e-7,
            );
            assert_within(&numbers(prediction.logits()), &logits, 1e-12);
        }
    }
}

#[test]
fn input_dependent_noise_matches_finite_differences() {
    let x = inputs(30);
    let y: Vec<f64> =
        x.iter().zip(numbers(normals(&[30], 2))).map(|([a, b], z)| a.sin() + 0.3 * b.abs() * z).collect();
    let trained = network(2).noise(Noise::input_dependent()).regress(&x, &y).unwrap();
    let net = ByHand::of(&trained.weights().unwrap(), 2);
    let sd = |outputs: &[f64]| 0.3 * (outputs[1] / 2.0).asinh().exp();
    let information = |outputs: &[f64], a, b| match (a, b) {
        (0, 0) => sd(outputs).powi(-2),
        (1, 1) => 2.0 * ((sd(&[0.0, outputs[1] + 1e-5]) / sd(&[0.0, outputs[1] - 1e-5])).ln() / 2e-5).powi(2),
        _ => 0.0,
    };
    let term = |(&x, y): (&[f64; 2], &f64)| {
        let outputs = net.at(x, 0, 0.0);
        -0.5 * (((y - outputs[0]) / sd(&outputs)).powi(2) + TAU.ln()) - sd(&outputs).ln()
    };
    let method = LaplaceNetwork::new(trained.architecture().unwrap())
        .prior_precision(PRECISION)
        .noise(Noise::input_dependent());
    for first in [0, LAST] {
        let (variances, occam) = net.posterior(&net.curvature(&x, first, information), first);
        let regressor =
            method.clone().all_weights(first == 0).curvature(Curvature::Full).regress(&x, &y).unwrap();
        assert_near(regressor.log_evidence().unwrap(), x.iter().zip(&y).map(term).sum::<f64>() + occam, 1e-6);
        let prediction = regressor.predict(NEW).unwrap();
        assert_within(
            &numbers(prediction.epistemic_variance()),
            &[variances[0], variances[2], variances[4]],
            1e-7,
        );
        assert_within(
            &numbers(prediction.aleatoric_variance()),
            &NEW.map(|x| sd(&net.at(x, 0, 0.0)).powi(2)),
            1e-12,
        );
    }
}

#[test]
fn random_probes_estimate_the_exact_curvature() {
    let (x, labels) = three_classes(3000);
    let method =
        LaplaceNetwork::new(network(3).epochs(5).classify(&x, &labels).unwrap().architecture().unwrap())
            .prior_precision(PRECISION);
    for (form, all) in
        [(Curvature::Diagonal, true), (Curvature::Kronecker, true), (Curvature::Kronecker, false)]
    {
        let evidence = |probes| {
            method
                .clone()
                .curvature(form)
                .all_weights(all)
                .probes(probes)
                .seed(1)
                .classify(&x, &labels)
                .unwrap()
        };
        let [exact, batched, repeated] =
            [9000, 1000, 6000].map(|probes| evidence(probes).log_evidence().unwrap());
        // Half the log of each of 21 eigenvalues, each with a relative sd near sqrt(2 / 1000). A lost factor of 2 would be 4 or more.
        let tolerance = 4.0 * 0.5 * (21.0_f64 * 2.0 / 1000.0).sqrt() * 2.0;
        assert_within(&[batched - exact, repeated - exact], &[0.0; 2], tolerance);
        assert_ne!(batched, exact);
    }
}

#[test]
fn the_chosen_precision_and_noise_have_the_greatest_evidence() {
    let x = inputs(40);
    let y: Vec<f64> =
        x.iter().zip(numbers(normals(&[40], 2))).map(|([a, b], z)| 50.0 * (a * b).tanh() + 5.0 * z).collect();
    let trained = Ensemble::new(Network::new().dense(6).tanh().dense(1))
        .members(1)
        .epochs(1000)
        .seed(1)
        .regress(&x, &y)
        .unwrap();
    for form in FORMS {
        let method = LaplaceNetwork::new(trained.architecture().unwrap()).all_weights(true).curvature(form);
        let best = method.regress(&x, &y).unwrap();
        let (precision, sd) = (
            best.prior_precision().unwrap(),
            numbers(best.predict(NEW).unwrap().aleatoric_variance())[0].sqrt(),
        );
        let gain = |[a, b]: [f64; 2]| {
            let other = method
                .clone()
                .prior_precision(a * precision)
                .noise(Noise::fixed(b * sd))
                .regress(&x, &y)
                .unwrap();
            other.log_evidence().unwrap() - best.log_evidence().unwrap()
        };
        assert_near(gain([1.0, 1.0]), 0.0, 1e-8);
        assert!(
            [[1.01, 1.0], [0.99, 1.0], [1.0, 1.01], [1.0, 0.99]].into_iter().all(|step| gain(step) < 0.0)
        );
        assert_eq!(best.predict(NEW).unwrap().mean(), trained.predict(NEW).unwrap().mean());
    }
}

#[test]
fn drawn_logits_give_the_integral_over_a_normal() {
    let (x, labels) = three_classes(20);
    let labels: Vec<bool> = labels.into_iter().map(|label| label > 0).collect();
    let trained = network(2).classify(&x, &labels).unwrap();
    let net = ByHand::of(&trained.weights().unwrap(), 2);
    let curvature =
        net.curvature(&x, 0, |logits, a, b| softmax(logits)[a] * (f64::from(a == b) - softmax(logits)[b]));
    let difference: Vec<f64> = net.jacobian(NEW[1], 0).iter().map(|slopes| slopes[1] - slopes[0]).collect();
    let precision = || Value::from(&curvature) + Value::identity(curvature.len()) * PRECISION;
    let sd = ppl::eval(|| precision().cholesky().solve_lower(&difference).square().sum().sqrt())
        .unwrap()
        .item()
        .unwrap();
    let logits = net.at(NEW[1], 0, 0.0);
    let at =
        |share: f64| (logits[1] - logits[0] + sd * Value::from(share).normal_quantile()).sigmoid().item();
    let chances: Vec<f64> = (0..10_000).map(|i| at((f64::from(i) + 0.5) / 1e4)).collect();
    let entropy = |p: f64| -p * p.ln() - (1.0 - p) * (-p).ln_1p();
    let (chance, within) = (mean(chances.iter().copied()), mean(chances.iter().copied().map(entropy)));

    let method = LaplaceNetwork::new(trained.architecture().unwrap())
        .all_weights(true)
        .curvature(Curvature::Full)
        .prior_precision(PRECISION);
    let classifier = method.seed(1).classify(&x, &labels).unwrap().draws(40_000);
    let prediction = classifier.predict(&NEW[1..2]).unwrap();
    // Each term lies from 0 to 1, so a mean of 40,000 has an sd under 0.0025.
    assert_near(numbers(prediction.probabilities())[1], chance, 0.01);
    assert_near(prediction.aleatoric_entropy()[0], within, 0.01);
    assert_near(prediction.bald()[0], entropy(chance) - within, 0.01);
    assert_near(
        prediction.epistemic_variance()[0],
        2.0 * mean(chances.iter().map(|p| (p - chance).powi(2))),
        0.01,
    );
    let (low, high) = classifier.interval(&NEW[1..2], 0.8).unwrap();
    assert!(
        (at(0.09)..at(0.11)).contains(&numbers(low)[1]) && (at(0.89)..at(0.91)).contains(&numbers(high)[1])
    );
}

#[test]
fn a_network_with_dead_units_and_fewer_rows_than_weights_has_every_form() {
    let (x, labels) = three_classes(6);
    let trained = Ensemble::new(Network::new().dense(40).relu().dense(3))
        .members(1)
        .epochs(2000)
        .seed(1)
        .classify(&x, &labels)
        .unwrap();
    let method = LaplaceNetwork::new(trained.architecture().unwrap()).all_weights(true).prior_precision(1.0);
    let [diagonal, _, full] = FORMS
        .map(|form| method.clone().curvature(form).classify(&x, &labels).unwrap().log_evidence().unwrap());
    // Hadamard's inequality.
    assert!(diagonal < full && full < 0.0);
}
