//! The files of topics, processes, decisions, scalings, networks and generative models. Each is made from a small model, whose answers must survive it.

use std::path::Path;

use ppl::dist::NormalizingFlow;
use ppl::models::calibration::*;
use ppl::models::conjugate::*;
use ppl::models::decisions::*;
use ppl::models::generative::*;
use ppl::models::gp::*;
use ppl::models::neural::*;
use ppl::models::outliers::Mahalanobis;
use ppl::models::topics::*;
use ppl::{Nuts, Result};
use proptest::prelude::*;

use crate::common::{assert_error, assert_within, fixture, seeded_cases};
use crate::edits::{damaged, edits};

struct Kind {
    name: &'static str,
    /// Both give the model's answers.
    save: fn(&Path) -> Result<Vec<f64>>,
    load: fn(&Path) -> Result<Vec<f64>>,
    /// Those of the fixture.
    answers: &'static [f64],
}

macro_rules! kind {
    ($name:literal, $type:ty, $make:expr, |$own:pat_param| $ask:expr, $answers:expr) => {
        Kind {
            name: $name,
            save: |path| {
                let model = $make;
                model.save(path)?;
                let $own = model;
                Ok($ask)
            },
            load: |path| {
                let $own = <$type>::load(path)?;
                Ok($ask)
            },
            answers: &$answers,
        }
    };
}

const X: [[f64; 2]; 4] = [[0.0, 1.0], [1.0, 0.5], [2.0, 2.0], [3.0, 0.0]];
const Y: [f64; 4] = [0.5, 1.0, -0.3, 0.2];

fn network(outputs: usize) -> Network {
    Network::new().dense(2).tanh().dense(outputs)
}

fn of_regressor(regressor: Regressor) -> Result<Vec<f64>> {
    let prediction = regressor.predict(&X[..1])?;
    [prediction.mean(), prediction.aleatoric_variance(), prediction.epistemic_variance()]
        .iter()
        .map(|own| own.item())
        .collect()
}

fn corpus() -> Result<Corpus> {
    Corpus::from_tokens([["rain", "wind", "rain"], ["goal", "team", "wind"]])
}

fn of_topics(model: &TopicModel) -> Result<Vec<f64>> {
    Ok(vec![model.perplexity(&corpus()?)?.value, model.alpha()[0], model.objectives().len() as f64])
}

fn process(approximation: Approximation) -> Result<FittedGp> {
    GaussianProcess::new(Kernel::matern32([1.0, 2.0]) + Kernel::linear().on([1]))
        .noise_variance(0.2)
        .centered()
        .approximation(approximation)
        .condition(X, Y)
}

fn of_process(fit: &FittedGp) -> Result<Vec<f64>> {
    let at = fit.predict([[1.5, 1.0]])?;
    Ok(vec![at.mean()[0], at.noisy_variance()[0], fit.log_evidence()])
}

fn line() -> Result<BayesianRegression> {
    BayesianRegression::ridge(2, 0.5, NoiseVariance::inverse_gamma(2.0, 1.0))?.with_intercept()?.update(X, Y)
}

fn of_denoiser(model: &Denoiser) -> Result<Vec<f64>> {
    Ok([model.elbo(&X[..1], 2)?, model.generate(1, 1)?.to_f64().into_owned()].concat())
}

fn choices(mut choose: impl FnMut() -> Result<usize>) -> Result<Vec<f64>> {
    (0..6).map(|_| choose().map(|arm| arm as f64)).collect()
}

