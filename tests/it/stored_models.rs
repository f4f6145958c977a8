//! The files of the fitted models that are not neural.

use std::path::Path;

use ppl::Table;
use ppl::models::classifiers::{BayesClassifier, Feature, OneDependence};
use ppl::models::graphical::{GaussianNetwork, GaussianNode, Rbm, TrainedRbm};
use ppl::models::mixtures::{FittedMixture, GaussianMixture};
use ppl::models::sequence::*;
use proptest::prelude::*;

use crate::common::{assert_error, assert_within, fixture, seeded_cases};
use crate::edits::{damaged, edits};

const KINDS: [&str; 13] = [
    "bayes-classifier",
    "mixture",
    "gaussian-network",
    "rbm",
    "hmm-categorical",
    "hmm-poisson",
    "hmm-gaussian",
    "hmm-mixture",
    "hmm-regression",
    "hmm-hierarchy",
    "profile",
    "crf",
    "state-space",
];
const ROWS: &str = "c,flag,n,x,u,v,y\np,0,1,0.5,1,0,a\nq,1,2,1.5,0,2,a\np,1,3,4,3,1,b\n,0,4,6,2,2,b\n";
const POINTS: [[f64; 2]; 6] = [[0.0, 0.0], [1.0, 0.5], [0.2, 1.0], [9.0, 9.0], [8.0, 9.5], [9.5, 10.5]];
const BARS: [[i32; 4]; 2] = [[1, 1, 0, 0], [0, 0, 1, 1]];

fn of_classifier(classifier: BayesClassifier) -> ppl::Result<Vec<f64>> {
    Ok(classifier.predict(&Table::parse_csv(ROWS)?)?.probabilities().to_f64().into_owned())
}

fn of_network(network: GaussianNetwork) -> ppl::Result<Vec<f64>> {
    Ok(network.posterior(&[("b", 4.0)])?.means().to_vec())
}

fn series(has_inputs: bool) -> Series {
    if has_inputs { Series::new([0, 2, 1]).with_inputs([1.0, -1.0, 2.0]) } else { Series::new([0, 2, 1]) }
}

fn of_hmm(hmm: Hmm<impl Emission>) -> ppl::Result<Vec<f64>> {
    Ok(vec![hmm.log_likelihood(series(hmm.emission().inputs() > 0))?])
}

fn save_hmm(hmm: Hmm<impl Emission + serde::Serialize>, path: &Path) -> ppl::Result<Vec<f64>> {
    hmm.save(path).and_then(|()| of_hmm(hmm))
}

fn of_state_space(model: StateSpace) -> ppl::Result<Vec<f64>> {
    Ok(vec![KalmanFilter::new(&model)?.log_likelihood(series(true))?])
}

fn tokens() -> Vec<Token> {
    vec![Token::from_iter(["x", "y"]), Token::from_iter(["y"]).with("z", 2.0)]
}

/// Writes the model that the fixture was made from, and gives some of its answers.
fn save(kind: usize, path: &Path) -> ppl::Result<Vec<f64>> {
    match kind {
        0 => {
            let learner =
                OneDependence::aode().treat(["x"], Feature::Gaussian).treat(["u", "v"], Feature::Multinomial);
            let classifier = learner.fit(&Table::parse_csv(ROWS)?, "y")?;
            classifier.save(path).and_then(|()| of_classifier(classifier))
        }
        1 => {
            let mixture = GaussianMixture::new(2).seed(1).fit(POINTS)?;
            mixture.save(path).and_then(|()| mixture.log_density(POINTS))
        }
        2 => {
            let network = GaussianNetwork::new([
                GaussianNode::new("a", 0.1, 1.0),
                GaussianNode::new("b", 1.0, 0.3).given("a", 2.0),
            ])?;
            network.save(path).and_then(|()| of_network(network))
        }
        4 => save_hmm(
            Hmm::left_to_right(
                CategoricalEmission::new([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])?.pseudo_count(0.5),
            )?,
            path,
        ),
        5 => save_hmm(Hmm::ergodic(PoissonEmission::new([0.5, 2.0])?)?, path),
        6 => save_hmm(
            Hmm::ergodic(GaussianEmission::new([[0.0], [2.0]], [[[1.0]], [[0.3]]])?.variance_floor(0.1))?,
            path,
        ),
        7 => save_hmm(Hmm::ergodic(MixtureEmission::new([[0.3, 0.7]], [[0.0, 2.0]], [[1.0, 0.3]])?)?, path),
        8 => {
            let emission = RegressionEmission::new(1, [0.0, 1.0], [[0.5, 0.1], [-0.5, 0.2]], [1.0, 2.0])?;
            save_hmm(Hmm::ergodic(emission)?.driven_by([[[0.0], [1.0]], [[0.3], [0.0]]])?, path)
        }
        9 => {
            let levels = Hierarchy::new([0.5, 0.5], [[0.1, 0.9], [0.6, 0.4]])?
                .nest(1, Hierarchy::new([1.0], [[0.3, 0.7]])?)?;
            save_hmm(Hmm::hierarchical(&levels, GaussianEmission::new([0.0, 2.0], [1.0, 0.3])?)?, path)
        }
        10 => {
            let profile = ProfileHmm::new(Alphabet::Dna, ["AC-T", "ACGT", "A--T"])?.local(true);
            profile.save(path).and_then(|()| Ok(vec![profile.score("GACT")?]))
        }
        11 => {
            let crf = Crf::new().l1(0.01).l2(0.1).fit(&[tokens()], &[vec!["a", "b"]])?;
            crf.save(path).and_then(|()| Ok(vec![crf.log_probability(&tokens(), &["a", "b"])?]))
        }
        12 => {
            let model = StateSpace::new([0.0, 1.0], 2.0)?
                .transition([[1.0, 1.0], [0.0, 0.9]], [0.1, 0.2])?
                .control([0.0, 1.0])?;
            let model = model.observation([1.0, 0.0], [[[1.0]], [[2.0]], [[3.0]]])?.feedthrough(0.5)?;
            model.save(path).and_then(|()| of_state_space(model))
        }
        _ => {
            let rbm = Rbm::new(2).learning_rate(0.1).epochs(100).seed(1).fit(BARS.repeat(8))?;
            rbm.save(path).and_then(|()| rbm.log_density(BARS))
        }
    }
}

