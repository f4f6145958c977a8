//! Models and settings that a method cannot take.

use ppl::ErrorKind::{InvalidArgument, Shape, TooLarge, UnknownSite, Unsupported};
use ppl::prelude::*;

use super::known;
use crate::common::assert_error;

#[test]
fn a_flat_prior_cannot_be_drawn_from() {
    let model = Model::new(|| observe!("y", Normal::new(sample!("mu", Flat::new()), 1.0), 1.0));
    for fit in [
        Smc::new().run(&model),
        Importance::new().run(&model),
        TraceMh::new().run(&model),
        ParticleFilter::new().run(&model),
    ] {
        assert_error(fit, Unsupported, &["site `mu`", "Flat", "`Nuts`"]);
    }
}

#[test]
fn a_model_with_no_latents_is_refused() {
    let model = Model::new(|| observe!("y", Normal::new(0.0, 1.0), 1.0));
    let fits = [
        Gibbs::new().run(&model),
        Smc::new().run(&model),
        Importance::new().run(&model),
        TraceMh::new().run(&model),
        ParticleFilter::new().run(&model),
        Pathfinder::new().run(&model),
        Map::new().run(&model).map(|optimum| optimum.draws().clone()),
    ];
    fits.into_iter().for_each(|fit| _ = assert_error(fit, Unsupported, &["nothing to infer"]));
}

#[test]
fn a_model_with_every_latent_summed_out_needs_no_moves() {
    let model = Model::new(|| sample!("z", Bernoulli::new(0.3))).enumerate("z");
    let fits = [
        Gibbs::new().seed(1).run(&model),
        Chees::new().seed(1).run(&model),
        Sgld::new().seed(1).run(&model),
        Smc::new().seed(1).run(&model),
        Pathfinder::new().seed(1).run(&model),
        LaplaceApproximation::new().seed(1).run(&model),
        Svgd::new().seed(1).run(&model),
    ];
    fits.into_iter().for_each(|fit| super::assert_means(&fit.unwrap(), "z", &[0.3]));
    assert_eq!(Map::new().run(&model).unwrap().value("z").unwrap().item().unwrap(), 0.0);
}

#[test]
fn a_method_names_the_site_that_it_cannot_take() {
    let one = Model::new(|| sample!("x", Normal::new(0.0, 1.0)));
    assert_error(Microcanonical::new().run(&one), Unsupported, &["site `x`", "two coordinates", "`Nuts`"]);
    assert_error(
        Svgd::new().init(Init::uniform(0.0)).run(&one),
        InvalidArgument,
        &["site `x`", "never part"],
    );
    assert_error(RiemannianHmc::new().metric(|_| [1.0, 2.0].into()).run(&one), Shape, &["[2]", "[1, 1]"]);
    assert_error(
        RiemannianHmc::new().metric(|at| 0.0 * at).run(&one),
        ppl::ErrorKind::Numerical,
        &["positive definite"],
    );

    let wide = Model::new(|| sample!("x", Normal::new(0.0, 1.0).expand([5000])));
    assert_error(RiemannianHmc::new().run(&wide), TooLarge, &["site `x`", "5000", "`Nuts`"]);
    assert_error(LaplaceApproximation::new().run(&wide), TooLarge, &["site `x`", "5000", "`Pathfinder`"]);

    let decay = Model::new(|| {
        let rate = sample!("rate", HalfNormal::new(1.0));
        observe!("y", Normal::new(Ode::new(|_, x| -rate * x).solve(1.0, 0.0, [1.0]), 0.1), [0.5]);
    });
    assert_error(
        RiemannianHmc::new().run(&decay),
        Unsupported,
        &["site `y`", "three derivatives", "`metric`"],
    );

    let local = Model::new(|| plate!("row", 10, batch = 2, |_| sample!("own", Normal::new(0.0, 1.0))));
    assert_error(Sgld::new().run(&local), Unsupported, &["site `own`", "`Svi`"]);

    let discrete = known("discrete").model;
    assert_error(ParticleMarginalMh::new(["z"]).run(&discrete), Unsupported, &["site `z`", "filter"]);
    assert_error(ParticleMarginalMh::new(["nu"]).run(&discrete), UnknownSite, &["`nu`", "`mu`"]);
    assert_error(
        Gibbs::new().init(Init::pathfinder()).run(&discrete),
        Unsupported,
        &["site `z`", "`Init::new()`"],
    );
    let sometimes = Model::new(|| {
        sample!("flag", Bernoulli::new(0.99)).is_true().then(|| sample!("x", Normal::new(0.0, 1.0)))
    });
    assert_error(
        ParticleMarginalMh::new(["x"]).seed(1).run(&sometimes),
        Unsupported,
        &["site `x`", "every run"],
    );
}

#[test]
fn settings_out_of_range_are_named() {
    let model = known("series").model;
    let fits = [
        ("`chains` is 3", Chees::new().chains(3).run(&model)),
        ("`particles` is 1", Smc::new().particles(1).run(&model)),
        ("`target_ess` is 1", Smc::new().target_ess(1.0).run(&model)),
        ("`moves` is 0", Smc::new().moves(0).run(&model)),
        ("`particles` is 0", ParticleGibbs::new().particles(0).run(&model)),
        ("`resample_below` is NaN", ParticleFilter::new().resample_below(f64::NAN).run(&model)),
        ("`steps` is 0", Metropolis::new().steps(0).run(&model)),
        ("`steps` is 0", TraceMh::new().steps(0).run(&model)),
        ("`friction` is 2", Sghmc::new().friction(2.0).run(&model)),
        ("`relative_step` is 0", Sgld::new().relative_step(0.0).run(&model)),
        ("`sharpness` is -1", RiemannianHmc::new().sharpness(-1.0).run(&model)),
        ("`paths` is 0", Pathfinder::new().paths(0).run(&model)),
        ("`history` is 0", Pathfinder::new().history(0).run(&model)),
        ("`restarts` is 0", LaplaceApproximation::new().restarts(0).run(&model)),
        ("`particles` is 1", Svgd::new().particles(1).run(&model)),
        ("`draws` is 0", Importance::new().draws(0).run(&model)),
    ];
    fits.into_iter().for_each(|(words, fit)| _ = assert_error(fit, InvalidArgument, &[words]));
    assert_error(ParticleFilter::new().particles(usize::MAX).run(&model), TooLarge, &["`particles`"]);
    assert_error(Smc::new().particles(1 << 40).run(&model), TooLarge, &["`particles`"]);
}

#[test]
fn an_ordered_latent_of_unlike_entries_cannot_be_weighed() {
    let model = Model::new(|| {
        let gap = sample!("gap", HalfNormal::new(2.0));
        sample!("x", Normal::new(gap * [0.0, 1.0], 1.0).ordered());
    });
    for fit in [
        Smc::new().run(&model),
        Importance::new().run(&model),
        TraceMh::new().run(&model),
        ParticleFilter::new().run(&model),
    ] {
        assert_error(fit, Unsupported, &["site `x`", "`ordered`", "`Nuts`"]);
    }
}
