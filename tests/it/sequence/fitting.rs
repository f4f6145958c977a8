use ppl::ErrorKind::*;
use ppl::models::mixtures::Covariance;

use super::*;
use crate::common::{assert_all_close, assert_close, assert_error, assert_within, series};

const MOVES: [[f64; 2]; 2] = [[0.9, 0.1], [0.2, 0.8]];

#[track_caller]
fn assert_climbs<E: Emission>(fit: &HmmFit<E>) {
    assert!(
        fit.accuracy().is_settled() && fit.objectives().windows(2).all(|pair| pair[1] > pair[0] - 1e-7),
        "{:?}",
        fit.objectives()
    );
}

/// Fits 10,000 steps of two states, and holds the `parameters` of each state to the truth's, in either order. The rarer state has
/// about 3,300 steps, so four standard errors are 0.07 sds, and more where the states overlap.
#[track_caller]
fn assert_recovered<E: Emission>(
    truth: E,
    blank: E,
    parameters: impl Fn(&E) -> Vec<ppl::Array>,
    tolerance: f64,
) {
    let truth = Hmm::new([0.5, 0.5], MOVES, truth).unwrap();
    let sequences: Vec<ppl::Array> =
        (0..10).map(|seed| truth.simulate(1000, seed).unwrap().observations).collect();
    let fit =
        BaumWelch::new().tolerance(1e-6).seed(1).fit(&Hmm::ergodic(blank).unwrap(), &sequences).unwrap();
    assert_climbs(&fit);
    let mut moves = numbers(fit.hmm().transitions());
    let is_swapped = moves[0] < moves[3];
    moves[..4 * usize::from(is_swapped)].reverse();
    assert_within(&moves, MOVES.as_flattened(), 0.04);
    for (found, expected) in parameters(fit.hmm().emission()).iter().zip(parameters(truth.emission())) {
        let mut found = found.to_f64().into_owned();
        found.rotate_left(usize::from(is_swapped) * expected.len() / 2);
        assert_within(&found, &expected.to_f64(), tolerance);
    }
}

#[test]
fn baum_welch_recovers_symbols_counts_and_normals() {
    let symbols = CategoricalEmission::new([[0.7, 0.05, 0.2, 0.05], [0.05, 0.6, 0.05, 0.3]]).unwrap();
    assert_recovered(
        symbols,
        CategoricalEmission::unfitted(2, 4).unwrap(),
        |own| vec![own.probabilities()],
        0.04,
    );
    assert_recovered(
        PoissonEmission::new([[1.0, 9.0], [6.0, 4.0]]).unwrap(),
        PoissonEmission::unfitted(2, 2).unwrap(),
        |own| vec![own.rates()],
        0.06,
    );
    let both = |own: &GaussianEmission| vec![own.means(), own.covariances()];
    let full = GaussianEmission::new(
        [[0.0, 0.0], [3.0, -1.0]],
        [[[1.0, 0.7], [0.7, 1.0]], [[0.5, -0.3], [-0.3, 1.0]]],
    )
    .unwrap();
    assert_recovered(full, GaussianEmission::unfitted(2, 2, Covariance::Full).unwrap(), both, 0.1);
    // These differ only in their spread.
    let calm = GaussianEmission::new([0.0, 0.0], [0.02, 1.0]).unwrap();
    assert_recovered(calm, GaussianEmission::unfitted(2, 1, Covariance::Diagonal).unwrap(), both, 0.1);
}

#[test]
fn baum_welch_recovers_mixtures_and_autoregressions() {
    let truth =
        MixtureEmission::new([[0.3, 0.7], [0.6, 0.4]], [[-8.0, -5.0], [4.0, 8.0]], [[0.5, 0.5], [1.0, 0.5]])
            .unwrap();
    // These sums do not depend on the order of the components.
    let moments = |own: &MixtureEmission| {
        let of = |array: ppl::Array| {
            ppl::eval(|| (ppl::Value::from(own.weights()) * array.reshape([2, 2]).unwrap()).sum_over(1))
                .unwrap()
        };
        vec![of(own.weights()), of(own.means()), of(own.covariances())]
    };
    assert_recovered(truth, MixtureEmission::unfitted(2, 1, 2, Covariance::Diagonal).unwrap(), moments, 0.1);
    let truth = RegressionEmission::new(2, [0.5, -1.0], [[1.2, -0.5], [-0.6, 0.1]], [0.2, 0.6]).unwrap();
    let all = |own: &RegressionEmission| vec![own.intercepts(), own.coefficients(), own.covariances()];
    assert_recovered(
        truth,
        RegressionEmission::unfitted(2, 1, 2, 0, Covariance::Diagonal).unwrap(),
        all,
        0.07,
    );
}

