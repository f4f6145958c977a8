use ppl::ErrorKind::*;

use super::*;
use crate::common::{assert_all_close, assert_close, assert_error, assert_within};

/// Three patterns of four units, in shares of a half, a quarter and a quarter.
fn patterns() -> Vec<[i32; 4]> {
    [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 0]].repeat(16)
}

fn joint(rbm: &TrainedRbm) -> Plain {
    let (weights, biases) =
        (rbm.weights().to_f64(), [rbm.visible_bias().to_f64(), rbm.hidden_bias().to_f64()].concat());
    let pairs = combinations(rbm.weights().shape())
        .into_iter()
        .zip(&*weights)
        .map(|(pair, &weight)| (vec![pair[0], 4 + pair[1]], vec![0.0, 0.0, 0.0, weight]));
    Plain {
        sizes: vec![2; biases.len()],
        tables: biases
            .iter()
            .enumerate()
            .map(|(unit, &bias)| (vec![unit], vec![0.0, bias]))
            .chain(pairs)
            .collect(),
    }
}

#[test]
fn contrastive_divergence_nears_the_entropy_of_the_data() {
    let mean_log = |steps| {
        let rbm = Rbm::new(6).steps(steps).learning_rate(0.05).epochs(2000).seed(1).fit(patterns()).unwrap();
        rbm.log_density(patterns()).unwrap().iter().sum::<f64>() / 64.0
    };
    // The best possible is -1.04, and independent units reach -2.51.
    let (short, long) = (mean_log(1), mean_log(10));
    assert!(short > -1.6 && long > -1.2, "{short} {long}");
}

#[test]
fn its_likelihood_features_and_draws_match_brute_force() {
    // Either layer may be the one that is gone through.
    for hidden in [2, 5] {
        let rbm = Rbm::new(hidden).learning_rate(0.02).epochs(200).seed(1).fit(patterns()).unwrap();
        let (plain, all) = (joint(&rbm), combinations(&[2; 4]));
        assert_all_close(&rbm.log_density(&all).unwrap(), &plain.log_joint(&[0, 1, 2, 3]));
        let tree = JunctionTree::new(rbm.to_random_field()).unwrap();
        assert_close(tree.log_partition(), plain.log_total());
        let (family, seen) = (
            plain.joint(&[0, 1, 2, 3, 5]),
            Evidence::from([("v[0]", 0), ("v[1]", 0), ("v[2]", 0), ("v[3]", 1)]),
        );
        let found = [
            rbm.encode(&all).unwrap().to_f64()[hidden + 1],
            tree.marginals(&seen).unwrap().probability("h[1]", 1).unwrap(),
        ];
        assert_all_close(&found, &[family[3] / (family[2] + family[3]); 2]);

        let mut shares = [0.0; 16];
        for row in rbm.generate(4000, 60, 1).unwrap().to_f64().chunks(4) {
            shares[row.iter().fold(0, |position, &bit| 2 * position + bit as usize)] += 1.0 / 4000.0;
        }
        assert_within(&shares, &plain.joint(&[0, 1, 2, 3]), 4.0 * 0.5 / 4000_f64.sqrt());
    }
}

#[test]
fn pictures_keep_their_shape_and_scale() {
    let pictures = [[[255_u8, 255], [0, 0]], [[0, 0], [255, 255]]].repeat(8);
    let method = Rbm::new(21).learning_rate(0.05).epochs(300).seed(1);
    assert_error(method.fit(&pictures), OutsideSupport, &["255", "data_scale"]);
    let rbm = method.data_scale(255.0).fit(&pictures).unwrap();
    let copy = rbm.reconstruct(&pictures[..1]).unwrap();
    assert!(copy.shape() == [1, 2, 2] && copy.to_f64()[1] > 230.0 && copy.to_f64()[2] < 25.0);
    assert_error(rbm.encode([[0, 0, 0]]), Shape, &["[2, 2]"]);
    assert_error(
        Rbm::new(21).epochs(1).fit([[0; 30]]).unwrap().log_density([[0; 30]]),
        TooLarge,
        &["21", "free_energy"],
    );
    assert_error(Rbm::new(0).fit([[0, 1]]), InvalidArgument, &["`hidden` is 0"]);
}
