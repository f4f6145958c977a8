//! Bad data and bad settings for networks.

use ppl::ErrorKind::{
    DuplicateSite, InvalidArgument, Numerical, OutsideSupport, Shape, TooLarge, Unavailable,
};
use ppl::models::generative::Vae;
use ppl::models::neural::{BayesByBackprop, Conv, Network, NutsNetwork, WeightPrior};
use ppl::prelude::*;

use crate::common::assert_error;

const X: [[f64; 2]; 3] = [[0.0, 1.0], [1.0, 1.0], [0.5, 1.0]];
const Y: [f64; 3] = [0.0, 1.0, 1.0];

fn quick(network: Network) -> BayesByBackprop {
    BayesByBackprop::new(network).epochs(2).seed(1)
}

fn dense(outputs: usize) -> BayesByBackprop {
    quick(Network::new().dense(outputs))
}

#[test]
fn bad_training_data_is_named() {
    let no_rows: [f64; 0] = [];
    assert_error(dense(1).regress(no_rows, no_rows), Shape, &["`x`", "at least one row"]);
    assert_error(dense(1).regress(1.0, 1.0), Shape, &["`x`", "[]"]);
    assert_error(dense(1).regress([vec![1.0], vec![]], [0.0, 1.0]), Shape, &["`x`", "differ in length"]);
    assert_error(dense(1).regress(X, [0.0, 1.0]), Shape, &["3 rows", "`y` has 2"]);
    assert_error(dense(2).regress(X, Y), Shape, &["[2]", "[3]", "dense(1)"]);
    assert_error(dense(1).regress([[0.0, f64::NAN]], [1.0]), InvalidArgument, &["`x`", "NaN", "[0, 1]"]);
    assert_error(dense(1).regress(X, [0.0, 1.0, f64::INFINITY]), InvalidArgument, &["`y`", "inf", "[2]"]);
    assert_error(dense(1).regress([1e200, -1e200], [0.0, 1.0]), Numerical, &["column 0", "overflows"]);
    for label in [2.0, -1.0, 0.5] {
        let words = ["`labels`", &format!("{label} at index [1]"), "from 0 to 1"];
        assert_error(dense(2).classify(X, [0.0, label, 1.0]), OutsideSupport, &words);
    }
    assert_error(dense(2).classify(X, [[1, 0], [0, 1], [0, 1]]), Shape, &["`labels`", "[3, 2]"]);
    assert_error(dense(1).classify(X, Y), Shape, &["1 output", "classes"]);
    assert_error(NutsNetwork::new(Network::new().dense(2)).classify(X, [0, 1, 7]), OutsideSupport, &["7"]);
}

#[test]
fn constant_columns_and_single_rows_are_fitted() {
    for regressor in [dense(1).regress(X, [0.1; 3]), dense(1).regress([[1_u8, 2]], [0.1])] {
        let prediction = regressor.unwrap().predict(X).unwrap();
        assert!(prediction.mean().to_f64().iter().all(|mean| mean.abs() < 10.0));
    }
}

#[test]
fn bad_architectures_name_the_layer() {
    let fit = |network| quick(network).classify([[[0.0; 4]; 4]], [0]);
    assert_error(fit(Network::new().relu()), InvalidArgument, &["no weights"]);
    assert_error(fit(Network::new().dense(3).dense(0)), InvalidArgument, &["layer 1", "`outputs` is 0"]);
    assert_error(fit(Network::new().dense(3).max_pool(2)), Shape, &["layer 1", "[3]", "needs an image"]);
    assert_error(fit(Network::new().conv(Conv::new(1, 5))), Shape, &["layer 0", "[4, 4]", "5 by 5"]);
    assert_error(fit(Network::new().conv(Conv::new(1, 2).stride(0))), InvalidArgument, &["`stride` is 0"]);
    assert_error(fit(Network::new().conv(Conv::new(1, 2).padding(2))), InvalidArgument, &["padding"]);
    let huge = usize::MAX;
    for network in [Network::new().dense(huge), Network::new().conv(Conv::new(1, huge).padding(huge - 1))] {
        assert_error(fit(network), TooLarge, &["layer 0", "2^28"]);
    }
}

#[test]
fn bad_settings_are_named() {
    for (method, word) in [
        (dense(1).epochs(0), "`epochs`"),
        (dense(1).batch(0), "`batch`"),
        (dense(1).learning_rate(-1.0), "rate"),
        (dense(1).kl_weight(f64::NAN), "`kl_weight`"),
        (dense(1).init_scale(0.0), "`init_scale`"),
        (dense(1).prior(WeightPrior::normal(0.0)), "`sd`"),
        (dense(1).prior(WeightPrior::scale_mixture(1.5, 1.0, 0.1)), "`share`"),
    ] {
        assert_error(method.regress(X, Y), InvalidArgument, &[word]);
    }
    assert_error(dense(1).epochs(usize::MAX).batch(1).regress(X, Y), TooLarge, &["steps"]);
    let absent = Device::native().with_precision(Precision::F32);
    assert_error(dense(1).device(absent).regress(X, Y), Unavailable, &["flex"]);
}

