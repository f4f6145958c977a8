use ppl::ErrorKind;
use ppl::models::conjugate::*;
use ppl::models::decisions::{AbTest, Effect};
use ppl::prelude::*;
use proptest::prelude::*;
use rand::RngExt;

use super::assert_mean;
use crate::common::*;

fn ends(effect: ppl::Result<Effect>) -> [f64; 3] {
    effect.map(|own| [own.lower, own.median, own.upper]).unwrap()
}

#[test]
fn rates_and_means_give_scipys_integrals() {
    let test = AbTest::rates([("A", 120, 1000), ("B", 135, 1000)]).unwrap();
    assert_within(
        &[test.probability_better("B", "A").unwrap(), test.probability_best()[1]],
        &[0.84228152; 2],
        1e-8,
    );
    assert_all_close(&test.expected_loss()[1..], &[0.0012350500050564229]);
    assert_within(&ends(test.lift("B", "A", 0.95)), &[-0.105524938747, 0.124283949188, 0.415036266877], 1e-8);
    assert_all_close(
        &ends(test.difference("B", "A", 0.95)),
        &[-0.014277494611, 0.014962627656, 0.044259559137],
    );
    assert_eq!((test.winner(0.0012).unwrap(), test.winner(0.0013).unwrap()), (None, Some("B")));
    assert_eq!(test.minimize().winner(0.0013).unwrap(), Some("A"));

    let test = AbTest::means([("A", vec![1.0, 2.0, 4.0, 3.5]), ("B", vec![2.5, 5.0, 6.0])]).unwrap();
    assert_within(
        &[&test.probability_best()[1..], test.expected_loss()].concat(),
        &[0.85248684079, 2.19607945903, 0.32107945903],
        1e-8,
    );
}

#[test]
fn normal_arms_of_any_widths_have_closed_forms() {
    for (narrow, wide) in [(1.0, 1.0), (1e-7, 1.0), (1.0, 1e6)] {
        let arm = |mean, sd| ConjugateNormal::new(mean, sd, 1.0).unwrap();
        let test =
            AbTest::new([("narrow", arm(3.0, narrow)), ("wide", arm(3.0 + 0.7 * wide, wide))]).unwrap();
        let sd = f64::hypot(narrow, wide);
        let (z, standard) = (0.7 * wide / sd, Normal::new(0.0, 1.0));
        let (chance, density) = (standard.cdf(z).item(), standard.log_prob(z).exp().item());
        let found = [
            test.probability_best()[1],
            test.probability_better("wide", "narrow").unwrap(),
            1.0 - test.probability_better("narrow", "wide").unwrap(),
        ];
        assert_all_close(
            &[&found[..], &[test.expected_loss()[0] / sd]].concat(),
            &[chance, chance, chance, density + z * chance],
        );
        assert_within(
            &ends(test.difference("narrow", "wide", 0.95)).map(|own| own / sd + z),
            &[-1.959963985, 0.0, 1.959963985],
            1e-7,
        );
    }
}

#[test]
fn the_lift_of_rates_of_events_is_a_scaled_beta_prime() {
    let arm = |shape, rate| ConjugateGamma::new(shape, rate).unwrap();
    let test = AbTest::new([("A", arm(0.5, 2.0)), ("B", arm(30.0, 50.0))]).unwrap();
    let ratio = |level: f64| Beta::new(30.0, 0.5).quantile(level).logit().exp().item() * 2.0 / 50.0 - 1.0;
    assert_within(&ends(test.lift("B", "A", 0.8)), &[0.1, 0.5, 0.9].map(ratio), 1e-7);
    // Half of this prior lies below the smallest f64.
    let vague = AbTest::new([("A", arm(0.001, 0.001)), ("B", arm(0.001, 0.001))]).unwrap();
    assert!(vague.lift("B", "A", 0.9).unwrap().median.abs() < 1e-4);
}

