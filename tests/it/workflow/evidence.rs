use ppl::prelude::*;
use ppl::{ErrorKind, ModelEvidence};
use statrs::function::gamma::ln_gamma;

use super::{level, level_posterior};
use crate::common::{assert_error, normal_log_density};

const Y: [f64; 4] = [-1.0, 0.5, 2.0, 0.3];

fn level_evidence(prior_sd: f64) -> f64 {
    let next = |i: usize| {
        let (mean, variance) = level_posterior(prior_sd, &Y[..i]);
        normal_log_density(Y[i], mean, (1.0 + variance).sqrt())
    };
    (0..4).map(next).sum()
}

fn bridged(model: &Model<'_>, seed: u64) -> ppl::Result<ModelEvidence> {
    BridgeSampling::new().seed(seed).run(&Nuts::new().seed(seed).run(model)?, model)
}

#[test]
fn bridge_sampling_finds_known_evidence_on_every_support() -> ppl::Result<()> {
    let shares = Model::new(|| {
        _ = observe!("k", Categorical::new(sample!("p", Dirichlet::new([1.0, 2.0, 3.0]))), [0, 0, 2])
    });
    let rate = Model::new(|| _ = observe!("n", Poisson::new(sample!("rate", Gamma::new(0.5, 1.0))), [0, 1]));
    let labelled = Model::new(|| {
        let mean = sample!("mu", Normal::new(0.0, 1.0)) + 2.0 * sample!("z", Bernoulli::new(0.3));
        observe!("y", Normal::new(mean, 1.0), 1.5);
    });
    // With no data the evidence is 1, whatever the coordinates.
    let unobserved = Model::new(|| {
        let scale = sample!("scale", LogNormal::new(0.0, 0.5));
        sample!("x", Normal::new(0.0, scale).expand([3]).mask([true, false, true]));
        sample!("angle", VonMises::new(1.0, 4.0));
        sample!("part", Uniform::new(0.0, scale));
    });
    let mixed = |z: f64| normal_log_density(1.5, 2.0 * z, 2_f64.sqrt()).exp();
    let cases = [
        (level(3.0, &Y), level_evidence(3.0)),
        (shares, (1.0_f64 / 6.0 * 2.0 / 7.0 * 3.0 / 8.0).ln()),
        (rate, ln_gamma(1.5) - ln_gamma(0.5) - 1.5 * 3_f64.ln()),
        (labelled.enumerate("z"), (0.7 * mixed(0.0) + 0.3 * mixed(1.0)).ln()),
        (unobserved.non_centered(), 0.0),
    ];
    for (model, exact) in cases {
        let found = bridged(&model, 1)?;
        assert!(
            found.se.is_some_and(|se| se < 0.03 && (found.log - exact).abs() < 4.0 * se),
            "{found} against {exact}"
        );
    }
    Ok(())
}

#[test]
fn hundreds_of_correlated_coordinates_are_bridged() -> ppl::Result<()> {
    let model =
        Model::new(|| _ = sample!("x", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 1.0).expand([300])));
    let found = bridged(&model, 1)?;
    assert!(found.se.is_some_and(|se| se < 0.2 && found.log.abs() < 4.0 * se), "{found}");
    Ok(())
}

#[test]
fn the_errors_are_those_of_repeated_runs() -> ppl::Result<()> {
    let funnel = Model::new(|| {
        _ = sample!("x", StudentT::new(6.0, sample!("mean", Exponential::new(1.0)), 1.0).expand([3]))
    });
    let (mut bridge, mut smc) = (0.0, 0.0);
    let square = |found: ModelEvidence, exact: f64| ((found.log - exact) / found.se.unwrap()).powi(2) / 20.0;
    for seed in 0..20 {
        bridge += square(bridged(&funnel, seed)?, 0.0);
        smc += square(
            Smc::new().chains(12).particles(100).seed(seed).run(&level(3.0, &Y))?.evidence()?,
            level_evidence(3.0),
        );
    }
    // The central 99.9% of a chi-square with 20 degrees of freedom, over 20, widened for errors that are themselves estimates.
    assert!([bridge, smc].iter().all(|own| (0.25..3.2).contains(own)), "{bridge} and {smc}");
    Ok(())
}

#[test]
fn a_bayes_factor_is_a_ratio_of_evidences() -> ppl::Result<()> {
    let factor =
        bridged(&level(10.0, &Y), 1)?.over(&Smc::new().chains(16).seed(1).run(&level(0.5, &Y))?.evidence()?);
    assert!(
        (factor.log - (level_evidence(10.0) - level_evidence(0.5))).abs() < 4.0 * factor.se.unwrap(),
        "{factor}"
    );
    assert!(factor.to_string().contains("second model"), "{factor}");
    Ok(())
}

#[test]
fn what_has_no_evidence_is_refused() -> ppl::Result<()> {
    let (flat, model) =
        (Model::new(|| _ = observe!("y", Normal::new(sample!("mu", Flat::new()), 1.0), Y)), level(1.0, &Y));
    assert_error(bridged(&flat, 1), ErrorKind::Unsupported, &["`mu`", "flat"]);
    assert_error(
        BridgeSampling::new().run(&Pathfinder::new().seed(1).run(&model)?, &model),
        ErrorKind::Unsupported,
        &["pathfinder"],
    );
    let few = Nuts::new().draws(10).seed(1).run(&model)?;
    assert_error(BridgeSampling::new().run(&few, &model), ErrorKind::InvalidArgument, &["40"]);
    assert_error(few.evidence(), ErrorKind::Unsupported, &["BridgeSampling"]);
    Ok(())
}
