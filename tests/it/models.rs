//! Sites, plates and the errors of mistaken models.

use ppl::prelude::*;
use ppl::{ErrorKind, SiteKind};

use crate::common::{LN_ROOT_TAU, assert_close, assert_error, assert_moments, normal_log_density};

#[model]
fn observed(mean: Array, y: Array) {
    observe!("y", Normal::new(mean, 1.0), y);
}

#[test]
fn observed_data_is_never_broadcast() {
    let vector = Array::from(vec![1.0, 2.0, 3.0]);
    let column = vector.reshape([3, 1]).unwrap();
    assert_close(observed(vector.clone(), vector.clone()).trace().unwrap().log_joint(), -2.756_815_60);
    for model in [observed(vector.clone(), column.clone()), observed(column, vector.clone())] {
        assert_error(model.trace(), ErrorKind::Shape, &["`y`", "[3]", "[3, 1]", file!()]);
    }
    assert_error(observed(vector.clone(), 1.0.into()).trace(), ErrorKind::Shape, &["`y`", "[3]", "[]"]);
    assert_close(observed(2.0.into(), vector).trace().unwrap().log_joint(), -1.0 - 3.0 * LN_ROOT_TAU);

    let plated =
        Model::new(|| plate!("row", 3, { observe!("y", Normal::new(0.0, 1.0), [1.0, 2.0, 3.0, 4.0]) }));
    assert_error(plated.trace(), ErrorKind::Shape, &["`y`", "[row: 3]", "[4]"]);
}

