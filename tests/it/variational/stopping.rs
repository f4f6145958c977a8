//! When a fit stops, and what it says of itself.

use ppl::CancelToken;
use ppl::prelude::*;

use super::{assert_near, conjugate, normal_guide, numbers, seeded};

fn raised(model: Model<'static, Value>, constant: f64) -> Model<'static> {
    Model::new(move || {
        model.call();
        factor!("constant", constant);
    })
}

fn far_away() -> Model<'static, Value> {
    Model::new(|| observe!("y", Normal::new(sample!("mu", Normal::new(0.0, 1000.0)), 1.0), 500.0))
}

#[test]
fn a_fit_whose_best_bound_is_zero_stops_early() {
    let optimizers = [Optimizer::default(), Optimizer::adam(0.002), Optimizer::sgd(0.002)];
    for (optimizer, analytic) in
        optimizers.iter().flat_map(|optimizer| [(optimizer, true), (optimizer, false)])
    {
        let start = Params::from_iter([("center", 2.0), ("spread", 0.1)]);
        let svi = seeded(normal_guide()).init_params(&start).optimizer(optimizer.clone());
        let svi = svi.objective(Elbo::new().particles(4).analytic_kl(analytic)).max_steps(100_000);
        let [plain, shifted] = [0.0, 1e6].map(|constant| {
            svi.run(&raised(Model::new(|| sample!("mu", Normal::new(0.0, 1.0))), constant)).unwrap()
        });
        assert!(plain.converged() && plain.steps() <= 20_000, "{optimizer:?}: {plain:?}");
        assert!(shifted.converged() && shifted.steps() == plain.steps(), "{optimizer:?}: {shifted:?}");
        assert_near(&[numbers(&plain, "center")[0], numbers(&plain, "spread")[0]], &[0.0, 1.0], 0.1);
    }
}

#[test]
fn a_fit_that_is_still_on_its_way_says_so() {
    for constant in [0.0, 1e6] {
        for optimizer in
            [Optimizer::adam(0.01), Optimizer::default().learning_rate(0.01), Optimizer::sgd(1e-5)]
        {
            let svi = seeded(normal_guide()).optimizer(optimizer).max_steps(2000);
            let fit = svi.run(&raised(far_away(), constant)).unwrap();
            assert!(!fit.converged() && fit.losses().len() == 2000, "{fit:?}");
            assert!((5.0..21.0).contains(&numbers(&fit, "center")[0]));
        }
    }
    assert!(!seeded(normal_guide()).steps(20).run(&conjugate()).unwrap().converged());
}

#[test]
fn a_drift_that_the_loss_is_too_noisy_to_show_is_seen() {
    let model = Model::new(|| {
        conjugate().call();
        observe!("wide", Normal::new(param!("slow", 0.0), 1e4), 1e4);
    });
    assert!(
        !seeded(normal_guide()).optimizer(Optimizer::adam(0.01)).steps(4000).run(&model).unwrap().converged()
    );
}

#[test]
fn rows_that_are_seldom_visited_are_not_taken_to_have_settled() {
    let model = Model::new(|| plate!("row", 500, batch = 1, |_| sample!("z", Normal::new(30.0, 1.0))));
    let fit = seeded(AutoDelta::new()).steps(2000).run(&model).unwrap();
    assert!(numbers(&fit, "z").iter().all(|&z| z < 20.0) && !fit.converged());
}

#[test]
fn the_default_goes_on_for_another_round_when_one_is_not_enough() {
    let model = Model::new(|| sample!("mu", Normal::new(900.0, 1.0)));
    let fit = seeded(AutoNormal::new()).run(&model).unwrap();
    assert!(fit.converged() && fit.steps() > 20_000, "{fit:?}");
    assert_near(&numbers(&fit, "mu"), &[900.0], 0.01);
}

#[test]
fn a_cancelled_run_keeps_what_it_has() {
    let token = CancelToken::new();
    let mut run = seeded(normal_guide()).cancel_with(&token).start(&conjugate()).unwrap();
    run.advance(3000).unwrap();
    token.cancel();
    let fit = run.run_to_end().unwrap();
    assert!(fit.steps() == 3000 && !fit.converged(), "{fit:?}");
}