const KINDS: [Kind; 30] = [
    kind!(
        "topics",
        TopicModel,
        Lda::new(2).seed(1).fit_variational(&corpus()?)?,
        |own| of_topics(&own)?,
        [3.99331, 1e-05, 31.0]
    ),
    kind!(
        "topic-stream",
        OnlineLda,
        {
            let mut online = Lda::new(2).seed(1).online(corpus()?.vocabulary(), 10)?.schedule(2.0, 0.6)?;
            online.update(&corpus()?).map(|()| online)?
        },
        |mut own| own.update(&corpus()?).and_then(|()| of_topics(&own.model()?))?,
        [3.653497, 0.085505, 0.0]
    ),
    kind!(
        "gp",
        FittedGp,
        {
            let kernel = Kernel::rbf(Hyperparameter::new(1.0).within(0.5, 2.0))
                * Kernel::periodic(Hyperparameter::fixed(2.0), Hyperparameter::fixed(3.0));
            GaussianProcess::new(kernel.named("wave")).fit(X, Y)?
        },
        |own| of_process(&own)?,
        [0.525702, 0.142131, -3.19265]
    ),
    kind!(
        "gp-inducing",
        FittedGp,
        process(Approximation::inducing(2))?,
        |own| of_process(&own)?,
        [0.248217, 0.63342, -12.331105]
    ),
    kind!(
        "gp-hilbert",
        FittedGp,
        process(Approximation::hilbert(3))?,
        |own| of_process(&own)?,
        [0.43892, 0.412821, -3.990136]
    ),
    kind!(
        "gp-sampled",
        SampledGp,
        {
            GaussianProcess::new(Kernel::rbf([1.0, 1.0])).sample(
                X,
                Y,
                &Nuts::new().chains(2).draws(5).seed(1),
            )?
        },
        |own| [own.predict([[1.5, 1.0]])?.mean(), &own.draws().site("rbf.length_scale")?.mean()].concat(),
        [0.387779, 3.628612, 0.957685]
    ),
    kind!(
        "beta",
        ConjugateBeta,
        ConjugateBeta::new(1.0, 2.0)?.update(3, 10)?,
        |own| vec![own.alpha(), own.beta(), own.log_evidence()],
        [4.0, 9.0, -2.110213]
    ),
    kind!(
        "gamma",
        ConjugateGamma,
        ConjugateGamma::new(1.0, 2.0)?.update(3, 10)?,
        |own| vec![own.shape(), own.rate(), own.log_evidence()],
        [4.0, 12.0, -2.338724]
    ),
    kind!(
        "dirichlet",
        ConjugateDirichlet,
        ConjugateDirichlet::new([1.0, 2.0])?.update([3, 7])?,
        |own| vec![own.mean()[0], own.log_evidence()],
        [0.307692, -2.110213]
    ),
    kind!(
        "normal",
        ConjugateNormal,
        ConjugateNormal::new(0.0, 2.0, 1.0)?.update(Y)?,
        |own| vec![own.mean(), own.update(1.0)?.log_evidence()],
        [0.329412, -6.758382]
    ),
    kind!(
        "normal-inverse-gamma",
        NormalInverseGamma,
        NormalInverseGamma::new(0.0, 1.0, 2.0, 3.0)?.update(Y)?,
        |own| vec![own.mean(), own.update(1.0)?.log_evidence()],
        [0.28, -6.739255]
    ),
    kind!(
        "normal-inverse-wishart",
        NormalInverseWishart,
        NormalInverseWishart::new([0.0; 2], 1.0, 3.0, 2.0)?.update(X)?,
        |own| vec![own.mean()[0], own.update(X)?.log_evidence()],
        [1.2, -27.273581]
    ),
    kind!(
        "linear-regression",
        BayesianRegression,
        line()?,
        |own| [own.coefficients(), vec![own.update(X, Y)?.log_evidence()]].concat(),
        [-0.251429, -0.377143, 1.057143, -7.360764]
    ),
    kind!(
        "bandit",
        Bandit,
        {
            let arms: [Arm; 2] = [
                ConjugateNormal::new(0.0, 1.0, 1.0)?.into(),
                NormalInverseGamma::new(0.0, 1.0, 2.0, 3.0)?.into(),
            ];
            let mut bandit = Bandit::with_priors(arms)?.seed(1);
            let arm = bandit.choose();
            bandit.update(arm, 0.3).map(|()| bandit)?
        },
        |mut own| choices(|| Ok(own.choose()))?,
        [0.0, 1.0, 0.0, 0.0, 1.0, 1.0]
    ),
    kind!(
        "contextual-bandit",
        ContextualBandit,
        ContextualBandit::new(&line()?, 3)?.seed(1),
        |mut own| choices(|| own.choose(X[1]))?,
        [1.0, 2.0, 1.0, 2.0, 0.0, 0.0]
    ),
    kind!(
        "linear-bandit",
        LinearBandit,
        LinearBandit::new(line()?).seed(1),
        |mut own| choices(|| own.choose(X))?,
        [3.0, 3.0, 0.0, 0.0, 0.0, 3.0]
    ),
    kind!(
        "optimization",
        BayesianOptimization,
        {
            let space = [Dimension::real("rate", 0.01, 1.0).log(), Dimension::integer("depth", 1, 9)];
            let mut tuner = BayesianOptimization::maximize(space)?
                .acquisition(Acquisition::confidence_bound(1.5))
                .seed(1);
            tuner.ask_batch(4)?;
            tuner.tell(0, 0.5).and(tuner.fail(1)).and(tuner.tell(3, 0.7)).map(|()| tuner)?
        },
        |mut own| [own.ask()?.values(), own.best().map_or(&[], Trial::values)].concat(),
        [0.130652, 5.0, 0.534343, 1.0]
    ),
    kind!(
        "temperature",
        TemperatureScaling,
        TemperatureScaling::fit(X, [0, 0, 1, 0])?,
        |own| own.apply([[1.0, 0.0]])?.to_f64().to_vec(),
        [0.644451, 0.355549]
    ),
    kind!(
        "platt",
        PlattScaling,
        PlattScaling::fit(X, [1, 0, 1, 0])?,
        |own| own.apply([[1.5, 1.0]])?.to_f64().to_vec(),
        [0.477122, 0.522878]
    ),
    kind!(
        "isotonic",
        IsotonicScaling,
        IsotonicScaling::fit(Y, [0, 1, 0, 1])?,
        |own| own.apply([0.0, 0.7])?.to_f64().to_vec(),
        [0.3, 0.7]
    ),
    kind!(
        "mahalanobis",
        Mahalanobis,
        Mahalanobis::fit(X, [0, 0, 1, 1])?,
        |own| own.scores([[1.5, 1.0]])?,
        [15.111111]
    ),
    kind!(
        "ensemble",
        Regressor,
        Ensemble::new(network(2))
            .noise(Noise::input_dependent())
            .members(2)
            .epochs(9)
            .seed(1)
            .regress(X, Y)?,
        |own| of_regressor(own)?,
        [0.448216, 0.027684, 0.185169]
    ),
    kind!(
        "dropout",
        Regressor,
        McDropout::new(network(1)).concrete(true).noise(Noise::fixed(0.5)).epochs(9).seed(1).regress(X, Y)?,
        |own| of_regressor(own)?,
        [0.546234, 0.25, 0.002173]
    ),
    kind!(
        "swag",
        Regressor,
        Swag::new(network(1)).members(2).snapshots(3).epochs(9).seed(1).regress(X, Y)?,
        |own| of_regressor(own)?,
        [0.570823, 0.034753, 0.010422]
    ),
    kind!(
        "laplace",
        Regressor,
        LaplaceNetwork::new(network(1)).all_weights(true).epochs(9).seed(1).regress(X, Y)?,
        |own| of_regressor(own)?,
        [0.546888, 0.845016, 0.373451]
    ),
    kind!(
        "laplace-classifier",
        Classifier,
        LaplaceNetwork::new(network(2))
            .curvature(Curvature::Full)
            .predictive(LaplacePredictive::Probit)
            .epochs(9)
            .seed(1)
            .classify(X, [0, 0, 1, 0])?,
        |own| own.predict(&X[..1])?.probabilities().to_f64().to_vec(),
        [0.710381, 0.289619]
    ),
    kind!(
        "adapters",
        Regressor,
        {
            let base = Ensemble::new(network(1)).members(1).epochs(9).seed(1).regress(X, Y)?;
            BayesByBackprop::new(base.architecture()?.adapters(1)).epochs(9).seed(1).regress(X, Y)?
        },
        |own| of_regressor(own)?,
        [0.553968, 0.022125, 0.000008]
    ),
    kind!(
        "flow",
        TrainedFlow,
        FlowDensity::new(NormalizingFlow::spline().layers(2).hidden(2).bins(2)).epochs(9).seed(1).fit(X)?,
        |own| [own.log_density(&X[..1])?, own.generate(1, 1)?.to_f64().into_owned()].concat(),
        [-2.448208, 0.717246, 0.625493]
    ),
    kind!(
        "diffusion",
        Denoiser,
        Diffusion::new().hidden([3]).steps(4).epochs(9).seed(1).fit(X)?,
        |own| of_denoiser(&own)?,
        [-4.704914, 2.403486, 1.364211]
    ),
    kind!(
        "bayesian-flow",
        Denoiser,
        BayesianFlowNetwork::new().hidden([3]).steps(4).epochs(9).seed(1).fit(X)?,
        |own| of_denoiser(&own)?,
        [-7.7751, 1.965969, 0.478996]
    ),
];