fn load(kind: usize, path: &Path) -> ppl::Result<Vec<f64>> {
    match kind {
        0 => of_classifier(BayesClassifier::load(path)?),
        1 => FittedMixture::load(path)?.log_density(POINTS),
        2 => of_network(GaussianNetwork::load(path)?),
        4 => of_hmm(Hmm::<CategoricalEmission>::load(path)?),
        5 => of_hmm(Hmm::<PoissonEmission>::load(path)?),
        6 | 9 => of_hmm(Hmm::<GaussianEmission>::load(path)?),
        7 => of_hmm(Hmm::<MixtureEmission>::load(path)?),
        8 => of_hmm(Hmm::<RegressionEmission>::load(path)?),
        10 => Ok(vec![ProfileHmm::load(path)?.score("GACT")?]),
        11 => Ok(vec![TrainedCrf::load(path)?.log_probability(&tokens(), &["a", "b"])?]),
        12 => of_state_space(StateSpace::load(path)?),
        _ => TrainedRbm::load(path)?.log_density(BARS),
    }
}

fn first_version(kind: usize) -> std::path::PathBuf {
    fixture(&format!("{}-v1.safetensors", KINDS[kind]))
}

#[test]
fn a_loaded_model_is_the_one_that_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    for kind in 0..KINDS.len() {
        let path = folder.path().join("model");
        assert_eq!(save(kind, &path).unwrap(), load(kind, &path).unwrap());
        assert_error(load(if kind == 0 { 1 } else { 0 }, &path), ppl::ErrorKind::Io, &["it holds a"]);
    }
}

#[test]
fn an_hmm_loads_only_with_its_own_emissions() {
    assert_error(Hmm::<GaussianEmission>::load(first_version(8)), ppl::ErrorKind::Io, &["unknown field"]);
}

#[test]
fn files_of_the_first_version_give_the_answers_that_they_gave() {
    let answers: [&[f64]; _] = [
        &[0.998081, 0.001919, 0.996204, 0.003796, 0.000035, 0.999965, 0.0, 1.0],
        &[-1.777745, -1.777745, -1.777745, -2.442722, -2.442722, -2.442722],
        &[1.469193, 4.0],
        &[-0.701708, -1.816910],
        &[-2.634567],
        &[-4.198413],
        &[-4.862483],
        &[-4.538362],
        &[-3.360268],
        &[-3.733098],
        &[-0.296389],
        &[-0.206344],
        &[-5.838185],
    ];
    for (kind, answers) in answers.into_iter().enumerate() {
        assert_within(&load(kind, &first_version(kind)).unwrap(), answers, 1e-6);
    }
}

proptest! {
    #![proptest_config(seeded_cases(3000))]

    #[test]
    fn a_damaged_file_is_an_error_or_gives_numbers(kind in 0..KINDS.len(), mut edits in edits()) {
        // Edits that keep the length get past the container.
        edits.iter_mut().for_each(|edit| edit.1 = edit.2.len());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, damaged(&std::fs::read(first_version(kind)).unwrap(), &edits, usize::MAX)).unwrap();
        if let Ok(answers) = load(kind, file.path()) {
            prop_assert!(answers.iter().all(|answer| !answer.is_nan()), "{answers:?}");
        }
    }
}