#[test]
fn an_input_output_hmm_is_recovered() {
    let emission = RegressionEmission::new(0, [0.0, 5.0], [[1.0], [-0.5]], [0.25, 0.25]).unwrap();
    let truth =
        Hmm::new([0.5, 0.5], MOVES, emission).unwrap().driven_by([[[0.0], [1.5]], [[0.0], [1.0]]]).unwrap();
    let inputs: Vec<f64> = series(8000).iter().map(|x| 2.0 * x).collect();
    let y = Series::new(truth.simulate_with(&inputs, 1).unwrap().observations).with_inputs(&inputs);
    let blank = Hmm::ergodic(RegressionEmission::unfitted(2, 1, 0, 1, Covariance::Diagonal).unwrap())
        .unwrap()
        .driven_by([[[0.0]; 2]; 2])
        .unwrap();
    let fit = BaumWelch::new().restarts(1).seed(1).fit(&blank, [&y]).unwrap();
    assert_climbs(&fit);
    let mut found = [
        numbers(fit.hmm().transitions()),
        fit.hmm().input_coefficients().unwrap().to_f64().into(),
        fit.hmm().emission().coefficients().to_f64().into(),
    ];
    if found[2][0] < 0.0 {
        found.iter_mut().for_each(|own| own.reverse());
    }
    assert_within(&found[0], MOVES.as_flattened(), 0.035);
    assert_within(&[found[1][1] - found[1][0], found[1][3] - found[1][2]], &[1.5, 1.0], 0.16);
    assert_within(&found[2], &[1.0, -0.5], 0.03);
}

#[test]
fn a_hierarchy_is_recovered_level_by_level() {
    let words = |first: [[f64; 3]; 2], second, top: [[f64; 2]; 2]| {
        let word = |moves| Hierarchy::new([1.0, 0.0], moves).unwrap();
        Hierarchy::new([0.5, 0.5], top).unwrap().nest(0, word(first)).unwrap().nest(1, word(second)).unwrap()
    };
    let (truth, even) = (
        words([[0.6, 0.4, 0.0], [0.0, 0.3, 0.7]], [[0.1, 0.9, 0.0], [0.0, 0.8, 0.2]], MOVES),
        [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]],
    );
    let hmm = |levels: &Hierarchy| {
        Hmm::hierarchical(levels, GaussianEmission::new([0.0, 3.0, 6.0, 9.0], [1.0; 4]).unwrap()).unwrap()
    };
    let y = hmm(&truth).simulate(20_000, 1).unwrap().observations;
    let fit = BaumWelch::new().refit(&hmm(&words(even, even, [[0.5; 2]; 2])), [&y]).unwrap();
    assert_climbs(&fit);
    let all = |own: &Hierarchy| {
        [own, own.level(0).unwrap(), own.level(1).unwrap()]
            .map(|level| level.transitions().to_f64().into_owned())
            .concat()
    };
    assert_within(&all(&truth.fitted(fit.hmm()).unwrap()), &all(&truth), 0.04);
}

#[test]
fn the_sticky_hdp_learns_the_number_of_states() {
    fn sticky<E: Emission>(emission: E) -> Simulation {
        let count = emission.states();
        let rows: Vec<Vec<f64>> = (0..count)
            .map(|from| (0..count).map(|to| 0.06 / count as f64 + 0.94 * f64::from(from == to)).collect())
            .collect();
        Hmm::new(vec![1.0 / count as f64; count], rows, emission).unwrap().simulate(1000, 1).unwrap()
    }
    let method = StickyHdpHmm::new().max_states(10).warmup(300).draws(100).seed(1);
    let truth = sticky(
        GaussianEmission::new([[0.0, 0.0], [4.0, 0.0], [0.0, 4.0], [4.0, 4.0]], [[1.0; 2]; 4]).unwrap(),
    );
    let fit = method.fit_gaussian([&truth.observations]).unwrap();
    assert_eq!(fit.states(), 4, "{:?}", fit.state_counts());
    let mut pairs = [0; 16];
    fit.hmm()
        .viterbi(&truth.observations)
        .unwrap()
        .states
        .iter()
        .zip(&truth.states)
        .for_each(|(own, truth)| pairs[4 * own + truth] += 1);
    assert!(pairs.chunks(4).map(|row| row.iter().max().unwrap()).sum::<i32>() > 980);
    assert_eq!(
        method
            .fit_poisson([sticky(PoissonEmission::new([1.0, 8.0, 25.0]).unwrap()).observations])
            .unwrap()
            .states(),
        3
    );
    let symbols = sticky(CategoricalEmission::new([[0.5, 0.4, 0.05, 0.05], [0.05, 0.05, 0.4, 0.5]]).unwrap());
    assert_eq!(method.fit_categorical(4, [symbols.observations]).unwrap().states(), 2);
}

