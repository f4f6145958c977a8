//! Guides, models and settings that cannot work, and what their errors say.

use ppl::ErrorKind::{self, InvalidArgument, OutsideSupport, Shape, TooLarge, UnknownSite, Unsupported};
use ppl::Guide;
use ppl::prelude::*;

use super::{conjugate, normal_guide, seeded};
use crate::common::assert_error;

fn center() -> Value {
    param!("center", 0.5)
}

#[test]
fn a_guide_is_checked_against_the_model_before_the_first_step() {
    let model = Model::new(|| observe!("y", Normal::new(0.0, sample!("s", HalfNormal::new(1.0))), 1.0));
    let valid = || sample!("s", LogNormal::new(center(), 1.0));
    let refused = |guide: Model<'_, Value>, kind, words: &[&str]| {
        assert_error(seeded(guide).start(&model), kind, words)
    };
    refused(Model::new(center), UnknownSite, &["`s`", "the guide does not", "refusals.rs"]);
    refused(Model::new(|| valid() + sample!("t", Normal::new(0.0, 1.0))), UnknownSite, &["`t`", "no site"]);
    refused(Model::new(|| valid() + sample!("y", Normal::new(0.0, 1.0))), UnknownSite, &["`y`", "observes"]);
    refused(
        Model::new(|| valid() + observe!("y", Normal::new(0.0, 1.0), 1.0)),
        InvalidArgument,
        &["`y`", "data"],
    );
    refused(Model::new(|| sample!("s", LogNormal::new(center(), [1.0, 1.0]))), Shape, &["`s`", "[]", "[2]"]);
    refused(
        Model::new(|| sample!("s", Normal::new(center(), 1.0))),
        OutsideSupport,
        &["`s`", "Normal", "from 0 up"],
    );
    refused(Model::new(|| sample!("s", Poisson::new(center()))), OutsideSupport, &["`s`", "whole numbers"]);
    refused(Model::new(valid).mask(false), InvalidArgument, &["`s`", "masked in the guide", "same mask"]);
    refused(Model::new(|| param!("gap", f64::NAN)), OutsideSupport, &["`gap`", "this `param!` is NaN"]);
    refused(Model::new(|| sample!("s", HalfNormal::new(1.0))), Unsupported, &["nothing to infer"]);
}

#[test]
fn an_invalid_parameter_is_traced_to_the_guide() {
    let guide = Model::new(|| sample!("mu", Normal::new(0.0, param!("spread", -1.0))));
    assert_error(
        seeded(guide).run(&conjugate()),
        ErrorKind::Numerical,
        &["`mu`", "in the guide", "`scale`", "-1"],
    );
}

#[test]
fn a_param_is_the_same_wherever_it_is_met() {
    let with = |extra: fn() -> Value| Model::new(move || conjugate().call() + extra());
    let svi = seeded(normal_guide());
    assert_error(svi.start(&with(|| param!("center", [0.0, 1.0]))), Shape, &["`center`", "[2]"]);
    assert_error(svi.start(&with(|| param!("spread", 1.0))), InvalidArgument, &["`spread`", "supports"]);
    assert_error(
        svi.start(&with(|| param!("edge", 0.0, Support::non_negative()))),
        OutsideSupport,
        &["`edge`"],
    );
    assert_error(
        svi.start(&conjugate()).unwrap().step(&with(|| param!("new", 0.0))),
        Unsupported,
        &["`new`"],
    );
    let misspelt = svi.clone().init_params(&Params::from_iter([("centre", 1.0)]));
    assert_error(misspelt.start(&conjugate()), UnknownSite, &["`centre`", "`center`"]);
    let misshapen = svi.init_params(&Params::from_iter([("center", vec![1.0, 2.0])]));
    assert_error(misshapen.start(&conjugate()), Shape, &["`center`", "[2]"]);
}

fn local(mixed: bool) -> Model<'static> {
    Model::new(move || {
        plate!("row", 6, batch = 3, |rows| {
            let z = sample!("z", Normal::new(0.0, 1.0));
            observe!("y", Normal::new(if mixed { z - z.mean() } else { z }, 1.0), rows.indices());
        });
    })
}

#[test]
fn what_subsampling_rules_out_is_refused() {
    for guide in
        [Guide::from(AutoMultivariateNormal::new()), AutoLowRank::new(1).into(), AutoLaplace::new().into()]
    {
        assert_error(seeded(guide).start(&local(false)), Unsupported, &["`z`", "`AutoNormal`"]);
    }
    let streamed = Model::new(|| plate!("row", 3, total = 6, { sample!("z", Normal::new(0.0, 1.0)) }));
    assert_error(seeded(AutoNormal::new()).start(&streamed), Unsupported, &["`z`", "`row`", "`total`"]);
    let unscaled = Model::new(|| sample!("z", Normal::new(center(), 1.0).expand([3])));
    assert_error(seeded(unscaled).start(&local(false)), Shape, &["`z`", "3 of the 6 rows of `row`"]);

    let vast = Model::new(|| plate!("row", 1 << 40, batch = 2, |_| sample!("z", Normal::new(0.0, 1.0))));
    assert_error(seeded(AutoNormal::new()).start(&vast), TooLarge, &["`z`", "1099511627776"]);
    assert_error(seeded(&vast).start(&vast), TooLarge, &["`row`", "1099511627776"]);

    let weighted = seeded(AutoNormal::new()).objective(Elbo::importance_weighted(4));
    assert!(weighted.start(&local(false)).is_ok());
    assert_error(weighted.start(&local(true)), Unsupported, &["`y`", "several rows"]);
    let global = Model::new(|| (local(false).call(), sample!("mu", Normal::new(0.0, 1.0))));
    assert_error(weighted.start(&global), Unsupported, &["`mu`", "not in that plate"]);
}