#[test]
fn bad_predictions_are_refused() {
    let regressor = dense(1).regress(X, Y).unwrap();
    assert_error(regressor.predict([0.0, 1.0]), Shape, &["`x` has shape [2]", "each row"]);
    assert_error(regressor.predict([[0.0, f64::NAN]]), InvalidArgument, &["NaN"]);
    assert_error(regressor.predict([X[0], [f64::MAX, 0.0]]), Numerical, &["row 1"]);
    assert_error(regressor.clone().draws(0).predict(X), InvalidArgument, &["`draws`"]);
    assert_error(regressor.clone().draws(1 << 40).predict(X), TooLarge, &["fewer"]);
    let prediction = regressor.predict(X).unwrap();
    assert_error(prediction.interval(1.0), InvalidArgument, &["`mass`"]);
    assert_error(prediction.mean_log_likelihood(X), Shape, &["`y`", "[3, 2]"]);
    let prediction = dense(2).classify(X, Y).unwrap().predict(X).unwrap();
    assert_error(prediction.accuracy([0, 1]), Shape, &["3 rows", "`labels` has 2"]);
    assert_error(prediction.mean_log_likelihood([0, 1, 2]), OutsideSupport, &["2 at index [2]"]);
}

#[test]
fn mistakes_with_layers_point_into_the_model() {
    let trace =
        |network: Network| Model::new(move || network.params("f", [3], 1).forward(X)).trace().map(drop);
    assert_error(trace(Network::new().dense(1)), Shape, &["`f`", "[3]", "[3, 2]", file!()]);
    assert_error(trace(Network::new().dense(0)), InvalidArgument, &["layer 0 of `f`", file!()]);
    let twice = Model::new(|| [1, 2].map(|seed| Network::new().dense(1).params("f", [2], seed)));
    assert_error(twice.trace().map(drop), DuplicateSite, &["`f.0.weight`", file!()]);
    let twice = Model::new(|| [1, 2].map(|outputs| dense(outputs).layers("f", [2])));
    assert_error(twice.trace().map(drop), DuplicateSite, &["`f.0.weight.loc`", file!()]);
}

#[test]
fn training_that_diverges_says_what_to_change() {
    for epochs in [1, 2, 90] {
        assert_error(
            dense(1).learning_rate(1e4).epochs(epochs).regress(X, Y),
            Numerical,
            &["lower the", "learning"],
        );
    }
}

#[test]
fn cancelled_training_gives_the_model_so_far() {
    let token = ppl::CancelToken::new();
    token.cancel();
    let regressor = dense(1).cancel_with(&token).regress(X, Y).unwrap();
    let vae = Vae::new(1).hidden([]).cancel_with(&token).fit(X).unwrap();
    assert_eq!([regressor.losses().len(), regressor.skipped(), vae.losses().len(), vae.skipped()], [0; 4]);
}

#[test]
fn bad_input_to_a_vae_is_named() {
    let quick = |latent| Vae::new(latent).hidden([2]).epochs(2).seed(1);
    assert_error(quick(1).fit([[0_u8, 200]]), OutsideSupport, &["200", "[0, 1]", "data_scale"]);
    assert_error(quick(1).fit([[0.0, f64::NAN]]), InvalidArgument, &["NaN"]);
    assert_error(quick(1).fit(Vec::<[f64; 2]>::new()), Shape, &["at least one row"]);
    assert_error(quick(0).fit(X), InvalidArgument, &["`latent`"]);
    assert_error(quick(1).beta(-1.0).fit(X), InvalidArgument, &["`beta`"]);
    assert_error(quick(1).data_scale(0.0).fit(X), InvalidArgument, &["`data_scale`"]);
    let vae = quick(3).fit(X).unwrap();
    assert_error(vae.encode([[0.0; 3]]), Shape, &["[1, 3]", "[2]"]);
    assert_error(vae.decode(X), Shape, &["`codes`", "[3]"]);
    assert_error(vae.elbo([[0.0, 2.0]], 1), OutsideSupport, &["2 at index [0, 1]"]);
    assert_error(vae.log_evidence(X, 0), InvalidArgument, &["`draws`"]);
    assert_error(vae.generate(0, 1), InvalidArgument, &["`count`"]);
    assert_error(vae.generate(usize::MAX, 1), TooLarge, &["2^30"]);
}
