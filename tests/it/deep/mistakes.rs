use ppl::ErrorKind::{InvalidArgument, Io, OutsideSupport, Shape, TooLarge, Unsupported};
use ppl::models::gp::Kernel;
use ppl::models::neural::*;
use ppl::prelude::*;

use super::SQUARE;
use crate::common::assert_error;

const Y: [f64; 4] = [0.0, 1.0, 2.0, 4.0];

fn network(outputs: usize) -> Network {
    Network::new().dense(3).tanh().dense(outputs)
}

#[test]
fn targets_that_do_not_fit_the_output_are_named() {
    let varying = Ensemble::new(network(1)).noise(Noise::input_dependent());
    assert_error(varying.regress(SQUARE, Y), Shape, &["a mean and a noise", ".dense(2)"]);
    assert_error(varying.classify(SQUARE, [0, 1, 0, 1]), InvalidArgument, &["`noise`", "`regress`"]);
    assert_error(
        Swag::new(network(2)).regress(SQUARE, Y),
        Shape,
        &["[2]", "[4]", "Noise::input_dependent()"],
    );
    assert_error(
        LaplaceNetwork::new(network(2)).classify(SQUARE, [0, 1, 2, 0]),
        OutsideSupport,
        &["holds 2 at index [2]", "2 classes"],
    );
    assert_error(
        McDropout::new(network(1)).noise(Noise::fixed(0.0)).regress(SQUARE, Y),
        InvalidArgument,
        &["`sd`"],
    );
}

#[test]
fn a_layer_that_a_method_cannot_handle_is_named_before_training() {
    let never = usize::MAX;
    assert_error(
        LaplaceNetwork::new(network(1).tanh()).epochs(never).regress(SQUARE, Y),
        Unsupported,
        &["no last layer", "activation"],
    );
    assert_error(
        McDropout::new(Network::new().dense(1)).regress(SQUARE, Y),
        Unsupported,
        &["after the first layer"],
    );
    let full = LaplaceNetwork::new(Network::new().dense(5000).relu().dense(1))
        .curvature(Curvature::Full)
        .all_weights(true);
    assert_error(
        full.epochs(never).regress(SQUARE, Y),
        TooLarge,
        &["20001 weights", "3.0 GiB", "Kronecker", "Diagonal", "last layer"],
    );
    let wide = LaplaceNetwork::new(Network::new().dense(9000).relu().dense(1));
    assert_error(wide.epochs(never).regress(SQUARE, Y), TooLarge, &["network.1.weight", "Diagonal"]);

    let images = Array::new([4, 1, 2], SQUARE.as_flattened().to_vec()).unwrap();
    let convolution = Ensemble::new(Network::new().conv(Conv::new(1, 1)))
        .members(1)
        .epochs(1)
        .classify(&images, [0, 1, 0, 1])
        .unwrap();
    let adapted = Ensemble::new(convolution.architecture().unwrap().adapters(2));
    assert_error(adapted.classify(&images, [0, 1, 0, 1]), Unsupported, &["adapters go on dense"]);
}

#[test]
fn settings_are_checked() {
    let fit = Ensemble::new(network(1)).members(1).epochs(1).regress(SQUARE, Y).unwrap();
    let trained = fit.architecture().unwrap();
    let functional = FunctionSpaceVi::new(network(1), Kernel::rbf(1.0));
    for (result, word) in [
        (Ensemble::new(network(1)).members(0).regress(SQUARE, Y), "`members`"),
        (Ensemble::new(trained.clone()).regress(SQUARE, Y), "would not differ"),
        (Swag::new(trained.clone()).members(2).regress(SQUARE, Y), "would not differ"),
        (Ensemble::new(trained.clone().adapters(0)).regress(SQUARE, Y), "`rank`"),
        (Ensemble::new(Architecture::from(network(1)).adapters(1)).regress(SQUARE, Y), "no trained weights"),
        (McDropout::new(network(1)).rate(1.0).regress(SQUARE, Y), "`rate`"),
        (McDropout::new(network(1)).rate(f64::NAN).regress(SQUARE, Y), "`rate`"),
        (Swag::new(network(1)).snapshots(1).regress(SQUARE, Y), "`snapshots`"),
        (Swag::new(network(1)).thin(0).regress(SQUARE, Y), "`thin`"),
        (Swag::new(network(1)).scale(-1.0).regress(SQUARE, Y), "`scale`"),
        (LaplaceNetwork::new(network(1)).probes(0).regress(SQUARE, Y), "`probes`"),
        (LaplaceNetwork::new(network(1)).prior_precision(0.0).regress(SQUARE, Y), "`prior_precision`"),
        (functional.clone().points(1).regress(SQUARE, Y), "`points`"),
        (functional.clone().context([[f64::NAN, 0.0]]).regress(SQUARE, Y), "`context`"),
    ] {
        assert_error(result, InvalidArgument, &[word]);
    }
    assert_error(Ensemble::new(network(1)).members(usize::MAX).regress(SQUARE, Y), TooLarge, &["`members`"]);
    assert_error(functional.context([1.0]).regress(SQUARE, Y), Shape, &["`context`", "[2]"]);
    assert_error(LaplaceNetwork::new(trained).regress(Y, Y), Shape, &["trained on rows of shape [2]"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    fit.save(&file).unwrap();
    assert_error(Regressor::load_with(&file, &network(2).into()), Io, &["another network", "`load`"]);
}

#[test]
fn a_file_that_freezes_every_weight_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Ensemble::new(Network::new().dense(1))
        .members(1)
        .epochs(1)
        .regress(SQUARE, Y)
        .unwrap()
        .save(&file)
        .unwrap();
    let mut params = Params::load(&file).unwrap();
    let header = params
        .metadata("ppl.model")
        .unwrap()
        .replace(r#""frozen":[]"#, r#""frozen":["network.0.weight","network.0.bias"]"#);
    params.set_metadata("ppl.model", header);
    params.save(&file).unwrap();
    assert_error(Regressor::load(&file), Io, &["frozen"]);
}
