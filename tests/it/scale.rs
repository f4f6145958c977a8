//! Very long and very deep models, on a test thread's small stack.

use ppl::prelude::*;

use crate::common::{assert_close, assert_moments, normal_log_density};

fn one_step() -> Nuts {
    Nuts::new().chains(1).warmup(0).draws(1).step_size(1e-6).max_depth(1).seed(1)
}

#[test]
fn a_million_scalar_sites() {
    let data = |t: usize| (t % 1013) as f64 / 500.0;
    let model = Model::new(move || {
        for t in 0..500_000 {
            observe!(("y", t), Normal::new(sample!(("x", t), Normal::new(0.0, 1.0)), 2.0), data(t));
        }
    });
    let fit = one_step().run(&model).unwrap();
    let x = fit.site("x").unwrap().values().unwrap();
    let term = |(t, &x): (usize, &f64)| normal_log_density(x, 0.0, 1.0) + normal_log_density(data(t), x, 2.0);
    assert_close(fit.transitions()[0][0].lp, x.to_f64().iter().enumerate().map(term).sum());
}

#[test]
fn a_very_deep_chain_of_operations() {
    let model = Model::new(|| {
        let x = sample!("x", Normal::new(0.0, 1.0).expand([5]));
        let deep = |start: Value| (0..100_000).fold(start, |level, _| (level + 1e-3).sin());
        factor!("deep", deep(x).sum() + deep(x.at(0)));
    });
    let fit = one_step().run(&model).unwrap();
    let x = fit.site("x").unwrap().mean();
    let deep = |start: f64| (0..100_000).fold(start, |level: f64, _| (level + 1e-3).sin());
    let expected = x.iter().map(|&x| normal_log_density(x, 0.0, 1.0) + deep(x)).sum::<f64>() + deep(x[0]);
    assert_close(fit.transitions()[0][0].lp, expected);
    assert_close(model.substitute("x", &x).trace().unwrap().log_joint(), expected);
    assert!(model.seed(1).trace().unwrap().log_joint().is_finite());
}

#[test]
fn handlers_added_in_a_long_loop() {
    let model = Model::new(|| {
        let mu = sample!("mu", Flat::new());
        (0..1600_usize).for_each(|t| _ = sample!(("y", t), Normal::new(mu, 4.0)));
    });
    let conditioned = (0..1600_usize).fold(model, |model, t| model.condition(("y", t), (t % 2) as f64));
    assert_moments(&Nuts::new().seed(1).run(&conditioned).unwrap(), "mu", &[0.5], &[0.1]);
}
