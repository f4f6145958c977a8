//! Spellings that people try first: each gives the right answer or an error.

use ndarray::array;
use ppl::prelude::*;
use ppl::{ErrorKind, Warning};

use crate::common::{LN_ROOT_TAU, assert_close, assert_error, assert_moments};

fn numbers(compute: impl FnOnce() -> Value) -> Vec<f64> {
    ppl::eval(compute).unwrap().to_f64().to_vec()
}

#[test]
fn a_plate_cannot_be_ordered() {
    let in_plate = Model::new(|| plate!("cut", 3, { sample!("c", Normal::new(0.0, 1.0).ordered()) }));
    assert_error(in_plate.trace(), ErrorKind::Shape, &["`c`", ".expand([k]).ordered()", "pitfalls.rs"]);

    let means = |name: bool| {
        Model::new(move || {
            let means = plate!("cut", 3, { sample!("mean", Normal::new(0.0, 0.1)) });
            sample!("c", Normal::new(if name { means } else { means.unnamed() }, 1.0).ordered())
        })
    };
    assert_error(means(true).trace(), ErrorKind::Shape, &["`unnamed`"]);
    assert!(means(false).seed(1).trace().unwrap().site("c").unwrap().value().to_f64().is_sorted());
}

#[test]
fn all_pairs_of_a_named_vector_need_its_name_dropped() {
    let x = || Value::from([1.0, 3.0]).named(["row"]);
    assert_error(ppl::eval(|| x().column() - x()), ErrorKind::Shape, &["[row: 2]", "unnamed", "pitfalls.rs"]);
    let latent = Model::new(|| {
        let scales = plate!("k", 2, { sample!("scales", HalfNormal::new(1.0)) });
        scales * scales.column()
    });
    assert_error(latent.trace(), ErrorKind::Shape, &["[k: 2]", "unnamed"]);
    assert_eq!(numbers(|| x().unnamed().column() - x().unnamed()), [0.0, -2.0, 2.0, 0.0]);
    assert_eq!(numbers(|| x().column() - [1.0, 2.0]), [0.0, -1.0, 2.0, 1.0]);
}

#[test]
fn square_data_outside_plates_is_not_taken_transposed() {
    #[model]
    fn answers(name_data: bool) {
        let difficulty = plate!("item", 2, { sample!("difficulty", Normal::new(0.0, 1.0)) });
        let ability = plate!("person", 2, { sample!("ability", Normal::new(0.0, 1.0)) });
        let y = Value::from([[9.0, 8.0], [19.0, 18.0]]);
        let y = if name_data { y.named(["person", "item"]) } else { y };
        observe!("y", Normal::new(ability - difficulty, 1.0), y);
    }
    assert_error(answers(false).trace(), ErrorKind::Shape, &["`y`", "more than one way", "named"]);
    let exact = answers(true).substitute("difficulty", [1.0, 2.0]).substitute("ability", [10.0, 20.0]);
    assert_close(exact.trace().unwrap().site("y").unwrap().log_prob(), -4.0 * LN_ROOT_TAU);
}

#[test]
fn an_empty_simplex_is_an_error() {
    let model = Model::new(|| sample!("p", Flat::on(Support::simplex(0))));
    assert_error(Nuts::new().run(&model), ErrorKind::Shape, &["`p`", "at least one entry"]);
}

#[test]
fn a_named_axis_that_should_come_last_gets_a_hint() {
    let product = ppl::eval(|| Value::from([1.0, 2.0]).named(["k"]) * [[1.0; 2]; 3]);
    assert_error(product, ErrorKind::Shape, &["[k: 2]", "[3, 2]", "`unnamed`"]);
}

#[test]
fn ordinal_probabilities_are_padded_with_plain_numbers() {
    #[model]
    fn ordinal(x: &[f64], y: &[usize]) {
        let cuts = sample!(Normal::new(0.0, 2.0).expand([2]).ordered());
        plate!("row", y.len(), {
            let below = (cuts - Value::from(x).column()).sigmoid();
            let chances = concat_in(-1, [below, 1.0.into()]) - concat_in(-1, [0.0.into(), below]);
            observe!("y", Categorical::new(chances), y);
        });
    }
    let trace = ordinal(&[0.5, -1.0, 2.0], &[1, 0, 2]).substitute("cuts", [-0.3, 1.0]).trace().unwrap();
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let chance = (sigmoid(0.5) - sigmoid(-0.8)) * sigmoid(0.7) * (1.0 - sigmoid(-1.0));
    assert_close(trace.site("y").unwrap().log_prob(), chance.ln());
}

#[test]
fn ndarray_stands_left_of_an_operator() {
    let (x, two) = (array![1.0, 3.0], Value::from(2.0));
    assert_eq!(numbers(|| &x * two), [2.0, 6.0]);
    assert_eq!(numbers(|| x.view() - two), [-1.0, 1.0]);
    assert_eq!(numbers(|| &*x / two), [0.5, 1.5]);
    assert_eq!(&x * 2.0, array![2.0, 6.0]);
}