#[test]
fn s1_structural_zeros_and_rows_with_no_counts() {
    let emission = CategoricalEmission::new([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]]).unwrap();
    let hmm =
        Hmm::new([1.0, 0.0, 0.0], [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]], emission).unwrap();
    let best = hmm.viterbi([0, 0, 1, 1]).unwrap();
    assert_within(
        &[hmm.log_likelihood([0, 0, 1, 1]).unwrap(), best.log_probability],
        &[-1.903_389_60, -2.736_449_68],
        1e-8,
    );
    assert_eq!(best.states, [0, 0, 1, 1]);
    for method in [BaumWelch::new(), BaumWelch::new().transition_prior(1.0)] {
        let fit = method.refit(&hmm, [[0, 1], [0, 0]]).unwrap();
        let moves = numbers(fit.hmm().transitions());
        assert_eq!(
            (fit.hmm().initial(), moves[2], &moves[3..]),
            (vec![1.0, 0.0, 0.0], 0.0, &[0.0, 0.5, 0.5, 0.0, 0.0, 1.0][..])
        );
        assert_eq!(fit.hmm().emission().probabilities().to_f64()[4..], [0.5, 0.5]);
    }
}

#[test]
fn s2_symbols_that_were_never_seen() {
    let fit = |count| {
        BaumWelch::new()
            .fit(
                &Hmm::ergodic(CategoricalEmission::unfitted(1, 4).unwrap().pseudo_count(count)).unwrap(),
                [[0, 0, 2, 0]],
            )
            .unwrap()
    };
    assert_all_close(&fit(1.0).hmm().emission().probabilities().to_f64(), &[0.5, 0.125, 0.25, 0.125]);
    assert_close(fit(1.0).hmm().log_likelihood([0, 3]).unwrap(), -2.772_588_72);
    assert_eq!(fit(0.0).hmm().log_likelihood([0, 3]).unwrap(), f64::NEG_INFINITY);
    assert_error(fit(0.0).hmm().viterbi([0, 3]), Impossible, &["position 1"]);
    assert_error(fit(0.0).hmm().smooth([0, 3, 0]), Impossible, &["position 1"]);
    assert_error(fit(1.0).hmm().viterbi([0, 4]), OutsideSupport, &["symbol 4", "position 1", "size 4"]);
}

#[test]
fn s3_a_variance_is_held_at_its_floor() {
    let y = [5, 5, 5, 5, 5, 5, -1, 0, 1, -1, 0, 1];
    for emission in [
        GaussianEmission::new([4.0, 0.0], [1.0, 1.0]),
        GaussianEmission::new([[4.0], [0.0]], [[[1.0]], [[1.0]]]),
    ] {
        let hmm = Hmm::new([0.5; 2], [[0.5; 2]; 2], emission.unwrap().variance_floor(0.001)).unwrap();
        let (fit, after) = (BaumWelch::new().refit(&hmm, [y]).unwrap(), |steps| {
            BaumWelch::new().max_iterations(steps).refit(&hmm, [y]).unwrap()
        });
        let found =
            [fit.hmm().emission().means().to_f64(), fit.hmm().emission().covariances().to_f64()].concat();
        assert_within(
            &[&found[..], &[fit.log_likelihood()]].concat(),
            &[5.0, 0.0, 0.001, 2.0 / 3.0, 5.209_032],
            2e-6,
        );
        assert!(
            fit.collapsed() == [0]
                && (1..4)
                    .all(|steps| after(steps).hmm().emission().covariances().to_f64()[0] > 0.000_999_999)
        );
    }
}