#[test]
fn many_arms_match_simulation() {
    let (counts, mut rng) = ([(0, 3), (12, 40), (30, 100), (2900, 10_000), (0, 0)], rng(1));
    let test = AbTest::rates(counts.iter().enumerate().map(|(name, &(won, all))| (name, won, all))).unwrap();
    let draw = |_| {
        counts.map(|(won, all)| {
            rng.sample(rand_distr::Beta::new(1.0 + won as f64, 1.0 + (all - won) as f64).unwrap())
        })
    };
    let draws: Vec<[f64; 5]> = (0..40_000).map(draw).collect();
    for (test, sign) in [(test.clone(), 1.0), (test.minimize(), -1.0)] {
        for arm in 0..5 {
            let losses = || {
                draws.iter().map(|own| own.iter().map(|other| sign * (other - own[arm])).fold(0.0, f64::max))
            };
            assert_mean(losses(), test.expected_loss()[arm]);
            assert_mean(losses().map(|loss| f64::from(loss == 0.0)), test.probability_best()[arm]);
        }
    }
}

#[test]
fn it_prints_a_table() {
    let table = AbTest::rates([("A", 120, 1000), ("B", 135, 1000)]).unwrap().to_string();
    assert_eq!(
        table.lines().last().unwrap().split_whitespace().collect::<Vec<_>>(),
        ["B", "0.1357", "0.1152", "0.1576", "0.8423", "0.00124"]
    );
}

#[test]
fn bad_arms_are_named() {
    assert_error(
        AbTest::rates([("A", 1, 2), ("B", 12, 10)]),
        ErrorKind::OutsideSupport,
        &["arm `B`", "12 successes", "10 trials"],
    );
    assert_error(
        AbTest::rates([("A", 1, 2), ("A", 1, 2)]),
        ErrorKind::InvalidArgument,
        &["arm `A`", "this name"],
    );
    assert_error(AbTest::rates([("A", 1, 2)]), ErrorKind::InvalidArgument, &["at least 2"]);
    assert_error(
        AbTest::means([("A", [1.0, 2.0, f64::NAN])]),
        ErrorKind::InvalidArgument,
        &["arm `A`", "NaN at index [2]"],
    );
    assert_error(AbTest::means([("A", [1.0, 2.0])]), ErrorKind::InvalidArgument, &["three values"]);
    assert_error(AbTest::means([("A", [1.0; 3])]), ErrorKind::InvalidArgument, &["every value is 1"]);
    let test = AbTest::rates([("A", 1, 2), ("B", 1, 2)]).unwrap();
    assert_error(test.lift("C", "A", 0.9), ErrorKind::UnknownSite, &["`C`", "`A`, `B`"]);
    assert_error(test.lift("B", "A", 95.0), ErrorKind::InvalidArgument, &["`mass`"]);
}

proptest! {
    #![proptest_config(seeded_cases(40))]

    /// An arm's mean plus its loss is the mean of the best, whichever arm it is.
    #[test]
    fn the_answers_agree_with_each_other_at_any_counts(logs in [-3.0..10.0, -3.0..10.0, -3.0..10.0, -3.0..10.0]) {
        let [a, b, c, d] = logs.map(|log: f64| 10_f64.powf(log));
        let test = AbTest::new([("A", ConjugateBeta::new(a, b).unwrap()), ("B", ConjugateBeta::new(c, d).unwrap())]).unwrap();
        let (best, losses) = (test.probability_best(), test.expected_loss());
        let found = [best[0] + best[1], test.probability_better("B", "A").unwrap(), a / (a + b) + losses[0]];
        assert_within(&found, &[1.0, best[1], c / (c + d) + losses[1]], 1e-8);
        let [lower, median, upper] = ends(test.difference("B", "A", 0.9));
        prop_assert!(-1.0 - 1e-6 <= lower && lower <= median + 1e-9 && median <= upper + 1e-9 && upper <= 1.0 + 1e-6, "{lower} {median} {upper}");
    }
}