fn first_version(kind: &Kind) -> std::path::PathBuf {
    fixture(&format!("{}-v1.safetensors", kind.name))
}

#[test]
fn a_loaded_model_is_the_one_that_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for Kind { name, save, load, .. } in KINDS {
        assert_eq!(save(file.path()).unwrap(), load(file.path()).unwrap(), "{name}");
        assert_error(load(&fixture("mixture-v1.safetensors")), ppl::ErrorKind::Io, &["it holds a"]);
    }
}

#[test]
fn files_of_the_first_version_give_the_answers_that_they_gave() {
    KINDS
        .iter()
        .for_each(|kind| assert_within(&(kind.load)(&first_version(kind)).unwrap(), kind.answers, 1e-6));
}

proptest! {
    #![proptest_config(seeded_cases(2000))]

    #[test]
    fn a_damaged_file_is_an_error_or_gives_numbers(kind in 0..KINDS.len(), mut edits in edits()) {
        // Edits that keep the length get past the container.
        edits.iter_mut().for_each(|edit| edit.1 = edit.2.len());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, damaged(&std::fs::read(first_version(&KINDS[kind])).unwrap(), &edits, usize::MAX)).unwrap();
        if let Ok(answers) = (KINDS[kind].load)(file.path()) {
            prop_assert!(answers.iter().all(|answer| !answer.is_nan()), "{answers:?}");
        }
    }
}
