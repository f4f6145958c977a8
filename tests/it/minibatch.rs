//! Plates that hold a batch of their rows.

use ppl::ErrorKind;
use ppl::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::{assert_close, assert_error, assert_moments, normal_log_density};

const Y: [f64; 10] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0];
const FULL: f64 = -114.608_323_9;

#[model]
fn location(y: Option<&[f64]>, batch: usize) {
    let mu = sample!(Normal::new(0.0, 1.0));
    plate!("row", 10, batch = batch, |rows| {
        observe!("y", Normal::new(mu, 1.0), rows.take(y));
    });
}

#[model]
fn streamed(y: &[f64], total: usize) {
    let mu = sample!(Normal::new(0.0, 1.0));
    plate!("row", y.len(), total = total, {
        observe!("y", Normal::new(mu, 1.0), y);
    });
}

fn log_joint_at_two(model: &Model) -> f64 {
    model.substitute("mu", 2.0).trace().unwrap().log_joint()
}

#[test]
fn a_batch_is_scaled_and_the_prior_is_not() {
    let model = location(Some(&Y), 4);
    assert_close(log_joint_at_two(&model), FULL);
    assert_close(log_joint_at_two(&model.subsample("row", [0, 3, 6, 9])), -129.608_323_9);
    assert_close(log_joint_at_two(&model.subsample("row", [8, 9])), -294.608_323_9);
    assert_close(log_joint_at_two(&streamed(&Y[8..], 10)), -294.608_323_9);
    assert_close(log_joint_at_two(&streamed(&Y, 10)), FULL);
    assert_close(log_joint_at_two(&location(Some(&Y), 99)), FULL);
}

#[test]
fn the_mean_over_all_batches_is_the_full_density() {
    let batches = (0..1_usize << 10).filter(|set| set.count_ones() == 4);
    let total = batches.map(|set| {
        let rows: Vec<usize> = (0..10).filter(|row| set >> row & 1 == 1).collect();
        log_joint_at_two(&location(Some(&Y), 4).subsample("row", rows))
    });
    assert_close(total.sum::<f64>() / 210.0, FULL);
}

proptest! {
    #![proptest_config(Config { cases: 50, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_rows_stand_for_the_whole_plate(rows in prop::collection::vec(0..10_usize, 1..25)) {
        let mean = rows.iter().map(|&row| normal_log_density(Y[row], 2.0, 1.0)).sum::<f64>() / rows.len() as f64;
        let found = log_joint_at_two(&location(Some(&Y), 4).subsample("row", rows));
        assert_close(found, normal_log_density(2.0, 0.0, 1.0) + 10.0 * mean);
    }
}

#[test]
fn handlers_take_arrays_for_the_whole_plate() {
    let model = location(None, 4).condition("y", Y).subsample("row", [0, 3, 6, 9]);
    assert_close(log_joint_at_two(&model), -129.608_323_9);
    let only_three = model.mask_site("y", Y.map(|y| y == 4.0));
    assert_close(log_joint_at_two(&only_three), 3.5 * normal_log_density(2.0, 0.0, 1.0));
}

#[test]
fn samplers_and_prediction_use_all_rows() {
    let fit = Nuts::new().seed(1).run(&location(Some(&Y), 2)).unwrap();
    assert_moments(&fit, "mu", &[5.0], &[11.0_f64.powf(-0.5)]);
    let predicted = Predictive::new(&fit).seed(1).run(&location(None, 2)).unwrap();
    assert_eq!(predicted.site("y").unwrap().mean().len(), 10);
}

#[test]
fn nested_plates_multiply_and_entering_again_gives_the_same_rows() {
    #[model]
    fn table(y: [[u8; 3]; 4]) {
        let ability = plate!("person", 3, batch = 2, |people| {
            let ability = deterministic!(people.indices());
            ability + 0.0
        });
        plate!("item", 4, batch = 1, |items| {
            plate!("person", 3, batch = 2, |people| {
                observe!("y", Normal::new(ability, 1.0), people.take(items.take(y)));
            });
        });
        factor!("outside", ability);
    }
    let y = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]];
    let trace = table(y).subsample("item", [1]).subsample("person", [2, 0]).trace().unwrap();
    let site = trace.site("y").unwrap();
    assert_eq!(site.axes(), ["item", "person"]);
    assert_eq!(*site.value().to_f64(), [5.0, 3.0]);
    assert_close(site.log_prob(), 6.0 * 2.0 * normal_log_density(3.0, 0.0, 1.0));
    assert_close(trace.site("outside").unwrap().log_prob(), 1.5 * 2.0);
    assert_eq!(*table(y).trace().unwrap().site("ability").unwrap().value().to_f64(), [0.0, 1.0, 2.0]);
}

