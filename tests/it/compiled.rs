//! What models compile to, whichever way they are spelled.

use ppl::ErrorKind;
use ppl::prelude::*;

use crate::common::{assert_close, assert_error, normal_log_density};
use crate::neural_support::normals;

fn numbers(len: usize, seed: u64) -> Vec<f64> {
    normals(&[len], seed).to_f64().into_owned()
}

/// The log density at `position`, then the gradient, and the model in words.
fn evaluated(nuts: Nuts, model: &Model<'_>, position: &[f64]) -> (Vec<f64>, String) {
    let (mut compiled, mut all) = (nuts.compile(model).unwrap(), vec![0.0; position.len() + 1]);
    all[0] = compiled.log_density(position, &mut all[1..]).unwrap();
    (all, compiled.to_string())
}

#[test]
fn every_spelling_of_a_regression_is_reduced_and_keeps_its_density() {
    const ROWS: usize = 300;
    let (x, y) = (&numbers(ROWS, 1), &numbers(ROWS, 2));
    let dummy = &x.iter().map(|&x| f64::from(x.sin() > 0.3)).collect::<Vec<_>>();
    let rows = &(0..ROWS).map(|i| [1.0, x[i], dummy[i]]).collect::<Vec<_>>();
    let spellings: [&(dyn Fn(Value, Value) + Sync); 10] = [
        &|b, sd| _ = observe!("y", Normal::new(b.at(0) + b.at(1) * x + b.at(2) * dummy, sd), y),
        &|b, sd| _ = observe!("y", Normal::new(Value::from(rows).matmul(b), sd), y),
        &|b, sd| _ = plate!("row", ROWS, { observe!("y", Normal::new((b * rows).sum_over(-1), sd), y) }),
        &|b, sd| {
            (0..ROWS).for_each(|i| {
                _ = observe!(("y", i), Normal::new(b.at(0) + x[i] * b.at(1) + dummy[i] * b.at(2), sd), y[i])
            })
        },
        &|b, sd| (0..ROWS).for_each(|i| _ = observe!(("y", i), Normal::new((b * rows[i]).sum(), sd), y[i])),
        &|b, sd| (0..ROWS).for_each(|i| _ = observe!(("y", i), Normal::new(b.matmul(rows[i]), sd), y[i])),
        &|b, sd| _ = observe!("y", Normal::new(b.at(1) * (b.at(0) / b.at(1) + x) + b.at(2) * dummy, sd), y),
        &|b, sd| factor!("y", Normal::new(Value::from(rows).matmul(b), sd).log_prob(y)),
        &|b, sd| {
            let term = |i: usize| {
                -0.5 * ((y[i] - b.matmul(rows[i])) / sd).square() - sd.ln() - crate::common::LN_ROOT_TAU
            };
            factor!("y", (0..ROWS).fold(Value::from(0.0), |total, i| total + term(i)));
        },
        &|b, sd| {
            let residuals = y - Value::from(rows).matmul(b);
            let constant = ROWS as f64 * (sd.ln() + crate::common::LN_ROOT_TAU);
            factor!("y", -residuals.matmul(residuals) / (2.0 * sd.square()) - constant);
        },
    ];
    let position = [0.2, -0.4, 0.7, 0.1];
    let mean = |row: &[f64; 3]| row.iter().zip(position).map(|(x, b)| x * b).sum();
    let expected: f64 =
        rows.iter().zip(y).map(|(row, &y)| normal_log_density(y, mean(row), 0.1_f64.exp())).sum();
    for (index, spelling) in spellings.into_iter().enumerate() {
        let model = Model::new(|| {
            spelling(sample!("b", Flat::new().expand([3])), sample!("log_sd", Flat::new()).exp())
        });
        let (shrunk, words) = evaluated(Nuts::new(), &model, &position);
        let (whole, plain_words) = evaluated(Nuts::new().shrink_data(false), &model, &position);
        assert!(words.contains("linear in 3 numbers") && !plain_words.contains("QR"), "{index}: {words}");
        assert_close(shrunk[0], expected);
        shrunk.into_iter().zip(whole).for_each(|(found, whole)| assert_close(found, whole));
    }
}

#[test]
fn shrinking_leaves_each_row_s_likelihood_in_the_trace() {
    let y = [1.0, 2.0].repeat(50);
    let model = Model::new(|| observe!("y", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 1.0), &y));
    assert!(Nuts::new().compile(&model).unwrap().to_string().contains("100 into 1"));
    let fit = Nuts::new().draws(5).seed(1).run(&model).unwrap();
    assert_eq!(Predictive::new(&fit).seed(1).run(&model).unwrap().site("y").unwrap().shape(), [100]);
    let expected = 50.0 * (normal_log_density(1.0, 0.5, 1.0) + normal_log_density(2.0, 0.5, 1.0));
    assert_close(model.substitute("mu", 0.5).trace().unwrap().site("y").unwrap().log_prob(), expected);
}

#[test]
fn threads_inside_a_gradient_do_not_change_the_draws() {
    let (x, y) = (normals(&[40_000, 8], 1), numbers(40_000, 2).iter().map(|&y| y > 0.0).collect::<Vec<_>>());
    let model = Model::new(|| {
        let slopes = sample!("slopes", Normal::new(0.0, 1.0).expand([8]));
        observe!("y", Bernoulli::from_logit(Value::from(&x).matmul(slopes)), &y);
    });
    let nuts = Nuts::new().chains(1).warmup(20).draws(5).init(Init::uniform(0.1)).seed(1);
    let [one, three] = [1, 3].map(|threads| {
        let nuts = nuts.clone().threads(threads);
        assert_eq!(nuts.compile(&model).unwrap().to_string().contains("on several threads"), threads > 1);
        nuts.run(&model).unwrap().site("slopes").unwrap().values().unwrap()
    });
    assert!(one == three);
}

#[test]
fn a_compiled_model_rejects_points_and_names_mistakes() {
    let model = Model::new(|| {
        let x = sample!("x", Normal::new(0.0, 1.0));
        factor!("root", (Value::identity(2) + x * [[0.0, 1.0], [1.0, 0.0]]).cholesky().sum());
    });
    let mut compiled = Nuts::new().compile(&model).unwrap();
    assert_eq!(compiled.log_density(&[2.0], &mut [0.0]).unwrap(), f64::NEG_INFINITY);
    assert_error(
        compiled.log_density(&[0.0, 0.0], &mut [0.0]),
        ErrorKind::Shape,
        &["1 coordinates", "has 2"],
    );
    assert_error(Nuts::new().compile(&Model::new(|| ())), ErrorKind::Unsupported, &["nothing to infer"]);
}