#[test]
fn supervised_fitting_counts_with_its_priors() {
    let (y, states) = ([vec![1.0, 3.0, 10.0], vec![f64::NAN, 2.0]], [vec![0, 0, 1], vec![1, 0]]);
    let blank = Hmm::ergodic(PoissonEmission::unfitted(2, 1).unwrap()).unwrap();
    let plain = BaumWelch::new().fit_labeled(&blank, &y, &states).unwrap();
    assert_all_close(
        &[numbers(plain.hmm().transitions()), plain.hmm().emission().rates().to_f64().into()].concat(),
        &[0.5, 0.5, 1.0, 0.0, 2.0, 10.0],
    );
    let fit =
        BaumWelch::new().transition_prior(1.0).emission_prior(2.0).fit_labeled(&blank, &y, &states).unwrap();
    assert_all_close(
        &[numbers(fit.hmm().transitions()), fit.hmm().emission().rates().to_f64().into()].concat(),
        &[0.5, 0.5, 2.0 / 3.0, 1.0 / 3.0, 2.8, 6.0],
    );

    let labelled = |hmm: &Hmm<PoissonEmission>, last: Vec<usize>| {
        BaumWelch::new().fit_labeled(hmm, &y, [vec![0, 0, 1], last])
    };
    assert_error(labelled(&blank, vec![0]), Shape, &["sequence 1", "2 steps", "1 states"]);
    assert_error(labelled(&blank, vec![0, 2]), Index, &["sequence 1", "position 1", "state is 2"]);
    assert_error(
        labelled(&Hmm::left_to_right(blank.emission().clone()).unwrap(), vec![1, 1]),
        Impossible,
        &["sequence 1", "position 0"],
    );
    assert_error(BaumWelch::new().fit(&blank, [vec![1], vec![]]), InvalidArgument, &["sequence 1", "empty"]);
    assert_error(BaumWelch::new().fit(&blank, Vec::<Series>::new()), InvalidArgument, &["no sequences"]);
}

#[test]
fn outliers_and_constant_stretches_leave_the_other_states_alone() {
    let mut y: Vec<f64> =
        series(300).iter().enumerate().map(|(step, noise)| noise + (step / 50 % 2 * 6) as f64).collect();
    (y[100], y[200]) = (60.0, 61.0);
    let fit = StickyHdpHmm::new().max_states(6).warmup(200).draws(50).seed(1).fit_gaussian([&y]).unwrap();
    assert_within(&fit.hmm().emission().covariances().to_f64(), &[0.5; 2], 0.15);

    let blank = Hmm::ergodic(GaussianEmission::unfitted(3, 1, Covariance::Diagonal).unwrap()).unwrap();
    let y: Vec<f64> = series(300)
        .iter()
        .enumerate()
        .map(|(step, noise)| [0.0, 5.0 + noise, 10.0 + noise][step / 25 % 3])
        .collect();
    let fit = BaumWelch::new().restarts(8).seed(3).fit(&blank, [&y]).unwrap();
    assert_eq!(
        fit.collapsed()
            .into_iter()
            .map(|state| fit.hmm().emission().means().to_f64()[state].round())
            .collect::<Vec<_>>(),
        [0.0]
    );
    assert_error(BaumWelch::new().fit(&blank, y.chunks(1)), Shape, &["300 sequences of one step"]);
    let held = BaumWelch::new().learn_transitions(false).seed(1).fit(&blank, [&y]).unwrap();
    assert_eq!(held.hmm().transitions().unwrap(), blank.transitions().unwrap());
    assert_eq!(
        BaumWelch::new().learn_emissions(false).fit(&blank, [&y]).unwrap().hmm().emission(),
        blank.emission()
    );
}

#[test]
fn an_input_that_decides_a_transition_does_not_end_the_fit() {
    let (y, time): (Vec<f64>, Vec<usize>) =
        series(120).iter().enumerate().map(|(step, noise)| (noise + (step / 60 * 5) as f64, step)).unzip();
    let blank = Hmm::ergodic(GaussianEmission::unfitted(2, 1, Covariance::Diagonal).unwrap())
        .unwrap()
        .driven_by([[[0.0]; 2]; 2])
        .unwrap();
    let series = Series::new(y).with_inputs(time);
    let path = BaumWelch::new()
        .restarts(1)
        .seed(1)
        .fit(&blank, [&series])
        .unwrap()
        .hmm()
        .viterbi(&series)
        .unwrap()
        .states;
    assert_eq!(path.chunk_by(|a, b| a == b).map(<[_]>::len).collect::<Vec<_>>(), [60, 60]);
}