#[test]
fn borrowed_lists_of_values_sum_and_stack() {
    let values = vec![Value::from(2.0), Value::from(3.0)];
    assert_eq!(values.iter().sum::<Value>().item(), 5.0);
    assert_eq!(values.iter().product::<Value>().item(), 6.0);
    assert_eq!(numbers(|| Value::from(&values)), [2.0, 3.0]);
}

#[test]
fn summing_an_empty_axis_keeps_to_the_size_limit() {
    let sums = ppl::eval(|| Value::full([0, 1 << 40], 1.0).sum_over(0));
    assert_error(sums, ErrorKind::TooLarge, &["past the limit"]);
}

#[model]
fn walk(steps: usize) {
    let mut position = Value::from(0.0);
    for t in 0..steps {
        position = sample!(("position", t), Normal::new(position, 1.0));
    }
    deterministic!("end", position);
}

#[test]
fn a_seed_on_the_model_does_not_freeze_prediction() {
    let prior = Predictive::prior(4000).seed(1).run(&walk(4).seed(7)).unwrap();
    assert!(prior.site("end").unwrap().sd()[0] > 1.0);
    assert_moments(&prior, "end", &[0.0], &[2.0]);

    let fixed = Predictive::prior(10).seed(1).run(&walk(4).seed(7).block(["position"])).unwrap();
    let expected = walk(4).seed(7).trace().unwrap().site("end").unwrap().value().item().unwrap();
    fixed.site("end").unwrap().values().unwrap().to_f64().iter().for_each(|&end| assert_close(end, expected));
}

#[test]
fn a_family_is_predicted_from_draws_that_hold_it_as_one_array() {
    let positions = Array::new([1, 4000, 2], [5.0, 9.0].repeat(4000)).unwrap();
    let draws = Draws::from_arrays([("position", positions)]).unwrap();
    let ahead = Predictive::new(&draws).seed(1).run(&walk(3)).unwrap();
    assert_moments(&ahead, "end", &[9.0], &[1.0]);
}

#[test]
fn more_draws_than_can_be_kept_are_refused_at_once() {
    let model = Model::new(|| sample!("x", Normal::new(0.0, 1.0).expand([100])));
    let words = ["1000000000 draws of 100 numbers", "`keep`"];
    assert_error(Predictive::prior(1_000_000_000).run(&model), ErrorKind::TooLarge, &words);
    let fit = Svi::new(AutoNormal::new()).steps(10).seed(1).run(&model).unwrap();
    assert_error(fit.sample(1_000_000_000), ErrorKind::TooLarge, &words);
}

#[test]
fn draws_from_an_unfinished_variational_fit_carry_a_warning() {
    let warns = |draws: &Draws| {
        draws.summary().warnings().iter().any(|warning| matches!(warning, Warning::NotConverged { .. }))
    };
    for (mean, unfinished) in [(5000.0, true), (1.0, false)] {
        let model = Model::new(move || deterministic!("twice", 2.0 * sample!("x", Normal::new(mean, 1.0))));
        let draws = Svi::new(AutoNormal::new()).steps(2000).seed(1).run(&model).unwrap().sample(500).unwrap();
        assert_eq!(warns(&draws), unfinished);
        assert_eq!(warns(&Predictive::new(&draws).run(&model).unwrap()), unfinished);
    }
}

#[test]
fn a_masked_row_of_a_design_matrix_may_be_missing() {
    let model = Model::new(|| {
        let slopes = sample!("slopes", Normal::new(0.0, 1.0).expand([2]));
        let mean = Value::from([[1.0, 0.0], [f64::NAN, 1.0]]).matmul(slopes);
        observe!("y", Normal::new(mean, 1.0).mask([true, false]), [1.0, 7.0]);
    });
    let fit = Nuts::new().seed(1).run(&model).unwrap();
    assert_moments(&fit, "slopes", &[0.5, 0.0], &[0.5_f64.sqrt(), 1.0]);
}

#[test]
fn new_groups_are_predicted_from_a_plate_that_was_empty_in_the_fit() {
    #[model]
    fn groups(group: &[usize], y: Option<&[f64]>, unseen: usize) {
        let mu = sample!(Normal::new(0.0, 1.0));
        let old = plate!("group", 2, { sample!("old", Normal::new(mu, 1.0)) });
        let new = plate!("unseen", unseen, { sample!("new", Normal::new(mu, 1.0)) });
        observe!("y", Normal::new(concat([old, new]).take(group), 1.0), y);
    }
    let fit = Nuts::new().seed(1).run(&groups(&[0, 1], Some(&[3.0, 3.0]), 0)).unwrap();
    let predicted = Predictive::new(&fit).seed(2).run(&groups(&[0, 2], None, 1)).unwrap();
    assert_moments(&predicted, "y", &[2.25, 1.5], &[1.625_f64.sqrt(), 2.5_f64.sqrt()]);
}