#[test]
fn a_name_used_twice_is_an_error_naming_both_kinds() {
    let twice = |second: fn() -> Value| Model::new(move || sample!("w", Normal::new(0.0, 1.0)) + second());
    type Case = (fn() -> Value, &'static str);
    let seconds: [Case; 4] = [
        (|| sample!("w", Normal::new(0.0, 1.0)), "`sample!`"),
        (|| deterministic!("w", 1.0), "`deterministic!`"),
        (|| param!("w", 1.0), "`param!`"),
        (|| sample!(("w", 0), Normal::new(0.0, 1.0)), "`w[0]`"),
    ];
    for (second, word) in seconds {
        assert_error(twice(second).trace(), ErrorKind::DuplicateSite, &["`w`", "`sample!`", word]);
        assert_error(Nuts::new().run(&twice(second)), ErrorKind::DuplicateSite, &["`w`", word]);
    }
}

#[test]
fn a_misspelt_name_is_an_error_listing_the_sites() {
    let model = Model::new(|| sample!("mu", Normal::new(0.0, 1.0)) * sample!("sigma", HalfNormal::new(1.0)));
    let outcomes = [
        Nuts::new().run(&model.condition("sigam", 1.0)),
        Nuts::new().run(&model.substitute("sigam", 1.0)),
        Nuts::new().run(&model.block(["sigam"])),
        Nuts::new().run(&model.mask_site("sigam", false)),
        Nuts::new().init(Init::new().value("sigam", 1.0)).run(&model),
        Nuts::new().keep(["mu", "sigam"]).run(&model),
        Predictive::prior(1).keep(["sigam"]).run(&model),
    ];
    for outcome in outcomes {
        assert_error(outcome, ErrorKind::UnknownSite, &["`sigam`", "`mu`, `sigma`"]);
    }
}

#[model]
fn with_gap(y: [f64; 3], present: [bool; 3]) {
    let mu = sample!(Normal::new(0.0, 1.0));
    observe!("y", Normal::new(mu, 1.0).mask(present), y);
}

#[test]
fn a_masked_entry_may_hold_anything() {
    let present = [true, false, true];
    let reference = Nuts::new().seed(1).run(&with_gap([1.0, 0.0, 3.0], present)).unwrap();
    assert_moments(&reference, "mu", &[4.0 / 3.0], &[0.577_350_27]);
    for gap in [f64::NAN, f64::INFINITY, -100.0] {
        let y = [1.0, gap, 3.0];
        for model in [with_gap(y, present), with_gap(y, [true; 3]).mask_site("y", present)] {
            assert_close(model.substitute("mu", 0.5).trace().unwrap().log_joint(), -6.131_815_60);
            // The same draws, bit for bit, need the same gradients.
            let fit = Nuts::new().seed(1).run(&model).unwrap();
            assert_eq!(
                fit.site("mu").unwrap().values().unwrap(),
                reference.site("mu").unwrap().values().unwrap()
            );
        }
    }
    let unmasked = Nuts::new().run(&with_gap([1.0, f64::NAN, 3.0], [true; 3]));
    assert_error(unmasked, ErrorKind::OutsideSupport, &["`y`", "index 1", "NaN", "mask"]);
}

#[test]
fn data_outside_the_support_is_an_error_under_inference() {
    type Case = (fn(Value) -> Dist, [f64; 2], &'static str);
    let cases: [Case; 5] = [
        (|p| Poisson::new(p).into(), [2.0, -1.0], "whole numbers from 0 up"),
        (|p| Poisson::new(p).into(), [2.0, 1.5], "whole numbers from 0 up"),
        (|p| Exponential::new(p).into(), [0.3, -0.5], "from 0 up"),
        (|p| Bernoulli::new(p).into(), [1.0, 2.0], "whole numbers from 0 to 1"),
        (|_| Uniform::new(0.0, 1.0).into(), [0.5, 7.0], "from 0 to 1"),
    ];
    for (family, data, support) in cases {
        let model = Model::new(move || observe!("y", family(sample!("p", Beta::new(2.0, 2.0))), data));
        let words = ["`y`", "index 1", &format!("value {}", data[1]), support];
        assert_error(Nuts::new().run(&model), ErrorKind::OutsideSupport, &words);
        assert_error(Svi::new(AutoNormal::new()).run(&model), ErrorKind::OutsideSupport, &words);
    }
}

#[model]
fn ratings(y: [[f64; 2]; 2]) -> Value {
    let ability = plate!("person", 2, { sample!("ability", Normal::new(0.0, 1.0)) });
    plate!("item", 2, {
        let ease = sample!(Normal::new(0.0, 1.0));
        factor!("penalty", -1.0);
        sample!("loadings", Normal::new([0.0, 1.0, 2.0], 1.0).expand([3]));
        plate!("person", 2, { observe!("y", Normal::new(ability + ease, 1.0), y) })
    })
}

#[test]
fn a_site_has_an_axis_for_each_plate_outermost_first() {
    let y = [[1.0, 2.0], [30.0, 40.0]];
    let trace = ratings(y).substitute("ability", [1.0, 2.0]).substitute("ease", [0.0, 30.0]).trace().unwrap();
    let site = trace.site("y").unwrap();
    assert_eq!(
        (site.axes(), site.kind()),
        (&["item".to_owned(), "person".to_owned()][..], SiteKind::Observe)
    );
    assert_close(site.log_prob(), -0.5 * (1.0 + 64.0) - 4.0 * LN_ROOT_TAU);
    assert_eq!(trace.site("loadings").unwrap().value().shape(), [2, 3]);
    assert_eq!(trace.site("penalty").unwrap().log_prob(), -2.0);
    assert_eq!(trace.read(*trace.output()).unwrap().to_string(), "[[1, 2], [30, 40]]");
}

#[test]
fn plates_that_do_not_fit_are_errors() {
    let effect = || plate!("group", 3, { sample!("effect", Normal::new(0.0, 1.0)) });
    let stray = Model::new(move || {
        let effect = effect();
        plate!("row", 3, { sample!("y", Normal::new(effect, 1.0)) })
    });
    assert_error(stray.trace(), ErrorKind::Shape, &["`y`", "`group`", "take"]);
    let nested = Model::new(move || plate!("group", 3, { effect() }));
    assert_error(nested.trace(), ErrorKind::Shape, &["`group`", "same name"]);
    let vector = Model::new(|| plate!("row", 3, { sample!("z", Normal::new([0.0, 1.0], 1.0)) }));
    assert_error(vector.trace(), ErrorKind::Shape, &["`z`", "`location`", "[2]", "[row: 3]", "expand"]);
}

#[test]
fn an_empty_plate_adds_nothing() {
    let model = Model::new(|| {
        let mu = sample!("mu", Normal::new(1.0, 2.0));
        plate!("row", 0, {
            observe!("y", Normal::new(mu + sample!("z", Normal::new(0.0, 1.0)), 1.0), Vec::<f64>::new())
        })
    });
    assert_close(model.substitute("mu", 0.0).trace().unwrap().log_joint(), normal_log_density(0.0, 1.0, 2.0));
    assert_moments(&Nuts::new().seed(1).run(&model).unwrap(), "mu", &[1.0], &[2.0]);
}

#[test]
fn the_first_error_wins_and_a_loop_on_a_failed_site_ends() {
    let model = Model::new(|| {
        let mut total = Value::from([1.0, 2.0]) + [1.0, 2.0, 3.0];
        while !total.gt(10.0).is_true() {
            total += sample!("step", Normal::new(0.0, -1.0));
        }
    });
    assert_error(model.trace(), ErrorKind::Shape, &["[2]", "[3]"]);
}

#[test]
fn runaway_recursion_is_refused() {
    #[model]
    fn endless(depth: usize) {
        endless(depth + 1).call();
    }
    assert_error(endless(0).trace(), ErrorKind::TooLarge, &["1000 deep"]);
}

#[test]
fn a_panic_in_a_model_is_passed_on_and_leaves_no_run_behind() {
    assert!(
        std::panic::catch_unwind(|| Model::<()>::new(|| panic!("from the model")).trace().is_ok()).is_err()
    );
    assert_eq!(ppl::eval(|| Value::from([1.0]).sum()).unwrap().item().unwrap(), 1.0);
}