#[test]
fn automatic_guides_refuse_what_they_cannot_cover() {
    let discrete = Model::new(|| sample!("k", Poisson::new(1.0)));
    assert_error(seeded(AutoNormal::new()).start(&discrete), Unsupported, &["`k`", "write a guide"]);
    let changing =
        Model::new(|| conjugate().call().gt(1.5).is_true().then(|| sample!("more", Normal::new(0.0, 1.0))));
    assert_error(seeded(AutoNormal::new()).run(&changing), Unsupported, &["`more`", "change"]);
    let wide = Model::new(|| sample!("x", Normal::new(0.0, 1.0).expand([100_000])));
    assert_error(seeded(AutoMultivariateNormal::new()).start(&wide), TooLarge, &["100000", "`AutoLowRank`"]);
    assert_error(seeded(AutoLowRank::new(4000)).start(&wide), TooLarge, &["rank"]);
    let ridge = Model::new(|| {
        conjugate().call();
        observe!(
            "sum",
            Normal::new(
                sample!("a", Flat::on(Support::real())) + sample!("b", Flat::on(Support::real())),
                1.0
            ),
            0.0
        );
    });
    assert_error(
        seeded(AutoLaplace::new()).steps(200).run(&ridge),
        ErrorKind::Numerical,
        &["`b`", "positive definite"],
    );
}

#[test]
fn settings_out_of_range_are_named() {
    let svi = || seeded(AutoNormal::new());
    let adam = || Optimizer::adam(0.1);
    for (svi, word) in [
        (svi().steps(0), "`steps`"),
        (svi().max_steps(0), "`max_steps`"),
        (svi().optimizer(Optimizer::adam(f64::NAN)), "`learning_rate`"),
        (svi().optimizer(adam().betas(0.9, 1.0)), "`betas`"),
        (svi().optimizer(adam().epsilon(0.0)), "`epsilon`"),
        (svi().optimizer(adam().clip_norm(-1.0)), "`clip_norm`"),
        (svi().optimizer(adam().averaged(0.0)), "`averaged`"),
        (svi().optimizer(adam().schedule(Schedule::step(2.0, 10))), "`factor`"),
        (svi().optimizer(adam().schedule(Schedule::exponential(0.5, 0))), "`steps`"),
        (svi().optimizer(Optimizer::adamw(0.1, -1.0)), "`decay`"),
        (svi().optimizer(Optimizer::sgd(0.1).momentum(1.0)), "`momentum`"),
        (svi().optimizer(Optimizer::sgd(0.1).betas(0.9, 0.99)), "SGD"),
        (svi().objective(Elbo::new().particles(0)), "`particles`"),
        (svi().objective(Elbo::renyi(1.0, 4)), "`alpha`"),
        (svi().objective(Elbo::renyi(-1.0, 4)), "`alpha`"),
        (svi().objective(Elbo::importance_weighted(4).analytic_kl(true)), "`analytic_kl`"),
        (seeded(AutoNormal::new().init_scale(0.0)), "`init_scale`"),
        (seeded(AutoNormal::new().init(Init::uniform(-1.0))), "radius"),
        (seeded(AutoLowRank::new(0)), "`rank`"),
    ] {
        assert_error(svi.start(&conjugate()), InvalidArgument, &[word]);
    }
    let mut run = svi().steps(10).start(&conjugate()).unwrap();
    assert_error(run.advance(11), InvalidArgument, &["after 10 steps"]);
    assert_error(run.step_with(&conjugate(), &normal_guide()), InvalidArgument, &["automatic guide"]);
}

#[test]
fn a_fit_refuses_questions_that_have_no_answer() {
    let point = seeded(AutoDelta::new()).steps(1).run(&conjugate()).unwrap();
    assert_error(point.pareto_k(1000), Unsupported, &["point estimate"]);
    assert_error(point.center("nu"), UnknownSite, &["`center`", "`nu`", "`mu`"]);
    let written = seeded(normal_guide()).steps(1).run(&conjugate()).unwrap();
    assert_error(written.center("mu"), Unsupported, &["`mu`", "`sample`"]);
    assert_error(written.pareto_k(10), InvalidArgument, &["at least 100"]);
}