#[test]
fn a_parameter_has_every_row_and_gives_those_of_the_batch() {
    #[model]
    fn guide() -> Value {
        plate!("row", 10, batch = 2, |_| {
            let centre = param!("centre", Y);
            sample!("z", Normal::new(centre, param!("scale", 1.0, Support::positive())));
            centre
        })
    }
    let trace = guide().subsample("row", [7, 1]).trace().unwrap();
    let shapes = ["centre", "scale", "z"].map(|name| trace.site(name).unwrap().value().shape());
    assert_eq!(shapes, [[10], [10], [2]]);
    assert_eq!(*trace.read(*trace.output()).unwrap().to_f64(), [8.0, 2.0]);
}

#[test]
fn bad_batches_are_errors() {
    let model = location(Some(&Y), 4);
    assert_error(location(Some(&Y), 0).trace(), ErrorKind::InvalidArgument, &["`row`", "`batch` of 0"]);
    assert_error(model.subsample("rows", [0]).trace(), ErrorKind::InvalidArgument, &["`rows`"]);
    assert_error(model.subsample("row", [10]).trace(), ErrorKind::Index, &["`row`", "10"]);
    assert_error(model.subsample("row", [0.5]).trace(), ErrorKind::Index, &["`row`", "0.5"]);
    assert_error(model.subsample("row", [0; 0]).trace(), ErrorKind::Shape, &["at least one"]);
    assert_error(model.subsample("row", 3).trace(), ErrorKind::Shape, &["a list"]);
    let short = location(Some(&Y[1..]), 4);
    for model in [short.subsample("row", [0]), short] {
        let error = assert_error(model.trace(), ErrorKind::Shape, &["10 rows", "[9]"]);
        assert!(error.location().unwrap().file().ends_with("minibatch.rs"));
    }
    assert_error(streamed(&Y, 9).trace(), ErrorKind::InvalidArgument, &["`total` of 9"]);
    assert_error(streamed(&[], 9).trace(), ErrorKind::InvalidArgument, &["0 rows"]);
    let with_parameter = Model::new(|| plate!("row", 2, total = 10, { param!("p", 0.0) }));
    assert_error(with_parameter.trace(), ErrorKind::Unsupported, &["`param!`", "streamed"]);
    let half_scaled = Model::new(|| {
        plate!("row", 2, {});
        plate!("row", 2, total = 10, {});
    });
    assert_error(half_scaled.trace(), ErrorKind::Shape, &["same `batch` or `total`"]);
}

#[test]
fn whole_data_that_meets_a_batch_points_to_take() {
    let mistakes: [fn(Value, Value) -> Value; 4] = [
        |z, _| observe!("y", Normal::new(z, 1.0), Y),
        |_, _| sample!("y", Normal::new(Y, 1.0)),
        |z, _| z * Y,
        |z, whole| z + whole,
    ];
    for mistake in mistakes {
        let model = Model::new(|| {
            let whole = plate!("row", 10, { sample!("whole", Normal::new(0.0, 1.0)) });
            plate!("row", 10, batch = 2, |rows| mistake(rows.take(whole), whole))
        });
        assert_error(model.subsample("row", [0, 1]).trace(), ErrorKind::Shape, &["2 of its 10", "rows.take"]);
    }
}

#[test]
fn a_batch_is_not_passed_off_as_the_whole_plate() {
    let after_plate = |using: fn(Value) -> Value| {
        let model = Model::new(move || {
            deterministic!("result", using(plate!("row", 10, batch = 2, |rows| rows.take(Y))))
        });
        assert!(model.trace().is_ok());
        model.subsample("row", [8, 3]).trace().and_then(|trace| trace.site("result")?.value().item())
    };
    let outside = after_plate(|y| observe!("y", Normal::new(0.0, 1.0), y));
    assert_error(outside, ErrorKind::Shape, &["`y`", "`row`", "into the plate"]);
    let indexings: [fn(Value) -> Value; 3] = [|y| y.at(1), |y| y.slice(1..), |y| y.take([1, 0])];
    for indexing in indexings {
        assert_error(after_plate(indexing), ErrorKind::Index, &["`row`", "2 of its 10", file!()]);
    }
    assert_eq!(after_plate(|y| y.unnamed().at(1)).unwrap(), 4.0);
    assert_close(after_plate(|y| y.log_sum_exp_over("row")).unwrap(), (9.0_f64.exp() + 4.0_f64.exp()).ln());
}
